"""What compiling costs, with an empty cache, in process CPU time. It has no peer.

python -m tests.benchmarks.compiling [PROBLEM_FILE ...]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from stgp.compiler.function import NativeFunction
from tests.benchmarks.users import load

SIZES = (100, 1000)


def statements(count):
    lines = (f"    if x % {n + 2} == 1: x += len(ys); ys.append(x * 0.5)" for n in range(count))
    return "\n".join(["def problem(x):", "    ys = []", *lines, "    return sum(ys)"])


def loops(count):
    lines = (f"    for y in ys: t{n + 1} = t{n} = t{n} + y" for n in range(count))
    firsts = (f"    t{n} = 0" for n in range(count + 1))
    return "\n".join(
        ["def problem(x):", "    ys = [x * 0.5]", *firsts, *lines, f"    return t{count}"]
    )


def helpers(count):
    """Each is called twice, so writing them into their callers would take exponential time."""
    lines = (
        f"def f{n + 1}(x): return f{n}(x - 1) + f{n}(x - 2) if x > 0 else 1" for n in range(count)
    )
    return "\n".join(["def f0(x): return x", *lines, f"def problem(x): return f{count}(x)"])


def constant(count):
    return f"TABLE = {{n: str(n) for n in range({100 * count})}}\ndef problem(x): return TABLE[x]"


def seconds(work, *args):
    started = time.process_time()
    work(*args)
    return time.process_time() - started


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STGP_CACHE"] = folder
        for path in map(Path, sys.argv[1:]):
            route = load(path).measure.evaluator("auto").route
            print(f"{path.stem}: {seconds(route.decide):.2f} s, {route.name}")
        for write in statements, loops, helpers, constant:
            for size in SIZES:
                (path := Path(folder, f"{write.__name__}{size}.py")).write_text(write(size))
                print(
                    f"{write.__name__}, {size}: {seconds(NativeFunction, load(path), 3):.2f} s",
                    flush=True,
                )


main()
