"""A routing rule and a dispatching rule, evolved together for a flexible job shop.

The shop is that of `job_shop`, but each operation may run on any of 1 to 4 machines.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import stgp
from stgp_problems import job_shop
from stgp_problems.figures import against_baselines
from stgp_problems.job_shop import PRIMITIVES, Job, Machine, Priority

FLEXIBILITY = 4


def routing(
    WIQ: float,  # The work in the machine's queue,
    NIQ: float,  # and the number of jobs.
    BUSY: float,  # The time until it finishes its present operation, or 0.
    PT: float,  # The processing time of the operation to be routed.
    WKR: float,  # The job's remaining work.
    W: float,  # Its weight.
    DUE: float,  # The time until it is due.
) -> float:
    """An operation that becomes ready joins the queue of the machine for which this is least."""
    raise NotImplementedError


Routing = Callable[[float, float, float, float, float, float, float], float]

ROUTINGS = {"least queue": "WIQ", "least backlog": "add(WIQ, BUSY)"}
DISPATCHING = job_shop.BASELINES | {"WATC": job_shop.weighted_atc(k=10.0, b=0.0)}
BASELINES = {
    f"{first}, {second}": (ROUTINGS[first], DISPATCHING[second])
    for first in ROUTINGS
    for second in DISPATCHING
}


def choose_machine(rule: Routing, job: Job, shop: list[Machine], now: float) -> int:
    """The machine that the rule rates least, of those that can do the job's next operation."""
    operation = job.operations[0]

    def rank(index: int) -> float:
        machine = shop[index]
        return rule(
            machine.work,
            float(len(machine.queue)),
            max(0.0, machine.free_at - now),
            operation.time,
            job.work,
            job.weight,
            job.due - now,
        )

    return min(operation.machines, key=rank)


def build(load: float = 0.9) -> stgp.Problem[[], Any]:
    """Two rules for a flexible job shop: one routes operations, and one dispatches them."""
    job_shop.require_load(load)
    sets = (
        stgp.PrimitiveSet(PRIMITIVES, signature=routing),
        stgp.PrimitiveSet(PRIMITIVES, signature=job_shop.priority),
    )

    def tardiness(router: Routing, dispatcher: Priority, *, rng: np.random.Generator) -> float:
        def route(job: Job, shop: list[Machine], now: float) -> int:
            return choose_machine(router, job, shop, now)

        return job_shop.simulate(dispatcher, route, FLEXIBILITY, load, rng)

    def details(*rules: stgp.Candidate[..., float]) -> dict[str, object]:
        return against_baselines(built, tuple(rule.expr for rule in rules), BASELINES)

    built = stgp.Problem.from_sets(sets, fitness=tardiness, details=details)
    return built


problem = stgp.ProblemDefinition(
    build, presets={"default": job_shop.SETTINGS | {"generations": 40}}
)
