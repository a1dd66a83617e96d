"""Reads text into an untyped tree of names and values, for `parser`. It never evaluates code."""

from __future__ import annotations

import ast
import contextlib
import enum
import re
import warnings
from collections.abc import Callable, Mapping
from typing import NoReturn, TypeVar

import attrs
import numpy as np

from stgp.errors import ParseError, brief, suggestion
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.literals import DTYPES, WORDS
from stgp.trees.nodes import LAMBDA

T = TypeVar("T")

_STRING = r"""b?(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_TOKEN = re.compile(
    rf"""\s*+(?:(?P<string>{_STRING})
    |(?P<number>[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|inf)(?![\w.]))
    |(?P<types><(?:{_STRING}|<[^<>]*>|[^<>'"])*+>)
    |(?P<name>[^\s()\[\]{{}}<>,:'"]+)
    |(?P<mark>.)
    |(?P<end>$))""",
    re.VERBOSE | re.DOTALL,
)
_TYPE_PIECE = re.compile(rf"{_STRING}|.", re.DOTALL)
_CLOSERS = {"(": ")", "[": "]"}
_TOO_DEEP = f"The program nests deeper than the limit of {MAX_DEPTH}"


@attrs.frozen(eq=False)
class Syntax:
    """A node of a program's text, before its names are resolved.

    Attributes:
        position: Its offset in the text.
        name: Its name, or `None` if it is a literal.
        value: The value of a literal.
        types: The text of each type in angle brackets after it, if it has those.
        args: Its arguments. For a lambda, the names of its parameters and then its body.
    """

    position: int
    name: str | None
    value: object
    types: tuple[str, ...] | None
    args: tuple[Syntax, ...]


def locate(text: str, position: int) -> str:
    """The line and the column of an offset in a text, for an error message."""
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    return f"line {line}, column {column}" if "\n" in text.strip() else f"column {column}"


def split_types(text: str, separator: str) -> list[str]:
    """Split the text of some types at each `separator` outside brackets and quotes. Drop spaces."""
    parts, depth = [""], 0
    for piece in _TYPE_PIECE.findall(text):
        depth += (piece == "[") - (piece == "]")
        if piece == separator and depth == 0:
            parts.append("")
        elif not piece.isspace():
            parts[-1] += piece
    return parts


def read_syntax(text: str, enums: Mapping[str, type[enum.Enum]]) -> Syntax:
    """Read a text that is exactly one tree. `enums` has the enum classes that it may name."""
    reader = _Reader(text, enums)
    tree = reader.tree(0)
    reader.finish()
    return tree


def lists_as_text(program: object, depth: int = 0) -> str:
    """The text for nested lists: `["add", "x", 1.0]` becomes `[add, x, 1.0]`."""
    if depth > MAX_DEPTH + 1:
        raise ParseError(f"{_TOO_DEEP}.")
    if not isinstance(program, list | tuple):
        return program if isinstance(program, str) else repr(program)
    words = [lists_as_text(item, depth + 1) for item in program]
    return words[0] if len(words) == 1 else f"[{', '.join(words)}]"


def _is_name(kind: str, token: str) -> bool:
    return kind == "name" and token not in WORDS and "." not in token


class _Reader:
    """A recursive-descent reader. It holds the current token's kind, text, start and end."""

    def __init__(self, text: str, enums: Mapping[str, type[enum.Enum]]) -> None:
        self._text = text
        self._enums = enums
        self._end = int(text.startswith("\ufeff"))
        self._kind, self._token, self._start = "", "", 0
        self._in_lisp = self._follows_space = False
        self._advance()

    def tree(self, depth: int) -> Syntax:
        """Each node may be in any notation: `f(a, b)`, `f[a, b]`, `(f a b)` or `[f, a, b]`."""
        if depth > MAX_DEPTH:
            self._fail(_TOO_DEEP)
        position, closer = self._start, None
        if self._token in _CLOSERS and _is_name(*self._peek()[:2]):
            closer = _CLOSERS[self._advance()]
        if not _is_name(self._kind, self._token):
            return Syntax(position, None, self._value(0), self._types(), ())
        name, types = self._advance(), self._types()
        if closer is None and name == LAMBDA and self._token != "[":
            return Syntax(position, name, None, types, (*self._parameters(), self.tree(depth + 1)))
        # Only a space tells `(f a (g b))` from `(f a(b))`.
        if (
            closer is None
            and self._token in _CLOSERS
            and not (self._in_lisp and self._follows_space)
        ):
            closer = _CLOSERS[self._advance()]
            args = self._items(closer, lambda: self.tree(depth + 1))
        else:
            args = [] if closer is None else self._spaced_items(closer, depth + 1)
        return Syntax(position, name, None, types, tuple(args))

    def _types(self) -> tuple[str, ...] | None:
        return tuple(split_types(self._advance()[1:-1], ",")) if self._kind == "types" else None

    def _parameters(self) -> list[Syntax]:
        def parameter() -> Syntax:
            if not _is_name(self._kind, self._token):
                self._expected("the name of a parameter, or ':'")
            return Syntax(self._start, self._advance(), None, None, ())

        return self._items(":", parameter)

    def _spaced_items(self, closer: str, depth: int) -> list[Syntax]:
        """The arguments in `(f a b)` or `[f, a, b]`, where commas are optional."""
        outer, self._in_lisp = self._in_lisp, True
        items = []
        while not self._take(closer):
            if self._kind == "end":
                self._expected(f"'{closer}'")
            if not self._take(","):
                items.append(self.tree(depth))
        self._in_lisp = outer
        return items

    def finish(self) -> None:
        if self._kind != "end":
            self._expected("the end of the program")

    def _value(self, depth: int) -> object:
        if depth > MAX_DEPTH + 1:
            self._fail(_TOO_DEEP)
        if self._take("["):
            return self._items("]", lambda: self._value(depth + 1))
        if self._take("("):
            return tuple(self._items(")", lambda: self._value(depth + 1)))
        if self._take("{"):
            pairs = self._items("}", lambda: self._pair(depth + 1))
            try:
                return dict(pairs)
            except TypeError:
                self._fail("A dictionary has a list or a dictionary as a key")
        if self._token.startswith("np.") and self._peek()[1] == "(":
            return self._numpy_value(depth)
        value = self._atom()
        self._advance()
        return value

    def _numpy_value(self, depth: int) -> object:
        """`np.array(items, dtype)`, or a scalar such as `np.float32(0.5)`."""
        name = self._advance().removeprefix("np.")
        self._advance()
        args = self._items(")", lambda: self._value(depth + 1))
        value: object = None
        with contextlib.suppress(TypeError, ValueError, ArithmeticError), np.errstate(over="raise"):
            match args:
                case [items, str(dtype)] if name == "array" and dtype in DTYPES:
                    value = np.array(items, dtype)
                case [int(number) | float(number)] if name in DTYPES:
                    value = np.dtype(name).type(number)
        if value is None:
            self._fail(f"This np.{name} is not valid", "Write one as `np.array([1, 2], 'int64')`.")
        return value

    def _pair(self, depth: int) -> tuple[object, object]:
        key = self._value(depth)
        if not self._take(":"):
            self._expected("':'")
        return key, self._value(depth)

    def _atom(self) -> object:
        token = self._token
        try:
            if self._kind == "number":
                return int(token) if token.lstrip("+-").isdigit() else float(token)
            if self._kind == "string":
                with warnings.catch_warnings(action="error"):
                    return ast.literal_eval(token)
        except (ValueError, SyntaxError):
            self._fail(f"{brief(token)} is not a valid {self._kind}")
        if self._kind == "name" and token in WORDS:
            return WORDS[token]
        owner, _, member = token.partition(".")
        if self._kind != "name" or owner not in self._enums:
            self._expected("a name or a value")
        known = self._enums[owner].__members__
        if member not in known:
            self._fail(f"{owner} has no member {brief(member)}", suggestion(member, known))
        return known[member]

    def _items(self, closer: str, item: Callable[[], T]) -> list[T]:
        """Read items with commas between them, up to and including `closer`."""
        items = []
        while not self._take(closer):
            items.append(item())
            if not self._take(",") and self._token != closer:
                self._expected(f"',' or '{closer}'")
        return items

    def _take(self, mark: str) -> bool:
        """Consume the current token if it is a given punctuation mark, and say whether it was."""
        found = self._kind == "mark" and self._token == mark
        if found:
            self._advance()
        return found

    def _advance(self) -> str:
        """Move to the next token, and return the text of the one that was current."""
        token = self._token
        self._kind, self._token, start, end = self._peek()
        self._follows_space, self._start, self._end = start > self._end, start, end
        return token

    def _peek(self) -> tuple[str, str, int, int]:
        """The kind, the text, the start and the end of the next token."""
        match = _TOKEN.match(self._text, self._end)
        assert match is not None and match.lastgroup is not None  # noqa: PT018
        return match.lastgroup, match[match.lastgroup], *match.span(match.lastgroup)

    def _expected(self, wanted: str) -> NoReturn:
        found = "the end of the text" if self._kind == "end" else brief(self._token)
        self._fail(f"Expected {wanted} but found {found}")

    def _fail(self, problem: str, fix: str = "") -> NoReturn:
        raise ParseError(f"{problem}, at {locate(self._text, self._start)}. {fix}".strip())
