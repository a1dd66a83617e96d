"""Evolve an insulin pump's dosing law on the Bergman minimal model."""

import math
import random
from dataclasses import dataclass, field
from statistics import fmean

import stgp
from stgp.library import add, max_, mul, sub

DT = 5.0  # min


@dataclass(kw_only=True)
class Patient(stgp.State):
    sensitivity: float
    meals: dict[int, float]  # step -> grams of carbohydrate
    G: float = 120.0
    X: float = 0.0
    gut: float = 0.0
    cgm: list[float] = field(default_factory=lambda: [120.0, 120.0])


@stgp.primitive
def excess(p: Patient) -> float:
    return (p.cgm[-1] - 110) / 100


@stgp.primitive
def trend(p: Patient) -> float:
    return (p.cgm[-1] - p.cgm[-2]) / DT


@stgp.primitive
def hourly_excess(p: Patient) -> float:
    return (fmean(p.cgm[-12:]) - 110) / 100


def dose(p: Patient) -> float:
    raise NotImplementedError


def trial(controller: stgp.Program[[Patient], float], p: Patient) -> None:
    for step in range(96):
        u = controller(p)
        u = min(max(u, 0.0), 5.0) if math.isfinite(u) else 0.0
        p.gut += p.meals.get(step, 0.0)
        absorbed = p.gut * (1 - math.exp(-DT / 40))
        p.gut -= absorbed
        p.X += DT * (-0.025 * p.X + p.sensitivity * u)
        p.G = max(20.0, p.G + DT * (-0.005 * (p.G - 160) - p.X * p.G) + 3.0 * absorbed)
        p.cgm.append(p.G)


def risk(p: Patient) -> float:
    """Kovatchev's blood glucose risk index."""
    return fmean(10 * (1.509 * (math.log(g) ** 1.084 - 5.381)) ** 2 for g in p.cgm)


rng = random.Random(1921)
cohort = [
    Patient(
        sensitivity=rng.uniform(1e-4, 3e-4),
        meals={t + rng.randint(-6, 6): rng.uniform(30, 80) for t in (12, 42, 72)},
    )
    for _ in range(2)
]
gains = stgp.ephemeral(float, low=-2, high=2)
laws = stgp.PrimitiveSet([excess, trend, hourly_excess, add, sub, mul, max_, gains], signature=dose)
problem = stgp.Problem.from_states(laws, cohort, run=trial, error=risk)
