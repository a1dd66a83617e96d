"""The sufficiency check's enumeration, with lambdas, and with no claim to be whole."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from stgp.checks.edges import edge_values
from stgp.checks.enumeration import Behaviour, Enumeration
from stgp.grammar.scope import Scope
from stgp.interpreters.closures import closures
from stgp.interpreters.semantics import Frame
from stgp.primitive_set import PrimitiveSet
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Lambda, Variable
from stgp.types.terms import FunctionType, Type
from stgp.types.values import is_instance

_LARGEST_BODY = 4
_MOST_BODIES = 400
"""Of one function type and size."""
_BODY_ROWS = 24
_STEPS_A_UNIT = 0.6


class _Direct(Enumeration):
    """Leaves out what a solution can do without: subtrees of constants, faults and branches."""

    keeps_faults = False

    def uses(self, call: Call) -> bool:
        return not any(param.lazy for param in call.primitive.signature.params)

    def apply(self, call: Call, children: tuple[Behaviour, ...]) -> Behaviour | None:
        for child in children:
            if type(child.node) is not Constant:
                return super().apply(call, children)
        return None


class Deepening(_Direct):
    """A lambda counts for no more than its body, whose behaviour is told from some sample items."""

    def __init__(
        self,
        primitives: PrimitiveSet[..., object],
        inputs: Sequence[tuple[object, ...]],
        budget: int,
    ) -> None:
        super().__init__(primitives.grammar, inputs, budget)
        self._primitives = primitives
        self._frame = Frame(primitives.convention.positions)
        self._bodies: dict[tuple[Type, ...], _Direct] = {}
        self._again: dict[int, Behaviour | None] = {}

    def level(self) -> Iterator[Behaviour]:
        for slot, bank in self.banks.items() if 1 < self.size <= _LARGEST_BODY + 1 else ():
            if isinstance(slot, FunctionType):
                bank[self.size - 1] = [self._function(slot, body) for body in self._bodies_of(slot)]
        return super().level()

    def apply(self, call: Call, children: tuple[Behaviour, ...]) -> Behaviour | None:
        if type(children[0].node) is not Lambda:
            return super().apply(call, children)
        self._frame.steps_left = sys.maxsize
        found = super().apply(call, children)
        self.budget -= int((sys.maxsize - self._frame.steps_left) / _STEPS_A_UNIT)
        return found

    def again(self, found: Behaviour) -> Behaviour | None:
        """A program from another enumeration, on this one's inputs; `None` if it fails on any."""
        if id(found) not in self._again:
            node = found.node
            if isinstance(node, Lambda):
                assert isinstance(node.type, FunctionType)
                result: Behaviour | None = self._function(node.type, found.children[0])
            elif isinstance(node, Call):
                children = tuple(filter(None, map(self.again, found.children)))
                result = self.apply(node, children) if len(children) == len(node.params) else None
            else:
                result = self.leaf(node)
            self._again[id(found)] = result
        return self._again[id(found)]

    def _bodies_of(self, slot: FunctionType) -> list[Behaviour]:
        binds, size = slot.args[:-1], self.size - 1
        if size + len(binds) > _LARGEST_BODY + 1:
            return []
        if binds not in self._bodies:
            self._bodies[binds] = _Direct(self.grammar, self._rows(binds), 0, Scope(binds))
        bodies = self._bodies[binds]
        while bodies.size <= size:
            bodies.budget, before = self.budget // 8, bodies.candidates
            for _ in bodies.level():
                pass
            self.budget, self.candidates = (
                self.budget - self.budget // 8 + bodies.budget,
                self.candidates + bodies.candidates - before,
            )
        found = bodies.banks.get(slot.args[-1], [[]] * (size + 1))[size]
        return list(
            itertools.islice((body for body in found if _reads(body) == len(binds)), _MOST_BODIES)
        )

    def _rows(self, binds: Sequence[Type]) -> list[tuple[object, ...]]:
        """Examples' inputs, each with items of its own, or constants, for the bound variables."""
        rng, rows = np.random.default_rng(0), []
        for number in range(_BODY_ROWS):
            row = self.inputs[number % len(self.inputs)]
            bound = []
            for type_ in binds:
                fixed = [c.value for c in self.grammar.constants if c.type == type_]
                items = [item for value in row if isinstance(value, list | str) for item in value]
                own = [item for item in items[:50] if is_instance(item, type_)]
                # No character or word is empty, and a body that fails on any row is dropped.
                usual = [value for value in (*fixed, *edge_values(type_)) if value != ""]
                pool: Sequence[object] = (own if number % 3 else []) or usual or own or [[]]
                bound.append(pool[int(rng.integers(len(pool)))])
            rows.append((*row, *bound))
        return rows

    def _function(self, slot: FunctionType, body: Behaviour) -> Behaviour:
        frame = self._frame
        thunk = closures(body.expr, frame)

        def call(row: tuple[object, ...], *args: object) -> object:
            frame.inputs, frame.bound = row, args
            return thunk()

        values = tuple([functools.partial(call, row) for row in self.inputs])
        return Behaviour(values, Lambda.of(slot), (body,), False)


def _reads(body: Behaviour) -> int:
    """How many of its lambda's parameters a body uses."""
    expr: Expr[object] = body.expr
    return len(
        {node for node in expr.nodes if isinstance(node, Variable) and node.index is not None}
    )
