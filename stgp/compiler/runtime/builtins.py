"""The built-ins that reduce an iterable to one value."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

from stgp.compiler.forms import form_of, inline
from stgp.compiler.kinds import MISSING
from stgp.compiler.runtime.intrinsics import hand_back, is_struct

_COMPENSATES = sys.version_info >= (3, 12)
_COMPENSATES_INTEGERS = sys.version_info >= (3, 14)
_INTEGERS, _FLOATS, _OTHERS = range(3)


@inline
def _extreme(is_least: bool, values: Any, key: Any, default: Any) -> Any:
    """Of equal items, the first is given."""
    if is_struct(values) and len(values) == 1:
        return _extreme_item(is_least, values[0], key, default)
    if len(values) < 2 or default is not MISSING:
        hand_back("it gives `min` or `max` too few values, or several and a default")
    if not is_struct(values) or key is not None:
        return _extreme_item(is_least, values, key, default)
    first, second = values[:2]
    best = second if (second < first if is_least else second > first) else first
    return best if len(values) == 2 else _extreme(is_least, (best, *values[2:]), None, MISSING)


@inline
def _extreme_item(is_least: bool, items: Any, key: Any, default: Any) -> Any:
    best: Any = MISSING
    best_key = MISSING
    for item in items:
        rank = item if key is None else key(item)
        if best_key is MISSING or (rank < best_key if is_least else rank > best_key):
            best, best_key = None if key is None else item, rank
    result = best_key if key is None else best
    if result is not MISSING:
        return result
    if default is MISSING:
        raise ValueError
    return default


@form_of(min)
@inline
def minimum(*values: Any, key: Any = None, default: Any = MISSING) -> Any:
    return _extreme(True, values, key, default)


@form_of(max)
@inline
def maximum(*values: Any, key: Any = None, default: Any = MISSING) -> Any:
    return _extreme(False, values, key, default)


@form_of(sum)
@inline
def total(items: Any, /, start: Any = 0) -> Any:
    if isinstance(start, str):
        hand_back("it gives `sum` a string to start from")
    if _COMPENSATES:
        return _compensated_total(items, start)
    for item in items:
        start = start + item
    return start


@inline
def _compensated_total(items: Any, result: Any) -> Any:
    """From 3.12 on, Python carries the rounding error through the first run of its own floats."""
    phase = _INTEGERS if type(result) is int else _FLOATS if type(result) is float else _OTHERS
    lost = 0.0
    for item in items:
        if type(result) is float and phase == _FLOATS:
            if type(item) is float or (_COMPENSATES_INTEGERS and isinstance(item, int)):
                added, term = result + item, float(item)
                big, small = (result, term) if abs(result) >= abs(term) else (term, result)
                result, lost = added, lost + ((big - added) + small)
                continue
            if not isinstance(item, int):
                result, phase = result + lost if lost and math.isfinite(lost) else result, _OTHERS
        result = result + item
        if phase == _INTEGERS and not (type(item) is int or type(item) is bool):
            phase = _FLOATS if type(result) is float else _OTHERS
    if type(result) is float and phase == _FLOATS and lost and math.isfinite(lost):
        return result + lost
    return result


@form_of(math.prod)
@inline
def product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@form_of(any)
@inline
def some(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@form_of(all)
@inline
def every(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@form_of(functools.reduce)
@inline
def reduce(function: Any, items: Any, result: Any = MISSING, /) -> Any:
    for item in items:
        result = item if result is MISSING else function(result, item)
    if result is MISSING:
        raise TypeError
    return result
