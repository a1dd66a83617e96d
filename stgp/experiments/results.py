"""An experiment's results as a table, JSON, CSV and charts."""

from __future__ import annotations

import bisect
import csv
import io
import json
import statistics
import types
from collections.abc import Callable, Mapping
from pathlib import Path

import attrs

from stgp.drawing.charts import Series, chart
from stgp.drawing.markup import tag
from stgp.experiments.statistics import Outcome
from stgp.storage import StrPath, as_json_value, write_text
from stgp.words import spreadsheet_safe, table_text

_MAX_CHART_POINTS = 500
_FILE_NAMES = ("results.json", "results.csv", "fitness.svg", "success.svg")


def _label(value: object) -> object:
    """A value of the grid as it is shown: a scalar itself, a function's name, or else its repr."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, types.FunctionType) and value.__name__ == "<lambda>":
        return f"<lambda on line {value.__code__.co_firstlineno}>"
    return getattr(value, "__name__", repr(value))


def _title(setting: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={_label(value)}" for name, value in setting.items()) or "default"


@attrs.frozen
class Experiment:
    """What `experiment` gives. It prints as a table, with a row for each setting.

    Attributes:
        outcomes: The trials and the figures of each combination of the grid's values.
        interrupted: Whether Ctrl-C stopped it. It then has only the trials that had ended, which
            are biased towards short ones.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> results = stgp.experiment(problem, seeds=2, population=50, workers=1)
        >>> results.to_csv().split(",")[:3], results.outcomes[0].figures["successes"]
        (['runs', 'successes', 'success_rate'], 2)
    """

    outcomes: tuple[Outcome, ...]
    interrupted: bool = False

    def __str__(self) -> str:
        header = ["setting", "solved", "95% interval", "generation", "evaluations", "effort"]
        rows: list[list[object]] = [[*header, "score", "size", "seconds"]]
        for outcome in self.outcomes:
            figures = outcome.figures
            counts = (
                figures[name] for name in ("median_generation", "median_evaluations", "effort")
            )
            rows.append(
                [
                    _title(outcome.setting),
                    f"{figures['successes']}/{figures['runs']}",
                    f"{_percent(figures['interval_low'])} to {_percent(figures['interval_high'])}",
                    *(count and f"{count:,.10g}" for count in counts),
                    figures["median_score"],
                    figures["median_size"],
                    f"{figures['median_seconds']:.2f}",
                ]
            )
        return table_text(rows)

    def to_json(self) -> str:
        """The figures of each setting, and all its trials."""
        outcomes = [
            {
                "setting": {name: _label(value) for name, value in outcome.setting.items()},
                **outcome.figures,
                "trials": list(map(attrs.asdict, outcome.trials)),
            }
            for outcome in self.outcomes
        ]
        return json.dumps(as_json_value({"settings": outcomes, "interrupted": self.interrupted}))

    def to_csv(self) -> str:
        """A row of figures for each setting."""
        writer = csv.writer(text := io.StringIO())
        for index, outcome in enumerate(self.outcomes):
            shown = list(map(_label, outcome.setting.values()))
            if index == 0:
                writer.writerow(map(spreadsheet_safe, [*outcome.setting, *outcome.figures]))
            writer.writerow(
                [
                    *(spreadsheet_safe(v) if isinstance(v, str) else v for v in shown),
                    *outcome.figures.values(),
                ]
            )
        return text.getvalue()

    def fitness_svg(self) -> str:
        """A chart of the median best score by generation. An ended run keeps its last score."""

        def median(outcome: Outcome, generation: int) -> float:
            trials = outcome.trials
            return statistics.median(
                t.curve[bisect.bisect(t.generations, generation) - 1] for t in trials
            )

        return self._chart("Median of the best score so far", median)

    def success_svg(self) -> str:
        """A chart of the share of runs that have succeeded, by generation."""

        def share(outcome: Outcome, generation: int) -> float:
            return 100 * sum(at <= generation for at, _ in outcome.successes) / len(outcome.trials)

        return self._chart("Runs that have succeeded (%)", share)

    def _chart(self, heading: str, figure: Callable[[Outcome, int], float]) -> str:
        last = max((t.generations[-1] for o in self.outcomes for t in o.trials), default=0)
        generations = [*range(0, last, last // _MAX_CHART_POINTS + 1), last]
        series = [
            Series(_title(o.setting), [(n, figure(o, n)) for n in generations])
            for o in self.outcomes
        ]
        return chart(heading, "generation", series)

    def save(self, folder: StrPath) -> None:
        """Write the JSON, the CSV and the two charts into a folder that exists."""
        texts = self.to_json() + "\n", self.to_csv(), self.fitness_svg(), self.success_svg()
        for name, text in zip(_FILE_NAMES, texts, strict=True):
            write_text(Path(folder) / name, text)

    def _repr_html_(self) -> str:
        return tag("pre", str(self)) + self.fitness_svg() + self.success_svg()


def _percent(share: float | None) -> str:
    """A share in whole percent, but with a decimal where that would round it to 0% or 100%."""
    assert share is not None
    is_near_an_end = 1e-9 < min(share, 1 - share) < 0.005
    return f"{share:.1%}" if is_near_an_end else f"{share:.0%}"
