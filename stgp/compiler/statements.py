"""Compiles Python's statements. `Statements` extends the classes for patterns and expressions."""

from __future__ import annotations

import ast
import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from stgp.compiler import operators
from stgp.compiler.attributes import call_method, read_attribute, write_attribute
from stgp.compiler.bodies import assigned_in, has_yield
from stgp.compiler.code import Code, Label, Unreachable
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import is_library, is_plain_class
from stgp.compiler.flow import Loop, drop_dead_scopes, enter, write_block
from stgp.compiler.iteration import is_struct_tuple, iterate, unpack, unzip
from stgp.compiler.kinds import CAUGHT, UNBOUND
from stgp.compiler.memory import fields_of, lift
from stgp.compiler.operators import OPERATORS, binary, truth
from stgp.compiler.patterns import Patterns
from stgp.compiler.scopes import LocalScope, materialised
from stgp.compiler.values import (
    REFUSED,
    Consumer,
    GeneratorContext,
    Tagged,
    UnstartedGenerator,
    Value,
)

_YIELD_NEEDS_CLEANUP = "`yield` does not compile inside `with`, or with `finally`"
_NOT_ONE_YIELD = "a `contextmanager` does not yield exactly once"
_NOT_ENTERED, _ENTERED = -2, -1
"""The states of a `contextmanager`, other than the index in `Exits` by which its body was left."""


class Exits(NamedTuple):
    """Where `return`, `break` and `continue` go."""

    returned: Label
    broken: Label
    continued: Label


class Statements(Patterns):
    """Writes the body of one function. In a generator, `consumer` is written at each `yield`."""

    def __init__(self, code: Code, scope: LocalScope, consumer: Consumer | None = None) -> None:
        super().__init__(code, scope)
        self._consumer = consumer
        self._exits = Exits(Label(), Label(), Label())
        self._handled: Tagged | None = None
        """The exception that the innermost `except` or `finally` is handling."""
        self._handled_name: str | None = None

    @property
    def _always_resumes(self) -> bool:
        return self._consumer is not None and self._consumer.always_resumes

    def write_body(self) -> Value:
        """Write the whole function, and return the value that it returns."""
        with contextlib.suppress(Unreachable):
            self.block(self.scope.body.syntax.statements)
            self.code.goto(self._exits.returned)
        return enter(self.code, self._exits.returned)

    def block(self, statements: Sequence[ast.stmt]) -> None:
        """Write some statements. The variables that a refused one assigns become `REFUSED`."""
        for node in statements:
            if self.recording_refusal(node, functools.partial(self._execute, node)) is REFUSED:
                refused = dict.fromkeys(self._variables([node]), REFUSED)
                self.code.bindings = {**self.code.bindings, **refused}

    def _variables(self, nodes: Sequence[ast.AST]) -> frozenset[tuple[Hashable, str]]:
        return frozenset(map(self.scope.variable, assigned_in(tuple(nodes))))

    def _execute(self, node: ast.stmt) -> None:
        code = self.code
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.Global() | ast.Nonlocal():
                pass
            case ast.Expr(ast.Yield(item)):
                assert self._consumer is not None
                self._consumer.body(self.value(item) if item else code.none)
            case ast.Expr(ast.YieldFrom(items)):
                assert self._consumer is not None
                iterate(code, self.deferred(items), self._consumer)
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(
                [ast.Tuple(targets) as columns],
                ast.Call(ast.Name("zip"), [ast.Starred(rows)]) as call,
            ) if self._is_unzipping(targets, call):
                options = {str(option.arg): self.value(option.value) for option in call.keywords}
                self.assign(columns, unzip(code, self.deferred(rows), len(targets), options))
            case ast.Assign(targets, given):
                result = self.value(given)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, annotated):
                if annotated is not None:
                    self.assign(target, self.value(annotated))
            case ast.AugAssign():
                self._augment(node)
            case ast.Delete(targets):
                self._delete(targets)
            case ast.Return(returned):
                code.leave(self._exits.returned, self.value(returned) if returned else None)
            case ast.Break():
                code.leave(self._exits.broken)
            case ast.Continue():
                code.leave(self._exits.continued)
            case ast.If(test, body, orelse):
                self.either(test, lambda: self.block(body), lambda: self.block(orelse))
            case ast.While():
                self._while(node)
            case ast.For():
                self._for(node)
            case ast.Match():
                self.match(node, self.block)
            case ast.FunctionDef():
                self._define(node)
            case ast.Raise():
                self._raise(node)
            case ast.Assert(test, message):
                if not sys.flags.optimize:
                    self.either(test, lambda: None, lambda: self._fail_assertion(message))
            case ast.Try():
                self._try(node)
            case ast.With(items, body):
                self._with(items, body)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case _:
                raise UnsupportedError("this kind of statement does not compile")

    # Assignment.

    def assign(self, target: ast.expr, value: Value) -> None:
        code = self.code
        with code.within(target, "target"):
            match target:
                case ast.Name(name):
                    self.scope.assign(code, name, value)
                case ast.Attribute(owner, name):
                    write_attribute(code, self.value(owner), self.scope.body.mangled(name), value)
                case ast.Subscript(owner, key):
                    call_method(code, self.value(owner), "__setitem__", self.value(key), value)
                case ast.Starred(inner):
                    self.assign(inner, value)
                case ast.Tuple(targets) | ast.List(targets):
                    stars = (at for at, one in enumerate(targets) if isinstance(one, ast.Starred))
                    values: Sequence[Value] = [REFUSED] * len(targets)
                    if value is not REFUSED:
                        values = unpack(code, value, len(targets), next(stars, None)).fields
                    for inner, item in zip(targets, values, strict=True):
                        self.assign(inner, item)

    def _is_unzipping(self, targets: Sequence[ast.expr], call: ast.Call) -> bool:
        """Whether `a, b = zip(*rows)` calls the built-in, in a way that `unzip` covers."""
        has_plain_options = all(
            option.arg == "strict" and isinstance(option.value, ast.Constant)
            for option in call.keywords
        )
        is_plain = bool(targets) and not any(isinstance(one, ast.Starred) for one in targets)
        return is_plain and has_plain_options and self.value(call.func).known is zip

    def _augment(self, node: ast.AugAssign) -> None:
        code = self.code

        def updated(old: Value) -> Value:
            operand = self.value(node.value)
            with code.within("update"):
                return operators.in_place(code, OPERATORS[type(node.op)], old, operand)

        match node.target:
            case ast.Name(name):
                self.scope.assign(code, name, updated(self.scope.read(code, name)))
            case ast.Attribute(owner, name):
                target, name = self.value(owner), self.scope.body.mangled(name)
                write_attribute(code, target, name, updated(read_attribute(code, target, name)))
            case ast.Subscript(owner, subscript):
                target, key = self.value(owner), self.value(subscript)
                new = updated(operators.get_item(code, target, key))
                call_method(code, target, "__setitem__", key, new)

    def _delete(self, targets: Sequence[ast.expr]) -> None:
        for target in targets:
            match target:
                case ast.Name(name):
                    self.scope.read(self.code, name)
                    self.scope.assign(self.code, name, self.code.static(UNBOUND))
                case ast.Subscript(owner, key):
                    call_method(self.code, self.value(owner), "__delitem__", self.value(key))
                case ast.Tuple(inner) | ast.List(inner):
                    self._delete(inner)
                case _:
                    raise UnsupportedError("deleting an attribute does not compile")

    def _define(self, node: ast.FunctionDef) -> None:
        decorators = [self.value(decorator) for decorator in node.decorator_list]
        function = self.closure(node).materialise(self.code)
        for decorator in reversed(decorators):
            function = self.code.call(decorator, function)
        self.scope.assign(self.code, node.name, function)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        """Compile an import only of a module that is already loaded, since importing runs code."""
        for alias in node.names:
            name, is_from = alias.name, False
            if isinstance(node, ast.ImportFrom):
                name, is_from = "." * node.level + (node.module or ""), True
            if name not in sys.modules:
                raise UnsupportedError(f"it imports `{name}`")
            first = alias.name.partition(".")[0]
            value = lift(self.code, sys.modules[name if is_from or alias.asname else first])
            if is_from:
                value = read_attribute(self.code, value, alias.name)
            self.scope.assign(self.code, alias.asname or first, value)

    # Loops.

    def _changed_by(self, node: ast.For | ast.While) -> frozenset[tuple[Hashable, str]]:
        own = self._variables([node])
        return own if self._consumer is None else own | self._consumer.assigned

    def _loop_body(self, statements: Sequence[ast.stmt], exits: Exits) -> None:
        """Write a loop's body. `exits` is passed in, as an inlined generator may be the caller."""
        with self._exiting(exits), contextlib.suppress(Unreachable):
            self.block(statements)
            self.code.goto(exits.continued)
        enter(self.code, exits.continued)

    @contextlib.contextmanager
    def _exiting(self, exits: Exits) -> Iterator[None]:
        before, self._exits = self._exits, exits
        try:
            yield
        finally:
            self._exits = before

    def _while(self, node: ast.While) -> None:
        code, inside, ended, after = self.code, Label(), Label(), Label()
        loop = Loop(code, self._changed_by(node))
        self.test(node.test, inside, ended)
        with contextlib.suppress(Unreachable):
            enter(code, inside)
            self._loop_body(node.body, Exits(self._exits.returned, after, Label()))
            if not code.position.is_unchecked:
                code.count_iterations()
            loop.repeat()
        write_block(code, ended, lambda: self.block(node.orelse), after)
        enter(code, after)

    def _for(self, node: ast.For) -> None:
        code, position, after = self.code, self.code.position, Label()

        def write_iteration(item: Value) -> None:
            with code.back_at(position, node):
                self.assign(node.target, item)
                self._loop_body(node.body, Exits(self._exits.returned, after, Label()))

        with contextlib.suppress(Unreachable):
            iterate(
                code, self.iterable(node.iter), Consumer(write_iteration, self._changed_by(node))
            )
            self.block(node.orelse)
            code.goto(after)
        enter(code, after)
        drop_dead_scopes(code)

    # Exceptions.

    def _fail_assertion(self, message: ast.expr | None) -> None:
        if message is not None:
            self._evaluate_message([message])
        self.code.raise_if("true", AssertionError)

    def _evaluate_message(self, nodes: Sequence[ast.expr]) -> None:
        """Evaluate an exception's arguments, only because doing so may raise or have effects.

        If they do not compile, the function still does: it hands back when it gets here.
        """
        code, before, self.notes_refusals = self.code, self.notes_refusals, False
        start, first = code.block, code.new_block()
        code.jump(first)
        code.block = first
        try:
            self.tuple_of(nodes)
        except UnsupportedError:
            code.block = start
            code.hand_back("it raises an error whose message does not compile")
        finally:
            self.notes_refusals = before

    def _raise(self, node: ast.Raise) -> None:
        code = self.code
        if node.exc is None or (self._names_handled(node.exc) and node.cause is None):
            if self._handled is None or (self._consumer and not self._always_resumes):
                code.hand_back("it raises again an error that was caught elsewhere")
            code.throw(self._handled.tag, self._handled.bits)
        call = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc, [], [])
        cls = self.value(call.func).known
        is_plain = isinstance(cls, type) and issubclass(cls, Exception) and not call.keywords
        if not is_plain or not _has_plain_constructor(cls):
            code.hand_back("it raises an error that runs code of its own")
        self._evaluate_message(call.args)
        cause = None if self._names_handled(node.cause) else node.cause
        if cause is not None and self.value(cause).known is not None:
            code.hand_back("it raises an error with a cause")
        code.raise_if("true", cls)

    def _names_handled(self, node: ast.expr | None) -> bool:
        """Whether an expression is the variable that the innermost `except ... as` bound."""
        if not (isinstance(node, ast.Name) and node.id == self._handled_name):
            return False
        value = self.code.bindings.get(self.scope.variable(node.id))
        return value is not None and value.known is CAUGHT

    @contextlib.contextmanager
    def _handling(self, error: Tagged, name: str | None = None) -> Iterator[None]:
        before = self._handled, self._handled_name
        self._handled, self._handled_name = error, name
        try:
            yield
        finally:
            self._handled, self._handled_name = before

    def _catching(self, handler: Label, body: Callable[[], None], then: Label) -> None:
        """Write `body`, sending its exceptions to `handler` and its normal end to `then`."""
        with contextlib.suppress(Unreachable):
            inside = self.code.position._replace(handler=handler, is_in_generator=False)
            with self.code.at(inside):
                body()
            self.code.goto(then)

    def _caught(self, handler: Label) -> Tagged:
        error = enter(self.code, handler)
        drop_dead_scopes(self.code)
        assert isinstance(error, Tagged)
        return error

    def _matches(self, error: Tagged, classes: Value | None) -> str:
        """Return the condition that an exception matches a clause. `None` is a bare `except`."""
        code = self.code
        if classes is None:
            return code.is_exception(error.tag, (BaseException,))
        wanted = fields_of(code, classes) if is_struct_tuple(classes) else (classes,)
        known = tuple(cls.known for cls in wanted)
        if not all(isinstance(cls, type) and issubclass(cls, BaseException) for cls in known):
            raise UnsupportedError("it catches errors whose classes are not fixed")
        return code.is_exception(error.tag, known)

    def _try(self, node: ast.Try) -> None:
        if node.finalbody:
            self._finally([node], lambda: self._except(node), lambda _: self.block(node.finalbody))
        else:
            self._except(node)

    def _except(self, node: ast.Try) -> None:
        code, handler, succeeded, after = self.code, Label(), Label(), Label()
        self._catching(handler, lambda: self.block(node.body), succeeded)
        write_block(code, succeeded, lambda: self.block(node.orelse), after)
        with contextlib.suppress(Unreachable):
            error = self._caught(handler)
            for clause in node.handlers:
                matches = self._matches(error, self.value(clause.type) if clause.type else None)
                handle = functools.partial(self._handle, clause, error, after)
                code.when(matches, handle, is_rare=False)
            code.throw(error.tag, error.bits)
        enter(code, after)

    def _handle(self, clause: ast.ExceptHandler, error: Tagged, after: Label) -> None:
        code = self.code
        with self._handling(error, clause.name):
            if clause.name:
                self.scope.assign(code, clause.name, code.static(CAUGHT))
            with code.at(code.position._replace(is_conditional=True)):
                self.block(clause.body)
            if clause.name:
                self.scope.assign(code, clause.name, code.static(UNBOUND))
            code.goto(after)

    def _finally(
        self, nodes: Sequence[ast.stmt], body: Callable[[], None], cleanup: Callable[[bool], None]
    ) -> None:
        """Write `cleanup` on each way out of `body`, telling it whether an error was raised."""
        if has_yield(nodes) and not self._always_resumes:
            raise UnsupportedError(_YIELD_NEEDS_CLEANUP)
        code, outer, inner = self.code, self._exits, Exits(Label(), Label(), Label())
        handler, succeeded = Label(), Label()
        with self._exiting(inner):
            self._catching(handler, body, succeeded)
        for label, target in zip(inner, outer, strict=True):
            with contextlib.suppress(Unreachable):
                value = enter(code, label)
                cleanup(False)
                code.goto(target, value)
        with contextlib.suppress(Unreachable):
            error = self._caught(handler)
            with self._handling(error):
                cleanup(True)
            code.throw(error.tag, error.bits)
        enter(code, succeeded)
        cleanup(False)

    def _with(self, items: Sequence[ast.withitem], body: list[ast.stmt]) -> None:
        if not items:
            self.block(body)
            return
        code, item, rest = self.code, items[0], functools.partial(self._with, items[1:], body)
        call = item.context_expr
        if (
            isinstance(call, ast.Call)
            and _is_dotted_name(call.func)
            and self.value(call.func).known is contextlib.suppress
        ):
            self._suppress(self.recording_refusal(call, lambda: self.tuple_of(call.args)), rest)
            return
        manager = self.deferred(call)
        if isinstance(manager, GeneratorContext):
            self._with_generator(manager.generator, item, body, rest)
            return
        if manager is not REFUSED:
            manager = materialised(code, manager)
        entered = self.recording_refusal(
            item.context_expr, lambda: call_method(code, manager, "__enter__")
        )
        if item.optional_vars is not None:
            self.assign(item.optional_vars, entered)

        def leave(has_failed: bool) -> None:
            if has_failed and any(is_plain_class(family.cls) for family in manager.families):
                code.hand_back("an error reaches the `__exit__` of a class")
            call_method(code, manager, "__exit__", code.none, code.none, code.none)

        self._finally(body, rest, leave)

    def _with_generator(
        self,
        generator: UnstartedGenerator,
        item: ast.withitem,
        nodes: list[ast.stmt],
        body: Callable[[], None],
    ) -> None:
        """Inline the generator of a `contextmanager`, with the body of the `with` at its `yield`.

        Every way out of the body but an exception resumes the generator. Hidden variables hold
        which way that was, and the returned value, until the generator has finished.
        """
        if has_yield(nodes) and not self._always_resumes:
            raise UnsupportedError(_YIELD_NEEDS_CLEANUP)
        code, position, outer = self.code, self.code.position, self._exits
        way_out, returned = ((self.scope.key, f"#{name}{code.site()}") for name in ("way", "value"))
        ways_taken: dict[int, Label] = {}

        def set_way_out(way: int, value: Value = code.none) -> None:
            code.bindings = {**code.bindings, way_out: code.integer(way), returned: value}

        def way_out_is(way: int) -> str:
            return truth(code, binary(code, operator.eq, code.bindings[way_out], code.integer(way)))

        def write_at_yield(entered: Value) -> None:
            code.hand_back_if(code.negate(way_out_is(_NOT_ENTERED)), _NOT_ONE_YIELD)
            set_way_out(_ENTERED)
            inner, resumed = Exits(Label(), Label(), Label()), Label()
            inside = position._replace(handler=code.position.handler)
            with code.back_at(inside, item), self._exiting(inner), contextlib.suppress(Unreachable):
                if item.optional_vars is not None:
                    self.assign(item.optional_vars, entered)
                body()
                code.goto(resumed)
            for way, (label, target) in enumerate(zip(inner, outer, strict=True)):
                with contextlib.suppress(Unreachable):
                    set_way_out(way, enter(code, label))
                    ways_taken[way] = target
                    code.goto(resumed)
            enter(code, resumed)

        set_way_out(_NOT_ENTERED)
        if not generator.expand(code, Consumer(write_at_yield, always_resumes=True)):
            raise UnsupportedError("this `contextmanager` is recursive, or has too many `yield`s")
        code.hand_back_if(way_out_is(_NOT_ENTERED), _NOT_ONE_YIELD)
        for way, target in ways_taken.items():
            leave = functools.partial(code.goto, target, code.bindings[returned])
            code.when(way_out_is(way), leave, is_rare=False)
        code.bindings = {k: v for k, v in code.bindings.items() if k not in (way_out, returned)}

    def _suppress(self, classes: Value, body: Callable[[], None]) -> None:
        code, handler, after = self.code, Label(), Label()
        self._catching(handler, body, after)
        with contextlib.suppress(Unreachable):
            error = self._caught(handler)
            code.when(self._matches(error, classes), lambda: code.goto(after), is_rare=False)
            code.throw(error.tag, error.bits)
        enter(code, after)


def _is_dotted_name(node: ast.expr) -> bool:
    """Whether an expression is `name` or `name.attribute`, and so is safe to evaluate twice."""
    return isinstance(node.value if isinstance(node, ast.Attribute) else node, ast.Name)


def _has_plain_constructor(cls: type) -> bool:
    """Whether making an exception of a class only stores its arguments."""
    owners = [base for base in cls.__mro__ if vars(base).keys() & {"__init__", "__new__"}]
    return (
        all(map(is_library, owners))
        and not issubclass(cls, UnicodeError | OSError | BaseExceptionGroup)
        and StopIteration not in cls.__mro__[1:]
    )
