"""Routines give the same results as machine code and in Python, and those are the right ones."""

import collections
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stgp
from stgp import Population, Score, constant, ephemeral, library
from stgp import operators as op
from stgp.compiler.routines import running_natively
from stgp.evaluation.score import rank_key
from stgp.evaluation.score_arrays import ScoreArrays
from stgp.population.individuals import Individuals
from stgp.population.numbering import distinct
from stgp.testing import primitive_sets, programs
from stgp.testing.laws import rebuilt
from tests.samples import NUMBERS, curve_problem, set_of, story
from tests.test_operators import MUTATIONS, SELECTIONS, varied


def both_ways(work):
    with running_natively(False):
        in_python = work()
    with running_natively(True):
        assert work() == in_python
    return in_python


@given(primitive_sets(), st.integers(0, 4), st.integers(0, 40), st.integers(0, 2**32))
def test_compiled_operators_give_the_children_of_their_source(primitives, deeper, larger, seed):
    start = primitives.grammar.start
    depth = start.row.least_depth + deeper
    space = op.Space.of(primitives, max_depth=depth, max_size=start.least_size(depth) + larger)
    both_ways(lambda: list(varied(space, np.random.default_rng(seed), 6)))


@given(primitive_sets(), st.sampled_from([op.Exclusive(), op.Pipeline()]), st.integers(0, 2**32))
def test_compiled_breeding_gives_the_generations_of_its_source(primitives, breeding, seed):
    space, mutation = op.Space.of(primitives, max_size=60), op.OneOf(*MUTATIONS)

    def bred():
        search = stgp.Search(
            primitives, seed=seed, population=15, breeding=breeding, mutation=mutation, max_size=60
        )
        found = []
        for _ in range(4):
            found += (exprs := [program.expr for program in search.ask()])
            search.tell([expr.size % 7 for expr in exprs])
        return found

    for child in both_ways(bred):
        space.check(child, "A child")
        assert rebuilt(child).depths == child.depths


@pytest.mark.parametrize("selection", SELECTIONS, ids=repr)
def test_compiled_selection_gives_the_run_of_its_source(selection):
    settings = {"selection": selection, "population": 80, "generations": 4, "max_size": 30}
    both_ways(lambda: story(stgp.evolve(curve_problem(), seed=1, **settings)))


@given(primitive_sets(), st.data())
def test_flat_arrays_keep_trees_and_tell_them_apart(primitives, data):
    exprs = data.draw(st.lists(programs(primitives), min_size=1, max_size=6)) * 2
    flat = Individuals.of(primitives.species, exprs)
    assert list(flat) == exprs == [flat[index] for index in range(len(exprs))]
    assert list(Individuals.joined([flat[:1], flat[1:]])[::-1]) == exprs[::-1]
    firsts = both_ways(lambda: distinct(flat[::-1][::-1].fingerprints).tolist())
    assert list(flat.take(np.array(firsts))) == list(dict.fromkeys(exprs))


def test_constants_that_are_nearly_alike_have_different_fingerprints():
    values = 0.0, -0.0, 1.0, -1.0, 2.0, -3.9999999999999996, math.nan, 1, 2**53 + 1, 2**53, "1"
    flat = Individuals.of(NUMBERS.species, list(map(constant, values)))
    assert list(flat) == list(map(constant, values))
    assert len(distinct(flat.fingerprints)) == len(values)


@given(
    st.lists(st.tuples(st.floats(), st.integers(0, 2), st.integers(0, 300), st.integers(0, 2))),
    st.booleans(),
)
def test_ranking_sorts_by_the_rank_keys(rows, maximize):
    trees = [NUMBERS.parse(text) for text in ("x", "add(x, x)", "add(x, add(x, x))")]
    exprs = [trees[size] for *_, size in rows]
    scores = [Score(value, invalid=invalid, halted=halted) for value, invalid, halted, _ in rows]
    keys = [rank_key(s, e.size, maximize) for s, e in zip(scores, exprs, strict=True)]

    def ranking():
        group = Population(exprs, scores, maximize)
        return group.order.tolist(), group.ranks.tolist(), len(group.eligible)

    assert both_ways(ranking) == (
        sorted(range(len(rows)), key=keys.__getitem__),
        [sorted(set(keys)).index(key) for key in keys],
        sum(key[0] == min(keys)[0] for key in keys),
    )


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize(
    ("count", "cases", "rarity"), [(9, 5, 0.5), (70, 130, 0.03), (130, 9, 0.5)]
)
def test_lexicase_on_bits_matches_its_definition(count, cases, rarity, maximize, rng):
    errors = np.unique(rng.random((count, cases)) < rarity, axis=0) ^ (rng.random(cases) < 0.5)
    wanted = collections.Counter()
    for _ in range(3000):
        left, order = np.arange(len(errors)), iter(rng.permutation(cases))
        while len(left) > 1:
            column = errors[left, next(order)] ^ maximize
            left = left[column == column.min()]
        wanted[left[0]] += 1
    words = np.zeros((len(errors), 24), np.uint8)
    words[:, : -(-cases // 8)] = np.packbits(errors, axis=1, bitorder="little")
    forms = (
        ScoreArrays.of(errors.sum(axis=1), cases=words.view(np.int64), bit_count=cases),
        [Score(float(row.sum()), row) for row in errors],
    )

    def chosen(scores, count):
        group = Population([NUMBERS.parse("x")] * len(errors), scores, maximize)
        return op.Lexicase()(group, count, np.random.default_rng(1)).tolist()

    assert both_ways(lambda: chosen(forms[0], 50)) == chosen(forms[1], 50)
    with running_natively(True):
        shares = np.bincount(chosen(forms[0], 30_000), minlength=len(errors)) / 30_000
    assert shares == pytest.approx([wanted[n] / 3000 for n in range(len(errors))], abs=0.025)


@pytest.mark.parametrize(
    "source",
    [
        ephemeral(float, low=0, high=1, step=0.1),
        ephemeral(float, low=0, high=3, step=1 / 3),
        ephemeral(float, low=-1e308, high=1e308),
        ephemeral(float, lambda rng: rng.normal()),
        ephemeral(int, low=2**60, high=2**60 + 9),
        ephemeral(int, low=-(2**63), high=2**63 - 1),
        ephemeral(int, low=4, high=4),
    ],
    ids=repr,
)
def test_drawn_and_moved_constants_are_ones_that_their_source_admits(source):
    type_ = float if str(source.type) == "float" else int
    space = op.Space.of(set_of([library.max_, source], {"x": type_}, type_))

    def constants():
        rng = np.random.default_rng(0)
        trees = [op.Full(2)(space, rng) for _ in range(20)]
        trees += [op.ConstantMutation()(tree, space, rng) for tree in trees * 3]
        return [node for tree in trees for node in tree.nodes if isinstance(node, stgp.Constant)]

    found = both_ways(constants)
    assert len(found) > 100
    assert all(map(source.admits, found))


@pytest.mark.parametrize("is_native", [False, True])
def test_own_operators_plug_into_stock_ones(is_native):
    calls = collections.Counter()

    def leaf(space, rng):
        calls["generate"] += 1
        return op.Full(0)(space, rng)

    def last(expr, fits, rng):
        calls["points"] += 1
        return max(filter(fits or bool, range(expr.size)), default=None)

    def triplets(mother, father, space, rng):
        calls["cross"] += 1
        return *op.SubtreeCrossover(2, last)(mother, father, space, rng), mother

    class Counted(op.HoistMutation):
        def __call__(self, expr, space, rng):
            calls["subclass"] += 1
            return super().__call__(expr, space, rng)

    def broken(expr, space, rng):
        raise KeyError("mine")

    mutation = op.OneOf(op.SubtreeMutation(leaf, last), Counted(), op.PointMutation())
    settings = {"seed": 1, "population": 61, "generations": 2, "crossover": triplets}
    settings["crossover_rate"] = 0.5
    with running_natively(is_native):
        stgp.evolve(curve_problem(), mutation=mutation, **settings)
        assert calls["cross"] == 2 * 10
        assert min(calls["generate"], calls["points"], calls["subclass"]) > 5
        with pytest.raises(KeyError, match="mine"):
            stgp.evolve(curve_problem(), mutation=op.OneOf(broken), **settings)
        huge = op.SubtreeMutation(lambda space, rng: op.Full(6)(op.Space.of(NUMBERS), rng))
        with pytest.raises(stgp.StgpError, match="max_size"):
            stgp.evolve(curve_problem(), mutation=huge, max_size=20, **settings)
