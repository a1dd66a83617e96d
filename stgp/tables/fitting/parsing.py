"""Parsing formulas as people type them, in the columns' own names. The text is never run."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections.abc import Sequence

import attrs

from stgp.errors import ParseError, brief, suggestion
from stgp.primitive_set import PrimitiveSet
from stgp.tables import language
from stgp.tables.features import Feature, variable_name
from stgp.tables.files.cells import name_key
from stgp.tables.language import ADD, DIV, IF, MUL, ONE, SQUARE, SUB, WHEN, NodeTuple, number
from stgp.trees.expr import Tree
from stgp.trees.nodes import Call
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import FLOAT

MAX_LENGTH = 5000
"""The most characters in a formula."""

_OPERATORS = {ast.Add: ADD, ast.Sub: SUB, ast.Mult: MUL, ast.Div: DIV}
_SIGNS = str.maketrans(
    {
        "^": "**",
        "²": "**2.0",
        "³": "**3.0",
        "\N{MINUS SIGN}": "-",
        **dict.fromkeys("\N{MULTIPLICATION SIGN}·⋅", "*"),
        **dict.fromkeys("\n\r\t\N{NO-BREAK SPACE}", " "),
    }
)
_SYNONYMS = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|rho|sigma|tau|phi|chi|psi|"
    "omega"
)
_PARAMETER = re.compile(rf"(?:[^\W\d_]|{_GREEK})_?\d*")
"""A name that is no column is a constant to fit only if it looks like one: `a`, `k_1`, `tau`."""
_LETTER = r"[^\W\d²³]"
_NAME = rf"{_LETTER}[^\W²³]*"
_WORDS = re.compile(rf"{_LETTER}[\w .]*(?:\[.*\]|\s\(.*\))?")
"""The column names that need no backticks, since they hold no operator but in a unit."""


@attrs.frozen
class ParsedFormula:
    """A formula, and the names in it that were taken as constants to fit. Each starts at 1."""

    expr: Tree
    parameters: tuple[str, ...]


def split_equation(text: str) -> tuple[str | None, str]:
    """The name on the left of `y = ...`, if there is one, and the formula on the right."""
    match = re.match(r"""\s*(`[^`]+`|[^=!<>'"`]+)\s*=(?!=)""", text)
    return (match[1].strip().strip("`"), text[match.end() :]) if match else (None, text)


def parse_formula(
    text: str,
    features: Sequence[Feature],
    functions: Sequence[AnyPrimitive],
    primitives: PrimitiveSet[..., float],
    columns: Sequence[str] = (),
) -> ParsedFormula:
    """Read a formula such as `a*x**2 + 3*sin(t)`, or one that a model printed.

    Args:
        text: The formula.
        features: What the variables stand for.
        functions: The functions that it may call.
        primitives: The set of those features and functions.
        columns: The table's other columns, whose names are never taken as constants.

    Raises:
        ParseError: If the text is not a formula of these columns and functions.
    """
    try:
        if len(text) > MAX_LENGTH:
            raise ParseError(f"It has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
        parser = _FormulaParser(features, functions, primitives, columns)
        expr = language.tree_of(parser.read(text))
    except (RecursionError, MemoryError):
        raise ParseError(f"Cannot read the formula {brief(text)}. It is too deep.") from None
    except ParseError as error:
        raise ParseError(f"Cannot read the formula {brief(text)}. {error}") from None
    return ParsedFormula(expr, tuple(parser.parameters))


@attrs.define
class _FormulaParser:
    """Rewrites a formula's text as a Python expression, and translates that expression's AST."""

    features: Sequence[Feature]
    functions: Sequence[AnyPrimitive]
    primitives: PrimitiveSet[..., float]
    other_columns: Sequence[str]
    parameters: dict[str, None] = attrs.Factory(dict)
    _names: list[str] = attrs.Factory(list)
    """The names in the text. Python's parser sees the one at index N as `_N`."""

    def read(self, text: str) -> NodeTuple:
        known = {name for feature in self.features for name in (feature.column, feature.name)}
        bare_names = sorted(filter(_WORDS.fullmatch, known), key=len, reverse=True)
        names = "|".join([*(rf"{re.escape(name)}(?![^\W²³])" for name in bare_names), _NAME])
        token = re.compile(
            r"""(?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
            r"|(?P<keyword>(?:if|else|not)\b)"
            rf"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?P<times>(?={_LETTER}|[(`]))?"
            rf"|`(?P<quoted>[^`]+)`|(?P<name>{names})|.",
            re.DOTALL,
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(token.sub(self._token, text).strip(), mode="eval")
        except (SyntaxError, ValueError):
            raise ParseError(
                "Check its brackets, write each product with `*`, and put a column's name in "
                "backticks if it has punctuation."
            ) from None
        return self._expression(tree.body)

    def _token(self, match: re.Match[str]) -> str:
        """Rewrite one token for Python's parser.

        An infinite number becomes `...` and `#` becomes `?`, so that both are refused.
        """
        if name := match["quoted"] or match["name"]:
            self._names.append(name)
            return f" _{len(self._names) - 1} "
        if match["number"]:
            literal = repr(float(match["number"])).replace("inf", "...")
            return literal if match["times"] is None else f"{literal}*"
        return match[0] if match["string"] else match[0].translate(_SIGNS).replace("#", "?")

    def _name(self, node: ast.expr) -> str | None:
        return self._names[int(node.id[1:])] if isinstance(node, ast.Name) else None

    def _expression(self, node: ast.expr) -> NodeTuple:
        match node:
            case ast.Constant(float(value)):
                return (number(value),)
            case ast.Name():
                return self._named(str(self._name(node)))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._expression(operand)
            case ast.UnaryOp(ast.USub(), ast.Constant(float(value))):
                return (number(-value),)
            case ast.UnaryOp(ast.USub(), operand):
                return (MUL, number(-1), *self._expression(operand))
            case ast.BinOp(left, ast.Pow(), right):
                return self._power(left, right)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return (
                    _OPERATORS[type(operator)],
                    *self._expression(left),
                    *self._expression(right),
                )
            case ast.IfExp(test, body, orelse):
                return _branch(*self._test(test), self._expression(body), self._expression(orelse))
            case ast.Call(ast.Name() as name, args, []) if self._name(name) != "missing":
                return self._call(str(self._name(name)), args)
            case ast.Compare() | ast.Call():
                return _branch(*self._test(node), (ONE,), (number(0),))
        raise ParseError("A formula has only numbers, columns, + - * / **, functions and tests.")

    def _named(self, name: str) -> NodeTuple:
        """What a name stands for: a numeric column, π, e, or a constant to fit."""
        if found := self._feature_indexes(name, "number"):
            return self._variable(found[0])
        if found := self._feature_indexes(name, "level"):
            level = self.features[found[0]].level
            raise ParseError(f"{name!r} is a category; test it, as in ({name} == {level!r}).")
        if name in self.other_columns:
            raise ParseError(f"The column {name!r} is not one of the inputs.")
        if name in ("pi", "π", "e"):
            return (number(math.e if name == "e" else math.pi),)
        known = list(dict.fromkeys(feature.name for feature in self.features))
        if not _PARAMETER.fullmatch(name) or name_key(name) in map(name_key, known):
            raise ParseError(f"There is no column {brief(name)}. {suggestion(name, known[:40])}")
        self.parameters[name] = None
        return (ONE,)

    def _power(self, base: ast.expr, exponent: ast.expr) -> NodeTuple:
        """A power. A small exponent is written with squares and roots, and so needs no `pow`."""
        if self._name(base) == "e" and not self._feature_indexes("e", "number"):
            return self._call("exp", [exponent])
        value = _literal(exponent)
        if value is None or value not in (-4, -3, -2, -1, -0.5, 0.5, 1, 2, 3, 4):
            power = self._expression(exponent) if value is None else (number(value),)
            return (self._function("pow"), *self._expression(base), *power)
        nodes = self._expression(base)
        if abs(value) == 0.5:
            nodes = (self._function("sqrt"), *nodes)
        elif abs(value) == 3:
            nodes = (MUL, *nodes, SQUARE, *nodes)
        else:
            nodes = (*(SQUARE,) * int(abs(value) // 2), *nodes)
        if len(nodes) > MAX_LENGTH:  # Each cube doubles its base.
            raise ParseError("It is too large.")
        return nodes if value > 0 else (DIV, ONE, *nodes)

    def _call(self, name: str, args: Sequence[ast.expr]) -> NodeTuple:
        is_known = any(function.name == name for function in self.functions)
        if not is_known and name == "log10":
            return (DIV, *self._call("log", args), number(math.log(10)))
        call = self._function(name if is_known else _SYNONYMS.get(name, name))
        if len(args) != len(call.params):
            raise ParseError(f"{name} takes {len(call.params)} arguments, not {len(args)}.")
        nodes: NodeTuple = (call,)
        for arg, slot in zip(args, call.params, strict=True):
            argument, is_negated = (
                (self._expression(arg), False) if slot == FLOAT else self._test(arg)
            )
            if is_negated:
                raise ParseError(f"{name} cannot be given a negated test.")
            nodes += argument
        return nodes

    def _function(self, name: str) -> Call:
        known = {function.name: function for function in self.functions}
        if name in known:
            return language.call_of(known[name])
        if any(function.name == name for function in language.FUNCTIONS):
            raise ParseError(f"It needs {name}, which is not among the functions of this fit.")
        raise ParseError(f"There is no function {brief(name)}. {suggestion(name, known)}")

    def _test(self, node: ast.expr) -> tuple[NodeTuple, bool]:
        """A Boolean variable, and whether the test is its negation."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                test_nodes, is_negated = self._test(operand)
                return test_nodes, not is_negated
            case ast.Call(function, [column], []) if self._name(function) == "missing":
                if found := self._feature_indexes(self._name(column), "missing"):
                    return self._variable(found[0]), False
                raise ParseError("missing(...) takes a column that has empty cells.")
            case ast.Compare(column, [ast.Eq() | ast.NotEq() as test], [ast.Constant(str(level))]):
                test_nodes, is_negated = self._level(self._name(column), level)
                return test_nodes, is_negated != isinstance(test, ast.NotEq)
        raise ParseError("A test is `column == 'value'` for a category, or `missing(column)`.")

    def _level(self, column: str | None, level: str) -> tuple[NodeTuple, bool]:
        levels = {
            self.features[index].level: index for index in self._feature_indexes(column, "level")
        }
        if not levels:
            raise ParseError(f"{brief(column)} is not a category among the inputs.")
        if level in levels:
            return self._variable(levels[level]), False
        only = self.features[index := next(iter(levels.values()))]
        if len(levels) == 1 and only.key(level) in map(only.key, only.seen):
            # A category of two values has one variable.
            return self._variable(index), only.key(level) != only.key(only.level)
        raise ParseError(f"{column!r} has no value {brief(level)}. {suggestion(level, levels)}")

    def _feature_indexes(self, name: str | None, kind: str) -> list[int]:
        numbered = enumerate(self.features)
        return [at for at, one in numbered if one.kind == kind and name in (one.column, one.name)]

    def _variable(self, index: int) -> NodeTuple:
        variables = self.primitives.grammar.vocabulary.variables
        return tuple(variable for variable in variables if variable.name == variable_name(index))


def _branch(
    test_nodes: NodeTuple, is_negated: bool, then: NodeTuple, otherwise: NodeTuple
) -> NodeTuple:
    if is_negated:
        then, otherwise = otherwise, then
    return (
        (WHEN, *test_nodes, *then)
        if otherwise == (number(0),)
        else (IF, *test_nodes, *then, *otherwise)
    )


def _literal(node: ast.expr) -> float | None:
    """The value of a number such as `2`, `-0.5` or `3/4`."""
    match node:
        case ast.Constant(float(value)):
            return value
        case ast.UnaryOp(ast.USub(), operand) if (inner := _literal(operand)) is not None:
            return -inner
        case ast.BinOp(left, ast.Div(), right):
            above, below = _literal(left), _literal(right)
            return above / below if above is not None and below else None
    return None
