"""The kernel that runs a `fitness=` function, and the programs that it calls, as machine code."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.addresses import address_of
from stgp.compiler.buffer_forms import from_word
from stgp.compiler.buffers import Floats
from stgp.compiler.code import Code
from stgp.compiler.context import Failure
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import add_entry, reset_heap
from stgp.compiler.flow import branch, by_kind, catch, repeat
from stgp.compiler.images import load_image
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Sentinel
from stgp.compiler.memory import boxed, lift
from stgp.compiler.numbers import as_double, bits_of, is_non_finite
from stgp.compiler.packing import IMAGE_BYTES, Packer
from stgp.compiler.scalars import encode, is_float, is_number
from stgp.compiler.unit import Function
from stgp.compiler.unpacking import Unpacker
from stgp.compiler.values import Tagged, Value, of_kinds
from stgp.errors import StgpError
from stgp.evaluation.native_scores import ScoreArguments, read_score, width_for, write_score
from stgp.evaluation.score import Score
from stgp.evaluation.score_arrays import ScoreArrays
from stgp.interpreters.isolation.writes import described_write
from stgp.interpreters.native.kernel import Kernel
from stgp.interpreters.native.lowering import TREE_BYTES
from stgp.interpreters.native.programs import halted_or_faulted
from stgp.interpreters.runners import Stream
from stgp.interpreters.threads import Threads
from stgp.population.individuals import Individuals
from stgp.population.symbols import MAX_EXACT_INTEGER
from stgp.representation import Representation

_FLOAT, _INTEGER, _IN_A_ROW = range(3)
"""How a result was written: as a float or an integer in `totals`, or as a row of `rows`."""
_MAX_ROW_FLOATS = 1 << 23
"""If a batch would need more room than this for its rows, its scores are unpacked one by one."""

_INVALID = Sentinel("invalid")
_HALTED = Sentinel("halted")
"""These stand for the scores of a program that faulted, and of one that met its step limit."""


class NativeScores(NamedTuple):
    """The results of a native batch.

    Attributes:
        arrays: The scores that are plain numbers. Its rows at the keys of `others` are not set.
        others: The other scores, by index. It is `None` for a program that was handed back to
            Python.
    """

    arrays: ScoreArrays
    others: dict[int, Score | None]


class FitnessKernel(Kernel):
    """A fitness function, compiled with the sets of its programs.

    `keywords` are passed to the function unchanged, except that each call gets a fresh `rng`.

    `writers` names, for each set, the primitives that may change an argument. Python calls such
    programs on copies of their arguments. Native code makes no copies, so it refuses the problem if
    an argument is mutable.
    """

    def __init__(
        self,
        primitives: Representation[Any],
        fitness: Callable[..., object],
        keywords: Mapping[str, object],
        writers: Sequence[Collection[str]],
    ) -> None:
        self._fitness, self._keywords, self._writers = fitness, keywords, writers
        self._is_random = primitives.is_random or "rng" in keywords
        self._row_width = 0
        """The number of floats that the widest score so far needed."""
        super().__init__([(each.grammar, each.convention) for each in primitives.sets])

    def add_entries(self) -> None:
        if self._is_random:
            self.absorb_rng()
        self._score = self.unit.new_function(self._define_score)
        add_entry(self.unit, "score", 9, self._write_loop)

    def _write_loop(
        self,
        code: Code,
        trees: str,
        rngs: str,
        totals: str,
        encodings: str,
        rows: str,
        width: str,
        result: str,
        first: str,
        last: str,
    ) -> Value:
        """Emit the entry point, which scores the programs from `first` up to `last`.

        A number goes to `totals`, and a tuple or a `Score` to `rows`, each of which has `width`
        floats. `encodings` records which. The loop stops at a result that neither can hold, and
        returns its index. That result's tag and bits go to `result`, and its data stays on the heap
        for Python to unpack.
        """

        def score_one(offset: str) -> None:
            index = code.op("add", first, offset)
            reset_heap(code)
            tree = code.op("add", trees, code.op("mul", index, TREE_BYTES * len(self.all_programs)))
            tag, bits = code.call_unchecked(self._score, [tree, rngs])
            code.fail_if(code.op("icmp eq", tag, Failure.INTERRUPTED.value), Failure.INTERRUPTED)

            def stop() -> None:
                code.store(tag, result)
                code.store(bits, result, WORD)
                code.return_value(code.integer(index))

            def write_result(one: Value) -> None:
                if one.cls is ScoreArguments or one.cls is tuple:
                    start = code.op("add", rows, code.op("mul", code.op("mul", index, width), WORD))
                    args = one, from_word(code, Floats, start), code.integer(width)
                    code.when(code.op("icmp eq", bits_of(code.call(write_score, *args)), 0), stop)
                    code.store(_IN_A_ROW, encodings, index, type_="i8")
                    return
                row = code.op("add", totals, code.op("mul", index, 3 * WORD))
                words, is_integer = _as_totals(code, one, stop)
                for position, word in enumerate(words):
                    code.store(word, row, WORD * position)
                code.store(_INTEGER if is_integer else _FLOAT, encodings, index, type_="i8")

            kinds = self.unit.read(self._score.result)
            code.when(code.op("icmp slt", tag, 0) if kinds else "true", stop)
            by_kind(code, of_kinds(kinds, tag, bits), write_result)
            for programs in self.all_programs:
                code.count_iterations(code.op("add", code.word(programs.words.steps_used), 1))

        repeat(code, code.op("sub", last, first), score_one)
        return code.integer(last)

    def _define_score(self, function: Function) -> str:
        code = Code(self.unit, function)
        with code.noting_refusals():
            code.return_value(boxed(code, self._write_score(code, "%p0", "%p1")))
        return code.define(2)

    def _write_score(self, code: Code, tree: str, rngs: str) -> Value:
        """Emit one call of the fitness function, which catches a program's faults and halts."""
        for number, programs in enumerate(self.all_programs):
            programs.reserve_inputs(code)
            programs.select(code, code.op("add", tree, TREE_BYTES * number))
        keywords = {name: lift(code, value) for name, value in self._keywords.items()}
        if self._is_random:
            self.load_rng(code, rngs)
        if "rng" in keywords:
            keywords["rng"] = load_image(code, code.op("add", rngs, IMAGE_BYTES), self.nodes.rng)

        def fail(error: Tagged) -> Value:
            is_halt = halted_or_faulted(code, error)
            return branch(
                code, is_halt, lambda: code.static(_HALTED), lambda: code.static(_INVALID)
            )

        function, args = lift(code, self._fitness), [each.value for each in self.all_programs]
        return catch(code, lambda: code.call(function, *args, **keywords), fail)

    def run(
        self, individuals: Individuals, streams: tuple[Stream, Stream], threads: Threads
    ) -> tuple[NativeScores, Mapping[str, int]]:
        """Score a batch, and count the reasons why programs were handed back.

        `streams` seed the programs' `rng` and the fitness function's.
        """
        with self.lock:
            executable, trees = self.executable, self.lower(individuals.forests)
            self._refuse_writers()
            rngs = self.pack_rngs(*streams[: 2 * self._is_random])
            count = len(individuals)
            totals, encodings = np.empty((count, 3)), np.zeros(count, np.int8)
            width = self._row_width if count * self._row_width <= _MAX_ROW_FLOATS else 0
            rows = np.empty((count, width))
            given: list[NDArray[Any]] = [trees.table, rngs.table, totals, encodings, rows]
            addresses = [*map(address_of, given), width]
            others: dict[int, Score | None] = {}
            failures: list[tuple[int, int]] = []

            def run(first: int, last: int) -> None:
                result = np.empty(2, np.int64)
                operands = *addresses, address_of(result)
                while first < last:
                    _, first = executable.call("score", *operands, first, last)
                    if first < last:
                        others[first] = self._unpack(int(result[0]), int(result[1]), failures)
                        first += 1

            threads.share(len(individuals), run, executable.cancelling)
            self._row_width = max([self._row_width, *map(width_for, filter(None, others.values()))])
            for index in np.flatnonzero(encodings == _IN_A_ROW).tolist() if width else ():
                others[index] = read_score(rows[index])
            integers = encodings == _INTEGER
            arrays = ScoreArrays(totals, None, 0, integers if np.count_nonzero(integers) else None)
            return NativeScores(arrays, others), self.reasons(failures)

    def _refuse_writers(self) -> None:
        for programs, writers in zip(self.all_programs, self._writers, strict=True):
            given = (programs.nodes.results(p.type) for p in programs.convention.signature.params)
            if writers and any(map(Packer(self.unit).may_change, given)):
                primitives = programs.nodes.grammar.vocabulary.primitives
                raise UnsupportedError(
                    *(described_write(p) for p in primitives if p.name in writers)
                )

    def _unpack(self, tag: int, bits: int, failures: list[tuple[int, int]]) -> Score | None:
        """Read a score from the heap. If there is none, add the reason to `failures`."""
        if tag < 0:
            failures.append((tag, bits))
            return None
        try:
            given: Any = Unpacker(self.unit).unpack(self._score.result, tag, bits)
            if isinstance(given, ScoreArguments):
                return Score(*given.arguments)
            return given if isinstance(given, Score) else Score(given)
        except (UnsupportedError, StgpError):
            reason = self.unit.reason("it gives no valid score")
            failures.append((Failure.HANDED_BACK.value, reason))
            return None


def _as_totals(code: Code, one: Value, stop: Callable[[], None]) -> tuple[list[str | int], bool]:
    """Emit the row of `ScoreArrays.totals` for a result, and say whether it is an integer.

    The emitted code calls `stop` if the result is not a number that a float holds exactly.
    """
    nan, one_case = encode(math.nan), encode(1.0)
    if one.known is _INVALID or one.known is _HALTED:
        return [nan, one_case, one_case if one.known is _HALTED else 0], False
    is_plain = one.family.layout == "scalar" and is_number(one.cls)
    code.when("false" if is_plain else "true", stop)
    bits = bits_of(one)
    if is_float(one.cls):
        is_invalid = is_non_finite(code, as_double(code, one))
        return [code.select(is_invalid, nan, bits), code.select(is_invalid, one_case, 0), 0], False
    shifted = code.op("add", bits, MAX_EXACT_INTEGER)
    code.when(code.op("icmp ugt", shifted, 2 * MAX_EXACT_INTEGER), stop)
    return [code.from_double(code.let(f"sitofp i64 {bits} to double")).bits, 0, 0], True
