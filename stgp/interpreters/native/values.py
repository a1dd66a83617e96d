"""What an expression is known to be while it is compiled."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import NoneType
from typing import TypeAlias

import attrs
import numpy as np

from stgp.errors import brief
from stgp.interpreters.native.code import CONSTANTS, Code, Label
from stgp.interpreters.native.kinds import Kind, decode, encode, is_kind, is_scalar


@attrs.frozen
class Scalar:
    """64 bits of one of several kinds. `tag` says which, if there is more than one."""

    kinds: tuple[Kind, ...]
    bits: str
    tag: str | None = None

    @property
    def kind(self) -> Kind:
        (kind,) = self.kinds
        return kind

    @property
    def is_known(self) -> bool:
        """Whether it is a constant, so that `value` can be read."""
        return len(self.kinds) == 1 and not self.bits.startswith("%")

    @property
    def value(self) -> object:
        return decode(self.kind, int(self.bits))

    def tag_in(self, code: Code) -> str:
        return str(code.unit.tag(self.kind)) if len(self.kinds) == 1 else str(self.tag)


@attrs.frozen
class Items:
    """A tuple."""

    items: tuple[Value, ...]


@attrs.frozen(eq=False)
class Static:
    """A Python object that is fixed when the code is compiled, such as a module or a function."""

    object: object


@attrs.frozen
class ArrayShape:
    """A C-ordered array. Slicing may make its first dimension shorter than in `dimensions`."""

    kind: Kind
    dimensions: tuple[int, ...]
    writable: bool


@attrs.frozen(eq=False)
class Pointer:
    """The address of something, and for an array its length.

    `target` is an `ArrayShape`, or the `layout.Record` or `layout.Series` that lies there.
    """

    target: object
    address: str
    length: str = "0"


@attrs.frozen
class Range:
    start: str
    stop: str
    step: str


@attrs.frozen
class Cursor:
    """An iterator. `advance(done)` writes code that gives its next item or leaves for `done`."""

    advance: Callable[[Label], Value]


@attrs.frozen
class Routine:
    """Something to call, such as a `Lazy` or a method. `call(*args)` writes the code that does."""

    call: Callable[..., Value]


@attrs.frozen(eq=False)
class Names:
    """An object of our own, whose attributes are known."""

    attributes: Mapping[str, Value]


Value: TypeAlias = Names | Scalar | Items | Static | Pointer | Range | Cursor | Routine

NOTHING = Scalar((NoneType,), "0")


def whole(operand: str | int, kind: Kind = int) -> Scalar:
    return Scalar((kind,), str(operand))


def flag(code: Code, condition: str, kind: Kind = bool) -> Scalar:
    known = {"true": "1", "false": "0"}
    return whole(known.get(condition) or code.let(f"zext i1 {condition} to i64"), kind)


def real(code: Code, operand: str, kind: Kind = float) -> Scalar:
    return Scalar((kind,), code.let(f"bitcast double {operand} to i64"))


def is_plain_array(value: object) -> bool:
    return (
        type(value) is np.ndarray
        and is_kind(value.dtype.type)
        and value.dtype.isnative
        and value.flags.c_contiguous
        and value.ndim > 0
    )


def lift(code: Code, value: object) -> Value:
    """A Python object as a constant of the compiled code."""
    if is_scalar(value):
        return Scalar((type(value),), str(encode(value)))
    if type(value) is tuple:
        return Items(tuple(lift(code, item) for item in value))
    if isinstance(value, np.ndarray) and is_plain_array(value):
        blob = code.load(code.context(CONSTANTS), "ptr")
        address = code.offset(blob, code.unit.outside.place(value))
        return Pointer(ArrayShape(value.dtype.type, value.shape, False), address, str(len(value)))
    return Static(value)


def describe(value: Value) -> str:
    """What a value is, for a refusal."""
    match value:
        case Scalar(kinds):
            return " | ".join("None" if kind is NoneType else kind.__name__ for kind in kinds)
        case Items(items):
            return f"a tuple of {len(items)}"
        case Static(found):
            return f"`{getattr(found, '__name__', None) or brief(found)}`"
        case Pointer(target):
            return "an array" if isinstance(target, ArrayShape) else str(target)
        case Range():
            return "a range"
        case Cursor():
            return "an iterator"
        case Routine() | Names():
            return "a function"
