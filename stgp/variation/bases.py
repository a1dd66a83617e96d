"""The base class of each kind of stock operator, which makes it callable on single `Expr`s."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, cast

from stgp.aliases import Rng
from stgp.compiler.buffers import Int32s, Random
from stgp.trees.expr import Expr, Tree
from stgp.trees.nodes import Constant
from stgp.variation.encoding import ArrayOperator, OperatorTable
from stgp.variation.loops import breeding
from stgp.variation.loops.points import stock_point
from stgp.variation.loops.trees import FIRST, SECOND
from stgp.variation.space import Space
from stgp.variation.workspace import Registers

T = TypeVar("T")


@contextlib.contextmanager
def _loaded(
    operator: ArrayOperator, parents: Sequence[Tree], space: Space, rng: Rng
) -> Iterator[tuple[Registers, int]]:
    """Yields registers with some parents loaded into them, and the operator's offset."""
    table = OperatorTable()
    offset, largest = table.add_stock(operator), max((len(p.nodes) for p in parents), default=0)
    has_constants = any(Constant in map(type, parent.nodes) for parent in parents)
    with Registers.opened(space, table, rng, largest, has_constants) as registers:
        for number, parent in zip((FIRST, SECOND), parents, strict=False):
            registers[number] = parent
        yield registers, offset


class ArrayGenerator(ArrayOperator):
    operator_kind = "generator"

    def __call__(self, space: Space[T], rng: Rng) -> Expr[T]:
        """A new random tree that lies in a space."""
        with _loaded(self, (), space.inhabited(), rng) as (registers, offset):
            slot = registers.tables.slot_number(space.slot)
            registers.tables.describe_symbols()
            breeding.generate_one(registers.record, offset, slot)
            return cast(Expr[T], registers[FIRST])


class ArrayMutation(ArrayOperator):
    operator_kind = "mutation"

    def __call__(self, expr: Expr[T], space: Space, rng: Rng) -> Expr[T]:
        """A changed program in the same space, or `expr` itself if nothing can change."""
        with _loaded(self, [expr], space.inhabited(), rng) as (registers, offset):
            has_changed = breeding.mutate_one(registers.record, offset)
            return cast(Expr[T], registers[FIRST]) if has_changed else expr


class ArrayCrossover(ArrayOperator):
    operator_kind = "crossover"

    def __call__(
        self, mother: Expr[T], father: Expr[T], space: Space, rng: Rng
    ) -> Sequence[Expr[T]]:
        """One or two children of two programs, in the same space."""
        with _loaded(self, [mother, father], space, rng) as (registers, offset):
            count = breeding.cross_one(registers.record, offset)
            return tuple(cast(Expr[T], registers[number]) for number in (FIRST, SECOND)[:count])


class ArrayPoints(ArrayOperator):
    operator_kind = "choice of points"

    def __call__(self, expr: Tree, fits: Callable[[int], bool] | None, rng: Rng) -> int | None:
        """A position of a tree that passes the test `fits`, or `None` if there is none."""
        opcode, functions = self.encode(OperatorTable())
        nodes, size = cast(Int32s, expr.depths + b"\0"), len(expr.nodes)
        found = stock_point(
            int(opcode), functions, nodes, 0, size, cast(Random, rng), fits or (lambda at: True)
        )
        return None if found < 0 else found
