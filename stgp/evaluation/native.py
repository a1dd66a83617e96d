"""The kernel that runs a `fitness=` function."""

from __future__ import annotations

import collections
import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from stgp.compiler.addresses import address_of
from stgp.compiler.code import Code
from stgp.compiler.context import Failure
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import add_entry, load_image
from stgp.compiler.flow import branch, catch
from stgp.compiler.forms import form_of
from stgp.compiler.kinds import Sentinel
from stgp.compiler.memory import lift
from stgp.compiler.packing import IMAGE_BYTES, Packer
from stgp.compiler.unpacking import Unpacker
from stgp.compiler.values import Tagged, Value
from stgp.errors import StgpError
from stgp.evaluation.score import HALTED, NO_SCORE, Score
from stgp.interpreters.native.kernel import Kernel
from stgp.interpreters.native.programs import halted_or_faulted
from stgp.interpreters.runners import Stream
from stgp.interpreters.threads import Threads
from stgp.primitive_set import PrimitiveSet
from stgp.trees.expr import Expr

_INVALID = Sentinel("invalid")
_HALTED = Sentinel("halted")
"""These stand for the scores of a program that faulted, and of one that met its step limit."""


class _ScoreArguments:
    """What native code has in place of a `Score`. Python checks and converts it."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


@form_of(Score)
def _make_score(
    value: Any, cases: Any = None, objectives: Any = None, invalid: Any = 0, halted: Any = 0
) -> Any:
    listed = None if objectives is None else list(objectives)
    return _ScoreArguments((value, copy.deepcopy(cases), listed, invalid, halted))


class FitnessKernel(Kernel):
    """`keywords` are passed to the function as they are, except that `rng` is made anew.

    `writers` name the primitives that may change an argument. Python calls their programs on
    copies and native code does not, so it gives up if it does change a value of such a type.
    """

    def __init__(
        self,
        primitives: PrimitiveSet[Any, Any],
        fitness: Callable[..., object],
        keywords: Mapping[str, object],
        writers: Collection[str],
    ) -> None:
        self._fitness, self._keywords = fitness, keywords
        self._writers, self._params = list(writers), primitives.convention.signature.params
        self._is_random = primitives.is_random or "rng" in keywords
        super().__init__(primitives.grammar, primitives.convention)

    def add_entries(self) -> None:
        if self._is_random:
            self.absorb_rng()
        self._result = add_entry(self.unit, "score", 2, self._write_score).result

    def _write_score(self, code: Code, tree: str, rngs: str) -> Value:
        self.programs.reserve_inputs(code)
        self.programs.select(code, tree)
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

        function = lift(code, self._fitness)
        return catch(code, lambda: code.call(function, self.programs.value, **keywords), fail)

    def run(
        self, exprs: Sequence[Expr[object]], streams: tuple[Stream, Stream], threads: Threads
    ) -> tuple[list[Score | None], collections.Counter[str]]:
        """`streams` are the program's and the function's. What is handed back has no score."""
        with self.batch():
            executable, trees = self.executable, self.lower(exprs)
            given = (self.nodes.results(param.type) for param in self._params)
            if self._writers and any(map(Packer(self.unit).may_change, given)):
                raise UnsupportedError(f"`{self._writers[0]}` may change an argument")
            rngs = self.pack_rngs(*streams[: 2 * self._is_random])
            rows, generators = address_of(trees.table), address_of(rngs.table)
            scores: list[Score | None] = [None] * len(exprs)
            failures: list[tuple[int, int]] = []
            not_a_score = Failure.HANDED_BACK.value, self.unit.reason("it gives no valid score")

            def run(first: int, last: int) -> None:
                for index in range(first, last):
                    tag, bits = executable.call(
                        "score", rows + index * trees.table.strides[0], generators
                    )
                    scores[index] = self._unpack(tag, bits) if tag >= 0 else None
                    if scores[index] is None:
                        failures.append((tag, bits) if tag < 0 else not_a_score)

            threads.share(len(exprs), run, executable.cancelling)
            return scores, self.reasons(failures)

    def _unpack(self, tag: int, bits: int) -> Score | None:
        try:
            given: Any = Unpacker(self.unit).unpack(self._result, tag, bits)
            if isinstance(given, _ScoreArguments):
                return Score(*given.arguments)
            if given is _INVALID or given is _HALTED:
                return NO_SCORE if given is _INVALID else HALTED
            return given if isinstance(given, Score) else Score(given)
        except (UnsupportedError, StgpError):
            return None
