"""`contextlib.contextmanager`. `statements` inlines the generator around the body of the `with`."""

from __future__ import annotations

import contextlib
import inspect

from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.forms import form_of, intrinsic
from stgp.compiler.values import GeneratorContext, UnstartedGenerator, Value

_WRAPPER_CODE = contextlib.contextmanager(lambda: (x for x in [0])).__code__
"""`contextmanager` returns a wrapper with this code, whichever function it decorates."""


@form_of(_WRAPPER_CODE)
@intrinsic
def call_decorated(code: Code, wrapper: Value, /, *args: Value, **keywords: Value) -> Value:
    function = inspect.getclosurevars(wrapper.known).nonlocals["func"]
    generator = code.call(function, *args, **keywords)
    if not isinstance(generator, UnstartedGenerator):
        raise UnsupportedError("`contextmanager` compiles only on a generator function")
    return GeneratorContext(generator)
