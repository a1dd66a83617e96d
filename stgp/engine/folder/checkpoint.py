"""A run between two generations.

It needs no random state, since each stream follows from the seed. Nor does it need scores or
counterexamples, which are worked out again; stored values only show that the problem is the same.
The exception is a `Search`, whose scores were told to it, and so are stored.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from stgp.engine.archive import Entry
from stgp.engine.folder import forms
from stgp.engine.folder.forms import changed, changed_value, read_value, stored_value
from stgp.engine.generation import Attempt, Generation, Progress, RunState, Validated
from stgp.engine.history import COLUMNS, Record
from stgp.engine.run import Run
from stgp.errors import StgpError
from stgp.evaluation.population import Population
from stgp.grammar.codec import encode
from stgp.population.individuals import Individuals


def stored_history(history: list[Record]) -> dict[str, object]:
    names = [name for name in COLUMNS if name in history[0]]
    stored: dict[str, object] = {name: [stored_value(r[name]) for r in history] for name in names}
    if any(record.statistics for record in history):
        each = (record.statistics.items() for record in history)
        stored["statistics"] = [{n: forms.stored_figure(x) for n, x in items} for items in each]
    return stored


def read_history(stored: Mapping[str, Any]) -> list[Record]:
    history = list(map(Record, *(map(read_value, stored[n]) for n in COLUMNS if n in stored)))
    for at, figures in enumerate(stored.get("statistics", ())):
        statistics = {name: forms.read_figure(figure) for name, figure in figures.items()}
        history[at] = attrs.evolve(history[at], statistics=statistics)
    return history


def checkpoint(search: Run[..., Any], latest: Generation[..., Any]) -> dict[str, object]:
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
    if not search.scorer.measure.can_run:
        told = list(map(forms.stored_score, [*population.scores, *(e.score for e in entries)]))
    return {
        "scores": told,
        "births": None if progress.births is None else progress.births.tolist(),
        "history": stored_history(search.history),
        "population": encode(list(population.exprs)),
        "values": [stored_value(population.value(index)) for index in range(len(population))],
        "archive": encode([entry.expr for entry in entries]),
        "appeared": {name: [entry.generation for entry in group] for name, group in groups.items()},
        "challenged": encode(progress.challenged),
        "probes": encode(progress.probes) if progress.probes else None,
        "evaluations": progress.evaluations,
        "improved": progress.improved,
        "changed": progress.changed,
        "attempt": [attempt.began, attempt.best and stored_value(attempt.best), attempt.improved],
        "solved_in": progress.solved_in,
        "step_limit": search.scorer.measure.primitives.step_limit,
        "noisy": search.scorer.is_noisy,
    }


def restore(search: Run[..., Any], stored: Mapping[str, Any], source: str, is_exact: bool) -> None:
    """Unless it `is_exact`, the run used vector maths, which may have rounded otherwise."""
    decode, scorer = search.problem.primitives.decode, search.scorer
    history, challenged = read_history(stored["history"]), decode(stored["challenged"])
    if stored.get("step_limit") not in (None, scorer.measure.primitives.step_limit):
        scorer.replace(scorer.measure.with_step_limit(stored["step_limit"]))
    for expr in challenged:
        if not search.assessment.auditor.add_counterexamples(expr):
            raise changed(source, f"{expr} no longer has a counterexample")
    exprs, assessment = decode(stored["population"]), search.assessment
    programs = Individuals.of(search.problem.primitives.species, exprs)
    kept = decode(stored["archive"])
    probes = tuple(decode(stored["probes"])) if stored.get("probes") else ()
    if scorer.measure.can_run:
        population = scorer.score(programs, assessment.round(history[-1].generation, probes))
    elif told := list(map(forms.read_score, stored.get("scores") or ())):
        population = Population(programs, told[: len(exprs)], scorer.measure.maximize)
    else:
        raise StgpError(f"{source} is a run of a `Problem`; continue it with `stgp.resume`.")
    scorer.is_noisy |= stored["noisy"]
    if scorer.measure.is_random or not scorer.is_noisy:
        values = list(map(population.value, range(len(population))))
        if change := changed_value(exprs, stored["values"], values, is_exact):
            raise changed(source, change)

    scores = assessment.auditor.in_full(kept) if scorer.measure.can_run else told[len(exprs) :]
    scored, validator = zip(kept, scores, strict=True), search.step.validator
    top, front, winner, chosen = (
        tuple(Entry(*next(scored), number) for number in stored["appeared"].get(name, ()))
        for name in ("top", "front", "winner", "chosen")
    )
    solved_in = None
    if winner and search.problem.target is not None:
        (entry,) = winner if scorer.is_noisy else assessment.auditor.reported(winner)
        winner = (entry,) if search.problem.is_met(entry.score) else ()
        solved_in = stored.get("solved_in", entry.generation) if winner else None
    progress = Progress(
        archive=assessment.no_progress.archive.holding([*top, *front]),
        evaluations=stored["evaluations"],
        attempt=Attempt(*map(read_value, stored["attempt"])),
        improved=stored["improved"],
        changed=stored["changed"],
        winner=winner[0] if winner else None,
        solved_in=solved_in,
        challenged=tuple(challenged),
        chosen=Validated(chosen[0], validator.score(chosen[0].expr))
        if chosen and validator
        else None,
        births=np.array(stored["births"]) if stored.get("births") else None,
        probes=probes,
    )
    search.continue_from(history, RunState(history[-1].generation, population, progress))
