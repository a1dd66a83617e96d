"""Passing a tuple or a `Score` from native code to Python as a row of floats, which is quick.

A row has three sections. The header has the lengths of the value, the objectives, the descriptors
and the cases, with -1 for a part that is absent, or for a value that is not a tuple. Then comes
each number of the first three parts, followed by 1 if it is an integer and 0 if not. Last come the
cases. A score that a row cannot hold exactly is unpacked from the heap instead.
"""

from __future__ import annotations

import copy
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.buffers import Floats
from stgp.compiler.forms import form_of
from stgp.evaluation.score import Score
from stgp.population.symbols import MAX_EXACT_INTEGER

_VALUE, _OBJECTIVES, _DESCRIPTORS, _CASES, _HEADER = range(5)


class ScoreArguments:
    """The arguments of a call of `Score` in native code, from which Python makes the score."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


@form_of(Score)
def _make_score(
    value: Any,
    cases: Any = None,
    objectives: Any = None,
    invalid: Any = 0,
    halted: Any = 0,
    descriptors: Any = None,
) -> Any:
    listed = None if objectives is None else list(objectives)
    described = None if descriptors is None else list(descriptors)
    return ScoreArguments((value, copy.deepcopy(cases), listed, invalid, halted, described))


def width_for(score: Score) -> int:
    """The number of floats in a score's row."""
    numbers = len(score.values) + len(score.objectives or ()) + len(score.descriptors or ())
    return _HEADER + 2 * numbers + (0 if score.cases is None else len(score.cases))


def write_score(given: Any, row: Floats, width: int) -> bool:
    """Write what the fitness returned to a row, and say whether it fitted. This runs natively."""
    if width < _HEADER:
        return False
    if not isinstance(given, ScoreArguments):
        return _write_parts(given, None, None, None, row, width)
    value, cases, objectives, invalid, halted, descriptors = given.arguments
    has_counts = not (type(invalid) is int and type(halted) is int and invalid == halted == 0)
    return not has_counts and _write_parts(value, cases, objectives, descriptors, row, width)


def _write_parts(
    value: Any, cases: Any, objectives: Any, descriptors: Any, row: Floats, width: int
) -> bool:
    if isinstance(value, tuple):
        at = _write_numbers(value, _VALUE, row, _HEADER, width)
    else:
        at = _write_numbers((value,), _VALUE, row, _HEADER, width)
        row[_VALUE] = -1
    at = _write_numbers(objectives, _OBJECTIVES, row, at, width)
    at = _write_numbers(descriptors, _DESCRIPTORS, row, at, width)
    return _write_numbers(cases, _CASES, row, at, width) <= width


def _write_numbers(numbers: Any, part: int, row: Floats, at: int, width: int) -> int:
    """Write one part at an offset, and return its end, which is past `width` if it does not fit."""
    if numbers is None:
        row[part] = -1
        return at
    if not isinstance(numbers, (list, tuple, np.ndarray)):
        return width + 1
    if isinstance(numbers, np.ndarray) and numbers.ndim != 1:
        return width + 1
    row[part], step = len(numbers), 1 if part == _CASES else 2
    for number in numbers:
        is_integer = isinstance(number, (int, np.integer, np.bool_))
        if not (is_integer or isinstance(number, (float, np.floating))) or at + step > width:
            return width + 1
        row[at + step - 1] = is_integer
        row[at] = float(number)
        if is_integer and abs(row[at]) >= MAX_EXACT_INTEGER:
            return width + 1
        at += step
    return at


def read_score(row: NDArray[np.float64]) -> Score:
    """The score that `write_score` wrote to a row."""
    *lengths, case_count = map(int, row[:_HEADER].tolist())
    is_tuple = lengths[_VALUE] >= 0
    number_count = (0 if is_tuple else 1) + sum(max(length, 0) for length in lengths)
    end = _HEADER + 2 * number_count
    pairs = iter(row[_HEADER:end].tolist())
    numbers = (int(number) if next(pairs) else number for number in pairs)
    lone_value = 0.0 if is_tuple else next(numbers)
    value, objectives, descriptors = (
        None if length < 0 else tuple(itertools.islice(numbers, length)) for length in lengths
    )
    cases = None if case_count < 0 else row[end : end + case_count]
    return Score(lone_value if value is None else value, cases, objectives, 0, 0, descriptors)
