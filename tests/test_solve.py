"""`solve` on users' own sets, and each rule of deduction on a small one."""

import dataclasses
import math
import time

import numpy as np
import pytest

import stgp
from stgp import library as lib
from stgp.deduction import RULES, Deduction, Language, Specification
from stgp.enumeration.deadline import Deadline
from stgp.grammar.codec import encode
from stgp.interpreters.routing import compiling_seconds
from stgp.solving.attempts import AttemptPlan, AttemptResult, Solver
from stgp.solving.portfolio import _Portfolio
from tests.benchmarks.solving import LAWS, make_primitives, problem_for
from tests.samples import set_of

ANY_INT = stgp.ephemeral(int, lambda rng: 1)
ANY_STR = stgp.ephemeral(str, lambda rng: "")
ANY_FLOAT = stgp.ephemeral(float, lambda rng: 1.0)
SETTINGS = {"seed": 1, "workers": 1, "seconds": 600}


def test_a_small_program_is_enumerated():
    result = stgp.solve(
        problem_for(make_primitives(False), "turn(move(corner, camera))"), **SETTINGS
    )
    assert (result.solved, result.method, result.stopped) == (True, "enumeration", "target")
    assert result.best.expr.size == 4
    assert result.evaluations > 100


def test_inverses_reach_a_large_one_and_a_seed_repeats():
    problem = problem_for(make_primitives(True), LAWS[1])
    first, second = (stgp.solve(problem, **SETTINGS) for _ in range(2))
    assert (first.method, first.best.score.value) == ("deduction", 0)
    assert (first.best.expr, first.evaluations) == (second.best.expr, second.evaluations)


def doubling(inverse):
    @stgp.primitive
    def double(n: int) -> int:
        return 2 * n

    double.inverse(inverse)
    primitives = set_of([double, lib.square, lib.increment], {"n": int}, int)
    return stgp.Problem.from_examples(primitives, [(n, 2 * (2 * n * n + 1) + 1) for n in range(9)])


@pytest.mark.parametrize(
    "inverse", [lambda result: [result % 9], lambda result: [...], lambda result: [result // 0]]
)
def test_a_wrong_inverse_gives_no_wrong_answer(inverse):
    assert stgp.solve(doubling(inverse), **SETTINGS).best.program(20) == 1603


@pytest.mark.parametrize("inverse", [lambda result: ["1"], lambda result: result // 2])
def test_an_inverse_that_gives_the_wrong_type_is_named(inverse):
    with pytest.raises(stgp.StgpError, match=r"An inverse of double .* \(n: int\)"):
        stgp.solve(doubling(inverse), **SETTINGS)


def test_an_inverse_may_change_what_it_is_given():
    @stgp.primitive
    def push(items: list[int], item: int) -> list[int]:
        return [*items, item]

    push.inverse(lambda result, item: [result] if result.pop() == item else [])
    primitives = set_of([push, lib.increment], {"xs": list[int], "n": int}, list[int])
    examples = [(([1] * n, n), [*[1] * n, n, n + 1, n, n + 2, n, n, n + 1]) for n in range(30)]
    result = stgp.solve(stgp.Problem.from_examples(primitives, examples), **SETTINGS)
    assert (result.method, result.best.program([], 0)) == ("deduction", [0, 1, 0, 2, 0, 0, 1])


def test_counterexamples_overturn_a_solution():
    primitives = set_of([lib.add, lib.mul], {"n": int}, int)

    def wrong(program):
        return [(n, n * n) for n in range(9) if program(n) != n * n]

    problem = stgp.Problem.from_examples(primitives, [(0, 0), (1, 1)], counterexamples=wrong)
    result = stgp.solve(problem, **SETTINGS)
    assert (result.solved, str(result.best.expr)) == (True, "mul(n, n)")


def test_a_set_with_a_root_is_evolved():
    primitives = set_of([lib.add, lib.neg], {"n": int}, int, root=lib.neg)
    problem = stgp.Problem.from_examples(primitives, [(n, -3 * n) for n in range(5)])
    result = stgp.solve(problem, **SETTINGS)
    assert (result.method, result.best.expr.node.name) == ("evolution", "neg")


def test_an_evolved_solution_keeps_its_generation():
    problem = doubling(lambda result: [])
    portfolio = _Portfolio(Solver(problem, problem.measure.cases, 1), 600, 1)
    solution = problem.primitives.parse("increment(double(increment(double(square(n)))))")
    portfolio._challenge(AttemptResult(encode([solution]), "evolution", 100, 7), solution)
    result = portfolio.result("seconds")
    assert (result.solved, result.best.generation, result.solved_in) == (True, 7, 7)


def test_evolution_starts_from_the_seeds():
    problem = problem_for(make_primitives(False), LAWS[2])
    seeds = encode([problem.primitives.parse(LAWS[2])])
    outcome = Solver(problem, problem.measure.cases, 1).attempt(
        AttemptPlan(1, 600, math.inf, seeds)
    )
    assert (outcome.method, outcome.generation) == ("evolution", 0)


def test_a_search_that_fails_gives_its_nearest_program():
    primitives = set_of([lib.add], {"n": int}, int)
    examples = [(1, 2), (2, 4), (3, 7)]
    problem = stgp.Problem.from_examples(primitives, examples, approximate=True)
    told = []
    result = stgp.solve(problem, seed=1, workers=1, seconds=0.5, progress=lambda *a: told.append(a))
    assert (result.solved, result.method, result.stopped) == (False, None, "seconds")
    assert result.best.score.value > 0
    assert told[0][1].startswith("attempt 1,")


class Clocks:
    """Stands in for the wall clock and the CPU clock, which then move only when they are told."""

    def __init__(self, monkeypatch):
        self.wall = self.cpu = 0.0
        monkeypatch.setattr(time, "monotonic", lambda: self.wall)
        monkeypatch.setattr(time, "time", lambda: self.wall)
        monkeypatch.setattr(time, "thread_time", lambda: self.cpu)


@pytest.fixture
def clocks(monkeypatch):
    return Clocks(monkeypatch)


def test_load_does_not_cut_an_attempt_short(clocks):
    @stgp.primitive(probe=False)
    def plus(a: int, b: int) -> int:
        clocks.wall += delay  # The process waits for a core.
        return a + b

    primitives = set_of([plus, lib.mul], {"n": int}, int)
    examples = [(n, n * n + n) for n in range(20)]
    problem = stgp.Problem.from_examples(primitives, examples, approximate=True)
    results = []
    for delay in 0, 1:  # noqa: B007
        solver = Solver(problem, problem.measure.cases, 1)
        results.append(solver.attempt(AttemptPlan(0, 4, math.inf, encode([]))))
    assert clocks.wall > 4
    assert results[0] == results[1]
    assert results[0].method == "enumeration"


def test_slow_primitives_do_not_overrun_the_time(clocks):
    @stgp.primitive(probe=False)
    def mix(a: int, b: int) -> int:
        clocks.wall += 0.01
        clocks.cpu += 0.01
        return (3 * a + b * b) % 1009

    primitives, examples = set_of([mix], {"n": int}, int), [(n, 2000 + n * n) for n in range(20)]
    problem = stgp.Problem.from_examples(primitives, examples, approximate=True)
    Solver(problem, problem.measure.cases, 1).attempt(AttemptPlan(0, 600, 5, encode([])))
    assert 5 <= clocks.wall < 7


def test_compiling_starts_only_if_it_would_end_in_time(clocks):
    grammar = set_of([lib.add], {"n": int}, int).grammar
    deadline = Deadline(end=1 + 10 * compiling_seconds(grammar))
    clocks.wall = clocks.cpu = 1.0
    assert deadline.leaves_time_to_compile(grammar)
    clocks.cpu = 0.1  # The same time is left, but the process has had a tenth of a core.
    assert not deadline.leaves_time_to_compile(grammar)
    assert deadline.leaves_time_to_compile(grammar, is_compiled=True)


def test_workers_give_what_one_process_does():
    @dataclasses.dataclass(frozen=True)
    class Tally:
        count: int

    @stgp.primitive
    def both(a: Tally, b: Tally) -> Tally:
        return Tally(a.count + b.count)

    # The outputs are not of the result type, so every attempt evolves.
    primitives = set_of([both], {"one": Tally}, Tally)
    examples = [(Tally(n), 5 * n) for n in range(1, 6)]
    problem = stgp.Problem.from_examples(primitives, examples, error=lambda t, n: abs(t.count - n))
    solver = Solver(problem, problem.measure.cases, 1)
    portfolio = _Portfolio(solver, 600, 2)
    attempts = [AttemptPlan(number, 600, math.inf, encode([])) for number in (1, 2)]
    in_workers = list(portfolio._in_workers(iter(attempts)))
    assert in_workers == list(map(solver.attempt, attempts))
    assert in_workers[0].method == "evolution"


@pytest.mark.parametrize(
    ("settings", "words"), [({"seconds": 0}, "seconds"), ({"workers": 0}, "workers")]
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(stgp.StgpError, match=words):
        stgp.solve(doubling(lambda result: [0]), **settings)


def test_a_problem_without_examples_is_refused():
    problem = stgp.Problem(set_of([lib.add], {"n": int}, int), fitness=lambda program: 0)
    with pytest.raises(stgp.StgpError, match="use `evolve`"):
        stgp.solve(problem)


def number(rng):
    return int(rng.integers(1, 200))


def numbers(rng):
    return rng.integers(-20, 50, rng.integers(7)).tolist()


def text(rng):
    return "".join(rng.choice(list("abcdeiou!"), rng.integers(1, 9)))


def vectors(rng):
    return rng.uniform(1, 9, rng.integers(2, 7)).tolist()


BRANCHING = [lib.if_, lib.less, lib.equal, lib.is_multiple, ANY_INT]
TASKS = {
    "a linear law": (
        number,
        lambda n: 7 * n * n - 3 * n + 11,
        [lib.add, lib.sub, lib.mul, ANY_INT],
    ),
    "a remainder": (number, lambda n: n * n % 23 + 5, [lib.add, lib.mul, lib.remainder, ANY_INT]),
    "thresholds": (
        number,
        lambda n: "low" if n < 50 else f"#{n}" if n < 100 else "high",
        [*BRANCHING, lib.concat, lib.to_text, ANY_STR],
    ),
    "a map": (
        numbers,
        lambda xs: [3 * x if x < 0 else x + 1 for x in xs],
        [*BRANCHING, lib.map_, lib.add, lib.mul],
    ),
    "a filter by position": (
        numbers,
        lambda xs: [x for i, x in enumerate(xs) if x > i],
        [lib.filter_indexed, lib.less],
    ),
    "the shares of a count": (
        text,
        lambda s: sum(c in "aeu" for c in s),
        [lib.count_if, lib.chars, lib.has_text, ANY_STR],
    ),
    "the parts of a string": (
        text,
        lambda s: "".join("<>" if c == "!" else c for c in s),
        [lib.joined, lib.map_, lib.chars, lib.if_, lib.equal, ANY_STR],
    ),
    "a sum of bodies": (
        vectors,
        lambda xs: sum(0.25 * x * x - x for x in xs),
        [lib.sum_of, lib.add, lib.sub, lib.mul, ANY_FLOAT],
    ),
    "each item": (
        number,
        lambda n: [str(i) for i in range(n % 5)],
        [lib.map_, lib.to_text, lib.below, lib.remainder, stgp.constant(5)],
    ),
}
TYPES = {number: int, numbers: list[int], text: str, vectors: list[float]}


def deduced(primitives, rows, outputs):
    def is_met(output, expected):
        return stgp.distance(output, expected) < 1e-9

    examples = Specification([(row,) for row in rows], outputs, is_met, 1e-9)
    search = Deduction(Language(primitives), examples, RULES, np.random.default_rng(1), False)
    with np.errstate(all="ignore"):
        search.run(3e6)
    return primitives.compile(search.solutions.best)


@pytest.mark.parametrize("name", TASKS)
def test_what_is_deduced_holds_on_fresh_inputs(name):
    (draw, law, members), rng = TASKS[name], np.random.default_rng(0)
    rows = [draw(rng) for _ in range(300)]
    sample = next(filter(None, map(law, rows)))
    result = list[type(sample[0])] if isinstance(sample, list) else type(sample)
    types = [int, bool, TYPES[draw], result, list[int], list[str]]
    primitives = set_of(members, {"x": TYPES[draw]}, result, types=types, prune=True)
    program = deduced(primitives, rows[:150], list(map(law, rows[:150])))
    assert [program(row) for row in rows[150:]] == [pytest.approx(law(row)) for row in rows[150:]]


def test_a_general_program_beats_a_branch_that_happens_to_fit():
    members = [lib.if_, lib.is_even, lib.length, lib.reverse_text, lib.suffix, ANY_STR, ANY_INT]
    primitives = set_of(members, {"x": str}, str)
    program = deduced(primitives, ["xab", "yab", "zzcd", "wzcd"], ["ba", "ba", "dcz", "dcz"])
    assert program("stone") == "enot"


def test_a_solution_meets_even_the_examples_that_it_was_not_deduced_from():
    primitives = set_of([lib.min_, lib.add, ANY_INT], {"x": int}, int)
    rows = list(range(3000))
    program = deduced(primitives, rows, [row + 7 for row in rows])
    assert list(map(program, rows)) == list(range(7, 3007))


def test_a_branch_of_the_users_own_is_recognised():
    @stgp.primitive
    def choose(flag: bool, yes: int, no: int) -> int:
        return yes if flag else no

    @stgp.primitive
    def blend(flag: bool, yes: int, no: int) -> int:
        return yes + no if flag else no

    primitives = set_of([blend, choose, lib.is_even], {"n": int}, int)
    assert [call.name for call in Language(primitives).branches.values()] == ["choose"]
