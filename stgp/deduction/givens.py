"""The arguments that are tried in a call whose other arguments are then deduced."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

from stgp.deduction.context import Context
from stgp.deduction.cost import cost
from stgp.deduction.goal import Goal
from stgp.deduction.index import Index
from stgp.deduction.language import Tree
from stgp.trees.nodes import Constant
from stgp.types.terms import Type

_MAX_IDLE_ROUNDS = 30


class Given:
    """A tree, and its value at each position of a sample. Most are dropped after one value."""

    def __init__(
        self, size: float, value: Callable[[int], object], tree: Tree | Callable[[], Tree]
    ) -> None:
        self.size, self.value, self._tree = size, value, tree
        self.is_suggested = not callable(tree) and type(tree.node) is Constant

    @staticmethod
    def of(tree: Tree, context: Context) -> Given:
        column = context.rows.column(tree)
        return Given(cost(tree), lambda position: column[context.sample[position]], tree)

    @property
    def tree(self) -> Tree:
        return self._tree() if callable(self._tree) else self._tree


def combinations(
    goal: Goal, slots: Sequence[Type], constants: Sequence[object] = ()
) -> Iterator[Sequence[Given] | None]:
    """An argument for each slot: any of some constants, and then the bank's programs.

    They come in order of the product of their ranks. `None` means that there are no more until the
    bank has grown.
    """
    if not slots:
        yield ()
        return
    context = goal.context
    language = context.rows.language
    leaves = [
        [Given.of(leaf, context) for v in constants if (leaf := language.constant(v, slot))]
        for slot in slots
    ]
    tried: set[tuple[int, ...]] = set()
    most, idle_rounds = 8, 0
    while idle_rounds < _MAX_IDLE_ROUNDS:
        indexes = [context.index(slot) for slot in slots]
        counts = [len(own) + len(more.programs) for own, more in zip(leaves, indexes, strict=True)]
        is_idle = True
        for ranks in _ranks(counts, most):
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
            most *= 2


def _ranks(counts: Sequence[int], most: int) -> Iterator[tuple[int, ...]]:
    """The tuples of indexes, each below its count, whose product from 1 is at most `most`."""
    if not counts:
        yield ()
        return
    for first in range(min(counts[0], most)):
        for rest in _ranks(counts[1:], most // (first + 1)):
            yield first, *rest


def _enumerated(context: Context, index: Index, place: int) -> Given:
    bank, id_ = context.bank, int(index.programs.ids[place])
    value, tree = functools.partial(context.value, id_), functools.partial(bank.expr, id_)
    return Given(int(index.sizes[place]), value, tree)
