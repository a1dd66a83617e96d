"""Run many seeds over a grid of settings, and give their statistics."""

import argparse
from typing import Any

from stgp.cli.output import say
from stgp.cli.problems import (
    assignments,
    command_of,
    declare_problem,
    find,
    parse_value,
    set_values,
)
from stgp.cli.run import (
    FLAGS,
    cluster_settings,
    declare_flags,
    declare_out,
    declare_scheduler,
    given_flags,
)
from stgp.terminal import note

NAME = "experiment"


def declare(parser: argparse.ArgumentParser) -> None:
    declare_problem(parser)
    parser.add_argument(
        "--seeds", type=int, default=30, metavar="N", help="runs for each setting (30)"
    )
    parser.add_argument(
        "--grid", action="append", default=[], metavar="KEY=A,B", help="values to compare"
    )
    declare_flags(parser, *(name for name in FLAGS if name != "seed"))
    declare_out(parser)
    declare_scheduler(parser)


def execute(args: argparse.Namespace) -> int:
    command = {
        **command_of(args),
        "seeds": args.seeds,
        "grid": args.grid,
        "flags": given_flags(args),
    }
    return run_and_print(command, args, {"out": args.out, "force": args.force}, resume=False)


def run_and_print(
    command: dict[str, Any], args: argparse.Namespace, overrides: dict[str, Any], resume: bool
) -> int:
    """Run or resume the experiment that a stored `command` describes, and print its results."""
    from stgp.experiments.running import run_experiment

    definition = find(command["problem"])
    grid = {
        name: [parse_value(definition, name, text.strip()) for text in texts.split(",")]
        for name, texts in assignments(command["grid"], "--grid").items()
    }
    given = set_values(definition, command)
    with cluster_settings(args) as executor:
        given |= {**command["flags"], **overrides, **executor}
        results = run_experiment(
            definition, command["seeds"], grid, command["preset"], given, resume, command
        )
    if results.interrupted:
        note("Interrupted: these figures are of the runs that had ended, and short ones end first.")
    if args.json:
        print(results.to_json())
    else:
        say(str(results))
    return 130 if results.interrupted else 0
