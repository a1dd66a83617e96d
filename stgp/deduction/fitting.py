"""The rule that fits constants: a number may be linear in one or two of the bank's programs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stgp import library
from stgp.aliases import Floats
from stgp.deduction.context import GoalContext
from stgp.deduction.goal import Goal
from stgp.deduction.language import Language
from stgp.deduction.search import Deduction, RuleTask, efforts
from stgp.trees.expr import Tree
from stgp.types.terms import FLOAT, INT, Type

_SPARE_ROWS = 2
"""How many more rows than constants a fit needs. A fit of one program needs one fewer."""
_MAX_FITS = 8
_MAX_DENOMINATOR = 12
_MAX_INTEGER = 1e9
_PRECISION = 1e-7


def fit_constants(search: Deduction, goal: Goal) -> RuleTask:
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
            if goal.type == INT:
                for tree in _remainders(context, outputs, wanted):
                    search.offer(goal, tree)


def linear_combinations(
    context: GoalContext,
    type_: Type,
    outputs: Floats,
    wanted: Floats,
    unit: NDArray[np.float64] | NDArray[np.int64],
    slack: float,
) -> Iterator[Tree | None]:
    """Sums of programs, with fitted factors and an offset, that may give what is wanted.

    Args:
        context: The context whose bank has the programs.
        type_: The type of the programs, `int` or `float`.
        outputs: A row for each of the first programs of that type, and a column for each example.
        wanted: A number for each example.
        unit: What the constant 1 gives on each example.
        slack: The absolute tolerance.
    """
    index = context.index(type_)
    context.rows.counter.work += 300 + 0.05 * outputs.size
    with np.errstate(all="ignore"):
        groups = _dependent(outputs, wanted, unit / np.linalg.norm(unit), slack)
        leaves = np.flatnonzero(index.sizes[: len(outputs)] <= 2)
        varied = [rank for rank in leaves.tolist() if 0 < np.ptp(outputs[rank] / unit) < np.inf]
    variables = [rank for rank in varied if index.sizes[rank] == 1]
    groups.sort(key=lambda ranks: index.sizes[ranks].sum())
    groups = groups[:_MAX_FITS]
    if len(variables) > 2:  # `_dependent` finds at most pairs, so also try all the variables.
        groups.append(variables)
    for ranks in groups:
        spare_rows = _SPARE_ROWS - 1 if len(ranks) == 1 else _SPARE_ROWS
        if len(wanted) < len(ranks) + 1 + spare_rows:
            continue
        matrix = np.column_stack([*outputs[ranks], unit])
        scales = np.abs(matrix).max(axis=0)
        factors = np.linalg.lstsq(matrix / scales, wanted)[0] / scales
        context.rows.counter.work += 100
        limit = 2 * slack + 1e-12 * np.abs(wanted).max()
        if rounded := _rounded(factors, matrix, wanted, type_, limit):
            terms = [context.bank.expr(index.programs.ids[rank]) for rank in ranks]
            yield _sum(context.rows.language, type_, terms, *rounded)


def _dependent(outputs: Floats, wanted: Floats, unit: Floats, slack: float) -> list[list[int]]:
    """The programs, and pairs of programs, of which `wanted` is a linear function.

    Once `unit` and `wanted` are projected out, the outputs of such a pair are parallel. So sorting
    by direction finds every pair, without trying each. Programs are given by their rank.
    """
    target = wanted - (wanted @ unit) * unit
    if not (length := np.linalg.norm(target)) > 0:
        return []
    target /= length
    centred = outputs - np.outer(outputs @ unit, unit)
    lengths = np.linalg.norm(centred, axis=1)
    ranks = np.flatnonzero(lengths > 1e-9 * np.abs(outputs).max(axis=1))
    directions = centred[ranks] / lengths[ranks, None]
    along = directions @ target
    across = directions - np.outer(along, target)
    widths = np.linalg.norm(across, axis=1)
    is_parallel = widths < _PRECISION + slack * np.sqrt(len(wanted)) / length
    singles = [[rank] for rank in ranks[is_parallel][:_MAX_FITS].tolist()]
    # Any fixed vector in general position tells directions apart.
    bearings = (across @ np.sin(np.arange(1, len(wanted) + 1) ** 2) / widths)[~is_parallel]
    slopes = (along / widths)[~is_parallel] * np.sign(bearings)
    _, firsts, group = np.unique(np.abs(bearings).round(9), return_index=True, return_inverse=True)
    partners = firsts[group]
    seconds = np.flatnonzero(~np.isclose(slopes, slopes[partners], rtol=1e-4, atol=1e-4))
    ranks = ranks[~is_parallel]
    pairs = np.column_stack([ranks[partners[seconds]], ranks[seconds]])
    return [*singles, *pairs[: 10 * _MAX_FITS].tolist()]


def _rounded(
    factors: Floats, matrix: Floats, wanted: Floats, type_: Type, limit: float
) -> tuple[list[float], int] | None:
    """The roundest factors that are still within `limit` of `wanted`, and a common divisor."""
    if type_ == INT:
        for divisor in range(1, _MAX_DENOMINATOR + 1):
            integers = (factors * divisor).round()
            is_small = np.abs(integers).max() < _MAX_INTEGER
            if is_small and np.array_equal(matrix @ integers, wanted * divisor):
                return [int(factor) for factor in integers], divisor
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
    """The tree for a weighted sum of terms, over a divisor. The last factor is the offset.

    Terms with positive factors come first, so that the others can be subtracted.
    """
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


def _remainders(context: GoalContext, outputs: Floats, wanted: Floats) -> Iterator[Tree | None]:
    """Trees of the form `x % m + c` that may give what is wanted.

    If `y` is `x % m + c`, then `m` divides every difference between two values of `x - y`.
    """
    if len(set(wanted.tolist())) < 4 or np.abs(wanted).max() > _MAX_INTEGER:
        return
    language, ids = context.rows.language, context.index(INT).programs.ids
    ranks = np.flatnonzero((np.abs(outputs) < 2**52).all(axis=1))
    gaps = (outputs[ranks] - wanted).astype(np.int64)
    moduli = np.gcd.reduce(gaps[:, :8] - gaps[:, :1], axis=1)
    context.rows.counter.work += 0.2 * len(gaps)
    for at in np.flatnonzero((moduli > np.ptp(wanted)) & (moduli < _MAX_INTEGER))[:_MAX_FITS]:
        modulus = int(np.gcd.reduce(gaps[at] - gaps[at, 0]))
        offsets = set((wanted - outputs[ranks[at]] % modulus).tolist())
        if len(offsets) == 1:
            term = context.bank.expr(ids[ranks[at]])
            rest = language.apply(library.remainder, term, language.constant(modulus, INT))
            yield rest and _sum(language, INT, [rest], [1, int(offsets.pop())], 1)
