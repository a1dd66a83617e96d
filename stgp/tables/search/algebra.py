"""Algebraic simplification, on formulas that are viewed as sums of products of powers.

In that form, like terms merge, factors cancel, and shared factors come out of sums.
"""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from stgp.tables.language import (
    ABS,
    ACOS,
    ADD,
    ASIN,
    ATAN,
    COS,
    DIV,
    EXP,
    LOG,
    MUL,
    ONE,
    POW,
    SIN,
    SQRT,
    SQUARE,
    SUB,
    WHEN,
    NodeTuple,
    Terms,
    arguments,
    constants_in,
    number,
)
from stgp.tables.search.intervals import Bounds, bounds
from stgp.trees.nodes import Node, Variable
from stgp.types.terms import FLOAT

Exponents: TypeAlias = Mapping[NodeTuple, float]
"""The exponent of each factor of a product."""
Product: TypeAlias = tuple[float, Exponents]
"""A coefficient, and the factors that it multiplies."""

_MAX_EXPONENT = 12
_MAX_LOG_COEFFICIENT = 600
"""The natural logarithm of the largest coefficient that a rewrite may make."""
_MAX_EXPANDED_TERMS = 16
_CACHE_SIZE = 1 << 15
_ZERO: Product = 0.0, {}


_COMPOSITIONS: dict[NodeTuple, Callable[[NodeTuple], NodeTuple]] = {
    (LOG, EXP): lambda x: x,
    (EXP, LOG): lambda x: x,
    (SIN, ASIN): lambda x: x,
    (COS, ACOS): lambda x: x,
    (SQRT, SQUARE): lambda x: (ABS, *x),
    (COS, ASIN): lambda x: (SQRT, SUB, ONE, SQUARE, *x),
    (SIN, ACOS): lambda x: (SQRT, SUB, ONE, SQUARE, *x),
    (COS, ATAN): lambda x: (DIV, ONE, SQRT, ADD, ONE, SQUARE, *x),
    (SIN, ATAN): lambda x: (DIV, *x, SQRT, ADD, ONE, SQUARE, *x),
}
"""For an outer and an inner function, how their composition is usually written."""


def times(left: Product, right: Product) -> Product:
    """The product of two products, in which factors cancel."""
    powers = dict(left[1])
    for part, exponent in right[1].items():
        if total := powers.pop(part, 0) + exponent:
            powers[part] = total
    coefficient = left[0] * right[0]
    return (coefficient, powers) if coefficient else _ZERO


def _merge_like_terms(terms: Iterable[Product]) -> list[Product]:
    merged: dict[frozenset[tuple[NodeTuple, float]], Product] = {}
    for coefficient, powers in terms:
        key = frozenset(powers.items())
        merged[key] = coefficient + merged.get(key, _ZERO)[0], powers
    return [term for term in merged.values() if term[0]]


def _is_sum(nodes: NodeTuple) -> bool:
    return nodes[0] is ADD or nodes[0] is SUB


def _is_indicator(part: NodeTuple) -> bool:
    """Whether a factor is `when(b, 1)`: a Boolean variable as 1 or 0."""
    return part[0] is WHEN and part[-1] is ONE and len(part) == 3


def _sort_key(part: NodeTuple) -> tuple[int, list[str]]:
    return len(part), [node.name for node in part]


def _integer_power(part: NodeTuple, exponent: int) -> NodeTuple:
    """A positive integer power, made of squares and products."""
    if exponent == 1:
        return part
    half = (SQUARE, *_integer_power(part, exponent // 2))
    return (MUL, *part, *half) if exponent % 2 else half


class Algebra:
    """Rewrites that keep a formula's values, but for rounding, within the columns' ranges.

    Args:
        ranges: The range of each column, which shows what is positive.
        allows: Says whether a rewrite may bring in a function.
        is_final: Whether to try multiplying out each sum, and to write `x**3` with `pow`. That
            gives shorter formulas, but is too slow for a search.
    """

    def __init__(
        self, ranges: Mapping[str, Bounds], allows: Callable[[Node], bool], is_final: bool = False
    ) -> None:
        self.ranges, self._allows, self._expands = ranges, allows, is_final
        self._prefers_pow = is_final and allows(POW)
        self.as_product = functools.lru_cache(_CACHE_SIZE)(self._as_product)
        self.summands = functools.lru_cache(_CACHE_SIZE)(self._summands)
        self.bounds = functools.lru_cache(_CACHE_SIZE)(functools.partial(bounds, ranges=ranges))

    def is_nonnegative(self, nodes: NodeTuple) -> bool:
        limits = self.bounds(nodes)
        return limits is not None and limits[0] >= 0

    def simplified(self, nodes: NodeTuple) -> NodeTuple:
        """The same formula with no needless constant, and with shared factors taken out."""
        terms = self._shortest_sum(nodes)
        return min(self.build_sum(terms), self.build_product(*self._as_factor(terms)), key=len)

    def shortened(self, nodes: NodeTuple) -> NodeTuple:
        """Like `simplified`, but it also tries moving factors into and out of inner sums."""
        terms = [self._rebalanced(term) for term in self._factored(self.summands(nodes))]
        return min(self.simplified(nodes), self.simplified(self.build_sum(terms)), key=len)

    def _rebalanced(self, term: Product) -> Product:
        """A product's shortest form when factors are taken out of the sums among its factors."""
        options = [term]
        for part, exponent in term[1].items():
            inside = self.summands(part) if _is_sum(part) else []
            denominators = [{p: n for p, n in inner.items() if n < 0} for _, inner in inside]
            for common in filter(None, [*(inner for _, inner in inside), *denominators]):
                if any(map(_is_indicator, common)) or not all(map(self._is_never_zero, common)):
                    continue
                inverse = 1.0, {p: -n for p, n in common.items()}
                rest = self._as_factor(self._factored([times(one, inverse) for one in inside]))
                if moved := self._raised(times((1.0, common), rest), exponent):
                    options.append(times(times(term, (1.0, {part: -exponent})), moved))
        best = min(options, key=lambda option: len(self.build_product(*option)))
        return term if best is term else self._rebalanced(best)

    def _is_never_zero(self, nodes: NodeTuple) -> bool:
        low, high = self.bounds(nodes) or (0, 0)
        return low > 0 or high < 0

    def bare_terms(self, nodes: NodeTuple) -> Terms:
        """The terms of a sum that are not constant, each without its coefficient."""
        return tuple(
            self.build_product(1.0, powers) for _, powers in self.summands(nodes) if powers
        )

    def _summands(self, nodes: NodeTuple) -> Sequence[Product]:
        """The terms of a sum, with like ones merged."""
        if not _is_sum(nodes):
            coefficient, powers = self.as_product(nodes)
            if list(powers.values()) == [1] and _is_sum(factor := next(iter(powers))):
                return [(coefficient * c, inner) for c, inner in self.summands(factor)]
            return [(coefficient, powers)] if coefficient else []
        left, right = map(self.summands, arguments(nodes))
        sign = 1 if nodes[0] is ADD else -1
        return _merge_like_terms([*left, *((sign * c, powers) for c, powers in right)])

    def _shortest_sum(self, nodes: NodeTuple) -> list[Product]:
        """The terms of a sum, factored. A final `Algebra` also tries multiplying them out."""
        terms = self.summands(nodes)
        factored = self._factored(terms)
        if not self._expands or len(terms) < 2:
            return factored
        expanded = _merge_like_terms(part for term in terms for part in self._expanded(term))
        return min(factored, self._factored(expanded), key=lambda form: len(self.build_sum(form)))

    def _expanded(self, term: Product) -> list[Product]:
        """A product with its sums, and their squares, multiplied out; unless that is long."""
        sums = {part: n for part, n in term[1].items() if _is_sum(part) and n in (1, 2)}
        found: list[Product] = [(term[0], {p: n for p, n in term[1].items() if p not in sums})]
        for part, exponent in sums.items():
            inside = [one for summand in self.summands(part) for one in self._expanded(summand)]
            for _ in range(int(exponent)):
                if len(found) * len(inside) > _MAX_EXPANDED_TERMS:
                    return [term]
                found = [times(a, b) for a in found for b in inside]
        return found

    def build_sum(self, terms: Iterable[Product]) -> NodeTuple:
        """Build the tree of a sum, starting with a positive term if it has one."""
        kept = [term for term in terms if term[0]] or [_ZERO]
        first = kept.pop(next((index for index, term in enumerate(kept) if term[0] > 0), 0))
        nodes = self.build_product(*first)
        for coefficient, powers in kept:
            nodes = (
                ADD if coefficient > 0 else SUB,
                *nodes,
                *self.build_product(abs(coefficient), powers),
            )
        return nodes

    def build_product(self, coefficient: float, powers: Exponents) -> NodeTuple:
        """Build the tree of a product. Factors are sorted, so equal products give equal trees."""
        for part, exponent in powers.items():
            if _is_indicator(part) and exponent > 0:
                flag = min((p for p in powers if _is_indicator(p) and powers[p] > 0), key=_sort_key)
                rest = {p: n for p, n in powers.items() if p != flag}
                return WHEN, flag[1], *self.build_product(coefficient, rest)
        factors = sorted(self._factors(powers), key=lambda factor: _sort_key(factor[0]))
        above = [nodes for nodes, is_above in factors if is_above]
        below = [nodes for nodes, is_above in factors if not is_above]
        if coefficient != 1 or not above:
            above.insert(0, (number(coefficient),))
        top, bottom = (sum(parts, (MUL,) * (len(parts) - 1)) for parts in (above, below))
        return (DIV, *top, *bottom) if below else top

    def _factors(self, powers: Exponents) -> list[tuple[NodeTuple, bool]]:
        """Each factor's tree, and whether it is in the numerator.

        Factors with the same exponent share one power, as in `sqrt(x*y)`.
        """
        factors: list[tuple[NodeTuple, bool]] = []
        groups = collections.defaultdict[float, dict[NodeTuple, float]](dict)
        for part, exponent in powers.items():
            size, integer, sign = abs(exponent), int(exponent), math.copysign(1, exponent)
            if size % 0.5 or (self._prefers_pow and size != 1):
                groups[size][part] = sign
                continue
            if abs(integer) == 2:
                groups[2][part] = sign
            elif integer:
                factors.append((_integer_power(part, abs(integer)), integer > 0))
            if integer != exponent:
                groups[0.5][part] = sign
        for size, signs in groups.items():
            sign = max(signs.values())
            base = self.build_product(1.0, {part: sign * n for part, n in signs.items()})
            function = {2: SQUARE, 0.5: SQRT}.get(size)
            power = (function, *base) if function else (POW, *base, number(size))
            factors.append((power, sign > 0))
        return factors

    def _as_product(self, nodes: NodeTuple) -> Product:
        """A tree as one product, whose factors are simplified."""
        root = nodes[0]
        limits = None if Variable in map(type, nodes) else self.bounds(nodes)
        if limits and limits[0] == limits[1]:
            return float(limits[0]), {}
        if len(nodes) == 1:
            return 1.0, {nodes: 1}
        if _is_sum(nodes):
            return self._as_factor(self._shortest_sum(nodes))
        args = arguments(nodes)
        if (term := self._rewritten(nodes, args)) is not None:
            return term
        slots = zip(root.params, args, strict=True)
        part = sum((self.simplified(arg) if slot == FLOAT else arg for slot, arg in slots), (root,))
        return 1.0, {part: 1}

    def _rewritten(self, nodes: NodeTuple, args: Sequence[NodeTuple]) -> Product | None:
        """A call as a product, if there is a rule for it."""
        root = nodes[0]
        if (rewrite := _COMPOSITIONS.get(nodes[:2])) and all(map(self._allows, rewrite(()))):
            return self.as_product(rewrite(nodes[2:]))
        if root is EXP and self._allows(POW):
            exponent, powers = self.as_product(args[0])
            if [(part[0], n) for part, n in powers.items()] == [(LOG, 1)]:
                return self.as_product((POW, *next(iter(powers))[1:], number(exponent)))
        if root is MUL:
            return times(*map(self.as_product, args))
        if root is DIV:
            inverse = self._raised(self.as_product(args[1]), -1)
            return inverse and times(self.as_product(args[0]), inverse)
        if root is SQUARE or root is SQRT:
            return self._raised(self.as_product(args[0]), 2 if root is SQUARE else 0.5)
        if root is POW and len(args[1]) == 1 and (values := constants_in(args[1])):
            return self._raised(self.as_product(args[0]), values[0])
        if root is ABS and (limits := self.bounds(args[0])) and not limits[0] < 0 < limits[1]:
            return times((1.0 if limits[0] >= 0 else -1.0, {}), self.as_product(args[0]))
        if root is WHEN and len(args[0]) == 1:
            return times((1.0, {(WHEN, *args[0], ONE): 1}), self.as_product(args[1]))
        if root is SIN or root is COS or root is EXP:
            terms = self.summands(args[0])
            varying, offset = [t for t in terms if t[1]], sum(c for c, p in terms if not p)
            if varying and abs(offset) < _MAX_LOG_COEFFICIENT / 10:
                if root is EXP:
                    return math.exp(offset), {(EXP, *self.simplified(self.build_sum(varying))): 1}
                return self._normalized_wave(varying, offset / (math.pi / 2), root is COS)
        return None

    def _raised(self, term: Product, exponent: float) -> Product | None:
        """A power of a product as a product of powers, unless that is wrong or unwieldy."""
        coefficient, powers = term
        if not coefficient or abs(math.log(abs(coefficient)) * exponent) > _MAX_LOG_COEFFICIENT:
            return None
        if exponent % 1:
            # If all factors but one are positive, that one is too wherever the power is defined.
            unknown = [abs(n) for part, n in powers.items() if not self.is_nonnegative(part)]
            if coefficient < 0 or unknown not in ([], [1]) or (exponent % 0.5 and len(powers) > 1):
                return None
        if any(abs(n * exponent) > _MAX_EXPONENT for n in powers.values()):
            return None
        raised = {part: n * exponent for part, n in powers.items() if exponent}
        term = math.pow(coefficient, exponent), raised
        for part in [p for p, n in raised.items() if p[0] is EXP and abs(n) != 1]:
            power = self.as_product((EXP, MUL, number(raised[part]), *part[1:]))
            term = times(times(term, (1.0, {part: -raised[part]})), power)
        return term

    def _normalized_wave(
        self, varying: Sequence[Product], quarters: float, is_cosine: bool
    ) -> Product:
        """A sine or cosine of the `varying` terms plus a phase of some `quarters` of a turn.

        In the result, the first term's coefficient is positive and the phase is within an eighth of
        a turn.
        """
        sign = math.copysign(1, varying[0][0])
        quarters = sign * (quarters + is_cosine)
        integer = round(quarters)
        phase = (quarters - integer) * math.pi / 2 if abs(quarters - integer) > 1e-10 else 0.0
        angle = self.build_sum([*((sign * c, powers) for c, powers in varying), (phase, {})])
        function = COS if integer % 2 else SIN
        return sign if integer % 4 < 2 else -sign, {(function, *self.simplified(angle)): 1}

    def _as_factor(self, terms: Sequence[Product]) -> Product:
        """A sum as a multiple of one in which some term needs no coefficient."""
        if len(terms) < 2:
            return terms[0] if terms else _ZERO
        sizes = [abs(coefficient) for coefficient, powers in terms if powers]
        scale = 1.0 if 1 in sizes else sizes[0]
        if all(coefficient < 0 for coefficient, _ in terms):
            scale = -scale
        return scale, {self.build_sum([(c / scale, powers) for c, powers in terms]): 1}

    def _factored(self, terms: Sequence[Product]) -> list[Product]:
        """Horner's scheme: terms that share a factor become one, while that is shorter."""
        terms_by_factor = collections.defaultdict[tuple[NodeTuple, bool], list[int]](list)
        for index, (_, powers) in enumerate(terms):
            for part, exponent in powers.items():
                if not exponent % 0.5:
                    terms_by_factor[part, exponent > 0].append(index)
        savings = {
            key: (len(holders) - 1) * (len(key[0]) + 1) for key, holders in terms_by_factor.items()
        }
        if not any(savings.values()):
            return list(terms)
        indexes = terms_by_factor[max(savings, key=savings.__getitem__)]
        group = [terms[index] for index in indexes]
        shared = {
            part: min((powers[part] for _, powers in group), key=abs)
            for (part, _), holders in terms_by_factor.items()
            if set(holders) >= set(indexes)
        }
        inverse = 1.0, {part: -exponent for part, exponent in shared.items()}
        inside = self._factored([times(term, inverse) for term in group])
        joined = times((1.0, shared), self._as_factor(inside))
        if len(self.build_sum([joined])) >= len(self.build_sum(group)):
            return list(terms)
        others = [term for index, term in enumerate(terms) if index not in indexes]
        return self._factored([*others[: indexes[0]], joined, *others[indexes[0] :]])
