"""Writing one function in LLVM's assembly language. Operands are text: `%v7`, `42` or `true`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs

WORD = 8
PAIR = "{i64, i64}"
"""What every compiled function returns: a tag and 64 bits."""

End: TypeAlias = str | tuple[str, str]
"""The instruction that leaves a block, or else the tag and bits that it returns."""

_SIGNED_COMPARISONS = {
    "icmp eq": operator.eq,
    "icmp ne": operator.ne,
    "icmp slt": operator.lt,
    "icmp sle": operator.le,
    "icmp sgt": operator.gt,
    "icmp sge": operator.ge,
}


def is_literal(operand: str | int) -> bool:
    return isinstance(operand, int) or not operand.startswith("%")


@attrs.define(eq=False)
class Phi:
    name: str
    incoming: list[tuple[str, Block]] = attrs.Factory(list)

    def __str__(self) -> str:
        sources = ", ".join(f"[{operand}, %{block.name}]" for operand, block in self.incoming)
        # A block whose writing was abandoned may have no way in.
        return f"{self.name} = phi i64 {sources}" if sources else f"{self.name} = add i64 0, 0"


@attrs.define(eq=False)
class Block:
    name: str
    phis: list[Phi] = attrs.Factory(list)
    lines: list[str] = attrs.Factory(list)
    end: End | None = None


class Module:
    """What the functions of one module share: declarations, and regions of memory."""

    def __init__(self) -> None:
        self.declarations: dict[str, None] = {}
        self.symbols: dict[str, int] = {}
        """The addresses of the C functions that are declared, by name."""
        self._regions: dict[str, int] = {}

    def region(self, name: str) -> str:
        """An annotation telling LLVM that accesses with different names never overlap."""
        return f", !tbaa !{5 + 2 * self._regions.setdefault(name, len(self._regions))}"

    def footer(self) -> list[str]:
        lines = [
            *self.declarations,
            "!0 = !{}",
            '!1 = !{!"branch_weights", i32 1, i32 2000}',
            '!2 = !{!"regions"}',
            '!3 = distinct !{!3, !{!"llvm.loop.disable_nonforced"}, !{!"llvm.loop.align", i32 64}}',
        ]
        for number in self._regions.values():
            own = 4 + 2 * number
            lines.append(f'!{own} = !{{!"region {number}", !2, i64 0}}')
            lines.append(f"!{own + 1} = !{{!{own}, !{own}, i64 0}}")
        return lines


class Builder:
    """Instructions go to the end of `block`. Addresses are integers until they are used."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._names = itertools.count()
        self._blocks: list[Block] = []
        self._stack: list[str] = []
        self.block = self.new_block()

    def new_block(self) -> Block:
        self._blocks.append(block := Block(f"b{next(self._names)}"))
        return block

    def let(self, instruction: str) -> str:
        name = f"%v{next(self._names)}"
        self.block.lines.append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        self.block.lines.append(instruction)

    def op(self, operation: str, a: str | int, b: str | int) -> str:
        """An instruction on two 64-bit integers, such as `add` or `icmp slt`."""
        if operation in _SIGNED_COMPARISONS and is_literal(a) and is_literal(b):
            return "true" if _SIGNED_COMPARISONS[operation](int(a), int(b)) else "false"
        return self.let(f"{operation} i64 {a}, {b}")

    def select(self, condition: str, yes: str | int, no: str | int, type_: str = "i64") -> str:
        return self.let(f"select i1 {condition}, {type_} {yes}, {type_} {no}")

    def negate(self, condition: str) -> str:
        known = {"true": "false", "false": "true"}
        return known.get(condition) or self.let(f"xor i1 {condition}, true")

    def opaque(self, operand: str) -> str:
        """A copy that LLVM cannot see through or move, so its block stays a block of its own."""
        return self.let(f'call i64 asm "", "=r,0"(i64 {operand}) nounwind willreturn memory(none)')

    def phi(self, block: Block, incoming: Iterable[tuple[str, Block]] = ()) -> Phi:
        block.phis.append(phi := Phi(f"%v{next(self._names)}", list(incoming)))
        return phi

    def stack_words(self, count: int) -> str:
        """The address of some words that last until the function returns."""
        name = f"%v{next(self._names)}"
        self._stack.append(f"{name} = alloca [{max(count, 1)} x i64]")
        return self.let(f"ptrtoint ptr {name} to i64")

    def stack_variable(self) -> str:
        """A pointer to one word whose address is never taken, so that it can be a register."""
        name = f"%v{next(self._names)}"
        self._stack.append(f"{name} = alloca i64")
        return name

    def pointer(self, address: str, offset: str | int = 0) -> str:
        base = address if address == "%context" else self.let(f"inttoptr i64 {address} to ptr")
        return self.let(f"getelementptr i8, ptr {base}, i64 {offset}") if offset else base

    def load(
        self, address: str, offset: str | int = 0, region: str = "", type_: str = "i64"
    ) -> str:
        """An access with no `region` may overlap any other."""
        note = region and self.module.region(region)
        return self.let(f"load {type_}, ptr {self.pointer(address, offset)}{note}")

    def load_invariant(self, address: str, offset: int) -> str:
        """Load a word that does not change while native code runs."""
        return self.let(f"load i64, ptr {self.pointer(address, offset)}, !invariant.load !0")

    def load_address(self, address: str, offset: int, region: str, size: int) -> str:
        """Load the address of some bytes that are sure to exist, so LLVM may read them early."""
        notes = f"{self.module.region(region)}, !dereferenceable !{{i64 {size}}}, !align !{{i64 8}}"
        pointer = self.let(f"load ptr, ptr {self.pointer(address, offset)}{notes}")
        return self.let(f"ptrtoint ptr {pointer} to i64")

    def store(
        self,
        operand: str | int,
        address: str,
        offset: str | int = 0,
        region: str = "",
        type_: str = "i64",
    ) -> None:
        note = region and self.module.region(region)
        self.do(f"store {type_} {operand}, ptr {self.pointer(address, offset)}{note}")

    def move_bytes(self, target: str, source: str, count: str | int) -> None:
        name = "@llvm.memmove.p0.p0.i64"
        self.module.declarations[f"declare void {name}(ptr, ptr, i64, i1)"] = None
        pointers = f"ptr {self.pointer(target)}, ptr {self.pointer(source)}"
        self.do(f"call void {name}({pointers}, i64 {count}, i1 false)")

    def call_c(
        self,
        result: str,
        name: str,
        *args: tuple[str, str | int],
        address: int = 0,
        is_pure: bool = False,
    ) -> str:
        """Call an LLVM intrinsic, or the C function at `address`. `args` have their types."""
        if address:
            self.module.symbols[name] = address
        types = ", ".join(type_ for type_, _ in args)
        effects = "nounwind willreturn memory(none)" if is_pure else "nounwind"
        self.module.declarations[f"declare {result} @{name}({types}) {effects}"] = None
        call = f"call {result} @{name}({', '.join(f'{type_} {x}' for type_, x in args)})"
        if result == "void":
            self.do(call)
            return "0"
        return self.let(call)

    def math(self, name: str, *operands: str, type_: str = "double") -> str:
        """Call one of LLVM's intrinsics whose operands and result are all of one type."""
        suffix = {"double": "f64", "float": "f32"}.get(type_, type_)
        return self.call_c(type_, f"llvm.{name}.{suffix}", *((type_, x) for x in operands))

    def jump(self, target: Block, is_plain_loop: bool = False) -> None:
        """With `is_plain_loop`, the jump closes a loop that LLVM must not unroll or vectorise.

        Such a loop starts on a cache line, so its speed does not depend on the code before it.
        """
        self.block.end = f"br label %{target.name}" + ", !llvm.loop !3" * is_plain_loop

    def fork(self, condition: str, yes: Block, no: Block, is_rare: bool = False) -> None:
        weights = ", !prof !1" * is_rare
        self.block.end = f"br i1 {condition}, label %{yes.name}, label %{no.name}{weights}"

    def switch(self, operand: str, targets: Sequence[tuple[int, Block]], otherwise: Block) -> None:
        arms = " ".join(f"i64 {number}, label %{block.name}" for number, block in targets)
        self.block.end = f"switch i64 {operand}, label %{otherwise.name} [{arms}]"

    def return_pair(self, tag: str | int, bits: str | int, block: Block | None = None) -> None:
        """End a block, by default the current one, by returning."""
        (block or self.block).end = str(tag), str(bits)

    def split_pair(self, pair: str) -> tuple[str, str]:
        return self.let(f"extractvalue {PAIR} {pair}, 0"), self.let(
            f"extractvalue {PAIR} {pair}, 1"
        )

    def body(self, unfinished: End) -> str:
        """All the blocks, between braces. Any that was abandoned ends with `unfinished`.

        All returns of a pair share one block. Where LLVM inlines the function it then sees each
        tag on its own, and can drop the caller's test for a failure.
        """
        lines, tag, bits = ["{"], Phi("%tag"), Phi("%bits")
        for block in self._blocks:
            lines += [f"{block.name}:", *(self._stack if block is self._blocks[0] else ())]
            if isinstance(end := block.end or unfinished, tuple):
                tag.incoming.append((end[0], block))
                bits.incoming.append((end[1], block))
                end = "br label %exit"
            lines += [*map(str, block.phis), *block.lines, end]
        if tag.incoming:
            lines += ["exit:", str(tag), str(bits)]
            lines.append(f"%half = insertvalue {PAIR} poison, i64 %tag, 0")
            lines.append(f"%pair = insertvalue {PAIR} %half, i64 %bits, 1")
            lines.append(f"ret {PAIR} %pair")
        return "\n".join([*lines, "}"])
