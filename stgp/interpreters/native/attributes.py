"""Attributes and methods: of states, arrays, lists, enum members and constant objects."""

import enum
import functools
import inspect
import math
import types
from collections.abc import Callable

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.native import containers, memory, prelude
from stgp.interpreters.native.arithmetic import scalar
from stgp.interpreters.native.code import Code
from stgp.interpreters.native.comparisons import truth
from stgp.interpreters.native.kinds import is_float, is_numpy, sample
from stgp.interpreters.native.layout import Record, Series
from stgp.interpreters.native.numbers import cast
from stgp.interpreters.native.scope import Caller
from stgp.interpreters.native.values import (
    NOTHING,
    ArrayShape,
    Items,
    Names,
    Pointer,
    Routine,
    Scalar,
    Static,
    Value,
    describe,
    flag,
    lift,
    whole,
)
from stgp.interpreters.native.variables import by_kind, by_member

_MAX_FLOAT_SUM = 128
_ABSENT = object()


def get_attribute(caller: Caller, owner: Value, name: str) -> Value:
    code = caller.code
    found: Value | None = None
    match owner:
        case Pointer(Record() as record, address):
            found = _from_class(caller, owner, record.cls, name, name in record.fields)
            if found is None and name in record.fields:
                found = memory.read_field(code, record, address, name, _field(record, name))
        case Pointer(ArrayShape() as shape):
            found = _of_array(caller, shape, owner, name)
        case Pointer(Series() as series):
            found = _of_list(caller, series, owner, name)
        case Items() if name in ("index", "count"):
            found = _method(caller, getattr(prelude, name), owner)
        case Names(attributes):
            found = attributes.get(name)
        case Scalar():
            found = _of_scalar(caller, owner, name)
        case Static(fixed):
            found = _of_constant(caller, fixed, name)
    if found is None:
        raise UnsupportedError(f"it uses the attribute `{name}` of {describe(owner)}")
    return found


def set_attribute(caller: Caller, owner: Value, name: str, value: Value) -> None:
    if not (isinstance(owner, Pointer) and isinstance(record := owner.target, Record)):
        raise UnsupportedError(f"it assigns to `{name}` of {describe(owner)}, outside the state")
    if inspect.getattr_static(record.cls, "__setattr__") is not object.__setattr__:
        raise UnsupportedError(f"{record.cls.__name__} is frozen, or checks what is assigned to it")
    declared = inspect.getattr_static(record.cls, name, None)
    if type(declared) is property and declared.fset is not None:
        caller.inline(declared.fset, [owner, value])
    elif name not in record.fields or _intercepts(declared):
        raise UnsupportedError(f"it assigns to {_field(record, name)}, which is not a plain field")
    else:
        address = caller.code.offset(owner.address, record.offset(name))
        memory.write(caller.code, record.fields[name], address, value, _field(record, name))


def _field(record: Record, name: str) -> str:
    return f"`{record.cls.__name__}.{name}`"


def _intercepts(declared: object) -> bool:
    """Whether a class's attribute comes before an instance's own."""
    return inspect.isdatadescriptor(declared) and not inspect.ismemberdescriptor(declared)


def _method(caller: Caller, function: object, *bound: Value) -> Routine:
    return Routine(lambda *args, **keywords: caller.inline(function, [*bound, *args], keywords))


def _from_class(caller: Caller, owner: Value, cls: type, name: str, shadowed: bool) -> Value | None:
    """A property, method or constant of a class. `shadowed` says that the instance has one too."""
    fetch = functools.partial(inspect.getattr_static, cls, name, _ABSENT)
    declared = caller.code.unit.outside.read(fetch)
    if type(declared) is property:
        return caller.inline(declared.fget, [owner])
    if declared is _ABSENT or (shadowed and not _intercepts(declared)):
        return None
    if isinstance(declared, types.FunctionType):
        return _method(caller, declared, owner)
    if isinstance(declared, staticmethod | classmethod):
        return Static(getattr(cls, name))
    if hasattr(declared, "__get__"):
        raise UnsupportedError(f"`{cls.__name__}.{name}` is a {type(declared).__name__}")
    return lift(caller.code, declared)


def _of_constant(caller: Caller, fixed: object, name: str) -> Value | None:
    """Only stored attributes are read now. What computes its answer is compiled, or refused."""
    code = caller.code
    if not isinstance(fixed, types.ModuleType | type):
        declared = inspect.getattr_static(fixed, name, _ABSENT)
        if type(declared) is property:
            return caller.inline(declared.fget, [lift(code, fixed)])
        in_tuple = isinstance(fixed, tuple) and name in getattr(fixed, "_fields", ())
        in_member = isinstance(fixed, enum.Enum) and name in ("name", "value")
        if declared is _ABSENT or (_intercepts(declared) and not (in_tuple or in_member)):
            return None
    if not hasattr(fixed, name):
        return None
    return lift(code, code.unit.outside.read(functools.partial(getattr, fixed, name)))


def _of_scalar(caller: Caller, owner: Scalar, name: str) -> Value | None:
    code = caller.code
    kinds = [kind for kind in owner.kinds if hasattr(sample(kind), name)]

    def for_each(action: Callable[[Scalar], Value]) -> Value:
        return by_kind(code, owner, lambda one: action(one) if one.kind in kinds else code.bail())

    if name == "item" and all(map(is_numpy, kinds)):
        return Routine(lambda: for_each(lambda one: cast(code, one, type(one.kind(1).item()))))
    if not kinds or not all(issubclass(kind, enum.Enum) for kind in kinds):
        return None
    if isinstance(method := inspect.getattr_static(kinds[0], name, None), types.FunctionType):
        return (
            Routine(lambda *a: for_each(lambda one: _method(caller, method, one).call(*a)))
            if len(kinds) == 1
            else None
        )

    def of_member(member: enum.Enum) -> Value:
        return _of_constant(caller, member, name) or code.bail()

    return for_each(lambda one: by_member(code, one, of_member))


def _of_list(caller: Caller, series: Series, owner: Pointer, name: str) -> Value | None:
    code = caller.code

    def pop(position: Value | None = None, /) -> Value:
        if position is None:
            item = containers.get_item(code, owner, whole(-1))
        else:
            item = caller.inline(
                prelude.close_gap, [owner, whole(containers.as_index(code, position))]
            )
        containers.shorten(code, owner.address, code.let(f"sub i64 {code.load(owner.address)}, 1"))
        return item

    return {
        "append": Routine(functools.partial(containers.append, code, series, owner.address)),
        "pop": Routine(pop),
        "clear": Routine(lambda: containers.shorten(code, owner.address, "0")),
        "remove": _method(caller, prelude.remove, owner),
        "index": _method(caller, prelude.index, owner),
        "count": _method(caller, prelude.count, owner),
    }.get(name)


def _of_array(caller: Caller, shape: ArrayShape, array: Pointer, name: str) -> Value | None:
    code = caller.code
    flat = memory.flattened(code, shape, array)

    def test(function: object) -> Value:
        return flag(code, truth(code, caller.inline(function, [flat])), np.bool_)

    def extreme(function: object) -> Value:
        return caller.inline(function, [caller.inline(prelude.without_nan, [flat])])

    def total() -> Value:
        zero = lift(code, np.zeros(0, shape.kind).sum())
        if not is_float(shape.kind):
            return caller.inline(prelude.total, [flat, zero])
        if math.prod(shape.dimensions) > _MAX_FLOAT_SUM:
            raise UnsupportedError(f"it sums more than {_MAX_FLOAT_SUM} floats; write the loop")
        return caller.inline(prelude.pairwise_total, [flat, zero])

    attributes: dict[str, Value] = {
        "shape": Items((whole(array.length), *map(whole, shape.dimensions[1:]))),
        "size": whole(flat.length),
        "ndim": whole(len(shape.dimensions)),
        "any": Routine(lambda: test(prelude.some)),
        "all": Routine(lambda: test(prelude.every)),
        "min": Routine(lambda: extreme(prelude.least)),
        "max": Routine(lambda: extreme(prelude.greatest)),
        "sum": Routine(total),
        "fill": Routine(functools.partial(_fill, code, shape, array)),
    }
    return attributes.get(name)


def _fill(code: Code, shape: ArrayShape, array: Pointer, value: Value, /) -> Value:
    memory.fill(code, shape, array, scalar(value))
    return NOTHING
