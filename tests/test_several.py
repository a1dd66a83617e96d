import concurrent.futures
import dataclasses
import json
import math
import pickle
from collections.abc import Callable

import numpy as np
import pytest
from numpy.typing import NDArray

import stgp
from stgp import library, primitive
from stgp import operators as op
from stgp.engine.reproduction import Reproduction
from stgp.engine.settings import Settings
from stgp.evaluation.evaluator import Conditions
from stgp.grammar.codec import encode
from stgp_problems import boolean
from tests import several
from tests.samples import NUMBERS, POINTS, TANKS, Side, Tank, set_of, story

SETTINGS = {"seed": 1, "population": 30, "max_size": 20}


@primitive
def twice(function: Callable[[int], int], value: int) -> int:
    return function(function(value))


@primitive
def signed(side: Side, value: int) -> int:
    return value if side is Side.LEFT else -value


def count(x: int) -> int:
    raise NotImplementedError


WHOLES = stgp.PrimitiveSet([library.add, twice, signed, stgp.constant(1)], signature=count)


def misses(curve, line):
    return sum(abs(curve(x) - math.exp(x)) for x in POINTS) + sum(
        abs(line(n) - 3 * n - 2) for n in range(5)
    )


def noisy_misses(curve, line, *, rng):
    return misses(curve, line) + rng.random()


def pair(fitness=misses, **options):
    return stgp.Problem.from_sets((NUMBERS, WHOLES), fitness=fitness, **options)


def sample(problem, count, **settings):
    made = Reproduction.of(problem, Settings(**settings))
    return made.generate([], count, np.random.default_rng(0))


def test_a_solution_has_a_tree_and_a_program_for_each_set():
    result = stgp.evolve(pair(), **SETTINGS, generations=25)
    best = result.best
    assert best.score.value == misses(*best.programs) < result.history[0].best
    assert [e.type for e in best.exprs] == [float, int]
    assert [p.expr for p in best.programs] == list(best.exprs)
    assert str(best.expr) == "trees({}, {})".format(*best.exprs)
    assert best.expr.size == 1 + sum(e.size for e in best.exprs) == result.history[-1].best_size
    assert "tuple[float, int]" in result._repr_html_()
    with pytest.raises(stgp.StgpError, match="2 programs; take them from `programs`"):
        best.program  # noqa: B018


def test_one_set_is_an_ordinary_problem():
    def fitness(program):
        return abs(program(2.0) - 7)

    given = {"seed": 1, "population": 20, "generations": 3}
    problem = stgp.Problem.from_sets((NUMBERS,), fitness=fitness)
    result = stgp.evolve(problem, **given, max_size=(9,), initial=[("x",)])
    usual = stgp.evolve(stgp.Problem(NUMBERS, fitness=fitness), **given, max_size=9, initial=["x"])
    assert story(result) == story(usual)
    assert (usual.best.exprs, usual.best.programs) == ((usual.best.expr,), (usual.best.program,))


@pytest.mark.parametrize("breeding", [op.Exclusive(), op.Pipeline()])
def test_each_tree_keeps_to_its_set_and_limits_and_one_varies_at_a_time(breeding):
    limits = {"max_size": (25, 7), "max_depth": (3, 6), "optimize_constants": False}
    run = list(stgp.generations(pair(), **SETTINGS | limits, generations=8, breeding=breeding))
    seen, varied = (set(), set()), set()
    for generation in run:
        rows = [expr.children for expr in generation.population.exprs]
        for curve, line in rows:
            assert (NUMBERS.parse(str(curve)), WHOLES.parse(str(line))) == (curve, line)
            assert curve.depth <= 3
            assert line.size <= 7
            new = tuple(at for at, tree in enumerate((curve, line)) if tree not in seen[at])
            varied |= {new} if generation.number else set()
        seen = tuple(map(set, zip(*rows, strict=True)))
    assert varied == {(), (0,), (1,)}


def test_text_and_encoding_read_back():
    sets = (NUMBERS, WHOLES, boolean.build_parity(3, "evolving").primitives, NUMBERS)
    problem = stgp.Problem.from_sets(sets, fitness=lambda *programs: 0)
    exprs, primitives = list(sample(problem, 40, max_size=30)), problem.primitives
    assert any(isinstance(node, stgp.Lambda) for e in exprs for node in e.children[1].nodes)
    assert primitives.decode(json.loads(json.dumps(encode(exprs)))) == exprs
    assert pickle.loads(pickle.dumps(exprs)) == exprs
    for expr in exprs:
        for notation in "calls", "lisp", "brackets", "lists":
            assert primitives.parse(expr.format(notation)) == expr
        assert primitives.parse(json.loads(expr.format("lists"))) == expr
        assert primitives.program(tuple(map(str, expr.children))) == expr


def test_scoring_seeding_and_simplifying():
    problem, line = pair(), "add(add(x, 1), add(x, add(x, 1)))"
    wanted = sum(abs(x - math.exp(x)) for x in POINTS)
    for given in ("x", line), (NUMBERS.parse("x"), line), f"trees(x, {line})":
        assert problem.score(given).value == pytest.approx(wanted)
        first = next(stgp.generations(problem, **SETTINGS, initial=[given]))
        assert str(first.population.exprs[0]) == f"trees(x, {line})"
    padded = "add(add(1.0, x), sub(x, x))", f"signed(Side.LEFT, {line})"
    assert str(stgp.simplify(problem, padded)) == f"trees(add(1.0, x), {line})"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stgp.Problem.from_sets((), fitness=misses), "a tuple of primitive sets"),
        (lambda: stgp.Problem.from_sets(NUMBERS, fitness=misses), "a tuple of primitive sets"),
        (lambda: stgp.Problem.from_sets((NUMBERS, 3), fitness=misses), "not from 3"),
        (lambda: pair(lambda program: 0), r"called as fitness\(program, program\)"),
        (lambda: pair(details=lambda program: {}), r"details\(program, program\)"),
        (lambda: pair(validation=lambda program: 0), r"fitness\(program, program\)"),
        (lambda: pair(witness=("x", "x"), target=0), "does not meet the target"),
        (lambda: pair().score("x"), r"its text is trees\(\.\.\., \.\.\.\)"),
        (lambda: pair().score(("x",)), "which makes 2"),
        (lambda: pair().score(NUMBERS.parse("add(x, x)")), "which makes 2"),
        (lambda: pair().score((WHOLES.parse("x"), NUMBERS.parse("x"))), "not a parameter"),
        (lambda: pair().score("trees(x, mul(x, x))"), "no 'mul', at column 10"),
        (lambda: pair().primitives.compile("x"), "`compile` is for one"),
        (lambda: pair().primitives.to_python(("x", "x"), name="f"), "2 distinct names"),
        (lambda: stgp.Problem(pair().primitives, fitness=misses), "from a `PrimitiveSet`"),
        (lambda: stgp.evolve(pair(), max_size=(5, 5, 5)), "one for each tree, which makes 2"),
        (lambda: stgp.evolve(pair(), max_depth=(5, "a")), "max_depth"),
        (lambda: stgp.evolve(pair(), max_size=(5, 1), initial=[("x", "add(x, x)")]), "in set 2"),
        (lambda: stgp.evolve(pair(), breeding=lambda *args: []), "works on one tree"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(stgp.StgpError, match=message):
        call()


def test_details_counterexamples_and_validation_take_the_programs():
    def fitness(first, second, *, counterexamples):
        return sum(abs(first(n) + second(n) - 3 * n) for n in (0, *counterexamples))

    problem = stgp.Problem.from_sets(
        (WHOLES, WHOLES),
        fitness=fitness,
        target=0,
        counterexamples=lambda a, b: [n for n in range(9) if a(n) + b(n) != 3 * n][:1],
        details=lambda a, b: {"sum": a(10) + b(10)},
        validation=lambda a, b: abs(a(100) + b(100) - 300),
    )
    result = stgp.evolve(problem, **SETTINGS, initial=[("x", "x")])
    assert (result.solved, result.details, result.history[-1].validation) == (True, {"sum": 30}, 0)


@pytest.mark.parametrize(
    ("build", "settings"),
    [
        (pair, {"max_size": (20, 9), "initial": [("x", "x")], "restart": 2}),
        (pair, {"islands": 3, "migration_interval": 2}),
        (pair, {"selection": op.Nsga2()}),
        (lambda: pair(noisy_misses), {}),
    ],
)
def test_a_resumed_run_is_the_same_run(build, settings, tmp_path):
    settings = SETTINGS | settings
    stgp.evolve(build(), **settings, generations=4, out=tmp_path)
    resumed = stgp.resume(tmp_path, build(), generations=8)
    assert story(resumed) == story(stgp.evolve(build(), **settings, generations=8))


def test_other_sets_are_refused_on_resuming_and_loading(tmp_path):
    best = stgp.evolve(pair(), **SETTINGS, generations=1, out=tmp_path / "run").best
    pair().primitives.save(best.expr, path := tmp_path / "best.json")
    assert pair().primitives.load(path) == best.expr
    swapped = stgp.Problem.from_sets((WHOLES, NUMBERS), fitness=lambda a, b: misses(b, a))
    for call in (
        lambda: stgp.resume(tmp_path / "run", swapped),
        lambda: swapped.primitives.load(path),
        lambda: NUMBERS.load(path),
    ):
        with pytest.raises(stgp.StgpError, match="another primitive set"):
            call()
    limited = stgp.Problem.from_sets((NUMBERS, WHOLES.with_step_limit(500)), fitness=misses)
    with pytest.raises(stgp.StgpError, match="step_limit in set 2 was None"):
        stgp.resume(tmp_path / "run", limited)


def test_workers_and_experiments_give_the_same_runs(tmp_path):
    settings = {**SETTINGS, "generations": 3, "interpreter": "python"}
    alone = stgp.evolve(pair(), **settings)
    assert story(stgp.evolve(pair(), **settings, workers=2, timeout=30)) == story(alone)
    with concurrent.futures.ThreadPoolExecutor(2) as executor:
        assert story(stgp.evolve(pair(), **settings, executor=executor)) == story(alone)
    del settings["seed"]
    given = {**settings, "seeds": 2, "out": tmp_path, "resume": True}
    results = stgp.experiment(pair(), **given, workers=2)
    assert results.outcomes[0].trials[0].program == str(alone.best.expr)
    assert stgp.experiment(pair(), **given) == results
    with pytest.raises(stgp.StgpError, match="now scores"):
        stgp.experiment(pair(lambda a, b: 1 + misses(a, b)), **given)


def test_only_a_default_step_limit_is_raised(tmp_path):
    def fitness(long, short):
        long(first := Tank(0, 3000))
        short(second := Tank(0, 5))
        return abs(first.level - 3000) + abs(second.level - 5)

    fill, strict = "repeat(pour, full)", TANKS.with_step_limit(50)
    problem = stgp.Problem.from_sets((TANKS, strict), fitness=fitness, target=0)
    assert problem.score((fill, fill)) == stgp.Score(0)
    result = stgp.evolve(problem, **SETTINGS, out=tmp_path)
    assert result.solved
    assert json.loads((tmp_path / "checkpoint.json").read_text())["step_limit"] >= 10_000
    assert stgp.resume(tmp_path, problem).solved
    assert stgp.Problem.from_sets((strict, TANKS), fitness=fitness).score((fill, fill)).halted


def test_the_export_has_a_function_for_each_tree():
    primitives = stgp.Problem.from_sets((WHOLES, NUMBERS, WHOLES), fitness=lambda *_: 0).primitives
    trees = "twice(lambda a: add(a, x), 1)", "add(x, 0.5)", "signed(Side.RIGHT, add(x, x))"
    exec(primitives.to_python(trees), scope := {})
    assert (scope["count_1"](3), scope["formula"](1), scope["count_3"](3)) == (7, 1.5, -6)
    exec(primitives.to_python(trees, name=("f", "add", "h")), scope := {})
    assert (scope["f"](3), scope["add"](1), scope["h"](3)) == (7, 1.5, -6)


def test_the_commands(tmp_path, cli):
    (file := tmp_path / "pair.py").write_text(
        "from tests.test_several import pair\n"
        "problem = pair(details=lambda curve, line: {'at_2': line(2)})\n"
    )
    folder, flags = tmp_path / "run", ["--seed", 1, "--population", 30, "--set", "max_size=20,9"]
    cli("run", file, *flags, "--generations", 2, "--out", folder)
    ran = cli("resume", folder, "--generations", 5, "--json").json
    best = stgp.evolve(pair(), **SETTINGS | {"max_size": (20, 9)}, generations=5).best
    assert (ran["program"], ran["programs"]) == (str(best.expr), list(map(str, best.exprs)))
    for texts in [ran["program"]], ran["programs"]:
        scored = cli("eval", file, *texts, "--json").json
        assert (scored["score"], scored["details"]) == (ran["score"], {"at_2": best.programs[1](2)})
    traced = cli("eval", file, "add(x, x)", "add(x, 1)", "--trace").out
    assert "add(-1.2, -1.2)" in traced
    assert "add(4, 1)" in traced
    cli("eval", file, "x").refuses("trees(..., ...)")
    assert cli("check", file).out.count("signature: ") == 2
    counts = cli("check", file, "--json").json["programs_by_size"]
    assert counts["3"] == NUMBERS.report.counts[1] * WHOLES.report.counts[1]
    assert cli("report", folder).status == 0
    page = (folder / "report.html").read_text()
    assert "def formula(" in page
    assert "def count(" in page


def test_three_features_for_a_classifier():
    from sklearn.datasets import load_wine
    from sklearn.model_selection import cross_val_score
    from sklearn.tree import DecisionTreeClassifier

    column, data = NDArray[np.float64], load_wine()
    members = [primitive(f, args=[column, column], result=column) for f in (np.add, np.multiply)]
    names = {name.replace("/", "_"): column for name in data.feature_names}

    def accuracy(*features):
        built = np.column_stack([feature(*data.data.T) for feature in features])
        model = DecisionTreeClassifier(random_state=0)
        return float(cross_val_score(model, built, data.target, cv=3).mean())

    sets = (set_of(members, names, column),) * 3
    problem = stgp.Problem.from_sets(sets, fitness=accuracy, maximize=True)
    best = stgp.evolve(problem, seed=1, population=15, generations=3, max_size=7).best
    assert best.score.value == accuracy(*best.programs) > 0.8


def assert_native_as_python(problem, exprs, handed_back=0):
    native = problem.measure.evaluator("native")
    scores = list(native.scores(exprs, Conditions()))
    assert list(map(repr, scores)) == list(
        map(repr, problem.measure.evaluator("reference").scores(exprs, Conditions()))
    )
    assert native.route.tried == len(exprs)
    assert native.route.handed_back.total() <= handed_back, native.route.reason
    return scores


def test_a_job_shop_with_two_rules_runs_natively():
    problem = several.job_shop()
    scores = assert_native_as_python(problem, sample(problem, 12, max_size=15))
    assert len({score.value for score in scores}) > 6


def test_each_native_program_has_its_own_steps_limit_and_size():
    def fitness(first, second, third):
        total = 0
        for number, program in enumerate([first, second, first]):
            tank = Tank(0, 4 + 8 * number)
            try:
                program(tank)
            except stgp.StepLimitError:
                total += 1000
            total += tank.level + third(number)
        sizes = first.expr.size, second.expr.size, third.expr.size
        return (total, first.steps, second.steps, third.steps, *sizes)

    sets = TANKS.with_step_limit(200), TANKS.with_step_limit(20), WHOLES
    problem = stgp.Problem.from_sets(sets, fitness=fitness)
    fill = "repeat(pour, full)"
    exprs = [problem.primitives.program((fill, fill, "x")), *sample(problem, 60, max_size=15)]
    assert assert_native_as_python(problem, exprs)[0].value[1:] == (52, 20, 3, 3, 3, 1)


@primitive
def apply(function: Callable[[int], int], value: int) -> int:
    return function(value)


@dataclasses.dataclass
class Kept:
    function: Callable[[int], int]


@primitive
def keep(function: Callable[[int], int]) -> Kept:
    return Kept(function)


@primitive
def roll(*, rng: np.random.Generator) -> int:
    return int(rng.integers(6))


def test_native_programs_call_one_another_and_keep_lambdas():
    def outer(x: int, inner: Callable[[int], int]) -> int:
        raise NotImplementedError

    def maker(x: int) -> Kept:
        raise NotImplementedError

    def fitness(outer, inner, maker, *, rng):
        early, late = maker(3).function, maker(int(rng.integers(9))).function
        nested = outer(5, lambda n: inner(n) + early(inner(late(n))))
        return nested, early(inner(1)), outer.steps, inner.steps, maker.steps

    sets = (
        stgp.PrimitiveSet([apply, library.add, roll], signature=outer, step_limit=60),
        stgp.PrimitiveSet([twice, library.sub, roll], signature=count, step_limit=25),
        stgp.PrimitiveSet([keep, library.add, roll], signature=maker, step_limit=9),
    )
    problem = stgp.Problem.from_sets(sets, fitness=fitness)
    given = "add(apply(inner, roll), x)", "sub(x, roll)", "keep(lambda a: add(a, x))"
    exprs = [problem.primitives.program(given), *sample(problem, 150, max_size=14)]
    scores = assert_native_as_python(problem, exprs)
    assert 0 < sum(score.halted for score in scores) < 100


def test_native_trees_with_functions_and_with_constants_of_new_kinds():
    def fitness(first, second, text):
        return sum(
            first(a, b, True) + 2 * second(b, a, False) for a, b in [(True, False), (True, True)]
        ) + len(text("ab"))

    @primitive
    def longest(word: str, others: tuple[str, ...]) -> str:
        return max([word, *others], key=len)

    def draw(rng: np.random.Generator) -> tuple[str, ...]:
        return ("abc" * int(rng.integers(3)),) * int(rng.integers(1, 3))

    parity = boolean.build_parity(3, True).primitives
    words = set_of([longest, stgp.ephemeral(tuple[str, ...], draw)], {"word": str}, str)
    problem = stgp.Problem.from_sets((parity, parity, words), fitness=fitness)
    assert_native_as_python(problem, sample(problem, 40, max_size=40))


def test_any_number_of_sets_and_as_many_as_16_natively():
    def fitness(*programs):
        return sum(program(2) for program in programs) + programs[programs[0](1) % 3](5)

    small = set_of([library.add], {"x": int}, int)
    problem = stgp.Problem.from_sets((small,) * 16, fitness=fitness)
    assert_native_as_python(problem, sample(problem, 10, max_size=7))
    problem = stgp.Problem.from_sets((small,) * 17, fitness=fitness)
    assert problem.score(("x",) * 17, interpreter="auto").value == 17 * 2 + 5
    with pytest.raises(stgp.StgpError, match="more than 16 primitive sets"):
        problem.measure.evaluator("native")


@pytest.mark.parametrize("interpreter", ["reference", "python", "native"])
def test_a_later_program_cannot_spoil_its_argument(interpreter):
    @primitive(probe=False)
    def spoil(items: list[int]) -> int:
        items.append(1)
        return len(items)

    def fitness(first, second):
        items = [1, 2]
        return first(second(items)) + 10 * len(items)

    sets = WHOLES, set_of([spoil], {"items": list[int]}, int)
    problem = stgp.Problem.from_sets(sets, fitness=fitness)
    assert problem.score(("x", "spoil(items)"), interpreter=interpreter).value == 23


def test_a_grid_of_elites():
    def fitness(curve, line):
        return stgp.Score(misses(curve, line), descriptors=(curve.expr.size, line.expr.size))

    selection = op.MapElites(bins=(4, 4), ranges=((0, 20), (0, 20)))
    grid = stgp.evolve(pair(fitness), **SETTINGS, generations=4, selection=selection).grid
    assert len(grid) > 4
    for cell, solution in grid.items():
        assert cell == tuple(min(expr.size // 5, 3) for expr in solution.exprs)
