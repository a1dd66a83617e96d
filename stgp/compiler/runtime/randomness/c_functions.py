"""Calling the distributions that NumPy exports as C functions, on a native bit generator."""

from __future__ import annotations

import ctypes
import functools
import importlib
from typing import Any

from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import Intrinsic, inline
from stgp.compiler.ir import WORD
from stgp.compiler.memory import boxed, lift, read_field
from stgp.compiler.numbers import as_double, bits_of
from stgp.compiler.unit import Function
from stgp.compiler.values import Tagged, Value, of_kind

_STEPS = (("_next_64", "i64"), ("_next_32", "i32"), ("_next_double", "double"))
"""For each function pointer of a `bitgen_t`, the stand-in's method and the C result type."""
_BITGEN_WORDS = 5
_BINOMIAL_WORDS = 32
"""An upper bound on the size of a `binomial_t`. Its first word is 0 until it is initialised."""


@functools.cache
def _address(name: str) -> int:
    try:
        library = ctypes.CDLL(importlib.import_module("numpy.random._generator").__file__)
        return ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0
    except (ImportError, OSError, AttributeError):
        raise UnsupportedError(f"this build of NumPy does not export `{name}`") from None


@inline
def _step(bits: Any, method: str) -> Any:
    """Call a stand-in's private method, which only code in the runtime library can see."""
    return getattr(bits, method)()


def _step_pointer(code: Code, bits: Tagged, method: str, result: str) -> str:
    """The address of a C function that calls a method of a bit generator.

    Its argument is the address of two words: the context, and the bit generator.
    """
    unit, kind = code.unit, bits.kind.root

    def define_step(function: Function) -> str:
        inner = Code(unit, function)
        with inner.noting_refusals():
            drawn = inner.call(_step, of_kind(kind.root, "%p0"), lift(inner, method))
            inner.return_value(boxed(inner, drawn))
        return inner.define(1)

    def define_pointer(function: Function) -> str:
        inner = Code(unit, function)
        inner.do("%context = load ptr, ptr %state")
        generator = inner.load(inner.let("ptrtoint ptr %state to i64"), WORD)
        _, word = inner.call_unchecked(step, [generator])
        conversion = "trunc" if result == "i32" else "bitcast"
        inner.block.end = f"ret {result} {inner.let(f'{conversion} i64 {word} to {result}')}"
        head = f"define internal {result} {function.name}(ptr %state) nounwind"
        return f"{head} {inner.body('unreachable')}"

    versions = unit.versions.setdefault(("bit generator", method), {})
    if kind not in versions:
        step = unit.new_function(define_step)
        versions[kind] = unit.new_function(define_pointer)
    code.function.callees.setdefault(versions[kind], code.position.place)
    return code.let(f"ptrtoint ptr {versions[kind].name} to i64")


def _bitgen(code: Code, bits: Tagged) -> str:
    """The address of a `bitgen_t`, on the stack, that steps a native bit generator."""
    bitgen, state = code.stack_words(_BITGEN_WORDS), code.stack_words(2)
    code.store("%context", state, type_="ptr")
    code.store(bits.bits, state, WORD)
    for at, word in enumerate([state, *(_step_pointer(code, bits, *step) for step in _STEPS)]):
        code.store(word, bitgen, WORD * at)
    return bitgen


def _argument(code: Code, value: Value) -> tuple[str, str]:
    if value.cls is float:
        return "double", as_double(code, value)
    return "i64", bits_of(value)


def c_distribution(name: str, result: type[int] | type[float]) -> Intrinsic:
    """Make an intrinsic that calls one of NumPy's C functions on a generator and some numbers.

    The generator is a `Generator` or a `RandomState` whose `_will_draw` has been called.
    """

    def call(code: Code, bits: Value, *args: Value) -> Value:
        operands = [("i64", _bitgen(code, boxed(code, bits))), *(_argument(code, x) for x in args)]
        if name == "random_binomial":
            code.store(0, workspace := code.stack_words(_BINOMIAL_WORDS))
            operands.append(("i64", workspace))
        type_ = "double" if result is float else "i64"
        drawn = code.call_c(type_, f"numpy.{name}", *operands, address=_address(name))
        return code.from_double(drawn) if result is float else code.integer(drawn)

    def write(code: Code, generator: Value, *args: Value) -> Value:
        bits = read_field(code, generator, "_bits")
        return by_kind(code, bits, lambda one: call(code, one, *args))

    return Intrinsic(write)
