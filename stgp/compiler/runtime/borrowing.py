"""Compiling a function of the standard library from its own source."""

import types
from typing import Any


def borrowed(original: Any) -> Any:
    """Return a copy of a standard function that the compiler treats as runtime library code.

    The form then follows the running version of Python exactly.
    """
    namespace = {**original.__globals__, "__name__": __name__}
    function = types.FunctionType(original.__code__, namespace, None, original.__defaults__)
    function.__kwdefaults__ = original.__kwdefaults__
    return function
