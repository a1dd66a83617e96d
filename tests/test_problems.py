import contextlib
import itertools

import numpy as np
import pytest

import stgp
from stgp.evaluation.evaluator import Conditions
from stgp_problems import ant, blocks, boolean, least_squares, nth, quadratic
from stgp_problems.blocks.starts import World

A = "EQ(DU(MT(CS), NOT(CS)), DU(MS(NN), NOT(NN)))"
B = "EQ(DU(MT(CS), EQ(CS, TB)), DU(MS(NN), NOT(NN)))"
C = "DU(MS(NN), NOT(DU(MT(CS), EQ(CS, TB))))"
D = "EQ[DU[MT[CS[]], NOT[NOT[CS[]]]], DU[MS[NN[]], EQ[MS[NN[]], CS[]]]]"
E = "DU(DU(DU(MS(NN), EQ(NN, TB)), EQ(NN, TB)), EQ(NN, TB))"
U = "universal"
KNOWN = [
    (A, "until", [(U, 9, 43), (U, 13, 59), (U, 18, 79), (U, 18, 79)]),
    (B, "until", [(U, 9, 44), (U, 7, 37), (U, 18, 89), (U, 0, 8)]),
    (C, "until", [(U, 9, 141), (U, 7, 146), (U, 18, 186), (U, 0, 141)]),
    (D, "until", [("u", 1, 107), ("unilv", 1, 10), ("lasrevinu", 0, 126), (U, 0, 126)]),
    (D, "while", [(U, 9, 40), (U, 13, 60), (U, 18, 85), (U, 18, 85)]),
    (E, "until", [(U, 9, 1000), ("unilv", 1, 1000), ("lasrevinu", 0, 1000), (U, 0, 1000)]),
]
KOZAS_ANT = (
    "if_(food_ahead, move, seq(left, seq(seq(if_(food_ahead, move, right), seq(right, seq(left, right))), "
    "seq(if_(food_ahead, move, left), move))))"
)


@pytest.fixture(scope="module")
def universal():
    return blocks.build()


def moves_of(robot):
    return robot.moves


@pytest.mark.parametrize("interpreter", ["reference", "python", "native"])
@pytest.mark.parametrize(
    ("text", "loop", "wanted"), KNOWN, ids=["A", "B", "C", "D", "D-while", "E"]
)
def test_the_known_programs(text, loop, wanted, interpreter, universal):
    robots = map(World(U, goal=loop == "until").robot, ["", "unil", "lasrevinu", U])
    primitives, found = universal.primitives, []
    for robot, (stack, _, _) in zip(robots, wanted, strict=True):
        problem = stgp.Problem.from_states(
            primitives,
            [robot],
            error=moves_of,
            score=lambda errors, taken, size: (errors[0], taken[0]),
        )
        found.append(problem.score(text, interpreter=interpreter).value)
        with contextlib.suppress(stgp.StepLimitError):
            primitives.compile(text)(robot)
        assert robot.spell() == stack
    assert found == [(moves, steps) for _, moves, steps in wanted]


def details(problem, text):
    candidate = stgp.Candidate(
        problem.primitives.parse(text), problem.primitives, problem.measure.evaluator("native")
    )
    return problem.details(candidate)


def test_the_cases_and_the_starts(universal, monkeypatch):
    monkeypatch.setattr(blocks, "_MAX_NATIVE_BLOCKS", 50_000)
    assert universal.measure.case_count == 166
    assert blocks.build(loop="while").score(D).value[0] == 0
    banana = blocks.build("banana")
    assert [
        (found["starts"], found["solved"]) for found in (details(banana, A), details(banana, B))
    ] == [(189, 189), (189, 175)]
    assert details(blocks.build("a longer phrase"), A)["coverage"] == "a seeded sample"


def test_the_classic_scores():
    problems = {
        name: blocks.build(fitness=name) for name in ("solved", "letters", "koza", "graded")
    }
    values = {name: problem.score(B).value for name, problem in problems.items()}
    assert values == {"solved": 166, "letters": 166 * 18, "koza": 100, "graded": 100}
    koza, graded = (problems[name].score("EQ(CS, CS)").value for name in ("koza", "graded"))
    assert (koza, graded) == pytest.approx((70 / 166, 100 / 166))


def run(definition, preset=None, **given):
    problem, settings = definition.prepare(preset, **given)
    return stgp.evolve(problem, **settings)


def test_blocks_is_solved_for_every_start_in_the_fewest_moves():
    result = run(blocks.problem, seed=1)
    assert result.interpreter == "native"
    assert result.best.expr.size <= 12
    assert result.details["in_fewest_moves"] == result.details["tried"] == 986_410


def test_blocks_with_repeated_letters():
    assert run(blocks.problem, seed=1, word="banana").details["solved"] == 189


def test_the_classic_preset_keeps_its_root_and_its_best():
    problem, settings = blocks.problem.prepare("classic", seed=1, population=100, generations=6)
    steps = list(stgp.generations(problem, **settings))
    assert max(steps[0].population.sizes) < 25
    assert {expr.node.name for step in steps for expr in step.population.exprs} == {"EQ"}
    assert all(a.record.leader <= b.record.leader for a, b in itertools.pairwise(steps))


def test_quadratic():
    result = run(quadratic.problem, seed=1)
    assert result.solved
    assert result.best.score.value < 0.1


def test_the_classic_quadratic_improves_with_four_programs():
    history = run(quadratic.problem, "classic", seed=1, generations=300).history
    assert history[0].evaluations == 4
    assert history[-1].best < history[0].best


def test_kozas_ant_eats_89_pellets_at_time_545():
    problem = ant.build()
    assert details(problem, KOZAS_ANT) == {"eaten": 89, "time": 545}
    evaluator = problem.measure.evaluator("auto")
    evaluator.route.decide()
    assert (evaluator.route.name, evaluator.route.reason) == ("native", "everything compiles")
    exprs = list(map(problem.primitives.parse, [KOZAS_ANT, "move"]))
    assert [score.value for score in evaluator.scores(exprs, Conditions())] == [0, 86]


@pytest.mark.parametrize(
    ("definition", "options"),
    [
        (ant.problem, {}),
        (boolean.multiplexer, {"address_bits": 2}),
        (boolean.parity, {"bits": 4, "adfs": True}),
        (boolean.parity, {"bits": 3, "adfs": "evolving"}),
    ],
)
def test_the_standard_problems_are_solved(definition, options):
    assert run(definition, seed=1, **options).best.score.value == 0


def test_generic_results_hold_on_what_they_never_saw(rng):
    assert run(nth.problem, seed=1).best.program(list("abcdefghijklmnop"), 14) == "o"
    a, b = rng.normal(size=(40, 7)), rng.normal(size=40)
    found = run(least_squares.problem, seed=1).best.program(
        least_squares.Matrix(a), least_squares.Vector(b)
    )
    assert found.values == pytest.approx(np.linalg.lstsq(a, b)[0])
    with pytest.raises(stgp.TypeMismatchError):
        least_squares.build().primitives.parse("apply(A, b)")
