"""The default selection, which chooses a method to suit the scores."""

from typing import ClassVar

import attrs
import numpy as np

from stgp.aliases import Indexes, Rng
from stgp.evaluation.population import Population
from stgp.operators.lexicase import EpsilonLexicase, Lexicase
from stgp.operators.selection import SelectionMethod, Tournament

_TOURNAMENT, _LEXICASE = Tournament(), Lexicase()
_EPSILON_LEXICASE = EpsilonLexicase(cases=64)
"""With more cases than this, regressions were no better, and each selection took longer."""


@attrs.frozen
class Automatic(SelectionMethod):
    """The default selection: lexicase on integer errors, epsilon lexicase on others.

    Where scores have no cases, or a problem has over 4,096, it is a tournament.

    Example:
        >>> exprs, rng = [stgp.constant(n) for n in range(3)], np.random.default_rng(0)
        >>> scores = [stgp.Score(sum(row), cases=row) for row in ([0, 9], [4, 4], [9, 0])]
        >>> set(operators.Automatic()(stgp.Population(exprs, scores), 50, rng).tolist())
        {0, 2}
    """

    needs_cases: ClassVar[bool | None] = None

    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        return self.method(population)(population, count, rng)

    def method(self, population: Population) -> SelectionMethod:
        """For stgp's own use: the method that suits a population's scores."""
        if population.case_table is None or population.case_table[0].case_count < 2:
            return _TOURNAMENT
        table, rows = population.case_table
        if table.bit_count:
            return _LEXICASE
        sample = table.errors(rows[:: len(rows) // 8 + 1])
        is_integral = (sample == np.floor(sample)) | np.isnan(sample)
        return _LEXICASE if is_integral.all() else _EPSILON_LEXICASE
