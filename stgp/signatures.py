"""Reading a function's signature without needing every annotation in it to make sense."""

import inspect
import sys
from collections.abc import Callable, Iterable


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """`inspect.signature`, except that no annotation can make it fail.

    From Python 3.14, annotations are evaluated when they are first read, and may name what exists
    only for a type checker. Those become forward references or strings, which only the code that
    needs them will resolve.

    Raises:
        ValueError: The function publishes no signature.
        TypeError: It is not callable.
    """
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        for annotation_format in Format.VALUE, Format.FORWARDREF:
            try:
                return inspect.signature(function, annotation_format=annotation_format)
            except Exception:
                continue
        return inspect.signature(function, annotation_format=Format.STRING)
    return inspect.signature(function)


def why_not_callable(
    function: Callable[..., object], *params: str, keywords: Iterable[str] = ()
) -> str | None:
    """Python's complaint if a function cannot take some positional arguments and keywords.

    It is `None` if the function can, or if it publishes no signature, as some built-ins do not.
    """
    try:
        signature_of(function).bind(*params, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    except ValueError:
        pass
    return None
