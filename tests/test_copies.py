"""States are copied with their links, and a `fitness=` function's data is left as it was."""

import collections
import dataclasses
import datetime
import functools
import random
import re
import textwrap
import threading
import typing
import weakref
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import attrs
import cloudpickle
import numpy as np
import pandas as pd
import pytest
from numpy.typing import NDArray

import stgp
from stgp import constant, library, primitive
from stgp.evaluation.trace import trace
from stgp.interpreters import routing
from stgp.interpreters.isolation.copying import copier, deep_copy
from stgp.interpreters.isolation.writes import Writes, described_write, writes_of
from tests.samples import set_of

Series = NDArray[np.float64]


@pytest.fixture(autouse=True)
def _always_compile(monkeypatch):
    monkeypatch.setattr(routing, "WORTH_COMPILING", 0)


class Counter(stgp.State):
    """Each subclass counts through a link, and reads the count through another."""

    def __init__(self):
        self.count = 0

    def add(self):
        self.count += 1

    def read(self):
        return self.count


class ByLambda(Counter):
    def __init__(self):
        self.count = 0
        self.actions = {"add": lambda: Counter.add(self)}
        self.read = lambda: self.count

    def add(self):
        self.actions["add"]()


class ByDefault(Counter):
    def __init__(self):
        self.count = 0
        self.add = lambda me=self: Counter.add(me)


class ByNonlocal(Counter):
    def __init__(self):
        count = 0

        def add():
            nonlocal count
            count += 1

        self.add, self.read = add, lambda: count


class ByHiddenList(Counter):
    def __init__(self):
        marks = [0]
        self.add, self.read = lambda: marks.append(1), lambda: sum(marks)


class ByBuiltInMethod(Counter):
    def __init__(self):
        self.marks = []
        self.add = functools.partial(self.marks.append, 1)

    def read(self):
        return len(self.marks)


class ByWeakReference(Counter):
    def __init__(self):
        self.count, self.me, self.proxy = 0, weakref.ref(self), weakref.proxy(self)

    def add(self):
        self.me().count += 1

    def read(self):
        return self.proxy.count


class ByKeys(Counter):
    def __init__(self):
        self.seen = collections.defaultdict(int)
        self.keys = self.seen.keys()

    def add(self):
        self.seen[len(self.seen)] += 1

    def read(self):
        return len(self.keys)


class ByCache(Counter):
    def __init__(self):
        self.count = 0
        self.read = functools.lru_cache(maxsize=0)(self.read)


class ByView(Counter):
    def __init__(self, view, dtype=int):
        self.grid = np.zeros((4, 4), dtype)
        self.view = view(self.grid)

    def add(self):
        self.grid[1, 1] += 1

    def read(self):
        return int(self.view.sum())


class ByOverlap(ByView):
    def __init__(self):
        hidden = np.zeros((6, 4), int)
        self.grid, self.view = hidden[1:], hidden[2:4]


def by_global():
    exec("state = Counter(); state.read = lambda: state.count", scope := {"Counter": Counter})
    return scope["state"]


@primitive
def add(counter: Counter) -> None:
    counter.add()


def plan(counter: Counter) -> None:
    raise NotImplementedError


def miss(counter):
    return 10 - counter.read()


COUNTING = stgp.PrimitiveSet([add, library.seq], signature=plan)
VIEWS = {
    "inner": lambda grid: grid[1:-1, 1:-1],
    "reversed": lambda grid: grid.T[::-1],
    "read-only": lambda grid: np.broadcast_to(grid[1], (1, 4)),
    "bytes": lambda grid: grid.view(np.uint8),
    "same": lambda grid: grid,
}
STATES = {
    **{cls.__name__: cls for cls in Counter.__subclasses__() if cls is not ByView},
    **{name: functools.partial(ByView, view) for name, view in VIEWS.items()},
    "objects": functools.partial(ByView, VIEWS["inner"], object),
    "overlap": ByOverlap,
    "global": by_global,
}


@pytest.mark.parametrize("build", STATES.values(), ids=list(STATES))
def test_a_states_links_lead_to_its_copy(build):
    states = [build(), build()]
    problem = stgp.Problem.from_states(COUNTING, states, error=miss)
    for interpreter in "reference", "python", "auto", "auto":
        assert problem.score("seq(add, add)", interpreter=interpreter).value == 16
    assert [state.read() for state in states] == [0, 0]


@pytest.mark.parametrize("name", ["inner", "overlap", "ByLambda", "ByNonlocal"])
def test_a_states_links_survive_pickling(name):
    problem = stgp.Problem.from_states(COUNTING, [STATES[name]()], error=miss)
    sent = cloudpickle.loads(cloudpickle.dumps(problem))
    assert [sent.score("seq(add, add)").value for _ in range(2)] == [8, 8]


def test_views_and_closures_on_fixed_values_stay_native():
    class Scaled(ByView):
        def __init__(self, scale):
            super().__init__(VIEWS["inner"])
            self.scaled = lambda n: n * scale

        def read(self):
            return self.scaled(int(self.view.sum()))

    problem = stgp.Problem.from_states(COUNTING, [Scaled(3)], error=miss)
    assert problem.score("seq(add, add)", interpreter="native").value == 4


@dataclasses.dataclass(frozen=True, slots=True)
class Night:
    day: object


@attrs.frozen
class Stay:
    nights: object


class Span(NamedTuple):
    first: object


@dataclasses.dataclass(frozen=True)
class WithCache:
    @functools.cached_property
    def marks(self):
        return []


@attrs.frozen
class WithCacheAndSlots:
    @functools.cached_property
    def marks(self):
        return []


class Thawed(Night):
    pass


@dataclasses.dataclass(frozen=True)
class Ticking:
    count: int = 0

    def tick(self):
        object.__setattr__(self, "count", self.count + 1)


def test_deeply_immutable_values_are_not_copied():
    night = Night(datetime.date(2026, 1, 1))
    leaves = Decimal(1), Fraction(1, 3), Path("a"), UUID(int=1), re.compile("a"), pd.Timestamp(0)
    value = Stay((night, night, Span(leaves), frozenset({night})))
    assert deep_copy(value) is value
    assert deep_copy([value])[0] is value
    for other in WithCache(), WithCacheAndSlots(), Thawed(1), Ticking():
        assert deep_copy(other) is not other


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (Night, lambda night: night.day),
        (Stay, lambda stay: stay.nights),
        (Span, lambda span: span.first),
        (lambda items: {"a": 1, "b": items}, lambda table: table["b"]),
        (lambda items: collections.OrderedDict(b=items), lambda table: table["b"]),
        (lambda items: collections.defaultdict(list, b=items), lambda table: table["b"]),
        (lambda items: collections.deque([items], 3), lambda queue: queue[0]),
    ],
)
def test_a_mutable_part_of_any_container_is_copied_with_its_aliases(wrap, unwrap):
    items = [1]
    made = deep_copy(value := wrap(items))
    assert (repr(made), unwrap(made) is items) == (repr(value), False)
    made, alias = deep_copy((value, items))
    assert unwrap(made) is alias is not items


def test_each_copy_of_a_generator_a_set_or_a_counter_starts_afresh():
    (dice := random.Random(1)).gauss(0, 1)
    copies = copier((dice, np.random.default_rng(1), {1}, collections.Counter(a=1)))

    def use(dice, rng, marks, counts):
        marks.add(len(marks) + 1)
        counts["a"] += 1
        return dice.gauss(0, 1), dice.random(), rng.random(), marks, counts

    assert use(*copies()) == use(*copies()) == use(dice, np.random.default_rng(1), {1}, {"a": 1})


def test_a_table_of_frozen_states_leaves_its_template_alone():
    table = stgp.StateTable(Night(0), day=[1, 2])
    assert (list(table), table.template) == ([Night(1), Night(2)], Night(0))


def test_arrays_that_only_interleave_are_copied_apart():
    table = np.arange(12.0).reshape(6, 2)
    left, right = deep_copy((table[:, 0], table[:, 1]))
    assert (left.base, right.base, list(right)) == (None, None, list(table[:, 1]))


@pytest.mark.parametrize(
    "fields",
    [
        lambda: {"lock": threading.Lock()},
        lambda: {"numbers": (n for n in range(3))},
        lambda: {"raw": (raw := bytearray(8)), "array": np.frombuffer(raw, np.uint8)},
    ],
)
def test_a_state_that_cannot_be_copied_is_refused(fields):
    vars(state := Counter()).update(fields())
    with pytest.raises(stgp.StgpError, match="a case holds"):
        stgp.Problem.from_states(COUNTING, [state], error=miss)


def test_a_column_cannot_replace_a_field_with_a_view():
    table = stgp.StateTable(STATES["inner"](), grid=np.ones((3, 4, 4), int))
    with pytest.raises(stgp.StgpError, match="shares memory"):
        stgp.Problem.from_states(COUNTING, table, error=miss)
    table = stgp.StateTable(ByLambda(), count=[1, 2])
    problem = stgp.Problem.from_states(COUNTING, table, error=miss)
    assert problem.score("add", interpreter="auto").value == 15


def masked(a: Series) -> Series:
    a[a < 0] = 0
    return a


def added(a: Series) -> Series:
    a += 1
    return a


def clipped(a: Series) -> Series:
    return np.clip(a, 0, None, out=a)


def negated(a: Series) -> Series:
    return np.negative(a, a)


def cleaned(a: Series) -> Series:
    return np.nan_to_num(np.asarray(a), copy=False)


def through_a_view(a: Series) -> Series:
    tail = a[1:]
    tail *= 2
    return a


def through_a_helper(a: Series) -> Series:
    return masked(a.reshape(-1))


def through_a_list(a: Series) -> Series:
    for each in [a]:
        each[0] += 5
    return a


def reordered(a: Series) -> Series:
    a[::-1].sort()
    return a


WRITERS = [masked, added, clipped, negated, cleaned, through_a_view, through_a_helper]
WRITERS += [through_a_list, reordered]


@pytest.mark.parametrize("function", WRITERS)
def test_a_primitive_works_in_place_on_a_copy(function):
    data = np.array([-1.0, -0.5, 2.0, 1.0])
    wanted = float(function(data.copy()).sum())
    primitives = set_of([primitive(function, name="f")], {"x": Series}, Series)

    def on_shared_data(program):
        return float(program(data).sum() + program(x=data).sum())

    def on_its_own_data(program):
        own = data.copy()
        return float(program(own).sum() + program(own).sum())

    for fitness in on_shared_data, on_its_own_data:
        for interpreter in "reference", "python", "auto":
            score = stgp.Problem(primitives, fitness=fitness).score("f(x)", interpreter=interpreter)
            assert score.value == 2 * wanted
    assert list(data) == [-1.0, -0.5, 2.0, 1.0]
    assert writes_of(primitive(function))


def test_lists_tables_and_objects_are_protected_from_writes():
    class Basket:
        def __init__(self):
            self.items = [1.0, 2.0]

        def take(self):
            return self.items.pop()

    @primitive(probe=False)
    def drain(basket: Basket, rows: list[list[float]], frame: pd.DataFrame) -> float:
        frame.fillna(7.0, inplace=True)
        return basket.take() + rows[0].pop() + float(frame["a"].sum())

    params = {"basket": Basket, "rows": list[list[float]], "frame": pd.DataFrame}
    args = Basket(), [[3.0]], pd.DataFrame({"a": [np.nan]})
    problem = stgp.Problem(
        set_of([drain], params, float), fitness=lambda p: max(p(*args) for _ in range(300))
    )
    assert problem.score("drain(basket, rows, frame)", interpreter="auto").value == 12
    assert (args[0].items, args[1], args[2]["a"].isna().all()) == ([1.0, 2.0], [[3.0]], True)


def test_data_is_protected_in_a_trace_and_in_a_problems_details():
    data = np.array([-1.0, 1.0])
    problem = stgp.Problem(
        set_of([primitive(masked)], {"x": Series}, Series),
        fitness=lambda program: -float(program(data).sum()),
        details=lambda program: {"sum": program(data).sum()},
    )
    result = stgp.evolve(problem, seed=1, population=10, generations=1)
    trace(problem, result.best.expr)
    assert (result.details, list(data)) == ({"sum": 1.0}, [-1.0, 1.0])


def test_probing_spoils_no_constant():
    data = np.array([-1.0, 1.0])
    with pytest.raises(stgp.ClosureError, match="changed `a`"):
        set_of([primitive(masked), constant(data, type=Series, name="data")], {}, Series)
    assert data[0] == -1


def test_primitives_that_only_read_need_no_copy():
    def copied(a: Series) -> Series:
        a = a.copy()
        a[a < 0] = 0
        return a

    def delayed(a: Series, n: int) -> Series:
        out = np.full_like(a, np.nan)
        out[n:] = a[:-n]
        out += np.where(a > 0, a, a.mean())
        return masked(out)

    def rolled(a: pd.Series, n: int) -> pd.Series:
        return (a - a.rolling(n).mean()).fillna(0).rank(pct=True)

    def ordered(xs: list[int]) -> list[int]:
        out = [x * 2 for x in xs]
        out.append(len(xs))
        out.sort()
        return out + sorted(xs)

    for function in copied, delayed, rolled, ordered:
        assert writes_of(primitive(function)) is Writes.NONE, function


class Note(typing.NamedTuple):
    pitch: int


@dataclasses.dataclass(frozen=True)
class Chain:
    rest: "Chain | None"


@dataclasses.dataclass(frozen=True)
class Bundle:
    items: list[int]
    rest: "Bundle | None" = None


def reversed_bundle(bundle: Bundle) -> Bundle:
    match bundle:
        case Bundle(items, None):
            return dataclasses.replace(bundle, items=items[::-1])
        case Bundle(items, rest):
            return Bundle(items, reversed_bundle(rest))


def test_rebuilding_records_changes_no_argument():
    def transposed(notes: list[Note]) -> list[Note]:
        return [note._replace(pitch=note.pitch + 1) for note in notes]

    def shown(chain: Chain) -> str:
        return textwrap.shorten(chain, 9)

    for function in transposed, shown, reversed_bundle:
        assert writes_of(primitive(function)) is Writes.NONE, function


def test_a_write_through_a_frozen_record_is_found_with_its_line():
    def cleared(bundle: Bundle) -> Bundle:
        wrapped = Bundle([], bundle)
        wrapped.rest.items.clear()
        return wrapped

    assert "at `wrapped.rest.items.clear()` in `cleared`" in described_write(primitive(cleared))
