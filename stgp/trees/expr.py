"""`Expr`, the immutable tree that every program is."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, overload

import attrs

from stgp.errors import StgpError, TypeMismatchError, brief
from stgp.trees.depths import MAX_DEPTH, children_of, end_of, shifted
from stgp.trees.nodes import Node
from stgp.trees.pictures import outline, to_dot, to_svg
from stgp.trees.printing import Notation, to_text
from stgp.trees.visitor import Visitor
from stgp.types.markers import Lazy
from stgp.types.terms import annotation
from stgp.words import Printer

R = TypeVar("R")
T_co = TypeVar("T_co", covariant=True)


@attrs.frozen(repr=False, eq=False, weakref_slot=False, match_args=False)
class Expr(Generic[T_co]):
    """An immutable, hashable, picklable, well-typed tree whose value is a `T_co`.

    Build one by calling primitives or with `PrimitiveSet.parse`. In a `match` statement a tree is
    `Expr(node, children)`. Its text has a type in angle brackets only where it would be ambiguous,
    and `parse` reads that back exactly.

    Attributes:
        nodes: Its nodes in prefix order. A *position* is an index into them.
        depths: The depth of each node.

    For stgp's own use: `__init__`.

    Example:
        >>> from stgp import Call, Constant, Expr, constant
        >>> from stgp.library import add, neg
        >>> expr = add(neg(constant(2)), constant(0))
        >>> expr, expr.size, expr.depth
        (<Expr[int] add(neg(2), 0)>, 4, 2)
        >>> match expr:
        ...     case Expr(Call("add"), [other, Expr(Constant(0))]):
        ...         print(other)
        neg(2)
    """

    __match_args__ = ("node", "children")

    nodes: tuple[Node, ...]
    depths: bytes

    @staticmethod
    def of(node: Node, children: Sequence[Expr[object]] = ()) -> Expr[Any]:
        """The tree with a `node` over some `children`, refused unless they fit it."""
        node.check([root_of(child, node.name) for child in children])
        depths = b"".join([b"\0", *(shifted(child.depths, 1) for child in children)])
        if max(depths) > MAX_DEPTH:
            raise StgpError(f"A tree may be at most {MAX_DEPTH} deep; this {node.name} is deeper.")
        return Expr((node, *itertools.chain.from_iterable(c.nodes for c in children)), depths)

    @property
    def node(self) -> Node:
        """The root."""
        return self.nodes[0]

    @property
    def type(self) -> object:
        """The type of the tree's value, as an annotation such as `int | None`."""
        return annotation(self.nodes[0].type)

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.nodes)

    @property
    def depth(self) -> int:
        """The number of edges on the longest path from the root; 0 for a lone leaf."""
        return max(self.depths)

    @property
    def children(self) -> tuple[Expr[object], ...]:
        """The trees that are the root's arguments, in order."""
        if len(self.nodes) == 1:
            return ()
        bounds = [*children_of(self.depths, 0), len(self.nodes)]
        depths = shifted(self.depths, -1)
        return tuple([Expr(self.nodes[a:b], depths[a:b]) for a, b in itertools.pairwise(bounds)])

    def with_children(self, *children: Expr[object]) -> Expr[T_co]:
        """The same root over other children, refused unless they fit it."""
        return Expr.of(self.nodes[0], children)

    def subtree(self, position: int) -> Expr[object]:
        """The tree under a `position`, which counts the nodes in prefix order from 0."""
        end = end_of(self.depths, position)
        depths = shifted(self.depths[position:end], -self.depths[position])
        return Expr(self.nodes[position:end], depths)

    def accept(self, visitor: Visitor[R]) -> R:
        """Call the visitor's method for the root."""
        return self.nodes[0].accept(visitor, self.children)

    def __eq__(self, other: object) -> bool:
        # Each node knows its arity, so the nodes alone fix the shape.
        return isinstance(other, Expr) and self.nodes == other.nodes

    def __hash__(self) -> int:
        return hash(self.nodes)

    def format(self, notation: Notation = "calls") -> str:
        """Its text in a `notation`: "calls", "lisp", "brackets", or "lists", which is JSON.

        Example:
            >>> expr = library.neg(stgp.constant(2))
            >>> [expr.format(notation) for notation in ("calls", "lisp", "brackets", "lists")]
            ['neg(2)', '(neg 2)', 'neg[2]', '["neg", 2]']
        """
        return to_text(self, notation)

    def to_svg(self) -> str:
        """A drawing, with the type of each node."""

        return str(to_svg(outline(self)))

    def to_dot(self) -> str:
        """A drawing in Graphviz's language, with the type of each node."""

        return to_dot(outline(self))

    def _repr_pretty_(self, printer: Printer, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __str__(self) -> str:
        return self.format()

    def __repr__(self) -> str:
        return f"<Expr[{self.nodes[0].type}] {self}>"

    if TYPE_CHECKING:
        # What the protocols in `arguments` match on.
        def _as_lazy(self) -> Lazy[T_co]: ...
        @overload
        def _fill(self, slot: Lazy[object], /) -> Lazy[T_co]: ...
        @overload
        def _fill(self, slot: object, /) -> T_co: ...
        def _fill(self, slot: object, /) -> object: ...
        @overload
        def _block_context(self) -> Callable[[object], int]: ...
        @overload
        def _block_context(self, _: None = None) -> Callable[[T_co], T_co]: ...
        def _block_context(self, _: None = None) -> object: ...


def from_nodes(nodes: tuple[Node, ...]) -> Expr[object]:
    """The tree whose nodes, in prefix order, are `nodes`. Their types are not checked."""
    pending_depths, depths = [0], bytearray()
    for node in nodes:
        depths.append(depth := pending_depths.pop())
        if node.params:
            pending_depths += [depth + 1] * len(node.params)
    return Expr(nodes, bytes(depths))


def subtree_end(nodes: Sequence[Node], start: int) -> int:
    """The position just past the subtree at `start`, found from the arities of the nodes alone."""
    unfilled = 1
    while unfilled:
        unfilled += len(nodes[start].params) - 1
        start += 1
    return start


def root_of(argument: object, owner: str) -> Node:
    """The root of an argument of the primitive called `owner`. It is refused if it is no tree."""
    if isinstance(argument, Expr):
        return argument.nodes[0]
    if callable(argument):
        fix = "Call a primitive to make a tree"
    else:
        fix = (
            f"To compute with plain values, as inside another primitive, call `{owner}.function`. "
            "To build a program, wrap the value in `constant(...)`"
        )
    raise TypeMismatchError(
        f"Calling {owner} builds a program, so it takes trees (`Expr`), but was given "
        f"{brief(argument)}. {fix}."
    )


Tree: TypeAlias = Expr[object]
"""An `Expr` of any type."""
