"""Score one program."""

import argparse
import itertools
from collections.abc import Mapping

import attrs

from stgp.cli.output import say, say_fields, score_fields, tree_fields
from stgp.cli.problems import declare_problem, prepared
from stgp.cli.run import declare_flags
from stgp.evaluation.trace import Trace, trace
from stgp.interpreters.tracer import PROGRAM
from stgp.words import table_text

NAME = "eval"


def declare(parser: argparse.ArgumentParser) -> None:
    declare_problem(parser)
    parser.add_argument(
        "program", nargs="+", help="its text, such as 'add(x, 1.0)'; or one for each primitive set"
    )
    parser.add_argument("--trace", action="store_true", help="show it at work on one case")
    parser.add_argument("--case", type=int, default=1, metavar="N", help="which case to trace")
    declare_flags(parser, "interpreter", "seed")


def execute(args: argparse.Namespace) -> int:
    problem, _ = prepared(vars(args))
    expr = problem.program(tuple(args.program) if len(args.program) > 1 else args.program[0])
    score = problem.score(expr, interpreter=args.interpreter or "reference", seed=args.seed or 0)
    details: Mapping[str, object] = {}
    if problem.details:
        evaluator = problem.measure.evaluator(args.interpreter or "auto", threads=None)
        details = problem.details(*problem.candidates(expr, evaluator))
    fields = score_fields(expr, score) | tree_fields(problem, expr, args.json)
    if args.trace:
        traced = trace(problem, expr, args.case)
        if args.json:
            fields["trace"] = attrs.asdict(traced)
        else:
            _say_trace(traced)
    say_fields(fields, details, args.json)
    return 0


def _say_trace(traced: Trace) -> None:
    """Print the calls that change the state or, if there is no state, every call."""
    states = [traced.start, *(event.state for event in traced.events)]
    rows: list[list[object]] = [["step", "call", "result", "state"], [0, "start", "", traced.start]]
    for event, (before, after) in zip(traced.events, itertools.pairwise(states), strict=True):
        if after is None or after != before or event.call == PROGRAM:
            rows.append([event.step, event.call, event.result, after or ""])
    say(table_text(rows))
    more = f"({traced.dropped:,} more calls are not shown)\n" if traced.dropped else ""
    say(f"{more}{traced.ending}\n")
