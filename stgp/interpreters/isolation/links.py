"""Finding the links in a value, such as views and closures, that `graph_copy` must keep."""

from __future__ import annotations

import itertools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.interpreters.isolation.graph_copy import (
    NEVER_COPIED,
    ArrayView,
    GraphCopy,
    Links,
    MemoryBlock,
    UncopyableError,
    cell_contents,
    code_names,
    globals_read,
    uncopyable,
)

_ALIGNMENT = 16


def find_links(value: object, keep: Callable[[object], bool] | None = None) -> Links:
    """Find a value's links, by making a trial copy. Raises `UncopyableError`."""
    return _LinkFinder(value, keep).links()


class _LinkFinder:
    """Extends a trial copy of a value through the callables that the value holds."""

    def __init__(self, value: object, keep: Callable[[object], bool] | None) -> None:
        self._keep = keep
        self._trial = GraphCopy(Links(), keep)
        self._trial.copy(value)
        self._direct = set(self._trial.memo)
        """The `id` of each mutable part that is reached without going through a callable."""
        self._callables: list[object] = []
        self._cells: list[types.CellType] = []
        self._referents: list[object] = []
        self._has_closures_on_self = False

    def links(self) -> Links:
        trial, seen = self._trial, set[int]()
        # Examining a callable extends the trial, which may meet more callables.
        while unseen := [each for key, each in trial.callables.items() if key not in seen]:
            for function in unseen:
                seen.add(id(function))
                self._examine(function)
        # If a cell is copied, every function that uses it must be copied too.
        copied = set(map(id, self._cells))
        for function in trial.callables.values():
            if not copied.isdisjoint(map(id, getattr(function, "__closure__", None) or ())):
                self._callables.append(function)
        weak = [target for target in trial.weak if id(target) in trial.memo]
        return Links(
            blocks=self._blocks(),
            callables=self._callables,
            cells=self._cells,
            referents=[*self._referents, *weak],
            has_weak_or_dict_views=trial.has_weak_or_dict_views or bool(weak),
            has_closures_on_self=self._has_closures_on_self,
        )

    def _examine(self, function: object) -> None:
        """Record whether a callable must be copied, and which of its cells and globals must."""
        cells, referents = [], []
        if isinstance(function, types.FunctionType):
            assigned = code_names(function.__code__, "STORE_DEREF")
            names = function.__code__.co_freevars
            for name, cell in zip(names, function.__closure__ or (), strict=True):
                if any(map(self._needs_copy, cell_contents(cell))) or name in assigned:
                    cells.append(cell)
            read = globals_read(function).values()
            referents = [part for part in read if id(part) in self._direct]
        mutable = [part for part in _held_values(function) if self._needs_copy(part)]
        if mutable or cells or referents:
            self._callables.append(function)
        self._cells += cells
        self._referents += referents
        self._has_closures_on_self |= bool(referents)

    def _needs_copy(self, part: object) -> bool:
        """Add to the trial a part that a callable holds, and return whether it needs a copy.

        An uncopyable part is shared.
        """
        separate = GraphCopy(Links(), self._keep)
        try:
            is_copied = separate.copy(part) is not part
        except UncopyableError:
            return False
        self._trial.copy(part)
        self._has_closures_on_self |= not self._direct.isdisjoint(separate.memo)
        return is_copied or any(map(_holds_values, separate.callables.values()))

    def _blocks(self) -> list[MemoryBlock]:
        trial = self._trial
        arrays = {id(each): each for each in trial.originals if isinstance(each, np.ndarray)}
        for array in arrays.values():
            owner = _memory_owner(array)
            if id(owner) in trial.memo and not isinstance(owner, np.ndarray):
                raise uncopyable(
                    f"both a {type(owner).__name__} and an array that shares its memory"
                )
        return list(map(_block, _overlapping_groups(arrays.values())))


def _held_values(function: Any) -> list[object]:
    """What a callable holds, apart from its closure."""
    if isinstance(function, types.BuiltinFunctionType):
        return [function.__self__]
    if not isinstance(function, types.FunctionType):
        return [function.__wrapped__]
    return [function.__defaults__, function.__kwdefaults__ or None, vars(function) or None]


def _holds_values(function: Any) -> bool:
    parts = [getattr(function, "__closure__", None), *_held_values(function)]
    return any(part is not None and not isinstance(part, NEVER_COPIED) for part in parts)


def _memory_owner(array: NDArray[Any]) -> object:
    owner: Any = array
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    return owner.obj if isinstance(owner, memoryview) else owner


def _overlapping_groups(arrays: Iterable[NDArray[Any]]) -> Iterator[list[NDArray[Any]]]:
    """Group arrays by their address ranges, leaving out those that share no memory."""
    bounds = np.lib.array_utils.byte_bounds
    groups: list[list[NDArray[Any]]] = []
    end = 0
    for array in sorted((a for a in arrays if a.size), key=lambda a: (bounds(a)[0], -a.nbytes)):
        low, high = bounds(array)
        if low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, high)
    for group in groups:
        sharing = [a for a in group if any(a is not b and np.shares_memory(a, b) for b in group)]
        if sharing:
            yield sharing


def _block(arrays: list[NDArray[Any]]) -> MemoryBlock:
    for array in arrays:
        if type(array) is not np.ndarray or (array.dtype.hasobject and array.dtype != object):
            raise uncopyable(f"a {type(array).__name__} that shares memory with another array")
    edges = list(itertools.chain(*map(np.lib.array_utils.byte_bounds, arrays)))
    start = min(edges) - min(edges) % _ALIGNMENT
    return MemoryBlock(
        max(edges) - start, [ArrayView(a, a.ctypes.data - start, a.strides) for a in arrays]
    )
