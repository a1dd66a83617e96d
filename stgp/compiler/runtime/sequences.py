"""Tuples, and the methods that they share with lists and strings."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from stgp.compiler import memory
from stgp.compiler.arithmetic import Operator
from stgp.compiler.code import Code, Label, Unreachable
from stgp.compiler.flow import by_kind, contents_of, enter, switch_on
from stgp.compiler.forms import (
    Intrinsic,
    form_of,
    inline,
    intrinsic,
    outlined,
    stands_for,
    unchecked,
)
from stgp.compiler.iteration import is_struct_tuple
from stgp.compiler.kinds import SLICE, TUPLE
from stgp.compiler.memory import LENGTH, boxed, fields_of, header, read_field
from stgp.compiler.numbers import as_index, bits_of
from stgp.compiler.operators import binary, equal_items
from stgp.compiler.runtime.intrinsics import (
    copy_items,
    count_iterations,
    index,
    is_or_equals,
    item_at,
    new_sequence_like,
    new_sequence_tuple,
    rotate_left,
    set_item_at,
)
from stgp.compiler.runtime.ranges import slice_indices
from stgp.compiler.values import Value


def checked_position(code: Code, key: Value, size: str | int) -> str:
    """Return an index as a non-negative operand, raising `IndexError` if it is out of range."""
    at = as_index(code, key)
    at = code.select(code.op("icmp slt", at, 0), code.op("add", at, size), at)
    code.raise_if(code.op("icmp uge", at, size), IndexError)
    return at


@intrinsic
def position_in(code: Code, key: Value, size: Value) -> Value:
    return code.integer(checked_position(code, key, as_index(code, size)))


def _struct_item(code: Code, struct: Value, key: Value) -> Value:
    """Index or slice a tuple whose length is known."""
    size = struct.family.size
    if key.family == SLICE:
        bounds = fields_of(code, key)
        are_fixed = all(bound.is_known and bound.cls in (int, type(None)) for bound in bounds)
        if not are_fixed or bounds[2].known == 0:
            return code.call(_slice_of, code.call(sequence_from, struct), key)
        return memory.new_tuple(fields_of(code, struct)[slice(*(bound.known for bound in bounds))])
    if key.is_known and key.cls is int:
        code.raise_if("false" if -size <= key.known < size else "true", IndexError)
        return read_field(code, struct, key.known % size)
    code.raise_if("false" if size else "true", IndexError)
    at = checked_position(code, key, size)
    return switch_on(
        code, at, [(n, functools.partial(read_field, code, struct, n)) for n in range(size)]
    )


@intrinsic
def sequence_from(code: Code, items: Value) -> Value:
    """Convert a struct tuple to the sequence layout. Any other sequence is returned as it is."""

    def convert(one: Value) -> Value:
        if not is_struct_tuple(one):
            return one
        return memory.sequence_of(
            code, code.unit.kind(TUPLE, code.site("items")), fields_of(code, one)
        )

    return by_kind(code, contents_of(code, items), convert)


@unchecked
def _slice_of(items: Any, key: Any) -> Any:
    start, step, count = slice_indices(key, len(items))
    result = new_sequence_like(items, count)
    if key.step is None:
        copy_items(result, 0, items, start, count)
    else:
        for at in range(count):
            set_item_at(result, at, item_at(items, start + at * step))
    return result


def _comparison(op: Operator) -> Intrinsic:
    def compare(code: Code, items: Value, other: Value) -> Value:
        def with_one(one: Value) -> Value:
            if not issubclass(one.cls, tuple if issubclass(items.cls, tuple) else items.cls):
                return code.static(NotImplemented)
            if is_struct_tuple(items) and is_struct_tuple(one):
                return _compare_structs(code, op, items, one)
            return code.call(_compare_sequences, items, one, code.static(op))

        return by_kind(code, other, with_one)

    return outlined(compare)


def _compare_structs(code: Code, op: Operator, a: Value, b: Value) -> Value:
    """Compare two tuples by their first unequal fields, or else by their lengths."""
    sizes = a.family.size, b.family.size
    is_equality, after = op in (operator.eq, operator.ne), Label()

    def decide(x: Value, y: Value) -> None:
        code.goto(after, code.literal(op is operator.ne) if is_equality else binary(code, op, x, y))

    with contextlib.suppress(Unreachable):
        for at in range(0 if is_equality and sizes[0] != sizes[1] else min(sizes)):
            with code.within(at):
                x, y = read_field(code, a, at), read_field(code, b, at)
                differ = code.negate(equal_items(code, x, y))
                code.when(differ, functools.partial(decide, x, y), is_rare=False)
        code.goto(after, code.literal(op(*sizes)))
    return enter(code, after)


def _compare_sequences(a: Any, b: Any, op: Callable[[Any, Any], Any]) -> Any:
    is_equality = op is operator.eq or op is operator.ne
    if is_equality and len(a) != len(b) and not isinstance(a, tuple):
        return op is operator.ne
    for at in range(min(len(a), len(b))):
        x, y = (item_at(a, at), item_at(b, at)) if isinstance(a, str) else (a[at], b[at])
        if not is_or_equals(x, y):
            return op is operator.ne if is_equality else op(x, y)
    return op(len(a), len(b))


@unchecked
def _repeated(items: Any, times: int) -> Any:
    size = len(items)
    result = new_sequence_like(items, _checked_multiply(size, max(times, 0)))
    at = 0
    while at < len(result):
        if size == 1:
            set_item_at(result, at, item_at(items, 0))
        else:
            copy_items(result, at, items, 0, size)
        at += size
    return result


def _checked_multiply(a: int, b: int) -> int:
    """Multiply with an overflow check, for a caller that is unchecked."""
    return a * b


@inline
def joined(result: Any, a: Any, b: Any) -> Any:
    """Fill a new sequence with the items of two others."""
    copy_items(result, 0, a, 0, len(a))
    copy_items(result, len(a), b, 0, len(b))
    return result


@intrinsic
def _item_within(code: Code, items: Value, at: Value) -> Value:
    """The item at an index that is known to be in range."""
    if is_struct_tuple(items):
        return _struct_item(code, items, at)
    item = memory.read_item(code, boxed(code, items), bits_of(at))
    return code.call(chr, item) if items.cls is str else item


class Sequence:
    """The methods that lists, tuples and strings share."""

    @intrinsic
    def __len__(code: Code, items: Value) -> Value:
        if is_struct_tuple(items):
            return code.integer(items.family.size)
        return code.integer(header(code, boxed(code, items), LENGTH))

    @intrinsic
    def __getitem__(code: Code, items: Value, key: Value) -> Value:
        def get(one: Value) -> Value:
            if is_struct_tuple(items):
                return _struct_item(code, items, one)
            if one.family == SLICE:
                return code.call(_slice_of, items, one)
            at = checked_position(code, one, header(code, boxed(code, items), LENGTH))
            return code.call(_item_within, items, code.integer(at))

        return by_kind(code, key, get)

    @unchecked
    def __iter__(self: Any) -> Iterator[Any]:
        count_iterations(len(self))
        at = 0
        while at < len(self):
            yield _item_within(self, at)
            at += 1

    def __contains__(self: Any, wanted: Any) -> bool:
        for item in self:  # noqa: SIM110
            if is_or_equals(item, wanted):
                return True
        return False

    def index(self: Any, wanted: Any, start: Any = 0, stop: Any = None, /) -> int:
        first, _, count = slice_indices(slice(index(start), stop), len(self))
        for at in range(first, first + count):
            if is_or_equals(self[at], wanted):
                return at
        raise ValueError

    def count(self: Any, wanted: Any, /) -> int:
        found = 0
        for item in self:
            found += is_or_equals(item, wanted)
        return found

    @inline
    def __mul__(self, times: Any) -> Any:
        if not hasattr(type(times), "__index__") or hasattr(type(times), "__len__"):
            return NotImplemented
        return _repeated(sequence_from(self), index(times))

    __rmul__ = __mul__
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


@stands_for(tuple)
class Tuple(Sequence):
    @inline
    def __add__(self: Any, other: Any) -> Any:
        if not isinstance(other, tuple):
            return NotImplemented
        return joined(
            new_sequence_tuple(len(self) + len(other)), sequence_from(self), sequence_from(other)
        )

    @unchecked
    def __hash__(self: Any) -> int:
        """CPython's variant of xxHash."""
        total = 2870177450012600261
        for item in self:
            total = (
                rotate_left(total + hash(item) * 14029467366897019727, 31) * 11400714785074694791
            )
        total += len(self) ^ 2870177450012600261 ^ 3527539
        return 1546275796 if total == -1 else total


@form_of(tuple)
@inline
def make_tuple(items: Any = (), /) -> Any:
    if type(items) is tuple:
        return items
    listed = items if isinstance(items, list) else list(items)
    result = new_sequence_tuple(len(listed))
    copy_items(result, 0, listed, 0, len(listed))
    return result
