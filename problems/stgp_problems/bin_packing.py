"""Online bin packing: a rule that chooses a bin for each item as it arrives."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

import stgp
from stgp import operators
from stgp.library import add, div, if_less, max_, min_, mul, sub
from stgp_problems.figures import FRESH, interval

Rule = Callable[[float, float, float], float]


class Family(NamedTuple):
    """A distribution of packing instances."""

    capacity: int
    sizes: range  # The sizes that its items may have.
    batch: int  # How many instances each generation is scored on.
    thresholds: tuple[int, int]  # For `two_thresholds`, from a sweep on the training stream.


FAMILIES = {
    "weibull": Family(100, range(1, 101), batch=12, thresholds=(2, 34)),
    "uniform": Family(150, range(20, 101), batch=40, thresholds=(6, 24)),
}
TRAINING, VALIDATION, TEST = 1, 2, 3
"""The seeds of three separate streams of instances."""


def score(item: float, room: float, capacity: float) -> float:
    """Rates a bin that has room for the item. The empty bin's `room` is the capacity."""
    raise NotImplementedError


def best_fit(item: float, room: float, capacity: float) -> float:
    return -room


def two_thresholds(tight: int, roomy: int) -> Rule:
    """Best fit among the bins that would be left with at most `tight` or at least `roomy`."""
    return lambda item, room, capacity: (
        -math.inf if tight < room - item < roomy and room < capacity else -room
    )


def instances(name: str, count: int, seed: int) -> list[list[int]]:
    """Some sequences of items from a family."""
    rng = np.random.default_rng(seed)
    if name == "weibull":
        sizes = np.clip(np.round(45 * rng.weibull(3, (count, 5000))), 1, 100).astype(int)
    else:
        sizes = rng.integers(20, 101, (count, 500))
    return [row.tolist() for row in sizes]


def preferred_rooms(rule: Rule, item: int, capacity: int) -> list[int]:
    """The amounts of room that a rule prefers to an empty bin, best first, and then smallest."""
    empty = rule(float(item), float(capacity), float(capacity))
    rated = []
    for room in range(item, capacity):
        rating = rule(float(item), float(room), float(capacity))
        if rating >= empty:
            rated.append((-rating, room))
    return [room for _, room in sorted(rated)]


def excesses(rule: Rule, sequences: list[list[int]], family: Family) -> list[float]:
    """For each sequence, the bins that the rule uses over the lower bound, as a percentage.

    A rule cannot tell apart two bins with equal room. So each pair of an item and a room is rated
    once, and a packing is kept as the number of open bins with each amount of room.
    """
    capacity, smallest, found = family.capacity, family.sizes.start, []
    choices = [preferred_rooms(rule, item, capacity) for item in family.sizes]
    for items in sequences:
        bins = [0] * (capacity + 1)
        for item in items:
            for room in choices[item - smallest]:
                if bins[room]:
                    bins[room] -= 1
                    break
            else:  # Open a new bin.
                room = capacity
            bins[room - item] += 1
        found.append(100 * (sum(bins) / math.ceil(sum(items) / capacity) - 1))
    return found


def build(
    items: Literal["weibull", "uniform"] = "weibull",
) -> stgp.Problem[[float, float, float], float]:
    """Online bin packing: a rule that rates each bin for an item, to use the fewest bins."""
    family = FAMILIES[items]
    training = instances(items, 20 * family.batch, TRAINING)
    validation = instances(items, 40 * family.batch, VALIDATION)

    def excess(rule: Rule, *, rng: np.random.Generator) -> float:
        """Each generation draws its own instances, since a rule soon overfits a fixed few."""
        batch = [training[rng.integers(len(training))] for _ in range(family.batch)]
        return fmean(excesses(rule, batch, family))

    def details(rule: Rule) -> dict[str, object]:
        fresh = instances(items, FRESH, TEST)
        found = excesses(rule, fresh, family)
        baselines = {"best fit": best_fit, "two thresholds": two_thresholds(*family.thresholds)}
        return {
            "excess": round(fmean(found), 3),
            "excess_interval": interval(found),
            "baselines": {
                name: round(fmean(excesses(baseline, fresh, family)), 3)
                for name, baseline in baselines.items()
            },
        }

    numbers = stgp.ephemeral(float, low=0, high=30, step=1)
    return stgp.Problem(
        stgp.PrimitiveSet([add, sub, mul, div, min_, max_, if_less, numbers], signature=score),
        fitness=excess,
        validation=lambda rule: fmean(excesses(rule, validation, family)),
        details=details,
    )


problem = stgp.ProblemDefinition(
    build,
    presets={
        "default": {
            "population": 1500,
            "generations": 150,
            # One population settles on its first good rule, so several search apart.
            "islands": 6,
            "migration_interval": 15,
            "generation": operators.RampedHalfAndHalf(2, 4),
            # Many programs pack exactly as best fit does, and would crowd out the others.
            "selection": operators.Tournament(5, distinct=True),
            "elites": 10,
            "crossover_rate": 0.4,
            "max_size": 40,
        }
    },
)
