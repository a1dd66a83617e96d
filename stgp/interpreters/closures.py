"""The `python` interpreter: a tree becomes nested closures.

A call of a closure costs more than most primitives do, so each closure runs a few nodes. Its code
depends only on their *shape*, and is written once; the functions and values are its variables.
"""

import copy
from typing import cast

import attrs

from stgp.interpreters.semantics import Frame, Halt, Thunk
from stgp.interpreters.shapes import BOUND, CONSTANT, THUNK, VARIABLE, Shape, call_form, factory
from stgp.trees.constants import is_mutable
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.visitor import Visitor

_MOST_NODES = 6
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
    lambdas: dict[object, Thunk] = attrs.Factory(dict)
    """The body of each lambda, by the closure that makes it."""
    bodies: list[Thunk] = attrs.Factory(list)
    """Those of the program's own functions, known once the root is reached."""

    def closure(self, piece: _Piece) -> Thunk:
        if piece[0] == (THUNK,):
            return cast(Thunk, piece[1][0])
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
        if node.index is not None:
            return (BOUND,), [-1 - node.index]
        return (VARIABLE,), [self.frame.positions[node.name]]

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> _Piece:
        frame, body = self.frame, self.closure(self.pieces.pop())

        def make() -> object:
            _step(frame)
            call, inputs, outer = frame.call_lambda, frame.inputs, frame.bound
            return lambda *values: call(body, inputs, outer + values)

        self.lambdas[make] = body
        return (THUNK,), [make]

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> _Piece:
        frame, bodies, index = self.frame, self.bodies, node.index
        thunks = [self.closure(self.pieces.pop()) for _ in node.params]

        def call() -> object:
            _step(frame)
            return frame.call_lambda(bodies[index], frame.inputs, tuple([arg() for arg in thunks]))

        return (THUNK,), [call]

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> _Piece:
        frame = self.frame
        self.bodies.extend(self.lambdas[self.pieces.pop()[1][0]] for _ in node.functions)
        result = self.closure(self.pieces.pop())

        def run() -> object:
            _step(frame)
            return result()

        return (THUNK,), [run]


def _step(frame: Frame) -> None:
    frame.steps_left -= 1
    if frame.steps_left < 0:
        raise Halt
