"""The native form of a tree, and the function that each kind of node runs.

A tree is an array of four-word nodes in prefix order: its function, its size in bytes, and the
tag and bits of a constant or the index of a variable. The first child follows its parent, and
each later one follows the subtree before it. A node's function gives a tag and 64 bits; a
negative tag is a `Status`.
"""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Callable, Iterable, Sequence

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.grammar.grammar import Grammar
from stgp.interpreters.cases import Status
from stgp.interpreters.native.arithmetic import scalar
from stgp.interpreters.native.calls import call
from stgp.interpreters.native.code import (
    BOUND,
    ROOT,
    STATE,
    STEPS_LEFT,
    VARIABLES,
    Code,
    Unit,
    Unreachable,
)
from stgp.interpreters.native.kinds import Kind, encode, is_kind, is_scalar, ordered, result_kind
from stgp.interpreters.native.layout import WORD, Record
from stgp.interpreters.native.numbers import cast
from stgp.interpreters.native.statements import Site
from stgp.interpreters.native.values import Pointer, Routine, Scalar, Static, Value
from stgp.interpreters.native.variables import by_kind
from stgp.trees.expr import Expr, Visitor
from stgp.trees.nodes import (
    MAX_FUNCTION_PARAMETERS,
    BranchCall,
    Call,
    Constant,
    Definitions,
    Lambda,
    Node,
    Variable,
)
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import Type
from stgp.types.values import classes, convert

NODE = struct.Struct("4q")
_SIZE, _TAG, _BITS = WORD, 2 * WORD, 3 * WORD
_FOREIGN, _CONSTANT, _VARIABLE, _BOUND, _BRANCH_CALL, _DEFINITIONS, _PRIMITIVES = range(7)
_PAIR = "{i64, i64}"


@attrs.frozen
class InstructionSet:
    """The primitives that a set's programs can use, and the kinds that can pass between them."""

    slots: dict[AnyPrimitive, list[list[Type]]]
    """For each primitive and parameter, its type in each instance."""
    kinds: tuple[Kind, ...]

    @staticmethod
    def of(grammar: Grammar) -> InstructionSet:
        if grammar.has_lambdas:
            raise UnsupportedError("a primitive takes a function, and lambdas run only in Python")
        slots: dict[AnyPrimitive, list[list[Type]]] = {}
        for symbol in grammar.usable:
            if isinstance(symbol, Call):
                known = slots.setdefault(symbol.primitive, [[] for _ in symbol.params])
                for types, type_ in zip(known, symbol.params, strict=True):
                    types.append(type_)
            if not all(cls is object or is_kind(cls) for cls in classes(symbol.type)):
                raise UnsupportedError(
                    f"`{symbol.name}` gives {symbol.type}, and only numbers, flags, None and "
                    "plain enums pass between native nodes"
                )
        valued = [symbol for symbol in grammar.usable if not isinstance(symbol, Lambda)]
        named = (cls for symbol in valued for cls in classes(symbol.type))
        kinds = (
            k
            for cls in named
            for k in ((type(None), bool, int, float) if cls is object else (cls,))
        )
        return InstructionSet(slots, ordered(kinds))

    def kinds_for(self, types: Iterable[Type]) -> tuple[Kind, ...]:
        """What can arrive in slots of some types. Anything else is checked for, and bails."""
        wanted = tuple(cls for type_ in types for cls in classes(type_))
        return tuple(
            kind
            for kind in self.kinds
            if issubclass(kind, wanted) and (kind is not bool or bool in wanted or object in wanted)
        )

    def functions(self, unit: Unit, state: Record | None) -> list[str]:
        """The function of each opcode, in order, each called `@node` and its number."""
        writers: list[tuple[tuple[type[Exception], ...], Callable[[Code], Scalar]]] = [
            ((), Code.bail),
            ((), lambda code: _boxed(code, code.offset("%node", _TAG))),
            ((), lambda code: _variable(code, code.context(VARIABLES))),
            ((), lambda code: _variable(code, code.load(code.context(BOUND), "ptr"))),
            ((), _branch_call),
            ((), lambda code: _passed_on(code, run_node(code, _branch(code)))),
            *((p.raises, functools.partial(self._primitive, p, state)) for p in self.slots),
        ]
        return [
            _function(Code(unit, raises), n, write) for n, (raises, write) in enumerate(writers)
        ]

    def _primitive(self, primitive: AnyPrimitive, state: Record | None, code: Code) -> Scalar:
        signature = primitive.signature
        args: list[Value] = []
        if signature.state is not None:
            if state is None:
                code.bail()
            args.append(Pointer(state, code.load(code.context(STATE), "ptr")))
        child = code.offset("%node", NODE.size)
        for index, (param, types) in enumerate(
            zip(signature.params, self.slots[primitive], strict=True)
        ):
            if index:
                child = code.offset(child, code.load(code.offset(child, _SIZE)))
            run = _lazy(code, child, self.kinds_for(types))
            args.append(Routine(run) if param.lazy else run())
        try:
            if signature.random:
                raise UnsupportedError("it draws random numbers")
            result = call(Site(code, (primitive,)), Static(primitive.function), args, {})
            return converted(code, result, signature.result)
        except UnsupportedError as error:
            raise UnsupportedError(
                f"the primitive `{primitive.name}` does not compile: {error}"
            ) from None


def _lazy(code: Code, node: str, kinds: Sequence[Kind]) -> Callable[[], Scalar]:
    return lambda: received(code, run_node(code, node), kinds)


def run_node(code: Code, node: str) -> str:
    return code.let(f"call fastcc {_PAIR} {code.load(node, 'ptr')}(ptr %context, ptr {node})")


def received(code: Code, pair: str, kinds: Sequence[Kind]) -> Scalar:
    """A node's result. A halt or a fault is passed on, unless a handler might want it."""
    tag, bits = (code.let(f"extractvalue {_PAIR} {pair}, {index}") for index in (0, 1))
    fine = code.label()
    targets = [(code.unit.tag(kind), fine) for kind in kinds]
    if not code.handlers:
        targets += [(status.value, code.ends[status]) for status in (Status.HALTED, Status.FAULTED)]
    code.switch(tag, targets, code.ends[Status.UNDECIDED])
    code.enter(fine)
    return Scalar(tuple(kinds), bits, tag)


def converted(code: Code, value: Value, type_: Type) -> Scalar:
    """A value taken as its declared type."""

    def action(one: Scalar) -> Value:
        kind = result_kind(functools.partial(convert, classes(type_)), one.kind) or code.bail()
        return cast(code, one, kind)

    return scalar(by_kind(code, scalar(value), action))


def _boxed(code: Code, address: str) -> Scalar:
    """A tag and the bits after it, passed on without looking at them."""
    return Scalar((), code.load(code.offset(address, WORD)), code.load(address))


def _variable(code: Code, values: str) -> Scalar:
    return _boxed(code, code.offset(values, code.load(code.offset("%node", _BITS)), 2 * WORD))


def _passed_on(code: Code, pair: str) -> Scalar:
    tag, bits = (code.let(f"extractvalue {_PAIR} {pair}, {index}") for index in (0, 1))
    return Scalar((), bits, tag)


def _children(code: Code, parent: str, count: str, visit: Callable[[str, str], None]) -> str:
    """Visit some first children, each with how many come after it, and give the next child."""
    child, left = code.local("ptr", code.offset(parent, NODE.size)), code.local("i64", count)
    top, done = code.label(), code.label()
    code.goto(top)
    code.enter(top)
    code.leave_if(code.let(f"icmp eq i64 {code.load(left)}, 0"), done)
    code.store(code.let(f"sub i64 {code.load(left)}, 1"), left)
    visit(at := code.load(child, "ptr"), code.load(left))
    code.store(code.offset(at, code.load(code.offset(at, _SIZE))), child, "ptr")
    code.goto(top)
    code.enter(done)
    return code.load(child, "ptr")


def _branch(code: Code) -> str:
    """The child of the program's root whose number this node holds."""
    root, number = code.load(code.context(ROOT), "ptr"), code.load(code.offset("%node", _BITS))
    return _children(code, root, number, lambda child, after: None)


def _branch_call(code: Code) -> Scalar:
    values = code.local(f"[{2 * MAX_FUNCTION_PARAMETERS} x i64]")

    def evaluate(child: str, index: str) -> None:
        value = _passed_on(code, run_node(code, child))
        failures = [(status.value, code.ends[status]) for status in Status if status]
        code.switch(str(value.tag), failures, fine := code.label())
        code.enter(fine)
        address = code.offset(values, index, 2 * WORD)
        code.store(str(value.tag), address)
        code.store(value.bits, code.offset(address, WORD))

    _children(code, "%node", code.load(code.offset("%node", _TAG)), evaluate)
    outer = code.load(code.context(BOUND), "ptr")
    code.store(values, code.context(BOUND), "ptr")
    result = _passed_on(code, run_node(code, code.offset(_branch(code), NODE.size)))
    code.store(outer, code.context(BOUND), "ptr")
    return result


def _function(code: Code, opcode: int, write: Callable[[Code], Scalar]) -> str:
    with contextlib.suppress(Unreachable):
        code.leave_if(code.count_down(STEPS_LEFT), code.ends[Status.HALTED])
        result = write(code)
        pair = code.let(f"insertvalue {_PAIR} poison, i64 {result.tag_in(code)}, 0")
        code.do(f"ret {_PAIR} {code.let(f'insertvalue {_PAIR} {pair}, i64 {result.bits}, 1')}")
    for status, label in code.ends.items():
        if label.reached:
            code.enter(label)
            code.do(f"ret {_PAIR} {{i64 {status.value}, i64 0}}")
    return code.define(f"internal fastcc {_PAIR} @node{opcode}(ptr noalias %context, ptr %node)")


class Lowering(Visitor[bytes]):
    """Gives a node's words, with its opcode and arity where linking puts its function and size."""

    def __init__(self, instructions: InstructionSet, unit: Unit, variables: Sequence[str]) -> None:
        self._opcodes = {p: n for n, p in enumerate(instructions.slots, start=_PRIMITIVES)}
        self._tags = unit.tags
        self._variables = list(variables)

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> bytes:
        return NODE.pack(self._opcodes.get(node.primitive, _FOREIGN), len(node.params), 0, 0)

    def visit_constant(self, node: Constant) -> bytes:
        if type(node.value) not in self._tags or not is_scalar(node.value):
            return NODE.pack(_FOREIGN, 0, 0, 0)
        return NODE.pack(_CONSTANT, 0, self._tags[type(node.value)], encode(node.value))

    def visit_variable(self, node: Variable) -> bytes:
        if node.index is not None:
            return NODE.pack(_BOUND, 0, 0, node.index)
        return NODE.pack(_VARIABLE, 0, 0, self._variables.index(node.name))

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> bytes:
        return NODE.pack(_FOREIGN, 1, 0, 0)  # A branch call goes straight to its body.

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> bytes:
        return NODE.pack(_BRANCH_CALL, len(node.params), len(node.params), node.index)

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> bytes:
        return NODE.pack(_DEFINITIONS, len(node.params), 0, len(node.functions))

    def lower(self, nodes: Sequence[Node]) -> bytearray:
        """A node's words do not depend on its children, so each distinct node is visited once."""
        words = {node: node.accept(self, ()) for node in dict.fromkeys(nodes)}
        return bytearray().join(map(words.__getitem__, nodes))
