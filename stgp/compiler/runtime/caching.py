"""`functools.cache` and `lru_cache`. Results are kept until the native call ends."""

from __future__ import annotations

import functools
from typing import Any

from stgp.compiler.code import Code
from stgp.compiler.context import Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import branch
from stgp.compiler.forms import form_of, inline, intrinsic, stands_for
from stgp.compiler.kinds import MISSING, Family, Identity
from stgp.compiler.memory import lift, new_record, new_tuple, read_field, write_field
from stgp.compiler.operators import identical
from stgp.compiler.runtime.intrinsics import hand_back
from stgp.compiler.scopes import without
from stgp.compiler.values import Value, of_kind


class _Caches:
    """The class of a hidden object, which has a dict of results for each global cached function."""


@intrinsic
def _cache_of(code: Code, function: Value) -> Value:
    """Return the dict of a global function's results, creating it on first use in a native call."""
    unit, name = code.unit, Identity(function.known)
    kind = unit.kind(Family(_Caches, "object"))
    unit.add(kind.field(name), code.static(MISSING).kinds)
    unit.position(kind.family, name)

    def start() -> None:
        code.set_word(Word.CACHES, new_record(code, kind, {}).bits)

    branch(code, code.op("icmp eq", code.word(Word.CACHES), 0), start, lambda: None)
    caches = of_kind(kind, code.word(Word.CACHES))
    is_new = identical(code, read_field(code, caches, name), code.static(MISSING))
    branch(code, is_new, lambda: write_field(code, caches, name, code.call(dict)), lambda: None)
    return without(code, read_field(code, caches, name), MISSING, "a cache is missing")


@inline
def _cache_key(args: Any) -> Any:
    """As in CPython, a lone `int` or `str` is its own key, so `f(1)` and `f(1.0)` differ."""
    if len(args) == 1:
        only = args[0]
        if type(only) is int or type(only) is str:
            return only
    return args


@inline
def _cached_call(cache: Any, function: Any, args: Any) -> Any:
    key = _cache_key(args)
    if (result := cache.get(key, MISSING)) is MISSING:
        result = cache[key] = function(*args)
    return result


def _call_global(cached: Any, function: Any, args: Any) -> Any:
    return _cached_call(_cache_of(cached), function, args)


@stands_for(type(functools.cache(len)))
class CachedFunction:
    @intrinsic
    def __call__(code: Code, cached: Value, /, *args: Value) -> Value:
        function = cached.known
        if function.cache_parameters()["typed"]:
            raise UnsupportedError("`lru_cache(typed=True)` has no native form")
        if not args and function.cache_info().currsize:
            return lift(code, function())  # Already cached, so its result is a constant.
        return code.call(_call_global, cached, lift(code, function.__wrapped__), new_tuple(args))


@form_of(functools.cache)
@inline
def cache(function: Any, maxsize: Any = None, /) -> Any:
    results: dict[Any, Any] = {}

    def call(*args: Any) -> Any:
        if maxsize is not None and len(results) >= maxsize:
            hand_back("it fills an `lru_cache`")
        return _cached_call(results, function, args)

    return call


@form_of(functools.lru_cache)
@inline
def lru_cache(maxsize: Any = 128) -> Any:
    return cache(maxsize, 128) if callable(maxsize) else lambda function: cache(function, maxsize)
