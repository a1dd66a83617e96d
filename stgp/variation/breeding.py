"""Breeding: how selection and variation make the children of a generation."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Callable
from typing import ClassVar, TypeAlias, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes, Rng
from stgp.errors import StgpError
from stgp.population.forest import NO_VALUES, Forest
from stgp.trees.expr import Tree
from stgp.variation.bases import ArrayCrossover, ArrayGenerator, ArrayMutation
from stgp.variation.encoding import OperatorTable
from stgp.variation.generation import RampedHalfAndHalf
from stgp.variation.loops.breeding import ALTER, CROSS, MUTATE, PlanOperators, breed
from stgp.variation.protocols import Crossover, Generator, Mutation, OperatorKind
from stgp.variation.space import Space
from stgp.variation.workspace import Registers

T = TypeVar("T", bound=np.generic)

Plan: TypeAlias = NDArray[np.uint8]
"""For each child, the flags of the operators that make it."""

Parents: TypeAlias = Callable[[int], list[Tree]]
"""Selects a number of parents."""

_EXPECTED_TREE_SIZE = 64
_PYTHON_SECONDS_PER_CHILD = 1e-4
"""An estimate, by which `breed` decides whether compiling it is worth the time."""


@attrs.frozen
class Variation:
    """A run's operators and how often each is used, as a breeding scheme receives them.

    Attributes:
        crossover, mutation, architecture: The settings of those names.
        crossover_rate, mutation_rate, architecture_rate: Their rates, with defaults filled in.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> def mutate_twice(select, count, variation, space, rng):
        ...     mutate = variation.mutation
        ...     return [mutate(mutate(each, space, rng), space, rng) for each in select(count)]
        >>> stgp.evolve(problem, breeding=mutate_twice, seed=1, population=10).solved
        True
    """

    crossover: Crossover
    crossover_rate: float
    mutation: Mutation
    mutation_rate: float
    architecture: Mutation
    architecture_rate: float


Breeding: TypeAlias = Callable[[Parents, int, Variation, Space, Rng], list[Tree]]


class Breeder:
    """Makes children by a plan, from the trees of one space."""

    def __init__(self, space: Space, variation: Variation, generation: Generator) -> None:
        self.space, self.variation = space, variation
        self._operators = table = OperatorTable()
        self._plan_operators = PlanOperators(
            crossover=table.add(variation.crossover, ArrayCrossover),
            mutation=table.add(variation.mutation, ArrayMutation),
            architecture=table.add(variation.architecture, ArrayMutation),
            generation=table.add(generation, ArrayGenerator),
        )

    def __call__(self, plan: Plan, forest: Forest, parents: Indexes, rng: Rng) -> Forest:
        """A child for each item of a plan. `parents` index the forest, and has one item more."""
        count, done = len(plan), 0
        size = len(forest.nodes) / len(forest) if len(forest) else _EXPECTED_TREE_SIZE
        largest, has_values = forest.largest, len(forest.values) > 0
        nodes, values, starts = np.empty(0, np.int32), NO_VALUES, np.zeros(count + 1, np.int64)
        with Registers.opened(self.space, self._operators, rng, largest, has_values) as registers:
            workspace, given = registers.record, (forest.nodes, forest.values, forest.starts)
            while done < count:  # `breed` returns early if the arrays may be too short.
                used = int(starts[done])
                capacity = used + int(1.25 * size * (count - done)) + 16 * workspace.stride
                nodes = _extended(nodes[:used], capacity)
                values = _extended(values[:used], capacity) if workspace.has_values else values
                args = plan, parents, done, count, *given, nodes, values, starts, capacity
                seconds = (count - done) * _PYTHON_SECONDS_PER_CHILD
                done = breed(workspace, self._plan_operators, *args, python_seconds=seconds)
                size = starts[done] / done
            return Forest(forest.symbols, nodes[: starts[-1]], starts, values[: starts[-1]])


def _extended(items: NDArray[T], capacity: int) -> NDArray[T]:
    """A longer copy. Memory is committed only when written, so spare capacity costs little."""
    array = np.empty(capacity, items.dtype)
    array[: len(items)] = items
    return array


class PlannedBreeding(abc.ABC):
    """A breeding scheme that decides in advance which operators make each child."""

    operator_kind: ClassVar[OperatorKind] = "breeding scheme"

    @abc.abstractmethod
    def plan(self, count: int, variation: Variation, rng: Rng) -> Plan:
        """For stgp's own use: which operators make each child.

        Children of crossover come in pairs, each of which starts at an even index.
        """

    def __call__(
        self, select: Parents, count: int, variation: Variation, space: Space, rng: Rng
    ) -> list[Tree]:
        """`count` children of the parents that `select` gives."""
        breeder = Breeder(space, variation, RampedHalfAndHalf())
        parents = Forest.of(space.grammar, select(count + 1))
        order = np.arange(count + 1) % len(parents)
        return list(breeder(self.plan(count, variation, rng), parents, order, rng))


@attrs.frozen
class Exclusive(PlannedBreeding):
    """The default breeding: each child comes from one operator.

    The rates are shares, so they may add up to at most 1. The other children are copies.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> rates = {"crossover_rate": 0.8, "mutation_rate": 0.1}  # The last tenth are copies.
        >>> breeding = operators.Exclusive()
        >>> stgp.evolve(problem, breeding=breeding, **rates, seed=1, population=50).solved
        True
    """

    def check(self, variation: Variation) -> None:
        """For stgp's own use: refuse rates that add up to more than 1."""
        total = variation.crossover_rate + variation.mutation_rate + variation.architecture_rate
        if total > 1 + 1e-9:
            raise StgpError(
                f"The operators' rates add up to {total:g}, but each child comes "
                "from only one. Lower them, or use `breeding=Pipeline()`."
            )

    def plan(self, count: int, variation: Variation, rng: Rng) -> Plan:
        # Stochastic universal sampling: each count is within 1 of its rate, and right on average.
        offset, plan = rng.random(), np.zeros(count, np.uint8)
        rates = variation.crossover_rate, variation.mutation_rate, variation.architecture_rate
        crossed, mutated, altered = (int(r * count + offset) for r in itertools.accumulate(rates))
        plan[:crossed], plan[crossed:mutated], plan[mutated:altered] = CROSS, MUTATE, ALTER
        return plan


@attrs.frozen
class Pipeline(PlannedBreeding):
    """Breeding in which pairs cross with one probability, and each child mutates with another.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> rates = {"crossover_rate": 0.9, "mutation_rate": 0.3}  # A child may have both.
        >>> breeding = operators.Pipeline()
        >>> stgp.evolve(problem, breeding=breeding, **rates, seed=1, population=50).solved
        True
    """

    def plan(self, count: int, variation: Variation, rng: Rng) -> Plan:
        crosses = rng.random((count + 1) // 2) < variation.crossover_rate
        plan = crosses.view(np.uint8).repeat(2)[:count] * np.uint8(CROSS)
        for flag, rate in (MUTATE, variation.mutation_rate), (ALTER, variation.architecture_rate):
            if rate:
                plan[rng.random(count) < rate] += flag
        return plan
