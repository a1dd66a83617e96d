"""The two ways to get a model from a table: `fit`, and `resume`."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

import attrs
import pandas as pd
from numpy.typing import ArrayLike

from stgp.aliases import Watch
from stgp.errors import StgpError, brief
from stgp.runs import FitFolder, checked_seed, read_fit_document
from stgp.storage import StrPath
from stgp.tables.features import primitive_set_for
from stgp.tables.files.reading import read_raw_table, table_to_fit
from stgp.tables.fitting.preparation import PreparedTable, prepare
from stgp.tables.fitting.result import Fit
from stgp.tables.fitting.running import FitRun
from stgp.tables.fitting.search_options import search_options
from stgp.tables.fitting.starts import Starts
from stgp.tables.front import Choice
from stgp.tables.model import Model, inspect_model
from stgp.tables.options import (
    DEFAULT_SEARCH_ROWS,
    DEFAULT_SECONDS,
    ClassWeight,
    Decision,
    FitOptions,
    Task,
    Units,
    as_tuple,
)
from stgp.tables.search.specification import (
    DEFAULT_MAX_SIZE,
    DEFAULT_POPULATION,
    LossFunction,
    Nesting,
)
from stgp.trees.primitive import AnyPrimitive


def fit(
    table: StrPath | pd.DataFrame,
    target: str | Sequence[str],
    *,
    sheet: str | None = None,
    task: Task | None = None,
    seed: int | None = None,
    seconds: float | None = None,
    generations: int | None = None,
    population: int = DEFAULT_POPULATION,
    max_size: int = DEFAULT_MAX_SIZE,
    functions: Sequence[str | AnyPrimitive] | None = None,
    nesting: Nesting | None = None,
    keep: Sequence[str] = (),
    ignore: Sequence[str] = (),
    weights: str | ArrayLike | None = None,
    class_weight: ClassWeight | None = None,
    decision: Decision = "auto",
    loss: str | LossFunction = "auto",
    units: Units | None = None,
    pure_constants: bool = False,
    start: str | Sequence[str] = (),
    warm_start: Fit | Model | StrPath | None = None,
    choice: Choice = "default",
    hold_out: float = 0.2,
    search_rows: int = DEFAULT_SEARCH_ROWS,
    workers: int | None = None,
    out: StrPath | None = None,
    force: bool = False,
    watch: Watch | None = None,
) -> Fit:
    """Find a formula for a column of a table from the others. Ctrl-C gives the best so far.

    Args:
        table: A file's path, or a data frame.
        target: The name of the column to predict, or those of several numeric ones.
        sheet: The name of a workbook's sheet, if several have tables.
        task: By default, regression for a numeric target with more than two values.
        seed: Makes the fit repeatable, if its budget is `generations`.
        seconds: The time to search for, in all; 10 if there is no other budget.
        generations: The number of generations to search for each formula.
        population: The number of new formulas in a generation.
        max_size: The most nodes in a formula.
        functions: Names among the stock functions, and your own primitives over floats.
        nesting: How deeply functions may be nested; or for a function's name, how deeply each
            other one may be nested inside it, as in `{"sin": {"sin": 0}}`.
        keep: Columns to use although they look like identifiers.
        ignore: Columns not to use.
        weights: How much each row counts: the name of a column, or a number for each row.
        class_weight: "balanced", so that each class counts alike in the search, or a factor for
            the weights of some classes.
        decision: Which class is predicted: the "likeliest"; or, if "balanced", the one whose
            probability is greatest for its share. "auto" is balanced if a rare class is missed.
        loss: "squared", "absolute", "huber" or "relative"; or `loss(actual, predicted)`, which
            takes arrays and gives each row's loss. "auto" is relative for a target that spans
            decades, and otherwise squared.
        units: The unit of some columns, such as `{"v": "m/s"}`, beside those in the headers.
            `False` lets formulas ignore units.
        pure_constants: Whether, with units, every constant must be a pure number.
        start: Formulas to start from, such as `"a*x**2 + 3*sin(t)"`, in the columns' own names.
        warm_start: An earlier fit, its model, or the path of either, whose front to start from.
        choice: Which formula of the front to use. See `Model.choose`.
        hold_out: The share of the rows that guide no choice, and give the final figures.
        search_rows: The most rows to search on.
        workers: How many threads to use; by default, or with -1, one for each core.
        out: A folder to keep the fit in, for `resume` and `stgp report`.
        force: Whether to replace a run that is in that folder.
        watch: Called in each generation with the share of the budget that is spent, and a line.

    Returns:
        The model, the front that it was chosen from, and its figures.

    Raises:
        StgpError: If the table cannot be read or fitted, or an option is wrong.

    Example:
        >>> from stgp.tables import fit
        >>> table = pd.DataFrame({"x": range(20), "y": range(1, 41, 2)})
        >>> found = fit(table, "y", seed=1, generations=1)
        >>> print(found.model, found.held_out["r2"])
        y = 2*x + 1 1.0
    """
    started, earlier = time.monotonic(), _earlier_model(warm_start)
    if seed is None and earlier is not None:
        seed = earlier.seed  # So that the same rows are held out.
    options = FitOptions(
        targets=target,
        sheet=sheet,
        task=task,
        seed=checked_seed(seed=seed),
        seconds=DEFAULT_SECONDS if seconds is None and generations is None else seconds,
        generations=generations,
        population=population,
        max_size=max_size,
        functions=functions,
        nesting=nesting,
        keep=keep,
        ignore=ignore,
        weights=weights,
        class_weight=class_weight,
        decision=decision,
        loss=loss,
        units=units,
        pure_constants=pure_constants,
        choice=choice,
        hold_out=hold_out,
        search_rows=search_rows,
        workers=workers,
    )
    folder = None if out is None else FitFolder.new(out, force)
    notes: list[str] = []
    prepared = _prepared(table, options, notes)
    searches = search_options(prepared, options, notes)
    starts = Starts(prepared, options, searches, notes).of(as_tuple(start), earlier)
    run = FitRun(prepared, options, searches, starts, notes, started, _path_of(table), watch)
    return run.execute(folder)


def resume(
    folder: StrPath,
    table: StrPath | pd.DataFrame | None = None,
    *,
    seconds: float | None = None,
    generations: int | None = None,
    choice: Choice | None = None,
    functions: Sequence[AnyPrimitive] = (),
    loss: LossFunction | None = None,
    weights: ArrayLike | None = None,
    workers: int | None = None,
    watch: Watch | None = None,
) -> Fit:
    """Continue the fit in a folder, whether it was interrupted or has finished.

    Args:
        folder: What `fit` was given as `out`.
        table: The same table, if it was a data frame or its file has moved.
        seconds, generations: A budget in place of the fit's own. It counts from the fit's start.
        choice: Which formula of the front to use, in place of the fit's own choice.
        functions, loss, weights: Any primitives, loss or array of weights of your own that the fit
            was given, since the folder does not run code or keep data.
        workers, watch: As for `fit`.

    Raises:
        StgpError: If the folder holds no fit or is in use, or the table has changed.

    Example:
        >>> from stgp.tables import fit, resume
        >>> table = pd.DataFrame({"x": range(20), "y": range(1, 41, 2)})
        >>> found = fit(table, "y", seed=1, generations=1, out="run")
        >>> print(resume("run", table, generations=2).model)
        y = 2*x + 1
    """
    started, plan = time.monotonic(), read_fit_document(folder)["plan"]
    options = FitOptions.restored(plan["options"], str(folder), functions, loss, weights)
    if (seconds, generations) != (None, None):
        options = attrs.evolve(options, seconds=seconds, generations=generations)
    if workers is not None:
        options = attrs.evolve(options, workers=workers)
    if choice is not None:
        options = attrs.evolve(options, choice=choice)
    if table is None and (table := plan["table"]) is None:
        raise StgpError(
            f"The fit in {folder} was of a data frame. Pass that to `stgp.tables.resume`, or name "
            "a file of it with --table."
        )
    prepared = _prepared(table, options, [])
    if prepared.checksum != plan["checksum"]:
        raise StgpError(
            f"The table is not the one that the fit in {folder} began with. To go on from its "
            f"formulas on this table, fit again with --warm-start {folder} (`warm_start=`)."
        )
    parse = primitive_set_for(prepared.features, options.functions).parse
    starts = {output: list(map(parse, texts)) for output, texts in plan["starts"].items()}
    searches, notes = search_options(prepared, options, []), plan["notes"]
    run = FitRun(prepared, options, searches, starts, notes, started, _path_of(table), watch)
    return run.execute(FitFolder.existing(folder))


def _prepared(
    table: StrPath | pd.DataFrame, options: FitOptions, notes: list[str]
) -> PreparedTable:
    cells = read_raw_table(table, options.sheet) if isinstance(table, str | os.PathLike) else table
    return prepare(table_to_fit(cells, notes, options.ignore), options, notes)


def _earlier_model(warm_start: Fit | Model | StrPath | None) -> Model | None:
    if isinstance(warm_start, str | os.PathLike):
        return inspect_model(warm_start)
    if not isinstance(warm_start, Fit | Model | None):
        raise StgpError(f"warm_start takes a fit, a model or a path, not {brief(warm_start)}.")
    return warm_start.model if isinstance(warm_start, Fit) else warm_start


def _path_of(table: StrPath | pd.DataFrame) -> str | None:
    return None if isinstance(table, pd.DataFrame) else os.path.abspath(table)
