"""Compiling a function of the standard library from its own source."""

import types
from typing import Any


def borrowed(original: Any) -> Any:
    """The same function as part of the runtime library, so that it is right for each Python."""
    namespace = {**original.__globals__, "__name__": __name__}
    function = types.FunctionType(original.__code__, namespace, None, original.__defaults__)
    function.__kwdefaults__ = original.__kwdefaults__
    return function
