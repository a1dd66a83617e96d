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
from stgp.interpreters.bodies import Flow, IfElse, InlinableBody, Let, called_name, inlinable_body
from stgp.interpreters.convention import Convention, cast_table, needs_conversion, write_conversion
from stgp.interpreters.generated.inlining import (
    SCALARS,
    UNBOUNDED,
    Inliner,
    TypedExpr,
    known_global,
    literal,
    one_of,
)
from stgp.interpreters.generated.recovery import LineInfo, Owner, PendingCall, Recovery
from stgp.interpreters.generated.syntax import LOAD, STORE, FunctionBuilder
from stgp.interpreters.semantics import accept_result, is_array_type, step_limit_of
from stgp.trees.constants import is_mutable
from stgp.trees.nodes import Call, Constant, Variable
from stgp.types.values import INT_MAX, classes, convert

_NOT_RESUMABLE = PendingCall(-1, None, None)
"""The caller of a lazy argument whose primitive has more to do afterwards.

`Recovery` cannot resume in the middle of a body, so no assumption is made in such an argument.
"""


def write_function(
    owner: Owner, convention: Convention, sample: Sequence[object], headroom: int
) -> Callable[..., object]:
    """Write a function that is called like the program, and adds to `owner.python_steps`.

    It is specialised for arguments like `sample`, whose integers may be `headroom` bits larger.

    Raises `UnsupportedError` for a program that could reach its step limit, has lambdas or
    functions of its own, or has a primitive with lazy arguments that cannot be inlined.
    """
    if owner.expr.size > step_limit_of(owner.expr, convention.step_limit):
        raise UnsupportedError("it may reach its step limit")
    try:
        return _FunctionWriter(owner, convention).function(sample, headroom)
    except RecursionError:
        raise UnsupportedError("its branches nest too deeply") from None


class _FunctionWriter:
    """Writes the nodes in prefix order, which is also the order in which they count steps."""

    def __init__(self, owner: Owner, convention: Convention) -> None:
        self._owner = owner
        self._convention = convention
        self._nodes = owner.expr.nodes
        self._depths = owner.expr.depths
        self._names = list(convention.python_signature.parameters)
        self._code = FunctionBuilder()
        self._variables: dict[str, TypedExpr] = {}
        self._lines: dict[int, LineInfo] = {}
        self._inlinings: dict[Call, tuple[InlinableBody, Inliner] | None] = {}
        self._guards: dict[tuple[int, str], tuple[Mapping[str, object], object]] = {}
        """For each known global that was inlined: its module's globals, and its assumed value."""
        self._next = 0
        """The position of the next node to write."""
        self._steps = 0
        """The steps on the path to the current line that are not yet added to the owner's."""

    def function(self, sample: Sequence[object], headroom: int) -> types.FunctionType:
        """Write the tests of the assumptions and then the tree, all inside one `try`."""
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
        if self._owner.may_become_native:
            self._write_review()
        code.add(ast.Try, guarded, [code.node(ast.ExceptHandler, None, None, handler)], [], [])
        code.add(ast.Return, code.node(ast.Call, code.load(".finish"), [], []))
        return code.function(convention.name, convention.python_signature)

    def _argument(
        self, name: str, wanted: tuple[type, ...], sample: object, headroom: int
    ) -> TypedExpr:
        """Convert an argument, assuming that its class and size are like those of `sample`."""
        code, taken = self._code, convert(wanted, sample)
        cls: type = type(taken)
        value = code.load(name)
        if wanted != (cls,) or cls not in SCALARS:
            write_conversion(code, name, wanted)
            return TypedExpr(value, is_pure=True)
        cast = self._cast(name, wanted, cls)
        if type(sample) is not cls and type(sample) in cast_table(wanted, cls):
            is_alike = code.class_test(name, ast.Is, type(sample))
            cast = code.node(
                ast.If, is_alike, [code.assignment(name, code.call(cls, value))], [cast]
            )
        code.block.append(cast)
        if type(taken) is not int:
            return TypedExpr(value, cls, int(cls is bool), True)
        bound = 1 << (taken.bit_length() + headroom)
        if bound > INT_MAX:
            return TypedExpr(value, int, UNBOUNDED, True)
        above = code.compare(value, ast.Gt, code.constant(bound))
        below = code.compare(value, ast.Lt, code.constant(-bound))
        self._fail_assumption_if(code.node(ast.BoolOp, ast.Or(), [above, below]))
        return TypedExpr(value, int, bound, True)

    def _write_review(self) -> None:
        """Pass the call to `owner.review` when that is due."""
        code, owner = self._code, self._code.capture(self._owner)
        steps, due, review = (
            code.attribute(owner, name) for name in ("python_steps", "review_at", "review")
        )
        call = code.node(ast.Call, review, [code.load(name) for name in self._names], [])
        code.add(ast.If, code.compare(steps, ast.GtE, due), [code.node(ast.Return, call)], [])

    def _write_guards(self) -> None:
        """Test that the known globals that were inlined, such as `min`, have not been rebound."""
        code = self._code
        for (_, name), (scope, value) in self._guards.items():
            if name in scope:
                found = code.node(ast.Subscript, code.capture(scope), code.constant(name), LOAD)
                self._fail_assumption_if(code.compare(found, ast.IsNot, code.capture(value)))
            else:
                self._fail_assumption_if(
                    code.compare(code.constant(name), ast.In, code.capture(scope))
                )

    def _fail_assumption_if(self, test: ast.expr) -> None:
        code = self._code
        code.add(ast.If, test, [code.node(ast.Raise, code.capture(ValueError))], [])

    def _cast(self, name: str, wanted: tuple[type, ...], cls: type) -> ast.stmt:
        """A statement that converts a local to `cls`, or raises `KeyError` if it cannot."""
        code = self._code
        cast = code.node(
            ast.Subscript, code.capture(cast_table(wanted, cls)), code.class_of(name), LOAD
        )
        assignment = code.assignment(name, code.node(ast.Call, cast, [code.load(name)], []))
        return code.node(ast.If, code.class_test(name, ast.IsNot, cls), [assignment], [])

    def _start_line(self, line: LineInfo) -> None:
        """Start a new line. Code that may raise must be on a line whose `LineInfo` describes it."""
        self._code.line = len(self._lines) + 2
        self._lines[self._code.line] = line

    def _add_steps(self, count: int) -> None:
        if count:
            code = self._code
            steps = code.node(ast.Attribute, code.capture(self._owner), "python_steps", STORE)
            code.add(ast.AugAssign, steps, ast.Add(), code.constant(count))

    def _stored(self, value: TypedExpr) -> tuple[str, TypedExpr]:
        """Evaluate a value now, into a new local."""
        code, name = self._code, self._code.new_local()
        code.block.append(code.assignment(name, value.code))
        return name, value.held_in(code.load(name))

    def _reusable(self, value: TypedExpr) -> TypedExpr:
        """The value in a form that is cheap and safe to evaluate more than once."""
        is_atom = value.is_pure and isinstance(value.code, ast.Name | ast.Constant)
        return value if is_atom else self._stored(value)[1]

    def _subtree(self, caller: PendingCall | None) -> TypedExpr:
        """Write the subtree at `_next` and move past it. The returned expression is pure."""
        position, code = self._next, self._code
        node = self._nodes[position]
        self._next += 1
        self._steps += 1
        if isinstance(node, Variable) and node.index is None:
            return self._variables[node.name]
        if isinstance(node, Constant):
            if not is_mutable(node):
                return literal(code, node.value)
            self._start_line(LineInfo(self._steps))
            return self._reusable(TypedExpr(code.call(copy.deepcopy, code.capture(node.value))))
        if not isinstance(node, Call):
            raise UnsupportedError(f"it has a `{node.name}`")

        signature = node.primitive.signature
        args: list[TypedExpr | int] = []
        if signature.state:
            args.append(TypedExpr(code.load(self._names[0]), is_pure=True))
        known: tuple[ast.expr, ...] = ()
        for param in signature.params:
            if param.lazy:
                args.append(self._next)
                self._skip_subtree()
            else:
                args.append(value := self._subtree(_pending(position, known, caller)))
                known += (value.code,)
        end, returning = self._next, _pending(position, None, caller)
        if node not in self._inlinings:
            self._inlinings[node] = self._inlining_of(node)
        inlining = self._inlinings[node]
        result = (
            self._inlined(node, args, returning, *inlining)
            if inlining
            else self._called(node, args, returning)
        )
        self._next = end
        return result

    def _skip_subtree(self) -> None:
        depths, depth = self._depths, self._depths[self._next]
        self._next += 1
        while self._next < len(depths) and depths[self._next] > depth:
            self._next += 1

    def _inlining_of(self, node: Call) -> tuple[InlinableBody, Inliner] | None:
        """How to inline a primitive, or `None` if it must be called."""
        body, function, code = inlinable_body(node.primitive), node.primitive.function, self._code
        is_lazy = any(param.lazy for param in node.primitive.signature.params)
        # Work on arrays gains nothing, and NumPy's warnings should name the primitive's own line.
        if body is None or (is_array_type(node.type) and not is_lazy):
            return None
        assert isinstance(function, types.FunctionType)
        known_globals = {
            name: value for name in body.outer if (value := known_global(function, name))
        }
        if other_globals := body.outer.difference(known_globals, function.__code__.co_freevars):
            # The function can read the globals of one module, unless its parameters hide them.
            has_other_module = code.globals is not None and code.globals is not function.__globals__
            if has_other_module or not other_globals.isdisjoint(self._names):
                return None
            code.globals = function.__globals__
        for name, value in known_globals.items():
            self._guards[id(function.__globals__), name] = function.__globals__, value
        return body, Inliner(code, function, known_globals)

    def _called(self, node: Call, args: Sequence[TypedExpr | int], call: PendingCall) -> TypedExpr:
        """Write a call of a primitive. In `args`, an integer is the position of a lazy argument."""
        code, primitive = self._code, node.primitive
        values = [arg.code for arg in args if isinstance(arg, TypedExpr)]
        if len(values) < len(args):
            raise UnsupportedError(f"`{node.name}` has lazy arguments, and cannot be inlined")
        self._start_line(LineInfo(self._steps, primitive.raises))
        keywords = []
        if primitive.signature.takes_rng:
            rng = code.attribute(code.capture(self._owner), "rng")
            keywords.append(code.node(ast.keyword, "rng", rng))
        result = code.node(ast.Call, code.capture(primitive.function), values, keywords)
        return self._accepted(node, TypedExpr(result), call)

    def _inlined(
        self,
        node: Call,
        args: Sequence[TypedExpr | int],
        call: PendingCall,
        body: InlinableBody,
        inliner: Inliner,
    ) -> TypedExpr:
        """Write a primitive's body in place, and each lazy argument where it is called."""
        scope: dict[str, TypedExpr] = {}
        lazy: dict[str | None, int] = {}
        for name, arg in zip(body.params, args, strict=True):
            if isinstance(arg, TypedExpr):
                scope[name] = self._reusable(arg) if body.uses[name] > 1 else arg
            else:
                lazy[name] = arg

        def evaluate(
            expr: ast.expr, scope: Mapping[str, TypedExpr], caller: PendingCall
        ) -> TypedExpr:
            if lazy and called_name(expr) in lazy:
                self._next = lazy[called_name(expr)]
                return self._subtree(caller)
            self._start_line(LineInfo(self._steps, node.primitive.raises))
            return inliner.value(expr, scope)

        def write(flow: Flow, scope: Mapping[str, TypedExpr]) -> TypedExpr:
            while isinstance(flow, Let):
                value = self._reusable(evaluate(flow.value, scope, _NOT_RESUMABLE))
                scope, flow = {**scope, flow.name: value} if flow.name else scope, flow.rest
            if isinstance(flow, IfElse):
                test = evaluate(flow.test, scope, _NOT_RESUMABLE)
                arms = (functools.partial(write, arm, scope) for arm in (flow.then, flow.otherwise))
                self._start_line(LineInfo(self._steps, node.primitive.raises))
                return self._branches(test, *arms)
            return self._accepted(node, evaluate(flow, scope, call), call)

        return write(body.flow, scope)

    def _branches(self, test: TypedExpr, *arms: Callable[[], TypedExpr]) -> TypedExpr:
        """Write an `if` statement. The arm that takes more steps counts the extra ones itself."""
        code, before, name = self._code, self._steps, self._code.new_local()
        if test.cls is None:  # `__bool__` may raise, which must happen on this line.
            inverse = code.node(ast.UnaryOp, ast.Not(), self._reusable(test).code)
            test, arms = self._stored(TypedExpr(inverse))[1], arms[::-1]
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
        return one_of(code.load(name), values, is_pure=True)

    def _accepted(self, node: Call, value: TypedExpr, call: PendingCall) -> TypedExpr:
        """Write the equivalent of `accept_result`, with only the tests that inference leaves."""
        code = self._code
        wanted, expected = _result_classes(node)
        cls = value.cls and _converted_class(wanted, value.cls)
        if cls and cls is value.cls and value.fits_64_bits:
            return value if value.is_pure else self._stored(value)[1]
        name, value = self._stored(value)
        if cls is None and expected and call is not _NOT_RESUMABLE:
            self._start_line(LineInfo(self._steps, tested_local=name, call=call))
            code.block.append(self._cast(name, wanted, cls := expected))
            value = TypedExpr(value.code, cls)
        self._start_line(LineInfo(self._steps))
        if cls and cls is not value.cls:
            code.block.append(code.assignment(name, code.call(cls, value.code)))
        if cls and cls is not int:
            return TypedExpr(value.code, cls, int(cls is bool), True)

        tests = [] if value.fits_64_bits else [self._overflow_test(name, cls)]
        if cls is None and needs_conversion(wanted):
            tests.append(code.class_test(name, ast.NotIn, wanted))
        if tests:
            accepted = code.call(accept_result, code.capture(node.primitive), value.code)
            test = code.node(ast.BoolOp, ast.Or(), tests) if tests[1:] else tests[0]
            code.add(ast.If, test, [code.assignment(name, accepted)], [])
        bound = min(value.bound, INT_MAX + 1) if cls else INT_MAX + 1
        return TypedExpr(value.code, cls, bound, is_pure=True, is_checked=True)

    def _overflow_test(self, name: str, cls: type | None) -> ast.expr:
        code = self._code
        bits = code.node(ast.Call, code.attribute(code.load(name), "bit_length"), [], [])
        is_long = code.compare(bits, ast.Gt, code.constant(INT_MAX.bit_length()))
        if cls is int:
            return is_long
        return code.node(ast.BoolOp, ast.And(), [code.class_test(name, ast.Is, int), is_long])


def _pending(
    position: int, args: tuple[ast.expr, ...] | None, caller: PendingCall | None
) -> PendingCall:
    return caller if caller is _NOT_RESUMABLE else PendingCall(position, args, caller)


@functools.lru_cache(maxsize=4096)
def _result_classes(node: Call) -> tuple[tuple[type, ...], type | None]:
    """The declared classes of a call's result, and its one scalar class, if it has just one."""
    wanted, (expected, *others) = classes(node.primitive.signature.result), classes(node.type)
    if others or expected not in SCALARS or _converted_class(wanted, expected) is not expected:
        return wanted, None
    return wanted, expected


@functools.lru_cache(maxsize=4096)
def _converted_class(wanted: tuple[type, ...], cls: type) -> type:
    """The class that a value of `cls` has once it is converted to the classes `wanted`."""
    return type(convert(wanted, cls()))
