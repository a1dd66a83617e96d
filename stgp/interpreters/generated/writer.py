"""Writing a whole tree as one Python function, for a program that is called often.

Small bodies are inlined, and other primitives are called. The function assumes that each argument
and result has the class that its type names, or is a number that converts to it. It tests those
assumptions where it cannot prove them, and `recovery` takes over when one fails.
"""

from __future__ import annotations

import ast
import copy
import functools
import types
from collections.abc import Callable, Mapping, Sequence

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.bodies import Body, Branch, Flow, Let, body_of, called_name
from stgp.interpreters.convention import Convention, casts, converts, write_conversion
from stgp.interpreters.generated.inlining import (
    SCALARS,
    UNBOUNDED,
    Inliner,
    Value,
    fixed_value,
    literal,
    one_of,
)
from stgp.interpreters.generated.recovery import Line, OpenCall, Owner, Recovery
from stgp.interpreters.generated.syntax import LOAD, STORE, FunctionBuilder
from stgp.interpreters.semantics import accept_result, is_array_type, step_limit_of
from stgp.trees.constants import is_mutable
from stgp.trees.nodes import Call, Constant, Variable
from stgp.types.values import INT_MAX, classes, convert

_NOT_RESUMABLE = OpenCall(-1, None, None)
"""Stands for a body that has more to do after its lazy argument. Below it nothing is assumed."""


def write_function(
    owner: Owner, convention: Convention, sample: Sequence[object], headroom: int
) -> Callable[..., object]:
    """A function that is called like a program, and adds its steps to `owner.python_steps`.

    It is quickest for arguments like `sample`, whose integers may grow by `headroom` bits.

    Raises `UnsupportedError` for a program that could reach its step limit, has lambdas or
    functions of its own, or has a primitive with lazy arguments that cannot be inlined.
    """
    if owner.expr.size > step_limit_of(owner.expr, convention.step_limit):
        raise UnsupportedError("it may reach its step limit")
    try:
        return _Writer(owner, convention).function(sample, headroom)
    except RecursionError:
        raise UnsupportedError("its branches nest too deeply") from None


class _Writer:
    """Writes the nodes in prefix order, which is also the order in which they count their steps."""

    def __init__(self, owner: Owner, convention: Convention) -> None:
        self._owner = owner
        self._convention = convention
        self._nodes = owner.expr.nodes
        self._depths = owner.expr.depths
        self._names = list(convention.binder.parameters)
        self._code = FunctionBuilder()
        self._variables: dict[str, Value] = {}
        self._lines: dict[int, Line] = {}
        self._plans: dict[Call, tuple[Body, Inliner] | None] = {}
        self._guards: dict[tuple[int, str], tuple[Mapping[str, object], object]] = {}
        self._next = 0
        self._steps = 0
        """Taken on the way to the code being written, and not yet added to the owner's."""

    def function(self, sample: Sequence[object], headroom: int) -> types.FunctionType:
        code, convention = self._code, self._convention
        used = {node.name for node in self._nodes if isinstance(node, Variable)}
        for variable, index in convention.positions.items():
            if variable in used:
                name, wanted = self._names[index], convention.classes[index]
                self._variables[variable] = self._argument(name, wanted, sample[index], headroom)
        prologue, code.block = code.block, []
        result = self._subtree(None)
        self._add_steps(self._steps)
        code.add(ast.Return, result.code)

        body, code.block, code.line = code.block, prologue, 1
        self._write_guards()
        recovery = Recovery(self._owner, convention, self._lines, code.captured)
        handler = [code.assignment(".finish", code.call(recovery))]
        guarded, code.block = prologue + body, []
        if self._owner.is_reviewed:
            self._write_review()
        code.add(ast.Try, guarded, [code.node(ast.ExceptHandler, None, None, handler)], [], [])
        code.add(ast.Return, code.node(ast.Call, code.load(".finish"), [], []))
        return code.function(convention.name, convention.binder)

    def _argument(self, name: str, wanted: tuple[type, ...], seen: object, headroom: int) -> Value:
        """Take an argument as its declared type, and assume that it is like the one `seen`."""
        code, taken = self._code, convert(wanted, seen)
        cls: type = type(taken)
        value = code.load(name)
        if wanted != (cls,) or cls not in SCALARS:
            write_conversion(code, name, wanted)
            return Value(value, is_total=True)
        cast = self._cast(name, wanted, cls)
        if type(seen) is not cls and type(seen) in casts(wanted, cls):
            is_alike = code.class_test(name, ast.Is, type(seen))
            cast = code.node(
                ast.If, is_alike, [code.assignment(name, code.call(cls, value))], [cast]
            )
        code.block.append(cast)
        if type(taken) is not int:
            return Value(value, cls, int(cls is bool), True)
        bound = 1 << (taken.bit_length() + headroom)
        if bound > INT_MAX:
            return Value(value, int, UNBOUNDED, True)
        above = code.compare(value, ast.Gt, code.constant(bound))
        below = code.compare(value, ast.Lt, code.constant(-bound))
        self._refuse(code.node(ast.BoolOp, ast.Or(), [above, below]))
        return Value(value, int, bound, True)

    def _write_review(self) -> None:
        """Pass the call to `owner.review` when that is due."""
        code, owner = self._code, self._code.capture(self._owner)
        steps, due, review = (
            code.attribute(owner, name) for name in ("python_steps", "review_at", "review")
        )
        call = code.node(ast.Call, review, [code.load(name) for name in self._names], [])
        code.add(ast.If, code.compare(steps, ast.GtE, due), [code.node(ast.Return, call)], [])

    def _write_guards(self) -> None:
        """Test that the globals that were taken as fixed, such as `min`, have not been rebound."""
        code = self._code
        for (_, name), (scope, value) in self._guards.items():
            if name in scope:
                found = code.node(ast.Subscript, code.capture(scope), code.constant(name), LOAD)
                self._refuse(code.compare(found, ast.IsNot, code.capture(value)))
            else:
                self._refuse(code.compare(code.constant(name), ast.In, code.capture(scope)))

    def _refuse(self, test: ast.expr) -> None:
        code = self._code
        code.add(ast.If, test, [code.node(ast.Raise, code.capture(ValueError))], [])

    def _cast(self, name: str, wanted: tuple[type, ...], cls: type) -> ast.stmt:
        """The statement that makes a local a `cls`, or raises `KeyError` if `convert` would not."""
        code = self._code
        cast = code.node(ast.Subscript, code.capture(casts(wanted, cls)), code.class_of(name), LOAD)
        assignment = code.assignment(name, code.node(ast.Call, cast, [code.load(name)], []))
        return code.node(ast.If, code.class_test(name, ast.IsNot, cls), [assignment], [])

    def _begin(self, line: Line) -> None:
        """Start a line. Whatever may raise is written on a line that describes it."""
        self._code.line = len(self._lines) + 2
        self._lines[self._code.line] = line

    def _add_steps(self, count: int) -> None:
        if count:
            code = self._code
            steps = code.node(ast.Attribute, code.capture(self._owner), "python_steps", STORE)
            code.add(ast.AugAssign, steps, ast.Add(), code.constant(count))

    def _stored(self, value: Value) -> tuple[str, Value]:
        """Evaluate a value now, into a new local."""
        code, name = self._code, self._code.new_local()
        code.block.append(code.assignment(name, value.code))
        return name, value.held_in(code.load(name))

    def _reusable(self, value: Value) -> Value:
        is_atom = value.is_total and isinstance(value.code, ast.Name | ast.Constant)
        return value if is_atom else self._stored(value)[1]

    def _subtree(self, caller: OpenCall | None) -> Value:
        """Write the subtree at `_next`, and move past it. The value that it gives is total."""
        position, code = self._next, self._code
        node = self._nodes[position]
        self._next += 1
        self._steps += 1
        if isinstance(node, Variable) and node.index is None:
            return self._variables[node.name]
        if isinstance(node, Constant):
            if not is_mutable(node):
                return literal(code, node.value)
            self._begin(Line(self._steps))
            return self._reusable(Value(code.call(copy.deepcopy, code.capture(node.value))))
        if not isinstance(node, Call):
            raise UnsupportedError(f"it has a `{node.name}`")

        signature = node.primitive.signature
        args: list[Value | int] = []
        if signature.state:
            args.append(Value(code.load(self._names[0]), is_total=True))
        known: tuple[ast.expr, ...] = ()
        for param in signature.params:
            if param.lazy:
                args.append(self._next)
                self._skip()
            else:
                args.append(value := self._subtree(_opened(position, known, caller)))
                known += (value.code,)
        end, returning = self._next, _opened(position, None, caller)
        if node not in self._plans:
            self._plans[node] = self._plan(node)
        plan = self._plans[node]
        result = (
            self._inlined(node, args, returning, *plan)
            if plan
            else self._called(node, args, returning)
        )
        self._next = end
        return result

    def _skip(self) -> None:
        depths, depth = self._depths, self._depths[self._next]
        self._next += 1
        while self._next < len(depths) and depths[self._next] > depth:
            self._next += 1

    def _plan(self, node: Call) -> tuple[Body, Inliner] | None:
        """How to inline a primitive, or `None` if it must be called."""
        body, function, code = body_of(node.primitive), node.primitive.function, self._code
        is_lazy = any(param.lazy for param in node.primitive.signature.params)
        # Work on arrays gains nothing, and NumPy's warnings should name the primitive's own line.
        if body is None or (is_array_type(node.type) and not is_lazy):
            return None
        assert isinstance(function, types.FunctionType)
        fixed = {name: value for name in body.outer if (value := fixed_value(function, name))}
        if read := body.outer.difference(fixed, function.__code__.co_freevars):
            is_elsewhere = code.globals is not None and code.globals is not function.__globals__
            if is_elsewhere or not read.isdisjoint(self._names):
                return None
            code.globals = function.__globals__
        for name, value in fixed.items():
            self._guards[id(function.__globals__), name] = function.__globals__, value
        return body, Inliner(code, function, fixed)

    def _called(self, node: Call, args: Sequence[Value | int], call: OpenCall) -> Value:
        code, primitive = self._code, node.primitive
        values = [arg.code for arg in args if isinstance(arg, Value)]
        if len(values) < len(args):
            raise UnsupportedError(f"`{node.name}` has lazy arguments, and cannot be inlined")
        self._begin(Line(self._steps, primitive.raises))
        keywords = []
        if primitive.signature.random:
            rng = code.attribute(code.capture(self._owner), "rng")
            keywords.append(code.node(ast.keyword, "rng", rng))
        result = code.node(ast.Call, code.capture(primitive.function), values, keywords)
        return self._accepted(node, Value(result), call)

    def _inlined(
        self, node: Call, args: Sequence[Value | int], call: OpenCall, body: Body, inliner: Inliner
    ) -> Value:
        scope: dict[str, Value] = {}
        lazy: dict[str | None, int] = {}
        for name, arg in zip(body.params, args, strict=True):
            if isinstance(arg, Value):
                scope[name] = self._reusable(arg) if body.uses[name] > 1 else arg
            else:
                lazy[name] = arg

        def evaluate(expr: ast.expr, scope: Mapping[str, Value], caller: OpenCall) -> Value:
            if lazy and called_name(expr) in lazy:
                self._next = lazy[called_name(expr)]
                return self._subtree(caller)
            self._begin(Line(self._steps, node.primitive.raises))
            return inliner.value(expr, scope)

        def write(flow: Flow, scope: Mapping[str, Value]) -> Value:
            while isinstance(flow, Let):
                value = self._reusable(evaluate(flow.value, scope, _NOT_RESUMABLE))
                scope, flow = {**scope, flow.name: value} if flow.name else scope, flow.rest
            if isinstance(flow, Branch):
                test = evaluate(flow.test, scope, _NOT_RESUMABLE)
                arms = (functools.partial(write, arm, scope) for arm in (flow.then, flow.otherwise))
                self._begin(Line(self._steps, node.primitive.raises))
                return self._branches(test, *arms)
            return self._accepted(node, evaluate(flow, scope, call), call)

        return write(body.flow, scope)

    def _branches(self, test: Value, *arms: Callable[[], Value]) -> Value:
        """An `if` statement. The arm that takes more steps adds the difference itself."""
        code, before, name = self._code, self._steps, self._code.new_local()
        if test.cls is None:  # Finding an object's truth may raise, which must happen on this line.
            inverse = code.node(ast.UnaryOp, ast.Not(), self._reusable(test).code)
            test, arms = self._stored(Value(inverse))[1], arms[::-1]
        outer, statement = code.block, code.node(ast.If, test.code, [], [])
        outer.append(statement)
        values, steps = [], []
        for block, arm in zip((statement.body, statement.orelse), arms, strict=True):
            code.block, self._steps = block, before
            values.append(arm())
            block.append(code.assignment(name, values[-1].code))
            steps.append(self._steps)
        self._steps = min(steps)
        for block, taken in zip((statement.body, statement.orelse), steps, strict=True):
            code.block = block
            self._add_steps(taken - self._steps)
        code.block = outer
        return one_of(code.load(name), values, is_total=True)

    def _accepted(self, node: Call, value: Value, call: OpenCall) -> Value:
        """A primitive's result after `accept_result`, whose tests are kept only where needed."""
        code = self._code
        wanted, expected = _result_classes(node)
        cls = value.cls and _converted_class(wanted, value.cls)
        if cls and cls is value.cls and value.fits:
            return value if value.is_total else self._stored(value)[1]
        name, value = self._stored(value)
        if cls is None and expected and call is not _NOT_RESUMABLE:
            self._begin(Line(self._steps, suspect=name, call=call))
            code.block.append(self._cast(name, wanted, cls := expected))
            value = Value(value.code, cls)
        self._begin(Line(self._steps))
        if cls and cls is not value.cls:
            code.block.append(code.assignment(name, code.call(cls, value.code)))
        if cls and cls is not int:
            return Value(value.code, cls, int(cls is bool), True)

        tests = [] if value.fits else [self._overflow_test(name, cls)]
        if cls is None and converts(wanted):
            tests.append(code.class_test(name, ast.NotIn, wanted))
        if tests:
            accepted = code.call(accept_result, code.capture(node.primitive), value.code)
            test = code.node(ast.BoolOp, ast.Or(), tests) if tests[1:] else tests[0]
            code.add(ast.If, test, [code.assignment(name, accepted)], [])
        bound = min(value.bound, INT_MAX + 1) if cls else INT_MAX + 1
        return Value(value.code, cls, bound, is_total=True, is_checked=True)

    def _overflow_test(self, name: str, cls: type | None) -> ast.expr:
        code = self._code
        bits = code.node(ast.Call, code.attribute(code.load(name), "bit_length"), [], [])
        is_long = code.compare(bits, ast.Gt, code.constant(INT_MAX.bit_length()))
        if cls is int:
            return is_long
        return code.node(ast.BoolOp, ast.And(), [code.class_test(name, ast.Is, int), is_long])


def _opened(position: int, args: tuple[ast.expr, ...] | None, caller: OpenCall | None) -> OpenCall:
    return caller if caller is _NOT_RESUMABLE else OpenCall(position, args, caller)


@functools.lru_cache(maxsize=4096)
def _result_classes(node: Call) -> tuple[tuple[type, ...], type | None]:
    """The classes that a result is taken as, and the one scalar class that it should then have."""
    wanted, (expected, *others) = classes(node.primitive.signature.result), classes(node.type)
    is_single = not others and expected in SCALARS
    return wanted, expected if is_single and _converted_class(
        wanted, expected
    ) is expected else None


@functools.lru_cache(maxsize=4096)
def _converted_class(wanted: tuple[type, ...], cls: type) -> type:
    return type(convert(wanted, cls()))
