"""The methods of `Generator` that have no native form. NumPy draws from a copy of the state."""

from __future__ import annotations

import copy
import functools
from typing import Any

import numpy as np

from stgp.compiler.attributes import call_method
from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.flow import by_kinds
from stgp.compiler.forms import intrinsic
from stgp.compiler.memory import boxed, fields_of, lift, read_field, write_field
from stgp.compiler.values import Value

METHODS = (
    "dirichlet",
    "multinomial",
    "multivariate_hypergeometric",
    "multivariate_normal",
    "permuted",
)


def _draw(name: str, bits: Any, /, *args: object, **keywords: object) -> tuple[object, Any]:
    """Draw in Python, and return the result with the advanced bit generator."""
    advanced = copy.deepcopy(bits)
    return getattr(np.random.Generator(advanced), name)(*args, **keywords), advanced


def _call(name: str, code: Code, generator: Value, /, *args: Value, **keywords: Value) -> Value:
    with code.at(code.position._replace(is_runtime=True)):
        call_method(code, generator, "_will_draw")
    bits = read_field(code, generator, "_bits")
    result, advanced = fields_of(
        code, call_back(code, _draw, [lift(code, name), bits, *args], keywords)
    )

    def take_state(old: Value, new: Value) -> None:
        for field in list(code.unit.fields(old.family)) if old.family == new.family else ():
            write_field(code, boxed(code, old), field, read_field(code, new, field))

    by_kinds(code, (bits, advanced), take_state)
    return result


def add_methods(stand_in: type) -> None:
    for name in METHODS:
        setattr(stand_in, name, intrinsic(functools.partial(_call, name)))
