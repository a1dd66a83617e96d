"""Deciding when the programs of one set get a native entry."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.routing import compiling_seconds

if TYPE_CHECKING:
    from stgp.grammar.grammar import Grammar
    from stgp.interpreters.convention import Convention
    from stgp.interpreters.entry.kernel import EntryKernel


class EntryRouter:
    """Compiles a set's entry once its programs have spent long enough in Python to repay that."""

    def __init__(self, convention: Convention) -> None:
        self.python_seconds = 0.0
        """The time that calls have spent in Python since the entry was last found stale."""
        self.refusal: str | None = None
        """Why the set can have no entry, once that is known."""
        self._convention = convention
        self._make_kernel: Callable[[], EntryKernel] | None = None
        self._seconds_to_compile = math.inf
        self._kernel: EntryKernel | None = None
        self._kernels: list[EntryKernel] = []
        """Every kernel so far, kept alive because older programs still point to stale ones."""
        self._compiling = threading.Lock()

    def admits(
        self, grammar: Grammar, make_kernel: Callable[[Grammar, Convention], EntryKernel]
    ) -> bool:
        """Whether the set has an entry or may yet get one. The first call fixes the grammar."""
        if self._make_kernel is None:
            self._make_kernel = functools.partial(make_kernel, grammar, self._convention)
            self._seconds_to_compile = compiling_seconds(grammar)
            if not self._convention.is_scalar:
                self.refusal = "it has a state, or a parameter or result that is not a number"
            elif any(primitive.signature.takes_rng for primitive in grammar.vocabulary.primitives):
                self.refusal = "a primitive takes `rng`"
        return self.refusal is None

    def kernel(self) -> EntryKernel | None:
        """The current kernel, compiled now if that is due, or `None` if there is none."""
        if (kernel := self._kernel) is not None and kernel.is_stale:
            # Double the threshold, so that globals that keep changing cause few compilations.
            self._kernel, self.python_seconds = None, 0.0
            self._seconds_to_compile *= 2
        if self._kernel is None and self.python_seconds >= self._seconds_to_compile:
            self.compile()
        return self._kernel

    def compile(self) -> None:
        """Compile the entry now, if that is possible. Meanwhile other threads go on in Python."""
        if not self._compiling.acquire(blocking=False):
            return
        try:
            if self._kernel is None and self._make_kernel is not None and self.refusal is None:
                self._kernels.append(kernel := self._make_kernel())
                self._kernel = kernel
        except UnsupportedError as error:
            self.refusal = str(error)
        finally:
            self._compiling.release()
