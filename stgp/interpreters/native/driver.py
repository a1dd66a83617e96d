"""The two functions of a kernel that Python calls, in LLVM assembly."""

from stgp.interpreters.native.code import (
    CONSTANTS,
    ROOT,
    STEP_LIMIT,
    STEPS_USED,
    TURNS_LEFT,
    VARIABLES,
)
from stgp.interpreters.native.nodes import NODE

MAX_TURNS = 1 << 27
"""The turns of all loops in one case, after which it is left to Python."""


def driver(opcodes: int, size: int, variables: int, writes: bool) -> str:
    """`link` readies a batch of trees in place. `run` does the pairs from `first` to `last`.

    Pair number `n` is program `n / width` on case `n % width`. Each case is played in `work`,
    which moves on by `stride` bytes a pair; the two words after the record take the output.
    """

    def word(index: int) -> str:
        return f"getelementptr i64, ptr %context, i64 {index}"

    record = "%copy" if writes else "%original"
    table = ", ".join(f"ptr @node{opcode}" for opcode in range(opcodes))
    return f"""
@functions = internal constant [{opcodes} x ptr] [{table}]
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define void @link(ptr %nodes, i64 %count) nounwind {{
entry:
  br label %next
next:
  %after = phi i64 [%count, %entry], [%index, %measured]
  %index = sub i64 %after, 1
  %node = getelementptr [{NODE.size} x i8], ptr %nodes, i64 %index
  %opcode = load i64, ptr %node
  %listed = getelementptr ptr, ptr @functions, i64 %opcode
  %function = load ptr, ptr %listed
  store ptr %function, ptr %node
  %size.at = getelementptr i64, ptr %node, i64 1
  %arity = load i64, ptr %size.at
  br label %measure
measure:
  %size = phi i64 [{NODE.size}, %next], [%grown, %child]
  %waiting = phi i64 [%arity, %next], [%fewer, %child]
  %complete = icmp eq i64 %waiting, 0
  br i1 %complete, label %measured, label %child
child:
  %child.size.at = getelementptr i8, ptr %size.at, i64 %size
  %child.size = load i64, ptr %child.size.at
  %grown = add i64 %size, %child.size
  %fewer = sub i64 %waiting, 1
  br label %measure
measured:
  store i64 %size, ptr %size.at
  %more = icmp sgt i64 %index, 0
  br i1 %more, label %next, label %done
done:
  ret void
}}

define void @run(ptr %roots, ptr %limits, ptr %cases, i64 %width, ptr %constants, ptr %errors,
                 ptr %steps, ptr %statuses, ptr %work, i64 %stride,
                 i64 %first, i64 %last) nounwind {{
entry:
  %context = alloca [{VARIABLES + 2 * variables} x i64]
  %constants.at = {word(CONSTANTS)}
  %root.at = {word(ROOT)}
  %limit.at = {word(STEP_LIMIT)}
  %used.at = {word(STEPS_USED)}
  %turns.at = {word(TURNS_LEFT)}
  store ptr %constants, ptr %constants.at
  br label %pair
pair:
  %n = phi i64 [%first, %entry], [%following, %pair]
  %copy = phi ptr [%work, %entry], [%copy.following, %pair]
  %program = udiv i64 %n, %width
  %column = urem i64 %n, %width
  %root.in = getelementptr ptr, ptr %roots, i64 %program
  %root = load ptr, ptr %root.in
  store ptr %root, ptr %root.at
  %limit.in = getelementptr i64, ptr %limits, i64 %program
  %limit = load i64, ptr %limit.in
  store i64 %limit, ptr %limit.at
  store i64 0, ptr %used.at
  store i64 {MAX_TURNS}, ptr %turns.at
  %original = getelementptr [{size} x i8], ptr %cases, i64 %column
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %original, i64 {size * writes}, i1 false)
  %error = getelementptr double, ptr %errors, i64 %n
  %output = getelementptr i8, ptr %copy, i64 {size}
  %status = call i8 @case(ptr %context, ptr {record}, ptr %error, ptr %output)
  %status.out = getelementptr i8, ptr %statuses, i64 %n
  store i8 %status, ptr %status.out
  %used = load i64, ptr %used.at
  %used.out = getelementptr i64, ptr %steps, i64 %n
  store i64 %used, ptr %used.out
  %following = add i64 %n, 1
  %copy.following = getelementptr i8, ptr %copy, i64 %stride
  ; After an endless loop the rest are left to Python, which Ctrl-C can stop.
  %turns = load i64, ptr %turns.at
  %lively = icmp sge i64 %turns, 0
  %remaining = icmp slt i64 %following, %last
  %again = and i1 %lively, %remaining
  br i1 %again, label %pair, label %done
done:
  ret void
}}
"""
