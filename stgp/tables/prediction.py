"""`Prediction`, and how the values of formulas become classes and probabilities."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp.aliases import Floats
from stgp.interpreters.columns.arrays import NumpyEvaluator
from stgp.tables.features import Columns, Feature, rows_text
from stgp.trees.expr import Tree
from stgp.trees.nodes import Call

Ranges: TypeAlias = Mapping[str, tuple[float, float]]
"""The least and the greatest value of each numeric column, by its name."""
ClassType: TypeAlias = Literal["str", "int", "float", "bool"]
"""The type of the values in a classifier's target column."""
Labels: TypeAlias = NDArray[np.object_]


@attrs.frozen(eq=False)
class Prediction:
    """A model's answers for the rows of a table.

    Attributes:
        values: A number or a class for each row; with several targets, a column for each. A class
            has the type that it had in the table. It is NaN, or `None` for a class, where a formula
            is not defined.
        notes: What had to be assumed, and which rows are undefined or outside the ranges.
        scores: The value of each formula, in a row of its own.
        excess: For each row, how far its worst input lies outside the range that the model was
            fitted on, as a share of that range. It is 0 inside.
        probabilities: For a classifier, a row of probabilities in the order of its `classes`.

    Example:
        >>> from stgp.tables import fit
        >>> table = pd.DataFrame({"x": range(20), "y": range(1, 41, 2)})
        >>> model = fit(table, "y", seed=1, generations=1).model
        >>> prediction = model.predict(pd.DataFrame({"x": [3, 100]}))
        >>> prediction.values.tolist(), prediction.outside.tolist()
        ([7.0, 201.0], [False, True])
    """

    values: Floats | Labels
    notes: list[str]
    scores: Floats
    excess: Floats
    probabilities: Floats | None

    @property
    def outside(self) -> NDArray[np.bool_]:
        """For each row, whether the formula extrapolates there."""
        return self.excess > 0


def calls_in(exprs: Sequence[Tree]) -> list[Call]:
    """The distinct functions and operators of some formulas."""
    return list({node: None for expr in exprs for node in expr.nodes if isinstance(node, Call)})


def scores_of(exprs: Sequence[Tree], columns: Columns, rows: int) -> Floats:
    """A row of values for each formula, with NaN where it is not defined."""
    # The nameless column gives the number of rows, even if the formulas use no variable.
    evaluator = NumpyEvaluator(calls_in(exprs), {"": np.zeros(rows), **columns})
    return np.array([evaluator.values_or_nan(expr.nodes) for expr in exprs])


def class_codes(scores: Floats, thresholds: Sequence[float] = ()) -> NDArray[np.intp]:
    """The number of the class that is predicted in each row, or -1 where a score is NaN.

    See `Model.thresholds`. Without any, it is the likeliest class.
    """
    if thresholds:
        with np.errstate(invalid="ignore"):
            measures = scores if len(scores) == 1 else -np.logaddexp(0, -scores)
        scores = measures - np.reshape(thresholds, (-1, 1))
    codes = scores[0] > 0 if len(scores) == 1 else np.nan_to_num(scores).argmax(axis=0)
    return np.where(np.isnan(scores).any(axis=0), -1, codes)


def log_probabilities(scores: Floats) -> Floats:
    """From each class's log-odds against the rest, log-probabilities that sum to 1 in each row."""
    odds = np.column_stack([-scores[0], scores[0]]) if len(scores) == 1 else scores.T
    with np.errstate(invalid="ignore"):
        logs = -np.logaddexp(0, -odds)
        normalized: Floats = logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)
    return normalized


def excess_over(
    ranges: Ranges,
    used: Mapping[str, Feature],
    columns: Columns,
    labels: pd.Index,
    notes: list[str],
) -> Floats:
    """See `Prediction.excess`. Each column that leaves its range gets a note with the rows."""
    excess = np.zeros(len(labels))
    for variable, feature in used.items():
        if feature.kind != "number" or feature.column not in ranges:
            continue
        values, (low, high) = columns[variable], ranges[feature.column]
        with np.errstate(over="ignore"):
            beyond = np.maximum(low - values, values - high) / ((high - low) or abs(high) or 1.0)
        if (is_outside := beyond > 0).any():
            excess = np.maximum(excess, beyond)
            notes.append(
                f"{feature.column!r} is outside the range that the model was fitted on, {low:g} "
                f"to {high:g}, in {rows_text(labels[is_outside])}."
            )
    return excess


def typed_classes(classes: Sequence[str], class_type: ClassType) -> list[object]:
    """The value of each class in the target column, from its name."""
    if class_type == "bool":
        return [name == "true" for name in classes]
    return list(map({"str": str, "int": int, "float": float}[class_type], classes))
