"""Evolve a harvest control rule for a fish stock with noisy surveys and recruitment."""

import math
import random
import statistics
from dataclasses import dataclass

import stgp
from stgp import Lazy
from stgp.library import add, mul, sub


@dataclass(frozen=True)
class Stock:
    r: float
    k: float = 1.0
    sigma: float = 0.15

    def grow(self, biomass: float, rng: random.Random) -> float:
        """One year of the Ricker model."""
        return biomass * math.exp(self.r * (1 - biomass / self.k) + rng.gauss(0, self.sigma))


STOCKS = [Stock(0.3), Stock(0.6, sigma=0.25), Stock(0.9, k=0.8)]
YEARS, REPLICATES = 40, 2


@stgp.primitive
def if_below(x: float, limit: float, low: Lazy[float], high: Lazy[float]) -> float:
    return low() if x < limit else high()


def quota(survey: float, last_catch: float) -> float:
    raise NotImplementedError


def project(rule, stock, seed):
    rng = random.Random(seed)
    biomass, catches = 0.6 * stock.k, [0.0]
    for _ in range(YEARS):
        survey = biomass * rng.lognormvariate(0, 0.2)
        catch = min(max(0.0, rule(survey, catches[-1])), 0.9 * biomass)
        biomass = stock.grow(biomass - catch, rng)
        catches.append(catch)
    return catches[1:], biomass < 0.2 * stock.k


def utility(rule):
    runs = [project(rule, stock, seed) for stock in STOCKS for seed in range(REPLICATES)]
    steady_yield = statistics.mean(
        statistics.fmean(c) - 0.25 * statistics.pstdev(c) for c, _ in runs
    )
    collapse_risk = sum(collapsed for _, collapsed in runs) / len(runs)
    return steady_yield - 0.2 * collapse_risk


rules = stgp.PrimitiveSet(
    [add, sub, mul, if_below, stgp.ephemeral(float, low=0, high=1)], signature=quota
)
problem = stgp.Problem(rules, fitness=utility, maximize=True)
