"""Methods and attributes of library values with no native form, such as a `Decimal` or a pattern.

Native code holds only the value's `id`, and each operation on it is a callback. The values are
immutable, so most calls are answered by the `memo`. See `families.is_library_value`.
"""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable

import numpy as np

from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.errors import NoNativeFormError
from stgp.compiler.forms import Intrinsic, find_stand_in, intrinsic
from stgp.compiler.kinds import METHOD
from stgp.compiler.memory import lift
from stgp.compiler.purity import is_pure
from stgp.compiler.scalars import Class, memoised
from stgp.compiler.values import Unboxed, Value

_SPECIAL_METHODS = re.compile(
    r"__(bool|len|getitem|contains|hash|neg|pos|abs|invert|float|int|round|floor|ceil|trunc)__"
)
_ARRAY_ATTRIBUTES = ("real", "imag", "T", "shape", "size", "ndim", "dtype")


def read_member(code: Code, value: Value, name: str) -> Value:
    """`value.name`, which may be a method. The value must be of one kind, and have the member."""
    cls, member = value.cls, inspect.getattr_static(value.cls, name)
    is_array, is_public = cls is np.ndarray, not name.startswith("_")
    if not is_array and (form := vars(find_stand_in(cls) or object).get(name)) and is_public:
        return Unboxed(METHOD, (lift(code, form), value))
    if callable(member) and not isinstance(member, staticmethod):
        is_allowed = is_public and (not is_array or is_pure(member))
        if is_allowed or _SPECIAL_METHODS.fullmatch(name):
            return Unboxed(METHOD, (code.static(_method(cls, name)), value))
    elif is_public and (not is_array or name in _ARRAY_ATTRIBUTES):
        return call_back(code, getattr, [value, lift(code, name)], {})
    raise NoNativeFormError(f"`{cls.__name__}.{name}` has no native form for this value")


@memoised
def _method(cls: Class, name: str) -> Intrinsic:
    return intrinsic(functools.partial(_call, getattr(cls, name)))


def _call(method: Callable[..., object], code: Code, /, *args: Value, **keywords: Value) -> Value:
    return call_back(code, method, args, keywords)
