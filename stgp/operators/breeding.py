"""Breeding: how selection and variation make the children of a generation."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from stgp.errors import StgpError, brief
from stgp.operators.crossover import SubtreeCrossover
from stgp.operators.protocols import Crossover, Mutation, Rng, Tree
from stgp.operators.space import Space


@attrs.frozen
class Variation:
    """A run's operators, and how often each is used."""

    crossover: Crossover
    crossover_rate: float
    mutation: Mutation
    mutation_rate: float
    architecture: Mutation
    architecture_rate: float


Parents: TypeAlias = Callable[[int], list[Tree]]
"""Selects a number of parents."""

Breeding: TypeAlias = Callable[[Parents, int, Variation, Space, Rng], list[Tree]]


@attrs.frozen
class Exclusive:
    """Each child comes from one operator. The rates are shares, and the rest are copies."""

    def check(self, variation: Variation) -> None:
        total = variation.crossover_rate + variation.mutation_rate + variation.architecture_rate
        if total > 1 + 1e-9:
            raise StgpError(
                f"The operators' rates add up to {total:g}, but each child comes "
                "from only one. Lower them, or use `breeding=Pipeline()`."
            )

    def __call__(
        self, select: Parents, count: int, variation: Variation, space: Space, rng: Rng
    ) -> list[Tree]:
        # One offset for all the shares keeps each within a child of its rate, and fair on average.
        offset = rng.random()
        rates = variation.mutation_rate, variation.architecture_rate, variation.crossover_rate
        mutated, altered, varied = (
            min(count, int(total * count + offset)) for total in itertools.accumulate(rates)
        )
        parents, mutate = select(count + 1), variation.mutation
        pairs = _pairs(parents[altered : varied + 1], select)
        return [
            *_crossed(pairs, varied - altered, variation, space, rng),
            *[mutate(parent, space, rng) for parent in parents[:mutated]],
            *[variation.architecture(parent, space, rng) for parent in parents[mutated:altered]],
            *parents[varied + 1 :],
        ]


def _pairs(parents: list[Tree], select: Parents) -> Iterator[tuple[Tree, Tree]]:
    """Pairs without end. A crossover that gives one child needs a second helping."""
    while True:
        yield from zip(parents[::2], parents[1::2], strict=False)
        parents = select(len(parents) + 2)


def _crossed(
    pairs: Iterator[tuple[Tree, Tree]], count: int, variation: Variation, space: Space, rng: Rng
) -> list[Tree]:
    children: list[Tree] = []
    cross = _prepared(variation.crossover, space, rng)
    while len(children) < count:
        children += cross(*next(pairs))
    return children[:count]


def _prepared(
    crossover: Crossover, space: Space, rng: Rng
) -> Callable[[Tree, Tree], Sequence[Tree]]:
    if type(crossover) is not SubtreeCrossover:
        return lambda mother, father: require_children(crossover(mother, father, space, rng))
    # NumPy takes as long to draw one number as to draw fifty.
    uniforms = itertools.chain.from_iterable(iter(lambda: rng.random(256).tolist(), None))
    return crossover.prepared(space, rng, uniforms.__next__)


def require_children(given: Iterable[Tree]) -> list[Tree]:
    """What a user's crossover gave, which must be one or more children."""
    if not isinstance(given, Iterable):
        raise StgpError(f"The crossover must give a tuple or list of trees, not {brief(given)}.")
    if not (children := list(given)):
        raise StgpError("The crossover gave no children; it must give at least one.")
    return children


@attrs.frozen
class Pipeline:
    """Pairs cross with one probability, and each child then mutates with another."""

    def __call__(
        self, select: Parents, count: int, variation: Variation, space: Space, rng: Rng
    ) -> list[Tree]:
        children: list[Tree] = []
        pairs = _pairs(select(count + 1), select)
        cross = _prepared(variation.crossover, space, rng)
        for crosses in (rng.random(count) < variation.crossover_rate).tolist():
            if len(children) >= count:
                break
            pair = next(pairs)
            children += cross(*pair) if crosses else pair
        del children[count:]
        for change, rate in (
            (variation.mutation, variation.mutation_rate),
            (variation.architecture, variation.architecture_rate),
        ):
            for index in np.flatnonzero(rng.random(count) < rate).tolist():
                children[index] = change(children[index], space, rng)
        return children
