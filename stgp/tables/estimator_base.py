"""What the scikit-learn estimators share: their checks on data, and the call of `fit`."""

from __future__ import annotations

import contextlib
import numbers
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import (
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from stgp.aliases import Floats
from stgp.errors import StgpError
from stgp.tables.features import UNSEEN_VALUES, rows_text
from stgp.tables.files.cells import is_numeric
from stgp.tables.fitting.functions import fit
from stgp.tables.front import Choice, FrontEntry
from stgp.tables.model import Model
from stgp.tables.options import Task
from stgp.tables.prediction import Prediction
from stgp.tables.search.running import is_continuous

DEFAULT_GENERATIONS = 50

_FAR_EXCESS = 0.5
"""`predict` warns of a row that is outside an input's range by this share of the range.

It cannot warn of every such row, since cross-validation puts a few just outside in each fold.
"""


class _DataError(StgpError, ValueError):
    """scikit-learn's tools expect a `ValueError` for bad data and bad parameters."""


@contextlib.contextmanager
def as_value_errors() -> Iterator[None]:
    """Raise a `StgpError`, or an overflow on an integer above 1e308, as a `ValueError`."""
    try:
        yield
    except StgpError as error:
        raise _DataError(str(error)) from None
    except OverflowError as error:
        raise _DataError(f"The data has a number that is too large: {error}.") from None


class SymbolicEstimator(BaseEstimator):  # type: ignore[misc]
    """What the two estimators share. Their parameters are passed on to `fit` by name."""

    model_: Model
    notes_: tuple[str, ...]
    seconds: float | None
    generations: int | None
    warm_start: bool
    random_state: int | np.random.RandomState | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.non_deterministic = self.seconds is not None
        return tags

    @property
    def front_(self) -> pd.DataFrame:
        """Each formula that `choose` can pick, with its size and its validated error."""
        check_is_fitted(self, "model_")
        return self.model_.front_table()

    def choose(self, choice: Choice | FrontEntry) -> Self:
        """Predict with another `choice` from the front from now on. See `Model.choose`."""
        check_is_fitted(self, "model_")
        with as_value_errors():
            self.model_ = self.model_.choose(choice)
        return self

    def outside(self, X: ArrayLike | pd.DataFrame) -> NDArray[np.bool_]:
        """For each row of `X`, whether an input of the formula is outside its fitted range."""
        return self._prediction(X).outside

    def _frame(self, X: ArrayLike | pd.DataFrame, reset: bool) -> pd.DataFrame:
        """`X` as a data frame. A frame keeps its dtypes, and its names if all are strings."""
        if isinstance(X, pd.DataFrame) and X.size:
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = pd.DataFrame(
                validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
            )
        names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(self.n_features_in_)])
        return X.set_axis(list(names), axis=1).reset_index(drop=True)

    def _checked_target(self, y: object, **checks: bool) -> NDArray[Any]:
        if y is None:
            raise _DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        given = y if checks.get("multi_output") else column_or_1d(y, warn=True)
        return np.asarray(validate_data(self, y=given, **checks))

    def _fit(
        self,
        inputs: pd.DataFrame,
        targets: pd.DataFrame,
        weights: Floats,
        task: Task,
        **changes: object,
    ) -> None:
        if len(inputs) == 1:
            raise _DataError("A formula cannot be fitted to 1 sample.")
        options: dict[str, Any] = self.get_params(deep=False) | changes
        seed, is_warm = options.pop("random_state"), options.pop("warm_start")
        if (self.seconds, self.generations) == (None, None):
            options["generations"] = DEFAULT_GENERATIONS
        table, weights = _without_copies(pd.concat([inputs, targets], axis=1), inputs, weights)
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        found = fit(
            table,
            list(targets.columns),
            task=task,
            seed=int(seed),
            weights=weights,
            keep=[str(name) for name, column in inputs.items() if is_numeric(column)],
            warm_start=getattr(self, "model_", None) if is_warm else None,
            hold_out=0.0,
            decision="likeliest",  # scikit-learn requires that `predict` follows `predict_proba`.
            **options,
        )
        if found.interrupted:
            raise KeyboardInterrupt
        self.model_, self.notes_ = found.model, found.notes

    def _prediction(self, X: ArrayLike | pd.DataFrame) -> Prediction:
        check_is_fitted(self, "model_")
        with as_value_errors():
            return self.model_.predict(self._frame(X, reset=False))

    def _checked_prediction(self, X: ArrayLike | pd.DataFrame, fallback: str) -> Prediction:
        """A prediction, with a warning for each kind of doubtful row.

        `fallback` says, for the warning, what the caller gives a row on which the formula is
        undefined.
        """
        prediction = self._prediction(X)
        messages = [note for note in prediction.notes if UNSEEN_VALUES in note]
        if len(far := np.flatnonzero(prediction.excess > _FAR_EXCESS)):
            messages.append(
                f"The formula is used far outside the ranges that it was fitted on in "
                f"{rows_text(far.tolist())}. `outside(X)` marks every row that is outside them."
            )
        if undefined := int(np.isnan(prediction.scores).any(axis=0).sum()):
            messages.append(
                f"The formula is not defined on {undefined} rows, which get {fallback}."
            )
        for message in messages:
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return prediction


def target_names(y: object, count: int, inputs: pd.DataFrame) -> list[str]:
    """Names for the targets that no input has: a data frame's own, `y`, or `y0`, `y1`, ..."""
    names = [f"y{n}" for n in range(count)] if count > 1 else ["y"]
    if isinstance(y, pd.DataFrame) and y.columns.is_unique and y.columns.inferred_type == "string":
        names = list(y.columns)
    while not set(names).isdisjoint(inputs.columns):
        names = [f"{name}_" for name in names]
    return names


def _without_copies(
    table: pd.DataFrame, inputs: pd.DataFrame, weights: Floats
) -> tuple[pd.DataFrame, Floats]:
    """The rows of positive weight, with copies merged into one row that has their total weight.

    In scikit-learn a weight of 2 means the same as a repeated row. Resampling, as in bagging, makes
    such copies, and leaving one out would validate nothing while another stays in. Rows that are
    equal by chance are separate evidence, so rows are merged only if some continuous input tells
    all the others apart.
    """
    table, weights = table[weights > 0], weights[weights > 0]
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    distinct = table.iloc[firsts]
    columns = (distinct[name] for name in inputs if is_numeric(distinct[name]))
    if any(is_continuous(column.to_numpy(float, na_value=np.nan)) for column in columns):
        return distinct, np.bincount(groups, weights).astype(float)
    return table, weights
