"""Evolve a program for a problem."""

import argparse
import contextlib
from collections.abc import Iterator
from typing import Any

import attrs

from stgp.cli.output import say_fields, score_fields, tree_fields
from stgp.cli.problems import command_of, declare_problem, prepared
from stgp.engine.display import display
from stgp.engine.evolve import finish_run, start_run
from stgp.engine.folder.checkpointer import Checkpointer
from stgp.engine.generation import Generation
from stgp.engine.result import Result
from stgp.engine.run import Run
from stgp.errors import EvaluationError, StgpError
from stgp.extras import require_extra
from stgp.terminal import note

NAME = "run"

FLAGS: dict[str, tuple[type, str]] = {
    "seed": (int, "makes the run repeatable"),
    "population": (int, "the number of programs in a generation"),
    "generations": (int, "stop after this many"),
    "evaluations": (int, "stop before scoring more programs than this"),
    "seconds": (float, "stop after this long"),
    "patience": (int, "stop after this many generations with no better score"),
    "max_depth": (int, "the deepest that a program may be"),
    "max_size": (int, "the most nodes that a program may have"),
    "crossover_rate": (float, "from 0 to 1"),
    "mutation_rate": (float, "from 0 to 1"),
    "islands": (int, "split the population into this many"),
    "interpreter": (str, "auto, native, columns or python"),
    "workers": (int, "how many cores to use"),
    "timeout": (float, "seconds after which one program is stopped, and is invalid"),
}
"""The settings that have a flag of their own, each with its type and its help."""


def declare(parser: argparse.ArgumentParser) -> None:
    declare_problem(parser)
    declare_flags(parser, *FLAGS)
    declare_out(parser)
    declare_scheduler(parser)


def declare_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="a new folder to keep the work in")
    parser.add_argument("--force", action="store_true", help="replace what stgp wrote in --out")


def declare_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to work on")


@contextlib.contextmanager
def cluster_settings(args: argparse.Namespace) -> Iterator[dict[str, object]]:
    """Connect to the --scheduler, if one was named, and give the `executor` setting for it."""
    if args.scheduler is None:
        yield {}
        return
    require_extra("cluster", "distributed")
    import distributed

    scheme, has_scheme, _ = args.scheduler.partition("://")
    if has_scheme and scheme not in distributed.comm.registry.backends:
        raise StgpError(f"Dask knows no {scheme}://; an address is like tcp://127.0.0.1:8786.")
    connect: Any = distributed.Client  # Its constructor has no annotations.
    try:
        client = connect(args.scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StgpError(f"No Dask scheduler answers at {args.scheduler}: {error}") from None
    with client:
        yield {"executor": client}


def declare_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        kind, description = FLAGS[name]
        metavar = {int: "N", float: "X", str: "NAME"}[kind]
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=description
        )


def given_flags(args: argparse.Namespace) -> dict[str, Any]:
    """The settings whose flags are on the command line."""
    return {name: value for name in FLAGS if (value := getattr(args, name, None)) is not None}


def execute(args: argparse.Namespace) -> int:
    problem, settings = prepared(vars(args), **given_flags(args))
    with cluster_settings(args) as executor:
        settings |= {"out": args.out, "force": args.force, **executor}
        return say_result(
            run_with_progress(*start_run(problem, settings, command_of(args))), args.json
        )


def run_with_progress(search: Run[..., Any], checkpointer: Checkpointer | None) -> Result[..., Any]:
    """Run a search to its end, showing its seed, its interpreter and its progress."""
    note(f"seed {search.settings.seed}")
    announced: list[str] = []

    def announce_interpreter(is_last: bool) -> None:
        """Name the interpreter once it is chosen, and again at the end if the reason changed."""
        route = search.evaluator.route
        line = f"interpreter {route.name} ({route.reason})"
        if line not in announced and (is_last or (route.is_decided and not announced)):
            announced.append(line)
            note(line)

    try:
        with display(attrs.evolve(search.settings, progress=True)) as show:

            def on_generation(generation: Generation[..., Any]) -> None:
                announce_interpreter(is_last=False)
                show(generation)

            result = finish_run(search, checkpointer, on_generation)
        announce_interpreter(is_last=True)
        return result
    except EvaluationError as error:
        if isinstance(error.result, Result):
            note(f"The best program before the error: {error.result.best.expr}")
        raise


def _result_fields(result: Result[..., Any]) -> dict[str, object]:
    return {
        **score_fields(result.best.expr, result.best.score),
        **({} if result.problem.target is None else {"target_met": result.solved}),
        **({"validation": result.best.validation.value} if result.best.validation else {}),
        "generation": result.best.generation,
        "evaluations": result.evaluations,
        "seconds": round(result.seconds, 3),
        "stopped": result.stopped,
        "seed": result.seed,
        "interpreter": result.interpreter,
    }


def say_result(result: Result[..., Any], as_json: bool) -> int:
    """Print the result of a search, and give the exit status."""
    interrupted = result.stopped == "interrupted"
    fields = _result_fields(result) | tree_fields(result.problem, result.best.expr, as_json)
    details = {}
    try:
        details = {} if interrupted or result.is_invalid else dict(result.details)
    finally:  # The result of a long run is printed even if the problem's own figures fail.
        say_fields(fields, details, as_json)
    if result.save_error:
        raise StgpError(result.save_error)
    return 130 if interrupted else 0
