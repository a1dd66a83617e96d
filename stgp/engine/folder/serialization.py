"""Converting scores and settings to and from their JSON forms."""

from __future__ import annotations

import importlib.metadata
import math
import platform
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from stgp import operators
from stgp.engine.settings import BUDGETS, EXECUTION, Settings, overridden
from stgp.errors import StgpError, brief
from stgp.evaluation.score import Score, ScoreValue
from stgp.trees.expr import Expr
from stgp.variation.mutation import OneOf

_YOUR_OWN = "your own"
_UNSTORED = ("executor", "out", "force", "progress")


def stored_value(value: ScoreValue) -> object:
    """A number or tuple for JSON. That has no NaN or infinity, so those become strings."""
    if isinstance(value, tuple):
        return list(map(stored_value, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def read_value(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(read_value, stored))
    return float(stored) if isinstance(stored, str) else stored


def stored_score(score: Score) -> list[object]:
    cases = None if score.cases is None else tuple(score.cases.tolist())
    parts = score.value, cases, score.objectives, score.invalid, score.halted, score.descriptors
    return [None if part is None else stored_value(part) for part in parts]


def read_score(stored: list[object]) -> Score:
    return Score(*map(read_value, stored))


def stored_figure(figure: object) -> object:
    """One of the user's statistics for JSON. A value of any other type is stored as its `str`."""
    if isinstance(figure, float) and not math.isfinite(figure):
        return {"float": str(figure)}
    if isinstance(figure, tuple | list):
        return list(map(stored_figure, figure))
    return figure if isinstance(figure, str | int | float | None) else str(figure)


def read_figure(stored: Any) -> object:
    if isinstance(stored, list):
        return tuple(map(read_figure, stored))
    return float(stored["float"]) if isinstance(stored, dict) else stored


def stored_setting(value: object) -> object:
    """A setting for JSON. A stock operator keeps its fields; a user's function, its name."""
    if isinstance(value, list | tuple):
        return list(map(stored_setting, value))
    if isinstance(value, Expr):
        return str(value)
    cls: Any = type(value)
    if id(cls) in map(id, vars(operators).values()):
        names = [field.name for field in cls.__attrs_attrs__ if field.repr]
        return {
            "operator": type(value).__name__,
            **{n: stored_setting(getattr(value, n)) for n in names},
        }
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return stored_value(value) if isinstance(value, float) else value
    return {_YOUR_OWN: getattr(value, "__name__", type(value).__name__)}


def stored_settings(settings: Settings) -> dict[str, object]:
    fields = attrs.asdict(settings, recurse=False).items()
    return {name: stored_setting(value) for name, value in fields if name not in _UNSTORED}


def is_same_setting(old: object, new: object) -> bool:
    """Whether two stored settings agree. An operator may have gained fields since it was stored."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and is_same_setting(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(is_same_setting, old, new))
    return old == new


def has_user_code(stored: object) -> bool:
    """Whether a stored setting has a user's function in it, and so must be given again."""
    if isinstance(stored, dict):
        return _YOUR_OWN in stored or has_user_code(list(stored.values()))
    return isinstance(stored, list) and any(map(has_user_code, stored))


def read_setting(name: str, stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(read_setting(name, item) for item in stored)
    if not isinstance(stored, dict):
        return stored
    if _YOUR_OWN in stored:
        raise StgpError(f"The run's {name} is your own {stored[_YOUR_OWN]}; pass `{name}=` again.")
    fields = {key: read_setting(name, item) for key, item in stored.items() if key != "operator"}
    if stored["operator"] == OneOf.__name__:
        return OneOf(*fields["mutations"], weights=fields["weights"])
    return getattr(operators, stored["operator"])(**fields)


def resumed_settings(stored: Mapping[str, object], given: Mapping[str, Any]) -> Settings:
    """The stored run's settings under the given ones, which may change only budgets and workers."""
    stored = {"optimize_constants": False, **stored}  # A run stored without it fitted none.
    kept = {name: read_setting(name, value) for name, value in stored.items() if name not in given}
    settings = Settings.of(overridden(kept, given))
    for name, value in stored_settings(settings).items():
        may_change = name in (*BUDGETS, *EXECUTION, "initial")
        if not may_change and not is_same_setting(stored.get(name, value), value):
            raise StgpError(
                f"The run has {name}={brief(stored[name])}, which cannot change to {brief(value)}."
            )
    return settings


def versions() -> dict[str, str]:
    """The versions of Python and of the packages that can affect a result."""
    found = {"python": platform.python_version()}
    for name in "stgp-framework", "numpy", "llvmlite":
        try:
            found[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
    return found
