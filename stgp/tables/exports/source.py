"""A formula in the columns' own names: as text, and as a Python function of a row.

Brackets keep the tree's order of operations, so each computes what the model does.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import attrs

from stgp.tables import language
from stgp.tables.features import Feature
from stgp.tables.files import cells
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node, Variable
from stgp.trees.visitor import FirstOrderVisitor

_CONDITIONAL, _SUM, _PRODUCT, _POWER, _ATOM = range(5)
_INFIX: dict[Node, tuple[str, int]] = {
    language.ADD: (" + ", _SUM),
    language.SUB: (" - ", _SUM),
    language.MUL: ("*", _PRODUCT),
    language.DIV: ("/", _PRODUCT),
}
_RESERVED = ("math", "predict", "scores", "abs", "max", "str", "float", "tuple", "object")
"""A column with such a name gets a parameter that ends in `_`."""


def display_name(feature: Feature) -> str:
    """How a formula's text shows a feature: `km`, `zone == 'city'` or `missing(km)`."""
    name = feature.name if feature.name.isidentifier() else f"`{feature.name}`"
    if feature.kind == "level":
        return f"{name} == {feature.level!r}"
    return f"missing({name})" if feature.kind == "missing" else name


@attrs.frozen
class InfixPrinter(FirstOrderVisitor[tuple[str, int]]):
    """Prints a formula with the given text for each variable.

    Each visit gives a subtree's text and its precedence.
    """

    variables: Mapping[str, str]

    def text(self, expr: Expr[object], min_precedence: int = _CONDITIONAL) -> str:
        """A tree's text, in brackets if its precedence is below `min_precedence`."""
        text, precedence = expr.accept(self)
        return text if precedence >= min_precedence else f"({text})"

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> tuple[str, int]:
        if node in _INFIX:
            return self._binary(node, *args)
        if node is language.SQUARE:
            return f"{self.text(args[0], _ATOM)}**2", _POWER
        if node is language.POW:
            exponent = self.text(args[1], _SUM if _is_negative_constant(args[1]) else _ATOM)
            return f"{self.text(args[0], _ATOM)}**{exponent}", _POWER
        if node is language.WHEN or node is language.IF:
            test, value, *other = (self.text(arg, _SUM) for arg in args)
            return f"{value} if {test} else {other[0] if other else 0}", _CONDITIONAL
        return f"{node.name}({', '.join(map(self.text, args))})", _ATOM

    def _binary(self, node: Call, left: Expr[object], right: Expr[object]) -> tuple[str, int]:
        """Infix arithmetic, with `x - 2` for `x + -2`, and `-x` for `-1*x`."""
        operator, precedence = _INFIX[node]
        if precedence == _SUM and _is_negative_constant(right):
            opposite = " - " if node is language.ADD else " + "
            return self.text(left, _SUM) + opposite + self.text(right).removeprefix("-"), _SUM
        right_text = self.text(right, precedence + 1)
        if node is language.MUL and left.node is language.number(-1):
            return f"-{right_text}", precedence
        left_text = self.text(left, _SUM if left.size == 1 else precedence)
        return left_text + operator + right_text, precedence

    def visit_constant(self, node: Constant) -> tuple[str, int]:
        return node.name.removesuffix(".0"), _SUM if node.name.startswith("-") else _ATOM

    def visit_variable(self, node: Variable) -> tuple[str, int]:
        return self.variables[node.name], _ATOM


def _is_negative_constant(expr: Expr[object]) -> bool:
    return expr.size == 1 and expr.node.name.startswith("-")


def python_source(
    exprs: Sequence[Expr[object]], features: Mapping[str, Feature], classes: Sequence[object]
) -> str:
    """A module that defines `predict`, which takes a row's cells and fills in any empty ones.

    Several formulas give the class of the greatest or, if there are no classes, a tuple.
    """
    from stgp.interpreters.exports.definitions import ModuleBuilder
    from stgp.interpreters.exports.module import plain_module
    from stgp.interpreters.exports.namespace import identifiers

    columns = {feature.column: feature.name for feature in features.values()}
    params = dict(zip(columns, identifiers(columns.values(), _RESERVED), strict=True))
    names = ModuleBuilder(["predict", *params.values()], exact=False)
    annotations = dict.fromkeys(params.values(), "object")
    numeric = {feature.column for feature in features.values() if feature.kind == "number"}
    variables, missing_tests, fills = {}, [], []
    for variable, feature in features.items():
        param = params[feature.column]
        if feature.column in numeric and feature.kind != "level":
            is_missing = f"{param} is None or {names.refer(math, 'math')}.isnan({param})"
        else:
            key = f"{names.refer(feature.key, user=cells.__name__)}({param})"
            is_missing = f"not {key}"
        if feature.kind == "number":
            annotations[param], variables[variable] = "float | None", param
            fills.append(f"if {is_missing}: {param} = {feature.fill!r}")
        elif feature.kind == "level":
            variables[variable] = f"{key} == {feature.key(feature.level)!r}"
        else:
            variables[variable] = names.namespace.fresh(f"no_{param}")
            missing_tests.append(f"{variables[variable]} = {is_missing}")
    scores = names.namespace.fresh("scores")

    def ending(values: Sequence[str]) -> str:
        listed = ", ".join(values)
        if len(classes) > 2:
            return f"{scores} = [{listed}]; return {list(classes)!r}[{scores}.index(max({scores}))]"
        if classes:
            return f"return {classes[1]!r} if {listed} > 0 else {classes[0]!r}"
        return f"return {listed}"

    floats = f"tuple[{', '.join(['float'] * len(exprs))}]" if exprs[1:] else "float"
    result, opening = type(classes[0]).__name__ if classes else floats, [*missing_tests, *fills]
    return plain_module(
        names, "predict", annotations, result, exprs, variables, opening=opening, ending=ending
    )
