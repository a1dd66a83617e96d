"""Specialising functions: each is compiled once for each *shape* of its arguments.

An argument's shape is its kinds, or its value if it is a constant boolean, or the shapes of its
fields if it is a small unboxed struct.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeAlias

import attrs

from stgp.compiler.code import Code
from stgp.compiler.kinds import Family, Kind, KindSet
from stgp.compiler.memory import boxed
from stgp.compiler.unit import Function
from stgp.compiler.values import REFUSED, UNKNOWN, Deferred, Tagged, Unboxed, Value, of_kinds

Write: TypeAlias = Callable[[Code, Sequence[Value]], Value]

_MAX_SPREAD_FIELDS = 12
_MAX_NESTED_VERSIONS = 3
"""How many versions a recursive function gets, before further ones share general shapes."""


@attrs.frozen
class _TaggedShape:
    """An argument that is passed as a tag and bits, or not at all if it is a constant boolean."""

    kinds: tuple[Kind, ...]
    constant: object = UNKNOWN


@attrs.frozen
class _StructShape:
    """A struct that is passed field by field."""

    struct: Family
    fields: tuple[_Shape, ...]


_Shape: TypeAlias = _TaggedShape | _StructShape | KindSet | None
"""A `KindSet` is a general shape that grows to fit. `None` is an argument that did not compile."""


def call_version(code: Code, key: Hashable, args: Sequence[Value], write: Write) -> Tagged:
    """Call the version of a function for the shapes of some arguments, creating it if it is new.

    `key` identifies the function. `write` writes its body, given the parameters, and returns the
    result.
    """
    versions, operands = code.unit.versions.setdefault(key, {}), list[str]()
    shapes = tuple([_flatten(code, arg, operands, (at,)) for at, arg in enumerate(args)])
    if shapes not in versions and nested_versions(code, key) >= _MAX_NESTED_VERSIONS:
        shapes, operands = _generalised(code, key, args)
    if shapes not in versions:

        def define(function: Function) -> str:
            inner, names = Code(code.unit, function), (f"%p{n}" for n in itertools.count())
            with inner.noting_refusals():
                result = write(inner, [_rebuilt(inner, shape, names) for shape in shapes])
                inner.return_value(boxed(inner, result, "result"))
            return inner.define(len(operands))

        versions[shapes] = code.unit.new_function(define, key)
    return code.call_function(versions[shapes], operands)


def nested_versions(code: Code, key: Hashable) -> int:
    """Count the versions of a function among the current function and its creators."""
    return sum(function.key == key for function in code.function.ancestors())


def _flatten(code: Code, value: Value, operands: list[str], path: tuple[int, ...]) -> _Shape:
    """Return an argument's shape, and append the operands that pass it to `operands`."""
    if value is REFUSED:
        return None
    if isinstance(value, Deferred):
        with code.within(path):
            value = value.materialise(code)
    if isinstance(value, Unboxed) and len(value.fields) <= _MAX_SPREAD_FIELDS:
        fields = [
            _flatten(code, field, operands, (*path, at)) for at, field in enumerate(value.fields)
        ]
        return _StructShape(value.struct, tuple(fields))
    tagged = boxed(code, value, path)
    if isinstance(tagged.constant, bool):
        return _TaggedShape(tagged.kinds, tagged.constant)
    operands += [tagged.tag, tagged.bits]
    return _TaggedShape(tuple([kind.root for kind in tagged.kinds]))


def _generalised(
    code: Code, key: Hashable, args: Sequence[Value]
) -> tuple[tuple[_Shape, ...], list[str]]:
    """Return shapes that depend only on the arguments' families, and the operands to pass."""
    values = [boxed(code, arg, "general", at) for at, arg in enumerate(args)]
    families = tuple([value.families for value in values])
    shapes = tuple([code.unit.kind_set((key, families, at)) for at in range(len(args))])
    for kinds, value in zip(shapes, values, strict=True):
        code.unit.add(kinds, value.kinds)
    return shapes, [operand for value in values for operand in (value.tag, value.bits)]


def _rebuilt(code: Code, shape: _Shape, names: Iterator[str]) -> Value:
    """Rebuild an argument inside the callee, from the names of its LLVM parameters."""
    match shape:
        case None:
            return REFUSED
        case _StructShape(struct, fields):
            return Unboxed(struct, tuple([_rebuilt(code, field, names) for field in fields]))
        case _TaggedShape(_, bool(constant)):
            return code.literal(constant)
    kinds = shape.kinds if isinstance(shape, _TaggedShape) else code.members(shape)
    return of_kinds(tuple([kind.root for kind in kinds]), next(names), next(names))
