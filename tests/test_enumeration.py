"""Enumeration, held to running every program in the reference interpreter."""

import collections
import contextlib
import copy
import dataclasses
import enum
import fractions
import itertools
import math
import re
import tracemalloc
from typing import Literal, NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stgp
from stgp import constant, enumerate_programs, ephemeral, primitive
from stgp import library as lib
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.routines import running_natively
from stgp.enumeration import FAULT, FAULT_KEY, Bank, key_of
from stgp.enumeration.keys import ABANDONED_KEY, keys_of
from stgp.grammar.scope import Scope
from stgp.interpreters.program import Program
from stgp.interpreters.reference import reference
from stgp.testing import arguments, primitive_sets
from stgp.trees.nodes import Constant
from stgp.types.terms import FLOAT, INT, Instance
from tests.samples import set_of


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Size(NamedTuple):
    width: int
    height: int


@dataclasses.dataclass
class Box:
    size: Size
    colour: Colour
    labels: dict[str, int]


@primitive
def turned(box: Box) -> Box:
    return Box(Size(box.size.height, box.size.width), box.colour, box.labels)


@primitive
def painted(box: Box, colour: Colour) -> Box:
    return Box(box.size, colour, {**box.labels, "coats": box.labels.get("coats", 0) + 1})


@primitive
def widened(box: Box, by: int) -> Box:
    return Box(Size(box.size.width + by, box.size.height), box.colour, box.labels)


@primitive
def sides(box: Box) -> int:
    return len({box.size.width, box.size.height})


@primitive(probe=False)
def pushed(items: list[int], item: int) -> list[int]:
    items.append(item)
    return items


@primitive
def power(a: int, b: int) -> int:
    """Its intermediate result passes 64 bits, so native code hands it back."""
    return (a * 10**18 * b) % 7


@primitive
def pick(items: list[int], end: Literal[0, -1]) -> int:
    return items[end] if items else 0


@primitive
def or_else(first: stgp.Lazy[int], second: int) -> int:
    try:
        return first()
    except IndexError:
        return second


@primitive
def squeezed(text: str) -> str:
    return re.sub(" +", " ", text)


@primitive
def halved(number: fractions.Fraction) -> fractions.Fraction:
    return number / 2


@primitive
def summed(a: fractions.Fraction, b: fractions.Fraction) -> fractions.Fraction:
    return a + b


@dataclasses.dataclass
class Tally(stgp.State):
    total: int


@primitive
def bump(tally: Tally, by: int) -> int:
    tally.total += by
    return by


@primitive
def reading(tally: Tally) -> int:
    return tally.total


def counted(tally: Tally, n: int) -> int:
    raise NotImplementedError


def twice(a: int) -> int:
    raise NotImplementedError


LISTS = [([3, 1, 2],), ([],), ([0, 5],)]
BOXES = [(Box(Size(1, 2), Colour.RED, {}),), (Box(Size(3, 3), Colour.BLUE, {"id": 7}),)]
TALLIES = [(Tally(0), 1), (Tally(5), 2)]


def of_list(*members, result=int, **options):
    return set_of(members, {"xs": list[int]}, result, **options)


SETS = {
    "integers": lambda: (
        set_of(
            [lib.add, lib.mul, lib.remainder, power, ephemeral(int, low=0, high=2)], {"n": int}, int
        ),
        [(0,), (3,), (2**62,)],
        5,
    ),
    "floats": lambda: (
        set_of([lib.sub, lib.mul, lib.plain_div, constant(0.0)], {"x": float}, float),
        [(-1.5,), (1e200,)],
        7,
    ),
    "strings": lambda: (
        set_of(
            [
                lib.concat,
                lib.upper,
                lib.char_at,
                lib.length,
                lib.replace,
                constant(0),
                constant("a"),
            ],
            {"s": str},
            str,
        ),
        [("",), ("ab",), ("ß\u6261",)],
        5,
    ),
    "branches": lambda: (of_list(lib.if_, lib.is_empty, lib.head, lib.tail, constant(0)), LISTS, 8),
    "lambdas": lambda: (
        of_list(lib.map_, lib.fold, lib.add, lib.head, constant(1), types=[int]),
        LISTS,
        8,
    ),
    "classes": lambda: (set_of([turned, painted, widened, sides], {"box": Box}, Box), BOXES, 6),
    "literals": lambda: (of_list(pick, lib.add, lib.tail), LISTS, 8),
    "in place": lambda: (of_list(pushed, lib.length, lib.add, lib.reverse), LISTS, 7),
    "catching": lambda: (of_list(or_else, lib.head, lib.least, lib.length), LISTS, 6),
    "state": lambda: (stgp.PrimitiveSet([bump, reading, lib.sub], signature=counted), TALLIES, 5),
    "sensors": lambda: (stgp.PrimitiveSet([reading, lib.sub], signature=counted), TALLIES, 7),
    "root": lambda: (set_of([lib.add, lib.neg], {"n": int}, int, root=lib.neg), [(1,), (2,)], 6),
    "functions": lambda: (set_of([lib.add], {"n": int}, int, functions=[twice]), [(1,)], 9),
    "regular expressions": lambda: (
        set_of([squeezed, lib.concat, constant(" ")], {"s": str}, str),
        [("a  b",)],
        6,
    ),
    "fractions": lambda: (
        set_of([halved, summed], {"q": fractions.Fraction}, fractions.Fraction),
        [(fractions.Fraction(1, 3),)],
        7,
    ),
}
COMPILED = [
    "integers",
    "floats",
    "strings",
    "branches",
    "lambdas",
    "classes",
    "in place",
    "sensors",
]


def run(primitives, expr, row):
    """What a program gives on a copy of a row, and that copy afterwards."""
    row, convention = copy.deepcopy(row), primitives.with_step_limit(10**6).convention
    try:
        with np.errstate(all="ignore"):
            return Program(expr, convention, reference, None).run(row), row
    except Exception:
        return FAULT, row


def behaviour(primitives, expr, rows):
    return repr([run(primitives, expr, row) for row in rows])


def grown(bank, size, candidates=None):
    while bank.size < size and not bank.is_finished:
        bank.grow(candidates)
    return bank


def test_every_program_comes_once_and_in_order():
    primitives = set_of([lib.add, lib.neg, constant(1)], {"n": int}, int)
    exprs = list(enumerate_programs(primitives, max_size=7))
    counts = [0, 2]
    for size in range(2, 8):
        pairs = sum(counts[left] * counts[size - 1 - left] for left in range(1, size - 1))
        counts.append(counts[-1] + pairs)
    assert [e.size for e in exprs] == [size for size in range(8) for _ in range(counts[size])]
    assert len(set(exprs)) == len(exprs)


def test_a_finite_set_ends_and_an_endless_one_is_lazy():
    gates = set_of([lib.and_, lib.or_, lib.not_], {"a": bool, "b": bool}, bool)
    table = list(itertools.product([False, True], repeat=2))
    assert len(list(enumerate_programs(gates, table))) == 16
    assert len(list(itertools.islice(enumerate_programs(gates), 1000))) == 1000
    assert list(map(str, enumerate_programs(of_list(lib.length)))) == ["length(xs)"]


@pytest.mark.parametrize("name", SETS)
def test_each_behaviour_comes_once_by_a_smallest_program(name):
    primitives, rows, size = SETS[name]()
    before, smallest = repr(rows), {}
    for expr in enumerate_programs(primitives, max_size=size):
        primitives.grammar.check_program(expr)
        assert primitives.parse(str(expr)) == expr
        smallest.setdefault(behaviour(primitives, expr, rows), expr.size)
    found = list(enumerate_programs(primitives, rows, max_size=size))
    assert {behaviour(primitives, expr, rows): expr.size for expr in found} == smallest
    assert [expr.size for expr in found] == sorted(smallest.values())
    assert len(found) > 3
    assert repr(rows) == before


@pytest.mark.parametrize("name", COMPILED)
def test_native_code_builds_the_same_bank_with_the_true_outputs(name):
    primitives, rows, size = SETS[name]()
    before = repr(rows)
    for keeps_faults in True, False:
        options = {"keeps_faults": keeps_faults}
        python = grown(Bank(primitives.grammar, rows, native=False, **options), size, 37)
        native = grown(Bank(primitives.grammar, rows, native=True, **options), size)
        programs = native.whole_programs()
        assert list(native.exprs(programs.ids)) == list(python.exprs(python.whole_programs().ids))
        assert (programs.keys == python.whole_programs().keys).all()
        for id_, keys in zip(programs.ids, programs.keys.tolist(), strict=True):
            values = [run(primitives, native.expr(id_), row)[0] for row in rows]
            assert repr(list(native.values(id_))) == repr(values)
            assert keys == [FAULT_KEY if value is FAULT else key_of(value) for value in values]
        assert native.has_side_effects == (name == "in place")
    assert repr(rows) == before


@settings(max_examples=settings().max_examples // 4)
@given(primitive_sets(), st.data())
def test_a_bank_has_the_true_outputs_on_any_set(primitives, data):
    rows = data.draw(st.lists(arguments(primitives), min_size=1, max_size=3))
    for native in False, True:
        bank = Bank(primitives.grammar, rows, native=native, keeps_faults=True)
        with contextlib.suppress(UnsupportedError):
            while bank.candidates < 300 and not bank.is_finished:
                bank.grow(300)
        programs = bank.programs(primitives.grammar.signature.result)
        for id_, keys in list(zip(programs.ids, programs.keys.tolist(), strict=True))[-30:]:
            values = [run(primitives, bank.expr(id_), row)[0] for row in rows]
            assert keys == [FAULT_KEY if value is FAULT else key_of(value) for value in values]


@pytest.mark.parametrize("native", [False, True])
def test_a_bank_in_a_scope_with_its_own_leaves_and_costs(native):
    primitives, _, _ = SETS["lambdas"]()
    seven = Constant.of(7, INT)
    bank = Bank(
        primitives.grammar,
        [([1], 10, 1), ([2], 20, 5)],
        scope=Scope((INT, INT)),
        leaves=[seven],
        cost=lambda node: 3 if node is seven else 1,
        combines_constants=False,
        native=native,
    )
    programs = grown(bank, 7).programs(INT)
    assert {node.name for node in bank.expr(programs.find([17, 27])).nodes} == {"add", "7", "#1"}
    assert programs.sizes[(programs.keys == keys_of([17, 27])).all(axis=1)].tolist() == [5]
    assert programs.find([14, 14]) is None
    assert programs.numbers(int)[:2].tolist() == [[1, 5], [10, 20]]


@pytest.mark.parametrize("native", [False, True])
def test_merging_bodies_reaches_a_lambda_sooner(native):
    primitives = of_list(lib.map_, lib.add, lib.mul, constant(1), result=list[int], types=[int])
    wanted = [[item * (item + item + 1) for item in items] for (items,) in LISTS]
    counts = []
    for merges_bodies in True, False:
        bank = Bank(primitives.grammar, LISTS, merges_bodies=merges_bodies, native=native)
        found = grown(bank, 10).programs(primitives.grammar.start.type).find(wanted)
        assert [run(primitives, bank.expr(found), row)[0] for row in LISTS] == wanted
        counts.append(bank.candidates)
    assert counts[0] < counts[1] / 2


def test_arguments_can_be_kept_to_constants():
    primitives = set_of([lib.sub, lib.mul, constant(3), constant(5)], {"n": int}, int)
    bank = grown(
        Bank(primitives.grammar, [(3,), (7,)], choices=lambda call: {1: [constant(3).node]}), 9
    )
    exprs = list(bank.exprs(bank.programs(INT).ids))
    assert exprs[-1].size == 9
    assert all(str(expr).endswith(", 3)") for expr in exprs[3:])


def test_keys_tell_apart_what_a_primitive_could():
    loop = []
    loop.append(loop)
    values = [
        *(0, False, 0.0, -0.0, None, "", [], (), {}, set(), frozenset(), 1, True, 1.0, 2**70),
        *(-1, -2, [-1], [-2], [[]], [0], (0,), [1, 2], [2, 1], Size(1, 2), (1, 2), "ab", "\u6261"),
        *([1.0, -1.0], [-1.0, 1.0], {"a": 1, "b": 2}, {"b": 2, "a": 1}, Colour.RED, Colour.BLUE),
        *(np.zeros(2), np.zeros(3), collections.deque([1]), math.nan, *BOXES),
    ]
    assert len(set(map(key_of, [*values, loop, object(), object()]))) == len(values) + 3
    for value in values:
        assert keys_of([value, copy.deepcopy(value)]).tolist() == [key_of(value)] * 2


@pytest.mark.parametrize(
    "items",
    [
        [0, -1, 2**63 - 1, -(2**63), ABANDONED_KEY],
        [True, False],
        [0.0, -0.0, math.nan, 1.5],
        ["", "ab", "\u6261", "too long"],
        [1, 1.0, 2**70, [2]],
    ],
    ids=["int", "bool", "float", "str", "mixed"],
)
def test_many_lists_get_the_keys_that_each_gets_alone(items, rng):
    lists = [[items[at] for at in rng.integers(len(items), size=n % 7)] for n in range(70)]
    alone = [keys_of([each], max_length=5).item() for each in lists]
    assert keys_of(lists, max_length=5).tolist() == alone
    assert 10 <= alone.count(ABANDONED_KEY) < 50


def test_memory_is_bounded_and_running_out_is_an_error():
    primitives = set_of([lib.add, lib.mul, lib.sin, constant(0.3)], {"x": float}, float)
    rows = [(x / 7,) for x in range(20)]
    with running_natively(False):  # Loading machine code would be counted too.
        grown(Bank(primitives.grammar, rows, native=False), 3)
        tracemalloc.start()
        bank = grown(Bank(primitives.grammar, rows, native=False, max_bytes=1 << 20), 100, 100)
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert bank.is_full
    assert kept < 1 << 20
    assert len(bank.programs(FLOAT)) > 1500
    with pytest.raises(stgp.StgpError, match="max_megabytes"):
        list(enumerate_programs(primitives, rows, max_megabytes=1))


def test_long_values_are_left_out():
    primitives = set_of([lib.concat], {"s": str}, str)
    bank = grown(Bank(primitives.grammar, [("abc",)], max_length=10), 100)
    assert [bank.value(id_, 0) for id_ in bank.programs(Instance(str)).ids] == [
        "abc",
        "abc" * 2,
        "abc" * 3,
    ]
    assert bank.is_finished
    assert not bank.is_exhaustive


@primitive
def noise(*, rng: np.random.Generator) -> int:
    return int(rng.integers(9))


def test_bad_arguments_are_refused_at_once():
    primitives = set_of([lib.add], {"n": int}, int)
    for message, args, options in [
        ("PrimitiveSet", ([lib.add],), {}),
        ("max_size", (primitives,), {"max_size": 0}),
        ("is empty", (primitives, []), {}),
        ("takes a list", (primitives, 5), {}),
        ("n of example 2 must be int", (primitives, [1, "2"]), {}),
        ("random", (set_of([lib.add, noise], {"n": int}, int), [1]), {}),
    ]:
        with pytest.raises(stgp.StgpError, match=message):
            enumerate_programs(*args, **options)
