"""Find a typed Python function that meets some examples."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from stgp.cli.output import require_writable_output, say, say_json
from stgp.cli.run import declare_flags, given_flags
from stgp.storage import write_text
from stgp.terminal import note, progress

if TYPE_CHECKING:
    from stgp.synthesis import Synthesis

NAME = "synth"
NOT_SOLVED = 3
"""The exit status of a search that found no function to meet all the examples."""
_MAX_LISTED = 5


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("examples", help='JSON lines or a JSON array, of {"x": 2, "output": 4}')
    parser.add_argument("--name", default="solution", help="the function's name; solution")
    parser.add_argument("--out", metavar="FILE", help="where to write the function, if it is found")
    parser.add_argument("--force", action="store_true", help="replace an earlier function")
    declare_flags(parser, "seed", "seconds", "workers")


def execute(args: argparse.Namespace) -> int:
    from stgp.synthesis import synthesize

    if args.out:
        require_writable_output(args.out, "function", args.force, source=args.examples)
    with progress() as update:
        found = synthesize(args.examples, name=args.name, watch=update, **given_flags(args))
    try:
        if args.out and found.solved:
            write_text(args.out, found.source)
    finally:  # The function is shown even if it could not be written.
        if args.json:
            say_json(_report(found))
        elif found.solved:
            say(found.source)
        else:  # Standard output may be redirected to a file, so this goes to standard error.
            note(f"The closest function was:\n\n{found.source}")
    (note if args.json else say)(_verdict(found, args.out))
    return 130 if found.interrupted else 0 if found.solved else NOT_SOLVED


def _verdict(found: Synthesis, out: str | None) -> str:
    effort = f"Seed {found.seed}, {found.seconds:.1f} s."
    if found.solved:
        return f"All {found.examples} examples are met. {effort}"
    some = ", ".join(found.unmet[:_MAX_LISTED]) + ", ..." * (len(found.unmet) > _MAX_LISTED)
    verdict = f"NOT all examples are met: {len(found.unmet)} of {found.examples} fail ({some})."
    if out:
        verdict += f" {out} is as it was." if os.path.exists(out) else f" {out} was not written."
    return f"{verdict} {effort}"


def _report(found: Synthesis) -> dict[str, object]:
    texts = ", ".join(map(str, found.exprs))
    return {
        "program": texts if len(found.exprs) == 1 else f"({texts})",
        "score": len(found.unmet),
        "size": sum(expr.size for expr in found.exprs),
        "generation": found.generation,
        "evaluations": found.evaluations,
        "seconds": round(found.seconds, 3),
        "seed": found.seed,
        "interpreter": "python",
        "source": found.source,
        "details": {
            "all_met": found.solved,
            "examples": found.examples,
            "methods": found.methods,
            "unmet": found.unmet,
        },
    }
