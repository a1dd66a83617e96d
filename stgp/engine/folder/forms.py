"""Scores, settings and problems as JSON holds them."""

from __future__ import annotations

import importlib.metadata
import math
import platform
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from stgp import operators
from stgp.engine.settings import BUDGETS, EXECUTION, Settings, overridden
from stgp.errors import StgpError, brief
from stgp.evaluation.measures import ByCases, ByFunction, Measure
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import Score, Value
from stgp.interpreters.cases import TableCases
from stgp.interpreters.digests import code_digests, digest
from stgp.representation import AnySet
from stgp.trees.expr import Expr
from stgp.variation.mutation import OneOf

_YOUR_OWN = "your own"
_UNSTORED = ("executor", "out", "force", "progress")


def stored_value(value: Value) -> object:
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


def is_same_value(stored: object, value: Value) -> bool:
    """Whether two values agree but for rounding. NaN, which may be a timeout, agrees with any."""
    old, new = np.array(read_value(stored), float), np.array(value, float)
    if np.isnan(old).any() or np.isnan(new).any():
        return True
    return old.shape == new.shape and bool(np.isclose(old, new, rtol=1e-9, atol=1e-12).all())


def _is_near(stored: Any, value: Value) -> bool:
    return is_same_value(stored, value) or np.allclose(read_value(stored), value, atol=1e-6)


def changed_value(
    exprs: Sequence[Expr[object]], stored: Sequence[object], values: Sequence[Value], is_exact: bool
) -> str | None:
    """Describe a program whose score differs from the stored one, or return `None`.

    Unless `is_exact`, the scores come from vectorised functions, whose rounding may differ.
    """
    is_alike = is_same_value if is_exact else _is_near
    differing = [row for row in zip(exprs, stored, values, strict=True) if not is_alike(*row[1:])]
    # An ill-conditioned program can turn a rounding error into any other score.
    if len(differing) > (0 if is_exact else len(exprs) // 2):
        return "{} scored {}, and now scores {}".format(*differing[0])
    return None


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


def is_your_own(stored: object) -> bool:
    """Whether a stored setting has a user's function in it, and so must be given again."""
    if isinstance(stored, dict):
        return _YOUR_OWN in stored or is_your_own(list(stored.values()))
    return isinstance(stored, list) and any(map(is_your_own, stored))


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


def identity(problem: Problem[..., Any]) -> dict[str, object]:
    """Everything about a problem that can be compared without running it."""
    primitives = problem.primitives
    return {
        "set": primitives.description,
        **{
            name + label: value
            for each, label in zip(primitives.sets, primitives.labels, strict=True)
            for name, value in _set_identity(each).items()
        },
        "number of cases": problem.measure.case_count,
        "maximize": stored_setting(problem.maximize),
        "target": stored_setting(problem.target),
        **{f"checksum of {name}": each for name, each in primitives.constant_digests().items()},
        **_case_digest(problem.measure),
        **_validation_identity(problem.validation),
    }


def _set_identity(primitives: AnySet) -> dict[str, object]:
    vocabulary, root = primitives.grammar.vocabulary, primitives.grammar.root
    members: list[Any] = [*vocabulary.primitives, *vocabulary.constants, *vocabulary.ephemerals]
    return {
        "order of members": [f"{m.name} {getattr(m, 'weight', 1.0):g}" for m in members],
        "root": None if root is None else root.name,
        "functions": None if vocabulary.functions is None else list(map(str, vocabulary.functions)),
        "step_limit": primitives.step_limit,
    }


def _validation_identity(measure: Measure | None) -> dict[str, str]:
    if measure is None:
        return {}
    return {"validation": next(iter(_case_digest(measure).values()), "a function")}


def _case_digest(measure: Measure) -> dict[str, str]:
    if not isinstance(measure, ByCases):
        return {}
    if isinstance(cases := measure.cases, TableCases):
        return {"checksum of the cases": digest((cases.table.template, cases.table.columns))}
    return {"checksum of the cases": digest([(*case.args, case.expected) for case in cases])}


def scoring_digests(problem: Problem[..., Any]) -> dict[str, str]:
    """Checksums of the code that scores a program, and of the values that it reads.

    They detect an edit to a noisy problem, whose scores differ even when nothing was edited.
    """
    measure, primitives = problem.measure, problem.primitives
    roots: dict[str, object] = {
        primitive.name + label: primitive
        for each, label in zip(primitives.sets, primitives.labels, strict=True)
        for primitive in each.grammar.vocabulary.primitives
    }
    if isinstance(measure, ByFunction):
        roots["`fitness`"] = measure.fitness
    elif isinstance(measure, ByCases):
        task = measure.task
        roots |= {"`error`": task.error, "`run`": task.run, "`score`": measure.summary}
    return code_digests(roots)


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The names that two sets of checksums both have, with different checksums."""
    return [name for name in new if old.get(name, new[name]) != new[name]]


def require_same_problem(
    stored: Mapping[str, object], problem: Problem[..., Any], source: str
) -> None:
    problem.primitives.require_same(stored.get("set"), source)
    if ("validation" in stored) != (problem.validation is not None):
        raise changed(source, "it has gained or lost `validation=`")
    for name, value in identity(problem).items():
        if stored.get(name, value) != value:  # Checksums are optional in the format.
            raise changed(
                source, f"its {name} was {brief(stored.get(name))}, and is now {brief(value)}"
            )


def changed(source: str, how: str) -> StgpError:
    """The error for resuming with a problem that is not the stored one."""
    return StgpError(
        f"The problem has changed since {source} was saved: {how}. Nothing was touched."
    )


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in "stgp-framework", "numpy", "llvmlite":
        try:
            found[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
    return found
