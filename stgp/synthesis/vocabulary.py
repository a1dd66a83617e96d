"""The problem that one column of outputs poses: stock primitives, constants, and an error."""

from __future__ import annotations

import collections
import functools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from stgp import PrimitiveSet, Problem, constant, distance, ephemeral, library, signature
from stgp.deduction.constants import output_constants, suggested
from stgp.grammar.vocabulary import Member
from stgp.synthesis.examples import Column
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import BOOL, FLOAT, INT, STR, Instance, Type, annotation, walk

# Protected operators are left out so that the source means what it appears to. The others here are
# rarely needed, or can be written with the primitives that remain.
_LEFT_OUT: tuple[AnyPrimitive, ...] = (
    *(*library.PROTECTED, *library.TRIGONOMETRY, *library.PAIRS),
    *(library.nand, library.nor, library.xor, library.if_less, library.empty, library.sum_of),
)
_OFFERED: tuple[AnyPrimitive, ...] = (
    *(*library.ALL, library.plain_div, library.plain_sqrt),
    *(*library.MORE_NUMBERS, *library.MORE_LISTS, *library.MORE_TEXT, *library.MORE_HIGHER_ORDER),
    *(library.map_indexed, library.filter_indexed, library.unfold, library.iterate_until),
)
PRIMITIVES = [primitive for primitive in _OFFERED if primitive not in _LEFT_OUT]

_CONSTANTS: dict[Type, list[object]] = {
    INT: [0, 1, 2, -1, 10],
    FLOAT: [0.0, 1.0, 2.0],
    STR: ["", " "],
}
_RELATIVE_TOLERANCE = 1e-12
_ABSOLUTE_TOLERANCE = 1e-9
"""The absolute tolerance for floats. It is scaled down if the typical output is below 1."""
_DECIMAL = re.compile(r"\d\.\d")
_COMMON_OUTPUTS = 6


def problem_for(inputs: Sequence[Column], output: Column) -> Problem[..., object]:
    """The search for a function from some columns to another."""
    rows = zip(*(column.values for column in inputs), strict=True)
    examples = zip(rows, output.values, strict=True)
    return Problem.from_examples(primitives_for(inputs, output), examples, error=error_for(output))


def primitives_for(inputs: Sequence[Column], output: Column) -> PrimitiveSet[..., object]:
    """The stock primitives over the examples' types, and over integers and lists of scalars.

    Each type of scalar has an ephemeral that admits any value, so that deduction may use whatever
    constant it finds. Evolution draws from those that the examples suggest.
    """
    shown = [part for column in (*inputs, output) for part in walk(column.type)]
    types = dict.fromkeys([*shown, INT, BOOL])
    if all(isinstance(value, str) and _DECIMAL.search(value) for value in output.values):
        types[FLOAT] = None
    types |= {Instance(list, (item,)): None for item in _CONSTANTS if item in types}
    hints = _hints(inputs, output)
    leaves: list[Member] = []
    for type_ in filter(types.__contains__, _CONSTANTS):
        usual = _CONSTANTS[type_]
        own = [value for value in hints if Instance(type(value)) == type_]
        leaves += map(constant, usual)
        leaves.append(ephemeral(annotation(type_), functools.partial(_draw, own or usual)))
    if getattr(output.type, "cls", None) is list:
        leaves.append(constant([], type=annotation(output.type)))
    rows = zip(*(column.values for column in inputs), strict=True)
    longest = max(sum(len(x) if isinstance(x, str) else 1 for x in _scalars(row)) for row in rows)
    params = {column.name: annotation(column.type) for column in inputs}
    return PrimitiveSet(
        [*PRIMITIVES, *leaves],
        signature=signature("solution", params, annotation(output.type)),
        types=list(map(annotation, types)),
        step_limit=3000 + 50 * longest,
        prune=True,
    )


def error_for(output: Column) -> functools.partial[float]:
    """The error function for a column of outputs.

    Floats must match to twelve digits or, if the examples were evidently rounded, to within that
    rounding.
    """
    floats = [value for value in _scalars(output.values) if type(value) is float and value]
    if not floats:
        return functools.partial(distance_beyond_tolerance, 0.0, 0.0)
    scale = statistics.median_low(map(abs, floats))
    absolute, relative = _ABSOLUTE_TOLERANCE * min(scale, 1.0), _RELATIVE_TOLERANCE
    decimals = next((n for n in range(13) if all(round(v, n) == v for v in floats)), None)
    digits = next(n for n in range(1, 18) if all(float(f"{v:.{n}g}") == v for v in floats))
    if decimals is not None and decimals >= 3 and scale >= 100 * 10.0**-decimals:
        absolute = max(absolute, 0.501 * 10.0**-decimals)
    elif decimals is None and digits >= 6:
        relative = max(relative, 5.01 * 10.0**-digits)
    return functools.partial(distance_beyond_tolerance, absolute, relative)


def distance_beyond_tolerance(
    absolute: float, relative: float, output: Any, expected: Any
) -> float:
    """How far an output is from the expected one. Floats within either tolerance are 0 apart."""
    if output == expected:
        return 0.0
    if type(expected) is float:
        apart = abs(output - expected)
        return 0.0 if apart <= max(absolute, relative * abs(expected)) else float(apart)
    if type(expected) is list and relative and len(output) == len(expected):
        return sum(
            map(functools.partial(distance_beyond_tolerance, absolute, relative), output, expected)
        )
    return distance(output, expected)


def _hints(inputs: Sequence[Column], output: Column) -> list[object]:
    """The constants that the examples suggest, for evolution to draw from."""
    counts = collections.Counter(_scalars(output.values)).most_common(_COMMON_OUTPUTS)
    common = [value for value, count in counts if count > max(1, len(output.values) / 20)]
    columns = [column.values for column in inputs]
    return [*suggested(columns, output.values), *output_constants(output.values), *common]


def _draw(values: Sequence[object], rng: np.random.Generator) -> object:
    return values[int(rng.integers(len(values)))]


def _scalars(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield from _scalars(value) if isinstance(value, list) else [value]
