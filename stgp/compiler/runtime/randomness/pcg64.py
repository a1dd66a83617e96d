"""NumPy's default bit generator, and the `SeedSequence` hash that seeds it.

Like every stand-in for a bit generator, it has `_will_draw`, and `_next_64`, `_next_32` and
`_next_double`, which never fail once `_will_draw` has been called.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.forms import form_of, inline, intrinsic, stands_for, unchecked
from stgp.compiler.memory import fields_of, new_tuple
from stgp.compiler.numbers import bits_of
from stgp.compiler.runtime.intrinsics import hand_back, index, new, refuse, rotate_left, shift_right
from stgp.compiler.runtime.randomness.guards import given_seed, will_draw
from stgp.compiler.values import Value

LOW_32 = 0xFFFFFFFF
DOUBLE_UNIT = 2.0**-53

_MULTIPLIER = (2549297995355413924, 4865540595714422341)
_POOL_SIZE = 4
_MIX_START, _MIX_FACTOR = 0x43B0D7E5, 0x931E8875
_EMIT_START, _EMIT_FACTOR = 0x8B51F9DD, 0x58F38DED
_KEPT_WEIGHT, _ADDED_WEIGHT = 0xCA01F9DD, 0x4973F715


@intrinsic
def _multiply_add(code: Code, a: Value, b: Value, c: Value) -> Value:
    """`a * b + c` in 128 bits. Each number is a pair of its high and low words."""

    def joined(pair: Value) -> str:
        high, low = (code.let(f"zext i64 {bits_of(x)} to i128") for x in fields_of(code, pair))
        return code.let(f"or i128 {code.let(f'shl i128 {high}, 64')}, {low}")

    product = code.let(f"mul i128 {joined(a)}, {joined(b)}")
    total = code.let(f"add i128 {product}, {joined(c)}")
    halves = code.let(f"lshr i128 {total}, 64"), total
    return new_tuple([code.integer(code.let(f"trunc i128 {half} to i64")) for half in halves])


def _split(number: int) -> tuple[int, int]:
    """Split a 128-bit number into its high and low words, as signed integers."""
    data = number.to_bytes(16)
    return int.from_bytes(data[:8], signed=True), int.from_bytes(data[8:], signed=True)


def _joined(high: int, low: int) -> int:
    return (high << 64 | low % 2**64) % 2**128


@stands_for(np.random.PCG64)
class PCG64:
    _high: int
    _low: int
    _increment_high: int
    _increment_low: int
    _has_half: int
    """Whether `_half` is the unused upper half of the last 64 bits."""
    _half: int
    _seed: Any
    """A `SeedSequence`, or what one is made from. Only Python reads it, to spawn generators."""

    @staticmethod
    def _to_fields(bits: Any) -> dict[str, object]:
        state = bits.state
        high, low = _split(state["state"]["state"])
        increment_high, increment_low = _split(state["state"]["inc"])
        return {
            "_high": high,
            "_low": low,
            "_increment_high": increment_high,
            "_increment_low": increment_low,
            "_has_half": state["has_uint32"],
            "_half": state["uinteger"],
            "_seed": bits.seed_seq,
        }

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        bits = cls(copy.deepcopy(fields["_seed"]))
        bits.state = {
            "bit_generator": "PCG64",
            "state": {
                "state": _joined(fields["_high"], fields["_low"]),
                "inc": _joined(fields["_increment_high"], fields["_increment_low"]),
            },
            "has_uint32": fields["_has_half"],
            "uinteger": fields["_half"],
        }
        return bits

    @inline
    def _native_copy(self, copy_part: Any) -> Any:
        will_draw(self)
        return new(
            np.random.PCG64,
            _high=self._high,
            _low=self._low,
            _increment_high=self._increment_high,
            _increment_low=self._increment_low,
            _has_half=self._has_half,
            _half=self._half,
            _seed=self._seed,
        )

    @inline
    def _will_draw(self) -> None:
        will_draw(self)

    @unchecked
    def _next_64(self) -> Any:
        increment = self._increment_high, self._increment_low
        high, low = _multiply_add((self._high, self._low), _MULTIPLIER, increment)
        self._high, self._low = high, low
        return rotate_left(high ^ low, -shift_right(high, 58))

    @unchecked
    def _next_32(self) -> Any:
        if self._has_half:
            self._has_half = 0
            return self._half
        both = self._next_64()
        self._has_half, self._half = 1, shift_right(both, 32)
        return both & LOW_32

    @unchecked
    def _next_double(self) -> Any:
        return shift_right(self._next_64(), 11) * DOUBLE_UNIT


@inline
def _add_words(words: list[int], number: Any) -> None:
    """Append the 32-bit words of one integer of a seed, least significant first."""
    if not isinstance(number, int | np.integer):
        refuse("a seed must be an integer or a sequence of integers, and it has {}", number)
    if number < 0:
        hand_back("a seed is negative")
    words.append(index(number) & LOW_32)
    if index(number) > LOW_32:
        words.append(index(number) >> 32)


@inline
@unchecked
def _hashed(word: int, salt: int, factor: int) -> tuple[int, int]:
    """A scrambled word, and the salt for the next one."""
    next_salt = salt * factor & LOW_32
    word = (word ^ salt) * next_salt & LOW_32
    return word ^ word >> 16, next_salt


@unchecked
def _pool_of(words: list[int]) -> list[int]:
    """Four 32-bit words, each of which depends on all the words of a seed."""
    pool, salt = [0] * _POOL_SIZE, _MIX_START
    for at in range(_POOL_SIZE):
        pool[at], salt = _hashed(words[at] if at < len(words) else 0, salt, _MIX_FACTOR)
    for source in range(max(len(words), _POOL_SIZE)):
        word = pool[source] if source < _POOL_SIZE else words[source]
        for at in range(_POOL_SIZE):
            if at != source:
                added, salt = _hashed(word, salt, _MIX_FACTOR)
                mixed = (_KEPT_WEIGHT * pool[at] - _ADDED_WEIGHT * added) & LOW_32
                pool[at] = mixed ^ mixed >> 16
    return pool


@inline
@unchecked
def _emitted(pool: list[int], salt: int) -> tuple[int, int, int]:
    """Generate 128 bits of state from the pool.

    Return its high and low words, and the next salt.
    """
    first, salt = _hashed(pool[0], salt, _EMIT_FACTOR)
    second, salt = _hashed(pool[1], salt, _EMIT_FACTOR)
    third, salt = _hashed(pool[2], salt, _EMIT_FACTOR)
    fourth, salt = _hashed(pool[3], salt, _EMIT_FACTOR)
    return second << 32 | first, fourth << 32 | third, salt


@unchecked
def _seeded(words: list[int], seed: Any) -> Any:
    pool = _pool_of(words)
    start_high, start_low, salt = _emitted(pool, _EMIT_START)
    stream_high, stream_low, _ = _emitted(pool, salt)
    increment = _multiply_add((stream_high, stream_low), (0, 2), (0, 1))
    start = _multiply_add((start_high, start_low), (0, 1), increment)
    high, low = _multiply_add(start, _MULTIPLIER, increment)
    return new(
        np.random.PCG64,
        _high=high,
        _low=low,
        _increment_high=increment[0],
        _increment_low=increment[1],
        _has_half=0,
        _half=0,
        _seed=seed,
    )


@form_of(np.random.PCG64)
@inline
def make_pcg64(seed: Any = None) -> Any:
    seed = given_seed(seed)
    words: list[int] = []
    if isinstance(seed, list | tuple | range | np.ndarray):
        for number in seed:
            _add_words(words, number)
    else:
        _add_words(words, seed)
    return _seeded(words, seed)
