import functools
import itertools
import math
import operator
from typing import NewType, Protocol

import attrs
import pytest

import stgp
from stgp import Lazy, constant, ephemeral, library, primitive
from stgp.checks import post
from stgp.library import add, and_, not_, or_, sub
from tests.samples import (
    NUMBERS,
    Side,
    Tank,
    Window,
    formula,
    miss,
    plan,
    pour,
    set_of,
    tank_problem,
)

Positive = NewType("Positive", float)


@primitive
def div(a: float, b: float) -> float:
    return a / b


def test_all_faults_of_type_are_listed_at_once():
    with pytest.raises(stgp.ClosureError) as caught:
        set_of([add, library.concat, library.not_, library.less, pour], {"x": float}, float)
    for words in (
        "concat(first: str, second: str) -> str needs str",
        "less gives bool",
        "pour needs a Tank",
    ):
        assert words in str(caught.value)


def test_pruning_drops_and_lists_what_cannot_be_used():
    primitives = set_of([add, library.concat], {"x": float}, float, prune=True)
    assert list(primitives.report.pruned) == ["concat"]
    assert "pruned: concat" in str(primitives.report)


@pytest.mark.parametrize(
    ("others", "params", "options"),
    [
        ([], {"x": float}, {}),
        ([constant(1.0), sub], {}, {}),
        ([ephemeral(float, low=-1, high=3)], {}, {}),
        ([], {"x": Positive}, {"samples": [1.0, 0.0]}),
        ([library.to_float, library.length], {"text": str}, {"samples": {"text": ["a", ""]}}),
        ([library.total], {"xs": list[float]}, {}),
    ],
)
def test_division_is_refused_where_a_zero_can_reach_it(others, params, options):
    message = (
        r"div\(.*, -?0(.0)?\) raised ZeroDivisionError.*Protect it.*`raises=ZeroDivisionError`"
    )
    with pytest.raises(stgp.ClosureError, match=message):
        set_of([div, *others], params, float, **options)
    set_of([primitive(div, raises=ZeroDivisionError), *others], params, float, **options)


@pytest.mark.parametrize(
    ("others", "params"),
    [
        ([constant(1.0), add], {}),
        ([ephemeral(float, low=1, high=2), library.mul], {}),
        ([add], {"x": Positive}),
    ],
)
def test_and_only_there(others, params):
    set_of([div, *others], params, float)


def test_edge_values_include_none_empty_lists_and_each_member():
    @primitive
    def plus(a: int | None) -> int:
        return a + 1

    @primitive
    def top(items: list[int]) -> int:
        return items[-1]

    @primitive
    def sign(side: Side) -> int:
        return {Side.LEFT: -1}[side]

    with pytest.raises(stgp.ClosureError) as caught:
        set_of([plus, top, sign], {"a": int | None, "xs": list[int]}, int)
    for call in "plus(None) raised TypeError", "top([]) raised IndexError", "sign(<Side.RIGHT: 2>)":
        assert call in str(caught.value)


def test_a_wrong_result_and_a_changed_argument():
    @primitive
    def root(a: float) -> float:
        return a**0.5

    @primitive
    def grown(items: list[float]) -> float:
        items.append(0.0)
        return 0.0

    with pytest.raises(
        stgp.ClosureError, match=r"(?s)root\(-1.0\) gave .* not float.*changed `items`"
    ):
        set_of([root, grown], {"x": float, "xs": list[float]}, float)


def test_a_cache_in_an_argument_is_no_change():
    class Shape:
        @functools.cached_property
        def area(self):
            return 1.0

    @primitive
    def area(shape: Shape) -> float:
        return shape.area

    assert set_of([area], {"shape": Shape}, float, samples=[Shape()]).report.unprobed == {}
    assert list(set_of([area], {"shape": Shape}, float).report.unprobed) == ["area"]


def test_a_problems_own_cases_are_probed_on_copies():
    @primitive
    def share(tank: Tank) -> None:
        tank.level += 6 // tank.wanted

    primitives = stgp.PrimitiveSet([share], signature=plan)
    assert "state" in primitives.report.unprobed["share"]
    tanks = [Tank(0, 3), Tank(0, 0)]
    assert stgp.Problem.from_states(primitives, tanks[:1], error=miss).report.unprobed == {}
    with pytest.raises(stgp.ClosureError, match=r"share\(tank\) raised ZeroDivisionError"):
        stgp.Problem.from_states(primitives, tanks, error=miss)
    assert tanks == [Tank(0, 3), Tank(0, 0)]

    @primitive
    def initial(text: str) -> str:
        return text[0]

    with pytest.raises(stgp.ClosureError, match=r"initial\(''\)"):
        stgp.Problem.from_examples(
            set_of([initial], {"s": str}, str), [("ab", "a"), ("", ""), ("c", "c")]
        )


def test_probing_cannot_hang():
    @primitive
    def spin(until: Lazy[bool]) -> int:
        while not until():
            pass
        return 0

    @primitive
    def tower(a: int, b: int) -> int:
        return abs(a) ** abs(b)

    @primitive
    def collatz(n: int) -> int:
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
        return n

    @primitive(probe=False)
    def launch(n: int) -> int:
        raise AssertionError

    members = [spin, tower, collatz, launch, library.less, library.mul, constant(10**9)]
    assert set_of(members, {"n": int}, int).report.unprobed == {
        "collatz": "it did not finish on some arguments",
        "launch": "it has probe=False",
    }


def test_the_whole_library_is_closed():
    params = {"n": int, "x": float, "s": str, "xs": list[int], "rows": list[list[float]]}
    primitives = set_of(
        [*library.ALL, *library.PLAIN, constant(None)], params, object, samples=["", "a 1"]
    )
    assert len(library.ALL) >= 100
    assert primitives.report.unprobed == {}


def test_stock_values_have_size_limits():
    members = [library.concat, library.repeat_text, library.replace, library.length, library.below]
    primitives = set_of(members, {"s": str, "n": int}, int)
    for text in "repeat_text(s, n)", "below(n)", "replace(s, s, concat(s, s))":
        with pytest.raises(OverflowError, match="10,000"):
            primitives.compile(f"length({text})")("a" * 6000, 10**12)


def gates(members, function, count, **options):
    rows = itertools.product([False, True], repeat=count)
    primitives = set_of(members, dict.fromkeys("abc"[:count], bool), bool)
    return stgp.Problem.from_examples(
        primitives, [(row, function(*row)) for row in rows], **options
    )


def test_posts_criterion():
    def verdict(*members):
        return set_of(members, {"a": bool}, bool).report.sufficiency

    assert verdict(and_, or_, not_).status == verdict(library.nand).status == "proved"
    assert verdict(and_, or_).traps == ("false-preserving", "true-preserving", "monotone")
    assert verdict(library.xor, not_).traps == ("affine",)
    assert verdict(library.if_, constant(True)).status == "unknown"
    assert verdict(library.if_, constant(True), constant(False)).status == "proved"


def test_posts_classes_have_their_known_sizes():
    tables = [post.as_rows(table) for table in itertools.product([False, True], repeat=8)]
    sizes = {name: sum(holds(*table) for table in tables) for name, holds in post.CLASSES.items()}
    assert list(sizes.values()) == [128, 128, 20, 16, 16]


def test_and_or_is_refuted_for_xor_and_proved_for_majority():
    with pytest.raises(stgp.SufficiencyError, match=r"true-preserving.*approximate=True"):
        gates([and_, or_], lambda a, b: a != b, 2)
    assert (
        gates([and_, or_], lambda a, b: a != b, 2, approximate=True).report.sufficiency.status
        == "refuted"
    )
    majority = gates([and_, or_], lambda *row: sum(row) > 1, 3)
    verdict = majority.report.sufficiency
    assert verdict.status == "proved"
    assert majority.score(verdict.witness).value == 0


def test_exhausting_all_behaviours_refutes():
    with pytest.raises(stgp.SufficiencyError, match="every behaviour"):
        gates([and_], lambda a, b: a or b, 2)
    primitives = set_of([library.min_, library.max_], {"a": int, "b": int}, int)
    with pytest.raises(stgp.SufficiencyError, match="every behaviour"):
        stgp.Problem.from_examples(primitives, [((1, 3), 2)])


def test_what_cannot_be_exhausted_is_unknown():
    def status(members, examples):
        return stgp.Problem.from_examples(
            set_of(members, {"n": int}, int), examples
        ).report.sufficiency.status

    assert status([add, library.mul], [(2, 7)]) == "unknown"
    assert status([library.max_, ephemeral(int, low=0, high=10**6)], [(2, 777)]) == "unknown"
    assert status([library.max_, ephemeral(int, low=0, high=9)], [(2, 7)]) == "proved"


def test_contradictions_and_unread_inputs_refute():
    primitives = set_of([add], {"n": int, "s": str}, int)
    with pytest.raises(stgp.SufficiencyError, match=r"examples 1 and 3.*same arguments"):
        stgp.Problem.from_examples(primitives, [((1, ""), 2), ((2, ""), 4), ((1, ""), 3)])
    with pytest.raises(stgp.SufficiencyError, match="differ only in s: str"):
        stgp.Problem.from_examples(primitives, [((1, "a"), 2), ((1, "b"), 3)])


def test_floats_are_never_refused():
    curve = stgp.Problem.from_examples(NUMBERS, [(x / 4, math.exp(x / 4)) for x in range(8)])
    assert curve.report.sufficiency.status == "unknown"
    clash = stgp.Problem.from_examples(
        stgp.PrimitiveSet([add], signature=formula), [(1, 2), (1, 3)]
    )
    assert clash.report.sufficiency.status == "unknown"


def test_a_witness_is_checked_and_not_seeded():
    assert tank_problem(witness="repeat(pour, full)").report.sufficiency.status == "proved"
    with pytest.raises(stgp.SufficiencyError, match=r"witness pour scores 29"):
        tank_problem(witness="pour")


def test_the_report_counts_programs():
    report = set_of([add, library.neg, ephemeral(int, low=1, high=2)], {"n": int}, int).report
    assert list(report.counts.values())[:4] == [3, 3, 3 + 9, 12 + 2 * 9]
    assert report.depths == {"int": 0}
    assert attrs.evolve(report) == report


class Team: ...


RED = Team()


@attrs.define
class Player:
    team: Team


def on_red(player):
    return player.team in (RED,)


def test_a_comparison_that_copying_would_break_is_refused():
    @primitive
    def is_red(player: Player) -> bool:
        return on_red(player)

    primitives = set_of([is_red], {"player": Player}, bool)
    with pytest.raises(
        stgp.StgpError, match="RED, which `on_red` compares with, is also in a case"
    ):
        stgp.Problem.from_examples(primitives, [(Player(RED), True)])
    assert (
        stgp.Problem.from_examples(primitives, [(Player(Team()), False)])
        .score("is_red(player)")
        .value
        == 0
    )
    with pytest.raises(stgp.StgpError, match="can never be met"):
        stgp.Problem.from_examples(set_of([], {"team": Team}, Team), [(RED, RED)])


def test_a_lazy_argument_that_is_tested_but_not_called_is_refused():
    @primitive
    def either(first: Lazy[bool], second: Lazy[bool]) -> bool:
        return True if first else second()

    with pytest.raises(stgp.ClosureError, match=r"`first` is Lazy, so test `first\(\)`"):
        set_of([either], {"a": bool}, bool)


def test_a_fault_on_an_empty_variable_offers_a_promise():
    @primitive
    def shortest(items: list[int]) -> int:
        return min(items)

    with pytest.raises(stgp.ClosureError, match=r"- shortest\(\[\]\) raised ValueError") as caught:
        set_of([shortest], {"queue": list[int]}, int)
    assert str(caught.value).endswith(
        "if the variable `queue` is never empty, annotate it and the parameter `items` as "
        "`Annotated[list[int], NonEmpty]`."
    )
    with pytest.raises(stgp.ClosureError, match=r"such a case is invalid\.$"):
        set_of([shortest, constant([], type=list[int])], {"n": int}, int)


def forgets_to_annotate(test: bool, yes: int, no: Lazy[int]) -> int:
    return yes() if test else no()


def returns_uncalled(test: bool, yes: Lazy[int], no: Lazy[int]) -> int:
    return yes if test else no()


def adds_uncalled(test: bool, more: Lazy[int]) -> int:
    return more + 1


def skips_a_statement(test: bool, first: Lazy[int], second: Lazy[int]) -> int:
    first  # noqa: B018
    return second()


def skips_a_branch(test: bool, yes: Lazy[int], no: Lazy[int]) -> int:
    yes() if test else no
    return 0


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (forgets_to_annotate, "not Lazy; write `yes: Lazy[int]`."),
        (returns_uncalled, "Lazy argument `yes`>, which is not int. Call it: `yes()`."),
        (adds_uncalled, "without calling it; write `more()`."),
        (skips_a_statement, "`first`, which does nothing. It is Lazy, so write `first()`."),
        (skips_a_branch, "so write `no()`."),
    ],
)
def test_a_mistake_with_lazy_gets_its_own_advice(function, advice):
    with pytest.raises(stgp.ClosureError) as caught:
        set_of([primitive(function)], {"a": bool, "n": int}, int)
    assert str(caught.value).endswith(advice)


@pytest.mark.parametrize(
    ("leaf", "advice"),
    [
        (stgp.constant(Window(3)), "`constant(3, type=Window)`"),
        (stgp.ephemeral(int, low=1, high=5), "`ephemeral(Window, ...)`"),
    ],
)
@pytest.mark.parametrize("params", [{}, {"window": Window}])
def test_a_leaf_that_was_meant_to_have_a_new_type_says_how(leaf, advice, params):
    @primitive
    def is_short(window: Window) -> bool:
        return window < 3

    with pytest.raises(stgp.ClosureError) as caught:
        set_of([is_short, leaf], params, bool)
    assert advice in str(caught.value)


def test_a_protocol_says_how_it_is_met():
    class Named(Protocol):
        name: str

    @primitive
    def name(thing: Named) -> str:
        return thing.name

    with pytest.raises(stgp.ClosureError, match="only by inheriting"):
        set_of([name], {"team": Team}, str)


def test_a_negative_error_does_not_meet_the_implied_target():
    def solved(**target):
        problem = stgp.Problem.from_examples(NUMBERS, [(1.0, 1e3)], error=operator.sub, **target)
        return problem.is_met(problem.score("x"))

    assert (solved(), solved(target=0)) == (False, True)


def test_an_episode_that_gives_a_new_state_is_refused():
    primitives = tank_problem().primitives
    problem = stgp.Problem.from_states(
        primitives, [Tank(0, 1)], error=miss, run=lambda p, t: Tank(1, 1)
    )
    with pytest.raises(stgp.StgpError, match="gave a new state"):
        problem.score("pour")
