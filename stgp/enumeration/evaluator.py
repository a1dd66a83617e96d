"""Choosing how a bank's candidates are evaluated: in Python at first, natively once that pays."""

from __future__ import annotations

import time
import weakref
from typing import TYPE_CHECKING

import attrs
import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.enumeration.applying import CachingEvaluator, SideEffect
from stgp.enumeration.catalogue import Catalogue
from stgp.enumeration.deadline import Deadline
from stgp.enumeration.keys import ABANDONED_KEY, DROPPED_KEY, FAULT_KEY, UNDECIDED_KEY, Keys
from stgp.enumeration.running import WholeProgramEvaluator
from stgp.enumeration.table import BehaviourTable, PrimitiveWrapper
from stgp.enumeration.trees import Candidates
from stgp.interpreters.routing import compiling_seconds
from stgp.interpreters.semantics import quiet_float_errors

if TYPE_CHECKING:
    from stgp.enumeration.native import NativeEvaluator


@attrs.define
class _History:
    """The CPU time that a grammar's banks have spent in Python, and whether it won't compile."""

    python_seconds: float = 0.0
    is_refused: bool = False


_HEAD_START = 0.3
"""Compiling starts this many seconds before it breaks even, which suits small sets."""

_histories = weakref.WeakKeyDictionary[Catalogue, _History]()


class CandidateEvaluator:
    """Computes the outputs of candidates. `guard` and `native` are as for `Bank`."""

    def __init__(
        self,
        table: BehaviourTable,
        guard: PrimitiveWrapper | None,
        native: bool | None,
        max_bytes: int,
    ) -> None:
        self._table, self._guard = table, guard
        self._wants_native = False if guard else native
        self._history = _histories.setdefault(table.trees.catalogue, _History())
        self._python: CachingEvaluator | WholeProgramEvaluator = CachingEvaluator(
            table, guard, max_bytes
        )
        self._native: NativeEvaluator | None = None

    @property
    def has_side_effects(self) -> bool:
        """Whether a primitive has been seen to change an argument or the state."""
        return isinstance(self._python, WholeProgramEvaluator)

    def value(self, id_: int, row: int) -> object:
        with quiet_float_errors():
            return self._python.value(id_, row)

    def values(self, id_: int) -> tuple[object, ...]:
        with quiet_float_errors():
            return tuple([self._python.value(id_, row) for row in range(len(self._table.rows))])

    def evaluate(self, candidates: Candidates, deadline: Deadline) -> Keys:
        """A row of keys for each candidate.

        The row of a candidate that must not be kept starts with `DROPPED_KEY` or `ABANDONED_KEY`.
        """
        with quiet_float_errors():
            keys = self._natively(candidates, deadline)
            if keys is None:
                started = time.thread_time()
                keys = self._in_python(candidates)
                self._history.python_seconds += time.thread_time() - started
            elif len(undecided := np.flatnonzero(keys[:, 0] == UNDECIDED_KEY)):
                keys[undecided] = self._in_python(candidates.take(undecided))
        return keys

    def _natively(self, candidates: Candidates, deadline: Deadline) -> Keys | None:
        """The keys from native code, or `None` if Python is to compute them."""
        if self._wants_native is False or self.has_side_effects:
            return None
        try:
            if self._native is None and (self._wants_native or self._is_worth_compiling(deadline)):
                from stgp.enumeration.native import NativeEvaluator

                self._native = NativeEvaluator(self._table)
            return self._native.evaluate(candidates) if self._native else None
        except UnsupportedError:
            if self._wants_native:
                raise
            self._native, self._history.is_refused = None, True
            return None

    def _is_worth_compiling(self, deadline: Deadline) -> bool:
        """Whether Python has used about the time that compiling takes, and enough is left."""
        grammar, history = self._table.grammar, self._history
        if history.is_refused or history.python_seconds < compiling_seconds(grammar) - _HEAD_START:
            return False
        from stgp.enumeration.native import is_compiled

        return deadline.leaves_time_to_compile(grammar, is_compiled(self._table.trees.catalogue))

    def _in_python(self, candidates: Candidates) -> Keys:
        try:
            keys = self._python.evaluate(candidates)
        except SideEffect:
            self._python = WholeProgramEvaluator(self._table, self._guard)
            keys = self._python.evaluate(candidates)
        is_abandoned = (keys == ABANDONED_KEY).any(axis=1)
        is_dropped = not self._table.keeps_faults and (keys == FAULT_KEY).any(axis=1)
        keys[is_abandoned, 0] = ABANDONED_KEY
        keys[np.flatnonzero(is_dropped), 0] = DROPPED_KEY
        return keys
