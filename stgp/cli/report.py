"""Write the HTML page of a run."""

import argparse
from pathlib import Path

from stgp.cli.output import require_writable_output, say, say_json
from stgp.errors import StgpError
from stgp.storage import write_text

NAME = "report"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", help="what --out named")
    parser.add_argument("--out", metavar="FILE", help="instead of report.html in the folder")
    parser.add_argument("--force", action="store_true", help="replace an earlier page")


def execute(args: argparse.Namespace) -> int:
    from stgp.engine.folder.checkpointer import PAGE
    from stgp.experiments.folder import is_experiment
    from stgp.report.page import page

    if is_experiment(args.folder):
        raise StgpError(f"{args.folder} is an experiment; its table and charts are in it already.")
    text = page(args.folder)
    path = args.out or str(Path(args.folder) / PAGE)
    require_writable_output(path, "page", args.force or not args.out)
    write_text(path, text)
    if args.json:
        say_json({"page": path})
    else:
        say(str(path))
    return 0
