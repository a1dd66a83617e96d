import itertools
import math
import os
import random
import subprocess
import sys
import textwrap

import attrs
import numpy as np
import pytest

import stgp
from stgp import Score, library, primitive
from stgp import operators as op
from stgp.engine.run import Run
from stgp.engine.settings import SearchOptions, Settings
from stgp.evaluation import cache
from stgp.evaluation.distances import distance, edit_distance
from tests.samples import (
    NUMBERS,
    POINTS,
    TANKS,
    curve_problem,
    noisy_fitness,
    set_of,
    story,
    tank_problem,
)

SMALL = {"population": 40, "seed": 1, "max_size": 30}


def test_the_tank_is_solved():
    result = stgp.evolve(tank_problem(), seed=1)
    assert (str(result.best.expr), result.best.score.value) == ("repeat(pour, full)", 0)
    assert (result.stopped, result.solved) == ("target", True)


def test_the_typed_keywords_are_the_settings():
    assert list(SearchOptions.__annotations__) == list(attrs.fields_dict(Settings))


@pytest.mark.parametrize(
    ("settings", "stopped", "generations"),
    [
        ({"generations": 3}, "generations", 4),
        ({"evaluations": 130}, "evaluations", 3),
        ({"stop": lambda generation: generation.number == 2}, "stop", 3),
        ({"seconds": 1e-9}, "seconds", 1),
    ],
)
def test_stopping(settings, stopped, generations):
    result = stgp.evolve(curve_problem(), optimize_constants=False, **SMALL, **settings)
    assert (result.stopped, len(result.history)) == (stopped, generations)
    assert result.evaluations == 40 * generations or stopped == "seconds"


def test_patience_and_restarts():
    flat = stgp.Problem(NUMBERS, fitness=lambda program: 1, target=0)
    assert len(stgp.evolve(flat, **SMALL, patience=4).history) == 5
    run = stgp.generations(flat, **SMALL, generations=30, restart=3)
    assert len({generation.progress.attempt.began_in for generation in run}) > 2


def test_generations_is_the_same_run_and_the_best_never_worsens():
    steps = list(stgp.generations(curve_problem(), **SMALL, generations=15, restart=None))
    result = stgp.evolve(curve_problem(), **SMALL, generations=15, restart=None)
    assert [step.record for step in steps] == list(result.history)
    assert steps[-1].best == result.best
    assert all(b.leader <= a.leader for a, b in itertools.pairwise(result.history))


def test_reported_programs_score_as_reported():
    problem = curve_problem()
    result = stgp.evolve(problem, **SMALL, generations=10, case_rate=0.3)
    for solution in [*result.top(10), *result.front]:
        assert problem.score(str(solution.expr)) == solution.score
    points = [(s.score.value, s.expr.size) for s in result.front]
    assert len(points) > 1
    assert all(a[0] < b[0] and a[1] > b[1] for a, b in itertools.pairwise(points))


def test_an_unseeded_run_reports_its_seed_and_no_global_state_is_touched():
    before = random.getstate(), np.random.get_state()[1].tolist()
    first = stgp.evolve(curve_problem(), population=30, generations=3)
    assert story(first) == story(
        stgp.evolve(curve_problem(), population=30, generations=3, seed=first.seed)
    )
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


CLASSES = """
    import stgp
    {}
    @stgp.primitive
    def ab(a: A | C) -> B: return B()
    @stgp.primitive
    def bc(b: B | A, other: B | C) -> C: return C()
    @stgp.primitive
    def ca(c: C | B) -> A: return A()
    def f(a: A) -> A | B | C: ...
    primitives = stgp.PrimitiveSet([ab, bc, ca, stgp.library.if_, stgp.library.equal], signature=f)
    problem = stgp.Problem(primitives, fitness=lambda p: sum(map(ord, str(p.expr))) % 101)
    for generation in stgp.generations(problem, seed=5, population=30, generations=4):
        print(*generation.population.exprs)
"""


def test_one_seed_gives_one_history_under_any_hash_seed():
    outputs = set()
    for seed, order in enumerate(["ABC", "CBA"]):
        source = textwrap.dedent(CLASSES).format("\n".join(f"class {name}: ..." for name in order))
        env = {**os.environ, "PYTHONHASHSEED": str(seed)}
        outputs.add(
            subprocess.run(
                [sys.executable, "-c", source], env=env, capture_output=True, check=True
            ).stdout
        )
    assert len(outputs) == 1


def test_equal_programs_are_scored_once_unless_the_fitness_is_noisy():
    def counting(noise):
        calls = []
        problem = stgp.Problem(
            TANKS, fitness=lambda p: calls.append(p.expr) or p.expr.size + noise()
        )
        return stgp.evolve(problem, **SMALL, generations=10), calls

    steady, calls = counting(lambda: 0)
    assert not steady.is_noisy
    assert len(calls) <= len(set(calls)) + 9 + 3 * len(steady.history) < steady.evaluations
    assert counting(random.Random(0).random)[0].is_noisy


def test_rivals_get_the_same_random_numbers():
    drawn = []
    problem = stgp.Problem(NUMBERS, fitness=lambda program, *, rng: drawn.append(rng.random()) or 0)
    run = stgp.generations(problem, **SMALL)
    firsts = []
    for _ in range(2):
        drawn.clear()
        next(run)
        firsts.append(drawn[10])  # The best so far is tried again first.
        assert len(set(drawn[10:20])) == 1
    assert firsts[0] != firsts[1]
    noisy = stgp.Problem(NUMBERS, fitness=noisy_fitness)
    assert story(stgp.evolve(noisy, **SMALL, generations=3)) == story(
        stgp.evolve(noisy, **SMALL, generations=3)
    )


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "_MAX_BYTES", 100_000)
    search = Run(curve_problem(), Settings(**SMALL, generations=200))
    held = [search.scorer._cache.stored for _ in search]
    assert max(held[100:]) < 1.3 * max(held[:100]) < 600


def test_counterexamples_join_the_cases():
    primitives = set_of([library.add, library.mul], {"n": int}, int)

    def wrong(program):
        return [(n, n * n + n) for n in range(9) if program(n) != n * n + n][:1]

    problem = stgp.Problem.from_examples(primitives, [(0, 0)], counterexamples=wrong)
    result = stgp.evolve(problem, **SMALL)
    assert (result.solved, result.best.program(20)) == (True, 420)
    assert len(result.best.score.cases) > 1


def test_tuples_objectives_and_maximising():
    def fitness(program):
        value = abs(program(1.0) - 3)
        return Score((-round(value), -program.expr.depth), objectives=(-value, program.expr.size))

    result = stgp.evolve(
        stgp.Problem(NUMBERS, fitness=fitness, maximize=True),
        **SMALL,
        generations=8,
        selection=op.Nsga2(),
    )
    assert result.best.score.value[0] == 0
    points = sorted(s.score.objectives for s in result.front)
    assert all(a[1] > b[1] for a, b in itertools.pairwise(points))


def test_invalid_cases_rank_last_and_an_invalid_population_is_reported():
    primitives = set_of([library.plain_div, library.sub], {"x": float}, float)
    problem = stgp.Problem.from_examples(primitives, [(0.0, 5.0), (2.0, 1.0)])
    assert problem.score("plain_div(x, x)") == Score(0.0, [math.inf, 0], invalid=1)
    assert stgp.evolve(problem, **SMALL, generations=3).best.score.invalid == 0
    with pytest.warns(RuntimeWarning, match="No program was valid"):
        stgp.evolve(stgp.Problem(NUMBERS, fitness=lambda p: math.nan), **SMALL, generations=2)


@pytest.mark.parametrize("interpreter", ["python", "native"])
def test_a_bug_stops_the_run_with_the_program_the_case_and_the_best(interpreter):
    @primitive(probe=False)
    def brittle(n: int) -> int:
        if n > 40:
            raise KeyError
        return n + 1

    problem = stgp.Problem.from_examples(set_of([brittle], {"n": int}, int), [(30, 99)])
    with pytest.raises(
        stgp.EvaluationError, match=r"(?s)KeyError.*program: brittle.*case: 30"
    ) as caught:
        stgp.evolve(problem, **SMALL, interpreter=interpreter)
    assert isinstance(caught.value.__cause__, KeyError)
    assert caught.value.result.best.score.value < 69


def test_ctrl_c_gives_the_best_so_far():
    calls = itertools.count()

    def fitness(program):
        if next(calls) == 100:
            raise KeyboardInterrupt
        return abs(program(2.0))

    result = stgp.evolve(stgp.Problem(NUMBERS, fitness=fitness), **SMALL)
    assert result.stopped == "interrupted"
    assert result.best.score.value == result.history[-1].best


def test_starting_programs():
    problem = stgp.Problem.from_examples(NUMBERS, [(x, x * 1.2345) for x in POINTS])
    assert stgp.evolve(problem, initial=["mul(x, 1.2345)"], **SMALL).best.generation == 0
    with pytest.raises(
        stgp.TypeMismatchError, match="must be bool, but pour is None, at column 14"
    ):
        stgp.evolve(tank_problem(), initial=["repeat(pour, pour)"])
    with pytest.raises(stgp.StgpError, match="Initial program 1 has size 3, but max_size is 2"):
        stgp.evolve(problem, initial=["add(x, x)"], max_size=2)


def test_a_users_own_operators_plug_in():
    def squared(expr, space, rng):
        return child if (child := library.mul(expr, expr)) in space else expr

    result = stgp.evolve(
        stgp.Problem.from_examples(NUMBERS, [(2.0, 256.0)]),
        generation=lambda space, rng: NUMBERS.variable("x"),
        selection=lambda population, count, rng: population.order[:1].repeat(count),
        mutation=squared,
        mutation_rate=1,
        **SMALL,
    )
    assert (result.best.score.value, result.best.generation) == (0, 3)
    with pytest.raises(stgp.StgpError, match="an operator made has size"):
        stgp.evolve(curve_problem(), mutation=lambda e, *_: library.mul(e, e), **SMALL)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"polish": None}, "polish must be an integer"),
        ({"population": 0}, "population must be an integer from 1"),
        ({"mutation_rate": 1.5}, "mutation_rate must be a probability"),
        ({"mutation_rate": 0.6, "crossover_rate": 0.6}, "add up to 1.2"),
        ({"populaton": 5}, "Did you mean 'population'"),
        ({"selection": op.Tournament}, r"write Tournament\(\)"),
        ({"interpreter": "jit"}, "Choose from"),
        ({"max_depth": 1000}, "from 0 to 128"),
        ({"executor": 3}, "executor must be"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(stgp.StgpError, match=message):
        stgp.evolve(curve_problem(), **settings)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([], "no examples"),
        ([("a", 1.0)], "x of example 1 must be float"),
        ([(1, 2, 3)], "must be a pair"),
        ([(1, math.nan)], "NaN"),
    ],
)
def test_bad_examples(examples, message):
    with pytest.raises(stgp.StgpError, match=message):
        stgp.Problem.from_examples(NUMBERS, examples)


def test_default_errors(rng):
    def slow(a, b):
        row = list(range(len(b) + 1))
        for i, x in enumerate(a, 1):
            before, row = row, [i]
            for j, y in enumerate(b, 1):
                row.append(min(before[j] + 1, row[-1] + 1, before[j - 1] + (x != y)))
        return row[-1]

    for most in [9] * 300 + [200] * 30:
        a, b = ("".join(rng.choice(list("abc"), rng.integers(most))) for _ in range(2))
        assert edit_distance(a, b) == slow(a, b)
    assert distance([1, 5], [2, 3, 4]) == 1003
    assert distance(0.1 + 0.2, 0.3) == 0
