"""Lowering: encoding trees as the arrays of nodes that a kernel runs."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from stgp.compiler.absorbing import absorb
from stgp.compiler.addresses import address_of
from stgp.compiler.executable import Executable, add_entry
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import KindSet, scalar_family
from stgp.compiler.packing import UnexpectedKindError, Words, pack_shared
from stgp.compiler.scalars import encode, is_scalar
from stgp.interpreters import loops
from stgp.interpreters.convention import Convention
from stgp.interpreters.native.layout import NODE, Opcode
from stgp.interpreters.native.nodes import Nodes
from stgp.interpreters.semantics import FIRST_STEP_LIMIT
from stgp.interpreters.templates import Templates
from stgp.population.forest import Forest
from stgp.trees.constants import is_mutable
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Node, Variable
from stgp.trees.visitor import Visitor
from stgp.types.terms import Type
from stgp.types.values import classes

TREE_BYTES = 2 * WORD
"""The bytes for each set in a row of `LinkedTrees.table`."""


@attrs.frozen(eq=False)
class LinkedTrees:
    """Trees that are ready to run, for as long as `kept` is alive.

    A row of `table` has, for each set, the address of a tree's root and its step limit.
    """

    table: Words
    kept: object


class Lowering(Visitor[bytes]):
    """Encodes the trees of one set. A visit returns one node's words, in the form `NODE`."""

    def __init__(self, nodes: Nodes, convention: Convention) -> None:
        self._nodes, self._convention = nodes, convention
        self._link = f"link{nodes.words.root}"
        add_entry(nodes.unit, self._link, 2, nodes.link)
        self._mutable_kinds: dict[Type, KindSet] = {}
        self._templates: Templates | None = None
        self._generation = 0
        """The compilation of the executable for which `_templates` was made."""
        self._absorb([c for c in nodes.grammar.constants if c not in nodes.opcodes])
        for ephemeral in nodes.grammar.vocabulary.ephemerals:
            numbers = [cls() for cls in classes(ephemeral.type) if cls in (bool, int, float, str)]
            absorb(nodes.unit, nodes.results(ephemeral.type), numbers)

    def _words(self, node: Node, opcode: int, first: int, second: int) -> bytes:
        return NODE.pack(
            opcode, len(node.params), self._nodes.type_number(node.type), first, second
        )

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> bytes:
        return self._registered(node)

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> bytes:
        # A program's own function is never run as a lambda: a call goes straight to its body.
        return self._registered(node)

    def _registered(self, node: Node) -> bytes:
        opcode = self._nodes.opcodes.get(node.without_units(), Opcode.FOREIGN)
        return self._words(node, opcode, 0, 0)

    def visit_constant(self, node: Constant) -> bytes:
        """It returns empty bytes for a constant that `_pack` must encode."""
        if node in self._nodes.opcodes or not self._nodes.has_leaves:
            return self._registered(node)
        if not is_scalar(node.value):
            return b""
        kind = self._nodes.results(node.type).root.members.get(scalar_family(type(node.value)))
        return self._words(node, Opcode.CONSTANT, kind.tag, encode(node.value)) if kind else b""

    def visit_variable(self, node: Variable) -> bytes:
        if node.index is not None:
            return self._words(node, Opcode.BOUND, 0, node.index)
        if node.name not in self._convention.positions:
            return self._registered(node)
        return self._words(
            node, Opcode.PARAMETER, 0, 2 * WORD * self._convention.positions[node.name]
        )

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> bytes:
        return self._words(
            node, self._if_set_has_functions(Opcode.BRANCH_CALL), len(node.params), node.index
        )

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> bytes:
        opcode = self._if_set_has_functions(Opcode.DEFINITIONS)
        return self._words(node, opcode, 0, len(node.functions))

    def _if_set_has_functions(self, opcode: Opcode) -> Opcode:
        return Opcode.FOREIGN if self._nodes.grammar.vocabulary.functions is None else opcode

    def lower(self, executable: Executable, forest: Forest) -> LinkedTrees:
        """Encode and link a forest. Raises `UnsupportedError`.

        A constant of a new kind makes the kernel compile again, after which encoding starts over.
        """
        while True:
            if self._templates is None or self._generation != executable.generation:
                encode = functools.partial(self._encode, executable)
                self._templates = Templates(forest.symbols, encode)
                self._generation = executable.generation
            words, kept = self._templates.expand(forest)
            if self._generation == executable.generation:
                break
        address, count, limit = address_of(words), len(forest), self._convention.step_limit
        executable.call(self._link, address, len(forest.nodes))
        table, base_limit = np.empty((count, 2), np.int64), limit or FIRST_STEP_LIMIT
        loops.locate_trees(forest.starts, count, address, base_limit, limit is None, table)
        return LinkedTrees(table, (words, kept))

    def _encode(self, executable: Executable, nodes: Sequence[Node]) -> tuple[list[bytes], object]:
        words = {node: node.accept(self, ()) for node in nodes}
        constants = [
            node for node, encoded in words.items() if not encoded and isinstance(node, Constant)
        ]
        try:
            kept = self._pack(constants, words)
        except UnexpectedKindError:
            self._absorb(constants)
            executable.compile()
            kept = self._pack(constants, words)
        return [words[node] for node in nodes], kept

    def _kinds(self, node: Constant) -> KindSet:
        """The kinds that a constant is packed as. A mutable one has its own, as it is copied."""
        if is_mutable(node):
            return self._mutable_kinds.setdefault(node.type, KindSet())
        return self._nodes.results(node.type)

    def _absorb(self, constants: Sequence[Constant]) -> None:
        nodes = self._nodes
        for node in constants:
            absorb(nodes.unit, kinds := self._kinds(node), [node.value], is_global=True)
            if is_mutable(node) and kinds not in nodes.opcodes:
                nodes.register(kinds, functools.partial(nodes.copied_constant, node.type, kinds))

    def _pack(self, constants: Sequence[Constant], words: dict[Node, bytes]) -> object:
        """Pack some constants and set their `words`. Returns the memory that those point into."""
        kinds = list(map(self._kinds, constants))
        packed = pack_shared(
            self._nodes.unit, [(k, c.value) for k, c in zip(kinds, constants, strict=True)]
        )
        for at, node in enumerate(constants):
            opcode = self._nodes.opcodes.get(kinds[at], Opcode.CONSTANT)
            words[node] = self._words(node, opcode, packed[0][len(constants) + at], packed[0][at])
        return packed
