"""The default `error(output, expected)` for each result type.

These functions use only the Python that the compiler accepts, so that they run natively too.
"""

import copy
import enum
import functools
import math
import numbers
import statistics
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from stgp.errors import StgpError, brief
from stgp.interpreters.columns.continuity import continuous
from stgp.types.terms import Type
from stgp.types.values import classes

_ROUNDING = 1e-12
"""The relative difference between two floats that the order of operations alone can make."""

_MISSING_ITEM = 1000.0
"""The cost of an item that is missing, extra or of another type: more than any near miss."""

_BAND = 60
"""How many rows of the edit-distance table are held in the bits of one integer."""


def default_error(result: Type, expected: Sequence[object]) -> Callable[[Any, Any], float]:
    """The default error for a result type and its expected values.

    It is `distance`, or a cheaper function that equals it there. For floats it also forgives an
    absolute gap of up to 1e-12, or proportionally less if the typical result is below 1.
    """
    wanted = classes(result)
    if wanted == (int,):
        return integer_distance
    if wanted == (float,):
        sizes = [abs(value) for value in expected if isinstance(value, float)]
        return functools.partial(float_distance, min(statistics.median(sizes), 1.0))
    if all(isinstance(value, bool | enum.Enum | None) for value in expected):
        return mismatch
    _require_attainable(expected)
    return distance


def mismatch(output: object, expected: object) -> float:
    return 0.0 if output == expected else 1.0


def integer_distance(output: float, expected: float) -> float:
    return abs(output - expected)


@continuous
def float_distance(scale: float, output: float, expected: float) -> float:
    """The gap, or 0 if it is only rounding. Near 0, rounding is measured against `scale`."""
    gap = abs(output - expected)
    return 0.0 if gap <= _ROUNDING * max(scale, abs(expected)) else gap


def distance(output: Any, expected: Any) -> float:
    """How far apart two values of any kind are; 0 only if they are equal but for rounding.

    It is the default error of `Problem.from_examples`. Numbers, real or complex, differ by their
    gap, strings by their edit distance, and sets by the items that only one has. Lists, tuples and
    mappings add up their items' distances, and a missing or extra item costs 1,000. So do arrays
    and pandas objects of one shape; those of two shapes are infinitely far apart. Other values
    differ by 0 or 1, or by 1,000 if their types differ.

    Args:
        output: What a program gave.
        expected: What it should have given. NaN or infinity is met only by the same.

    Example:
        >>> stgp.distance("kitten", "sitting"), stgp.distance([1, 5], [1, 2, 3])
        (3, 1003.0)
    """
    if isinstance(expected, bool) or isinstance(output, bool):
        return mismatch(output, expected)
    if isinstance(expected, int | float) and isinstance(output, int | float):
        if isinstance(expected, int):
            return integer_distance(output, expected)
        if math.isfinite(expected):
            return float_distance(0.0, output, expected)
        is_same = output == expected or (output != output and expected != expected)
        return 0.0 if is_same else _MISSING_ITEM
    if isinstance(expected, str | bytes) and type(output) is type(expected):
        return edit_distance(output, expected)
    if isinstance(expected, list | tuple) and isinstance(output, list | tuple):
        return sum(map(distance, output, expected)) + _MISSING_ITEM * abs(
            len(output) - len(expected)
        )
    if isinstance(expected, Set) and isinstance(output, Set):
        return len(output ^ expected)
    if isinstance(expected, Mapping) and isinstance(output, Mapping):
        shared = math.fsum(
            distance(output[key], expected[key]) for key in expected if key in output
        )
        return shared + _MISSING_ITEM * len(output.keys() ^ expected.keys())
    if hasattr(expected, "shape") and hasattr(output, "shape"):
        same_shape = output.shape == expected.shape
        return distance(_items(output), _items(expected)) if same_shape else math.inf
    if isinstance(expected, np.generic):
        return distance(output, expected.item())
    if isinstance(output, np.generic):
        return distance(output.item(), expected)
    if isinstance(expected, complex) or isinstance(output, complex):
        return _complex_distance(output, expected)
    if type(output) is not type(expected):
        return _MISSING_ITEM
    if isinstance(expected, numbers.Number) and output == expected:  # `is` would not run natively.
        return 0.0
    # The missing values of pandas are not equal to themselves.
    return 0.0 if output is expected else mismatch(output, expected)


def _items(array: Any) -> Any:
    """An array or a pandas object as nested lists. A data frame has no `tolist` of its own."""
    return array.tolist() if hasattr(array, "tolist") else array.to_numpy().tolist()


def _complex_distance(output: Any, expected: Any) -> float:
    if not (
        isinstance(output, int | float | complex) and isinstance(expected, int | float | complex)
    ):
        return _MISSING_ITEM
    if math.isfinite(abs(expected)):
        gap = abs(output - expected)
        return 0.0 if gap <= _ROUNDING * abs(expected) else gap
    return distance(output.real, expected.real) + distance(output.imag, expected.imag)


def _require_attainable(expected: Sequence[object]) -> None:
    """Refuse an expected result that is at a distance from a copy of itself."""
    for number, value in enumerate(expected, 1):
        try:
            cause = "it is not equal to itself" if distance(copy.deepcopy(value), value) else ""
        except (TypeError, ValueError, AttributeError) as error:
            cause = f"comparing it raises {type(error).__name__}: {error}"
        if cause:
            raise StgpError(
                f"The result of example {number}, {brief(value)}, can never be met: {cause}. "
                "Give `error=` to say how near an output is."
            )


def edit_distance(first: Sequence[object], second: Sequence[object]) -> int:
    """Levenshtein's distance, by Myers's bit-parallel method.

    A column of the usual table is held as two integers, with a bit for each row where the distance
    rises, and for each where it falls. The rows are taken in bands, so that those fit in 64 bits.
    """
    if first == second:
        return 0
    if len(first) < len(second):
        first, second = second, first
    steps = [1] * len(second)  # From each cell to the next, along the last row that is done.
    for start in range(0, len(first), _BAND):
        _cross_band(first[start : start + _BAND], second, steps)
    return len(first) + sum(steps)


def _cross_band(rows: Sequence[object], columns: Sequence[object], steps: list[int]) -> None:
    """Move `steps` from the row above a band of rows to the last row of that band."""
    where: dict[object, int] = {}
    for index, item in enumerate(rows):
        where[item] = where.get(item, 0) | 1 << index
    size = len(rows)
    everything = (1 << size) - 1
    rises, falls = everything, 0
    for column, item in enumerate(columns):
        is_up, is_down = steps[column] > 0, steps[column] < 0
        matches = where.get(item, 0) | falls | is_down
        level = (((matches & rises) + rises) ^ rises) | matches
        up, down = (falls | ~(level | rises)) << 1 | is_up, (level & rises) << 1 | is_down
        steps[column] = (up >> size & 1) - (down >> size & 1)
        rises, falls = (down | ~(level | up)) & everything, up & level & everything
