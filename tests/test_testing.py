import collections
import math
import operator
import random

import attrs
import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture.data import ConjectureData

import stgp
from stgp import library, primitive
from stgp.operators import Space
from stgp.testing import (
    agrees_with_reference,
    arguments,
    is_closed,
    keeps_meaning,
    keeps_types_and_limits,
    primitive_sets,
    programs,
)
from tests import rewrite_bugs
from tests.samples import NUMBERS, TANKS, set_of, tank_problem

WHOLES = set_of(
    [library.add, library.sub, library.neg, library.max_, stgp.constant(1)], {"n": int}, int
)
OPERATIONS = {"add": operator.add, "sub": operator.sub, "neg": operator.neg, "max": max}


@attrs.frozen
class Calculator(stgp.FirstOrderVisitor):
    n: int

    def visit_call(self, node, args):
        value = OPERATIONS[node.name](*(arg.accept(self) for arg in args))
        if not -(2**63) <= value < 2**63:
            raise OverflowError
        return value

    def visit_constant(self, node):
        return node.value

    def visit_variable(self, node):
        return self.n


class Faulty(Calculator):
    def visit_call(self, node, args):
        if node.name == "sub" and args[1].node.name == "neg":
            return args[0].accept(self) - args[1].children[0].accept(self)
        return super().visit_call(node, args)


test_a_right_visitor_agrees = agrees_with_reference(Calculator, WHOLES, examples=60)
test_a_closed_set = is_closed(NUMBERS, examples=40)
test_a_closed_problem = is_closed(tank_problem(), examples=40)


def test_a_planted_fault_is_found_and_shrunk_to_its_smallest_program():
    with pytest.raises(AssertionError, match=r"^sub\((n|1), neg\((n|1)\)\) gives"):
        agrees_with_reference(Faulty, WHOLES)()


def test_a_fault_that_probing_missed_is_found():
    @primitive
    def small(n: int) -> int:
        return n if n < 10**6 else "many"

    with pytest.raises(stgp.ClosureError, match=r"small\(1000000\) gave 'many'"):
        is_closed(set_of([small], {"n": int}, int))()


def test_an_operator_that_breaks_a_limit_or_a_type_is_caught():
    def doubling(expr, space, rng):
        return library.add(expr, expr)

    def reversing(expr, space, rng):
        return (
            stgp.Expr((expr.nodes[0], *expr.nodes[:0:-1]), expr.depths) if expr.size == 3 else expr
        )

    with pytest.raises(stgp.StgpError, match=r"but max_(size|depth) is"):
        keeps_types_and_limits(doubling, WHOLES, max_size=5)()
    with pytest.raises(stgp.TypeMismatchError, match="of repeat must be"):
        keeps_types_and_limits(reversing, TANKS)()


@given(
    programs(
        set_of([library.less, library.if_, library.add], {"n": int}, int),
        type=bool,
        min_size=7,
        max_size=12,
    )
)
def test_a_chosen_type_and_size(expr):
    assert expr.type is bool
    assert 7 <= expr.size <= 12


def test_shrinking_finds_a_smallest_tree():
    assert find(programs(NUMBERS, max_size=15), lambda expr: str(expr).count("div") == 2).size == 5


def test_a_state_cannot_be_made_up():
    with pytest.raises(stgp.StgpError, match="samples="):
        arguments(TANKS)


def test_hypothesis_shows_trees_and_sets_as_their_text():
    @given(st.just(WHOLES), programs(WHOLES))
    def fails(primitives, expr):
        assert expr.node.name != "neg"

    with pytest.raises(AssertionError) as caught:
        fails()
    shown = "".join(caught.value.__notes__)
    assert "expr=<Expr[int] neg(" in shown
    assert "primitives=<PrimitiveSet (n: int) -> int of " in shown


def assert_same_tree_with_seed_0(primitives, seed):
    """Shrinking starts by setting the seed to 0, which must leave the tree as it is."""
    strategy = programs(primitives)
    data = ConjectureData(random=random.Random(seed), prefix=[seed])
    sampled = data.draw(strategy)
    assert ConjectureData.for_choices([0, *data.choices[1:]]).draw(strategy) == sampled


@given(st.data(), primitive_sets(), st.integers(1, 2**64))
def test_the_programs_of_any_set_are_within_its_space_and_can_shrink(data, primitives, seed):
    Space.of(primitives, max_size=30).check(data.draw(programs(primitives, max_size=30)), "It")
    assert_same_tree_with_seed_0(primitives, seed)


def test_the_recorded_choices_describe_a_samplers_constants():
    letters = stgp.ephemeral(str, lambda rng: rng.choice(list("abcdef")))
    primitives = set_of([library.concat, letters], {"text": str}, str)
    for seed in range(1, 20):
        assert_same_tree_with_seed_0(primitives, seed)


def test_sizes_are_spread():
    quarters = collections.Counter()

    @settings(max_examples=200)
    @given(programs(NUMBERS))
    def count(expr):
        quarters["leaf" if expr.size == 1 else (expr.size - 1) // 10] += 1

    count()
    assert quarters["leaf"] < 25
    assert all(15 < quarters[quarter] < 85 for quarter in range(4)), quarters


def test_most_planted_bugs_are_found_in_100_examples():
    assert sum(len(rewrite_bugs.found_bugs(seed)) for seed in range(2)) >= 2 * 15


@pytest.mark.parametrize("bug", ["a - a is a", "-(a - b) is -a - b", "a < a is true"])
def test_a_planted_bug_shrinks_to_its_smallest_program(bug):
    assert rewrite_bugs.shrunk_failure(bug, 0, examples=1000).size == rewrite_bugs.SMALLEST[bug]


class DropDoubleNegation(stgp.Transformer):
    def rewrite(self, expr):
        match expr:
            case stgp.Expr(stgp.Call("neg"), [stgp.Expr(stgp.Call("neg"), [inner])]):
                return inner
        return expr


test_a_right_rewrite = keeps_meaning(DropDoubleNegation(), WHOLES, small_programs=500, examples=30)


def test_a_wrong_rewrite_is_caught_on_a_smallest_program():
    wrong = rewrite_bugs.Optimiser("(a + b) - a is a")
    with pytest.raises(AssertionError, match=r"^sub\(add\((\w), \w\), \1\) became \1, which gives"):
        keeps_meaning(wrong, WHOLES, examples=1)()


def test_a_rewrite_of_only_large_programs_is_caught():
    def forgetful(expr):
        return expr.children[0] if expr.size > 5 else expr

    with pytest.raises(AssertionError, match="became"):
        keeps_meaning(forgetful, WHOLES, args=st.just((3,)), small_programs=10)()


def test_a_rewrite_must_leave_the_state_the_same():
    def skipping(expr):
        return expr.children[0] if expr.children else expr

    with pytest.raises(AssertionError, match=r"repeat\(pour, full\) became pour, which leaves"):
        keeps_meaning(skipping, tank_problem())()


def test_results_may_agree_loosely():
    def regrouped(expr):
        match expr:
            case stgp.Expr(stgp.Call("add"), [stgp.Expr(stgp.Call("add"), [a, b]), c]):
                return library.add(a, library.add(b, c))
        return expr

    sums = set_of([library.add, stgp.constant(0.1)], {"x": float}, float)
    options = {"args": st.tuples(st.floats(0.1, 10)), "small_programs": 100, "examples": 20}
    keeps_meaning(regrouped, sums, same=math.isclose, **options)()
    with pytest.raises(AssertionError, match="which gives"):
        keeps_meaning(regrouped, sums, **options)()


def test_dicts_that_hold_nan_or_arrays_are_compared_by_their_items():
    @stgp.primitive
    def described(x: float) -> dict[str, object]:
        return {"missing": float("nan"), "pair": np.array([1.0, 2.0])}

    primitives = set_of([described], {"x": float}, dict[str, object])
    keeps_meaning(lambda expr: expr, primitives, examples=3)()
    with pytest.raises(AssertionError):
        keeps_meaning(lambda expr: stgp.constant({}, type=dict[str, object]), primitives)()
