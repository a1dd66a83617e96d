"""Decides which library functions Python may call for native code, and on which values."""

from __future__ import annotations

import collections
import decimal
import re
import sys
import types
from datetime import date, datetime, timedelta

import numpy as np

from stgp.compiler.absorbing import require_plain_strings
from stgp.compiler.errors import NoNativeFormError
from stgp.compiler.families import (
    described,
    is_library,
    is_library_value,
    is_plain_class,
    is_value_class,
)
from stgp.compiler.kinds import ITEM, Family, Identity, Kind, KindSet, Sentinel
from stgp.compiler.unit import CompilationUnit

_PURE_BUILTINS = (ascii, bin, format, hex, oct, pow, repr, round, float, int, str, complex, bytes)
_PARSERS = (bytes.fromhex, date.fromisoformat, datetime.fromisoformat, datetime.strptime)
_PURE_CONSTRUCTORS = (str.maketrans, np.finfo, np.iinfo)
_PURE_CALLABLES = set(map(Identity, (*_PURE_BUILTINS, *_PARSERS, *_PURE_CONSTRUCTORS)))
_PURE_MODULES = re.compile(
    r"c?math|_?statistics|numpy(\.linalg|\.fft|\.lib\.stride_tricks)?"
    r"|scipy\.(special|linalg|spatial\.distance)(\..*)?"
    r"|re|unicodedata|fractions|string|textwrap|fnmatch|html|colorsys"
)
_IMPURE_NAMES = re.compile(
    r"(save|load|set|get|show|put|empty|from|gen).*|place|copyto|fill|fill_diagonal|info|test"
    r"|at|as_strided|tofile|dump|resize|sort|partition|byteswap|may_share_memory|shares_memory|kde.*|__.*"
    r"|purge|itemset"
)
_PURE_AS_FUNCTIONS = ("sort", "partition", "resize", "setdiff1d", "fill", "from_float")
"""The functions that match `_IMPURE_NAMES` but return a new value."""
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
_SHOWS_CLASSES = (repr, ascii, str, format, str.format, str.__mod__)
"""The functions whose output differs for a `numpy.str_` and a `str` inside a container."""


def is_pure(target: object) -> bool:
    """Whether a library function is known to have no effects, so that it can be called back."""
    name = getattr(target, "__name__", "")
    if Identity(target) in _PURE_CALLABLES or isinstance(target, np.ufunc):
        return True
    if isinstance(target, types.MethodDescriptorType | types.WrapperDescriptorType):
        owner = target.__objclass__
        if owner in (str, bytes) or is_value_class(owner):
            return True
        return issubclass(owner, _PURE_CLASSES) and not _IMPURE_NAMES.fullmatch(name)
    if isinstance(target, type):
        return is_value_class(target)
    module = getattr(target, "__module__", "") or ""
    if not (_PURE_MODULES.fullmatch(module) and is_library(target)):
        return False
    return name in _PURE_AS_FUNCTIONS or not _IMPURE_NAMES.fullmatch(name)


def require_plain(unit: CompilationUnit, function: object, kinds: KindSet) -> None:
    """Refuse an argument that may contain anything but plain data, since user code could run."""
    seen: set[Kind] = set()
    for part in (parts := [kinds]):
        for kind in unit.read(part):
            family = kind.family
            calls_repr = function in (repr, ascii) or (bool(seen) and function in _SHOWS_CLASSES)
            if family.cls is str and calls_repr:
                require_plain_strings(unit, "writes the `repr` of a string")
            if not is_plain(family):
                name = unit.name_of(function)
                raise NoNativeFormError(f"`{name}` has no native form for {described(family)}")
            if decimal.Decimal in (family.cls, function):
                _fix_decimal_context(unit)
            is_generator = issubclass(family.cls, np.random.BitGenerator)
            has_parts = family.layout in ("sequence", "struct", "object") and not is_generator
            if has_parts and family.cls is not str and kind not in seen:
                seen.add(kind)
                names = [ITEM] if family.layout == "sequence" else list(unit.fields(family))
                parts += map(kind.field, names)


def is_plain(family: Family) -> bool:
    """Whether Python runs none of the user's code for a value of a family, its parts aside."""
    if family.layout == "static" and isinstance(family.detail, Identity):
        target = family.detail.target
        if isinstance(target, type):
            return is_library(target)
        return isinstance(target, np.dtype | Sentinel) or is_pure(target)
    if family.layout == "foreign":
        return is_library_value(family)
    is_data = issubclass(family.cls, _PLAIN_DATA) and not is_plain_class(family.cls)
    return is_data or family.layout == "scalar"


def _fix_decimal_context(unit: CompilationUnit) -> None:
    """Have callbacks use this thread's precision and rounding on every thread, and watch them."""
    unit.watchlist.read(decimal.Context, _decimal_settings)
    unit.decimal_context = decimal.getcontext().copy()


def _decimal_settings() -> str:
    context = decimal.getcontext()
    limits = context.prec, context.Emin, context.Emax, context.capitals, context.clamp
    traps = [signal.__name__ for signal, is_set in context.traps.items() if is_set]
    return sys.intern(f"{limits} {context.rounding} {traps}")  # The watchlist first tries `is`.
