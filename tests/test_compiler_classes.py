"""Native subclasses of containers, context managers, attrs hooks and computed attribute names."""

import collections
import contextlib
import copy
import functools
import heapq
import itertools
import operator
import random

import attrs
import numpy as np
import pytest
from attrs import validators

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.function import HandedBackError, NativeFunction
from tests.differential import check
from tests.fuzzing.prelude import Group, Hand, Route, Tally, bracketed

pytest.importorskip("llvmlite")


class Recent(list):
    def __init__(self, limit, items=()):
        list.__init__(self, items)
        self.limit = limit

    def append(self, item):
        super().append(item)
        del self[: -self.limit]


def test_a_subclass_of_list():
    def play(hand):
        alias, recent, twin = hand, Recent(2, hand), copy.copy(hand)
        hand += [4]
        hand.owner = 7
        heapq.heappush(hand, 0)
        recent.append(hand.total)
        plain = hand[1:], [0] + hand, tuple(hand), hand == twin  # noqa: RUF005
        return hand, alias is hand, recent, recent.limit, twin, copy.deepcopy(hand).total, plain

    check(play, [(Hand([3, 1, 2]),), (Hand(),)])


def test_subclasses_of_dict_set_and_tuple():
    def use(tally, group, route):
        tally[3] += 1
        order = list(group), list({1, 9} | group)
        group -= group if tally[1] else {8}
        return tally, tally.get(5), order, group, (0,) + route, {route: 1}[Route(route[:])]  # noqa: RUF005

    crowded = Group(range(40))
    crowded -= set(range(40)) - {8, 33, 2}
    args = Tally({1: 0}, 5), crowded, Route((1, 2))
    assert NativeFunction(use, *args)(*args) == use(*args)


class Grid(list):
    def __getitem__(self, position):
        return super().__getitem__(position[0])[position[1]]


class Cell(collections.namedtuple("Cell", "row column")):
    def below(self):
        return Cell(self.row + 1, self.column)


def test_overridden_indexing_and_a_subclass_of_a_named_tuple():
    def look(grid, cell):
        return grid[cell.below()], list(grid), np.mean(Hand(cell))

    check(look, [(Grid([[1, 2], [3, 4]]), Cell(row, 1)) for row in (0, 1)])


def test_a_built_in_may_not_meet_an_override():
    with pytest.raises(UnsupportedError, match=r"may call `Recent\.append`"):
        NativeFunction(lambda: heapq.heappush(Recent(1), 1))


def test_a_global_instance_is_watched_and_not_changed():
    hand = Hand([1])
    native = NativeFunction(lambda: hand.total)
    assert (native(), native.executable.is_stale) == (1, False)
    hand.append(2)
    assert native.executable.is_stale
    with pytest.raises(UnsupportedError, match="changes a global"):
        NativeFunction(lambda: random.Random(1).shuffle(hand))


def test_every_way_out_of_a_context_manager():
    def leave(log, way):
        for _ in range(2):
            with bracketed(log, KeyError) as size, bracketed(log):
                if way == 0:
                    return size
                if way == 1:
                    break
                if way == 2:
                    continue
                log.append({4: 1, 5: 0}[way] // (5 - way))
            log.append(9)
        return -1

    def logged(way):
        log = []
        with contextlib.suppress(ZeroDivisionError):
            log.append(leave(log, way))
        return log

    check(logged, [(way,) for way in range(6)])


@contextlib.contextmanager
def yielding(times):
    for _ in range(times):
        yield


def test_a_context_manager_must_yield_once():
    def enter(times):
        with yielding(times):
            return times

    native = NativeFunction(enter, 1)
    assert native(1) == 1
    for times in 0, 2:
        with pytest.raises(HandedBackError, match="exactly once"):
            native(times)


@attrs.define
class Tank:
    level: float = attrs.field(converter=float, validator=[validators.ge(0), validators.lt(10)])
    mode: object = attrs.field(default=None, validator=validators.optional(validators.in_("ab")))
    label: str = attrs.field(default="x", validator=validators.instance_of(str))

    @label.validator
    def _check_label(self, attribute, value):
        if len(value) > self.level + 1:
            raise KeyError(value)


@attrs.define(on_setattr=lambda instance, field, value: min(value, 5))
class Capped:
    count: int


def test_attrs_converters_validators_and_hooks():
    def change(level, mode, label):
        tank, capped = Tank(level), Capped(9)
        tank.level, tank.mode, tank.label = level - 1, mode, label
        capped.count += 1
        return tank, capped

    check(change, itertools.product((0, 1, 5, 10), (None, "a", "c"), ("abc", 1)))


class Agent:
    speed = 1.0

    def __init__(self, **traits):
        for name, value in traits.items():
            setattr(self, name, value)

    def on_rest(self):
        return 0

    def on_run(self):
        return self.speed


def test_attributes_with_computed_names():
    def act(action):
        agents = Agent(), Agent(speed=2.5, size=3)
        traits = [getattr(agent, name, None) for agent in agents for name in ("size", "speed")]
        return traits, [getattr(agent, f"on_{action}")() for agent in agents]

    check(act, [("rest",), ("run",)])


def test_composing_functions():
    def compose(*functions):
        return functools.reduce(lambda f, g: lambda x: g(f(x)), functions)

    def scale(items, by):
        return compose(functools.partial(map, functools.partial(operator.mul, by)), tuple, sum)(
            items
        )

    check(scale, [([1, 2], 3)])


def test_a_cause_is_given_once():
    def measure(error):
        first = error.args
        return first, error.args

    with pytest.raises(UnsupportedError) as caught:
        NativeFunction(measure, Exception())
    line = measure.__code__.co_firstlineno
    (reason,) = caught.value.args
    assert reason.endswith(f"line {line + 1} (also line {line + 2})")


def test_types_that_do_not_settle_are_located(monkeypatch):
    def halved(x):
        while x > 1:
            x /= 2
        return x

    monkeypatch.setattr("stgp.compiler.unit._MAX_PASSES", 1)
    with pytest.raises(UnsupportedError, match=r"do not settle.* in `halved`, line \d+"):
        NativeFunction(halved, 4)


def test_a_reason_quotes_a_comprehension_as_it_was_written():
    with pytest.raises(UnsupportedError, match=r"at `\(x for x in items\)`"):
        NativeFunction(lambda items: sum(x for x in items), Exception())
