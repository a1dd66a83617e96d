"""List the installed problems, with their options and presets."""

import argparse

from stgp.cli.output import say, say_json
from stgp.cli.problems import find, installed
from stgp.engine.definition import ProblemDefinition
from stgp.errors import StgpError
from stgp.terminal import note
from stgp.trees.signature import MISSING

NAME = "list"


def declare(parser: argparse.ArgumentParser) -> None:
    """It has no arguments of its own."""


def execute(args: argparse.Namespace) -> int:
    definitions = {}
    for name in installed():
        try:
            definitions[name] = find(name)
        except StgpError as error:  # One broken package should not hide the others.
            note(f"warning: {error}")
    if args.json:
        say_json({"problems": {name: _fields(found) for name, found in definitions.items()}})
        return 0
    for name, definition in definitions.items():
        say(f"{name}: {definition.summary}")
        for key, option in definition.options.items():
            default = "" if option.default is MISSING else f" = {option.default!r}"
            say(f"    --set {key}: {option.type}{default}")
        for preset in definition.presets:
            say(f"    --preset {preset}")
    return 0


def _fields(definition: ProblemDefinition) -> dict[str, object]:
    options = {
        name: {
            "type": str(option.type),
            "default": None if option.default is MISSING else option.default,
        }
        for name, option in definition.options.items()
    }
    return {"summary": definition.summary, "options": options, "presets": list(definition.presets)}
