"""Noticing that an experiment's problem has changed, by scoring stored programs again.

The programs are read from the folder, so the check does not depend on what a seed generates.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from stgp.engine.folder.identity import (
    changed_value,
    differing_digests,
    is_same_value,
    scoring_digests,
)
from stgp.engine.folder.serialization import stored_value
from stgp.engine.reproduction import Reproduction
from stgp.engine.resources import Resources
from stgp.engine.settings import Settings
from stgp.engine.streams import Purpose, stream
from stgp.errors import StgpError
from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.measures import ByCases
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import Score, is_same_score
from stgp.evaluation.scorer import full_scores
from stgp.evaluation.step_counts import with_enough_steps
from stgp.experiments.statistics import Trial
from stgp.grammar.codec import encode
from stgp.trees.expr import Expr

SAMPLE = "sample"
"""The key, in a point's plan, of some random programs and their scores."""
SAMPLE_SIZE = 8
"""How many random programs a point stores, and how many of its trials are scored again."""
_SAMPLE_WITHOUT_PROGRAMS = "sample of scores"
"""The key that release 0.1.0 stored instead. It shows only that the scores were repeatable."""


def sample_of_programs(problem: Problem[..., Any], settings: Settings) -> list[Expr[object]]:
    """A few random programs, which depend on no setting but the limits."""
    limits = Settings(max_size=settings.max_size, max_depth=settings.max_depth)
    return list(
        Reproduction.of(problem, limits).generate([], SAMPLE_SIZE, np.random.default_rng(0))
    )


def described_scoring(problem: Problem[..., Any], settings: Settings) -> dict[str, object]:
    """A few programs with their scores or, if those cannot be repeated, checksums of the code."""
    exprs, before = sample_of_programs(problem, settings), scoring_digests(problem)
    with _evaluator(problem, settings) as evaluator:
        scores, again = (list(evaluator.scores(exprs, Conditions())) for _ in range(2))
        is_exact = evaluator.vector_maths is None
    if all(map(is_same_score, scores, again)):
        values = [stored_value(score.value) for score in scores]
        return {SAMPLE: {"programs": encode(exprs), "values": values, "exact": is_exact}}
    varying = differing_digests(before, scoring_digests(problem))
    return {f"checksum of {name}": each for name, each in before.items() if name not in varying}


def changed_score(
    problem: Problem[..., Any],
    settings: Settings,
    stored: Mapping[str, Any],
    trials: Iterable[Trial],
) -> str | None:
    """A message if some stored program now scores differently. `stored` is the point's plan."""
    if sample := stored.get(SAMPLE):
        exprs = problem.primitives.decode(sample["programs"])
        with _evaluator(problem, settings) as evaluator:
            values = [score.value for score in evaluator.scores(exprs, Conditions())]
            is_exact = sample["exact"] and evaluator.vector_maths is None
        if change := changed_value(exprs, sample["values"], values, is_exact):
            return change
    # A `stop` function may have changed the fitness while a trial ran.
    if settings.stop or not (sample or _SAMPLE_WITHOUT_PROGRAMS in stored):
        return None
    return next(filter(None, (_changed_trial(problem, settings, trial) for trial in trials)), None)


@contextlib.contextmanager
def _evaluator(problem: Problem[..., Any], settings: Settings) -> Iterator[Evaluator]:
    """An evaluator that keeps to the timeout, since a random program may hang."""
    few = Settings(population=SAMPLE_SIZE, generations=0, timeout=settings.timeout)
    with contextlib.closing(Resources(problem, few)) as resources:
        yield resources.evaluator(problem.measure)


def _changed_trial(problem: Problem[..., Any], settings: Settings, trial: Trial) -> str | None:
    if np.isnan(trial.score).any():  # Its program may have hung or killed a worker.
        return None
    try:
        expr = problem.primitives.parse(trial.program)
    except StgpError:  # An operator of the user's may make a constant that no text stands for.
        return None
    scores = _reported_scores(problem, settings, expr, trial.seed)
    # If the set has no step limit, a halted program's score depends on the limit of its own run.
    is_unknown = scores[-1].halted and problem.primitives.step_limit is None
    if is_unknown or any(_agrees(problem, trial, score) for score in scores):
        return None
    again = _reported_scores(problem, settings, expr, trial.seed)
    is_trusted = all(map(is_same_score, scores, again))
    return f"{expr} scored {trial.score}, and now scores {scores[-1].value}" if is_trusted else None


def _reported_scores(
    problem: Problem[..., Any], settings: Settings, expr: Expr[object], seed: int
) -> Sequence[Score]:
    """A program's score at the end of a run and, if it halts, its score with more steps."""
    measure = problem.measure
    interpreter = settings.interpreter if measure.is_random else "reference"
    report = stream(seed, 0, Purpose.REPORT)
    scores = full_scores(measure.evaluator(interpreter), [expr], report, measure.is_random)
    if (
        scores[0].halted
        and (roomier := with_enough_steps(measure, expr, Conditions())) is not measure
    ):
        scores += full_scores(roomier.evaluator(interpreter), [expr], report, measure.is_random)
    return scores


def _agrees(problem: Problem[..., Any], trial: Trial, score: Score) -> bool:
    """Whether a new score of a trial's program is consistent with the stored one.

    The stored score may include counterexamples, which were not kept. They can only have added to
    a sum of errors, but may have changed any other score in any way.
    """
    if is_same_value(stored_value(trial.score), score.value):
        return True
    measure = problem.measure
    if problem.counterexamples is None:
        return False
    is_sum = isinstance(measure, ByCases) and measure.summary is None and not measure.maximize
    return not is_sum or measure.is_random or bool(np.less(score.value, trial.score))
