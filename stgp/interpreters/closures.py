"""The first tier of the `python` interpreter: a tree becomes nested closures.

Calling a closure costs more than most primitives do, so each closure runs a few nodes. Its source
depends only on the *shape* of those nodes, and is generated and compiled once for each shape. The
primitives and constants are the closure's variables, so no user's name or text enters the source.
"""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias, cast

import attrs

from stgp.interpreters.bodies import returns_only_booleans
from stgp.interpreters.convention import cast_table, needs_conversion
from stgp.interpreters.semantics import Frame, Halt, Thunk, accept_result, mark_declared
from stgp.trees.constants import is_mutable
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.visitor import Visitor
from stgp.types.values import classes

CLOSURE_FILE = "<stgp closure>"
"""The file name of the closures' code, in tracebacks."""

_CONSTANT, _VARIABLE, _BOUND, _THUNK = "constant", "variable", "bound", "thunk"
_LEAF_SOURCES = {
    _CONSTANT: "given{}",
    _VARIABLE: "frame.inputs[given{}]",
    _BOUND: "frame.bound[given{}]",
}


class _CallForm(NamedTuple):
    """Everything that the source of one call depends on. It is a tuple so that it hashes quickly.

    `unusual_test` is a condition on the result, `{0}`. If it is false, `accept_result` would return
    the result unchanged and is skipped. It is empty if no result needs `accept_result`.
    """

    lazy: tuple[bool, ...]
    state: bool
    random: bool
    raises: bool
    unusual_test: str
    returns_float: bool


_Shape: TypeAlias = tuple[_CallForm | str, ...]
"""A few nodes in prefix order. A `_THUNK` is a subtree that has a closure of its own."""

# Python compares integers of up to 30 bits fastest, and two comparisons faster than a chain.
_IS_SMALL = "({0} <= 0x3FFFFFFF and {0} >= -0x3FFFFFFF)"
_USUAL_RESULT_TESTS = {
    type(None): "{0} is None",
    bool: "{0} is False or {0} is True",
    float: "type({0}) is float",
    int: f"type({{0}}) is int and {_IS_SMALL}",
}

_MAX_NODES_PER_CLOSURE = 6
"""More would save little time, and multiply the number of shapes to compile."""

_Piece = tuple[_Shape, list[object]]
"""Nodes that have no closure yet: their shape, and an operand for each part of the shape.

The operand is the primitive, the constant's value, the variable's index or the subtree's closure.
"""


def closures(expr: Expr[object], frame: Frame) -> Thunk:
    """An `Interpreter`: build the closures of a tree, and return the root's."""
    builder = _ClosureBuilder(frame)
    # Going backwards, a node's arguments are the last pieces made, so no subtree is ever copied.
    for node in reversed(expr.nodes):
        builder.pieces.append(node.accept(builder, ()))
    return builder.closure(builder.pieces.pop())


@attrs.frozen
class _ClosureBuilder(Visitor[_Piece]):
    """Visits nodes in reverse prefix order. Each visit pops its children from `pieces`."""

    frame: Frame
    pieces: list[_Piece] = attrs.Factory(list)
    lambdas: dict[object, Thunk] = attrs.Factory(dict)
    """Maps the closure that creates a lambda to the closure of that lambda's body."""
    bodies: list[Thunk] = attrs.Factory(list)
    """The bodies of the program's own functions. They are filled in when the root is visited."""

    def closure(self, piece: _Piece) -> Thunk:
        if piece[0] == (_THUNK,):
            return cast(Thunk, piece[1][0])
        return _closure_factory(piece[0])(self.frame, *piece[1])

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> _Piece:
        primitive = node.primitive
        form = _call_form(primitive)
        shape: _Shape = (form,)
        operands: list[object] = [primitive]
        for param in primitive.signature.params:
            piece = self.pieces.pop()
            size = len(piece[0])
            is_too_large = size > 1 and len(shape) + size > _MAX_NODES_PER_CLOSURE
            if param.lazy or is_too_large:
                piece = (_THUNK,), [self.closure(piece)]
            shape += piece[0]
            operands += piece[1]
        return shape, operands

    def visit_constant(self, node: Constant) -> _Piece:
        piece: _Piece = (_CONSTANT,), [node.value]
        if is_mutable(node):
            shared = self.closure(piece)
            return (_THUNK,), [lambda: copy.deepcopy(shared())]
        return piece

    def visit_variable(self, node: Variable) -> _Piece:
        if node.index is not None:
            return (_BOUND,), [-1 - node.index]
        return (_VARIABLE,), [self.frame.positions[node.name]]

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> _Piece:
        frame, body = self.frame, self.closure(self.pieces.pop())

        def make() -> object:
            _step(frame)
            call, inputs, outer = frame.call_lambda, frame.inputs, frame.bound
            return lambda *values: call(body, inputs, outer + values)

        self.lambdas[make] = body
        return (_THUNK,), [make]

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> _Piece:
        frame, bodies, index = self.frame, self.bodies, node.index
        thunks = [self.closure(self.pieces.pop()) for _ in node.params]

        def call() -> object:
            _step(frame)
            return frame.call_lambda(bodies[index], frame.inputs, tuple([arg() for arg in thunks]))

        return (_THUNK,), [call]

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> _Piece:
        frame = self.frame
        self.bodies.extend(self.lambdas[self.pieces.pop()[1][0]] for _ in node.functions)
        result = self.closure(self.pieces.pop())

        def run() -> object:
            _step(frame)
            return result()

        return (_THUNK,), [run]


def _step(frame: Frame) -> None:
    frame.steps_left -= 1
    if frame.steps_left < 0:
        raise Halt


@functools.lru_cache(maxsize=4096)
def _call_form(primitive: AnyPrimitive) -> _CallForm:
    signature = primitive.signature
    wanted = classes(signature.result)
    if bool in wanted and returns_only_booleans(primitive):
        unusual_test = ""
    elif not needs_conversion(wanted):
        unusual_test = f"type({{0}}) is int and not {_IS_SMALL}"
    else:
        usual = " or ".join(test for cls, test in _USUAL_RESULT_TESTS.items() if cls in wanted)
        unusual_test = f"not ({usual})"
    return _CallForm(
        lazy=tuple(param.lazy for param in signature.params),
        state=signature.state is not None,
        random=signature.takes_rng,
        raises=bool(primitive.raises),
        unusual_test=unusual_test,
        returns_float=wanted == (float,),
    )


@functools.lru_cache(maxsize=1 << 14)
def _closure_factory(shape: _Shape) -> Callable[..., Thunk]:
    """Compile `factory(frame, *operands)`, which returns a closure for nodes of this shape."""
    writer = _ShapeWriter(iter(enumerate(shape)))
    result = writer.value()
    writer.count_steps()
    calls = {n: part for n, part in enumerate(shape) if isinstance(part, _CallForm)}
    lines = [f"def factory(frame, {', '.join(f'given{n}' for n in range(len(shape)))}):"]
    lines += [f" function{n} = given{n}.function" for n in calls]
    lines.append(" def run():")
    if any(call.state for call in calls.values()):
        lines.append("  state = frame.inputs[0]")
    lines += [f"  {line}" for line in writer.lines]
    source = "\n".join([*lines, f"  return {result}", " return run"])
    scope: dict[str, Any] = {
        "Halt": Halt,
        "mark_declared": mark_declared,
        "accept_result": accept_result,
    }
    scope["to_float"] = cast_table((float,), float)
    exec(compile(source, CLOSURE_FILE, "exec"), scope)
    made: Callable[..., Thunk] = scope["factory"]
    return made


class _ShapeWriter:
    """Writes the source lines that evaluate a shape. The operand of part `n` is `given{n}`."""

    def __init__(self, parts: Iterator[tuple[int, _CallForm | str]]) -> None:
        self.lines: list[str] = []
        self._parts = parts
        self._steps = 0

    def count_steps(self) -> None:
        """Charge the pending steps. They are batched until just before the next call."""
        if self._steps:
            self.lines += [
                f"frame.steps_left = left = frame.steps_left - {self._steps}",
                "if left < 0: raise Halt",
            ]
        self._steps = 0

    def value(self, lazy: bool = False) -> str:
        """Write the lines of the next subtree, and return the expression that holds its value."""
        n, part = next(self._parts)
        if lazy:
            return f"given{n}"
        self._steps += part != _THUNK
        if isinstance(part, str) and part in _LEAF_SOURCES:
            return _LEAF_SOURCES[part].format(n)
        name = f"value{n}"
        if not isinstance(part, _CallForm):
            self.count_steps()
            self.lines.append(f"{name} = given{n}()")
            return name
        args = (
            ["state"] * part.state
            + list(map(self.value, part.lazy))
            + ["rng=frame.rng"] * part.random
        )
        self.count_steps()
        call = f"{name} = function{n}({', '.join(args)})"
        guarded = [f"try: {call}", f"except given{n}.raises as error: mark_declared(error); raise"]
        self.lines += guarded if part.raises else [call]
        if part.unusual_test:
            test, accepted = part.unusual_test.format(name), f"accept_result(given{n}, {name})"
            if part.returns_float:  # An item of an array is a NumPy scalar, so this is common.
                accepted = f"float({name}) if type({name}) in to_float else {accepted}"
            self.lines.append(f"if {test}: {name} = {accepted}")
        return name
