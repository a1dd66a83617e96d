"""A sub-problem of deduction: a hole in a program, and the values that it must give."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from stgp.deduction.context import GoalContext
from stgp.deduction.index import Sampled
from stgp.deduction.wants import Want
from stgp.trees.expr import Tree
from stgp.types.terms import Type

_MIN_PENALTY = -1.0
_CONFIDENT_PENALTY = 0.8
"""A step with at most this penalty is confident, and competes only with other confident ones."""
_INNER_TOLERANCE = 1e-9
"""The least tolerance for a value that has come through an inverse, which may lose digits."""


@attrs.frozen(eq=False, slots=False)
class Goal:
    """A program with one hole.

    Attributes:
        context: The rows on which the hole is evaluated, and a bank for it.
        type: The type of the hole.
        wanted: What the hole must give, by the number of a row. On other rows anything will do.
        rebuild: Gives the whole program, with a tree in the hole.
        cost: The cost of the program around the hole.
        penalty: The goal's share of the search's work is about `2 ** -penalty`.
        tolerance: How far a float may be off, as a share of the usual size of those wanted.
        step_penalty: Added to each step from here, when too few rows are known to guide it.
    """

    context: GoalContext
    type: Type
    wanted: Mapping[int, Want]
    rebuild: Callable[[Tree], Tree]
    cost: float
    penalty: float
    tolerance: float
    step_penalty: float = 0.0
    _shares: list[float] = attrs.field(factory=list, init=False)
    """The share of the work that each sub-goal made so far has asked for."""

    @functools.cached_property
    def sampled(self) -> Sampled:
        """What is wanted on the rows that the bank has."""
        numbered = enumerate(self.context.sample)
        return [(position, self.wanted[row]) for position, row in numbered if row in self.wanted]

    @functools.cached_property
    def exact(self) -> dict[int, Any]:
        """The wanted value of each row that accepts only one."""
        return exact_values(self.wanted)

    @functools.cached_property
    def slack(self) -> float:
        """The absolute tolerance for floats."""
        return slack_of(self.wanted.values(), self.tolerance)

    @property
    def is_in_a_lambda(self) -> bool:
        return bool(self.context.rows.scope.bound)

    @property
    def confirmation(self) -> float:
        """The penalty of a step that could hardly succeed by chance, and so confirms this goal.

        It is negative, except within a lambda, where the same evidence has most likely been counted
        already.
        """
        return 1.0 if self.is_in_a_lambda else -0.3 - max(self.penalty, 0) / 2

    def subgoal(
        self,
        wrap: Callable[[Tree], Tree],
        type_: Type,
        wanted: Mapping[int, Want],
        cost: float,
        penalty: float,
    ) -> Goal:
        """A sub-goal, for a hole within this goal's hole.

        Args:
            wrap: Given a tree for the new hole, returns the tree for this goal's hole.
            type_: The type of the new hole.
            wanted: What the new hole must give, by row.
            cost: The cost of the nodes that `wrap` adds.
            penalty: Is added to this goal's. Each sub-goal is also penalised for those made before
                it, so that together they get a bounded share of the work.
        """
        rebuild = self.rebuild
        penalty += self.step_penalty
        if penalty > _CONFIDENT_PENALTY:
            rival_shares = sum(self._shares)
        else:
            rival_shares = 1.5 * sum(share >= 2**-_CONFIDENT_PENALTY for share in self._shares)
        crowding = math.log2(1 + rival_shares)
        self._shares.append(2.0 ** -max(penalty, 0))
        return attrs.evolve(
            self,
            type=type_,
            wanted=wanted,
            rebuild=lambda tree: rebuild(wrap(tree)),
            tolerance=max(self.tolerance, _INNER_TOLERANCE),
            cost=self.cost + cost,
            penalty=max(self.penalty + penalty + crowding, _MIN_PENALTY),
        )


def exact_values(wanted: Mapping[int, Want]) -> dict[int, Any]:
    return {row: w[0] for row, w in wanted.items() if isinstance(w, tuple) and len(w) == 1}


def slack_of(wants: Iterable[Want], tolerance: float) -> float:
    """The absolute tolerance for some wants: `tolerance` times the median size of their floats."""
    firsts = (want[0] for want in wants if isinstance(want, tuple))
    sizes = [abs(value) for value in firsts if type(value) is float and value]
    return tolerance * statistics.median_high(sizes) if sizes else 0.0
