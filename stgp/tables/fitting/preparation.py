"""Preparing a table to be fitted: its targets, weights and features, and the split of its rows."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from stgp.aliases import Floats
from stgp.errors import StgpError, brief, suggestion
from stgp.tables.features import (
    Columns,
    Feature,
    choose_features,
    feature_values,
    find_column,
    levels_of,
    numbers_in,
    rows_text,
    usable_columns,
)
from stgp.tables.files.cells import exact_key, holds_dates, is_numeric, name_key
from stgp.tables.files.headers import units_of
from stgp.tables.fitting.splitting import Rows, split_rows
from stgp.tables.fitting.units import with_units
from stgp.tables.options import ClassWeight, FitOptions
from stgp.tables.prediction import ClassType, Ranges

MAX_CLASSES = 50


@attrs.frozen(eq=False)
class PreparedTable:
    """The rows of a table that have a target and a positive weight.

    Attributes:
        frame: Those rows.
        targets: The names of the columns to predict.
        target_units: The unit of each, or the empty string.
        classes: The classes of the one target; none for regression.
        class_type: The type that they have in the table.
        actual: For each target, its values, with NaN where it is empty; or each class's number.
        weights: The weight of each row.
        features: What the formulas' variables stand for.
        training: The rows that are not held out. Their first N are a fair sample for any N.
        held_out: The rows that guide no choice, ordered likewise.
        search_rows: The most rows to search on.
    """

    frame: pd.DataFrame
    targets: tuple[str, ...]
    target_units: tuple[str, ...]
    classes: tuple[str, ...]
    class_type: ClassType
    actual: Floats
    weights: Floats
    features: tuple[Feature, ...]
    training: Rows
    held_out: Rows
    search_rows: int

    @property
    def searched(self) -> Rows:
        """The training rows that are searched on."""
        return self.training[: self.search_rows]

    def searched_for(self, output: str) -> Rows:
        """The rows that one formula is searched on, all of which have its target."""
        return self.training[~np.isnan(self.values(output)[self.training])][: self.search_rows]

    def columns(self, rows: Rows, wanted: Sequence[int] | None = None) -> Columns:
        """The values on some rows of the variables at the `wanted` indexes; by default of all."""
        numbers = range(len(self.features)) if wanted is None else wanted
        return feature_values(self.features, self.frame.iloc[rows], numbers, [])

    def values(self, output: str) -> Floats:
        """What one formula should give: its target, or 1 in the rows of its class and else 0."""
        if self.classes:
            return np.where(self.actual[0] == self.classes.index(output), 1.0, 0.0)
        values: Floats = self.actual[self.targets.index(output)]
        return values

    def class_shares(self) -> Floats:
        """Each class's share of the training rows' weight."""
        codes = self.actual[0, self.training].astype(np.intp)
        totals = np.bincount(codes, self.weights[self.training], len(self.classes))
        return totals / float(totals.sum())

    def search_weights(self, class_weight: ClassWeight | None) -> Floats:
        """The weight of each row in the search, which is its own times its class's."""
        if class_weight is None:
            return self.weights
        if not self.classes:
            raise StgpError("class_weight is for classes, but this is a regression.")
        if isinstance(class_weight, Mapping):
            factors = _class_factors(class_weight, self.classes)
        else:
            factors = 1 / (self.class_shares() * len(self.classes))
        weights: Floats = self.weights * factors[self.actual[0].astype(np.intp)]
        return weights

    @functools.cached_property
    def ranges(self) -> Ranges:
        numeric = [feature.column for feature in self.features if feature.kind == "number"]
        values = (numbers_in(name, self.frame[find_column(self.frame, name)]) for name in numeric)
        ends = ((float(np.nanmin(column)), float(np.nanmax(column))) for column in values)
        return dict(zip(numeric, ends, strict=True))

    @functools.cached_property
    def checksum(self) -> str:
        """A hash of everything that the search is given, to detect a changed table."""
        rows = self.searched
        arrays = [*self.columns(rows).values(), *self.actual[:, rows], self.weights[rows]]
        return hashlib.sha256(np.nan_to_num(arrays).astype("<f8").tobytes()).hexdigest()[:16]


def prepare(frame: pd.DataFrame, options: FitOptions, notes: list[str]) -> PreparedTable:
    """Decide what a typed table's columns and rows are for. What is left out goes in `notes`.

    Raises:
        StgpError: If the table has nothing to fit, or nothing to fit it with.
    """
    labels = [find_column(frame, name) for name in options.targets]
    if not len(frame):
        raise StgpError("The table has no rows.")
    not_inputs = [*labels, *(find_column(frame, name) for name in options.ignore)]
    if isinstance(options.weights, str):
        not_inputs.append(label := find_column(frame, options.weights))
        weights = checked_weights(numbers_in(str(label), frame[label]), frame.index)
    else:
        weights = checked_weights(options.weights, frame.index)
    if twice := [label for label in labels if not_inputs.count(label) > 1]:
        raise StgpError(
            f"The target {twice[0]!r} is named again: as a target, the weights or to ignore."
        )
    if not weights.all():
        notes.append(
            f"The weight is 0 in {rows_text(frame.index[weights == 0])}, which was left out."
        )
        frame, weights = frame[weights > 0], weights[weights > 0]
    if not (has_target := _has_target(frame, labels, notes)).all():
        frame, weights = frame[has_target], weights[has_target]
    classes, actual = _targets(frame, labels, options.task)
    candidates = frame.drop(columns=not_inputs)
    keep = [name for name in options.keep if find_column(frame, name) not in not_inputs]
    inputs = usable_columns(candidates, keep, notes)
    held_out, training = split_rows(
        inputs, actual, bool(classes), options.hold_out, options.seed, notes
    )
    features = choose_features(inputs.iloc[training], units_of(candidates), notes)
    if not features and (np.nanmin(actual, axis=1) < np.nanmax(actual, axis=1)).any():
        refusal = f"The table has no column from which to predict {labels[0]!r}."
        raise StgpError(" ".join([refusal, *notes]))
    if len(training) > options.search_rows:
        notes.append(
            f"Of {len(training):,} training rows, a random {options.search_rows:,} were searched "
            "on."
        )
    features, target_units = with_units(frame, features, labels, options.units)
    return PreparedTable(
        frame=frame,
        targets=tuple(map(str, labels)),
        target_units=target_units,
        classes=classes,
        class_type=_class_type(frame[labels[0]]) if classes else "str",
        actual=actual,
        weights=weights,
        features=tuple(features),
        training=training,
        held_out=held_out,
        search_rows=options.search_rows,
    )


def checked_weights(weights: ArrayLike | None, labels: pd.Index[Any]) -> Floats:
    """A weight for each of some rows, scaled so that the greatest is 1. Without any, all are 1."""
    if weights is None:
        return np.ones(len(labels))
    try:
        values = np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        raise StgpError(f"Weights must be numbers, not {brief(weights)}.") from None
    except OverflowError:
        raise StgpError("A weight is too large for a float.") from None
    if values.shape != (len(labels),):
        raise StgpError(
            f"There must be one weight for each of the {len(labels):,} rows, but the weights have "
            f"the shape {values.shape}."
        )
    if (is_bad := ~np.isfinite(values) | (values < 0)).any():
        raise StgpError(
            f"The weight is empty, infinite or negative in {rows_text(labels[is_bad])}."
        )
    if not values.any():
        raise StgpError("Every weight is zero; at least one row must count.")
    return values / float(values.max())


def _has_target(frame: pd.DataFrame, labels: Sequence[Any], notes: list[str]) -> NDArray[np.bool_]:
    """For each row, whether any of the targets is filled."""
    for label in labels:
        if (empty := frame[label].isna()).all():
            raise StgpError(f"The target {label!r} is empty in every row.")
        if empty.any():
            which, purpose = (f" {label!r}", " for it") if len(labels) > 1 else ("", "")
            rows = rows_text(frame.index[empty])
            notes.append(f"The target{which} is empty in {rows}, which could not be used{purpose}.")
    return frame[list(labels)].notna().any(axis=1).to_numpy()


def _targets(
    frame: pd.DataFrame, labels: Sequence[Any], task: str | None
) -> tuple[tuple[str, ...], Floats]:
    """The classes, if the task is classification, and `PreparedTable.actual`."""
    for label in labels:
        if holds_dates(frame[label]):
            raise StgpError(f"The target {label!r} holds dates; give it as a number, such as days.")
        if len(labels) > 1 and (task == "classification" or not is_numeric(frame[label])):
            raise StgpError(
                f"Several targets must all be numbers. Fit the classes of {label!r} on their own."
            )
    name, column = str(labels[0]), frame[labels[0]]
    is_quantity = len(labels) > 1 or (is_numeric(column) and column.nunique() > 2)
    if task == "regression" or (task is None and is_quantity):
        return (), np.array([numbers_in(str(label), frame[label]) for label in labels])
    if isinstance(column.dtype, pd.CategoricalDtype):
        present = column.cat.remove_unused_categories().cat
        classes, codes = tuple(map(exact_key, present.categories)), present.codes.to_numpy()
    else:
        found, levels = levels_of(column)
        order = sorted(range(len(levels)), key=lambda code: (name_key(levels[code]), levels[code]))
        classes, codes = tuple(levels[code] for code in order), np.argsort(order)[found]
    if len(classes) == 1:
        fix = " To fit it even so, give the task as regression." if is_numeric(column) else ""
        raise StgpError(
            f"The target {name!r} is constant: it has only 1 class, {classes[0]}, in every "
            f"row.{fix}"
        )
    if len(classes) > MAX_CLASSES:
        raise StgpError(
            f"The target {name!r} has {len(classes):,} classes, and the limit is {MAX_CLASSES}."
        )
    return classes, codes.astype(np.float64)[None]


def _class_type(column: pd.Series[Any]) -> ClassType:
    """The type of a target's values. Floats that are all whole count as integers."""
    values = column.drop_duplicates().tolist()
    if all(isinstance(value, bool | np.bool_) for value in values):
        return "bool"
    if not all(type(value) in (int, float) for value in values):
        return "str"
    return "int" if all(exact_key(value).lstrip("-").isdigit() for value in values) else "float"


def _class_factors(class_weight: Mapping[Any, float], classes: Sequence[str]) -> Floats:
    """The factor for each class, from a mapping that may leave some at 1."""
    factors = np.ones(len(classes))
    for key, weight in class_weight.items():
        if (name := exact_key(key)) not in classes:
            fix = suggestion(name, classes)
            raise StgpError(f"class_weight names {brief(name)}, which is no class. {fix}")
        if not isinstance(weight, int | float | np.number) or not 0 < weight < 1e300:
            raise StgpError(
                f"The weight of the class {name} must be between 0 and 1e300, not {brief(weight)}."
            )
        factors[classes.index(name)] = weight
    return factors
