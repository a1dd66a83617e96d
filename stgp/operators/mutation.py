"""Mutations. Each keeps types and limits, and returns the program itself if it cannot apply."""

import bisect
import itertools
from collections.abc import Sequence

import attrs

from stgp.errors import StgpError, brief, require_positive
from stgp.grammar.choice import Choice
from stgp.operators.generation import RampedHalfAndHalf, smallest
from stgp.operators.points import RandomPoint, pick
from stgp.operators.protocols import Generator, Mutation, Points, Rng, Tree
from stgp.operators.space import Space, graft
from stgp.trees.constants import Ephemeral
from stgp.trees.depths import children_of, end_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Constant, Node

_UNIFORM = RandomPoint()


@attrs.frozen
class SubtreeMutation:
    """A new random subtree in place of one."""

    generate: Generator = RampedHalfAndHalf(0, 3)
    points: Points = _UNIFORM

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        position = self.points(expr, None, rng) or 0
        depths, slot = expr.depths, space.grammar.slot_at(expr, position)
        end = end_of(depths, position)
        depth, size = (
            space.max_depth - depths[position],
            space.max_size - len(depths) + end - position,
        )
        if slot.least_size(depth) > size:
            return expr  # Inside a lambda, the tables may not know how small the subtree can be.
        subtree = self.generate(Space(space.grammar, slot, depth, size), rng)
        if not slot.takes(subtree, 0, len(subtree.nodes)):
            return space.replace(expr, position, subtree)  # Which says what is wrong with it.
        return graft(expr, position, end, subtree, 0, len(subtree.nodes))


@attrs.frozen
class PointMutation:
    """Another primitive or leaf that fits the same slot and takes the same arguments."""

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        nodes = expr.nodes

        def others(position: int) -> Choice:
            children = children_of(expr.depths, position) if nodes[position].params else ()
            slot = space.grammar.slot_at(expr, position)
            return slot.stand_ins(nodes[position], [nodes[child] for child in children])

        position = _UNIFORM(expr, lambda at: others(at).total > 0, rng)
        if position is None:
            return expr
        symbol = others(position).pick(rng.random())
        return _with_node(
            expr, position, symbol.draw(rng) if isinstance(symbol, Ephemeral) else symbol
        )


@attrs.frozen
class ConstantMutation:
    """An ephemeral constant moves within its range, more often a little than a lot."""

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        if not space.grammar.vocabulary.ephemerals:
            return expr
        found = [(at, node) for at, node in enumerate(expr.nodes) if isinstance(node, Constant)]
        while found:
            position, node = found.pop(int(rng.random() * len(found)))
            if source := space.grammar.source_of(node):
                moved = source.near(node, rng)
                if space.grammar.slot_at(expr, position).accepts(moved):
                    return _with_node(expr, position, moved)
        return expr


@attrs.frozen
class ShrinkMutation:
    """A branch becomes a leaf, or the smallest tree of its type."""

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        def can_shrink(position: int) -> bool:
            if not expr.nodes[position].params:
                return False
            slot = space.grammar.slot_at(expr, position)
            least = slot.least_size(space.max_depth - expr.depths[position])
            return least < end_of(expr.depths, position) - position

        position = _UNIFORM(expr, can_shrink, rng)
        if position is None:
            return expr
        return space.replace(expr, position, smallest(space.at(expr, position), rng))


@attrs.frozen
class HoistMutation:
    """A subtree rises to take the place of a branch that holds it."""

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        def heirs(position: int) -> list[int]:
            if not expr.nodes[position].params:
                return []
            slot = space.grammar.slot_at(expr, position)
            inside = range(position + 1, end_of(expr.depths, position))
            return [at for at in inside if slot.takes(expr, at, end_of(expr.depths, at))]

        position = _UNIFORM(expr, lambda at: bool(heirs(at)), rng)
        if position is None:
            return expr
        found = heirs(position)
        return space.replace(expr, position, expr.subtree(pick(found, rng)))


@attrs.frozen
class InsertMutation:
    """A new primitive goes above a subtree. Its other arguments are as small as they can be."""

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        for _ in range(16):
            position = int(rng.random() * len(expr.nodes))
            place, subtree = space.at(expr, position), expr.subtree(position)
            functions = place.slot.functions(place.max_depth, place.max_size)
            if not functions.total or place.max_depth in subtree.depths:
                continue
            node = functions.pick(rng.random())
            assert isinstance(node, Node)
            slots = place.slot.under(node)
            homes = [
                index for index, slot in enumerate(slots) if slot.takes(subtree, 0, subtree.size)
            ]
            if not homes:
                continue
            others = (slot.least_size(place.max_depth - 1) for slot in slots)
            if sum(others) >= place.max_size:
                continue
            home = pick(homes, rng)
            children = [
                subtree
                if index == home
                else smallest(Space(space.grammar, slot, place.max_depth - 1, place.max_size), rng)
                for index, slot in enumerate(slots)
            ]
            if (grown := Expr.of(node, children)) in place:
                return space.replace(expr, position, grown)
        return expr


@attrs.frozen(init=False)
class OneOf:
    """One of several mutations, by weight. If it changes nothing, the others are tried in turn."""

    mutations: tuple[Mutation, ...]
    weights: tuple[float, ...]
    _cumulative: tuple[float, ...] = attrs.field(repr=False)

    def __init__(self, *mutations: Mutation, weights: Sequence[float] | None = None) -> None:
        weights = tuple([1.0] * len(mutations) if weights is None else weights)
        if not mutations or len(weights) != len(mutations) or not all(map(callable, mutations)):
            raise StgpError(f"OneOf takes mutations and as many weights, not {brief(mutations)}.")
        for weight in weights:
            require_positive("A weight of OneOf", weight)
        self.__attrs_init__(mutations, weights, tuple(itertools.accumulate(weights)))

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        first = bisect.bisect(self._cumulative, rng.random() * self._cumulative[-1])
        for index in range(first - len(self.mutations), first):
            if (changed := self.mutations[index](expr, space, rng)) is not expr:
                return changed
        return expr


def _with_node(expr: Tree, position: int, node: Node) -> Tree:
    return Expr((*expr.nodes[:position], node, *expr.nodes[position + 1 :]), expr.depths)
