"""Limits the cost of probing, so that no primitive hangs on the arguments that it is tried on.

A primitive that is plainly quick is called directly. Any other is confined, and its lines are
counted. If it can do unbounded work in a single line, it is first timed on smaller arguments.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import itertools
import math
import operator
import sys
import time
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from stgp.checks.confinement import (
    Abandoned,
    Stopped,
    audit_if_needed,
    confined,
    reinstall_profiler,
    trials,
)
from stgp.interpreters.digests import INSTALLED, is_users_module
from stgp.interpreters.isolation.copying import deep_copy
from stgp.interpreters.isolation.graph_copy import cell_contents
from stgp.trees.primitive import AnyPrimitive
from stgp.types.values import classes

T = TypeVar("T")

MAX_PROBED_INTEGER = 4096
"""No larger integer is given to a primitive that might use it as a power or a count."""

_MAX_LINES = 20_000
_SEQUENCES = (list, str)
_SLOW_CALL_SECONDS = 0.03
"""After a call that takes more processor time than this, no larger arguments are tried."""
_SECONDS_PER_PRIMITIVE = 1.0
"""The processor time for all the calls of one primitive."""
_SIZES = (*range(4, 14), 16, 20, 25, 32, 48, *(2**n for n in range(6, 333, 2)))
"""The sizes to time a primitive on. The steps are small enough even for a factorial."""
_UNBOUNDED_NAMES = """arange comb combinations combinations_with_replacement empty eye factorial
full isqrt linspace ones perm permutations pow product range repeat tile zeros"""
_UNBOUNDED_WORK = frozenset([*_UNBOUNDED_NAMES.split(), "**", "**=", "<<", "<<="])
"""The names and operators that can work for very long in C, where nothing interrupts them."""
_QUICK_NAMES = {"abs", "min", "max", "len", "int", "float", "bool", "isinstance", "math", "sqrt"}
_QUICK_NAMES |= {"sin", "cos", "tan", "tanh", "exp", "log", "floor", "ceil"}
_QUICK_FUNCTIONS = [
    *(getattr(operator, name) for name in ("add", "sub", "neg", "truediv", "floordiv", "mod")),
    *(getattr(math, name) for name in _QUICK_NAMES if hasattr(math, name)),
]


@functools.lru_cache(maxsize=4096)
def is_quick(primitive: AnyPrimitive) -> bool:
    """Whether a primitive plainly takes little time, however large its numbers are."""
    function = primitive.function
    if not isinstance(function, types.FunctionType):
        return any(function is known for known in _QUICK_FUNCTIONS)
    if primitive.is_stock:
        return True
    code, signature = function.__code__, primitive.signature
    numeric = all(set(classes(type_)) <= {int, float, bool} for type_ in signature.types)
    slow = {"**", "**=", "<<", "<<=", *(() if numeric else ("*", "*="))}
    return (
        set(code.co_names) <= _QUICK_NAMES
        and not code.co_freevars
        and not any(
            step.argrepr in slow or "BACKWARD" in step.opname or step.opname == "MAKE_FUNCTION"
            for step in dis.get_instructions(code)
        )
    )


def _has_large_integer(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_large_integer, value))
    return isinstance(value, int) and abs(value) > MAX_PROBED_INTEGER


@attrs.define
class Guard:
    """Makes the calls of one round of probing.

    Attributes:
        stopped: Each primitive that is to be called no more, with the reason.
    """

    stopped: dict[AnyPrimitive, str] = attrs.Factory(dict)
    _spent: dict[AnyPrimitive, float] = attrs.Factory(dict)
    """The processor time that each primitive has used."""
    _quick_sizes: dict[AnyPrimitive, list[tuple[float, ...]]] = attrs.Factory(dict)
    """The largest `_sizes` of arguments on which each primitive was quick."""
    _slow_size: dict[AnyPrimitive, int] = attrs.Factory(dict)
    """The size at which a primitive became slow, if it did."""

    def call(self, primitive: AnyPrimitive, args: Sequence[object], call: Callable[..., T]) -> T:
        """Return `call(*args)`, which calls a primitive. Raises `Abandoned` if that is unsafe."""
        if is_quick(primitive):
            return call(*args)
        if primitive in self.stopped or any(map(_has_large_integer, args)):
            raise Abandoned
        started, is_first = time.thread_time(), primitive not in self._spent
        if is_first:
            audit_if_needed(primitive.function)
        try:
            if _may_do_unbounded_work(primitive):
                self._require_quick_on_smaller(primitive, args, call)
            return _call_with_line_limit(primitive, functools.partial(call, *args))
        except Stopped as stop:
            self.stopped[primitive] = str(stop)
            raise Abandoned from None
        finally:
            # The first call may import or compile, and a callable argument runs other primitives.
            # Neither kind of call counts against this primitive.
            is_own = not is_first and not any(map(callable, args))
            spent = self._spent.get(primitive, 0.0) + is_own * (time.thread_time() - started)
            self._spent[primitive] = spent
            if spent > _SECONDS_PER_PRIMITIVE:
                self.stopped.setdefault(primitive, "it is too slow to try on many arguments")

    def _require_quick_on_smaller(
        self, primitive: AnyPrimitive, args: Sequence[object], call: Callable[..., object]
    ) -> None:
        """Time a primitive on arguments clipped to growing sizes. Raise `Abandoned` if it slows."""
        quick = self._quick_sizes.setdefault(primitive, [])

        def is_known_quick(sizes: tuple[float, ...]) -> bool:
            return any(all(map(operator.le, sizes, known)) for known in quick)

        def record_quick(sizes: tuple[float, ...]) -> None:
            quick[:] = [sizes, *(old for old in quick if not all(map(operator.le, old, sizes)))]

        sizes = _sizes(args)
        largest = max(sizes, default=0)
        if largest > self._slow_size.get(primitive, math.inf):
            raise Abandoned
        if is_known_quick(sizes) or any(map(callable, args)):
            return
        for size in itertools.takewhile(lambda size: size < largest, _SIZES):
            if not is_known_quick(clipped_sizes := tuple(min(each, size) for each in sizes)):
                smaller = [_clipped(value, size) for value in args]
                if all(_time_call(primitive, call, smaller) > _SLOW_CALL_SECONDS for _ in range(2)):
                    self._slow_size[primitive] = size
                    raise Abandoned
                record_quick(clipped_sizes)
        record_quick(sizes)


@functools.lru_cache(maxsize=4096)
def _may_do_unbounded_work(primitive: AnyPrimitive) -> bool:
    """Whether a primitive, or a user's function that it refers to, uses `_UNBOUNDED_WORK`."""
    functions: list[Any] = [getattr(primitive.function, "__func__", primitive.function)]
    if not isinstance(functions[0], types.FunctionType):
        return True
    types_ = [param.type for param in primitive.signature.inputs]
    has_integers = any(classes(type_) != (float,) for type_ in types_)
    for function in functions:
        codes = [function.__code__]
        for code in codes:
            codes += (each for each in code.co_consts if isinstance(each, types.CodeType))
            words = [*code.co_names, *(_operators(code) if has_integers else ())]
            named = [function.__globals__.get(name) for name in code.co_names]
            named += (v for cell in function.__closure__ or () for v in cell_contents(cell))
            words += (str(getattr(each, "__name__", "")) for each in named if callable(each))
            if not _UNBOUNDED_WORK.isdisjoint(words):
                return True
            helpers = (f for f in named if inspect.isfunction(f) and is_users_module(f.__globals__))
            functions += [helper for helper in helpers if helper not in functions]
    return False


def _operators(code: types.CodeType) -> list[str]:
    """The binary operators of some code. Repeating a list, as in `[0] * n`, counts as `repeat`."""
    steps = list(dis.get_instructions(code))
    found = [step.argrepr for step in steps if step.opname == "BINARY_OP"]
    return found + ["repeat"] * ("*" in found and any(s.opname == "BUILD_LIST" for s in steps))


def _sizes(values: Sequence[object]) -> tuple[float, ...]:
    """Two sizes for each value: first each length or positive part, then each negative part."""
    sizes = list(map(_signed_size, values))
    return *(max(size, 0) for size in sizes), *(max(-size, 0) for size in sizes)


def _signed_size(value: Any) -> float:
    """A finite number itself, the length of a list or a string, and 0 for anything else."""
    if isinstance(value, _SEQUENCES):
        return len(value)
    return value if type(value) in (int, float) and abs(value) < math.inf else 0


def _clipped(value: Any, size: int) -> object:
    """A number or a sequence, cut down to at most a size."""
    if type(value) in (int, float):
        return type(value)(max(min(value, size), -size))
    return value[:size] if isinstance(value, _SEQUENCES) else value


def _time_call(
    primitive: AnyPrimitive, call: Callable[..., object], args: Sequence[object]
) -> float:
    """The processor time of a call on clipped arguments. An exception on those is no fault."""
    started = time.thread_time()
    with contextlib.suppress(Exception):
        copies = deep_copy(args) if primitive.signature.state else args
        _call_with_line_limit(primitive, functools.partial(call, *copies))
    return time.thread_time() - started


def _call_with_line_limit(primitive: AnyPrimitive, call: Callable[[], T]) -> T:
    """Make a confined call. Its lines are counted too, which stops a loop soon and repeatably."""
    lines_left, own_globals = _MAX_LINES, getattr(primitive.function, "__globals__", None)

    def count(frame: types.FrameType, event: str, arg: object) -> Any:
        nonlocal lines_left
        lines_left -= 1
        if lines_left < 0:
            raise Stopped("it did not finish on some arguments")
        if event == "exception":
            reinstall_profiler()
        return count

    def enter(frame: types.FrameType, event: str, arg: object) -> Any:
        # Lines in other packages are not counted, as stopping an import could damage one.
        names = frame.f_globals
        foreign = frame.f_code.co_filename.startswith((*INSTALLED, "<frozen"))
        ours = str(names.get("__name__")).startswith("stgp.")
        return count(frame, event, arg) if names is own_globals or not (foreign or ours) else None

    outer = sys.gettrace()
    sys.settrace(enter)
    try:
        return confined(call)
    finally:
        sys.settrace(outer)


@contextlib.contextmanager
def probing() -> Iterator[None]:
    """Surround a round of probing. Warnings are hidden, since the arguments are made up."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), trials():
        yield
