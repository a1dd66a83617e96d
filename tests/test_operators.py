import collections
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import stgp
from stgp import Population, Score, constant, ephemeral, library, primitive
from stgp import operators as op
from stgp.evaluation.score import checked_score
from stgp.operators.pareto import front_numbers
from stgp.testing import arguments, keeps_types_and_limits, primitive_sets, programs
from stgp.testing.laws import rebuilt
from stgp.trees.expr import from_nodes
from stgp_problems import boolean
from tests.samples import NUMBERS, Window, curve_problem, set_of
from tests.test_interpreters import outcome

GENERATORS = [op.Full(3), op.Grow(4), op.RampedHalfAndHalf(), op.GrowAndPrune(10)]
MUTATIONS = [
    *(op.SubtreeMutation(), op.PointMutation(), op.ConstantMutation(), op.ShrinkMutation()),
    *(op.HoistMutation(), op.InsertMutation(), op.HeadlessChicken()),
]
CROSSOVERS = [
    op.SubtreeCrossover(),
    op.SubtreeCrossover(1, op.RandomPoint(0.9)),
    op.SubtreeCrossover(2, op.ReservoirPoint()),
]
KEEPING = [op.CreateFunction(), op.DuplicateFunction(), op.CreateArgument(), op.DuplicateArgument()]
ALTERATIONS = [*KEEPING, op.DeleteFunction(), op.DeleteArgument()]
SELECTIONS = [
    op.Tournament(2),
    op.Roulette(),
    op.Lexicase(),
    op.EpsilonLexicase(),
    op.Nsga2(),
    op.Automatic(),
]


def varied(space, rng, count):
    """Children of children, from every operator."""
    alterations = ALTERATIONS * (space.grammar.vocabulary.functions is not None)
    pool = [generate(space, rng) for generate in GENERATORS * 2]
    yield from pool
    for _ in range(count):
        mother, father = (pool[at] for at in rng.integers(len(pool), size=2))
        children = [change(mother, space, rng) for change in MUTATIONS + alterations]
        children += [child for cross in CROSSOVERS for child in cross(mother, father, space, rng)]
        yield from children
        pool[rng.integers(len(pool))] = children[rng.integers(len(children))]


@given(primitive_sets(), st.integers(0, 4), st.integers(0, 30), st.integers(0, 2**32))
def test_no_operator_dead_ends_or_breaks_a_type_or_a_limit(primitives, deeper, larger, seed):
    start = primitives.grammar.start
    depth = start.row.least_depth + deeper
    space = op.Space.of(primitives, max_depth=depth, max_size=start.least_size(depth) + larger)
    for child in varied(space, np.random.default_rng(seed), 12):
        space.check(child, "A child")
        assert rebuilt(child).depths == child.depths


@given(primitive_sets(), st.data(), st.integers(0, 2**32))
def test_children_are_made_of_their_parents(primitives, data, seed):
    mother, father = data.draw(programs(primitives)), data.draw(programs(primitives))
    space, rng = op.Space.of(primitives), np.random.default_rng(seed)
    first, second = op.SubtreeCrossover()(mother, father, space, rng)
    assert collections.Counter(first.nodes + second.nodes) == collections.Counter(
        mother.nodes + father.nodes
    )
    grafts = {
        mother.nodes[:at]
        + father.subtree(other).nodes
        + mother.nodes[at + mother.subtree(at).size :]
        for at in range(mother.size)
        for other in range(father.size)
    }
    assert first.nodes in {*grafts, mother.nodes}
    point = op.PointMutation()(mother, space, rng)
    assert sum(a is not b for a, b in zip(point.nodes, mother.nodes, strict=True)) <= 1


def test_variation_changes_part_of_a_parent_and_keeps_the_rest(rng):
    space = op.Space.of(NUMBERS)
    mother, father = op.Full(4)(space, rng), op.Full(4)(space, rng)
    subtrees = {mother.subtree(at) for at in range(mother.size) if mother.depths[at] == 2}
    for vary in [*MUTATIONS, lambda e, *rest: op.SubtreeCrossover()(e, father, *rest)[0]]:
        children = [vary(mother, space, rng) for _ in range(200)]
        kept = [len(subtrees & set(map(child.subtree, range(child.size)))) for child in children]
        assert sum(child != mother for child in children) > 150
        assert np.mean(kept) > 2.3


def test_evolution_beats_random_search():
    problem = curve_problem()

    def best(**settings):
        settings |= {"max_size": 40, "optimize_constants": False}
        runs = (stgp.evolve(problem, seed=seed, **settings) for seed in range(9))
        return np.median([run.best.score.value for run in runs])

    assert best(population=200, generations=19) < best(population=4000, generations=0) / 2


@given(primitive_sets(), st.data(), st.integers(0, 2**32))
def test_creating_and_duplicating_keep_behaviour(primitives, data, seed):
    assume(primitives.grammar.vocabulary.functions is not None)
    expr, args = data.draw(programs(primitives, min_size=1)), data.draw(arguments(primitives))
    space, rng = op.Space.of(primitives), np.random.default_rng(seed)
    before = outcome(primitives, expr, args)
    for alter in KEEPING * 2:
        expr = alter(expr, space, rng)
        after = outcome(primitives, expr, args)
        if stgp.StepLimitError.__name__ not in (before.ending, after.ending):
            assert after.ending == before.ending
            assert after.state == before.state or before.ending.endswith("Error")


@pytest.mark.parametrize("alter", ALTERATIONS, ids=repr)
def test_each_alteration_changes_the_architecture(alter, rng):
    problem = boolean.build_parity(4, adfs=True)
    space, changed = op.Space.of(problem.primitives), 0
    for _ in range(20):
        expr = op.Grow(3)(space, rng)
        child = alter(expr, space, rng)
        changed += child.node is not expr.node
        if alter in KEEPING:
            assert problem.score(child) == problem.score(expr)
    assert changed >= 15


@primitive
def lag(series: float, window: Window) -> float:
    return series


@primitive
def verdict(series: float) -> str:
    return str(series)


def test_a_constant_only_type_stays_a_constant_in_its_range(rng):
    primitives = set_of([lag, library.add, ephemeral(Window, low=2, high=9)], {"x": float}, float)
    space = op.Space.of(primitives)
    made = [make(depth)(space, rng) for make in (op.Full, op.Grow) for depth in range(1, 9)]
    windows = {
        n.value
        for e in [*made, *varied(space, rng, 50)]
        for n in e.nodes
        if isinstance(n, stgp.Constant)
    }
    assert windows == set(range(2, 10))


def test_the_only_giver_of_the_result_stays_the_root(rng):
    space = op.Space.of(set_of([verdict, library.add], {"x": float}, str))
    assert {child.node.name for child in varied(space, rng, 50)} == {"verdict"}
    with pytest.raises(stgp.SufficiencyError, match="gives str"):
        set_of([library.add], {"x": float}, str)


def test_a_fixed_root_stays(rng):
    primitives = set_of([library.add, library.mul], {"x": float}, float, root=library.mul)
    assert {child.node.name for child in varied(op.Space.of(primitives), rng, 50)} == {"mul"}


def test_a_type_that_needs_depth_never_breaks_the_limit(rng):
    members = [library.to_float, verdict, library.length, library.concat, library.add]
    primitives = set_of(members, {"n": int}, str)
    with pytest.raises(stgp.StgpError, match=r"least depth .* is 2"):
        op.Space.of(primitives, max_depth=1)
    children = list(varied(op.Space.of(primitives, max_depth=5), rng, 850))
    assert len(children) > 10_000
    assert max(child.depth for child in children) == 5


def test_no_bool_reaches_an_int(rng):
    @primitive
    def index(at: int) -> int:
        assert type(at) is int
        return at

    primitives = set_of([index, library.less, library.if_, constant(1)], {"n": int}, int)
    for child in varied(op.Space.of(primitives, max_size=30), rng, 30):
        assert type(primitives.compile(child)(3)) is int


def test_weights_set_the_shares(rng):
    primitives = set_of([library.add, primitive(library.mul, weight=4)], {"x": float}, float)
    roots = [op.Full(1)(op.Space.of(primitives), rng).node.name for _ in range(2000)]
    assert roots.count("add") / 2000 == pytest.approx(0.2, abs=0.03)


def test_the_shapes_that_generation_makes(rng):
    space = op.Space.of(NUMBERS)
    assert {op.Full(3)(space, rng).size for _ in range(20)} == {15}
    leaves = np.mean([op.Grow(3)(space, rng).size == 1 for _ in range(2000)])
    assert leaves == pytest.approx(2 / 6, abs=0.04)
    assert {op.RampedHalfAndHalf()(space, rng).depth for _ in range(300)} == {1, 2, 3, 4, 5, 6}
    pruned = [op.GrowAndPrune(15, 6, leaves=0.0)(space, rng) for _ in range(300)]
    assert max(tree.size for tree in pruned) == 15
    left, right = (sum(tree.children[side].size for tree in pruned) for side in (0, 1))
    assert left / right == pytest.approx(1, abs=0.25)


def test_points_have_their_distributions(rng):
    tree = op.Full(2)(op.Space.of(NUMBERS), rng)
    for points in op.RandomPoint(), op.ReservoirPoint():
        counts = collections.Counter(points(tree, lambda at: at % 2 == 0, rng) for _ in range(4000))
        assert sorted(counts) == [0, 2, 4, 6]
        assert all(900 < count < 1100 for count in counts.values())
    inner = np.mean(
        [bool(tree.nodes[op.RandomPoint(0.9)(tree, None, rng)].params) for _ in range(3000)]
    )
    assert inner == pytest.approx(0.9, abs=0.02)


def population(*scores, maximize=False, sizes=None):
    x, add = NUMBERS.parse("x").node, NUMBERS.parse("add(x, x)").node
    exprs = [from_nodes((add,) * size + (x,) * (size + 1)) for size in sizes or [0] * len(scores)]
    return Population(exprs, [checked_score(score, maximize) for score in scores], maximize)


def shares(select, group, rng):
    return np.bincount(select(group, 6000, rng), minlength=len(group)) / 6000


def test_selections_have_their_distributions(rng):
    near = lambda *wanted: pytest.approx(wanted, abs=0.025)  # noqa: E731
    assert shares(op.Tournament(2), population(3, 1, 2), rng) == near(1 / 9, 5 / 9, 3 / 9)
    assert shares(op.Tournament(2, parsimony=1), population(1, 2, sizes=[3, 0]), rng) == near(
        0.25, 0.75
    )
    variants = population(1, 1, 2, 1, sizes=[2, 1, 0, 1])
    assert shares(op.Tournament(2, distinct=True), variants, rng) == near(0, 0.75, 0.25, 0)
    assert shares(op.Roulette(), population(1, 3, 0, maximize=True), rng) == near(0.25, 0.75, 0)
    assert shares(op.Roulette(), population(0, 0, maximize=True), rng) == near(0.5, 0.5)
    assert shares(op.Roulette(), population(0, 3), rng) == near(0.8, 0.2)
    specialists = population(Score(18, [0, 9, 9]), Score(3, [1, 1, 1]), Score(6, [2, 2, 2]))
    assert shares(op.Lexicase(), specialists, rng) == near(1 / 3, 2 / 3, 0)
    assert shares(op.EpsilonLexicase(1.5), specialists, rng) == near(0, 2 / 3, 1 / 3)
    assert specialists.order[0] == 1
    twins = population(Score(1, [0, 1]), Score(1, [0, 1]), sizes=[2, 1])
    assert shares(op.Lexicase(), twins, rng) == near(0, 1)


def test_lexicase_matches_its_definition(rng):
    errors = rng.integers(3, size=(12, 6))
    errors = np.unique(errors, axis=0)
    wanted = np.zeros(len(errors))
    for _ in range(6000):
        left = np.arange(len(errors))
        for case in rng.permutation(6):
            left = left[errors[left, case] == errors[left, case].min()]
        wanted[left] += 1 / 6000
    group = population(*(Score(row.sum(), row) for row in errors))
    assert shares(op.Lexicase(), group, rng) == pytest.approx(wanted, abs=0.03)


@pytest.mark.parametrize("select", SELECTIONS, ids=repr)
@pytest.mark.parametrize("maximize", [False, True])
def test_nan_never_wins(select, maximize, rng):
    scores = (
        Score(math.nan, [math.nan, 0]),
        Score(5, [2, 3]),
        Score(math.inf, [0, math.inf]),
        math.nan,
    )
    assert set(select(population(*scores, maximize=maximize), 200, rng)) == {1}


@given(
    st.integers(2, 3).flatmap(lambda n: st.sets(st.tuples(*[st.integers(0, 4)] * n), min_size=1))
)
def test_fronts_match_their_definition(rows):
    left, wanted = set(rows), {}
    while left:
        front = {a for a in left if not any(b != a and all(map(int.__le__, b, a)) for b in left)}
        wanted |= dict.fromkeys(front, len(set(wanted.values())))
        left -= front
    assert front_numbers(np.array(list(rows), float)).tolist() == [wanted[row] for row in rows]


def test_nsga2_keeps_the_front_and_its_spread():
    points = [(0, 9), (4, 4.1), (4.1, 4), (9, 0), (2, 7), (9, 9)]
    group = population(*(Score(a + b, objectives=(a, b)) for a, b in points))
    assert set(op.Nsga2().survivors(group, 5)) == {0, 1, 2, 3, 4}
    assert set(op.Nsga2().survivors(group, 2)) == {0, 3}


def test_breeding_keeps_its_rates(rng):
    def marking(mark):
        return lambda parent, *_: NUMBERS.parse(f"{mark}({parent}, x)")

    def crossed(mother, father, *_):
        return marking("add")(mother), marking("add")(father)

    def bred(breeding, count):
        parents = lambda count: [NUMBERS.parse("x")] * count  # noqa: E731
        children = breeding(parents, count, variation, op.Space.of(NUMBERS), rng)
        return collections.Counter(str(child).partition("x")[0] for child in children)

    variation = op.Variation(crossed, 0.5, marking("mul"), 0.25, marking("sub"), 0.05)
    assert bred(op.Exclusive(), 100) == {"add(": 50, "mul(": 25, "sub(": 5, "": 20}
    piped = bred(op.Pipeline(), 4000)
    assert piped.total() == 4000
    assert piped["mul(add("] / 4000 == pytest.approx(0.125 * 0.95, abs=0.02)


def test_simplifying_cuts_and_folds_at_no_cost():
    problem = stgp.Problem.from_examples(NUMBERS, [(x, x * 1.5) for x in (1.0, 2.0, 3.0)])
    simple = stgp.simplify(problem, "add(sub(x, x), mul(x, add(1.0, 0.5)))")
    assert str(simple) == "mul(x, 1.5)"


@given(primitive_sets(state=False), st.data())
def test_simplifying_never_worsens_a_score(primitives, data):
    expr, args = data.draw(programs(primitives, max_size=20)), data.draw(arguments(primitives))
    problem = stgp.Problem(primitives, fitness=lambda program: len(repr(program(*args))))
    simple = stgp.simplify(problem, expr)
    assert problem.key(problem.score(simple), simple) <= problem.key(problem.score(expr), expr)
    op.Space.of(primitives).check(simple, "The simplified program")


test_a_law_on_a_stock_operator = keeps_types_and_limits(op.InsertMutation(), NUMBERS, examples=30)
