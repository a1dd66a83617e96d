"""Printing, logging and clocks. Only Python has them, so code that needs one is not native."""

from __future__ import annotations

import functools
import logging
import time
import warnings

from stgp.compiler.clocks import ClockValue
from stgp.compiler.code import Code
from stgp.compiler.errors import NoNativeFormError
from stgp.compiler.forms import form_of, intrinsic, stands_for
from stgp.compiler.values import Value

_LEVELS = {name: getattr(logging, name.upper()) for name in ("debug", "info", "warning", "error")}


@form_of(print, warnings.warn)
@intrinsic
def write_output(code: Code, *args: Value, **keywords: Value) -> None:
    """Refuse without raising, since `invoke` would suspect the call of changing its arguments."""
    code.abandon_path(NoNativeFormError("it prints or logs"))


def _log(
    level: int, code: Code, logger: Value, msg: Value, *args: Value, **keywords: Value
) -> None:
    """Write a logging call, which does nothing if the logger is disabled for its level."""
    is_enabled = functools.partial(logger.known.isEnabledFor, level)
    if code.unit.watchlist.read((logger.known, level), is_enabled):
        write_output.write(code)


def _log_to_root(level: int, code: Code, msg: Value, *args: Value, **keywords: Value) -> None:
    _log(level, code, code.static(logging.root), msg)


@stands_for(logging.Logger)
class Logger:
    """Its methods are set by the loop below."""


for _name, _level in _LEVELS.items():
    setattr(Logger, _name, intrinsic(functools.partial(_log, _level)))
    form_of(getattr(logging, _name))(intrinsic(functools.partial(_log_to_root, _level)))


def _read_clock(name: str, code: Code) -> Value:
    return ClockValue(f"time.{name}", 1.0)


for _name in "time", "perf_counter", "monotonic", "process_time":
    form_of(getattr(time, _name))(intrinsic(functools.partial(_read_clock, _name)))
