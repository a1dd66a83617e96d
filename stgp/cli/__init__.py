"""The `stgp` command.

Each subcommand is a module in `_COMMANDS`. Its docstring is its help, and it has a `NAME`, a
`declare(parser)` that adds its arguments, and an `execute(args)` that returns the exit status.
"""

import argparse
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import NoReturn

from stgp.cli import (
    check,
    choose,
    evaluate,
    experiment,
    fit,
    listing,
    predict,
    report,
    resume,
    run,
    synth,
)
from stgp.errors import EvaluationError, StgpError
from stgp.terminal import note

_COMMANDS = (listing, run, evaluate, check, experiment, resume, report, synth, fit, choose, predict)


class _Parser(argparse.ArgumentParser):
    """Reports a bad argument as any other bad input, without argparse's usage text."""

    def error(self, message: str) -> NoReturn:
        raise StgpError(f"{message}. See `{self.prog} --help`.")


def _configure_output() -> None:
    """Write UTF-8 to a file or pipe, where Windows uses a code page without most letters."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's.

    Returns:
        The exit status: 0 for success, 1 for a bug in a problem's code, 2 for bad input, 130 after
        Ctrl-C, and 141 if the output was closed.
    """
    _configure_output()
    parser = _Parser(prog="stgp", description="Strongly typed genetic programming.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in _COMMANDS:
        command = commands.add_parser(module.NAME, help=module.__doc__, description=module.__doc__)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.set_defaults(execute=module.execute)
        module.declare(command)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            args = parser.parse_args(argv)
            status: int = args.execute(args)
        sys.stdout.flush()
    except EvaluationError as error:
        frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
        where = f"\n  raised at: {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        note(f"stgp: {error}{where}")
        return 1
    except StgpError as error:
        note(f"stgp: {error}")
        return 2
    except KeyboardInterrupt:
        note("stgp: stopped before there was a result.")
        return 130
    except BrokenPipeError:  # Whatever read the output has stopped, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
