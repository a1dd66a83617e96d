"""Apply a model to a table, and print the table as CSV with a `prediction` column."""

import argparse
import sys

from stgp.cli.output import say_json
from stgp.cli.own_code import declare_model, load_model
from stgp.terminal import note

NAME = "predict"


def declare(parser: argparse.ArgumentParser) -> None:
    declare_model(parser)
    parser.add_argument("table", help="delimited or aligned text, Parquet or xlsx")
    parser.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook to read")


def execute(args: argparse.Namespace) -> int:
    model = load_model(args)
    from stgp.tables.files.csv_output import write_csv
    from stgp.tables.files.reading import read_cells, table_to_predict

    cells = read_cells(args.table, args.sheet)
    frame = table_to_predict(cells, model.used.values(), notes := list[str]())
    prediction = model.apply(frame)
    notes += prediction.notes
    if args.json:
        say_json(
            {
                "rows": frame.index.tolist(),
                "targets": model.targets,
                "prediction": prediction.values,
                "classes": model.classes,
                "probabilities": prediction.probabilities,
                "outside": prediction.outside,
                "notes": notes,
            }
        )
    else:
        write_csv(cells, model.columns(prediction), frame.index, sys.stdout, notes)
    for line in notes:
        note(line)
    return 0
