"""`stgp synth` on each NAME-train.jsonl of a folder, judged on NAME-test.jsonl.

python -m tests.benchmarks.synthesis FOLDER [--seeds 3] [--seconds 60] [--workers 2] [--only NAME ...]
"""

import argparse
import collections
import json
import math
import os
import statistics
from pathlib import Path

from stgp.synthesis import synthesize


def matches(output, expected):
    if isinstance(expected, list | tuple):
        return len(output) == len(expected) and all(map(matches, output, expected))
    if isinstance(output, float):
        return math.isclose(output, expected, rel_tol=1e-6, abs_tol=1e-6)
    return output == expected


def passes(source, path):
    scope = {}
    exec(source, scope)
    for line in path.read_text(encoding="utf-8").splitlines():
        record = json.loads(line)
        args = [value for key, value in record.items() if not key.startswith("output")]
        outputs = [value for key, value in record.items() if key.startswith("output")]
        try:
            if not matches(scope["solution"](*args), outputs if len(outputs) > 1 else outputs[0]):
                return False
        except (ArithmeticError, LookupError, ValueError, TypeError):
            return False
    return True


def cpu_seconds():
    """Those of this process, and of its workers that have ended."""
    return sum(os.times()[:4])


def report(train, args):
    """Print a problem's row, and give how many of its runs pass."""
    name, started = train.name.removesuffix("-train.jsonl"), cpu_seconds()
    runs = [
        synthesize(train, seed=seed, seconds=args.seconds, workers=args.workers)
        for seed in range(1, args.seeds + 1)
    ]
    cpu = (cpu_seconds() - started) / len(runs)
    test = train.with_name(f"{name}-test.jsonl")
    good = [run for run in runs if run.solved and passes(run.source, test)]
    methods = collections.Counter(method for run in good for method in run.methods)
    shown = ", ".join(map(str, (good or runs)[0].exprs))
    seconds = statistics.median(run.seconds for run in runs)
    cells = name, f"{len(good)} of {len(runs)}", ", ".join(methods), f"{seconds:.1f}", f"{cpu:.1f}"
    print(f"| {' | '.join(cells)} | `{shown}` |", flush=True)
    return len(good)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", nargs="*", metavar="NAME")
    args = parser.parse_args()
    print("| Problem | Runs that pass | Method | Median seconds | Mean CPU seconds | A program |")
    print("|---|---|---|--:|--:|---|")
    counts = [
        report(train, args)
        for train in sorted(args.folder.glob("*-train.jsonl"))
        if not args.only or train.name.removesuffix("-train.jsonl") in args.only
    ]
    mostly = sum(2 * count > args.seeds for count in counts)
    print(
        f"\n{sum(counts)} of {len(counts) * args.seeds} runs pass; "
        f"{mostly} of {len(counts)} problems in most runs"
    )


if __name__ == "__main__":
    main()
