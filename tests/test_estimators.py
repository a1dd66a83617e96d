import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from stgp.tables import SymbolicClassifier, SymbolicRegressor

QUICK = {"generations": 2, "population": 20, "max_size": 20, "random_state": 1}


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.uniform(1, 5, (80, 2)), columns=["a", "b"])


@parametrize_with_checks(
    [
        cls(generations=0, population=3, max_size=7, random_state=0)
        for cls in (SymbolicRegressor, SymbolicClassifier)
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_constant_target_is_predicted(X):
    for inputs in X, X * 0:
        regressor = SymbolicRegressor(**QUICK).fit(inputs, np.full(80, 0.1))
        assert (regressor.predict(inputs) == 0.1).all()
    assert str(regressor.model_) == "y = 0.1"


def test_without_a_random_state_the_global_generator_gives_the_seed(X):
    def seed():
        return SymbolicRegressor(generations=0, population=5, workers=-1).fit(X, X["a"]).model_.seed

    np.random.seed(0)
    first, second = seed(), seed()
    np.random.seed(0)
    assert seed() == first != second


def test_a_weight_is_as_good_as_repeated_rows(X, rng):
    y, counts = X["a"] ** 2 + rng.normal(size=80), rng.integers(0, 4, 80)
    weighted = SymbolicRegressor(**QUICK).fit(X, y, sample_weight=counts)
    rows = rng.permutation(np.repeat(np.arange(80), counts))
    repeated = SymbolicRegressor(**QUICK).fit(X.iloc[rows], y.iloc[rows])
    assert weighted.model_.used
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-9)


def test_rows_that_are_equal_by_chance_all_count(rng):
    X = rng.integers(0, 2, (200, 2))
    classifier = SymbolicClassifier(**QUICK).fit(X, X[:, 0])
    assert classifier.model_.front[0].training["rows"] == 200


def test_several_targets_keep_their_shape_and_names(X):
    y = pd.DataFrame({"sum": X["a"] + X["b"], "a": 2 * X["a"]})
    regressor = SymbolicRegressor(**QUICK).fit(X, y)
    np.testing.assert_allclose(regressor.predict(X), y)
    assert regressor.model_.targets == ("sum_", "a_")
    assert regressor.fit(X, y[["sum"]]).predict(X).shape == (80, 1)


def test_another_formula_is_chosen_and_survives_pickling(X, rng):
    y = 3 * X["a"] + X["b"] + rng.normal(size=80) / 9
    regressor = SymbolicRegressor(**QUICK).fit(X, y)
    front = regressor.front_
    assert front["chosen"].sum() == 1
    assert front["validated"].iloc[0] > 10 * front["validated"].min()
    copy = pickle.loads(pickle.dumps(regressor.choose(1)))
    assert np.ptp(copy.predict(X)) == 0
    assert copy.choose("default").score(X, y) > 0.99
    assert clone(regressor).set_params(choice=1).fit(X, y).model_.size == 1
    with pytest.raises(ValueError, match="Choose a size"):
        copy.choose("best")


def test_a_warm_start_goes_on_from_the_last_front(X):
    y = np.sin(3 * X["a"] * X["b"]) / X["b"]
    regressor = SymbolicRegressor(**QUICK, start="sin(3*a*b)/b", warm_start=True).fit(X, y)
    regressor.set_params(start=(), generations=0)
    assert regressor.fit(X, y).score(X, y) > 0.9999
    assert clone(regressor).fit(X, y).score(X, y) < 0.9


def test_rows_outside_the_ranges_are_marked_and_far_ones_warned_of(X):
    regressor = SymbolicRegressor(**QUICK).fit(X, 2 * X["a"])
    rows = pd.DataFrame({"a": [3, 5.1, 50], "b": [900, 3, 3]})
    assert regressor.outside(rows).tolist() == [False, True, True]
    with pytest.warns(RuntimeWarning, match="far outside the ranges .* in row 2"):
        assert regressor.predict(rows) == pytest.approx([6, 10.2, 100])


def test_labels_come_back_as_they_were(X):
    y = np.array(["", "NA", "na"])[np.digitize(X["a"], [2.3, 3.7])]
    classifier = SymbolicClassifier(**QUICK).fit(X, y)
    assert classifier.model_.classes == ("", "NA", "na")
    assert set(classifier.predict(X)) == set(y)
    without = classifier.fit(X, y, sample_weight=y != "NA")
    assert (without.predict_proba(X)[:, 1] == 0).all()
    assert (without.predict(X) == y)[y != "NA"].all()


def test_balanced_class_weights_find_a_rare_class(rng):
    X = rng.normal(size=(600, 1))
    y = rng.uniform(size=600) < 1 / (1 + np.exp(3.5 - 1.3 * X[:, 0]))
    plain = SymbolicClassifier(**QUICK).fit(X, y)
    assert plain.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
    balanced = SymbolicClassifier(**QUICK, class_weight="balanced").fit(X, y)
    assert recall_score(y, plain.predict(X)) < 0.3 < 0.6 < recall_score(y, balanced.predict(X))


def test_a_pipeline_in_a_grid_search(X):
    pipeline = make_pipeline(StandardScaler(), SymbolicRegressor(**QUICK))
    search = GridSearchCV(pipeline, {"symbolicregressor__choice": [1, "accurate"]}, cv=2)
    search.fit(X, X["a"] - X["b"], symbolicregressor__sample_weight=X["a"])
    assert search.best_params_ == {"symbolicregressor__choice": "accurate"}
    assert search.best_score_ > 0.999
