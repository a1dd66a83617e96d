"""The native forms of what is in `buffers`, and the assembly of some routines."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from stgp.compiler import buffers
from stgp.compiler.code import Code
from stgp.compiler.context import Failure
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import add_entry, new_unit, write_functions
from stgp.compiler.forms import form_of, intrinsic
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family
from stgp.compiler.memory import fields_of, lift
from stgp.compiler.numbers import as_double, bits_of
from stgp.compiler.values import Unboxed, Value

_NEXT_DOUBLE = 3 * WORD
"""The offset of `next_double` in NumPy's `bitgen_t`, whose first field is the state."""


def assembly_of(routines: Mapping[str, tuple[Any, Sequence[type]]]) -> tuple[str, list[str]]:
    """Compile some routines, each given by name with its function and parameter types.

    Returns the assembly, and the names of the C functions that it calls. Raises `UnsupportedError`.
    """

    def write(function: object, types: Sequence[type], code: Code, *words: str) -> Value:
        args = map(functools.partial(from_word, code), types, words)
        return code.call(lift(code, function), *args)

    unit = new_unit()
    unit.is_unchecked = True
    for name, (function, types) in routines.items():
        add_entry(unit, name, len(types), functools.partial(write, function, types))
    write_functions(unit)
    if unit.constants:
        raise UnsupportedError(f"a routine reads the global object {unit.constants[0].value!r}")
    for function in unit.reachable(unit.exports.values()):
        if function.allocates:
            raise UnsupportedError(f"a routine allocates, in {function.key}")
    return unit.assembly(), list(unit.module.symbols)


def from_word(code: Code, type_: type, word: str) -> Value:
    """Return the value of a routine's argument, given its annotation and its 64 bits."""
    if type_ in (int, float, bool):
        return code.scalar(type_, word)
    return Unboxed(Family(_native_class(type_), "struct", 1, type_), (code.scalar(int, word),))


@functools.cache
def _native_class(type_: type) -> type:
    """Return the class whose methods implement an annotation natively.

    Its instances are structs of one address, whose family's `detail` is the annotation.
    """
    if buffers.Struct not in type_.__mro__:
        others: dict[type, type] = {buffers.Random: _Random, buffers.Host: _Host}
        return others.get(type_, _Buffer)

    def read(position: int, field_type: type, code: Code, record: Value) -> Value:
        word = code.load(_address(code, record), WORD * position, "record")
        return from_word(code, field_type, word)

    fields = {
        name: property(intrinsic(functools.partial(read, *field)))
        for name, field in buffers.field_types(type_).items()
    }
    return type(type_.__name__, (), fields)


def _address(code: Code, struct: Value) -> str:
    return bits_of(fields_of(code, struct)[0])


def _dtype(buffer: Value) -> Any:
    annotation: Any = buffer.family.detail
    return annotation.dtype


def _item(code: Code, buffer: Value, index: Value) -> tuple[str, str, str, str]:
    """The address, offset, region and LLVM type of an item."""
    dtype = _dtype(buffer)
    offset = code.op("mul nsw", bits_of(index), dtype.itemsize)
    type_ = "double" if dtype.kind == "f" else f"i{8 * dtype.itemsize}"
    return _address(code, buffer), offset, f"items of {dtype}", type_


class _Buffer:
    @intrinsic
    def __getitem__(code: Code, buffer: Value, index: Value) -> Value:
        address, offset, region, type_ = _item(code, buffer, index)
        item = code.load(address, offset, region, type_)
        if type_ == "double":
            return code.from_double(item)
        widen = "zext" if type_ == "i8" else "sext"
        return code.integer(item if type_ == "i64" else code.let(f"{widen} {type_} {item} to i64"))

    @intrinsic
    def __setitem__(code: Code, buffer: Value, index: Value, value: Value) -> None:
        address, offset, region, type_ = _item(code, buffer, index)
        item = as_double(code, value) if type_ == "double" else bits_of(value)
        if type_ not in ("double", "i64"):
            item = code.let(f"trunc i64 {item} to {type_}")
        code.store(item, address, offset, region, type_)


class _Random:
    @intrinsic
    def random(code: Code, rng: Value) -> Value:
        state, draw = (code.load(_address(code, rng), at, "record") for at in (0, _NEXT_DOUBLE))
        effects = "nounwind memory(inaccessiblemem: readwrite)"
        return code.from_double(
            code.let(f"call double {code.pointer(draw)}(i64 {state}) {effects}")
        )


class _Host:
    @intrinsic
    def __call__(code: Code, host: Value, /, *args: Value) -> Value:
        python = code.call_python_api
        lock, vector = python("i32", "PyGILState_Ensure"), code.stack_words(len(args))
        objects = [python("i64", "PyLong_FromLongLong", ("i64", bits_of(arg))) for arg in args]
        for position, argument in enumerate(objects):
            code.store(argument, vector, WORD * position)
        operands = _address(code, host), vector, len(args), 0
        result = python("i64", "PyObject_Vectorcall", *(("i64", x) for x in operands))
        for argument in objects:
            python("void", "Py_DecRef", ("i64", argument))

        def fail() -> None:
            python("void", "PyGILState_Release", ("i32", lock))
            code.fail_if("true", Failure.INTERRUPTED)

        code.when(code.op("icmp eq", result, 0), fail)
        number = python("i64", "PyLong_AsLongLong", ("i64", result))
        python("void", "Py_DecRef", ("i64", result))
        python("void", "PyGILState_Release", ("i32", lock))
        return code.integer(number)


@form_of(buffers.copy_items)
@intrinsic
def _copy_items(
    code: Code, target: Value, at: Value, source: Value, first: Value, count: Value
) -> None:
    to, from_ = (code.op("add", *_item(code, *end)[:2]) for end in ((target, at), (source, first)))
    code.move_bytes(to, from_, code.op("mul", bits_of(count), _dtype(target).itemsize))


@form_of(buffers.count_ones)
@intrinsic
def _count_ones(code: Code, word: Value) -> Value:
    return code.integer(code.math("ctpop", bits_of(word), type_="i64"))


@form_of(buffers.lowest_one)
@intrinsic
def _lowest_one(code: Code, word: Value) -> Value:
    return code.integer(code.call_c("i64", "llvm.cttz.i64", ("i64", bits_of(word)), ("i1", "true")))


@form_of(buffers.shifted_left)
@intrinsic
def _shifted_left(code: Code, word: Value, count: Value) -> Value:
    return code.integer(code.op("shl", bits_of(word), bits_of(count)))


@form_of(buffers.apply_gate)
@intrinsic
def _apply_gate(
    code: Code, words: Value, target: Value, x0: Value, x1: Value, x2: Value, table: Value
) -> None:
    """Use explicit vectors, as LLVM will not vectorise a loop whose arrays may overlap."""
    lanes = buffers.GATE_WORDS
    vector = f"<{lanes} x i64>"

    def place(index: Value) -> str:
        address, offset, region, _ = _item(code, words, index)
        return f"ptr {code.pointer(address, offset)}, align {WORD}{code.module.region(region)}"

    def select(bits: str, low: str, high: str) -> str:
        difference = code.let(f"xor {vector} {low}, {high}")
        return code.let(f"xor {vector} {low}, {code.let(f'and {vector} {bits}, {difference}')}")

    first = code.let(f"insertelement {vector} poison, i64 {bits_of(table)}, i64 0")
    tables = code.let(
        f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
    )
    results = []
    for row in range(8):
        as_sign = code.let(f"shl {vector} {tables}, <{', '.join([f'i64 {63 - row}'] * lanes)}>")
        results.append(code.let(f"ashr {vector} {as_sign}, <{', '.join(['i64 63'] * lanes)}>"))
    for index in x0, x1, x2:
        bits = code.let(f"load {vector}, {place(index)}")
        results = [select(bits, *pair) for pair in zip(results[::2], results[1::2], strict=True)]
    code.do(f"store {vector} {results[0]}, {place(target)}")
