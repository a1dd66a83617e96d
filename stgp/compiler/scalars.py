"""The classes of value that fit in 64 bits, and how each is encoded.

Integers are themselves, floats of either width are the bits of a double, and an enum member is its
value if it is an `int` or a flag, and its index otherwise.
"""

import enum
import functools
import operator
import struct
import warnings
from collections.abc import Callable
from types import NoneType
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

Class: TypeAlias = type[Any]
F = TypeVar("F", bound=Callable[..., object])

INT_MIN, INT_MAX = -(2**63), 2**63 - 1

_NUMPY = (
    *(np.bool_, np.float32, np.float64),
    *(np.dtype(code).type for code in np.typecodes["AllInteger"]),
)
_HARMLESS_ENUM_METHODS = {
    *("__init__", "__new__", "__new_member__", "__str__", "__repr__", "__format__"),
    *("__reduce_ex__", "__dir__"),
}


def memoised(function: F) -> F:
    """`lru_cache` that keeps the signature, since mypy does not take a `Class` as hashable."""
    return cast(F, functools.lru_cache(maxsize=1 << 14)(function))


@memoised
def is_scalar_class(cls: Class) -> bool:
    """Whether a class is `NoneType`, a number class, or an enum with no special behaviour."""
    if not issubclass(cls, enum.Enum):
        return cls in (NoneType, bool, int, float, *_NUMPY)
    own = (base for base in cls.__mro__ if base.__module__ not in ("enum", "builtins"))
    special = {
        name
        for base in own
        for name, method in vars(base).items()
        if name.startswith("__") and callable(method) and method is not vars(enum.Flag).get(name)
    }
    mixed_in = {base for base in cls.__mro__ if base.__module__ == "builtins"}
    return (
        len(cls) > 0
        and (not is_flag(cls) or _is_plain_flag(cls, special))
        and special <= _HARMLESS_ENUM_METHODS
        and mixed_in <= {object, int, str}
        and all(INT_MIN <= member <= INT_MAX for member in cls if isinstance(member, int))
    )


@memoised
def is_flag(cls: Class) -> bool:
    return issubclass(cls, enum.Flag)


def _is_plain_flag(cls: Any, special_methods: set[str]) -> bool:
    """Whether a flag class's values fit in 64 bits, and combining them runs no user's code."""
    return (
        cls._boundary_ is not enum.EJECT
        and special_methods.isdisjoint({"__init__", "__new_member__"})
        and cls._missing_.__module__ == "enum"
        and all(0 <= member._value_ <= INT_MAX for member in cls.__members__.values())
    )


@memoised
def flag_bits(cls: Any) -> int:
    """Return the union of the single-bit members of a flag class."""
    return functools.reduce(operator.or_, map(encode, cls), 0)


def is_scalar(value: Any) -> bool:
    """Whether a value can be encoded."""
    cls: Class = type(value)
    may_overflow = is_integer(cls) or is_flag(cls)
    return is_scalar_class(cls) and (not may_overflow or INT_MIN <= encode(value) <= INT_MAX)


@memoised
def is_float(cls: Class) -> bool:
    return issubclass(cls, float | np.float32)


@memoised
def is_integer(cls: Class) -> bool:
    """Whether a class is one of Python's or NumPy's integers or booleans."""
    return issubclass(cls, int | np.integer | np.bool_)


@memoised
def is_number(cls: Class) -> bool:
    return is_scalar_class(cls) and (is_float(cls) or is_integer(cls))


def is_numpy(cls: Class) -> bool:
    return issubclass(cls, np.generic)


@memoised
def bounds(cls: Class) -> tuple[int, int]:
    """The least and greatest integer of a class that 64 signed bits can hold."""
    if issubclass(cls, bool | np.bool_):
        return 0, 1
    if issubclass(cls, np.integer):
        return int(np.iinfo(cls).min), min(int(np.iinfo(cls).max), INT_MAX)
    return INT_MIN, INT_MAX


def encode(value: Any) -> int:
    """Return the 64 bits of a scalar, as a signed integer."""
    cls: Any = type(value)
    if is_float(cls):
        return int(struct.unpack("q", struct.pack("d", value))[0])
    if is_integer(cls):
        return int(value)
    if is_flag(cls):
        return int(value._value_)
    return 0 if value is None else list(cls).index(value)


def decode(cls: Class, bits: int) -> object:
    """Return the scalar of a class that has some bits. This is the inverse of `encode`."""
    if is_float(cls):
        return cls(struct.unpack("d", struct.pack("q", bits))[0])
    if is_integer(cls) or is_flag(cls):
        return cls(bits)
    return list(cls)[bits] if issubclass(cls, enum.Enum) else None


def sample(cls: Class) -> object:
    """Return some value of a class, on which to try an operation and see the result's class."""
    if issubclass(cls, enum.Enum):
        return max(cls, key=lambda member: isinstance(member, int) and member > 0)
    return None if cls is NoneType else cls(1)


@memoised
def result_class(operation: Callable[..., object], *classes: Class) -> Class | None:
    """The scalar class that Python gives for an operation on some classes, if it gives one."""
    try:
        with warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
            cls: Class = type(operation(*map(sample, classes)))
    except (TypeError, ValueError, ArithmeticError, Warning):
        return None
    return cls if is_scalar_class(cls) else None
