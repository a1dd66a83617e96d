"""Each call as a loop over one block of rows, compiled from its primitive's own source.

Whatever would raise, or be handed back, only sets a flag. With no way out of a loop but its end,
LLVM turns its branches into selections and vectorises it.
"""

from __future__ import annotations

import functools

from stgp.compiler.code import Code
from stgp.compiler.context import Failure
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import intrinsic
from stgp.compiler.kinds import Family
from stgp.compiler.memory import boxed, lift, read_field
from stgp.compiler.numbers import as_double
from stgp.compiler.scalars import Class
from stgp.compiler.unit import Function, Unit
from stgp.compiler.values import Unboxed, Value
from stgp.interpreters.columns.evaluator import MAX_ARITY, kind_of
from stgp.interpreters.columns.functions import DOUBLE, Format
from stgp.interpreters.native.nodes import converted
from stgp.trees.nodes import Call

BLOCK = 2048
"""The bytes of one node's values at a time, so few that a whole tree's stay in the cache."""

_LANES = 32


class _Evaluated:
    """A lazy argument whose value is already worked out: a struct of that value."""

    __call__ = intrinsic(lambda code, argument: read_field(code, argument, 0))


def evaluated(value: Value) -> Value:
    """A value as a lazy argument."""
    return Unboxed(Family(_Evaluated, "struct", 1), (value,))


def add_loop(unit: Unit, name: str, node: Call, form: Format) -> None:
    """Export a function of the context, the place for its results and those of its arguments.

    It gives 0, or 1 if some row is troubled, or `Failure.INTERRUPTED`.
    """
    if form is not DOUBLE and int in map(kind_of, node.params):
        raise UnsupportedError("integers need 64 bits")
    one_row = unit.new_function(functools.partial(_define_row, unit, node, form))

    def define(function: Function) -> str:
        code = Code(unit, function)
        top, following, interrupted, done = (code.new_block() for _ in range(4))
        row, trouble = (code.phi(top, [("0", code.block)]) for _ in range(2))
        code.jump(top)
        code.block = top
        args = [
            _read(code, f"%arg{at}", row.name, kind_of(t), form) for at, t in enumerate(node.params)
        ]
        tag, bits = code.attempt(one_row, args)
        code.fork(code.op("icmp eq", tag, Failure.INTERRUPTED.value), interrupted, following)
        interrupted.end = f"ret i64 {Failure.INTERRUPTED.value}"
        code.block = following
        stored = bits if form is DOUBLE else code.let(f"trunc i64 {bits} to i32")
        code.do(f"store {form.integer} {stored}, ptr {_element(code, '%out', row.name, form)}")
        troubled, next_row = (
            code.op("or", trouble.name, code.op("lshr", tag, 63)),
            code.op("add nuw", row.name, 1),
        )
        row.incoming.append((next_row, following))
        trouble.incoming.append((troubled, following))
        code.fork(code.op("icmp ult", next_row, BLOCK * 8 // form.bits), top, done)
        done.end = f"ret i64 {troubled}"
        columns = "".join(f", ptr noalias readonly %arg{at}" for at in range(MAX_ARITY))
        head = f"define i64 {function.name}(ptr noalias %context, ptr noalias %out{columns})"
        return f"{head} nounwind {code.body('unreachable')}"

    unit.export(name, define)


def _element(code: Code, column: str, row: str, form: Format) -> str:
    return code.let(f"getelementptr {form.integer}, ptr {column}, i64 {row}")


def _read(code: Code, column: str, row: str, cls: Class, form: Format) -> str:
    """The 64 bits of the value on one row."""
    address = _element(code, column, row, form)
    if cls is float:
        return code.real(form.widened(code, code.let(f"load {form.name}, ptr {address}"))).bits
    word = code.let(f"load {form.integer}, ptr {address}")
    return word if cls is int else code.boolean(code.let(f"icmp ne {form.integer} {word}, 0")).bits


def _define_row(unit: Unit, node: Call, form: Format, function: Function) -> str:
    """Gives the bits that are stored for one row."""
    code, wanted = Code(unit, function), kind_of(node.type)

    def stored(value: Value) -> Value:
        if value.cls is not wanted:
            code.hand_back("a primitive gives a value of another class")
        if form is DOUBLE or wanted is not float:
            return value
        narrow = code.let(f"bitcast float {form.narrowed(code, as_double(code, value))} to i32")
        return code.integer(code.let(f"zext i32 {narrow} to i64"))

    with code.noting_refusals():
        args: list[Value] = []
        for at, (param, type_) in enumerate(
            zip(node.primitive.signature.params, node.params, strict=True)
        ):
            value = code.scalar(kind_of(type_), f"%p{at}")
            args.append(evaluated(value) if param.lazy else value)
        result = converted(code, code.call(lift(code, node.primitive.function), *args), node.type)
        code.finish(boxed(code, by_kind(code, result, stored)))
    return code.define(len(node.params), "alwaysinline")


def block_functions(form: Format) -> str:
    """`@dot(a, b)`; and `@weigh`, which gives `(a - b - shift) * scale * weights`."""
    name, suffix = form.name, f"v{_LANES}f{form.bits}"
    vector = f"<{_LANES} x {name}>"
    narrow = "bitcast" if form is DOUBLE else "fptrunc"

    def load(column: str) -> str:
        return f"""
  %{column}.at = getelementptr {name}, ptr %{column}, i64 %at
  %{column}.v = load {vector}, ptr %{column}.at, align 4"""

    def spread(scalar: str) -> str:
        return f"""
  %{scalar}.n = {narrow} double %{scalar} to {name}
  %{scalar}.1 = insertelement {vector} poison, {name} %{scalar}.n, i64 0
  %{scalar}.v = shufflevector {vector} %{scalar}.1, {vector} poison,
                              <{_LANES} x i32> zeroinitializer"""

    def halve(lanes: int) -> str:
        """Add the two halves of the sums, in an order that does not depend on the processor."""
        whole, half = f"<{2 * lanes} x {name}> %sums.{2 * lanes}", f"<{lanes} x {name}>"
        masks = (", ".join(f"i32 {first + n}" for n in range(lanes)) for first in (0, lanes))
        parts = [
            f"  %{part}.{lanes} = shufflevector {whole}, {whole}, <{lanes} x i32> <{mask}>"
            for part, mask in zip(("low", "high"), masks, strict=True)
        ]
        return "\n".join([*parts, f"  %sums.{lanes} = fadd {half} %low.{lanes}, %high.{lanes}"])

    halves = "\n".join(halve(_LANES >> shift) for shift in range(1, _LANES.bit_length()))
    begin = "br label %top\ntop:\n  %at = phi i64 [0, %entry], [%next, %top]"
    end = f"""%next = add i64 %at, {_LANES}
  %more = icmp ult i64 %next, {BLOCK * 8 // form.bits}
  br i1 %more, label %top, label %done
done:"""
    return f"""
declare {vector} @llvm.fma.{suffix}({vector}, {vector}, {vector})

define internal double @dot(ptr %a, ptr %b) nounwind {{
entry:
  {begin}
  %so.far = phi {vector} [zeroinitializer, %entry], [%sums.{_LANES}, %top]{load("a")}{load("b")}
  %sums.{_LANES} = call {vector} @llvm.fma.{suffix}({vector} %a.v, {vector} %b.v, {vector} %so.far)
  {end}
{halves}
  %sum = extractelement <1 x {name}> %sums.1, i64 0
  %wide = {"bitcast" if form is DOUBLE else "fpext"} {name} %sum to double
  ret double %wide
}}

define internal void @weigh(ptr %out, ptr %a, ptr %b, ptr %weights, double %shift,
                            double %scale) nounwind {{
entry:{spread("shift")}{spread("scale")}
  {begin}{load("a")}{load("b")}{load("weights")}
  %less = fsub {vector} %a.v, %b.v
  %moved = fsub {vector} %less, %shift.v
  %scaled = fmul {vector} %moved, %scale.v
  %weighed = fmul {vector} %scaled, %weights.v
  %out.at = getelementptr {name}, ptr %out, i64 %at
  store {vector} %weighed, ptr %out.at, align 4
  {end}
  ret void
}}
"""
