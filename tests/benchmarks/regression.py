"""Test R² and formula size beside pyoperon and a linear model, each search on one core.

python -m tests.benchmarks.regression FOLDER [--seeds 5] [--seconds 10] [--only TABLE ...] [--cpu-time]
"""

import argparse
import contextlib
import copy
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from stgp.tables import SymbolicRegressor, fit

TABLES = ("airfoil", "concrete", "friction_dyn", "nikuradse_1", "friedman1", "diabetes")


def add_budget_arguments(parser, seconds):
    parser.add_argument("--seconds", type=float, default=seconds)
    parser.add_argument("--jobs", type=int, default=2, help="searches at a time, each on one core")
    parser.add_argument(
        "--cpu-time", action="store_true", help="count stgp's seconds of CPU, on a busy machine"
    )


@contextlib.contextmanager
def clock_for(args):
    """The clock that stgp's budgets go by meanwhile. pyoperon's always go by the wall."""
    clock = time.process_time if args.cpu_time else time.monotonic
    with mock.patch("time.monotonic", clock):
        yield clock


def data(folder, name, seed):
    if name == "friedman1":
        return make_friedman1(1000, noise=1.0, random_state=seed)
    if name == "diabetes":
        return load_diabetes(return_X_y=True)
    frame = pd.read_csv(folder / f"{name}.csv").astype(float)
    return frame.drop(columns="target").to_numpy(), frame["target"].to_numpy()


def ours(X, y, seed, seconds):
    """The default formula, and then the front's most accurate."""
    regressor = SymbolicRegressor(seconds=seconds, random_state=seed).fit(X, y)
    best = copy.copy(regressor)
    best.model_ = regressor.model_.choose(regressor.model_.front[-1])
    return [(each, each.model_.size) for each in (regressor, best)]


def operon(X, y, seed, seconds):
    """Its size is as printed: a weighted variable is a constant, a product and the variable."""
    from pyoperon.sklearn import SymbolicRegressor as Operon

    model = Operon(
        allowed_symbols="add,sub,mul,div,square,sqrt,log,exp,sin,cos,tanh,constant,variable",
        optimizer_iterations=1,
        generations=10**6,
        max_evaluations=10**12,
        max_time=int(seconds),
        n_threads=1,
        random_state=seed,
    ).fit(np.asfortranarray(X), y)
    return [(model, sum(3 if node.IsVariable else 1 for node in model.model_.Nodes))]


def linear(X, y, seed, seconds):
    return [(LinearRegression().fit(X, y), 1 + 4 * X.shape[1])]


def trial(job):
    """The test R² and the size of each model that a method gives."""
    args, name, method, seed = job
    X, X_test, y, y_test = train_test_split(*data(args.folder, name, seed), random_state=seed)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"), clock_for(args):
        found = []
        for model, size in method(X, y, seed, args.seconds):
            predicted = np.nan_to_num(model.predict(np.asfortranarray(X_test)), nan=y.mean())
            found.append((r2_score(y_test, predicted.clip(-1e30, 1e30)), size))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="*", default=(*TABLES, "penguins"))
    parser.add_argument("--alone", action="store_true", help="leave out pyoperon")
    add_budget_arguments(parser, seconds=10)
    args = parser.parse_args()
    methods = (ours, linear) if args.alone else (ours, operon, linear)
    heads = ["Default", "Most accurate", *["pyoperon"] * (not args.alone), "Linear"]
    print("Median R², and mean size.\n")
    print(f"| Table | {' | '.join(heads)} |\n{'|---' * (len(heads) + 1)}|")
    with ProcessPoolExecutor(args.jobs) as pool:
        for name in filter(args.only.__contains__, TABLES):
            cells = []
            for method in methods:
                jobs = [(args, name, method, seed) for seed in range(1, args.seeds + 1)]
                for figures, sizes in np.transpose(list(pool.map(trial, jobs)), (1, 2, 0)):
                    cells.append(f"{np.median(figures):.3f}, {sizes.mean():.0f}")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if "penguins" in args.only:
        path, seeds = args.folder / "penguins.csv", range(1, args.seeds + 1)
        with clock_for(args):
            fits = [fit(path, "target", seed=n, seconds=args.seconds, workers=1) for n in seeds]
        shares = [found.held_out["accuracy"] for found in fits]
        print(f"\nPenguins: median {statistics.median(shares):.3f}, least {min(shares):.3f}")


if __name__ == "__main__":
    main()
