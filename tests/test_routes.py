"""When a problem runs natively, what it says of that, and that no route changes a score."""

import collections
import dataclasses
import functools
import heapq
import math
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import stgp
from stgp import library, primitive
from stgp import operators as op
from stgp.compiler.watching import Watchlist
from stgp.evaluation.evaluator import Conditions
from stgp.interpreters import routing
from tests.samples import set_of

RULES = set_of([*library.ARITHMETIC, library.plain_sqrt], {"x": float, "y": float}, float)


@pytest.fixture
def eager(monkeypatch):
    """Any work at all is taken to repay compiling."""
    monkeypatch.setattr(routing, "WORTH_COMPILING", 0)


def programs(problem, rng, count=60):
    space = op.Space.of(problem.primitives, max_size=40)
    return [op.RampedHalfAndHalf(1, 4)(space, rng) for _ in range(count)]


def compared(problem, exprs):
    """The native route, once its scores are known to be the reference's."""
    native, reference = (problem.measure.evaluator(name, 2) for name in ("native", "reference"))
    for stream in [(1,), (2, 5)] if problem.measure.is_random else [()]:
        ours, theirs = (
            list(evaluator.scores(exprs, Conditions(stream))) for evaluator in (native, reference)
        )
        assert list(map(repr, ours)) == list(map(repr, theirs))
        assert [s.cases is None or s.cases.tolist() for s in ours] == [
            s.cases is None or s.cases.tolist() for s in theirs
        ]
    return native.route


@dataclasses.dataclass
class Task:
    release: float
    work: float


def schedule(rule, *, rng):
    tasks = [Task(rng.uniform(0, 20), rng.exponential(3)) for _ in range(12)]
    events = [(task.release, number, task) for number, task in enumerate(tasks)]
    heapq.heapify(events)
    now, queue, waits = 0.0, [], []
    while events or queue:
        while events and (not queue or events[0][0] <= now):
            queue.append(heapq.heappop(events)[2])
        task = min(queue, key=lambda task: rule(task.work, y=now - task.release))
        queue.remove(task)
        waits.append(max(0, now - task.release))
        now = max(now, task.release) + task.work
    return stgp.Score(float(np.mean(waits)), cases=waits, objectives=(rule.steps, rule.expr.size))


def test_a_fitness_function_compiles_with_its_stream_and_its_score(rng):
    problem = stgp.Problem(RULES, fitness=schedule)
    assert compared(problem, programs(problem, rng)).reason == "everything compiles"


@pytest.mark.parametrize(
    ("groups", "params", "result", "inputs"),
    [
        ((library.LISTS, library.PAIRS), {"xs": list[int]}, list[int], [[], [3, 1, 3], [-5] * 9]),
        ((library.HIGHER_ORDER, [library.tail]), {"xs": list[int]}, int, [[], [2, 7, -1]]),
        ((library.TEXT, [library.length]), {"s": str}, str, ["", "a B1 a", "é 12", "x" * 70]),
    ],
    ids=["lists", "lambdas", "strings"],
)
def test_the_stock_library_compiles(groups, params, result, inputs, rng):
    basics = library.add, library.less, library.if_, stgp.ephemeral(int, low=-2, high=4)
    members = [*groups[0], *groups[1], *basics]
    primitives = set_of(members, params, result, prune=True, step_limit=300)
    expected = 3 if result is int else inputs[1]
    problem = stgp.Problem.from_examples(primitives, [((x,), expected) for x in inputs])
    route = compared(problem, programs(problem, rng, 200))
    assert route.handed_back.total() < 0.05 * route.tried


@primitive
def noise(*, rng: np.random.Generator) -> float:
    return rng.normal()


@primitive
def huge(x: float) -> float:
    return float(int(x > 1) * 2**62 * 4 > 0)


def test_a_programs_stream_runs_on_through_its_cases_even_if_one_is_handed_back(rng):
    primitives = set_of([library.add, noise, huge], {"x": float}, float)
    problem = stgp.Problem.from_examples(
        primitives, [(x, x) for x in (0.0, 2.0, 0.5)], approximate=True
    )
    route = compared(problem, programs(problem, rng))
    assert 0 < route.handed_back.total() < route.tried
    assert "beyond 64 bits, at `int(x > 1) * 2 ** 62 * 4` in `huge`" in route.reason


def test_list_constants_are_copied_for_each_visit():
    @primitive(probe=False)
    def spoil(items: list[int]) -> int:
        items.append(1)
        return len(items)

    members = [spoil, library.add, stgp.constant([5])]
    problem = stgp.Problem.from_examples(set_of(members, {"n": int}, int), [(0, 4)])
    exprs = [problem.primitives.parse("add(spoil([5]), spoil([5]))")] * 2
    assert not compared(problem, exprs).handed_back


def test_every_reason_is_given_at_once():
    def fitness(rule):
        text = sys.intern("a")
        with open(text):
            print(1)
        return rule(1.0, 2.0) + len(np.load(text)[1, :2])

    with pytest.raises(stgp.StgpError) as raised:
        stgp.Problem(RULES, fitness=fitness).measure.evaluator("native")
    first = fitness.__code__.co_firstlineno
    for offset, form in enumerate(
        ["sys.intern('a')", "open(text)", "print(1)", "np.load(text)"], 1
    ):
        assert f"`{form}` in `fitness`, line {first + offset}" in str(raised.value)


def test_a_short_run_is_not_compiled(monkeypatch):
    monkeypatch.setattr(routing, "WORTH_COMPILING", math.inf)
    result = stgp.evolve(
        stgp.Problem(RULES, fitness=lambda rule: rule(1, 2)), population=10, generations=1
    )
    assert (result.interpreter, result.interpreter_reason) == ("python", routing.TOO_LITTLE_WORK)


def test_the_route_changes_if_most_cases_are_handed_back(eager):
    def fitness(rule):
        count = 3
        for _ in range(70):
            count *= 2
        return abs(rule(1.0, 2.0)) + count % 7

    result = stgp.evolve(
        stgp.Problem(RULES, fitness=fitness), seed=1, population=200, generations=1
    )
    assert result.interpreter == "python"
    assert "left most of the work" in result.interpreter_reason
    assert "beyond 64 bits, at `count *= 2`" in result.interpreter_reason


def test_a_global_that_changes_between_generations_is_followed(eager):
    offsets = [0.0]
    problem = stgp.Problem(RULES, fitness=lambda rule: offsets[0], cache=False)
    for generation in stgp.generations(problem, seed=1, population=10, generations=3):
        assert generation.record.median == generation.number
        assert generation.interpreter == "native"
        offsets[0] += 1


def test_a_bug_is_reported_as_in_python():
    problem = stgp.Problem(RULES, fitness=lambda rule: {}[rule(1, 2)])
    with pytest.raises(stgp.EvaluationError, match=r"KeyError: 1\.0"):
        problem.score("x", interpreter="native")


@pytest.mark.parametrize("interpreter", ["reference", "python"])
@pytest.mark.parametrize("calls_before", [0, 500], ids=["closures", "generated"])
def test_raises_is_advised_only_for_a_primitives_bug(interpreter, calls_before):
    @primitive(probe=False)
    def inverse(x: float) -> float:
        return 1 / x

    def message(last_call):
        def fitness(rule):
            return sum(rule(1.0) for _ in range(calls_before)) + last_call(rule)

        problem = stgp.Problem(set_of([inverse], {"x": float}, float), fitness=fitness)
        with pytest.raises(stgp.EvaluationError) as raised:
            problem.score("inverse(x)", interpreter=interpreter)
        return str(raised.value)

    assert "`raises=`" in message(lambda rule: rule(0.0))
    for slip in lambda rule: rule(), lambda rule: math.log(-rule(1.0)):
        place = f"See `<lambda>`, line {slip.__code__.co_firstlineno} of test_routes.py."
        assert message(slip).endswith(f"No primitive raised this. {place}")


class TimedKernel:
    """A kernel whose cases each take 10 ms, on a clock of its own."""

    is_stale, has_callbacks, watchlist = False, True, Watchlist()
    now = callback_seconds = compile_seconds = 0.0

    def __init__(self, share_of_callbacks):
        self._share = share_of_callbacks

    def slowest_callbacks(self):
        return ["rot90"]

    def run(self, cases):
        self.now += 0.01 * cases
        self.callback_seconds += 0.01 * cases * self._share
        return cases, {}


@pytest.mark.parametrize("share", [1, 0])
@pytest.mark.parametrize(("python_seconds", "wanted"), [(0.002, "python"), (0.05, "native")])
def test_a_cached_kernel_is_kept_only_if_it_beats_python(
    monkeypatch, python_seconds, wanted, share
):
    kernel, key = TimedKernel(share), object()
    monkeypatch.setattr(routing, "time", SimpleNamespace(perf_counter=lambda: kernel.now))
    routing.Router(0, key, lambda: kernel, is_required=True)
    router, left = routing.Router(0, key, lambda: kernel, is_required=False), 10_000
    while left:
        cases = min(left, router.max_batch)
        if router.run_natively(cases, lambda kernel, cases=cases: kernel.run(cases)) is None:
            with router.timing_python(cases):
                kernel.now += python_seconds * cases
        left -= cases
    assert kernel.now < 1.15 * 10_000 * min(python_seconds, 0.01)
    (later := routing.Router(0, key, lambda: kernel, is_required=False)).decide()
    assert router.name == later.name == wanted
    assert ("`rot90`" in later.reason) == (wanted == "python" and share == 1)


LEVELS, LEVEL_ARRAY = [0], np.zeros(1)


def raises_a_level(x: int) -> int:
    """Only a branch that does not compile sets the flag, so the compiler never sees the write."""
    is_special = False
    if x == 3:
        sys.getrefcount(x)
        is_special = True
    if is_special:
        LEVELS[0] += 10
    return x + LEVELS[0]


def raises_an_element(x: int) -> int:
    """The overflow hands the case back before native code gets to the write."""
    if x == 3 and x**50 > 0:
        LEVEL_ARRAY[0] += 10
    return x + int(LEVEL_ARRAY[0])


@pytest.mark.parametrize("has_cases", [True, False])
@pytest.mark.parametrize("function", [raises_a_level, raises_an_element])
def test_a_global_that_a_handed_back_case_changes_is_seen_by_the_rest(function, has_cases):
    pset = set_of([primitive(function, name="f"), library.add], {"x": int}, int)
    if has_cases:
        problem = stgp.Problem.from_examples(pset, [(1, 0), (3, 0), (2, 0)])
    else:
        problem = stgp.Problem(pset, fitness=lambda program: program(1))
    texts = "f(add(x, x))", "f(add(x, add(x, x)))", "f(x)", "add(x, f(x))"
    values = []
    for interpreter in "python", "native":
        LEVELS[0] = LEVEL_ARRAY[0] = 0
        evaluator = problem.measure.evaluator(interpreter)
        scores = evaluator.scores(list(map(pset.parse, texts)), Conditions())
        values.append([score.value for score in scores])
    assert values[0] == values[1]
    assert "changed a global" in evaluator.route.reason


def test_a_test_modules_asserts_compile():
    def fitness(rule):
        assert rule(1, 2) < 2, "too large"
        return 0

    problem = stgp.Problem(RULES, fitness=fitness)
    assert problem.score("x", interpreter="native").value == 0
    with pytest.raises(stgp.EvaluationError, match="too large"):
        problem.score("y", interpreter="native")


def test_a_timed_cell_compiles():
    pytest.importorskip("IPython")
    cell = (
        "%%time\\n\\nimport stgp\\ndef fitness(rule):\\n    return rule(2)\\n"
        "rules = stgp.PrimitiveSet([stgp.library.add], signature=stgp.signature('f', {'x': int}, int))\\n"
        "print('score', stgp.Problem(rules, fitness=fitness).score('x', interpreter='native').value)"
    )
    code = f'import IPython; IPython.InteractiveShell.instance().run_cell("{cell}")'
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "score 2" in ran.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="it signals one thread")
def test_ctrl_c_stops_endless_native_code_on_every_thread():
    def fitness(rule):
        while rule(1, 2) == 1:
            pass
        return 0

    evaluator = stgp.Problem(RULES, fitness=fitness).measure.evaluator("native", 2)
    main = threading.main_thread().ident
    threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        list(evaluator.scores([RULES.parse("x")] * 100, Conditions()))
    assert next(evaluator.scores([RULES.parse("y")], Conditions())).value == 0


@dataclasses.dataclass
class Config:
    wind: int = 0


@pytest.mark.parametrize("reach", ["default", "partial", "closure", "method"])
def test_a_global_is_followed_however_it_is_reached(reach):
    config = Config()

    def with_default(rule, settings=config):
        return settings.wind

    class Weather:
        def __init__(self):
            self.config = config

        def fitness(self, rule):
            return self.config.wind

    fitness = {
        "default": with_default,
        "partial": functools.partial(with_default, settings=config),
        "closure": lambda rule: config.wind,
        "method": Weather().fitness,
    }[reach]
    evaluator = stgp.Problem(RULES, fitness=fitness).measure.evaluator("native")
    for config.wind in 0, 4:
        assert next(evaluator.scores([RULES.parse("x")], Conditions())).value == config.wind
    assert evaluator.route.name == "native"


def test_an_error_inside_a_raise_is_the_one_that_counts():
    @primitive(raises=ValueError)
    def checked(x: float) -> float:
        if x == 2.5:
            raise ValueError(f"{1 / (x - 2.5)}")
        return x

    problem = stgp.Problem(set_of([checked], {"x": float}, float), fitness=lambda f: f(2.5))
    with pytest.raises(stgp.EvaluationError, match="ZeroDivisionError"):
        problem.score("checked(x)", interpreter="native")


def test_a_global_defaultdict_is_read_natively_until_a_key_is_missing():
    table = collections.defaultdict(list, {1.0: [5]})
    evaluator = stgp.Problem(
        RULES, fitness=lambda f: len(table[f(1, 2)]) + len(table)
    ).measure.evaluator("native")

    def values(*texts):
        return [
            score.value for score in evaluator.scores(list(map(RULES.parse, texts)), Conditions())
        ]

    assert (values("x"), evaluator.route.name) == ([2], "native")
    assert (values("y", "x"), evaluator.route.name) == ([2, 3], "python")
