"""Compiles `match` statements."""

from __future__ import annotations

import ast
import contextlib
import functools
import operator
from collections.abc import Callable, Mapping, Sequence

from stgp.compiler.attributes import call_method, read_attribute
from stgp.compiler.bodies import assigned_in
from stgp.compiler.code import Label, Unreachable
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.expressions import Expressions
from stgp.compiler.families import has_contents, no_native_form
from stgp.compiler.flow import by_kind, enter, write_block
from stgp.compiler.iteration import unpack
from stgp.compiler.memory import lift
from stgp.compiler.operators import binary, contains, get_item, identical, length, truth
from stgp.compiler.subclasses import ITEM_METHODS, own_names
from stgp.compiler.values import Value

_SELF_MATCHING = (bool, int, float, str, list, tuple, dict, set, frozenset)
"""The classes whose one positional sub-pattern matches the whole subject, as in `int(n)`."""


class Patterns(Expressions):
    """Extends `Expressions` with `match`. Each method goes to a `failed` label on a mismatch."""

    def match(self, node: ast.Match, block: Callable[[Sequence[ast.stmt]], None]) -> None:
        code, subject, after = self.code, self.value(node.subject), Label()
        with contextlib.suppress(Unreachable):
            for case in node.cases:
                matched, failed = Label(), Label()
                with contextlib.suppress(Unreachable):
                    self._match(case.pattern, subject, failed)
                    self._commit(case.pattern)
                    if case.guard is None:
                        code.goto(matched)
                    else:
                        self.test(case.guard, matched, failed)
                with code.at(code.position._replace(is_conditional=True)):
                    write_block(code, matched, functools.partial(block, case.body), after)
                enter(code, failed)
            code.goto(after)
        enter(code, after)

    def _require(self, condition: str, failed: Label) -> None:
        self.code.when(self.code.negate(condition), lambda: self.code.goto(failed), is_rare=False)

    def _match(self, pattern: ast.pattern, subject: Value, failed: Label) -> None:
        """Continue if a pattern matches. Captures go in hidden variables until `_commit`."""
        code = self.code
        with code.within(pattern):
            match pattern:
                case ast.MatchValue(value):
                    is_equal = binary(code, operator.eq, subject, self.value(value))
                    self._require(truth(code, is_equal), failed)
                case ast.MatchSingleton(singleton):
                    self._require(identical(code, subject, lift(code, singleton)), failed)
                case ast.MatchAs(inner, name):
                    if inner is not None:
                        self._match(inner, subject, failed)
                    self._capture(name, subject)
                case ast.MatchStar(name):
                    self._capture(name, subject)
                case ast.MatchOr(options):
                    self._match_any(options, subject, failed)
                case ast.MatchSequence(parts):
                    by_kind(code, subject, lambda one: self._match_sequence(parts, one, failed))
                case ast.MatchClass():
                    by_kind(code, subject, lambda one: self._match_class(pattern, one, failed))
                case ast.MatchMapping():
                    by_kind(code, subject, lambda one: self._match_mapping(pattern, one, failed))

    def _capture(self, name: str | None, value: Value) -> None:
        if name is not None:
            self.code.bindings = {**self.code.bindings, (self.scope.key, f"#{name}"): value}

    def _commit(self, pattern: ast.pattern) -> None:
        """Assign the captured names, which Python does only once the whole pattern has matched."""
        for name in sorted(assigned_in((pattern,))):
            self.scope.assign(self.code, name, self.code.bindings[self.scope.key, f"#{name}"])

    def _match_any(self, options: Sequence[ast.pattern], subject: Value, failed: Label) -> None:
        code, matched = self.code, Label()
        with contextlib.suppress(Unreachable):
            for option in options:
                with contextlib.suppress(Unreachable):
                    self._match(option, subject, following := Label())
                    code.goto(matched)
                enter(code, following)
            code.goto(failed)
        enter(code, matched)

    def _match_sequence(self, parts: Sequence[ast.pattern], subject: Value, failed: Label) -> None:
        code = self.code
        _require_matchable(subject)
        if not issubclass(subject.cls, Sequence) or issubclass(subject.cls, str | bytes):
            code.leave(failed)
        star = next((at for at, part in enumerate(parts) if isinstance(part, ast.MatchStar)), None)
        wanted = len(parts) - (star is not None)
        fits = code.op("icmp eq" if star is None else "icmp sge", length(code, subject), wanted)
        self._require(fits, failed)
        for part, item in zip(parts, unpack(code, subject, len(parts), star).fields, strict=True):
            self._match(part, item, failed)

    def _match_mapping(self, pattern: ast.MatchMapping, subject: Value, failed: Label) -> None:
        code = self.code
        _require_matchable(subject)
        if not issubclass(subject.cls, Mapping):
            code.leave(failed)
        keys = [self.value(key) for key in pattern.keys]
        for key in keys:
            self._require(contains(code, subject, key), failed)
        for key, part in zip(keys, pattern.patterns, strict=True):
            self._match(part, get_item(code, subject, key), failed)
        if pattern.rest is not None:
            rest = code.call(dict, subject)
            for key in keys:
                call_method(code, rest, "__delitem__", key)
            self._capture(pattern.rest, rest)

    def _match_class(self, pattern: ast.MatchClass, subject: Value, failed: Label) -> None:
        code, cls = self.code, self.value(pattern.cls)
        self._require(truth(code, code.call(isinstance, subject, cls)), failed)
        if cls.known in _SELF_MATCHING and len(pattern.patterns) == 1:
            self._match(pattern.patterns[0], subject, failed)
            return
        names = getattr(cls.known, "__match_args__", ())[: len(pattern.patterns)]
        if len(names) < len(pattern.patterns):
            code.type_error("gives a class pattern too many arguments")
        parts = zip(
            [*names, *pattern.kwd_attrs], pattern.patterns + pattern.kwd_patterns, strict=True
        )
        values = [
            (read_attribute(code, subject, name, lambda: code.leave(failed)), part)
            for name, part in parts
        ]
        for value, part in values:
            self._match(part, value, failed)


def _require_matchable(subject: Value) -> None:
    """Refuse a subject whose items only Python can get in the way that a pattern does."""
    if subject.family.layout == "foreign":
        raise no_native_form(subject.family, "matches")
    if has_contents(subject.family) and own_names(subject.cls) & ITEM_METHODS:
        raise UnsupportedError(f"it matches a `{subject.cls.__name__}`, which overrides indexing")
