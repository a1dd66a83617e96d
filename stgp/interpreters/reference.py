"""The `reference` interpreter, which defines what a program means. It is written to be obvious."""

import copy
import functools

import attrs

from stgp.interpreters.semantics import Frame, Halt, Thunk, accept_result, mark_declared
from stgp.trees.constants import is_mutable
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.visitor import Visitor


def reference(expr: Expr[object], frame: Frame) -> Thunk:
    """An `Interpreter`: return a thunk that evaluates the tree by visiting it."""
    return functools.partial(expr.accept, ReferenceVisitor(frame))


@attrs.frozen
class ReferenceVisitor(Visitor[object]):
    """Evaluates arguments left to right, and counts one step for each visit of a node.

    `bound` holds the arguments of the enclosing lambdas, and `functions` the program's own
    functions.
    """

    frame: Frame
    bound: tuple[object, ...] = attrs.field(default=(), kw_only=True)
    functions: tuple[Expr[object], ...] = attrs.field(default=(), kw_only=True)

    def step(self) -> None:
        self.frame.steps_left -= 1
        if self.frame.steps_left < 0:
            raise Halt

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> object:
        self.step()
        values: list[object] = []
        for param, arg in zip(node.primitive.signature.params, args, strict=True):
            values.append(functools.partial(arg.accept, self) if param.lazy else arg.accept(self))
        return self.apply(node, values)

    def apply(self, node: Call, values: list[object]) -> object:
        """Call a node's primitive on evaluated arguments, and convert its result."""
        primitive = node.primitive
        state = self.frame.inputs[:1] if primitive.signature.state else ()
        rng = {"rng": self.frame.rng} if primitive.signature.takes_rng else {}
        try:
            result = primitive.function(*state, *values, **rng)
        except primitive.raises as error:
            mark_declared(error)
            raise
        return accept_result(primitive, result)

    def visit_constant(self, node: Constant) -> object:
        self.step()
        return copy.deepcopy(node.value) if is_mutable(node) else node.value

    def visit_variable(self, node: Variable) -> object:
        self.step()
        if node.index is not None:
            return self.bound[-1 - node.index]
        return self.frame.inputs[self.frame.positions[node.name]]

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> object:
        self.step()
        inputs = self.frame.inputs

        def call(*values: object) -> object:
            inner = attrs.evolve(self, bound=self.bound + values)
            return self.frame.call_lambda(functools.partial(args[0].accept, inner), inputs, ())

        return call

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> object:
        self.step()
        values = tuple([arg.accept(self) for arg in args])
        (body,) = self.functions[node.index].children
        return body.accept(attrs.evolve(self, bound=values))

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> object:
        self.step()
        return args[-1].accept(attrs.evolve(self, functions=args[:-1]))
