"""`SymbolicRegressor` and `SymbolicClassifier`: `fit` as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length

from stgp.aliases import Floats
from stgp.tables.estimator_base import SymbolicEstimator, as_value_errors, target_names
from stgp.tables.fitting.preparation import checked_weights
from stgp.tables.front import Choice
from stgp.tables.options import DEFAULT_SEARCH_ROWS, ClassWeight, Units
from stgp.tables.prediction import Prediction, class_codes, log_probabilities
from stgp.tables.search.specification import (
    DEFAULT_MAX_SIZE,
    DEFAULT_POPULATION,
    LossFunction,
    Nesting,
)
from stgp.trees.primitive import AnyPrimitive


class SymbolicRegressor(RegressorMixin, SymbolicEstimator):  # type: ignore[misc]
    """Regression by a formula.

    Args:
        seconds, population, max_size, functions, nesting, loss: As for `stgp.tables.fit`.
        units, pure_constants, start, choice, search_rows: Likewise. An array's columns are called
            `x0`, `x1`, ..., and the target `y`.
        generations: 50 if there is no other budget, so that one `random_state` gives one model.
        warm_start: Whether each call of `fit` starts from the front of the last.
        workers: 1 by default, and -1 for all cores.
        random_state: The seed. With `None` it is drawn from NumPy's global generator.

    Attributes:
        model_: After `fit`, the `Model`, which prints as its formula.
        notes_: What was assumed or left out.

    Example:
        >>> from stgp.tables import SymbolicRegressor
        >>> X = np.arange(20.0).reshape(-1, 1)
        >>> print(SymbolicRegressor(generations=1, random_state=1).fit(X, 2 * X[:, 0] + 1).model_)
        y = 2*x0 + 1
    """

    def __init__(
        self,
        *,
        seconds: float | None = None,
        generations: int | None = None,
        population: int = DEFAULT_POPULATION,
        max_size: int = DEFAULT_MAX_SIZE,
        functions: Sequence[str | AnyPrimitive] | None = None,
        nesting: Nesting | None = None,
        loss: str | LossFunction = "auto",
        units: Units | None = None,
        pure_constants: bool = False,
        start: str | Sequence[str] = (),
        warm_start: bool = False,
        choice: Choice = "default",
        search_rows: int = DEFAULT_SEARCH_ROWS,
        workers: int | None = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.seconds = seconds
        self.generations = generations
        self.population = population
        self.max_size = max_size
        self.functions = functions
        self.nesting = nesting
        self.loss = loss
        self.units = units
        self.pure_constants = pure_constants
        self.start = start
        self.warm_start = warm_start
        self.choice = choice
        self.search_rows = search_rows
        self.workers = workers
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: ArrayLike | pd.DataFrame,
        y: ArrayLike | pd.DataFrame,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Find a formula for `y`, or for each of its columns. No rows are held out.

        Args:
            X: The inputs: an array of numbers, or a data frame, which may have categories.
            y: The value of each row; or a column for each of several targets.
            sample_weight: How much each row counts.

        Raises:
            ValueError: If the data or a parameter is wrong.
        """
        with as_value_errors():
            values = self._checked_target(y, y_numeric=True, multi_output=True).astype(float)
            inputs = self._frame(X, reset=True)
            check_consistent_length(inputs, values)
            columns = values.reshape(len(values), -1)
            targets = pd.DataFrame(columns, columns=target_names(y, columns.shape[1], inputs))
            weights = checked_weights(sample_weight, inputs.index)
            self._fit(inputs, targets, weights, "regression")
        self.mean_: Floats = np.average(values, axis=0, weights=weights)
        return self

    def predict(self, X: ArrayLike | pd.DataFrame) -> Floats:
        """The formula's value on each row of `X`, in the shape that `y` had."""
        scores = self._checked_prediction(X, "the mean of the training targets").scores
        values = scores.T if self.mean_.ndim else scores[0]
        return np.where(np.isnan(values), self.mean_, values)


class SymbolicClassifier(ClassifierMixin, SymbolicEstimator):  # type: ignore[misc]
    """Classification by formulas, each the log-odds of one class against the rest.

    Args:
        seconds, generations, population, max_size, functions, nesting: As for `SymbolicRegressor`.
        units, pure_constants, start, warm_start, choice, search_rows: Likewise.
        workers, random_state: Likewise.
        class_weight: "balanced", so that each class counts alike, or a factor for some classes.

    Attributes:
        model_: After `fit`, the `Model`, which prints as its formulas.
        notes_: What was assumed or left out.

    Example:
        >>> from stgp.tables import SymbolicClassifier
        >>> X, y = np.arange(20.0).reshape(-1, 1), ["low"] * 10 + ["high"] * 10
        >>> classifier = SymbolicClassifier(generations=1, random_state=1).fit(X, y)
        >>> classifier.predict([[2], [17]]).tolist()
        ['low', 'high']
    """

    def __init__(
        self,
        *,
        seconds: float | None = None,
        generations: int | None = None,
        population: int = DEFAULT_POPULATION,
        max_size: int = DEFAULT_MAX_SIZE,
        functions: Sequence[str | AnyPrimitive] | None = None,
        nesting: Nesting | None = None,
        class_weight: ClassWeight | None = None,
        units: Units | None = None,
        pure_constants: bool = False,
        start: str | Sequence[str] = (),
        warm_start: bool = False,
        choice: Choice = "default",
        search_rows: int = DEFAULT_SEARCH_ROWS,
        workers: int | None = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.seconds = seconds
        self.generations = generations
        self.population = population
        self.max_size = max_size
        self.functions = functions
        self.nesting = nesting
        self.class_weight = class_weight
        self.units = units
        self.pure_constants = pure_constants
        self.start = start
        self.warm_start = warm_start
        self.choice = choice
        self.search_rows = search_rows
        self.workers = workers
        self.random_state = random_state

    def fit(
        self, X: ArrayLike | pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Find the formulas that tell the classes of `y` apart. No rows are held out.

        Args:
            X: The inputs: an array of numbers, or a data frame, which may have categories.
            y: The class of each row.
            sample_weight: How much each row counts.

        Raises:
            ValueError: If the data or a parameter is wrong.
        """
        check_classification_targets(labels := self._checked_target(y))
        classes, codes = np.unique(labels, return_inverse=True)
        names = list(map(str, classes))
        column = pd.Categorical.from_codes(codes, pd.Index(names))
        with as_value_errors():
            inputs = self._frame(X, reset=True)
            check_consistent_length(inputs, labels)
            targets = pd.DataFrame({target_names(y, 1, inputs)[0]: column})
            weights = checked_weights(sample_weight, inputs.index)
            by_name = self.class_weight
            if isinstance(by_name, Mapping):  # A key may be 1 for 1.0, or a class of another fold.
                present = np.unique(codes[weights > 0])
                by_name = {names[code]: by_name.get(classes[code], 1) for code in present}
            self._fit(inputs, targets, weights, "classification", class_weight=by_name)
        self.classes_: NDArray[np.generic] = classes
        return self

    def predict_proba(self, X: ArrayLike | pd.DataFrame) -> Floats:
        """For each row of `X`, the probability of each of `classes_`."""
        return np.exp(self._log_probabilities(self._checked_prediction(X, "even odds")))

    def predict_log_proba(self, X: ArrayLike | pd.DataFrame) -> Floats:
        """The logarithms of `predict_proba(X)`."""
        return self._log_probabilities(self._checked_prediction(X, "even odds"))

    def decision_function(self, X: ArrayLike | pd.DataFrame) -> Floats:
        """For each row of `X`, the log-odds of the second of two classes, or of each of more."""
        return self._log_odds(self._checked_prediction(X, "even odds"))

    def predict(self, X: ArrayLike | pd.DataFrame) -> NDArray[np.generic]:
        """The likeliest class of each row of `X`."""
        odds = self._log_odds(self._checked_prediction(X, "even odds"))
        return self.classes_[class_codes(np.atleast_2d(odds.T))]

    def _log_odds(self, prediction: Prediction) -> Floats:
        scores = np.nan_to_num(prediction.scores)
        if len(self.classes_) == 2:
            return scores.ravel()
        # A class whose rows all had a weight of 0 is unknown to the model, and is never predicted.
        known = scores if len(scores) > 1 else [-scores[0], scores[0]]
        by_name = dict(zip(self.model_.classes, known, strict=True))
        never = np.full(scores.shape[1], np.finfo(float).min)
        return np.column_stack([by_name.get(str(label), never) for label in self.classes_])

    def _log_probabilities(self, prediction: Prediction) -> Floats:
        return log_probabilities(np.atleast_2d(self._log_odds(prediction).T))
