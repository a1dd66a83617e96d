"""Regular expressions and `difflib`. Python does the matching, in callbacks that are remembered."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.forms import Intrinsic, form_of, inline, intrinsic, stands_for
from stgp.compiler.runtime.intrinsics import hand_back, in_python, new
from stgp.compiler.values import Value

_MATCH = re.match("1", "1")


def _calling(function: Callable[..., object], *likely: object) -> Intrinsic:
    """Make a form that calls back, for a function whose results a trial call would not show."""
    return intrinsic(functools.partial(_call, function, likely))


def _call(
    function: Callable[..., object],
    likely: Sequence[object],
    code: Code,
    /,
    *args: Value,
    **keywords: Value,
) -> Value:
    return call_back(code, function, args, keywords, likely)


def _list_matches(pattern: Any, *args: Any, **keywords: Any) -> list[Any]:
    return list(re.finditer(pattern, *args, **keywords))


def _list_pattern_matches(pattern: Any, *args: Any, **keywords: Any) -> list[Any]:
    return list(pattern.finditer(*args, **keywords))


_matches = _calling(_list_matches, [_MATCH])
_pattern_matches = _calling(_list_pattern_matches, [_MATCH])


@form_of(re.finditer)
@inline
def find_all_matches(*args: Any, **keywords: Any) -> Any:
    return iter(_matches(*args, **keywords))


@stands_for(re.Pattern)
class Pattern:
    @inline
    def finditer(self, *args: Any, **keywords: Any) -> Any:
        return iter(_pattern_matches(self, *args, **keywords))


for _name in "search", "match", "fullmatch":
    form_of(getattr(re, _name))(_calling(getattr(re, _name), None, _MATCH))
    setattr(Pattern, _name, _calling(getattr(re.Pattern, _name), None, _MATCH))

form_of(difflib.get_close_matches)(_calling(difflib.get_close_matches, [""]))


@form_of(difflib.SequenceMatcher)
@inline
def make_matcher(isjunk: Any = None, a: Any = "", b: Any = "", autojunk: Any = True) -> Any:
    if isjunk is not None or type(a) is not str or type(b) is not str:
        hand_back("it gives `difflib.SequenceMatcher` an `isjunk`, or other than two strings")
    return new(difflib.SequenceMatcher, _a=a, _b=b, _autojunk=autojunk)


def _compare(method: str, a: str, b: str, autojunk: bool, *args: int) -> object:
    return getattr(difflib.SequenceMatcher(None, a, b, autojunk), method)(*args)


# Reasons quote these names.
_list_matches.__qualname__ = "re.finditer"
_list_pattern_matches.__qualname__ = "Pattern.finditer"
_compare.__qualname__ = "difflib.SequenceMatcher"


@stands_for(difflib.SequenceMatcher)
class SequenceMatcher:
    _a: str
    _b: str
    _autojunk: bool

    def ratio(self) -> Any:
        return in_python(_compare, "ratio", self._a, self._b, self._autojunk)

    def quick_ratio(self) -> Any:
        return in_python(_compare, "quick_ratio", self._a, self._b, self._autojunk)

    def find_longest_match(self, *bounds: Any) -> Any:
        return in_python(_compare, "find_longest_match", self._a, self._b, self._autojunk, *bounds)
