"""`random.Random`.

The bits are drawn here. The distributions are compiled from the source of the running Python's own
`random` module, so they are right for each version.
"""

from __future__ import annotations

import collections
import hashlib
import random
from typing import Any

from stgp.compiler.forms import form_of, inline, stands_for, unchecked
from stgp.compiler.kinds import MISSING
from stgp.compiler.numbers import BEYOND_64_BITS
from stgp.compiler.runtime.borrowing import borrowed
from stgp.compiler.runtime.intrinsics import hand_back, in_python, index, new, refuse, shift_right
from stgp.compiler.runtime.randomness.guards import given_seed
from stgp.compiler.runtime.randomness.pcg64 import LOW_32
from stgp.compiler.runtime.randomness.twister import (
    STATE_WORDS,
    Twister,
    blank_words,
    leading_zeros,
)

_BORROWED = (
    *("betavariate", "binomialvariate", "choice", "choices", "expovariate", "gammavariate"),
    *("gauss", "lognormvariate", "normalvariate", "paretovariate", "randint", "shuffle"),
    *("triangular", "uniform", "vonmisesvariate", "weibullvariate"),
)


_sample = borrowed(random.Random.sample)


def _string_key(seed: str) -> list[int]:
    """Return the seed words for a string, least significant first. This runs in Python."""
    number = int.from_bytes(seed.encode() + hashlib.sha512(seed.encode()).digest())
    return [number >> shift & LOW_32 for shift in range(0, number.bit_length(), 32)]


@unchecked
def _unsigned_key(number: int) -> list[int]:
    high = shift_right(number, 32)
    return [number & LOW_32, high] if high else [number]


@stands_for(random.Random)
class Random(Twister):
    gauss_next: float | None

    @staticmethod
    def _accepts(generator: Any) -> bool:
        return list(vars(generator)) == ["gauss_next"]

    @staticmethod
    def _to_fields(generator: Any) -> dict[str, object]:
        _, (*words, position), spare = generator.getstate()
        return {"_words": words, "_position": position, "gauss_next": spare}

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        generator = cls(0)
        state = (*fields["_words"], fields["_position"])
        generator.setstate((cls.VERSION, state, fields["gauss_next"]))
        return generator

    @inline
    def _native_copy(self, copy_part: Any) -> Any:
        self._will_draw()
        words, spare = self._words[:], self.gauss_next
        return new(random.Random, _words=words, _position=self._position, gauss_next=spare)

    @inline
    def seed(self, a: Any = None) -> None:
        a = given_seed(a)
        if type(a) is str:
            key = in_python(_string_key, a)
        elif isinstance(a, float):
            if a != a:
                hand_back("a seed is a NaN")
            key = _unsigned_key(hash(a))
        elif isinstance(a, int):
            key = _unsigned_key(abs(index(a)))
        else:
            hand_back("a seed of `random` is not an `int`, a `float` or a `str`")
        self._seed_with_words(key)
        self.gauss_next = None

    def random(self) -> Any:
        self._will_draw()
        return self._next_double()

    @unchecked
    def _next_bits(self, count: int) -> Any:
        """Return `count` random bits, from 1 to 63."""
        low = self._next_32()
        return low >> (32 - count) if count <= 32 else self._next_32() >> (64 - count) << 32 | low

    def getrandbits(self, k: Any, /) -> Any:
        self._will_draw()
        if index(k) < 0:
            raise ValueError
        if index(k) > 63:
            hand_back(BEYOND_64_BITS)
        return self._next_bits(index(k)) if k else 0

    def _randbelow(self, limit: int) -> Any:
        """Return a random integer below a limit, which must be positive."""
        self._will_draw()
        while True:
            drawn = self._next_bits(64 - leading_zeros(limit))
            if drawn < limit:
                return drawn

    def randrange(self, start: Any, stop: Any = None, step: Any = MISSING) -> Any:
        if stop is None:
            if step is not MISSING:
                hand_back("it gives `randrange` a step and no stop")
            first, stride, count = 0, 1, index(start)
        elif step is MISSING:
            first, stride, count = index(start), 1, index(stop) - index(start)
        else:
            first, stride, count = index(start), index(step), len(range(start, stop, step))
        if count <= 0:
            raise ValueError
        return first + stride * self._randbelow(count)

    @inline
    def sample(self, population: Any, k: Any, *, counts: Any = None) -> Any:
        """Sample indexes, since Python's result starts as `None`s, which would widen its item
        kinds.
        """
        if counts is not None:
            return _sample(self, population, k, counts=counts)
        if not isinstance(population, list | tuple | range | str | collections.deque):
            refuse("`sample` has no native form for {}", population)
        return [population[index(at)] for at in _sample(self, range(len(population)), k)]


for _name in _BORROWED:
    if hasattr(random.Random, _name):
        setattr(Random, _name, borrowed(getattr(random.Random, _name)))


def blank_random() -> Any:
    """A `Random` that has yet to be seeded."""
    return new(random.Random, _words=blank_words(), _position=STATE_WORDS, gauss_next=None)


@form_of(random.Random)
@inline
def make_random(x: Any = None) -> Any:
    generator = blank_random()
    generator.seed(x)
    return generator
