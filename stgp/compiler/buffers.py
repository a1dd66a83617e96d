"""What a routine works on: flat arrays, structs of them, random numbers and Python callables.

These classes are annotations. When Python runs a routine, an array is a `memoryview` and the others
are the objects that were passed. `buffer_forms` has what each becomes in machine code.
"""

from __future__ import annotations

import ctypes
import functools
import typing
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from stgp.compiler.addresses import address_of

T = TypeVar("T", int, float)

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Buffer(Generic[T]):
    """The items of a C-contiguous array, by one index. Machine code checks no bounds."""

    dtype: ClassVar[np.dtype[Any]]

    def __getitem__(self, index: int) -> T:
        raise NotImplementedError

    def __setitem__(self, index: int, item: T) -> None:
        raise NotImplementedError


class Bytes(Buffer[int]):
    dtype = np.dtype(np.uint8)


class Int32s(Buffer[int]):
    dtype = np.dtype(np.int32)


class Int64s(Buffer[int]):
    dtype = np.dtype(np.int64)


class Floats(Buffer[float]):
    dtype = np.dtype(np.float64)


class Random:
    """A `numpy.random.Generator`. Machine code draws from the very same stream."""

    def random(self) -> float:
        raise NotImplementedError


class Host:
    """A Python callback that takes integers and returns one. An exception ends the routine."""

    def __call__(self, *args: int) -> int:
        raise NotImplementedError


class Struct:
    """A record whose annotated fields a routine can read.

    Python may change them with `assign`, even from a `Host` while the routine runs.
    """

    def __init__(self, **fields: object) -> None:
        cls: type = type(self)
        self._layout = field_types(cls)
        self._words = np.zeros(len(self._layout), np.int64)
        self._address = address_of(self._words)
        self.assign(**fields)

    def assign(self, **fields: object) -> None:
        layout = self._layout
        for name, value in fields.items():
            position, type_ = layout[name]
            self._words[position] = to_word(type_)(value)
            setattr(self, name, in_python(type_, value))


@functools.cache
def field_types(record: type) -> dict[str, tuple[int, type]]:
    """The position and the type of each field."""
    return {n: (at, t) for at, (n, t) in enumerate(typing.get_type_hints(record).items())}


def in_python(type_: type, value: Any) -> object:
    """Convert an argument to what a routine receives when Python runs it."""
    if issubclass(type_, Buffer):
        _items_address(type_.dtype, value)
        return value.reshape(-1).data
    return type_(value) if type_ in (int, float, bool) else value


@functools.cache
def to_word(type_: type) -> Callable[[Any], int]:
    """Return the function that converts an argument of a type to the 64 bits of machine code."""
    if issubclass(type_, Buffer):
        return functools.partial(_items_address, type_.dtype)
    if issubclass(type_, Struct):
        return lambda record: record._address
    converters: dict[type, Callable[[Any], int]] = {
        int: int,
        bool: int,
        float: lambda number: int(np.float64(number).view(np.int64)),
        Random: lambda rng: _capsule_pointer(rng.bit_generator.capsule, b"BitGenerator"),
        Host: id,
    }
    return converters[type_]


def _items_address(dtype: np.dtype[Any], array: Any) -> int:
    if type(array) is not np.ndarray or array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"A routine needs a contiguous array of {dtype}, not {array!r}.")
    return address_of(array)


def copy_items(target: Buffer[T], at: int, source: Buffer[T], first: int, count: int) -> None:
    """Copy `count` items, from `first` on in `source` to `at` on in `target`. They may overlap."""
    target[at : at + count] = source[first : first + count]  # type: ignore[index]


def count_ones(word: int) -> int:
    """How many of 64 bits are set."""
    return (word & 0xFFFF_FFFF_FFFF_FFFF).bit_count()


def lowest_one(word: int) -> int:
    """The position of the lowest bit that is set, in a word that is not 0."""
    return (word & -word).bit_length() - 1


def shifted_left(word: int, count: int) -> int:
    """Shift left and wrap to a signed 64-bit integer, so that the result fits `Int64s`."""
    return (((word << count) + (1 << 63)) & 0xFFFF_FFFF_FFFF_FFFF) - (1 << 63)


GATE_WORDS = 32
"""How many words `apply_gate` works on."""


def apply_gate(words: Int64s, target: int, x0: int, x1: int, x2: int, table: int) -> None:
    """Apply a Boolean function of three inputs to each bit of `GATE_WORDS` words.

    `target` and the inputs are indexes into `words`, and the target may be one of the inputs. Bit
    `x0 + 2 * x1 + 4 * x2` of `table` is the result for those three input bits.
    """
    view: Any = words
    results = [-(table >> row & 1) for row in range(8)]
    for at in x0, x1, x2:
        bits = int.from_bytes(view[at : at + GATE_WORDS], "little")
        pairs = zip(results[::2], results[1::2], strict=True)
        results = [low ^ (bits & (low ^ high)) for low, high in pairs]
    data = (results[0] & ((1 << 64 * GATE_WORDS) - 1)).to_bytes(8 * GATE_WORDS, "little")
    view[target : target + GATE_WORDS] = memoryview(data).cast(view.format)


def aligned_zeros(count: int, dtype: type[np.generic]) -> np.ndarray[Any, Any]:
    """An array that starts on a cache line, so that no vector load straddles two."""
    memory = np.zeros(count * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(count, dtype, memory, -address_of(memory) % 64)
