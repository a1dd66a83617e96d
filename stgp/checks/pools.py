"""Trying primitives that need no state on the values that programs can make."""

from __future__ import annotations

import contextlib
import enum
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized

from stgp.checks.confinement import Abandoned
from stgp.checks.edges import Typed
from stgp.checks.inspector import Inspector
from stgp.grammar.grammar import Grammar
from stgp.grammar.supply import Supply
from stgp.grammar.vocabulary import literal_constants
from stgp.interpreters.protection import private_copy
from stgp.interpreters.writes import Writes, writes_of
from stgp.trees.constants import Ephemeral, drawn_edges
from stgp.trees.nodes import Call, Constant
from stgp.trees.primitive import AnyPrimitive
from stgp.types.subtyping import is_subtype
from stgp.types.terms import FunctionType, Type, members

_ROUNDS = 4
_MOST_CALLS = 80
"""Of one primitive in one round."""
_PER_TRAIT = 2
_LAZY_CALLS = 30
_LONGEST = 1000


def try_values(grammar: Grammar, given: Iterable[Typed], inspector: Inspector, budget: int) -> None:
    """Start from some values and the constants, and feed each round's results to the next."""
    pools = _Pools(grammar.tables.supply)
    for type_, value in given:
        pools.seed(type_, value)
    instances: dict[AnyPrimitive, list[Call]] = {}
    for symbol in grammar.usable:
        if isinstance(symbol, Call) and symbol.primitive.signature.state is None:
            instances.setdefault(symbol.primitive, []).append(symbol)
        elif isinstance(symbol, Constant | Ephemeral):
            for leaf in drawn_edges(symbol) if isinstance(symbol, Ephemeral) else [symbol]:
                pools.seed(leaf.type, leaf.value)
    share = min(max(budget // (_ROUNDS * max(len(instances), 1)), 4), _MOST_CALLS)
    rng, done = random.Random(0), set[tuple[object, ...]]()
    for _ in range(_ROUNDS):
        results = []
        for primitive, nodes in instances.items():
            ready = [node for node in nodes if all(map(pools.has, node.params))]
            ready = (
                rng.sample(ready, min(len(ready), share // 4))
                if inspector.may_call(primitive)
                else []
            )
            for node in ready:
                columns = list(map(pools.of, node.params))
                for values in _combinations(columns, share // len(ready), rng):
                    if (key := (node, *map(id, values))) not in done:
                        done.add(key)
                        with contextlib.suppress(Exception, Abandoned):
                            results.append(
                                (node.type, inspector.call(node, (), _args(node, values)))
                            )
        for type_, value in results:
            pools.offer(type_, value)


def _combinations(
    columns: Sequence[Sequence[object]], count: int, rng: random.Random
) -> Iterator[Sequence[object]]:
    """All of them if they are few. Otherwise equal values, each value once, and then any."""
    if math.prod(map(len, columns)) <= count:
        return itertools.product(*columns)
    longest = range(max(map(len, columns)))
    each = [
        [column[(turn + place * step) % len(column)] for place, column in enumerate(columns)]
        for step in (1, 0)
        for turn in longest
    ]
    others = ([rng.choice(column) for column in columns] for _ in range(count - len(each)))
    # The first are never cut short, so that a lone zero is not missed among many primitives.
    return itertools.chain(each[: max(count, len(longest) + 2)], others)


def _args(node: Call, values: Sequence[object]) -> list[object]:
    calls = itertools.count()

    def lazy(value: object) -> Callable[[], object]:
        def thunk() -> object:
            if next(calls) > _LAZY_CALLS:
                raise Abandoned
            return value

        return thunk

    # A value may be the user's own: a constant, or a global that a primitive gave.
    writes = max(writes_of(node.primitive), Writes.POSSIBLE)
    fresh = [private_copy(value, writes) for value in values]
    params = node.primitive.signature.params
    return [
        lazy(value) if param.lazy else value for param, value in zip(params, fresh, strict=True)
    ]


class _Pools:
    """A few values of each type, as unlike each other as may be."""

    def __init__(self, supply: Supply) -> None:
        self._supply = supply
        self._values: dict[Type, list[object]] = {}
        self._traits: dict[tuple[Type, object], list[object]] = {}
        self._slots: dict[Type, list[object]] = {}
        self._fillable: set[Type] = set()
        self._functions: list[object] = []

    def seed(self, type_: Type, value: object) -> None:
        self.offer(type_, value, most=8)

    def offer(self, type_: Type, value: object, most: int = _PER_TRAIT) -> None:
        if isinstance(value, float) and not abs(value) < 1e100 and most == _PER_TRAIT:
            return  # That is overflow, which is no fault of whatever is given it.
        alike = self._traits.setdefault((type_, _trait(value)), [])
        is_known = isinstance(value, int | float | str | enum.Enum | None) and value in alike
        if len(alike) < most and not is_known and not _is_long(value):
            alike.append(value)
            self._values.setdefault(type_, []).append(value)
            self._slots.clear()

    def has(self, slot: Type) -> bool:
        """Whether `of` gives anything. Generics make too many slots to make lambdas for each."""
        if slot not in self._fillable and (
            any(map(self._values.__contains__, self._supply.fitting(slot)))
            or literal_constants(slot)
            or any(
                self.has(member.args[-1]) or _passed_through(member)
                for member in members(slot)
                if isinstance(member, FunctionType)
            )
        ):
            self._fillable.add(slot)
        return slot in self._fillable

    def of(self, slot: Type) -> list[object]:
        if slot not in self._slots:
            values = [v for t in self._supply.fitting(slot) for v in self._values.get(t, ())]
            values += [constant.value for constant in literal_constants(slot)]
            for member in members(slot):
                values += self._lambdas(member) if isinstance(member, FunctionType) else ()
            self._slots[slot] = values
        return self._slots[slot]

    def _lambdas(self, type_: FunctionType) -> list[object]:
        """Those that give a fixed value or one of their arguments."""
        picks, result = _passed_through(type_), type_.args[-1]
        made: list[object] = [lambda *args, at=at: args[at] for at in picks]
        made += [lambda *_, value=value: value for value in self.of(result)[:4]]
        self._functions += made  # So that no later one has the same `id`.
        return made


def _passed_through(type_: FunctionType) -> list[int]:
    """The positions of the parameters that a function could give as its result."""
    return [at for at, param in enumerate(type_.args[:-1]) if is_subtype(param, type_.args[-1])]


def _is_long(value: object) -> bool:
    return isinstance(value, list | str | tuple | dict) and len(value) > _LONGEST


def _trait(value: object) -> object:
    """What tends to decide whether a primitive copes with a value."""
    if isinstance(value, enum.Enum | bool | None):
        return value
    if isinstance(value, int | float):
        size = abs(value)
        return type(value), value < 0, size == 0, size < 1, size == 1, size > 10, size % 1 == 0
    if isinstance(value, list | tuple) and value:
        return min(len(value), 3), _trait(value[0])
    if isinstance(value, Sized) and getattr(value, "ndim", None) != 0:
        return type(value), min(len(value), 3)
    return type(value)
