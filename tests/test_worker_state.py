"""Workers solve the problem as it stands in the parent, or the run stops and says why."""

import concurrent.futures
import decimal
import importlib
import importlib.util
import multiprocessing
import os
import random
import sys
import textwrap
import threading
import types
import uuid

import pytest

import stgp
from tests.samples import NUMBERS, story

SETTINGS = {"seed": 1, "population": 12, "generations": 2, "max_size": 15, "interpreter": "python"}


@pytest.fixture(scope="module")
def executor():
    """A process that is already running, and that each test leaves to the next."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(int).result()
        yield pool


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Writes a package with a new name, and imports its first module."""
    name = f"user_{uuid.uuid4().hex}"

    def write(parent=tmp_path, **modules):
        (folder := parent / name).mkdir(parents=True)
        for module, source in {**modules, "__init__": ""}.items():
            (folder / f"{module}.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(parent)
        return [importlib.import_module(f"{name}.{module}") for module in modules]

    yield write
    for module in [module for module in sys.modules if module.startswith(name)]:
        del sys.modules[module]


def first_scores(problem, **settings):
    [generation] = stgp.generations(problem, **{**SETTINGS, "generations": 0, **settings})
    return list(generation.population.scores)


WORLD = """
    import dataclasses, enum, functools, logging, sqlite3, threading
    import attrs, numpy as np, stgp
    from . import config

    NUMBER, TABLE, ARRAY, SPELT_OUT = 0, {"a": [0]}, np.zeros(3), 0
    IN_LAMBDA = IN_CACHE = IN_PRIMITIVE = IN_FACTORY = IN_PROPERTY = IN_DISPATCH = 0
    LOCK, LOG, DATABASE = threading.Lock(), logging.getLogger(__name__), sqlite3.connect(":memory:")

    class Mode(enum.Enum):
        OFF = 0
        ON = 1

    class Token: ...

    class Bunch(dict):  # It pickles, but does not unpickle.
        def __setstate__(self, state): raise RuntimeError

    class Simulator:
        gravity = 0
        def __init__(self): self.lock, self.speed = threading.Lock(), 0
        def step(self): return 0
        @property
        def level(self): return IN_PROPERTY

    class Rocket(Simulator): ...

    @attrs.frozen
    class Frozen:
        size: int = 0

    @dataclasses.dataclass
    class Made:
        size: int = dataclasses.field(default_factory=lambda: IN_FACTORY)

    MODE, FAST, SLOW, ROCKET, FROZEN, BUNCH = Mode.OFF, Token(), Token(), Rocket(), Frozen(), Bunch(a=0)
    PACE, BUNCH.label, locked = SLOW, "", lambda: LOCK and IN_LAMBDA

    def helper(): return 0
    def with_default(table=TABLE): return table is TABLE and table["a"][0]
    def counter():
        count = 0
        def bump(by):
            nonlocal count
            count += by
            return count
        return bump
    bump = counter()

    @functools.cache
    def cached(): return IN_CACHE

    @functools.singledispatch
    def dispatched(value): return 0
    dispatched.register(int, lambda value: IN_DISPATCH)

    @stgp.primitive
    def shift(x: float) -> float: return x + IN_PRIMITIVE

    def fitness(program):
        from . import late
        with LOCK:
            LOG.debug("%s", DATABASE.execute("select 1").fetchone())
        return (
            NUMBER, ARRAY[1], globals()["SPELT" + "_" * len("x") + "OUT"], locked(), MODE.value,
            int(PACE is FAST), ROCKET.speed, ROCKET.gravity, ROCKET.step(), ROCKET.level,
            FROZEN.size, Made().size, BUNCH["a"], helper(), with_default(), bump(0), cached(),
            dispatched(0), config.VALUE, late.VALUE, program(0.0),
        )
"""


@pytest.mark.parametrize("where", ["workers", "executor"])
def test_whatever_was_changed_after_import_reaches_the_workers(where, package, executor):
    world, config, late = package(world=WORLD, config="VALUE = 0", late="VALUE = 0")
    for name in vars(world):
        if name.startswith("IN_") or name in ("NUMBER", "SPELT_OUT"):
            setattr(world, name, 1)
    world.TABLE["a"][0] = world.ARRAY[1] = world.BUNCH["a"] = config.VALUE = late.VALUE = 1
    world.ROCKET.speed = world.Simulator.gravity = 1
    world.MODE, world.PACE, world.FROZEN = world.Mode.ON, world.FAST, world.Frozen(1)
    world.helper, world.Simulator.step = lambda: 1, lambda self: 1
    world.bump(1)
    signature = stgp.signature("f", {"x": float}, float)
    primitives = stgp.PrimitiveSet([world.shift], signature=signature)
    problem = stgp.Problem(primitives, fitness=world.fitness)
    settings = {
        where: {"workers": 2, "executor": executor}[where],
        "initial": ["shift(x)"] * 2,
        "population": 2,
    }
    assert first_scores(problem, **settings)[0].value == (1,) * 21
    world.DATABASE.close()


POWER = """
    POWER = 2
    def fitness(program):
        return sum(abs(program(x) - x**POWER) for x in (2.0, 3.0))
"""


def test_a_change_between_runs_or_generations_reaches_them(package, executor):
    [world] = package(world=POWER)
    problem = stgp.Problem(NUMBERS, fitness=world.fitness, cache=False)

    def scores(**settings):
        world.POWER, found = 3, []
        for generation in stgp.generations(problem, **SETTINGS, **settings):
            found.append(list(generation.population.scores))
            world.POWER = 5 if generation.number == 0 else 3
        return found

    assert scores() == scores(executor=executor) == scores(timeout=60)


def test_islands_and_experiments_get_the_state_too(package, executor):
    [world] = package(world=POWER)
    world.POWER, problem = 3, stgp.Problem(NUMBERS, fitness=world.fitness)
    islands = {**SETTINGS, "islands": 2, "migration_interval": 2}
    assert story(stgp.evolve(problem, **islands, executor=executor)) == story(
        stgp.evolve(problem, **islands)
    )
    trials = {"seeds": 2, "population": 12, "generations": 1, "interpreter": "python"}
    assert stgp.experiment(problem, **trials, executor=executor) == stgp.experiment(
        problem, **trials, workers=1
    )


def test_a_file_that_was_edited_or_loaded_by_path(package, executor, tmp_path, monkeypatch):
    (path := tmp_path / "plugin.py").write_text(textwrap.dedent(POWER))
    spec = importlib.util.spec_from_file_location(f"plugin_{uuid.uuid4().hex}", path)
    monkeypatch.setitem(sys.modules, spec.name, world := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(world)
    path.write_text(textwrap.dedent(POWER).replace("abs(", "100 + abs("))
    problem = stgp.Problem(NUMBERS, fitness=world.fitness)
    assert first_scores(problem, executor=executor) == first_scores(problem)


def test_an_installed_package_that_uses_stgp_counts_as_the_users(package, executor, tmp_path):
    [world] = package(tmp_path / "site-packages", world=f"    import stgp{POWER}")
    world.POWER, problem = 3, stgp.Problem(NUMBERS, fitness=world.fitness)
    assert first_scores(problem, executor=executor) == first_scores(problem)


def test_threads_leave_the_parents_modules_alone(package):
    [world] = package(world="SEEN = []\ndef fitness(p):\n  SEEN.append(1)\n  return p(1.0)")
    seen = world.SEEN
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        stgp.evolve(stgp.Problem(NUMBERS, fitness=world.fitness), **SETTINGS, executor=threads)
    assert world.SEEN is seen


def test_local_workers_follow_the_environment(monkeypatch):
    monkeypatch.setenv("OFFSET", "0")
    problem = stgp.Problem(NUMBERS, fitness=lambda p: int(os.environ["OFFSET"]), cache=False)
    for generation in stgp.generations(problem, **SETTINGS, timeout=60):
        assert generation.population.scores[-1].value == generation.number
        monkeypatch.setenv("OFFSET", str(generation.number + 1))


def test_a_setting_of_a_library_stops_the_run_and_is_named(package, tmp_path):
    [library] = package(tmp_path / "site-packages", library=POWER)
    library.POWER, problem = 3, stgp.Problem(NUMBERS, fitness=lambda p: library.fitness(p))
    cause = r"library\.POWER is 3 here, and 2 there"
    with pytest.raises(stgp.StgpError, match=cause):
        stgp.evolve(problem, **SETTINGS, timeout=60)
    with pytest.raises(stgp.StgpError, match=cause):
        stgp.experiment(problem, seeds=2, population=12, generations=1, workers=2)


def test_other_differences_are_named(executor, monkeypatch):
    def run(fitness):
        stgp.evolve(stgp.Problem(NUMBERS, fitness=fitness), **SETTINGS, executor=executor)

    monkeypatch.setenv("TOKEN", "secret")
    with pytest.raises(stgp.StgpError, match="environment variable TOKEN is set") as raised:
        run(lambda p: len(os.environ.get("TOKEN", "")))
    assert "secret" not in str(raised.value)
    with decimal.localcontext(prec=3), pytest.raises(stgp.StgpError, match=r"decimal\.getcontext"):
        run(lambda p: float(decimal.Decimal(1) / 3))


@pytest.mark.parametrize("read", ["DEVICE is None", "DEVICE.locked()"])
def test_what_cannot_be_sent_is_named_if_it_matters(read, package, executor):
    [world] = package(world=f"DEVICE = None\ndef fitness(p): return int({read})")
    world.DEVICE = threading.Lock()
    with pytest.raises(stgp.StgpError, match=r"world\.DEVICE is not sent to workers"):
        stgp.evolve(stgp.Problem(NUMBERS, fitness=world.fitness), **SETTINGS, executor=executor)


def test_a_module_that_workers_cannot_import_is_named(executor, monkeypatch):
    monkeypatch.setitem(sys.modules, "made_up", module := types.ModuleType("made_up"))
    module.__file__ = "nowhere.py"
    exec(textwrap.dedent(POWER), vars(module))
    with pytest.raises(stgp.StgpError, match=r"cannot load the problem.*made_up"):
        stgp.evolve(stgp.Problem(NUMBERS, fitness=module.fitness), **SETTINGS, executor=executor)


def test_noise_is_not_taken_for_a_difference(executor):
    problem = stgp.Problem(NUMBERS, fitness=lambda p: random.SystemRandom().random())
    assert stgp.evolve(problem, **SETTINGS, executor=executor).stopped == "generations"


LAZY = """
    import threading
    READY, HANDLES = False, {}
    def fitness(program):
        global READY
        if not READY:
            READY, HANDLES["device"] = True, threading.Lock()
        with HANDLES["device"]:
            return abs(program(2.0) - 7)
"""


def test_a_handle_that_is_opened_on_first_use_stays_with_each_process(package, executor):
    exec(textwrap.dedent(LAZY), script := {"__name__": "__main__"})
    for fitness in script["fitness"], package(world=LAZY)[0].fitness:
        problem = stgp.Problem(NUMBERS, fitness=fitness)
        spread = stgp.evolve(problem, **SETTINGS, executor=executor, islands=2)
        assert story(spread) == story(stgp.evolve(problem, **SETTINGS, islands=2))
