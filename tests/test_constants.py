import math

import attrs
import numpy as np
import pytest

import stgp
from stgp import Problem, library, primitive
from stgp.compiler.routines import running_natively
from stgp.constants import Box, Dataset, SumRegression, nelder_mead
from stgp.constants.elimination import sweep
from stgp.operators import PointMutation, pareto_front
from tests.samples import NUMBERS, POINTS, curve_problem, formula, noisy_fitness, set_of, story

XS = np.random.default_rng(0).uniform(-3, 3, 50).tolist()


@primitive
def add(a: float, b: float) -> float:
    return a + b


@primitive
def sub(a: float, b: float) -> float:
    return a - b


@primitive
def mul(a: float, b: float) -> float:
    return a * b


@primitive(raises=ValueError)
def sin(a: float) -> float:
    return math.sin(a)


@primitive(name="sin", raises=ValueError)
def slow_sin(a: float) -> float:
    return eval("math.sin(a)")


def waves(sine=sin, low=-5, high=5):
    constants = stgp.ephemeral(float, low=low, high=high)
    return stgp.PrimitiveSet([add, sub, mul, sine, constants], signature=formula)


WAVES = waves()
START = "add(mul(2.0, sin(mul(1.2, x))), 0.1)"


def wave(x):
    return 2.718 * math.sin(1.37 * x) - 0.414


def wave_problem(primitives=WAVES, **options):
    return Problem.from_examples(primitives, [(x, wave(x)) for x in XS], **options)


def constants_of(expr):
    return [node.value for node in expr.nodes if isinstance(node, stgp.Constant)]


def fitted(problem, program=START, **settings):
    settings = {"generations": 0, "optimize_constants": True, **settings}
    return stgp.evolve(problem, seed=1, population=1, initial=[program], **settings)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_wave_is_recovered_by_default(seed):
    result = stgp.evolve(wave_problem(), seed=seed)
    assert (result.solved, result.stopped) == (True, "target")
    for x in -2.5, 0.1, 2.9:
        assert result.best.program(x) == pytest.approx(wave(x), abs=1e-9)


@pytest.mark.parametrize("sine", [sin, slow_sin])
def test_least_squares_finds_the_constants_whether_or_not_the_set_compiles(sine):
    result = fitted(wave_problem(waves(sine)))
    assert constants_of(result.best.expr) == pytest.approx([2.718, 1.37, -0.414], abs=1e-10)
    assert 10 < result.evaluations < 50


def test_constants_stay_in_their_range_and_steps_stay_put():
    best = fitted(wave_problem(waves(low=0, high=2.5))).best
    assert constants_of(best.expr) == [2.5, pytest.approx(1.37, abs=0.05), 0]
    grid = set_of(
        [add, mul, sin, stgp.ephemeral(float, low=-5, high=5, step=0.1)], {"x": float}, float
    )
    result = fitted(wave_problem(grid))
    assert (str(result.best.expr), result.evaluations) == (START, 1)


def test_a_fit_that_scores_worse_is_dropped():
    examples = [(float(n), 1.0) for n in range(9)] + [(9.0, 11.0)]
    assert str(fitted(Problem.from_examples(WAVES, examples), "1.0").best.expr) == "1.0"
    squared = Problem.from_examples(WAVES, examples, error=lambda a, b: (a - b) * (a - b))
    assert constants_of(fitted(squared, "1.0").best.expr) == [pytest.approx(2, abs=0.01)]


@attrs.define
class Gauge:
    reading: float
    wanted: float


def read(program, gauge):
    gauge.reading = program(gauge.reading)


@pytest.mark.parametrize(
    "problem",
    [
        Problem(WAVES, fitness=lambda f: max(abs(f(x) - 1.7 * x + 0.6) for x in POINTS)),
        Problem(
            WAVES, fitness=lambda f: (-abs(f(1.0) - 1.1) - abs(f(0.0) + 0.6), 0), maximize=True
        ),
        Problem(
            WAVES,
            fitness=lambda f, *, rng: sum(
                (f(x) - 1.7 * x + 0.6) ** 2 for x in rng.random(9).tolist()
            ),
        ),
        Problem.from_states(
            WAVES,
            [Gauge(x, 1.7 * x - 0.6) for x in POINTS],
            run=read,
            error=lambda g: abs(g.reading - g.wanted),
        ),
    ],
    ids=["minimax", "maximised tuple", "noisy", "states"],
)
def test_any_fitness_is_fitted_without_derivatives(problem):
    result = fitted(
        problem, "add(mul(1.0, x), 0.5)", generations=12, crossover_rate=0, mutation_rate=0
    )
    assert constants_of(result.best.expr) == pytest.approx([1.7, -0.6], abs=1e-3)


def test_the_constants_of_several_trees_are_fitted_together():
    def fitness(first, second):
        return (first(1.0) + second(1.0) - 1) ** 2 + (first(1.0) - second(1.0) - 2) ** 2

    problem = Problem.from_sets((WAVES, NUMBERS), fitness=fitness)
    result = fitted(
        problem, ("mul(0.5, x)", "0.5"), generations=12, crossover_rate=0, mutation_rate=0
    )
    assert constants_of(result.best.expr) == pytest.approx([1.5, -0.5], abs=1e-3)


def test_it_is_off_when_asked_and_by_default_under_noise():
    off = stgp.evolve(
        curve_problem(), seed=1, population=30, generations=4, optimize_constants=False
    )
    assert off.evaluations == 150
    noisy, settings = (
        Problem(NUMBERS, fitness=noisy_fitness),
        {"seed": 1, "population": 30, "generations": 5},
    )
    assert story(stgp.evolve(noisy, **settings)) == story(
        stgp.evolve(noisy, optimize_constants=False, **settings)
    )
    with pytest.raises(stgp.StgpError, match="True, False or None, but it is 1"):
        stgp.evolve(noisy, optimize_constants=1)


@pytest.mark.parametrize("budget", [40, 55, 300])
def test_its_calls_are_evaluations_within_the_budget(budget):
    calls = []

    def fitness(program, *, rng):
        calls.append(1)
        return abs(program(1.0) - math.pi)

    settings = {"seed": 1, "population": 40, "optimize_constants": True}
    assert stgp.evolve(curve_problem(), evaluations=budget, **settings).evaluations <= budget
    result = stgp.evolve(Problem(NUMBERS, fitness=fitness), evaluations=budget + 600, **settings)
    assert len(calls) <= result.evaluations <= budget + 600


@pytest.mark.parametrize(
    "make",
    [
        curve_problem,
        lambda: curve_problem(linear_scaling=True),
        lambda: Problem(NUMBERS, fitness=noisy_fitness),
    ],
    ids=["examples", "scaled", "noisy"],
)
def test_one_seed_gives_one_run(make, tmp_path):
    problem, settings = make(), {"seed": 3, "population": 40, "optimize_constants": True}
    whole = stgp.evolve(problem, generations=8, interpreter="python", **settings)
    others = [{"interpreter": "native"}, {"interpreter": "python", "timeout": 60}]
    for other in others:
        assert story(stgp.evolve(problem, generations=8, **settings, **other)) == story(whole)
    stgp.evolve(problem, generations=3, out=tmp_path / "run", **settings)
    assert story(stgp.resume(tmp_path / "run", problem, generations=8)) == story(whole)


def test_your_own_mutation_is_the_only_one():
    settings = {
        "population": 30,
        "generations": 6,
        "crossover_rate": 0,
        "mutation": PointMutation(),
    }
    steps = stgp.generations(wave_problem(), seed=1, initial=["mul(2.0, sin(x))"] * 30, **settings)
    assert {size for step in steps for size in step.population.sizes} == {4}


def test_improve_takes_a_function_on_trees():
    seen = []

    def improve(children, parents, rng):
        seen.append(parents and len(parents))
        return [WAVES.parse("x"), *children[1:]]

    problem = Problem.from_examples(WAVES, [(x, x) for x in XS], target=None)
    result = stgp.evolve(problem, seed=1, population=5, generations=1, improve=improve)
    assert (str(result.best.expr), seen) == ("x", [None, 5])
    with pytest.raises(stgp.StgpError, match="a list of 5 programs"):
        stgp.evolve(problem, population=5, improve=lambda children, parents, rng: [])
    with pytest.raises(stgp.StgpError, match="`improve` made has size 8"):
        stgp.evolve(problem, max_size=7, improve=lambda c, p, rng: [WAVES.parse(START)] * len(c))


def test_a_fitness_of_batches():
    problem = Problem.from_batches(
        WAVES, fitness=lambda exprs: [abs(e.size - 7) for e in exprs], target=0
    )
    assert stgp.evolve(problem, seed=1, population=30).best.expr.size == 7
    with pytest.raises(stgp.StgpError, match="a score for each of 1 trees"):
        Problem.from_batches(WAVES, fitness=lambda exprs: []).score("x")


def test_the_sweep_inverts_in_python_as_in_machine_code(rng):
    factors = rng.normal(size=(3, 5, 9))
    matrices, found = factors @ factors.transpose(0, 2, 1), []
    for is_native in False, True:
        with running_natively(is_native):
            found.append(sweep(matrices, np.array([5, 2, 0])))
    np.testing.assert_array_equal(*found)
    assert found[0][0] == pytest.approx(-np.linalg.inv(matrices[0]))
    assert found[0][1, :2, 2:] == pytest.approx(
        np.linalg.solve(matrices[1, :2, :2], matrices[1, :2, 2:])
    )
    np.testing.assert_array_equal(found[0][2], matrices[2])


def test_nelder_mead_takes_rows_of_different_lengths():
    def costs(rows, values):
        a, b = values.T
        return np.where(rows == 0, (1 - a) ** 2 + 10 * (b - a * a) ** 2, (a - 5) ** 2)

    high = np.array([[2.0, 2.0], [2.0, 0.0]])
    best, _ = nelder_mead(costs, Box(np.zeros((2, 2)), -high, high), np.full((2, 2), 0.3), 100)
    assert best == pytest.approx(np.array([[1, 1], [2, 0]]), abs=1e-4)


@pytest.mark.parametrize("sine", [sin, slow_sin])
def test_sums_of_terms_and_single_formulas(sine):
    primitives, target = waves(sine), [wave(x) + 0.5 * x for x in XS]
    dataset = Dataset(primitives, {"x": XS}, workers=1)
    terms = list(map(primitives.parse, ["x", "sin(mul(1.2, x))"]))
    line, both = SumRegression(dataset, target).fit([terms[:1], terms], steps=10)
    assert [*line.coefficients, line.intercept] == pytest.approx(np.polyfit(XS, target, 1))
    assert constants_of(both.terms[1]) == [pytest.approx(1.37)]
    assert [*both.coefficients, both.intercept] == pytest.approx([0.5, 2.718, -0.414], abs=1e-5)
    found = dataset.fit(primitives.parse(START), list(map(wave, XS)), positions=[2, 5])
    assert constants_of(found) == [pytest.approx(2.7, abs=0.2), pytest.approx(1.37, abs=0.1), 0.1]
    with pytest.raises(stgp.StgpError, match="target must be 50 finite numbers"):
        dataset.fit(found, [1.0])
    with pytest.raises(stgp.StgpError, match="no column for the variable 'x'"):
        Dataset(primitives, {"y": XS})


def test_a_pareto_front():
    assert pareto_front([(3, 1), (1, 5), (3, 2), (1, 5), (2, 2)]).tolist() == [0, 1, 4]
    assert pareto_front([]).tolist() == []


def line_problem(primitives, **options):
    examples = [(x, 300 * x * x - 70) for x in XS + XS]
    return Problem.from_examples(primitives, examples, linear_scaling=True, **options)


@pytest.mark.parametrize("interpreter", ["python", "native", "columns"])
def test_linear_scaling_is_in_every_form_of_a_solution(interpreter, tmp_path):
    problem = line_problem(
        set_of([library.add, library.mul, stgp.constant(1.0)], {"x": float}, float)
    )
    result = stgp.evolve(
        problem, seed=1, population=50, interpreter=interpreter, out=tmp_path / "run"
    )
    best, scope = result.best, {}
    exec(problem.primitives.to_python(best.expr), scope)
    problem.primitives.save(best.expr, tmp_path / "best.json")
    loaded = problem.primitives.compile(problem.primitives.load(tmp_path / "best.json"))
    assert [f(2.0) for f in (best.program, scope["f"], loaded)] == pytest.approx([1130] * 3)
    assert result.solved
    assert best.score == problem.score(best.expr) == problem.score("mul(x, x)")
    assert str(best.expr) in (tmp_path / "run" / "best.json").read_text()
    assert constants_of(problem.program("mul(x, x)")) == pytest.approx([300, -70])


def test_operators_and_limits_see_programs_without_their_scaling():
    def helper(a: float) -> float:
        raise NotImplementedError

    members = [
        add,
        mul,
        stgp.constant(1.0),
        stgp.ephemeral(list[float], lambda rng: [rng.random()]),
        library.head,
    ]
    for options in {"root": add}, {"functions": [helper]}:
        primitives = set_of(members, {"x": float}, float, **options)
        problem = line_problem(primitives, target=None)
        for step in stgp.generations(problem, seed=1, population=40, generations=4, max_size=15):
            for expr in step.population.exprs:
                body = problem.scaling.body_of(expr)
                stgp.operators.Space.of(primitives, max_size=15).check(body, "A body")
                assert problem.program(body) == expr


def test_a_scaled_program_can_start_a_run_and_have_its_inner_constants_fitted():
    problem = wave_problem(waves(low=1, high=2), linear_scaling=True)
    best = fitted(problem, problem.program("sin(mul(1.2, x))")).best
    assert constants_of(best.expr) == pytest.approx([1.37, 2.718, -0.414], abs=1e-10)


def test_the_command_prints_and_resumes_scaled_programs(cli, tmp_path):
    (path := tmp_path / "scaled.py").write_text(
        "from tests.samples import curve_problem\nproblem = curve_problem(linear_scaling=True)\n"
    )
    flags = "--seed", 1, "--population", 20, "--generations", 2, "--out", tmp_path / "run"
    ran = cli("run", path, *flags, "--set", "optimize_constants=false", "--json").json
    assert (ran["program"].split("(")[0], ran["evaluations"]) == ("linear_scaling", 60)
    assert cli("resume", tmp_path / "run", "--json").json["program"] == ran["program"]
    assert cli("report", tmp_path / "run").status == 0
    assert cli("eval", path, "x", "--json").json["program"].startswith("linear_scaling(x, 1.")


def test_linear_scaling_needs_floats():
    integers = set_of([library.add], {"n": int}, int)
    with pytest.raises(stgp.StgpError, match="programs that give float, not int"):
        Problem.from_examples(integers, [(1, 2)], linear_scaling=True)
    with pytest.raises(stgp.StgpError, match="a finite number as the result"):
        Problem.from_examples(WAVES, [(1.0, "a")], error=lambda a, b: a, linear_scaling=True)
