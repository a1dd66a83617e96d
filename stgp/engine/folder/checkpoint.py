"""A run between two generations.

It needs no random state, since each stream follows from the seed. Nor does it need scores or
counterexamples, which are worked out again; stored values only show that the problem is the same.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import attrs

from stgp.engine.archive import Entry
from stgp.engine.folder.forms import changed, changed_value, read_value, stored_value
from stgp.engine.generation import Attempt, Generation, Progress, Record, State
from stgp.engine.run import Run
from stgp.grammar.codec import encode
from stgp.population.individuals import Individuals

_COLUMNS = [field.name for field in attrs.fields(Record)]


def stored_history(history: list[Record]) -> dict[str, object]:
    return {name: [stored_value(getattr(r, name)) for r in history] for name in _COLUMNS}


def read_history(stored: Mapping[str, Any]) -> list[Record]:
    return list(map(Record, *(map(read_value, stored[name]) for name in _COLUMNS)))


def checkpoint(search: Run[..., Any], latest: Generation[..., Any]) -> dict[str, object]:
    progress, population = latest.progress, latest.population
    attempt, archive = progress.attempt, progress.archive
    groups = {
        "top": archive.top,
        "front": archive.front,
        "winner": [progress.winner] if progress.winner else [],
    }
    entries = list(itertools.chain(*groups.values()))
    return {
        "history": stored_history(search.history),
        "population": encode(list(population.exprs)),
        "values": [stored_value(population.value(index)) for index in range(len(population))],
        "archive": encode([entry.expr for entry in entries]),
        "appeared": {name: [entry.generation for entry in group] for name, group in groups.items()},
        "challenged": encode(progress.challenged),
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
    population = scorer.score(programs, assessment.round(history[-1].generation))
    scorer.is_noisy |= stored["noisy"]
    if scorer.measure.is_random or not scorer.is_noisy:
        values = list(map(population.value, range(len(population))))
        if change := changed_value(exprs, stored["values"], values, is_exact):
            raise changed(source, change)

    kept = decode(stored["archive"])
    scored = zip(kept, assessment.auditor.in_full(kept), strict=True)
    top, front, winner = (
        tuple(Entry(*next(scored), number) for number in stored["appeared"][name])
        for name in ("top", "front", "winner")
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
    )
    search.continue_from(history, State(history[-1].generation, population, progress))
