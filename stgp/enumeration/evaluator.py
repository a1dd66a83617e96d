"""Choosing how candidates are evaluated: in Python at first, and natively once that pays."""

from __future__ import annotations

import time
import weakref
from typing import TYPE_CHECKING

import attrs
import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.enumeration.applying import Applier, SideEffect
from stgp.enumeration.catalogue import Catalogue
from stgp.enumeration.keys import ABANDONED_KEY, DROPPED_KEY, FAULT_KEY, UNDECIDED_KEY, Keys
from stgp.enumeration.running import Runner
from stgp.enumeration.table import Guard, Table
from stgp.enumeration.trees import Candidates
from stgp.interpreters.routing import compiling_seconds
from stgp.interpreters.semantics import quiet_float_errors

if TYPE_CHECKING:
    from stgp.enumeration.native import NativeEvaluator


@attrs.define
class _History:
    """How the banks of one grammar have fared."""

    python_seconds: float = 0.0
    is_refused: bool = False


_HEAD_START = 0.3
"""Seconds by which compiling comes sooner, so that a small set spends little time in Python."""

_histories = weakref.WeakKeyDictionary[Catalogue, _History]()


class Evaluator:
    """Gives the outputs of a table's candidates. `guard` and `native` are those of `Bank`."""

    def __init__(
        self, table: Table, guard: Guard | None, native: bool | None, max_bytes: int
    ) -> None:
        self._table, self._guard = table, guard
        self._wants_native = False if guard else native
        self._history = _histories.setdefault(table.trees.catalogue, _History())
        self._python: Applier | Runner = Applier(table, guard, max_bytes)
        self._native: NativeEvaluator | None = None

    @property
    def has_side_effects(self) -> bool:
        """Whether a primitive has been seen to change an argument or the state."""
        return isinstance(self._python, Runner)

    def value(self, id_: int, row: int) -> object:
        with quiet_float_errors():
            return self._python.value(id_, row)

    def values(self, id_: int) -> tuple[object, ...]:
        with quiet_float_errors():
            return tuple([self._python.value(id_, row) for row in range(len(self._table.rows))])

    def evaluate(self, candidates: Candidates, seconds_left: float) -> Keys:
        """A row of keys for each. That of a candidate not to be kept starts with the reason."""
        with quiet_float_errors():
            keys = self._natively(candidates, seconds_left)
            if keys is None:
                started = time.perf_counter()
                keys = self._in_python(candidates)
                self._history.python_seconds += time.perf_counter() - started
            elif len(undecided := np.flatnonzero(keys[:, 0] == UNDECIDED_KEY)):
                keys[undecided] = self._in_python(candidates.take(undecided))
        return keys

    def _natively(self, candidates: Candidates, seconds_left: float) -> Keys | None:
        if self._wants_native is False or self.has_side_effects:
            return None
        try:
            if self._native is None and (self._wants_native or self._pays(seconds_left)):
                from stgp.enumeration.native import NativeEvaluator

                self._native = NativeEvaluator(self._table)
            return self._native.evaluate(candidates) if self._native else None
        except UnsupportedError:
            if self._wants_native:
                raise
            self._native, self._history.is_refused = None, True
            return None

    def _pays(self, seconds_left: float) -> bool:
        """Whether Python has taken about as long as compiling would, and there is time to gain."""
        if self._history.is_refused:
            return False
        seconds = compiling_seconds(self._table.grammar)
        return self._history.python_seconds >= seconds - _HEAD_START and (
            seconds_left > 2 * seconds or self._is_compiled()
        )

    def _is_compiled(self) -> bool:
        from stgp.enumeration.native import is_compiled

        return is_compiled(self._table.trees.catalogue)

    def _in_python(self, candidates: Candidates) -> Keys:
        try:
            keys = self._python.evaluate(candidates)
        except SideEffect:
            self._python = Runner(self._table, self._guard)
            keys = self._python.evaluate(candidates)
        is_abandoned = (keys == ABANDONED_KEY).any(axis=1)
        is_dropped = not self._table.keeps_faults and (keys == FAULT_KEY).any(axis=1)
        keys[is_abandoned, 0] = ABANDONED_KEY
        keys[np.flatnonzero(is_dropped), 0] = DROPPED_KEY
        return keys
