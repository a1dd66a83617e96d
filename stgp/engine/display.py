"""The live display of a run's progress."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from stgp.engine.generation import Generation
from stgp.engine.history import Record
from stgp.engine.settings import Settings
from stgp.terminal import progress
from stgp.words import value_text


@contextlib.contextmanager
def display(settings: Settings) -> Iterator[Callable[[Generation[..., Any]], None]]:
    """Yields a function that shows a generation, or does nothing without `progress=True`."""
    if not settings.progress:
        yield lambda generation: None
        return
    with progress() as update:
        yield lambda generation: update(_share(generation, settings), describe(generation.record))


def describe(record: Record) -> str:
    validation = (
        "" if record.validation is None else f", validation {value_text(record.validation)}"
    )
    return (
        f"generation {record.generation}: best {value_text(record.best)}, size {record.best_size}"
        f"{validation}, {record.evaluations:,} evaluations"
    )


def _share(generation: Generation[..., Any], settings: Settings) -> float | None:
    """The largest share of any budget that has been used, if the run has a budget."""
    record = generation.record
    budgets = (
        (record.generation, settings.last_generation),
        (record.evaluations, settings.evaluations),
        (record.seconds, settings.seconds),
    )
    shares = (used / limit for used, limit in budgets if limit)
    return 1.0 if generation.stopped else max(shares, default=None)
