"""What the source of a user's primitive proves: that it is pure, and the class of its result."""

from __future__ import annotations

import ast
import math
import types
from collections.abc import Mapping, Sequence

import attrs

from stgp.interpreters.exports.syntax import Suite, stored, walk_all
from stgp.trees.signature import Signature
from stgp.types.terms import FunctionType, Type, walk
from stgp.types.values import classes

_DATA = (bool, int, float, str, list, tuple)
_NUMBERS = (bool, int, float)
_PURE_BUILTINS = (abs, len, max, min, sorted, sum, float, int, str, bool)
_PURE_METHODS = {*dir(str), "count", "index"} - {"format", "format_map"}
_INTEGER_MATHS = ("ceil", "comb", "factorial", "floor", "gcd", "isqrt", "lcm", "perm", "trunc")
_REAL_MATHS = """acos asin atan atan2 cbrt copysign cos cosh e erf exp expm1 fabs fmod hypot inf log
log10 log1p log2 pi pow sin sinh sqrt tan tanh tau""".split()  # noqa: SIM905


def is_pure(body: Suite, signature: Signature, outer: Mapping[str, object]) -> bool:
    """Whether a body only returns operators and pure functions, applied to built-in data."""
    given = {cls for type_ in signature.types for part in walk(type_) for cls in classes(part)}
    if signature.state or len(body) > 1 or not given <= {*_DATA, types.NoneType}:
        return False
    attributes = (part for part in walk_all(body) if isinstance(part, ast.Attribute))
    return all(
        value is math or any(value is known for known in _PURE_BUILTINS) or _is_maths(value)
        for value in outer.values()
    ) and all(part.attr in _PURE_METHODS or hasattr(math, part.attr) for part in attributes)


def _is_maths(value: object) -> bool:
    return isinstance(value, types.BuiltinFunctionType) and value.__module__ == "math"


def needs_no_conversion(
    body: Suite, signature: Signature, params: Sequence[str], outer: Mapping[str, object]
) -> bool:
    """Whether a body's result is sure to have the declared class, without being converted."""
    wanted = classes(signature.result)
    if object in wanted or set(wanted).isdisjoint(_NUMBERS):
        return True
    given = zip(params, signature.inputs, strict=True)
    known = {name: _only_class(param.type) for name, param in given if name not in stored(*body)}
    results = (part.value for part in walk_all(body) if isinstance(part, ast.Return))
    return all(value and (_Inference(known, outer).class_of(value),) == wanted for value in results)


def _only_class(type_: Type) -> type | None:
    """The class of a parameter's value, or of what it returns if it is a function."""
    first, *others = classes(type_.args[-1] if isinstance(type_, FunctionType) else type_)
    return None if others else first


@attrs.frozen
class _Inference:
    """Finds which of `bool`, `int` and `float` an expression gives, where that is evident."""

    known: Mapping[str, type | None]
    outer: Mapping[str, object]

    def class_of(self, node: ast.expr) -> type | None:
        match node:
            case ast.Constant(value):
                return type(value)
            case ast.Name(name) | ast.Call(ast.Name(name)) if name in self.known:
                return self.known[name]
            case ast.UnaryOp(ast.Not()):
                return bool
            case ast.Compare(left, _, others):
                return bool if all(self.class_of(e) in _DATA for e in (left, *others)) else None
            case ast.BoolOp(values=choices):
                return self._common(choices)
            case ast.IfExp(_, then, otherwise):
                return self._common([then, otherwise])
            case ast.UnaryOp(ast.USub(), operand):
                return self._arithmetic([operand])
            case ast.BinOp(
                left, ast.Add() | ast.Sub() | ast.Mult() | ast.Mod() | ast.FloorDiv(), right
            ):
                return self._arithmetic([left, right])
            case ast.BinOp(left, ast.Div(), right):
                return float if self._arithmetic([left, right]) else None
            case ast.BinOp(left, ast.Pow(), ast.Constant(int())):
                return self._arithmetic([left])
            case ast.Call(function, args, []):
                return self._result(function, args)
        return float if self._name_in_maths(node) in _REAL_MATHS else None

    def _common(self, choices: list[ast.expr]) -> type | None:
        first, *others = set(map(self.class_of, choices))
        return None if others else first

    def _arithmetic(self, operands: list[ast.expr]) -> type | None:
        found = set(map(self.class_of, operands))
        return None if not found <= set(_NUMBERS) else float if float in found else int

    def _result(self, function: ast.expr, args: list[ast.expr]) -> type | None:
        if name := self._name_in_maths(function):
            return float if name in _REAL_MATHS else int if name in _INTEGER_MATHS else None
        value = self.outer.get(function.id) if isinstance(function, ast.Name) else None
        if value is abs:
            return self._arithmetic(args)
        if (value is min or value is max) and len(args) > 1:
            return self._common(args)
        return int if value is len else next((cls for cls in _NUMBERS if cls is value), None)

    def _name_in_maths(self, node: ast.expr) -> str | None:
        match node:
            case ast.Attribute(ast.Name(module), name) if self.outer.get(module) is math:
                return name
            case ast.Name(name) if _is_maths(value := self.outer.get(name)):
                return getattr(value, "__name__", None)
        return None
