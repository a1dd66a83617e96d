"""Products of powers, in which factors cancel and can be taken out of a sum."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from stgp.tables.language import (
    ADD,
    COS,
    DIV,
    EXP,
    MUL,
    ONE,
    SIN,
    SQRT,
    SQUARE,
    SUB,
    Nodes,
    arguments,
    number,
)
from stgp.trees.nodes import Constant

Powers: TypeAlias = Mapping[Nodes, int]
Term: TypeAlias = tuple[float, Powers]
"""A coefficient, and the exponent of each factor."""

_MOST_EXPONENT = 8
_ZERO = number(0)


def product_of(nodes: Nodes) -> Term:
    coefficient, powers = 1.0, collections.Counter[Nodes]()
    waiting = [(nodes, 1)]
    while waiting:
        part, exponent = waiting.pop()
        root = part[0]
        if root is MUL or root is DIV:
            left, right = arguments(part)
            waiting += [(left, exponent), (right, exponent if root is MUL else -exponent)]
        elif root is SQUARE and abs(exponent) < _MOST_EXPONENT:
            waiting.append((part[1:], 2 * exponent))
        elif (
            isinstance(root, Constant)
            and isinstance(root.value, float)
            and 1e-30 < abs(root.value) < 1e30
        ):
            coefficient *= root.value**exponent
        elif root is _ZERO and exponent > 0:
            return 0.0, {}
        else:
            powers[part] += exponent
    for part in [part for part in powers if part[0] is SQRT and abs(powers[part]) > 1]:
        whole = int(powers[part] / 2)
        powers[part[1:]] += whole
        powers[part] -= 2 * whole
    return coefficient, {part: exponent for part, exponent in powers.items() if exponent}


def product(coefficient: float, powers: Powers) -> Nodes:
    """The factors in a fixed order, so that equal products are equal trees."""
    ordered = sorted(powers, key=lambda part: (len(part), [node.name for node in part]))
    above = [_power(part, powers[part]) for part in ordered if powers[part] > 0]
    below = [_power(part, -powers[part]) for part in ordered if powers[part] < 0]
    if coefficient != 1 or not above:
        above.insert(0, (number(coefficient),))
    top, bottom = (sum(parts, (MUL,) * (len(parts) - 1)) for parts in (above, below))
    return (DIV, *top, *bottom) if below else top


def _power(part: Nodes, exponent: int) -> Nodes:
    if exponent == 1:
        return part
    half = (SQUARE, *_power(part, exponent // 2))
    return (MUL, *part, *half) if exponent % 2 else half


def total(terms: Sequence[Term]) -> Nodes:
    """A sum as one would write it, starting with a positive term if it has one."""
    kept = [term for term in terms if term[0]] or [(0.0, {})]
    first = kept.pop(next((index for index, term in enumerate(kept) if term[0] > 0), 0))
    nodes = product(*first)
    for coefficient, powers in kept:
        nodes = (ADD if coefficient > 0 else SUB, *nodes, *product(abs(coefficient), powers))
    return nodes


def summands(nodes: Nodes, sign: float = 1.0) -> list[Term]:
    """The terms of a sum, each with its factors tidied and with like ones merged."""
    if nodes[0] is not ADD and nodes[0] is not SUB:
        coefficient, powers = product_of(nodes)
        factors = [(number(coefficient),), *(_raised(*item) for item in powers.items())]
        coefficient, powers = product_of(sum(factors, (MUL,) * len(powers)))
        return [(sign * coefficient, powers)]
    left, right = arguments(nodes)
    merged: dict[Nodes, Term] = {}
    for coefficient, powers in summands(left, sign) + summands(
        right, sign if nodes[0] is ADD else -sign
    ):
        key = product(1.0, powers)
        merged[key] = coefficient + merged.get(key, (0.0,))[0], powers
    return list(merged.values())


def tidied(nodes: Nodes) -> Nodes:
    """The same formula, but for rounding, with no needless constant or factor."""
    return total(summands(nodes))


def _raised(part: Nodes, exponent: int) -> Nodes:
    """A power of a factor, tidied within."""
    root = part[0]
    if root is EXP:
        return (EXP, *total([(exponent * c, powers) for c, powers in summands(part[1:])]))
    if root is SIN or root is COS:
        part = _wave(summands(part[1:]), root is COS)
    elif root is ADD or root is SUB:
        part = tidied(part)
    elif len(part) > 1 and root is not SQUARE:
        slots = zip(root.params, arguments(part), strict=True)
        part = sum((tidied(arg) if slot == ONE.type else arg for slot, arg in slots), (root,))
    return product(1.0, {part: exponent})


def _wave(terms: Sequence[Term], is_cosine: bool) -> Nodes:
    """A sine or a cosine, with its first multiple positive and its phase within an eighth turn."""
    varying = [term for term in terms if term[1]]
    sign = math.copysign(1, varying[0][0] if varying else 1)
    quarters = sign * (sum(c for c, powers in terms if not powers) / (math.pi / 2) + is_cosine)
    whole = round(quarters)
    phase = (quarters - whole) * math.pi / 2 if abs(quarters - whole) > 1e-10 else 0.0
    angle = total([*((sign * c, powers) for c, powers in varying), (phase, {})])
    return (MUL, number(sign if whole % 4 < 2 else -sign), COS if whole % 2 else SIN, *angle)


def raised(terms: Sequence[Term], exponent: float, is_positive: Callable[[Nodes], bool]) -> Nodes:
    """A sum to the power 1, -1, 1/2 or -1/2, in whichever way of taking factors out is shortest."""
    terms = [term for term in terms if term[0]]
    parts = dict.fromkeys(part for _, powers in terms for part in powers)
    least = {part: min(powers.get(part, 0) for _, powers in terms) for part in parts}
    shared = {p: min((powers.get(p, 0) for _, powers in terms), key=abs) for p in parts}
    options = []
    for common in {}, shared, least, *(powers for _, powers in terms[:3]):
        if abs(exponent) < 1:  # Only an even power of what is positive comes out of a root.
            common = {p: 2 * int(n / 2) for p, n in common.items() if is_positive(p)}
        inside = total(
            [(c, {p: powers.get(p, 0) - common.get(p, 0) for p in parts}) for c, powers in terms]
        )
        base = inside if abs(exponent) == 1 else (SQRT, *inside)
        outside = product(1.0, {part: int(n * exponent) for part, n in common.items()})
        options.append(product(*product_of((MUL if exponent > 0 else DIV, *outside, *base))))
    return min(options, key=len)
