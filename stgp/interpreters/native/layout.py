"""The memory layout of a native tree, and of a kernel's words in the context.

A tree is an array of four-word nodes in prefix order. The first child follows its parent, and each
later one follows the subtree before it. `NODE` is a node as Python writes it, and `Field` is the
same node after linking has rewritten it in place.
"""

from __future__ import annotations

import enum
import struct
from typing import NamedTuple

from stgp.compiler.code import Code
from stgp.compiler.context import Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import OWN_WORDS

NODE = struct.Struct("q2i2q")
"""An opcode, the arity, the number of the node's type, and two operands."""

TREE = "tree"
"""The alias region of nodes and inputs, which tells LLVM that other stores do not change them."""


class Field(enum.Enum):
    """The offset and the width, in bytes, of each part of a node."""

    FUNCTION = 0, 8
    """The address of the node's function. It is the opcode until linking, and for a stored leaf."""
    SIZE = 8, 4
    """The size of the subtree in bytes. Until linking, it is the arity."""
    TYPE = 12, 2
    ARM = 14, 1
    """Which primitive to apply inline, in its parent or in the statement loop; otherwise 0."""
    FIRST = 16, 4
    SECOND = 24, 8
    """The two operands. The first is never negative."""

    # The fields of the statement loop. Most reuse bytes that a statement does not need.
    COST = 15, 1
    """The steps to count on reaching the node. It is at most one more than the node's depth."""
    SUCCESSOR_DISTANCE = 20, 4
    """The distance in bytes to the statement that runs next, or 0 if there is none."""
    SUCCESSOR = FUNCTION
    """That statement's address, which is faster to follow. Only a node with an `ARM` has it."""
    ENTRY = FIRST
    """For a sequence, the distance in bytes to its first node that is not a sequence."""
    FIRST_TARGET = 16, 8
    SECOND_TARGET = SECOND
    """The addresses at which two tail arguments start."""

    def __init__(self, offset: int, width: int) -> None:
        self.offset, self.bits = offset, 8 * width


class Opcode(enum.IntEnum):
    """The built-in kinds of node. A set's own calls, lambdas and so on are numbered from `OWN`."""

    CONSTANT = 0
    """The operands are its tag and bits."""
    PARAMETER = 1
    """The second operand is its offset among the inputs."""
    FOREIGN = 2
    """A node that is not in the set. Running it hands the case back."""
    BOUND = 3
    """The second operand is its index in the environment."""
    BRANCH_CALL = 4
    """A call of one of the program's own functions. The operands are its arity and its number."""
    DEFINITIONS = 5
    """The root of a program with its own functions. The second operand is their count."""
    OWN = 6


class KernelWord(enum.IntEnum):
    """The words of the context that a kernel's programs share. Those of each program follow."""

    RNG = Word.OWN
    STATUS = enum.auto()


class ProgramWords(NamedTuple):
    """The indexes of one program's words in the context.

    Each set of a kernel has its own, so that one program may be called while another is running.
    """

    root: int
    step_limit: int
    steps_left: int
    steps_used: int
    inputs: int
    """The address of the inputs: a tag and bits for the state and for each parameter."""
    is_running: int

    @staticmethod
    def of(number: int) -> ProgramWords:
        """The words for the set with some index. Raises `UnsupportedError` if there is no room."""
        count = len(ProgramWords._fields)
        if number >= (most := (OWN_WORDS - len(KernelWord)) // count):
            raise UnsupportedError(f"it has more than {most} primitive sets")
        first = Word.OWN + len(KernelWord) + number * count
        return ProgramWords(*range(first, first + count))


def read(code: Code, node: str, field: Field) -> str:
    """Load a field of the node at an address, as a 64-bit integer."""
    operand = code.load(node, field.offset, TREE, f"i{field.bits}")
    return operand if field.bits == 64 else code.let(f"zext i{field.bits} {operand} to i64")


def write(code: Code, node: str, field: Field, operand: str | int) -> None:
    """Store a field of the node at an address."""
    narrow = operand if field.bits == 64 else code.let(f"trunc i64 {operand} to i{field.bits}")
    code.store(narrow, node, field.offset, TREE, f"i{field.bits}")


def node_count(code: Code, node: str) -> str:
    """The number of nodes in a linked subtree."""
    return code.op("udiv", read(code, node, Field.SIZE), NODE.size)


def first_child(code: Code, node: str) -> str:
    return code.op("add", node, NODE.size)


def sibling(code: Code, node: str) -> str:
    """The address of the node that follows a linked subtree."""
    return code.op("add", node, read(code, node, Field.SIZE))


def children(code: Code, node: str, arity: int) -> list[str]:
    found: list[str] = []
    for _ in range(arity):
        found.append(sibling(code, found[-1]) if found else first_child(code, node))
    return found
