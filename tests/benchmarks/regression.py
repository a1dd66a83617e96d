"""Test R² and formula size beside pyoperon and a linear model, each search on one core.

python -m tests.benchmarks.regression FOLDER [--seeds 5] [--seconds 10] [--jobs 2]
"""

import argparse
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from stgp.tables import SymbolicRegressor, fit

TABLES = ("airfoil", "concrete", "friction_dyn", "nikuradse_1", "friedman1", "diabetes")


def data(folder, name, seed):
    if name == "friedman1":
        return make_friedman1(1000, noise=1.0, random_state=seed)
    if name == "diabetes":
        return load_diabetes(return_X_y=True)
    frame = pd.read_csv(folder / f"{name}.csv").astype(float)
    return frame.drop(columns="target").to_numpy(), frame["target"].to_numpy()


def ours(X, y, seed, seconds):
    model = SymbolicRegressor(seconds=seconds, random_state=seed).fit(X, y)
    return model, model.model_.size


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
    return model, sum(3 if node.IsVariable else 1 for node in model.model_.Nodes)


def linear(X, y, seed, seconds):
    return LinearRegression().fit(X, y), 1 + 4 * X.shape[1]


def trial(job):
    folder, name, method, seed, seconds = job
    X, X_test, y, y_test = train_test_split(*data(folder, name, seed), random_state=seed)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        model, size = method(X, y, seed, seconds)
        spent = time.perf_counter() - started
        predicted = np.nan_to_num(model.predict(np.asfortranarray(X_test)), nan=y.mean())
    return r2_score(y_test, predicted.clip(-1e30, 1e30)), size, spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--jobs", type=int, default=2, help="searches at a time, each on one core")
    parser.add_argument("--only", nargs="*", default=(*TABLES, "penguins"))
    args = parser.parse_args()
    print("| Table | R² | pyoperon | linear | Mean size | pyoperon | Seconds | pyoperon |")
    print("|---" * 8 + "|")
    with ProcessPoolExecutor(args.jobs) as pool:
        for name in filter(args.only.__contains__, TABLES):
            methods, seeds = (ours, operon, linear), range(1, args.seeds + 1)
            jobs = [(args.folder, name, m, seed, args.seconds) for m in methods for seed in seeds]
            results = np.array(list(pool.map(trial, jobs))).reshape(len(methods), len(seeds), 3)
            cells = [f"{r2:.3f}" for r2 in np.median(results[:, :, 0], axis=1)]
            cells += [f"{value:.1f}" for value in results[:2, :, 1:].mean(axis=1).T.flat]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if "penguins" in args.only:
        fits = [
            fit(args.folder / "penguins.csv", "target", seed=n + 1, seconds=args.seconds, workers=1)
            for n in range(args.seeds)
        ]
        shares = [found.held_out["accuracy"] for found in fits]
        print(f"\nPenguins: median {statistics.median(shares):.3f}, least {min(shares):.3f}")


if __name__ == "__main__":
    main()
