"""What `fit`, `resume` and `choose` share: the flags that choose a formula, and its output."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

from stgp.cli.output import say, say_json
from stgp.errors import StgpError, brief
from stgp.terminal import note

if TYPE_CHECKING:
    from stgp.tables import Fit, Model
    from stgp.tables.front import Choice, Rule

_NAMED_RULES: dict[str, Rule] = {"accurate": "accurate", "default": "default"}
CHOICES = "a size from the front, `accurate` or `default`; NAME=SIZE for one target or class"


def declare_choice(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--choose", action="append", metavar="SIZE", help=CHOICES)


def declare_results(parser: argparse._ActionsContainer, has_choice: bool = True) -> None:
    if has_choice:
        declare_choice(parser)
    parser.add_argument(
        "--export", choices=["python", "sympy", "latex"], help="a form to print too"
    )
    parser.add_argument("--out", metavar="FILE", help="where to write the model")
    parser.add_argument("--force", action="store_true", help="replace what stgp wrote before")


def pairs(texts: Iterable[str], flag: str, form: str) -> dict[str, str]:
    """Parse each `NAME=VALUE` that a flag was given. A column's name may itself contain `=`."""
    parts = [text.rpartition("=") for text in texts]
    if wrong := ["".join(part) for part in parts if not all(part)]:
        raise StgpError(f"{flag} takes {form}, but was given {brief(wrong[0])}.")
    return {name.strip(): value.strip() for name, _, value in parts}


def choice_of(args: argparse.Namespace) -> Choice | None:
    """The `Choice` that `--choose` gives, if it was used."""

    def rule(text: str) -> Rule:
        if text in _NAMED_RULES:
            return _NAMED_RULES[text]
        if not text.isdecimal():
            raise StgpError(f"Choose {CHOICES}; not {brief(text)}.")
        return int(text)

    if not args.choose:
        return None
    if len(args.choose) == 1 and "=" not in args.choose[0]:
        return rule(args.choose[0])
    named = pairs(args.choose, "A choice among several", "NAME=SIZE")
    return {name: rule(text) for name, text in named.items()}


def report_fit(found: Fit, args: argparse.Namespace, folder: str | None) -> int:
    """Save and print the result of a fit, and give the command's exit status."""
    for line in found.notes:
        note(line)
    if found.interrupted:
        advice = f" `stgp resume {folder}` continues it." if folder else ""
        note(f"The search was interrupted.{advice}")
    try:
        if args.out:
            found.model.save(args.out)
    finally:  # The formula is shown even if it could not be written.
        if args.json:
            say_json(_fit_fields(found, args.export))
        else:
            say(str(found))
            say(f"seed {found.seed}, {found.evaluations:,} evaluations, {found.seconds:.1f} s")
            say_export(found.model, args.export)
    return 130 if found.interrupted else 0


def say_export(model: Model, form: str | None) -> None:
    if form:
        say(f"\n{_exported(model, form)}")


def model_details(model: Model, form: str | None) -> dict[str, object]:
    """A model's details for `--json`, with its export in `form` if one is asked for."""
    key = "class" if model.classes else "target"
    measure = "accuracy" if model.classes else "r2"
    front = [
        {
            key: entry.output,
            "size": entry.size,
            measure: entry.training[measure],
            "loss": entry.loss,
            "validated": entry.validated,
            "standard_error": entry.standard_error,
            "training": entry.training,
            "held_out": entry.held_out,
            "formula": entry.formula,
            "chosen": model.is_chosen(entry),
        }
        for entry in model.front
    ]
    return {
        "task": "classification" if model.classes else "regression",
        "targets": model.targets,
        "classes": model.classes,
        "ranges": model.ranges,
        "front": front,
        **({form: _exported(model, form)} if form else {}),
    }


def _fit_fields(found: Fit, form: str | None) -> dict[str, object]:
    model, figures = found.model, found.held_out or found.training
    details = {"held_out": found.held_out, "training": found.training, "notes": found.notes}
    return {
        "program": "\n".join(model.formulas),
        "score": figures["accuracy" if model.classes else "r2"],
        "size": model.size,
        "generation": found.generation,
        "evaluations": found.evaluations,
        "seconds": round(found.seconds, 3),
        "seed": found.seed,
        "interpreter": "columns",
        "details": model_details(model, form) | details,
    }


def _exported(model: Model, form: str) -> str:
    writers = {"python": model.to_python, "sympy": model.to_sympy_source, "latex": model.to_latex}
    return writers[form]()
