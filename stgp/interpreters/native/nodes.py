"""The native form of a tree, and the function that each kind of node runs.

A tree is an array of four-word nodes in prefix order: its function, its size in bytes with the
number of its type, and two operands. The first child follows its parent, and each later one follows
the subtree before it.

A node's function is given the node and the *environment*: a linked list of the arguments of the
enclosing lambdas. Constants and parameters have no function, and are read by their parents.
"""

from __future__ import annotations

import copy
import enum
import functools
import struct
from collections.abc import Callable, Hashable

import attrs

from stgp.compiler.code import Code
from stgp.compiler.context import Word
from stgp.compiler.flow import branch, by_kind, catch, choose, fold, repeat
from stgp.compiler.forms import intrinsic
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family, KindSet
from stgp.compiler.memory import allocate, boxed, fields_of, lift
from stgp.compiler.numbers import bits_of, cast
from stgp.compiler.scalars import is_number, is_scalar, sample
from stgp.compiler.unit import Function, Unit
from stgp.compiler.values import Tagged, Unboxed, Value, of_kinds
from stgp.errors import StepLimitError
from stgp.grammar.grammar import Grammar
from stgp.interpreters.convention import converts
from stgp.interpreters.semantics import Halt
from stgp.trees.constants import is_mutable
from stgp.trees.nodes import Call, Constant, Lambda
from stgp.types.subtyping import is_subtype
from stgp.types.terms import FunctionType, Instance, LiteralType, Type, members
from stgp.types.values import classes, convert

NODE = struct.Struct("q2i2q")
_SIZE, _TYPE, _FIRST, _SECOND = WORD, WORD + 4, 2 * WORD, 3 * WORD
_TREE, _LEAVES = "tree", "leaves"
_CONTAINERS = (list, tuple, dict, set, frozenset)

DECLARED = 1
"""The bits of an exception that a primitive has declared with `raises=`."""


class Opcode(enum.IntEnum):
    """Each of the set's calls, lambdas and so on has a number from `OWN` on."""

    CONSTANT = 0
    """The operands are its tag and bits."""
    PARAMETER = 1
    """The second operand is its offset among the inputs."""
    FOREIGN = 2
    BOUND = 3
    """The second operand is its index in the environment."""
    BRANCH_CALL = 4
    """The operands are the count of its arguments and the number of the function."""
    DEFINITIONS = 5
    OWN = 6


class Own(enum.IntEnum):
    """The kernel's words in the context."""

    ROOT = Word.OWN
    STEP_LIMIT = enum.auto()
    STEPS_LEFT = enum.auto()
    STEPS_USED = enum.auto()
    INPUTS = enum.auto()
    """The address of a tag and bits for the state and each parameter."""
    RNG = enum.auto()
    IS_RUNNING = enum.auto()
    STATUS = enum.auto()


def node_word(code: Code, node: str, offset: int) -> str:
    if offset in (_SIZE, _TYPE):
        return code.let(f"zext i32 {code.load(node, offset, _TREE, 'i32')} to i64")
    return code.load(node, offset, _TREE)


def node_count(code: Code, node: str) -> str:
    return code.op("udiv", node_word(code, node, _SIZE), NODE.size)


def _first_child(code: Code, node: str) -> str:
    return code.op("add", node, NODE.size)


def _sibling(code: Code, node: str) -> str:
    return code.op("add", node, node_word(code, node, _SIZE))


def _visit(code: Code, node: str, environment: str) -> Tagged:
    """Count a step and evaluate a node. The result has no kinds, and may be a failure."""
    code.raise_if(code.op("icmp slt", code.add_to_word(Own.STEPS_LEFT, -1), 0), Halt)
    function = node_word(code, node, 0)

    def read_leaf() -> Value:
        among_inputs = code.op("add", code.word(Own.INPUTS), node_word(code, node, _SECOND))
        is_constant = code.op("icmp eq", function, Opcode.CONSTANT.value)
        address = code.select(is_constant, code.op("add", node, _FIRST), among_inputs)
        return Tagged((), code.load(address, 0, _TREE), code.load(address, WORD, _TREE))

    def call() -> Value:
        return Tagged((), *code.call_pair(code.pointer(function), [node, environment]))

    has_leaves = code.unit.is_marked(code.unit.kind_set(_LEAVES))
    is_leaf = code.op("icmp ule", function, Opcode.PARAMETER.value) if has_leaves else "false"
    return boxed(code, branch(code, is_leaf, read_leaf, call))


def _evaluated(code: Code, node: str, environment: str) -> Tagged:
    """The same, but a failure is passed on."""
    result = _visit(code, node, environment)
    code.pass_on_failure(result.tag, result.bits)
    return result


def begin_call(code: Code) -> None:
    """Start a call of the program, or of a lambda that has outlived one."""
    code.set_word(Own.STEPS_LEFT, code.word(Own.STEP_LIMIT))
    code.set_word(Own.IS_RUNNING, 1)


def end_call(code: Code) -> None:
    """No steps are left afterwards, so a lazy argument that was kept halts and is handed back."""
    left = code.word(Own.STEPS_LEFT)
    used = code.op("sub", code.word(Own.STEP_LIMIT), code.math("smax", left, "0", type_="i64"))
    code.add_to_word(Own.STEPS_USED, used)
    code.set_word(Own.STEPS_LEFT, 0)
    code.set_word(Own.IS_RUNNING, 0)
    code.raise_if(code.op("icmp slt", left, 0), StepLimitError)


def finally_(code: Code, body: Callable[[], Value], cleanup: Callable[[], None]) -> Value:
    """Write `cleanup` after `body`, whether that returns or raises."""

    def fail(error: Tagged) -> Value:
        cleanup()
        code.throw(error.tag, error.bits)

    result = catch(code, body, fail)
    cleanup()
    return result


def _bind(code: Code, environment: str, value: Tagged) -> str:
    cell = allocate(code, 3 * WORD)
    for at, operand in enumerate((value.tag, value.bits, environment)):
        code.store(operand, cell, WORD * at, "environment")
    return cell


def converted(code: Code, value: Value, type_: Type) -> Value:
    """A value taken as its declared type."""
    wanted = classes(type_)

    def take(one: Value) -> Value:
        if one.family.layout == "foreign" and (one.cls is int or converts(wanted)):
            code.hand_back("a number has no native form")
        if not is_number(one.cls):
            return one
        return cast(code, one, type(convert(wanted, sample(one.cls))))

    return by_kind(code, value, take)


@attrs.frozen
class _Callable:
    """The `detail` of the family of a lazy argument or of a lambda."""

    nodes: Nodes
    type: Type


def _parts(code: Code, function: Value) -> tuple[_Callable, str, str]:
    detail = function.family.detail
    assert isinstance(detail, _Callable)
    node, environment = map(bits_of, fields_of(code, function)[:2])
    return detail, node, environment


class LazyArgument:
    """A struct of a node and its environment."""

    @intrinsic
    def __call__(code: Code, argument: Value) -> Value:
        detail, node, environment = _parts(code, argument)
        return detail.nodes.evaluate(code, node, environment, detail.type)


class EvolvedLambda:
    """A struct of a lambda's body, and the environment and the inputs with which it was made.

    If it is called while the program is not running, the call has a step limit of its own.
    """

    @intrinsic
    def __call__(code: Code, function: Value, /, *args: Value) -> Value:
        detail, body, environment = _parts(code, function)
        assert isinstance(detail.type, FunctionType)
        *binds, result = detail.type.args
        if len(args) != len(binds):
            code.hand_back("it calls a lambda with the wrong number of arguments")
        for at, (arg, type_) in enumerate(zip(args, binds, strict=True)):
            environment = _bind(code, environment, detail.nodes.give(code, arg, type_, at))
        outer, is_kept = code.word(Own.INPUTS), code.op("icmp eq", code.word(Own.IS_RUNNING), 0)
        code.set_word(Own.INPUTS, bits_of(fields_of(code, function)[2]))
        branch(code, is_kept, lambda: begin_call(code), lambda: None, is_rare=True)

        def leave() -> None:
            code.set_word(Own.INPUTS, outer)
            branch(code, is_kept, lambda: end_call(code), lambda: None, is_rare=True)

        return finally_(code, lambda: detail.nodes.evaluate(code, body, environment, result), leave)


class Nodes:
    """The functions of one set's nodes, and what may pass between them."""

    def __init__(self, unit: Unit, grammar: Grammar) -> None:
        self.unit, self.grammar = unit, grammar
        self.state, self.rng = KindSet(), KindSet()
        self.opcodes: dict[Hashable, int] = {}
        self._results = {symbol.type: KindSet() for symbol in (*grammar.usable, *grammar.constants)}
        self._known_sources: dict[Type, list[Type]] = {}
        self._type_numbers: dict[Type, int] = {}
        self._functions: dict[int, Function] = {}
        self.has_leaves = bool(
            grammar.signature.params or grammar.constants or grammar.vocabulary.ephemerals
        )
        """Whether the set has constants or parameters. If not, no node looks for them."""
        if self.has_leaves:
            unit.mark(unit.kind_set(_LEAVES))
        self._add(Opcode.FOREIGN, lambda code: code.hand_back("the set cannot make this program"))
        self._add(Opcode.BOUND, _bound_variable)
        if grammar.vocabulary.functions is not None:
            self._add(Opcode.BRANCH_CALL, _branch_call)
            self._add(Opcode.DEFINITIONS, lambda code: _visit(code, _branch(code), "0"))
        for symbol in grammar.usable:
            if isinstance(symbol, Call):
                self.register(symbol, functools.partial(self._call, symbol))
            elif isinstance(symbol, Lambda):
                self.register(symbol, functools.partial(self._lambda, symbol))
        for constant in grammar.constants:
            if not (is_scalar(constant.value) or type(constant.value) is str):
                self.register(constant, functools.partial(self._fixed_constant, constant))

    def results(self, type_: Type) -> KindSet:
        """What the nodes of one type may give."""
        if type_ not in self._results:
            self._results[type_] = KindSet()
            self._known_sources = {}
            self.unit.notify("types")
        return self._results[type_]

    def give(self, code: Code, value: Value, type_: Type, *detail: Hashable) -> Tagged:
        """Let a value be that of a node of some type."""
        result = boxed(code, value, "given", *detail)
        self.unit.add(self.results(type_), result.kinds)
        return result

    def type_number(self, type_: Type) -> int:
        return self._type_numbers.setdefault(type_, len(self._type_numbers))

    def evaluate(self, code: Code, node: str, environment: str, slot: Type) -> Tagged:
        return self._as(code, _evaluated(code, node, environment), slot)

    def _sources(self, slot: Type) -> list[Type]:
        """The types of the nodes that may fill a slot."""
        self.unit.depend_on("types")
        if slot not in self._known_sources:
            literals = {
                Instance(part.cls) for part in members(slot) if isinstance(part, LiteralType)
            }
            self._known_sources[slot] = [
                t for t in self._results if t in literals or is_subtype(t, slot)
            ]
        return self._known_sources[slot]

    def _as(self, code: Code, result: Tagged, slot: Type) -> Tagged:
        unit = self.unit
        kinds = unit.union(
            kind for t in self._sources(slot) for kind in unit.read(self._results[t])
        )
        if not kinds:
            code.hand_back("a node gives a value of a new kind")
        return of_kinds(kinds, result.tag, result.bits)

    def _mixes_containers(self, slot: Type) -> bool:
        """Whether a slot takes, say, lists of two types, whose kinds would then be unified."""
        found = [cls for t in self._sources(slot) for cls in classes(t) if cls in _CONTAINERS]
        return len(set(found)) < len(found) and self.grammar.vocabulary.functions is None

    def register(self, key: Hashable, write: Callable[[Code], Tagged]) -> int:
        self.opcodes[key] = opcode = Opcode.OWN + len(self.opcodes)
        self._add(opcode, write)
        self.unit.notify("opcodes")
        return opcode

    def function_of(self, key: Hashable) -> Function:
        """The function of a node that was registered."""
        return self._functions[self.opcodes[key]]

    def _add(self, opcode: int, write: Callable[[Code], Tagged]) -> None:
        def define(function: Function) -> str:
            code = Code(self.unit, function)
            with code.noting_refusals():
                code.finish(write(code))
            return code.define(2)

        self._functions[opcode] = self.unit.new_function(define)

    def link(self, code: Code, nodes: str, count: str) -> None:
        """Replace each node's opcode with its function, and its arity with its size."""
        self.unit.depend_on("opcodes")

        def address(function: Function) -> Value:
            code.function.callees[function] = None
            return code.integer(code.let(f"ptrtoint ptr {function.name} to i64"))

        def link_one(index: str) -> None:
            from_end = code.op("sub", code.op("sub", count, index), 1)
            node = code.op("add", nodes, code.op("mul", from_end, NODE.size))
            opcode, arity = node_word(code, node, 0), node_word(code, node, _SIZE)
            arms = [(int(n), functools.partial(address, f)) for n, f in self._functions.items()]
            code.store(
                bits_of(choose(code, opcode, arms, lambda: code.integer(opcode))), node, 0, _TREE
            )
            end = fold(code, arity, _first_child(code, node), lambda child: _sibling(code, child))
            size = code.let(f"trunc i64 {code.op('sub', end, node)} to i32")
            code.store(size, node, _SIZE, _TREE, "i32")

        repeat(code, count, link_one)

    def _closure(self, code: Code, cls: type, type_: Type, node: str, *more: str) -> Value:
        environment = "%p1" if self.grammar.is_scoped else 0
        fields = code.integer(node), code.integer(environment), *map(code.integer, more)
        return Unboxed(Family(cls, "struct", len(fields), _Callable(self, type_)), fields)

    def _lambda(self, node: Lambda, code: Code) -> Tagged:
        body, inputs = _first_child(code, "%p0"), code.word(Own.INPUTS)
        function = self._closure(code, EvolvedLambda, node.type, body, inputs)
        return self.give(code, function, node.type)

    def _fixed_constant(self, node: Constant, code: Code) -> Tagged:
        value = lift(code, node.value)
        return self.give(
            code, code.call(copy.deepcopy, value) if is_mutable(node) else value, node.type
        )

    def copied_constant(self, type_: Type, originals: KindSet, code: Code) -> Tagged:
        """A list or the like, of which each visit must get its own."""
        tag, bits = (node_word(code, "%p0", offset) for offset in (_FIRST, _SECOND))
        original = of_kinds(code.members(originals), tag, bits)
        return self.give(code, code.call(copy.deepcopy, original), type_)

    def _call(self, node: Call, code: Code) -> Tagged:
        """For the first slot that mixes containers, the rest is written for each type of child."""
        args: list[Value] = []
        environment, child = "%p1" if self.grammar.is_scoped else "0", _first_child(code, "%p0")
        mixed: tuple[int, str, Tagged] | None = None
        for at, (param, slot) in enumerate(
            zip(node.primitive.signature.params, node.params, strict=True)
        ):
            child = _sibling(code, child) if at else child
            if param.lazy:
                args.append(self._closure(code, LazyArgument, slot, child))
            elif mixed is None and self._mixes_containers(slot):
                mixed = at, node_word(code, child, _TYPE), _evaluated(code, child, environment)
            else:
                args.append(self.evaluate(code, child, environment, slot))
        if mixed is None:
            return self._apply(code, node, args)
        position, number, result = mixed

        def apply_to(type_: Type) -> Value:
            with code.within(type_):
                value = self._as(code, result, type_)
                return self._apply(code, node, [*args[:position], value, *args[position:]])

        arms = [
            (self.type_number(t), functools.partial(apply_to, t))
            for t in self._sources(node.params[position])
        ]
        return boxed(
            code, choose(code, number, arms, lambda: code.hand_back("a node is of a new type"))
        )

    def _apply(self, code: Code, node: Call, args: list[Value]) -> Tagged:
        primitive = node.primitive
        if primitive.signature.state is not None:
            inputs = code.word(Own.INPUTS)
            tag, bits = (code.load(inputs, offset, _TREE) for offset in (0, WORD))
            args.insert(0, of_kinds(code.members(self.state), tag, bits))
        keywords = {"rng": self.read_rng(code)} if primitive.signature.random else {}
        result = _declaring(
            code,
            primitive.raises,
            lambda: code.call(lift(code, primitive.function), *args, **keywords),
        )
        return self.give(code, converted(code, result, primitive.signature.result), node.type)

    def read_rng(self, code: Code) -> Value:
        return of_kinds(code.members(self.rng), "", code.word(Own.RNG))

    def set_input(self, code: Code, position: int, value: Tagged) -> None:
        for at, operand in enumerate((value.tag, value.bits)):
            code.store(operand, code.word(Own.INPUTS), WORD * (2 * position + at), _TREE)


def _declaring(code: Code, raises: tuple[type[Exception], ...], call: Callable[[], Value]) -> Value:
    def declare(error: Tagged) -> Value:
        is_declared = code.is_exception(error.tag, raises)
        code.throw(error.tag, code.select(is_declared, DECLARED, error.bits))

    return catch(code, call, declare) if raises else call()


def _bound_variable(code: Code) -> Tagged:
    index = node_word(code, "%p0", _SECOND)
    cell = fold(code, index, "%p1", lambda cell: code.load(cell, 2 * WORD, "environment"))
    return Tagged((), code.load(cell, 0, "environment"), code.load(cell, WORD, "environment"))


def _branch(code: Code) -> str:
    """The child of the program's root whose number this node holds."""
    number, first = node_word(code, "%p0", _SECOND), _first_child(code, code.word(Own.ROOT))
    return fold(code, number, first, lambda child: _sibling(code, child))


def _branch_call(code: Code) -> Tagged:
    """The arguments are evaluated in the caller's environment, and make up a new one."""
    child = code.stack_words(1)
    code.store(_first_child(code, "%p0"), child)

    def bind_next(environment: str) -> str:
        value = _evaluated(code, node := code.load(child), "%p1")
        code.store(_sibling(code, node), child)
        return _bind(code, environment, value)

    environment = fold(code, node_word(code, "%p0", _FIRST), "0", bind_next)
    return _visit(code, _first_child(code, _branch(code)), environment)
