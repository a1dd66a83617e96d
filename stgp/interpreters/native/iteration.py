"""Iterators. Each keeps its place on the stack, and writes its code at the loop that uses it."""

from stgp.interpreters.native.code import Code, Label
from stgp.interpreters.native.containers import as_index, item_at, length
from stgp.interpreters.native.numbers import require_range
from stgp.interpreters.native.values import Cursor, Items, Range, Value, whole

_ZERO, _ONE = whole(0), whole(1)


def iterate(code: Code, iterable: Value) -> Cursor:
    if isinstance(iterable, Cursor):
        return iterable
    if isinstance(iterable, Range):
        return _count(code, iterable)
    return _walk(code, iterable, "0", 1)


def make_range(code: Code, first: Value, second: Value | None = None, step: Value = _ONE) -> Range:
    given = (_ZERO, first, step) if second is None else (first, second, step)
    start, stop, stride = (as_index(code, bound) for bound in given)
    for bound in start, stop, stride:
        require_range(code, bound, -(2**61), 2**61)  # So that counting cannot overflow.
    code.raise_if(code.let(f"icmp eq i64 {stride}, 0"), ValueError)
    return Range(start, stop, stride)


def enumerated(code: Code, iterable: Value, start: Value = _ZERO) -> Cursor:
    counter = make_range(code, start, whole(2**61))
    return zipped(code, counter, iterable)


def zipped(code: Code, first: Value, *others: Value) -> Cursor:
    cursors = [iterate(code, iterable) for iterable in (first, *others)]
    return Cursor(lambda done: Items(tuple(cursor.advance(done) for cursor in cursors)))


def backwards(code: Code, sequence: Value) -> Cursor:
    if not isinstance(sequence, Range):
        return _walk(code, sequence, code.let(f"sub i64 {length(code, sequence)}, 1"), -1)
    code.bail_if(code.let(f"icmp ne i64 {sequence.step}, 1"))
    last, before = (code.let(f"sub i64 {end}, 1") for end in (sequence.stop, sequence.start))
    return _count(code, Range(last, before, "-1"))


def _count(code: Code, numbers: Range) -> Cursor:
    place = code.local("i64", numbers.start)

    def advance(done: Label) -> Value:
        at = code.load(place)
        rising = code.let(f"icmp sgt i64 {numbers.step}, 0")
        above, below = (
            code.let(f"icmp {test} i64 {at}, {numbers.stop}") for test in ("sge", "sle")
        )
        code.leave_if(code.let(f"select i1 {rising}, i1 {above}, i1 {below}"), done)
        code.turn()
        code.store(code.let(f"add i64 {at}, {numbers.step}"), place)
        return whole(at)

    return Cursor(advance)


def _walk(code: Code, sequence: Value, start: str, step: int) -> Cursor:
    place = code.local("i64", start)

    def advance(done: Label) -> Value:
        # As in Python, a list's length is read again on each turn.
        at = code.load(place)
        code.leave_if(code.let(f"icmp uge i64 {at}, {length(code, sequence)}"), done)
        code.store(code.let(f"add i64 {at}, {step}"), place)
        return item_at(code, sequence, at)

    return Cursor(advance)
