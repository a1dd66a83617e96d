"""How many equations of a CSV (name, formula, ranges) are recovered from 1,000 exact rows.

python -m tests.benchmarks.feynman FILE [--seconds 30] [--jobs 2]

One is recovered if the formula agrees with it to nine digits on fresh rows from ranges that reach
half as far again, where any mere approximation parts from it.
"""

import argparse
import csv
import json
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from threadpoolctl import threadpool_limits

from stgp.tables import fit


def sample(row, rng, stretch):
    ranges = json.loads(row["ranges"])
    frame = pd.DataFrame(
        {n: rng.uniform(a, b + stretch * (b - a), 1000) for n, (a, b) in ranges.items()}
    )
    symbols = {name: sympy.Symbol(name) for name in ranges}
    law = sympy.lambdify(
        list(symbols.values()), sympy.sympify(row["formula"], symbols), dummify=True
    )
    with np.errstate(all="ignore"):
        return frame.assign(target=law(*frame.to_numpy().T)).dropna()


def trial(job):
    row, seconds = job
    rng = np.random.default_rng(1)
    with threadpool_limits(1):
        found = fit(sample(row, rng, 0), "target", seed=1, seconds=seconds, workers=1)
    fresh = sample(row, rng, 0.5)
    errors = abs(found.model.predict(fresh).values / fresh["target"] - 1)
    return (
        bool(np.quantile(np.nan_to_num(errors, nan=1), 0.95) < 1e-9),
        found.seconds,
        found.model.formulas[0],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--jobs", type=int, default=2, help="searches at a time, each on one core")
    parser.add_argument("--only", default="", help="a pattern for the names")
    args = parser.parse_args()
    with args.file.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if re.search(args.only, row["name"])]
    count = 0
    with ProcessPoolExecutor(args.jobs) as pool:
        results = pool.map(trial, [(row, args.seconds) for row in rows])
        for row, (is_recovered, seconds, formula) in zip(rows, results, strict=True):
            count += is_recovered
            verdict = "yes" if is_recovered else "no "
            print(f"{row['name']:20} {verdict} {seconds:5.1f} s  {formula}", flush=True)
    print(f"{count} of {len(rows)} recovered")


if __name__ == "__main__":
    main()
