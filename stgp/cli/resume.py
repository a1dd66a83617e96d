"""Continue a run or an experiment from its folder."""

import argparse
from typing import Any

from stgp.cli.problems import prepared
from stgp.cli.run import (
    declare_flags,
    declare_scheduler,
    given_flags,
    on_scheduler,
    report,
    watched,
)
from stgp.errors import StgpError

NAME = "resume"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", help="what --out named")
    parser.add_argument("--problem", help="the problem's file, if it has moved or ran from Python")
    parser.add_argument("--seeds", type=int, metavar="N", help="more runs for an experiment")
    declare_flags(parser, "generations", "evaluations", "seconds", "patience")
    declare_flags(parser, "interpreter", "workers", "timeout")
    declare_scheduler(parser)


def execute(args: argparse.Namespace) -> int:
    from stgp.cli.experiment import conducted
    from stgp.engine.folder.checkpointer import RUN, Checkpointer, has_predictions, read_part
    from stgp.engine.folder.forms import is_your_own
    from stgp.experiments.ledger import is_experiment, read_experiment

    if is_experiment(args.folder):
        command = _command(read_experiment(args.folder)["command"], args)
        if "grid" not in command:
            raise StgpError(f"{args.folder} was run from Python; run it again with `resume=True`.")
        command["seeds"] = args.seeds or command["seeds"]
        return conducted(command, args, {"out": args.folder, **given_flags(args)}, resume=True)
    run = read_part(args.folder, RUN)
    if has_predictions(args.folder):
        raise StgpError(f"{args.folder} is from `stgp fit`, which cannot resume; fit for longer.")
    problem, usual = prepared(argparse.Namespace(**_command(run["command"], args)))
    again = {name: value for name, value in usual.items() if is_your_own(run["settings"].get(name))}
    with on_scheduler(args) as executor:
        search, checkpointer = Checkpointer.reopen(
            args.folder, problem, {**again, **given_flags(args), **executor}
        )
        return report(watched(search, checkpointer), args.json)


def _command(stored: dict[str, Any] | None, args: argparse.Namespace) -> dict[str, Any]:
    command = {"preset": None, "set": [], **(stored or {})}
    if args.problem:
        command["problem"] = args.problem
    if "problem" not in command:
        raise StgpError(
            f"The run in {args.folder} was not started by `stgp run`. Name the file that defines "
            "its `problem` with --problem, or call `stgp.resume`."
        )
    return command
