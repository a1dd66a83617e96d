"""Joining small programs into one that meets every example, working back from the outputs.

Enumeration reaches five or six nodes. Solving for the root's arguments doubles that.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import attrs

from stgp import library
from stgp.checks.enumeration import Behaviour
from stgp.synthesis.deepening import Deepening
from stgp.trees.constants import constant
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import BOOL, FLOAT, INT, Instance, Type

_MOST_PARTS = 3000
_MOST_TERMS = 24
_MOST_BRANCHES = 8
_BEAM = 12
_LARGEST_FITTED = 10**9


class _Part(NamedTuple):
    """A program, and as bits the examples on which it holds or is right."""

    bits: int
    size: int
    found: Behaviour


def _bits(flags: Iterator[object]) -> int:
    return int.from_bytes(bytes(map(bool, flags)), "little")  # A byte for each is quicker to make.


def _size(found: Behaviour) -> int:
    return 1 + sum(map(_size, found.children))


def joined(primitive: AnyPrimitive, *args: Expr[object]) -> Expr[object]:
    node = Call.inferred(primitive, [arg.node.type for arg in args])
    assert node is not None
    return Expr.of(node, args)


def _after(whole: Any, start: Any) -> object:
    return whole[len(start) :] if whole[: len(start)] == start else None


def _factor(whole: Any, part: Any) -> object:
    return None if not part else whole // part if isinstance(whole, int) else whole / part


_ARITHMETIC: list[tuple[AnyPrimitive, Callable[[Any, Any], object]]] = [
    (library.add, operator.sub),
    (library.sub, lambda whole, first: first - whole),
    (library.mul, _factor),
]
"""Each primitive, and its second argument as a function of its result and its first."""

_BOUNDS: dict[Type, list[tuple[AnyPrimitive, Callable[[Any, Any], object]]]] = {
    BOOL: [(library.and_, operator.ge), (library.or_, operator.le)],
    INT: [(library.min_, operator.ge), (library.max_, operator.le)],
    FLOAT: [(library.min_, operator.ge), (library.max_, operator.le)],
}
"""Each primitive, and how every one of its arguments must compare with its result."""


@attrs.frozen
class Combiner:
    """`few` has enumerated on a sample, whose outputs are `sampled`; `every` has all the inputs."""

    few: Deepening
    sampled: Sequence[Any]
    every: Deepening
    expected: Sequence[Any]
    type: Type

    def __iter__(self) -> Iterator[Expr[object]]:
        """Likely solutions, which have yet to be checked."""
        terms = list(itertools.chain(*self.few.banks[self.type]))
        yield from itertools.islice(self._inverted(terms), 50)
        if self.type == INT:
            yield from itertools.islice(filter(None, map(self._fitted, terms)), 20)
        for primitive, compare in _BOUNDS.get(self.type, ()):
            yield from self._covered(terms, primitive, compare)
        if self.type != BOOL:
            yield from self._branched(terms)

    def _inverted(self, terms: list[Behaviour]) -> Iterator[Expr[object]]:
        def key(values: Iterator[Any]) -> object:
            if self.type == FLOAT:
                return tuple([value and float(f"{value:.7g}") for value in values])
            return tuple(values) if self.type == INT else repr(list(values))

        inverses = _ARITHMETIC if self.type in (INT, FLOAT) else []
        if self.type == FLOAT:
            inverses = [*inverses, (library.plain_div, lambda whole, first: _factor(first, whole))]
        elif isinstance(self.type, Instance) and self.type.cls in (str, list):
            inverses = [(library.concat if self.type.cls is str else library.chain, _after)]
        known = {key(iter(term.values)): term for term in reversed(terms)} if inverses else {}
        for first, (primitive, inverse) in itertools.product(terms, inverses):
            if second := known.get(key(map(inverse, self.sampled, first.values))):
                yield joined(primitive, first.expr, second.expr)

    def _fitted(self, term: Behaviour) -> Expr[object] | None:
        """A term that constants could turn into the output: `a * term + b`, or `term % m + b`."""
        pairs: dict[int, int] = {}
        for given, wanted in zip(cast(Sequence[int], term.values), self.sampled, strict=True):
            if pairs.setdefault(given, wanted) != wanted:
                return None
        if len(pairs) < 4 or len(set(self.sampled)) < 3:
            return None
        (x0, y0), (x1, y1) = itertools.islice(pairs.items(), 2)
        slope, modulus = (
            (y1 - y0) // (x1 - x0),
            math.gcd(*(x - y - x0 + y0 for x, y in pairs.items())),
        )
        laws: list[tuple[AnyPrimitive, Callable[[int, int], int], int]] = [
            (library.mul, operator.mul, slope),
            (library.remainder, operator.mod, modulus),
        ]
        for primitive, law, number in laws:
            if number and len(offsets := {y - law(x, number) for x, y in pairs.items()}) == 1:
                if max(abs(number), abs(offset := offsets.pop())) > _LARGEST_FITTED:
                    return None
                return joined(
                    library.add, joined(primitive, term.expr, constant(number)), constant(offset)
                )
        return None

    def _parts(
        self, found: Iterator[Behaviour], bits: Callable[[tuple[Any, ...]], int]
    ) -> list[_Part]:
        """The smallest program with each distinct pattern on all the examples."""
        parts: dict[int, _Part] = {}
        for one in itertools.islice(found, _MOST_PARTS):
            if (
                self.every.budget > 0
                and (whole := self.every.again(one))
                and (pattern := bits(whole.values))
            ):
                parts.setdefault(pattern, _Part(pattern, _size(one), one))
        return list(parts.values())

    def _right(self, values: tuple[Any, ...]) -> int:
        return _bits(map(operator.eq, values, self.expected))

    @property
    def _everything(self) -> int:
        return _bits(itertools.repeat(True, len(self.expected)))

    def _covered(
        self, terms: list[Behaviour], primitive: AnyPrimitive, compare: Callable[[Any, Any], object]
    ) -> Iterator[Expr[object]]:
        """The least or greatest of a few terms, none of which ever passes the output."""
        safe = (term for term in terms if all(map(compare, term.values, self.sampled)))
        parts = self._parts(
            safe, lambda values: all(map(compare, values, self.expected)) and self._right(values)
        )
        beam: list[tuple[int, list[_Part]]] = [(self._everything, [])]
        for _ in range(4):
            grown = [
                (left & ~p.bits, [*taken, p])
                for left, taken in beam
                for p in parts
                if left & p.bits
            ]
            grown.sort(
                key=lambda state: (state[0].bit_count(), sum(part.size for part in state[1]))
            )
            if grown and not grown[0][0]:
                expr, *others = (part.found.expr for part in grown[0][1])
                for other in others:
                    expr = joined(primitive, expr, other)
                yield expr
            beam = [state for state in grown if state[0]][:_BEAM]

    def _branched(self, terms: list[Behaviour]) -> Iterator[Expr[object]]:
        """A chain of conditions, each of which picks a term that is right wherever it holds."""

        def merit(term: Behaviour) -> float:
            return float(-sum(map(operator.eq, term.values, self.sampled)) / _size(term))

        useful = (term for term in terms if any(map(operator.eq, term.values, self.sampled)))
        leaves = (term for term in terms if not term.children)  # The sample may lack their cases.
        likely = itertools.chain(leaves, sorted(useful, key=merit)[:_MOST_TERMS])
        answers = self._parts(likely, self._right)
        left, chain = self._everything, list[tuple[_Part, bool, _Part]]()
        if left != _union(answers):
            return
        tests = self._parts(
            itertools.chain(*self.few.banks.get(BOOL, ())), lambda values: _bits(iter(values))
        )
        while not (last := [answer for answer in answers if not left & ~answer.bits]):
            options = [
                (taken.bit_count() / (8 + test.size + answer.size), taken, test, holds, answer)
                for test in tests
                for holds, taken in ((True, left & test.bits), (False, left & ~test.bits))
                for answer in answers
                if taken and not taken & ~answer.bits
            ]
            if not options or len(chain) == _MOST_BRANCHES:
                return
            best = max(options, key=lambda option: option[0])
            chain.append(best[2:])
            left &= ~best[1]
        expr = min(last, key=lambda answer: answer.size).found.expr
        for test, holds, answer in reversed(chain):
            arms = (answer.found.expr, expr) if holds else (expr, answer.found.expr)
            expr = joined(library.if_, test.found.expr, *arms)
        yield expr


def _union(parts: Sequence[_Part]) -> int:
    bits = 0
    for part in parts:
        bits |= part.bits
    return bits
