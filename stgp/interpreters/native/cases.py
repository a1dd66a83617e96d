"""The kernel that runs programs on cases and computes their errors."""

from __future__ import annotations

import fractions
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from stgp.compiler.absorbing import absorb
from stgp.compiler.addresses import address_of
from stgp.compiler.code import Code
from stgp.compiler.context import Failure, Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import add_entry, reset_heap
from stgp.compiler.flow import branch, by_kind, catch, repeat
from stgp.compiler.images import load_image
from stgp.compiler.ir import WORD
from stgp.compiler.iteration import unpack
from stgp.compiler.kinds import Identity, KindSet
from stgp.compiler.memory import boxed, lift
from stgp.compiler.numbers import INFINITY, as_double, is_non_finite
from stgp.compiler.operators import identical
from stgp.compiler.packing import IMAGE_BYTES, Images
from stgp.compiler.scalars import is_number
from stgp.compiler.unit import Function
from stgp.compiler.values import REFUSED, Tagged, Value
from stgp.interpreters.caches import Recent
from stgp.interpreters.cases import Case, Outcomes, Status, TableCases
from stgp.interpreters.isolation.copying import LinkedCopier
from stgp.interpreters.isolation.graph_copy import Links
from stgp.interpreters.native.kernel import Kernel
from stgp.interpreters.native.layout import KernelWord
from stgp.interpreters.native.lowering import TREE_BYTES
from stgp.interpreters.native.programs import halted_or_faulted
from stgp.interpreters.native.state_tables import pack_table
from stgp.interpreters.runners import Job, Stream
from stgp.interpreters.threads import Threads
from stgp.population.forest import Forest
from stgp.types.markers import State


def _case_tuples(cases: Sequence[Case]) -> list[tuple[object, ...]]:
    """Each case's arguments and expected result. For a `StateTable`, only the first case's."""
    return [
        (*_arguments(case), case.expected)
        for case in (cases[:1] if isinstance(cases, TableCases) else cases)
    ]


def _arguments(case: Case) -> tuple[object, ...]:
    """A copy of a case's arguments to pack. Raises `UnsupportedError` for links it cannot keep.

    Closures are not copied, because native code treats their variables as read-only globals.
    """
    if not isinstance(case.copy_args, LinkedCopier):
        return case.copy_args()
    links = case.copy_args.links
    if links.has_closures_on_self or links.has_weak_or_dict_views:
        raise UnsupportedError("a case holds a closure, a method or a reference to its own parts")
    if any(len({view.array.dtype for view in block.views}) > 1 for block in links.blocks):
        raise UnsupportedError("a case holds views of one array that differ in dtype")
    return LinkedCopier(case.args, Links(links.blocks))()


class CaseKernel(Kernel):
    """A kernel for the kinds of value in `cases`. It compiles again if later cases have others."""

    def __init__(self, job: Job, cases: Sequence[Case]) -> None:
        self._task, self._is_random = job.task, job.is_random
        self._arity = len(cases[0].args)
        self._case_kinds, self._first_cases = KindSet(), cases
        self._packed_cases = Recent[Images]()
        """A search may alternate between its cases, a sample of them, and validation cases."""
        super().__init__([(job.grammar, job.convention)])

    def add_entries(self) -> None:
        absorb(self.unit, self._case_kinds, _case_tuples(self._first_cases))
        if self._is_random:
            self.absorb_rng()
        self._case = self.unit.new_function(self._define_case)
        add_entry(self.unit, "run", 10, self._write_run)

    def run(
        self, forest: Forest, cases: Sequence[Case], stream: Stream, threads: Threads
    ) -> tuple[Outcomes, Mapping[str, int]]:
        """The outcomes, with handed-back pairs left `UNDECIDED`, and a count of those by reason."""
        with self.lock:
            generation = None
            while generation != self.executable.generation:  # Packing may compile again.
                generation = self.executable.generation
                rngs = self.pack_rngs(stream) if self._is_random else self.pack_rngs()
                images, trees = self._pack(cases), self.lower([forest])
            outcomes = Outcomes.undecided(len(forest), len(cases))
            failures = np.empty(outcomes.status.shape, np.int64)
            arrays = (
                trees.table,
                images.table,
                rngs.table,
                outcomes.errors,
                outcomes.steps,
                outcomes.status,
                failures,
            )
            addresses = [address_of(array) for array in arrays]
            # One generator serves all of a program's cases, so one thread must run them all.
            size = len(cases) if self._is_random else 1

            def run(first: int, last: int) -> None:
                self.executable.call("run", *addresses, len(cases), first * size, last * size)

            threads.share(outcomes.status.size // size, run, self.executable.cancelling)
            if outcomes.is_settled:
                return outcomes, {}
            undecided = outcomes.status == Status.UNDECIDED
            pairs = zip(
                failures[undecided].tolist(), outcomes.steps[undecided].tolist(), strict=True
            )
            return outcomes, self.reasons(list(pairs))

    def _pack(self, cases: Sequence[Case]) -> Images:
        executable = self.executable
        if images := self._packed_cases.find((Identity(cases), executable.generation)):
            return self._packed_cases.put((Identity(cases), executable.generation), images)
        if isinstance(cases, TableCases):
            if isinstance(cases[0].copy_args, LinkedCopier):
                raise UnsupportedError("the template of a StateTable holds views or closures")
            images = pack_table(executable, self._case_kinds, cases.table)
        else:
            images = executable.pack(self._case_kinds, _case_tuples(cases))
        return self._packed_cases.put((Identity(cases), executable.generation), images)

    def _write_run(
        self,
        code: Code,
        trees: str,
        images: str,
        rng: str,
        errors: str,
        steps: str,
        statuses: str,
        failures: str,
        width: str,
        first: str,
        last: str,
    ) -> None:
        """Write the loop over pairs `first` to `last`. Pair `n` is program `n // width` on a case.

        The case is number `n % width`. If a pair is handed back, the failure's tag is stored in
        `failures` and its bits in `steps`.
        """
        self.programs.reserve_inputs(code)
        heap_floor = code.stack_words(1)
        code.store(code.word(Word.HEAP_START), heap_floor)

        def start_stream() -> None:
            reset_heap(code)
            self.load_rng(code, rng)
            code.store(code.word(Word.HEAP_TOP), heap_floor)

        def run_pair(index: str) -> None:
            pair = code.op("add", first, index)
            row, column = code.op("udiv", pair, width), code.op("urem", pair, width)
            self.programs.select(code, code.op("add", trees, code.op("mul", row, TREE_BYTES)))
            if self._is_random:
                branch(code, code.op("icmp eq", column, 0), start_stream, lambda: None)
            reset_heap(code, code.load(heap_floor))
            image = code.op("add", images, code.op("mul", column, IMAGE_BYTES))
            tag, bits = code.call_unchecked(self._case, [image])
            code.fail_if(code.op("icmp eq", tag, Failure.INTERRUPTED.value), Failure.INTERRUPTED)
            offset = code.op("mul", pair, WORD)

            def note_failure() -> None:
                code.store(tag, failures, offset)
                code.store(bits, steps, offset)

            def note_outcome() -> None:
                code.store(bits, errors, offset)
                code.store(code.word(self.nodes.words.steps_used), steps, offset)
                code.store(
                    code.let(f"trunc i64 {code.word(KernelWord.STATUS)} to i8"),
                    statuses,
                    pair,
                    type_="i8",
                )

            branch(code, code.op("icmp slt", tag, 0), note_failure, note_outcome, is_rare=True)
            code.count_iterations(code.op("add", code.word(self.nodes.words.steps_used), 1))

        repeat(code, code.op("sub", last, first), run_pair)

    def _define_case(self, function: Function) -> str:
        """Define the function that takes a packed case, sets the status and returns the error."""
        code = Code(self.unit, function)
        code.set_word(KernelWord.STATUS, Status.FINISHED.value)
        with code.noting_refusals():
            case = load_image(code, "%p0", self._case_kinds)
            *args, expected = unpack(code, case, self._arity + 1).fields
            try:
                output = catch(
                    code,
                    lambda: self._play(code, args),
                    functools.partial(self._handle_exception, code),
                )
            # Go on, to report what does not compile in `error` too.
            except UnsupportedError as error:
                code.refuse(error)
                output = REFUSED
            code.return_value(
                boxed(code, self._judge(code, args if self._task.on_state else [output, expected]))
            )
        return code.define(1, "noinline")  # LLVM would optimise it again in each caller.

    def _play(self, code: Code, args: Sequence[Value]) -> Value:
        """The native form of `Task.call`."""
        task = self._task
        if task.run is None:
            output = self.programs.run(code, args)
            return code.none if task.on_state else output
        keywords = {"rng": self.nodes.read_rng(code)} if task.random else {}
        result = code.call(lift(code, task.run), self.programs.value, *args, **keywords)

        def check(one: Value) -> None:
            if issubclass(one.cls, State):
                code.hand_back_if(
                    code.negate(identical(code, one, args[0])), "`run` gives a new state"
                )

        by_kind(code, result, check)
        return code.none if task.on_state else result

    def _handle_exception(self, code: Code, error: Tagged) -> Value:
        """Set the status, and finish with an infinite error unless a state has halted."""
        is_halt = halted_or_faulted(code, error)
        code.set_word(
            KernelWord.STATUS, code.select(is_halt, Status.HALTED.value, Status.FAULTED.value)
        )
        is_invalid = code.negate(is_halt) if self._task.on_state else "true"
        code.when(is_invalid, lambda: code.return_value(code.literal(math.inf)))
        return code.none

    def _judge(self, code: Code, args: Sequence[Value]) -> Value:
        """The native form of `CaseTask.error_of`."""

        def as_error(one: Value) -> Value:
            if one.cls is fractions.Fraction:
                one = code.call(float, one)
            if not is_number(one.cls):
                code.type_error("gets something other than a number from `error`")
            error = as_double(code, one)
            return code.from_double(
                code.select(is_non_finite(code, error), INFINITY, error, "double")
            )

        def overflowed(error: Tagged) -> Value:
            is_bug = code.negate(code.is_exception(error.tag, (OverflowError,)))
            code.when(is_bug, lambda: code.throw(error.tag, error.bits))
            return code.literal(math.inf)

        function = lift(code, self._task.error)
        return catch(code, lambda: by_kind(code, code.call(function, *args), as_error), overflowed)
