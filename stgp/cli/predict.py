"""Apply a model to a table, and print the table as CSV with a `prediction` column."""

import argparse
import sys

from stgp.cli.output import say_json
from stgp.terminal import note

NAME = "predict"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="what `stgp fit --out` wrote")
    parser.add_argument("table", help="CSV, TSV, Parquet or xlsx")


def execute(args: argparse.Namespace) -> int:
    from stgp.tables import Model
    from stgp.tables.reading import read_cells, write_csv

    model = Model.load(args.model)
    frame, separator = read_cells(args.table)
    values, notes, _ = model.apply(frame, separator)
    if "prediction" in frame:
        notes.append("The table's own column `prediction` is written as `old prediction`.")
    for line in notes:
        note(line)
    if args.json:
        say_json({"prediction": values, "notes": notes})
    else:
        write_csv(
            frame.rename(columns={"prediction": "old prediction"}).assign(prediction=values),
            sys.stdout,
        )
    return 0
