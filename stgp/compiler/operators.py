"""Compiles operators on any values. Scalars go to `arithmetic`, and all else to special methods."""

from __future__ import annotations

import ast
import collections
import contextlib
import enum
import functools
import inspect
import operator
import re
from collections.abc import Callable
from types import NoneType

import numpy as np

from stgp.compiler import arithmetic
from stgp.compiler.arithmetic import COMPARISONS, Operator
from stgp.compiler.attributes import as_instance_of, call_method, find_member
from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code, Label, Unreachable
from stgp.compiler.families import (
    described,
    has_identity,
    is_library,
    is_library_value,
    no_native_form,
)
from stgp.compiler.flow import branch, by_kind, by_kinds, by_member, contents_of, enter
from stgp.compiler.iteration import iterate
from stgp.compiler.kinds import COMPLEX, STRING
from stgp.compiler.memory import LENGTH, fields_of, header, new_tuple
from stgp.compiler.numbers import as_double, as_index, bits_of, is_nan
from stgp.compiler.scalars import is_flag, is_float, is_number, is_numpy, sample
from stgp.compiler.values import Consumer, Tagged, Value

OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
UNARY_OPERATORS: dict[type[ast.AST], Operator] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_COMPARES_NANS = "it compares two NaNs, which may be one object"
_CONCATENATING_CLASSES = (list, tuple, str, bytes, collections.deque)


def known_condition(holds: object) -> str:
    """Return the literal condition for a truth value that is known while compiling."""
    return "true" if holds else "false"


def truth(code: Code, value: Value) -> str:
    """`bool(value)`, as a condition."""
    families = value.families
    if len(families) > 1 or families[0].cls is not bool:
        value = by_kind(code, value, functools.partial(_as_bool, code))
    return known_condition(value.known) if value.is_known else code.op("icmp ne", bits_of(value), 0)


def _as_bool(code: Code, value: Value) -> Value:
    family, cls = value.family, value.cls
    if value.is_known and (family.layout == "scalar" or family == STRING):
        return code.literal(bool(value.known))
    if family.layout == "scalar":
        if is_float(cls):
            return code.boolean(code.let(f"fcmp une double {as_double(code, value)}, 0.0"))
        if is_number(cls) or is_flag(cls):
            return code.boolean(code.op("icmp ne", bits_of(value), 0))
        return by_member(code, value, lambda member: code.literal(bool(member)))
    if isinstance(value, Tagged) and family.layout == "sequence":
        return code.boolean(code.op("icmp ne", header(code, value, LENGTH), 0))
    if family.layout == "static":
        return code.literal(bool(value.known))
    if find_member(code, cls, "__bool__"):
        result = call_method(code, value, "__bool__")
        return by_kind(code, result, lambda one: one if one.cls is bool else _not_bool(code))
    if find_member(code, cls, "__len__"):
        return code.boolean(code.op("icmp ne", length(code, value), 0))
    return code.literal(True)


def _not_bool(code: Code) -> Value:
    code.type_error("gets something other than a bool from `__bool__`")


def length(code: Code, value: Value) -> str:
    """`len(value)`, as an operand."""
    result = as_index(code, call_method(code, value, "__len__"))
    if any(family.layout == "object" for family in value.families):
        code.hand_back_if(code.op("icmp slt", result, 0), "`__len__` gives a negative number")
    return result


def identical(code: Code, left: Value, right: Value) -> str:
    """`left is right`, as a condition."""
    for value, other in (left, right), (right, left):
        is_singleton = other.is_known and (other.family.layout == "static" or other.known is None)
        if is_singleton and isinstance(value, Tagged) and len(value.kinds) > 1:
            if other.family not in value.families:
                return "false"
            return code.has_family(value, other.family)

    def same(a: Value, b: Value) -> Value:
        if code.position.is_runtime and {a.cls, b.cls} & {list, dict, set}:
            a, b = contents_of(code, a), contents_of(code, b)  # For a method's `other is self`.
        if a.cls is not b.cls:
            return code.literal(False)
        if a.family.layout == "static" or a.cls is NoneType:
            return code.literal(a.family == b.family)
        # The memo of callbacks may give one object for several results that are equal.
        is_unique = has_identity(a.family) and not is_library_value(a.family)
        if is_unique or issubclass(a.cls, bool | np.bool_ | enum.Enum):
            if a.is_known and b.is_known:
                return code.literal(a.known is b.known)
            return code.boolean(code.op("icmp eq", bits_of(a), bits_of(b)))
        # Only CPython knows whether equal numbers, strings or tuples are the same object.
        reason = f"it asks whether {described(a.family)} is an equal one"
        if a.cls in (np.ndarray, complex, re.Match) or is_float(a.cls):
            code.hand_back(reason)
        if is_library_value(a.family):  # It may be a NaN.
            code.hand_back_if(code.op("icmp eq", bits_of(a), bits_of(b)), reason)
        code.hand_back_if(truth(code, binary(code, operator.eq, a, b)), reason)
        return code.literal(False)

    return truth(code, by_kinds(code, (left, right), same))


def equal_items(code: Code, left: Value, right: Value) -> str:
    """Whether a container takes two values as equal, as a condition: `a is b or a == b`."""

    def compared(a: Value, b: Value) -> Value:
        return code.boolean(truth(code, binary(code, operator.eq, a, b)))

    def same(a: Value, b: Value) -> Value:
        if a.cls is b.cls and a.family.layout == "scalar" and is_float(a.cls):
            x, y = as_double(code, a), as_double(code, b)
            both_nan = code.let(f"and i1 {is_nan(code, x)}, {is_nan(code, y)}")
            code.hand_back_if(both_nan, _COMPARES_NANS)
        elif a.cls is b.cls is np.ndarray:
            code.hand_back("it compares arrays that are inside containers")
        elif a.cls is b.cls and is_library_value(a.family):
            is_equal = truth(code, binary(code, operator.eq, a, b))
            is_same = code.op("icmp eq", bits_of(a), bits_of(b))
            is_same_nan = code.let(f"and i1 {is_same}, {code.negate(is_equal)}")
            code.hand_back_if(is_same_nan, _COMPARES_NANS)
            return code.boolean(is_equal)
        elif a.family == b.family and (has_identity(a.family) or a.family == STRING):
            is_same_object = code.op("icmp eq", bits_of(a), bits_of(b))
            return branch(code, is_same_object, lambda: code.literal(True), lambda: compared(a, b))
        elif a.family == b.family == COMPLEX:  # As pairs of floats, which checks for NaNs.
            return compared(new_tuple(fields_of(code, a)), new_tuple(fields_of(code, b)))
        return compared(a, b)

    return truth(code, by_kinds(code, (left, right), same))


def unary(code: Code, op: Operator, operand: Value) -> Value:
    def apply(value: Value) -> Value:
        if value.family.layout == "scalar":
            return arithmetic.unary(code, op, value)
        return arithmetic.folded(code, op, value) or call_method(code, value, f"__{op.__name__}__")

    return by_kind(code, operand, apply)


def binary(code: Code, op: Operator, left: Value, right: Value) -> Value:
    """An arithmetic operator or a comparison, on values of any kinds."""
    return by_kinds(code, (left, right), functools.partial(_binary, code, op))


def in_place(code: Code, op: Operator, left: Value, right: Value) -> Value:
    """An augmented assignment, such as `+=`, which falls back to the plain operator."""
    name = f"__i{op.__name__.rstrip('_')}__"

    def apply(a: Value, b: Value) -> Value:
        def update() -> Value:
            return _try_method(code, a, name, b, lambda: _binary(code, op, a, b))

        # The `+=` of these two classes, but not of their subclasses, comes after any `__radd__`.
        if op is operator.add and a.cls in (list, collections.deque):
            if issubclass(b.cls, np.ndarray | np.generic):
                return _binary(code, op, a, b)
            if _radd_comes_first(code, a, b):
                return _try_method(code, b, "__radd__", a, update)
        return update()

    return by_kinds(code, (left, right), apply)


def _radd_comes_first(code: Code, a: Value, b: Value) -> bool:
    """Whether `a + b` calls a user's `__radd__` before the concatenation of a built-in sequence."""
    if not issubclass(a.cls, _CONCATENATING_CLASSES) or is_library(b.cls):
        return False
    is_overridden = inspect.isfunction(getattr(a.cls, "__add__", None))
    return not is_overridden and find_member(code, b.cls, "__radd__") is not None


def _binary(code: Code, op: Operator, a: Value, b: Value) -> Value:
    if a.family.layout == b.family.layout == "scalar":
        return arithmetic.binary(code, op, a, b)
    if is_library_value(a.family) or is_library_value(b.family):
        if a.cls is b.cls is re.Match:  # They compare by identity, which the memo does not keep.
            raise no_native_form(a.family, "compares")
        return call_back(code, op, (a, b), {})
    are_numbers = all(issubclass(value.cls, int | float) for value in (a, b))
    if (are_numbers or a.cls is b.cls is str) and (result := arithmetic.folded(code, op, a, b)):
        return result
    if result := _with_huge_integer(code, op, a, b):
        return result
    if op is operator.or_ and (classes := _union_of_classes(code, a, b)):
        return classes
    for value, other in (a, b), (b, a):
        if value.family.layout != "scalar":
            continue
        if issubclass(value.cls, str) and other.family == STRING:  # A member of an enum of strings.
            text = as_instance_of(code, value, str)
            return _binary(code, op, *((text, b) if value is a else (a, text)))
        numpy_decides = is_numpy(value.cls) and (value is a or op in COMPARISONS)
        if numpy_decides and other.cls is not np.ndarray:
            is_unrelated = other.cls is str or other.family.layout == "static"
            if op in (operator.eq, operator.ne) and is_unrelated:
                return code.literal(op(sample(value.cls), "" if other.cls is str else other.known))
            code.hand_back(f"it combines a NumPy scalar with {described(other.family)}")
    return _by_methods(code, op, a, b)


def _with_huge_integer(code: Code, op: Operator, a: Value, b: Value) -> Value | None:
    """Apply an operator to a number and an integer constant beyond 64 bits, such as `10**30`.

    Returns `None` if neither operand is such an integer.
    """
    huge, other = (a, b) if a.family.layout == "foreign" else (b, a)
    if huge.cls is not int or huge.family.layout != "foreign":
        return None
    if huge.is_known and other.family.layout == "scalar" and abs(huge.known) < 2**1023:
        if other.cls in (int, bool) and op in COMPARISONS:
            return code.literal(op(*[huge.known if value is huge else 0 for value in (a, b)]))
        is_exact = float(huge.known) == huge.known
        converts_to_float = other.cls is float and (is_exact or op not in COMPARISONS)
        is_divisor = other.cls is int and op is operator.truediv and huge is b
        is_power_of_two = huge.known.bit_count() == 1 and 0 < huge.known < 2**512
        if converts_to_float or (is_divisor and is_power_of_two):
            real = code.literal(float(huge.known))
            return arithmetic.binary(code, op, *[real if v is huge else v for v in (a, b)])
    raise no_native_form(huge.family)


def _union_of_classes(code: Code, a: Value, b: Value) -> Value | None:
    """Turn `int | None` into the equivalent tuple for `isinstance`, if the operands are classes."""
    if not any(isinstance(value.known, type) or value.cls is NoneType for value in (a, b)):
        return None
    classes: list[Value] = []
    for value in a, b:
        if value.cls is tuple and value.family.layout == "struct":
            classes += fields_of(code, value)
        else:
            classes.append(code.static(NoneType) if value.cls is NoneType else value)
    return new_tuple(classes) if all(isinstance(cls.known, type) for cls in classes) else None


def _by_methods(code: Code, op: Operator, a: Value, b: Value) -> Value:
    """Try an operator's special method and the reflected one, in the order that Python does."""
    op_name = op.__name__.rstrip("_")
    attempts = [(a, f"__{op_name}__", b)]
    if op in COMPARISONS or a.cls is not b.cls:
        reflected = f"__{_MIRRORED.get(op_name) or 'r' + op_name}__"
        attempts.append((b, reflected, a))
        if a.cls is not b.cls and issubclass(b.cls, a.cls):
            is_overridden = getattr(b.cls, reflected, None) is not getattr(a.cls, reflected, None)
            if op in COMPARISONS or is_overridden:
                attempts.reverse()
    if op is operator.add and _radd_comes_first(code, a, b):
        attempts = [(b, "__radd__", a), (a, "__add__", b)]

    def attempt_from(index: int) -> Value:
        if index < len(attempts):
            return _try_method(code, *attempts[index], lambda: attempt_from(index + 1))
        if op not in (operator.eq, operator.ne):
            code.type_error(
                f"applies `{op_name}` to {described(a.family)} and {described(b.family)}"
            )
        is_same = identical(code, a, b)
        return code.boolean(is_same if op is operator.eq else code.negate(is_same))

    return attempt_from(0)


def _try_method(
    code: Code, target: Value, name: str, other: Value, otherwise: Callable[[], Value]
) -> Value:
    """Call a special method, or write `otherwise` if it is absent or returns `NotImplemented`."""
    member = None if target.family.layout == "scalar" else find_member(code, target.cls, name)
    if member is None:
        return otherwise()
    if target.family.layout == "foreign" and member.owner is not object:
        raise no_native_form(target.family)
    with code.within(name):
        result = call_method(code, target, name, other)
    if not any(family.cls is type(NotImplemented) for family in result.families):
        return result
    return by_kind(code, result, lambda one: otherwise() if one.known is NotImplemented else one)


def contains(code: Code, container: Value, item: Value) -> str:
    """`item in container`, as a condition."""

    def search(one: Value) -> Value:
        if find_member(code, one.cls, "__contains__"):
            return code.boolean(truth(code, call_method(code, one, "__contains__", item)))
        return search_by_iterating(code, one, item)

    return truth(code, by_kind(code, container, search))


def search_by_iterating(code: Code, items: Value, wanted: Value) -> Value:
    found, position = Label(), code.position

    def test(item: Value) -> None:
        with code.back_at(position, "search"):
            is_equal = equal_items(code, item, wanted)
        code.when(is_equal, lambda: code.goto(found, code.literal(True)), is_rare=False)

    with contextlib.suppress(Unreachable):
        iterate(code, items, Consumer(test))
        code.goto(found, code.literal(False))
    return enter(code, found)


def get_item(code: Code, container: Value, key: Value) -> Value:
    def get(one: Value) -> Value:
        if isinstance(one.known, type) and hasattr(one.known, "__class_getitem__"):
            return one  # `list[int]` is called and tested as `list` is.
        return call_method(code, one, "__getitem__", key)

    return by_kind(code, container, get)
