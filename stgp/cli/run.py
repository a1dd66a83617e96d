"""Evolve a program for a problem."""

import argparse
from typing import Any

from stgp.cli.output import note, say_fields, scored
from stgp.cli.problems import declare_problem, prepared
from stgp.cli.progress import describe, progress
from stgp.errors import EvaluationError
from stgp.search.evolve import finish
from stgp.search.generation import Record
from stgp.search.result import Result
from stgp.search.search import Search
from stgp.search.settings import Settings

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
    "interpreter": (str, "auto, native or python"),
    "workers": (int, "how many cores to use"),
}


def declare(parser: argparse.ArgumentParser) -> None:
    declare_problem(parser)
    declare_flags(parser, *FLAGS)


def declare_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        kind, description = FLAGS[name]
        metavar = {int: "N", float: "X", str: "NAME"}[kind]
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=description
        )


def given_flags(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in FLAGS if (value := getattr(args, name, None)) is not None}


def execute(args: argparse.Namespace) -> int:
    problem, settings = prepared(args, **given_flags(args))
    return report(watched(Search(problem, Settings.of(settings))), args.json)


def watched(search: Search[..., Any]) -> Result[..., Any]:
    judge = search.judge
    note(f"seed {search.settings.seed}; interpreter {judge.interpreter} ({judge.reason})")
    try:
        with progress() as update:
            return finish(
                search, lambda g: update(_share(g.record, search.settings), describe(g.record))
            )
    except EvaluationError as error:
        if isinstance(error.result, Result):
            note(f"The best program before the error: {error.result.best.expr}")
        raise


def _share(record: Record, settings: Settings) -> float | None:
    budgets = (
        (record.generation, settings.last_generation),
        (record.evaluations, settings.evaluations),
        (record.seconds, settings.seconds),
    )
    return max((used / limit for used, limit in budgets if limit), default=None)


def search_fields(result: Result[..., Any]) -> dict[str, object]:
    return {
        **scored(result.best.expr, result.best.score),
        **({} if result.problem.target is None else {"target_met": result.solved}),
        "generation": result.best.generation,
        "evaluations": result.evaluations,
        "seconds": round(result.seconds, 3),
        "stopped": result.stopped,
        "seed": result.seed,
        "interpreter": result.interpreter,
    }


def report(result: Result[..., Any], as_json: bool) -> int:
    interrupted = result.stopped == "interrupted"
    fields, details = search_fields(result), {}
    try:
        details = {} if interrupted else dict(result.details)
    finally:  # The result of a long run is printed even if the problem's own figures fail.
        say_fields({**fields, "details": details}, as_json)
    return 130 if interrupted else 0
