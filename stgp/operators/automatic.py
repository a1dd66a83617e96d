"""The default selection, which takes the method that suits the scores."""

from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.evaluation.population import Population
from stgp.operators.lexicase import EpsilonLexicase, Lexicase
from stgp.operators.protocols import Rng, Selection
from stgp.operators.selection import Tournament


@attrs.frozen
class Automatic:
    """Lexicase on whole-number errors, epsilon lexicase on others, and else a tournament."""

    needs_cases: ClassVar[bool | None] = None

    def __call__(
        self, population: Population, count: int, rng: Rng
    ) -> NDArray[np.intp] | Sequence[int]:
        return self.method(population)(population, count, rng)

    def method(self, population: Population) -> Selection:
        pool = population.soundest.tolist()
        rows = [population.scores[index].cases for index in pool]
        lengths = {0 if row is None else len(row) for row in rows}
        if len(lengths) > 1 or lengths.pop() < 2:
            return Tournament()
        sample = population.case_errors(pool[:: len(pool) // 8 + 1])
        return Lexicase() if (sample == np.floor(sample)).all() else EpsilonLexicase()
