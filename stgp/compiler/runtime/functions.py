"""The `operator` module, and `functools.partial`."""

from __future__ import annotations

import functools
import operator
from typing import Any

from stgp.compiler import operators
from stgp.compiler.arithmetic import Operator
from stgp.compiler.attributes import read_attribute
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.expressions import keywords_of
from stgp.compiler.flow import by_kinds
from stgp.compiler.forms import form_of, inline, intrinsic, stands_for
from stgp.compiler.kinds import Family, Keywords
from stgp.compiler.memory import fields_of, lift, new_tuple, read_field
from stgp.compiler.runtime.intrinsics import index, new
from stgp.compiler.values import Unboxed, Value


def _register(op: Operator, *aliases: Operator) -> None:
    def binary(code: Code, a: Value, b: Value, /) -> Value:
        return operators.binary(code, op, a, b)

    def unary(code: Code, a: Value, /) -> Value:
        return operators.unary(code, op, a)

    form_of(op, *aliases)(intrinsic(binary if op in operators.OPERATORS.values() else unary))


for _op in *operators.OPERATORS.values(), *operators.UNARY_OPERATORS.values():
    _register(_op)
_register(operator.abs, abs)
form_of(operator.getitem)(intrinsic(operators.get_item))
form_of(operator.index)(index)


@form_of(operator.not_)
@inline
def negation(value: Any, /) -> bool:
    return not value


@form_of(operator.contains)
@inline
def contains(container: Any, item: Any, /) -> bool:
    return item in container


@form_of(divmod)
@inline
def quotient_and_remainder(a: Any, b: Any, /) -> Any:
    return a // b, a % b


def _getter(cls: type, code: Code, *args: Value) -> Value:
    """Make an `itemgetter` or `attrgetter`.

    Its keys go in its family, so that they stay constants.
    """
    if not args or not all(arg.is_known and arg.cls in (int, str) for arg in args):
        raise UnsupportedError(f"the arguments of `{cls.__name__}` must be constants")
    return Unboxed(Family(cls, "struct", 0, tuple(arg.known for arg in args)), ())


for _cls in operator.itemgetter, operator.attrgetter:
    form_of(_cls)(intrinsic(functools.partial(_getter, _cls)))


@stands_for(operator.itemgetter, operator.attrgetter)
class Getter:
    @intrinsic
    def __call__(code: Code, getter: Value, target: Value) -> Value:
        def get(key: Any) -> Value:
            if getter.cls is operator.itemgetter:
                return operators.get_item(code, target, lift(code, key))
            return functools.reduce(functools.partial(read_attribute, code), key.split("."), target)

        keys = getter.family.detail
        assert isinstance(keys, tuple)
        return get(keys[0]) if len(keys) == 1 else new_tuple([get(key) for key in keys])


@form_of(functools.partial)
@inline
def make_partial(function: Any, /, *args: Any, **keywords: Any) -> Any:
    return new(functools.partial, func=function, args=args, _keywords=keywords)


@stands_for(functools.partial)
class Partial:
    @intrinsic
    def __call__(code: Code, partial: Value, /, *args: Value, **keywords: Value) -> Value:
        function, first, named = (
            read_field(code, partial, name) for name in ("func", "args", "_keywords")
        )

        def call(first: Value, named: Value) -> Value:
            given = keywords_of(code, named) | keywords
            return code.call(function, *fields_of(code, first), *args, **given)

        if not all(family.layout == "struct" for family in first.families):
            raise UnsupportedError("`partial` compiles only with a fixed number of arguments")
        return by_kinds(code, (first, named), call)

    @staticmethod
    def _to_fields(partial: Any) -> dict[str, object]:
        return {"func": partial.func, "args": partial.args, "_keywords": Keywords(partial.keywords)}
