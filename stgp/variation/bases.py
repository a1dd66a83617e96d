"""The base of each kind of stock operator, which lets it be called on single `Expr`s."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import cast

from stgp.compiler.buffers import Int32s, Random
from stgp.trees.nodes import Constant
from stgp.variation.encoding import ArrayOperator, OperatorTable
from stgp.variation.loops import breeding
from stgp.variation.loops.points import stock_point
from stgp.variation.loops.trees import FIRST, SECOND
from stgp.variation.protocols import Rng, Tree
from stgp.variation.space import Space
from stgp.variation.workspace import Registers


@contextlib.contextmanager
def _holding(
    operator: ArrayOperator, parents: Sequence[Tree], space: Space, rng: Rng
) -> Iterator[tuple[Registers, int]]:
    """Registers with some parents in them, and the operator's offset."""
    table = OperatorTable()
    offset, largest = table.add_stock(operator), max((len(p.nodes) for p in parents), default=0)
    has_constants = any(Constant in map(type, parent.nodes) for parent in parents)
    with Registers.opened(space, table, rng, largest, has_constants) as registers:
        for number, parent in zip((FIRST, SECOND), parents, strict=False):
            registers[number] = parent
        yield registers, offset


class ArrayGenerator(ArrayOperator):
    def __call__(self, space: Space, rng: Rng) -> Tree:
        with _holding(self, (), space.inhabited(), rng) as (registers, offset):
            slot = registers.tables.slot_number(space.slot)
            registers.tables.describe_symbols()
            breeding.generate_one(registers.record, offset, slot)
            return registers[FIRST]


class ArrayMutation(ArrayOperator):
    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        with _holding(self, [expr], space.inhabited(), rng) as (registers, offset):
            return registers[FIRST] if breeding.mutate_one(registers.record, offset) else expr


class ArrayCrossover(ArrayOperator):
    def __call__(self, mother: Tree, father: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        with _holding(self, [mother, father], space, rng) as (registers, offset):
            count = breeding.cross_one(registers.record, offset)
            return tuple(registers[number] for number in (FIRST, SECOND)[:count])


class ArrayPoints(ArrayOperator):
    def __call__(self, expr: Tree, fits: Callable[[int], bool] | None, rng: Rng) -> int | None:
        opcode, functions = self.encode(OperatorTable())
        nodes, size = cast(Int32s, expr.depths + b"\0"), len(expr.nodes)
        found = stock_point(
            int(opcode), functions, nodes, 0, size, cast(Random, rng), fits or (lambda at: True)
        )
        return None if found < 0 else found
