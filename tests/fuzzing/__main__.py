"""Compare random functions with Python. Exits with 1 on any difference or error in the compiler."""

import argparse
import faulthandler
import gc
import os
import sys
import tempfile
import time

from tests.fuzzing.running import run


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzzing", description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many functions")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=int, default=0, help="the index of the first function")
    parser.add_argument("--batch", type=int, default=50, help="functions in each module")
    parser.add_argument(
        "--optimise-every",
        type=int,
        default=40,
        metavar="N",
        help="run LLVM's optimiser on every Nth module; 0 for none",
    )
    parser.add_argument("--deeper", type=int, default=0, help="extra statements and nesting")
    parser.add_argument("--reasons", type=int, default=10, help="how many of the commonest to list")
    parser.add_argument("--examples", action="store_true", help="show a function for each reason")
    options = parser.parse_args()
    faulthandler.enable()
    gc.set_threshold(200_000)
    indexes, shown = range(options.start, options.start + options.count), 0
    with tempfile.TemporaryDirectory() as cache:
        os.environ["STGP_CACHE"] = cache
        for tally in run(
            options.seed, indexes, options.batch, options.optimise_every, options.deeper
        ):
            for fault in tally.faults[shown:]:
                print(fault, end="\n\n", flush=True)
            shown = len(tally.faults)
    for reason, count in tally.reasons.most_common(options.reasons):
        print(f"{count:8,}  {reason}")
        if options.examples:
            print(tally.examples[reason])
    print("Calls:", ", ".join(f"{count:,} {name}" for name, count in tally.calls.most_common()))
    print(
        f"{tally.functions:,} functions, {tally.compared_functions:,} with a result compared,",
        f"{len(tally.faults)} faults, {tally.functions / time.process_time():.0f} a CPU-second",
    )
    return int(bool(tally.faults))


if __name__ == "__main__":
    sys.exit(main())
