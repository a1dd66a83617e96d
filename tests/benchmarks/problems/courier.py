"""Evolve a recipe of local moves that shortens a delivery round."""

import random
from dataclasses import dataclass
from itertools import combinations, pairwise

import stgp
from stgp.library import seq


@dataclass
class Round(stgp.State):
    km: list[list[float]]
    stops: list[int]  # The depot, 0, is left out.


def length(r: Round) -> float:
    return sum(r.km[a][b] for a, b in pairwise([0, *r.stops, 0]))


@stgp.primitive
def nearest_first(r: Round, keep: int) -> None:
    route, todo = [0, *r.stops[:keep]], r.stops[keep:]
    while todo:
        nxt = min(todo, key=lambda s: r.km[route[-1]][s])
        todo.remove(nxt)
        route.append(nxt)
    r.stops = route[1:]


@stgp.primitive
def uncross(r: Round) -> None:
    """Apply the first improving 2-opt move."""
    tour, d = [0, *r.stops, 0], r.km
    for i, j in combinations(range(1, len(tour) - 1), 2):
        a, b, c, e = tour[i - 1], tour[i], tour[j], tour[j + 1]
        if d[a][c] + d[b][e] < d[a][b] + d[c][e] - 1e-9:
            tour[i : j + 1] = reversed(tour[i : j + 1])
            break
    r.stops = tour[1:-1]


@stgp.primitive
def rotate(r: Round, by: int) -> None:
    r.stops = r.stops[by:] + r.stops[:by]


def improve(r: Round) -> None:
    raise NotImplementedError


def instance(seed: int, n: int = 14) -> Round:
    rng = random.Random(seed)
    xy = [complex(rng.uniform(0, 20), rng.uniform(0, 20)) for _ in range(n)]
    return Round([[abs(p - q) for q in xy] for p in xy], list(range(1, n)))


moves = stgp.PrimitiveSet(
    [nearest_first, uncross, rotate, seq, stgp.ephemeral(int, low=0, high=8)], signature=improve
)
problem = stgp.Problem.from_states(moves, [instance(s) for s in range(8)], error=length)
