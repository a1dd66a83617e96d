"""Apply a model to a table, and print the table as CSV with a `prediction` column."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING, Any

import attrs

from stgp.cli.output import say_json
from stgp.cli.own_code import declare_model, load_model
from stgp.terminal import note

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from stgp.tables import Model, Prediction

NAME = "predict"


def declare(parser: argparse.ArgumentParser) -> None:
    declare_model(parser)
    parser.add_argument("table", help="delimited or aligned text, Parquet or xlsx")
    parser.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook to read")


def execute(args: argparse.Namespace) -> int:
    model = load_model(args)
    from stgp.tables.files.csv_output import write_csv
    from stgp.tables.files.reading import read_raw_table, table_to_predict

    cells = read_raw_table(args.table, args.sheet)
    frame = table_to_predict(cells, model.used.values(), notes := list[str]())
    prediction = attrs.evolve(model, class_type="str").apply(frame)  # Classes print by name.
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
        write_csv(cells, _added_columns(model, prediction), frame.index, sys.stdout, notes)
    for line in notes:
        note(line)
    return 0


def _added_columns(model: Model, prediction: Prediction) -> dict[str, NDArray[Any]]:
    """The columns that are written after the table's own, by name."""
    columns: dict[str, NDArray[Any]] = {"prediction": prediction.values}
    if len(model.targets) > 1:
        names = (f"prediction {target}" for target in model.targets)
        columns = dict(zip(names, prediction.scores, strict=True))
    if prediction.probabilities is not None:
        names = (f"probability {label}" for label in model.classes)
        columns.update(zip(names, prediction.probabilities.T, strict=True))
    if prediction.outside.any():
        columns["outside range"] = prediction.outside
    return columns
