"""The arguments that are tried in a call whose other arguments are then deduced."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

from stgp.deduction.context import GoalContext
from stgp.deduction.cost import cost
from stgp.deduction.goal import Goal
from stgp.deduction.index import OutputIndex
from stgp.trees.expr import Tree
from stgp.trees.nodes import Constant
from stgp.types.terms import Type

_MAX_IDLE_ROUNDS = 30


class GivenArgument:
    """An argument that is passed to an inverse: a tree, and its values on a sample.

    Most are rejected on their first value, so both are computed on demand.

    Attributes:
        size: About how many nodes the tree has.
        value: Returns its value at a position of the sample.
        is_suggested: Whether it is a constant that the outputs suggested.
    """

    def __init__(
        self, size: float, value: Callable[[int], object], tree: Tree | Callable[[], Tree]
    ) -> None:
        self.size, self.value, self._tree = size, value, tree
        self.is_suggested = not callable(tree) and type(tree.node) is Constant

    @staticmethod
    def of(tree: Tree, context: GoalContext) -> GivenArgument:
        column = context.rows.column(tree)
        return GivenArgument(cost(tree), lambda position: column[context.sample[position]], tree)

    @property
    def tree(self) -> Tree:
        return self._tree() if callable(self._tree) else self._tree


def combinations(
    goal: Goal, slots: Sequence[Type], constants: Sequence[object] = ()
) -> Iterator[Sequence[GivenArgument] | None]:
    """Yield each choice of an argument for every slot, from `constants` and then the bank.

    Choices come in order of the product of their ranks. `None` is yielded when there are no more
    until the bank has grown.
    """
    if not slots:
        yield ()
        return
    context = goal.context
    language = context.rows.language
    leaves = [
        [GivenArgument.of(leaf, context) for v in constants if (leaf := language.constant(v, slot))]
        for slot in slots
    ]
    tried: set[tuple[int, ...]] = set()
    max_product, idle_rounds = 8, 0
    while idle_rounds < _MAX_IDLE_ROUNDS:
        indexes = [context.index(slot) for slot in slots]
        counts = [len(own) + len(more.programs) for own, more in zip(leaves, indexes, strict=True)]
        is_idle = True
        for ranks in _ranks(counts, max_product):
            if ranks not in tried:
                tried.add(ranks)
                is_idle = False
                yield [
                    own[rank] if rank < len(own) else _enumerated(context, more, rank - len(own))
                    for rank, own, more in zip(ranks, leaves, indexes, strict=True)
                ]
        if is_idle:
            idle_rounds += 1
            yield None
        else:
            max_product *= 2


def _ranks(counts: Sequence[int], max_product: int) -> Iterator[tuple[int, ...]]:
    """Each tuple of ranks below `counts` whose product of `rank + 1` is at most `max_product`."""
    if not counts:
        yield ()
        return
    for first in range(min(counts[0], max_product)):
        for rest in _ranks(counts[1:], max_product // (first + 1)):
            yield first, *rest


def _enumerated(context: GoalContext, index: OutputIndex, rank: int) -> GivenArgument:
    bank, id_ = context.bank, int(index.programs.ids[rank])
    value, tree = functools.partial(context.value, id_), functools.partial(bank.expr, id_)
    return GivenArgument(int(index.sizes[rank]), value, tree)
