"""The machine code that evaluates candidates, with the nodes of the `native` interpreter.

No value is kept between batches. On each row, the kernel runs the tree of each distinct operand
once. Then for each candidate it puts the operands' values in a *stub*, which is the candidate's
call over constants, runs that, and takes the key of the result.
"""

from __future__ import annotations

import enum
import functools
import inspect
import itertools
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from stgp.compiler.absorbing import absorb, array_data
from stgp.compiler.addresses import address_of
from stgp.compiler.code import Code
from stgp.compiler.context import FIRST_EXCEPTION, Failure, Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import add_entry, reset_heap
from stgp.compiler.flow import branch, repeat, switch_on
from stgp.compiler.inference import GLOBAL
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import ITEM, KindSet
from stgp.compiler.memory import boxed
from stgp.compiler.packing import UnexpectedKindError, Words, pack_shared
from stgp.compiler.unit import CompilationUnit, Function
from stgp.compiler.values import Tagged, Value, of_kinds
from stgp.enumeration.keys import (
    ABANDONED_KEY,
    DROPPED_KEY,
    FAULT_KEY,
    UNDECIDED_KEY,
    TooLongError,
)
from stgp.enumeration.native_keys import write_key
from stgp.enumeration.table import BehaviourTable
from stgp.interpreters.convention import Convention
from stgp.interpreters.native.kernel import Kernel
from stgp.interpreters.native.layout import (
    NODE,
    Field,
    Opcode,
    first_child,
    node_count,
    read,
    write,
)
from stgp.interpreters.native.lowering import TREE_BYTES
from stgp.interpreters.semantics import Halt
from stgp.population.forest import Forest
from stgp.population.symbols import DEPTH_BITS
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.nodes import Variable
from stgp.types.terms import NONE, Type

_TURNS_PER_RUN = 16
"""Each run of a tree counts as this many loop iterations towards the next check for Ctrl-C."""


class JobWord(enum.IntEnum):
    """The words that describe one batch to the kernel."""

    ROWS = 0
    """The address of a pair of addresses for each row: its inputs and its environment."""
    ROW_COUNT = enum.auto()
    TREES = enum.auto()
    """The address of the `LinkedTrees.table` of the operands."""
    OPERAND_COUNT = enum.auto()
    LEAVES = enum.auto()
    """The address of room for a node for each operand, which stands for it on the current row."""
    STUBS = enum.auto()
    """The address of the address of each candidate's stub."""
    CHILDREN = enum.auto()
    """The address of `WIDTH` numbers of operands for each candidate."""
    WIDTH = enum.auto()
    CANDIDATE_COUNT = enum.auto()
    KEYS = enum.auto()
    KEEPS_FAULTS = enum.auto()
    STEP_LIMIT = enum.auto()
    MAX_LENGTH = enum.auto()


_Job: TypeAlias = Mapping[JobWord, str]
"""The IR operand for each word of a job, once the code has loaded it."""


class BankKernel(Kernel):
    """The kernel that all the banks of a grammar share.

    The constructor raises `UnsupportedError` if the set does not compile.
    """

    def __init__(self, table: BehaviourTable) -> None:
        grammar, catalogue = table.grammar, table.trees.catalogue
        if any(NONE in (call.type, *call.params) for call in catalogue.calls):
            raise UnsupportedError("it has statements")
        self._calls, self._symbols = catalogue.calls, catalogue.symbols
        self._first_table: BehaviourTable | None = table
        self._stubs: tuple[int, Words, object] = 0, np.zeros(0, np.int64), None
        super().__init__(
            [(grammar, Convention("bank", grammar.signature, inspect.Signature(), None))]
        )

    def add_entries(self) -> None:
        assert self._first_table is not None
        self._absorb_rows(self._first_table)
        self._first_table = None
        self.nodes.register(BankKernel, self._run_operand_again)
        self._run_tree = self.unit.new_function(self._define_run_tree)
        self._run_stub = self.unit.new_function(self._define_run_stub)
        add_entry(self.unit, "run", 1, self._write_run)

    def _column_kinds(self, table: BehaviourTable) -> list[KindSet]:
        signature = table.grammar.signature
        types = [*(param.type for param in signature.params), *table.bound]
        return [self.nodes.state] * bool(signature.state) + list(map(self.nodes.results, types))

    def _absorb_rows(self, table: BehaviourTable) -> None:
        for kinds, column in zip(
            self._column_kinds(table), zip(*table.rows, strict=True), strict=True
        ):
            absorb(self.unit, kinds, column, is_global=True)

    def pack_rows(self, table: BehaviourTable) -> tuple[Words, object]:
        """The words for `JobWord.ROWS`, and the buffers that must outlive them.

        It compiles the kernel again if the rows hold kinds of value that it has not seen.
        """
        columns = self._column_kinds(table)
        values = [pair for row in table.rows for pair in zip(columns, row, strict=True)]
        try:
            packed, kept = pack_shared(self.unit, values)
        except UnexpectedKindError:
            self._absorb_rows(table)
            self.executable.compile()
            packed, kept = pack_shared(self.unit, values)
        shape, inputs = (len(table.rows), len(columns)), len(columns) - len(table.bound)
        bits, tags = packed[: 2 * len(values)].reshape(2, *shape)
        pairs = np.stack([tags, bits], axis=2)[:, :inputs].copy()
        # An environment is a linked list of a tag and bits, from the last bound variable back.
        cells = np.stack([tags, bits, np.zeros(shape, np.int64)], axis=2)[:, inputs:].copy()
        addresses = address_of(cells) + 3 * WORD * np.arange(cells.size // 3).reshape(
            cells.shape[:2]
        )
        cells[:, 1:, 2] = addresses[:, :-1]
        rows = np.zeros((len(table.rows), 2), np.int64)
        rows[:, 0] = address_of(pairs) + 2 * WORD * inputs * np.arange(len(table.rows))
        rows[:, 1] = addresses[:, -1] if table.bound else 0
        return rows, (packed, kept, pairs, cells)

    def stubs(self) -> Words:
        """The address of each call's stub, indexed by the call's symbol."""
        if self._stubs[0] != self.executable.generation:
            numbers = list(map(self._symbols.number, self._calls))
            blank = self._symbols.number(Variable.bound(0, NONE)) << DEPTH_BITS | 1
            trees = [
                [number << DEPTH_BITS, *[blank] * len(call.params)]
                for number, call in zip(numbers, self._calls, strict=True)
            ]
            nodes = np.array(list(itertools.chain(*trees)), np.int32)
            starts = np.cumsum([0, *map(len, trees)], dtype=np.int64)
            linked = self.lower([Forest(self._symbols, nodes, starts)])
            addresses = np.zeros(max(numbers) + 1, np.int64)
            addresses[numbers] = linked.table[:, 0]
            self._stubs = self.executable.generation, addresses, linked
        return self._stubs[1]

    def _write_run(self, code: Code, job_address: str) -> None:
        """Write the entry point: for each row, run every operand and then every candidate."""
        job = {word: code.load(job_address, WORD * word) for word in JobWord}
        words = self.nodes.words
        code.set_word(words.is_running, 1)
        _mark_as_shared(self.unit, [self.nodes.state, *self.nodes.all_results()])

        def run_row(row: str) -> None:
            addresses = _item(code, job[JobWord.ROWS], row, 2 * WORD)
            code.set_word(words.inputs, code.load(addresses))
            environment = code.load(addresses, WORD)
            reset_heap(code)
            operand = functools.partial(self._write_operand, code, job, environment)
            repeat(code, job[JobWord.OPERAND_COUNT], operand, is_plain=True)
            floor = code.word(Word.HEAP_TOP)
            candidate = functools.partial(self._write_candidate, code, job, environment, floor, row)
            repeat(code, job[JobWord.CANDIDATE_COUNT], candidate, is_plain=True)

        repeat(code, job[JobWord.ROW_COUNT], run_row, is_plain=True)

    def _write_operand(self, code: Code, job: _Job, environment: str, number: str) -> None:
        """Write code that runs an operand, and stores a leaf that stands for it.

        The leaf is a constant. If the operand fails, it is a node that runs the operand again, so
        that a candidate fails in the same way, and only if it evaluates that argument.
        """
        tree = code.load(_item(code, job[JobWord.TREES], number, TREE_BYTES))
        leaf = _item(code, job[JobWord.LEAVES], number, NODE.size)
        code.set_word(
            self.nodes.words.steps_left, code.op("mul", job[JobWord.STEP_LIMIT], MAX_DEPTH)
        )
        tag, bits = code.call_unchecked(self._run_tree, [tree, environment])
        code.fail_if(code.op("icmp eq", tag, Failure.INTERRUPTED.value), Failure.INTERRUPTED)
        is_stored = code.op("icmp sge", tag, 0) if self.nodes.has_leaves else "false"
        again = f"ptrtoint (ptr {self.nodes.function_of(BankKernel).name} to i64)"
        write(code, leaf, Field.FUNCTION, code.select(is_stored, Opcode.CONSTANT.value, again))
        write(code, leaf, Field.SIZE, NODE.size)
        write(code, leaf, Field.TYPE, read(code, tree, Field.TYPE))
        write(code, leaf, Field.FIRST, tag)
        write(code, leaf, Field.SECOND, code.select(is_stored, bits, tree))
        code.count_iterations(_TURNS_PER_RUN)

    def _write_candidate(
        self, code: Code, job: _Job, environment: str, floor: str, row: str, number: str
    ) -> None:
        """Write code that runs a candidate's stub on a row, and stores the key of its value.

        The operands' values lie below `floor` in the heap. A write to one hands the candidate back.
        """
        keys = _item(code, job[JobWord.KEYS], code.op("mul", number, job[JobWord.ROW_COUNT]), WORD)

        def run() -> None:
            stub = code.load(_item(code, job[JobWord.STUBS], number, WORD))
            children = _item(
                code, job[JobWord.CHILDREN], code.op("mul", number, job[JobWord.WIDTH]), WORD
            )

            def fill(position: str) -> None:
                operand = code.load(_item(code, children, position, WORD))
                target = _item(code, first_child(code, stub), position, NODE.size)
                code.move_bytes(
                    target, _item(code, job[JobWord.LEAVES], operand, NODE.size), NODE.size
                )

            count = node_count(code, stub)
            repeat(code, code.op("sub", count, 1), fill, is_plain=True)
            code.set_word(
                self.nodes.words.steps_left, code.op("add", job[JobWord.STEP_LIMIT], count)
            )
            start = code.word(Word.HEAP_START)
            code.set_word(Word.HEAP_START, floor)
            reset_heap(code)
            tag, bits = code.call_unchecked(
                self._run_stub, [stub, environment, job[JobWord.MAX_LENGTH]]
            )
            code.set_word(Word.HEAP_START, start)
            code.fail_if(code.op("icmp eq", tag, Failure.INTERRUPTED.value), Failure.INTERRUPTED)
            branch(
                code,
                code.op("icmp slt", tag, 0),
                lambda: _write_failure(code, job, tag, keys, row),
                lambda: code.store(bits, _item(code, keys, row, WORD)),
                is_rare=True,
            )
            code.count_iterations(_TURNS_PER_RUN)

        # Skip a candidate whose first key is one of the three reasons for giving it up.
        reason = code.op("sub", code.load(keys), DROPPED_KEY)
        is_alive = code.op("icmp ugt", reason, UNDECIDED_KEY - DROPPED_KEY)
        branch(code, is_alive, run, lambda: None)

    def _define_run_tree(self, function: Function) -> str:
        """Define the function from a tree and its environment to its value."""
        code = Code(self.unit, function)
        with code.noting_refusals():
            result = self.nodes.evaluate_any(code, "%p0", "%p1")
            code.return_pair(result.tag, result.bits)
        return code.define(2)

    def _run_operand_again(self, code: Code) -> Tagged:
        return self.nodes.evaluate_any(
            code, read(code, "%p0", Field.SECOND), self.nodes.environment
        )

    def _define_run_stub(self, function: Function) -> str:
        """Define the function from a stub, its environment and `max_length` to a key."""
        code, nodes = Code(self.unit, function), self.nodes

        def key(type_: Type) -> Value:
            with code.within(type_):
                value = of_kinds(code.members(nodes.results(type_)), result.tag, result.bits)
                return code.scalar(int, write_key(code, value, "%p2"))

        with code.noting_refusals():
            result = nodes.evaluate_any(code, "%p0", "%p1")
            types = {nodes.type_number(call.type): call.type for call in self._calls}
            arms = [(number, functools.partial(key, type_)) for number, type_ in types.items()]
            code.return_value(boxed(code, switch_on(code, read(code, "%p0", Field.TYPE), arms)))
        return code.define(3)


def _item(code: Code, address: str, index: str, size: int) -> str:
    return code.op("add", address, code.op("mul", index, size))


def _write_failure(code: Code, job: _Job, tag: str, keys: str, row: str) -> None:
    """Write code that records a failure: a kept fault in its row's key, others in the first."""
    keeps_faults = code.op("icmp ne", job[JobWord.KEEPS_FAULTS], 0)
    key = code.select(keeps_faults, FAULT_KEY, DROPPED_KEY)
    key = code.select(code.is_exception(tag, (Halt, TooLongError)), ABANDONED_KEY, key)
    key = code.select(code.op("icmp sgt", tag, FIRST_EXCEPTION), UNDECIDED_KEY, key)
    column = code.select(code.op("icmp eq", key, FAULT_KEY), row, 0)
    code.store(key, _item(code, keys, column, WORD))


def _mark_as_shared(unit: CompilationUnit, roots: list[KindSet]) -> None:
    """Make each write to a value that a node gives, or to a part of one, check its address."""
    seen = set()
    for kinds in roots:
        for kind in unit.read(kinds):
            family = kind.family
            if kind in seen or family.layout in ("scalar", "static", "foreign"):
                continue
            seen.add(kind)
            unit.mark(kind.field(GLOBAL))
            if family.cls is np.ndarray:
                unit.mark(array_data(unit, family.detail).field(GLOBAL))
            names = [ITEM] if family.layout == "sequence" else list(unit.fields(family))
            roots += map(kind.field, names)
