"""Find a formula for a column of a table."""

import argparse
from collections.abc import Sequence
from typing import Any, Literal

from stgp.cli.fit_output import choice_of, declare_results, pairs, report_fit
from stgp.cli.output import require_writable_output
from stgp.cli.own_code import OwnCode, declare_code
from stgp.cli.run import declare_flags, given_flags
from stgp.errors import StgpError, brief
from stgp.terminal import progress
from stgp.trees.primitive import AnyPrimitive

NAME = "fit"

_PASSED_THROUGH = (
    *("sheet", "task", "ignore", "keep", "weights", "hold_out", "search_rows"),
    *("decision", "pure_constants", "start", "warm_start", "force"),
)
"""The flags whose values are passed to `fit` unchanged."""


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help="CSV, TSV, Parquet or xlsx")
    declare_flags(parser, "seed", "seconds", "generations", "population", "max_size", "workers")

    add = parser.add_argument_group("the table").add_argument
    add("--target", action="append", required=True, metavar="NAME", help="a column to predict")
    add("--sheet", metavar="NAME", help="a workbook's sheet, if several have tables")
    add("--task", choices=["regression", "classification"])
    add("--ignore", action="append", metavar="NAME", help="a column not to use")
    add("--keep", action="append", metavar="NAME", help="use a column that looks like an ID")
    add("--weights", metavar="NAME", help="the column that says how much each row counts")
    add("--class-weight", action="append", metavar="X", help="`balanced`, or CLASS=WEIGHT")
    add("--decision", choices=["likeliest", "balanced"], help="which class to predict")
    add("--hold-out", type=float, metavar="X", help="the share of rows for the final figures; 0.2")
    add("--search-rows", type=int, metavar="N", help="the most rows to search on; 20,000")

    formulas = parser.add_argument_group("the formulas")
    add = formulas.add_argument
    add("--functions", metavar="A,B", help="of sqrt log exp sin cos tanh pow abs asin acos atan")
    add("--loss", metavar="NAME", help="squared, absolute, huber, relative, or one from --code")
    declare_code(formulas)
    add("--nesting", action="append", metavar="N", help="how deep functions nest; or OUTER:INNER=N")
    add("--unit", action="append", metavar="NAME=UNIT", help="a column's unit, such as v=m/s")
    add("--no-units", action="store_true", help="let formulas ignore the units in the headers")
    add("--pure-constants", action="store_true", help="with units, give no constant a unit")
    add("--start", action="append", metavar="FORMULA", help="start from one, such as 'a*x**2 + b'")
    add("--warm-start", metavar="MODEL", help="start from the front of a saved model or run")

    results = parser.add_argument_group("the results")
    declare_results(results)
    results.add_argument("--run", metavar="DIR", help="a new folder, for `resume` and `report`")


def execute(args: argparse.Namespace) -> int:
    if args.out:
        require_writable_output(args.out, "model", args.force, source=args.table)
    from stgp.tables import fit

    code = OwnCode.of(args)
    options: dict[str, Any] = {
        **{name: getattr(args, name) for name in _PASSED_THROUGH},
        "functions": _functions(args.functions, code),
        "loss": args.loss and (code.function(args.loss) or args.loss),
        "class_weight": args.class_weight and _class_weight(args.class_weight),
        "nesting": args.nesting and _nesting(args.nesting),
        "units": _units(args.unit, args.no_units),
        "choice": choice_of(args),
        "out": args.run,
    }
    given = {name: value for name, value in options.items() if value is not None}
    with progress() as update:
        found = fit(args.table, args.target, watch=update, **given, **given_flags(args))
    return report_fit(found, args, args.run)


def _functions(text: str | None, code: OwnCode) -> list[str | AnyPrimitive]:
    """The functions that `--functions` names; by default the stock ones and the user's own."""
    from stgp.tables.language import functions_named

    own = {primitive.name: primitive for primitive in code.primitives}
    if text is None:
        return list(({one.name: one for one in functions_named(None)} | own).values())
    return [own.get(name, name) for name in text.replace(",", " ").split()]


def _class_weight(texts: Sequence[str]) -> Literal["balanced"] | dict[str, float]:
    if list(texts) == ["balanced"]:
        return "balanced"
    weights = pairs(texts, "--class-weight", "`balanced` or CLASS=WEIGHT")
    try:
        return {label: float(weight) for label, weight in weights.items()}
    except ValueError:
        raise StgpError(f"--class-weight takes numbers, but was given {brief(texts)}.") from None


def _nesting(texts: Sequence[str]) -> int | dict[str, dict[str, int]]:
    if len(texts) == 1 and texts[0].isdecimal():
        return int(texts[0])
    form = "one number, or OUTER:INNER=N for each pair of functions"
    limits: dict[str, dict[str, int]] = {}
    for names, depth in pairs(texts, "--nesting", form).items():
        outer, _, inner = names.partition(":")
        if not (inner and depth.isdecimal()):
            raise StgpError(f"--nesting takes {form}, but was given {brief(f'{names}={depth}')}.")
        limits.setdefault(outer, {})[inner] = int(depth)
    return limits


def _units(texts: Sequence[str] | None, is_off: bool) -> dict[str, str] | Literal[False] | None:
    if texts and is_off:
        raise StgpError("Give either --unit or --no-units.")
    if is_off:
        return False
    return pairs(texts, "--unit", "NAME=UNIT") if texts else None
