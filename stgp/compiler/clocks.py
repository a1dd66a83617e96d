"""Readings of a clock, which compile only if they are discarded, as by a disabled logger.

A reading has no run-time value. Arithmetic and formatting that cannot raise give another such
value, and any other use is refused.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import attrs

from stgp.compiler.code import Code
from stgp.compiler.errors import NoNativeFormError
from stgp.compiler.kinds import Family
from stgp.compiler.values import Deferred, Value

_NEVER_RAISE = (operator.add, operator.sub, operator.mul)


@attrs.frozen
class ClockValue(Deferred):
    """A value that comes from the clock function `name`. `example` is a value of its class."""

    name: str
    example: float | str

    @property
    def families(self) -> tuple[Family, ...]:
        raise self.refusal()

    def materialise(self, code: Code) -> Value:
        raise self.refusal()

    def refusal(self) -> NoNativeFormError:
        return NoNativeFormError(f"it uses the time from `{self.name}`, which has no native form")


def derived(function: Callable[..., object], operands: Sequence[Value]) -> ClockValue | None:
    """Return the result of an operator or of `format`, or `None` if no operand is from a clock.

    Raises `NoNativeFormError` unless the operation is sure not to raise.
    """
    clocks = [value for value in operands if isinstance(value, ClockValue)]
    if not clocks:
        return None
    examples = [v.example if isinstance(v, ClockValue) else v.known for v in operands]
    is_safe = (
        function in _NEVER_RAISE
        or (function in (operator.truediv, format) and operands[1].is_known)
        or (function is operator.mod and isinstance(operands[0].known, str))
    )
    try:
        is_plain = all(type(example) in (int, float, str) for example in examples)
        result = function(*examples) if is_safe and is_plain else None
    except (ArithmeticError, TypeError, ValueError):
        result = None
    if not isinstance(result, float | str):
        raise clocks[0].refusal()
    return ClockValue(clocks[0].name, result)
