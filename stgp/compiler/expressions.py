"""Compiles Python's expressions, by walking their syntax trees."""

from __future__ import annotations

import ast
import contextlib
import functools
import types
from collections.abc import Callable, Iterator, Sequence

from stgp.aliases import Comprehension
from stgp.compiler import operators
from stgp.compiler.attributes import SUPER, call_method, read_attribute
from stgp.compiler.bodies import default_expressions
from stgp.compiler.clocks import ClockValue, derived
from stgp.compiler.code import Code, Label, Unreachable
from stgp.compiler.displays import constant_items, constant_pairs, folded_frozenset
from stgp.compiler.errors import Place, UnsupportedError
from stgp.compiler.flow import by_kind, enter, split, write_block
from stgp.compiler.iteration import is_struct_tuple
from stgp.compiler.kinds import (
    DOUBLE_STARRED,
    LIST,
    MAX_STRUCT_TUPLE,
    SLICE,
    Identity,
    Keywords,
    scalar_family,
)
from stgp.compiler.memory import boxed, fields_of, lift, new_tuple, sequence_of
from stgp.compiler.operators import OPERATORS, UNARY_OPERATORS, truth
from stgp.compiler.scopes import Closure, LocalScope, lift_constant, materialised
from stgp.compiler.source import outer_value
from stgp.compiler.values import REFUSED, Starred, Tagged, Unboxed, Value, of_kind

_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_MAX_UNBOXED_LEAVES = 64
"""The most scalars in an unboxed nested tuple. It is limited because `t = t, t` doubles them."""
_COLLECTORS = {ast.ListComp: list, ast.SetComp: set, ast.DictComp: dict}


class Expressions:
    """Writes the expressions of one function.

    In a user's code, a refusal is recorded and writing goes on, so that all reasons are found. In
    the runtime library it propagates, to be reported at the user's line.
    """

    def __init__(self, code: Code, scope: LocalScope) -> None:
        self.code, self.scope = code, scope
        self.is_runtime = scope.body.is_runtime
        self.notes_refusals = not self.is_runtime

    def recording_refusal(
        self, node: ast.stmt | ast.expr, write: Callable[[], Value | None]
    ) -> Value:
        """Call `write` at a node's position. If it is refused, record why and return `REFUSED`."""
        code = self.code
        bindings, outer = code.bindings, code.position
        place, body = outer.place, self.scope.body
        if not self.is_runtime:
            place = Place(body.name, body.syntax.originals.get(node, node))
            code.function.first_place = code.function.first_place or place
        # This runs for every node, so it does without the context manager `Code.at`.
        code.position = outer.moved(code.unit.site(outer.site, node), place)
        try:
            return write() or code.none
        except UnsupportedError as error:
            if not self.notes_refusals:
                raise
            code.abandon_path(error)
            code.bindings = bindings
            return REFUSED
        finally:
            code.position = outer

    def value(self, node: ast.expr) -> Value:
        """Evaluate an expression. In a user's code only a `ClockValue` stays `Deferred`."""
        if self.is_runtime:
            return self.deferred(node)

        def evaluate() -> Value:
            value = self._evaluate(node)
            return value if isinstance(value, ClockValue) else materialised(self.code, value)

        return self.recording_refusal(node, evaluate)

    def deferred(self, node: ast.expr) -> Value:
        """Evaluate an expression that is used at once, so that the result may be `Deferred`."""
        if self.is_runtime and isinstance(node, ast.Name | ast.Constant):
            return self._evaluate(node)  # It makes no value of its own, and is not refused.
        return self.recording_refusal(node, lambda: self._evaluate(node))

    def iterable(self, node: ast.expr) -> Value:
        """Evaluate the iterable of a loop or of `in`.

        As in CPython, a list display becomes a tuple, and a set of constants becomes a frozenset.
        """
        if isinstance(node, ast.List) and len(node.elts) <= MAX_STRUCT_TUPLE:
            return self.recording_refusal(node, lambda: self.tuple_of(node.elts))
        if isinstance(node, ast.Set) and (
            frozen := folded_frozenset(node, self.scope.body.function)
        ):
            return lift(self.code, frozen)
        return self.deferred(node)

    def _evaluate(self, node: ast.expr) -> Value:
        code = self.code
        match node:
            case ast.Constant(value):
                return lift_constant(code, value)
            case ast.Name(name):
                return self.scope.read(code, name)
            case ast.Attribute(target, name):
                return read_attribute(code, self.value(target), self.scope.body.mangled(name))
            case ast.Subscript(target, key):
                return operators.get_item(code, self.value(target), self.value(key))
            case ast.Slice(lower, upper, step):
                parts = [self.value(part) if part else code.none for part in (lower, upper, step)]
                return Unboxed(SLICE, tuple(parts))
            case ast.BinOp(left, op, right):
                function, operands = OPERATORS[type(op)], (self.value(left), self.value(right))
                return derived(function, operands) or operators.binary(code, function, *operands)
            case ast.UnaryOp(ast.Not(), operand):
                return code.boolean(code.negate(truth(code, self.value(operand))))
            case ast.UnaryOp(op, operand):
                return operators.unary(code, UNARY_OPERATORS[type(op)], self.value(operand))
            case ast.Compare():
                return self._compare(node)
            case ast.BoolOp():
                return self._and_or(node)
            case ast.IfExp(test, body, orelse):
                return self.either(test, lambda: self.value(body), lambda: self.value(orelse))
            case ast.NamedExpr(ast.Name(name), given):
                self.scope.assign(code, name, result := self.value(given))
                return result
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return self.closure(node)
            case ast.Tuple() | ast.List() | ast.Set() | ast.Dict():
                return self._display(node)
            case ast.JoinedStr() | ast.FormattedValue():
                return self._formatted(node)
        if isinstance(node, Comprehension):
            first = self.iterable(node.generators[0].iter)
            items = code.call(Closure(self.scope.body.nested(node), self.scope), first)
            return code.call(_COLLECTORS[type(node)], items) if type(node) in _COLLECTORS else items
        if isinstance(node, ast.Yield | ast.YieldFrom):
            raise UnsupportedError("`yield` compiles only as a statement of its own")
        raise UnsupportedError("this kind of expression does not compile")

    def closure(self, node: ast.FunctionDef | ast.Lambda) -> Closure:
        defaults = tuple([self.value(default) for default in default_expressions(node.args)])
        return Closure(self.scope.body.nested(node), self.scope, defaults)

    # Conditions.

    def either(
        self, test: ast.expr, yes: Callable[[], Value | None], no: Callable[[], Value | None]
    ) -> Value:
        """Write an `if` and an `else` on a test, and return the merged value of the two."""
        code, labels, after = self.code, (Label(), Label()), Label()
        self.test(test, *labels)
        is_conditional = code.position.is_conditional or all(label.edges for label in labels)
        with code.at(code.position._replace(is_conditional=is_conditional)):
            for label, action in zip(labels, (yes, no), strict=True):
                write_block(code, label, action, after)
        return enter(code, after)

    def test(self, node: ast.expr, yes: Label, no: Label) -> None:
        """Go to one of two labels. A variable whose kind is tested is narrowed at each."""
        code = self.code
        with contextlib.suppress(Unreachable):
            match node:
                case ast.UnaryOp(ast.Not(), operand):
                    self.test(operand, no, yes)
                case ast.BoolOp(op, [*firsts, last]):
                    for first in firsts:
                        rest = Label()
                        self.test(first, *((rest, no) if isinstance(op, ast.And) else (yes, rest)))
                        enter(code, rest)
                    self.test(last, yes, no)
                case _:
                    self._test_narrowing(node, yes, no)

    def _test_narrowing(self, node: ast.expr, yes: Label, no: Label) -> None:
        """Write a simple test once for each kind of the variable that it examines."""
        code = self.code
        if isinstance(node, ast.Compare) and isinstance(named := node.left, ast.NamedExpr):
            self.value(named)
            node = _with_left(node, named.target.id)
        for _ in self.each_kind(_tested_name(node)):
            with contextlib.suppress(Unreachable):
                result = self.recording_refusal(
                    node, lambda: code.boolean(truth(code, self._evaluate(node)))
                )
                split(code, "undef" if result is REFUSED else truth(code, result), yes, no)

    def each_kind(self, name: str | None) -> Iterator[None]:
        """Continue in one block for each kind of a variable, with the variable narrowed to it."""
        code, bindings = self.code, self.code.bindings
        key = self.scope.variable(name or "")
        value = bindings.get(key)
        if not isinstance(value, Tagged) or len(value.kinds) < 2:
            yield
            return
        blocks = [code.new_block() for _ in value.kinds]
        arms = [(kind.tag, block) for kind, block in zip(value.kinds, blocks, strict=True)]
        code.switch(value.tag, arms[:-1], blocks[-1])
        for kind, block in zip(value.kinds, blocks, strict=True):
            code.block, code.bindings = block, {**bindings, key: of_kind(kind, value.bits)}
            yield

    def _and_or(self, node: ast.BoolOp) -> Value:
        code, after = self.code, Label()
        with contextlib.suppress(Unreachable):
            for operand in node.values[:-1]:
                rest, name = Label(), _tested_name(operand)
                for _ in self.each_kind(name):
                    with contextlib.suppress(Unreachable):
                        self._short_circuit(node, self.value(operand), after, rest)
                enter(code, rest)
            code.goto(after, self.value(node.values[-1]))
        return enter(code, after)

    def _short_circuit(self, node: ast.BoolOp, value: Value, after: Label, rest: Label) -> None:
        code, is_or = self.code, isinstance(node.op, ast.Or)
        holds = "undef" if value is REFUSED else truth(code, value)
        if is_or and isinstance(value, Tagged) and len(value.kinds) > 1:
            value = value.excluding(scalar_family(types.NoneType))  # `or` never yields its `None`.
        ends = holds if is_or else code.negate(holds)
        code.when(ends, lambda: code.goto(after, value), is_rare=False)
        code.goto(rest)

    def _compare(self, node: ast.Compare) -> Value:
        code, after = self.code, Label()
        with contextlib.suppress(Unreachable):
            left = self.value(node.left)
            for op, operand in zip(node.ops, node.comparators, strict=True):
                right = self._comparand(op, operand, left)
                with code.within(operand, "comparison"):
                    result = self._compared(op, left, right)
                if operand is not node.comparators[-1]:
                    fails = code.negate(truth(code, result))
                    code.when(fails, functools.partial(code.goto, after, result), is_rare=False)
                left = right
            code.goto(after, result)
        return enter(code, after)

    def _comparand(self, op: ast.cmpop, node: ast.expr, left: Value) -> Value:
        """Evaluate a comparison's right side. `x in [a, b]` and `x in {1, 2}` use a tuple."""
        if isinstance(op, ast.In | ast.NotIn):
            is_hashable = isinstance(left, Tagged) and all(
                family.layout == "scalar" or family.cls is str for family in left.families
            )
            if is_hashable and isinstance(node, ast.Set) and constant_items(node):
                return self.recording_refusal(node, lambda: self.tuple_of(node.elts))
            return self.iterable(node)
        return self.value(node)

    def _compared(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        code = self.code
        if isinstance(op, ast.Is | ast.IsNot):
            holds = operators.identical(code, left, right)
        elif isinstance(op, ast.In | ast.NotIn):
            holds = operators.contains(code, right, left)
        else:
            return operators.binary(code, OPERATORS[type(op)], left, right)
        return code.boolean(holds if isinstance(op, ast.Is | ast.In) else code.negate(holds))

    # Calls.

    def _call(self, node: ast.Call) -> Value:
        code, callee = self.code, self.deferred(node.func)
        if callee.is_known and callee.known is super and not node.args:
            return self._super()
        if not self.is_runtime and isinstance(node.func, ast.Attribute) and callee.is_known:
            code.unit.spellings[Identity(callee.known)] = node.func
        args = self._arguments(node.args, self.deferred)
        keywords: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.deferred(keyword.value)
            given = {keyword.arg: value} if keyword.arg else keywords_of(code, value)
            if DOUBLE_STARRED in keywords and keyword.arg is None:
                raise UnsupportedError("`**` on a dict compiles only once in a call")
            if not keywords.keys().isdisjoint(given):
                code.type_error("gives an argument twice")
            keywords |= given
        return code.unit.invoke(code, callee, args, keywords)

    def _super(self) -> Value:
        body = self.scope.body
        if body.parent or "__class__" not in body.function.__code__.co_freevars:
            raise UnsupportedError("`super()` compiles only in a method")
        instance = self.scope.read(self.code, next(iter(body.syntax.signature.parameters)))
        return Unboxed(SUPER, (self.code.static(outer_value(body.function, "__class__")), instance))

    def _arguments(
        self, nodes: Sequence[ast.expr], evaluate: Callable[[ast.expr], Value]
    ) -> list[Value]:
        """Evaluate positional arguments or the items of a display.

        A starred tuple of known length is spread. Any other starred value is collected, with all
        that follows it, into one final `Starred`.
        """
        code = self.code
        values: list[Value] = []
        rest: Value | None = None
        for node in nodes:
            with code.within(node, "argument"):
                if not isinstance(node, ast.Starred):
                    if rest is None:
                        values.append(evaluate(node))
                    else:
                        call_method(code, rest, "append", self.value(node))
                elif rest is not None:
                    call_method(code, rest, "extend", self.deferred(node.value))
                elif is_struct_tuple(items := self.deferred(node.value)):
                    values += fields_of(code, items)
                else:
                    rest = code.call(list, items)
        return values if rest is None else [*values, Starred(rest)]

    # Displays.

    def _display(self, node: ast.Tuple | ast.List | ast.Set | ast.Dict) -> Value:
        code = self.code
        if isinstance(node, ast.Tuple):
            return self.tuple_of(node.elts)
        if isinstance(node, ast.List):
            if len(node.elts) > MAX_STRUCT_TUPLE and (constants := constant_items(node)):
                return code.call(list, lift(code, constants))
            return self._list(self._arguments(node.elts, self.value))
        if isinstance(node, ast.Set):
            return self._set(node)
        result = code.call(dict)
        if len(node.keys) > MAX_STRUCT_TUPLE and (pairs := constant_pairs(node)):
            call_method(code, result, "update", lift(code, pairs))
            return result
        for key, item in zip(node.keys, node.values, strict=True):
            with code.within(item, "entry"):
                if key is None:
                    other = self.value(item)
                    by_kind(code, other, functools.partial(_require_mapping, code))
                    call_method(code, result, "update", other)
                else:
                    call_method(code, result, "__setitem__", self.value(key), self.value(item))
        return result

    def _set(self, node: ast.Set) -> Value:
        """Build a set in the same steps as CPython, since they decide its iteration order."""
        code = self.code
        if len(node.elts) > 2 and (frozen := folded_frozenset(node, self.scope.body.function)):
            return code.call(set, lift(code, frozen))
        result = code.call(set)
        for item in node.elts:
            with code.within(item, "member"):
                if isinstance(item, ast.Starred):
                    call_method(code, result, "update", self.value(item.value))
                else:
                    call_method(code, result, "add", self.value(item))
        return result

    def tuple_of(self, nodes: Sequence[ast.expr]) -> Value:
        code, values = self.code, self._arguments(nodes, self.value)
        if any(value is REFUSED for value in values):
            return REFUSED
        if values and isinstance(values[-1], Starred):
            return code.call(tuple, self._list(values))
        if all(value.is_known and value.cls is not list for value in values):
            return lift(code, tuple([value.known for value in values]))
        if len(values) > MAX_STRUCT_TUPLE:
            return code.call(tuple, self._list(values))
        result = new_tuple(values)
        return result if _leaves(result) <= _MAX_UNBOXED_LEAVES else boxed(code, result)

    def _list(self, values: Sequence[Value]) -> Value:
        code = self.code
        kind = code.unit.kind(LIST, code.site("list"))
        if not (values and isinstance(last := values[-1], Starred)):
            return sequence_of(code, kind, values)
        result = sequence_of(code, kind, values[:-1])
        call_method(code, result, "extend", last.items)
        return result

    def _formatted(self, node: ast.JoinedStr | ast.FormattedValue) -> Value:
        code = self.code
        if isinstance(node, ast.JoinedStr):
            parts = [self.value(part) for part in node.values]
            for part in parts:
                if isinstance(part, ClockValue):
                    return part
            if all(part.is_known for part in parts):
                return lift(code, "".join(part.known for part in parts))
            return call_method(code, lift(code, ""), "join", self._list(parts))
        value = self.value(node.value)
        spec = self.value(node.format_spec) if node.format_spec else lift(code, "")
        if node.conversion in _CONVERSIONS:
            with code.within("conversion"):
                value = code.call(_CONVERSIONS[node.conversion], value)
        return derived(format, (value, spec)) or code.call(format, value, spec)


def keywords_of(code: Code, value: Value) -> dict[str, Value]:
    """Return the keyword arguments that `**value` passes."""
    if all(issubclass(family.cls, dict) and family.layout == "object" for family in value.families):
        return {DOUBLE_STARRED: value}
    if len(value.families) > 1 or value.cls is not Keywords:
        raise UnsupportedError("`**` compiles only on a dict")
    names = value.family.detail
    assert isinstance(names, tuple)
    return dict(zip(names, fields_of(code, value), strict=True))


def _leaves(value: Value) -> int:
    return sum(map(_leaves, value.fields)) if isinstance(value, Unboxed) else 1


def _require_mapping(code: Code, value: Value) -> None:
    if not hasattr(value.cls, "keys"):
        code.type_error("uses `**` on something other than a mapping")


def _tested_name(node: ast.expr) -> str | None:
    """Return the variable whose kind a condition tests, if the condition has no side effects."""
    match node:
        case (
            ast.Name(name)
            | ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant() | ast.Name()])
            | ast.Call(ast.Name("isinstance" | "callable"), [ast.Name(name), *_])
            | ast.Compare(ast.Call(ast.Name("type"), [ast.Name(name)]), [_], [ast.Name()])
        ):
            return name
    return None


@functools.lru_cache(maxsize=1 << 10)
def _with_left(node: ast.Compare, name: str) -> ast.Compare:
    """Replace a comparison's left side with a name. The cache keeps the node's site stable."""
    changed = ast.Compare(ast.Name(name, ast.Load()), node.ops, node.comparators)
    return ast.fix_missing_locations(ast.copy_location(changed, node))
