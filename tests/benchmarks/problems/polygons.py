"""Evolve a formula for the radius of gyration of a polygon's vertices."""

import math
import random
from typing import NamedTuple

import stgp
from stgp import library


class Point(NamedTuple):
    x: float
    y: float


@stgp.primitive
def area(poly: list[Point]) -> float:
    """Shoelace formula."""
    edges = zip(poly, poly[1:] + poly[:1], strict=True)
    return abs(sum(p.x * q.y - q.x * p.y for p, q in edges)) / 2


@stgp.primitive
def perimeter(poly: list[Point]) -> float:
    return sum(math.dist(poly[i - 1], poly[i]) for i in range(len(poly)))


@stgp.primitive
def box_diagonal(poly: list[Point]) -> float:
    if not poly:
        return 0.0
    xs, ys = zip(*poly, strict=True)
    return math.hypot(max(xs) - min(xs), max(ys) - min(ys))


def radius(poly: list[Point]) -> float:
    raise NotImplementedError


def sample(rng: random.Random) -> tuple[list[Point], float]:
    a, b = rng.uniform(1, 5), rng.uniform(1, 5)
    angles = sorted(rng.uniform(0, math.tau) for _ in range(rng.randint(5, 10)))
    poly = [Point(a * math.cos(t), b * math.sin(t)) for t in angles]
    centre = [sum(axis) / len(poly) for axis in zip(*poly, strict=True)]
    return poly, math.sqrt(sum(math.dist(p, centre) ** 2 for p in poly) / len(poly))


_rng = random.Random(3)
DATA = [sample(_rng) for _ in range(80)]
primitives = stgp.PrimitiveSet(
    [
        area,
        perimeter,
        box_diagonal,
        *library.ARITHMETIC,
        library.sqrt,
        stgp.ephemeral(float, low=0, high=2),
    ],
    signature=radius,
)
problem = stgp.Problem.from_examples(
    primitives, DATA, error=lambda got, want: abs(got - want) / want
)
