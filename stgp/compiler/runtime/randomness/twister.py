"""The Mersenne Twister, which underlies both `random.Random` and NumPy's `MT19937`."""

from __future__ import annotations

import copy
import itertools
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.forms import inline, intrinsic, stands_for, unchecked
from stgp.compiler.numbers import bits_of
from stgp.compiler.runtime.intrinsics import (
    before_mutation,
    copy_items,
    item_at,
    new,
    new_list,
    set_item_at,
)
from stgp.compiler.runtime.randomness.guards import will_draw
from stgp.compiler.runtime.randomness.pcg64 import DOUBLE_UNIT, LOW_32
from stgp.compiler.values import Value

STATE_WORDS = 624
_LAG = 397
_TOP_BIT = 0x80000000
_MATRIX = 0x9908B0DF
_SEED_FACTOR, _MIX_FACTOR, _FINISH_FACTOR = 1812433253, 1664525, 1566083941


@intrinsic
def leading_zeros(code: Code, number: Value) -> Value:
    """How many of an integer's 64 bits are 0 above its highest 1."""
    return code.integer(code.call_c("i64", "llvm.ctlz.i64", ("i64", bits_of(number)), ("i1", 0)))


@inline
@unchecked
def _next_seed_word(previous: int, at: int) -> int:
    """Return the next word of a state that is seeded with a single word."""
    return ((previous ^ previous >> 30) * _SEED_FACTOR + at) & LOW_32


_BASE_STATE = list(itertools.accumulate(range(1, STATE_WORDS), _next_seed_word, initial=19650218))
"""The initial state that a seed of several words is mixed into."""


@inline
def blank_words() -> Any:
    """A state that has yet to be seeded."""
    words = new_list(STATE_WORDS)
    set_item_at(words, 0, 0)
    return words


@inline
@unchecked
def _twist_word(words: list[int], at: int, following: int, lagged: int) -> None:
    joined = item_at(words, at) & _TOP_BIT | item_at(words, following) & (_TOP_BIT - 1)
    set_item_at(words, at, item_at(words, lagged) ^ joined >> 1 ^ -(joined & 1) & _MATRIX)


@unchecked
def _twist(words: list[int]) -> None:
    """Generate the next block of words.

    The loops do not poll for Ctrl-C, since NumPy's C code could not propagate that failure.
    """
    at = 0
    while at < STATE_WORDS - _LAG:
        _twist_word(words, at, at + 1, at + _LAG)
        at += 1
    while at < STATE_WORDS - 1:
        _twist_word(words, at, at + 1, at + _LAG - STATE_WORDS)
        at += 1
    _twist_word(words, STATE_WORDS - 1, 0, _LAG - 1)


@inline
@unchecked
def _store_and_advance(words: list[int], at: int, word: int) -> int:
    set_item_at(words, at, word)
    return at + 1 if at < STATE_WORDS - 1 else 1


class Twister:
    _words: list[int]
    _position: int
    """How many of the words have been used."""

    @inline
    def _will_draw(self) -> None:
        will_draw(self)
        before_mutation(self._words)

    @unchecked
    def _seed_with_word(self, word: int) -> None:
        self._will_draw()
        for at in range(STATE_WORDS):
            set_item_at(self._words, at, word)
            word = _next_seed_word(word, at + 1)
        self._position = STATE_WORDS

    @unchecked
    def _seed_with_words(self, key: list[int]) -> None:
        self._will_draw()
        words, word, at, taken = self._words, _BASE_STATE[0], 1, 0
        copy_items(words, 0, _BASE_STATE, 0, STATE_WORDS)
        for _ in range(max(STATE_WORDS, len(key))):
            word = item_at(words, at) ^ (word ^ word >> 30) * _MIX_FACTOR
            word = (word + (item_at(key, taken) + taken)) & LOW_32
            at = _store_and_advance(words, at, word)
            taken = taken + 1 if taken + 1 < len(key) else 0
        for _ in range(STATE_WORDS - 1):
            word = ((item_at(words, at) ^ (word ^ word >> 30) * _FINISH_FACTOR) - at) & LOW_32
            at = _store_and_advance(words, at, word)
        set_item_at(words, 0, _TOP_BIT)
        self._position = STATE_WORDS

    @unchecked
    def _next_32(self) -> Any:
        if self._position >= STATE_WORDS:
            _twist(self._words)
            self._position = 0
        word = item_at(self._words, self._position)
        self._position += 1
        word ^= word >> 11
        word ^= word << 7 & 0x9D2C5680
        word ^= word << 15 & 0xEFC60000
        return word ^ word >> 18

    @unchecked
    def _next_64(self) -> Any:
        return self._next_32() << 32 | self._next_32()

    @unchecked
    def _next_double(self) -> Any:
        return (self._next_32() >> 5 << 26 | self._next_32() >> 6) * DOUBLE_UNIT


@stands_for(np.random.MT19937)
class MT19937(Twister):
    _seed: Any
    """A `SeedSequence`, or `None` after legacy seeding. Only Python reads it."""

    @staticmethod
    def _to_fields(bits: Any) -> dict[str, object]:
        state = bits.state["state"]
        return {"_words": state["key"].tolist(), "_position": state["pos"], "_seed": bits.seed_seq}

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        seed = fields["_seed"]
        bits = np.random.RandomState(0)._bit_generator if seed is None else cls(copy.deepcopy(seed))
        state = {"key": fields["_words"], "pos": fields["_position"]}
        bits.state = {"bit_generator": "MT19937", "state": state}
        return bits

    @inline
    def _native_copy(self, copy_part: Any) -> Any:
        will_draw(self)
        return new(
            np.random.MT19937, _words=self._words[:], _position=self._position, _seed=self._seed
        )
