"""The native function of each kind of node, and the kinds of value that pass between nodes.

A node's function takes the node's address (`%p0`) and the environment (`%p1`). It evaluates the
eager children, and applies the primitive. Constants and parameters have no function: their parents
read them directly. A *slot* is the type of a parameter, which a child fills.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Mapping

from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import apply_repeatedly, branch, by_kind, catch, first_of, switch_on
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import KindSet
from stgp.compiler.memory import boxed, lift
from stgp.compiler.numbers import cast
from stgp.compiler.scalars import is_number, is_scalar, sample
from stgp.compiler.unit import CompilationUnit, Function
from stgp.compiler.values import Tagged, Value, of_kinds
from stgp.grammar.grammar import Grammar
from stgp.interpreters.convention import needs_conversion
from stgp.interpreters.native.callables import (
    EvolvedLambda,
    LazyArgument,
    bind_variable,
    closure,
    read_bound_variable,
)
from stgp.interpreters.native.layout import (
    TREE,
    Field,
    KernelWord,
    Opcode,
    ProgramWords,
    first_child,
    read,
    sibling,
)
from stgp.interpreters.native.linking import write_link
from stgp.interpreters.native.overflow import raise_on_overflow
from stgp.interpreters.native.statements import MAX_STATEMENTS, StatementLoop
from stgp.interpreters.native.steps import count_steps
from stgp.trees.constants import is_mutable
from stgp.trees.nodes import Call, Constant, Lambda, Node
from stgp.types.index import TypeIndex
from stgp.types.quantities import without_units
from stgp.types.terms import NONE, Instance, LiteralType, Type, members
from stgp.types.values import classes, convert

_FOREIGN_REASON = "the set cannot make this program"
_CONTAINERS = (list, tuple, dict, set, frozenset)
_MAX_FUSED_LEAVES = 4
"""If more primitives with no children can fill a slot, it calls them all and fuses none."""
_MAX_FUSED_SLOTS = 32
"""A set whose primitives have more slots than this fuses none, to bound the time to compile."""

_LEAF_ARMS = range(255, 2 * MAX_STATEMENTS, -1)
"""The values of `Field.ARM` for fused leaves. The statement loop has the lower ones."""

DECLARED = 1
"""The bits of an exception that a primitive has declared with `raises=`."""


def converted(code: Code, value: Value, type_: Type) -> Value:
    """The native form of `convert`: a value as its declared type."""
    wanted = classes(type_)

    def take(one: Value) -> Value:
        if one.family.layout == "foreign" and (one.cls is int or needs_conversion(wanted)):
            code.hand_back("a number has no native form")
        if not is_number(one.cls):
            return one
        return cast(code, one, type(convert(wanted, sample(one.cls))))

    return by_kind(code, value, take)


class Nodes:
    """Writes the functions of one set's nodes, and tracks the kinds that each type's nodes return.

    `state` and `rng` hold the kinds of the state and of the generator. All the sets of a kernel
    share `rng`.
    """

    def __init__(
        self, unit: CompilationUnit, grammar: Grammar, words: ProgramWords, rng: KindSet
    ) -> None:
        self.unit, self.grammar = unit, grammar
        self.words, self.state, self.rng = words, KindSet(), rng
        self.opcodes: dict[Hashable, int] = {}
        symbols = *grammar.runnable, *grammar.constants
        self._results = {without_units(symbol.type): KindSet() for symbol in symbols}
        self._index: TypeIndex | None = None
        self._type_numbers: dict[Type, int] = {}
        self._functions: dict[int, Function] = {}
        self.has_leaves = bool(
            grammar.signature.params or grammar.constants or grammar.vocabulary.ephemerals
        )
        """Whether the set has constants or parameters. If not, no node tests for them."""
        self._add(Opcode.FOREIGN, lambda code: code.hand_back(_FOREIGN_REASON))
        self._add(Opcode.BOUND, read_bound_variable)
        if grammar.vocabulary.functions is not None:
            self._add(Opcode.BRANCH_CALL, self._branch_call)
            self._add(
                Opcode.DEFINITIONS,
                lambda code: self._visit(code, _root_child(code, self.words), "0"),
            )
        self._statements = StatementLoop(self)
        calls = [symbol for symbol in grammar.runnable if isinstance(symbol, Call)]
        is_small = sum(len(call.params) for call in calls) <= _MAX_FUSED_SLOTS
        leaves = [call for call in calls if is_small and not call.params and call.type != NONE]
        self._leaf_arms = dict(zip(leaves, _LEAF_ARMS, strict=False))
        for symbol in grammar.runnable:
            if isinstance(symbol, Call):
                self.register(symbol, functools.partial(self.call, symbol))
            elif isinstance(symbol, Lambda):
                self.register(symbol, functools.partial(self._lambda, symbol))
        for constant in grammar.constants:
            if not (is_scalar(constant.value) or type(constant.value) is str):
                self.register(constant, functools.partial(self._fixed_constant, constant))

    def results(self, type_: Type) -> KindSet:
        """The kinds that nodes of one type may return."""
        if (type_ := without_units(type_)) not in self._results:
            self._results[type_] = KindSet()
            self._index = None
            self.unit.notify("types")
        return self._results[type_]

    def all_results(self) -> list[KindSet]:
        """The `results` of every type."""
        self.unit.depend_on("types")
        return list(self._results.values())

    def give(self, code: Code, value: Value, type_: Type, *detail: Hashable) -> Tagged:
        """Box a value as the result of a node of some type, and add its kinds to that type's."""
        result = boxed(code, value, "given", *detail)
        self.unit.add(self.results(type_), result.kinds)
        return result

    def type_number(self, type_: Type) -> int:
        """The number that stands for a type in `Field.TYPE`."""
        number = self._type_numbers.setdefault(without_units(type_), len(self._type_numbers))
        if number >> Field.TYPE.bits:
            raise UnsupportedError("its programs have too many types")
        return number

    def evaluate(self, code: Code, node: str, environment: str, slot: Type) -> Tagged:
        """Count a step and evaluate the node that fills a slot."""
        return self._with_kinds(code, self.evaluate_any(code, node, environment, slot), slot)

    def evaluate_any(
        self, code: Code, node: str, environment: str, slot: Type | None = None
    ) -> Tagged:
        """Like `evaluate`, but the result has no kinds. No slot means a node of any type."""
        result = self._visit(code, node, environment, slot)
        code.pass_on_failure(result.tag, result.bits)
        return result

    def _visit(self, code: Code, node: str, environment: str, slot: Type | None = None) -> Tagged:
        """Like `evaluate_any`, but a failure is returned as the result and not passed on."""

        def run_alone() -> Tagged:
            count_steps(code, self.words, 1)
            return self.dispatch(code, node, environment, slot)

        if (loop := self._statements.loop) is None or not self._may_fill(NONE, slot):
            return run_alone()

        def run_loop() -> Tagged:
            return Tagged((), *code.call_pair(loop.name, [node, environment]))

        is_looped = "true" if slot == NONE else self._statements.is_looped(code, node)
        return boxed(code, branch(code, is_looped, run_loop, run_alone))

    def dispatch(self, code: Code, node: str, environment: str, slot: Type | None) -> Tagged:
        """Run a node that the statement loop does not handle. Its step has been counted.

        A leaf is *fused* into its parent: it is read, or its primitive is applied, without a call.
        """
        function = read(code, node, Field.FUNCTION)

        def apply_leaf(leaf: Call) -> Value:
            with code.within(leaf):
                result = self._apply(code, leaf, [])
            return Tagged((), result.tag, result.bits)

        def call() -> Value:
            if not self._needs_calls(slot, leaves):
                code.hand_back(_FOREIGN_REASON)
            return Tagged((), *code.call_pair(code.pointer(function), [node, environment]))

        leaves = [leaf for leaf in self._leaf_arms if self._may_fill(leaf.type, slot)]
        leaves = leaves if len(leaves) <= _MAX_FUSED_LEAVES else []
        arms: list[tuple[str, Callable[[], Value]]] = []
        if self.has_leaves:
            is_stored = code.op("icmp ule", function, Opcode.PARAMETER.value)
            arms.append((is_stored, lambda: _read_leaf(code, self.words, node, function)))
        for leaf in leaves:
            is_leaf = code.op("icmp eq", read(code, node, Field.ARM), self._leaf_arms[leaf])
            arms.append((is_leaf, functools.partial(apply_leaf, leaf)))
        return boxed(code, first_of(code, arms, call))

    def _needs_calls(self, slot: Type | None, fused: list[Call]) -> bool:
        """Whether a slot may hold a node whose function must be called."""
        if self.grammar.is_scoped or not (fused or slot == NONE):
            return True
        self.unit.depend_on("opcodes")
        looped = self._statements.arms
        return any(
            not isinstance(key, Node) or self._may_fill(key.type, slot)
            for key in self.opcodes
            if key not in fused and key not in looped
        )

    def _may_fill(self, type_: Type, slot: Type | None) -> bool:
        return slot is None or without_units(type_) in self._types_filling(slot)

    def _types_filling(self, slot: Type) -> list[Type]:
        """The types of the nodes that may fill a slot."""
        self.unit.depend_on("types")
        slot = without_units(slot)
        self._index = self._index or TypeIndex(self._results)
        literals = (Instance(part.cls) for part in members(slot) if isinstance(part, LiteralType))
        constants = [type_ for type_ in literals if type_ in self._results]
        return list(dict.fromkeys([*self._index.fitting(slot), *constants]))

    def _with_kinds(self, code: Code, result: Tagged, slot: Type) -> Tagged:
        """Give a result the kinds that the nodes in a slot may return."""
        unit = self.unit
        kinds = unit.union(
            kind for t in self._types_filling(slot) for kind in unit.read(self._results[t])
        )
        if not kinds:
            code.hand_back("a node gives a value of a new kind")
        return of_kinds(kinds, result.tag, result.bits)

    def _mixes_containers(self, slot: Type) -> bool:
        """Whether a slot takes, say, lists of two types, whose kinds must not be merged."""
        found = [cls for t in self._types_filling(slot) for cls in classes(t) if cls in _CONTAINERS]
        return len(set(found)) < len(found) and self.grammar.vocabulary.functions is None

    def register(self, key: Hashable, write: Callable[[Code], Tagged]) -> int:
        """Add a node's function, whose body `write` writes, and return its new opcode."""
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
                code.return_value(write(code))
            return code.define(2)

        self._functions[opcode] = self.unit.new_function(define)

    def link(self, code: Code, nodes: str, count: str) -> None:
        """Write the code that links some nodes. They must not move in memory afterwards."""
        self.unit.depend_on("opcodes")
        statements = self._statements
        # List every function as a callee, so that its refusals are reported. LLVM drops unused
        # ones.
        callees = filter(None, [*self._functions.values(), statements.loop])
        code.function.callees |= dict.fromkeys(callees)
        arms = {
            self.opcodes[call]: arm for call, arm in {**self._leaf_arms, **statements.arms}.items()
        }
        looped = {self.opcodes[call] for call in statements.arms}
        called = {opcode: f for opcode, f in self._functions.items() if opcode not in looped}
        write_link(code, nodes, count, called, arms, statements)

    @property
    def environment(self) -> str:
        """The operand that holds the environment in a node's function."""
        return "%p1" if self.grammar.is_scoped else "0"

    def _lambda(self, node: Lambda, code: Code) -> Tagged:
        body, inputs = first_child(code, "%p0"), code.word(self.words.inputs)
        function = closure(code, self, EvolvedLambda, node.type, body, self.environment, inputs)
        return self.give(code, function, node.type)

    def _fixed_constant(self, node: Constant, code: Code) -> Tagged:
        value = lift(code, node.value)
        return self.give(
            code, code.call(copy.deepcopy, value) if is_mutable(node) else value, node.type
        )

    def copied_constant(self, type_: Type, originals: KindSet, code: Code) -> Tagged:
        """The body of a mutable constant's function, which returns a new copy each time."""
        tag, bits = (read(code, "%p0", field) for field in (Field.FIRST, Field.SECOND))
        original = of_kinds(code.members(originals), tag, bits)
        return self.give(code, code.call(copy.deepcopy, original), type_)

    def call(
        self,
        node: Call,
        code: Code,
        address: str = "%p0",
        state: Value | None = None,
        given: Mapping[int, Value] | None = None,
    ) -> Tagged:
        """Evaluate the children of the node at an address, and apply its primitive.

        The state is read from the inputs unless it is passed. `given` replaces some arguments, by
        position. If a slot mixes containers, the primitive is applied separately for each type of
        child in the first such slot.
        """
        args: list[Value] = []
        environment, child = self.environment, first_child(code, address)
        mixed: tuple[int, str, Tagged] | None = None
        for at, (param, slot) in enumerate(
            zip(node.primitive.signature.params, node.params, strict=True)
        ):
            child = sibling(code, child) if at else child
            if given and at in given:
                args.append(given[at])
            elif param.lazy:
                args.append(closure(code, self, LazyArgument, slot, child, environment))
            elif mixed is None and self._mixes_containers(slot):
                number = read(code, child, Field.TYPE)
                mixed = at, number, self.evaluate_any(code, child, environment, slot)
            else:
                with code.within(at):
                    args.append(self.evaluate(code, child, environment, slot))
        if mixed is None:
            return self._apply(code, node, args, state)
        position, number, result = mixed

        def apply_to(type_: Type) -> Value:
            with code.within(type_):
                value = self._with_kinds(code, result, type_)
                return self._apply(code, node, [*args[:position], value, *args[position:]], state)

        arms = [
            (self.type_number(t), functools.partial(apply_to, t))
            for t in self._types_filling(node.params[position])
        ]
        return boxed(
            code, switch_on(code, number, arms, lambda: code.hand_back("a node is of a new type"))
        )

    def _apply(
        self, code: Code, node: Call, args: list[Value], state: Value | None = None
    ) -> Tagged:
        primitive = node.primitive
        if primitive.signature.state is not None:
            args.insert(0, state or self.read_state(code))
        keywords = {"rng": self.read_rng(code)} if primitive.signature.takes_rng else {}
        raise_on_overflow(code, primitive, args)
        result = _declaring(
            code,
            primitive.raises,
            lambda: code.call(lift(code, primitive.function), *args, **keywords),
        )
        return self.give(code, converted(code, result, primitive.signature.result), node.type)

    def _branch_call(self, code: Code) -> Tagged:
        """Call one of the program's own functions, with its arguments as a new environment."""
        child = code.stack_words(1)
        code.store(first_child(code, "%p0"), child)

        def bind_next(environment: str) -> str:
            value = self.evaluate_any(code, node := code.load(child), "%p1")
            code.store(sibling(code, node), child)
            return bind_variable(code, environment, value)

        environment = apply_repeatedly(code, read(code, "%p0", Field.FIRST), "0", bind_next)
        return self._visit(code, first_child(code, _root_child(code, self.words)), environment)

    def read_state(self, code: Code) -> Tagged:
        inputs = code.word(self.words.inputs)
        tag, bits = (code.load(inputs, offset, TREE) for offset in (0, WORD))
        return of_kinds(code.members(self.state), tag, bits)

    def read_rng(self, code: Code) -> Value:
        return of_kinds(code.members(self.rng), "", code.word(KernelWord.RNG))

    def set_input(self, code: Code, position: int, value: Tagged) -> None:
        for at, operand in enumerate((value.tag, value.bits)):
            code.store(operand, code.word(self.words.inputs), WORD * (2 * position + at), TREE)


def _read_leaf(code: Code, words: ProgramWords, node: str, opcode: str) -> Tagged:
    """The value of a constant or a parameter."""
    among_inputs = code.op("add", code.word(words.inputs), read(code, node, Field.SECOND))
    is_constant = code.op("icmp eq", opcode, Opcode.CONSTANT.value)
    address = code.select(is_constant, code.op("add", node, Field.FIRST.offset), among_inputs)
    tag = code.let(f"zext i32 {code.load(address, 0, TREE, 'i32')} to i64")
    return Tagged((), tag, code.load(address, WORD, TREE))


def _declaring(code: Code, raises: tuple[type[Exception], ...], call: Callable[[], Value]) -> Value:
    """Write a call, and mark as `DECLARED` any exception of the classes `raises`."""

    def declare(error: Tagged) -> Value:
        is_declared = code.is_exception(error.tag, raises)
        code.throw(error.tag, code.select(is_declared, DECLARED, error.bits))

    return catch(code, call, declare) if raises else call()


def _root_child(code: Code, words: ProgramWords) -> str:
    """The child of the program's root whose index is the current node's second operand."""
    number, first = read(code, "%p0", Field.SECOND), first_child(code, code.word(words.root))
    return apply_repeatedly(code, number, first, lambda child: sibling(code, child))
