"""`numpy.random.Generator` and `default_rng`."""

from __future__ import annotations

from typing import Any

import numpy as np

from stgp.compiler.forms import form_of, inline, stands_for
from stgp.compiler.runtime.intrinsics import new, refuse
from stgp.compiler.runtime.randomness import distributions, fallback, selection
from stgp.compiler.runtime.randomness.c_functions import c_distribution
from stgp.compiler.runtime.randomness.guards import will_draw

_LARGE_POPULATION = 10_000
_MAX_SCANNED = 24
"""Up to this many distinct draws are checked against a list, which is faster than a set."""

bounded = c_distribution("random_bounded_uint64", int)
"""`bounded(generator, offset, width, mask, use_mask)` draws from `offset` to `offset + width`."""


@stands_for(np.random.Generator)
class Generator:
    _bits: Any

    @staticmethod
    def _accepts(generator: Any) -> bool:
        return type(generator.bit_generator) in (np.random.PCG64, np.random.MT19937)

    @staticmethod
    def _to_fields(generator: Any) -> dict[str, object]:
        return {"_bits": generator.bit_generator}

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        return cls(fields["_bits"])

    @inline
    def _native_copy(self, copy_part: Any) -> Any:
        return new(np.random.Generator, _bits=copy_part(self._bits))

    @inline
    def _will_draw(self) -> None:
        will_draw(self)
        self._bits._will_draw()

    @inline
    def _up_to(self, top: int) -> Any:
        return bounded(self, 0, top, 0, 0)

    def _shuffle_from(self, items: list[int], first: int) -> None:
        for at in range(len(items) - 1, first - 1, -1):
            other = self._up_to(at)
            items[at], items[other] = items[other], items[at]

    def _distinct(self, count: int, wanted: int, is_shuffled: bool) -> list[int]:
        """Sample without replacement, by a partial shuffle or by Floyd's algorithm."""
        if count > _LARGE_POPULATION and wanted > count // (50 if is_shuffled else 20):
            found = list(range(count))
            self._shuffle_from(found, max(count - wanted, 1))
            return found[count - wanted :]
        found = []
        if wanted <= _MAX_SCANNED:
            for top in range(count - wanted, count):
                drawn = self._up_to(top)
                found.append(top if drawn in found else drawn)
        else:
            seen: set[int] = set()
            for top in range(count - wanted, count):
                drawn = self._up_to(top)
                found.append(top if drawn in seen else drawn)
                seen.add(found[-1])
        if is_shuffled:
            self._shuffle_from(found, 1)
        return found

    @inline
    def _taken(self, array: Any, positions: Any) -> Any:
        """Return the chosen items of an array. As in NumPy, a single chosen row is a copy."""
        if isinstance(positions, int) and array.ndim > 1:
            return array[positions].copy()
        return array[positions]

    @property
    def bit_generator(self) -> Any:
        return self._bits

    random = distributions.random
    uniform = distributions.uniform
    binomial = distributions.binomial
    hypergeometric = distributions.hypergeometric

    @inline
    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: Any = False,
    ) -> Any:
        return selection.integers(self, low, high, size, dtype, endpoint)

    @inline
    def shuffle(self, x: Any) -> None:
        selection.shuffle(self, x)

    @inline
    def permutation(self, x: Any) -> Any:
        return selection.permutation(self, x)

    @inline
    def choice(
        self, a: Any, size: Any = None, replace: Any = True, p: Any = None, *, shuffle: Any = True
    ) -> Any:
        return selection.choice(self, a, size, replace, p, shuffle)


for _name in distributions.CONTINUOUS | distributions.DISCRETE:
    setattr(Generator, _name, distributions.library_method(_name))
distributions.name_methods(Generator)
fallback.add_methods(Generator)


@form_of(np.random.Generator)
@inline
def make_generator(bit_generator: Any) -> Any:
    if type(bit_generator) is not np.random.PCG64 and type(bit_generator) is not np.random.MT19937:
        refuse("a `Generator` has no native form for {}", bit_generator)
    return new(np.random.Generator, _bits=bit_generator)


@form_of(np.random.default_rng)
@inline
def default_generator(seed: Any = None) -> Any:
    if isinstance(seed, np.random.Generator):
        return seed
    if isinstance(seed, np.random.BitGenerator):
        return np.random.Generator(seed)
    return np.random.Generator(np.random.PCG64(seed))
