"""Show the front of a saved fit, and choose another of its formulas without searching again."""

import argparse

from stgp.cli.fit_output import CHOICES, declare_results, model_details, say_export
from stgp.cli.output import require_writable_output, say, say_json
from stgp.cli.own_code import declare_model, load_model
from stgp.terminal import note

NAME = "choose"


def declare(parser: argparse.ArgumentParser) -> None:
    declare_model(parser, has_choice=False)
    parser.add_argument("choose", nargs="*", metavar="SIZE", help=CHOICES)
    declare_results(parser, has_choice=False)


def execute(args: argparse.Namespace) -> int:
    from stgp.tables.fitting.text import chosen_text, front_text

    if args.out:
        require_writable_output(args.out, "model", args.force)
    model = load_model(args)
    if args.out:
        model.save(args.out)
    elif args.choose:
        note(f"{args.model} is unchanged; --out FILE writes a model with this choice.")
    if args.json:
        details = model_details(model, args.export)
        say_json({"program": "\n".join(model.formulas), "size": model.size, "details": details})
        return 0
    if model.front and not args.choose:
        say(f"{front_text(model, whole=True)}\n")
    say(chosen_text(model))
    say_export(model, args.export)
    return 0
