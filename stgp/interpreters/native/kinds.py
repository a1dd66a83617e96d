"""The classes of value that fit in 64 bits, and how each is encoded.

A *kind* is such a class. Whole numbers are themselves, floats of either width are the bits of a
double, and an enum member is its value if it is an `int` and its index otherwise.
"""

import enum
import functools
import struct
from collections.abc import Callable, Iterable
from types import NoneType
from typing import Any, TypeAlias

import numpy as np

from stgp.types.values import INT_MAX, INT_MIN

Kind: TypeAlias = type[Any]

_HARMLESS_DUNDERS = ("__init__", "__new__", "__new_member__", "__str__", "__repr__", "__format__")


@functools.lru_cache(maxsize=256)
def is_kind(cls: type) -> bool:
    if not issubclass(cls, enum.Enum):
        plain = cls in (NoneType, bool, int, float, np.bool_, np.float32, np.float64)
        return plain or (cls.__module__ == "numpy" and _is_sized_integer(cls))
    own = (base for base in cls.__mro__ if base.__module__ not in ("enum", "builtins"))
    overrides = [
        name
        for base in own
        for name, method in vars(base).items()
        if name.startswith("__") and callable(method) and name not in _HARMLESS_DUNDERS
    ]
    mixed_in = {base for base in cls.__mro__ if base.__module__ == "builtins"}
    return (
        len(cls) > 0
        and not issubclass(cls, enum.Flag)
        and not set(overrides) - {"__reduce_ex__", "__dir__"}
        and mixed_in <= {object, int, str}
        and all(INT_MIN <= member <= INT_MAX for member in cls if isinstance(member, int))
    )


def _is_sized_integer(cls: type) -> bool:
    abstract = (np.integer, np.signedinteger, np.unsignedinteger, np.timedelta64)
    return issubclass(cls, np.integer) and cls not in abstract


def is_scalar(value: Any) -> bool:
    """Whether a value can be encoded."""
    kind: type = type(value)
    return is_kind(kind) and (not is_whole(kind) or INT_MIN <= int(value) <= INT_MAX)


def is_float(kind: Kind) -> bool:
    return issubclass(kind, float | np.float32)


def is_whole(kind: Kind) -> bool:
    return issubclass(kind, int | np.integer | np.bool_)


def is_number(kind: Kind) -> bool:
    return is_float(kind) or is_whole(kind)


def is_numpy(kind: Kind) -> bool:
    return issubclass(kind, np.generic)


def bounds(kind: Kind) -> tuple[int, int]:
    """The least and greatest whole number of a kind that 64 signed bits can hold."""
    if issubclass(kind, bool | np.bool_):
        return 0, 1
    if issubclass(kind, np.integer):
        return int(np.iinfo(kind).min), min(int(np.iinfo(kind).max), INT_MAX)
    return INT_MIN, INT_MAX


def ordered(kinds: Iterable[Kind]) -> tuple[Kind, ...]:
    """Distinct kinds in a fixed order, so that equal sets compile to equal code."""
    return tuple(
        sorted(dict.fromkeys(kinds), key=lambda kind: (kind.__module__, kind.__qualname__))
    )


def encode(value: Any) -> int:
    kind = type(value)
    if is_float(kind):
        return int(struct.unpack("q", struct.pack("d", value))[0])
    if is_whole(kind):
        return int(value)
    return 0 if value is None else list(kind.__members__.values()).index(value)


def decode(kind: Kind, bits: int) -> object:
    if is_float(kind):
        return kind(struct.unpack("d", struct.pack("q", bits))[0])
    if is_whole(kind):
        return kind(bits)
    return None if kind is NoneType else list(kind.__members__.values())[bits]


def sample(kind: Kind) -> object:
    """Some value of a kind, to learn from Python what an operation gives for that kind."""
    if issubclass(kind, enum.Enum):
        return max(kind, key=lambda member: isinstance(member, int) and member > 0)
    return None if kind is NoneType else kind(1)


def result_kind(operation: Callable[..., object], *kinds: Kind) -> Kind | None:
    """The kind that Python gives for an operation on some kinds; `None` if it gives none."""
    try:
        with np.errstate(all="ignore"):
            kind: type = type(operation(*map(sample, kinds)))
    except (TypeError, ValueError, ArithmeticError):
        return None
    return kind if is_kind(kind) else None
