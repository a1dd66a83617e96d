"""From a table to a model, and an honest figure for it."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp import Generation
from stgp.constants import Dataset
from stgp.errors import StgpError, brief, require_rate, require_whole
from stgp.operators import pareto_front
from stgp.runs import add_predictions, checked_seed, require_room_for_predictions
from stgp.storage import StrPath
from stgp.tables import language
from stgp.tables.cells import is_dates, is_numeric, key_of, typed_columns
from stgp.tables.features import (
    choose_features,
    columns_of,
    counted,
    find_column,
    levels_of,
    note_merged,
    numbers_in,
)
from stgp.tables.model import Model, cells_of, set_for
from stgp.tables.reading import read_table
from stgp.tables.searching import FitSettings, FormulaSearch, FoundFormulas
from stgp.trees.expr import from_nodes
from stgp.trees.primitive import AnyPrimitive

MAX_CLASSES = 50
DEFAULT_SECONDS = 10.0

_LEAST_TO_HOLD_OUT = 10
_LEAST_TO_TELL_TOTALS = 5
_SUMMARY = "(?i)(grand )?(totals?|sum|mean|average):?"
_MOST_PLOTTED = 1500

Task = Literal["regression", "classification"]


@attrs.frozen
class Fit:
    """`front` has, for each formula of the model, the others that no smaller one beat.

    Each comes as a model of its own, with its figure on the rows that were searched: R², or the
    accuracy of one class against the rest. `held_out` is empty if no rows were.
    """

    model: Model
    front: tuple[tuple[Model, float], ...]
    training: Mapping[str, float]
    held_out: Mapping[str, float]
    notes: tuple[str, ...]
    generation: int
    evaluations: int
    seconds: float
    seed: int
    interrupted: bool


def fit(
    table: StrPath | pd.DataFrame,
    target: str,
    *,
    task: Task | None = None,
    seed: int | None = None,
    seconds: float | None = None,
    generations: int | None = None,
    population: int = 200,
    max_size: int = 80,
    functions: Sequence[str | AnyPrimitive] | None = None,
    keep: Sequence[str] = (),
    hold_out: float = 0.2,
    search_rows: int = 20_000,
    workers: int | None = None,
    out: StrPath | None = None,
    force: bool = False,
    watch: Callable[[float | None, str], object] | None = None,
) -> Fit:
    """Find a formula for one column of a table from the others.

    Args:
        table: A file's path, or a data frame.
        target: The name of the column to predict.
        task: By default, regression for a numeric target with more than two values.
        seed: Makes the fit repeatable, if its budget is `generations`.
        seconds: The time to search for; 10 if there is no other budget.
        generations: The number of generations to search for.
        population: The number of formulas in a generation.
        max_size: The most nodes in a formula.
        functions: Names among the stock functions, and your own primitives over floats.
        keep: Columns to use although they look like identifiers.
        hold_out: The share of the rows that guide no choice, and give the final figure.
        search_rows: The most rows to search on.
        workers: How many threads to use; by default one for each core.
        out: A folder to keep the run in.
        force: Whether to replace a run that is in that folder.
        watch: Called in each generation with the share of the time that is spent, and a line.

    Raises:
        StgpError: If the table cannot be read or fitted, or an option is wrong.
    """
    started = time.monotonic()
    seed = checked_seed(
        seed=seed, seconds=seconds, generations=generations, population=population, workers=workers
    )
    seconds = DEFAULT_SECONDS if seconds is None and generations is None else seconds
    options = FitSettings(
        seed=seed,
        seconds=seconds,
        generations=generations,
        population=population,
        max_size=max_size,
        out=out,
        force=force,
    )
    require_whole("max_size", max_size, 7, 300)
    require_rate("hold_out", hold_out)
    require_whole("search_rows", search_rows, 10)
    if out is not None:
        require_room_for_predictions(out, force)
    notes: list[str] = []
    frame = (
        typed_columns(*cells_of(table))
        if not isinstance(table, str | os.PathLike)
        else read_table(table)
    )
    label = find_column(frame, target)
    frame = _with_target(frame, label, notes)
    if not isinstance(table, pd.DataFrame):
        _refuse_totals(frame, label)
    classes, truth = _target(str(label), frame[label], task)
    if classes:
        note_merged(str(label), frame[label], notes)
    held, training = _split(truth, bool(classes), hold_out, seed)
    features = choose_features(frame.drop(columns=label), training, keep, notes)
    if not features:
        raise StgpError(
            " ".join([f"The table has no column from which to predict {label!r}.", *notes])
        )
    searched = training[:search_rows]
    if len(searched) < len(training):
        notes.append(
            f"Of {len(training):,} training rows, a random {len(searched):,} were searched on."
        )
    columns = columns_of(features, frame.iloc[searched], range(len(features)), [])
    dataset = Dataset(set_for(features, language.functions_named(functions)), columns, workers)

    goals = classes[1:] if len(classes) == 2 else classes or (str(label),)
    outcomes: list[FoundFormulas] = []
    front: list[tuple[Model, float]] = []
    for number, goal in enumerate(goals):
        wanted = truth[searched] == classes.index(goal) if classes else truth[searched]

        def tell(generation: Generation[..., Any], goal: str = goal) -> None:
            if watch:
                share = seconds and (time.monotonic() - started) / seconds
                error = generation.progress.best.score.values[0]
                watch(share, f"{goal}: generation {generation.number}, R² {1 - error:.5f}")

        own = attrs.evolve(
            options, seconds=seconds and seconds / len(goals), out=None if number else out
        )
        if any(outcome.interrupted for outcome in outcomes):
            own = attrs.evolve(own, generations=0)
        search = FormulaSearch(dataset, columns, wanted.astype(float), bool(classes), own)
        outcomes.append(outcome := search.run(tell))
        labels = (f"not {goal}", goal) if classes else ()
        models = [
            Model(str(label), labels, tuple(features), (from_nodes(n),)) for n in outcome.front
        ]
        figures = [next(iter(_figures(one, frame, searched, wanted).values())) for one in models]
        # Rounding the constants can leave a formula no better than a smaller one.
        points = np.nan_to_num(
            [(m.size, -f) for m, f in zip(models, figures, strict=True)], nan=np.inf
        )
        shown = {*pareto_front(points).tolist(), outcome.front.index(outcome.chosen)}
        front += [(models[index], figures[index]) for index in sorted(shown)]
    model = Model(
        str(label), classes, tuple(features), tuple(from_nodes(o.chosen) for o in outcomes)
    )
    found = Fit(
        model,
        tuple(front),
        _figures(model, frame, training, truth[training]),
        _figures(model, frame, held, truth[held]) if len(held) else {},
        tuple(notes),
        max(outcome.generation for outcome in outcomes),
        sum(outcome.evaluations for outcome in outcomes),
        time.monotonic() - started,
        seed,
        any(outcome.interrupted for outcome in outcomes),
    )
    if out is not None:
        _plot(out, found, frame, held[:_MOST_PLOTTED], truth)
    return found


def _with_target(frame: pd.DataFrame, label: Any, notes: list[str]) -> pd.DataFrame:
    empty = frame[label].isna()
    if empty.all():
        raise StgpError(
            f"The target {label!r} is empty in every row."
            if len(frame)
            else "The table has no rows."
        )
    if empty.any():
        notes.append(
            f"The target is empty in {counted(frame.index[empty])}, which could not be used."
        )
    return frame[~empty] if empty.any() else frame


def _refuse_totals(frame: pd.DataFrame, label: Any) -> None:
    """A spreadsheet's last row may be sums, which would outweigh all the rows above it."""
    if len(frame) < _LEAST_TO_TELL_TOTALS or not is_numeric(frame[label]):
        return
    filled = (c for _, c in frame.items() if is_numeric(c) and pd.notna(c.iloc[-1]))
    with np.errstate(all="ignore"):
        are_sums = all(math.isclose(c.iloc[-1], c.iloc[:-1].sum(), rel_tol=1e-4) for c in filled)
    is_so_called = any(
        re.fullmatch(_SUMMARY, str(column.iloc[-1])) and (column == column.iloc[-1]).sum() == 1
        for _, column in frame.items()
    )
    if is_so_called or (are_sums and frame[label].iloc[-1]):
        raise StgpError(
            f"Row {frame.index[-1]} holds the totals of the rows above it, and is no case. "
            "Remove it."
        )


def _target(
    name: str, column: pd.Series[Any], task: str | None
) -> tuple[tuple[str, ...], NDArray[Any]]:
    """The classes and the number of each row's; or no classes, and the values."""
    if task not in (None, "regression", "classification"):
        raise StgpError(f"task must be regression or classification, not {brief(task)}.")
    if is_dates(column):
        raise StgpError(f"The target {name!r} holds dates; give it as a number, such as days.")
    if task == "regression" or (task is None and is_numeric(column) and column.nunique() > 2):
        classes, truth = (), numbers_in(name, column)
    else:
        codes, labels = levels_of(column)
        order = sorted(range(len(labels)), key=lambda code: key_of(labels[code]))
        classes, truth = tuple(labels[code] for code in order), np.argsort(order)[codes]  # type: ignore[assignment]
    if truth.min() == truth.max():
        raise StgpError(f"The target {name!r} is constant: it is {column.iloc[0]} in every row.")
    if len(classes) > MAX_CLASSES:
        raise StgpError(
            f"The target {name!r} has {len(classes):,} classes, and the limit is {MAX_CLASSES}."
        )
    return classes, truth


def _split(
    truth: NDArray[Any], by_class: bool, share: float, seed: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows to hold out, and the others, each in a random order. A class keeps its share."""
    order = np.random.default_rng(seed).permutation(len(truth))
    is_held = np.zeros(len(truth), bool)
    for group in (
        [order[truth[order] == code] for code in np.unique(truth)] if by_class else [order]
    ):
        is_held[group[: min(int(share * len(group)), len(group) - 1)]] = (
            len(truth) >= _LEAST_TO_HOLD_OUT
        )
    return order[is_held[order]], order[~is_held[order]]


def _figures(
    model: Model, frame: pd.DataFrame, rows: NDArray[np.intp], truth: NDArray[Any]
) -> dict[str, float]:
    """A row on which the formula is not defined is wrong; or for a number, is given the mean."""
    values = model.apply(frame.iloc[rows]).values
    undefined = pd.isna(values)
    counts = {"rows": len(rows), **({"undefined": int(undefined.sum())} if undefined.any() else {})}
    if model.classes:
        return {
            "accuracy": float(
                (values == np.array(model.classes, object)[truth.astype(int)]).mean()
            ),
            **counts,
        }
    scale = float(abs(truth).max()) or 1.0
    with np.errstate(all="ignore"):
        square = np.mean((np.where(undefined, truth.mean(), values) / scale - truth / scale) ** 2)
        return {
            "r2": float(1 - square / np.var(truth / scale)),
            "rmse": float(np.sqrt(square) * scale),
            **counts,
        }


def _plot(
    folder: StrPath, found: Fit, frame: pd.DataFrame, rows: NDArray[np.intp], truth: NDArray[Any]
) -> None:
    model = found.model
    values = model.apply(frame.iloc[rows]).values
    actual = np.array(model.classes, object)[truth[rows]] if model.classes else truth[rows]
    defined = ~pd.isna(values)
    content = {
        "target": model.target,
        "classes": model.classes,
        "formula": str(model),
        "source": model.to_python(),
        "figures": {"training": found.training, "held out": found.held_out},
        "front": [[one.size, figure, str(one)] for one, figure in found.front],
        "notes": found.notes,
        "actual": actual[defined].tolist(),
        "predicted": values[defined].tolist(),
    }
    add_predictions(folder, content)
