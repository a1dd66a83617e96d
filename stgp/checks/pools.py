"""Probes the primitives that need no state, on values that programs can make.

There is a *pool* of values for each type. Each round calls every primitive on values from the
pools, and then adds its results to them.
"""

from __future__ import annotations

import contextlib
import enum
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized

from stgp.checks.confinement import Abandoned
from stgp.checks.edges import TypedValue
from stgp.checks.inspector import Inspector
from stgp.grammar.grammar import Grammar
from stgp.grammar.producible import ProducibleTypes
from stgp.grammar.vocabulary import literal_constants
from stgp.interpreters.isolation.protection import private_copy
from stgp.interpreters.isolation.writes import Writes, writes_of
from stgp.trees.constants import Ephemeral, edge_constants
from stgp.trees.nodes import Call, Constant
from stgp.trees.primitive import AnyPrimitive
from stgp.types.subtyping import is_subtype
from stgp.types.terms import FunctionType, Type, members

_ROUNDS = 4
_MIN_CALLS = 4
"""The fewest calls of one instance of a primitive in one round."""
_MAX_CALLS = 80
"""The most calls of one primitive in one round."""
_GIVEN_PER_CATEGORY = 8
_RESULTS_PER_CATEGORY = 2
_MAX_LAZY_CALLS = 30
_MAX_LENGTH = 1000


def try_values(
    grammar: Grammar, given: Iterable[TypedValue], inspector: Inspector, budget: int
) -> None:
    """Probe from the `given` values and the set's constants, in about `budget` calls."""
    pools = _Pools(grammar.tables.producible)
    for type_, value in given:
        pools.add_given(type_, value)
    instances: dict[AnyPrimitive, list[Call]] = {}
    for symbol in grammar.usable:
        if isinstance(symbol, Call) and symbol.primitive.signature.state is None:
            instances.setdefault(symbol.primitive, []).append(symbol)
        elif isinstance(symbol, Constant | Ephemeral):
            for leaf in edge_constants(symbol) if isinstance(symbol, Ephemeral) else [symbol]:
                pools.add_given(leaf.type, leaf.value)
    calls_each = min(max(budget // (_ROUNDS * max(len(instances), 1)), _MIN_CALLS), _MAX_CALLS)
    rng, done = random.Random(0), set[tuple[object, ...]]()
    for _ in range(_ROUNDS):
        results = []
        for primitive, nodes in instances.items():
            if not inspector.may_call(primitive):
                continue
            for node, values in _calls(nodes, pools, calls_each, rng):
                if (key := (node, *map(id, values))) not in done:
                    done.add(key)
                    with contextlib.suppress(Exception, Abandoned):
                        results.append((node.type, inspector.call(node, (), _args(node, values))))
        for type_, value in results:
            pools.add_result(type_, value)


def _calls(
    instances: Sequence[Call], pools: _Pools, count: int, rng: random.Random
) -> Iterator[tuple[Call, Sequence[object]]]:
    """About `count` calls of one primitive: some of its instances, with arguments for them."""
    ready = [node for node in instances if all(map(pools.has, node.params))]
    chosen = rng.sample(ready, min(len(ready), count // _MIN_CALLS))
    for node in chosen:
        columns = list(map(pools.of, node.params))
        for values in _combinations(columns, count // len(chosen), rng):
            yield node, values


def _combinations(
    columns: Sequence[Sequence[object]], count: int, rng: random.Random
) -> Iterator[Sequence[object]]:
    """About `count` ways to take a value from each column; all of them if they are so few.

    Otherwise the first ones use every value once, the next pass equal values together, and the rest
    are random.
    """
    if math.prod(map(len, columns)) <= count:
        return itertools.product(*columns)
    longest = range(max(map(len, columns)))
    rotations = [
        [column[(turn + place * step) % len(column)] for place, column in enumerate(columns)]
        for step in (1, 0)
        for turn in longest
    ]
    others = ([rng.choice(column) for column in columns] for _ in range(count - len(rotations)))
    # Every value is used even if that exceeds `count`, or a large set could miss its only zero.
    return itertools.chain(rotations[: max(count, len(longest) + 2)], others)


def _args(node: Call, values: Sequence[object]) -> list[object]:
    """The arguments for a call: copies of the values, with a thunk for each lazy one."""
    calls = itertools.count()

    def lazy(value: object) -> Callable[[], object]:
        def thunk() -> object:
            if next(calls) > _MAX_LAZY_CALLS:
                raise Abandoned
            return value

        return thunk

    # Always copy: a value may be the user's own constant, or a global that a primitive returned.
    writes = max(writes_of(node.primitive), Writes.POSSIBLE)
    fresh = [private_copy(value, writes) for value in values]
    params = node.primitive.signature.params
    return [
        lazy(value) if param.lazy else value for param, value in zip(params, fresh, strict=True)
    ]


class _Pools:
    """A few values of each type. Only a few of each `_category` are kept, so that they vary."""

    def __init__(self, supply: ProducibleTypes) -> None:
        self._producible = supply
        self._values: dict[Type, list[object]] = {}
        self._by_category: dict[tuple[Type, object], list[object]] = {}
        self._by_slot: dict[Type, list[object]] = {}
        self._fillable: set[Type] = set()
        self._kept_alive: list[object] = []

    def add_given(self, type_: Type, value: object) -> None:
        self._add(type_, value, _GIVEN_PER_CATEGORY)

    def add_result(self, type_: Type, value: object) -> None:
        # A huge float is an overflow in the making, which is no fault of the next primitive.
        if not isinstance(value, float) or abs(value) < 1e100:
            self._add(type_, value, _RESULTS_PER_CATEGORY)

    def _add(self, type_: Type, value: object, most: int) -> None:
        alike = self._by_category.setdefault((type_, _category(value)), [])
        is_known = isinstance(value, int | float | str | enum.Enum | None) and value in alike
        if len(alike) < most and not is_known and not _is_long(value):
            alike.append(value)
            self._values.setdefault(type_, []).append(value)
            self._by_slot.clear()

    def has(self, slot: Type) -> bool:
        """Whether `of(slot)` has any value. This is faster, since it makes no lambdas."""
        if slot not in self._fillable and (
            any(map(self._values.__contains__, self._producible.fitting(slot)))
            or literal_constants(slot)
            or any(
                self.has(member.args[-1]) or _returnable_params(member)
                for member in members(slot)
                if isinstance(member, FunctionType)
            )
        ):
            self._fillable.add(slot)
        return slot in self._fillable

    def of(self, slot: Type) -> list[object]:
        """The values that fit a slot."""
        if slot not in self._by_slot:
            values = [v for t in self._producible.fitting(slot) for v in self._values.get(t, ())]
            values += [constant.value for constant in literal_constants(slot)]
            for member in members(slot):
                values += self._lambdas(member) if isinstance(member, FunctionType) else ()
            self._by_slot[slot] = values
        return self._by_slot[slot]

    def _lambdas(self, type_: FunctionType) -> list[object]:
        """Simple functions of a type, which return a fixed value or one of their arguments."""
        picks, result = _returnable_params(type_), type_.args[-1]
        made: list[object] = [lambda *args, at=at: args[at] for at in picks]
        made += [lambda *_, value=value: value for value in self.of(result)[:4]]
        self._kept_alive += made  # Calls are told apart by `id`, which must not be reused.
        return made


def _returnable_params(type_: FunctionType) -> list[int]:
    """The positions of the parameters that a function could give as its result."""
    return [at for at, param in enumerate(type_.args[:-1]) if is_subtype(param, type_.args[-1])]


def _is_long(value: object) -> bool:
    return isinstance(value, list | str | tuple | dict) and len(value) > _MAX_LENGTH


def _category(value: object) -> object:
    """A key that is equal for values which most primitives treat alike, such as all negatives."""
    if isinstance(value, enum.Enum | bool | None):
        return value
    if isinstance(value, int | float):
        size = abs(value)
        return type(value), value < 0, size == 0, size < 1, size == 1, size > 10, size % 1 == 0
    if isinstance(value, list | tuple) and value:
        return min(len(value), 3), _category(value[0])
    if isinstance(value, Sized) and getattr(value, "ndim", None) != 0:
        return type(value), min(len(value), 3)
    return type(value)
