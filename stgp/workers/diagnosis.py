"""Finding why a worker scores a program differently from the parent, for the error message."""

from __future__ import annotations

import hashlib
import os
import platform
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stgp.errors import brief
from stgp.workers.module_state import ModuleState
from stgp.workers.payload import Payload
from stgp.workers.pickling import is_imported_user_module, module_name_of, package_of
from stgp.workers.pools import WorkerPool

_MAX_CAUSES = 6
_SCALARS = (bool, int, float, complex, str, type(None))


def likely_causes(pool: WorkerPool, payload: Payload) -> str:
    """A paragraph on the settings that differ between this process and one of a pool's workers."""
    state = payload.state
    survey = _Survey.of(state)
    [(_, there)] = pool.run_all(payload, _take_survey, [survey])
    here = survey.take()

    def implausibility(setting: str) -> tuple[bool, bool, bool, str]:
        """Settings that the problem's code names come first, and private ones late."""
        is_unnamed = setting.replace(" ", ".").rpartition(".")[2] not in state.names
        is_unread = is_unnamed and is_imported_user_module(package_of(setting))
        return is_unread, is_unnamed, "._" in setting, setting

    differing = [setting for setting, text in here.items() if there.get(setting, text) != text]
    causes = [
        f"{setting} is {here[setting]} here, and {there[setting]} there"
        for setting in sorted(differing, key=implausibility)[:_MAX_CAUSES]
    ]
    for location, reason in list(state.unsent.items())[:_MAX_CAUSES]:
        causes.append(f"{location} is not sent to workers: {reason}")
    if not causes:
        causes = [
            "a file that the problem reads, or something that it remembers between calls",
            "the order of a set of strings, which varies unless PYTHONHASHSEED is set",
            f"state inside one of: {', '.join(sorted(survey.packages)) or 'its libraries'}",
        ]
    listed = "".join(f"  - {cause}\n" for cause in causes)
    return (
        f"Likely causes:\n{listed}"
        "Make such a setting when your module is imported, or in the function that needs it."
    )


class _Survey(NamedTuple):
    """What to look at in a process: some top-level packages, and the names that code mentions."""

    packages: frozenset[str]
    names: frozenset[str]

    @staticmethod
    def of(state: ModuleState) -> _Survey:
        packages = {*map(package_of, state.modules), *state.libraries} - {"stgp", "builtins"}
        return _Survey(frozenset(packages), frozenset(state.names))

    def take(self) -> dict[str, str]:
        """The settings of this process that might alter a score, each as text."""
        found = {
            "the version of Python": platform.python_version(),
            "the machine": f"{platform.node()} ({sys.platform}, {platform.machine()})",
            "the working directory": os.getcwd(),
            "numpy.geterr()": str(np.geterr()),
        }
        if "decimal" in self.packages:
            context = sys.modules["decimal"].getcontext() if "decimal" in sys.modules else None
            found["decimal.getcontext()"] = str(context and (context.prec, context.rounding))
        for name in filter(str.isidentifier, self.names):
            text = f"set ({_digest(os.environ[name])})" if name in os.environ else "not set"
            found[f"the environment variable {name}"] = text
        for module_name, module in list(sys.modules.items()):
            if package_of(module_name) in self.packages:
                found.update(self._settings(module_name, module))
        return found

    def _settings(self, label: str, owner: object, depth: int = 2) -> Iterator[tuple[str, str]]:
        """The plain attributes of a module, and of the objects in it that its packages define."""
        is_standard = package_of(label) in sys.stdlib_module_names
        for name, value in list(getattr(owner, "__dict__", {}).items()):
            if name.startswith("__") and name != "__version__":
                continue
            if is_standard and name not in self.names:
                continue
            if _is_plain(value):
                is_secret = name != "__version__" and _has_text(value)
                yield f"{label}.{name}", _digest(repr(value)) if is_secret else brief(value)
            elif depth > 1 and self._is_own_object(value):
                yield from self._settings(f"{label}.{name}", value, depth - 1)

    def _is_own_object(self, value: object) -> bool:
        is_module = isinstance(value, types.ModuleType)
        return not is_module and package_of(module_name_of(value)) in self.packages


def _digest(text: str) -> str:
    """Any string may be a password or a token, so only its digest leaves the process."""
    return f"digest {hashlib.sha256(os.fsencode(text)).hexdigest()[:8]}"


def _has_text(value: object) -> bool:
    """Whether a plain value is or holds a string, apart from the keys of a dict."""
    if isinstance(value, list | tuple | dict):
        return any(map(_has_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | bytes)


def _is_plain(value: Any, depth: int = 2) -> bool:
    """Whether a value is a scalar, or a container of them whose `repr` is the same everywhere."""
    if depth and type(value) in (list, tuple, dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return all(_is_plain(item, depth - 1) for item in items)
    return type(value) in _SCALARS


def _take_survey(content: object, survey: _Survey) -> dict[str, str]:
    return survey.take()
