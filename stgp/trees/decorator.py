"""`primitive`, which makes a `Primitive` of a function. Its type is in `overloads`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from stgp.errors import StgpError, brief, suggestion
from stgp.trees.overloads import Decorator, PrimitiveOptions
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.trees.signature import MISSING, Signature, read_signature


def _with_overloads(function: Callable[..., Any]) -> Decorator:
    """Give `primitive` the static type `Decorator`. It does nothing at run time."""
    return function


@_with_overloads
def primitive(function: object = ..., /, **options: Any) -> object:
    """Make a `Primitive` of an annotated function: `@primitive`, or `@primitive(weight=2)`.

    Calling the primitive builds a tree, and its `function` is the original.

    Args:
        function: Its annotations are the types of its slots and its result. A first parameter that
            is a `State`, and a keyword-only `rng`, are supplied by the run. A `Lazy[T]` parameter
            is evaluated each time that it is called, and a `Callable` one takes an evolved lambda.
            Another primitive gives a copy with other options.
        name: Its name in a program's text. By default it is the function's own.
        weight: How often it is chosen, relative to others that fit the same slot.
        raises: The exceptions that make a case invalid. Any other stops the run.
        probe: With `False`, the checks do not call it.
        units: Lets its floats have any unit, and says which the result has, as in "u, v -> u/v".
        args, result: The types of a function that has no annotations, such as `math.sin`.

    Raises:
        StgpError: If an annotation is missing or cannot be read, or an option is wrong.

    Example:
        >>> @stgp.primitive(raises=ZeroDivisionError)
        ... def share(part: int, whole: int) -> float:
        ...     return part / whole
        >>> share(stgp.constant(1), stgp.constant(4)), share.function(1, 4)
        (<Expr[float] share(1, 4)>, 0.25)
        >>> import math
        >>> stgp.primitive(math.atan2, args=[float, float], result=float)
        <primitive atan2(y: float, x: float) -> float>
    """
    known = [*PrimitiveOptions.__annotations__, "args", "result"]
    if unknown := [option for option in options if option not in known]:
        raise StgpError(f"primitive has no option {unknown[0]!r}. {suggestion(unknown[0], known)}")
    if function is ...:
        return functools.partial(primitive, **options)
    if isinstance(function, Primitive):
        inherited = {name: getattr(function, name) for name in PrimitiveOptions.__annotations__}
        if options.keys() & {"args", "result"}:  # The unit rule was written for the old types.
            del inherited["units"]
        else:
            inherited["inverses"] = list(function.inverses)
        return _make_primitive(function.function, function.signature, **(inherited | options))
    if not callable(function):
        raise StgpError(f"primitive takes a function, but was given {brief(function)}.")
    return _make_primitive(function, None, **options)


def _make_primitive(
    function: Callable[..., object],
    signature: Signature | None,
    *,
    name: str | None = None,
    args: Sequence[object] | None = None,
    result: object = MISSING,
    raises: type[Exception] | Sequence[type[Exception]] = (),
    **options: Any,
) -> AnyPrimitive:
    if name is None:
        name = getattr(function, "__name__", brief(function))
    if signature is None or args is not None or result is not MISSING:
        signature = read_signature(function, name, args, result)
    exceptions = tuple(raises) if isinstance(raises, tuple | list) else (raises,)
    return Primitive(function, name, signature, raises=exceptions, **options)
