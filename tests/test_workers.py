import concurrent.futures
import contextlib
import math
import multiprocessing
import os
import subprocess
import sys
import textwrap
import threading
import time

import pytest

import stgp
from stgp import library, primitive
from stgp import operators as op
from stgp.workers import external
from tests.samples import NUMBERS, curve_problem, noisy_fitness, set_of, story

SEARCH = {"seed": 4, "population": 30, "generations": 4, "max_size": 25}
# In Python, no worker spends time on compiling, and `workers=` means processes, not threads.
SETTINGS = {**SEARCH, "interpreter": "python"}
ISLANDS = {**SETTINGS, "generations": 7, "islands": 3, "migration_interval": 2}
NOISY = stgp.Problem(NUMBERS, fitness=noisy_fitness)


@contextlib.contextmanager
def cluster_of(workers):
    pytest.importorskip("distributed")
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            scheduler_kwargs=loopback,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with cluster_of(2) as found:
        yield found


def local_problem():
    offset = 0.25

    @primitive
    def shifted(x: float) -> float:
        return x + offset

    members = [shifted, library.mul, stgp.ephemeral(float, lambda rng: round(rng.normal(), 2))]
    return stgp.Problem(
        set_of(members, {"x": float}, float), fitness=lambda p, *, rng: abs(p(rng.random()) - 9)
    )


@pytest.mark.parametrize(
    ("settings", "workers"), [(SETTINGS, 2), (ISLANDS, 3)], ids=["whole", "islands"]
)
@pytest.mark.parametrize("on_cluster", [False, True])
def test_one_seed_gives_one_history_on_any_workers(settings, workers, on_cluster, request):
    problem = local_problem()
    wanted = story(stgp.evolve(problem, **settings, workers=1))
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        pools = [{"workers": workers}, {"executor": threads}]
        for pool in [{"executor": request.getfixturevalue("client")}] if on_cluster else pools:
            assert story(stgp.evolve(problem, **settings, **pool)) == wanted


def test_a_worker_runs_native_code(client):
    result = stgp.evolve(NOISY, **SEARCH, executor=client, interpreter="native")
    assert story(result) == story(stgp.evolve(NOISY, **SETTINGS))


def test_islands_breed_apart_until_their_best_migrate():
    def last(**settings):
        *_, generation = stgp.generations(
            curve_problem(),
            **{**ISLANDS, **settings},
            initial=["add(x, 1.125)"] * 10,
            mutation_rate=0,
            crossover_rate=0,
            optimize_constants=False,
            selection=op.Tournament(50),
        )
        assert generation.evaluations == 30 * 8
        return len({score.value for score in generation.population.scores})

    assert (last(migrants=0), last(migrants=1)) == (3, 1)


def test_islands_under_nsga2_and_a_budget():
    settings = {**ISLANDS, "selection": op.Nsga2(), "generations": None, "evaluations": 130}
    result = stgp.evolve(curve_problem(), optimize_constants=False, **settings)
    assert ([r.generation for r in result.history], result.evaluations) == ([0, 1, 2, 3], 120)


def hanging_and_crashing_problem():
    def fitness(program):
        text = str(program.expr)
        if text == "sub(x, x)":
            time.sleep(600)
        if text == "div(x, x)":
            os._exit(1)
        return abs(program(2.0))

    return stgp.Problem(NUMBERS, fitness=fitness)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_program_that_hangs_or_kills_is_invalid(on_cluster, request):
    run = stgp.generations(
        hanging_and_crashing_problem(),
        seed=1,
        population=5,
        generations=1,
        initial=["x", "sub(x, x)", "div(x, x)", "add(x, x)", "mul(x, x)"],
        timeout=1.5,
        interpreter="python",
        executor=request.getfixturevalue("client") if on_cluster else None,
    )
    first, second = run
    assert [score.invalid for score in first.population.scores] == [0, 1, 1, 0, 0]
    assert second.number == 1


@pytest.mark.parametrize("where", ["local", "cluster", "pool"])
def test_a_lost_worker_costs_only_time(where, request, tmp_path):
    parent, mark = os.getpid(), tmp_path / "died"

    def fitness(program, *, rng):
        if os.getpid() != parent and program.expr.size > 9 and not mark.exists():
            mark.touch()
            os._exit(1)
        return noisy_fitness(program, rng=rng)

    problem, wanted = stgp.Problem(NUMBERS, fitness=fitness), story(stgp.evolve(NOISY, **SETTINGS))
    if where == "pool":
        pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with pool, pytest.warns(RuntimeWarning, match="executor is broken"):
            result = stgp.evolve(problem, **SETTINGS, executor=pool)
    else:
        executor = request.getfixturevalue("client") if where == "cluster" else None
        result = stgp.evolve(problem, **SETTINGS, workers=2, executor=executor)
    assert mark.exists()
    assert story(result) == wanted


def test_the_data_goes_to_each_worker_once(client, tmp_path):
    class Data:
        def __reduce__(self):
            return opened, ()

    def opened():
        with (tmp_path / "log").open("a") as log:
            print(os.getpid(), file=log)
        return 1

    data = Data()
    stgp.evolve(
        stgp.Problem(NUMBERS, fitness=lambda p: p(1.0) * bool(data)), **SETTINGS, executor=client
    )
    pids = (tmp_path / "log").read_text().split()
    assert 1 <= len(pids) == len(set(pids))


def test_a_bug_in_a_worker_is_reported():
    problem = stgp.Problem(NUMBERS, fitness=lambda program: [][0])
    with pytest.raises(stgp.EvaluationError, match=r"(?s)IndexError.*program:"):
        stgp.evolve(problem, **SETTINGS, timeout=60)


SCRIPT = """
    import enum, typing, attrs, stgp
    Count = typing.NewType("Count", int)
    class Mode(enum.Enum):
        UP = 1
        DOWN = -1
    @attrs.define
    class Dial(stgp.State):
        at: int
    @stgp.primitive
    def turn(dial: Dial, mode: Mode, by: Count) -> Count:
        dial.at += mode.value * by
        return by
    def plan(dial: Dial) -> Count: ...
    primitives = stgp.PrimitiveSet([turn, stgp.ephemeral(Count, low=1, high=9)], signature=plan)
    problem = stgp.Problem.from_states(primitives, [Dial(0)], error=lambda dial: abs(dial.at - 61))
    if __name__ != "__problem__":
        runs = [stgp.evolve(problem, seed=1, population=30, generations=3, interpreter="python", workers=n) for n in (1, 2)]
        assert runs[0].history == runs[1].history
"""


def test_a_script_with_no_main_guard_and_a_problem_file(tmp_path, cli):
    (script := tmp_path / "script.py").write_text(textwrap.dedent(SCRIPT))
    subprocess.run([sys.executable, script], check=True)
    command = "run", script, "--seed", 1, "--population", 30, "--generations", 2, "--json"
    here = cli(*command).json["program"]
    assert cli(*command, "--workers", 2, "--interpreter", "python").json["program"] == here


def test_a_problem_file_on_a_cluster(tmp_path, cli, client):
    (script := tmp_path / "script.py").write_text(textwrap.dedent(SCRIPT))
    command = "run", script, "--seed", 1, "--population", 30, "--generations", 2, "--json"
    assert (
        cli(*command, "--scheduler", client.scheduler.address).json["program"]
        == cli(*command).json["program"]
    )


def test_an_experiment_on_a_cluster(client):
    settings = {"seeds": 3, "population": 20, "generations": 2, "interpreter": "python"}
    assert stgp.experiment(NOISY, **settings, executor=client) == stgp.experiment(
        NOISY, **settings, workers=1
    )


def test_a_worker_that_is_replaced_is_sent_the_problem_again():
    context, settings = multiprocessing.get_context("spawn"), {**SETTINGS, "generations": 1}
    with concurrent.futures.ProcessPoolExecutor(1, context, max_tasks_per_child=12) as pool:
        first_pid = pool.submit(os.getpid).result()
        result = stgp.evolve(NOISY, **settings, executor=pool, workers=1)
        assert pool.submit(os.getpid).result() != first_pid
    assert story(result) == story(stgp.evolve(NOISY, **settings))


def test_a_clock_that_does_not_tick(monkeypatch):
    wanted = story(stgp.evolve(curve_problem(), **SETTINGS))
    for clock in "monotonic", "perf_counter":
        monkeypatch.setattr(time, clock, lambda: 1000.0)
    for interpreter in "python", "native":
        result = stgp.evolve(curve_problem(), **SEARCH, workers=2, interpreter=interpreter)
        assert story(result) == wanted


def test_an_executor_that_is_shut_down_is_replaced():
    threads = concurrent.futures.ThreadPoolExecutor(1)
    with pytest.warns(RuntimeWarning, match="executor is broken"):
        result = stgp.evolve(NOISY, **SETTINGS, executor=threads, stop=lambda _: threads.shutdown())
    assert story(result) == story(stgp.evolve(NOISY, **SETTINGS))


def test_an_adaptive_cluster_that_starts_empty(monkeypatch):
    monkeypatch.setattr(external, "EMPTY_CLUSTER_SECONDS", math.inf)
    with cluster_of(0) as client:
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=1000)
        result = stgp.evolve(NOISY, **SETTINGS, executor=client)
    assert story(result) == story(stgp.evolve(NOISY, **SETTINGS))


def test_a_cluster_that_loses_every_worker_and_gains_another(monkeypatch):
    monkeypatch.setattr(external, "EMPTY_CLUSTER_SECONDS", 0)
    monkeypatch.setattr(external, "_COUNT_INTERVAL_SECONDS", 0)
    with cluster_of(1) as client:

        def change(generation):
            if generation.number == 0:
                client.cluster.scale(0)
                while client.nthreads():
                    time.sleep(0.01)
            elif generation.number == 2:
                client.cluster.scale(1)
                client.wait_for_workers(1)

        with pytest.warns(RuntimeWarning, match="cluster has no worker"):
            result = stgp.evolve(NOISY, **SETTINGS, executor=client, stop=change)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert story(result) == story(stgp.evolve(NOISY, **SETTINGS))


@pytest.mark.parametrize("closing", ["client", "cluster"])
def test_a_cluster_that_closes_while_it_has_jobs(closing, tmp_path):
    def fitness(program, *, rng):
        if "distributed.worker" in sys.modules and os.getpid() != parent:
            (tmp_path / "started").touch()
            while not (tmp_path / "closed").exists():
                time.sleep(0.01)
        return noisy_fitness(program, rng=rng)

    def close():
        while not (tmp_path / "started").exists():
            time.sleep(0.01)
        threading.Timer(0.3, (tmp_path / "closed").touch).start()
        (client if closing == "client" else client.cluster).close()

    parent = os.getpid()
    with cluster_of(1) as client, concurrent.futures.ThreadPoolExecutor(1) as closer:
        closer.submit(close)
        with pytest.warns(RuntimeWarning, match="cluster has closed"):
            result = stgp.evolve(
                stgp.Problem(NUMBERS, fitness=fitness), **SETTINGS, executor=client
            )
    assert story(result) == story(stgp.evolve(NOISY, **SETTINGS))
