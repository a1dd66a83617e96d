"""The exceptions for code that does not compile, and the source locations that they quote."""

import ast
import functools
import textwrap
from collections.abc import Sequence

import attrs

_MAX_QUOTE_LENGTH = 60


class UnsupportedError(Exception):
    """Code cannot be run faithfully by a fast interpreter. Each argument is one reason.

    Within the compiler, one with no arguments means that the reasons are already recorded.
    """

    def __str__(self) -> str:
        return "; ".join(self.args)


class NoNativeFormError(UnsupportedError):
    """A library's function or value has no native form.

    In a conditional branch this need not stop the code from compiling; see `Unit.fatal_refusals`.
    """


def no_form_for_call(name: str) -> NoNativeFormError:
    return NoNativeFormError(f"it calls `{name}`, which has no native form")


class CompilerFaultError(UnsupportedError):
    """A bug in the compiler. Callers fall back to Python, as for any unsupported code."""


@attrs.frozen
class Place:
    """A statement or an expression in a user's function."""

    function: str
    node: ast.stmt | ast.expr


@attrs.frozen
class Refusal:
    """One reason why a function does not compile, with where in it that was found."""

    reason: str
    place: Place | None = None
    can_hand_back: bool = False
    """Whether Python may run the cases that reach it, while the others stay native."""
    is_conditional: bool = False


def located(reason: str, place: Place | None) -> str:
    """Append to a reason the code, function and line that it is about, if they are known."""
    return reason if place is None else f"{reason}, at {_quoted_location(place)}"


def located_once(reason: str, places: Sequence[Place | None]) -> str:
    """Append to a reason the first of its places, and only the line numbers of the others."""
    known = [place for place in places if place is not None]
    lines = [str(line) for line in dict.fromkeys(place.node.lineno for place in known)][1:]
    text = located(reason, known[0] if known else None)
    return f"{text} (also line{'s' * (len(lines) > 1)} {', '.join(lines)})" if lines else text


@functools.lru_cache(maxsize=1 << 12)
def _quoted_location(place: Place) -> str:
    quote = textwrap.shorten(
        ast.unparse(place.node).partition("\n")[0], _MAX_QUOTE_LENGTH, placeholder=" ..."
    )
    return f"`{quote}` in `{place.function}`, line {place.node.lineno}"
