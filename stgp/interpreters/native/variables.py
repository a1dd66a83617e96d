"""Values that differ with the path taken: variables, and the results of branches."""

from __future__ import annotations

import contextlib
import enum
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.native.code import Code, Unreachable
from stgp.interpreters.native.kinds import encode, ordered
from stgp.interpreters.native.values import (
    ArrayShape,
    Items,
    Pointer,
    Range,
    Scalar,
    Static,
    Value,
    describe,
)


class Holder:
    """Words on the stack that take whichever value is stored. `seen` is like all of them."""

    def __init__(self, code: Code, seen: Value | None = None) -> None:
        self.code = code
        self.seen = seen
        self._cells: list[str] = []

    def store(self, value: Value) -> None:
        self.seen = value if self.seen is None else _widen(self.seen, value)
        for index, (type_, word) in enumerate(_words(self.code, value)):
            self.code.store(word, self._cell(index, type_), type_)

    def load(self) -> Value:
        if self.seen is None:
            self.code.bail()
        types = [type_ for type_, _ in _words(self.code, self.seen)]
        words = [self.code.load(self._cell(i, type_), type_) for i, type_ in enumerate(types)]
        return _rebuild(self.seen, iter(words))

    def _cell(self, index: int, type_: str) -> str:
        if index == len(self._cells):
            self._cells.append(self.code.local(type_))
        return self._cells[index]


class Local(Holder):
    """A function's variable. A loop may read it before a later line shows what else it can be."""

    def __init__(self, code: Code, key: Hashable) -> None:
        super().__init__(code, code.unit.learnt.get(key))
        self._key = key
        self._was_read = False
        self._unbound = code.local("i1", "true")

    def store(self, value: Value) -> None:
        before = self.seen
        super().store(value)
        assert self.seen is not None
        self.code.unit.learnt[self._key] = self.seen
        self.code.unit.stale |= self._was_read and self.seen is not before
        self.code.store("false", self._unbound, "i1")

    def load(self) -> Value:
        self._was_read = True
        self.code.bail_if(self.code.load(self._unbound, "i1"))
        return super().load()


class Join:
    """The point where several paths meet, each with a value."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._label = code.label()
        self._holder = Holder(code)
        self._arrivals: list[Value] = []

    def arrive(self, value: Value) -> None:
        """End the current block by bringing a value here."""
        self._arrivals.append(value)
        self._holder.store(value)
        self._code.goto(self._label)

    def arrive_if(self, condition: str, produce: Callable[[], Value]) -> None:
        """Bring a value here if a condition holds, and otherwise carry on."""
        code, yes, no = self._code, self._code.label(), self._code.label()
        code.fork(condition, yes, no)
        with contextlib.suppress(Unreachable):
            code.enter(yes)
            self.arrive(produce())
        code.enter(no)

    def result(self) -> Value:
        self._code.enter(self._label)
        # A lone arrival stays what it was, so that a constant is still known to be one.
        return self._arrivals[0] if len(self._arrivals) == 1 else self._holder.load()


def first_of(
    code: Code, arms: Iterable[tuple[str, Callable[[], Value]]], otherwise: Callable[[], Value]
) -> Value:
    """The value of the first arm whose condition holds. A lazy `arms` writes each test in turn."""
    join = Join(code)
    with contextlib.suppress(Unreachable):
        for condition, produce in arms:
            join.arrive_if(condition, produce)
        join.arrive(otherwise())
    return join.result()


def by_kind(code: Code, value: Scalar, action: Callable[[Scalar], Value]) -> Value:
    """Write an action once for each kind that a scalar may have."""
    *others, last = (functools.partial(action, Scalar((kind,), value.bits)) for kind in value.kinds)
    if not others:
        return last()
    tests = (
        code.let(f"icmp eq i64 {value.tag}, {code.unit.tag(kind)}") for kind in value.kinds[:-1]
    )
    return first_of(code, zip(tests, others, strict=True), last)


def by_member(code: Code, value: Scalar, action: Callable[[enum.Enum], Value]) -> Value:
    """Write an action once for each member that a scalar of one enum may be."""
    members: list[enum.Enum] = [value.value] if value.is_known else list(value.kind)  # type: ignore[list-item, call-overload]
    arms = (
        (code.let(f"icmp eq i64 {value.bits}, {encode(member)}"), functools.partial(action, member))
        for member in members[:-1]
    )
    return first_of(code, arms, functools.partial(action, members[-1]))


def _widen(seen: Value, value: Value) -> Value:
    """Something like both values: `seen` itself, if it already is."""
    match seen, value:
        case Scalar(), Scalar():
            kinds = ordered(seen.kinds + value.kinds)
            return seen if len(kinds) == len(seen.kinds) else Scalar(kinds, "0", "0")
        case Items(mine), Items(theirs) if len(mine) == len(theirs):
            items = tuple(map(_widen, mine, theirs))
            return seen if all(a is b for a, b in zip(items, mine, strict=True)) else Items(items)
        case Static(mine), Static(theirs) if mine is theirs:
            return seen
        case Pointer(mine), Pointer(theirs) if mine is theirs or (
            isinstance(mine, ArrayShape) and mine == theirs
        ):
            return seen
        case Range(), Range():
            return seen
    raise UnsupportedError(f"one value would have to be {describe(seen)} or {describe(value)}")


def _words(code: Code, value: Value) -> list[tuple[str, str]]:
    match value:
        case Scalar():
            return [("i64", value.tag_in(code)), ("i64", value.bits)]
        case Items(items):
            return [word for item in items for word in _words(code, item)]
        case Pointer(_, address, length):
            return [("ptr", address), ("i64", length)]
        case Range(start, stop, step):
            return [("i64", start), ("i64", stop), ("i64", step)]
        case Static():
            return []
    raise UnsupportedError(f"{describe(value)} is kept in a variable; use it where it is made")


def _rebuild(like: Value, words: Iterator[str]) -> Value:
    match like:
        case Scalar(kinds):
            tag, bits = next(words), next(words)
            return Scalar(kinds, bits, tag)
        case Items(items):
            return Items(tuple(_rebuild(item, words) for item in items))
        case Pointer(target):
            return Pointer(target, next(words), next(words))
        case Range():
            return Range(next(words), next(words), next(words))
    return like
