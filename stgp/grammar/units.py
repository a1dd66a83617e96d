"""The units that a set's programs may have, derived from those that it names.

A *step* applies a primitive's unit rule to one unit, with units that the set gives for any other
arguments. The units that are kept lie on the shortest paths of steps from a given unit to a wanted
one, or on the shortest detours from those.
"""

from __future__ import annotations

import collections
import heapq
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TypeAlias

import attrs
import numpy as np

from stgp.errors import TypeMismatchError
from stgp.types.quantities import UnitRule
from stgp.types.units import DIMENSIONLESS, BaseUnit, Unit, product

MAX_DERIVED_UNITS = 64
"""The most units that are kept, beside the named ones and one path to each wanted one."""
MAX_DETOUR = 4
"""How many steps longer than the shortest a path to a wanted unit may be."""
_BREADTH_FIRST_UNITS = 600
"""How many units the breadth-first search expands."""
MAX_SEARCHED_UNITS = 3000
"""How many more units the best-first search expands, for each wanted unit still missing."""

_Vector: TypeAlias = tuple[int, ...]


class _Lattice:
    """Units as vectors of integers: their exponents, over a common denominator."""

    def __init__(self, units: Iterable[Unit]) -> None:
        powers = [power for unit in units for power in unit.powers]
        self._bases = list(dict.fromkeys(base for base, _ in powers))
        self._denominator = math.lcm(*(n.denominator for _, n in powers))

    def vector(self, unit: Unit) -> _Vector:
        exponents = dict(unit.powers)
        return tuple(int(exponents.get(base, 0) * self._denominator) for base in self._bases)

    def unit(self, vector: _Vector) -> Unit:
        exponents = (Fraction(n, self._denominator) for n in vector)
        return Unit.of(zip(self._bases, exponents, strict=True))


def _results(rule: UnitRule, choices: Sequence[Sequence[_Vector]]) -> list[_Vector | None]:
    """The unit of a rule's result, for each combination of `choices` for its variables.

    It is `None` where a root would give an exponent that the lattice cannot hold.
    """
    denominator = math.lcm(*(n.denominator for n in rule.exponents))
    totals: list[_Vector] | None = None
    for exponent, vectors in zip(rule.exponents, choices, strict=True):
        factor = int(exponent * denominator)
        terms = [tuple([factor * n for n in vector]) for vector in vectors]
        totals = (
            terms
            if totals is None
            else [tuple(map(operator.add, a, b)) for a in totals for b in terms]
        )
    if denominator == 1:
        return list(totals or ())
    return [
        None if any(n % denominator for n in total) else tuple(n // denominator for n in total)
        for total in totals or ()
    ]


def closed_choices(rule: UnitRule, units: Sequence[Unit]) -> Iterator[tuple[int, ...]]:
    """Each choice of `units` for a rule's variables, as indexes, whose result is in `units` too."""
    vectors, count = list(map(_Lattice(units).vector, units)), len(rule.exponents)
    is_closed = map(set(vectors).__contains__, _results(rule, [vectors] * count))
    return itertools.compress(itertools.product(range(len(units)), repeat=count), is_closed)


@attrs.frozen
class NamedUnits:
    """The units that a set mentions, and the rules that combine them.

    Attributes:
        given: The units of its variables, its constants and the results of its primitives.
        wanted: The units of the signature's result, and of the parameters of its primitives.
        rules: The distinct unit rules of its primitives.
    """

    given: tuple[Unit, ...]
    wanted: tuple[Unit, ...]
    rules: tuple[UnitRule, ...]

    def derived(self) -> list[Unit]:
        """The units that programs may have beside the named ones.

        First comes a shortest path to each wanted unit, and to a pure number. Then those goals take
        turns to add a unit on the way to them, up to `MAX_DERIVED_UNITS`.
        """
        named = [*self.given, *self.wanted]
        if all(unit == DIMENSIONLESS for unit in self.given):
            return []
        lattice = _Lattice(named)
        possible = (unit for unit in (*self.wanted, DIMENSIONLESS) if _is_product(unit, self.given))
        wanted = list(dict.fromkeys(map(lattice.vector, possible)))
        search = _PathSearch(list(map(lattice.vector, self.given)), self.rules, wanted)
        kept = dict.fromkeys(vector for goal in wanted for vector in search.path_to(goal))
        known = set(map(lattice.vector, named))
        most = len(known | kept.keys()) + MAX_DERIVED_UNITS
        rankings = itertools.zip_longest(*map(search.on_the_way_to, wanted))
        for vector in itertools.chain.from_iterable(rankings):
            path = () if vector is None else search.path_to(vector)
            if len(known.union(kept, path)) > most:
                break
            kept |= dict.fromkeys(path)
        return [lattice.unit(vector) for vector in kept if vector not in known]

    def why_unreachable(self, unit: Unit) -> str:
        """The reason, for an error message, why no program can have a unit."""
        given = [other for other in self.given if other != DIMENSIONLESS]
        bases = {base for other in given for base, _ in other.powers}
        listed = ", ".join(map(str, given))
        if missing := [base.symbol for base, _ in unit.powers if base not in bases]:
            return (
                f"no input, constant or primitive has {' or '.join(missing)} in its unit. "
                "Add a constant or an input that does."
            )
        if not _is_product(unit, given):
            return (
                f"it is no product of powers of the units that the set has, which are {listed}. "
                "Add a constant or an input with the unit that is lacking."
            )
        return (
            f"it is a product of powers of {listed}, but the set's primitives do not make it. "
            "Add `library.mul`, `div` or `sqrt`, or list the units on the way in `types=`."
        )


class _PathSearch:
    """Finds paths of steps from the given units.

    It searches breadth first, and then best first for each goal that is still missing.
    """

    def __init__(
        self, given: Sequence[_Vector], rules: Sequence[UnitRule], goals: Sequence[_Vector]
    ) -> None:
        self._given, self._rules = given, rules
        self._paths: dict[_Vector, tuple[_Vector, ...]] = dict.fromkeys(given, ())
        self._predecessors = collections.defaultdict[_Vector, list[_Vector]](list)
        queue = list(self._paths)
        for source in itertools.islice(queue, _BREADTH_FIRST_UNITS):
            queue += self._expand(source)
        for goal in goals:
            if goal not in self._paths:
                self._search_towards(goal, list(self._paths))

    def _expand(self, source: _Vector) -> list[_Vector]:
        """Take every step from a unit, and give the units that are new."""
        new = []
        for rule in self._rules:
            count = len(rule.exponents)
            for place in range(count):
                choices = [[source] if at == place else self._given for at in range(count)]
                for vector in filter(None, _results(rule, choices)):
                    self._predecessors[vector].append(source)
                    if vector not in self._paths:
                        self._paths[vector] = (*self._paths[source], vector)
                        new.append(vector)
        return new

    def _search_towards(self, goal: _Vector, new: Sequence[_Vector]) -> None:
        """Search best first for a goal, starting from the units in `new`.

        The estimate of the steps left is the number of given units by which a unit must still be
        multiplied or divided. That is to reach either the goal, or a power of it whose root a rule
        can take.
        """
        to_factors = np.linalg.pinv(np.array(self._given, float))
        roots = [n for rule in self._rules for n in rule.exponents if n.denominator > 1]
        targets = np.outer([1, *(float(1 / n) for n in roots)], goal)
        heap: list[tuple[float, _Vector]] = []
        for _ in range(MAX_SEARCHED_UNITS):
            lacking = targets - np.array(new, float).reshape(-1, 1, len(goal))
            # Rounding keeps the order the same on every machine.
            estimates = np.abs(lacking @ to_factors).sum(axis=2).min(axis=1).round(6)
            for vector, estimate in zip(new, estimates.tolist(), strict=True):
                heapq.heappush(heap, (len(self._paths[vector]) + estimate, vector))
            if goal in self._paths or not heap:
                return
            new = self._expand(heapq.heappop(heap)[1])

    def path_to(self, vector: _Vector) -> tuple[_Vector, ...]:
        """The unit after each step of a shortest path. It is empty if there is no path."""
        return self._paths.get(vector, ())

    def on_the_way_to(self, goal: _Vector) -> list[_Vector]:
        """The units on paths to a goal: those of the shortest paths first, nearest the start."""
        if goal not in self._paths:
            return []
        longest = len(self._paths[goal]) + MAX_DETOUR
        distances, queue = {goal: 0}, [goal]
        for vector in queue:
            for source in self._predecessors.get(vector, ()):
                length = len(self._paths[source]) + distances[vector] + 1
                if source not in distances and length <= longest:
                    distances[source] = distances[vector] + 1
                    queue.append(source)
        return sorted(queue, key=lambda v: (len(self._paths[v]) + distances[v], -distances[v]))


def _rank(units: Sequence[Unit]) -> int:
    """The number of independent units among some, as vectors of exponents."""
    rows = np.array(list(map(_Lattice(units).vector, units)), float)
    return int(np.linalg.matrix_rank(rows)) if rows.size else 0


def _is_product(unit: Unit, others: Sequence[Unit]) -> bool:
    """Whether a unit is a product of powers of some others."""
    return _rank([unit, *others]) == _rank(others)


def refuse_mixed_units(units: Iterable[Unit], converted: Iterable[Unit]) -> None:
    """Refuse units of which some product has no dimension, and yet does not cancel, as km/m.

    The base units of those that are `converted` by a primitive count as dimensions of their own.
    """
    convertible = {base for unit in converted for base, _ in unit.powers}

    def in_si(base: BaseUnit) -> Unit:
        return Unit.of([(base, Fraction(1))]) if base.si is None or base in convertible else base.si

    def are_mixed(some: Sequence[Unit]) -> bool:
        dimensions = [product(tuple((in_si(base), n) for base, n in u.powers)) for u in some]
        return _rank(dimensions) < _rank(some)

    mixed = [unit for unit in dict.fromkeys(units) if unit != DIMENSIONLESS]
    if not mixed or not are_mixed(mixed):
        return
    for unit in reversed(mixed.copy()):  # Narrow them down to a minimal set, for the message.
        if are_mixed(fewer := [other for other in mixed if other != unit]):
            mixed = fewer
    scales = dict.fromkeys(
        f"1 {base.symbol} is {base.scale:.6g}{f' {base.si}' * (base.si != DIMENSIONLESS)}"
        for unit in mixed
        for base, _ in unit.powers
        if base.si is not None
    )
    problem = (
        f"The units {' and '.join(map(str, mixed))} measure one dimension on different scales"
        if len(mixed) > 1
        else f"The unit {mixed[0]} is a pure number on another scale than a plain float's"
    )
    raise TypeMismatchError(
        f"{problem}: {', and '.join(scales)}. Convert the values and declare them in one system "
        "of units, or add a primitive that converts them."
    )
