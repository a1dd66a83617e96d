"""Trees that are built, matched and rewritten by hand."""

from collections.abc import Callable

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stgp
from stgp import Call, Constant, Expr, Transformer, Variable, constant, lambda_, library, operators
from stgp.testing import primitive_sets, programs
from tests.samples import set_of, tank_problem

LISTS = set_of(
    [
        library.map_,
        library.sum_of,
        library.sub,
        library.mul,
        library.less,
        library.if_,
        constant(1),
    ],
    {"xs": list[int], "n": int},
    list[int],
)
XS, N = LISTS.variable("xs"), LISTS.variable("n")


@settings(max_examples=15)
@given(st.data(), primitive_sets())
def test_a_plain_transformer_changes_nothing(data, primitives):
    for expr in data.draw(st.tuples(*[programs(primitives)] * 4)):
        same = Transformer()(expr)
        assert (same.nodes, same.depths) == (expr.nodes, expr.depths)


def test_a_transformer_reaches_the_greatest_depth():
    expr = constant(1)
    while expr.depth < 128:
        expr = library.neg(expr)
    assert Transformer()(expr) == expr


def test_rewrites_go_from_the_leaves_up():
    class Folder(Transformer):
        def rewrite(self, expr):
            match expr:
                case Expr(Call(primitive=library.sub), [Expr(Constant(a)), Expr(Constant(b))]):
                    return constant(a - b)
                case Expr(Variable("n")):
                    return constant(5)
            return expr

    folded = Folder()(LISTS.parse("map(lambda a: mul(a, sub(sub(n, 1), 1)), xs)"))
    assert LISTS.compile(folded)([1, 2], 0) == [3, 6]
    assert folded.size == 6


def test_a_replacement_of_the_wrong_type_is_refused():
    class Wrong(Transformer):
        def visit_variable(self, node):
            return constant("a")

    with pytest.raises(stgp.TypeMismatchError, match=r"Argument 1 \(a\) of sub must be int"):
        Wrong()(library.sub(N, N))


def test_nested_lambdas_use_each_others_parameters():
    @lambda_
    def outer(a: Expr[int]) -> Expr[int]:
        @lambda_
        def inner(b: "Expr[int]") -> "Expr[int]":
            return library.mul(library.sub(a, b), N)

        return library.sub(library.sum_of(inner, XS), a)

    text = "map(lambda a: sub(sum_of(lambda b: mul(sub(a, b), n), xs), a), xs)"
    assert library.map_(outer, XS) == LISTS.parse(text)


def test_a_lambda_has_its_annotated_type_and_its_parameters_in_order():
    @lambda_
    def first(a: Expr[int], b: Expr[str]) -> Expr[int | None]:
        return a

    assert first.type == Callable[[int, str], int | None]
    assert first.children[0].node.index == 1


def test_a_lambda_needs_annotations_that_its_body_meets():
    def wordy(a: Expr[int]) -> Expr[int]:
        return constant("a")

    with pytest.raises(stgp.TypeMismatchError, match="body of a lambda must be int"):
        lambda_(wordy)
    with pytest.raises(
        stgp.StgpError, match=r"parameter 'a' of <lambda> must be annotated as a tree"
    ):
        lambda_(lambda a: a)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((1.0, [1]), r"Argument 2 \(b\) of less must be float, but \[1\] is list\[int\]"),
        (([1], 1.0), r"Argument 1 \(a\) of less must be float, but \[1\] is list\[int\]"),
        ((1.0, 1), r"Argument 2 \(b\) of less must be float, but 1 is int"),
    ],
)
def test_a_refusal_blames_the_argument_that_is_wrong(args, message):
    with pytest.raises(stgp.TypeMismatchError, match=message):
        library.less(*map(constant, args))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"mutation": operators.SubtreeCrossover()},
            "mutation must .* SubtreeCrossover is a crossover",
        ),
        ({"crossover": operators.PointMutation()}, "crossover must .* PointMutation is a mutation"),
        ({"mutation": operators.Tournament()}, "mutation must .* Tournament is a selection"),
        ({"selection": operators.HoistMutation()}, "selection must .* HoistMutation is a mutation"),
        ({"breeding": operators.Grow()}, "breeding must .* Grow is a generator"),
        (
            {"generation": lambda expr, space, rng: expr},
            r"generation must .*\(space, rng\).* 'rng'",
        ),
        ({"mutation": operators.SubtreeMutation(operators.Tournament())}, "must be a generator"),
    ],
)
def test_an_operator_of_the_wrong_kind_is_refused_by_name(settings, message):
    with pytest.raises(stgp.StgpError, match=message):
        stgp.evolve(tank_problem(), **settings)


def test_one_of_takes_only_mutations():
    with pytest.raises(stgp.StgpError, match=r"OneOf must be a mutation.* is a crossover"):
        operators.OneOf(operators.PointMutation(), operators.SubtreeCrossover())
