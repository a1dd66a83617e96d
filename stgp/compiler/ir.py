"""A thin builder of LLVM assembly, which knows nothing of Python's values.

An *operand* is the text of an LLVM value, such as `%v7`, `42` or `true`. A *condition* is an
operand of type `i1`. `code.Code` extends `Builder` with everything that is specific to Python.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs

WORD = 8
PAIR = "{i64, i64}"
"""What every compiled function returns: a tag and 64 bits."""

Terminator: TypeAlias = str | tuple[str, str]
"""A block's terminator instruction, or else the tag and bits that the block returns."""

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
    """A phi node of type `i64`, with its operand from each predecessor block."""

    name: str
    incoming: list[tuple[str, Block]] = attrs.Factory(list)

    def __str__(self) -> str:
        sources = ", ".join(f"[{operand}, %{block.name}]" for operand, block in self.incoming)
        # A block whose writing was abandoned may have no predecessor, and a phi needs one.
        return f"{self.name} = phi i64 {sources}" if sources else f"{self.name} = add i64 0, 0"


@attrs.define(eq=False)
class Block:
    """A basic block. `end` is `None` until the block is terminated."""

    name: str
    phis: list[Phi] = attrs.Factory(list)
    lines: list[str] = attrs.Factory(list)
    end: Terminator | None = None
    is_dead: bool = False
    """Whether it follows code that did not compile, and is written only to find more reasons."""


class Module:
    """What the functions of one LLVM module share: declarations and alias metadata."""

    def __init__(self) -> None:
        self.declarations: dict[str, None] = {}
        self.symbols: dict[str, int] = {}
        """The addresses of the C functions that are declared, by name."""
        self._regions: dict[str, int] = {}

    def region(self, name: str) -> str:
        """Return the metadata that tells LLVM that accesses to different regions never alias."""
        return f", !tbaa !{5 + 2 * self._regions.setdefault(name, len(self._regions))}"

    def footer(self) -> list[str]:
        """Return the lines that follow the functions.

        Instructions refer to the metadata by number.
        """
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
    """Builds one function by appending instructions to the current `block`.

    Addresses are kept as 64-bit integers, and become pointers only for a load or a store.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self._names = itertools.count()
        self._blocks: list[Block] = []
        self._stack: list[str] = []
        self.block = Block("entry")
        self._blocks.append(self.block)

    def new_block(self) -> Block:
        self._blocks.append(block := Block(f"b{next(self._names)}", is_dead=self.block.is_dead))
        return block

    def let(self, instruction: str) -> str:
        """Append an instruction that has a result, and return the result's operand."""
        name = f"%v{next(self._names)}"
        self.block.lines.append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        """Append an instruction that has no result."""
        self.block.lines.append(instruction)

    def op(self, operation: str, a: str | int, b: str | int) -> str:
        """Append an instruction on two 64-bit integers, such as `add` or `icmp slt`.

        A signed comparison of two literals is folded to `"true"` or `"false"`.
        """
        if operation in _SIGNED_COMPARISONS and is_literal(a) and is_literal(b):
            return "true" if _SIGNED_COMPARISONS[operation](int(a), int(b)) else "false"
        return self.let(f"{operation} i64 {a}, {b}")

    def select(self, condition: str, yes: str | int, no: str | int, type_: str = "i64") -> str:
        return self.let(f"select i1 {condition}, {type_} {yes}, {type_} {no}")

    def negate(self, condition: str) -> str:
        known = {"true": "false", "false": "true"}
        return known.get(condition) or self.let(f"xor i1 {condition}, true")

    def opaque(self, operand: str) -> str:
        """Copy an operand by inline assembly, which stops LLVM from merging the current block."""
        return self.let(f'call i64 asm "", "=r,0"(i64 {operand}) nounwind willreturn memory(none)')

    def phi(self, block: Block, incoming: Iterable[tuple[str, Block]] = ()) -> Phi:
        block.phis.append(phi := Phi(f"%v{next(self._names)}", list(incoming)))
        return phi

    def stack_words(self, count: int) -> str:
        """Reserve words on the stack until the function returns, and return their address."""
        name = f"%v{next(self._names)}"
        self._stack.append(f"{name} = alloca [{max(count, 1)} x i64]")
        return self.let(f"ptrtoint ptr {name} to i64")

    def stack_variable(self) -> str:
        """Return a pointer to one stack word, which LLVM can promote to a register."""
        name = f"%v{next(self._names)}"
        self._stack.append(f"{name} = alloca i64")
        return name

    def pointer(self, address: str, offset: str | int = 0) -> str:
        base = address if address == "%context" else self.let(f"inttoptr i64 {address} to ptr")
        return self.let(f"getelementptr i8, ptr {base}, i64 {offset}") if offset else base

    def load(
        self, address: str, offset: str | int = 0, region: str = "", type_: str = "i64"
    ) -> str:
        """Load from an address. An access with no `region` may alias any other."""
        metadata = region and self.module.region(region)
        return self.let(f"load {type_}, ptr {self.pointer(address, offset)}{metadata}")

    def load_invariant(self, address: str, offset: int) -> str:
        """Load a word that does not change while native code runs."""
        return self.let(f"load i64, ptr {self.pointer(address, offset)}, !invariant.load !0")

    def load_address(self, address: str, offset: int, region: str, size: int) -> str:
        """Load an address of `size` bytes that are sure to exist, so LLVM may hoist their loads."""
        metadata = (
            f"{self.module.region(region)}, !dereferenceable !{{i64 {size}}}, !align !{{i64 8}}"
        )
        pointer = self.let(f"load ptr, ptr {self.pointer(address, offset)}{metadata}")
        return self.let(f"ptrtoint ptr {pointer} to i64")

    def store(
        self,
        operand: str | int,
        address: str,
        offset: str | int = 0,
        region: str = "",
        type_: str = "i64",
    ) -> None:
        metadata = region and self.module.region(region)
        self.do(f"store {type_} {operand}, ptr {self.pointer(address, offset)}{metadata}")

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
        """Call the C function at `address`, or an LLVM intrinsic if there is none.

        `result` is the LLVM type of the result, and each argument is a type and an operand.
        """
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
        """End the current block with a conditional branch. `is_rare` marks `yes` as unlikely."""
        weights = ", !prof !1" * is_rare
        self.block.end = f"br i1 {condition}, label %{yes.name}, label %{no.name}{weights}"

    def switch(self, operand: str, targets: Sequence[tuple[int, Block]], otherwise: Block) -> None:
        arms = " ".join(f"i64 {number}, label %{block.name}" for number, block in targets)
        self.block.end = f"switch i64 {operand}, label %{otherwise.name} [{arms}]"

    def return_pair(self, tag: str | int, bits: str | int, block: Block | None = None) -> None:
        """End a block, by default the current one, by returning."""
        (block or self.block).end = str(tag), str(bits)

    def split_pair(self, pair: str) -> tuple[str, str]:
        tag, bits = (self.let(f"extractvalue {PAIR} {pair}, {at}") for at in (0, 1))
        return tag, bits

    def body(self, unfinished: Terminator) -> str:
        """Return the text of all the blocks, in braces. Unterminated ones end with `unfinished`.

        All returns of a pair share one block. Where LLVM inlines the function it then sees each tag
        on its own, and can drop the caller's test for a failure.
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
