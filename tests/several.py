"""Problems whose individuals have several trees."""

import heapq
from dataclasses import dataclass

import numpy as np

import stgp
from stgp.library import add, div, max_, min_, mul, sub

MACHINES = 6


@dataclass
class Job:
    due: float
    arrival: float
    weight: float
    operations: list[dict[int, float]]
    """For each, the processing time on each machine that can do it."""
    step: int = 0


def route(time: float, work: float, waiting: float) -> float:
    raise NotImplementedError


def sequence(time: float, slack: float, weight: float, remaining: float) -> float:
    raise NotImplementedError


def flow_time(route, sequence, *, rng):
    """The mean weighted flow time of 100 jobs in a flexible job shop."""
    now, jobs = 0.0, []
    for _ in range(100):
        now += rng.exponential(30)
        operations = [
            {int(m): rng.uniform(1, 99) for m in rng.choice(MACHINES, 2, replace=False)}
            for _ in range(4)
        ]
        jobs.append(Job(now + 250, now, float(rng.choice([1, 2, 4])), operations))
    events = [(job.arrival, number, -1, job) for number, job in enumerate(jobs)]
    queues = [[] for _ in range(MACHINES)]
    busy, tick, flows = [False] * MACHINES, len(jobs), []
    while events:
        now, _, machine, job = heapq.heappop(events)
        if machine >= 0:
            busy[machine] = False
            job.step += 1
        if job.step == len(job.operations):
            flows.append(job.weight * (now - job.arrival))
        else:
            times = job.operations[job.step]
            to = min(
                times,
                key=lambda m: route(
                    time=times[m],
                    work=sum(j.operations[j.step][m] for j in queues[m]),
                    waiting=len(queues[m]),
                ),
            )
            queues[to].append(job)
        for m, queue in enumerate(queues):
            if queue and not busy[m]:
                chosen = min(
                    queue,
                    key=lambda j: sequence(
                        j.operations[j.step][m], j.due - now, j.weight, len(j.operations) - j.step
                    ),
                )
                queue.remove(chosen)
                busy[m], tick = True, tick + 1
                heapq.heappush(events, (now + chosen.operations[chosen.step][m], tick, m, chosen))
    return float(np.mean(flows))


def job_shop():
    rules = [add, sub, mul, div, min_, max_]
    sets = stgp.PrimitiveSet(rules, signature=route), stgp.PrimitiveSet(rules, signature=sequence)
    return stgp.Problem.from_sets(sets, fitness=flow_time)
