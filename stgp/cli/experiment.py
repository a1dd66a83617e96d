"""Run many seeds over a grid of settings, and give their statistics."""

import argparse
from typing import Any

from stgp.cli.output import say
from stgp.cli.problems import (
    assignments,
    command_of,
    declare_problem,
    find,
    read_value,
    read_values,
)
from stgp.cli.run import FLAGS, declare_flags, declare_out, given_flags, on_scheduler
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


def execute(args: argparse.Namespace) -> int:
    command = {
        **command_of(args),
        "seeds": args.seeds,
        "grid": args.grid,
        "flags": given_flags(args),
    }
    return conducted(command, args, {"out": args.out, "force": args.force}, resume=False)


def conducted(
    command: dict[str, Any], args: argparse.Namespace, extra: dict[str, Any], resume: bool
) -> int:
    from stgp.experiments.running import conduct

    definition = find(command["problem"])
    grid = {
        name: [read_value(definition, name, text.strip()) for text in texts.split(",")]
        for name, texts in assignments(command["grid"], "--grid").items()
    }
    given = read_values(definition, assignments(command["set"], "--set"))
    with on_scheduler(args) as executor:
        given |= {**command["flags"], **extra, **executor}
        results = conduct(
            definition, command["seeds"], grid, command["preset"], given, resume, command
        )
    if results.interrupted:
        note("Interrupted: these figures are of the runs that had ended, and short ones end first.")
    if args.json:
        print(results.to_json())
    else:
        say(str(results))
    return 130 if results.interrupted else 0
