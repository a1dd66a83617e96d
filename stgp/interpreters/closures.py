"""The `python` interpreter: a tree becomes nested closures.

A call of a closure costs more than most primitives do, so each closure runs a few nodes. Its code
depends only on their *shape*, and is written once; the functions and values are its variables.
"""

import copy

import attrs

from stgp.interpreters.semantics import Frame, Thunk, is_mutable
from stgp.interpreters.shapes import CONSTANT, THUNK, VARIABLE, Shape, call_form, factory
from stgp.trees.expr import Expr, Visitor
from stgp.trees.nodes import Call, Constant, Variable

_MOST_NODES = 5
"""In one closure. More would save little, and multiply the shapes."""

_Piece = tuple[Shape, list[object]]
"""Some nodes that have no closure yet: their shape, and what its code needs, in prefix order."""


def closures(expr: Expr[object], frame: Frame) -> Thunk:
    compiler = _Compiler(frame)
    # Going backwards, a node's arguments are the last pieces made, so no subtree is ever copied.
    for node in reversed(expr.nodes):
        compiler.pieces.append(node.accept(compiler, ()))
    return compiler.closure(compiler.pieces.pop())


@attrs.frozen
class _Compiler(Visitor[_Piece]):
    frame: Frame
    pieces: list[_Piece] = attrs.Factory(list)

    def closure(self, piece: _Piece) -> Thunk:
        return factory(piece[0])(self.frame, *piece[1])

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> _Piece:
        primitive = node.primitive
        form = call_form(primitive)
        shape: Shape = (form,)
        given: list[object] = [primitive]
        for param in primitive.signature.params:
            piece = self.pieces.pop()
            if param.lazy or (len(shape) + len(piece[0]) > _MOST_NODES and len(piece[0]) > 1):
                piece = (THUNK,), [self.closure(piece)]
            shape += piece[0]
            given += piece[1]
        return shape, given

    def visit_constant(self, node: Constant) -> _Piece:
        piece: _Piece = (CONSTANT,), [node.value]
        if is_mutable(node):
            shared = self.closure(piece)
            return (THUNK,), [lambda: copy.deepcopy(shared())]
        return piece

    def visit_variable(self, node: Variable) -> _Piece:
        return (VARIABLE,), [self.frame.positions[node.name]]
