"""Copies packed values to the heap, in native code; see `packing.Images`."""

from stgp.compiler.code import Code
from stgp.compiler.flow import repeat
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import KindSet
from stgp.compiler.memory import allocate
from stgp.compiler.values import Tagged, of_kinds


def load_image(code: Code, row: str, kinds: KindSet) -> Tagged:
    """Copy a packed value to the heap. `row` is the address of a row of `Images.table`."""
    copy = copy_image(code, row)
    return of_kinds(code.members(kinds), code.load(copy), code.load(copy, WORD))


def copy_image(code: Code, row: str) -> str:
    """Like `load_image`, but return the address of the copy's tag, which its bits follow."""
    source, count, links, link_count = (code.load(row, WORD * at) for at in range(4))
    copy = allocate(code, size := code.op("mul", count, WORD))
    code.move_bytes(copy, source, size)

    def relocate(index: str) -> None:
        offset = code.op("mul", code.load(links, code.op("mul", index, WORD)), WORD)
        code.store(code.op("add", code.load(copy, offset), copy), copy, offset)

    repeat(code, link_count, relocate, is_plain=True)
    return copy
