"""How likely a step through an inverse is to be right, as a *penalty*: about `-log2` of that.

Penalties only order the search. No step is ruled out, and no answer depends on one being right.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from stgp.deduction.goal import Goal
from stgp.deduction.language import Tree
from stgp.deduction.tracing import trace
from stgp.deduction.wants import Want, bits
from stgp.trees.inverses import UNBOUNDED
from stgp.trees.nodes import Call, Constant, Variable
from stgp.types.terms import BOOL, INT, Type
from stgp.types.values import classes

PER_NODE = 0.3
"""For each node of a given argument beyond its first."""
NESTED = 1.5
"""For a lambda within a lambda."""
BITS_OF_A_NODE = 4.0

_UNLIKELY = 4.0
_UNCONFIRMED = 1.3
"""For a step that applies to many goals, and so says little."""
_REARRANGING = 2.5
"""For a step such as `reverse`, which applies to every goal of its type."""
_MOST_FOR_A_PREVIEW = 9.0
_LEAST_OF_A_CLASS = 5


@attrs.define(slots=False)
class Likelihood:
    """Gives the penalties of the steps that one inverse of a call takes from one goal."""

    goal: Goal
    call: Call
    _counts: dict[bool, int] = attrs.Factory(lambda: {True: 0, False: 0})

    def of_value(self, known: Mapping[int, Tree], slot: Type, wanted: Sequence[Want]) -> float:
        """A step is likely if it leaves less to explain, by more than it takes to state it.

        Args:
            known: The arguments that are given.
            slot: The type of the one that is left.
            wanted: What the sample wants of that.
        """
        goal, is_conversion = self.goal, slot != self.goal.type
        saved = self._bits - bits(wanted)
        if not known:
            if saved > self._bits / 3 and all(isinstance(want, tuple) for want in wanted):
                return 0.0
            return _UNCONFIRMED + 2 * goal.is_in_a_lambda if is_conversion else _REARRANGING
        widths = [len(want) for want in wanted if isinstance(want, range)]
        if widths and not is_conversion:  # A bound leaves a little less, and a short range no less.
            saved = saved / 3 if min(widths) > UNBOUNDED / 2 else 0
        size = sum(tree.size for tree in known.values())
        least = max(BITS_OF_A_NODE * size, 0 if is_conversion else self._bits / 20)
        if saved < least or (is_conversion and goal.type == BOOL):
            return _UNLIKELY + 1.3 * self._rank(False)
        share = saved / self._bits
        penalty = max(2 - 3 * share, 0.7) if is_conversion else max(1.5 - 5 * share, -0.5)
        # These leave less by chance: a range, a small number, and a separator that is computed.
        is_computed = any(type(tree.node) is not Constant for tree in known.values())
        penalty += bool(widths) + (goal.type in (BOOL, INT))
        penalty += 2 * (is_conversion and is_computed and classes(slot) == (list,))
        return penalty + PER_NODE * (size - 1) + self._rank(True)

    def of_lambda(self, known: Mapping[int, Tree], found: Mapping[int, Any]) -> float:
        """It is seldom chance if a list lines up with another on every row, or a test is simple.

        Args:
            known: The arguments that are given.
            found: For positions of the sample, the possibilities for the lambda.
        """
        goal = self.goal
        results = {at: own[0] for at, own in found.items() if isinstance(own[0], list)}
        lengths = set(map(len, results.values()))
        for_size = PER_NODE * sum(tree.size - 1 for tree in known.values())
        if lengths <= {0, 1} and len(results) == len(found):
            is_met = 0 in lengths  # The only evidence is a row that is met with no call at all.
            return for_size + self._rank(is_met) + (0.5 if is_met else _UNLIKELY)
        penalty = for_size + 0.7 * self._rank(True) + NESTED * goal.is_in_a_lambda
        is_constant = not any(type(n) is Variable for tree in known.values() for n in tree.nodes)
        if is_constant or len(set(known.values())) < len(known):
            penalty += _UNLIKELY
        if classes(self.call.type) == (list,) and 2 < len(lengths) < len(results) - 2:
            return penalty + goal.confirmation
        is_worth_a_look = len(lengths) > 2 and goal.penalty + penalty < _MOST_FOR_A_PREVIEW
        if is_worth_a_look and self._has_thresholds(known, results):
            return for_size
        return penalty + _UNCONFIRMED

    @functools.cached_property
    def _bits(self) -> float:
        return 1 + bits(want for _, want in self.goal.sampled)

    def _rank(self, is_likely: bool) -> float:
        """The penalty for coming after other steps of the same kind, which grows with each."""
        self._counts[is_likely] += 1
        return math.log2(self._counts[is_likely])

    def _has_thresholds(self, known: Mapping[int, Tree], results: Mapping[int, Any]) -> bool:
        """Whether the lambda is a test that changes only once or twice as a number grows."""
        rows, sample = self.goal.context.rows, self.goal.context.sample
        runners = {at: rows.runner(tree) for at, tree in known.items()}
        pairs: list[tuple[Any, object]] = []
        for position, own in results.items():
            args = {at: run(sample[position]) for at, run in runners.items()}
            calls = trace(rows.language, self.call, args, own).calls
            pairs += zip((each[-1] for each in calls if each), own, strict=False)
            rows.clock.work += 5 + len(calls)
        if not all(type(number) in (int, float) and type(flag) is bool for number, flag in pairs):
            return False
        runs = [len(list(run)) for _, run in itertools.groupby(flag for _, flag in sorted(pairs))]
        return 2 <= len(runs) <= 3 and min(runs) >= _LEAST_OF_A_CLASS
