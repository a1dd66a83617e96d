"""One output to be reached from some inputs, and the primitive set that suits it."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, TypeAlias

import attrs

from stgp import distance, library
from stgp.interpreters.semantics import is_fault_or_halt
from stgp.primitive_set import PrimitiveSet
from stgp.synthesis.constants import atoms, constants_for
from stgp.synthesis.examples import Column
from stgp.trees.constants import constant
from stgp.trees.expr import Expr
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.signature import signature
from stgp.types.terms import BOOL, FLOAT, INT, Instance, Type, annotation, walk

Tree: TypeAlias = Expr[object]

STR = Instance(str)

# A solution computes what it shows, so no operator is protected. Others only repeat what is here.
_LEFT_OUT: tuple[AnyPrimitive, ...] = (
    *(*library.PROTECTED, *library.TRIGONOMETRY, library.plain_exp, library.plain_log),
    *(library.nand, library.nor, library.xor, library.if_less, library.empty),
)
_OFFERED: tuple[AnyPrimitive, ...] = (*library.ALL, library.plain_div, library.plain_sqrt)
PRIMITIVES = [primitive for primitive in _OFFERED if primitive not in _LEFT_OUT]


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
                if not is_fault_or_halt(error):
                    raise
            yield index
