"""The lambdas that a bank's calls take. Bodies come from a bank for each list of parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from stgp.enumeration.catalogue import is_bound_variable
from stgp.enumeration.deadline import Deadline
from stgp.enumeration.level import CallGroup
from stgp.enumeration.operands import BySize, Operands
from stgp.enumeration.table import InputRow
from stgp.enumeration.trees import NO_CHILD, Candidates, Ids, TreeStore
from stgp.population.symbols import DEPTH_BITS
from stgp.trees.nodes import Lambda, Node
from stgp.types.terms import FunctionType, Type, members

_MAX_REQUIRED_PARAMETERS = 2
"""A body that is merged with others must read all its parameters, or this many."""


class Bodies(Protocol):
    """The part of `Bank` that is needed here. Importing `Bank` itself would be circular."""

    inputs: Sequence[InputRow]
    size: int
    candidates: int
    is_full: bool

    @property
    def is_finished(self) -> bool: ...
    @property
    def has_side_effects(self) -> bool: ...
    @property
    def largest(self) -> int: ...
    def grow(self, candidates: int | None = None, deadline: Deadline = ...) -> bool: ...
    def of_size(self, slot: Type, size: int) -> Ids: ...


class Lambdas:
    """Adds lambdas of each size to a bank's operands, when a call first has room for them."""

    def __init__(
        self, trees: TreeStore, groups: Sequence[CallGroup], cost: Callable[[Node], int]
    ) -> None:
        self._trees, self._cost = trees, cost
        self._groups = [group for group in groups if any(map(_function_types, group.params))]
        self._bodies: dict[tuple[Type, ...], Bodies] = {}
        self._largest_added: dict[tuple[Type, FunctionType], int] = {}
        """The size of the largest bodies that each slot has been given."""

    @property
    def has_side_effects(self) -> bool:
        return any(bodies.has_side_effects for bodies in self._bodies.values())

    @property
    def largest(self) -> float:
        """The size of the largest lambda, or infinity while a bank of bodies is still growing."""
        if not all(bodies.is_finished for bodies in self._bodies.values()):
            return math.inf
        types = (t for g in self._groups for slot in g.params for t in _function_types(slot))
        cost = max((self._cost(Lambda.of(type_)) for type_ in types), default=0)
        return cost + max((bodies.largest for bodies in self._bodies.values()), default=1)

    def prepare(
        self,
        size: int,
        operands: Operands,
        new_bodies: Callable[[tuple[Type, ...]], Bodies | None],
    ) -> Bodies | None:
        """Add to `operands` the lambdas that programs of some size could hold.

        Returns a bank of bodies that must grow first, after which this is to be called again; or
        `None` when all the lambdas have been added.
        """
        for group in self._groups:
            min_sizes = [
                1 if _function_types(slot) else min(operands.programs[slot], default=size)
                for slot in group.params
            ]
            room_for_lambda = size - group.cost - sum(min_sizes) + 1
            for slot in group.params:
                for type_ in _function_types(slot):
                    max_body_size, binds = (
                        room_for_lambda - self._cost(Lambda.of(type_)),
                        type_.args[:-1],
                    )
                    if (
                        max_body_size > 0
                        and binds not in self._bodies
                        and (new := new_bodies(binds)) is not None
                    ):
                        self._bodies[binds] = new
                    if (bodies := self._bodies.get(binds)) is None:
                        continue
                    if bodies.size < max_body_size and not bodies.is_finished:
                        return bodies
                    for body_size in range(
                        self._largest_added.get((slot, type_), 0) + 1, max_body_size + 1
                    ):
                        self._add(operands.programs[slot], type_, bodies, body_size)
                        self._largest_added[slot, type_] = body_size
        return None

    def _add(self, by_size: BySize, type_: FunctionType, bodies: Bodies, size: int) -> None:
        """Make a lambda of each body of some size, and add those to a slot's operands."""
        node, trees = Lambda.of(type_), self._trees
        ids = bodies.of_size(type_.args[-1], size)
        if bodies.inputs and len(ids):
            ids = ids[self._bound_variables(ids) >= min(len(node.binds), _MAX_REQUIRED_PARAMETERS)]
        if len(ids):
            children = np.full((len(ids), trees.width), NO_CHILD, np.int32)
            children[:, 0], size = ids, size + self._cost(node)
            new = Candidates(trees.catalogue.numbers([node]).repeat(len(ids)), children)
            by_size[size] = np.concatenate(
                [by_size.get(size, ids[:0]), trees.add(new, size, None, len(trees))]
            )
            trees.bytes_left -= len(ids) * (trees.bytes_per_program + ids.itemsize)

    def _bound_variables(self, ids: Ids) -> Ids:
        """How many different bound variables each program reads."""
        forest, counts = self._trees.forest(ids), np.zeros(len(ids), np.int32)
        symbols = forest.nodes >> DEPTH_BITS
        for number, symbol in enumerate(forest.symbols.items):
            if is_bound_variable(symbol):
                counts += np.logical_or.reduceat(symbols == number, forest.starts[:-1])
        return counts


def _function_types(slot: Type) -> list[FunctionType]:
    return [member for member in members(slot) if isinstance(member, FunctionType)]
