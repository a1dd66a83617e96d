"""stgp beside DEAP, gplearn and pyoperon, in turn, on the same work and on one core.

python -m tests.benchmarks [--only NAME ...] [--write docs/benchmarks.md]
"""

import argparse
import importlib.metadata
import platform
import re
from pathlib import Path

from threadpoolctl import threadpool_limits

from tests.benchmarks import classic, columns, host, users
from tests.benchmarks.measuring import HEADER

PARTS = (
    *(classic.robot, classic.breeding, classic.santa_fe, classic.multiplexer),
    *(columns.evaluation, columns.regression),
    *(host.calls, host.builds),
    *(users.readme_example, users.whole_runs, users.lists_and_strings),
)
START, END = "<!-- speed table -->", "<!-- end of speed table -->"


def hardware():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    names = "numpy", "llvmlite", "numba", "deap", "gplearn", "pyoperon"
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in names)
    return f"One core of {found[1] if found else platform.machine()}; Python {platform.python_version()}, {versions}."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=[part.__name__ for part in PARTS])
    parser.add_argument("--write", type=Path, help="a page whose table is to be replaced")
    args = parser.parse_args()
    lines = [hardware(), "", HEADER]
    print(*lines, sep="\n")
    with threadpool_limits(1):
        for part in PARTS:
            for row in part() if not args.only or part.__name__ in args.only else ():
                lines.append(str(row))
                print(row, flush=True)
    if args.write:
        before, _, rest = args.write.read_text(encoding="utf-8").partition(START)
        args.write.write_text(
            "\n".join([before + START, *lines, END + rest.partition(END)[2]]), encoding="utf-8"
        )


main()
