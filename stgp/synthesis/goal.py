"""One output to be reached from some inputs, and the primitive set that suits it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from stgp import library
from stgp.errors import StepLimitError
from stgp.fitness.distances import distance
from stgp.interpreters.semantics import is_fault
from stgp.primitive_set import PrimitiveSet
from stgp.synthesis.constants import atoms, constants_for
from stgp.synthesis.examples import Column
from stgp.trees.constants import constant
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Lambda, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.signature import signature
from stgp.types.terms import BOOL, FLOAT, INT, FunctionType, Instance, Type, annotation, walk

STR = Instance(str)

# A solution computes what it shows, so no operator is protected. Others only repeat what is here.
_LEFT_OUT: tuple[AnyPrimitive, ...] = (
    *(*library.PROTECTED, *library.TRIGONOMETRY, library.plain_exp, library.plain_log),
    *(library.nand, library.nor, library.xor, library.if_less, library.empty),
)
_OFFERED: tuple[AnyPrimitive, ...] = (*library.ALL, library.plain_div, library.plain_sqrt)
PRIMITIVES = [primitive for primitive in _OFFERED if primitive not in _LEFT_OUT]
_MOST_ITEMS = 400


def list_of(item: Type) -> Type:
    return Instance(list, (item,))


def gap(tolerance: float, output: Any, expected: Any) -> float:
    """Floats in examples have been through text, so they match within a tolerance."""
    if output == expected:
        return 0.0
    if type(expected) is float:
        apart = abs(output - expected)
        return 0.0 if apart <= max(tolerance, 1e-12 * abs(expected)) else float(apart)
    if type(expected) is list and tolerance and len(output) == len(expected):
        return sum(map(functools.partial(gap, tolerance), output, expected))
    return distance(output, expected)


@attrs.frozen(eq=False, slots=False)
class Goal:
    inputs: tuple[Column, ...]
    output: Column

    def __getstate__(self) -> dict[str, object]:
        return {"inputs": self.inputs, "output": self.output}

    @functools.cached_property
    def rows(self) -> list[tuple[object, ...]]:
        return list(zip(*(column.values for column in self.inputs), strict=True))

    @functools.cached_property
    def error(self) -> functools.partial[float]:
        """Outputs that were plainly rounded, to three decimals or more, are matched that far."""
        floats = [value for value in atoms(self.output.values) if type(value) is float]
        decimals = next((d for d in range(13) if all(round(v, d) == v for v in floats)), 0)
        tolerance = max(0.501 * 10.0**-decimals * (decimals >= 3), 1e-9)
        return functools.partial(gap, tolerance if floats else 0.0)

    @functools.cached_property
    def primitives(self) -> PrimitiveSet[..., object]:
        shown = [part for column in (*self.inputs, self.output) for part in walk(column.type)]
        types = dict.fromkeys([*shown, INT, BOOL, list_of(INT)])
        types |= {list_of(type_): None for type_ in (STR, FLOAT) if type_ in types}
        leaves = [
            constant(value, type=annotation(type_))
            for type_ in types
            for value in constants_for(type_, self.inputs, self.output)
        ]
        longest = max(sum(1 for _ in atoms(row, split=True)) for row in self.rows)
        params = {column.name: annotation(column.type) for column in self.inputs}
        return PrimitiveSet(
            [*PRIMITIVES, *leaves],
            signature=signature("solution", params, annotation(self.output.type)),
            types=list(map(annotation, types)),
            step_limit=3000 + 50 * longest,
            prune=True,
        )

    def failures(self, expr: Expr[object]) -> Iterator[int]:
        """The indexes of the examples that a program does not meet."""
        program = self.primitives.compile(expr)
        for index, (row, expected) in enumerate(zip(self.rows, self.output.values, strict=True)):
            try:
                if self.error(program.run(row), expected) == 0:
                    continue
            except Exception as error:
                if not (is_fault(error) or isinstance(error, StepLimitError)):
                    raise
            yield index

    def itemwise(self) -> Itemwise | None:
        """If the output is always as long as some inputs, the goal for one item of it."""
        lengths = list(map(len, self.output.values)) if _item_type(self.output) else []
        along = [c for c in self.inputs if _item_type(c) and list(map(len, c.values)) == lengths]
        along = [c for c in along if c.type == along[0].type][:2]
        places = [(row, at) for row, length in enumerate(lengths) for at in range(length)]
        places = places[:: len(places) // _MOST_ITEMS + 1]
        if not along or not places:
            return None

        def column(whole: Column) -> Column:
            if whole is not self.output and whole not in along:
                return attrs.evolve(whole, values=tuple(whole.values[row] for row, _ in places))
            items = tuple(whole.values[row][at] for row, at in places)
            return Column(whole.name, _item_type(whole) or whole.type, items)

        return Itemwise(
            Goal(tuple(map(column, self.inputs)), column(self.output)), along, self.output.type
        )


def _item_type(column: Column) -> Type | None:
    return STR if column.type == STR else next(iter(getattr(column.type, "args", ())), None)


@attrs.frozen
class Itemwise:
    """In `goal`, the names of the columns `along` stand for one item of each."""

    goal: Goal
    along: Sequence[Column]
    result: Type

    def mapped(self, body: Expr[object]) -> Expr[object]:
        """The program that applies a solution of `goal` to each item."""
        item, result = _item_type(self.along[0]) or STR, self.goal.output.type
        function = Lambda.of(FunctionType((*[item] * len(self.along), result)))
        lists = [Expr.of(Variable.of(column.name, column.type)) for column in self.along]
        lists = [
            Expr.of(Call.of(library.chars), [one]) if one.node.type == STR else one for one in lists
        ]
        over = Call.of(library.map_ if len(lists) == 1 else library.zip_with, (item, result))
        whole = Expr.of(over, [Expr.of(function, [self._bound(body, 0)]), *lists])
        return Expr.of(Call.of(library.joined), [whole]) if self.result == STR else whole

    def _bound(self, expr: Expr[object], inner: int) -> Expr[object]:
        node, names = expr.node, [column.name for column in reversed(self.along)]
        if isinstance(node, Variable) and node.name in names:
            return Expr.of(Variable.bound(inner + names.index(node.name), node.type))
        inner += len(node.binds) if isinstance(node, Lambda) else 0
        return Expr.of(node, list(map(self._bound, expr.children, itertools.repeat(inner))))
