"""Control flow in SSA form: where branches join, where loops repeat, and dispatch on kinds."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import attrs

from stgp.compiler.code import Code, Edge, Label, Unreachable
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import has_contents
from stgp.compiler.ir import Block, Phi
from stgp.compiler.kinds import Family, KindSet
from stgp.compiler.memory import boxed, fields_of, read_field
from stgp.compiler.scalars import encode, is_flag
from stgp.compiler.subclasses import CONTENTS
from stgp.compiler.values import (
    REFUSED,
    Deferred,
    Tagged,
    Unboxed,
    Value,
    Variables,
    of_kind,
    of_kinds,
)


def enter(code: Code, label: Label) -> Value:
    """Join the edges to a label, continue there, and return the value that they sent.

    A variable that is bound on only some edges is left unbound. Edges from dead blocks count only
    if there are no others. Raises `Unreachable` if there is no edge.
    """
    if not label.edges:
        raise Unreachable
    first, *others = edges = [e for e in label.edges if not e.block.is_dead] or label.edges
    if not others:
        code.block, code.bindings = first.block, first.bindings
        return first.value
    target, bindings = code.new_block(), first.bindings
    target.is_dead = first.block.is_dead
    join = _Join(code, edges, target)
    if any(edge.bindings is not bindings for edge in others):
        bindings = {
            key: join.value([edge.bindings[key] for edge in edges], key)
            for key in first.bindings
            if all(key in edge.bindings for edge in others)
        }
    value = join.value([edge.value for edge in edges], "result")
    join.finish()
    code.block, code.bindings = target, bindings
    return value


@attrs.define
class _Join:
    """Builds the phi nodes of a block where several edges meet."""

    code: Code
    edges: Sequence[Edge]
    target: Block
    _phis: list[tuple[Phi, Sequence[str]]] = attrs.Factory(list)

    def value(self, values: Sequence[Value], *path: Hashable) -> Value:
        """Merge one value from each edge. Structs of one family are merged field by field."""
        first = values[0]
        if all(value is first for value in values):
            return first
        if any(value is REFUSED for value in values):
            return REFUSED
        structs = [v for v in values if isinstance(v, Unboxed)]
        if len(structs) == len(values) and len({v.struct for v in structs}) == 1:
            columns = enumerate(zip(*(struct.fields for struct in structs), strict=True))
            return Unboxed(first.family, tuple([self.value(c, *path, at) for at, c in columns]))
        tagged = [self._boxed(*pair, path) for pair in zip(values, self.edges, strict=True)]
        if all(value == tagged[0] for value in tagged):
            return tagged[0]
        kinds = self.code.unit.union(kind for value in tagged for kind in value.kinds)
        tag = "" if len(kinds) == 1 else self._operand([value.tag for value in tagged])
        return of_kinds(kinds, tag, self._operand([value.bits for value in tagged]))

    def _boxed(self, value: Value, edge: Edge, path: tuple[Hashable, ...]) -> Tagged:
        self.code.block, self.code.bindings = edge.block, edge.bindings
        result = boxed(self.code, value, path)
        edge.block = self.code.block
        return result

    def _operand(self, operands: Sequence[str]) -> str:
        if len(set(operands)) == 1:
            return operands[0]
        self._phis.append((phi := self.code.phi(self.target), operands))
        return phi.name

    def finish(self) -> None:
        """Complete the phis and terminate the edges. This comes last, as boxing adds blocks."""
        for phi, operands in self._phis:
            phi.incoming += zip(operands, [edge.block for edge in self.edges], strict=True)
        for edge in self.edges:
            self.code.block = edge.block
            self.code.jump(self.target)


def write_block(code: Code, label: Label, body: Callable[[], Value | None], then: Label) -> None:
    """Write what follows a label, if anything leads to it, and go on to `then`."""
    with contextlib.suppress(Unreachable):
        enter(code, label)
        code.goto(then, body())


def split(code: Code, condition: str, yes: Label, no: Label, is_rare: bool = False) -> None:
    """Go to one of two labels, by a condition."""
    if condition in ("true", "false"):
        code.goto(yes if condition == "true" else no)
        return
    blocks = code.new_block(), code.new_block()
    code.fork(condition, *blocks, is_rare)
    for code.block, label in zip(blocks, (yes, no), strict=True):
        code.goto(label)


def branch(
    code: Code,
    condition: str,
    yes: Callable[[], Value | None],
    no: Callable[[], Value | None],
    is_rare: bool = False,
) -> Value:
    """Write an `if` and an `else`, and return the merged value of the two."""
    first, second, after = Label(), Label(), Label()
    split(code, condition, first, second, is_rare)
    write_block(code, first, yes, after)
    write_block(code, second, no, after)
    return enter(code, after)


def switch_on(
    code: Code,
    operand: str,
    arms: Sequence[tuple[int, Callable[[], Value | None]]],
    otherwise: Callable[[], Value | None] | None = None,
) -> Value:
    """Write a switch on an integer, and return the merged value of its arms.

    Without `otherwise`, the operand must be the number of an arm. An arm that does not compile
    hands back when it is taken, provided that another one compiles.
    """
    actions = [action for _, action in arms] + ([otherwise] if otherwise else [])
    blocks, bindings, after = [code.new_block() for _ in actions], code.bindings, Label()
    code.switch(operand, [(n, b) for (n, _), b in zip(arms, blocks[:-1], strict=False)], blocks[-1])
    refusal = None
    for action, block in zip(actions, blocks, strict=True):
        code.block, code.bindings = block, bindings
        try:
            with contextlib.suppress(Unreachable):
                code.goto(after, action())
        except UnsupportedError as error:
            refusal = error
    if refusal is not None and not after.edges:
        raise refusal
    return enter(code, after)


def catch(code: Code, body: Callable[[], Value], handle: Callable[[Tagged], Value]) -> Value:
    """Write `try` and `except`. `handle` receives any exception as a `Tagged` with no kinds."""
    handler, after = Label(), Label()
    with contextlib.suppress(Unreachable), code.at(code.position._replace(handler=handler)):
        code.goto(after, body())
    with contextlib.suppress(Unreachable):
        code.goto(after, handle(boxed(code, enter(code, handler))))
    return enter(code, after)


def by_kind(code: Code, value: Value, action: Callable[[Value], Value | None]) -> Value:
    """Switch on a value's tag, and write an action for each kind, with the value narrowed to it."""
    if value is REFUSED:
        raise UnsupportedError
    if not isinstance(value, Tagged) or len(value.kinds) == 1:
        return action(value) or code.none
    arms = [
        (kind.tag, functools.partial(action, of_kind(kind, value.bits))) for kind in value.kinds
    ]
    return switch_on(code, value.tag, arms)


def contents_of(code: Code, value: Value) -> Value:
    """Return the container inside an instance of a subclass of one, and any other value as is."""
    if not any(map(has_contents, value.families)):
        return value
    return by_kind(
        code,
        value,
        lambda one: read_field(code, one, CONTENTS) if has_contents(one.family) else one,
    )


def first_of(
    code: Code, arms: Iterable[tuple[str, Callable[[], Value]]], otherwise: Callable[[], Value]
) -> Value:
    """Write a chain of `if` and `elif`.

    `arms` is consumed lazily, so a generator can write each condition where the earlier ones
    failed.
    """
    after = Label()
    with contextlib.suppress(Unreachable):
        for condition, action in arms:
            code.when(condition, lambda: code.goto(after, action()), is_rare=False)  # noqa: B023
        code.goto(after, otherwise())
    return enter(code, after)


def by_kinds(
    code: Code, values: Sequence[Value], action: Callable[..., Value | None], *narrowed: Value
) -> Value:
    """Like `by_kind`, for each combination of the kinds of several values."""
    rest = values[len(narrowed) :]
    if all(isinstance(value, Tagged) and len(value.kinds) == 1 for value in rest):
        return action(*narrowed, *rest) or code.none
    return by_kind(code, rest[0], lambda one: by_kinds(code, values, action, *narrowed, one))


def by_member(
    code: Code,
    value: Value,
    action: Callable[[Any], Value],
    for_combination: Callable[[], Value] | None = None,
) -> Value:
    """Switch on a value of an enum class, and write an action for each member.

    A flag may also be a combination of members, for which `for_combination` is written.
    """
    if value.is_known:
        return action(value.known)
    members: Any = value.cls
    assert for_combination or not is_flag(members)
    actions = {encode(one): functools.partial(action, one) for one in members.__members__.values()}
    otherwise = for_combination if is_flag(members) else None
    return switch_on(code, boxed(code, value).bits, list(actions.items()), otherwise)


def repeat(code: Code, count: str, body: Callable[[str], object], is_plain: bool = False) -> None:
    """Write a loop over the indexes below a count. Its body must not change any Python variable.

    With `is_plain`, LLVM does not unroll or vectorise the loop, which saves compile time.
    """
    top, inside, done = code.new_block(), code.new_block(), code.new_block()
    index = code.phi(top, [("0", code.block)])
    code.jump(top)
    code.block = top
    code.fork(code.op("icmp slt", index.name, count), inside, done)
    code.block = inside
    with contextlib.suppress(Unreachable):
        body(index.name)
        index.incoming.append((code.op("add", index.name, 1), code.block))
        code.jump(top, is_plain)
    code.block = done


def apply_repeatedly(code: Code, count: str, start: str, step: Callable[[str], str]) -> str:
    """Write a loop that applies `step` to an operand `count` times, and return the result."""
    cell = code.stack_words(1)
    code.store(start, cell)
    repeat(code, count, lambda _: code.store(step(code.load(cell)), cell), is_plain=True)
    return code.load(cell)


@contextlib.contextmanager
def handing_back_exceptions(code: Code, reason: str) -> Iterator[None]:
    """Turn every exception inside into a hand-back.

    This is for code where several errors may apply, and Python might raise another one first.
    """
    handler = Label()
    try:
        with code.at(code.position._replace(handler=handler)):
            yield
    finally:
        block = code.block
        for edge in handler.edges:
            code.block = edge.block
            with contextlib.suppress(Unreachable):
                code.hand_back(reason)
        code.block = block


def drop_dead_scopes(code: Code) -> None:
    """Forget the variables of inlined calls that have ended."""
    live = code.position.scopes
    code.bindings = {key: value for key, value in code.bindings.items() if key[0] in live}


@attrs.frozen
class _Carried:
    """A loop-carried value: either the fields of a struct, or the phis of a tag and bits."""

    path: Hashable
    struct: Family | None = None
    fields: tuple[_Carried, ...] = ()
    kinds: KindSet = attrs.Factory(KindSet)
    phis: tuple[Phi, ...] = ()


class Loop:
    """A loop in SSA form. Creating it writes the header, and `repeat` writes the back edge.

    `assigned` are the variables that are expected to change in the loop, which get phi nodes. If
    another variable changes, or one takes a new kind, the function is written again.
    """

    def __init__(self, code: Code, assigned: Iterable[Hashable]) -> None:
        self._code, self._site, self._header = code, code.site("loop"), code.new_block()
        self._pending: list[tuple[Phi, str]] = []
        self._carried: dict[Hashable, _Carried] = {}
        expected, bindings = set(assigned), {}
        for key, value in code.bindings.items():
            changes = key in expected or code.unit.knows((self._site, key))
            if changes and value is not REFUSED:
                self._carried[key], value = self._carry(value, (self._site, key))
            bindings[key] = value
        self._jump_to_header()
        self._at_start: Variables = bindings
        code.block, code.bindings = self._header, bindings

    def _carry(self, value: Value, path: Hashable) -> tuple[_Carried, Value]:
        """Create the phis for a variable, and return them with its value inside the loop."""
        code, unit = self._code, self._code.unit
        if isinstance(value, Unboxed) and not unit.knows((path, "boxed")):
            parts = [self._carry(field, (path, at)) for at, field in enumerate(value.fields)]
            carried = _Carried(path, value.struct, tuple(field for field, _ in parts))
            return carried, Unboxed(value.struct, tuple(field for _, field in parts))
        phis = code.phi(self._header), code.phi(self._header)
        carried = _Carried(path, kinds=unit.kind_set((path, "kinds")), phis=phis)
        self._queue_incoming(carried, value)
        return carried, of_kinds(unit.read(carried.kinds), phis[0].name, phis[1].name)

    def _queue_incoming(self, carried: _Carried, value: Value | None) -> None:
        """Queue a value as the next incoming operands of some phis.

        `None` sends zeros. It occurs only in a dead block, or in a pass that will be thrown away.
        """
        code = self._code
        if carried.struct is not None:
            fields: Sequence[Value | None] = [None] * len(carried.fields)
            if value is not None and value.families == (carried.struct,):
                fields = fields_of(code, value)
            elif value is not None:
                code.unit.learn((carried.path, "boxed"))
            for inner, field in zip(carried.fields, fields, strict=True):
                self._queue_incoming(inner, field)
            return
        operands = "0", "0"
        if value is not None:
            tagged = boxed(code, value, carried.path)
            code.unit.add(carried.kinds, tagged.kinds)
            operands = tagged.tag, tagged.bits
        self._pending += zip(carried.phis, operands, strict=True)

    def _jump_to_header(self) -> None:
        """Jump to the header, with the operands that are queued."""
        for phi, operand in self._pending:
            phi.incoming.append((operand, self._code.block))
        self._pending = []
        self._code.jump(self._header)

    def repeat(self) -> None:
        """Jump back to the start of the loop."""
        code = self._code
        for key, before in self._at_start.items():
            now = code.bindings.get(key)
            if key in self._carried:
                self._queue_incoming(self._carried[key], None if now is REFUSED else now)
            elif now is not None and _has_changed(before, now):
                code.unit.learn((self._site, key))
        self._jump_to_header()


def _has_changed(before: Value, now: Value) -> bool:
    """Whether a variable that has no phi nodes was changed by the body of a loop."""
    if isinstance(now, Deferred):
        return isinstance(before, Deferred) and now not in (before, REFUSED)
    return not _is_same(now, before)


def _is_same(a: Value, b: Value) -> bool:
    if isinstance(a, Unboxed) and isinstance(b, Unboxed):
        return a.struct == b.struct and all(map(_is_same, a.fields, b.fields))
    if isinstance(a, Tagged) and isinstance(b, Tagged):
        return a.bits == b.bits and a.tag == b.tag
    return a is b
