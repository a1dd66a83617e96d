"""Calls back into Python, for pure library functions that have no native form.

They are given copies of plain data, so no code of the user's runs and nothing is changed.
"""

from __future__ import annotations

import contextlib
import enum
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np

from stgp.compiler.absorbing import absorb
from stgp.compiler.code import Code
from stgp.compiler.context import Failure, Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import family_of, has_identity, is_library_value
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import DOUBLE_STARRED, ITEM, Family, Identity, KindSet
from stgp.compiler.memo import can_be_key, write_lookup
from stgp.compiler.memory import boxed, lift
from stgp.compiler.numbers import bits_of
from stgp.compiler.purity import is_plain, require_plain
from stgp.compiler.scalars import sample
from stgp.compiler.unit import Callback, CompilationUnit
from stgp.compiler.values import Starred, Tagged, Value, of_kinds
from stgp.compiler.versions import call_version


class CallbackFailure(enum.IntEnum):
    """What `serving` stores in place of a result's tag, when native code cannot have the result."""

    RAISED_VALUE_ERROR = -1
    RAISED = -2
    NEW_KIND = -3
    ALIASED = -4
    OUT_OF_MEMORY = -5
    RAISED_ZERO_DIVISION_ERROR = -6


NATIVE_EXCEPTIONS: dict[type[Exception], CallbackFailure] = {
    ValueError: CallbackFailure.RAISED_VALUE_ERROR,
    ZeroDivisionError: CallbackFailure.RAISED_ZERO_DIVISION_ERROR,
}
"""The exceptions of a callback that are raised in native code. Any other hands back."""

_HAND_BACK_REASONS = {
    CallbackFailure.RAISED: "raises an exception or a warning",
    CallbackFailure.NEW_KIND: "returns a new type, so the code is being compiled again",
    CallbackFailure.ALIASED: "returns a container that it was given (pass it a copy)",
}

_SAMPLE_LENGTH = 3
_MAX_SAMPLE_DEPTH = 4


def call_back(
    code: Code,
    function: Callable[..., object],
    args: Sequence[Value],
    keywords: Mapping[str, Value],
    likely: Sequence[object] = (),
) -> Value:
    """Write a call of a pure function in Python, and return its result.

    The result's kinds come from a trial call on samples, and from any `likely` results. If a real
    call returns another kind, it hands back, and the unit is compiled again.
    """
    unit, given = code.unit, [*args, *keywords.values()]
    if DOUBLE_STARRED in keywords:
        raise UnsupportedError("`**` on a dict compiles only in a call of your own code")
    if args and isinstance(last := args[-1], Starred):
        return call_back(
            code, _with_rest, [code.static(function), last.items, *args[:-1]], keywords
        )
    if (result := _folded(code, function, args, keywords)) is not None:
        return result
    values = [boxed(code, value, "callback", at) for at, value in enumerate(given)]
    key = code.site(Identity(function), tuple(keywords), len(given))
    if (callback := unit.callbacks.get(key)) is None:
        arguments, name = tuple(KindSet() for _ in values), unit.name_of(function)
        callback = unit.callbacks[key] = Callback(
            function, name, arguments, tuple(keywords), KindSet(), code.position.is_runtime
        )
        absorb(unit, callback.result, likely)
    for kinds, value in zip(callback.arguments, values, strict=True):
        unit.add(kinds, value.kinds)
        require_plain(unit, function, kinds)
    _try_on_samples(unit, callback, given)
    tag, bits = _write_request(code, list(unit.callbacks).index(key), callback, values)

    def fail() -> None:
        for cls, outcome in NATIVE_EXCEPTIONS.items():
            code.raise_if(code.op("icmp eq", tag, outcome.value), cls)
        for outcome, reason in _HAND_BACK_REASONS.items():
            code.hand_back_if(code.op("icmp eq", tag, outcome.value), f"`{callback.name}` {reason}")
        code.fail_if("true", Failure.OUT_OF_MEMORY)

    code.when(code.op("icmp slt", tag, 0), fail)
    return of_kinds(code.members(callback.result), tag, bits)


def _write_request(
    code: Code, request: int, callback: Callback, values: Sequence[Tagged]
) -> tuple[str, str]:
    """Ask for a callback's result, and return its tag or a `CallbackFailure`, and its bits.

    Results are remembered if the arguments allow, except for a form's rare fallback on numbers.
    """
    words = code.stack_words(2 * len(values) + 2)
    for at, operand in enumerate(x for value in values for x in (value.tag, value.bits)):
        code.store(operand, words, WORD * at)
    families = [family for value in values for family in value.families]
    is_rare = callback.is_fallback and all(family.layout == "scalar" for family in families)
    if is_rare or not all(map(can_be_key, families)):
        code.store(0, words, 2 * WORD * len(values))  # There is no key.
        code.set_word(Word.ARGUMENTS, words)
        code.call_host(request)
        return code.load(words), code.load(words, WORD)
    args = code.integer(request), code.integer(words), *values
    found = call_version(code, write_lookup, args, lambda inner, given: write_lookup(inner, *given))
    # Python stores a failure in `words`, as it does for a callback with no key.
    result = code.select(code.op("icmp slt", bits_of(found), 0), words, bits_of(found))
    return code.load(result), code.load(result, WORD)


def _with_rest(
    function: Callable[..., object], rest: Sequence[object], *args: object, **keywords: object
) -> object:
    return function(*args, *rest, **keywords)


def _folded(
    code: Code,
    function: Callable[..., object],
    args: Sequence[Value],
    keywords: Mapping[str, Value],
) -> Value | None:
    """Call a function now if its arguments are constants, and return the result if immutable."""
    given = [*args, *keywords.values()]
    if not all(
        v.is_known and (v.family.layout in ("scalar", "static") or v.cls is str) for v in given
    ) or not all(is_plain(v.family) and can_be_key(v.family) for v in given):
        return None
    try:
        with warnings.catch_warnings(action="error"), np.errstate(all="raise", under="ignore"):
            result = function(*(v.known for v in args), **{n: v.known for n, v in keywords.items()})
    except Exception:
        return None
    is_fixed = family_of(result).layout == "scalar" or isinstance(result, str | np.finfo | np.iinfo)
    return lift(code, result) if is_fixed else None


def read_only(value: object) -> object:
    """Return a read-only view of an array, and any other value as it is."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.flags.writeable = False
    return value


def _try_on_samples(unit: CompilationUnit, callback: Callback, given: Sequence[Value]) -> None:
    """Guess a callback's result kinds by a trial call, so that later code can be compiled."""
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        values = [
            value.known
            if value.is_known and _is_immutable(value.family)
            else _sample(unit, kinds, _MAX_SAMPLE_DEPTH)
            for value, kinds in zip(given, callback.arguments, strict=True)
        ]
        with np.errstate(all="ignore"):
            result = callback(values)
        absorb(unit, callback.result, [result])


def _is_immutable(family: Family) -> bool:
    return family.cls is not np.ndarray and (is_library_value(family) or not has_identity(family))


def _sample(unit: CompilationUnit, kinds: KindSet, depth: int) -> Any:
    """Make some Python value of one of a set's kinds. Raises `LookupError` if it cannot."""
    kind = max(
        unit.read(kinds), key=lambda k: (k.family.cls is not type(None), k.family.cls is float)
    )
    family = kind.family
    if family.layout == "scalar":
        return sample(family.cls)
    if family.cls is str:
        return "1"
    if family.cls in (bytes, complex):
        return b"1" if family.cls is bytes else 1j
    if family.layout == "foreign":
        is_number = issubclass(family.cls, numbers.Number)  # The one at hand may be zero.
        return family.cls(1) if is_number else read_only(unit.foreign_samples[family])
    if issubclass(family.cls, date | timedelta):
        return family.cls(1, 1, 1)
    if issubclass(family.cls, np.random.BitGenerator):
        return family.cls(0)
    if family.cls is np.ndarray and isinstance(family.detail, type):
        shape = (_SAMPLE_LENGTH,) * (family.size // 2)
        return np.ones(shape, family.detail) + (
            np.eye(_SAMPLE_LENGTH, dtype=family.detail) if len(shape) == 2 else False
        )
    if family.layout == "sequence" and depth:
        return family.cls([_sample(unit, kind.field(ITEM), depth - 1)] * _SAMPLE_LENGTH)
    if issubclass(family.cls, tuple) and depth:
        return tuple(_sample(unit, kind.field(at), depth - 1) for at in range(family.size))
    raise LookupError
