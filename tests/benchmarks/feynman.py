"""How many equations of a CSV (name, formula, ranges) are recovered from 1,000 rows.

python -m tests.benchmarks.feynman FILE [--noise 0.01] [--seconds 30] [--only PATTERN] [--cpu-time]

The noise is Gaussian, as a share of the target's root mean square. With noise, an equation counts
if SymPy reduces its ratio to the default formula, or their difference, to a constant. With none,
they must also agree to nine digits on fresh rows from ranges that reach half as far again.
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

from stgp.tables import fit
from tests.benchmarks.regression import add_budget_arguments, clock_for


def values_of(expr, frame):
    symbols = [sympy.Symbol(name, positive=True) for name in frame.columns]
    with np.errstate(all="ignore"):
        values = sympy.lambdify(symbols, expr, dummify=True)(*frame.to_numpy().T)
    return np.broadcast_to(values, len(frame))


def rows_in(ranges, rng, stretch=0.0):
    columns = {n: rng.uniform(a, b + stretch * (b - a), 1000) for n, (a, b) in ranges.items()}
    return pd.DataFrame(columns)


def has_the_form(formula, law, frame):
    """SymPy is asked only about what is constant on the rows, as it can take hours to give up."""
    formula = formula.xreplace({x: sympy.Rational(str(x)) for x in formula.atoms(sympy.Float)})
    for expr in formula / law, formula - law:
        values = values_of(expr, frame)
        is_flat = np.median(abs(values - np.median(values))) < 1e-9 * max(1, abs(np.median(values)))
        # Squaring takes away the roots of what SymPy cannot know to be positive.
        forms = (expr, expr**2, expr.rewrite(sympy.exp)) if is_flat else ()
        if any(not sympy.simplify(each).free_symbols for each in forms):
            return formula != 0
    return False


def trial(job):
    row, args = job
    ranges, rng = json.loads(row["ranges"]), np.random.default_rng(args.seed)
    symbols = {name: sympy.Symbol(name, positive=True) for name in ranges}
    law, frame = sympy.sympify(row["formula"], symbols), rows_in(ranges, rng)
    target = values_of(law, frame)
    target = target + rng.normal(0, args.noise * np.sqrt(np.nanmean(target**2)), len(target))
    with clock_for(args) as clock:
        started = clock()
        table = frame.assign(target=target).dropna()
        model = fit(table, "target", seed=args.seed, seconds=args.seconds, workers=1).model
        spent = clock() - started
    formula = model.to_sympy()
    formula = formula.xreplace({s: symbols[s.name] for s in formula.free_symbols})
    is_recovered = has_the_form(formula, law, frame)
    if not args.noise:
        fresh = rows_in(ranges, rng, 0.5)
        wanted = values_of(law, fresh)
        errors = abs(model.predict(fresh).values / wanted - 1)[np.isfinite(wanted)]
        is_recovered &= bool(np.quantile(np.nan_to_num(errors, nan=1), 0.95) < 1e-9)
    return is_recovered, spent, model.formulas[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="a pattern for the names")
    add_budget_arguments(parser, seconds=30)
    args = parser.parse_args()
    with args.file.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if re.search(args.only, row["name"])]
    count = 0
    with ProcessPoolExecutor(args.jobs) as pool:
        results = pool.map(trial, [(row, args) for row in rows])
        for row, (is_recovered, seconds, formula) in zip(rows, results, strict=True):
            count += is_recovered
            verdict = "yes" if is_recovered else "no "
            print(f"{row['name']:20} {verdict} {seconds:5.1f} s  {formula}", flush=True)
    print(f"{count} of {len(rows)} recovered")


if __name__ == "__main__":
    main()
