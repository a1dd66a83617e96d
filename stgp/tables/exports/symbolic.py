"""A formula as a SymPy expression. It is built from objects, so no column's name is ever parsed."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal

import attrs
import sympy

from stgp.tables import language
from stgp.tables.exports.source import display_name
from stgp.tables.features import Feature
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Variable
from stgp.trees.visitor import FirstOrderVisitor

_MAX_INTEGER = 1e6
_MIN_DIGITS = 6
"""With fewer significant digits, a constant could match a multiple of π by chance."""
_TOLERANCE = 1e-9
"""The relative error that is allowed in a constant with more digits than a fit determines."""


def to_sympy(expr: Expr[object], features: Mapping[str, Feature]) -> sympy.Expr:
    """A formula for SymPy, in which each column is a `Symbol` of its name, with no assumptions.

    Args:
        expr: The formula.
        features: What each of its variables stands for.
    """
    return expr.accept(SymPyBuilder(features))


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """A power, with a power of a power collapsed as is valid wherever both are real."""
    collapses = isinstance(base, sympy.exp) or (base.is_Pow and base.exp.is_Number)
    inner, first = base.as_base_exp() if collapses else (base, 1)
    total = first * exponent
    if isinstance(first, sympy.Integer) and first.is_even and not exponent.is_Integer:
        inner = _absolute(inner)
    if total.is_Float and (float(total).is_integer() or abs(float(total)) == 0.5):
        total = sympy.Rational(total)
    if isinstance(inner, sympy.Abs) and total.is_even:
        inner = inner.args[0]
    return inner**total


def _absolute(value: sympy.Expr) -> sympy.Expr:
    """An unevaluated `Abs`, since SymPy would rewrite that of a possibly complex value."""
    return value if isinstance(value, sympy.Abs) else sympy.Abs(value, evaluate=False)


_OPERATIONS: dict[str, Callable[..., sympy.Expr]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "square": lambda base: _power(base, sympy.Integer(2)),
    "sqrt": lambda base: _power(base, sympy.S.Half),
    "pow": _power,
    "abs": _absolute,
    "when": lambda test, value: sympy.Piecewise((value, test), (0, True)),
    "if_": lambda test, value, other: sympy.Piecewise((value, test), (other, True)),
}
"""The stock primitives that are not SymPy's function of the same name."""


@attrs.frozen
class SymPyBuilder(FirstOrderVisitor[sympy.Expr]):
    """Translates a formula. A subclass may give decimals, columns and calls other forms."""

    features: Mapping[str, Feature]

    def decimal(self, value: float) -> sympy.Expr:
        """A positive constant that has no exact form."""
        return sympy.Float(value)

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> sympy.Expr:
        return self.apply(node, [arg.accept(self) for arg in args])

    def apply(self, node: Call, values: list[sympy.Expr]) -> sympy.Expr:
        if node.primitive not in (*language.ARITHMETIC, *language.FUNCTIONS):
            return sympy.Function(node.name)(*values)
        return (_OPERATIONS.get(node.name) or getattr(sympy, node.name))(*values)

    def visit_constant(self, node: Constant) -> sympy.Expr:
        assert isinstance(node.value, float)
        size = abs(node.value)
        exact = _exact_form(size)
        number = self.decimal(size) if exact is None else exact
        return -number if node.value < 0 else number

    def visit_variable(self, node: Variable) -> sympy.Expr:
        feature = self.features[node.name]
        return sympy.Symbol(feature.name if feature.kind == "number" else display_name(feature))


def _exact_form(value: float) -> sympy.Expr | None:
    """The integer, third or simple multiple of π that a constant stands for, if any."""
    if value.is_integer() and value < _MAX_INTEGER:
        return sympy.Integer(int(value))
    _, digits, place = Decimal(repr(value)).normalize().as_tuple()
    if len(digits) < _MIN_DIGITS or not isinstance(place, int):
        return None
    tolerance = max(10.0**place / 2, value * _TOLERANCE)
    return next((form for near, form in _exact_forms() if abs(near - value) <= tolerance), None)


@functools.cache
def _exact_forms() -> list[tuple[float, sympy.Expr]]:
    pi, small = sympy.pi, (1, 2, 3, 4, 6, 8, 16, 32)
    ratios = dict.fromkeys(sympy.Rational(above, below) for above in small for below in small)
    roots = [sympy.sqrt(pi), sympy.sqrt(2 * pi)]
    forms = [
        *(ratio * pi**exponent for ratio in ratios for exponent in (1, -1, 2, -2)),
        *(form**sign for form in (*roots, pi / 180) for sign in (1, -1)),
        *(ratio for ratio in ratios if ratio.q % 3 == 0),
    ]
    return [(float(form), form) for form in forms]
