"""The exceptions for code that does not compile, and the source locations that they quote."""

import ast
import functools
import textwrap

import attrs

_MAX_QUOTE_LENGTH = 60


class UnsupportedError(Exception):
    """Code cannot be run faithfully by a fast interpreter. Each argument is one reason.

    Within the compiler, one with no arguments means that the reasons are already recorded.
    """

    def __str__(self) -> str:
        return "; ".join(self.args)


class CompilerFaultError(UnsupportedError):
    """A bug in the compiler. Callers fall back to Python, as for any unsupported code."""


@attrs.frozen
class Place:
    """A statement or an expression in a user's function."""

    function: str
    node: ast.stmt | ast.expr


def located(reason: str, place: Place | None) -> str:
    """Append to a reason the code, function and line that it is about, if they are known."""
    return reason if place is None else f"{reason}, at {_quoted_location(place)}"


@functools.lru_cache(maxsize=1 << 12)
def _quoted_location(place: Place) -> str:
    quote = textwrap.shorten(
        ast.unparse(place.node).partition("\n")[0], _MAX_QUOTE_LENGTH, placeholder=" ..."
    )
    return f"`{quote}` in `{place.function}`, line {place.node.lineno}"
