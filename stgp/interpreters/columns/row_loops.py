"""Compiling each primitive into a loop over one block of rows.

An operation that would raise or be handed back only sets a flag. Since the loop then has no early
exit, LLVM can turn its branches into selections and vectorise it.
"""

from __future__ import annotations

import functools

from stgp.compiler.code import Code
from stgp.compiler.context import Failure
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import intrinsic
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family
from stgp.compiler.memory import boxed, lift, read_field
from stgp.compiler.numbers import INFINITY
from stgp.compiler.scalars import Class
from stgp.compiler.unit import CompilationUnit, Function
from stgp.compiler.values import Unboxed, Value
from stgp.interpreters.columns.evaluator import MAX_ARITY, scalar_class_of
from stgp.interpreters.loops import LANES
from stgp.interpreters.native.nodes import converted
from stgp.trees.nodes import Call

BLOCK = 2048
"""The bytes in a block of values. A block for each node of a tree fits in the processor's cache."""

_DOT_LANES = 32


class _EvaluatedArgument:
    """A lazy argument whose value has already been computed: a struct of that value."""

    __call__ = intrinsic(lambda code, argument: read_field(code, argument, 0))


def evaluated(value: Value) -> Value:
    """Wrap a native value as a lazy argument."""
    return Unboxed(Family(_EvaluatedArgument, "struct", 1), (value,))


def add_loop(unit: CompilationUnit, name: str, node: Call) -> None:
    """Export the loop of a call, as a function of the context and the addresses of blocks.

    The first block is for the results, and the others hold the arguments. The function returns 0,
    or 1 if some row needs the fallback, or `Failure.INTERRUPTED`.
    """
    one_row = unit.new_function(functools.partial(_define_row, unit, node))

    def define(function: Function) -> str:
        code = Code(unit, function)
        top, following, interrupted, done = (code.new_block() for _ in range(4))
        row, trouble = (code.phi(top, [("0", code.block)]) for _ in range(2))
        code.jump(top)
        code.block = top
        args = [
            _read(code, f"%arg{at}", row.name, scalar_class_of(t))
            for at, t in enumerate(node.params)
        ]
        tag, bits = code.call_unchecked(one_row, args)
        code.fork(code.op("icmp eq", tag, Failure.INTERRUPTED.value), interrupted, following)
        interrupted.end = f"ret i64 {Failure.INTERRUPTED.value}"
        code.block = following
        code.do(f"store i64 {bits}, ptr {_element(code, '%out', row.name)}")
        needs_fallback, next_row = (
            code.op("or", trouble.name, code.op("lshr", tag, 63)),
            code.op("add nuw", row.name, 1),
        )
        row.incoming.append((next_row, following))
        trouble.incoming.append((needs_fallback, following))
        code.fork(code.op("icmp ult", next_row, BLOCK // WORD), top, done)
        done.end = f"ret i64 {needs_fallback}"
        columns = "".join(f", ptr noalias readonly %arg{at}" for at in range(MAX_ARITY))
        head = f"define i64 {function.name}(ptr noalias %context, ptr noalias %out{columns})"
        return f"{head} nounwind {code.body('unreachable')}"

    unit.export(name, define)


def _element(code: Code, column: str, row: str) -> str:
    return code.let(f"getelementptr i64, ptr {column}, i64 {row}")


def _read(code: Code, column: str, row: str, cls: Class) -> str:
    """The 64 bits of the value on one row."""
    address = _element(code, column, row)
    if cls is float:
        return code.from_double(code.let(f"load double, ptr {address}")).bits
    word = code.let(f"load i64, ptr {address}")
    return word if cls is int else code.boolean(code.op("icmp ne", word, 0)).bits


def _define_row(unit: CompilationUnit, node: Call, function: Function) -> str:
    """Define the function that applies a primitive to one row, and returns the result's bits."""
    code, wanted = Code(unit, function), scalar_class_of(node.type)

    def stored(value: Value) -> Value:
        if value.cls is not wanted:
            code.hand_back("a primitive gives a value of another class")
        return value

    with code.noting_refusals():
        args: list[Value] = []
        for at, (param, type_) in enumerate(
            zip(node.primitive.signature.params, node.params, strict=True)
        ):
            value = code.scalar(scalar_class_of(type_), f"%p{at}")
            args.append(evaluated(value) if param.lazy else value)
        result = converted(code, code.call(lift(code, node.primitive.function), *args), node.type)
        code.return_value(boxed(code, by_kind(code, result, stored)))
    return code.define(len(node.params), "alwaysinline")


def block_functions() -> str:
    """The assembly of `@dot`, `@weigh` and `@tally`, each of which takes whole blocks."""
    return _dot() + _weigh() + _tally()


_BEGIN = "br label %top\ntop:\n  %at = phi i64 [0, %entry], [%next, %top]"


def _end(lanes: int) -> str:
    return f"""%next = add i64 %at, {lanes}
  %more = icmp ult i64 %next, {BLOCK // WORD}
  br i1 %more, label %top, label %done
done:"""


def _load(column: str, vector: str) -> str:
    return f"""
  %{column}.at = getelementptr double, ptr %{column}, i64 %at
  %{column}.v = load {vector}, ptr %{column}.at, align 8"""


def _dot() -> str:
    """`@dot(a, b)` returns the dot product of two blocks."""
    vector, fma = f"<{_DOT_LANES} x double>", f"@llvm.fma.v{_DOT_LANES}f64"

    def halve(lanes: int) -> str:
        """Add the two halves of the sums, in an order that does not depend on the processor."""
        whole, half = f"<{2 * lanes} x double> %sums.{2 * lanes}", f"<{lanes} x double>"
        masks = (", ".join(f"i32 {first + n}" for n in range(lanes)) for first in (0, lanes))
        parts = [
            f"  %{part}.{lanes} = shufflevector {whole}, {whole}, <{lanes} x i32> <{mask}>"
            for part, mask in zip(("low", "high"), masks, strict=True)
        ]
        return "\n".join([*parts, f"  %sums.{lanes} = fadd {half} %low.{lanes}, %high.{lanes}"])

    halves = "\n".join(halve(_DOT_LANES >> shift) for shift in range(1, _DOT_LANES.bit_length()))
    return f"""
declare {vector} {fma}({vector}, {vector}, {vector})

define internal double @dot(ptr %a, ptr %b) nounwind {{
entry:
  {_BEGIN}
  %so.far = phi {vector} [zeroinitializer, %entry], [%sums.{_DOT_LANES}, %top]
  {_load("a", vector)}{_load("b", vector)}
  %sums.{_DOT_LANES} = call {vector} {fma}({vector} %a.v, {vector} %b.v, {vector} %so.far)
  {_end(_DOT_LANES)}
{halves}
  %sum = extractelement <1 x double> %sums.1, i64 0
  ret double %sum
}}
"""


def _weigh() -> str:
    """`@weigh(out, a, b, weights, shift, scale)` stores `(a - b - shift) * scale * weights`."""
    vector = f"<{_DOT_LANES} x double>"

    def spread(scalar: str) -> str:
        return f"""
  %{scalar}.1 = insertelement {vector} poison, double %{scalar}, i64 0
  %{scalar}.v = shufflevector {vector} %{scalar}.1, {vector} poison,
                              <{_DOT_LANES} x i32> zeroinitializer"""

    return f"""
define internal void @weigh(ptr %out, ptr %a, ptr %b, ptr %weights, double %shift,
                            double %scale) nounwind {{
entry:{spread("shift")}{spread("scale")}
  {_BEGIN}{_load("a", vector)}{_load("b", vector)}{_load("weights", vector)}
  %less = fsub {vector} %a.v, %b.v
  %moved = fsub {vector} %less, %shift.v
  %scaled = fmul {vector} %moved, %scale.v
  %weighed = fmul {vector} %scaled, %weights.v
  %out.at = getelementptr double, ptr %out, i64 %at
  store {vector} %weighed, ptr %out.at, align 8
  {_end(_DOT_LANES)}
  ret void
}}
"""


def _tally() -> str:
    """`@tally(errors, tallies)` replaces each error that is not finite by infinity.

    It also updates three vectors of `LANES` tallies: the sums of the finite errors, the counts of
    the others, and the largest magnitudes.
    """
    floats, counts, flags = (f"<{LANES} x {type_}>" for type_ in ("double", "i64", "i1"))
    infinity = f"<{', '.join([f'double {INFINITY}'] * LANES)}>"
    return f"""
define internal void @tally(ptr %errors, ptr %sums) nounwind {{
entry:
  %counts = getelementptr double, ptr %sums, i64 {LANES}
  %largest = getelementptr double, ptr %sums, i64 {2 * LANES}
  %sums.0 = load {floats}, ptr %sums, align 8
  %counts.0 = load {counts}, ptr %counts, align 8
  %largest.0 = load {counts}, ptr %largest, align 8
  {_BEGIN}
  %sums.1 = phi {floats} [%sums.0, %entry], [%sums.2, %top]
  %counts.1 = phi {counts} [%counts.0, %entry], [%counts.2, %top]
  %largest.1 = phi {counts} [%largest.0, %entry], [%largest.2, %top]{_load("errors", floats)}
  %size = call {floats} @llvm.fabs.v{LANES}f64({floats} %errors.v)
  %is.invalid = fcmp ueq {floats} %size, {infinity}
  %valid = select {flags} %is.invalid, {floats} zeroinitializer, {floats} %errors.v
  %sums.2 = fadd {floats} %sums.1, %valid
  %ones = zext {flags} %is.invalid to {counts}
  %counts.2 = add {counts} %counts.1, %ones
  %kept = select {flags} %is.invalid, {floats} {infinity}, {floats} %errors.v
  store {floats} %kept, ptr %errors.at, align 8
  %kept.size = select {flags} %is.invalid, {floats} {infinity}, {floats} %size
  %size.bits = bitcast {floats} %kept.size to {counts}
  %is.larger = icmp sgt {counts} %size.bits, %largest.1
  %largest.2 = select {flags} %is.larger, {counts} %size.bits, {counts} %largest.1
  {_end(LANES)}
  store {floats} %sums.2, ptr %sums, align 8
  store {counts} %counts.2, ptr %counts, align 8
  store {counts} %largest.2, ptr %largest, align 8
  ret void
}}

declare {floats} @llvm.fabs.v{LANES}f64({floats})
"""
