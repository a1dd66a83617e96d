"""Looping over a value, and unpacking one.

A generator that has not started is written in place, with the loop's body at its `yield`. The
iterators of the built-in containers are generators of the runtime library, so they need no more.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from stgp.compiler.attributes import call_method, find_member
from stgp.compiler.code import Code, Label, Unreachable
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import Loop, by_kind, drop_dead_scopes, enter, repeat
from stgp.compiler.kinds import EXHAUSTED, ITEM, LIST, SLICE, TUPLE, static_family
from stgp.compiler.memory import (
    LENGTH,
    boxed,
    fields_of,
    header,
    new_sequence,
    new_tuple,
    read_item,
    sequence_of,
    write_item,
)
from stgp.compiler.values import (
    REFUSED,
    Consumer,
    Starred,
    Tagged,
    Unboxed,
    UnstartedGenerator,
    Value,
)

_MAX_BODY_COPIES = 2
"""A loop's body is written once for each kind of its iterable, unless there are more than this."""


def iterate(code: Code, items: Value, consumer: Consumer) -> None:
    """Write a loop over a value, with the consumer as its body."""
    if items is REFUSED:
        with contextlib.suppress(Unreachable):
            consumer.body(REFUSED)  # To find the reasons in the body.
        raise UnsupportedError
    if isinstance(items, UnstartedGenerator):
        if not items.expand(code, consumer):
            _loop_with_next(code, items.materialise(code), consumer)
    elif _count_iterables(items) > _MAX_BODY_COPIES:
        _loop_with_next(code, code.call(iter, items), consumer)
    else:
        by_kind(code, items, lambda one: _iterate_one(code, one, consumer))
    drop_dead_scopes(code)


def _count_iterables(items: Value) -> int:
    return sum(family.layout not in ("scalar", "static") for family in items.families)


def _iterate_one(code: Code, items: Value, consumer: Consumer) -> None:
    with code.within(items.family):
        has_iter = find_member(code, items.cls, "__iter__") is not None
        if not has_iter and find_member(code, items.cls, "__getitem__"):
            raise UnsupportedError(f"it loops over `{items.cls.__name__}`, which has no `__iter__`")
        iterator = call_method(code, items, "__iter__")
        if isinstance(iterator, UnstartedGenerator):
            iterate(code, iterator, consumer)
        else:
            _loop_with_next(code, iterator, consumer)


def _loop_with_next(code: Code, iterator: Value, consumer: Consumer) -> None:
    """Write a loop that calls `next` until an iterator ends.

    The iterator is kept in a hidden variable, so that it is saved if the body yields.
    """
    key, done = (code.position.scopes[-1], f"#iterator{code.site()}"), Label()
    code.bindings = {**code.bindings, key: iterator}
    loop = Loop(code, consumer.assigned)
    with contextlib.suppress(Unreachable):
        item = code.call(next, code.bindings[key], code.static(EXHAUSTED))
        consumer.body(_unless_exhausted(code, item, done))
        code.count_iterations()
        loop.repeat()
    enter(code, done)
    code.bindings = {name: value for name, value in code.bindings.items() if name != key}


def _unless_exhausted(code: Code, item: Value, done: Label) -> Value:
    """Go to `done` if an item is `EXHAUSTED`, and otherwise continue with the item."""
    family = static_family(EXHAUSTED)
    if item.families == (family,):
        code.leave(done)
    if not isinstance(item, Tagged) or family not in item.families:
        return item
    code.when(code.has_family(item, family), lambda: code.goto(done), is_rare=False)
    return item.excluding(family)


def is_struct_tuple(value: Value) -> bool:
    """Whether a value is a tuple whose length is known while compiling."""
    families = value.families
    return len(families) == 1 and families[0].layout == "struct" and issubclass(value.cls, tuple)


def _as_sequence(code: Code, items: Value) -> Tagged:
    """Return a list or a sequence tuple as it is, and any other iterable as a new list."""
    if len(items.families) > 1 or items.family.layout != "sequence" or items.cls is str:
        items = code.call(list, items)
    return boxed(code, items)


def unzip(code: Code, rows: Value, count: int, options: Mapping[str, Value]) -> Value:
    """Write `zip(*rows, **options)` for an assignment to `count` targets.

    If every row is a tuple of that many items, each column gets a kind of its own. The items of a
    `zip` would share one, and so mix the classes of all the columns.
    """
    table = boxed(code, code.call(list, rows))
    families = [kind.family for kind in code.unit.read(table.kind.field(ITEM))]
    if not all(
        f.layout == "struct" and issubclass(f.cls, tuple) and f.size == count for f in families
    ):
        return code.call(zip, Starred(table), **options)
    length = header(code, table, LENGTH)
    code.raise_if(code.op("icmp eq", length, 0), ValueError)
    columns = [
        new_sequence(code, code.unit.kind(TUPLE, code.site("column", at)), length)
        for at in range(count)
    ]

    def copy_row(index: str) -> None:
        row = unpack(code, read_item(code, table, index), count)
        for column, item in zip(columns, row.fields, strict=True):
            write_item(code, column, index, item)

    repeat(code, length, copy_row, is_plain=True)
    return new_tuple(columns)


def unpack(code: Code, items: Value, count: int, star: int | None = None) -> Unboxed:
    """Unpack an iterable for `count` assignment targets, as a tuple of that many values.

    The target at the index `star`, if there is one, gets a list of the items that are left over.
    """
    after = 0 if star is None else count - star - 1

    def from_struct(one: Value) -> list[Value]:
        fields = list(fields_of(code, one))
        fits = len(fields) == count if star is None else len(fields) >= count - 1
        code.raise_if("false" if fits else "true", ValueError)
        if star is not None:
            rest = slice(star, len(fields) - after)
            fields[rest] = [
                sequence_of(code, code.unit.kind(LIST, code.site("rest")), fields[rest])
            ]
        return fields

    def from_sequence(one: Value) -> list[Value]:
        sequence = _as_sequence(code, one)
        size = header(code, sequence, LENGTH)
        is_wrong = (
            code.op("icmp ne", size, count)
            if star is None
            else code.op("icmp slt", size, count - 1)
        )
        if isinstance(one, UnstartedGenerator) or find_member(code, one.cls, "__next__"):
            code.hand_back_if(is_wrong, "it unpacks an iterator of the wrong length")
        code.raise_if(is_wrong, ValueError)
        values: list[Value] = [
            read_item(code, sequence, str(at)) for at in range(count if star is None else star)
        ]
        if star is not None:
            bounds = code.integer(star), code.integer(code.op("sub", size, after)), code.none
            rest = call_method(code, sequence, "__getitem__", Unboxed(SLICE, bounds))
            values.append(rest if rest.cls is list else code.call(list, rest))
            values += [
                read_item(code, sequence, code.op("sub", size, at)) for at in range(after, 0, -1)
            ]
        return values

    def take(one: Value) -> Value:
        return new_tuple(from_struct(one) if is_struct_tuple(one) else from_sequence(one))

    result = by_kind(code, items, take)
    assert isinstance(result, Unboxed)
    return result
