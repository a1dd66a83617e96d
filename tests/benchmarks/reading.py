"""`read_table` beside `pandas.read_csv`, on a million rows: python -m tests.benchmarks.reading"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from stgp.tables import read_table


def cpu_seconds(read, *args, **options):
    """The least of three runs, and what was read."""
    times = []
    for _ in range(3):
        started = time.process_time()
        found = read(*args, **options)
        times.append(time.process_time() - started)
    return min(times), found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, rng = parser.parse_args().rows, np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcy"))
    table = table.assign(n=rng.integers(0, 999, rows), town=rng.choice(["Bonn", "Köln"], rows))
    forms = {
        "Commas": ({}, {}),
        "Semicolons and decimal commas": ({"sep": ";", "decimal": ","},) * 2,
        "Spaces": ({"sep": " "}, {"sep": r"\s+"}),
    }
    print("| File | `read_table` | `read_csv` |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.txt")
        for name, (written, options) in forms.items():
            table.to_csv(path, index=False, **written)
            ours, found = cpu_seconds(read_table, path)
            assert found["y"].tolist() == table["y"].tolist()
            default, _ = cpu_seconds(pd.read_csv, path, **options)
            print(f"| {name} | {ours:.2f} s | {default:.2f} s |")


if __name__ == "__main__":
    main()
