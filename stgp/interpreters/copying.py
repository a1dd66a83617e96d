"""Fast, repeatable deep copies, which give each program its own copy of a case.

`copier` inspects a value once and returns a *plan*: a function that builds a copy with no further
inspection. A value that is too complex for a plan is copied by `copy.deepcopy`, or by `graph_copy`
if it has links that `deepcopy` would break.
"""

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

from stgp.interpreters.graph_copy import ATOMS, Block, GraphCopy, Links
from stgp.interpreters.links import find_links

T = TypeVar("T")

_Plan = Callable[[], object]
_CellUser = tuple[Any, int]
"""A function, and the index of a cell in its closure."""

_C_CLASS_FLAGS = 1 << 7 | 1 << 8
"""`Py_TPFLAGS_DISALLOW_INSTANTIATION` and `Py_TPFLAGS_IMMUTABLETYPE`, which only C classes have."""
_COPY_HOOKS = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getattribute__", "__new__")


class _NeedsDeepcopyError(Exception):
    """A value holds one object twice, or customises its copying, so no plan can copy it."""


@attrs.frozen(eq=False)
class LinkedCopier(Generic[T]):
    """The copier of a value that has `Links`, such as views of one array or closures."""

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
    except (_NeedsDeepcopyError, RecursionError):
        plan, may_have_links = functools.partial(copy.deepcopy, value), True
    else:
        may_have_links = bool(seen) and _may_be_linked(list(seen.values()))
    if may_have_links and (links := find_links(value)):
        return LinkedCopier(value, links)
    return cast(Callable[[], T], plan) if plan else lambda: value


def deep_copy(value: T) -> T:
    """One deep copy, with its aliases, views and closures intact. Raises `UncopyableError`."""
    return copier(value)()


def _may_be_linked(parts: list[object]) -> bool:
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    has_views = len(arrays) > 1 and any(array.base is not None for array in arrays)
    return has_views or types.FunctionType in map(type, parts)


def picklable(value: T, copies: Callable[[], T]) -> object:
    """What to pickle in place of a value, given its copier. Unpickling it returns the value.

    Plain pickling would give each view its own memory, and each closure its own variables.
    """
    if not isinstance(copies, LinkedCopier):
        return value
    users: dict[int, list[_CellUser]] = {}
    for function in copies.links.callables:
        for index, cell in enumerate(getattr(function, "__closure__", None) or ()):
            users.setdefault(id(cell), []).append((function, index))
    return _Pickled(value, copies.links.blocks, list(users.values()))


@attrs.frozen(eq=False)
class _Pickled:
    """A value with a record of its links, which `_relinked` restores when it is unpickled."""

    value: object
    blocks: list[Block]
    variables: list[list[_CellUser]]

    def __reduce__(self) -> tuple[object, ...]:
        return _relinked, (self.value, self.blocks, self.variables)


def _relinked(value: object, blocks: list[Block], variables: list[list[_CellUser]]) -> object:
    """Copy an unpickled value, so that its views share memory and its closures share cells."""
    groups = [[function.__closure__[index] for function, index in users] for users in variables]
    functions = [function for users in variables for function, _ in users]
    links = find_links(value)
    cells = [*links.cells, *(group[0] for group in groups)]
    links = attrs.evolve(links, blocks=blocks, callables=links.callables + functions, cells=cells)
    copying = GraphCopy(links)
    copying.same_cells = {id(cell): group[0] for group in groups for cell in group}
    return copying.copy(value)


def is_equal_only_to_itself(value: object) -> bool:
    """Whether a value's class compares by identity, so that a copy would be unequal to it."""
    return inspect.getattr_static(type(value), "__eq__") is vars(object)["__eq__"]


def fields_of(value: object) -> dict[str, object] | None:
    """An object's attributes, or `None` if it has C-level state or customises its copying."""
    cls: type = type(value)
    slots = _slots_of(cls)
    if slots is None:
        return None
    filled = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return getattr(value, "__dict__", {}) | filled


@functools.lru_cache(maxsize=256)
def _slots_of(cls: type) -> tuple[str, ...] | None:
    """The slot names of a class, or `None` if `fields_of` does not apply to its instances."""
    bases = cls.__mro__[:-1]
    for base in bases:
        # A slotted attrs class gets state hooks that only list its fields.
        hooks = _COPY_HOOKS if attrs.has(base) else (*_COPY_HOOKS, "__getstate__", "__setstate__")
        if any(hook in vars(base) for hook in hooks) or base.__flags__ & _C_CLASS_FLAGS:
            return None
    members = (item for base in bases for item in vars(base).items())
    slots = tuple(name for name, kind in members if isinstance(kind, types.MemberDescriptorType))
    return slots if bases else None


def _plan(value: object, seen: dict[int, object]) -> _Plan | None:
    """A function that copies a value, or `None` if the value is immutable and needs no copy.

    `seen` collects the mutable objects and the functions that were met, by `id`.
    """
    if type(value) in ATOMS or isinstance(value, enum.Enum | np.number | np.bool_ | type):
        return None
    if type(value) is types.FunctionType:
        seen[id(value)] = value
        return None
    if type(value) is not tuple:
        if id(value) in seen:
            raise _NeedsDeepcopyError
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
        raise _NeedsDeepcopyError
    return _object_plan(type(value), [(n, v, _plan(v, seen)) for n, v in fields.items()])


def _object_plan(cls: type, fields: list[tuple[str, object, _Plan | None]]) -> _Plan:
    # `made.name = value` is several times faster than `object.__setattr__`, but would run a class's
    # own `__setattr__`.
    has_plain_setattr = inspect.getattr_static(cls, "__setattr__") is object.__setattr__
    layout = tuple(
        (name if has_plain_setattr and _is_plain_name(name) else None, plan is not None)
        for name, _, plan in fields
    )
    return _plan_factory(layout)(
        cls, [name for name, _, _ in fields], *(plan or value for _, value, plan in fields)
    )


def _is_plain_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


@functools.lru_cache(maxsize=256)
def _plan_factory(layout: tuple[tuple[str | None, bool], ...]) -> Callable[..., _Plan]:
    """Compile a function that returns the plan for an object with a given layout.

    For each field, `layout` has its name if it can be assigned directly, and whether it has a plan.
    """
    lines = [f"def maker(cls, names, {', '.join(f'part{n}' for n in range(len(layout)))}):"]
    lines += [" def make():", "  made = new(cls)"]
    for n, (name, is_planned) in enumerate(layout):
        value = f"part{n}()" if is_planned else f"part{n}"
        lines.append(f"  made.{name} = {value}" if name else f"  assign(made, names[{n}], {value})")
    scope: dict[str, Any] = {"new": object.__new__, "assign": object.__setattr__}
    exec("\n".join([*lines, "  return made", " return make"]), scope)
    maker: Callable[..., _Plan] = scope["maker"]
    return maker
