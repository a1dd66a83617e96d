"""A formula as it is printed in a paper: in LaTeX, or as notation that the report page typesets."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

import attrs
import sympy

from stgp.drawing.notation import GREEK, MathBox, latex
from stgp.tables import language
from stgp.tables.exports.symbolic import SymPyBuilder
from stgp.tables.features import Feature
from stgp.tables.files.headers import split_unit
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Variable

_MINUS: MathBox = ("operator", "\N{MINUS SIGN}")
_EQUALS: MathBox = ("operator", "=")
_SPACE: MathBox = ("space",)
_CASES = sympy.Function("if")
_TWO_PI = sympy.Symbol("2π")
_FUNCTION_NAMES = {"log": "ln", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_SYMBOLS = {name: letter for name, letter in GREEK.items() if name != "pi"}
"""A column called `pi` is not the number."""


def to_latex(
    exprs: Sequence[Expr[object]], features: Mapping[str, Feature], heads: Sequence[str] = ()
) -> str:
    """Formulas for LaTeX's math mode, with `amsmath`. The arguments are those of `typeset`."""
    return latex(typeset(exprs, features, heads))


def typeset(
    exprs: Sequence[Expr[object]], features: Mapping[str, Feature], heads: Sequence[str] = ()
) -> MathBox:
    """Formulas as notation, which can be stored as JSON.

    Args:
        exprs: The formulas.
        features: What each of their variables stands for.
        heads: The left side of each equation. A single formula needs none. A unit is left
            out, unless it may be what tells two heads apart.
    """
    typesetter, builder = _Typesetter(features), _LiteralBuilder(features)
    boxes = [typesetter.sum(expr.accept(builder)) for expr in exprs]
    if len({name.partition(" ")[0] for name in heads}) == len(heads):
        heads = [split_unit(head)[0] for head in heads]
    lines = [(_name(head), _row(_EQUALS, box)) for head, box in zip(heads, boxes, strict=False)]
    if len(boxes) > 1:
        return ("equations", *(_row(*line) for line in lines))
    return _row(*lines[0]) if lines else boxes[0]


class _Decimal(sympy.Symbol):  # type: ignore[misc]
    """A constant, named by its digits. SymPy would fold a `Float` into others with 15 digits."""


class _LiteralBuilder(SymPyBuilder):
    """Keeps each constant's digits, each variable's own name, and each branch where it is."""

    def decimal(self, value: float) -> sympy.Expr:
        return _Decimal(repr(value))

    def visit_constant(self, node: Constant) -> sympy.Expr:
        number = super().visit_constant(node)
        if number.has(sympy.sqrt(2)):  # SymPy writes 1/√(2π) as √2/(2√π).
            exponent = number.as_coeff_exponent(sympy.pi)[1]
            return sympy.sign(number) * _TWO_PI**exponent
        return number

    def visit_variable(self, node: Variable) -> sympy.Expr:
        return sympy.Symbol(node.name)

    def apply(self, node: Call, values: list[sympy.Expr]) -> sympy.Expr:
        if node is language.WHEN:
            return values[0] * values[1]
        if node is language.IF:
            return _CASES(*values)
        if node is language.POW and isinstance(decimal := values[1].as_coeff_Mul()[1], _Decimal):
            # A fixed exponent is a number again, so that powers of one base combine.
            values[1] = values[1].subs(decimal, float(decimal.name))
        if node in (language.MUL, language.DIV) and any(value.is_Add for value in values):
            # SymPy would multiply out 2*(x + y).
            values = [
                sympy.sign(value) * _Decimal(str(abs(value)))
                if value.is_Integer and abs(value) > 1
                else value
                for value in values
            ]
        return super().apply(node, values)


@attrs.frozen
class _Typesetter:
    """Lays out what `_LiteralBuilder` built as boxes, with brackets where precedence needs them."""

    features: Mapping[str, Feature]

    def sum(self, expr: sympy.Expr) -> MathBox:
        terms = sorted(sympy.Add.make_args(expr), key=self._term_order)
        # A sum opens with a positive term if it has one: 1 - x, and not -x + 1.
        first = next((term for term in terms if not _is_negative(term)), terms[0])
        parts: list[MathBox] = []
        for term in [first, *(term for term in terms if term is not first)]:
            sign = [_MINUS] if _is_negative(term) else [("operator", "+")] if parts else []
            parts += [*sign, self._quotient(term)]
        return _row(*parts)

    def _quotient(self, term: sympy.Expr) -> MathBox:
        """A term without its sign."""
        coefficient, factors = term.as_coeff_mul()
        above, below = ([part] for part in abs(coefficient).as_numer_denom())
        for factor in factors:
            if factor.is_Pow and factor.exp.is_Number and factor.exp < 0:
                below.append(factor.base**-factor.exp)
            else:
                above.append(factor)
        if all(factor == 1 for factor in below):
            return self._product(above, is_alone=False)
        return ("fraction", self._product(above), self._product(below))

    def _product(self, factors: Iterable[sympy.Expr], is_alone: bool = True) -> MathBox:
        """Some factors side by side. A lone sum needs no brackets if it `is_alone` in its box."""
        kept = sorted((factor for factor in factors if factor != 1), key=self._factor_order)
        if is_alone and len(kept) == 1 and kept[0].is_Add:
            return self.sum(kept[0])
        boxes = [self._factor(factor) for factor in kept] or [("number", "1")]
        parts = [boxes[0]]
        for before, box in itertools.pairwise(boxes):
            # Two numbers, or a word and another name, would read as one if only spaced.
            kinds = {_first_kind(before), _first_kind(box)}
            needs_dot = _first_kind(box) == "number" or kinds in ({"text"}, {"text", "letter"})
            parts += [("operator", "\N{MIDDLE DOT}") if needs_dot else _SPACE, box]
        return _row(*parts)

    def _factor(self, expr: sympy.Expr) -> MathBox:
        if expr.is_Pow and expr.exp is sympy.S.Half:
            return ("root", self.sum(expr.base))
        if expr.is_Pow:
            base = self._factor(expr.base)
            is_stock_call = expr.base.is_Function and _first_kind(base) == "function"
            if is_stock_call and expr.exp.is_Integer and expr.exp > 0:  # As in sin²(x).
                return _row(("power", base[1], self._exponent(expr.exp)), base[2])
            if expr.base.is_Pow or base[0] in ("row", "fraction", "cases"):
                base = _bracketed(self.sum(expr.base))
            return ("power", base, self._exponent(expr.exp))
        if isinstance(expr, _Decimal) or (expr.is_Number and expr.is_finite and expr >= 0):
            return self._number(expr)
        if expr == _TWO_PI:
            return self.sum(2 * sympy.pi)
        if expr.is_Symbol:
            return self._variable(self.features[expr.name])
        if expr is sympy.pi or expr is sympy.E:
            return ("letter", GREEK["pi"]) if expr is sympy.pi else ("text", "e")
        if expr.is_Function:
            return self._call(expr)
        return _bracketed(self.sum(expr)) if expr.args or expr.is_real else ("text", str(expr))

    def _number(self, expr: sympy.Expr) -> MathBox:
        if expr.is_Rational and not expr.is_Integer:
            return ("fraction", ("number", str(expr.p)), ("number", str(expr.q)))
        value = float(expr.name if isinstance(expr, _Decimal) else expr)
        digits, _, exponent = (f"{value:.14e}" if value >= 1e6 else f"{value:.15g}").partition("e")
        if not exponent:
            return ("number", digits)
        digits = f"{float(digits):.15g}"
        scale = ("power", ("number", "10"), self.sum(sympy.Integer(exponent)))
        times = ("operator", "\N{MULTIPLICATION SIGN}")
        return _row(scale) if digits == "1" else _row(("number", digits), times, scale)

    def _exponent(self, expr: sympy.Expr) -> MathBox:
        is_ratio = expr.is_Rational and not expr.is_Integer
        return ("number", str(expr)) if is_ratio else self.sum(expr)

    def _call(self, expr: sympy.Expr) -> MathBox:
        if isinstance(expr, sympy.Abs):
            return ("fenced", "|", self.sum(expr.args[0]), "|")
        if expr.func == _CASES:
            test, value, other = expr.args
            condition = _row(("text", "if"), _SPACE, _SPACE, self._test(self.features[test.name]))
            lines = (self.sum(value), condition), (self.sum(other), ("text", "otherwise"))
            return ("cases", *(_row(*line) for line in lines))
        name = expr.func.__name__
        is_own = isinstance(expr, sympy.core.function.AppliedUndef)
        head = ("text", name) if is_own else ("function", _FUNCTION_NAMES.get(name, name))
        listed = [part for arg in expr.args for part in (("operator", ","), self.sum(arg))]
        return _row(head, _bracketed(_row(*listed[1:])))

    def _variable(self, feature: Feature) -> MathBox:
        """A column, or for a Boolean an Iverson bracket: 1 where its test holds, and else 0."""
        if feature.kind == "number":
            return self._column(feature)
        return ("fenced", "[", self._test(feature), "]")

    def _test(self, feature: Feature) -> MathBox:
        if feature.kind == "missing":
            return _row(self._column(feature), _SPACE, _SPACE, ("text", "is missing"))
        return _row(self._column(feature), _EQUALS, ("text", feature.level))

    def _column(self, feature: Feature) -> MathBox:
        """Names that would look alike, such as `x1` and `x_1`, are written as they are."""
        looks = collections.Counter(map(_name, {other.name for other in self.features.values()}))
        return _name(feature.name) if looks[_name(feature.name)] == 1 else ("text", feature.name)

    def _term_order(self, term: sympy.Expr) -> tuple[object, ...]:
        """By the columns' order, higher powers first, and a constant last."""
        columns = self._columns_in(term)
        exponents = (f.as_base_exp()[1] for f in sympy.Mul.make_args(term) if self._columns_in(f))
        degree = sum(float(exponent) for exponent in exponents if exponent.is_Number)
        return not columns, columns[:1], -degree, sympy.default_sort_key(term)

    def _factor_order(self, factor: sympy.Expr) -> tuple[object, ...]:
        """Numbers, then π, then columns in their order, then brackets, functions and tests."""
        base = factor.base if factor.is_Pow else factor
        columns = self._columns_in(base)
        is_indicator = (
            bool(columns) and base.is_Symbol and self.features[base.name].kind != "number"
        )
        ranks = (is_indicator, base.is_Function, not base.is_Atom, columns, base is sympy.pi)
        return *ranks, not base.is_Number, sympy.default_sort_key(factor)

    def _columns_in(self, expr: sympy.Expr) -> list[int]:
        names = {symbol.name for symbol in expr.free_symbols}
        return [index for index, name in enumerate(self.features) if name in names]


def _name(name: str) -> MathBox:
    """A Latin or Greek letter is a symbol, with any digits as its subscript. All else is text."""
    match = re.fullmatch(r"([^\W\d_]+)(?:_?([0-9]+))?", name)
    letter = _SYMBOLS.get(match[1], match[1]) if match else ""
    if not match or not (len(letter) == 1 and (letter.isascii() or letter in _SYMBOLS.values())):
        return ("text", name)
    if match[2]:
        return ("subscript", ("letter", letter), ("number", match[2]))
    return ("letter", letter)


def _is_negative(term: sympy.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def _first_kind(box: MathBox) -> str:
    """The kind of what a box starts with."""
    return _first_kind(box[1]) if box[0] in ("row", "power", "subscript") else str(box[0])


def _row(*parts: MathBox) -> MathBox:
    return ("row", *parts)


def _bracketed(inner: MathBox) -> MathBox:
    return ("fenced", "(", inner, ")")
