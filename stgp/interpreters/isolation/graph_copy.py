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
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.errors import StgpError

ATOMS = frozenset({types.NoneType, bool, int, float, complex, str, bytes, range})
NEVER_COPIED = (type, enum.Enum, np.number, np.bool_, types.ModuleType, types.CodeType, property)
_IMMUTABLE_NAMES = """datetime.date datetime.datetime datetime.time datetime.timedelta
datetime.timezone zoneinfo.ZoneInfo decimal.Decimal fractions.Fraction re.Pattern uuid.UUID
pathlib.PosixPath pathlib.WindowsPath pathlib.PurePosixPath pathlib.PureWindowsPath
ipaddress.IPv4Address ipaddress.IPv6Address numpy.datetime64 numpy.str_ numpy.bytes_
pandas.Timestamp pandas.Timedelta pandas.Period"""
_IMMUTABLE_CLASSES = frozenset(_IMMUTABLE_NAMES.split())
"""Library classes, by package and name, so that their modules need not be imported."""
_DICT_VIEWS: dict[type, str] = {type(getattr({}, n)()): n for n in ("keys", "values", "items")}
_CACHED_FUNCTION = type(functools.cache(len))


@functools.lru_cache(maxsize=1024)
def is_immutable_class(cls: type) -> bool:
    """Whether no instance of a class can change, or hold anything that can."""
    name = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
    is_scalar = cls in ATOMS or issubclass(cls, enum.Enum | np.number | np.bool_)
    return is_scalar or name in _IMMUTABLE_CLASSES


class UncopyableError(StgpError):
    """A value holds something that cannot be copied faithfully."""


class ArrayView(NamedTuple):
    """An array, with the offset of its first item in a `MemoryBlock` and its strides."""

    array: NDArray[Any]
    offset: int
    strides: tuple[int, ...]


class MemoryBlock(NamedTuple):
    """`size` bytes of memory that several arrays share."""

    size: int
    views: list[ArrayView]


@attrs.frozen(eq=False)
class Links:
    """The parts of a value that `deepcopy` would leave attached to the original. False if none.

    Attributes:
        blocks: The memory that several arrays share.
        callables: The functions and methods that must be copied. All others are shared.
        cells: The closure cells that must be copied. All others are shared.
        referents: The parts that are also reached through a weak reference or a function's global.
        has_weak_or_dict_views: Whether the value holds a weak reference to one of its own parts, or
            a view of a dict.
        has_closures_on_self: Whether a callable refers to a mutable part that the value also holds
            directly.
    """

    blocks: list[MemoryBlock] = attrs.Factory(list)
    callables: list[object] = attrs.Factory(list)
    cells: list[types.CellType] = attrs.Factory(list)
    referents: list[object] = attrs.Factory(list)
    has_weak_or_dict_views: bool = False
    has_closures_on_self: bool = False

    def __bool__(self) -> bool:
        return bool(self.blocks or self.callables or self.has_weak_or_dict_views)


class GraphCopy:
    """Makes one deep copy, with the given links. Objects for which `keep` is true are not copied.

    With empty links it serves as a trial, which records what the value holds.
    """

    def __init__(self, links: Links, keep: Callable[[object], bool] | None = None) -> None:
        self.memo: dict[int, Any] = {}
        self.originals: list[object] = self.memo.setdefault(id(self.memo), [])
        """Every object that was copied. `deepcopy` adds to the same list."""
        self.callables: dict[int, Any] = {}
        """The callables that were met and not copied, by `id`."""
        self.same_cells: dict[int, types.CellType] = {}
        """For cells that were one before pickling: the cell that stands for them, by their `id`."""
        self.weak: list[object] = []
        """The targets of the weak references that were met."""
        self.has_weak_or_dict_views = False
        self._keep = keep
        self._linked = set(map(id, [*links.callables, *links.cells, *links.referents]))
        self._views = {
            id(view.array): made for block in links.blocks for view, made in _allocate(block)
        }
        # Put the views in the memo now, where a class's own `__deepcopy__` will find them.
        for block in links.blocks:
            for view in block.views:
                if view.array.dtype != object:
                    self.copy(view.array)

    def copy(self, value: Any) -> Any:
        """The copy of a value, or of a part of it. Raises `UncopyableError`."""
        cls: type = type(value)
        if cls in ATOMS or is_immutable_class(cls) or issubclass(cls, NEVER_COPIED):
            return value
        if id(value) in self.memo:
            return self.memo[id(value)]
        if self._keep and self._keep(value):
            return value
        made = self._copy(value, cls)
        return value if made is value else self._remember(value, self.memo.get(id(value), made))

    def _remember(self, value: object, made: Any) -> Any:
        if id(value) not in self.memo:
            self.memo[id(value)] = made
            self.originals.append(value)
        return made

    def _copy(self, value: Any, cls: type) -> Any:
        if cls is list:
            made = self._remember(value, [])
            made += value if ATOMS.issuperset(map(type, value)) else map(self.copy, value)
            return made
        if cls is dict:
            made = self._remember(value, {})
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
            self.has_weak_or_dict_views = True
            return getattr(self.copy(gc.get_referents(value)[0]), _DICT_VIEWS[cls])()
        try:
            return (
                self._by_deepcopy_hook(value)
                if hasattr(cls, "__deepcopy__")
                else self._by_reduce(value)
            )
        except (TypeError, copy.Error) as error:
            raise uncopyable(f"a {cls.__name__}, which cannot be copied ({error})") from None

    def _array(self, array: NDArray[Any]) -> NDArray[Any]:
        made: NDArray[Any] = self._views.get(id(array), array)
        if made is array:
            made = np.empty_like(array)
        self._remember(array, made)
        if array.dtype == object:
            for index in np.ndindex(array.shape):
                made[index] = self.copy(array[index])
        else:
            made[...] = copy.deepcopy(array) if array.dtype.hasobject else array
        return made

    def _callable(self, function: Any) -> Any:
        """Copy a function with its linked cells and globals, a built-in method or a cache."""
        if isinstance(function, types.BuiltinFunctionType):
            return getattr(self.copy(function.__self__), function.__name__)
        if not isinstance(function, types.FunctionType):
            cache = functools.lru_cache(**function.cache_parameters())
            return cache(self.copy(function.__wrapped__))
        old = [self.same_cells.get(id(cell), cell) for cell in function.__closure__ or ()]
        scope = function.__globals__
        new = [cell for cell in old if id(cell) in self._linked and id(cell) not in self.memo]
        for cell in new:
            self._remember(cell, types.CellType())
        named = {n: part for n, part in globals_read(function).items() if id(part) in self._linked}
        cells = tuple(self.memo.get(id(cell), cell) for cell in old)
        made = types.FunctionType(
            function.__code__, dict(scope) if named else scope, function.__name__, None, cells
        )
        self._remember(function, made)
        for cell in new:
            for content in cell_contents(cell):
                self.memo[id(cell)].cell_contents = self.copy(content)
        made.__globals__.update({name: self.copy(part) for name, part in named.items()})
        made.__defaults__ = self.copy(function.__defaults__)
        made.__kwdefaults__ = self.copy(function.__kwdefaults__)
        vars(made).update(self.copy(vars(function)))
        return made

    def _by_deepcopy_hook(self, value: Any) -> Any:
        """Copy by the class's `__deepcopy__`, then relink the callables in its attributes."""
        made = value.__deepcopy__(self.memo)
        if made is not value:
            fields = getattr(self._remember(value, made), "__dict__", {})
            for name, field in list(fields.items()):
                if isinstance(field, types.FunctionType | types.BuiltinFunctionType):
                    fields[name] = self.copy(field)
        return made

    def _by_reduce(self, value: Any) -> Any:
        """Copy by the pickle protocol, as `copy.deepcopy` does."""
        reducer = copyreg.dispatch_table.get(type(value))
        recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(recipe, str):
            return value
        make, args, state, items, pairs = recipe + (None,) * (5 - len(recipe))
        # Keep the recipe alive, so that no later object reuses the `id` of one of its parts.
        self.originals.append(recipe)
        args = list(map(self.copy, args))
        if id(value) in self.memo:  # One of the arguments holds the value.
            return self.memo[id(value)]
        made = self._remember(value, make(*args))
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


def uncopyable(what: str) -> UncopyableError:
    """The error for a case that holds `what`."""
    return UncopyableError(
        f"Each program gets its own copy of a case, but a case holds {what}. Keep that outside "
        "the case, or give the class that holds it a `__deepcopy__`."
    )


def cell_contents(cell: types.CellType) -> list[object]:
    """A list of the value in a closure's cell, or an empty list if it has none."""
    try:
        return [cell.cell_contents]
    except ValueError:  # The variable is not assigned yet.
        return []


@functools.lru_cache(maxsize=1024)
def code_names(code: types.CodeType, operation: str) -> frozenset[str]:
    """The names that some code, or code nested in it, applies a bytecode operation to."""
    own = (step.argval for step in dis.get_instructions(code) if step.opname == operation)
    nested = (code_names(c, operation) for c in code.co_consts if isinstance(c, types.CodeType))
    return frozenset(own).union(*nested)


def globals_read(function: types.FunctionType) -> dict[str, object]:
    """The globals that a function reads, by name.

    It is empty if the function assigns any global, since its copy must then use the real module.
    """
    code, scope = function.__code__, function.__globals__
    names = () if code_names(code, "STORE_GLOBAL") else code_names(code, "LOAD_GLOBAL")
    return {name: scope[name] for name in names if name in scope}


def _allocate(block: MemoryBlock) -> Iterator[tuple[ArrayView, NDArray[Any]]]:
    """Allocate a new block, and yield each view with an empty array at the same place in it."""
    dtype = np.dtype(object if block.views[0].array.dtype == object else np.uint8)
    memory = np.empty(block.size // dtype.itemsize, dtype)
    for view in block.views:
        array, offset, strides = view
        if dtype.hasobject:
            tail = memory[offset // dtype.itemsize :]
            yield view, np.lib.stride_tricks.as_strided(tail, array.shape, strides)
        else:
            yield view, np.ndarray(array.shape, array.dtype, memory, offset, strides)
