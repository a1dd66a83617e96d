"""The base class of the kernels for cases, `fitness=` functions, enumeration and the entry."""

from __future__ import annotations

import abc
import collections
import functools
import threading
from collections.abc import Mapping, Sequence

import numpy as np

from stgp.compiler.absorbing import absorb
from stgp.compiler.code import Code
from stgp.compiler.context import WRITES_GLOBAL
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import Executable, new_unit
from stgp.compiler.images import load_image
from stgp.compiler.kinds import KindSet
from stgp.compiler.packing import Images
from stgp.compiler.watching import Watchlist
from stgp.grammar.grammar import Grammar
from stgp.interpreters.caches import GlobalArrays, global_arrays
from stgp.interpreters.convention import Convention
from stgp.interpreters.native.layout import KernelWord, ProgramWords
from stgp.interpreters.native.lowering import LinkedTrees, Lowering
from stgp.interpreters.native.nodes import Nodes
from stgp.interpreters.native.programs import Programs
from stgp.interpreters.routing import RefusedKernelError
from stgp.population.forest import Forest


class Kernel(abc.ABC):
    """One or more sets, compiled with the code that runs their programs.

    `all_programs` has an item for each set, and `programs` and `nodes` are those of the first.
    Raises `UnsupportedError`.
    """

    def __init__(self, sets: Sequence[tuple[Grammar, Convention]]) -> None:
        self.unit, rng = new_unit(), KindSet()
        self.all_programs = [
            Programs(Nodes(self.unit, grammar, ProgramWords.of(number), rng), convention)
            for number, (grammar, convention) in enumerate(sets)
        ]
        self.programs, self.nodes = self.all_programs[0], self.all_programs[0].nodes
        self._lowerings = [Lowering(each.nodes, each.convention) for each in self.all_programs]
        # A noisy run scores its best programs on the same few streams in every generation.
        self._packed_rngs = functools.lru_cache(maxsize=32)(self._pack_rngs)
        self._global_arrays: tuple[int, GlobalArrays] = 0, ()
        self.lock = threading.Lock()
        """Held while a batch runs, because a batch may compile the kernel again."""
        try:
            self.add_entries()
            self.executable = Executable(self.unit)
        except UnsupportedError as error:
            if type(error) is not UnsupportedError:
                raise
            refusal = RefusedKernelError(*error.args)
            refusal.watchlist = self.unit.watchlist
            raise refusal from None

    @abc.abstractmethod
    def add_entries(self) -> None:
        """Add the functions that Python calls, and absorb the data that it will pass to them."""

    @property
    def is_stale(self) -> bool:
        """Whether something that was compiled in, such as a global, has changed since."""
        return self.executable.is_stale

    @property
    def watchlist(self) -> Watchlist:
        """Everything that was compiled in."""
        return self.unit.watchlist

    @property
    def has_callbacks(self) -> bool:
        """Whether its code calls some library function in Python as a matter of course."""
        return not all(callback.is_fallback for callback in self.unit.callbacks.values())

    @property
    def has_uncompiled_code(self) -> bool:
        """Whether some branch has no native form, and hands back the cases that reach it."""
        return self.executable.has_uncompiled_code

    def slowest_callbacks(self) -> list[str]:
        """The names of the few functions that it has spent most time calling in Python."""
        return self.executable.slowest_callbacks()

    @property
    def callback_seconds(self) -> float:
        """The time that its code has spent calling back into Python."""
        return self.executable.callback_seconds

    @property
    def compile_seconds(self) -> float:
        """The time that it has spent compiling, which a batch may do again."""
        return self.executable.compile_seconds

    @property
    def global_arrays(self) -> GlobalArrays:
        """The arrays whose items it reads in place."""
        if self._global_arrays[0] != self.executable.generation:
            self._global_arrays = self.executable.generation, global_arrays(self.unit)
        return self._global_arrays[1]

    def recompile_for_unexpected(self) -> bool:
        """Compile again if callbacks returned new kinds of result, and return whether they did."""
        with self.lock:
            return self.executable.recompile_for_unexpected()

    def absorb_rng(self) -> None:
        """Let the kernel's code take NumPy generators."""
        absorb(self.unit, self.nodes.rng, [np.random.default_rng(0)])

    def load_rng(self, code: Code, row: str) -> None:
        """Give the program a new copy of a generator. `row` is the address of its packed image."""
        code.set_word(KernelWord.RNG, load_image(code, row, self.nodes.rng).bits)

    def pack_rngs(self, *seeds: tuple[int, ...]) -> Images:
        """A packed generator for each seed."""
        return self._packed_rngs(seeds, self.executable.generation)

    def _pack_rngs(self, seeds: Sequence[tuple[int, ...]], generation: int) -> Images:
        """`generation` is only part of the cache's key: images are valid for one compilation."""
        return self.executable.pack(self.nodes.rng, [np.random.default_rng(seed) for seed in seeds])

    def lower(self, forests: Sequence[Forest]) -> LinkedTrees:
        """Encode and link a forest for each set. New kinds of value make it compile again."""
        if self.executable.unexpected_results:
            self.executable.recompile_for_unexpected()
        executable, pairs = self.executable, list(zip(self._lowerings, forests, strict=True))
        while True:
            generation = executable.generation
            parts = [lowering.lower(executable, forest) for lowering, forest in pairs]
            if len(parts) == 1:
                return parts[0]
            if generation == executable.generation:  # Otherwise some are linked to the old code.
                return LinkedTrees(np.hstack([part.table for part in parts]), parts)

    def reasons(self, failures: Sequence[tuple[int, int]]) -> Mapping[str, int]:
        """Count handed-back cases by reason, given each one's failure tag and bits.

        Raises `UnsupportedError` if one tried to change a global, which invalidates the others too.
        """
        if not failures:
            return {}
        counts = collections.Counter[str]()
        for failure, count in collections.Counter(failures).items():
            counts[self.executable.failure_reason(*failure)] += count
        if writes := [reason for reason in counts if reason.startswith(WRITES_GLOBAL)]:
            raise UnsupportedError(*writes)
        return counts
