"""Python's statements, and whole functions."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import operator
import types
from collections.abc import Callable, Hashable, Mapping, Sequence

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of
from stgp.interpreters.native import prelude
from stgp.interpreters.native.calls import python_object
from stgp.interpreters.native.code import Code, Label, Unreachable
from stgp.interpreters.native.comparisons import compare, identical, truth
from stgp.interpreters.native.expressions import Expressions, unsupported
from stgp.interpreters.native.iteration import iterate
from stgp.interpreters.native.scope import Caller, Scope
from stgp.interpreters.native.values import NOTHING, Items, Static, Value, flag, lift
from stgp.interpreters.native.variables import Join, Local, first_of

_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_VARKEYWORDS


class _LocatedError(UnsupportedError):
    """A refusal that already says where it arose."""


@attrs.frozen
class Site(Caller):
    """A place in the code, known by the chain of functions and nodes that leads to it."""

    code: Code
    path: tuple[Hashable, ...]

    def inline(
        self, function: object, args: Sequence[Value], keywords: Mapping[str, Value] | None = None
    ) -> Value:
        if not isinstance(function, types.FunctionType):
            raise UnsupportedError(f"it calls {function!r}")
        if function in self.path and not _is_prelude(function):
            raise UnsupportedError(f"`{function.__name__}` is recursive")
        if function.__code__.co_flags & _NOT_PLAIN:
            raise UnsupportedError(f"`{function.__name__}` is a generator or takes `**` arguments")
        definition = definition_of(function)
        signature = inspect.signature(function, follow_wrapped=False)
        try:
            given = signature.bind(*args, **(keywords or {})).arguments
        except TypeError as error:
            raise UnsupportedError(f"it calls `{function.__name__}` wrongly: {error}") from None

        scope = Scope(self.code, function, (*self.path, function))
        scope.declare(definition, function.__code__.co_varnames + function.__code__.co_cellvars)
        for name, param in signature.parameters.items():
            if param.kind is param.VAR_POSITIONAL:
                value: Value = Items(given.get(name, ()))
            else:
                value = given.get(name) or lift(self.code, param.default)
            if isinstance(scope.names.get(name), Local):
                scope.store(name, value)
            else:
                scope.names[name] = value
        if isinstance(definition, ast.Lambda):
            return _Body(scope).run([ast.copy_location(ast.Return(definition.body), definition)])
        return _Body(scope).run(definition.body)


def _is_prelude(function: types.FunctionType) -> bool:
    return function.__module__ == prelude.__name__


class _Body:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._code = scope.code
        self._expressions = Expressions(scope, lambda at, node: Site(at.code, (*at.path, node)))
        self._returns = Join(scope.code)
        self._loops: list[tuple[Label, Label]] = []

    def run(self, body: list[ast.stmt]) -> Value:
        with contextlib.suppress(Unreachable):
            self._block(body)
            self._returns.arrive(NOTHING)
        return self._returns.result()

    def _block(self, body: list[ast.stmt]) -> None:
        for node in body:
            try:
                self._statement(node)
            except UnsupportedError as error:
                function = self._scope.function
                if isinstance(error, _LocatedError) or _is_prelude(function):
                    raise
                raise _LocatedError(
                    f"{error} (`{function.__name__}`, line {node.lineno})"
                ) from None

    def _statement(self, node: ast.stmt) -> None:
        code, expressions = self._code, self._expressions
        match node:
            case ast.Pass() | ast.AnnAssign(value=None) | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(inner):
                expressions.value(inner)
            case ast.Assign(targets, inner):
                value = expressions.value(inner)
                for target in targets:
                    expressions.assign(target, value)
            case ast.AnnAssign(target, _, ast.expr() as inner):
                expressions.assign(target, expressions.value(inner))
            case ast.AugAssign(target, op, inner):
                read, write = expressions.place(target)
                write(expressions.operate(node, op, read(), expressions.value(inner)))
            case ast.Return(result):
                self._returns.arrive(expressions.value(result) if result else NOTHING)
                raise Unreachable
            case ast.If(test, yes, no):
                code.branch(
                    expressions.test(test), lambda: self._block(yes), lambda: self._block(no)
                )
            case ast.While(test):

                def proceed(done: Label) -> None:
                    code.leave_if(code.negate(expressions.test(test)), done)
                    code.turn()

                self._loop(node, proceed)
            case ast.For(target, source):
                cursor = iterate(code, expressions.iterable(source))
                self._loop(node, lambda done: expressions.assign(target, cursor.advance(done)))
            case ast.Continue() | ast.Break():
                code.leave(self._loops[-1][isinstance(node, ast.Break)])
            case ast.Match(subject, cases):
                self._match(expressions.value(subject), cases)
            case ast.Assert(test, message):
                if __debug__:
                    fail = functools.partial(
                        self._raise, AssertionError, [message] if message else []
                    )
                    code.branch(expressions.test(test), lambda: None, fail)
            case ast.Raise(ast.Call(error, args, []), None | ast.Constant()):
                self._raise(python_object(expressions.value(error)), args)
            case ast.Raise(ast.Name() | ast.Attribute() as error, None | ast.Constant()):
                self._raise(python_object(expressions.value(error)), [])
            case ast.Raise():
                code.bail()
            case ast.Try(finalbody=[]) if not any(handler.name for handler in node.handlers):
                self._try(node)
            case _:
                raise unsupported(node)

    def _loop(self, node: ast.While | ast.For, proceed: Callable[[Label], None]) -> None:
        code = self._code
        top, done, after = code.label(), code.label(), code.label()

        def turn() -> None:
            proceed(done)
            self._block(node.body)

        code.goto(top)
        self._loops.append((top, after))
        code.block(top, turn, top)
        self._loops.pop()
        code.block(done, lambda: self._block(node.orelse), after)
        code.enter(after)

    def _raise(self, error: type[BaseException], args: list[ast.expr]) -> None:
        """The message is never built, so Python takes over if building it could do anything."""
        plain = (ast.Constant, ast.JoinedStr, ast.FormattedValue, ast.Name, ast.Attribute, ast.Load)
        if (
            issubclass(error, Exception)
            and not isinstance(error.__init__, types.FunctionType)
            and all(isinstance(part, plain) for arg in args for part in ast.walk(arg))
        ):
            self._code.raise_if("true", error)
        self._code.bail()

    def _try(self, node: ast.Try) -> None:
        code = self._code
        body, quiet, after = code.label(), code.label(), code.label()
        handlers = [(self._caught(handler), code.label()) for handler in node.handlers]
        code.goto(body)
        code.handlers.extend(reversed(handlers))
        code.block(body, lambda: self._block(node.body), quiet)
        del code.handlers[-len(handlers) :]
        code.block(quiet, lambda: self._block(node.orelse), after)
        for handler, (_, label) in zip(node.handlers, handlers, strict=True):
            code.block(label, functools.partial(self._block, handler.body), after)
        code.enter(after)

    def _caught(self, handler: ast.ExceptHandler) -> tuple[type[BaseException], ...]:
        named = self._expressions.value(handler.type) if handler.type else Static(BaseException)
        return (python_object(named),)

    def _match(self, subject: Value, cases: list[ast.match_case]) -> None:
        code, after = self._code, self._code.label()

        def attempt(case: ast.match_case, otherwise: Label) -> None:
            code.leave_if(code.negate(self._matches(subject, case.pattern)), otherwise)
            if case.guard:
                code.leave_if(code.negate(self._expressions.test(case.guard)), otherwise)
            self._block(case.body)

        labels = [code.label() for _ in cases] + [after]
        code.goto(labels[0])
        for case, label, otherwise in zip(cases, labels, labels[1:], strict=False):
            code.block(label, functools.partial(attempt, case, otherwise), after)
        code.enter(after)

    def _matches(self, subject: Value, pattern: ast.pattern) -> str:
        code = self._code
        match pattern:
            case ast.MatchValue(wanted):
                return truth(
                    code, compare(code, operator.eq, subject, self._expressions.value(wanted))
                )
            case ast.MatchSingleton(singleton):
                return identical(code, subject, lift(code, singleton))
            case ast.MatchAs(None, name):
                if name is not None:
                    self._scope.store(name, subject)
                return "true"
            case ast.MatchOr(options):
                arms = ((self._matches(subject, o), lambda: flag(code, "true")) for o in options)
                return truth(code, first_of(code, arms, lambda: flag(code, "false")))
        raise unsupported(pattern)
