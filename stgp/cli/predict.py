"""Apply a model to a table, and print the table as CSV with a `prediction` column."""

import argparse
import sys

from stgp.cli.output import say_json
from stgp.cli.own_code import declare_model, load_model
from stgp.terminal import note

NAME = "predict"


def declare(parser: argparse.ArgumentParser) -> None:
    declare_model(parser)
    parser.add_argument("table", help="CSV, TSV, Parquet or xlsx")


def execute(args: argparse.Namespace) -> int:
    from stgp.tables.reading import read_cells, write_csv

    model = load_model(args)
    frame, _ = read_cells(args.table)
    prediction = model.predict(args.table)
    values, notes = prediction.values, prediction.notes
    if "prediction" in frame:
        notes.append("The table's own column `prediction` is written as `old prediction`.")
    for line in notes:
        note(line)
    if args.json:
        say_json({"prediction": values, "notes": notes})
    else:
        write_csv(
            frame.rename(columns={"prediction": "old prediction"}).assign(
                **model.columns(prediction)
            ),
            sys.stdout,
        )
    return 0
