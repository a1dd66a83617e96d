"""The built-ins that reduce an iterable to one value."""

from __future__ import annotations

import functools
import math
import operator
import sys
from typing import Any

from stgp.compiler.code import Code
from stgp.compiler.flow import branch
from stgp.compiler.forms import form_of, inline, intrinsic
from stgp.compiler.iteration import is_struct_tuple
from stgp.compiler.kinds import MISSING
from stgp.compiler.memory import fields_of
from stgp.compiler.operators import binary, truth
from stgp.compiler.runtime.intrinsics import hand_back, is_struct
from stgp.compiler.scopes import materialised
from stgp.compiler.values import Starred, Value

_COMPENSATES = sys.version_info >= (3, 12)
_COMPENSATES_INTEGERS = sys.version_info >= (3, 14)
_MAX_UNROLLED_ITEMS = 8
_INTEGERS, _FLOATS, _OTHERS = range(3)
"""The phases of CPython's `sum`, which has fast paths for integers and then for floats."""


def _min_or_max(is_min: bool, code: Code, /, *values: Value, **options: Value) -> Value:
    """Write `min` or `max`. Of equal items, the first is returned."""
    if options or len(values) < 2 or isinstance(values[-1], Starred):
        return code.call(_min_or_max_with_options, code.literal(is_min), *values, **options)

    def better(best: Value, other: Value) -> Value:
        with code.within(other.families):
            wins = truth(code, binary(code, operator.lt if is_min else operator.gt, other, best))
            return branch(code, wins, lambda: other, lambda: best)

    return functools.reduce(better, [materialised(code, value) for value in values])


form_of(min)(intrinsic(functools.partial(_min_or_max, True)))
form_of(max)(intrinsic(functools.partial(_min_or_max, False)))


@inline
def _min_or_max_with_options(
    is_min: bool, /, *values: Any, key: Any = None, default: Any = MISSING
) -> Any:
    if is_struct(values) and len(values) == 1:
        return _min_or_max_item(is_min, values[0], key, default)
    if len(values) < 2 or default is not MISSING:
        hand_back("it gives `min` or `max` too few values, or several and a default")
    return _min_or_max_item(is_min, values, key, default)


@inline
def _min_or_max_item(is_min: bool, items: Any, key: Any, default: Any) -> Any:
    best: Any = MISSING
    best_key = MISSING
    for item in items:
        rank = item if key is None else key(item)
        if best_key is MISSING or (rank < best_key if is_min else rank > best_key):
            best, best_key = None if key is None else item, rank
    result = best_key if key is None else best
    if result is not MISSING:
        return result
    if default is MISSING:
        raise ValueError
    return default


@form_of(sum)
@inline
def builtin_sum(items: Any, /, start: Any = 0) -> Any:
    if isinstance(start, str | bytes):
        hand_back("it gives `sum` a string to start from")
    if _COMPENSATES:
        return _compensated_sum(items, start)
    for item in items:
        start = start + item
    return start


@inline
def _compensated_sum(items: Any, result: Any) -> Any:
    """`sum` as in Python 3.12 and later, with Neumaier summation over the first run of floats."""
    phase = _INTEGERS if type(result) is int else _FLOATS if type(result) is float else _OTHERS
    compensation = 0.0
    for item in items:
        if _COMPENSATES_INTEGERS and (type(item) is complex or type(result) is complex):
            hand_back("it sums complex numbers, which this version of Python compensates")
        if type(result) is float and phase == _FLOATS:
            if type(item) is float or (_COMPENSATES_INTEGERS and isinstance(item, int)):
                added, term = result + item, float(item)
                big, small = (result, term) if abs(result) >= abs(term) else (term, result)
                result, compensation = added, compensation + ((big - added) + small)
                continue
            if not isinstance(item, int):
                result, phase = (
                    result + compensation
                    if compensation and math.isfinite(compensation)
                    else result,
                    _OTHERS,
                )
        result = result + item
        if phase == _INTEGERS and not (type(item) is int or type(item) is bool):
            phase = _FLOATS if type(result) is float else _OTHERS
    if type(result) is float and phase == _FLOATS and compensation and math.isfinite(compensation):
        return result + compensation
    return result


@form_of(math.prod)
@inline
def product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@form_of(any)
@inline
def builtin_any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@form_of(all)
@inline
def builtin_all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@form_of(functools.reduce)
@intrinsic
def reduce(code: Code, function: Value, items: Value, /, *start: Value) -> Value:
    """Unroll a short tuple, so that each step has its own kinds, as composing functions needs."""
    if not (is_struct_tuple(items) and 0 < items.family.size <= _MAX_UNROLLED_ITEMS) or start[1:]:
        return code.call(_reduce_in_loop, function, items, *start)
    result, *rest = (*start, *fields_of(code, items))
    for at, item in enumerate(rest):
        with code.within(at):
            result = materialised(code, code.call(function, result, item))
    return result


@inline
def _reduce_in_loop(function: Any, items: Any, result: Any = MISSING, /) -> Any:
    for item in items:
        result = item if result is MISSING else function(result, item)
    if result is MISSING:
        raise TypeError
    return result
