"""Calling an inverse, and reading what it gives."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

from stgp.deduction.wants import Want
from stgp.enumeration import FAULT
from stgp.errors import StgpError, brief
from stgp.interpreters.isolation.protection import private_copy
from stgp.interpreters.isolation.writes import Writes
from stgp.trees.inverses import Inverse, Total
from stgp.trees.nodes import Call
from stgp.types.terms import FunctionType, Type
from stgp.types.values import is_instance

_MAX_RESULTS = 8
"""An inverse is not called on a row that accepts more results than this."""
_MAX_POSSIBILITIES = 32
_NO_POSSIBILITY = (ArithmeticError, LookupError, ValueError)
"""The exceptions by which an inverse may say that no argument gives the result."""


def possibilities(
    call: Call, inverse: Inverse, want: Want, args: Sequence[object], type_: Type
) -> Sequence[Any] | None:
    """What a call's missing arguments could be on one row, or `None` if they could be anything.

    Args:
        call: The call.
        inverse: An inverse of the call's primitive.
        want: The results that would do.
        args: The arguments that the inverse takes.
        type_: The type of the results, which may be wider than the call's own.

    Raises:
        StgpError: If an inverse of the user's gives what the arguments cannot be.
    """
    if any(arg is FAULT for arg in args):
        return ()
    if isinstance(want, Total) or len(want[: _MAX_RESULTS + 1]) > _MAX_RESULTS:
        return None
    found: list[Any] = []
    for result in want:
        if call.type != type_ and not is_instance(result, call.type):
            continue
        try:
            options = inverse.function(*_arguments(inverse, result, *args))
        except _NO_POSSIBILITY:
            continue
        if isinstance(options, range) and options.step == 1 and len(want) == 1:
            return options
        if not inverse.is_stock and (isinstance(options, str) or not hasattr(options, "__iter__")):
            raise _bad_inverse(call, inverse, f"returned {brief(options)}")
        with contextlib.suppress(*_NO_POSSIBILITY):  # A generator raises only as it is read.
            found += itertools.islice(options, _MAX_POSSIBILITIES + 1)
    if len(found) > _MAX_POSSIBILITIES or any(option is ... for option in found):
        return None
    if not inverse.is_stock:
        for option in found:
            if not _has_types(option, [call.params[at] for at in inverse.missing]):
                raise _bad_inverse(call, inverse, f"gave {brief(option)} as a possibility")
    return found


def want_of(inverse: Inverse, options: Sequence[Any], hole: int) -> Want:
    """The `Want` for the argument at the position `hole`, given an inverse's possibilities."""
    if len(inverse.missing) > 1:
        return tuple(option[inverse.missing.index(hole)] for option in options)
    if isinstance(options, range) and len(options) > 1:
        return options
    first: Want = options[0]
    return first if isinstance(first, Total) else tuple(options)


def _arguments(inverse: Inverse, *values: object) -> Sequence[object]:
    """The values to pass to an inverse. A user's inverse gets copies, as it might change them."""
    return values if inverse.is_stock else [private_copy(v, Writes.POSSIBLE) for v in values]


def _has_types(option: object, slots: Sequence[Type]) -> bool:
    """Whether a possibility has the types of the missing arguments."""
    if len(slots) > 1:
        values = option if isinstance(option, tuple) else ()
        return len(values) == len(slots) and all(map(is_instance, values, slots))
    (slot,) = slots
    if isinstance(option, Total):
        return isinstance(option.value, int | float | str | list | range)
    if isinstance(slot, FunctionType):
        return isinstance(option, list) and all(is_instance(one, slot.args[-1]) for one in option)
    return is_instance(option, slot)


def _bad_inverse(call: Call, inverse: Inverse, what: str) -> StgpError:
    params = call.primitive.signature.params
    wanted = ", ".join(f"{params[at].name}: {call.params[at]}" for at in inverse.missing)
    return StgpError(
        f"An inverse of {call.name} {what}. It must give a list of the possibilities for "
        f"({wanted}), or an empty list if there are none."
    )
