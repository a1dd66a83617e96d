"""The bundled packing and scheduling problems."""

import functools
import math
from statistics import fmean

import numpy as np
import pytest

import stgp
from stgp_problems import bin_packing, figures, flexible_job_shop, job_shop
from stgp_problems.job_shop import Job, Machine, Operation


@functools.cache
def built(module):
    """One problem for all the tests, so that its simulator is compiled once."""
    return module.build()


def details(problem, text):
    return problem.details(
        *problem.candidates(problem.program(text), problem.measure.evaluator("auto"))
    )


def excess_by_the_definition(rule, items, capacity):
    rooms = []
    for item in items:
        fitting = [room for room in [*rooms, capacity] if room >= item]
        room = max(fitting, key=lambda room: (rule(item, room, capacity), -room))
        if room < capacity:
            rooms.remove(room)
        rooms.append(room - item)
    return 100 * (len(rooms) / math.ceil(sum(items) / capacity) - 1)


@pytest.mark.parametrize("name", bin_packing.FAMILIES)
@pytest.mark.parametrize(
    "rule",
    [
        bin_packing.best_fit,
        bin_packing.two_thresholds(3, 25),
        lambda item, room, capacity: 0.0,
        lambda item, room, capacity: room,
        lambda item, room, capacity: (room * 7 + item) % 5,
    ],
)
def test_counting_rooms_packs_as_rating_every_bin_does(name, rule):
    family, items = bin_packing.FAMILIES[name], bin_packing.instances(name, 1, seed=9)[0][:300]
    assert set(items) <= set(family.sizes)
    assert bin_packing.excesses(rule, [items], family) == [
        excess_by_the_definition(rule, items, family.capacity)
    ]


@pytest.mark.parametrize(
    ("name", "best_fit", "thresholds"), [("weibull", 4.1, 1.06), ("uniform", 5.2, 2.86)]
)
def test_the_known_packings(name, best_fit, thresholds):
    found = details(bin_packing.build(name), "sub(item, room)")
    assert found["baselines"] == pytest.approx(
        {"best fit": best_fit, "two thresholds": thresholds}, abs=0.05
    )
    low, high = found["excess_interval"]
    assert low < found["excess"] == found["baselines"]["best fit"] < high


def test_a_short_search_beats_best_fit_on_fresh_instances(monkeypatch):
    monkeypatch.setitem(
        bin_packing.FAMILIES, "weibull", bin_packing.FAMILIES["weibull"]._replace(batch=1)
    )
    problem, settings = bin_packing.problem.prepare(population=300, generations=8, islands=1)
    result = stgp.evolve(problem, seed=1, workers=1, interpreter="native", **settings)
    assert result.details["excess"] < result.details["baselines"]["best fit"]


@pytest.mark.parametrize("flexibility", [1, 4])
def test_jobs_have_their_distributions(flexibility):
    rng = np.random.default_rng(1)
    jobs = [job_shop.random_job(7.0, flexibility, rng) for _ in range(2000)]
    operations = [operation for job in jobs for operation in job.operations]
    assert {len(job.operations) for job in jobs} == set(range(2, 11))
    assert {len(set(each.machines)) for each in operations} == set(range(1, flexibility + 1))
    assert all(1 <= each.time <= 99 for each in operations)
    assert fmean(job.work for job in jobs) == pytest.approx(300, rel=0.03)
    shares = [fmean(job.weight == weight for job in jobs) for weight in (1, 2, 4)]
    assert shares == pytest.approx([0.2, 0.6, 0.2], abs=0.03)
    for job in jobs:
        assert job.due == 7 + 1.5 * sum(each.time for each in job.operations)
        assert len({each.machines[0] for each in job.operations}) == len(job.operations)


def test_the_rules_see_the_shop():
    first = Job([Operation([0], 5.0), Operation([1, 2], 7.0)], 12.0, 2.0, due=30.0, ready=4.0)
    second = Job([Operation([0], 3.0)], 3.0, 4.0, due=8.0, ready=9.0)
    shop = [Machine([first, second], 8.0), Machine(work=20.0), Machine(work=11.0, free_at=25.0)]
    seen = []

    def least_first(*features):
        seen.append(features)
        return features[0]

    assert job_shop.take_job(least_first, shop[0], shop, 10.0) is second
    assert seen == [(5, 7, 11, 12, 2, 2, 20, 6, 8, 2), (3, 0, 0, 3, 1, 4, -2, 1, 8, 2)]
    assert shop[0] == Machine([first], 5.0)
    first.work -= first.operations.pop(0).time
    assert flexible_job_shop.choose_machine(least_first, first, shop, 10.0) == 2
    assert seen[2:] == [(20, 0, 0, 7, 7, 2, 20), (11, 0, 15, 7, 7, 2, 20)]


def test_the_machines_are_as_busy_as_the_load():
    busy = []

    def route(job, shop, now):
        busy.append(fmean(machine.job is not None for machine in shop))
        return job_shop.only_machine(job, shop, now)

    job_shop.simulate(lambda *_: 0.0, route, 1, 0.9, np.random.default_rng(1))
    # The machine that has just finished an operation is free while its job is routed.
    assert fmean(busy) + 0.1 * 5 / 6 == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("module", "rules"),
    [
        (bin_packing, "div(item, sub(room, add(item, 3.0)))"),
        (job_shop, job_shop.BASELINES["WATC"]),
        (flexible_job_shop, flexible_job_shop.BASELINES["least backlog, WATC"]),
    ],
)
def test_native_code_gives_pythons_score(module, rules):
    problem = built(module)
    native, python = (problem.score(rules, interpreter=name) for name in ("native", "python"))
    assert native.value == python.value > 0


def test_a_rule_is_compared_with_the_best_baseline_in_the_same_simulations(monkeypatch):
    monkeypatch.setattr(figures, "FRESH", 12)
    found = details(built(job_shop), "DUE")
    means = found["baselines"]
    best, second, *rest = sorted(means, key=means.get)
    assert ({best, second}, rest) == ({"WATC", "WSPT"}, ["2PT+WINQ+NPT", "EDD", "FIFO"])
    assert (found["tardiness"], found["best_baseline"]) == (means["EDD"], best)
    assert found["gain"] == pytest.approx(100 * (1 - means["EDD"] / means[best]), abs=0.1)
    assert found["gain_interval"][0] < found["gain"] < found["gain_interval"][1] < 0


def test_intervals():
    values = np.random.default_rng(0).normal(size=400)
    low, high = figures.interval(values)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.05)
    assert figures.interval([2, 4, 6], paired=[1, 2, 3]) == [2, 2]


@pytest.mark.parametrize("module", [job_shop, flexible_job_shop])
@pytest.mark.parametrize("load", [0.0, 1.0, 90.0, math.nan])
def test_an_impossible_load_is_refused(module, load):
    with pytest.raises(stgp.StgpError, match="load must be above 0 and below 1"):
        module.build(load)
