"""Number theory and the digits of integers. A result that may pass 64 bits is left to Python."""

from __future__ import annotations

import math
from typing import Any

from stgp.compiler.forms import form_of, inline
from stgp.compiler.runtime.intrinsics import in_python, index, item_at, new_string, set_item_at
from stgp.compiler.scalars import INT_MAX

_MAX_MODULUS = math.isqrt(INT_MAX)
_MAX_FACTORIAL = 20
_DIGITS = "0123456789abcdef"


@form_of(math.comb)
def comb(n: Any, k: Any, /) -> Any:
    total, chosen = index(n), index(k)
    if total < 0 or chosen < 0:
        raise ValueError
    if chosen > total:
        return 0
    result = 1
    for at in range(min(chosen, total - chosen)):
        if result > INT_MAX // (total - at):
            return in_python(math.comb, total, chosen)
        result = result * (total - at) // (at + 1)
    return result


@form_of(math.factorial)
def factorial(n: Any, /) -> Any:
    if index(n) < 0:
        raise ValueError
    if index(n) > _MAX_FACTORIAL:
        return in_python(math.factorial, index(n))
    return math.prod(range(2, index(n) + 1))


@form_of(math.lcm)
def lcm(a: Any, b: Any, /) -> Any:
    divisor = math.gcd(a, b)
    return abs(index(a) // divisor * index(b)) if divisor else 0


def modular_power(base: Any, exp: Any, mod: Any) -> Any:
    """`pow(base, exp, mod)`."""
    if type(base) is not int or type(exp) is not int or type(mod) is not int:
        return in_python(pow, base, exp, mod)
    if exp < 0 or not 0 < mod <= _MAX_MODULUS:
        return in_python(pow, base, exp, mod)
    result, square = 1 % mod, base % mod
    while exp:
        if exp & 1:
            result = result * square % mod
        square, exp = square * square % mod, exp >> 1
    return result


def _in_base(number: int, prefix: str, bits: int) -> Any:
    """Write an integer with `bits` bits to each digit."""
    left = abs(number)
    digits = new_string(max((left.bit_length() + bits - 1) // bits, 1))
    for at in range(len(digits) - 1, -1, -1):
        set_item_at(digits, at, item_at(_DIGITS, left & ((1 << bits) - 1)))
        left >>= bits
    return ("-" + prefix if number < 0 else prefix) + digits


@form_of(bin)
@inline
def builtin_bin(number: Any, /) -> Any:
    return _in_base(index(number), "0b", 1)


@form_of(oct)
@inline
def builtin_oct(number: Any, /) -> Any:
    return _in_base(index(number), "0o", 3)


@form_of(hex)
@inline
def builtin_hex(number: Any, /) -> Any:
    return _in_base(index(number), "0x", 4)
