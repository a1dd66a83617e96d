"""Counting the steps of a native call against its limit, exactly as `semantics` does in Python."""

from __future__ import annotations

from collections.abc import Callable

from stgp.compiler.code import Code
from stgp.compiler.flow import catch
from stgp.compiler.values import Tagged, Value
from stgp.errors import StepLimitError
from stgp.interpreters.native.layout import ProgramWords
from stgp.interpreters.semantics import Halt


def count_steps(code: Code, words: ProgramWords, steps: str | int) -> None:
    """Charge some steps, and halt the program if too few are left."""
    left = code.add_to_word(words.steps_left, code.op("sub", 0, steps))
    code.raise_if(code.op("icmp slt", left, 0), Halt)


def begin_call(code: Code, words: ProgramWords) -> None:
    """Start a call of the program, or of a lambda that has outlived one."""
    code.set_word(words.steps_left, code.word(words.step_limit))
    code.set_word(words.is_running, 1)


def end_call(code: Code, words: ProgramWords) -> None:
    """Add up a call's steps, and raise `StepLimitError` if it halted.

    It leaves no steps, so a lazy argument that is called later halts and is handed back.
    """
    left = code.word(words.steps_left)
    used = code.op("sub", code.word(words.step_limit), code.math("smax", left, "0", type_="i64"))
    code.add_to_word(words.steps_used, used)
    code.set_word(words.steps_left, 0)
    code.set_word(words.is_running, 0)
    code.raise_if(code.op("icmp slt", left, 0), StepLimitError)


def finally_(code: Code, body: Callable[[], Value], cleanup: Callable[[], None]) -> Value:
    """Write `cleanup` after `body`, whether that returns or raises."""

    def fail(error: Tagged) -> Value:
        cleanup()
        code.throw(error.tag, error.bits)

    result = catch(code, body, fail)
    cleanup()
    return result
