"""Lexicase selection: take the cases in a random order, and keep only the best on each."""

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.errors import require_positive
from stgp.evaluation.population import Population
from stgp.operators.protocols import Rng

MAX_RIVALS = 2000
"""The most distinct behaviours in one contest. With more, each contest is among a random few."""

_CELLS = 1 << 20
"""About the most numbers that a batch of contests holds at one time."""
_LOOKAHEAD = 1 << 13


@attrs.frozen
class Lexicase:
    """Of programs that err alike on every case, the better scored, then the smaller, is chosen."""

    def __call__(self, population: Population, count: int, rng: Rng) -> NDArray[np.intp]:
        return _select(population, count, 0.0, rng)


@attrs.frozen
class EpsilonLexicase:
    """For continuous errors: on each case, keeps all within `epsilon` of the best that are left.

    By default each case has its own: the median absolute deviation of the errors on it.
    """

    epsilon: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.epsilon is not None:
            require_positive("epsilon", self.epsilon)

    def __call__(self, population: Population, count: int, rng: Rng) -> NDArray[np.intp]:
        return _select(population, count, self.epsilon, rng)


def _select(
    population: Population, count: int, epsilon: float | None, rng: Rng
) -> NDArray[np.intp]:
    pool = population.soundest
    if population.invalid[pool[0]] == np.inf:
        return pool[rng.integers(len(pool), size=count)]
    leaders, equals = _behaviours(population)
    winners: list[NDArray[np.intp]] = [np.zeros(0, np.intp)]
    rounds = 1 if len(leaders) <= MAX_RIVALS else -(-count // MAX_RIVALS)
    for contests in np.diff(np.linspace(0, count, rounds + 1).astype(int)).tolist():
        rivals = np.arange(len(leaders))
        if len(leaders) > MAX_RIVALS:
            rivals = np.sort(rng.choice(len(leaders), MAX_RIVALS, replace=False))
        errors = np.ascontiguousarray(population.case_errors(leaders[rivals].tolist()).T)
        slack = _deviations(errors) if epsilon is None else np.full(len(errors), epsilon)
        elite = errors <= (errors.min(axis=1) + slack)[:, None]
        batch = max(1, _CELLS // max(errors.shape))
        for first in range(0, contests, batch):
            found = _contests(errors, slack, elite, min(batch, contests - first), rng)
            winners.append(rivals[found])
    chosen = zip(np.concatenate(winners).tolist(), rng.random(count).tolist(), strict=True)
    return np.array([equals[won][int(u * len(equals[won]))] for won, u in chosen], np.intp)


def _behaviours(population: Population) -> tuple[NDArray[np.intp], list[list[int]]]:
    """The best program with each distinct row of errors, and with it those that are as good."""
    groups: dict[bytes | None, list[int]] = {}
    keys, scores = population.keys, population.scores
    for index in population.soundest.tolist():
        cases = scores[index].cases
        group = groups.setdefault(None if cases is None else cases.tobytes(), [])
        if not group or keys[group[0]] == keys[index]:
            group.append(index)
    return np.array([group[0] for group in groups.values()], np.intp), list(groups.values())


def _deviations(errors: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        spread = np.median(np.abs(errors - np.median(errors, axis=1, keepdims=True)), axis=1)
    return np.where(np.isfinite(spread), spread, 0.0)


def _contests(
    errors: NDArray[np.float64],
    slack: NDArray[np.float64],
    elite: NDArray[np.bool_],
    count: int,
    rng: Rng,
) -> NDArray[np.intp]:
    """The winners of many contests at once. `errors` has a row for each case.

    Those still in are kept as one flat list, contest after contest, of the lengths in `left`.
    """
    cases, width = errors.shape
    orders = rng.permuted(np.tile(np.arange(cases, dtype=np.int32), (count, 1)), axis=1)
    alive = elite[orders[:, 0]]
    rivals, left = np.nonzero(alive)[1], np.count_nonzero(alive, axis=1)
    contests, turns = np.arange(count), np.ones(count, np.intp)
    winners = np.empty(count, np.intp)
    while True:
        if (over := (left == 1) | (turns >= cases)).any():
            # Only epsilon leaves several. To favour any of them would soon make them all alike.
            lots = rng.integers(left[over])
            winners[contests[over]] = rivals[(left.cumsum() - left)[over] + lots]
            rivals = rivals[~over.repeat(left)]
            contests, turns, left = contests[~over], turns[~over], left[~over]
            if not len(contests):
                return winners
        # When few are left they mostly tie, so look ahead to the next case that parts them.
        ahead = np.arange(min(cases, _LOOKAHEAD // len(rivals) + 1))
        coming = orders[contests[:, None], np.minimum(turns[:, None] + ahead, cases - 1)]
        seen = errors.take((coming.astype(np.intp) * width).repeat(left, axis=0) + rivals[:, None])
        starts = left.cumsum() - left
        with np.errstate(over="ignore"):
            stays = seen <= (np.minimum.reduceat(seen, starts) + slack[coming]).repeat(left, axis=0)
        if len(ahead) == 1:
            kept, turns = stays[:, 0], turns + 1
        else:
            ties = np.logical_and.reduceat(stays, starts)
            ties[:, -1] = False
            skipped = ties.argmin(axis=1)
            kept, turns = stays[np.arange(len(rivals)), skipped.repeat(left)], turns + skipped + 1
        rivals, left = rivals[kept], np.add.reduceat(kept, starts, dtype=np.intp)
