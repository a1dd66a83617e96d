"""Comparing a compiled function with Python on many calls."""

import copy

from stgp.compiler.function import HandedBackError, NativeFunction
from tests.fuzzing.comparing import snapshot


def compiled(function, calls):
    native = NativeFunction(function, *calls[0])
    native.widen(calls)
    return native


def outcome(function, args):
    try:
        return snapshot(function(*args))
    except HandedBackError:
        raise
    except Exception as error:
        return type(error)


def check(function, calls, share_handed_back=0):
    """Assert that each call gives Python's result or exception, but for a share handed back."""
    calls, reasons = list(calls), []
    native = compiled(function, calls)
    for args in calls:
        try:
            assert outcome(native, args) == outcome(function, copy.deepcopy(args)), args
        except HandedBackError as error:
            reasons.append(f"{args}: {error}")
    assert len(reasons) <= share_handed_back * len(calls), reasons
