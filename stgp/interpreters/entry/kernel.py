"""The kernel of the native entry, which is a vectorcall function on Python objects.

It holds the GIL and runs no Python code, so one context and one heap serve every thread. A call
that does anything but return a number is repeated by the program's Python entry. That is safe
because code that compiles has no effect outside its own heap.
"""

from __future__ import annotations

import ctypes
import enum
import functools
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stgp.compiler.addresses import address_of
from stgp.compiler.code import Code
from stgp.compiler.context import ITERATIONS_PER_POLL, Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import OWN_WORDS, reset_heap
from stgp.compiler.flow import branch, by_kind, first_of
from stgp.compiler.ir import WORD
from stgp.compiler.memory import boxed
from stgp.compiler.numbers import any_of, as_double, bits_of
from stgp.compiler.unit import Function
from stgp.compiler.values import Value
from stgp.grammar.grammar import Grammar
from stgp.interpreters.convention import Convention
from stgp.interpreters.entry.cpython import (
    bytearray_data_offset,
    one_digit_sizes,
    reference_offset,
    require_supported,
)
from stgp.interpreters.entry.forwarder import Forwarder
from stgp.interpreters.entry.guards import Guards, write_tests
from stgp.interpreters.native.kernel import Kernel
from stgp.interpreters.native.layout import NODE
from stgp.interpreters.native.nodes import converted
from stgp.interpreters.semantics import step_limit_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node
from stgp.types.values import convert

_HEAP_BYTES = 1 << 20
_MAX_DEPTH = 100
"""The limit on recursion. The caller's own depth is unknown, so it is far below Python's."""
_ARGUMENT_COUNT_MASK = 2**63 - 1
"""Clears `PY_VECTORCALL_ARGUMENTS_OFFSET`."""

_ARGUMENT_CLASSES: tuple[type[Any], ...] = (
    *(float, np.float64, int, bool, np.int64, np.float32, np.bool_),
    *(np.int32, np.int16, np.int8, np.uint32, np.uint16, np.uint8),
)
"""The classes of argument that native code reads, in the order in which it tests for them."""

_FAILING_HOST = len
"""Stands in for the handler of callbacks and polls. It raises, so Python repeats the call."""


class _Header(enum.IntEnum):
    """The words at the start of a lowered program. Its nodes follow, and then its guards."""

    STEPS = 0
    """The steps that native calls have taken so far. `native_steps` reads it."""
    ROOT = 1
    """It is 0 until the first call links the nodes. With the next, it is a `LinkedTrees` row."""
    STEP_LIMIT = 2
    ENTRY = 3
    CONTEXT = 4
    NODE_COUNT = 5
    GUARD_COUNT = 6


_HEADER = struct.Struct(f"{len(_Header)}q")


class _EntryWord(enum.IntEnum):
    """The entry's own words in the context, which follow those that every kernel has."""

    IS_STALE = Word.OWN + OWN_WORDS
    TRUE = enum.auto()
    CLASSES = enum.auto()
    """The addresses of `_ARGUMENT_CLASSES` start here."""


class _NodeWords(dict[Node, bytes]):
    """A cache of each node's words. Constants are not cached, as their number is unbounded."""

    def __init__(self, lower: Callable[[Node], bytes]) -> None:
        self._lower = lower

    def __missing__(self, node: Node) -> bytes:
        words = self._lower(node)
        if not isinstance(node, Constant):
            self[node] = words
        return words


class EntryKernel(Kernel):
    """A set compiled for single calls. Raises `UnsupportedError`.

    `address` is the vectorcall function to give to a `Forwarder`.
    """

    def __init__(self, grammar: Grammar, convention: Convention) -> None:
        require_supported()
        self._convention = convention
        super().__init__([(grammar, convention)])
        if self.has_callbacks:
            raise UnsupportedError("it calls a library function that has no native form")
        calls = [node for node in grammar.runnable if isinstance(node, Call)]
        self._has_units = grammar.runnable != grammar.usable
        self._node_guards = self._guards.of_functions(
            {node: self.nodes.function_of(node) for node in calls}
        )
        self._node_words = _NodeWords(lambda node: node.accept(self._lowerings[0], ()))
        self._heap = np.empty(_HEAP_BYTES, np.uint8)
        self._context = self._new_context()
        self.address = self.executable.address("vectorcall")

    def add_entries(self) -> None:
        self.unit.watchlist = self._guards = Guards(self.unit)
        self._call = self.unit.new_function(self._define_call)
        self.unit.export("vectorcall", self._define_vectorcall)

    @property
    def is_stale(self) -> bool:
        """Whether some call has found a guard broken."""
        return bool(self._context[_EntryWord.IS_STALE])

    def lower_program(self, expr: Expr[object]) -> bytearray | None:
        """A tree as the entry reads it, or `None` if the kernel cannot hold a constant of it."""
        nodes, guards_of = expr.nodes, self._node_guards
        words = b"".join(map(self._node_words.__getitem__, nodes))
        if len(words) != NODE.size * len(nodes):
            return None
        if self._has_units:
            nodes = tuple(node.without_units() for node in nodes)
        guards = set[bytes]().union(*map(guards_of.__getitem__, guards_of.keys() & nodes))
        limit = step_limit_of(expr, self._convention.step_limit)
        context = ctypes.addressof(self._context)
        header = _HEADER.pack(0, 0, limit, self.address, context, len(nodes), len(guards))
        return bytearray().join([header, words, *guards])

    def _new_context(self) -> ctypes.Array[ctypes.c_int64]:
        words = (ctypes.c_int64 * (_EntryWord.CLASSES + len(_ARGUMENT_CLASSES)))()
        words[Word.HEAP_START] = address_of(self._heap)
        words[Word.HEAP_END] = address_of(self._heap) + _HEAP_BYTES
        words[Word.CONSTANTS], words[Word.HOST] = (
            self.executable.constants_address,
            id(_FAILING_HOST),
        )
        words[_EntryWord.TRUE] = id(True)
        for at, cls in enumerate(_ARGUMENT_CLASSES, _EntryWord.CLASSES):
            words[at] = id(cls)
        return words

    def _define_vectorcall(self, function: Function) -> str:
        """Define the function of the program, its arguments, their count and the keywords."""
        code, (lowered_offset, python_offset) = Code(self.unit, function), _slot_offsets()
        native, failed, python, done = (code.new_block() for _ in range(4))
        lowered = code.load("%p0", lowered_offset)
        tree = code.load(lowered, bytearray_data_offset())
        code.do(f"%context = inttoptr i64 {_header_word(code, tree, _Header.CONTEXT)} to ptr")
        # While one thread gives a program to a new kernel, another may enter the old one.
        own = code.let(f"ptrtoint ptr {function.name} to i64")
        is_other_kernel = code.op("xor", _header_word(code, tree, _Header.ENTRY), own)
        count = code.op("and", "%p2", _ARGUMENT_COUNT_MASK)
        has_wrong_count = code.op("xor", count, len(self._convention.classes))
        needs_python = code.op("or", code.op("or", is_other_kernel, has_wrong_count), "%p3")
        code.fork(code.op("icmp ne", needs_python, 0), python, native, is_rare=True)

        code.block = native
        tag, result = code.call_unchecked(self._call, [tree, "%p1"])
        code.fork(code.op("icmp slt", tag, 0), failed, done, is_rare=True)
        done.end = f"ret i64 {result}"

        code.block = failed
        code.call_python_api("void", "PyErr_Clear")  # `_FAILING_HOST` may have raised.
        code.jump(python)

        code.block = python
        entry = "i64", code.load("%p0", python_offset)
        code.call_python_api("void", "Py_IncRef", entry)
        passed_on = [("i64", f"%p{index}") for index in (1, 2, 3)]
        result = code.call_python_api("i64", "PyObject_Vectorcall", entry, *passed_on)
        code.call_python_api("void", "Py_DecRef", entry)
        code.block.end = f"ret i64 {result}"
        params = ", ".join(f"i64 %p{index}" for index in range(4))
        return f"define i64 {function.name}({params}) {code.body('unreachable')}"

    def _define_call(self, function: Function) -> str:
        """Define the function of a lowered program and its arguments that returns a new object."""
        code, tree = Code(self.unit, function), "%p0"
        with code.noting_refusals():
            self._write_preparation(code, tree)
            positions = range(len(self._convention.classes))
            inputs = [self._argument(code, code.load("%p1", WORD * at), at) for at in positions]
            result = self.programs.run(code, inputs)
            seeded = code.op("or", *map(code.word, (Word.STANDARD_GENERATOR, Word.NUMPY_GENERATOR)))
            code.hand_back_if(code.op("icmp ne", seeded, 0), "it seeds a global generator")
            reference = by_kind(code, result, functools.partial(_new_object, code))
            steps = code.op(
                "add",
                _header_word(code, tree, _Header.STEPS),
                code.word(self.nodes.words.steps_used),
            )
            code.store(steps, tree, WORD * _Header.STEPS)
            code.return_value(boxed(code, reference))
        return code.define(2)

    def _write_preparation(self, code: Code, tree: str) -> None:
        """Test the guards, link the nodes if this is the first call, and reset the context."""
        root, count = (
            code.op("add", tree, _HEADER.size),
            _header_word(code, tree, _Header.NODE_COUNT),
        )

        def note_stale() -> None:
            code.set_word(_EntryWord.IS_STALE, 1)
            code.hand_back("a global has changed")

        def link() -> None:
            self.nodes.link(code, root, count)
            code.store(root, tree, WORD * _Header.ROOT)

        guards = code.op("add", root, code.op("mul", count, NODE.size))
        write_tests(code, guards, _header_word(code, tree, _Header.GUARD_COUNT), note_stale)
        is_new = code.op("icmp eq", _header_word(code, tree, _Header.ROOT), 0)
        branch(code, is_new, link, lambda: None, is_rare=True)
        reset_heap(code)
        code.set_word(Word.ITERATIONS_LEFT, ITERATIONS_PER_POLL)
        code.set_word(Word.IGNORED_FLOAT_ERRORS, 0)  # Python decides whether NumPy warns of one.
        code.set_word(Word.DEPTH_LEFT, _MAX_DEPTH)
        self.programs.reserve_inputs(code)
        self.programs.select(code, code.op("add", tree, WORD * _Header.ROOT))

    def _argument(self, code: Code, reference: str, position: int) -> Value:
        """Read an argument as its declared type, or hand the call back if that is not possible."""
        wanted = self._convention.classes[position]
        type_ = self._convention.signature.inputs[position].type
        actual = code.load(reference, reference_offset(object(), object))

        def read(cls: type) -> Value:
            return converted(code, _read_number(code, reference, cls), type_)

        def arms() -> Iterator[tuple[str, Callable[[], Value]]]:
            for at, cls in enumerate(_ARGUMENT_CLASSES, _EntryWord.CLASSES):
                if type(convert(wanted, cls())) in wanted:
                    yield code.op("icmp eq", actual, code.word(at)), functools.partial(read, cls)

        return first_of(
            code, arms(), lambda: code.hand_back("an argument has an needs_python class")
        )


def _header_word(code: Code, tree: str, field: _Header) -> str:
    return code.load(tree, WORD * field)


def _slot_offsets() -> tuple[int, int]:
    """The offsets of a `Forwarder`'s slots `_lowered` and `_python_entry`."""
    sample = Forwarder(len)
    sample._lowered, sample._python_entry = bytearray(), abs
    return reference_offset(sample, sample._lowered), reference_offset(sample, abs)


def _value_offset(cls: type[Any]) -> int:
    """The offset of the value in a `float` or a NumPy scalar."""
    after_header = object.__basicsize__
    for number in 0, 1, 101:
        content = np.array(sample := cls(number)).tobytes()
        if ctypes.string_at(id(sample) + after_header, len(content)) != content:
            raise UnsupportedError(f"`{cls.__name__}` has an unknown layout")
    return after_header


def _read_number(code: Code, reference: str, cls: type[Any]) -> Value:
    """The value of an object of one of `_ARGUMENT_CLASSES`."""
    if cls is bool:
        return code.boolean(code.op("icmp eq", reference, code.word(_EntryWord.TRUE)))
    if cls is int:
        return _read_integer(code, reference)
    dtype, offset = np.dtype(cls), _value_offset(cls)
    if dtype.itemsize == WORD:
        return code.scalar(cls, code.load(reference, offset))
    if dtype.kind == "f":
        narrow = code.load(reference, offset, type_="float")
        return code.from_double(code.let(f"fpext float {narrow} to double"), cls)
    type_, extend = f"i{8 * dtype.itemsize}", "sext" if dtype.kind == "i" else "zext"
    narrow = code.load(reference, offset, type_=type_)
    return code.scalar(cls, code.let(f"{extend} {type_} {narrow} to i64"))


def _read_integer(code: Code, reference: str) -> Value:
    """The value of an `int`. A small positive one is read without a call."""

    def read_digit() -> Value:
        digit = code.load(reference, object.__basicsize__ + WORD, type_="i32")
        return code.integer(code.let(f"zext i32 {digit} to i64"))

    def read_any() -> Value:
        overflow = code.stack_words(1)
        arguments = ("i64", reference), ("i64", overflow)
        bits = code.call_python_api("i64", "PyLong_AsLongLongAndOverflow", *arguments)
        is_long = code.let(f"icmp ne i32 {code.load(overflow, type_='i32')}, 0")
        code.hand_back_if(is_long, "an argument is beyond 64 bits")
        return code.integer(bits)

    size = code.load(reference, object.__basicsize__)
    is_small = any_of(code, ["false", *(code.op("icmp eq", size, n) for n in one_digit_sizes())])
    return branch(code, is_small, read_digit, read_any)


def _new_object(code: Code, value: Value) -> Value:
    """A new reference to a Python number, or 0 with an exception set."""
    argument: tuple[str, str]
    if value.cls is float:
        name, argument = "PyFloat_FromDouble", ("double", as_double(code, value))
    elif value.cls is int:
        name, argument = "PyLong_FromLongLong", ("i64", bits_of(value))
    elif value.cls is bool:
        name, argument = "PyBool_FromLong", ("i64", bits_of(value))
    else:
        code.hand_back("its result is not a Python number")
    return code.integer(code.call_python_api("i64", name, argument))
