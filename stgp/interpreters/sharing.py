"""Computing a costly subtree on arrays once, however many programs have it.

A subtree's key is its nodes and the fingerprints of all that they read. It is taken before the
subtree runs and again afterwards, and the result is kept only if the two agree. So a subtree that
changes an input or a global always runs. The cache holds its own copies, and hands out new ones.
"""

from __future__ import annotations

import functools
import math
import time
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.interpreters.closures import closures
from stgp.interpreters.fingerprints import (
    Fingerprint,
    UncacheableError,
    is_plain_array,
    pandas_array,
)
from stgp.interpreters.reference import Evaluator
from stgp.interpreters.semantics import Frame, Thunk, is_array_type
from stgp.interpreters.store import Store
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node, Variable

CAPACITY = 256 * 2**20
"""The most bytes that one process keeps, of results and of copies of inputs together."""
STORE = Store(CAPACITY)

_TIMED_CALLS = 4
"""How many calls of programs time each primitive, for each size of input."""
_OVERHEAD_SECONDS = 30e-6
_OVERHEAD_SECONDS_A_BYTE = 0.15e-9
"""What it costs to compare a subtree's inputs and copy its result. A cheaper one is not cached."""
_PART_BYTES = 128
"""An allowance for each object that a key describes."""


def has_arrays(expr: Expr[object]) -> bool:
    return any(map(_is_array, expr.nodes))


@functools.lru_cache(maxsize=1 << 14)
def _is_array(node: Node) -> bool:
    return is_array_type(node.type)


@attrs.define
class _Timing:
    """The least time that a primitive has taken, and how many programs have tried to measure it."""

    seconds: float = math.inf
    attempts: int = 0


@functools.lru_cache(maxsize=1 << 14)
def _timing(node: Node, magnitude: int) -> _Timing:
    """The record for inputs whose bytes have a given number of binary digits."""
    return _Timing()


@attrs.frozen
class _Timer(Evaluator):
    """The reference interpreter, timing each primitive that evaluates no part of the tree."""

    magnitude: int

    def apply(self, node: Call, values: list[object]) -> object:
        started, steps_left = time.perf_counter(), self.frame.steps_left
        result = super().apply(node, values)
        if self.frame.steps_left == steps_left:
            timing = _timing(node, self.magnitude)
            timing.seconds = min(timing.seconds, time.perf_counter() - started)
        return result


class SharingThunk:
    """Runs a tree as closures, with the cache around each subtree that takes long enough.

    Timings decide only what is cached, and never a result.
    """

    def __init__(self, expr: Expr[object], frame: Frame) -> None:
        self.is_caching = False
        self._expr = expr
        self._frame = frame
        self._thunk: Thunk | None = None

    def __call__(self) -> object:
        if self._thunk is None:
            expr, frame = self._expr, self._frame
            size = sum(map(_bytes_of, frame.inputs))
            calls = {node for node in expr.nodes if node.params or type(node) is Call}
            timings = {node: _timing(node, size.bit_length()) for node in calls}
            if untimed := [timing for timing in timings.values() if timing.attempts < _TIMED_CALLS]:
                for timing in untimed:
                    timing.attempts += 1
                return expr.accept(_Timer(frame, size.bit_length()))
            seconds = {node: t.seconds for node, t in timings.items() if t.seconds < math.inf}
            self._thunk = self._prepared(
                seconds, _OVERHEAD_SECONDS + size * _OVERHEAD_SECONDS_A_BYTE
            )
        return self._thunk()

    def _prepared(self, seconds: dict[Node, float], overhead: float) -> Thunk:
        expr, frame = self._expr, self._frame
        is_quick = max(seconds.values(), default=0) * len(expr.nodes) < overhead
        spans = {} if is_quick else _costly_subtrees(expr.nodes, seconds, overhead)
        if not spans:
            return closures(expr, frame)
        self.is_caching = True
        cache = _Cache(expr, frame)
        wrappers = {
            start: functools.partial(cache.around, expr.nodes[start:end])
            for start, end in spans.items()
        }
        return functools.partial(cache.run, closures(expr, frame, wrappers))


def _bytes_of(value: object) -> int:
    if type(value) is np.ndarray:
        return value.nbytes
    array = pandas_array(value)
    return 0 if array is None else array.nbytes


def _costly_subtrees(
    nodes: Sequence[Node], seconds: dict[Node, float], overhead: float
) -> dict[int, int]:
    """The start and end of each subtree that saves more than `overhead` over those inside it."""
    spans = {}
    done: list[tuple[int, float, bool]] = []
    for start in reversed(range(len(nodes))):
        node = nodes[start]
        end, cost, is_closed = start + 1, seconds.get(node, 0.0), _is_self_contained(node)
        for _ in node.params:
            end, child_cost, child_is_closed = done.pop()
            cost, is_closed = cost + child_cost, is_closed and child_is_closed
        if is_closed and cost > overhead:
            spans[start], cost = end, 0.0
        done.append((end, cost, is_closed))
    return spans


def _is_self_contained(node: Node) -> bool:
    """Whether a node depends on nothing that a fingerprint leaves out."""
    if isinstance(node, Call):
        return node.primitive.signature.state is None and not node.primitive.signature.random
    return isinstance(node, Constant) or (isinstance(node, Variable) and node.index is None)


class _Entry(NamedTuple):
    """A subtree's result, as a function that makes a copy of it, and the steps that it took."""

    copy: Callable[[], object]
    steps: int


class _Cache:
    """One frame's use of `STORE`."""

    def __init__(self, expr: Expr[object], frame: Frame) -> None:
        self._frame = frame
        self._calls = [node for node in set(expr.nodes) if isinstance(node, Call)]
        self._context: Hashable = None
        self._fixed: dict[Node, Fingerprint] = {}
        """The fingerprints that cannot change before the current call ends."""

    def run(self, thunk: Thunk) -> object:
        # These decide whether an operation raises, and whether NumPy sees two operands as one.
        addresses = [value.ctypes.data for value in self._frame.inputs if type(value) is np.ndarray]
        aliases = tuple(map(addresses.index, addresses))
        self._context = tuple(np.geterr().values()), tuple(warnings.filters), aliases
        try:
            found = {node: self._fingerprint(node) for node in self._calls}
        except UncacheableError:  # An impure primitive may rebind any global during the call.
            found = {}
        is_pure = all(map(_is_self_contained, found))
        self._fixed = {
            node: each for node, each in found.items() if is_pure and not each.is_mutable
        }
        return thunk()

    def around(self, nodes: tuple[Node, ...], thunk: Thunk) -> Thunk:
        return functools.partial(self._evaluate, nodes, tuple(dict.fromkeys(nodes)), thunk)

    def _evaluate(self, nodes: tuple[Node, ...], distinct: Sequence[Node], thunk: Thunk) -> object:
        frame = self._frame
        if (before := self._fingerprints(distinct)) is None:
            return thunk()
        keys = [each.key for each in before]
        key, steps_left = (nodes, self._context, *keys), frame.steps_left
        entry = STORE.get(key)
        if isinstance(entry, _Entry) and entry.steps <= steps_left:
            frame.steps_left -= entry.steps
            return entry.copy()
        result = thunk()
        after = self._fingerprints(distinct)
        if after is not None and frame.steps_left >= 0 and keys == [each.key for each in after]:
            read = [array for each in after for array in each.arrays]
            if (copy := _copier(result, read)) is not None:
                parts = len(nodes) + sum(each.parts for each in after)
                entry = _Entry(copy, steps_left - frame.steps_left)
                STORE.put(key, entry, _bytes_of(result) + parts * _PART_BYTES)
        return result

    def _fingerprints(self, nodes: Sequence[Node]) -> list[Fingerprint] | None:
        try:
            return [self._fixed.get(node) or self._fingerprint(node) for node in nodes]
        except UncacheableError:
            return None

    def _fingerprint(self, node: Node) -> Fingerprint:
        if isinstance(node, Call):
            return Fingerprint(node.primitive.function, STORE)
        if isinstance(node, Constant):
            return Fingerprint(node.value, STORE)
        return Fingerprint(self._frame.inputs[self._frame.positions[node.name]], STORE)


def _copier(result: Any, read: Sequence[NDArray[Any]]) -> Callable[[], object] | None:
    """A function that gives copies of a result as it is now, if a copy can stand in for it.

    None can for a view of an array that was `read`, since a write to either must reach the other.
    """
    if type(result) in (bool, int, float) or isinstance(result, np.number | np.bool_):
        return lambda: result
    array = result if is_plain_array(result) else pandas_array(result)
    if array is None or not STORE.admits(array.nbytes):
        return None
    if any(np.may_share_memory(array, other) for other in read):
        return None
    kept, is_writeable = array.copy("K"), array.flags.writeable
    if kept.strides != array.strides:  # The order in memory decides the order of a sum.
        return None
    if array is not result:
        return _table_copier(result, kept)

    def copy() -> object:
        fresh = kept.copy("K")
        fresh.flags.writeable = is_writeable
        return fresh

    return copy


def _table_copier(table: Any, kept: NDArray[Any]) -> Callable[[], object] | None:
    """The same for a pandas object, whose data has been copied to `kept`."""
    if table.dtypes is not kept.dtype and table.ndim == 1:
        return None
    cls, axes = type(table), [axis.copy() for axis in table.axes]
    options = {"name": table.name} if table.ndim == 1 else {}
    return lambda: cls(kept.copy("K"), *[axis.copy() for axis in axes], copy=False, **options)
