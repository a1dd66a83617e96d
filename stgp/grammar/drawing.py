"""Random trees. The tables say what can be completed, so nothing here can dead-end."""

from typing import Protocol

import numpy as np

from stgp.grammar.slots import Slot
from stgp.trees.constants import Ephemeral
from stgp.trees.expr import Expr
from stgp.trees.nodes import Definitions, Lambda, Node

_Flat = tuple[list[Node], list[int]]


class Room(Protocol):
    """A slot, and limits that leave some tree for it."""

    @property
    def slot(self) -> Slot: ...
    @property
    def max_depth(self) -> int: ...
    @property
    def max_size(self) -> int: ...


def draw(
    room: Room, depth: int, leaves: float | None, rng: np.random.Generator, branch: bool = False
) -> Expr[object]:
    """A tree of about a depth, in which a node is a leaf with the chance `leaves`, where it can be.

    Without `leaves`, that chance is their share of the weights. With `branch`, the root is no leaf.
    Lambdas and definitions are only frames, and do not use up the depth that is aimed at.
    """
    uniform, deepest = rng.random, room.max_depth

    def fill(slot: Slot, level: int, aim: int, size: int, chance: float | None) -> _Flat:
        ends, functions = slot.leaves, slot.functions(aim - level, size)
        if not functions.total:
            choice = ends
        elif not ends.total:
            choice = functions
        else:
            share = ends.total / (ends.total + functions.total) if chance is None else chance
            choice = ends if uniform() < share else functions
        symbol = choice.pick(uniform()) if len(choice.symbols) > 1 else choice.symbols[0]
        if isinstance(symbol, Ephemeral):
            return [symbol.draw(rng)], [level]
        nodes, depths = [symbol], [level]
        if choice is ends:
            return nodes, depths
        if type(symbol) is Lambda or type(symbol) is Definitions:
            aim, chance = min(aim + 1, deepest), 0.0
        else:
            chance = leaves
        # Each child may use all that its siblings do not need. Any of them may go first, so that
        # a tight size favours no side. Only the branches of a program share alike.
        slots = slot.under(symbol)
        if len(slots) == 1:
            below = fill(slots[0], level + 1, aim, size - 1, chance)
            return nodes + below[0], depths + below[1]
        needs = [int(child.least_size(aim - level - 1)) for child in slots]
        spare = size - 1 - sum(needs)
        most = spare // len(slots) if type(symbol) is Definitions else spare
        first = int(uniform() * len(slots))
        parts = []
        for index in range(first - len(slots), first):
            part = fill(slots[index], level + 1, aim, needs[index] + min(spare, most), chance)
            parts.append(part)
            spare -= len(part[0]) - needs[index]
        for index in range(-first, len(slots) - first):
            nodes += parts[index][0]
            depths += parts[index][1]
        return nodes, depths

    depth = min(depth, deepest)
    while room.slot.least_size(depth) > room.max_size and depth < deepest:
        depth += 1
    nodes, depths = fill(room.slot, 0, depth, room.max_size, 0.0 if branch else leaves)
    return Expr(tuple(nodes), bytes(depths))
