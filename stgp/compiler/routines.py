"""Routines: stgp's own loops over flat arrays, which run in Python or as machine code.

A routine takes numbers and the types in `buffers`, and returns an integer or `None`. It allocates
nothing, reads no global but numbers and functions, and masks any integer that could pass 64 bits.
Both ways of running it then give the same result, so timing decides only which is used.

The routines of one module are compiled together. Their assembly is cached, so a later process does
not import the compiler.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import json
import math
import os
import sys
import time
import typing
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stgp.compiler.buffers import in_python, to_word
from stgp.compiler.cache import cached, is_cached
from stgp.compiler.context import Word
from stgp.compiler.errors import UnsupportedError

if TYPE_CHECKING:
    from stgp.compiler.jit import MachineCode

_WORTH_LOADING, _WORTH_COMPILING = 0.02, 0.7
"""The seconds spent on routines in Python that justify loading cached code, and compiling."""
_SECONDS_PER_ITEM = 3e-7
"""Python's estimated time for each item of a routine's longest array."""

_Context = ctypes.c_int64 * Word.OWN
_BLANK_CONTEXT = _Context()
_BLANK_CONTEXT[Word.ITERATIONS_LEFT] = _BLANK_CONTEXT[Word.DEPTH_LEFT] = 1 << 62


class _Policy:
    """The process-wide state that decides whether routines run as machine code."""

    python_seconds = 0.0
    forced: bool | None = None


@contextlib.contextmanager
def running_natively(is_native: bool) -> Iterator[None]:
    """Force every routine to run as machine code, or in Python.

    This is for tests and benchmarks.
    """
    before, _Policy.forced = _Policy.forced, is_native
    try:
        yield
    finally:
        _Policy.forced = before


class Routine:
    """A decorator that makes a function a routine. Callers pass NumPy arrays for its buffers."""

    def __init__(self, function: Callable[..., int | None]) -> None:
        self.function = function
        self._module = _modules[function.__module__]
        self._module.routines.append(self)
        self._entry: Callable[..., int] | None = None

    @functools.cached_property
    def types(self) -> list[type]:
        hints = typing.get_type_hints(self.function)
        return [type_ for name, type_ in hints.items() if name != "return"]

    def __call__(self, *args: object, python_seconds: float = 0.0) -> int:
        """Run the routine, and return its result, or 0 for `None`.

        `python_seconds` estimates the time in Python, for when the arrays' sizes understate it.
        """
        if _Policy.forced is False or not (self._entry or self._load(args, python_seconds)):
            started = time.perf_counter()
            result = self.function(*map(in_python, self.types, args))
            _Policy.python_seconds += time.perf_counter() - started
            return result or 0
        assert self._entry is not None
        context = _Context.from_buffer_copy(_BLANK_CONTEXT)
        words = [convert(arg) for convert, arg in zip(self._converters, args, strict=True)]
        if (tag := self._entry(context, *words)) < 0:
            raise RuntimeError(f"The routine {self.function.__name__} failed with the tag {tag}.")
        return int(context[Word.ARGUMENTS])

    def _load(self, args: Sequence[object], python_seconds: float) -> bool:
        """Load the machine code if that is now worth its cost, and return whether it was loaded."""
        items = max((arg.size for arg in args if isinstance(arg, np.ndarray)), default=0)
        seconds = _Policy.python_seconds + max(items * _SECONDS_PER_ITEM, python_seconds)
        if not _Policy.forced and not self._module.is_worth_loading(seconds):
            return False
        try:
            address = self._module.code.address(self.function.__name__)
        except UnsupportedError:  # As when stgp is installed without its source.
            if _Policy.forced:
                raise
            self._module.threshold = math.inf
            return False
        self._converters = list(map(to_word, self.types))
        words = [ctypes.c_int64] * len(self.types)
        # With `PYFUNCTYPE`, ctypes raises an exception that a `Host` has left pending.
        self._entry = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *words)(address)
        return True


class _RoutineModule:
    """The routines of one Python module, which are compiled and cached together."""

    def __init__(self) -> None:
        self.routines: list[Routine] = []

    def is_worth_loading(self, seconds: float) -> bool:
        is_llvm_loaded = "llvmlite.binding" in sys.modules
        return (is_llvm_loaded or seconds >= _WORTH_LOADING) and seconds >= self.threshold

    @functools.cached_property
    def threshold(self) -> float:
        """The seconds in Python after which to use machine code. It is 0 if that is cached."""
        return 0.0 if is_cached(self._key) else _WORTH_COMPILING

    @property
    def _key(self) -> str:
        return f"{self.routines[0].function.__module__}\n{sys.version}\n{_source_stamps()}"

    @functools.cached_property
    def code(self) -> MachineCode:
        from stgp.compiler.jit import load_with_named_symbols

        return load_with_named_symbols(*json.loads(cached(self._key, self._assembly_as_json)))

    def _assembly_as_json(self) -> bytes:
        from stgp.compiler.buffer_forms import assembly_of

        entries = {each.function.__name__: (each.function, each.types) for each in self.routines}
        return json.dumps(assembly_of(entries)).encode()


_modules = collections.defaultdict[str, _RoutineModule](_RoutineModule)


@functools.cache
def _source_stamps() -> str:
    """Return the path, size and time of each of stgp's files, as part of the cache's key."""
    stamps = []
    for folder, subfolders, names in os.walk(Path(__file__).parents[1]):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(names):
            status = os.stat(path := f"{folder}/{name}")
            stamps.append(f"{path} {status.st_size} {status.st_mtime_ns}")
    return "\n".join(stamps)
