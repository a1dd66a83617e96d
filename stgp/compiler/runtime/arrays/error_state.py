"""`np.errstate`, in a `with` statement or as a decorator.

`Word.IGNORED_FLOAT_ERRORS` serves as a stack, with the current setting in its lowest bits.
"""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.context import SETS_FLOAT_ERRORS, FloatError, Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.forms import form_of, intrinsic, stands_for
from stgp.compiler.kinds import Family
from stgp.compiler.memory import fields_of, lift
from stgp.compiler.numbers import bits_of
from stgp.compiler.values import Unboxed, Value

_STATE = Family(np.errstate, "struct", 2)
"""A struct of two masks of `FloatError`: the errors left unchanged, and those to ignore."""

_WIDTH = len(FloatError)
_NAMES = ("all", "under", *FloatError.__members__)
_MODES = (None, "ignore", "warn", "raise")


@form_of(np.errstate)
@intrinsic
def _make_state(code: Code, **keywords: Value) -> Value:
    modes = {name: value.known for name, value in keywords.items()}
    if not modes.keys() <= set(_NAMES) or any(mode not in _MODES for mode in modes.values()):
        raise UnsupportedError('`np.errstate` compiles only with "ignore", "warn" or "raise"')
    chosen = {name: modes.get(name) or modes.get("all") for name in _NAMES}
    if chosen["under"] not in (None, "ignore"):
        raise UnsupportedError("native code does not detect underflow, so it must be ignored")
    masks = [
        sum(error for name, error in FloatError.__members__.items() if chosen[name] == mode)
        for mode in (None, "ignore")
    ]
    return Unboxed(_STATE, tuple(code.integer(int(mask)) for mask in masks))


@stands_for(np.errstate)
class ErrorState:
    @intrinsic
    def __enter__(code: Code, state: Value) -> None:
        if state.family != _STATE:
            raise UnsupportedError("an `np.errstate` compiles only if it is made where it is used")
        code.unit.mark(code.unit.kind_set(SETS_FLOAT_ERRORS))
        kept, ignored = map(bits_of, fields_of(code, state))
        stack = code.word(Word.IGNORED_FLOAT_ERRORS)
        is_full = code.op("icmp ne", code.op("lshr", stack, 63 - _WIDTH), 0)
        code.hand_back_if(is_full, "it nests `np.errstate` too deeply")
        current = code.op("or", code.op("and", stack, kept), ignored)
        code.set_word(
            Word.IGNORED_FLOAT_ERRORS, code.op("or", code.op("shl", stack, _WIDTH), current)
        )

    @intrinsic
    def __exit__(code: Code, state: Value, *error: Value) -> None:
        stack = code.word(Word.IGNORED_FLOAT_ERRORS)
        code.set_word(Word.IGNORED_FLOAT_ERRORS, code.op("lshr", stack, _WIDTH))


@form_of(np.errstate()(print).__code__)
@intrinsic
def _call_decorated(code: Code, wrapper: Value, /, *args: Value, **keywords: Value) -> Value:
    """Call a function that `np.errstate` decorates, reading the settings from the closure."""
    state = inspect.getclosurevars(wrapper.known).nonlocals.get("self")
    modes = {name: lift(code, getattr(state, f"_{name}", "unknown")) for name in _NAMES}
    numpy_function = lift(code, wrapper.known.__wrapped__)
    return code.call(
        _call_in_state, code.call(_make_state, **modes), numpy_function, *args, **keywords
    )


def _call_in_state(state: Any, numpy_function: Any, /, *args: Any, **keywords: Any) -> Any:
    with state:
        return numpy_function(*args, **keywords)
