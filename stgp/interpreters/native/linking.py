"""Linking: rewriting an array of nodes, in place, from the form `NODE` to the form `Field`."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from stgp.compiler.code import Code
from stgp.compiler.flow import apply_repeatedly, repeat
from stgp.compiler.ir import WORD
from stgp.compiler.unit import Function
from stgp.interpreters.native.layout import NODE, Field, first_child, read, sibling, write
from stgp.interpreters.native.statements import StatementLoop


def write_link(
    code: Code,
    nodes: str,
    count: str,
    functions: Mapping[int, Function],
    arms: Mapping[int, int],
    statements: StatementLoop,
) -> None:
    """Write the code that links `count` nodes, which may be those of many trees.

    `functions` and `arms` are keyed by opcode, and an opcode with no function is left as it is.
    Nodes are linked from last to first, so that a node's children already have their sizes.
    """
    opcodes = range(max([*functions, *arms]) + 1)
    addresses = {opcode: f"ptrtoint (ptr {f.name} to i64)" for opcode, f in functions.items()}
    address_table = _table(code, [addresses.get(opcode, opcode) for opcode in opcodes])
    arm_table = _table(code, [arms.get(opcode, 0) for opcode in opcodes]) if arms else None

    def node_at(index: str) -> str:
        return code.op("add", nodes, code.op("mul", index, NODE.size))

    def link_from_end(index: str) -> None:
        node = node_at(code.op("sub", code.op("sub", count, index), 1))
        offset = code.op("mul", read(code, node, Field.FUNCTION), WORD)
        write(code, node, Field.FUNCTION, code.load(address_table, offset))
        arity = read(code, node, Field.SIZE)
        end = apply_repeatedly(
            code, arity, first_child(code, node), functools.partial(sibling, code)
        )
        write(code, node, Field.SIZE, code.op("sub", end, node))
        if arm_table is not None:
            write(code, node, Field.ARM, code.load(arm_table, offset))
        if statements.loop:
            write(code, node, Field.COST, 1)
            statements.link_entry(code, node)

    repeat(code, count, link_from_end, is_plain=True)
    if statements.loop:
        repeat(code, count, lambda at: statements.link_successors(code, node_at(at)), is_plain=True)


def _table(code: Code, words: Sequence[str | int]) -> str:
    """The address of some words on the stack."""
    table = code.stack_words(len(words))
    for at, word in enumerate(words):
        code.store(word, table, WORD * at)
    return table
