"""Time series, with time along the first axis, and any assets along the second.

Row `t` of a result depends only on rows up to `t`, to the last bit. A window holds the current row
and those before it, and is shorter at the start of a series. A statistic leaves out NaN and
infinity as missing, and is NaN only if nothing is left.

Rolling sums, extremes and moments take linear time by the method of van Herk, Gil and Werman. The
series is cut into blocks as long as the window, so each window is the tail of one block and the
head of the next, and one scan in each direction gives them all. Unlike a running total, this lets
no large value spoil the windows that do not hold it.

The helpers are in this file because an exported program copies those of a primitive's own module.
"""

from typing import Any, NewType

import numpy as np
from numpy.typing import NDArray

from stgp.library.arrays import Array
from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

Window = NewType("Window", int)
"""A number of rows. No primitive returns one, so it is always a constant. Below 1, it is 1."""

_LONGEST_COMPARED = 255
"""The longest window that `_compare_with_each` handles, whose counts are single bytes."""


def _observed(x: Array) -> Array:
    """A copy with NaN for each missing value."""
    return np.where(np.isfinite(x), x, np.nan)


def _columns(x: Array) -> Array:
    return x[:, None] if x.ndim == 1 else x


def _width(x: Array, window: int) -> int:
    return max(min(window, len(x)), 1)


def _blocks(x: Array, window: int, fill: float) -> Array:
    """The blocks of a series along axis 1, and their rows along axis 2.

    Axis 0 has them forwards and then backwards. `fill` completes the last block.
    """
    width = _width(x, window)
    count = -(-len(x) // width)
    padded = np.full((count * width, *x.shape[1:]), fill)
    padded[: len(x)] = x
    forwards = padded.reshape(count, width, *x.shape[1:])
    return np.stack([forwards, forwards[:, ::-1]])


def _parts(scans: Array, length: int, empty: float) -> tuple[Array, Array]:
    """From scans of `_blocks`, each window's head and tail. `empty` is the value of no rows."""
    heads = scans[0]
    tails = np.full(heads.shape, empty)
    tails[1:, :-1] = scans[1, :-1, -2::-1] if heads.shape[1] > 1 else empty
    shape = (heads.shape[0] * heads.shape[1], *heads.shape[2:])
    return heads.reshape(shape)[:length], tails.reshape(shape)[:length]


def _rolling(combine: np.ufunc, x: Array, window: int, empty: float) -> Array:
    with np.errstate(all="ignore"):
        scans = combine.accumulate(_blocks(x, window, empty), axis=2)
        return np.asarray(combine(*_parts(scans, len(x), empty)))


def _count(x: Array, window: int) -> Array:
    """How many values of each window are not missing."""
    counts = np.cumsum(np.isfinite(x), axis=0, dtype=np.float64)
    width = _width(x, window)
    counts[width:] = counts[width:] - counts[:-width]
    return counts


def _sum(x: Array, window: int) -> Array:
    """The sum of each window, which is 0 if the window has no values."""
    return _rolling(np.add, np.where(np.isfinite(x), x, 0.0), window, 0.0)


def _covariances(series: list[Array], window: int, pairs: list[tuple[int, int]]) -> list[Array]:
    """The rolling covariance of each of some `pairs` of indexes into `series`.

    All the series must be missing in the same places. Each scan subtracts its first value, which
    lies in every head or tail that has a value, so little is lost to cancellation. Chan's formula
    then combines the head and the tail.
    """
    length, blocks = len(series[0]), [_blocks(x, window, np.nan) for x in series]
    is_present = np.isfinite(blocks[0])
    first = is_present.argmax(axis=2, keepdims=True)
    counts = np.cumsum(is_present, axis=2, dtype=np.float64)
    in_head, in_tail = _parts(counts, length, 0.0)
    has_both, count = in_head * in_tail > 0, in_head + in_tail
    offsets, sums, means, gaps = [], [], [], []
    for x in blocks:
        origins = np.take_along_axis(x, first, axis=2)
        offsets.append(np.where(is_present, x - origins, 0.0))
        sums.append(np.cumsum(offsets[-1], axis=2))
        means.append(sums[-1] / np.maximum(counts, 1.0))
        gap = np.subtract(*_parts(np.broadcast_to(origins, x.shape), length, 0.0))
        gaps.append(np.where(has_both, gap + np.subtract(*_parts(means[-1], length, 0.0)), 0.0))
    covariances = []
    for a, b in pairs:
        products = np.cumsum(offsets[a] * offsets[b], axis=2) - sums[a] * means[b]
        head, tail = _parts(products, length, 0.0)
        covariances.append((head + tail + gaps[a] * gaps[b] * (in_head * in_tail / count)) / count)
    return covariances


def _root(variance: Array) -> Array:
    return np.sqrt(np.maximum(variance, 0.0))


def _lag(x: Array, window: int) -> Array:
    return x[np.maximum(np.arange(len(x)) - _width(x, window), 0)]


@primitive
def lag(x: Array, window: Window) -> Array:
    """The value `window` rows earlier, or the first row if there is none.

    >>> library.lag.function(np.array([1.0, 2.0, 4.0, 8.0]), 2)
    array([1., 1., 1., 2.])
    """
    return _lag(x, window)


@primitive
def delta(x: Array, window: Window) -> Array:
    """The change since `lag(x, window)`."""
    with np.errstate(all="ignore"):
        return x - _lag(x, window)


@primitive
def rolling_sum(x: Array, window: Window) -> Array:
    """The sum of each row's window: that row and the `window - 1` before it.

    >>> library.rolling_sum.function(np.array([1.0, 2.0, 4.0, 8.0]), 2)
    array([ 1.,  3.,  6., 12.])
    """
    return np.where(_count(x, window) > 0, _sum(x, window), np.nan)


@primitive
def rolling_mean(x: Array, window: Window) -> Array:
    """The mean of each row's window, without its missing values.

    >>> library.rolling_mean.function(np.array([1.0, 3.0, np.nan, 8.0]), 2)
    array([1., 2., 3., 8.])
    """
    with np.errstate(all="ignore"):
        return _sum(x, window) / _count(x, window)


@primitive
def rolling_min(x: Array, window: Window) -> Array:
    """The least value in each row's window."""
    return _rolling(np.fmin, _observed(x), window, np.nan)


@primitive
def rolling_max(x: Array, window: Window) -> Array:
    """The greatest value in each row's window."""
    return _rolling(np.fmax, _observed(x), window, np.nan)


@primitive
def rolling_std(x: Array, window: Window) -> Array:
    """The population standard deviation of each row's window, which is 0 for one value."""
    with np.errstate(all="ignore"):
        return _root(_covariances([x], window, [(0, 0)])[0])


@primitive
def rolling_corr(x: Array, y: Array, window: Window) -> Array:
    """Pearson's correlation over the rows that have both values; 0 if either is constant."""
    is_present = np.isfinite(x.T) & np.isfinite(y.T)
    x, y = np.where(is_present, x.T, np.nan).T, np.where(is_present, y.T, np.nan).T
    with np.errstate(all="ignore"):
        xx, yy, xy = _covariances([x, y], window, [(0, 0), (1, 1), (0, 1)])
        scale = _root(xx) * _root(yy)
        return np.where(scale == 0, 0.0, np.clip(xy / scale, -1.0, 1.0))


@primitive
def ema(x: Array, window: Window) -> Array:
    """The mean so far, with weights that fall by `1 - 2 / (window + 1)` for each row back."""
    is_present = np.isfinite(x)
    sums = np.stack([np.where(is_present, x, 0.0), is_present], axis=1)
    decay, reach = 1 - 2 / (max(window, 1) + 1), 1
    with np.errstate(all="ignore"):
        while reach < len(x) and decay > 0:  # Each pass doubles the rows that a sum covers.
            sums[reach:] += decay * sums[:-reach]
            decay, reach = decay * decay, 2 * reach
        means = sums[:, 0] / sums[:, 1]
    # The weights may underflow in a long gap, so the mean at the latest value is carried over it.
    latest = np.maximum.accumulate((is_present.T * np.arange(len(x))).T, axis=0)
    return np.take_along_axis(means, latest, axis=0)


def _compare_with_each(x: Array, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """How many values in each window are below its last, and how many equal it."""
    below, equal = np.zeros(x.shape, np.uint8), np.ones(x.shape, np.uint8)
    for back in range(1, width):
        below[back:] += x[:-back] < x[back:]
        equal[back:] += x[:-back] == x[back:]
    return below, equal


def _compare_by_bits(x: Array, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """`_compare_with_each` in O(n log n), by querying a wavelet matrix for every window at once.

    Each pass sorts the values stably by one more bit of their rank, and narrows each window to
    those that agree with its last value so far.
    """
    distinct, own = np.unique(x.T.ravel(), return_inverse=True)
    ranks, below = own, np.zeros(x.size, np.intp)
    end = np.arange(1, x.size + 1)
    start = end - np.minimum((end - 1) % len(x) + 1, width)
    for bit in range(len(distinct).bit_length() - 1, -1, -1):
        is_clear, is_own_set = (ranks >> bit) & 1 == 0, (own >> bit) & 1 == 1
        clear = np.concatenate([[0], np.cumsum(is_clear)])
        to_start, to_end = clear[start], clear[end]
        below += is_own_set * (to_end - to_start)
        start = np.where(is_own_set, clear[-1] + start - to_start, to_start)
        end = np.where(is_own_set, clear[-1] + end - to_end, to_end)
        ranks = np.concatenate([ranks[is_clear], ranks[~is_clear]])
    return below.reshape(x.T.shape).T, (end - start).reshape(x.T.shape).T


def _share(x: Array, below: NDArray[Any], equal: NDArray[Any], count: NDArray[Any]) -> Array:
    """A rank from 1, with ties averaged, as a share of the count. It is NaN where `x` is."""
    return np.where(np.isnan(x), np.nan, (below + (equal + 1.0) / 2) / np.maximum(count, 1))


@primitive
def rolling_rank(x: Array, window: Window) -> Array:
    """The rank of each value in its window, above 0 and at most 1. Ties share their mean rank.

    >>> library.rolling_rank.function(np.array([3.0, 1.0, 2.0, 2.0]), 2)
    array([1.  , 0.5 , 1.  , 0.75])
    """
    x, width = _observed(x), _width(x, window)
    compare = _compare_with_each if width <= _LONGEST_COMPARED else _compare_by_bits
    below, equal = compare(x, width)
    return _share(x, below, equal, _count(x, window))


def _below_in_row(ordered: Array) -> NDArray[Any]:
    """In sorted rows, the index at which each value's run of equal values starts."""
    is_first = np.ones(ordered.shape, np.bool_)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    return np.maximum.accumulate(is_first * np.arange(ordered.shape[1]), axis=1)


@primitive
def cross_rank(x: Array) -> Array:
    """The rank of each value in its row, above 0 and at most 1. Ties share their mean rank.

    >>> library.cross_rank.function(np.array([[30.0, 10.0, 20.0, 40.0]]))
    array([[0.75, 0.25, 0.5 , 1.  ]])
    """
    rows = _columns(_observed(x))
    order = np.argsort(rows, axis=1)
    ordered = np.take_along_axis(rows, order, axis=1)
    below, above = _below_in_row(ordered), _below_in_row(ordered[:, ::-1])[:, ::-1]
    count = np.isfinite(rows).sum(axis=1, keepdims=True)
    shares = _share(ordered, below, rows.shape[1] - below - above, count)
    ranks = np.empty(rows.shape)
    np.put_along_axis(ranks, order, shares, axis=1)
    return ranks.reshape(x.shape)


@primitive
def cross_demean(x: Array) -> Array:
    """Each value less the mean of its row."""
    rows = np.ascontiguousarray(_columns(_observed(x)))  # The layout decides how a sum rounds.
    with np.errstate(all="ignore"):
        means = np.nansum(rows, axis=1) / np.isfinite(rows).sum(axis=1)
        return np.reshape(rows - means[:, None], x.shape)


TIME_SERIES: Group = (
    *(lag, delta, ema, rolling_sum, rolling_mean, rolling_std),
    *(rolling_min, rolling_max, rolling_rank, rolling_corr),
)
CROSS_SECTION: Group = (cross_rank, cross_demean)
