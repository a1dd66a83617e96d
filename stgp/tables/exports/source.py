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

_CHOICE, _SUM, _PRODUCT, _POWER, _ATOM = range(5)
_INFIX: dict[Node, tuple[str, int]] = {
    language.ADD: (" + ", _SUM),
    language.SUB: (" - ", _SUM),
    language.MUL: ("*", _PRODUCT),
    language.DIV: ("/", _PRODUCT),
}
_RESERVED = ("math", "predict", "scores", "abs", "max", "str", "float", "tuple", "object")
"""A column with such a name gets a parameter that ends in `_`."""


def display_name(feature: Feature) -> str:
    name = feature.name if feature.name.isidentifier() else f"`{feature.name}`"
    return {"number": name, "level": f"{name} == {feature.level!r}", "missing": f"missing({name})"}[
        feature.kind
    ]


@attrs.frozen
class Infix(FirstOrderVisitor[tuple[str, int]]):
    """Gives some text and how tightly it binds."""

    variables: Mapping[str, str]

    def text(self, expr: Expr[object], least: int = _CHOICE) -> str:
        text, binding = expr.accept(self)
        return text if binding >= least else f"({text})"

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> tuple[str, int]:
        if node in _INFIX:
            mark, binding = _INFIX[node]
            if binding == _SUM and args[1].size == 1 and args[1].node.name.startswith("-"):
                other = _INFIX[language.SUB if node is language.ADD else language.ADD][0]
                return self.text(args[0], _SUM) + other + self.text(args[1])[1:], _SUM
            is_negated = node is language.MUL and args[0].node is language.number(-1)
            first = (
                "-"
                if is_negated
                else self.text(args[0], _SUM if args[0].size == 1 else binding) + mark
            )
            return first + self.text(args[1], binding + 1), binding
        if node is language.SQUARE:
            return f"{self.text(args[0], _ATOM)}**2", _POWER
        if node is language.POW:
            is_negative = args[1].size == 1 and args[1].node.name.startswith("-")
            exponent = self.text(args[1], _SUM if is_negative else _ATOM)
            return f"{self.text(args[0], _ATOM)}**{exponent}", _POWER
        texts = [
            self.text(arg, _SUM if node in (language.WHEN, language.IF) else _CHOICE)
            for arg in args
        ]
        if node is language.WHEN or node is language.IF:
            return f"{texts[1]} if {texts[0]} else {texts[2] if texts[2:] else 0}", _CHOICE
        return f"{node.name}({', '.join(texts)})", _ATOM

    def visit_constant(self, node: Constant) -> tuple[str, int]:
        return node.name.removesuffix(".0"), _SUM if node.name.startswith("-") else _ATOM

    def visit_variable(self, node: Variable) -> tuple[str, int]:
        return self.variables[node.name], _ATOM


def python_source(
    exprs: Sequence[Expr[object]], features: Mapping[str, Feature], classes: Sequence[str]
) -> str:
    """A module that defines `predict`, which takes a row's cells, and fills in those that lack.

    Several formulas give the class of the greatest or, if there are no classes, a tuple.
    """
    from stgp.interpreters.exports.definitions import Definitions
    from stgp.interpreters.exports.module import plain_module
    from stgp.interpreters.exports.namespace import identifiers

    columns = {feature.column: feature.name for feature in features.values()}
    params = dict(zip(columns, identifiers(columns.values(), _RESERVED), strict=True))
    names = Definitions(["predict", *params.values()], exact=False)
    annotations = dict.fromkeys(params.values(), "object")
    numeric = {feature.column for feature in features.values() if feature.kind == "number"}
    variables, flags, fills = {}, [], []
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
            flags.append(f"{variables[variable]} = {is_missing}")
    scores = names.namespace.fresh("scores")

    def ending(values: Sequence[str]) -> str:
        listed = ", ".join(values)
        if len(classes) > 2:
            return f"{scores} = [{listed}]; return {list(classes)!r}[{scores}.index(max({scores}))]"
        if classes:
            return f"return {classes[1]!r} if {listed} > 0 else {classes[0]!r}"
        return f"return {listed}"

    floats = f"tuple[{', '.join(['float'] * len(exprs))}]" if exprs[1:] else "float"
    result, opening = "str" if classes else floats, [*flags, *fills]
    return plain_module(
        names, "predict", annotations, result, exprs, variables, opening=opening, ending=ending
    )
