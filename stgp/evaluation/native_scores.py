"""How a tuple or a `Score` that native code gives reaches Python without being unpacked.

Native code writes it to a row of floats. The row has the length of each part, or -1 if it has no
such part; then each number of the value, the objectives and the descriptors, followed by 1 if it is
an integer; then the cases. What a row cannot hold exactly is unpacked in the general way.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.buffers import Floats
from stgp.compiler.forms import form_of
from stgp.evaluation.score import Score
from stgp.population.symbols import MAX_EXACT_INTEGER

_VALUE, _OBJECTIVES, _DESCRIPTORS, _CASES, _HEADER = range(5)


class ScoreArguments:
    """What native code has in place of a `Score`. Python checks and converts it."""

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
    """The floats that a score's row takes."""
    numbers = len(score.values) + len(score.objectives or ()) + len(score.descriptors or ())
    return _HEADER + 2 * numbers + (0 if score.cases is None else len(score.cases))


def write_score(given: Any, row: Floats, width: int) -> bool:
    """This is compiled. It says whether the row holds all of what the fitness gave."""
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
    """Gives where they end, which is past the width if they cannot be written."""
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
    *lengths, cases = map(int, row[:_HEADER].tolist())
    end = _HEADER + 2 * (abs(lengths[_VALUE]) + max(lengths[1], 0) + max(lengths[2], 0))
    pairs = iter(row[_HEADER:end].tolist())
    numbers = [int(number) if next(pairs) else number for number in pairs]
    parts, at = list[Any](), int(lengths[_VALUE] < 0)
    for length in lengths:
        parts.append(None if length < 0 else tuple(numbers[at : at + length]))
        at += max(length, 0)
    value, objectives, descriptors = parts
    errors = None if cases < 0 else row[end : end + cases]
    return Score(numbers[0] if value is None else value, errors, objectives, 0, 0, descriptors)
