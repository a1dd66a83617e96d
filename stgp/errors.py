"""stgp's exceptions, and helpers for their messages.

A message names the thing at fault, its value and a likely fix.
"""

import difflib
import reprlib
from collections.abc import Iterable


class StgpError(Exception):
    """The base of every error that stgp raises on purpose.

    Example:
        >>> try:
        ...     stgp.ephemeral(int, low=3, high=1)
        ... except stgp.StgpError as error:
        ...     print(error)
        ephemeral(int) has low=3 above high=1; swap them.
    """


class ClosureError(StgpError):
    """A primitive cannot be given its arguments, or fails on arguments that it can be given.

    Example:
        >>> @stgp.primitive
        ... def inverse(x: float) -> float:
        ...     return 1 / x
        >>> def f(x: float) -> float: ...
        >>> stgp.PrimitiveSet([inverse], signature=f)
        Traceback (most recent call last):
        stgp.errors.ClosureError: The set is not closed:
        - inverse(0.0) raised ZeroDivisionError: ... Protect it, ...
    """


class SufficiencyError(StgpError):
    """No program of the set can do the job.

    Example:
        >>> def f(a: bool, b: bool) -> bool: ...
        >>> primitives = stgp.PrimitiveSet([library.and_, library.or_], signature=f)
        >>> stgp.Problem.from_examples(primitives, [((False, False), True)])
        Traceback (most recent call last):
        stgp.errors.SufficiencyError: No program can meet the examples: ...
    """


class IncompleteError(ClosureError, SufficiencyError):
    """The set is neither closed nor sufficient: what gives the result cannot get its arguments."""


class TypeMismatchError(StgpError, TypeError):
    """A subtree or a value does not fit where it was put.

    Example:
        >>> library.not_(stgp.constant(1))
        Traceback (most recent call last):
        stgp.errors.TypeMismatchError: Argument 1 (a) of not_ must be bool, but 1 is int.
    """


class ParseError(StgpError, ValueError):
    """Text is not a program of the set.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> primitives.parse("ad(x, x)")
        Traceback (most recent call last):
        stgp.errors.ParseError: The set has no 'ad', at column 1. Did you mean 'add'?
    """


class StepLimitError(StgpError):
    """A program used up its steps before it finished.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add], signature=f, step_limit=4)
        >>> primitives.compile("add(x, add(x, x))")(1.0)
        Traceback (most recent call last):
        stgp.errors.StepLimitError: The program did not finish within 4 steps. ...
    """


class EvaluationError(StgpError):
    """The user's code raised something undeclared, which is this error's `__cause__`.

    Attributes:
        result: In a search, the `Result` that `evolve` would have given had it stopped just before.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem(primitives, fitness=lambda program: 1 / program(0.0))
        >>> try:
        ...     problem.score("x")
        ... except stgp.EvaluationError as error:
        ...     print(type(error.__cause__).__name__)
        ZeroDivisionError
    """

    result: object = None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a wrong one, or else all of them."""
    choices = list(known)
    same_letters = [choice for choice in choices if choice.lower() == name.lower()]
    if close := same_letters or difflib.get_close_matches(name, choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none."


_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 80
_BRIEF.maxother = 200
_BRIEF.maxlist = _BRIEF.maxtuple = 12


def brief(value: object) -> str:
    """A `repr` short enough for a message."""
    return _BRIEF.repr(value)


def require_integer(name: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse a setting that is not an integer from `least` to `most`, both included."""
    index = None if isinstance(value, bool) else getattr(value, "__index__", None)
    if index is None or index() < least or (most is not None and index() > most):
        wanted = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise StgpError(f"{name} must be an integer {wanted}, but it is {brief(value)}.")


def require_rate(name: str, value: object) -> None:
    """Refuse a setting that is not a probability."""
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise StgpError(f"{name} must be a probability from 0 to 1, but it is {brief(value)}.")


def require_positive(name: str, value: object) -> None:
    """Refuse a setting that is not a finite number above zero."""
    if not isinstance(value, int | float) or not 0 < value < float("inf"):
        raise StgpError(f"{name} must be a number above 0, but it is {brief(value)}.")
