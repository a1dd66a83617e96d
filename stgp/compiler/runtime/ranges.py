"""Ranges and slices, which are structs of a start, a stop and a step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stgp.compiler.code import Code
from stgp.compiler.forms import form_of, inline, intrinsic, stands_for, unchecked
from stgp.compiler.kinds import RANGE, SLICE
from stgp.compiler.memory import fields_of, read_field
from stgp.compiler.numbers import as_index
from stgp.compiler.runtime.intrinsics import count_iterations, index
from stgp.compiler.values import Unboxed, Value


class Bounds:
    """The properties that ranges and slices share."""

    start = property(intrinsic(lambda code, bounds: read_field(code, bounds, 0)))
    stop = property(intrinsic(lambda code, bounds: read_field(code, bounds, 1)))
    step = property(intrinsic(lambda code, bounds: read_field(code, bounds, 2)))


@stands_for(slice)
class Slice(Bounds):
    pass


@form_of(slice)
@intrinsic
def make_slice(
    code: Code, first: Value, stop: Value | None = None, step: Value | None = None, /
) -> Value:
    bounds = (code.none, first) if stop is None else (first, stop)
    return Unboxed(SLICE, (*bounds, step or code.none))


@inline
@unchecked
def _clamped(bound: Any, size: int, least: int) -> int:
    """Return a slice's bound as an index.

    `least` is 0 for a forward slice, and -1 for a backward.
    """
    at: int = index(bound)
    return max(at + size, least) if at < 0 else min(at, size + least)


@inline
@unchecked
def _slice_bounds(key: Any, size: int) -> tuple[int, int, int]:
    """`slice.indices`."""
    start, stop, step = key.start, key.stop, key.step
    step = 1 if step is None else index(step)
    if step > 0:
        first = 0 if start is None else _clamped(start, size, 0)
        end = size if stop is None else _clamped(stop, size, 0)
        return first, end, step
    if step == 0:
        raise ValueError
    first = size - 1 if start is None else _clamped(start, size, -1)
    end = -1 if stop is None else _clamped(stop, size, -1)
    return first, end, step


@inline
@unchecked
def slice_indices(key: Any, size: int) -> tuple[int, int, int]:
    """The first index, the step and the count of what a slice takes from a sequence."""
    first, end, step = _slice_bounds(key, size)
    if step > 0:
        return first, step, (end - first - 1) // step + 1 if end > first else 0
    return first, step, (end - first + 1) // step + 1 if first > end else 0


@form_of(range)
@intrinsic
def make_range(
    code: Code, first: Value, stop: Value | None = None, step: Value | None = None, /
) -> Value:
    given = (code.literal(0), first) if stop is None else (first, stop)
    bounds = [as_index(code, bound) for bound in (*given, step or code.literal(1))]
    code.raise_if(code.op("icmp eq", bounds[2], 0), ValueError)
    return Unboxed(RANGE, tuple(map(code.integer, bounds)))


@unchecked
def _count_up(at: int, stop: int) -> Iterator[int]:
    while at < stop:
        yield at
        at += 1
        count_iterations(1)


@unchecked
def _count_by(at: int, step: int, left: int) -> Iterator[int]:
    """Loop a counted number of times, since `at` could overflow as it passes the stop."""
    while left > 0:
        yield at
        at, left = at + step, left - 1
        count_iterations(1)


@stands_for(range)
class Range(Bounds):
    @inline
    def __len__(self) -> Any:
        if self.step > 0:
            return (self.stop - self.start - 1) // self.step + 1 if self.stop > self.start else 0
        return (self.stop - self.start + 1) // self.step + 1 if self.start > self.stop else 0

    @inline
    def __bool__(self) -> Any:
        return self.start < self.stop if self.step > 0 else self.start > self.stop

    @intrinsic
    def __iter__(code: Code, numbers: Value) -> Value:
        start, stop, step = fields_of(code, numbers)
        if step.known == 1:
            return code.call(_count_up, start, stop)
        return code.call(_count_by, start, step, code.call(len, numbers))

    @inline
    def __reversed__(self) -> Any:
        last = self.start + (len(self) - 1) * self.step
        return range(last, self.start - self.step, -self.step).__iter__()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            first, end, step = _slice_bounds(key, len(self))
            start, stride = self.start, self.step
            return range(start + first * stride, start + end * stride, step * stride)
        at = index(key) + (len(self) if index(key) < 0 else 0)
        if not 0 <= at < len(self):
            raise IndexError
        return self.start + at * self.step

    def __contains__(self, item: Any) -> Any:
        if not isinstance(item, int):
            return any(number == item for number in self)
        is_within = (
            self.start <= item < self.stop if self.step > 0 else self.stop < item <= self.start
        )
        return is_within and (item - self.start) % self.step == 0

    def __eq__(self, other: Any) -> Any:
        return list(self) == list(other) if isinstance(other, range) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return list(self) != list(other) if isinstance(other, range) else NotImplemented
