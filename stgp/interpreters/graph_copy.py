"""Deep copies that keep the links which `copy.deepcopy` breaks.

`deepcopy` gives each NumPy view its own memory, and leaves closures, methods of built-in objects
and weak references attached to the original. This module follows the same protocol, with
`__deepcopy__` and `__reduce_ex__`, but attaches all of those to the copy.
"""

from __future__ import annotations

import copy
import copyreg
import dis
import enum
import functools
import gc
import itertools
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.errors import StgpError

ATOMS = frozenset({types.NoneType, bool, int, float, complex, str, bytes, range})
_SHARED = (type, enum.Enum, np.number, np.bool_, types.ModuleType, types.CodeType, property)
_DICT_VIEWS: dict[type, str] = {type(getattr({}, n)()): n for n in ("keys", "values", "items")}
_CACHED_FUNCTION = type(functools.cache(len))
_ALIGNMENT = 16


class UncopyableError(StgpError):
    """A value holds something of which there can be no faithful copy."""


class View(NamedTuple):
    """An array, and where its first item lies in a block of memory."""

    array: NDArray[Any]
    offset: int
    strides: tuple[int, ...]


class Block(NamedTuple):
    """`size` bytes of memory that several arrays share."""

    size: int
    views: list[View]


@attrs.frozen(eq=False)
class Links:
    """What a copy of one value must attach to itself. It is false if `deepcopy` would do.

    `callables` and `cells` are copied, and other functions and cells are shared. `is_rebuilt` says
    that the value holds a weak reference, a dictionary's view or the like. `has_closures_on_self`
    says that one of the callables refers to a mutable part that the value also holds directly.
    """

    blocks: list[Block] = attrs.Factory(list)
    callables: list[object] = attrs.Factory(list)
    cells: list[types.CellType] = attrs.Factory(list)
    referents: list[object] = attrs.Factory(list)
    """The parts that are also reached through a weak reference or a function's global name."""
    is_rebuilt: bool = False
    has_closures_on_self: bool = False

    def __bool__(self) -> bool:
        return bool(self.blocks or self.callables or self.is_rebuilt)


class GraphCopy:
    """Makes one copy. `keep` tells which objects to share with the original."""

    def __init__(self, links: Links, keep: Callable[[object], bool] | None = None) -> None:
        self.memo: dict[int, Any] = {}
        self.originals: list[object] = self.memo.setdefault(id(self.memo), [])
        """Every object that was copied. `deepcopy` adds to the same list."""
        self.callables: dict[int, Any] = {}
        """Those that were met and shared."""
        self.same_cells: dict[int, types.CellType] = {}
        """For a cell that pickling split from another, that other."""
        self.weak: list[object] = []
        self.is_rebuilt = False
        self._keep = keep
        self._linked = set(map(id, [*links.callables, *links.cells, *links.referents]))
        self._views = {id(v.array): made for b in links.blocks for v, made in _allocate(b)}
        for block in links.blocks:
            for view in block.views:
                if (
                    view.array.dtype != object
                ):  # Now, so that a class's own `__deepcopy__` finds it.
                    self.copy(view.array)

    def copy(self, value: Any) -> Any:
        """The copy of a value, or of a part of it. Raises `UncopyableError`."""
        cls = type(value)
        if cls in ATOMS or issubclass(cls, _SHARED):
            return value
        if id(value) in self.memo:
            return self.memo[id(value)]
        if self._keep and self._keep(value):
            return value
        made = self._copy(value, cls)
        return value if made is value else self._note(value, self.memo.get(id(value), made))

    def _note(self, value: object, made: Any) -> Any:
        if id(value) not in self.memo:
            self.memo[id(value)] = made
            self.originals.append(value)
        return made

    def _copy(self, value: Any, cls: type) -> Any:
        if cls is list:
            made = self._note(value, [])
            made += value if ATOMS.issuperset(map(type, value)) else map(self.copy, value)
            return made
        if cls is dict:
            made = self._note(value, {})
            made.update((self.copy(key), self.copy(item)) for key, item in value.items())
            return made
        if cls is tuple or cls is frozenset:
            items = list(map(self.copy, value))
            is_same = all(new is old for new, old in zip(items, value, strict=True))
            return value if is_same else cls(items)
        if cls is np.ndarray:
            return self._array(value)
        if cls in (types.FunctionType, types.BuiltinFunctionType, _CACHED_FUNCTION):
            if id(value) in self._linked:
                return self._callable(value)
            return self.callables.setdefault(id(value), value)
        if cls is types.MethodType:
            return cls(self.copy(value.__func__), self.copy(value.__self__))
        if cls is weakref.ref or cls in weakref.ProxyTypes:
            self.weak.append(target := value() if cls is weakref.ref else value.__init__.__self__)
            if id(target) not in self._linked:
                return value
            return (weakref.ref if cls is weakref.ref else weakref.proxy)(self.copy(target))
        if cls in _DICT_VIEWS:
            self.is_rebuilt = True
            return getattr(self.copy(gc.get_referents(value)[0]), _DICT_VIEWS[cls])()
        try:
            return self._by_hook(value) if hasattr(cls, "__deepcopy__") else self._reduced(value)
        except (TypeError, copy.Error) as error:
            raise _refusal(f"a {cls.__name__}, which cannot be copied ({error})") from None

    def _array(self, array: NDArray[Any]) -> NDArray[Any]:
        made: NDArray[Any] = self._views.get(id(array), array)
        if made is array:
            made = np.empty_like(array)
        self._note(array, made)
        if array.dtype == object:
            for index in np.ndindex(array.shape):
                made[index] = self.copy(array[index])
        else:
            made[...] = copy.deepcopy(array) if array.dtype.hasobject else array
        return made

    def _callable(self, function: Any) -> Any:
        if isinstance(function, types.BuiltinFunctionType):
            return getattr(self.copy(function.__self__), function.__name__)
        if not isinstance(function, types.FunctionType):
            cache = functools.lru_cache(**function.cache_parameters())
            return cache(self.copy(function.__wrapped__))
        old = [self.same_cells.get(id(cell), cell) for cell in function.__closure__ or ()]
        scope = function.__globals__
        new = [cell for cell in old if id(cell) in self._linked and id(cell) not in self.memo]
        for cell in new:
            self._note(cell, types.CellType())
        named = {n: part for n, part in _globals(function).items() if id(part) in self._linked}
        cells = tuple(self.memo.get(id(cell), cell) for cell in old)
        made = types.FunctionType(
            function.__code__, dict(scope) if named else scope, function.__name__, None, cells
        )
        self._note(function, made)
        for cell in new:
            for content in cell_contents(cell):
                self.memo[id(cell)].cell_contents = self.copy(content)
        made.__globals__.update({name: self.copy(part) for name, part in named.items()})
        made.__defaults__ = self.copy(function.__defaults__)
        made.__kwdefaults__ = self.copy(function.__kwdefaults__)
        vars(made).update(self.copy(vars(function)))
        return made

    def _by_hook(self, value: Any) -> Any:
        """A class's own `__deepcopy__` decides, except for the callables in its attributes."""
        made = value.__deepcopy__(self.memo)
        if made is not value:
            fields = getattr(self._note(value, made), "__dict__", {})
            for name, field in list(fields.items()):
                if isinstance(field, types.FunctionType | types.BuiltinFunctionType):
                    fields[name] = self.copy(field)
        return made

    def _reduced(self, value: Any) -> Any:
        reducer = copyreg.dispatch_table.get(type(value))
        recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(recipe, str):
            return value
        make, args, state, items, pairs = recipe + (None,) * (5 - len(recipe))
        self.originals.append(recipe)  # So that no later object has the `id` of one of its parts.
        args = list(map(self.copy, args))
        if id(value) in self.memo:  # One of the arguments holds the value.
            return self.memo[id(value)]
        made = self._note(value, make(*args))
        if state is not None and hasattr(made, "__setstate__"):
            made.__setstate__(self.copy(state))
        elif state is not None:
            fields, slots = state if isinstance(state, tuple) else (state, None)
            if fields:
                vars(made).update(self.copy(fields))
            for name, field in (slots or {}).items():
                object.__setattr__(made, name, self.copy(field))
        for item in items or ():
            made.append(self.copy(item))
        for key, item in pairs or ():
            made[self.copy(key)] = self.copy(item)
        return made


def find_links(value: object, keep: Callable[[object], bool] | None = None) -> Links:
    """Find a value's links, by making a trial copy. Raises `UncopyableError`."""
    trial = GraphCopy(Links(), keep)
    trial.copy(value)
    direct = set(trial.memo)
    callables, cells, referents = [], [], []
    on_self, seen = False, set[int]()

    def is_mutable(part: object) -> bool:
        """Whether a part that a callable holds needs a copy. One that can have none is shared."""
        nonlocal on_self
        alone = GraphCopy(Links(), keep)
        try:
            is_copied = alone.copy(part) is not part
        except UncopyableError:
            return False
        trial.copy(part)
        on_self |= not direct.isdisjoint(alone.memo)
        return is_copied or any(map(_holds_values, alone.callables.values()))

    while waiting := [each for key, each in trial.callables.items() if key not in seen]:
        for function in waiting:
            seen.add(id(function))
            own, named = [], []
            if isinstance(function, types.FunctionType):
                assigned = code_names(function.__code__, "STORE_DEREF")
                names = function.__code__.co_freevars
                own = [
                    cell
                    for name, cell in zip(names, function.__closure__ or (), strict=True)
                    if any(map(is_mutable, cell_contents(cell))) or name in assigned
                ]
                named = [part for part in _globals(function).values() if id(part) in direct]
            if list(filter(is_mutable, _held(function))) or own or named:
                callables.append(function)
            cells += own
            referents += named
            on_self |= bool(named)
    # A function that only reads a variable must follow the one that assigns it.
    copied = set(map(id, cells))
    for function in trial.callables.values():
        if not copied.isdisjoint(map(id, getattr(function, "__closure__", None) or ())):
            callables.append(function)
    weak = [target for target in trial.weak if id(target) in trial.memo]
    arrays = {id(each): each for each in trial.originals if isinstance(each, np.ndarray)}
    for array in arrays.values():
        if id(owner := _owner(array)) in trial.memo and not isinstance(owner, np.ndarray):
            raise _refusal(f"both a {type(owner).__name__} and an array that shares its memory")
    blocks = list(map(_block, overlapping(arrays.values())))
    is_rebuilt = trial.is_rebuilt or bool(weak)
    return Links(blocks, callables, cells, [*referents, *weak], is_rebuilt, on_self)


def _refusal(what: str) -> UncopyableError:
    return UncopyableError(
        f"Each program gets its own copy of a case, but a case holds {what}. Keep that outside "
        "the case, or give the class that holds it a `__deepcopy__`."
    )


def cell_contents(cell: types.CellType) -> list[object]:
    """The value in a closure's cell, if it has one."""
    try:
        return [cell.cell_contents]
    except ValueError:  # The variable is not assigned yet.
        return []


def _held(function: Any) -> list[object]:
    """What a callable holds, apart from its closure."""
    if isinstance(function, types.BuiltinFunctionType):
        return [function.__self__]
    if not isinstance(function, types.FunctionType):
        return [function.__wrapped__]
    return [function.__defaults__, function.__kwdefaults__ or None, vars(function) or None]


def _holds_values(function: Any) -> bool:
    parts = [getattr(function, "__closure__", None), *_held(function)]
    return any(part is not None and not isinstance(part, _SHARED) for part in parts)


@functools.lru_cache(maxsize=1024)
def code_names(code: types.CodeType, operation: str) -> frozenset[str]:
    """The names that some code, or code nested in it, applies a bytecode operation to."""
    own = (step.argval for step in dis.get_instructions(code) if step.opname == operation)
    nested = (code_names(c, operation) for c in code.co_consts if isinstance(c, types.CodeType))
    return frozenset(own).union(*nested)


def _globals(function: types.FunctionType) -> dict[str, object]:
    """The globals that a function reads, unless it assigns any and so needs the module's own."""
    code, scope = function.__code__, function.__globals__
    names = () if code_names(code, "STORE_GLOBAL") else code_names(code, "LOAD_GLOBAL")
    return {name: scope[name] for name in names if name in scope}


def _owner(array: NDArray[Any]) -> object:
    owner: Any = array
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    return owner.obj if isinstance(owner, memoryview) else owner


def overlapping(arrays: Iterable[NDArray[Any]]) -> Iterator[list[NDArray[Any]]]:
    """The groups of arrays in which each shares memory with another."""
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


def _block(arrays: list[NDArray[Any]]) -> Block:
    for array in arrays:
        if type(array) is not np.ndarray or (array.dtype.hasobject and array.dtype != object):
            raise _refusal(f"a {type(array).__name__} that shares memory with another array")
    edges = list(itertools.chain(*map(np.lib.array_utils.byte_bounds, arrays)))
    start = min(edges) - min(edges) % _ALIGNMENT
    return Block(max(edges) - start, [View(a, a.ctypes.data - start, a.strides) for a in arrays])


def _allocate(block: Block) -> Iterator[tuple[View, NDArray[Any]]]:
    """Arrays that are laid out as those of a block are, in new memory."""
    dtype = np.dtype(object if block.views[0].array.dtype == object else np.uint8)
    memory = np.empty(block.size // dtype.itemsize, dtype)
    for view in block.views:
        array, offset, strides = view
        if dtype.hasobject:
            tail = memory[offset // dtype.itemsize :]
            yield view, np.lib.stride_tricks.as_strided(tail, array.shape, strides)
        else:
            yield view, np.ndarray(array.shape, array.dtype, memory, offset, strides)
