"""A dispatching rule for a job shop in which jobs keep arriving."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import stgp
from stgp import operators
from stgp.library import add, div, log, max_, min_, mul, sub
from stgp_problems.figures import against_baselines

MACHINES = 10
WARM_UP, MEASURED, COOL_DOWN = 500, 2000, 500
"""Numbers of jobs. The cool-down jobs keep the shop loaded until the measured ones finish."""
ARRIVAL = -1
"""An event is a time and the index of a machine that finishes then, or this for a new job."""


@dataclass
class Operation:
    machines: list[int]  # The indexes of the machines that can do it.
    time: float


@dataclass
class Job:
    operations: list[Operation]  # The operations that are left, in order.
    work: float  # Their total time.
    weight: float
    due: float
    is_measured: bool = False
    ready: float = 0.0  # When it joined its queue.


@dataclass
class Machine:
    queue: list[Job] = field(default_factory=list)
    work: float = 0.0  # The total time of the queued operations.
    job: Job | None = None
    free_at: float = 0.0


def priority(
    PT: float,  # The processing time of the job's operation,
    NPT: float,  # and of its next one, or 0.
    WINQ: float,  # The work in the queue for that next one, or 0.
    WKR: float,  # The job's remaining work,
    NOR: float,  # and its number of remaining operations.
    W: float,  # Its weight.
    DUE: float,  # The time until it is due.
    WAIT: float,  # The time that it has waited in this queue.
    WIQ: float,  # The work in this queue,
    NIQ: float,  # and the number of jobs.
) -> float:
    """A free machine takes the waiting job for which this is least."""
    raise NotImplementedError


Priority = Callable[[float, float, float, float, float, float, float, float, float, float], float]
Route = Callable[[Job, list[Machine], float], int]
"""Chooses the machine for a job's next operation, given all the machines and the time."""


def weighted_atc(k: float, b: float) -> str:
    """The logarithm of PT / W * exp(slack / (k * mean PT)), where later work counts `b` times."""
    slack = f"max(0.0, sub(sub(DUE, PT), mul({b}, sub(WKR, PT))))"
    return f"add(log(div(PT, W)), div({slack}, mul({k}, div(WIQ, NIQ))))"


BASELINES = {
    "FIFO": "sub(0.0, WAIT)",
    "EDD": "DUE",
    "WSPT": "div(PT, W)",
    "2PT+WINQ+NPT": "add(add(PT, PT), add(WINQ, NPT))",
    "WATC": weighted_atc(k=10.0, b=1.0),
}


def random_job(now: float, flexibility: int, rng: np.random.Generator) -> Job:
    """A job whose operations may each run on 1 to `flexibility` machines."""
    operations = []
    for machine in rng.permutation(MACHINES)[: rng.integers(2, 11)]:
        machines, count = [int(machine)], rng.integers(1, flexibility + 1)
        while len(machines) < count:
            if (other := int(rng.integers(MACHINES))) not in machines:
                machines.append(other)
        operations.append(Operation(machines, rng.uniform(1, 99)))
    work, chance = sum(operation.time for operation in operations), rng.random()
    weight = 1.0 if chance < 0.2 else 2.0 if chance < 0.8 else 4.0
    return Job(operations, work, weight, due=now + 1.5 * work)


def take_job(rule: Priority, machine: Machine, shop: list[Machine], now: float) -> Job:
    """Remove the job of least priority from a machine's queue. A tie goes to the earliest."""
    queue = machine.queue

    def rank(index: int) -> float:
        job, next_time, next_work = queue[index], 0.0, 0.0
        if len(job.operations) > 1:
            next_time = job.operations[1].time
            next_work = min(shop[other].work for other in job.operations[1].machines)
        return rule(
            job.operations[0].time,
            next_time,
            next_work,
            job.work,
            float(len(job.operations)),
            job.weight,
            job.due - now,
            now - job.ready,
            machine.work,
            float(len(queue)),
        )

    taken = queue.pop(min(range(len(queue)), key=rank) if len(queue) > 1 else 0)
    machine.work = machine.work - taken.operations[0].time if queue else 0.0
    return taken


def simulate(
    rule: Priority, route: Route, flexibility: int, load: float, rng: np.random.Generator
) -> float:
    """The mean weighted tardiness of the measured jobs, in one simulation."""
    mean_gap = 6 * 50 / (MACHINES * load)  # The mean job has 6 operations of time 50.
    shop = [Machine() for _ in range(MACHINES)]
    events = [(0.0, ARRIVAL)]
    arrived, finished, tardiness = 0, 0, 0.0

    def start_if_free(index: int, now: float) -> None:
        machine = shop[index]
        if machine.job is None and machine.queue:
            machine.job = job = take_job(rule, machine, shop, now)
            machine.free_at = now + job.operations[0].time
            heapq.heappush(events, (machine.free_at, index))

    while finished < MEASURED:
        now, index = heapq.heappop(events)
        if index == ARRIVAL:
            job = random_job(now, flexibility, rng)
            job.is_measured = WARM_UP <= arrived < WARM_UP + MEASURED
            arrived += 1
            if arrived < WARM_UP + MEASURED + COOL_DOWN:
                heapq.heappush(events, (now + rng.exponential(mean_gap), ARRIVAL))
        else:
            done, shop[index].job = shop[index].job, None
            assert done is not None
            job = done
            job.work -= job.operations.pop(0).time
        if job.operations:
            job.ready, chosen = now, route(job, shop, now)
            shop[chosen].queue.append(job)
            shop[chosen].work += job.operations[0].time
            start_if_free(chosen, now)
        elif job.is_measured:
            finished += 1
            tardiness += job.weight * max(0.0, now - job.due)
        if index != ARRIVAL:
            start_if_free(index, now)
    return tardiness / MEASURED


def only_machine(job: Job, shop: list[Machine], now: float) -> int:
    return job.operations[0].machines[0]


def require_load(load: float) -> None:
    if not 0 < load < 1:
        raise stgp.StgpError(f"The load must be above 0 and below 1, such as 0.9, not {load}.")


PRIMITIVES = add, sub, mul, div, min_, max_, log, stgp.ephemeral(float, low=0, high=50, step=0.5)


def build(load: float = 0.9) -> stgp.Problem[..., float]:
    """A dispatching rule for a dynamic job shop, with the least mean weighted tardiness."""
    require_load(load)
    primitives = stgp.PrimitiveSet(PRIMITIVES, signature=priority)

    def tardiness(rule: Priority, *, rng: np.random.Generator) -> float:
        return simulate(rule, only_machine, 1, load, rng)

    def details(rule: stgp.Candidate[..., float]) -> dict[str, object]:
        return against_baselines(built, rule.expr, BASELINES)

    built = stgp.Problem(primitives, fitness=tardiness, details=details)
    return built


SETTINGS = {
    "population": 300,
    "generations": 80,
    "generation": operators.RampedHalfAndHalf(2, 4),
    "selection": operators.Tournament(5, distinct=True),
    "elites": 10,
    "max_size": 40,
}
problem = stgp.ProblemDefinition(build, presets={"default": SETTINGS})
