"""Inlining of function bodies, and generators.

A generator that is looped over at once is inlined into the loop. Any other gets a frame on the
heap, and a function that resumes it.
"""

from __future__ import annotations

import contextlib
import itertools
import types
from collections.abc import Callable, Hashable, Iterator, Mapping

import attrs

from stgp.compiler.bodies import FIRST_ITERABLE, Body
from stgp.compiler.code import Code, Unreachable
from stgp.compiler.flow import by_kind, drop_dead_scopes
from stgp.compiler.ir import Block, is_literal
from stgp.compiler.kinds import EXHAUSTED, Family, Kind
from stgp.compiler.memory import boxed, new_record, read_field, write_field
from stgp.compiler.scopes import Closure, LocalScope
from stgp.compiler.statements import Statements
from stgp.compiler.unit import CompilationUnit, Function
from stgp.compiler.values import Consumer, Tagged, Unboxed, UnstartedGenerator, Value, of_kind
from stgp.compiler.versions import nested_versions

_MAX_YIELDS = 2
"""The most `yield`s in a user's generator that is inlined, since each copies the loop's body."""
_MAX_NESTED_INLINES = 8
_STATE = "#state"
_NEW, _FINISHED, _RUNNING = 0, -1, -2
"""The special states of a frame. A positive state is the number of the `yield` to resume at."""


def inline_body(
    code: Code,
    body: Body,
    given: Mapping[str, Value],
    outer: LocalScope | None = None,
    consumer: Consumer | None = None,
    then: Callable[[Value, LocalScope], Value] | None = None,
) -> Value:
    """Inline a call of a body, and return its result.

    Args:
        code: The caller.
        body: The function to inline.
        given: The value of each parameter.
        outer: The scope that encloses a closure, if that is still live.
        consumer: What to write at each `yield`, for a generator.
        then: Transforms the result, while the body's variables are still live.
    """
    position, scope = code.position, LocalScope(code.site(body), body, outer)
    inside = position._replace(
        site=scope.key,
        scopes=(*position.scopes, scope.key),
        inlined=(*position.inlined, body),
        is_unchecked=body.is_unchecked or code.unit.is_unchecked,
        is_runtime=body.is_runtime,
        is_in_generator=position.is_in_generator or consumer is not None,
    )
    with code.at(inside):
        scope.start(code, given)
        result = Statements(code, scope, consumer).write_body()
        result = then(result, scope) if then else result
    drop_dead_scopes(code)
    return result


def can_inline(code: Code, body: Body) -> bool:
    """Whether a body may be inlined here. The limit stops recursion from inlining forever."""
    return code.position.inlined.count(body) < (_MAX_NESTED_INLINES if body.is_runtime else 1)


@attrs.frozen(eq=False)
class GeneratorCall(UnstartedGenerator):
    """A call of a generator function, with its arguments bound, that has not started."""

    body: Body
    given: Mapping[str, Value]
    outer: LocalScope | None

    @property
    def families(self) -> tuple[Family, ...]:
        return (Family(types.GeneratorType, "object"),)

    def expand(self, code: Code, consumer: Consumer) -> bool:
        body = self.body
        if not can_inline(code, body) or (body.syntax.yields > _MAX_YIELDS and not body.is_runtime):
            return False
        code.bindings = {key: value for key, value in code.bindings.items() if value is not self}
        inline_body(code, body, self.given, self.outer, consumer)
        return True

    def materialise(self, code: Code) -> Value:
        """Allocate the generator's frame, with its arguments stored in it."""
        body, given = self.body, dict(self.given)
        if body.is_runtime or FIRST_ITERABLE in given:  # Python calls `iter` on these at once.
            for name in sorted(body.syntax.iterables):
                with code.within(name, "started"):
                    given[name] = by_kind(code, given[name], lambda one: _started(code, one))
        if self.outer is not None:
            given |= {name: self.outer.capture(code, name) for name in body.captured}
        # A generator that makes another of its own kind must not make a new family each time.
        is_recursive = nested_versions(code, ("resume", body)) >= (3 if body.is_runtime else 1)
        shape = tuple(map(_classes, given.values())) if body.is_runtime else ()
        site = code.unit.site(body, shape) if is_recursive else code.site(body, shape)
        kind = code.unit.kind(
            Family(types.GeneratorType, "object", detail=_Frame(site, body, tuple(given)))
        )
        given[_STATE] = code.integer(_NEW)
        with code.within(body):
            frame = new_record(code, kind, dict(given.items()))
        code.bindings = {k: frame if value is self else value for k, value in code.bindings.items()}
        return frame


def _started(code: Code, items: Value) -> Value:
    """Call `iter` on an iterable now, unless doing so later would make no difference."""
    can_wait = items.cls in (list, tuple, str, range, types.GeneratorType)
    return items if can_wait else code.call(iter, items)


def _classes(value: Value) -> Hashable:
    """Return a value's families, with all generators alike, so `g = map(f, g)` converges."""
    return frozenset(f.cls if f.cls is types.GeneratorType else f for f in value.families)


@attrs.frozen
class _Frame:
    """The `detail` of a generator's family. `names` are the fields that hold the arguments."""

    site: int
    body: Body
    names: tuple[str, ...]


def resume(code: Code, generator: Value) -> Value:
    """Resume a generator of one kind, and return its next item or `EXHAUSTED`."""
    frame = boxed(code, generator)
    versions, details = code.unit.versions.setdefault("resume", {}), frame.family.detail
    assert isinstance(details, _Frame)
    if details not in versions:
        writer = _Resumption(code.unit, frame.kind, details)
        versions[details] = code.unit.new_function(writer.define, ("resume", details.body))
    return code.call_function(versions[details], [frame.bits])


class _Resumption:
    """Writes the function that runs a generator up to its next `yield`.

    A `yield` stores every variable in the frame and returns. Its state then leads the next call to
    the block that loads them again.
    """

    def __init__(self, unit: CompilationUnit, kind: Kind, details: _Frame) -> None:
        self._unit, self._details = unit, details
        self._frame = of_kind(kind, "%p0")
        self._targets: list[tuple[int, Block]] = []

    def define(self, function: Function) -> str:
        code, details = Code(self._unit, function), self._details
        state = boxed(code, read_field(code, self._frame, _STATE)).bits
        self._set_state(code, _RUNNING)
        entry, start, finished, running = code.block, *(code.new_block() for _ in range(3))
        self._targets, code.block = [(_NEW, start), (_FINISHED, finished)], start
        with code.noting_refusals():
            given = {name: read_field(code, self._frame, name) for name in details.names}
            consumer = Consumer(lambda item: self._suspend(code, item))
            inline_body(code, details.body, given, consumer=consumer)
            code.jump(finished)
        code.block = finished
        self._set_state(code, _FINISHED)
        code.return_value(code.static(EXHAUSTED))
        code.block = running
        with contextlib.suppress(Unreachable):
            code.hand_back("it resumes a generator that is running or has failed")
        code.block = entry
        code.switch(state, self._targets, running)
        return code.define(1)

    def _set_state(self, code: Code, state: int) -> None:
        write_field(code, self._frame, _STATE, code.integer(state))

    def _suspend(self, code: Code, item: Value) -> None:
        if code.block.is_dead:  # A point to resume at would make the dead code reachable.
            return
        result = boxed(code, item, "yielded")
        bindings = {key: _storable(code, value, key) for key, value in list(code.bindings.items())}
        operands = dict.fromkeys(x for value in bindings.values() for x in _operands(value))
        slots = dict(zip(operands, (f"#slot{n}" for n in itertools.count()), strict=False))
        for operand, slot in slots.items():
            write_field(code, self._frame, slot, code.integer(operand))
        self._set_state(code, state := len(self._targets))
        code.return_value(result)
        code.block = code.new_block()
        self._targets.append((state, code.block))
        loaded = {
            x: boxed(code, read_field(code, self._frame, slot)).bits for x, slot in slots.items()
        }
        code.bindings = {key: _renamed(value, loaded) for key, value in bindings.items()}


def _storable(code: Code, value: Value, path: Hashable) -> Value:
    """Materialise the deferred parts of a variable that hold registers, which a `yield` loses."""
    if isinstance(value, Unboxed) and not value.is_known:
        fields = [_storable(code, field, (path, at)) for at, field in enumerate(value.fields)]
        return Unboxed(value.struct, tuple(fields))
    if isinstance(value, UnstartedGenerator) or (isinstance(value, Closure) and value.defaults):
        return boxed(code, value, path)
    return value


def _operands(value: Value) -> Iterator[str]:
    """Yield the registers that hold a value."""
    if isinstance(value, Unboxed):
        for field in value.fields:
            yield from _operands(field)
    elif isinstance(value, Tagged):
        yield from (operand for operand in (value.tag, value.bits) if not is_literal(operand))


def _renamed(value: Value, names: Mapping[str, str]) -> Value:
    """Return a value with its registers replaced according to `names`."""
    if isinstance(value, Unboxed):
        return attrs.evolve(value, fields=tuple([_renamed(field, names) for field in value.fields]))
    if isinstance(value, Tagged):
        tag, bits = (names.get(operand, operand) for operand in (value.tag, value.bits))
        return attrs.evolve(value, tag=tag, bits=bits)
    return value
