"""Evaluating a bank's candidates in Python, by applying each root to its children's cached values.

This is correct only while no primitive changes an argument or the state. So the arguments of any
primitive that might are checked after each call, and a change raises `SideEffect`.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.enumeration.catalogue import has_lazy_parameter
from stgp.enumeration.keys import (
    ABANDONED_KEY,
    FAULT,
    FAULT_KEY,
    Keys,
    key_of,
    keys_of,
    mix_arrays,
)
from stgp.enumeration.running import fresh_row, row_writes
from stgp.enumeration.table import BehaviourTable, PrimitiveWrapper
from stgp.enumeration.trees import NOT_IN_TABLE, Candidates, Ids
from stgp.interpreters.closures import closures
from stgp.interpreters.isolation.copying import fields_of
from stgp.interpreters.isolation.writes import writes_of
from stgp.interpreters.semantics import Halt, Thunk, accept_result
from stgp.trees.constants import is_mutable
from stgp.trees.nodes import Call, Constant, Variable
from stgp.types.terms import FunctionType, walk
from stgp.types.values import INT_MAX, INT_MIN, classes

_UNKNOWN = object()
_BYTES_PER_ENTRY, _BYTES_PER_LAMBDA = 100, 2000
"""Estimates of the memory for an entry of the cache, and for a compiled lambda."""


class SideEffect(BaseException):
    """A primitive changed an argument or the state.

    It is a `BaseException` so that no primitive's `except Exception` swallows it.
    """


class CachingEvaluator:
    """Evaluates candidates from a cache of values, which is indexed by their keys.

    The cache is emptied when it passes about `max_bytes`. A missing value is computed again.
    """

    def __init__(
        self, table: BehaviourTable, guard: PrimitiveWrapper | None, max_bytes: int
    ) -> None:
        self._table, self._trees, self._max_bytes = table, table.trees, max_bytes
        self._function_of = functools.cache(guard or (lambda primitive: primitive.function))
        self._writes = row_writes(table)
        self._rows = [fresh_row(table, row, self._writes) for row in table.rows]
        self._may_have_side_effects = bool(self._writes or table.grammar.signature.state)
        self._row_keys = list(map(key_of, self._rows)) if self._may_have_side_effects else []
        self._frame = table.new_frame()
        self._values: dict[int, object] = {}
        self._lambdas: dict[int, Thunk] = {}
        self._bytes = 0

    def evaluate(self, candidates: Candidates) -> Keys:
        """A row of keys for each candidate. Raises `SideEffect`."""
        keys = np.empty((len(candidates.symbols), len(self._rows)), np.int64)
        for symbol in np.unique(candidates.symbols).tolist():
            call, chosen = self._trees.catalogue.node(symbol), candidates.symbols == symbol
            assert isinstance(call, Call)
            keys[chosen] = self._evaluate_call(call, candidates.children[chosen])
        return keys

    def value(self, id_: int, row: int) -> object:
        """What a program gives on a row, or `FAULT`."""
        self._trim_cache()
        if self._table.key(id_, row) == FAULT_KEY:
            return FAULT
        try:
            return self._value(id_, row)
        except (Exception, Halt):  # A guard may give up on a primitive that it allowed before.
            return FAULT

    def _trim_cache(self) -> None:
        if self._bytes > self._max_bytes:
            self._values, self._lambdas, self._bytes = {}, {}, 0

    def _evaluate_call(self, call: Call, children: Ids) -> Keys:
        """The keys of one call on each row of `children`.

        The primitive is called only once for each distinct tuple of arguments.
        """
        self._trim_cache()
        signature, count = call.primitive.signature, len(self._rows)
        # A cell is one candidate on one row. Cells whose hashes are equal make the same call.
        argument_hashes = np.zeros((len(children), count), np.int64)
        if signature.state:
            argument_hashes += np.arange(count)
        has_arguments, arguments = np.ones(argument_hashes.shape, bool), []
        for param, ids in zip(signature.params, children.T, strict=False):
            arguments.append(keys := self._argument_keys(ids, param.lazy))
            has_arguments &= keys != FAULT_KEY
            argument_hashes = mix_arrays(mix_arrays(argument_hashes, np.array([1])), keys)
        cells = np.flatnonzero(has_arguments)
        _, firsts, inverse = np.unique(
            argument_hashes.ravel()[cells], return_index=True, return_inverse=True
        )
        numbers, rows = np.divmod(cells[firsts], count)
        distinct = children[numbers, : len(arguments)]
        if self._is_mappable(call):
            columns = [
                self._column(ids, rows, keys[numbers, rows])
                for ids, keys in zip(distinct.T, arguments, strict=True)
            ]
            results, failures = _run_calls(map(call.primitive.function, *columns), len(rows))
            _accept_results(call, results, failures)
        else:
            apply = functools.partial(self._apply, call)
            results, failures = _run_calls(map(apply, distinct.tolist(), rows.tolist()), len(rows))
        found = np.full(argument_hashes.size, FAULT_KEY)
        found[cells] = self._cache_results(results, failures)[inverse]
        return found.reshape(argument_hashes.shape)

    def _argument_keys(self, ids: Ids, is_lazy: bool) -> Keys:
        """Keys that tell apart the values of some arguments, on each row.

        A lambda has no value to compare, and two lazy arguments that both raise may raise different
        exceptions. Those get keys that are unique to the program and the row.
        """
        table_indexes = self._trees.table_indexes(ids)
        keys: Keys = self._table.keys[np.maximum(table_indexes, 0)]
        is_opaque = (table_indexes == NOT_IN_TABLE)[:, None] | (is_lazy and keys == FAULT_KEY)
        return np.where(is_opaque, self._table.identities(ids), keys) if is_opaque.any() else keys

    def _is_mappable(self, call: Call) -> bool:
        """Whether a call's function can be mapped over columns of values, with no checks."""
        primitive = call.primitive
        return (
            bool(call.params)
            and self._function_of(primitive) is primitive.function
            and not (_takes_functions(call) or primitive.signature.state or writes_of(primitive))
            and not has_lazy_parameter(call)
        )

    def _column(self, ids: Ids, rows: NDArray[np.int64], keys: Keys) -> list[object]:
        """The value of each program on its row: from the cache, or computed again."""
        with contextlib.suppress(KeyError):
            return list(map(self._values.__getitem__, keys.tolist()))
        values = list(map(self._values.get, keys.tolist(), itertools.repeat(_UNKNOWN)))
        for at in [at for at, value in enumerate(values) if value is _UNKNOWN]:
            values[at] = self.value(ids.item(at), rows.item(at))
        return values

    def _cache_results(self, results: list[object], failures: dict[int, int]) -> Keys:
        """Cache some results and return their keys. `failures` is as `_run_calls` gives it."""
        keys, is_value = np.empty(len(results), np.int64), np.ones(len(results), bool)
        if failures:
            keys[list(failures)], is_value[list(failures)] = list(failures.values()), False
            results = list(itertools.compress(results, is_value.tolist()))
        keys[is_value] = found = keys_of(results, self._table.max_length)
        before = len(self._values)
        self._values.update(zip(found.tolist(), results, strict=True))
        self._values.pop(ABANDONED_KEY, None)
        if sample := results[:: 1 + len(results) // 4]:
            each = _BYTES_PER_ENTRY + sum(map(_bytes_of, sample)) // len(sample)
            self._bytes += (len(self._values) - before) * each
        return keys

    def _value(self, id_: int, row: int) -> object:
        """What a program gives on a row. It raises whatever the program does."""
        if self._trees.table_index(id_) == NOT_IN_TABLE:
            return self._function(id_, row)
        key = self._table.key(id_, row)
        if (value := self._values.get(key, _UNKNOWN)) is not _UNKNOWN:
            return value
        node, children = self._trees.parts(id_)
        if isinstance(node, Constant):
            value = copy.deepcopy(node.value) if is_mutable(node) else node.value
        elif isinstance(node, Variable):
            value = self._rows[row][self._table.column(node)]
        else:
            assert isinstance(node, Call)
            value = self._apply(node, children, row)
        self._values[key] = value
        self._bytes += _BYTES_PER_ENTRY + _bytes_of(value)
        return value

    def _function(self, id_: int, row: int) -> object:
        """The Python function for a lambda, which reads its free variables from a row."""
        if id_ not in self._lambdas:
            self._lambdas[id_] = closures(self._trees.expr(id_), self._frame)
            self._bytes += _BYTES_PER_LAMBDA
        self._table.enter(self._frame, self._rows[row])
        return self._lambdas[id_]()

    def _apply(self, call: Call, children: Sequence[int], row: int) -> object:
        """Call a primitive once. Its lambdas and lazy arguments get a full step limit."""
        primitive, signature = call.primitive, call.primitive.signature
        args = [
            functools.partial(self._force, child, row) if param.lazy else self._value(child, row)
            for param, child in zip(signature.params, children, strict=True)
        ]
        state = self._rows[row][:1] if signature.state else ()
        self._frame.steps_left = self._table.step_limit
        try:
            return accept_result(primitive, self._function_of(primitive)(*state, *args))
        finally:
            if self._may_have_side_effects:
                self._require_unchanged(call, children, row)

    def _force(self, id_: int, row: int) -> object:
        """Evaluate a lazy argument, which counts as one step."""
        steps_left = self._frame.steps_left - 1
        if steps_left < 0:
            raise Halt
        try:
            return self._value(id_, row)
        finally:
            self._frame.steps_left = steps_left

    def _require_unchanged(self, call: Call, children: Sequence[int], row: int) -> None:
        """Raise `SideEffect` if a call has changed the row, or a cached argument."""
        reads_row = call.primitive.signature.state or _takes_functions(call)
        if reads_row and key_of(self._rows[row]) != self._row_keys[row]:
            raise SideEffect
        if not (reads_row or writes_of(call.primitive)):
            return
        for child in children:
            if self._trees.table_index(child) != NOT_IN_TABLE:
                key = self._table.key(child, row)
                if key in self._values and key_of(self._values[key]) != key:
                    raise SideEffect


@functools.lru_cache(maxsize=4096)
def _takes_functions(call: Call) -> bool:
    return any(isinstance(part, FunctionType) for slot in call.params for part in walk(slot))


def _run_calls(calls: Iterator[object], count: int) -> tuple[list[object], dict[int, int]]:
    """Run `count` calls. Returns their results, and by index the key of each that failed."""
    results: list[object] = []
    failures: dict[int, int] = {}
    while True:
        key = FAULT_KEY  # Also for `StopIteration`, which ends `extend` without an exception.
        try:
            results.extend(calls)
        except Halt:
            key = ABANDONED_KEY
        except Exception:
            pass
        if len(results) == count:
            return results, failures
        failures[len(results)] = key
        results.append(FAULT)


def _accept_results(call: Call, results: list[Any], failures: dict[int, int]) -> None:
    """Convert results to the declared type, in place. An overflow is added to `failures`."""
    values = [value for value in results if value is not FAULT] if failures else results
    found = set(map(type, values))
    is_declared = found.issubset(classes(call.primitive.signature.result) + classes(call.type))
    if found == {int}:
        is_declared &= min(values) >= INT_MIN and max(values) <= INT_MAX
    if is_declared and (found == {int} or int not in found):
        return
    for at, value in enumerate(results):
        try:
            results[at] = accept_result(call.primitive, value)
        except OverflowError:
            failures[at] = FAULT_KEY


def _bytes_of(value: object, depth: int = 4) -> int:
    """About how much memory a value takes."""
    size = sys.getsizeof(value)
    if depth == 0 or isinstance(value, int | float | str):
        return size
    if isinstance(value, list | tuple | set | frozenset):
        parts = list(value)
    else:
        parts = list((value if isinstance(value, dict) else fields_of(value) or {}).values())
    return size + len(parts) * _bytes_of(parts[-1], depth - 1) if parts else size
