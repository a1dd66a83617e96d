"""Calls a primitive once, and checks for each way in which it can break closure."""

from __future__ import annotations

import copy
import enum
import functools
from collections.abc import Sequence
from typing import Any, NoReturn

import attrs
import numpy as np

from stgp.checks.advice import promise_advice
from stgp.checks.confinement import Abandoned
from stgp.checks.guard import Guard
from stgp.checks.laziness import LazyProbe, lazy_mistake
from stgp.errors import ClosureError, brief
from stgp.interpreters.isolation.copying import fields_of
from stgp.interpreters.isolation.graph_copy import GraphCopy, Links
from stgp.interpreters.semantics import accept_result, is_fault, mark_declared
from stgp.trees.nodes import Call
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.signature import Parameter
from stgp.types.values import is_instance

_ATOMS = (type(None), bool, int, float, str, bytes, enum.Enum, np.generic)


@attrs.define
class Inspector:
    """Calls primitives for probing, and collects what goes wrong.

    Attributes:
        variables: The program's parameters, if their values are made up. They inform the advice.
        rng: What random primitives draw from.
        faults: The message for each primitive that broke closure.
        tried: The primitives that were called.
        guard: Limits the cost of the calls, and knows which primitives it stopped.
    """

    variables: Sequence[Parameter] = ()
    rng: np.random.Generator = attrs.Factory(lambda: np.random.default_rng(0))
    faults: dict[AnyPrimitive, str] = attrs.Factory(dict)
    tried: set[AnyPrimitive] = attrs.Factory(set)
    guard: Guard = attrs.Factory(Guard)

    def may_call(self, primitive: AnyPrimitive) -> bool:
        return (
            primitive.probe and primitive not in self.faults and primitive not in self.guard.stopped
        )

    def call(self, node: Call, state: Sequence[object], values: Sequence[Any]) -> object:
        """Call a primitive on some values, and return its result.

        An exception that only makes the case invalid is raised again. `Abandoned` is raised if the
        call was unsafe, or if it showed a fault, which is then in `faults`.
        """
        primitive = node.primitive
        if not self.may_call(primitive):
            raise Abandoned
        before = [_snapshot(value) for value in values]
        rng = {"rng": self.rng} if primitive.signature.takes_rng else {}
        given = zip(primitive.signature.params, values, strict=True)
        args = [LazyProbe(value, param.name) if param.lazy else value for param, value in given]
        try:
            run = functools.partial(self._run, primitive, **rng)
            result = self.guard.call(primitive, [*state, *args], run)
        except Exception as error:
            if isinstance(error, primitive.raises):
                mark_declared(error)
            if is_fault(error):
                raise
            if advice := lazy_mistake(primitive, args, error):
                self._record_fault(node, before, f"is mistaken. {advice}")
            kind = type(error).__name__
            self._record_fault(
                node,
                before,
                f"raised {kind}: {error}. Protect it, so that it gives a value there; or declare "
                f"`raises={kind}`, so that such a case is invalid."
                + promise_advice(node, before, self.variables),
            )
        result = accept_result(primitive, result)
        if not is_instance(result, node.type):
            fix = "Change the function or its annotation."
            if isinstance(result, LazyProbe):
                fix = f"Call it: `{result.name}()`."
            wanted = node.aliases.spell(node.type)
            self._record_fault(node, before, f"gave {brief(result)}, which is not {wanted}. {fix}")
        for param, old, new in zip(primitive.signature.params, before, values, strict=True):
            if old is not new and not _is_unchanged(old, new) and not _is_part_of(state, new):
                fix = "Work on a copy, or keep what changes in a State."
                self._record_fault(node, before, f"changed `{param.name}` to {brief(new)}. {fix}")
        return result

    def _run(self, primitive: AnyPrimitive, /, *args: object, **rng: object) -> object:
        self.tried.add(primitive)
        return primitive.function(*args, **rng)

    def _record_fault(self, node: Call, values: Sequence[object], problem: str) -> NoReturn:
        signature = node.primitive.signature
        shown = [signature.state.name] if signature.state else []
        shown += ["..." if callable(value) else brief(value) for value in values]
        self.faults[node.primitive] = f"{node.name}({', '.join(shown)}) {problem}"
        raise Abandoned from None

    def refuse_faults(self) -> None:
        """Raise `ClosureError` if any fault was found."""
        if self.faults:
            raise ClosureError("\n- ".join(["The set is not closed:", *self.faults.values()]))


def _snapshot(value: object) -> object:
    """A copy of an argument to compare it with after the call, or itself if it has none."""
    if isinstance(value, _ATOMS) or callable(value):
        return value
    if type(value) is list and all(isinstance(item, _ATOMS) for item in value):
        return value.copy()
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error, RecursionError):  # It holds a lock or the like.
        return value


def _is_unchanged(old: object, new: object, depth_left: int = 16) -> bool:
    """Whether a value still matches its snapshot. Private and new attributes may be caches."""
    if old is new or depth_left == 0:
        return True
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        return _is_unchanged(old.tolist(), new.tolist(), depth_left)
    if isinstance(old, dict) and isinstance(new, dict):
        return _is_unchanged(list(old.items()), list(new.items()), depth_left)
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(
            map(_is_unchanged, old, new, [depth_left - 1] * len(old))
        )
    if isinstance(old, set) and isinstance(new, set):
        return len(old) == len(new)
    if isinstance(old, (*_ATOMS, bytearray)):
        return bool(old == new or (old != old and new != new))
    fields = (item for item in (fields_of(old) or {}).items() if not item[0].startswith("_"))
    return all(
        _is_unchanged(part, getattr(new, name, None), depth_left - 1) for name, part in fields
    )


def _is_part_of(state: Sequence[object], value: object) -> bool:
    """Whether a value is reachable from the state, so that a primitive may change it."""
    (copier := GraphCopy(Links())).copy(state)
    return id(value) in copier.memo
