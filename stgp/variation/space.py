"""`Space`: the trees that fit a slot, within a depth and a size."""

from __future__ import annotations

import math
from typing import Any, Generic, Protocol

import attrs
from typing_extensions import TypeVar

from stgp.errors import StgpError, TypeMismatchError, brief, require_integer
from stgp.grammar.grammar import Grammar
from stgp.grammar.slots import Slot
from stgp.trees.depths import MAX_DEPTH, SHIFTED, end_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Definitions, Node, mismatch_message

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True, default=object)

DEFAULT_MAX_DEPTH = 17
DEFAULT_MAX_SIZE = 250
MAX_SIZE = 100_000


class _PrimitiveSet(Protocol[T_co]):
    @property
    def grammar(self) -> Grammar: ...
    def parse(self, text: str) -> Expr[T_co]: ...


@attrs.frozen(weakref_slot=False)
class Space(Generic[T_co]):
    """The trees of one set that fit a slot within limits. Every operator is given one.

    `Space.of` gives the space of a set's programs, and `at` that of a place in a program.

    Attributes:
        max_depth: The most edges from the root of a tree to a leaf.
        max_size: The most nodes in a tree.

    For stgp's own use: `grammar`, `slot` and `__init__`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add], signature=f)
        >>> space, expr = operators.Space.of(primitives, max_size=5), primitives.parse("add(x, x)")
        >>> expr in space, space.at(expr, 1).max_size
        (True, 3)
        >>> print(space.replace(expr, 1, expr))
        add(add(x, x), x)
    """

    grammar: Grammar = attrs.field(repr=False)
    slot: Slot
    max_depth: int
    max_size: int

    @staticmethod
    def of(
        primitives: _PrimitiveSet[T],
        *,
        max_depth: int = DEFAULT_MAX_DEPTH,
        max_size: int = DEFAULT_MAX_SIZE,
    ) -> Space[T]:
        """The programs of some `primitives` that are within `max_depth` and `max_size`."""
        return Space.of_slot(primitives.grammar, primitives.grammar.start, max_depth, max_size)

    @staticmethod
    def of_slot(grammar: Grammar, slot: Slot, max_depth: int, max_size: int) -> Space[Any]:
        """For stgp's own use: the trees of any slot, refused if the limits leave none."""
        require_integer("max_depth", max_depth, 0, MAX_DEPTH)
        require_integer("max_size", max_size, 1, MAX_SIZE)
        return Space(grammar, slot, max_depth, max_size).inhabited()

    def inhabited(self) -> Space[T_co]:
        """For stgp's own use: the same space, refused if its limits leave no tree in it."""
        least = self.slot.least_size(self.max_depth)
        if self.slot.row.least_depth is None:
            raise StgpError(f"No tree of the set gives {self.slot.type}.")
        if least == math.inf:
            raise StgpError(
                f"max_depth is {self.max_depth}, but the least depth of a tree that gives "
                f"{self.slot.type} is {self.slot.row.least_depth}."
            )
        if least > self.max_size:
            raise StgpError(
                f"max_size is {self.max_size}, but the least size of a tree that gives "
                f"{self.slot.type} is {least}."
            )
        return self

    def at(self, expr: Expr[object], position: int) -> Space:
        """What may take the place of the subtree at a position of a program."""
        others = len(expr.nodes) - (end_of(expr.depths, position) - position)
        return Space(
            self.grammar,
            self.grammar.slot_at(expr, position),
            self.max_depth - expr.depths[position],
            self.max_size - others,
        )

    def replace(self, expr: Expr[T], position: int, subtree: Expr[object]) -> Expr[T]:
        """A program with another subtree at a position. It is refused unless the types fit."""
        slot = self.grammar.slot_at(expr, position)
        if not slot.accepts(subtree.nodes[0]):
            raise TypeMismatchError(
                mismatch_message(
                    f"position {position}", slot.type, subtree.node, self.grammar.vocabulary.aliases
                )
            )
        if not slot.fits_subtree(subtree, 0, len(subtree.nodes)):
            raise TypeMismatchError(f"{subtree} refers to what position {position} cannot see.")
        end = end_of(expr.depths, position)
        return graft(expr, position, end, subtree, 0, len(subtree.nodes))

    def __contains__(self, expr: Expr[object]) -> bool:
        # Depths rise by 1 at a time, so a tree that is too deep has a node at `max_depth + 1`.
        return (
            len(expr.nodes) <= self.max_size
            and self.max_depth + 1 not in expr.depths
            and self.slot.accepts(expr.nodes[0])
        )

    def check(self, expr: Expr[object], source: str) -> None:
        """Refuse a program that is outside the space, saying how. `source` is where it is from."""
        if not isinstance(expr, Expr):
            raise StgpError(f"{source} is {brief(expr)}, which is not a tree.")
        self.grammar.check_program(expr)
        self.grammar.check_constants(expr)
        self.check_limits(expr, source)
        if self.grammar.vocabulary.functions is None and isinstance(expr.node, Definitions):
            raise StgpError(f"{source} defines functions, but the set has no `functions=`: {expr}")
        slot, root = self.slot, expr
        if isinstance(expr.node, Definitions):
            slot, root = slot.under(expr.node)[-1], expr.children[-1]
        if not slot.accepts(root.node):
            raise StgpError(f"{source} must start with {getattr(slot.pin, 'name', '')}: {expr}")

    def check_quickly(self, expr: Expr[object], source: str, approved: set[Node]) -> None:
        """For stgp's own use: `check`, which skips the nodes that have passed it before.

        `approved` holds those nodes, and gains this program's.
        """
        if type(expr) is not Expr or expr not in self:
            self.check(expr, source)
        doubtful = set(expr.nodes) - approved
        approved.update(filter(self.grammar.fits_any_scope, doubtful))
        if not doubtful <= approved:
            self.check(expr, source)

    def check_limits(self, expr: Expr[object], source: str) -> None:
        """For stgp's own use: refuse a program that is too deep or too large."""
        for name, has, limit in (
            ("depth", expr.depth, self.max_depth),
            ("size", expr.size, self.max_size),
        ):
            if has > limit:
                raise StgpError(f"{source} has {name} {has}, but max_{name} is {limit}: {expr}")


def graft(
    host: Expr[T], start: int, end: int, donor: Expr[object], first: int, last: int
) -> Expr[T]:
    """One tree with a span of another in place of its own. Nothing is checked."""
    nodes, depths, theirs = host.nodes, host.depths, donor.depths
    moved = theirs[first:last].translate(SHIFTED[depths[start] - theirs[first]])
    return Expr(
        nodes[:start] + donor.nodes[first:last] + nodes[end:], depths[:start] + moved + depths[end:]
    )
