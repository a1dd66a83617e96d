"""All the small programs of a pure set, smallest first, merging those that behave alike."""

from __future__ import annotations

import enum
import io
import itertools
import pickle
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from stgp.checks.confinement import Abandoned
from stgp.checks.guard import Guard, is_quick
from stgp.grammar.grammar import Grammar
from stgp.grammar.scope import Scope
from stgp.interpreters.protection import private_copy
from stgp.interpreters.semantics import accept_result
from stgp.interpreters.writes import writes_of
from stgp.trees.constants import Ephemeral, Grid, drawn_edges
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node, Variable
from stgp.types.subtyping import is_subtype
from stgp.types.terms import Type
from stgp.types.values import INT_MAX, classes


class _Missing(enum.Enum):
    FAULT = enum.auto()


FAULT = _Missing.FAULT
"""In place of a value, where a program raises."""

_MOST_CONSTANTS = 101
_MOST_BYTES = 1024
"""Of one value, on average."""
_OVERHEAD = 24
"""The work of one candidate, in calls of a primitive."""
_BYTES_A_UNIT = 12
_LAZY_CALLS = 50
_TURN = 500


class Behaviour(NamedTuple):
    """A program, and what it gives on each of the inputs."""

    values: tuple[object, ...]
    node: Node
    children: tuple[Behaviour, ...]
    has_faults: bool

    @property
    def expr(self) -> Expr[object]:
        return Expr.of(self.node, [child.expr for child in self.children])


def fingerprint(value: object) -> bytes | None:
    """Bytes that two values share only if nothing can tell them apart."""
    pickler = pickle.Pickler(buffer := io.BytesIO())
    pickler.fast = True  # Equal parts are then written alike, whether or not they are one object.
    try:
        pickler.dump(value)
    except (pickle.PickleError, TypeError, AttributeError, ValueError, RecursionError):
        return None
    return buffer.getvalue()


class Enumeration:
    """Iterating gives each new behaviour until there are no more, or `budget` is spent.

    It `is_whole` as long as no program has been left out, such as one with a lambda.
    """

    keeps_faults = True
    """Whether a program that fails on some inputs is kept, since a branch might avoid those."""

    def __init__(
        self,
        grammar: Grammar,
        inputs: Sequence[tuple[object, ...]],
        budget: int,
        scope: Scope | None = None,
    ) -> None:
        """In a `scope`, each row of `inputs` ends with the values of its bound variables."""
        self.grammar, self.inputs = grammar, inputs
        self.budget, self.candidates = budget, 0
        self.size = 1
        """Every smaller program has been accounted for."""
        self.is_whole = not grammar.is_scoped
        self._scope = scope or Scope()
        self._guard = Guard()
        calls = [symbol for symbol in grammar.usable if isinstance(symbol, Call)]
        self._calls = [call for call in calls if self.uses(call)]
        self.is_whole &= len(calls) == len(self._calls)
        self._plain = {call: _plain_results(call) for call in self._calls}
        self.keeps_faults &= any(p.lazy for c in calls for p in c.primitive.signature.params)
        self._seen: set[tuple[Type, Hashable]] = set()
        self._largest = 1
        slots = dict.fromkeys([grammar.start.type, *(t for c in self._calls for t in c.params)])
        self.banks = {slot: [[], list(self._leaves(slot))] for slot in slots}
        """For each slot, what fits it, by size."""
        self._homes = {
            type_: [bank for slot, bank in self.banks.items() if is_subtype(type_, slot)]
            for type_ in {call.type for call in self._calls}
        }

    def uses(self, call: Call) -> bool:
        primitive = call.primitive
        return primitive.probe and not primitive.signature.random and not primitive.signature.state

    def __iter__(self) -> Iterator[Behaviour]:
        yield from list(self.banks[self.grammar.start.type][1])
        widest = max((len(call.params) for call in self._calls), default=0)
        while self.size <= 1 + widest * self._largest and self.budget > 0:
            yield from self.level()
        self.is_whole &= self.budget > 0

    def level(self) -> Iterator[Behaviour]:
        """The programs of the next size. The calls take turns, since the budget may run out."""
        waiting = [(call, self._children(call.params, self.size - 1)) for call in self._calls]
        while waiting and self.budget > 0:
            call, options = waiting.pop(0)
            count = 0
            for count, children in enumerate(itertools.islice(options, _TURN), 1):  # noqa: B007
                found = self.apply(call, children) if self.budget > 0 else None
                if found and (self._keep(found) or call.primitive == self.grammar.root):
                    yield found
            waiting += [(call, options)] * (count == _TURN)
        self.size += 1
        self.budget -= len(self._calls)
        for bank in self.banks.values():
            bank.append([])

    def leaf(self, node: Node) -> Behaviour:
        if isinstance(node, Constant):
            return Behaviour((node.value,) * len(self.inputs), node, (), False)
        assert isinstance(node, Variable)
        names = [param.name for param in self.grammar.signature.inputs]
        at = names.index(node.name) if node.index is None else -1 - node.index
        return Behaviour(tuple(row[at] for row in self.inputs), node, (), False)

    def _leaves(self, slot: Type) -> Iterator[Behaviour]:
        for symbol in self.grammar.tables.fitting(slot, self._scope, None):
            if isinstance(symbol, Variable | Constant | Ephemeral):
                for found in map(
                    self.leaf, [symbol] if isinstance(symbol, Variable) else self._constants(symbol)
                ):
                    self._seen.add((found.node.type, fingerprint(found.values) or id(found.node)))
                    yield found

    def _constants(self, symbol: Constant | Ephemeral) -> list[Constant]:
        if isinstance(symbol, Constant):
            return [symbol]
        grid = symbol.values
        if isinstance(grid, Grid) and grid.cls is int and grid.count <= _MOST_CONSTANTS:
            return [symbol.holding(grid.at(index)) for index in range(grid.count)]
        self.is_whole = False
        return list(dict.fromkeys(drawn_edges(symbol)))

    def _children(self, slots: Sequence[Type], size: int) -> Iterator[tuple[Behaviour, ...]]:
        if not slots or size < len(slots):
            return iter([()] * (size == len(slots)))
        banks = [self.banks[slot] for slot in slots]
        cuts = itertools.combinations(range(1, size), len(slots) - 1)
        shares = ([b - a for a, b in itertools.pairwise((0, *cut, size))] for cut in cuts)

        def products() -> Iterator[tuple[Behaviour, ...]]:
            for sizes in itertools.takewhile(lambda _: self.budget > 0, shares):
                self.budget -= 4
                yield from itertools.product(*map(list.__getitem__, banks, sizes))

        return products()

    def _keep(self, found: Behaviour) -> bool:
        key = fingerprint(found.values)
        self.budget -= len(key or ()) // _BYTES_A_UNIT
        if key is not None and len(key) > _MOST_BYTES * len(found.values):
            self.is_whole = False
            return False
        if (entry := (found.node.type, key or id(found))) in self._seen:
            return False
        self._seen.add(entry)
        self._largest = self.size
        for bank in self._homes[found.node.type]:
            bank[self.size].append(found)
        return True

    def apply(self, call: Call, children: tuple[Behaviour, ...]) -> Behaviour | None:
        primitive, count = call.primitive, len(self.inputs)
        self.candidates += 1
        self.budget -= _OVERHEAD + count
        columns = [child.values for child in children]
        plain = self._plain[call]
        if plain and not (self.keeps_faults and any(child.has_faults for child in children)):
            try:
                values = tuple(map(primitive.function, *columns))
            except Exception:
                if not self.keeps_faults:
                    return None
            else:
                if plain.issuperset(map(type, values)) and (int not in plain or _fits(values)):
                    return Behaviour(values, call, children, False)
        self.budget -= (8 if is_quick(primitive) else 24) * count
        try:
            rows = zip(*columns, strict=True) if children else [()] * count
            values = tuple([_outcome(call, row, self._guard) for row in rows])
        except Abandoned:
            self.is_whole = False
            self.budget -= 50 * _OVERHEAD
            return None
        has_faults = any(value is FAULT for value in values)
        return (
            None
            if has_faults and not self.keeps_faults
            else Behaviour(values, call, children, has_faults)
        )


def _plain_results(call: Call) -> frozenset[type]:
    """The classes of result that need no second look, if a call can be mapped over columns."""
    is_lazy = any(param.lazy for param in call.primitive.signature.params)
    can_map = call.params and not is_lazy and is_quick(call.primitive)
    return frozenset(classes(call.type) if can_map else ())


def _fits(values: tuple[Any, ...]) -> bool:
    try:
        return bool(min(values) >= -INT_MAX and max(values) <= INT_MAX)
    except TypeError:
        return False


def _outcome(call: Call, row: Sequence[object], guard: Guard) -> object:
    primitive, calls = call.primitive, itertools.count()

    def lazy(value: object) -> Callable[[], object]:
        def thunk() -> object:
            if next(calls) > _LAZY_CALLS:
                raise Abandoned
            if value is FAULT:
                raise _ArgumentFault
            return value

        return thunk

    given = list(zip(primitive.signature.params, row, strict=True))
    if any(value is FAULT and not param.lazy for param, value in given):
        return FAULT
    if writes := writes_of(primitive):
        given = [(param, private_copy(value, writes)) for param, value in given]
    args = [lazy(value) if param.lazy else value for param, value in given]
    try:
        return accept_result(primitive, guard.call(primitive, args, primitive.function))
    except _ArgumentFault:
        if getattr(getattr(primitive.function, "__code__", None), "co_exceptiontable", True):
            raise Abandoned from None  # It might have caught the real exception.
        return FAULT
    except Exception:
        return FAULT


class _ArgumentFault(BaseException):
    pass
