"""Refusals, and the places in a user's source that they refer to."""

import ast
import functools
import textwrap

import attrs

_MAX_QUOTE = 60


class UnsupportedError(Exception):
    """Something cannot be run faithfully at speed. Each argument is one reason."""

    def __str__(self) -> str:
        return "; ".join(self.args)


class CompilerFaultError(UnsupportedError):
    """The compiler itself failed. Python can still do the work."""


@attrs.frozen
class Place:
    """A statement or an expression in a user's function."""

    function: str
    node: ast.stmt | ast.expr


def located(reason: str, place: Place | None) -> str:
    return reason if place is None else f"{reason}, at {_described(place)}"


@functools.lru_cache(maxsize=1 << 12)
def _described(place: Place) -> str:
    quote = textwrap.shorten(
        ast.unparse(place.node).partition("\n")[0], _MAX_QUOTE, placeholder=" ..."
    )
    return f"`{quote}` in `{place.function}`, line {place.node.lineno}"
