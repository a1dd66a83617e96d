"""`str`, as a sequence of code points. Whatever needs Unicode's tables is called back in Python."""

from __future__ import annotations

from typing import Any

from stgp.compiler.attributes import find_member
from stgp.compiler.code import Code
from stgp.compiler.families import is_library
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import form_of, inline, intrinsic, stands_for, unchecked
from stgp.compiler.runtime.hashing import string_hash
from stgp.compiler.runtime.intrinsics import (
    copy_items,
    count_iterations,
    hand_back,
    in_python,
    index,
    item_at,
    new_string,
    set_item_at,
)
from stgp.compiler.runtime.sequences import Sequence, joined
from stgp.compiler.values import Value

_ASCII = [chr(point) for point in range(128)]
_CASE_BIT = 32


@form_of(chr)
def builtin_chr(point: Any, /) -> Any:
    if 0 <= index(point) < len(_ASCII):
        return item_at(_ASCII, index(point))
    if not -(2**31) <= point < 2**31:
        hand_back("it gives `chr` a number beyond 32 bits")
    if not 0 <= point <= 0x10FFFF:
        raise ValueError
    result = new_string(1)
    set_item_at(result, 0, index(point))
    return result


@form_of(ord)
@inline
def builtin_ord(text: Any, /) -> Any:
    if not isinstance(text, str):
        hand_back("it gives `ord` something other than a string")
    if len(text) != 1:
        raise TypeError
    return item_at(text if type(text) is str else text[0], 0)


@inline
def _require_string(value: Any) -> None:
    if type(value) is not str:
        hand_back("it gives a method of a string something other than a string")


@inline
def _is_lower(point: int) -> bool:
    return 97 <= point <= 122


@inline
def _is_upper(point: int) -> bool:
    return 65 <= point <= 90


@inline
def _is_digit(point: int) -> bool:
    return 48 <= point <= 57


def _is_space(point: int) -> Any:
    if point >= len(_ASCII):
        return in_python(str.isspace, chr(point))
    return 9 <= point <= 13 or 28 <= point <= 32


@unchecked
def _code_points(text: Any) -> Any:
    at = 0
    count_iterations(len(text))
    while at < len(text):
        yield item_at(text, at)
        at += 1


@inline
def _mapped(text: Any, convert: Any) -> Any:
    result = new_string(len(text))
    for at, point in enumerate(_code_points(text)):
        set_item_at(result, at, convert(point))
    return result


@unchecked
def _occurs_at(text: Any, part: Any, start: int) -> bool:
    at = 0
    while at < len(part) and item_at(text, start + at) == item_at(part, at):
        at += 1
    return at == len(part)


@unchecked
def _find_from(text: Any, part: Any, start: int) -> int:
    _require_string(part)
    for at in range(start, len(text) - len(part) + 1):
        if _occurs_at(text, part, at):
            return at
    return -1


def _is_stripped(point: int, characters: Any) -> Any:
    if characters is None:
        return _is_space(point)
    return point in _code_points(characters)


def _stripped(text: Any, characters: Any, at_start: bool, at_end: bool) -> Any:
    if characters is not None:
        _require_string(characters)
    start, stop = 0, len(text)
    while at_start and start < stop and _is_stripped(item_at(text, start), characters):
        start += 1
    while at_end and start < stop and _is_stripped(item_at(text, stop - 1), characters):
        stop -= 1
    return text[start:stop]


def _split_on_whitespace(text: Any, splits: int) -> Any:
    """`text.split(None, splits)`."""
    words: list[Any] = []
    at = 0
    while True:
        while at < len(text) and _is_space(item_at(text, at)):
            at += 1
        if at == len(text):
            return words
        start = at
        while at < len(text) and (len(words) == splits or not _is_space(item_at(text, at))):
            at += 1
        words.append(text[start:at])


def _join(separator: Any, parts: Any) -> Any:
    size = len(separator) * max(len(parts) - 1, 0)
    for part in parts:
        _require_string(part)
        size += len(part)
    result, at = new_string(size), 0
    for number, part in enumerate(parts):
        if number and separator:
            copy_items(result, at, separator, 0, len(separator))
            at += len(separator)
        if type(part) is str:
            copy_items(result, at, part, 0, len(part))
            at += len(part)
    return result


def _padded(text: Any, before: int, after: int, fill: Any) -> Any:
    return chr(ord(fill)) * before + text + fill * after


@stands_for(str)
class String(Sequence):
    __hash__ = string_hash

    def __add__(self: Any, other: Any) -> Any:
        if type(other) is not str:
            return NotImplemented
        return joined(new_string(len(self) + len(other)), self, other)

    @inline
    def __mod__(self, values: Any) -> Any:
        return in_python(str.__mod__, self, values)

    def __contains__(self, part: Any) -> bool:
        return _find_from(self, part, 0) >= 0

    def find(self: Any, part: Any, start: Any = 0, /) -> int:
        return _find_from(
            self, part, max(index(start) + len(self), 0) if start < 0 else index(start)
        )

    def rfind(self: Any, part: Any, /) -> int:
        _require_string(part)
        for at in range(len(self) - len(part), -1, -1):
            if _occurs_at(self, part, at):
                return at
        return -1

    def index(self, part: Any, start: Any = 0, /) -> int:  # type: ignore[override]
        if (at := self.find(part, start)) < 0:
            raise ValueError
        return at

    def count(self, part: Any, /) -> int:
        found, at = 0, _find_from(self, part, 0)
        while at >= 0:
            found, at = found + 1, _find_from(self, part, at + max(len(part), 1))
        return found

    def startswith(self: Any, prefix: Any, /) -> bool:
        if isinstance(prefix, tuple):
            return any(self.startswith(option) for option in prefix)
        _require_string(prefix)
        return len(prefix) <= len(self) and _occurs_at(self, prefix, 0)

    def endswith(self: Any, suffix: Any, /) -> bool:
        if isinstance(suffix, tuple):
            return any(self.endswith(option) for option in suffix)
        _require_string(suffix)
        return len(suffix) <= len(self) and _occurs_at(self, suffix, len(self) - len(suffix))

    def removeprefix(self: Any, prefix: Any, /) -> Any:
        _require_string(prefix)
        return self[len(prefix) :] if self.startswith(prefix) else self

    def removesuffix(self: Any, suffix: Any, /) -> Any:
        _require_string(suffix)
        return self[: len(self) - len(suffix)] if self.endswith(suffix) else self

    def strip(self, characters: Any = None, /) -> Any:
        return _stripped(self, characters, True, True)

    def lstrip(self, characters: Any = None, /) -> Any:
        return _stripped(self, characters, True, False)

    def rstrip(self, characters: Any = None, /) -> Any:
        return _stripped(self, characters, False, True)

    def split(self: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
        limit = index(maxsplit)
        if sep is None:
            return _split_on_whitespace(self, limit)
        _require_string(sep)
        if not sep:
            raise ValueError
        parts: list[Any] = []
        start = 0
        while len(parts) != limit and (at := _find_from(self, sep, start)) >= 0:
            parts.append(self[start:at])
            start = at + len(sep)
        parts.append(self[start:])
        return parts

    def partition(self: Any, separator: Any, /) -> Any:
        _require_string(separator)
        parts = self.split(separator, 1)
        return (self, "", "") if len(parts) == 1 else (parts[0], separator, parts[1])

    def rpartition(self: Any, separator: Any, /) -> Any:
        at = self.rfind(separator)
        if not separator:
            raise ValueError
        return ("", "", self) if at < 0 else (self[:at], separator, self[at + len(separator) :])

    @inline
    def join(self, parts: Any, /) -> Any:
        return _join(self, parts if isinstance(parts, list) else list(parts))

    def replace(self: Any, old: Any, new: Any, count: Any = -1, /) -> Any:
        _require_string(old)
        _require_string(new)
        if old:
            return new.join(self.split(old, count))
        gaps = len(self) + 1 if index(count) < 0 else min(index(count), len(self) + 1)
        return "".join([new + self[at : at + 1] for at in range(gaps)]) + self[gaps:]

    def translate(self: Any, table: Any, /) -> Any:
        if type(table) is not dict:
            return in_python(str.translate, self, table)
        parts: list[Any] = []
        for point in _code_points(self):
            if (new := table.get(point, point)) is not None:
                parts.append(chr(new) if type(new) is int else new)
        return _join("", parts)

    def ljust(self: Any, width: Any, fill: Any = " ", /) -> Any:
        return _padded(self, 0, index(width) - len(self), fill)

    def rjust(self: Any, width: Any, fill: Any = " ", /) -> Any:
        return _padded(self, index(width) - len(self), 0, fill)

    def isascii(self) -> bool:
        return all(point < len(_ASCII) for point in _code_points(self))

    def lower(self) -> Any:
        if not self.isascii():
            return in_python(str.lower, self)
        return _mapped(self, lambda point: point + _CASE_BIT * _is_upper(point))

    def upper(self) -> Any:
        if not self.isascii():
            return in_python(str.upper, self)
        return _mapped(self, lambda point: point - _CASE_BIT * _is_lower(point))

    def swapcase(self) -> Any:
        if not self.isascii():
            return in_python(str.swapcase, self)
        return _mapped(self, lambda point: point ^ _CASE_BIT * _is_lower(point | _CASE_BIT))

    def capitalize(self: Any) -> Any:
        return (
            self[:1].upper() + self[1:].lower()
            if self.isascii()
            else in_python(str.capitalize, self)
        )

    def title(self: Any) -> Any:
        if not self.isascii():
            return in_python(str.title, self)
        result, is_in_word = new_string(len(self)), False
        for at, point in enumerate(_code_points(self)):
            is_letter = _is_lower(point | _CASE_BIT)
            cased = point | _CASE_BIT if is_in_word else point & ~_CASE_BIT
            set_item_at(result, at, cased if is_letter else point)
            is_in_word = is_letter
        return result

    def isdigit(self) -> Any:
        if not self.isascii():
            return in_python(str.isdigit, self)
        return len(self) > 0 and all(map(_is_digit, _code_points(self)))

    def isalpha(self) -> Any:
        if not self.isascii():
            return in_python(str.isalpha, self)
        return len(self) > 0 and all(_is_lower(point | _CASE_BIT) for point in _code_points(self))

    def isalnum(self) -> Any:
        if not self.isascii():
            return in_python(str.isalnum, self)
        return len(self) > 0 and all(
            _is_lower(p | _CASE_BIT) or _is_digit(p) for p in _code_points(self)
        )

    def isspace(self) -> Any:
        return len(self) > 0 and all(map(_is_space, _code_points(self)))

    def islower(self) -> Any:
        if not self.isascii():
            return in_python(str.islower, self)
        return any(map(_is_lower, _code_points(self))) and not any(
            map(_is_upper, _code_points(self))
        )

    def isupper(self) -> Any:
        if not self.isascii():
            return in_python(str.isupper, self)
        return any(map(_is_upper, _code_points(self))) and not any(
            map(_is_lower, _code_points(self))
        )


def _integer_to_string(number: int) -> Any:
    """`str(number)`."""
    left, size = abs(number), 1 + (number < 0)
    while left := left // 10:
        size += 1
    result, left = new_string(size), abs(number)
    for at in range(size - 1, -1, -1):
        set_item_at(result, at, ord("0") + left % 10)
        left //= 10
    if number < 0:
        set_item_at(result, 0, ord("-"))
    return result


@form_of(str)
@inline
def make_string(value: Any = "", /) -> Any:
    if type(value) is str:
        return value
    if type(value) is int:
        return _integer_to_string(value)
    if type(value) is bool:
        return "True" if value else "False"
    if not _has_own_str(value):
        return in_python(str, value)
    return value.__str__()


@form_of(format)
@inline
def builtin_format(value: Any, spec: Any = "", /) -> Any:
    if (type(value) is str or type(value) is int or _has_own_str(value)) and spec == "":
        return str(value)
    return in_python(format, value, spec)


@intrinsic
def _has_own_str(code: Code, value: Value) -> Value:
    """Whether a user's class defines `__str__`, and leaves `__format__` alone."""

    def answer(one: Value) -> Value:
        own, formatter = (find_member(code, one.cls, n) for n in ("__str__", "__format__"))
        is_own = own is not None and not is_library(own.owner) and one.family.layout != "scalar"
        return code.literal(is_own and formatter is not None and formatter.owner is object)

    return by_kind(code, value, answer)
