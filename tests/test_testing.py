import operator

import attrs
import pytest
from hypothesis import find, given
from hypothesis import strategies as st

import stgp
from stgp import library, primitive
from stgp.testing import (
    agrees_with_reference,
    arguments,
    is_closed,
    keeps_types_and_limits,
    programs,
)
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
    assert find(programs(NUMBERS), lambda expr: str(expr).count("div") == 2).size == 5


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
