"""Find a formula for one column of a table."""

import argparse

from stgp.cli.output import require_new, say, say_json
from stgp.cli.run import declare_flags, given_flags
from stgp.terminal import note, progress
from stgp.words import table_text, value_text

NAME = "fit"

_LONGEST_SHOWN = 110


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help="CSV, TSV, Parquet or xlsx")
    parser.add_argument("--target", required=True, metavar="NAME", help="the column to predict")
    parser.add_argument("--task", choices=["regression", "classification"])
    parser.add_argument("--functions", metavar="A,B", help="of sqrt, log, exp, sin, cos and tanh")
    parser.add_argument(
        "--keep", action="append", default=[], metavar="NAME", help="a column that is no identifier"
    )
    parser.add_argument("--export", choices=["python", "sympy", "latex"], help="print it so too")
    parser.add_argument("--out", metavar="FILE", help="where to write the model")
    parser.add_argument("--run", metavar="DIR", help="a new folder for `stgp report`")
    parser.add_argument("--force", action="store_true", help="replace an earlier model or run")
    declare_flags(parser, "seed", "seconds", "generations", "population", "max_size", "workers")


def execute(args: argparse.Namespace) -> int:
    if args.out:
        require_new(args.out, "model", args.force, source=args.table)
    from stgp.tables import fit

    functions = None if args.functions is None else args.functions.replace(",", " ").split()
    with progress() as update:
        given = {"task": args.task, "functions": functions, "out": args.run, "force": args.force}
        found = fit(
            args.table, args.target, keep=args.keep, watch=update, **given, **given_flags(args)
        )
    for line in found.notes:
        note(line)
    model, measure = found.model, next(iter(found.training))
    try:
        if args.out:
            model.save(args.out)
    finally:  # The formula is shown even if it could not be written.
        front = [
            {
                "size": one.size,
                measure: figure,
                "formula": one.formulas[0],
                "chosen": one.exprs[0] in model.exprs,
            }
            | ({"class": one.classes[1]} if one.classes else {})
            for one, figure in found.front
        ]
        if args.json:
            figures = found.held_out or found.training
            say_json(
                {
                    "program": "\n".join(model.formulas),
                    "score": figures[measure],
                    "size": model.size,
                    "generation": found.generation,
                    "evaluations": found.evaluations,
                    "seconds": round(found.seconds, 3),
                    "seed": found.seed,
                    "interpreter": "columns",
                    "details": {
                        "task": "classification" if model.classes else "regression",
                        "classes": model.classes,
                        "held_out": found.held_out,
                        "training": found.training,
                        "front": front,
                        "notes": found.notes,
                        **({args.export: _exported(model, args.export)} if args.export else {}),
                    },
                }
            )
        else:
            rows = [
                [
                    "*" * bool(row["chosen"]),
                    row.get("class", ""),
                    row["size"],
                    f"{row[measure]:z.5f}",
                    _short(str(row["formula"])),
                ]
                for row in front
            ]
            say(table_text([["", "", "size", f"training {measure}", "formula"], *rows]))
            say(f"\n{model}\n")
            for name, figures in ("training", found.training), ("held out", found.held_out):
                listed = ", ".join(f"{key} {value_text(value)}" for key, value in figures.items())
                say(f"{name}: {listed or 'too few rows'}")
            say(f"seed {found.seed}, {found.evaluations:,} evaluations, {found.seconds:.1f} s")
            if args.export:
                say(f"\n{_exported(model, args.export)}")
    return 130 if found.interrupted else 0


def _exported(model: object, form: str) -> str:
    return str(getattr(model, "to_sympy_source" if form == "sympy" else f"to_{form}")())


def _short(formula: str) -> str:
    return formula if len(formula) <= _LONGEST_SHOWN else f"{formula[: _LONGEST_SHOWN - 4]} ..."
