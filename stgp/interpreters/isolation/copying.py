"""Fast, repeatable deep copies, which give each program its own copy of a case.

`copier` inspects a value once and returns a *plan*: a function that builds a copy with no further
inspection. Deeply immutable parts are not copied. A value that is too complex for a plan is copied
by `copy.deepcopy`, or by `graph_copy` if it has links that `deepcopy` would break.
"""

import collections
import copy
import functools
import inspect
import keyword
import random
import types
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import attrs
import numpy as np

from stgp.interpreters.isolation.graph_copy import (
    ATOMS,
    GraphCopy,
    Links,
    MemoryBlock,
    is_immutable_class,
)
from stgp.interpreters.isolation.links import find_links
from stgp.types.markers import State

T = TypeVar("T")

_Plan = Callable[[], object]
_CellUser = tuple[Any, int]
"""A function, and the index of a cell in its closure."""

_C_CLASS_FLAGS = 1 << 7 | 1 << 8
"""`Py_TPFLAGS_DISALLOW_INSTANTIATION` and `Py_TPFLAGS_IMMUTABLETYPE`, which only C classes have."""
_DICT_CLASSES = (dict, collections.Counter, collections.OrderedDict, collections.defaultdict)
_COPY_HOOKS = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getattribute__", "__new__")
_BYPASSES_FREEZING = frozenset({"__setattr__", "__dict__", "vars"})
_BUILDING_METHODS = ("__init__", "__post_init__", "__attrs_post_init__", "__setstate__")
"""The methods that write a frozen object's fields before it is in use."""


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
    planner = _Planner()
    try:
        plan = planner.plan(value)
    except (_NeedsDeepcopyError, RecursionError):
        plan, may_have_links = functools.partial(copy.deepcopy, value), True
    else:
        may_have_links = bool(planner.seen) and _may_be_linked(list(planner.seen.values()))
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
    blocks: list[MemoryBlock]
    variables: list[list[_CellUser]]

    def __reduce__(self) -> tuple[object, ...]:
        return _relinked, (self.value, self.blocks, self.variables)


def _relinked(value: object, blocks: list[MemoryBlock], variables: list[list[_CellUser]]) -> object:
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


def fields_of(value: object, ignores_dataclass_hooks: bool = True) -> dict[str, object] | None:
    """An object's attributes, or `None` if it has C-level state or customises its copying.

    A frozen dataclass with slots has generated hooks for copying, which only list its fields.
    """
    cls: type = type(value)
    slots = _slots_of(cls, ignores_dataclass_hooks)
    if slots is None:
        return None
    filled = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return getattr(value, "__dict__", {}) | filled


@functools.lru_cache(maxsize=256)
def _slots_of(cls: type, ignores_dataclass_hooks: bool) -> tuple[str, ...] | None:
    """The slot names of a class, or `None` if `fields_of` does not apply to its instances."""
    bases = cls.__mro__[:-1]
    for base in bases:
        # A slotted attrs class gets state hooks that only list its fields.
        names = _COPY_HOOKS if attrs.has(base) else (*_COPY_HOOKS, "__getstate__", "__setstate__")
        hooks = [vars(base)[name] for name in names if name in vars(base)]
        if ignores_dataclass_hooks:
            hooks = [hook for hook in hooks if getattr(hook, "__module__", None) != "dataclasses"]
        if hooks or base.__flags__ & _C_CLASS_FLAGS:
            return None
    members = (item for base in bases for item in vars(base).items())
    slots = tuple(name for name, kind in members if isinstance(kind, types.MemberDescriptorType))
    return slots if bases else None


class _Planner:
    """Plans the copying of one value. Raises `_NeedsDeepcopyError`."""

    def __init__(self) -> None:
        self.seen: dict[int, object] = {}
        """The mutable objects and the functions that were met, by `id`."""
        self._immutable: set[int] = set()

    def plan(self, value: object) -> _Plan | None:
        """A function that copies a value, or `None` if the value is deeply immutable."""
        cls: type = type(value)
        if is_immutable_class(cls) or isinstance(value, type) or id(value) in self._immutable:
            return None
        if cls is types.FunctionType:
            self.seen[id(value)] = value
            return None
        self._visit(value)
        if (plan := self._plan_by_class(value, cls)) is None:
            self._immutable.add(id(value))
            del self.seen[id(value)]
        return plan

    def _visit(self, value: object) -> None:
        if id(value) in self.seen:
            raise _NeedsDeepcopyError
        self.seen[id(value)] = value

    def _plan_by_class(self, value: Any, cls: type) -> _Plan | None:
        if cls is np.ndarray and not value.dtype.hasobject:
            return functools.partial(value.copy, "K")
        if cls in (list, tuple, set, frozenset, collections.deque) or _is_named_tuple(cls):
            return self._collection_plan(value, cls)
        if cls in _DICT_CLASSES and not getattr(value, "__dict__", None):
            return self._dict_plan(value)
        if cls is random.Random and vars(value).keys() == {"gauss_next"}:
            return functools.partial(_random_with_state, value.getstate())
        if cls is np.random.Generator:
            self._visit(value.bit_generator)
            return functools.partial(copy.deepcopy, value)
        if (fields := fields_of(value)) is None:
            raise _NeedsDeepcopyError
        planned = [(name, field, self.plan(field)) for name, field in fields.items()]
        if is_frozen_class(cls) and not any(plan for _, _, plan in planned):
            return None
        return _object_plan(cls, planned)

    def _collection_plan(self, value: Any, cls: type) -> _Plan | None:
        items = list(value)
        plans = [] if ATOMS.issuperset(map(type, items)) else list(map(self.plan, items))
        build: Callable[[list[object]], object] = cls
        if cls is collections.deque:
            build = functools.partial(collections.deque, maxlen=value.maxlen)
        elif _is_named_tuple(cls):
            build = functools.partial(tuple.__new__, cls)
        if not any(plans):
            if issubclass(cls, tuple | frozenset):
                return None
            return value.copy if cls is list else functools.partial(build, items)
        if cls is tuple and len(plans) == 1 and (only := plans[0]):  # The arguments of most cases.
            return lambda: (only(),)
        pairs = list(zip(items, plans, strict=True))
        return lambda: build([plan() if plan else item for item, plan in pairs])

    def _dict_plan(self, value: dict[object, object]) -> _Plan:
        if any(map(self.plan, [*value, getattr(value, "default_factory", None)])):
            raise _NeedsDeepcopyError
        planned = [(key, plan) for key, item in value.items() if (plan := self.plan(item))]

        def make() -> object:
            made = value.copy()
            for key, plan in planned:
                made[key] = plan()
            return made

        return make if planned else value.copy


def _is_named_tuple(cls: type) -> bool:
    is_plain = not cls.__dictoffset__ and not hasattr(cls, "__deepcopy__")
    return issubclass(cls, tuple) and hasattr(cls, "_fields") and is_plain


@functools.lru_cache(maxsize=256)
def is_frozen_class(cls: type) -> bool:
    """Whether the instances of a dataclass or an attrs class can gain or change no attribute.

    A `cached_property` gets round the freezing, as does a method that calls `object.__setattr__`. A
    `State` is meant to be changed.
    """
    params = vars(cls).get("__dataclass_params__")
    is_frozen_attrs = inspect.getattr_static(cls, "__setattr__") is vars(_Frozen)["__setattr__"]
    is_frozen = params.frozen if params else is_frozen_attrs
    members = [item for base in cls.__mro__ for item in vars(base).items()]
    # A slotted attrs class implements its cached properties in `__getattr__`.
    has_cache = hasattr(cls, "__getattr__") or any(
        isinstance(member, functools.cached_property) for _, member in members
    )
    exempt = (*_BUILDING_METHODS, "__setattr__")  # That one does the freezing.
    has_writer = any(_may_write_fields(member) for name, member in members if name not in exempt)
    return is_frozen and not has_cache and not has_writer and not issubclass(cls, State)


def _may_write_fields(member: object) -> bool:
    """Whether a method or a property names one of the ways to change a frozen object."""
    function = member.fget if isinstance(member, property) else member
    if not inspect.isfunction(function):
        return False
    return not _BYPASSES_FREEZING.isdisjoint(function.__code__.co_names)


@attrs.frozen
class _Frozen:
    """It has the `__setattr__` that all frozen attrs classes share."""


def _random_with_state(state: tuple[Any, ...]) -> random.Random:
    made = random.Random.__new__(random.Random)  # `__init__` would spend time on seeding it.
    made.setstate(state)
    return made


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
