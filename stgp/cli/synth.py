"""Find a typed Python function that meets some examples."""

import argparse

from stgp.cli.output import require_new, say, say_json
from stgp.cli.run import declare_flags, given_flags
from stgp.storage import write_text
from stgp.terminal import note, progress

NAME = "synth"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("examples", help='JSON lines, such as {"x": 2, "output": 4}')
    parser.add_argument("--out", metavar="FILE", help="where to write the function")
    parser.add_argument("--force", action="store_true", help="replace an earlier function")
    declare_flags(parser, "seed", "seconds", "workers")


def execute(args: argparse.Namespace) -> int:
    from stgp.synthesis import synthesize

    if args.out:
        require_new(args.out, "function", args.force, source=args.examples)
    with progress() as update:
        found = synthesize(args.examples, watch=update, **given_flags(args))
    try:
        if args.out:
            write_text(args.out, found.source)
    finally:  # The function is shown even if it could not be written.
        if args.json:
            texts = ", ".join(map(str, found.exprs))
            say_json(
                {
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
                        "held_back": found.held_back,
                        "unmet": found.unmet,
                    },
                }
            )
        else:
            say(found.source)
    if found.solved:
        verdict = f"All {found.examples} examples are met."
    else:
        some = ", ".join(found.unmet[:5]) + ", ..." * (len(found.unmet) > 5)
        verdict = f"NOT all examples are met: {len(found.unmet)} of {found.examples} fail ({some})."
    (note if args.json else say)(f"{verdict} Seed {found.seed}, {found.seconds:.1f} s.")
    return 130 if found.interrupted else 0
