"""`bytes`, as a sequence of integers, and its conversions to and from strings and integers.

Other methods, and text that is not ASCII, are called back in Python.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from stgp.compiler.forms import form_of, inline, stands_for
from stgp.compiler.runtime.hashing import string_hash
from stgp.compiler.runtime.intrinsics import (
    copy_items,
    hand_back,
    in_python,
    index,
    item_at,
    new_bytes,
    new_string,
    set_item_at,
)
from stgp.compiler.runtime.sequences import Sequence, joined

_ASCII_SUPERSETS = ("utf-8", "ascii", "utf8", "UTF-8", "latin-1", "latin1")
_ERROR_HANDLERS = ("strict", "ignore", "replace")


@inline
def _byte(value: Any) -> Any:
    if not 0 <= index(value) < 256:
        raise ValueError
    return index(value)


@inline
def _copied_into(result: Any, items: Any) -> Any:
    copy_items(result, 0, items, 0, len(items))
    return result


def _is_unchanged(text: Any, encoding: Any, errors: Any) -> Any:
    """Whether encoding or decoding maps each item to itself."""
    return text.isascii() and encoding in _ASCII_SUPERSETS and errors in _ERROR_HANDLERS


@inline
def _require_bytes(value: Any) -> None:
    if type(value) is not bytes:
        hand_back("it gives a method of bytes something other than bytes")


def _find(data: Any, wanted: Any) -> Any:
    if type(wanted) is bytes:
        return _as_string(data).find(_as_string(wanted))
    _require_bytes(data)
    byte = _byte(wanted)
    for at in range(len(data)):
        if item_at(data, at) == byte:
            return at
    return -1


def _as_string(data: Any) -> Any:
    """Decode as Latin-1, so that the methods of strings can be used."""
    _require_bytes(data)
    return _copied_into(new_string(len(data)), data)


@stands_for(bytes)
class Bytes(Sequence):
    __hash__ = string_hash

    def __add__(self: Any, other: Any) -> Any:
        if type(other) is not bytes:
            return NotImplemented
        return joined(new_bytes(len(self) + len(other)), self, other)

    def __contains__(self, wanted: Any) -> Any:
        return _find(self, wanted) >= 0

    def index(self, wanted: Any, /) -> Any:  # type: ignore[override]
        if (at := _find(self, wanted)) < 0:
            raise ValueError
        return at

    def count(self, wanted: Any, /) -> Any:
        part = _as_string(wanted) if type(wanted) is bytes else chr(_byte(wanted))
        return _as_string(self).count(part)

    def isascii(self: Any) -> bool:
        return all(byte < 128 for byte in self)


@form_of(bytes.find)
def find(data: Any, wanted: Any, /) -> Any:
    return _find(data, wanted)


@form_of(bytes.startswith)
def starts_with(data: Any, prefix: Any, /) -> Any:
    if type(prefix) is not bytes:
        return in_python(bytes.startswith, data, prefix)
    return _as_string(data[: len(prefix)]) == _as_string(prefix)


@form_of(bytes.decode)
@inline
def decode(data: Any, /, encoding: Any = "utf-8", errors: Any = "strict") -> Any:
    text = _as_string(data)
    if _is_unchanged(text, encoding, errors):
        return text
    return in_python(bytes.decode, data, encoding, errors)


@form_of(str.encode)
@inline
def encode(text: Any, /, encoding: Any = "utf-8", errors: Any = "strict") -> Any:
    if type(text) is str and _is_unchanged(text, encoding, errors):
        return _copied_into(new_bytes(len(text)), text)
    if type(text) is str and encoding == "ascii" and errors == "ignore":
        return bytes([ord(character) for character in text if character.isascii()])
    return in_python(str.encode, text, encoding, errors)


@form_of(bytes)
@inline
def make_bytes(source: Any = b"") -> Any:
    if type(source) is bytes:
        return source
    if isinstance(source, int):
        if source < 0:
            raise ValueError
        return b"\0" * index(source)
    if isinstance(source, str) or hasattr(type(source), "__array__"):
        return in_python(bytes, source)
    if hasattr(type(source), "__bytes__") or hasattr(type(source), "__index__"):
        hand_back("it gives `bytes` an object that converts itself")
    values = [_byte(value) for value in source]
    return _copied_into(new_bytes(len(values)), values)


def _is_little_endian(byteorder: Any) -> Any:
    if byteorder != "little" and byteorder != "big":
        hand_back("it names a byte order that is neither big nor little")
    return byteorder == "little"


@form_of(int.from_bytes)
def from_bytes(bytes: Any, byteorder: Any = "big", *, signed: Any = False) -> Any:
    is_little, data = _is_little_endian(byteorder), _as_bytes(bytes)
    result = 0
    for at in range(len(data)):
        byte = item_at(data, len(data) - 1 - at if is_little else at)
        result = 256 * result + (byte - 256 if at == 0 and signed and byte >= 128 else byte)
    return result


@inline
def _as_bytes(items: Any) -> Any:
    if isinstance(items, np.ndarray | np.generic):  # `bytes` would take an integer as a length.
        return items.tobytes()
    if isinstance(items, int):
        hand_back("it gives `from_bytes` an integer")
    return bytes(items)


@form_of(int.to_bytes)
def to_bytes(
    number: Any, /, length: Any = 1, byteorder: Any = "big", *, signed: Any = False
) -> Any:
    is_little, size, rest = _is_little_endian(byteorder), index(length), index(number)
    if size <= 0 or not isinstance(number, int):
        hand_back("it gives `to_bytes` a length that is not positive, or no integer")
    result, byte = new_bytes(size), 0
    for at in range(size):
        byte, rest = rest & 0xFF, rest >> 8
        set_item_at(result, at if is_little else size - 1 - at, byte)
    if rest != (-1 if signed and byte >= 128 else 0):
        raise OverflowError
    return result
