"""`numpy.random.RandomState`, whose streams NumPy has frozen.

NumPy does not export the C functions that only this class uses, so the common ones are here.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stgp.compiler.forms import form_of, inline, stands_for
from stgp.compiler.runtime.intrinsics import hand_back, index, new, refuse, shift_right
from stgp.compiler.runtime.maths import NUMPY_IS_UNFUSED
from stgp.compiler.runtime.randomness import distributions, selection
from stgp.compiler.runtime.randomness.distributions import CONTINUOUS, library_method, method
from stgp.compiler.runtime.randomness.draws import BAD_ARGUMENT
from stgp.compiler.runtime.randomness.generator import bounded
from stgp.compiler.runtime.randomness.guards import given_seed, will_draw
from stgp.compiler.runtime.randomness.pcg64 import LOW_32
from stgp.compiler.runtime.randomness.twister import STATE_WORDS, blank_words, leading_zeros

_MAX_EXPONENT = 700.0

_HAS_WIDE_LONG = np.dtype("l").itemsize == 8
"""Whether a C `long`, which is the type of the legacy generator's integers, has 64 bits."""


@inline
def _require_wide_long() -> None:
    if not _HAS_WIDE_LONG:
        refuse("NumPy's legacy integers have 32 bits on this platform")


def _standard_normal(state: Any) -> Any:
    """Marsaglia's polar method, which gives two numbers at a time."""
    if not NUMPY_IS_UNFUSED:
        refuse("NumPy's legacy normal distribution may round differently on this processor")
    if state._has_spare:
        spare, state._has_spare, state._spare = state._spare, 0, 0.0
        return spare
    while True:
        x = 2.0 * state._bits._next_double() - 1.0
        y = 2.0 * state._bits._next_double() - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            factor = math.sqrt(-2.0 * math.log(square) / square)
            state._has_spare, state._spare = 1, factor * x
            return factor * y


def _normal(state: Any, loc: float, scale: float) -> Any:
    return loc + scale * _standard_normal(state)


def _lognormal(state: Any, mean: float, sigma: float) -> float:
    exponent = _normal(state, mean, sigma)
    if not exponent < _MAX_EXPONENT:
        hand_back("a random number may overflow")
    return math.exp(exponent)


def _standard_exponential(state: Any) -> float:
    return -math.log(1.0 - state._bits._next_double())


def _exponential(state: Any, scale: float) -> float:
    return scale * _standard_exponential(state)


@inline
def _seed_word(seed: Any) -> Any:
    if not 0 <= index(seed) <= LOW_32:
        hand_back(BAD_ARGUMENT)
    return index(seed)


@stands_for(np.random.RandomState)
class RandomState:
    _bits: Any
    _has_spare: int
    """Whether `_spare` is a normal number that has not been used."""
    _spare: float

    @staticmethod
    def _accepts(state: Any) -> bool:
        return type(state._bit_generator) is np.random.MT19937

    @staticmethod
    def _to_fields(state: Any) -> dict[str, object]:
        *_, has_spare, spare = state.get_state()
        return {"_bits": state._bit_generator, "_has_spare": has_spare, "_spare": spare}

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        state = cls(fields["_bits"])
        state.set_state((*state.get_state()[:3], fields["_has_spare"], fields["_spare"]))
        return state

    @inline
    def _native_copy(self, copy_part: Any) -> Any:
        will_draw(self)
        bits = copy_part(self._bits)
        return new(
            np.random.RandomState, _bits=bits, _has_spare=self._has_spare, _spare=self._spare
        )

    @inline
    def _will_draw(self) -> None:
        will_draw(self)
        self._bits._will_draw()

    @inline
    def _up_to(self, top: int) -> Any:
        _require_wide_long()
        return bounded(self, 0, top, shift_right(-1, leading_zeros(top | 1)), 1)

    def _distinct(self, count: int, wanted: int, is_shuffled: bool) -> list[int]:
        _require_wide_long()
        found = list(range(count))
        selection.shuffle(self, found)
        return found[:wanted]

    @inline
    def _taken(self, array: Any, positions: Any) -> Any:
        if array.ndim != 1:
            hand_back(BAD_ARGUMENT)
        return array[positions]

    @inline
    def seed(self, seed: Any = None) -> None:
        seed = given_seed(seed)
        self._will_draw()
        if isinstance(seed, list | tuple):
            if len(seed) == 0:
                hand_back(BAD_ARGUMENT)
            self._bits._seed_with_words([_seed_word(number) for number in seed])
        else:
            self._bits._seed_with_word(_seed_word(seed))
        self._bits._seed, self._has_spare, self._spare = None, 0, 0.0

    random = random_sample = distributions.random
    uniform = distributions.uniform
    standard_normal = method(_standard_normal, CONTINUOUS["standard_normal"])
    normal = method(_normal, CONTINUOUS["normal"])
    lognormal = method(_lognormal, CONTINUOUS["lognormal"])
    standard_exponential = method(_standard_exponential, CONTINUOUS["standard_exponential"])
    exponential = method(_exponential, CONTINUOUS["exponential"])
    gumbel = library_method("gumbel")
    laplace = library_method("laplace")
    logistic = library_method("logistic")
    triangular = library_method("triangular")
    if _HAS_WIDE_LONG:
        poisson = library_method("poisson")

    @inline
    def rand(self, *shape: Any) -> Any:
        return self.random(shape if len(shape) > 0 else None)

    @inline
    def randn(self, *shape: Any) -> Any:
        return self.standard_normal(shape if len(shape) > 0 else None)

    @inline
    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return selection.integers(self, low, high, size, dtype, False)

    @inline
    def shuffle(self, x: Any) -> None:
        selection.shuffle(self, x)

    @inline
    def permutation(self, x: Any) -> Any:
        _require_wide_long()
        return selection.permutation(self, x)

    @inline
    def choice(self, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        _require_wide_long()
        return selection.choice(self, a, size, replace, p, True)


distributions.name_methods(RandomState)


def blank_state() -> Any:
    """A `RandomState` that has yet to be seeded."""
    bits = new(np.random.MT19937, _words=blank_words(), _position=STATE_WORDS, _seed=None)
    return new(np.random.RandomState, _bits=bits, _has_spare=0, _spare=0.0)


@form_of(np.random.RandomState)
@inline
def make_state(seed: Any = None) -> Any:
    state = blank_state()
    state.seed(seed)
    return state
