"""Rewriting the expressions of a primitive's body for its caller, and inferring their classes."""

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

SCALARS = NUMBERS | {types.NoneType}
_REAL_FUNCTIONS = """acos asin atan atan2 copysign cos cosh erf exp expm1 fabs fmod hypot log log10
log1p log2 pow sin sinh sqrt tan tanh"""
_RESULT_CLASSES: dict[object, type] = {
    **{getattr(math, name): float for name in _REAL_FUNCTIONS.split()},
    **dict.fromkeys([math.isfinite, math.isinf, math.isnan, bool], bool),
    **dict.fromkeys([math.gcd, int, len], int),
    float: float,
}
_FIXED = {id(value) for value in (*_RESULT_CLASSES, abs, min, max, math)}


class Value(NamedTuple):
    """An expression, and what is proved of it. It is a tuple because very many are made."""

    code: ast.expr
    cls: type | None = None
    """Its exact class, if that is known to be one of `SCALARS`."""
    bound: int = UNBOUNDED
    """A bound on its magnitude, if it is an integer."""
    is_total: bool = False
    """Whether it has no effect, reads only locals and cannot raise, so may be moved or dropped."""
    is_checked: bool = False
    """Whether it has passed the test for an integer beyond 64 bits."""

    @property
    def fits(self) -> bool:
        """Whether it cannot be an integer beyond 64 bits."""
        return self.is_checked or self.bound <= INT_MAX

    def held_in(self, local: ast.expr) -> "Value":
        return Value(local, self.cls, self.bound, True, self.is_checked)


def literal(code: FunctionBuilder, value: object) -> Value:
    if type(value) not in SCALARS:
        return Value(code.capture(value), None, 0, True)
    bound = min(abs(value), UNBOUNDED) if isinstance(value, int) else 0
    return Value(code.constant(value), type(value), bound, True)


def one_of(code: ast.expr, choices: Sequence[Value], is_total: bool) -> Value:
    """An expression that gives the value of one of some others."""
    first, *others = choices
    cls, bound, fits = first.cls, first.bound, first.fits
    for other in others:
        cls = cls if cls is other.cls else None
        bound, fits = max(bound, other.bound), fits and other.fits
    return Value(code, cls, bound, is_total, fits)


def fixed_value(function: types.FunctionType, name: str) -> object | None:
    """What a global means, if that is `math` or a function whose results are understood."""
    if name in function.__code__.co_freevars:
        return None
    try:
        value = outer_value(function, name)
    except KeyError:
        return None
    return value if id(value) in _FIXED else None


class Inliner:
    """Rewrites the expressions of one function, whose outer names mean `fixed` or are looked up."""

    def __init__(
        self, code: FunctionBuilder, function: types.FunctionType, fixed: Mapping[str, object]
    ) -> None:
        self._code = code
        self._fixed = fixed
        self._cells = dict(
            zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        )

    def value(self, expr: ast.expr, scope: Mapping[str, Value]) -> Value:
        """An expression of the body, in which each local stands for its value in `scope`."""
        # Most parts are of these two kinds, and `match` takes several times as long to find them.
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
                is_total = _are_total_scalars([test]) and arms[0].is_total and arms[1].is_total
                return one_of(choice, arms, is_total)
            case ast.UnaryOp(sign, operand):
                return self._unary(sign, self.value(operand, scope))
            case ast.BoolOp(connective, parts):
                values = [self.value(part, scope) for part in parts]
                joined = code.node(ast.BoolOp, connective, [value.code for value in values])
                return one_of(joined, values, _are_total_scalars(values))
            case ast.Call():
                return self._call(expr, scope)
            case ast.Attribute(owner, name):
                if type(found := self._resolved(expr)) is float:
                    return literal(code, found)
                return Value(code.attribute(self.value(owner, scope).code, name))
            case ast.Subscript(owner, index):
                container = self._opaque(self.value(owner, scope))
                return Value(
                    code.node(ast.Subscript, container, self.value(index, scope).code, LOAD)
                )
            case ast.Slice(lower, upper, step):
                ends = [end and self.value(end, scope).code for end in (lower, upper, step)]
                return Value(code.node(ast.Slice, *ends))
        assert isinstance(expr, ast.Tuple | ast.List)
        items = [self.value(item, scope).code for item in expr.elts]
        return Value(code.node(type(expr), items, LOAD), bound=0)

    def _outer(self, name: str) -> Value:
        code = self._code
        if name in self._fixed:
            return literal(code, self._fixed[name])
        if name in self._cells:
            return Value(code.attribute(code.capture(self._cells[name]), "cell_contents"))
        return Value(code.load(name))

    def _resolved(self, expr: ast.expr) -> object | None:
        """What a fixed name, or an attribute of `math`, means."""
        match expr:
            case ast.Name(name):
                return self._fixed.get(name)
            case ast.Attribute(ast.Name(owner), name) if self._fixed.get(owner) is math:
                return getattr(math, name, None)
        return None

    def _reusable(self, value: Value) -> tuple[ast.expr, ast.expr]:
        """An expression that evaluates a value, and one that gives it again afterwards."""
        code = self._code
        if isinstance(value.code, ast.Name | ast.Constant):
            return value.code, value.code
        name = code.new_local()
        return code.node(ast.NamedExpr, code.store(name), value.code), code.load(name)

    def _opaque(self, value: Value) -> ast.expr:
        """A value in a form that is no literal, since Python warns of `1.0 is None` and `1[0]`."""
        if value.cls is None or isinstance(value.code, ast.Name):
            return value.code
        return self._code.node(ast.NamedExpr, self._code.store(self._code.new_local()), value.code)

    def _as_floats(self, operands: Sequence[Value]) -> Sequence[Value]:
        """Make the small integer literals beside a float floats, since like classes are quicker."""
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

    def _arithmetic(self, left: Value, operator: ast.operator, right: Value) -> Value:
        if not isinstance(operator, ast.Pow):
            left, right = self._as_floats([left, right])
        result = self._code.node(ast.BinOp, left.code, operator, right.code)
        if left.cls not in NUMBERS or right.cls not in NUMBERS:
            return Value(result)
        kind, is_total = type(operator), left.is_total and right.is_total
        if kind is ast.Pow:  # A negative base or exponent can change the class of a power.
            is_real = left.cls is float and right.cls is not float
            return Value(result, float, 0) if is_real else Value(result)
        if kind is ast.Div or left.cls is float or right.cls is float:
            converts = left.bound < UNBOUNDED and right.bound < UNBOUNDED
            return Value(result, float, 0, is_total and converts and kind in _NEVER_RAISE)
        if kind in _BITWISE and left.cls is right.cls is bool:
            return Value(result, bool, 1, is_total)
        bound = min(_integer_bound(left.bound, kind, right.bound), UNBOUNDED)
        return Value(result, int, bound, is_total and kind in _NEVER_RAISE | _BITWISE)

    def _unary(self, operator: ast.unaryop, operand: Value) -> Value:
        result = self._code.node(ast.UnaryOp, operator, operand.code)
        if isinstance(operator, ast.Not):
            return Value(result, bool, 1, _are_total_scalars([operand]))
        if operand.cls in (int, float) and not isinstance(operator, ast.Invert):
            return Value(result, operand.cls, operand.bound, operand.is_total)
        return Value(result)

    def _comparison(self, operators: list[ast.cmpop], values: Sequence[Value]) -> Value:
        kinds = set(map(type, operators))
        if kinds <= _ORDER:
            values = self._as_floats(values)
        by_identity = not kinds.isdisjoint(_IDENTITY)
        first, *others = [self._opaque(value) if by_identity else value.code for value in values]
        result = self._code.node(ast.Compare, first, operators, others)
        on_numbers = kinds <= _ORDER and all(value.cls in NUMBERS for value in values)
        if on_numbers or kinds <= _IDENTITY:
            return Value(result, bool, 1, all(value.is_total for value in values))
        return Value(result)

    def _call(self, expr: ast.Call, scope: Mapping[str, Value]) -> Value:
        code, function = self._code, self._resolved(expr.func)
        args = [self.value(arg, scope) for arg in expr.args]
        if not expr.keywords and all(arg.cls in NUMBERS for arg in args):
            if (function is min or function is max) and len(args) > 1:
                return self._extreme(ast.Gt if function is min else ast.Lt, args)
            if function is abs and len(args) == 1 and args[0].cls is not bool:
                (arg,) = args
                return Value(code.call(abs, arg.code), arg.cls, arg.bound, arg.is_total)
        callee = code.capture(function) if function else self._opaque(self.value(expr.func, scope))
        keywords = [
            code.node(ast.keyword, keyword.arg, self.value(keyword.value, scope).code)
            for keyword in expr.keywords
        ]
        result = code.node(ast.Call, callee, [arg.code for arg in args], keywords)
        cls = _RESULT_CLASSES.get(function)
        return Value(result, cls, 0 if cls is float else 1 if cls is bool else UNBOUNDED)

    def _extreme(self, is_beaten: type[ast.cmpop], values: Sequence[Value]) -> Value:
        """`min` or `max` as conditional expressions, which are far quicker than the call."""
        best, *others = values
        for other in others:
            (first, kept), (second, rival) = self._reusable(best), self._reusable(other)
            test = self._code.compare(first, is_beaten, second)
            choice = self._code.node(ast.IfExp, test, rival, kept)
            best = one_of(choice, [best, other], best.is_total and other.is_total)
        return best


_NEVER_RAISE = {ast.Add, ast.Sub, ast.Mult}
_BITWISE = {ast.BitAnd, ast.BitOr, ast.BitXor}
_ORDER = {ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE}
_IDENTITY = {ast.Is, ast.IsNot}


def _are_total_scalars(values: Sequence[Value]) -> bool:
    return all(value.is_total and value.cls is not None for value in values)


def _integer_bound(left: int, operator: type[ast.operator], right: int) -> int:
    if operator is ast.Add or operator is ast.Sub:
        return left + right
    if operator is ast.Mult:
        return left * right
    if operator is ast.FloorDiv or operator is ast.RShift:
        return left
    if operator is ast.Mod:
        return right
    return 2 * max(left, right) + 1 if operator in _BITWISE else UNBOUNDED
