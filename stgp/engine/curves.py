"""A run's history as charts."""

from collections.abc import Sequence

from stgp.drawing.charts import Series, chart
from stgp.drawing.markup import Markup
from stgp.engine.history import Record
from stgp.evaluation.score import Directions, ScoreValue


def leading(value: ScoreValue) -> float:
    """The part of a score that counts most."""
    return value[0] if isinstance(value, tuple) else value


def score_chart(
    history: Sequence[Record], maximize: Directions, part: int = 0, name: str | None = None
) -> Markup:
    """The scores by generation. For a tuple score, it shows one `part`, under its `name`."""

    def series(label: str, column: str) -> Series:
        values = ((record.generation, record.get(column)) for record in history)
        parts = ((x, value if isinstance(value, tuple) else (value,)) for x, value in values)
        return Series(label, [(x, y[part]) for x, y in parts if y[part:] and y[part] is not None])

    curves = [
        series("best program so far", "best"),
        series("median of the generation", "median"),
        series("validation of the generation's best", "validation"),
    ]
    is_maximized = maximize[part] if isinstance(maximize, tuple) else maximize
    name = name or ("Score" if is_maximized else "Error")
    title = f"{name} ({'higher' if is_maximized else 'lower'} is better)"
    return chart(title, "generation", [curve for curve in curves if curve.points])


def size_chart(history: Sequence[Record]) -> Markup:
    series = [
        Series("best program so far", [(r.generation, r.best_size) for r in history]),
        Series("mean of the generation", [(r.generation, r.mean_size) for r in history]),
    ]
    return chart("Size in nodes", "generation", series)
