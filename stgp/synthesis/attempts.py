"""One try at one goal: an enumeration, or a run of evolution seeded from a short one.

An attempt depends only on its number and the seed, and does a fixed amount of work.
"""

from __future__ import annotations

import itertools
import math
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from stgp import Candidate, Problem, evolve
from stgp.checks.enumeration import Behaviour
from stgp.operators import Lexicase, RampedHalfAndHalf, reduced
from stgp.synthesis.combining import Combiner
from stgp.synthesis.constants import atoms
from stgp.synthesis.deepening import Deepening
from stgp.synthesis.goal import Goal, Tree
from stgp.synthesis.reductions import Reduction, reductions
from stgp.trees.nodes import Constant

MAX_SIZE = 50

_HELD_BACK = 0.2
_MOST_TRAINING = 200
_FIRST_BUDGET = 4_000_000
"""About two seconds of enumerating."""
_LARGEST_BUDGET = 36_000_000
_SAMPLE_ATOMS = 250
_POPULATION = 400
_CASES_A_GENERATION = 12


class AttemptPlan(NamedTuple):
    goal: int
    number: int
    seed: int
    seconds: float


class Found(NamedTuple):
    """The best program of an attempt, and how many of all the examples it fails."""

    expr: Tree | None
    failures: float
    evaluations: int
    generation: int = 0

    @property
    def rank(self) -> tuple[float, int]:
        return self.failures, self.expr.size if self.expr else 0


def held_back(count: int) -> int:
    """How many examples an attempt does not search on. They choose between what it finds."""
    return max(int(count * _HELD_BACK) if count >= 20 else 0, count - _MOST_TRAINING)


def attempt(goal: Goal, plan: AttemptPlan) -> Found:
    deadline = time.monotonic() + plan.seconds
    round_, turn = divmod(plan.number, 4)
    rng = np.random.default_rng((plan.goal, plan.number, plan.seed))
    budget = min(_FIRST_BUDGET * 3 ** min(round_, 9), _LARGEST_BUDGET)
    one = _Attempt(goal, rng, deadline)
    if turn == 1 and round_ < 2 and (smaller := list(reductions(goal))):
        return one.through(smaller, budget)
    if turn == 0 and round_ < 4:
        return one.best(one.enumerated(budget))
    return one.evolved(_POPULATION * min(30 * (1 + round_), 150))


@attrs.define
class _Attempt:
    goal: Goal
    rng: np.random.Generator
    deadline: float
    evaluations: int = 0
    training: list[int] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        count = len(self.goal.rows)
        self.training = self.rng.permutation(count)[: count - held_back(count)].tolist()

    def best(self, exprs: Sequence[Tree] | Iterator[Tree]) -> Found:
        """The one that fails the fewest examples, held back or not, and then simplified."""
        goal, best = self.goal, Found(None, math.inf, 0)
        for expr in exprs:
            if best.failures or expr.size < best.rank[1]:
                most = None if best.expr is None else int(best.failures) + 1
                failures = sum(1 for _ in itertools.islice(goal.failures(expr), most))
                best = min(best, Found(expr, failures, 0), key=lambda found: found.rank)
        if best.expr is None:
            return best._replace(evaluations=self.evaluations)

        def keys(options: Sequence[Tree]) -> list[tuple[float, ...]]:
            if time.monotonic() > self.deadline + 1:
                return [(math.inf,)] * len(options)
            self.evaluations += len(options)
            counts = (
                len(list(itertools.islice(goal.failures(e), int(best.failures) + 1)))
                for e in options
            )
            return [(count, expr.size) for count, expr in zip(counts, options, strict=True)]

        primitives = goal.primitives
        expr = best.expr if best.failures else reduced(best.expr, primitives, keys)
        return Found(expr, best.failures, self.evaluations)

    def through(self, smaller: Sequence[Reduction], budget: int) -> Found:
        best = Found(None, math.inf, 0)
        for goal, rebuilt in smaller:
            if best.failures and time.monotonic() < self.deadline:
                inner = _Attempt(goal, self.rng, self.deadline)
                inner.training = list(range(len(goal.rows)))  # The whole goal will judge it.
                body = inner.best(inner.enumerated(budget if len(smaller) < 3 else budget // 2))
                self.evaluations += inner.evaluations
                found = self.best([rebuilt(body.expr)] if body.expr else [])
                best = min(best, found, key=lambda one: one.rank)
        return best._replace(evaluations=self.evaluations)

    def enumerated(self, budget: int) -> Iterator[Tree]:
        goal, sample = self.goal, self._sample()
        sampled = [goal.output.values[index] for index in sample]
        few = Deepening(goal.primitives, [goal.rows[index] for index in sample], budget)
        for count, found in enumerate(few):
            if found.node.type == goal.output.type and self._meets(found, sampled):
                yield found.expr
                if next(goal.failures(found.expr), None) is None:
                    self.evaluations += few.candidates
                    return
            if count % 64 == 0 and time.monotonic() > self.deadline:
                break
        self.evaluations += few.candidates
        if time.monotonic() < self.deadline:
            every = Deepening(
                goal.primitives, [goal.rows[index] for index in self.training], budget
            )
            expected = [goal.output.values[index] for index in self.training]
            yield from Combiner(few, sampled, every, expected, goal.output.type)
        terms = list(itertools.islice(itertools.chain(*few.banks[goal.output.type]), 3000))
        terms.sort(key=lambda term: -sum(a == b for a, b in zip(term.values, sampled, strict=True)))
        yield from (term.expr for term in terms[:20])

    def _meets(self, found: Behaviour, sampled: Sequence[object]) -> bool:
        if not self.goal.error.args[0]:
            return list(found.values) == sampled
        return not any(map(self.goal.error, found.values, sampled))

    def _sample(self) -> list[int]:
        """Short examples are quicker. Each output is taken in turn, so that rare ones are there."""
        goal = self.goal
        weights = {
            index: 1 + sum(1 for _ in atoms(goal.rows[index], True)) for index in self.training
        }
        groups: dict[str, list[int]] = {}
        for index in sorted(self.training, key=lambda i: (4 + weights[i]) * self.rng.random()):
            groups.setdefault(repr(goal.output.values[index]), []).append(index)
        turns = [
            i for i in itertools.chain(*itertools.zip_longest(*groups.values())) if i is not None
        ]
        fitting = sum(
            total <= _SAMPLE_ATOMS for total in itertools.accumulate(weights[i] for i in turns)
        )
        return turns[: min(max(fitting, 14), 100 if len(groups) <= 8 else 24)]

    def evolved(self, evaluations: int) -> Found:
        goal = self.goal
        seeds = list(
            dict.fromkeys(e for e in self.enumerated(_FIRST_BUDGET // 10) if e.size <= MAX_SIZE)
        )
        known = set(goal.primitives.grammar.constants)
        starts = [e for e in seeds if all(n in known for n in e.nodes if isinstance(n, Constant))]
        examples = [(goal.rows[index], goal.output.values[index]) for index in self.training]

        def failed(program: Candidate[..., object]) -> list[object]:
            indexes = itertools.islice(goal.failures(program.expr), 3)
            return [(goal.rows[index], goal.output.values[index]) for index in indexes]

        problem = Problem.from_examples(
            goal.primitives, examples, error=goal.error, counterexamples=failed
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No program was valid")
            result = evolve(
                problem,
                seed=int(self.rng.integers(2**32)),
                population=_POPULATION,
                evaluations=evaluations,
                seconds=max(self.deadline - time.monotonic(), 0.01),
                max_size=MAX_SIZE,
                initial=starts[: _POPULATION // 8],
                generation=RampedHalfAndHalf(1, 3),
                selection=Lexicase(),
                crossover_rate=0.3,
                case_rate=min(1.0, _CASES_A_GENERATION / len(examples)),
                workers=1,
            )
        if result.stopped == "interrupted":
            raise KeyboardInterrupt
        self.evaluations += result.evaluations
        top = result.archive.top[:5]
        return self.best([entry.expr for entry in top] + seeds[:5])._replace(
            generation=top[0].generation
        )
