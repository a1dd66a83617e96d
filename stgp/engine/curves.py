"""A run's history as charts."""

from collections.abc import Sequence

from stgp.drawing.charts import Series, chart
from stgp.drawing.markup import Markup
from stgp.engine.history import Record
from stgp.evaluation.score import Directions, Value, maximizes_first


def leading(value: Value) -> float:
    """The part of a score that counts most."""
    return value[0] if isinstance(value, tuple) else value


def score_chart(history: Sequence[Record], maximize: Directions) -> Markup:
    series = [
        Series("best so far", [(r.generation, leading(r.best)) for r in history]),
        Series("median of the generation", [(r.generation, leading(r.median)) for r in history]),
    ]
    title = "Score (higher is better)" if maximizes_first(maximize) else "Error (lower is better)"
    return chart(title, "generation", series)


def size_chart(history: Sequence[Record]) -> Markup:
    series = [
        Series("best so far", [(r.generation, r.best_size) for r in history]),
        Series("mean of the generation", [(r.generation, r.mean_size) for r in history]),
    ]
    return chart("Size in nodes", "generation", series)
