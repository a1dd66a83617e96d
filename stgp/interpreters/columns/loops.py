"""Each call as a loop over one block of rows, compiled from its primitive's own source.

Whatever would raise, or leave native code unsure, only sets a flag. With no way out of a loop but
its end, LLVM turns its branches into selections and vectorises it.
"""

from __future__ import annotations

import contextlib
import functools

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.columns.functions import DOUBLE, Format
from stgp.interpreters.columns.sheet import MAX_ARITY, kind_of
from stgp.interpreters.native.calls import call
from stgp.interpreters.native.code import Code, Unit, Unreachable
from stgp.interpreters.native.nodes import converted
from stgp.interpreters.native.numbers import as_double
from stgp.interpreters.native.statements import Site
from stgp.interpreters.native.values import Routine, Scalar, Static, Value, flag, real, whole
from stgp.interpreters.native.variables import by_kind
from stgp.trees.nodes import Call

BLOCK = 2048
"""The bytes of one node's values at a time, so few that a whole tree's stay in the cache."""

_LANES = 32


def loop(unit: Unit, name: str, node: Call, form: Format) -> str:
    """A function of the context, the place for its results and those of its arguments."""
    code = Code(unit)
    row, trouble = code.local("i64", "0"), code.local(form.whole, "0")
    result, failed = code.local(form.whole), code.local(form.whole)
    top, end, done = code.label(), code.label(), code.label()

    def body() -> None:
        for fresh in result, failed:  # A value that lasted from row to row would stop vectorising.
            code.store("0", fresh, form.whole)
        args: list[Value] = []
        for index, (param, type_) in enumerate(
            zip(node.primitive.signature.params, node.params, strict=True)
        ):
            value = _read(code, f"%arg{index}", code.load(row), kind_of(type_), form)
            args.append(Routine(functools.partial(_itself, value)) if param.lazy else value)
        given = call(Site(code, (node,)), Static(node.primitive.function), args, {})
        kind = kind_of(node.type)
        taken = by_kind(
            code, converted(code, given, node.type), lambda v: v if v.kind is kind else code.bail()
        )
        assert isinstance(taken, Scalar)
        code.store(_stored(code, taken, form), result, form.whole)

    code.goto(top)
    try:
        code.block(top, body, end)
    except UnsupportedError as error:
        raise UnsupportedError(f"the primitive `{node.name}` does not compile: {error}") from None
    for label in code.ends.values():
        code.block(label, functools.partial(code.store, "1", failed, form.whole), end)
    with contextlib.suppress(Unreachable):
        code.enter(end)
        at, flags = code.load(row), [code.load(word, form.whole) for word in (trouble, failed)]
        code.store(code.let(f"or {form.whole} {flags[0]}, {flags[1]}"), trouble, form.whole)
        code.store(
            code.load(result, form.whole), code.offset("%out", at, form.bits // 8), form.whole
        )
        code.store(following := code.let(f"add nuw i64 {at}, 1"), row)
        code.fork(code.let(f"icmp ult i64 {following}, {BLOCK * 8 // form.bits}"), top, done)
        code.enter(done)
        code.do(f"ret i1 {code.let(f'icmp ne {form.whole} {code.load(trouble, form.whole)}, 0')}")
    args = "".join(f", ptr noalias readonly %arg{index}" for index in range(MAX_ARITY))
    return code.define(f"i1 @{name}(ptr noalias %context, ptr noalias %out{args})")


def _itself(value: Value) -> Value:
    return value


def _read(code: Code, column: str, row: str, kind: type, form: Format) -> Scalar:
    address = code.offset(column, row, form.bits // 8)
    if kind is bool:
        return flag(code, code.let(f"icmp ne {form.whole} {code.load(address, form.whole)}, 0"))
    if kind is int:
        if form is not DOUBLE:
            raise UnsupportedError("whole numbers need 64 bits")
        return whole(code.load(address))
    value = code.load(address, form.name)
    return real(code, form.widened(code, value))


def _stored(code: Code, value: Scalar, form: Format) -> str:
    if form is DOUBLE:
        return value.bits
    if value.kind is not float:
        return code.let(f"trunc i64 {value.bits} to i32")
    narrow = form.narrowed(code, as_double(code, value))
    return code.let(f"bitcast float {narrow} to i32")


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

    begin = "br label %top\ntop:\n  %at = phi i64 [0, %entry], [%next, %top]"
    end = f"""%next = add i64 %at, {_LANES}
  %more = icmp ult i64 %next, {BLOCK * 8 // form.bits}
  br i1 %more, label %top, label %done
done:"""
    return f"""
declare {vector} @llvm.fmuladd.{suffix}({vector}, {vector}, {vector})
declare {name} @llvm.vector.reduce.fadd.{suffix}({name}, {vector})

define internal double @dot(ptr %a, ptr %b) nounwind {{
entry:
  {begin}
  %so.far = phi {vector} [zeroinitializer, %entry], [%sums, %top]{load("a")}{load("b")}
  %sums = call {vector} @llvm.fmuladd.{suffix}({vector} %a.v, {vector} %b.v, {vector} %so.far)
  {end}
  %sum = call reassoc {name} @llvm.vector.reduce.fadd.{suffix}({name} 0.0, {vector} %sums)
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
