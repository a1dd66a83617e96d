"""All the small programs of a pure set, smallest first, merging those that behave alike."""

from __future__ import annotations

import enum
import io
import itertools
import pickle
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from stgp.checks.edges import drawn_edges
from stgp.checks.guard import Abandoned, guarded, is_quick
from stgp.grammar.grammar import Grammar
from stgp.grammar.scope import Scope
from stgp.interpreters.semantics import accept_result
from stgp.trees.constants import Ephemeral, Grid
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
_LAZY_CALLS = 50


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

    def __init__(self, grammar: Grammar, inputs: Sequence[tuple[object, ...]], budget: int) -> None:
        self.budget, self.candidates = budget, 0
        self.size = 1
        """Every smaller program has been accounted for."""
        self.is_whole = not grammar.slots.is_scoped
        self._grammar, self._inputs = grammar, inputs
        calls = [symbol for symbol in grammar.usable if isinstance(symbol, Call)]
        self._calls = [call for call in calls if _is_pure(call)]
        self.is_whole &= len(calls) == len(self._calls)
        self._keeps_faults = any(p.lazy for c in calls for p in c.primitive.signature.params)
        self._seen: set[tuple[Type, Hashable]] = set()
        slots = dict.fromkeys([grammar.start.type, *(t for c in self._calls for t in c.params)])
        self._banks = {slot: [[], list(self._leaves(slot))] for slot in slots}
        self._homes = {
            type_: [bank for slot, bank in self._banks.items() if is_subtype(type_, slot)]
            for type_ in {call.type for call in self._calls}
        }

    def __iter__(self) -> Iterator[Behaviour]:
        yield from list(self._banks[self._grammar.start.type][1])
        widest, largest = max((len(call.params) for call in self._calls), default=0), 1
        while self.size <= 1 + widest * largest:
            for call in self._calls:
                for children in self._children(call.params, self.size - 1):
                    if self.budget <= 0:
                        self.is_whole = False
                        return
                    found = self._apply(call, children)
                    if found is None:
                        continue
                    is_new = self._keep(found)
                    largest = self.size if is_new else largest
                    if is_new or call.primitive == self._grammar.root:
                        yield found
            self.size += 1
            self.budget -= len(self._calls)
            for bank in self._banks.values():
                bank.append([])

    def _leaves(self, slot: Type) -> Iterator[Behaviour]:
        names = [param.name for param in self._grammar.signature.inputs]
        for symbol in self._grammar.tables.fitting(slot, Scope(), None):
            if isinstance(symbol, Variable):
                values = tuple(args[names.index(symbol.name)] for args in self._inputs)
                yield Behaviour(values, symbol, (), False)
            elif isinstance(symbol, Constant | Ephemeral):
                for leaf in self._constants(symbol):
                    yield Behaviour((leaf.value,) * len(self._inputs), leaf, (), False)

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
        banks = [self._banks[slot] for slot in slots]
        cuts = itertools.combinations(range(1, size), len(slots) - 1)
        shares = ([b - a for a, b in itertools.pairwise((0, *cut, size))] for cut in cuts)

        def products() -> Iterator[tuple[Behaviour, ...]]:
            for sizes in shares:
                self.budget -= 4
                if self.budget <= 0:
                    yield ()  # Never applied: it only brings the caller to its test of the budget.
                yield from itertools.product(*map(list.__getitem__, banks, sizes))

        return products()

    def _keep(self, found: Behaviour) -> bool:
        key = fingerprint(found.values)
        if key is not None and len(key) > _MOST_BYTES * len(found.values):
            self.is_whole = False
            return False
        if (entry := (found.node.type, key or id(found))) in self._seen:
            return False
        self._seen.add(entry)
        for bank in self._homes[found.node.type]:
            bank[self.size].append(found)
        return True

    def _apply(self, call: Call, children: tuple[Behaviour, ...]) -> Behaviour | None:
        primitive, count = call.primitive, len(self._inputs)
        self.candidates += 1
        self.budget -= _OVERHEAD + count
        columns = [child.values for child in children]
        is_lazy = any(param.lazy for param in primitive.signature.params)
        if (
            children
            and is_quick(primitive)
            and not is_lazy
            and not any(c.has_faults for c in children)
        ):
            try:
                values = tuple(map(primitive.function, *columns))
            except Exception:
                if not self._keeps_faults:
                    return None
            else:
                kinds = set(map(type, values))
                is_plain = kinds <= set(classes(call.type)) and (int not in kinds or _fits(values))
                if is_plain:
                    return Behaviour(values, call, children, False)
        self.budget -= (8 if is_quick(primitive) else 24) * count
        try:
            rows = zip(*columns, strict=True) if children else [()] * count
            values = tuple([_outcome(call, row) for row in rows])
        except Abandoned:
            self.is_whole = False
            self.budget -= 50 * _OVERHEAD
            return None
        has_faults = any(value is FAULT for value in values)
        return (
            None
            if has_faults and not self._keeps_faults
            else Behaviour(values, call, children, has_faults)
        )


def _is_pure(call: Call) -> bool:
    primitive = call.primitive
    return primitive.probe and not primitive.signature.random and not primitive.signature.state


def _fits(values: tuple[Any, ...]) -> bool:
    return all(abs(value) <= INT_MAX for value in values if type(value) is int)


def _outcome(call: Call, row: Sequence[object]) -> object:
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
    args = [lazy(value) if param.lazy else value for param, value in given]
    try:
        return accept_result(primitive, guarded(primitive, row, lambda: primitive.function(*args)))
    except _ArgumentFault:
        if getattr(getattr(primitive.function, "__code__", None), "co_exceptiontable", True):
            raise Abandoned from None  # It might have caught the real exception.
        return FAULT
    except Exception:
        return FAULT


class _ArgumentFault(BaseException):
    pass
