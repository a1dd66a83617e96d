"""`stgp synth` on each NAME-train.jsonl of a folder, judged on NAME-test.jsonl.

python -m tests.benchmarks.synthesis FOLDER [--seeds 3] [--seconds 60] [--only NAME ...]
"""

import argparse
import json
import math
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--only", nargs="*")
    args = parser.parse_args()
    print(
        "| Problem | Runs that pass every test | Median seconds | A solution |\n|---|---|---|---|"
    )
    counts = []
    for train in sorted(args.folder.glob("*-train.jsonl")):
        name = train.name.removesuffix("-train.jsonl")
        if args.only and name not in args.only:
            continue
        runs = [
            synthesize(train, seed=n + 1, seconds=args.seconds, workers=2)
            for n in range(args.seeds)
        ]
        good = [run for run in runs if passes(run.source, train.with_name(f"{name}-test.jsonl"))]
        counts.append(len(good))
        shown = ", ".join(map(str, (good or runs)[0].exprs))
        seconds = statistics.median(run.seconds for run in runs)
        print(f"| {name} | {len(good)} of {len(runs)} | {seconds:.1f} | `{shown}` |", flush=True)
    print(f"\n{sum(counts)} of {len(counts) * args.seeds} runs; {sum(map(bool, counts))} problems")


if __name__ == "__main__":
    main()
