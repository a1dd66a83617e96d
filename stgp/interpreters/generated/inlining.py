"""Rewriting the expressions of a primitive's body for a generated function.

It also infers the class of each expression, and a bound on each integer. Wherever it can, the
writer leaves out the tests that `accept_result` would make on the result.
"""

import ast
import math
import types
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stgp.compiler.source import outer_value
from stgp.interpreters.convention import NUMBERS
from stgp.interpreters.generated.syntax import LOAD, FunctionBuilder
from stgp.types.values import INT_MAX

UNBOUNDED = 2**128
"""The bound of an integer that may have any size."""

_EXACT_IN_FLOAT = 2**53
"""Every integer up to this is exactly a float."""

SCALARS = NUMBERS | {types.NoneType}
_FLOAT_FUNCTIONS = """acos asin atan atan2 copysign cos cosh erf exp expm1 fabs fmod hypot log log10
log1p log2 pow sin sinh sqrt tan tanh"""
_RESULT_CLASSES: dict[object, type] = {
    **{getattr(math, name): float for name in _FLOAT_FUNCTIONS.split()},
    **dict.fromkeys([math.isfinite, math.isinf, math.isnan, bool], bool),
    **dict.fromkeys([math.gcd, int, len], int),
    float: float,
}
"""The class that each of these functions always returns."""
_KNOWN_IDS = {id(value) for value in (*_RESULT_CLASSES, abs, min, max, math)}


class TypedExpr(NamedTuple):
    """An expression, and what has been inferred about it. It is a tuple for speed."""

    code: ast.expr
    cls: type | None = None
    """Its exact class, if that is known to be one of `SCALARS`."""
    bound: int = UNBOUNDED
    """A bound on its magnitude, if it is an integer."""
    is_pure: bool = False
    """Whether it can be moved or dropped: it reads only locals, has no effect and cannot raise."""
    is_checked: bool = False
    """Whether a run-time test has shown that it is not an integer beyond 64 bits."""

    @property
    def fits_64_bits(self) -> bool:
        """Whether it is certainly not an integer beyond 64 bits."""
        return self.is_checked or self.bound <= INT_MAX

    def held_in(self, local: ast.expr) -> "TypedExpr":
        """The same value, once it has been assigned to a local."""
        return TypedExpr(local, self.cls, self.bound, True, self.is_checked)


def literal(code: FunctionBuilder, value: object) -> TypedExpr:
    """An expression for a value that is known now."""
    if type(value) not in SCALARS:
        return TypedExpr(code.capture(value), None, 0, True)
    bound = min(abs(value), UNBOUNDED) if isinstance(value, int) else 0
    return TypedExpr(code.constant(value), type(value), bound, True)


def one_of(code: ast.expr, choices: Sequence[TypedExpr], is_pure: bool) -> TypedExpr:
    """Describe `code`, an expression whose value is always that of one of `choices`."""
    first, *others = choices
    cls, bound, fits_64_bits = first.cls, first.bound, first.fits_64_bits
    for other in others:
        cls = cls if cls is other.cls else None
        bound, fits_64_bits = max(bound, other.bound), fits_64_bits and other.fits_64_bits
    return TypedExpr(code, cls, bound, is_pure, fits_64_bits)


def known_global(function: types.FunctionType, name: str) -> object | None:
    """A global's value, if it is `math` or a function whose results can be inferred."""
    if name in function.__code__.co_freevars:
        return None
    try:
        value = outer_value(function, name)
    except KeyError:
        return None
    return value if id(value) in _KNOWN_IDS else None


class Inliner:
    """Rewrites the expressions of one function.

    The names in `known_globals` are replaced by their values. Others are looked up at run time.
    """

    def __init__(
        self,
        code: FunctionBuilder,
        function: types.FunctionType,
        known_globals: Mapping[str, object],
    ) -> None:
        self._code = code
        self._known_globals = known_globals
        self._cells = dict(
            zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        )

    def value(self, expr: ast.expr, scope: Mapping[str, TypedExpr]) -> TypedExpr:
        """Rewrite an expression of the body, replacing each local by its value in `scope`."""
        # Names and operators are most of the syntax, and `match` is several times slower than this.
        if type(expr) is ast.Name:
            return scope.get(expr.id) or self._outer(expr.id)
        if type(expr) is ast.BinOp:
            left, right = self.value(expr.left, scope), self.value(expr.right, scope)
            return self._arithmetic(left, expr.op, right)
        code = self._code
        match expr:
            case ast.Constant(constant):
                return literal(code, constant)
            case ast.Compare(first, operators, others):
                return self._comparison(operators, [self.value(e, scope) for e in (first, *others)])
            case ast.IfExp():
                test, *arms = (self.value(e, scope) for e in (expr.test, expr.body, expr.orelse))
                choice = code.node(ast.IfExp, test.code, arms[0].code, arms[1].code)
                is_pure = _are_pure_scalars([test]) and arms[0].is_pure and arms[1].is_pure
                return one_of(choice, arms, is_pure)
            case ast.UnaryOp(sign, operand):
                return self._unary(sign, self.value(operand, scope))
            case ast.BoolOp(connective, parts):
                values = [self.value(part, scope) for part in parts]
                joined = code.node(ast.BoolOp, connective, [value.code for value in values])
                return one_of(joined, values, _are_pure_scalars(values))
            case ast.Call():
                return self._call(expr, scope)
            case ast.Attribute(owner, name):
                if type(found := self._resolved(expr)) is float:
                    return literal(code, found)
                return TypedExpr(code.attribute(self.value(owner, scope).code, name))
            case ast.Subscript(owner, index):
                container = self._non_literal(self.value(owner, scope))
                return TypedExpr(
                    code.node(ast.Subscript, container, self.value(index, scope).code, LOAD)
                )
            case ast.Slice(lower, upper, step):
                ends = [end and self.value(end, scope).code for end in (lower, upper, step)]
                return TypedExpr(code.node(ast.Slice, *ends))
        assert isinstance(expr, ast.Tuple | ast.List)
        items = [self.value(item, scope).code for item in expr.elts]
        return TypedExpr(code.node(type(expr), items, LOAD), bound=0)

    def _outer(self, name: str) -> TypedExpr:
        code = self._code
        if name in self._known_globals:
            return literal(code, self._known_globals[name])
        if name in self._cells:
            return TypedExpr(code.attribute(code.capture(self._cells[name]), "cell_contents"))
        return TypedExpr(code.load(name))

    def _resolved(self, expr: ast.expr) -> object | None:
        """The value of a known global or of an attribute of `math`; otherwise `None`."""
        match expr:
            case ast.Name(name):
                return self._known_globals.get(name)
            case ast.Attribute(ast.Name(owner), name) if self._known_globals.get(owner) is math:
                return getattr(math, name, None)
        return None

    def _reusable(self, value: TypedExpr) -> tuple[ast.expr, ast.expr]:
        """An expression that evaluates a value, and another that then repeats its result."""
        code = self._code
        if isinstance(value.code, ast.Name | ast.Constant):
            return value.code, value.code
        name = code.new_local()
        return code.node(ast.NamedExpr, code.store(name), value.code), code.load(name)

    def _non_literal(self, value: TypedExpr) -> ast.expr:
        """A value's code in a form that is not a literal. Python warns of `1.0 is None`."""
        if value.cls is None or isinstance(value.code, ast.Name):
            return value.code
        return self._code.node(ast.NamedExpr, self._code.store(self._code.new_local()), value.code)

    def _as_floats(self, operands: Sequence[TypedExpr]) -> Sequence[TypedExpr]:
        """Turn an integer literal beside a float into a float, which makes the operation faster."""
        if len(operands) != 2 or {operands[0].cls, operands[1].cls} != {int, float}:
            return operands
        return [
            literal(self._code, float(operand.code.value))
            if isinstance(operand.code, ast.Constant)
            and type(operand.code.value) is int
            and operand.bound <= _EXACT_IN_FLOAT
            else operand
            for operand in operands
        ]

    def _arithmetic(self, left: TypedExpr, operator: ast.operator, right: TypedExpr) -> TypedExpr:
        if not isinstance(operator, ast.Pow):
            left, right = self._as_floats([left, right])
        result = self._code.node(ast.BinOp, left.code, operator, right.code)
        if left.cls not in NUMBERS or right.cls not in NUMBERS:
            return TypedExpr(result)
        kind, is_pure = type(operator), left.is_pure and right.is_pure
        if kind is ast.Pow:  # A negative base or exponent can change the class of a power.
            is_float = left.cls is float and right.cls is not float
            return TypedExpr(result, float, 0) if is_float else TypedExpr(result)
        if kind is ast.Div or left.cls is float or right.cls is float:
            fits_in_float = left.bound < UNBOUNDED and right.bound < UNBOUNDED
            return TypedExpr(result, float, 0, is_pure and fits_in_float and kind in _NEVER_RAISE)
        if kind in _BITWISE and left.cls is right.cls is bool:
            return TypedExpr(result, bool, 1, is_pure)
        bound = min(_integer_bound(left.bound, kind, right.bound), UNBOUNDED)
        return TypedExpr(result, int, bound, is_pure and kind in _NEVER_RAISE | _BITWISE)

    def _unary(self, operator: ast.unaryop, operand: TypedExpr) -> TypedExpr:
        result = self._code.node(ast.UnaryOp, operator, operand.code)
        if isinstance(operator, ast.Not):
            return TypedExpr(result, bool, 1, _are_pure_scalars([operand]))
        if operand.cls in (int, float) and not isinstance(operator, ast.Invert):
            return TypedExpr(result, operand.cls, operand.bound, operand.is_pure)
        return TypedExpr(result)

    def _comparison(self, operators: list[ast.cmpop], values: Sequence[TypedExpr]) -> TypedExpr:
        kinds = set(map(type, operators))
        if kinds <= _VALUE_COMPARISONS:
            values = self._as_floats(values)
        by_identity = not kinds.isdisjoint(_IDENTITY)
        first, *others = [
            self._non_literal(value) if by_identity else value.code for value in values
        ]
        result = self._code.node(ast.Compare, first, operators, others)
        on_numbers = kinds <= _VALUE_COMPARISONS and all(value.cls in NUMBERS for value in values)
        if on_numbers or kinds <= _IDENTITY:
            return TypedExpr(result, bool, 1, all(value.is_pure for value in values))
        return TypedExpr(result)

    def _call(self, expr: ast.Call, scope: Mapping[str, TypedExpr]) -> TypedExpr:
        code, function = self._code, self._resolved(expr.func)
        args = [self.value(arg, scope) for arg in expr.args]
        if not expr.keywords and all(arg.cls in NUMBERS for arg in args):
            if (function is min or function is max) and len(args) > 1:
                return self._min_or_max(ast.Gt if function is min else ast.Lt, args)
            if function is abs and len(args) == 1 and args[0].cls is not bool:
                (arg,) = args
                return TypedExpr(code.call(abs, arg.code), arg.cls, arg.bound, arg.is_pure)
        callee = (
            code.capture(function) if function else self._non_literal(self.value(expr.func, scope))
        )
        keywords = [
            code.node(ast.keyword, keyword.arg, self.value(keyword.value, scope).code)
            for keyword in expr.keywords
        ]
        result = code.node(ast.Call, callee, [arg.code for arg in args], keywords)
        cls = _RESULT_CLASSES.get(function)
        return TypedExpr(result, cls, 0 if cls is float else 1 if cls is bool else UNBOUNDED)

    def _min_or_max(self, is_worse: type[ast.cmpop], values: Sequence[TypedExpr]) -> TypedExpr:
        """`min` or `max` as conditional expressions, which are much faster than the call."""
        best, *others = values
        for other in others:
            (first, kept), (second, candidate) = self._reusable(best), self._reusable(other)
            test = self._code.compare(first, is_worse, second)
            choice = self._code.node(ast.IfExp, test, candidate, kept)
            best = one_of(choice, [best, other], best.is_pure and other.is_pure)
        return best


_NEVER_RAISE = {ast.Add, ast.Sub, ast.Mult}
_BITWISE = {ast.BitAnd, ast.BitOr, ast.BitXor}
_VALUE_COMPARISONS = {ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE}
_IDENTITY = {ast.Is, ast.IsNot}


def _are_pure_scalars(values: Sequence[TypedExpr]) -> bool:
    return all(value.is_pure and value.cls is not None for value in values)


def _integer_bound(left: int, operator: type[ast.operator], right: int) -> int:
    """A bound on the result of an operator, given bounds on its integer operands."""
    if operator is ast.Add or operator is ast.Sub:
        return left + right
    if operator is ast.Mult:
        return left * right
    if operator is ast.FloorDiv or operator is ast.RShift:
        return left
    if operator is ast.Mod:
        return right
    return 2 * max(left, right) + 1 if operator in _BITWISE else UNBOUNDED
