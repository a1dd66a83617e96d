"""Truth, identity and order."""

import enum
import functools
import operator
from types import NoneType

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.native.arithmetic import Operator, by_kinds
from stgp.interpreters.native.code import Code
from stgp.interpreters.native.kinds import is_float, is_number, result_kind, sample
from stgp.interpreters.native.layout import Series
from stgp.interpreters.native.numbers import as_double, rounded
from stgp.interpreters.native.values import (
    Items,
    Pointer,
    Scalar,
    Static,
    Value,
    describe,
    flag,
    lift,
)
from stgp.interpreters.native.variables import by_kind, by_member, first_of

ORDERINGS: dict[Operator, tuple[str, str]] = {
    operator.eq: ("eq", "oeq"),
    operator.ne: ("ne", "une"),
    operator.lt: ("slt", "olt"),
    operator.le: ("sle", "ole"),
    operator.gt: ("sgt", "ogt"),
    operator.ge: ("sge", "oge"),
}
_EQUALITIES = (operator.eq, operator.ne)


def truth(code: Code, value: Value) -> str:
    """`bool(value)`, as a condition."""
    match value:
        case Scalar() if value.is_known:
            return _known(bool(value.value))
        case Scalar((kind,)) if kind in (bool, int):
            return code.let(f"icmp ne i64 {value.bits}, 0")
        case Scalar():
            return truth(code, by_kind(code, value, functools.partial(_truth, code)))
        case Items(items):
            return _known(bool(items))
        case Pointer(Series(), address):
            return code.let(f"icmp ne i64 {code.load(address)}, 0")
        case Static(str() | list() | dict() as fixed):
            return _known(bool(fixed))
    raise UnsupportedError(f"it tests the truth of {describe(value)}")


def _known(holds: bool) -> str:
    return "true" if holds else "false"


def _truth(code: Code, value: Scalar) -> Value:
    if value.kind is NoneType:
        return flag(code, "false")
    if is_float(value.kind):
        return flag(code, code.let(f"fcmp une double {as_double(code, value)}, 0.0"))
    if is_number(value.kind):
        return flag(code, code.let(f"icmp ne i64 {value.bits}, 0"))
    return by_member(code, value, lambda member: lift(code, bool(member)))


def identical(code: Code, left: Value, right: Value) -> str:
    """`left is right`, as a condition."""

    def same(a: Scalar, b: Scalar) -> Value:
        if a.kind is not b.kind or a.kind is NoneType:
            return flag(code, _known(a.kind is b.kind))
        if not issubclass(a.kind, bool | np.bool_ | enum.Enum):
            code.bail()  # Whether equal numbers are one object is Python's own affair.
        return flag(code, code.let(f"icmp eq i64 {a.bits}, {b.bits}"))

    match left, right:
        case Scalar(), Scalar():
            return truth(code, by_kinds(code, left, right, same))
        case Static(a), Static(b):
            return _known(a is b)
        case (Scalar(), _) | (_, Scalar()):
            return "false"
    raise UnsupportedError(f"it asks whether {describe(left)} is {describe(right)}")


def compare(code: Code, op: Operator, left: Value, right: Value) -> Value:
    match left, right:
        case Static(str() as a), Static(str() as b):
            return lift(code, op(a, b))
        case Items(), Items() if op in _EQUALITIES:
            same = equal_items(code, left, right)
            return flag(code, same if op is operator.eq else code.negate(same))
    return by_kinds(code, left, right, functools.partial(_compare, code, op))


def equal_items(code: Code, left: Value, right: Value) -> str:
    """Whether a container would take two values as equal, as a condition."""
    if isinstance(left, Items) and isinstance(right, Items):
        if len(left.items) != len(right.items):
            return "false"
        differs = (
            (code.negate(equal_items(code, a, b)), lambda: flag(code, "false"))
            for a, b in zip(left.items, right.items, strict=True)
        )
        return truth(code, first_of(code, differs, lambda: flag(code, "true")))
    if isinstance(left, Scalar) and any(map(is_float, left.kinds)):
        # A container takes a NaN as equal to itself if it is the same object.
        code.bail_if(truth(code, compare(code, operator.ne, left, left)))
    return truth(code, compare(code, operator.eq, left, right))


def _compare(code: Code, op: Operator, a: Scalar, b: Scalar) -> Value:
    kind = result_kind(op, a.kind, b.kind) or code.bail()
    integer, floating = ORDERINGS[op]
    if not (is_number(a.kind) and is_number(b.kind)):
        if op not in _EQUALITIES or (a.kind is not b.kind and _are_text(a, b)):
            code.bail()
        if a.kind is not b.kind or a.kind is NoneType:
            return lift(code, op(sample(a.kind), sample(b.kind)))
    elif is_float(a.kind) or is_float(b.kind):
        common = result_kind(operator.add, a.kind, b.kind) or code.bail()
        x, y = (rounded(code, as_double(code, v, exact=True), common) for v in (a, b))
        return flag(code, code.let(f"fcmp {floating} double {x}, {y}"), kind)
    return flag(code, code.let(f"icmp {integer} i64 {a.bits}, {b.bits}"), kind)


def _are_text(a: Scalar, b: Scalar) -> bool:
    return issubclass(a.kind, str) and issubclass(b.kind, str)
