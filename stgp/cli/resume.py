"""Continue a run, an experiment or a fit from its folder."""

import argparse
from typing import Any

from stgp.cli.fit_output import choice_of, declare_results, report_fit
from stgp.cli.output import require_writable_output
from stgp.cli.own_code import OwnCode, declare_code
from stgp.cli.problems import prepared
from stgp.cli.run import (
    cluster_settings,
    declare_flags,
    declare_scheduler,
    given_flags,
    run_with_progress,
    say_result,
)
from stgp.errors import StgpError
from stgp.terminal import note, progress

NAME = "resume"

_NOT_FOR_A_FIT = (
    "problem",
    "seeds",
    "evaluations",
    "patience",
    "interpreter",
    "timeout",
    "scheduler",
)
_ONLY_FOR_A_FIT = ("table", "code", "choose", "export", "out")


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", help="what --out named; for a fit, what --run named")
    parser.add_argument("--problem", help="the problem's file, if it has moved or ran from Python")
    parser.add_argument("--seeds", type=int, metavar="N", help="more runs for an experiment")
    declare_flags(parser, "generations", "evaluations", "seconds", "patience")
    declare_flags(parser, "interpreter", "workers", "timeout")
    declare_scheduler(parser)
    of_a_fit = parser.add_argument_group("for a fit")
    of_a_fit.add_argument("--table", metavar="FILE", help="the table, if it has moved")
    declare_code(of_a_fit)
    declare_results(of_a_fit)


def execute(args: argparse.Namespace) -> int:
    from stgp.cli.experiment import run_and_print
    from stgp.engine.folder.checkpointer import RUN, Checkpointer, read_part
    from stgp.engine.folder.serialization import has_user_code
    from stgp.experiments.folder import is_experiment, read_experiment
    from stgp.runs import is_fit

    if is_fit(args.folder):
        _refuse_flags(args, _NOT_FOR_A_FIT, "a fit")
        return _resume_fit(args)
    _refuse_flags(args, _ONLY_FOR_A_FIT, "a run or an experiment")
    if is_experiment(args.folder):
        command = _stored_command(read_experiment(args.folder)["command"], args)
        if "grid" not in command:
            raise StgpError(f"{args.folder} was run from Python; run it again with `resume=True`.")
        command["seeds"] = args.seeds or command["seeds"]
        return run_and_print(command, args, {"out": args.folder, **given_flags(args)}, resume=True)
    run = read_part(args.folder, RUN)
    _refuse_flags(args, ("seeds",), "a single run")
    problem, settings = prepared(_stored_command(run["command"], args))
    # The user's own operators are not stored, so they come from the problem's preset again.
    unstored = {
        name: value for name, value in settings.items() if has_user_code(run["settings"].get(name))
    }
    with cluster_settings(args) as executor:
        search, checkpointer = Checkpointer.reopen(
            args.folder, problem, {**unstored, **given_flags(args), **executor}
        )
        return say_result(run_with_progress(search, checkpointer), args.json)


def _refuse_flags(args: argparse.Namespace, names: tuple[str, ...], kind: str) -> None:
    if given := [name for name in names if getattr(args, name) is not None]:
        raise StgpError(f"--{given[0]} does not apply to {kind}.")


def _resume_fit(args: argparse.Namespace) -> int:
    from stgp.runs import read_fit_document
    from stgp.tables import resume
    from stgp.tables.options import own_loss_name

    stored = read_fit_document(args.folder)
    if args.out:
        require_writable_output(
            args.out, "model", args.force, source=args.table or stored["plan"]["table"]
        )
    code, loss = OwnCode.of(args), own_loss_name(stored["plan"]["options"])
    with progress() as update:
        found = resume(
            args.folder,
            args.table,
            choice=choice_of(args),
            functions=code.primitives,
            loss=code.function(loss) if loss else None,
            watch=update,
            **given_flags(args),
        )
    if not found.interrupted and (args.seconds, args.generations) == (None, None):
        note("To search for longer, give a larger --seconds or --generations, counted in all.")
    return report_fit(found, args, args.folder)


def _stored_command(stored: dict[str, Any] | None, args: argparse.Namespace) -> dict[str, Any]:
    """The command that started the work, with any --problem in place of its own."""
    command = {"preset": None, "set": [], **(stored or {})}
    if args.problem:
        command["problem"] = args.problem
    if "problem" not in command:
        raise StgpError(
            f"The run in {args.folder} was not started by `stgp run`. Name the file that defines "
            "its `problem` with --problem, or call `stgp.resume`."
        )
    return command
