"""Evaluating candidates by running each one whole, for a set whose primitives have side effects."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np

from stgp.enumeration.keys import ABANDONED_KEY, FAULT, FAULT_KEY, Keys, TooLongError, key_of
from stgp.enumeration.table import BehaviourTable, InputRow, PrimitiveWrapper
from stgp.enumeration.trees import NO_CHILD, Candidates
from stgp.interpreters.closures import closures
from stgp.interpreters.isolation.copying import deep_copy
from stgp.interpreters.isolation.protection import private_copy
from stgp.interpreters.isolation.writes import Writes, writes_of
from stgp.interpreters.semantics import Halt
from stgp.trees.expr import Expr, from_nodes
from stgp.trees.nodes import Call, Node


def row_writes(table: BehaviourTable) -> Writes:
    """The most that the source of any of the set's primitives shows it may do to its arguments."""
    return max(map(writes_of, table.grammar.vocabulary.primitives), default=Writes.NONE)


def fresh_row(table: BehaviourTable, row: InputRow, writes: Writes) -> InputRow:
    """A copy of a row that a program may change. Arguments that were one object remain so."""
    states = 1 if table.grammar.signature.state else 0
    return *map(deep_copy, row[:states]), *private_copy(row[states:], writes)


class WholeProgramEvaluator:
    """Evaluates candidates by running each whole program on a fresh copy of each row."""

    def __init__(self, table: BehaviourTable, guard: PrimitiveWrapper | None) -> None:
        self._table, self._guard = table, guard
        self._writes, self._frame = row_writes(table), table.new_frame()
        self._guarded: dict[Node, Node] = {}

    def evaluate(self, candidates: Candidates) -> Keys:
        """A row of keys for each candidate."""
        trees, keys = self._table.trees, []
        for symbol, children in zip(*(part.tolist() for part in candidates), strict=True):
            below = (node for child in children if child != NO_CHILD for node in trees.nodes(child))
            run = self.compiled(from_nodes((trees.catalogue.node(symbol), *below)))
            keys.append([self._key(run, row) for row in self._table.rows])
        return np.array(keys, np.int64)

    def value(self, id_: int, row: int) -> object:
        """What a program gives on a row, or `FAULT`."""
        try:
            return self.compiled(self._table.trees.expr(id_))(self._table.rows[row])[0]
        except Halt:
            return FAULT

    def compiled(self, expr: Expr[object]) -> Callable[[InputRow], tuple[object, InputRow]]:
        """A function from a row to the program's result or `FAULT`, and the row after the run.

        The function raises `Halt` at the step limit.
        """
        if self._guard:
            expr = Expr(tuple(map(self._guarded_node, expr.nodes)), expr.depths)
        thunk = closures(expr, self._frame)

        def run(row: InputRow) -> tuple[object, InputRow]:
            row = fresh_row(self._table, row, self._writes)
            self._table.enter(self._frame, row)
            try:
                return thunk(), row
            except Exception:
                return FAULT, row

        return run

    def _key(self, run: Callable[[InputRow], tuple[object, InputRow]], row: InputRow) -> int:
        try:
            result, _ = run(row)
            return FAULT_KEY if result is FAULT else key_of(result, self._table.max_length)
        except (Halt, TooLongError):
            return ABANDONED_KEY

    def _guarded_node(self, node: Node) -> Node:
        if isinstance(node, Call) and self._guard and node not in self._guarded:
            primitive = attrs.evolve(node.primitive, function=self._guard(node.primitive))
            self._guarded[node] = Call.of(primitive, node.type_args)
        return self._guarded.get(node, node)
