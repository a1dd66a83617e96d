"""`fit` in scikit-learn's terms."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from stgp.errors import StgpError
from stgp.tables.cells import is_numeric
from stgp.tables.features import UNSEEN
from stgp.tables.fitting import Task, fit
from stgp.tables.model import Model, Prediction
from stgp.trees.primitive import AnyPrimitive

DEFAULT_GENERATIONS = 50


class _DataError(StgpError, ValueError):
    pass


class _Symbolic(BaseEstimator):  # type: ignore[misc]
    model_: Model

    def __init__(
        self,
        *,
        seconds: float | None = None,
        generations: int | None = None,
        population: int = 200,
        max_size: int = 80,
        functions: Sequence[str | AnyPrimitive] | None = None,
        workers: int | None = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        """With no budget it runs 50 generations, so that one `random_state` gives one model."""
        self.seconds = seconds
        self.generations = generations
        self.population = population
        self.max_size = max_size
        self.functions = functions
        self.workers = workers
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.non_deterministic = self.seconds is not None
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """A data frame keeps its types and, if they are all text, its names."""
        if isinstance(X, pd.DataFrame) and X.size:
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = pd.DataFrame(
                validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
            )
        names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(self.n_features_in_)])
        frame: pd.DataFrame = X.set_axis(list(names), axis=1).reset_index(drop=True)
        return frame

    def _fit(self, frame: pd.DataFrame, y: NDArray[Any], task: Task) -> None:
        check_consistent_length(frame, y)
        if len(frame) == 1:
            raise _DataError("A formula cannot be fitted to 1 sample.")
        target = next(
            name for n in range(frame.shape[1] + 1) if (name := "y" + "_" * n) not in frame
        )
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = int(check_random_state(seed).randint(2**31))
        has_budget = (self.seconds, self.generations) != (None, None)
        try:
            found = fit(
                frame.assign(**{target: y}),
                target,
                task=task,
                seed=seed,
                seconds=self.seconds,
                generations=self.generations if has_budget else DEFAULT_GENERATIONS,
                population=self.population,
                max_size=self.max_size,
                functions=self.functions,
                keep=[str(name) for name, column in frame.items() if is_numeric(column)],
                hold_out=0.0,
                workers=self.workers,
            )
        except StgpError as error:
            raise _DataError(str(error)) from None
        if found.interrupted:
            raise KeyboardInterrupt
        self.model_, self.notes_ = found.model, found.notes

    def _predicted(self, X: Any) -> Prediction:
        check_is_fitted(self, "model_")
        try:
            prediction = self.model_.predict(self._frame(X, reset=False))
        except StgpError as error:
            raise _DataError(str(error)) from None
        for note in prediction.notes:
            if UNSEEN in note:
                warnings.warn(note, RuntimeWarning, stacklevel=3)
        return prediction


def _checked_target(estimator: _Symbolic, y: Any, **options: bool) -> NDArray[Any]:
    if y is None:
        raise _DataError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    checked: NDArray[Any] = validate_data(estimator, y=column_or_1d(y, warn=True), **options)
    return checked


def _warn_if_undefined(undefined: NDArray[np.bool_] | np.bool_, stand_in: str) -> None:
    if undefined.any():
        message = f"The formula is not defined on {undefined.sum()} rows, which get {stand_in}."
        warnings.warn(message, RuntimeWarning, stacklevel=3)


class SymbolicRegressor(RegressorMixin, _Symbolic):  # type: ignore[misc]
    """After `fit`, `model_` is the `Model`, which prints as its formula."""

    def fit(self, X: Any, y: Any) -> Self:
        values = _checked_target(self, y, y_numeric=True).astype(float)
        self._fit(self._frame(X, reset=True), values, "regression")
        self.mean_ = float(values.mean())
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        values = self._predicted(X).values
        _warn_if_undefined(undefined := np.isnan(values), "the mean of the training targets")
        return np.where(undefined, self.mean_, values)


class SymbolicClassifier(ClassifierMixin, _Symbolic):  # type: ignore[misc]
    """Each formula is the log-odds of one class against the rest."""

    def fit(self, X: Any, y: Any) -> Self:
        check_classification_targets(labels := _checked_target(self, y))
        frame = self._frame(X, reset=True)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) == 1:
            raise _DataError("The target has only 1 class; a classifier needs two or more.")
        # The number keeps the classes in order, and apart even if they differ only in case.
        names = np.array(
            [f"[{code:02}] {label}" for code, label in enumerate(self.classes_)], object
        )
        self._fit(frame, names[codes], "classification")
        self.model_ = attrs.evolve(self.model_, classes=tuple(map(str, self.classes_)))
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        scores = self._predicted(X).scores
        _warn_if_undefined(np.isnan(scores).any(axis=0), "even odds")
        return np.nan_to_num(scores[0] if len(scores) == 1 else scores.T)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        odds = self.decision_function(X)
        logs = -np.logaddexp(0, -(np.column_stack([-odds, odds]) if odds.ndim == 1 else odds))
        chances: NDArray[np.float64] = np.exp(
            logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)
        )
        return chances

    def predict(self, X: Any) -> NDArray[Any]:
        odds = self.decision_function(X)
        labels: NDArray[Any] = self.classes_[
            (odds > 0).astype(int) if odds.ndim == 1 else odds.argmax(axis=1)
        ]
        return labels
