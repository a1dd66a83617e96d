"""Machine code that computes the same keys as `keys`. Any other value is handed back to Python."""

from __future__ import annotations

import functools
from typing import Any

from stgp.compiler.code import Code
from stgp.compiler.families import is_plain_class
from stgp.compiler.flow import by_kind, repeat
from stgp.compiler.forms import intrinsic, outlined, unchecked
from stgp.compiler.kinds import IDENTITY_HASH, MISSING, STRING
from stgp.compiler.memory import LENGTH, boxed, fields_of, header, read_field, read_item
from stgp.compiler.numbers import as_double, bits_of
from stgp.compiler.scalars import is_float
from stgp.compiler.values import Value
from stgp.enumeration.keys import MULTIPLIER, NAN_BITS, TooLongError, salt


def write_key(code: Code, value: Value, max_length: str) -> str:
    """Write code for a value's key, and return its operand. It may raise `TooLongError`."""

    def write(one: Value) -> Value:
        if one.family.layout != "scalar":
            return code.call(_composite_key, one, code.scalar(int, max_length))
        bits = bits_of(one)
        if is_float(one.cls):
            double = as_double(code, one)
            bits = code.select(code.let(f"fcmp uno double {double}, 0.0"), NAN_BITS, bits)
        return code.scalar(int, code.op("xor", bits, salt(one.cls)))

    return bits_of(by_kind(code, value, write))


def _mix(code: Code, state: str | int, word: str | int) -> str:
    product = code.op("mul", code.op("xor", state, word), MULTIPLIER)
    return code.op("xor", product, code.op("lshr", product, 32))


def _checked(code: Code, length: str, max_length: str) -> str:
    code.raise_if(code.op("icmp sgt", length, max_length), TooLongError)
    return length


@outlined
def _composite_key(code: Code, value: Value, limit: Value) -> Value:
    family, max_length = value.family, bits_of(limit)
    if family == STRING:
        length = _checked(code, header(code, boxed(code, value), LENGTH), max_length)
        key = code.op("xor", bits_of(code.call(hash, value)), code.op("xor", length, salt(str)))
    elif family.layout == "sequence":
        key = _sequence_key(code, value, max_length)
    elif family.layout == "struct" and issubclass(family.cls, tuple):
        key = _mix(code, salt(family.cls), _checked(code, str(family.size), max_length))
        for at, field in enumerate(fields_of(code, value)):
            with code.within(at):
                key = _mix(code, key, write_key(code, field, max_length))
    elif family.layout == "object" and family.cls in (dict, set, frozenset):
        start = _mix(
            code, salt(family.cls), _checked(code, bits_of(code.call(len, value)), max_length)
        )
        function = _dict_key if family.cls is dict else _set_key
        key = bits_of(code.call(function, value, code.scalar(int, start), limit))
    elif family.layout == "object" and is_plain_class(family.cls):
        key = _object_key(code, value, max_length)
    else:
        code.hand_back("a value has no native key")
    return code.scalar(int, key)


def _sequence_key(code: Code, value: Value, max_length: str) -> str:
    sequence, state = boxed(code, value), code.stack_words(1)
    length = _checked(code, header(code, sequence, LENGTH), max_length)
    code.store(_mix(code, salt(value.cls), length), state)

    def add_item(index: str) -> None:
        key = write_key(code, read_item(code, sequence, index), max_length)
        code.store(_mix(code, code.load(state), key), state)

    repeat(code, length, add_item, is_plain=True)
    return code.load(state)


def _object_key(code: Code, value: Value, max_length: str) -> str:
    def term(name: str, part: Value) -> Value:
        if part.known is MISSING:
            return code.scalar(int, 0)
        return code.scalar(int, _mix(code, salt(name), write_key(code, part, max_length)))

    total, kind = "0", boxed(code, value).kind
    for name in list(code.unit.fields(value.family)):
        if name != IDENTITY_HASH and code.unit.read(kind.field(name)):
            with code.within(name):
                part = read_field(code, value, name)
                own = by_kind(code, part, functools.partial(term, str(name)))
            total = code.op("add", total, bits_of(own))
    code.hand_back_if(code.op("icmp eq", total, 0), "an object has no attributes")
    return _mix(code, salt(value.cls), total)


@intrinsic
def _mixed_with_key(code: Code, state: Value, value: Value, limit: Value) -> Value:
    return code.scalar(int, _mix(code, bits_of(state), write_key(code, value, bits_of(limit))))


def _dict_key(mapping: Any, state: int, limit: int) -> int:
    for name, item in mapping.items():
        state = _mixed_with_key(_mixed_with_key(state, name, limit), item, limit)
    return state


@unchecked
def _set_key(items: Any, start: int, limit: int) -> Any:
    total = 0
    for item in items:
        total += _mixed_with_key(start, item, limit)
    return _mixed_with_key(start, total, limit)  # The key of an integer is itself.
