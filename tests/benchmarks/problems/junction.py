"""Evolve the rule for when a traffic signal changes phase."""

from __future__ import annotations

import attrs

import stgp
from stgp import library

PHASES = (("N", "S"), ("E", "W"))
LOST_TIME = 2


@attrs.define
class Junction(stgp.State):
    demand: dict[str, float]
    queues: dict[str, int] = attrs.field(factory=lambda: dict.fromkeys("NSEW", 0))
    phase: int = 0
    elapsed: int = 0
    delay: int = 0


@stgp.primitive
def queued_on_green(j: Junction) -> int:
    return sum(j.queues[arm] for arm in PHASES[j.phase])


@stgp.primitive
def longest_on_red(j: Junction) -> int:
    return max(n for arm, n in j.queues.items() if arm not in PHASES[j.phase])


@stgp.primitive
def green_time(j: Junction) -> int:
    return j.elapsed


def should_switch(j: Junction) -> bool:
    raise NotImplementedError


def rush_hour(rule, j: Junction, *, rng) -> None:
    for _ in range(100):
        for arm, rate in j.demand.items():
            j.queues[arm] += int(rng.poisson(rate))
        if j.elapsed >= LOST_TIME:
            for arm in PHASES[j.phase]:
                j.queues[arm] = max(0, j.queues[arm] - 1)
            if rule(j):
                j.phase, j.elapsed = 1 - j.phase, 0
        j.elapsed += 1
        j.delay += sum(j.queues.values())


def total_delay(j: Junction) -> int:
    return j.delay


sites = [
    Junction({"N": main, "S": 0.8 * main, "E": side, "W": side})
    for main, side in [(0.3, 0.3), (0.5, 0.15), (0.2, 0.4)]
]
sensors = [queued_on_green, longest_on_red, green_time]
logic = [library.add, library.less, library.and_, library.or_, stgp.ephemeral(int, low=0, high=20)]
primitives = stgp.PrimitiveSet(sensors + logic, signature=should_switch)
problem = stgp.Problem.from_states(primitives, sites, run=rush_hour, error=total_delay)
