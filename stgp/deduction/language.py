"""What deduction needs to know of a primitive set."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Mapping, Sequence

from stgp.deduction.cost import has_shape_of_branch
from stgp.enumeration.catalogue import constants_of
from stgp.errors import StgpError
from stgp.interpreters.isolation.protection import private_copy
from stgp.interpreters.isolation.writes import Writes, writes_of
from stgp.primitive_set import PrimitiveSet
from stgp.trees.constants import Sampler, typed_constant
from stgp.trees.expr import Expr, Tree
from stgp.trees.inverses import Inverse
from stgp.trees.nodes import Call, Constant
from stgp.trees.primitive import AnyPrimitive
from stgp.types.subtyping import is_subtype
from stgp.types.terms import BOOL, FLOAT, INT, STR, FunctionType, Type


class Language:
    """A primitive set's calls, grouped by the role that each can play in deduction.

    Attributes:
        calls: The calls that draw no random numbers and take no state.
        writes: The most that any of them may do to its arguments.
    """

    def __init__(self, primitives: PrimitiveSet[..., object]) -> None:
        self.primitives, self.grammar = primitives, primitives.grammar
        calls = (symbol for symbol in self.grammar.usable if isinstance(symbol, Call))
        self.calls = [
            call
            for call in calls
            if not call.primitive.signature.takes_rng and not call.primitive.signature.state
        ]
        self.writes = max(map(writes_of, {c.primitive for c in self.calls}), default=Writes.NONE)
        self._by_function: dict[object, list[Call]] = collections.defaultdict(list)
        for call in self.calls:
            self._by_function[call.primitive.function].append(call)
        self._inverses: dict[Type, list[tuple[Call, Inverse]]] = {}

    @functools.cached_property
    def branches(self) -> dict[Type, Call]:
        """For each type, a call that acts as `then if condition else otherwise`."""
        return {call.type: call for call in reversed(self.calls) if _acts_as_branch(call)}

    @functools.cached_property
    def comparisons(self) -> list[Call]:
        """The calls that take two values, neither a lambda, and return a boolean."""
        return [
            call
            for call in self.calls
            if call.type == BOOL and len(call.params) == 2 and not lambda_count(call)
        ]

    @functools.cached_property
    def drawn_constants(self) -> list[Constant]:
        """Values of the set's ephemerals: all of a small range, and a few of any other."""
        # Deduction finds numbers and strings itself, but can only draw values of other types.
        sources = [
            source
            for source in self.grammar.vocabulary.ephemerals
            if not isinstance(source.values, Sampler) or source.type not in (INT, FLOAT, STR)
        ]
        return [node for source in sources for node in constants_of(source)]

    def inverses(self, type_: Type) -> list[tuple[Call, Inverse]]:
        """Each inverse, with its call, of the calls whose result fits a type."""
        if type_ not in self._inverses:
            self._inverses[type_] = [
                (call, inverse)
                for call in self.calls
                if call.primitive.inverses and is_subtype(call.type, type_)
                for inverse in call.primitive.inverses
            ]
        return self._inverses[type_]

    def instances(self, stock: AnyPrimitive) -> Sequence[Call]:
        """The set's calls of a stock primitive, under whatever name."""
        return self._by_function.get(stock.function, ())

    def apply(self, stock: AnyPrimitive, *args: Tree | None) -> Tree | None:
        """The tree of a stock primitive on `args`; `None` if the set lacks it, or an arg is."""
        trees = [arg for arg in args if arg is not None]
        types = tuple(tree.node.type for tree in trees)
        call = next((call for call in self.instances(stock) if call.params == types), None)
        return None if call is None else Expr.of(call, trees)

    def constant(self, value: object, slot: Type) -> Tree | None:
        """A leaf with a value, if the set has it or one of its ephemerals could draw it."""
        for node in self.grammar.constants:
            if type(node.value) is type(value) and node.fits(slot) and _is_equal(node, value):
                return Expr.of(node)
        if not self.grammar.vocabulary.ephemerals:
            return None
        try:
            node = typed_constant(value, slot)
        except StgpError:
            return None
        return Expr.of(node) if self.grammar.source_of(node) else None

    def copies(self, values: Sequence[object]) -> tuple[object, ...]:
        """Copies of some values if a primitive might change them, and otherwise the values."""
        if not self.writes:
            return tuple(values)
        return tuple([private_copy(value, self.writes) for value in values])


def call_builder(call: Call, known: Mapping[int, Tree]) -> Callable[[Tree], Tree]:
    """A function that completes a call, given the tree of the one argument that is not `known`."""
    return lambda tree: Expr.of(call, [known.get(at, tree) for at in range(len(call.params))])


def call_with(call: Call, values: Sequence[object]) -> object:
    """Call a primitive on some values, wrapping each lazy argument in a function."""
    params = call.primitive.signature.params
    args = (_thunk(v) if param.lazy else v for param, v in zip(params, values, strict=True))
    return call.primitive.function(*args)


def _thunk(value: object) -> Callable[[], object]:
    return lambda: value


def lambda_count(call: Call) -> int:
    return sum(isinstance(slot, FunctionType) for slot in call.params)


def _is_equal(node: Constant, value: object) -> bool:
    return (node.value == value) is True  # Arrays compare item by item.


def _acts_as_branch(call: Call) -> bool:
    """Whether a call returns its second or third argument, by its first, on two probes."""
    if not (has_shape_of_branch(call) and call.primitive.probe):
        return False
    arms = object(), object()
    try:
        return all(call_with(call, (flag, *arms)) is arms[not flag] for flag in (True, False))
    except Exception:  # The primitive uses the values, whereas a branch only passes them on.
        return False
