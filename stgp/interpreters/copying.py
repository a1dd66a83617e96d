"""Deep copies, planned once so that they are cheap to repeat."""

import copy
import enum
import functools
import inspect
import keyword
import types
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import attrs
import numpy as np

from stgp.interpreters.graph_copy import ATOMS, Block, GraphCopy, Links, find_links

T = TypeVar("T")

_Plan = Callable[[], object]
_Variable = tuple[Any, int]
"""A function, and the index of a cell in its closure."""

_WRITTEN_IN_C = 1 << 7 | 1 << 8
"""The flags of a class that cannot be instantiated or altered, which no Python class has."""
_HOOKS = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getattribute__", "__new__")


class _TangledError(Exception):
    """A value shares parts or copies itself in its own way, which only `deepcopy` gets right."""


@attrs.frozen(eq=False)
class LinkedCopier(Generic[T]):
    """Copies a value that holds views of one array, closures or the like."""

    value: T
    links: Links

    def __call__(self) -> T:
        return cast(T, GraphCopy(self.links).copy(self.value))


def copier(value: T) -> Callable[[], T]:
    """A function that gives deep copies of a value, with its aliases, views and closures intact.

    Raises `UncopyableError` if there can be no such copy.
    """
    seen: dict[int, object] = {}
    try:
        plan = _plan(value, seen)
    except (_TangledError, RecursionError):
        plan, may_have_links = functools.partial(copy.deepcopy, value), True
    else:
        may_have_links = bool(seen) and _may_be_linked(list(seen.values()))
    if may_have_links and (links := find_links(value)):
        return LinkedCopier(value, links)
    return cast(Callable[[], T], plan) if plan else lambda: value


def deep_copy(value: T) -> T:
    """One copy, as `copier` makes them."""
    return copier(value)()


def _may_be_linked(parts: list[object]) -> bool:
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    has_views = len(arrays) > 1 and any(array.base is not None for array in arrays)
    return has_views or types.FunctionType in map(type, parts)


def picklable(value: T, copies: Callable[[], T]) -> object:
    """What to pickle in place of a value, given its copier.

    Pickling alone would part views from each other, and closures from the variables they share.
    """
    if not isinstance(copies, LinkedCopier):
        return value
    users: dict[int, list[_Variable]] = {}
    for function in copies.links.callables:
        for index, cell in enumerate(getattr(function, "__closure__", None) or ()):
            users.setdefault(id(cell), []).append((function, index))
    return _Pickled(value, copies.links.blocks, list(users.values()))


@attrs.frozen(eq=False)
class _Pickled:
    value: object
    blocks: list[Block]
    variables: list[list[_Variable]]

    def __reduce__(self) -> tuple[object, ...]:
        return _relinked, (self.value, self.blocks, self.variables)


def _relinked(value: object, blocks: list[Block], variables: list[list[_Variable]]) -> object:
    groups = [[function.__closure__[index] for function, index in users] for users in variables]
    functions = [function for users in variables for function, _ in users]
    links = find_links(value)
    cells = [*links.cells, *(group[0] for group in groups)]
    links = attrs.evolve(links, blocks=blocks, callables=links.callables + functions, cells=cells)
    copying = GraphCopy(links)
    copying.same_cells = {id(cell): group[0] for group in groups for cell in group}
    return copying.copy(value)


def is_equal_only_to_itself(value: object) -> bool:
    """Whether a copy of a value would be unequal to it."""
    return inspect.getattr_static(type(value), "__eq__") is vars(object)["__eq__"]


def fields_of(value: object) -> dict[str, object] | None:
    """The attributes of an object that is nothing but its attributes; otherwise `None`."""
    cls: type = type(value)
    slots = _slots_of(cls)
    if slots is None:
        return None
    filled = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return getattr(value, "__dict__", {}) | filled


@functools.lru_cache(maxsize=256)
def _slots_of(cls: type) -> tuple[str, ...] | None:
    bases = cls.__mro__[:-1]
    for base in bases:
        # A slotted attrs class gets state hooks that only list its fields.
        hooks = _HOOKS if attrs.has(base) else (*_HOOKS, "__getstate__", "__setstate__")
        if any(hook in vars(base) for hook in hooks) or base.__flags__ & _WRITTEN_IN_C:
            return None
    members = (item for base in bases for item in vars(base).items())
    slots = tuple(name for name, kind in members if isinstance(kind, types.MemberDescriptorType))
    return slots if bases else None


def _plan(value: object, seen: dict[int, object]) -> _Plan | None:
    """How to make a copy, or `None` if the value cannot change and so needs none."""
    if type(value) in ATOMS or isinstance(value, enum.Enum | np.number | np.bool_ | type):
        return None
    if type(value) is types.FunctionType:
        seen[id(value)] = value
        return None
    if type(value) is not tuple:
        if id(value) in seen:
            raise _TangledError
        seen[id(value)] = value
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return functools.partial(value.copy, "K")
    if type(value) is list or type(value) is tuple:
        plans = [_plan(item, seen) for item in value]
        if not any(plans):
            return value.copy if isinstance(value, list) else None
        if type(value) is tuple and len(plans) == 1 and (only := plans[0]):
            return lambda: (only(),)
        cls, pairs = type(value), list(zip(value, plans, strict=True))
        return lambda: cls([plan() if plan else item for item, plan in pairs])
    if (fields := fields_of(value)) is None:
        raise _TangledError
    return _object_plan(type(value), [(n, v, _plan(v, seen)) for n, v in fields.items()])


def _object_plan(cls: type, fields: list[tuple[str, object, _Plan | None]]) -> _Plan:
    # Assignments that name their fields are several times faster than a loop, but would run a
    # class's own hook.
    is_direct = inspect.getattr_static(cls, "__setattr__") is object.__setattr__
    layout = tuple(
        (name if is_direct and _is_plain_name(name) else None, plan is not None)
        for name, _, plan in fields
    )
    return _maker(layout)(
        cls, [name for name, _, _ in fields], *(plan or value for _, value, plan in fields)
    )


def _is_plain_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


@functools.lru_cache(maxsize=256)
def _maker(layout: tuple[tuple[str | None, bool], ...]) -> Callable[..., _Plan]:
    lines = [f"def maker(cls, names, {', '.join(f'part{n}' for n in range(len(layout)))}):"]
    lines += [" def make():", "  made = new(cls)"]
    for n, (name, is_planned) in enumerate(layout):
        value = f"part{n}()" if is_planned else f"part{n}"
        lines.append(f"  made.{name} = {value}" if name else f"  assign(made, names[{n}], {value})")
    scope: dict[str, Any] = {"new": object.__new__, "assign": object.__setattr__}
    exec("\n".join([*lines, "  return made", " return make"]), scope)
    maker: Callable[..., _Plan] = scope["maker"]
    return maker
