"""How likely a step through an inverse is to be right, as a *penalty*: about `-log2` of that.

Penalties only order the search. No step is ruled out, and no answer depends on one being right.
The numbers here, like those in the other rules, are heuristic weights and have no derivation. Judge
a change to one with `tests.benchmarks.synthesis`, on problems that it was not made for.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from stgp.deduction.goal import Goal
from stgp.deduction.tracing import trace
from stgp.deduction.wants import Want, bits
from stgp.trees.expr import Tree
from stgp.trees.inverses import UNBOUNDED
from stgp.trees.nodes import Call, Constant, Variable
from stgp.types.terms import BOOL, INT, Type
from stgp.types.values import classes

PENALTY_PER_NODE = 0.3
"""The penalty for each node of a given argument beyond its first."""
NESTING_PENALTY = 1.5
"""The penalty for a lambda within a lambda."""
BITS_PER_NODE = 4.0
"""About how much information it takes to write one node of a program."""

_UNLIKELY_PENALTY = 4.0
_UNCONFIRMED_PENALTY = 1.3
"""The penalty for a step that applies to many goals, so that its success says little."""
_REARRANGING_PENALTY = 2.5
"""The penalty for a step such as `reverse`, which applies to every goal of its type."""
_MAX_PENALTY_TO_TRACE = 9.0
"""A goal with more penalty than this is not worth tracing for thresholds."""
_MIN_RUN_LENGTH = 5


@attrs.define(slots=False)
class Likelihood:
    """Gives the penalties of the steps that one inverse of a call takes from one goal."""

    goal: Goal
    call: Call
    _counts: dict[bool, int] = attrs.Factory(lambda: {True: 0, False: 0})
    """How many likely and unlikely steps have been rated."""

    def of_value(self, known: Mapping[int, Tree], slot: Type, wanted: Sequence[Want]) -> float:
        """The penalty of a step whose missing argument is a value.

        It is low if the new goal holds less information than the old, by more than the `known`
        arguments do.

        Args:
            known: The arguments that are given.
            slot: The type of the missing argument.
            wanted: What the sample wants of the missing argument.
        """
        goal, is_conversion = self.goal, slot != self.goal.type
        saved = self._bits - bits(wanted)
        if not known:
            return self._of_unary_call(saved, is_conversion, wanted)
        widths = [len(want) for want in wanted if isinstance(want, range)]
        if widths and not is_conversion:
            # `bits` counts no range. A one-sided bound does save a little, but a short range none.
            saved = saved / 3 if min(widths) > UNBOUNDED / 2 else 0
        size = sum(tree.size for tree in known.values())
        min_saving = max(BITS_PER_NODE * size, 0 if is_conversion else self._bits / 20)
        if saved < min_saving or (is_conversion and goal.type == BOOL):
            return _UNLIKELY_PENALTY + 1.3 * self._order_penalty(False)
        share = saved / self._bits
        penalty = max(2 - 3 * share, 0.7) if is_conversion else max(1.5 - 5 * share, -0.5)
        # These often save bits by chance: a range, a small number, and a computed separator.
        is_computed = any(type(tree.node) is not Constant for tree in known.values())
        penalty += bool(widths) + (goal.type in (BOOL, INT))
        penalty += 2 * (is_conversion and is_computed and classes(slot) == (list,))
        return penalty + PENALTY_PER_NODE * (size - 1) + self._order_penalty(True)

    def of_lambda(self, known: Mapping[int, Tree], found: Mapping[int, Any]) -> float:
        """The penalty of a step whose missing argument is a lambda.

        It is low if two lists have the same length on every row, or if the lambda looks like a
        threshold.

        Args:
            known: The arguments that are given.
            found: The possibilities for the lambda's results, by position in the sample.
        """
        goal = self.goal
        results = {at: own[0] for at, own in found.items() if isinstance(own[0], list)}
        lengths = set(map(len, results.values()))
        size_penalty = PENALTY_PER_NODE * sum(tree.size - 1 for tree in known.values())
        if lengths <= {0, 1} and len(results) == len(found):
            is_met = 0 in lengths  # The only evidence is a row that is met with no call at all.
            return (
                size_penalty + self._order_penalty(is_met) + (0.5 if is_met else _UNLIKELY_PENALTY)
            )
        penalty = (
            size_penalty + 0.7 * self._order_penalty(True) + NESTING_PENALTY * goal.is_in_a_lambda
        )
        is_constant = not any(type(n) is Variable for tree in known.values() for n in tree.nodes)
        if is_constant or len(set(known.values())) < len(known):
            penalty += _UNLIKELY_PENALTY
        if classes(self.call.type) == (list,) and 2 < len(lengths) < len(results) - 2:
            return penalty + goal.confirmation
        is_worth_a_look = len(lengths) > 2 and goal.penalty + penalty < _MAX_PENALTY_TO_TRACE
        if is_worth_a_look and self._has_thresholds(known, results):
            return size_penalty
        return penalty + _UNCONFIRMED_PENALTY

    def _of_unary_call(self, saved: float, is_conversion: bool, wanted: Sequence[Want]) -> float:
        """The penalty of a step with no given argument, which has `saved` so many bits."""
        if saved > self._bits / 3 and all(isinstance(want, tuple) for want in wanted):
            return 0.0
        if is_conversion:
            return _UNCONFIRMED_PENALTY + 2 * self.goal.is_in_a_lambda
        return _REARRANGING_PENALTY

    @functools.cached_property
    def _bits(self) -> float:
        """The information in what the goal wants on its sample."""
        return 1 + bits(want for _, want in self.goal.sampled)

    def _order_penalty(self, is_likely: bool) -> float:
        """Count one more likely or unlikely step, and return its penalty for coming later."""
        self._counts[is_likely] += 1
        return math.log2(self._counts[is_likely])

    def _has_thresholds(self, known: Mapping[int, Tree], results: Mapping[int, Any]) -> bool:
        """Whether the lambda's boolean changes only once or twice as its argument grows."""
        rows, sample = self.goal.context.rows, self.goal.context.sample
        runners = {at: rows.runner(tree) for at, tree in known.items()}
        pairs: list[tuple[Any, object]] = []
        for position, own in results.items():
            args = {at: run(sample[position]) for at, run in runners.items()}
            calls = trace(rows.language, self.call, args, own).calls
            pairs += zip((each[-1] for each in calls if each), own, strict=False)
            rows.counter.work += 5 + len(calls)
        if not all(type(number) in (int, float) and type(flag) is bool for number, flag in pairs):
            return False
        runs = [len(list(run)) for _, run in itertools.groupby(flag for _, flag in sorted(pairs))]
        return 2 <= len(runs) <= 3 and min(runs) >= _MIN_RUN_LENGTH
