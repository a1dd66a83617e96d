"""Turning a unit into machine code, and running it."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import gc
import mmap
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from stgp.compiler.absorbing import absorb
from stgp.compiler.addresses import address_of
from stgp.compiler.calls import invoke
from stgp.compiler.code import Code
from stgp.compiler.context import (
    ITERATIONS_PER_POLL,
    MAX_HEAP_BYTES,
    POLL_REQUEST,
    Failure,
    FloatError,
    Word,
)
from stgp.compiler.errors import CompilerFaultError, UnsupportedError
from stgp.compiler.kinds import KindSet
from stgp.compiler.memory import boxed
from stgp.compiler.packing import Images, UnexpectedKindError, pack_images, pack_shared
from stgp.compiler.serving import CallbackServer
from stgp.compiler.unit import Callback, CompilationUnit, Function
from stgp.compiler.values import Value

OWN_WORDS = 100
"""How many words of the context, from `Word.OWN` on, a user of the compiler has."""

_MAX_UNEXPECTED_RESULTS = 64
"""How many unexpected results of callbacks are kept for `recompile_for_unexpected`."""
_EXTRA_RECURSION = 20_000
_DEPTH_SHARE = 0.45
"""The share of Python's recursion limit for native calls. Python may need two frames for each."""
_MAX_DEPTH = 2_000
"""A cap on native recursion, since the machine's stack does not grow with Python's limit."""

_heaps = threading.local()
_compiling = threading.RLock()


def new_unit() -> CompilationUnit:
    """Return an empty unit, having loaded the runtime library."""
    import stgp.compiler.runtime.core  # noqa: F401  It fills the table of forms.

    return CompilationUnit(invoke)


def add_entry(
    unit: CompilationUnit, name: str, arity: int, write: Callable[..., Value | None]
) -> Function:
    """Export a function that Python can call with `arity` integers, and that releases the GIL.

    `write` takes the code and the integers' operands, and returns the result. This returns the
    function that `write` defines, whose `result` has the kinds for unpacking.
    """

    def define_body(function: Function) -> str:
        code = Code(unit, function)
        with code.noting_refusals():
            result = write(code, *(f"%p{index}" for index in range(arity)))
            code.return_value(boxed(code, result or code.none))
        return code.define(arity, "noinline")  # LLVM would optimise it again in the entry.

    def define_entry(function: Function) -> str:
        code = Code(unit, function)
        _clear_heap_pointers(code)
        thread = code.call_python_api("i64", "PyEval_SaveThread")
        tag, bits = code.call_unchecked(body, [f"%p{index}" for index in range(arity)])
        code.call_python_api("void", "PyEval_RestoreThread", ("i64", thread))
        code.set_word(Word.ARGUMENTS, bits)
        code.block.end = f"ret i64 {tag}"
        params = "".join(f", i64 %p{index}" for index in range(arity))
        return f"define i64 {function.name}(ptr %context{params}) {code.body('unreachable')}"

    body = unit.new_function(define_body)
    unit.export(name, define_entry)
    return body


def reset_heap(code: Code, top: str | None = None) -> None:
    """Free the heap above the address `top`, or else all of it."""
    code.set_word(Word.HEAP_TOP, top or code.word(Word.HEAP_START))
    _clear_heap_pointers(code)


def _clear_heap_pointers(code: Code) -> None:
    """Clear the words of the context that point into the heap."""
    for word in Word.STANDARD_GENERATOR, Word.NUMPY_GENERATOR, Word.CACHES:
        code.set_word(word, 0)


def write_functions(unit: CompilationUnit, is_strict: bool = True) -> None:
    """Write all of a unit's functions. Raises `UnsupportedError` with every reason.

    With `is_strict`, all the code must compile. Otherwise see `CompilationUnit.fatal_refusals`.
    """
    try:
        with _python_tuned_for_compiling():
            unit.write_stale_functions()
    except RecursionError:
        raise UnsupportedError("it is nested too deeply") from None
    except UnsupportedError:
        raise
    except Exception as error:
        raise CompilerFaultError(f"stgp's compiler failed, with {error!r}") from error
    find_reasons = unit.refusals if is_strict else unit.fatal_refusals
    if reasons := find_reasons(unit.exports.values()):
        raise UnsupportedError(*reasons)


@contextlib.contextmanager
def _python_tuned_for_compiling() -> Iterator[None]:
    """Raise the recursion limit, and pause the garbage collector.

    The compiler recurses several frames for each level of the source's nesting. It also creates
    many small objects that stay alive, which the collector would scan over and over. The lock stops
    two threads from restoring these process-wide settings in the wrong order.
    """
    with _compiling:
        limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        try:
            sys.setrecursionlimit(limit + _EXTRA_RECURSION)
            gc.disable()
            yield
        finally:
            sys.setrecursionlimit(limit)
            if was_collecting:
                gc.enable()


class Executable:
    """A unit as machine code. Creating one raises `UnsupportedError` with every reason."""

    def __init__(self, unit: CompilationUnit) -> None:
        self.unit = unit
        self.generation = 0
        """How many times it has been compiled. Data packed for an earlier one is out of date."""
        self.compile_seconds = 0.0
        self.is_cancelled = False
        self.seconds_by_callback = collections.defaultdict[int, float](float)
        """The time spent in each of the unit's callbacks, by its index."""
        self.unexpected_results = collections.deque[tuple[Callback, object]](
            maxlen=_MAX_UNEXPECTED_RESULTS
        )
        self.compile()

    def compile(self) -> None:
        """Bring the machine code up to date with the unit. Raises `UnsupportedError`."""
        from stgp.compiler.jit import load

        unit, started = self.unit, time.perf_counter()
        write_functions(unit, is_strict=False)
        try:
            self._code = load(unit.assembly(), unit.module.symbols, unit.is_optimised)
        except RuntimeError as error:
            raise CompilerFaultError(f"LLVM refused what stgp wrote: {error}") from error
        self._constants = pack_shared(unit, [(c.kinds, c.value) for c in unit.constants])
        self._contexts = threading.local()
        self.has_uncompiled_code = bool(unit.refusals(unit.exports.values()))
        self.generation += 1
        self.compile_seconds += time.perf_counter() - started

    @property
    def is_stale(self) -> bool:
        """Whether something that was compiled in, such as a global, has changed since."""
        return self.unit.watchlist.has_changed()

    @property
    def constants_address(self) -> int:
        """The value for `Word.CONSTANTS`. It changes each time that the unit is compiled."""
        return address_of(self._constants[0])

    @property
    def callback_seconds(self) -> float:
        return sum(self.seconds_by_callback.values())

    def slowest_callbacks(self, count: int = 3) -> list[str]:
        """Return the names of the functions called back that took the most time, slowest first."""
        callbacks, totals = list(self.unit.callbacks.values()), dict[str, float]()
        for index, seconds in list(self.seconds_by_callback.items()):
            name = callbacks[index].name
            totals[name] = totals.get(name, 0.0) + seconds
        return sorted(totals, key=totals.__getitem__, reverse=True)[:count]

    def address(self, name: str) -> int:
        return self._code.address(name)

    def widen(self, kinds: KindSet, values: Sequence[object], is_global: bool = False) -> None:
        """Compile again, so that some values fit. Raises `UnsupportedError`."""
        absorb(self.unit, kinds, values, is_global)
        self.compile()

    def pack(self, kinds: KindSet, values: Sequence[object]) -> Images:
        """Pack values for `load_image`, compiling again if they are of new kinds."""
        try:
            return pack_images(self.unit, kinds, values)
        except UnexpectedKindError:
            self.widen(kinds, values)
        return pack_images(self.unit, kinds, values)

    def recompile_for_unexpected(self) -> bool:
        """Compile again if callbacks returned new kinds of result, and return whether they did."""
        unexpected_results = list(self.unexpected_results)
        self.unexpected_results.clear()
        for callback, result in unexpected_results:
            absorb(self.unit, callback.result, [result])
        if unexpected_results:
            self.compile()
        return bool(unexpected_results)

    def call(self, name: str, *operands: int) -> tuple[int, int]:
        """Run an entry on this thread, without the GIL, and return a tag and bits.

        Heap memory that they point at is valid until this thread's next call.
        """
        if not hasattr(self._contexts, "own"):
            self._contexts.own = _Context(self)
        context: _Context = self._contexts.own
        return context.run(name, operands, self.constants_address)

    @contextlib.contextmanager
    def cancelling(self) -> Iterator[None]:
        """While inside, make the calls on other threads end with `KeyboardInterrupt`."""
        self.is_cancelled = True
        try:
            yield
        finally:
            self.is_cancelled = False

    def failure_reason(self, tag: int, bits: int) -> str:
        """Return the reason for a negative tag."""
        if tag == Failure.OUT_OF_MEMORY:
            return f"it allocates more than {MAX_HEAP_BYTES >> 20} MB"
        if tag == Failure.HANDED_BACK:
            return list(self.unit.reasons)[bits]
        return f"it raises {self.exception(tag).__name__}"

    def exception(self, tag: int) -> type[BaseException]:
        """Return the class of exception that has a tag."""
        return next(cls for cls, own in self.unit.exceptions.items() if own == tag)


def _thread_heap() -> mmap.mmap:
    """Return this thread's heap. The system supplies its pages only as they are touched."""
    if not hasattr(_heaps, "own"):
        try:
            _heaps.own = mmap.mmap(-1, MAX_HEAP_BYTES, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise UnsupportedError(f"there is no room for native code's heap ({error})") from None
    heap: mmap.mmap = _heaps.own
    return heap


class _Context:
    """One thread's words for one executable, and the Python side of its callbacks."""

    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self._words = (ctypes.c_int64 * (Word.OWN + OWN_WORDS))()
        self._entries: dict[str, Any] = {}
        self._server = CallbackServer(executable.unit, self._words, executable.unexpected_results)
        self._heap = np.frombuffer(_thread_heap(), np.uint8)
        self._words[Word.HEAP_START] = address_of(self._heap)
        self._words[Word.HEAP_END] = address_of(self._heap) + len(self._heap)

    def run(self, name: str, operands: Sequence[int], constants: int) -> tuple[int, int]:
        if name not in self._entries:
            # With `PYFUNCTYPE`, ctypes raises an exception that a callback has left pending.
            prototype = ctypes.PYFUNCTYPE(
                ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * len(operands)
            )
            self._entries[name] = prototype(self._executable.address(name))
        words, host, modes = self._words, self._serve, np.geterr()
        words[Word.HEAP_TOP] = words[Word.HEAP_START]
        words[Word.ITERATIONS_LEFT] = ITERATIONS_PER_POLL
        words[Word.DEPTH_LEFT] = min(int(sys.getrecursionlimit() * _DEPTH_SHARE), _MAX_DEPTH)
        words[Word.CONSTANTS], words[Word.HOST] = constants, id(host)
        words[Word.IGNORED_FLOAT_ERRORS] = _ignored_errors(**modes)
        self._server.start_call()
        return self._entries[name](words, *operands), words[Word.ARGUMENTS]

    def _serve(self) -> None:
        """Handle a request from native code.

        For a poll, just entering Python runs signal handlers.
        """
        executable, words = self._executable, self._words
        if executable.is_cancelled:
            raise KeyboardInterrupt
        if (request := words[Word.REQUEST]) != POLL_REQUEST:
            started = time.perf_counter()
            with np.errstate(**_error_modes(words[Word.IGNORED_FLOAT_ERRORS])):
                self._server.serve(request, words[Word.ARGUMENTS])
            executable.seconds_by_callback[request] += time.perf_counter() - started


@functools.cache
def _ignored_errors(**modes: str) -> int:
    return sum(error for error in FloatError if modes.get(str(error.name)) == "ignore")


@functools.cache
def _error_modes(ignored: int) -> dict[str, Any]:
    """Return the arguments of `np.errstate` for a callback: raise any error that is not ignored."""
    return {str(error.name): "ignore" if error & ignored else "raise" for error in FloatError}
