"""A formula in the columns' own names: as text, as Python, and for SymPy.

Brackets keep the tree's order of operations, so each computes what the model does.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from stgp.tables import cells, language
from stgp.tables.features import Feature
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node, Variable
from stgp.trees.visitor import FirstOrderVisitor

_CHOICE, _SUM, _PRODUCT, _POWER, _ATOM = range(5)
_INFIX: dict[Node, tuple[str, int, Callable[[Any, Any], Any]]] = {
    language.ADD: (" + ", _SUM, operator.add),
    language.SUB: (" - ", _SUM, operator.sub),
    language.MUL: ("*", _PRODUCT, operator.mul),
    language.DIV: ("/", _PRODUCT, operator.truediv),
}


def display_name(feature: Feature) -> str:
    name = feature.column if feature.column.isidentifier() else f"`{feature.column}`"
    return {"number": name, "level": f"{name} == {feature.level!r}", "missing": f"missing({name})"}[
        feature.kind
    ]


@attrs.frozen
class Infix(FirstOrderVisitor[tuple[str, int]]):
    """Gives some text and how tightly it binds. `name` says what a function is called."""

    variables: Mapping[str, str]
    name: Callable[[Call], str] = operator.attrgetter("name")

    def text(self, expr: Expr[object], least: int = _CHOICE) -> str:
        text, binding = expr.accept(self)
        return text if binding >= least else f"({text})"

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> tuple[str, int]:
        if node in _INFIX:
            mark, binding, _ = _INFIX[node]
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
        texts = [
            self.text(arg, _SUM if node in (language.WHEN, language.IF) else _CHOICE)
            for arg in args
        ]
        if node is language.WHEN or node is language.IF:
            return f"{texts[1]} if {texts[0]} else {texts[2] if texts[2:] else 0}", _CHOICE
        return f"{self.name(node)}({', '.join(texts)})", _ATOM

    def visit_constant(self, node: Constant) -> tuple[str, int]:
        return node.name.removesuffix(".0"), _SUM if node.name.startswith("-") else _ATOM

    def visit_variable(self, node: Variable) -> tuple[str, int]:
        return self.variables[node.name], _ATOM


@attrs.frozen
class Symbolic(FirstOrderVisitor[Any]):
    """Builds SymPy's objects directly, so no name is ever parsed."""

    features: Mapping[str, Feature]
    sympy: Any

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Any:
        sympy, values = self.sympy, [arg.accept(self) for arg in args]
        if node in _INFIX:
            return _INFIX[node][2](*values)
        if node is language.SQUARE:
            return values[0] ** 2
        if node is language.WHEN or node is language.IF:
            return sympy.Piecewise((values[1], values[0]), (values[2] if values[2:] else 0, True))
        is_stock = node.primitive in language.FUNCTIONS
        return (getattr(sympy, node.name) if is_stock else sympy.Function(node.name))(*values)

    def visit_constant(self, node: Constant) -> Any:
        assert isinstance(node.value, float)
        is_simple = abs(node.value) < 1e6 and (2 * node.value).is_integer()
        return self.sympy.Rational(node.value) if is_simple else self.sympy.Float(node.value)

    def visit_variable(self, node: Variable) -> Any:
        feature = self.features[node.name]
        return self.sympy.Symbol(
            feature.column if feature.kind == "number" else display_name(feature)
        )


def latex_name(name: str) -> str:
    """A column's name, in which nothing acts as a command."""
    if len(name) == 1 and name.isalpha() and name.isascii():
        return name
    special = {
        "\\": r"\textbackslash{}",
        "^": r"\^{}",
        "~": r"\~{}",
        **{c: f"\\{c}" for c in "#$%&_{}"},
    }
    return rf"\text{{{name.translate(str.maketrans(special))}}}"


def python_source(
    exprs: Sequence[Expr[object]], features: Mapping[str, Feature], classes: Sequence[str]
) -> str:
    from stgp.interpreters.exports.definitions import Definitions
    from stgp.interpreters.exports.namespace import identifiers

    columns = list(dict.fromkeys(feature.column for feature in features.values()))
    reserved = ["math", "predict", "scores", "max", "str", "float"]
    params = dict(zip(columns, identifiers(columns, reserved), strict=True))
    names = Definitions([*reserved, *params.values()], exact=False)

    def key(param: str) -> str:
        return f"{names.refer(feature.key, user=cells.__name__)}({param})"

    tests, fills, kinds = {}, list[str](), {}
    for variable, feature in features.items():
        param = params[feature.column]
        if feature.kind == "level":
            tests[variable] = f"{key(param)} == {feature.key(feature.level)!r}"
        elif feature.kind == "missing":
            tests[variable] = names.namespace.fresh(f"no_{param}")
            fills.insert(0, f"{tests[variable]} = not {key(param)}")
        else:
            kinds[param], tests[variable] = "float | None", param
            fills.append(
                f"{param} = {feature.fill!r} if {param} is None or math.isnan({param}) else {param}"
            )

    def function(node: Call) -> str:
        return (
            f"math.{node.name}"
            if node.primitive in language.FUNCTIONS
            else names.primitive(node.primitive)
        )

    texts = [Infix(tests, function).text(expr) for expr in exprs]
    if len(classes) > 2:
        lines = [
            f"scores = [{', '.join(texts)}]",
            f"return {list(classes)!r}[scores.index(max(scores))]",
        ]
    elif classes:
        lines = [f"return {classes[1]!r} if ({texts[0]}) > 0 else {classes[0]!r}"]
    else:
        lines = [f"return {texts[0]}"]
    listed = ", ".join(f"{param}: {kinds.get(param, 'object')}" for param in params.values())
    body = "\n    ".join(
        [f"def predict({listed}) -> {'str' if classes else 'float'}:", *fills, *lines]
    )
    head = "\n".join(["import math", *names.namespace.imports])
    return "\n\n\n".join([head, *names.namespace.definitions, body]) + "\n"
