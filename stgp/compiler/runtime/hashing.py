"""`hash`. It returns Python's exact value, so sets keep Python's order and are packed unchanged."""

from __future__ import annotations

import ctypes
import math
import sys
from typing import Any

from stgp.compiler.attributes import call_method, find_member
from stgp.compiler.code import Code
from stgp.compiler.families import is_library
from stgp.compiler.flow import by_kind, by_member
from stgp.compiler.forms import form_of, inline, intrinsic, unchecked
from stgp.compiler.numbers import as_double, bits_of
from stgp.compiler.runtime.intrinsics import (
    capacity,
    hand_back,
    in_python,
    item_at,
    load_process_constant,
    process_constant,
    raw_bits,
    rotate_left,
    set_capacity,
)
from stgp.compiler.scalars import is_float, is_integer
from stgp.compiler.values import Value

_MODULUS = (1 << 61) - 1
_INFINITY_HASH = sys.hash_info.inf


def _string_key() -> tuple[int, ...] | None:
    """Return this process's secret key for string hashes, or `None` if it is not SipHash-1-3."""
    if (sys.hash_info.algorithm, sys.hash_info.cutoff, sys.byteorder) != ("siphash13", 0, "little"):
        return None
    try:
        return tuple((ctypes.c_int64 * 2).in_dll(ctypes.pythonapi, "_Py_HashSecret"))
    except ValueError:
        return None


_KEY = _string_key()


@form_of(hash)
@intrinsic
def builtin_hash(code: Code, value: Value, /) -> Value:
    def write(one: Value) -> Value:
        if one.family.layout == "static" or one.known is None:
            return load_process_constant(code, hash(one.known))
        if one.family.layout != "scalar":
            member = find_member(code, one.cls, "__hash__")
            result = call_method(code, one, "__hash__")
            return (
                result
                if member and is_library(member.owner)
                else code.call(_hash_from_method, result)
            )
        if is_float(one.cls):
            return code.call(_float_hash, code.from_double(as_double(code, one)))
        if is_integer(one.cls):
            return code.call(_integer_hash, code.scalar(int, bits_of(one)))
        return by_member(
            code,
            one,
            lambda member: load_process_constant(code, hash(member)),
            lambda: code.call(in_python, code.static(hash), one),
        )

    return by_kind(code, value, write)


@inline
def _hash_from_method(result: Any) -> int:
    """Convert the result of a user's `__hash__`, as `hash` does."""
    if not isinstance(result, int):
        hand_back("`__hash__` gives something other than an integer")
    return -2 if result == -1 else int(result)


def _integer_hash(number: int) -> int:
    if 0 <= number < _MODULUS:
        return number
    result = number % _MODULUS if number > 0 else -(-number % _MODULUS)
    return -2 if result == -1 else result


@unchecked
def _float_hash(number: float) -> int:
    """Return a float's value modulo 2**61 - 1, where multiplying by 2 rotates the bits."""
    if not math.isfinite(number):
        if number != number:
            hand_back("it hashes a NaN")
        return _INFINITY_HASH if number > 0 else -_INFINITY_HASH
    bits = raw_bits(abs(number))
    exponent, fraction = bits >> 52, bits & ((1 << 52) - 1)
    mantissa = fraction | (1 << 52) if exponent else fraction
    rotation = (max(exponent, 1) - 1075) % 61
    result = ((mantissa << rotation) & _MODULUS) | (mantissa >> (61 - rotation))
    result = -result if number < 0 else result
    return -2 if result == -1 else int(result)


@inline
def string_hash(text: Any) -> Any:
    """Return a string's hash, which is cached in the capacity word of its header."""
    if capacity(text) == -1:
        set_capacity(
            text,
            in_python(hash, text)
            if _KEY is None
            else _sip_hash(text, process_constant(_KEY[0]), process_constant(_KEY[1])),
        )
    return capacity(text)


@inline
@unchecked
def _sip_round(a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    a, c = a + b, c + d
    b, d = rotate_left(b, 13) ^ a, rotate_left(d, 16) ^ c
    c, a = c + b, rotate_left(a, 32) + d
    return a, rotate_left(b, 17) ^ c, rotate_left(c, 32), rotate_left(d, 21) ^ a


@unchecked
def _sip_hash(text: Any, key0: int, key1: int) -> int:
    """SipHash-1-3 of the bytes that CPython stores: 1, 2 or 4 a character, to fit the widest."""
    size, widest = len(text), 0
    if size == 0:
        return 0
    for at in range(size):
        widest |= item_at(text, at)
    width = 8 if widest < 1 << 8 else 16 if widest < 1 << 16 else 32
    a, b = key0 ^ 0x736F6D6570736575, key1 ^ 0x646F72616E646F6D
    c, d = key0 ^ 0x6C7967656E657261, key1 ^ 0x7465646279746573
    for start in range(0, size + 1, 64 // width):
        count = min(size - start, 64 // width)
        word = 0 if count == 64 // width else (size * width // 8) << 56
        for at in range(count):
            word |= item_at(text, start + at) << (at * width)
        a, b, c, d = _sip_round(a, b, c, d ^ word)
        a ^= word
    c ^= 0xFF
    for _ in range(3):
        a, b, c, d = _sip_round(a, b, c, d)
    result = a ^ b ^ c ^ d
    return -2 if result == -1 else result
