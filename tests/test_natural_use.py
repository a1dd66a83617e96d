"""What people naturally write works, or is refused with its cause."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from typing import NewType

import numpy as np
import pandas as pd
import pytest

import stgp
from stgp import Lazy, Score, library, primitive
from stgp import operators as op
from stgp.evaluation.distances import distance
from tests.samples import NUMBERS, POINTS, set_of, story

SMALL = {"population": 40, "seed": 1, "max_size": 30}
INTERPRETERS = ["reference", "python", "native"]


def height_and_size(program):
    return min(program(1.0), 1e9), program.expr.size


@pytest.mark.parametrize("selection", [op.Nsga2(), op.Automatic(), op.Roulette()])
@pytest.mark.parametrize(
    "fitness",
    [height_and_size, lambda p: Score(height_and_size(p)[0], objectives=height_and_size(p))],
)
def test_each_objective_has_its_direction(fitness, selection):
    problem = stgp.Problem(NUMBERS, fitness=fitness, maximize=(True, False))
    result = stgp.evolve(problem, **SMALL, generations=8, selection=selection)
    points = sorted(height_and_size(one.program) for one in result.front)
    assert len(points) > 2
    assert [size for _, size in points] == sorted({size for _, size in points})
    assert height_and_size(result.best.program) == points[-1]


def test_directions_apply_to_the_target_and_are_stored(tmp_path, cli):
    def build():
        return stgp.Problem(
            NUMBERS, fitness=height_and_size, maximize=[True, False], target=(50, 3)
        )

    assert [build().is_met(Score(v)) for v in [(50, 3), (50, 5), (49, 1), (51, 9)]] == [1, 0, 0, 1]
    stgp.evolve(build(), **SMALL, generations=1, out=tmp_path)
    resumed = stgp.resume(tmp_path, build(), generations=3)
    assert story(resumed) == story(stgp.evolve(build(), **SMALL, generations=3))
    assert cli("report", tmp_path).status == 0


def test_under_nsga2_the_items_of_a_tuple_are_the_objectives():
    problem = stgp.Problem(NUMBERS, fitness=lambda p: (abs(p(1.0)), abs(p(1.0) - 1)))
    front = stgp.evolve(problem, **SMALL, generations=8, selection=op.Nsga2()).front
    assert len(front) > 15
    assert max(one.program(1.0) for one in front) > 0.9


def test_directions_that_do_not_fit_are_refused():
    with pytest.raises(stgp.StgpError, match="True or False"):
        stgp.Problem(NUMBERS, fitness=height_and_size, maximize=(1.0, -1.0))
    with pytest.raises(stgp.StgpError, match="has 3 directions"):
        stgp.Problem(NUMBERS, fitness=height_and_size, maximize=(True,) * 3).score("x")
    with pytest.raises(stgp.StgpError, match="one number"):
        stgp.Problem.from_examples(NUMBERS, [(1.0, 1.0)], maximize=(True, False))


@pytest.mark.parametrize(
    "value", [lambda errors: -sum(errors), lambda errors: sum(e < 0.5 for e in errors)]
)
def test_errors_as_the_cases_of_a_maximised_score_are_refused(value):
    def run(sign, **settings):
        def fitness(program):
            errors = [abs(program(x) - x * x) for x in POINTS]
            return Score(value(errors), cases=[sign * error for error in errors])

        problem = stgp.Problem(NUMBERS, fitness=fitness, maximize=True)
        return stgp.evolve(problem, **SMALL, generations=1, **settings)

    run(-1)
    run(1, selection=op.Tournament())
    with pytest.raises(stgp.StgpError, match="negate them"):
        run(1)


@dataclasses.dataclass
class Policy:
    rule: Callable[[int], int]


@primitive
def policy(rule: Callable[[int], int]) -> Policy:
    return Policy(rule)


@primitive
def spin(turns: int, work: Lazy[int]) -> int:
    total = 0
    for _ in range(min(turns, 500)):
        total = work()
    return total


POLICIES = set_of([policy, spin, library.add], {"k": int}, Policy, step_limit=50)


def use_two_policies(program):
    first, second = program(1), program(100)
    total = 0
    for x in range(200):
        total += first.rule(x % 5) + second.rule(x % 5)
    return total, program.steps


@pytest.mark.parametrize("interpreter", INTERPRETERS)
def test_a_kept_lambda_has_its_own_inputs_and_steps(interpreter):
    problem = stgp.Problem(POLICIES, fitness=use_two_policies)
    score = problem.score("policy(lambda a: add(a, k))", interpreter=interpreter)
    assert score.value == (2 * 400 + 200 * 101, 2 * 2 + 400 * 3)
    endless = problem.score("policy(lambda a: spin(k, a))", interpreter=interpreter)
    assert (endless.invalid, endless.halted) == (1, 1)


def test_kept_lambdas_run_natively_and_alike():
    problem = stgp.Problem(POLICIES, fitness=use_two_policies)
    native, wanted = (
        stgp.evolve(problem, **SMALL, generations=2, interpreter=name)
        for name in ("native", "reference")
    )
    assert [(r.leader, r.invalid) for r in native.history] == [
        (r.leader, r.invalid) for r in wanted.history
    ]
    assert native.top(5) == wanted.top(5)
    assert native.interpreter_reason == "everything compiles"


def test_a_kept_lambda_outside_a_search_and_in_an_export():
    text, exported = "policy(lambda a: spin(a, k))", {}
    exec(POLICIES.to_python(text), exported)
    for program in POLICIES.compile(text), exported["f"]:
        first, _ = program(7), program(8)
        with pytest.raises(stgp.StepLimitError):
            first.rule(100)
        assert {first.rule(40) for _ in range(100)} == {7}


@pytest.mark.parametrize("interpreter", INTERPRETERS)
def test_a_kept_lambda_may_be_called_by_error(interpreter):
    problem = stgp.Problem.from_examples(
        POLICIES, [(3, 10), (3, 100)], error=lambda made, x: made.rule(x)
    )
    score = problem.score("policy(lambda a: spin(a, k))", interpreter=interpreter)
    assert (score.value, score.invalid, score.halted) == (3, 1, 1)


@dataclasses.dataclass
class Later:
    work: Callable[[], int]


@primitive
def later(work: Lazy[int]) -> Later:
    return Later(work)


@pytest.mark.parametrize("interpreter", INTERPRETERS)
def test_a_kept_lazy_argument_is_refused_with_the_fix(interpreter):
    problem = stgp.Problem(set_of([later], {"k": int}, Later), fitness=lambda p: p(1).work())
    with pytest.raises(stgp.StgpError, match=r"Callable\[\[\], T\]"):
        problem.score("later(k)", interpreter=interpreter)


Kernel = NewType("Kernel", np.ndarray)


@primitive(probe=False)
def weigh(x: float, kernel: Kernel) -> float:
    kernel *= 2  # Each visit must get its own copy.
    return x * float(kernel.sum())


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng: rng.integers(-3, 4, 3),
        lambda rng: rng.normal(size=(2, 3)).astype(np.float32).T,
    ],
)
def test_array_constants(sample, tmp_path):
    primitives = set_of([weigh, library.add, stgp.ephemeral(Kernel, sample)], {"x": float}, float)
    problem = stgp.Problem.from_examples(primitives, [(1.0, 77.7), (2.0, 0.3)])
    first, *others = (
        stgp.evolve(problem, **SMALL, generations=2, interpreter=name, out=tmp_path / name)
        for name in INTERPRETERS
    )
    assert [story(other) for other in others] == [story(first)] * 2
    assert story(stgp.resume(tmp_path / "python", problem)) == story(first)
    best = next(one for one in first.top(9) if "np.array" in str(one.expr))
    for notation in "calls", "lisp", "brackets", "lists":
        assert primitives.parse(best.expr.format(notation)) == best.expr
    exec(primitives.to_python(best.expr), exported := {})
    assert exported["f"](3.0) == exported["f"](3.0) == best.program(3.0)


@pytest.mark.parametrize(
    ("type_", "sample"),
    [
        (tuple[int, float], lambda rng: (rng.integers(5), rng.normal(size=1)[0])),
        (list[int], lambda rng: list(rng.integers(5, size=3))),
        (dict[str, bool], lambda rng: {rng.choice(["a", "b"]): np.bool_(rng.integers(2))}),
        (str, lambda rng: rng.choice(["a", "b"])),
        (np.float32, lambda rng: np.float32(rng.normal())),
        (list[np.ndarray], lambda rng: [np.array([rng.normal(), math.nan, -math.inf])]),
    ],
)
def test_constants_that_hold_numpy_scalars(type_, sample):
    primitives = set_of([stgp.ephemeral(type_, sample)], {}, type_)
    best = stgp.evolve(stgp.Problem(primitives, fitness=lambda p: 0), **SMALL, generations=1).best
    assert primitives.parse(str(best.expr)) == best.expr


def test_an_array_constant_of_the_wrong_shape_is_invalid_and_no_bug():
    primitives = set_of(
        [stgp.ephemeral(np.ndarray, lambda rng: rng.random(3))], {"x": np.ndarray}, np.ndarray
    )

    def scoring(length):
        return stgp.Problem(primitives, fitness=lambda p: (p(np.ones(5)) - np.ones(length)).sum())

    assert scoring(5).score("np.array([1.0, 2.0, 3.0], 'float64')").invalid
    with pytest.raises(stgp.EvaluationError, match="broadcast"):
        scoring(4).score("x")
    with pytest.raises(stgp.ParseError, match="is not valid"):
        primitives.parse("np.array([1, [2]], 'int64')")


@pytest.mark.parametrize(
    "value",
    [
        [math.nan, 1.0, math.inf],
        {"a": (math.nan, 2)},
        np.array([[math.nan, 1.0]], np.float32),
        np.array([1j, complex(math.nan, 0)]),
        pd.Series([None, 1], dtype="Int64"),
        pd.DataFrame({"a": [math.nan, 1.0], "b": [pd.NaT, pd.Timestamp(0)]}),
        3 + 4j,
    ],
)
def test_an_expected_value_meets_itself(value):
    problem = stgp.Problem.from_examples(set_of([], {"x": object}, object), [((value,), value)])
    assert problem.score("x") == Score(0.0, [0.0])


def test_distances_with_nan_and_complex_numbers():
    assert distance([1.0, 2.0], [math.nan, 2.5]) == 1000.5
    assert math.isnan(distance([math.nan], [1.0]))
    assert distance(1j, 3 + 5j) == distance(np.complex64(1j), 3 + 5j) == distance(0.0, 3 + 4j) == 5
    assert distance(0.1j + 0.2j, 0.3j) == 0


def test_nan_in_an_expected_list_is_met_natively():
    primitives = set_of([library.reverse], {"xs": list[float]}, list[float])
    problem = stgp.Problem.from_examples(primitives, [([1.0, math.nan], [math.nan, 1.0])])
    assert problem.score("reverse(xs)", interpreter="native").value == 0


def test_a_result_that_nothing_can_meet_is_refused():
    with pytest.raises(stgp.StgpError, match="can never be met"):
        stgp.Problem.from_examples(set_of([], {"x": object}, object), [((1,), Policy(np.ones(2)))])


@primitive(probe=False)
def root(x: float) -> float:
    return float(np.sqrt(np.float64(x)))


@pytest.mark.parametrize("interpreter", INTERPRETERS)
def test_numpy_does_not_warn_of_invalid_cases_but_raises_if_told_to(interpreter):
    primitives = set_of([root, library.neg], {"x": float}, float)
    for problem in (
        stgp.Problem.from_examples(primitives, [(2.0, 5.0)]),
        stgp.Problem(primitives, fitness=lambda program: program(2.0)),
    ):
        with warnings.catch_warnings(action="error"):
            stgp.evolve(problem, **SMALL, generations=1, interpreter=interpreter)
        assert np.geterr()["invalid"] == "warn"
        with np.errstate(all="raise"), pytest.raises(stgp.EvaluationError, match="FloatingPoint"):
            problem.score("root(neg(x))", interpreter=interpreter)


def test_a_primitive_that_catches_numpys_warnings_still_gets_them():
    @primitive
    def protected_root(x: float) -> float:
        with warnings.catch_warnings(action="error"):
            try:
                return float(np.sqrt(x))
            except RuntimeWarning:
                return 7.0

    problem = stgp.Problem(set_of([protected_root], {"x": float}, float), fitness=lambda p: p(-1.0))
    assert problem.score("protected_root(x)").value == 7


X = NUMBERS.variable("x")


@pytest.mark.parametrize(
    ("stranger", "message"),
    [
        (library.sin(X), "primitive sin"),
        (stgp.constant(9.5), "constant 9.5"),
        (set_of([], {"y": float}, float).variable("y"), "y: float"),
    ],
)
@pytest.mark.parametrize("name", ["generation", "mutation", "crossover"])
@pytest.mark.parametrize("breeding", [op.Exclusive(), op.Pipeline()])
def test_all_of_an_operators_child_is_checked(stranger, message, name, breeding):
    child = library.add(X, stranger)
    settings = {name: lambda *_: (child,) if name == "crossover" else child, "breeding": breeding}
    with pytest.raises(stgp.StgpError, match=message):
        stgp.evolve(stgp.Problem(NUMBERS, fitness=lambda p: 0), **SMALL, **settings, generations=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"crossover": lambda mother, *_: mother}, "tuple or list of trees"),
        ({"selection": lambda population, count, rng: [999] * count}, "indexes below 40"),
    ],
)
def test_an_operator_of_the_wrong_shape_is_refused(settings, message):
    with pytest.raises(stgp.StgpError, match=message):
        stgp.evolve(stgp.Problem(NUMBERS, fitness=lambda p: 0), **SMALL, **settings, generations=1)


@pytest.mark.parametrize(
    "wrap", [lambda t: list[t], lambda t: tuple[int, t], lambda t: Callable[[t], int]]
)
def test_a_type_that_nests_too_deeply_is_refused(wrap):
    deep, value = int, 1
    for _ in range(500):
        deep, value = wrap(deep), [value]
    for build in (
        lambda: set_of([library.add], {"x": deep}, float),
        lambda: set_of([library.add], {"x": "list[" * 500 + "int" + "]" * 500}, float),
        lambda: set_of([library.add], {"x": float}, float, types=[deep]),
        lambda: primitive(abs, args=[int], result=deep),
        lambda: stgp.ephemeral(deep, lambda rng: []),
        lambda: stgp.constant([], type=deep),
        lambda: stgp.constant(value),
    ):
        with pytest.raises(stgp.StgpError, match="nest"):
            build()
