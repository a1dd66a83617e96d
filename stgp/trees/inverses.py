"""Inverses: what a primitive's arguments could have been, given its result."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import attrs

from stgp.errors import StgpError, brief, suggestion
from stgp.signatures import signature_of
from stgp.trees.signature import Signature, is_from_library

UNBOUNDED = 1 << 60
"""The length of a `range` that stands for a half-line, such as all the integers from 3 up."""


@attrs.frozen
class Total:
    """What an inverse gives where it knows only what some parts add up to.

    For a list the parts are its items, and for a function they are the results of its calls.
    Numbers add, booleans count, and strings and lists are concatenated.

    Attributes:
        value: The sum or the concatenation; or a `range` that the sum lies in.
        is_mean: Whether the value is the sum divided by the number of parts.

    Example:
        >>> @stgp.primitive
        ... def doubled_sum(items: list[int]) -> int:
        ...     return 2 * sum(items)
        >>> @doubled_sum.inverse
        ... def items_for(result: int) -> list[stgp.Total]:
        ...     return [] if result % 2 else [stgp.Total(result // 2)]
        >>> items_for(10)[0].value
        5
    """

    value: Any
    is_mean: bool = False


@attrs.frozen
class Inverse:
    """An inverse of a primitive. See `Primitive.inverse`.

    Attributes:
        function: Gives the possibilities for the missing arguments.
        given: The positions of the arguments that it takes after the result, in its own order.
        missing: The positions of the other arguments.
        is_stock: Whether it is from `stgp.library`, so that what it gives needs no checking.
    """

    function: Callable[..., Iterable[Any]]
    given: tuple[int, ...]
    missing: tuple[int, ...]
    is_stock: bool

    @staticmethod
    def of(function: Callable[..., Iterable[Any]], name: str, signature: Signature) -> Inverse:
        """The inverse that `function` is, of the primitive that has a `name` and a `signature`."""
        if not callable(function):
            raise StgpError(f"An inverse of {name} must be a function, not {brief(function)}.")
        names = [param.name for param in signature.params]
        params = list(signature_of(function).parameters.values())
        is_positional = all(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in params)
        if not params or not is_positional:
            raise StgpError(
                f"An inverse of {name} takes the result, and then any arguments that it needs to "
                "know, each as a positional parameter."
            )
        for param in params[1:]:
            if param.name not in names:
                raise StgpError(
                    f"An inverse of {name} has the parameter {param.name!r}, but {name} has not. "
                    + suggestion(param.name, names)
                )
        given = tuple(names.index(param.name) for param in params[1:])
        missing = tuple(at for at in range(len(names)) if at not in given)
        if not missing:
            raise StgpError(
                f"An inverse of {name} takes all of its arguments. Leave out the one that it finds."
            )
        return Inverse(function, given, missing, is_from_library(function))
