import itertools
import math

import numpy as np
import pytest

import stgp
from stgp import constant, ephemeral, library, primitive
from stgp import operators as op
from stgp.evaluation.evaluator import Conditions
from stgp.interpreters.columns import runner
from stgp.interpreters.columns.arrays import NumpyEvaluator
from stgp.interpreters.columns.blocks import BlockEvaluator
from stgp.interpreters.columns.evaluator import ONE, TARGET, pure_calls
from stgp.interpreters.threads import Threads
from stgp.population.forest import Forest
from stgp.testing import edge_cases
from stgp_problems import boolean
from tests.samples import set_of


def scores(problem, exprs, name, keep_cases=True):
    return list(problem.measure.evaluator(name, 2, keep_cases).scores(exprs, Conditions()))


def forest(primitives, *texts):
    return Forest.of(primitives.grammar, list(map(primitives.parse, texts)))


def random_programs(problem, rng, count=150, **limits):
    space = op.Space.of(problem.primitives, **limits)
    return [op.RampedHalfAndHalf(1, 4)(space, rng) for _ in range(count)]


@primitive
def clipped(a: float, limit: float) -> float:
    if a > limit:
        return limit
    low = -abs(limit)
    return max(a, low)


def test_columns_agree_exactly_where_no_vector_maths_is_used(rng):
    members = [
        *(*library.ARITHMETIC, library.plain_div, library.plain_sqrt, library.if_, library.less),
        *(
            library.and_,
            library.to_float,
            library.floor,
            library.quotient,
            edge_cases.mul_mod,
            edge_cases.prime,
        ),
        *(clipped, constant(0.0), constant(2**40), ephemeral(float, low=-2, high=2)),
    ]
    primitives = set_of(members, {"x": float, "n": int, "b": bool}, float, step_limit=25)
    rows = itertools.product([0.0, -1.5, 0.3, 2.0, 1e150, 7.0], range(-2, 4), [False, True])
    problem = stgp.Problem.from_examples(primitives, [(row, row[0] / 3) for row in rows])
    evaluator = problem.measure.evaluator("auto")
    assert (evaluator.route.name, evaluator.vector_maths) == ("columns", None)
    exprs = random_programs(problem, rng, max_size=25) + random_programs(problem, rng, 10)
    for part in exprs[:150], exprs[150:]:
        assert scores(problem, part, "columns") == scores(problem, part, "reference")


def test_faults_in_a_branch_not_taken_do_not_count():
    members = [library.if_less, library.plain_log, constant(0.0)]
    problem = stgp.Problem.from_examples(
        set_of(members, {"x": float}, float), [(n - 40.0, 0.0) for n in range(80)]
    )
    assert problem.score("if_less(0.0, x, plain_log(x), x)", interpreter="columns").invalid == 0
    assert problem.score("plain_log(x)", interpreter="columns").invalid == 41


def test_a_branch_not_taken_leaves_a_prediction_defined():
    members = [library.if_less, library.plain_log, library.neg, constant(0.0)]
    primitives = set_of(members, {"x": float}, float)
    arrays = NumpyEvaluator(pure_calls(primitives.grammar), {"x": np.array([-1.0, 0.0, 1.0])})
    for text, wanted in (
        ("if_less(0.0, x, plain_log(x), x)", [-1.0, 0.0, 0.0]),
        ("if_less(0.0, x, x, plain_log(neg(x)))", [0.0, math.nan, 1.0]),
        ("if_less(plain_log(x), 0.0, x, x)", [math.nan, math.nan, 1.0]),
    ):
        np.testing.assert_equal(arrays.values_or_nan(primitives.parse(text).nodes), wanted)


@pytest.mark.parametrize(
    ("function", "exact", "reach"),
    [
        (library.plain_exp, np.exp, 700),
        (library.sin, np.sin, 1e7),
        (library.cos, np.cos, 1e7),
        (library.tanh, np.tanh, 1e3),
        (library.plain_log, np.log, 1e300),
    ],
    ids=["exp", "sin", "cos", "tanh", "log"],
)
def test_vector_maths_is_within_four_units_in_the_last_place(function, exact, reach, rng):
    sizes = np.exp(rng.uniform(math.log(1e-9), math.log(reach), 50_000))
    x = np.concatenate([sizes, rng.uniform(0.5, 2, 20_000), np.arange(1, 2000) * math.pi / 2 / 40])
    x = x if exact is np.log else x * rng.choice([-1, 1], len(x))
    primitives = set_of([function], {"x": float}, float)
    evaluator = BlockEvaluator.of(pure_calls(primitives.grammar), {"x": x}, Threads(1))
    values, needs_fallback = evaluator.outputs(forest(primitives, f"{function.name}(x)"))
    wanted = exact(x.astype(np.longdouble))
    assert not needs_fallback.any()
    assert (abs(values[0] - wanted) / np.spacing(abs(wanted).astype(float))).max() <= 4


@pytest.mark.parametrize(
    ("name", "x"), [("plain_exp", 710.0), ("plain_log", 0.0), ("sin", 1e9), ("cos", math.inf)]
)
def test_vector_maths_declines_what_it_cannot_do(name, x):
    primitives = set_of([getattr(library, name)], {"x": float}, float)
    evaluator = BlockEvaluator.of(
        pure_calls(primitives.grammar), {"x": np.array([1.0, x])}, Threads(1)
    )
    assert evaluator.outputs(forest(primitives, f"{name}(x)")).needs_fallback.all()


def test_blocks_give_the_sums_of_products(rng):
    primitives = set_of(
        [library.mul, library.sin, ephemeral(float, low=0, high=3)], {"x": float}, float
    )
    x, one, target = rng.random((3, 700))
    columns, calls = {"x": x, ONE: one, TARGET: target}, pure_calls(primitives.grammar)
    trees = forest(primitives, "sin(mul(2.0, x))", "x")
    wave = np.sin(2 * x)
    rows = np.array(
        [one, target, (wave - wave[0]) * one, (x - x[0]) * one, x * np.cos(2 * x) * one]
    )
    evaluator = BlockEvaluator.of(calls, columns, Threads(2))
    (sums,), needs_fallback = evaluator.products(trees, np.array([0, 2]), True, 6)
    assert not needs_fallback.any()
    assert sums[2:5, :5] == pytest.approx((rows @ rows.T)[2:], rel=1e-5)
    assert sums[6, 2:4] == pytest.approx([wave[0], x[0]])


@pytest.mark.parametrize("keep_cases", [False, True])
@pytest.mark.parametrize("step_limit", [None, 20])
def test_any_boolean_set_runs_on_bits(keep_cases, step_limit, rng):
    def gate(table):
        return primitive(
            lambda a, b, c: table[4 * a + 2 * b + c],
            name=f"g{hash(table) % 9999}",
            args=[bool] * 3,
            result=bool,
        )

    def own(a: bool, b: bool) -> bool: ...

    def nothing() -> bool: ...

    gates = [gate(tuple(row)) for row in (rng.random((12, 8)) < 0.5).tolist()]
    rows = list(itertools.product([False, True], repeat=4))
    for members, functions in (
        ([*gates, constant(True)], [nothing, own]),
        ([*library.GATES, library.if_], None),
    ):
        primitives = set_of(
            members, dict.fromkeys("pqrs", bool), bool, functions=functions, step_limit=step_limit
        )
        problem = stgp.Problem.from_examples(primitives, [(row, sum(row) > 1) for row in rows[3:]])
        assert problem.measure.evaluator("auto").route.name == "columns"
        exprs = random_programs(problem, rng, 60, max_size=40)
        assert scores(problem, exprs, "auto", keep_cases) == scores(
            problem, exprs, "reference", keep_cases
        )


def test_the_multiplexer_has_its_known_solution():
    low, high = (
        "if_(a1, if_(a0, d3, d2), if_(a0, d1, d0))",
        "if_(a1, if_(a0, d7, d6), if_(a0, d5, d4))",
    )
    problem = boolean.build_multiplexer()
    assert problem.score(f"if_(a2, {high}, {low})", interpreter="columns").value == 0
    assert problem.score("d0", interpreter="columns").value == 896


def wave_problem(members, law, **options):
    examples = [((n / 10 + 0.1,), law(n / 10 + 0.1)) for n in range(200)]
    return stgp.Problem.from_examples(set_of(members, {"x": float}, float), examples, **options)


@pytest.mark.parametrize(
    ("error", "vector_maths"),
    [(lambda got, want: abs(got - want), "native"), (lambda got, want: got != want, None)],
)
def test_vector_maths_does_not_decide_whether_an_error_is_zero(error, vector_maths):
    problem = wave_problem([library.mul, library.sin], lambda x: math.sin(x) * x, error=error)
    assert problem.measure.evaluator("auto").vector_maths == vector_maths
    assert problem.score("mul(x, sin(x))", interpreter="auto").value == 0


def test_vector_maths_moves_no_floor():
    members = [
        library.exp,
        library.log,
        library.floor,
        library.to_float,
        library.mul,
        constant(10.0),
    ]
    problem = wave_problem(members, lambda x: 0.5)
    text = "to_float(floor(exp(log(mul(x, 10.0)))))"
    assert problem.score(text, interpreter="columns") == problem.score(text)


def test_truth_tables_are_only_for_pure_primitives_and_follow_their_globals():
    settings, calls = {"inverts": False}, []

    @primitive
    def gate(a: bool) -> bool:
        return a != settings["inverts"]

    @primitive
    def counting(a: bool) -> bool:
        calls.append(a)
        return len(calls) % 3 == 0

    def judge_of(member):
        primitives = set_of([member], {"a": bool}, bool)
        problem = stgp.Problem.from_examples(primitives, [(True, True)], approximate=True)
        return problem.measure.evaluator("auto"), [primitives.parse(f"{member.name}(a)")]

    assert judge_of(counting)[0].route.name == "python"
    evaluator, exprs = judge_of(gate)
    for settings["inverts"] in False, True, False:
        assert next(evaluator.scores(exprs, Conditions())).value == settings["inverts"]
    assert evaluator.route.name == "columns"


def test_a_stored_run_resumes_although_it_would_no_longer_use_vector_maths(tmp_path, monkeypatch):
    members = [library.add, library.mul, library.sin, library.exp, library.if_less]
    with monkeypatch.context() as patch:
        patch.setattr(runner, "is_continuous", lambda *args, **keywords: True)
        stgp.evolve(
            wave_problem(members, math.cos), seed=1, population=100, generations=4, out=tmp_path
        )
    result = stgp.resume(tmp_path, wave_problem(members, math.cos), generations=6)
    assert (len(result.history), result.is_noisy) == (7, False)
