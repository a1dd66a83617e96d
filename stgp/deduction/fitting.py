"""The rule that fits constants: a number may be linear in one or two of the bank's programs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp import library
from stgp.deduction.context import Context
from stgp.deduction.goal import Goal
from stgp.deduction.language import Language, Tree
from stgp.deduction.search import Deduction, Task, efforts
from stgp.types.terms import FLOAT, INT, Type

Floats: TypeAlias = NDArray[np.float64]

_SPARE_ROWS = 2
"""How many more distinct rows than constants a fit needs."""
_MOST_FITS = 8
_MAX_DENOMINATOR = 12
_MAX_INTEGER = 1e9
_PRECISION = 1e-7


def fit_constants(search: Deduction, goal: Goal) -> Task:
    """Offer `a * x + b * y + c` and `x % m + c`, for the programs `x` and `y` that fit."""
    context, language = goal.context, search.language
    exact = [(at, goal.exact[row]) for at, row in enumerate(context.sample) if row in goal.exact]
    if goal.type not in (INT, FLOAT) or len(exact) < 3 or not language.instances(library.add):
        return
    positions, wanted = [at for at, _ in exact], np.array([value for _, value in exact], float)
    last_count = 0
    for effort in efforts(1500):
        yield effort
        index = context.index(goal.type)
        count = min(len(index.programs), effort * 20 // len(positions))
        if count > last_count:
            last_count, outputs = count, index.numbers(count, positions)
            ones = np.ones(len(wanted))
            for tree in linear_combinations(context, goal.type, outputs, wanted, ones, goal.slack):
                search.offer(goal, tree)
            for tree in _remainders(context, outputs, wanted) if goal.type == INT else ():
                search.offer(goal, tree)


def linear_combinations(
    context: Context,
    type_: Type,
    outputs: Floats,
    wanted: Floats,
    unit: NDArray[np.float64] | NDArray[np.int64],
    slack: float,
) -> Iterator[Tree | None]:
    """Sums of programs, with fitted factors and an offset, that may give what is wanted.

    Args:
        context: Has the bank.
        type_: That of the programs, `int` or `float`.
        outputs: A row for each of the first programs of that type, and a column for each example.
        wanted: A number for each example.
        unit: What the constant 1 gives on each example.
        slack: How far the numbers may be off.
    """
    index = context.index(type_)
    context.rows.clock.work += 300 + 0.05 * outputs.size
    with np.errstate(all="ignore"):
        groups = _dependent(outputs, wanted, unit / np.linalg.norm(unit), slack)
        leaves = np.flatnonzero(index.sizes[: len(outputs)] <= 2)
        varied = [place for place in leaves.tolist() if 0 < np.ptp(outputs[place] / unit) < np.inf]
    variables = [place for place in varied if index.sizes[place] == 1]
    groups.sort(key=lambda places: index.sizes[places].sum())
    for places in [*groups[:_MOST_FITS], *([variables] if len(variables) > 2 else [])]:
        if len(places) + 1 + _SPARE_ROWS > len(wanted) + (len(places) == 1):
            continue
        matrix = np.column_stack([*outputs[places], unit])
        scales = np.abs(matrix).max(axis=0)
        factors = np.linalg.lstsq(matrix / scales, wanted)[0] / scales
        context.rows.clock.work += 100
        limit = 2 * slack + 1e-12 * np.abs(wanted).max()
        if rounded := _rounded(factors, matrix, wanted, type_, limit):
            terms = [context.bank.expr(index.programs.ids[place]) for place in places]
            yield _sum(context.rows.language, type_, terms, *rounded)


def _dependent(outputs: Floats, wanted: Floats, unit: Floats, slack: float) -> list[list[int]]:
    """The programs, and the pairs of them, whose span with `unit` holds what is wanted.

    Once `unit` and the wanted numbers are projected out, the two of a pair are parallel. So sorting
    by direction finds every pair, without trying each.
    """
    target = wanted - (wanted @ unit) * unit
    if not (length := np.linalg.norm(target)) > 0:
        return []
    target /= length
    centred = outputs - np.outer(outputs @ unit, unit)
    lengths = np.linalg.norm(centred, axis=1)
    places = np.flatnonzero(lengths > 1e-9 * np.abs(outputs).max(axis=1))
    directions = centred[places] / lengths[places, None]
    along = directions @ target
    across = directions - np.outer(along, target)
    widths = np.linalg.norm(across, axis=1)
    is_parallel = widths < _PRECISION + slack * np.sqrt(len(wanted)) / length
    singles = [[place] for place in places[is_parallel][:_MOST_FITS].tolist()]
    # Any fixed vector in general position tells directions apart.
    bearings = (across @ np.sin(np.arange(1, len(wanted) + 1) ** 2) / widths)[~is_parallel]
    slopes = (along / widths)[~is_parallel] * np.sign(bearings)
    _, firsts, group = np.unique(np.abs(bearings).round(9), return_index=True, return_inverse=True)
    partners = firsts[group]
    seconds = np.flatnonzero(~np.isclose(slopes, slopes[partners], rtol=1e-4, atol=1e-4))
    places = places[~is_parallel]
    pairs = np.column_stack([places[partners[seconds]], places[seconds]])
    return [*singles, *pairs[: 10 * _MOST_FITS].tolist()]


def _rounded(
    factors: Floats, matrix: Floats, wanted: Floats, type_: Type, limit: float
) -> tuple[list[float], int] | None:
    """The simplest factors that still fit, and what to divide their sum by."""
    if type_ == INT:
        for divisor in range(1, _MAX_DENOMINATOR + 1):
            whole = (factors * divisor).round()
            if np.abs(whole).max() < _MAX_INTEGER and np.array_equal(
                matrix @ whole, wanted * divisor
            ):
                return [int(factor) for factor in whole], divisor
        return None
    factors = np.where(np.abs(factors * matrix).max(axis=0) > limit / 4, factors, 0)
    for digits in range(1, 16):
        near = [float(f"{factor:.{digits}g}") for factor in factors]
        if np.abs(matrix @ near - wanted).max() <= limit:
            return near, 1
    return None


def _sum(
    language: Language, type_: Type, terms: Sequence[Tree], factors: Sequence[float], divisor: int
) -> Tree | None:
    """The last factor is the offset. Terms that are added come before those that are taken away."""
    total = None
    pairs = sorted(zip(factors, [*terms, None], strict=True), key=lambda pair: pair[0] < 0)
    for number, (factor, term) in enumerate(pair for pair in pairs if pair[0]):
        size = abs(factor) if number else factor
        part = language.constant(size, type_)
        if term is not None:
            part = term if size == 1 else language.apply(library.mul, part, term)
        operation = library.add if factor > 0 else library.sub
        total = language.apply(operation, total, part) if number else part
    if divisor > 1:
        return language.apply(library.quotient, total, language.constant(divisor, type_))
    return total


def _remainders(context: Context, outputs: Floats, wanted: Floats) -> Iterator[Tree | None]:
    """If `y` is `x % m + c`, then `m` divides each difference between the values of `x - y`."""
    if len(set(wanted.tolist())) < 4 or np.abs(wanted).max() > _MAX_INTEGER:
        return
    language, ids = context.rows.language, context.index(INT).programs.ids
    places = np.flatnonzero((np.abs(outputs) < 2**52).all(axis=1))
    gaps = (outputs[places] - wanted).astype(np.int64)
    moduli = np.gcd.reduce(gaps[:, :8] - gaps[:, :1], axis=1)
    context.rows.clock.work += 0.2 * len(gaps)
    for at in np.flatnonzero((moduli > np.ptp(wanted)) & (moduli < _MAX_INTEGER))[:_MOST_FITS]:
        modulus = int(np.gcd.reduce(gaps[at] - gaps[at, 0]))
        offsets = set((wanted - outputs[places[at]] % modulus).tolist())
        if len(offsets) == 1:
            term = context.bank.expr(ids[places[at]])
            rest = language.apply(library.remainder, term, language.constant(modulus, INT))
            yield rest and _sum(language, INT, [rest], [1, int(offsets.pop())], 1)
