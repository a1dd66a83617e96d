"""Built-ins and methods that are simplest to say in the subset itself. They are only compiled."""

import math
from typing import Any

import numpy as np


class UndecidedError(BaseException):
    """Raised to bail. Nothing in compiled code catches it."""


def least(items: Any) -> Any:
    best: Any
    found = False
    for item in items:
        if not found or item < best:  # noqa: F821
            best, found = item, True
    if not found:
        raise ValueError
    return best


def greatest(items: Any) -> Any:
    best: Any
    found = False
    for item in items:
        if not found or item > best:  # noqa: F821
            best, found = item, True
    if not found:
        raise ValueError
    return best


def lesser(a: Any, b: Any) -> Any:
    return b if b < a else a


def greater(a: Any, b: Any) -> Any:
    return b if b > a else a


def without_nan(array: Any) -> Any:
    """NumPy's extremes pass a NaN on, and leave open which of two zeros they give."""
    for item in array:
        if item != item or (item == 0 and math.copysign(1, item) < 0):
            raise UndecidedError
    return array


def total(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def is_plain_float(value: Any) -> bool:
    return isinstance(value, float) and not isinstance(value, np.float64)


def compensated_total(items: Any, start: Any = 0) -> Any:
    """`sum` since Python 3.12, which carries the rounding error of Python's own floats along."""
    lost = 0.0
    for item in items:
        added = start + item
        if is_plain_float(start) and is_plain_float(item):
            big, small = (start, item) if abs(start) >= abs(item) else (item, start)
            lost += (big - added) + small
        elif is_plain_float(start) or lost:
            raise UndecidedError
        start = added
    if not lost:
        return start
    if lost - lost != 0:
        raise UndecidedError
    return start + lost


def pairwise_total(a: Any, zero: Any) -> Any:
    """NumPy's sum of up to 128 floats: eight running sums, combined as a tree, then the rest."""
    whole = len(a) - len(a) % 8
    if whole == 0:
        return total(a, zero)
    s0, s1, s2, s3, s4, s5, s6, s7 = a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]
    for i in range(8, whole, 8):
        s0, s1, s2, s3 = s0 + a[i], s1 + a[i + 1], s2 + a[i + 2], s3 + a[i + 3]
        s4, s5, s6, s7 = s4 + a[i + 4], s5 + a[i + 5], s6 + a[i + 6], s7 + a[i + 7]
    return zero + total(a[whole:], ((s0 + s1) + (s2 + s3)) + ((s4 + s5) + (s6 + s7)))


def some(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def every(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def quotient_and_rest(a: Any, b: Any) -> Any:
    return a // b, a % b


def index(items: Any, wanted: Any) -> int:
    for position, item in enumerate(items):
        if (item,) == (wanted,):  # Containers compare their items as tuples do.
            return position
    raise ValueError


def contains(items: Any, wanted: Any) -> bool:
    return any((item,) == (wanted,) for item in items)


def count(items: Any, wanted: Any) -> int:
    return total(1 for item in items if (item,) == (wanted,))  # type: ignore[no-any-return]


def close_gap(items: Any, position: Any) -> Any:
    """Take an item out by moving the later ones down. The last is then left over."""
    item = items[position]
    for later in range(position % len(items) + 1, len(items)):
        items[later - 1] = items[later]
    return item


def remove(items: Any, wanted: Any) -> None:
    items.pop(index(items, wanted))


def common_divisor(a: Any, b: Any, /) -> Any:
    if not (isinstance(a, int) and isinstance(b, int)):
        raise UndecidedError
    x, y = abs(a + 0), abs(b + 0)
    while y:
        x, y = y, x % y
    return x
