"""Evolve a correlation for boiling point from a molecule's elemental composition."""

import random
from enum import Enum

import stgp
from stgp.library import ARITHMETIC, log, sqrt


class Element(Enum):
    C = 12.011
    H = 1.008
    N = 14.007
    CL = 35.45


Formula = dict[Element, int]


@stgp.primitive
def atoms(formula: Formula, element: Element) -> float:
    return float(formula.get(element, 0))


@stgp.primitive
def molar_mass(formula: Formula) -> float:
    return sum((element.value * n for element, n in formula.items()), 0.0)


@stgp.primitive
def unsaturation(formula: Formula) -> float:
    """Rings plus double bonds."""
    c, h, n, cl = (formula.get(element, 0) for element in Element)
    return c - (h + cl) / 2 + n / 2 + 1


def boiling_point(formula: Formula) -> float:
    raise NotImplementedError


def measurements(count=200):
    rng = random.Random(1869)
    table = []
    for _ in range(count):
        c, n, cl = rng.randint(3, 14), rng.randint(0, 2), rng.randint(0, 2)
        h = 2 * c + 2 + n - cl - 2 * rng.randint(0, 2)
        formula = {e: k for e, k in zip(Element, (c, h, n, cl), strict=True) if k}
        kelvin = 138 * c**0.5 + 48 * n + 36 * cl + rng.gauss(0, 3)
        table.append((formula, kelvin))
    return table


descriptors = stgp.PrimitiveSet(
    [
        atoms,
        molar_mass,
        unsaturation,
        *ARITHMETIC,
        sqrt,
        log,
        stgp.ephemeral(float, low=0, high=100),
    ],
    signature=boiling_point,
)
problem = stgp.Problem.from_examples(descriptors, measurements())
