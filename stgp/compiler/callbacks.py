"""Calls back into Python, for pure library functions that have no native form.

They are given copies of plain data, so no code of the user's runs and nothing is changed.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import re
import types
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from stgp.compiler.absorbing import absorb, require_plain_strings
from stgp.compiler.code import Code
from stgp.compiler.context import Failure, Word
from stgp.compiler.errors import NoNativeFormError, UnsupportedError
from stgp.compiler.families import described, family_of, has_identity, is_library
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import DOUBLE_STARRED, ITEM, Identity, Kind, KindSet, Sentinel
from stgp.compiler.memory import boxed, lift
from stgp.compiler.scalars import sample
from stgp.compiler.unit import Callback, CompilationUnit
from stgp.compiler.values import Starred, Value, of_kinds

_PURE_BUILTINS = (ascii, bin, format, hex, oct, pow, repr, round, float, int, str, complex, bytes)
_PARSERS = (bytes.fromhex, date.fromisoformat, datetime.fromisoformat, datetime.strptime)
_PURE_CALLABLES = set(map(Identity, (*_PURE_BUILTINS, *_PARSERS, np.finfo, np.iinfo)))
_PURE_MODULES = re.compile(
    r"c?math|statistics|_statistics|numpy(\.linalg|\.fft|\.lib\.stride_tricks)?|scipy\.(special|linalg|spatial\.distance)(\..*)?"
)
_IMPURE_NAMES = re.compile(
    r"(save|load|set|get|show|put|empty|from|gen).*|place|copyto|fill|fill_diagonal|info|test"
    r"|at|as_strided|tofile|dump|resize|sort|partition|byteswap|may_share_memory|shares_memory|kde.*|__.*"
)
_PURE_AS_FUNCTIONS = ("sort", "partition", "resize", "setdiff1d")
"""NumPy's functions that match `_IMPURE_NAMES` but return a new array."""
_PURE_CLASSES = (str, bytes, complex, int, float, np.generic, np.ndarray, np.ufunc, date, timedelta)
_PLAIN_DATA = (
    list,
    tuple,
    dict,
    collections.deque,
    range,
    slice,
    str,
    bytes,
    complex,
    np.ndarray,
    np.random.BitGenerator,
    date,
    timedelta,
)
"""The classes besides scalars that a callback may be given. A set's copy may be reordered."""


class CallbackFailure(enum.IntEnum):
    """What `serving` stores in place of a result's tag, when native code cannot have the result."""

    RAISED_VALUE_ERROR = -1
    RAISED = -2
    NEW_KIND = -3
    ALIASED = -4
    OUT_OF_MEMORY = -5


_HAND_BACK_REASONS = {
    CallbackFailure.RAISED: "raises an exception or a warning",
    CallbackFailure.NEW_KIND: "returns a new type, so the code is being compiled again",
    CallbackFailure.ALIASED: "returns a container that it was given (pass it a copy)",
}

_SHOWS_CLASSES = (repr, ascii, str, format, str.format, str.__mod__)
"""The functions whose output differs for a `numpy.str_` and a `str` inside a container."""

_SAMPLE_LENGTH = 3
_MAX_SAMPLE_DEPTH = 4


def is_pure(target: object) -> bool:
    """Whether a library function is known to have no effects, so that it can be called back."""
    name = getattr(target, "__name__", "")
    if Identity(target) in _PURE_CALLABLES or isinstance(target, np.ufunc):
        return True
    if isinstance(target, types.MethodDescriptorType | types.WrapperDescriptorType):
        owner = target.__objclass__
        return issubclass(owner, _PURE_CLASSES) and (
            owner in (str, bytes) or not _IMPURE_NAMES.fullmatch(name)
        )
    module = getattr(target, "__module__", "") or ""
    if isinstance(target, type) or not _PURE_MODULES.fullmatch(module):
        return False
    return name in _PURE_AS_FUNCTIONS or not _IMPURE_NAMES.fullmatch(name)


def call_back(
    code: Code,
    function: Callable[..., object],
    args: Sequence[Value],
    keywords: Mapping[str, Value],
) -> Value:
    """Write a call of a pure function in Python, and return its result.

    The result's kinds come from a trial call on samples. If a real call returns another kind, it
    hands back, and `Executable.learn` compiles again.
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
        arguments = tuple(KindSet() for _ in values)
        callback = unit.callbacks[key] = Callback(
            function, arguments, tuple(keywords), KindSet(), code.position.is_runtime
        )
    for kinds, value in zip(callback.arguments, values, strict=True):
        unit.add(kinds, value.kinds)
        _require_plain(unit, function, kinds, set())
    _try_on_samples(unit, callback, given)
    words = code.stack_words(2 * len(values) + 2)
    for at, operand in enumerate(x for value in values for x in (value.tag, value.bits)):
        code.store(operand, words, WORD * at)
    code.set_word(Word.ARGUMENTS, words)
    code.call_host(list(unit.callbacks).index(key))
    tag, bits = code.load(words), code.load(words, WORD)

    def fail() -> None:
        code.raise_if(code.op("icmp eq", tag, CallbackFailure.RAISED_VALUE_ERROR.value), ValueError)
        for outcome, reason in _HAND_BACK_REASONS.items():
            code.hand_back_if(code.op("icmp eq", tag, outcome.value), f"`{callback.name}` {reason}")
        code.fail_if("true", Failure.OUT_OF_MEMORY)

    code.when(code.op("icmp slt", tag, 0), fail)
    return of_kinds(code.members(callback.result), tag, bits)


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
    ):
        return None
    try:
        with warnings.catch_warnings(action="error"), np.errstate(all="raise", under="ignore"):
            result = function(*(v.known for v in args), **{n: v.known for n, v in keywords.items()})
    except Exception:
        return None
    is_fixed = family_of(result).layout == "scalar" or isinstance(result, str | np.finfo | np.iinfo)
    return lift(code, result) if is_fixed else None


def _require_plain(
    unit: CompilationUnit, function: object, kinds: KindSet, seen: set[Kind]
) -> None:
    """Refuse an argument that may contain anything but plain data, since user code could run."""
    for kind in unit.read(kinds):
        family = kind.family
        if family.layout == "static" and isinstance(family.detail, Identity):
            target = family.detail.target
            is_plain = (
                is_library(target)
                if isinstance(target, type)
                else isinstance(target, np.dtype | Sentinel) or is_pure(target)
            )
        else:
            is_plain = family.layout == "scalar" or (
                issubclass(family.cls, _PLAIN_DATA) and family.layout != "foreign"
            )
        is_nested = bool(seen)
        calls_repr = function in (repr, ascii) or (is_nested and function in _SHOWS_CLASSES)
        if family.cls is str and calls_repr:
            require_plain_strings(unit, "writes the `repr` of a string")
        if not is_plain:
            name = getattr(function, "__name__", "a library function")
            raise NoNativeFormError(f"`{name}` has no native form for {described(family)}")
        is_generator = issubclass(family.cls, np.random.BitGenerator)
        has_parts = family.layout in ("sequence", "struct", "object") and not is_generator
        if has_parts and kind not in seen:
            seen.add(kind)
            for name in [ITEM] if family.layout == "sequence" else list(unit.fields(family)):
                _require_plain(unit, function, kind.field(name), seen)


def _try_on_samples(unit: CompilationUnit, callback: Callback, given: Sequence[Value]) -> None:
    """Guess a callback's result kinds by a trial call, so that later code can be compiled."""
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        values = [
            value.known
            if value.is_known and not has_identity(value.family) and value.cls is not np.ndarray
            else _sample(unit, kinds, _MAX_SAMPLE_DEPTH)
            for value, kinds in zip(given, callback.arguments, strict=True)
        ]
        with np.errstate(all="ignore"):
            result = callback(values)
        absorb(unit, callback.result, [result])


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
