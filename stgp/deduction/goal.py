"""A sub-problem: one hole in a program, and what must come of it."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from stgp.deduction.context import Context
from stgp.deduction.index import Sampled
from stgp.deduction.language import Tree
from stgp.deduction.wants import Want
from stgp.types.terms import Type

_LEAST_PENALTY = -1.0
_SURE = 0.8
"""A step with no more penalty than this competes only with others like it."""
_INNER_TOLERANCE = 1e-9
"""The least for a value that has come through an inverse, which may have lost digits."""


@attrs.frozen(eq=False, slots=False)
class Goal:
    """A program with one hole.

    Attributes:
        context: The rows on which the hole is evaluated, and a bank for it.
        type: That of the hole.
        wanted: What the hole must give, by the number of a row. On other rows anything will do.
        rebuild: Gives the whole program, with a tree in the hole.
        cost: That of the program around the hole.
        penalty: The goal's share of the search's work is about `2 ** -penalty`.
        tolerance: How far a float may be off, as a share of the usual size of those wanted.
        doubt: More penalty for each step from here, where the rows show too little to guide one.
    """

    context: Context
    type: Type
    wanted: Mapping[int, Want]
    rebuild: Callable[[Tree], Tree]
    cost: float
    penalty: float
    tolerance: float
    doubt: float = 0.0
    _shares: list[float] = attrs.field(factory=list, init=False)

    @functools.cached_property
    def sampled(self) -> Sampled:
        """What is wanted on the rows that the bank has."""
        numbered = enumerate(self.context.sample)
        return [(position, self.wanted[row]) for position, row in numbered if row in self.wanted]

    @functools.cached_property
    def exact(self) -> dict[int, Any]:
        """The value of each row that wants just one."""
        return exact_values(self.wanted)

    @functools.cached_property
    def slack(self) -> float:
        """How far a float may be from the one that is wanted."""
        return slack_of(self.wanted.values(), self.tolerance)

    @property
    def is_in_a_lambda(self) -> bool:
        return bool(self.context.rows.scope.bound)

    @property
    def confirmation(self) -> float:
        """The penalty of a step that could hardly succeed by chance, and so confirms this goal.

        Within a lambda, the same evidence has most likely been counted already.
        """
        return 1.0 if self.is_in_a_lambda else -0.3 - max(self.penalty, 0) / 2

    def inside(
        self,
        wrap: Callable[[Tree], Tree],
        type_: Type,
        wanted: Mapping[int, Want],
        cost: float,
        penalty: float,
    ) -> Goal:
        """The goal of a hole within this one. `wrap` gives this hole's tree of that one's.

        The `penalty` is added to this goal's, and is negative for a step that confirms it. A goal
        gets more for those made before it, so that together they have a bounded share.
        """
        rebuild = self.rebuild
        penalty += self.doubt
        rivals = self._shares if penalty > _SURE else [1.5 for s in self._shares if s >= 2**-_SURE]
        crowding = math.log2(1 + sum(rivals))
        self._shares.append(2.0 ** -max(penalty, 0))
        return attrs.evolve(
            self,
            type=type_,
            wanted=wanted,
            rebuild=lambda tree: rebuild(wrap(tree)),
            tolerance=max(self.tolerance, _INNER_TOLERANCE),
            cost=self.cost + cost,
            penalty=max(self.penalty + penalty + crowding, _LEAST_PENALTY),
        )


def exact_values(wanted: Mapping[int, Want]) -> dict[int, Any]:
    return {row: w[0] for row, w in wanted.items() if isinstance(w, tuple) and len(w) == 1}


def slack_of(wants: Iterable[Want], tolerance: float) -> float:
    firsts = (want[0] for want in wants if isinstance(want, tuple))
    sizes = [abs(value) for value in firsts if type(value) is float and value]
    return tolerance * statistics.median_high(sizes) if sizes else 0.0
