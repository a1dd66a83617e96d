"""The record of a trial, and the statistics of the trials at one point of the grid."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence

import attrs

from stgp.engine.curves import leading
from stgp.evaluation.score import ScoreValue

_Z = statistics.NormalDist().inv_cdf(0.975)
_EFFORT_PROBABILITY = 0.99


@attrs.frozen
class Trial:
    """One run of an experiment.

    Attributes:
        seed: The seed that repeats this run.
        program: The text of its best program.
        score, size: That program's score, and its number of nodes.
        evaluations, seconds: What the whole run took.
        success: The generation in which a program first met the target, and the evaluations
            by then; or `None`.
        generations: The generation numbers in its history.
        curve: The best score so far at each of those; of a tuple, the first item.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> results = stgp.experiment(problem, seeds=[7], population=50, workers=1)
        >>> (trial,) = results.outcomes[0].trials
        >>> trial.seed, problem.score(trial.program).value == trial.score
        (7, True)
    """

    seed: int
    program: str
    score: ScoreValue
    size: int
    evaluations: int
    success: tuple[int, int] | None
    generations: tuple[int, ...]
    curve: tuple[float, ...]
    seconds: float = attrs.field(eq=False)


def wilson(successes: int, count: int) -> tuple[float, float]:
    """Wilson's 95% interval of a success rate. Unlike the normal one, it holds at 0 and at 1."""
    middle = (successes + _Z**2 / 2) / (count + _Z**2)
    half_width = (
        _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    )
    low = middle - half_width if successes else 0.0
    high = middle + half_width if successes < count else 1.0
    return low, high


def effort(costs: Sequence[int], count: int) -> int | None:
    """Koza's computational effort: the fewest evaluations that give a 99% chance of success.

    The evaluations are summed over as many independent runs as that takes.

    Args:
        costs: The evaluations that each successful run needed.
        count: The number of runs, successful or not.
    """

    def runs_needed(successes: int) -> int:
        if successes == count:
            return 1
        return math.ceil(math.log(1 - _EFFORT_PROBABILITY) / math.log(1 - successes / count) - 1e-9)

    return min((cost * runs_needed(n) for n, cost in enumerate(sorted(costs), 1)), default=None)


def _median(values: Sequence[float]) -> float | None:
    return statistics.median(values) if values else None


@attrs.frozen
class Outcome:
    """The trials of one setting of an experiment.

    Attributes:
        setting: Its value for each key of the grid.
        trials: A run for each seed.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> results = stgp.experiment(problem, seeds=2, grid={"population": [50]}, workers=1)
        >>> (outcome,) = results.outcomes
        >>> outcome.setting, outcome.figures["success_rate"]
        ({'population': 50}, 1.0)
    """

    setting: Mapping[str, object]
    trials: tuple[Trial, ...]

    @property
    def successes(self) -> list[tuple[int, int]]:
        """The `success` of each trial that had one."""
        return [trial.success for trial in self.trials if trial.success]

    @property
    def figures(self) -> dict[str, float | None]:
        """Its statistics, by name. The medians to success are over the trials that succeeded."""
        trials, successes = self.trials, self.successes
        low, high = wilson(len(successes), len(trials))
        costs = [evaluations for _, evaluations in successes]
        return {
            "runs": len(trials),
            "successes": len(successes),
            "success_rate": len(successes) / len(trials),
            "interval_low": low,
            "interval_high": high,
            "median_generation": _median([generation for generation, _ in successes]),
            "median_evaluations": _median(costs),
            "effort": effort(costs, len(trials)),
            "median_score": _median([leading(trial.score) for trial in trials]),
            "median_size": _median([trial.size for trial in trials]),
            "median_seconds": _median([trial.seconds for trial in trials]),
        }
