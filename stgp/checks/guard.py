"""Calling a user's primitive on values of our choosing, without harm and without hanging on it."""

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

from stgp.checks.confinement import Abandoned, Stopped, confined, expect, rearm, trials
from stgp.interpreters.copying import deep_copy
from stgp.interpreters.digests import INSTALLED, is_users_module
from stgp.interpreters.graph_copy import cell_contents
from stgp.trees.primitive import AnyPrimitive
from stgp.types.values import classes

T = TypeVar("T")

MAX_WHOLE = 4096
"""No larger number goes to a primitive that might use it as a power or a count."""

_MAX_LINES = 20_000
_SEQUENCES = (list, str)
_SLOW_CALL = 0.03
_SECONDS_EACH = 1.0
"""Processor time: of a call that no larger one may follow, and of all the calls of a primitive."""
_SIZES = (*range(4, 14), 16, 20, 25, 32, 48, *(2**n for n in range(6, 333, 2)))
"""Each is so near the last that even a factorial cannot go from quick to endless in one step."""
_EXPLOSIVE_NAMES = """arange comb combinations combinations_with_replacement empty eye factorial
full isqrt linspace ones perm permutations pow product range repeat tile zeros"""
_EXPLOSIVE = frozenset([*_EXPLOSIVE_NAMES.split(), "**", "**=", "<<", "<<="])
"""What can do a great deal of work in one line, where it cannot be interrupted."""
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
    types_ = [signature.result, *(param.type for param in signature.params)]
    numeric = all(set(classes(type_)) <= {int, float, bool} for type_ in types_)
    slow = {"**", "**=", "<<", "<<=", *(() if numeric else ("*", "*="))}
    return (
        set(code.co_names) <= _QUICK_NAMES
        and not code.co_freevars
        and not any(
            step.argrepr in slow or "BACKWARD" in step.opname or step.opname == "MAKE_FUNCTION"
            for step in dis.get_instructions(code)
        )
    )


def is_large(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(is_large, value))
    return isinstance(value, int) and abs(value) > MAX_WHOLE


@attrs.define
class Guard:
    """Makes the calls of one round of probing. `stopped` says why a primitive gets no more."""

    stopped: dict[AnyPrimitive, str] = attrs.Factory(dict)
    _seconds: dict[AnyPrimitive, float] = attrs.Factory(dict)
    _quick_sizes: dict[AnyPrimitive, list[tuple[float, ...]]] = attrs.Factory(dict)
    """The sizes of arguments on which a primitive was quick."""
    _slow_size: dict[AnyPrimitive, int] = attrs.Factory(dict)

    def call(self, primitive: AnyPrimitive, args: Sequence[object], call: Callable[..., T]) -> T:
        """Give `call(*args)`, which calls a primitive. Raises `Abandoned` if that is unsafe."""
        if is_quick(primitive):
            return call(*args)
        if primitive in self.stopped or any(map(is_large, args)):
            raise Abandoned
        started, is_first = time.thread_time(), primitive not in self._seconds
        if is_first:
            expect(primitive.function)
        try:
            if _may_explode(primitive):
                self._approach(primitive, args, call)
            return _limited(primitive, functools.partial(call, *args))
        except Stopped as stop:
            self.stopped[primitive] = str(stop)
            raise Abandoned from None
        finally:
            # The first call may import or compile, and a lazy argument's time is another's.
            is_own = not is_first and not any(map(callable, args))
            spent = self._seconds.get(primitive, 0.0) + is_own * (time.thread_time() - started)
            self._seconds[primitive] = spent
            if spent > _SECONDS_EACH:
                self.stopped.setdefault(primitive, "it is too slow to try on many arguments")

    def _approach(
        self, primitive: AnyPrimitive, args: Sequence[object], call: Callable[..., object]
    ) -> None:
        """Time a primitive on ever larger fractions of some arguments, and give up if it slows."""
        quick = self._quick_sizes.setdefault(primitive, [])

        def is_known(sizes: tuple[float, ...]) -> bool:
            return any(all(map(operator.le, sizes, known)) for known in quick)

        def note(sizes: tuple[float, ...]) -> None:
            quick[:] = [sizes, *(old for old in quick if not all(map(operator.le, old, sizes)))]

        sizes = _sizes(args)
        largest = max(sizes, default=0)
        if largest > self._slow_size.get(primitive, math.inf):
            raise Abandoned
        if is_known(sizes) or any(map(callable, args)):
            return
        for size in itertools.takewhile(lambda size: size < largest, _SIZES):
            if not is_known(cut := tuple(min(each, size) for each in sizes)):
                smaller = [_cut(value, size) for value in args]
                if all(_seconds(primitive, call, smaller) > _SLOW_CALL for _ in range(2)):
                    self._slow_size[primitive] = size
                    raise Abandoned
                note(cut)
        note(sizes)


@functools.lru_cache(maxsize=4096)
def _may_explode(primitive: AnyPrimitive) -> bool:
    """Whether a primitive, or a function of the user's that it names, uses something explosive."""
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
            if not _EXPLOSIVE.isdisjoint(words):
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
    """For each value, how far it lies above 0 or how long it is; and then how far below 0."""
    sizes = [
        len(value) if isinstance(value, _SEQUENCES) else value if type(value) in (int, float) else 0
        for value in values
    ]
    finite: list[Any] = [size if abs(size) < math.inf else 0 for size in sizes]  # type: ignore[arg-type]
    return *(max(size, 0) for size in finite), *(max(-size, 0) for size in finite)


def _cut(value: Any, size: int) -> object:
    if type(value) in (int, float):
        return type(value)(max(min(value, size), -size))
    return value[:size] if isinstance(value, _SEQUENCES) else value


def _seconds(primitive: AnyPrimitive, call: Callable[..., object], args: Sequence[object]) -> float:
    """The time of a call on made-up arguments. What it raises on those is no fault."""
    started = time.thread_time()
    with contextlib.suppress(Exception):
        copies = deep_copy(args) if primitive.signature.state else args
        _limited(primitive, functools.partial(call, *copies))
    return time.thread_time() - started


def _limited(primitive: AnyPrimitive, call: Callable[[], T]) -> T:
    """Make a confined call. Its lines are counted too, which stops a loop soon and repeatably."""
    left, home = _MAX_LINES, getattr(primitive.function, "__globals__", None)

    def count(frame: types.FrameType, event: str, arg: object) -> Any:
        nonlocal left
        left -= 1
        if left < 0:
            raise Stopped("it did not finish on some arguments")
        if event == "exception":
            rearm()
        return count

    def enter(frame: types.FrameType, event: str, arg: object) -> Any:
        # Other packages are left alone, since breaking off an import could damage one.
        names = frame.f_globals
        foreign = frame.f_code.co_filename.startswith((*INSTALLED, "<frozen"))
        ours = str(names.get("__name__")).startswith("stgp.")
        return count(frame, event, arg) if names is home or not (foreign or ours) else None

    outer = sys.gettrace()
    sys.settrace(enter)
    try:
        return confined(call)
    finally:
        sys.settrace(outer)


@contextlib.contextmanager
def probing() -> Iterator[None]:
    """Surrounds some trials. What primitives warn of, on our values, is not the user's concern."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), trials():
        yield
