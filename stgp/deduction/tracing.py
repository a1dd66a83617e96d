"""Running a primitive with a stand-in for its lambda, to learn the arguments of each call."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from stgp.deduction.language import Language, call_with
from stgp.enumeration import FAULT
from stgp.enumeration.table import InputRow
from stgp.trees.nodes import Call

LambdaCalls: TypeAlias = Mapping[int, Sequence[InputRow]]
"""The arguments of each call of a lambda, by the number of the row on which they are made."""

MAX_CALLS = 300
"""The most calls on one row that are traced, where their results are not known."""
WORK_PER_CALL = 3


class LambdaTrace(NamedTuple):
    """The arguments of each call, and the primitive's output, or `FAULT` if it did not end."""

    calls: list[InputRow]
    output: object


class _OutOfResults(BaseException):
    """Stops the primitive when the stand-in for its lambda has run out of results."""


def trace(
    language: Language, call: Call, args: Mapping[int, object], results: Iterable[object]
) -> LambdaTrace:
    """Run a call on `args`, by position, and on a lambda that returns each of some results."""
    calls: list[InputRow] = []
    waiting = iter(results)

    def stand_in(*values: object) -> object:
        if (result := next(waiting, FAULT)) is FAULT:
            raise _OutOfResults
        calls.append(values)
        return result

    if not any(value is FAULT for value in args.values()):
        values = language.copies([args.get(at, stand_in) for at in range(len(call.params))])
        # The results may be of any type, so the primitive may raise anything.
        with contextlib.suppress(_OutOfResults, Exception):
            return LambdaTrace(calls, call_with(call, values))
    return LambdaTrace(calls, FAULT)
