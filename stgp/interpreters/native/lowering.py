"""From trees to the arrays of nodes that a kernel runs."""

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
from stgp.compiler.packing import MisfitError, Words, pack_shared
from stgp.compiler.scalars import encode, is_scalar
from stgp.interpreters import loops
from stgp.interpreters.convention import Convention
from stgp.interpreters.native.nodes import NODE, Nodes, Opcode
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
"""What each set takes of a row of `LinkedTrees.table`."""


@attrs.frozen(eq=False)
class LinkedTrees:
    """A row of `table` has, for each set, the address of a tree's root and its step limit."""

    table: Words
    kept: object


class Lowering(Visitor[bytes]):
    """Gives a node's words, with its opcode and arity where linking puts its function and size."""

    def __init__(self, nodes: Nodes, convention: Convention) -> None:
        self._nodes, self._convention = nodes, convention
        self._link = f"link{nodes.words.root}"
        add_entry(nodes.unit, self._link, 2, nodes.link)
        self._originals: dict[Type, KindSet] = {}
        self._templates: Templates | None = None
        self._generation = 0
        """That of the executable for which the templates were made."""
        self._learn([c for c in nodes.grammar.constants if c not in nodes.opcodes])
        for ephemeral in nodes.grammar.vocabulary.ephemerals:
            numbers = [cls() for cls in classes(ephemeral.type) if cls in (bool, int, float, str)]
            absorb(nodes.unit, nodes.results(ephemeral.type), numbers)

    def _words(self, node: Node, opcode: int, first: int, second: int) -> bytes:
        return NODE.pack(
            opcode, len(node.params), self._nodes.type_number(node.type), first, second
        )

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> bytes:
        return self._own(node)

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> bytes:
        return self._own(node)  # A branch call goes straight to the body of its function.

    def _own(self, node: Node) -> bytes:
        opcode = self._nodes.opcodes.get(node.without_units(), Opcode.FOREIGN)
        return self._words(node, opcode, 0, 0)

    def visit_constant(self, node: Constant) -> bytes:
        """One that is not a scalar gives nothing, since those are packed together."""
        if node in self._nodes.opcodes or not self._nodes.has_leaves:
            return self._own(node)
        if not is_scalar(node.value):
            return b""
        kind = self._nodes.results(node.type).root.members.get(scalar_family(type(node.value)))
        return self._words(node, Opcode.CONSTANT, kind.tag, encode(node.value)) if kind else b""

    def visit_variable(self, node: Variable) -> bytes:
        if node.index is not None:
            return self._words(node, Opcode.BOUND, 0, node.index)
        if node.name not in self._convention.positions:
            return self._own(node)
        return self._words(
            node, Opcode.PARAMETER, 0, 2 * WORD * self._convention.positions[node.name]
        )

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> bytes:
        return self._words(node, self._scoped(Opcode.BRANCH_CALL), len(node.params), node.index)

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> bytes:
        opcode = self._scoped(Opcode.DEFINITIONS)
        return self._words(node, opcode, 0, len(node.functions))

    def _scoped(self, opcode: Opcode) -> Opcode:
        return Opcode.FOREIGN if self._nodes.grammar.vocabulary.functions is None else opcode

    def lower(self, executable: Executable, forest: Forest) -> LinkedTrees:
        """Constants of new kinds make it compile again. Raises `UnsupportedError`."""
        while True:
            if self._templates is None or self._generation != executable.generation:
                describe = functools.partial(self._describe, executable)
                self._templates = Templates(forest.symbols, describe)
                self._generation = executable.generation
            words, kept = self._templates.expand(forest)
            if self._generation == executable.generation:
                break
        address, count, limit = address_of(words), len(forest), self._convention.step_limit
        executable.call(self._link, address, len(forest.nodes))
        table, least = np.empty((count, 2), np.int64), limit or FIRST_STEP_LIMIT
        loops.locate_trees(forest.starts, count, address, least, limit is None, table)
        return LinkedTrees(table, (words, kept))

    def _describe(
        self, executable: Executable, nodes: Sequence[Node]
    ) -> tuple[list[bytes], object]:
        words = {node: node.accept(self, ()) for node in nodes}
        constants = [node for node, own in words.items() if not own and isinstance(node, Constant)]
        try:
            kept = self._pack(constants, words)
        except MisfitError:
            self._learn(constants)
            executable.compile()
            kept = self._pack(constants, words)
        return [words[node] for node in nodes], kept

    def _kinds(self, node: Constant) -> KindSet:
        if is_mutable(node):
            return self._originals.setdefault(node.type, KindSet())
        return self._nodes.results(node.type)

    def _learn(self, constants: Sequence[Constant]) -> None:
        nodes = self._nodes
        for node in constants:
            absorb(nodes.unit, kinds := self._kinds(node), [node.value], is_global=True)
            if is_mutable(node) and kinds not in nodes.opcodes:
                nodes.register(kinds, functools.partial(nodes.copied_constant, node.type, kinds))

    def _pack(self, constants: Sequence[Constant], words: dict[Node, bytes]) -> object:
        """Give some constants their words, and return what those point into."""
        kinds = list(map(self._kinds, constants))
        packed = pack_shared(
            self._nodes.unit, [(k, c.value) for k, c in zip(kinds, constants, strict=True)]
        )
        for at, node in enumerate(constants):
            opcode = self._nodes.opcodes.get(kinds[at], Opcode.CONSTANT)
            words[node] = self._words(node, opcode, packed[0][len(constants) + at], packed[0][at])
        return packed
