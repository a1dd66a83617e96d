"""Python's side of variation: setting up a workspace, and running users' operators for routines.

This is the one adapter between `Expr` and the flat arrays. A routine calls it for an operator that
is not one of stgp's, so such an operator slows only the children that it makes.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

import numpy as np

from stgp.aliases import Rng
from stgp.errors import StgpError, TypeMismatchError, brief
from stgp.population.forest import NO_VALUES, decoded
from stgp.population.symbols import DEPTH_MASK
from stgp.population.tables import GrammarTables
from stgp.trees.constants import Ephemeral, Grid
from stgp.trees.expr import Expr, Tree
from stgp.trees.nodes import Node, mismatch_message
from stgp.variation.encoding import OperatorTable
from stgp.variation.loops.points import MASK_OFFSET
from stgp.variation.loops.trees import REGISTERS, Workspace, register
from stgp.variation.space import Space

_SOURCE = "A program that an operator made"


class Registers:
    """A `Workspace`, with its trees as `Expr`s and the callbacks that its routines make."""

    def __init__(self) -> None:
        self._setup: tuple[object, ...] = ()
        self.record = Workspace(
            stride=0,
            draw_constant=self._draw_constant,
            user_generator=self._user_generator,
            user_mutation=self._user_mutation,
            user_crossover=self._user_crossover,
            user_points=self._user_points,
        )

    @staticmethod
    @contextlib.contextmanager
    def opened(
        space: Space, operators: OperatorTable, rng: Rng, largest: int, has_values: bool
    ) -> Iterator[Registers]:
        """Registers for some operators in a space. `largest` is the size of the largest parent."""
        registers = _idle.pop() if _idle else Registers()
        with GrammarTables.of(space.grammar) as tables:
            registers._open(tables, space, operators, rng, largest, has_values)
            yield registers
        registers._keep_alive = []
        _idle.append(registers)

    def _open(
        self,
        tables: GrammarTables,
        space: Space,
        operators: OperatorTable,
        rng: Rng,
        largest: int,
        has_values: bool,
    ) -> None:
        self.tables, self._space, self._user_operators, self._rng = (
            tables,
            space,
            operators.user_operators,
            rng,
        )
        self._keep_alive: list[object] = []
        """New constants and trees. `Symbols` holds them weakly, and no forest holds them yet."""
        self._extra_children: list[Tree] = []
        """Children of a user's crossover beyond the first two, which the next calls return."""
        self._approved: set[Node] = set()
        if (stride := max(largest, space.max_size) + 2) > self.record.stride:
            self._nodes = np.zeros(REGISTERS * stride, np.int32)
            self._values = np.zeros(REGISTERS * stride)
            self._scratch = np.zeros(MASK_OFFSET + stride, np.int32)
            self.record.assign(
                stride=stride, nodes=self._nodes, values=self._values, scratch=self._scratch
            )
        root = tables.slot_number(space.grammar.start)
        has_values = has_values or tables.symbols.has_ephemerals
        # Most uses are like the last, and comparing is quicker than assigning.
        setup = tables, operators, root, space.max_depth, space.max_size, has_values
        if setup != self._setup:
            self._setup = ()
            self.record.assign(
                tables=tables.record,
                operators=operators.numbers,
                root=root,
                max_depth=space.max_depth,
                max_size=space.max_size,
                has_values=has_values,
            )
            self._setup = setup
        self.record.assign(rng=rng)
        tables.describe_symbols()

    def __getitem__(self, number: int) -> Tree:
        return self._read(register(self.record, number))

    def __setitem__(self, number: int, expr: Tree) -> None:
        self._write(register(self.record, number), expr)

    def _read(self, tree: int) -> Tree:
        span = slice(tree, tree + self.record.nodes[tree - 1])
        values = self._values[span] if self.record.has_values else NO_VALUES
        return decoded(self.tables.symbols, self._nodes[span], values)

    def _write(self, tree: int, expr: Tree) -> None:
        symbols, size = self.tables.symbols, len(expr.nodes)
        nodes, values = zip(*map(symbols.encode, expr.nodes), strict=True)
        self._nodes[tree - 1 : tree + size + 1] = [size, *map(int.__or__, nodes, expr.depths), 0]
        if self.record.has_values:
            self._values[tree : tree + size] = values
        if symbols.has_objects:
            self._keep_alive.append(expr)
        self.tables.describe_symbols()

    def _draw_constant(self, at: int, symbol: int, index: int) -> int:
        source = self.tables.symbols.items[symbol]
        assert isinstance(source, Ephemeral)
        if isinstance(source.values, Grid) and index >= 0:
            constant = source.node_for(source.values.at(index))
        else:
            constant = source.draw(self._rng)
        self._keep_alive.append(constant)
        node, self._values[at] = self.tables.symbols.encode(constant)
        self._nodes[at] = node | self.record.nodes[at] & DEPTH_MASK
        self.tables.describe_symbols()
        return 0

    def _user_generator(self, operator: int, tree: int, slot: int, depth: int, size: int) -> int:
        space = Space(self._space.grammar, self.tables.slots[slot], depth, size)
        made = self._user_operators[operator](space, self._rng)
        if space.slot is space.grammar.start:
            space.check_quickly(made, _SOURCE, self._approved)
        else:
            _check_subtree(made, space)
        self._write(tree, made)
        return 0

    def _user_mutation(self, operator: int, tree: int) -> int:
        parent = self._read(tree)
        if (child := self._user_operators[operator](parent, self._space, self._rng)) is parent:
            return 0
        self._space.check_quickly(child, _SOURCE, self._approved)
        self._write(tree, child)
        return 1

    def _user_crossover(self, operator: int, mother: int, father: int) -> int:
        if not self._extra_children:
            given = self._user_operators[operator](
                self._read(mother), self._read(father), self._space, self._rng
            )
            self._extra_children = _require_children(given)
        children, self._extra_children = self._extra_children[:2], self._extra_children[2:]
        for tree, child in zip((mother, father), children, strict=False):
            self._space.check_quickly(child, _SOURCE, self._approved)
            self._write(tree, child)
        return len(children)

    def _user_points(self, operator: int, tree: int, has_mask: int) -> int:
        expr = self._read(tree)
        passes = (self._scratch[MASK_OFFSET : MASK_OFFSET + expr.size] != 0).tolist()
        given = self._user_operators[operator](
            expr, passes.__getitem__ if has_mask else None, self._rng
        )
        if given is None:
            return -1
        if not isinstance(given, int | np.integer) or not 0 <= given < expr.size:
            raise StgpError(f"`points` must give a position below {expr.size}, not {brief(given)}.")
        return tree + int(given) if not has_mask or passes[given] else -1


_idle: list[Registers] = []
"""Registers that are not in use. A user's operator may call a stock one, which needs others."""


def _require_children(given: Iterable[Tree]) -> list[Tree]:
    if not isinstance(given, Iterable):
        raise StgpError(f"The crossover must give a tuple or list of trees, not {brief(given)}.")
    if not (children := list(given)):
        raise StgpError("The crossover gave no children; it must give at least one.")
    return children


def _check_subtree(made: Tree, space: Space) -> None:
    source, slot = "A subtree that an operator made", space.slot
    if not isinstance(made, Expr):
        raise StgpError(f"{source} is {brief(made)}, which is not a tree.")
    if not slot.accepts(made.node):
        raise TypeMismatchError(mismatch_message("a new subtree", slot.type, made.node))
    if not slot.fits_subtree(made, 0, made.size):
        raise TypeMismatchError(f"{made} refers to what its position cannot see.")
    space.grammar.check_members(made, slot.scope)
    space.grammar.check_constants(made)
    space.check_limits(made, source)
