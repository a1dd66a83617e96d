"""From flat arrays to score arrays: each fast evaluator, held to the reference interpreter."""

import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stgp
from stgp import constant, ephemeral, library, primitive
from stgp import operators as op
from stgp.compiler.routines import running_natively
from stgp.evaluation import case_evaluator, function_evaluator
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.score import HALTED, NO_SCORE
from stgp.evaluation.score_arrays import ScoreArrays, join_scores
from stgp.interpreters import routing
from stgp.interpreters.cases import Outcomes
from stgp.interpreters.native.cases import CaseKernel
from stgp.population import forest
from stgp.population.individuals import Individuals, Species
from stgp.testing import arguments, primitive_sets
from stgp_problems import boolean
from tests.samples import NUMBERS, set_of
from tests.test_interpreters import digest

FLOATS = set_of(
    [*library.ARITHMETIC, library.plain_sqrt, ephemeral(float, low=-2, high=2)], {"x": float}, float
)
COIN = ephemeral(bool, lambda rng: bool(rng.integers(2)))
INTEGERS = set_of(
    [library.add, library.mul, library.quotient, ephemeral(int, low=-3, high=3)],
    {"n": int},
    int,
    step_limit=12,
)


@pytest.fixture(params=[False, True], ids=["routines in Python", "routines as machine code"])
def _either_way(request):
    with running_natively(request.param):
        yield


def flat(primitives, exprs):
    return Individuals.of(Species((primitives.grammar,)), exprs)


def drawn(primitives, rng, count=60, depth=4, **limits):
    space = op.Space.of(primitives, **limits)
    return flat(primitives, [op.RampedHalfAndHalf(1, depth)(space, rng) for _ in range(count)])


def parsed(primitives, *texts):
    return flat(primitives, list(map(primitives.parse, texts)))


def described(scores):
    return [(repr(s), None if s.cases is None else s.cases.tolist()) for s in scores]


def checked(problem, programs, name, keep_cases=True):
    """The scores, once they are known to be the reference's."""
    ours, theirs = (
        join_scores(
            list(problem.measure.evaluator(n, 2, keep_cases).batches(programs, Conditions()))
        )
        for n in (name, "reference")
    )
    assert described(ours) == described(theirs)
    return ours


@settings(max_examples=settings().max_examples // 4)
@given(primitive_sets(collections=False, lambdas=False), st.data(), st.booleans())
def test_native_scores_of_any_set_are_the_references(primitives, data, is_native):
    examples = [(data.draw(arguments(primitives)), None) for _ in range(3)]
    problem = stgp.Problem.from_examples(primitives, examples, error=digest)
    programs = drawn(primitives, np.random.default_rng(0), max_size=30)
    with running_natively(is_native):
        assert type(checked(problem, programs, "native")) is ScoreArrays


@pytest.mark.usefixtures("_either_way")
def test_every_kind_of_constant_reaches_native_code(rng):
    members = [
        *(library.add, library.length, library.if_, library.to_float, constant("fixed")),
        *(ephemeral(int, low=-9, high=9), ephemeral(float, low=-1, high=1), COIN),
        *(ephemeral(str, lambda rng: "x" * int(rng.integers(5))), constant(2**60)),
    ]
    primitives = set_of(members, {"x": float}, float, prune=True)
    problem = stgp.Problem.from_examples(primitives, [(0.5, 1.0), (2.0, 3.0)])
    for _ in range(2):
        checked(problem, drawn(primitives, rng), "native")


@pytest.mark.usefixtures("_either_way")
def test_a_total_leaves_out_invalid_cases_and_adds_in_eight_parts():
    outcomes = Outcomes.finished(np.zeros((2, 10)))
    outcomes.errors[0, [0, 1, 8]] = 1e16, 1, -1e16
    outcomes.errors[1], outcomes.status[1, :3] = [math.inf] * 2 + [0.5] * 8, [-2, -1, -1]
    assert outcomes.totals(False).table.tolist() == [[1, 0, 0], [4, 2, 2]]


def whole(f):
    return f(2)


def mixed(f):
    n = f(2)
    return [n > 0, n / 2, math.inf, math.nan, np.float32(n), np.int8(3), n][n % 7]


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("fitness", [whole, mixed])
def test_plain_numbers_from_a_fitness_stay_in_arrays(fitness, rng):
    scores = checked(stgp.Problem(INTEGERS, fitness=fitness), drawn(INTEGERS, rng, 200), "native")
    assert type(scores) is ScoreArrays
    assert {id(NO_SCORE), id(HALTED)} <= set(map(id, list(scores)))
    assert int in {type(score.value) for score in scores}


@pytest.mark.parametrize(
    "fitness",
    [
        lambda f: f(2) + 2**53,
        lambda f: f(2) * 2**62 % 1000,
        lambda f: (f(2), 1.5) if f(2) % 2 else f(2),
        lambda f: stgp.Score(f(2), cases=[f(1), f(3)]),
        lambda f: stgp.Score(f(2), descriptors=(f(1), 0.5)),
    ],
    ids=["large", "handed back", "tuple", "cases", "descriptors"],
)
def test_other_results_of_a_fitness_keep_their_order_and_value(fitness, rng):
    checked(stgp.Problem(INTEGERS, fitness=fitness), drawn(INTEGERS, rng), "native")


@pytest.mark.parametrize("cache", [False, True])
def test_a_search_reports_an_integer_fitness_as_an_integer(cache):
    problem = stgp.Problem(INTEGERS, fitness=lambda f: abs(f(2) - 1000) or 0.0, cache=cache)
    native, python = (
        stgp.evolve(problem, seed=1, population=40, generations=3, interpreter=name)
        for name in ("native", "python")
    )
    assert type(native.best.score.value) is int
    assert repr([r.leader for r in native.history]) == repr([r.leader for r in python.history])


def test_a_plain_number_is_refused_where_there_are_several_directions():
    problem = stgp.Problem(INTEGERS, fitness=whole, maximize=(True, False))
    with pytest.raises(stgp.StgpError, match="2 directions"):
        problem.score("n", interpreter="native")


@pytest.mark.parametrize(
    "summary",
    [
        lambda errors, steps, size: errors.sum() + size,
        lambda errors, steps, size: int(steps.sum()),
        lambda errors, steps, size: (float(errors.max()), size),
    ],
    ids=["float", "integer", "tuple"],
)
def test_a_summary_is_given_each_programs_own_row(summary, rng):
    def run(program, state):
        state[0] = program(state[0])

    problem = stgp.Problem.from_states(
        INTEGERS, [[0], [2]], error=lambda state: abs(state[0]), run=run, score=summary
    )
    checked(problem, drawn(INTEGERS, rng), "native")
    assert problem.score("add(n, n)").value == summary(np.array([0.0, 4.0]), np.array([3, 3]), 3)


def gate_of(table):
    count = len(table).bit_length() - 1

    def look_up(*bits):
        row = 0
        for bit in bits:
            row = 2 * row + bit
        return table[row]

    functions = {
        1: lambda a: look_up(a),
        4: lambda a, b, c, d: look_up(a, b, c, d),
        5: lambda a, b, c, d, e: look_up(a, b, c, d, e),
        8: lambda a, b, c, d, e, f, g, h: look_up(a, b, c, d, e, f, g, h),
    }
    return primitive(functions[count], name=f"g{count}", args=[bool] * count, result=bool)


def nothing() -> bool: ...


def of_seven(a: bool, b: bool, c: bool, d: bool, e: bool, f: bool, g: bool) -> bool: ...


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("keep_cases", [False, True])
@pytest.mark.parametrize(
    ("error", "step_limit", "has_bits"),
    [
        (None, 10**6, True),
        (None, 30, False),
        (lambda got, want: got or want, 10**6, True),
        (lambda got, want: 0.25 * got + want, 10**6, False),
    ],
    ids=["mismatch", "halting", "other bits", "fractions"],
)
def test_gates_and_functions_of_any_arity_run_on_bits(error, step_limit, has_bits, keep_cases, rng):
    gates = [gate_of(tuple((rng.random(1 << n) < 0.5).tolist())) for n in (1, 4, 5, 8)]
    members = [*gates, library.nand, library.if_, COIN]
    params, own = dict.fromkeys("pqrs", bool), [nothing, of_seven]
    primitives = set_of(members, params, bool, functions=own, step_limit=step_limit)
    rows = list(itertools.product([False, True], repeat=4))[1:]
    problem = stgp.Problem.from_examples(primitives, [(r, sum(r) > 1) for r in rows], error=error)
    assert "one bit" in problem.measure.evaluator("auto").route.reason
    scores = checked(problem, drawn(primitives, rng, 30, max_size=70), "auto", keep_cases)
    assert scores.bit_count == (15 if has_bits and keep_cases else 0)


@pytest.mark.usefixtures("_either_way")
def test_bits_take_many_blocks_and_trees_of_any_size(rng):
    primitives = set_of(library.GATES, dict.fromkeys("pqr", bool), bool)
    rows = (rng.random((2 * 2048 + 70, 4)) < 0.5).tolist()
    examples = [(row[:3], row[3]) for row in rows]
    problem = stgp.Problem.from_examples(primitives, examples, approximate=True)
    large = "p"
    for name in "qrpqrpqrpq":
        large = f"nand(and_({large}, {name}), {large})"
    programs = [*drawn(primitives, rng, 4), primitives.parse(large), *drawn(primitives, rng, 4)]
    evaluator = problem.measure.evaluator("auto")
    (scores,) = evaluator.batches(programs, Conditions())
    for expr, score in zip(programs, scores, strict=True):
        program = primitives.compile(expr, interpreter="reference")
        outputs = {row: program(*row) for row in itertools.product([False, True], repeat=3)}
        wrong = [outputs[tuple(args)] != expected for args, expected in examples]
        assert (score.value, score.cases.tolist()) == (sum(wrong), wrong)
    assert not (scores.cases[:, -1] >> 6).any()


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("keep_cases", [False, True])
@pytest.mark.parametrize("rows", [64, 256, 603])
def test_columns_total_their_errors_exactly_as_the_reference_does(rows, keep_cases, rng):
    xs = [1e200, *rng.uniform(0, 3, rows - 1).tolist()]
    problem = stgp.Problem.from_examples(
        FLOATS, [(x, x / 3) for x in xs], error=lambda got, want: got - want
    )
    scores = checked(problem, drawn(FLOATS, rng, 40, 3), "columns", keep_cases)
    assert {0, 1, rows} <= {score.invalid for score in scores}


def line(f):
    return abs(f(2.0) - 7)


def problems():
    arithmetic = set_of([*library.ARITHMETIC, ephemeral(float, low=0, high=1)], {"x": float}, float)
    examples = [(float(x), x / 7) for x in range(70)]
    return [
        (stgp.Problem(arithmetic, fitness=line), "native"),
        (stgp.Problem.from_examples(arithmetic, examples[:5]), "native"),
        (stgp.Problem.from_examples(arithmetic, examples), "columns"),
        (boolean.build_parity(3, adfs=True), "columns"),
    ]


def test_fast_evaluators_make_no_expr_and_bound_their_batches(monkeypatch, rng):
    for module in case_evaluator, function_evaluator:
        monkeypatch.setattr(module, "MAX_PROGRAMS", 25)
    for problem, name in problems():
        programs = drawn(problem.primitives, rng)
        wanted = list(problem.measure.evaluator("reference").scores(programs, Conditions()))
        evaluator = problem.measure.evaluator(name)
        snapshot = evaluator.snapshot()
        with monkeypatch.context() as patch:
            patch.setattr(forest, "decoded", None)
            batches = list(evaluator.batches(programs, Conditions()))
        assert [(type(b), len(b)) for b in batches] == [(ScoreArrays, n) for n in (25, 25, 10)]
        assert list(join_scores(batches)) == wanted
        assert snapshot is not None
        assert evaluator.snapshot() is snapshot
        assert problem.measure.evaluator("python").snapshot() is None


@pytest.mark.parametrize("holder", [list, np.array])
@pytest.mark.parametrize("route", ["fitness", "native", "columns", "bits"])
def test_a_snapshot_ends_when_a_global_changes(route, holder):
    weights = holder([1.0])
    primitives = FLOATS if route != "bits" else set_of([library.not_], {"x": bool}, bool)
    if route == "fitness":
        problem = stgp.Problem(primitives, fitness=lambda f: float(weights[0]))
    else:
        example = (True, True) if route == "bits" else (1.0, 1.0)
        problem = stgp.Problem.from_examples(
            primitives, [example], error=lambda got, want: float(weights[0])
        )
    evaluator = problem.measure.evaluator("columns" if route in ("columns", "bits") else "native")
    snapshots = []
    for weights[0] in 1.0, 5.0:
        assert not snapshots or evaluator.snapshot() is not snapshots[0]
        assert next(evaluator.scores(parsed(primitives, "x"), Conditions())).value == weights[0]
        snapshots.append(evaluator.snapshot())
    assert None not in snapshots
    assert snapshots[0] is not snapshots[1]


def test_there_is_no_snapshot_once_python_has_had_a_part():
    problem = stgp.Problem(INTEGERS, fitness=lambda f: f(2) * 2**62 % 7)
    evaluator = problem.measure.evaluator("native")
    for text, has_snapshot in ("1", True), ("n", False), ("1", False):
        list(evaluator.scores(parsed(INTEGERS, text), Conditions()))
        assert (evaluator.snapshot() is not None) == has_snapshot


def test_a_builtin_that_comes_to_be_hidden_is_noticed(monkeypatch):
    evaluator = stgp.Problem(FLOATS, fitness=line).measure.evaluator("native")
    assert evaluator.snapshot() is evaluator.snapshot() is not None
    monkeypatch.setitem(globals(), "abs", math.floor)
    assert evaluator.snapshot() is None
    assert next(evaluator.scores(parsed(FLOATS, "x"), Conditions())).value == -5


def test_a_refusal_to_compile_is_remembered_until_a_global_changes(monkeypatch):
    monkeypatch.setattr(routing, "WORTH_COMPILING", 0)
    helper, attempts, build = random.SystemRandom, [], CaseKernel.__init__
    monkeypatch.setattr(CaseKernel, "__init__", lambda *args: attempts.append(1) or build(*args))
    problem = stgp.Problem.from_examples(
        FLOATS, [(1.0, 1.0)], error=lambda got, want: float(bool(helper(1)))
    )

    def route():
        evaluator = problem.measure.evaluator("auto")
        assert next(evaluator.scores(parsed(FLOATS, "x"), Conditions())).value == 1
        return evaluator.route

    first, second = route(), route()
    assert (second.name, second.reason, len(attempts)) == ("python", first.reason, 1)
    helper = abs
    assert (route().name, len(attempts)) == ("native", 2)


def with_cases(program):
    return stgp.Score(program(1.0), [program(2.0), 3, True], objectives=(program(0.5), 2))


def with_an_array(program):
    errors = np.array([program(1.0), program(-1.0)], np.float32)
    return stgp.Score(errors.sum(), errors, descriptors=[np.int64(program.expr.size), errors[0]])


def with_a_large_integer(program):
    return program.expr.size, 2**53 - 3 + program.expr.size, program(0.0)


def of_many_shapes(program):
    size = program.expr.size
    if size % 3 == 0:
        return stgp.Score((1.5,), np.ones((2, 2)), invalid=size % 2)
    return stgp.Score(size, [math.inf] * (size % 5)) if size % 3 == 1 else -0.0


@pytest.mark.parametrize(
    "fitness", [with_cases, with_an_array, with_a_large_integer, of_many_shapes]
)
def test_native_tuples_and_scores_are_pythons(fitness, rng):
    exprs = [op.Grow(3)(op.Space.of(NUMBERS), rng) for _ in range(60)]
    measure = stgp.Problem(NUMBERS, fitness=fitness).measure
    native = measure.evaluator("native")
    wanted = list(measure.evaluator("python").scores(exprs, Conditions()))
    for _ in range(2):  # The first batch shows how wide a row must be.
        got = list(native.scores(exprs, Conditions()))
        assert (got, repr(got)) == (wanted, repr(wanted))
    assert not native.route.handed_back
