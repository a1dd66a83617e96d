"""The checkpoint: a run between two generations, as a JSON document.

It holds no random state, since each stream follows from the seed. Scores and counterexamples are
worked out again on resuming, and the stored values only confirm that the problem is the same. The
exception is an ask-and-tell `Search`, whose scores cannot be worked out, and so are stored.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from stgp.engine.archive import ArchiveEntry
from stgp.engine.folder.identity import changed_error, changed_value
from stgp.engine.folder.serialization import (
    read_figure,
    read_score,
    read_value,
    stored_figure,
    stored_score,
    stored_value,
)
from stgp.engine.generation import Attempt, Generation, Progress, RunState, Validated
from stgp.engine.history import COLUMNS, Record
from stgp.engine.run import Run
from stgp.errors import StgpError
from stgp.evaluation.population import Population
from stgp.evaluation.score import Score
from stgp.grammar.codec import encode
from stgp.population.individuals import Individuals
from stgp.trees.expr import Expr


def stored_history(history: list[Record]) -> dict[str, object]:
    """A history as a list for each column."""
    names = [name for name in COLUMNS if name in history[0]]
    stored: dict[str, object] = {name: [stored_value(r[name]) for r in history] for name in names}
    if any(record.statistics for record in history):
        each = (record.statistics.items() for record in history)
        stored["statistics"] = [{n: stored_figure(x) for n, x in items} for items in each]
    return stored


def read_history(stored: Mapping[str, Any]) -> list[Record]:
    history = list(map(Record, *(map(read_value, stored[n]) for n in COLUMNS if n in stored)))
    for at, figures in enumerate(stored.get("statistics", ())):
        statistics = {name: read_figure(figure) for name, figure in figures.items()}
        history[at] = attrs.evolve(history[at], statistics=statistics)
    return history


def checkpoint(run: Run[..., Any], latest: Generation[..., Any]) -> dict[str, object]:
    """The content of `checkpoint.json` for a run's latest generation."""
    progress, population = latest.progress, latest.population
    attempt, archive = progress.attempt, progress.archive
    groups = {
        "top": archive.top,
        "front": archive.front,
        "winner": [progress.winner] if progress.winner else [],
        "chosen": [progress.chosen.entry] if progress.chosen else [],
    }
    entries = list(itertools.chain(*groups.values()))
    told = None
    if not run.scorer.measure.can_run:
        told = list(map(stored_score, [*population.scores, *(e.score for e in entries)]))
    return {
        "scores": told,
        "births": None if progress.births is None else progress.births.tolist(),
        "history": stored_history(run.history),
        "population": encode(list(population.exprs)),
        "values": [stored_value(population.value(index)) for index in range(len(population))],
        "archive": encode([entry.expr for entry in entries]),
        "appeared": {name: [entry.generation for entry in group] for name, group in groups.items()},
        "challenged": encode(progress.challenged),
        "probes": encode(progress.probes) if progress.probes else None,
        "evaluations": progress.evaluations,
        "improved": progress.improved_in,
        "changed": progress.changed_in,
        "attempt": [
            attempt.began_in,
            attempt.best and stored_value(attempt.best),
            attempt.improved_in,
        ],
        "solved_in": progress.solved_in,
        "step_limit": run.scorer.measure.primitives.step_limit,
        "noisy": run.scorer.is_noisy,
    }


def restore(run: Run[..., Any], stored: Mapping[str, Any], source: str, is_exact: bool) -> None:
    """Put a new run in the state of a checkpoint.

    Args:
        run: A run of the same problem that has taken no step.
        stored: What `checkpoint` returned.
        source: The folder, for error messages.
        is_exact: Whether scores must be the same as before. Vectorised functions may round
            differently on another processor.

    Raises:
        StgpError: If the scores or counterexamples show that the problem has changed.
    """
    decode, scorer = run.problem.primitives.decode, run.scorer
    history, challenged = read_history(stored["history"]), tuple(decode(stored["challenged"]))
    number = history[-1].generation
    if stored.get("step_limit") not in (None, scorer.measure.primitives.step_limit):
        scorer.replace(scorer.measure.with_step_limit(stored["step_limit"]))
    for expr in challenged:
        if not run.assessment.auditor.add_counterexamples(expr):
            raise changed_error(source, f"{expr} no longer has a counterexample")

    exprs, archived = decode(stored["population"]), decode(stored["archive"])
    programs = Individuals.of(run.problem.primitives.species, exprs)
    probes = tuple(decode(stored["probes"])) if stored.get("probes") else ()
    if scorer.measure.can_run:
        population = scorer.score(programs, run.assessment.conditions(number, probes))
    elif told := list(map(read_score, stored.get("scores") or ())):
        population = Population(programs, told[: len(exprs)], scorer.measure.maximize)
    else:
        raise StgpError(f"{source} is a run of a `Problem`; continue it with `stgp.resume`.")
    scorer.is_noisy |= stored["noisy"]
    if scorer.measure.is_random or not scorer.is_noisy:
        values = list(map(population.value, range(len(population))))
        if change := changed_value(exprs, stored["values"], values, is_exact):
            raise changed_error(source, change)

    auditor = run.assessment.auditor
    scores = auditor.in_full(archived) if scorer.measure.can_run else told[len(exprs) :]
    progress = _read_progress(run, stored, zip(archived, scores, strict=True))
    progress = attrs.evolve(progress, challenged=challenged, probes=probes)
    run.continue_from(history, RunState(number, population, progress))


def _read_progress(
    run: Run[..., Any], stored: Mapping[str, Any], archived: Iterator[tuple[Expr[object], Score]]
) -> Progress:
    """`archived` has the stored archive's programs in order, each with its new score."""
    top, front, winners, chosen = (
        [ArchiveEntry(*next(archived), number) for number in stored["appeared"].get(name, ())]
        for name in ("top", "front", "winner", "chosen")
    )
    winner, solved_in = winners[0] if winners else None, None
    if winner and run.problem.target is not None:
        (winner,) = winners if run.scorer.is_noisy else run.assessment.auditor.reported(winners)
        if run.problem.is_met(winner.score):
            solved_in = stored.get("solved_in", winner.generation)
        else:
            winner = None
    validated = None
    if chosen and (validator := run.step.validator):
        validated = Validated(chosen[0], validator.score(chosen[0].expr))
    return Progress(
        archive=run.assessment.initial_progress.archive.with_only([*top, *front]),
        evaluations=stored["evaluations"],
        attempt=Attempt(*map(read_value, stored["attempt"])),
        improved_in=stored["improved"],
        changed_in=stored["changed"],
        winner=winner,
        solved_in=solved_in,
        chosen=validated,
        births=np.array(stored["births"]) if stored.get("births") else None,
    )
