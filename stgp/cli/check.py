"""Print what the closure and sufficiency checks found."""

import argparse

from stgp.cli.output import say, say_json
from stgp.cli.problems import declare_problem, prepared

NAME = "check"

declare = declare_problem


def execute(args: argparse.Namespace) -> int:
    report = prepared(vars(args))[0].report
    if not args.json:
        say(str(report))
        return 0
    verdict = report.sufficiency
    say_json(
        {
            "pruned": report.pruned,
            "unprobed": report.unprobed,
            "sufficiency": verdict.status,
            "evidence": verdict.evidence,
            "witness": verdict.witness,
            "traps": verdict.traps,
            "least_depths": report.depths,
            "programs_by_size": report.counts,
        }
    )
    return 0
