"""Post's criterion: a Boolean set is complete unless all of it lies in one of five classes."""

import itertools
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from stgp.interpreters.columns.truth import Table

TruthRows: TypeAlias = Mapping[int, bool]
"""Some rows of a truth table: the result for each combination of inputs, packed as bits."""

_MAX_PAIRS = 1 << 26


def as_rows(table: Table) -> tuple[TruthRows, int]:
    """A whole truth table as `TruthRows`, and its number of inputs."""
    return dict(enumerate(table)), len(table).bit_length() - 1


def _preserves_false(rows: TruthRows, arity: int) -> bool:
    return not rows.get(0, False)


def _preserves_true(rows: TruthRows, arity: int) -> bool:
    return rows.get((1 << arity) - 1, True)


def _is_self_dual(rows: TruthRows, arity: int) -> bool:
    everything = (1 << arity) - 1
    return all(rows.get(bits ^ everything) != result for bits, result in rows.items())


def _is_monotone(rows: TruthRows, arity: int) -> bool:
    """Whether setting an input never turns a true result into a false one.

    Of very many rows only some pairs are compared. That can miss a refutation, but not invent one.
    """
    false = np.array([bits for bits in rows if not rows[bits]], np.int64 if arity < 63 else object)
    true = itertools.islice(filter(rows.get, rows), _MAX_PAIRS // (len(false) + 1))
    return not any(((false & bits) == bits).any() for bits in true)


def _is_affine(rows: TruthRows, arity: int) -> bool:
    """Whether the rows fit an exclusive or of some inputs and a constant.

    This is Gaussian elimination over bits. From the highest bit down, an equation has the inputs, a
    1 for the constant, and the result. So the equation `1` says that 0 = 1.
    """
    pivots: dict[int, int] = {}
    for bits, result in rows.items():
        equation = bits << 2 | 2 | result
        while equation.bit_length() in pivots:
            equation ^= pivots[equation.bit_length()]
        if equation == 1:
            return False
        if equation:
            pivots[equation.bit_length()] = equation
    return True


CLASSES: dict[str, Callable[[TruthRows, int], bool]] = {
    "false-preserving": _preserves_false,
    "true-preserving": _preserves_true,
    "monotone": _is_monotone,
    "self-dual": _is_self_dual,
    "affine": _is_affine,
}
"""For each of Post's classes, a test of whether some rows can belong to a function in it."""


def common_classes(tables: list[Table]) -> tuple[str, ...]:
    """The classes that hold all of some functions, and so hold all their compositions."""
    functions = list(map(as_rows, tables))
    return tuple(name for name, holds in CLASSES.items() if all(holds(*f) for f in functions))
