"""What a run reports is true, under noise, a fitness that changes, and the default step limit."""

import collections
import random

import pytest

import stgp
from stgp import constant, library
from stgp import operators as op
from tests.samples import NUMBERS, TANKS, Tank, full, miss, plan, pour, repeat, set_of, story

SMALL = {"population": 40, "seed": 1, "max_size": 30}
POLYNOMIALS = set_of([library.add, library.sub, library.mul], {"x": float}, float)


def assert_agrees(result):
    assert result.solved == result.problem.is_met(result.best.score) == (result.stopped == "target")
    assert result.top(3)[0] == result.best


@pytest.mark.parametrize("chance", [0.02, 0.1, 0.5])
def test_solved_stopped_and_the_score_agree_under_rare_noise(chance):
    for seed in range(12):
        draw = random.Random(seed).random

        def fitness(program, draw=draw):
            return abs(program(2.0) - 4) + (draw() < chance)

        problem = stgp.Problem(POLYNOMIALS, fitness=fitness, target=0)
        assert_agrees(stgp.evolve(problem, seed=seed, population=20, generations=2))


def test_they_agree_under_declared_noise_near_the_target():
    def fitness(program, *, rng):
        return abs(program(2.0) - 4) + rng.normal()

    problem = stgp.Problem(POLYNOMIALS, fitness=fitness, target=0)
    results = [stgp.evolve(problem, seed=seed, population=20, generations=1) for seed in range(12)]
    assert {result.solved for result in results} == {True, False}
    for result in results:
        assert_agrees(result)


def test_a_target_of_the_users_own_is_met_by_the_best():
    problem = stgp.Problem(
        POLYNOMIALS,
        fitness=lambda program: abs(program(2.0)),
        target=lambda score: score.value == 8,
    )
    result = stgp.evolve(problem, **SMALL)
    assert_agrees(result)
    assert abs(result.best.program(2.0)) == 8


@pytest.mark.parametrize(
    "settings",
    [{}, {"selection": op.Nsga2()}, {"islands": 2, "migration_interval": 2}, {"elites": 0}],
)
def test_the_best_follows_a_fitness_that_changes(settings):
    wanted = [2.0]
    problem = stgp.Problem(POLYNOMIALS, fitness=lambda program: abs(program(2.0) - wanted[0]))
    for generation in stgp.generations(problem, **SMALL, generations=10, **settings):
        assert generation.best.score == problem.score(generation.best.expr)
        scores = [problem.score(expr) for expr in generation.population.exprs]
        assert list(generation.population.scores) == scores
        wanted[0] += 7 * (generation.number >= 4)


def test_the_best_follows_an_error_that_changes_under_sampled_cases():
    shift = [0.0]
    examples = [(float(x), float(x)) for x in range(10)]
    problem = stgp.Problem.from_examples(
        POLYNOMIALS, examples, error=lambda got, want: abs(got - want * shift[0]), target=None
    )
    for generation in stgp.generations(problem, **SMALL, generations=6, case_rate=0.5):
        assert generation.best.score == problem.score(generation.best.expr)
        shift[0] = 3.0 * (generation.number >= 2)


def test_the_best_follows_a_noisy_fitness_that_changes():
    offset = [0]
    problem = stgp.Problem(NUMBERS, fitness=lambda program, *, rng: offset[0] + rng.random())
    for generation in stgp.generations(problem, **SMALL, generations=4):
        assert offset[0] < generation.best.score.value < offset[0] + 1
        offset[0] += 100


def test_a_win_does_not_outlast_a_change_made_by_stop():
    wanted = [2.0]

    def harder(generation):
        wanted[0] = 2.5

    problem = stgp.Problem(POLYNOMIALS, fitness=lambda p: abs(p(2.0) - wanted[0]), target=0)
    result = stgp.evolve(problem, **SMALL, generations=3, stop=harder)
    assert (result.solved, result.stopped, result.best.score.value) == (False, "generations", 0.5)


def test_a_result_keeps_its_score_when_the_data_changes_afterwards():
    wanted = [2.5]
    problem = stgp.Problem(POLYNOMIALS, fitness=lambda p: abs(p(2.0) - wanted[0]), target=0)
    result = stgp.evolve(problem, **SMALL, generations=1)
    wanted[0] = 2.0
    assert result.best.score.value == 0.5


@pytest.mark.parametrize("settings", [{}, {"selection": op.Nsga2()}, {"islands": 2}])
@pytest.mark.parametrize("start", [0, 150])
def test_noise_is_noticed_whenever_it_begins_and_its_calls_are_counted(start, settings):
    calls, draw = [], random.Random(0).random

    def fitness(program):
        calls.append(program)
        return abs(program(2.0) - 77.7) + draw() * (len(calls) > start)

    result = stgp.evolve(
        stgp.Problem(NUMBERS, fitness=fitness), **SMALL, **settings, generations=12
    )
    assert result.is_noisy
    assert result.best.score.value > 0
    assert result.evaluations >= len(calls)


def test_an_error_that_turns_noisy_is_noticed():
    scale, draw = [0], random.Random(0).random
    problem = stgp.Problem.from_examples(
        NUMBERS, [(1.0, 77.7)], error=lambda got, want: abs(got - want) + scale[0] * draw()
    )

    def disturb(generation):
        scale[0] = generation.number >= 2

    assert stgp.evolve(problem, **SMALL, generations=4, stop=disturb).is_noisy


def test_a_noisy_fitness_keeps_to_the_budget():
    calls = []
    problem = stgp.Problem(NUMBERS, fitness=lambda p, *, rng: calls.append(p) or rng.random())
    result = stgp.evolve(problem, **SMALL, evaluations=600)
    assert 400 < len(calls) <= result.evaluations <= 600  # Duplicates count, but are not called.


def test_a_fitness_that_remembers_is_not_cached():
    seen = collections.Counter()

    def novelty(program):
        seen[round(program(2.0))] += 1
        return seen[round(program(2.0))]

    assert stgp.evolve(stgp.Problem(POLYNOMIALS, fitness=novelty), **SMALL, generations=2).is_noisy


WHOLE = set_of([library.neg, library.max_], {"x": int}, int)


def wrong_inputs(program):
    return [x for x in range(-9, 9) if program(x) != abs(x)][:1]


def test_a_simplified_winner_has_no_counterexample():
    def fitness(program, *, counterexamples):
        return sum(abs(program(x) - abs(x)) for x in (1, 2, *counterexamples))

    problems = [
        stgp.Problem(WHOLE, fitness=fitness, counterexamples=wrong_inputs),
        stgp.Problem.from_examples(
            WHOLE, [(1, 1)], counterexamples=lambda p: [(x, abs(x)) for x in wrong_inputs(p)]
        ),
    ]
    for problem in problems:
        small = stgp.simplify(problem, "max(max(x, x), neg(neg(neg(x))))")
        assert (small.size, WHOLE.compile(small)(-5)) == (4, 5)


def tanks(*wanted, primitives=TANKS):
    return stgp.Problem.from_states(primitives, [Tank(0, n) for n in wanted], error=miss)


@pytest.mark.parametrize("interpreter", ["python", "native"])
@pytest.mark.parametrize("wanted", [600, 20_000])
def test_a_right_program_that_needs_many_steps_is_found_and_runs(wanted, interpreter):
    primitives = stgp.PrimitiveSet([pour, full, repeat, constant(False)], signature=plan)
    problem = tanks(1, 5, wanted, primitives=primitives)
    result = stgp.evolve(problem, seed=1, population=100, generations=5, interpreter=interpreter)
    assert_agrees(result)
    assert result.solved
    assert problem.score(result.best.expr) == result.best.score
    small, exported = stgp.simplify(problem, result.best.expr), {}
    assert str(small) == "repeat(pour, full)"
    exec(primitives.to_python(small), exported)
    for program in result.best.program, primitives.compile(small), exported["plan"]:
        program(tank := Tank(0, 3 * wanted))
        assert tank.level == 3 * wanted


def test_a_long_program_is_found_through_a_fitness_function_and_under_a_timeout():
    def fitness(program):
        program(tank := Tank(0, 3000))
        return miss(tank)

    problem = stgp.Problem(TANKS, fitness=fitness, target=0)
    assert stgp.evolve(problem, **SMALL, generations=2).solved
    assert stgp.evolve(problem, **SMALL, generations=2, timeout=60).solved


def test_a_program_over_long_lists_is_found():
    primitives = set_of(
        [library.sum_of, library.mul, library.add, library.length], {"xs": list[int]}, int
    )
    lists = [list(range(n, n + 1500)) for n in (1, 7)]
    examples = [((xs,), sum(x * x + x for x in xs)) for xs in lists]
    problem = stgp.Problem.from_examples(primitives, examples, approximate=True)
    result = stgp.evolve(problem, seed=1, population=100, generations=20, max_size=12)
    assert result.solved


def test_a_limit_that_is_given_is_kept():
    primitives = stgp.PrimitiveSet([pour, full, repeat], signature=plan, step_limit=1000)
    result = stgp.evolve(tanks(600, primitives=primitives), **SMALL, generations=2)
    assert (result.solved, result.best.score.halted) == (False, 1)


def test_a_best_that_was_only_cut_short_is_scored_as_it_runs():
    problem = stgp.Problem.from_states(
        TANKS, [Tank(0, 900)], error=lambda tank: abs(tank.level - 499.5)
    )
    result = stgp.evolve(problem, **SMALL, generations=2)
    result.best.program(tank := Tank(0, 900))
    assert result.best.score.value == abs(tank.level - 499.5)


def test_a_raised_limit_is_resumed(tmp_path):
    def build():
        return stgp.Problem.from_states(TANKS, [Tank(0, 600)], error=miss, target=None)

    stgp.evolve(build(), **SMALL, generations=1, out=tmp_path)
    resumed = stgp.resume(tmp_path, build(), generations=3)
    assert story(resumed) == story(stgp.evolve(build(), **SMALL, generations=3))
    assert resumed.best.score.value == 0


GOAL = [0.0]


def distance_to_goal(program):
    return abs(program(2.0) - GOAL[0])


def noisy_distance_to_goal(program, *, rng):
    return abs(program(2.0) - GOAL[0]) + rng.random() / 1000


@pytest.mark.parametrize(
    ("fitness", "interpreter"),
    [
        (distance_to_goal, "python"),
        (distance_to_goal, "native"),
        (noisy_distance_to_goal, "python"),
    ],
)
def test_a_result_keeps_its_scores_when_a_global_changes_after_the_run(fitness, interpreter):
    GOAL[0] = 7.3
    result = stgp.evolve(
        stgp.Problem(NUMBERS, fitness=fitness), **SMALL, generations=2, interpreter=interpreter
    )
    GOAL[0] = 1000.0
    for solution in result.best, *result.top(15), *result.front:
        assert solution.score.value == pytest.approx(abs(solution.program(2.0) - 7.3), abs=0.001)


def test_large_results_do_not_excuse_missing_a_small_one():
    problem = stgp.Problem.from_examples(NUMBERS, [(1.0, 2.0), (1e14, 1e14), (2e14, 2e14)])
    assert problem.score("x").value == 1.0
