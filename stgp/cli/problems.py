"""Finding a problem by its name or its file, and reading its options from text."""

import argparse
import enum
import importlib.metadata
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from stgp import operators
from stgp.engine.definition import ProblemDefinition
from stgp.engine.settings import Settings, overridden
from stgp.errors import StgpError, brief, suggestion
from stgp.evaluation.problem import Problem
from stgp.types.reading import read_type
from stgp.types.terms import Type, finite_values, members
from stgp.types.values import classes

_ENTRY_POINT_GROUP = "stgp.problems"

_OPERATORS: dict[str, dict[str, Callable[[], object]]] = {
    "generation": {
        "ramped": operators.RampedHalfAndHalf,
        "full": operators.Full,
        "grow": operators.Grow,
        "grow-and-prune": operators.GrowAndPrune,
    },
    "selection": {
        "automatic": operators.Automatic,
        "tournament": operators.Tournament,
        "roulette": operators.Roulette,
        "lexicase": operators.Lexicase,
        "epsilon-lexicase": operators.EpsilonLexicase,
        "nsga2": operators.Nsga2,
    },
    "breeding": {"exclusive": operators.Exclusive, "pipeline": operators.Pipeline},
    "crossover": {
        "two-children": operators.SubtreeCrossover,
        "one-child": lambda: operators.SubtreeCrossover(children=1),
    },
    "mutation": {
        "subtree": operators.SubtreeMutation,
        "point": operators.PointMutation,
        "constant": operators.ConstantMutation,
        "shrink": operators.ShrinkMutation,
        "hoist": operators.HoistMutation,
        "insert": operators.InsertMutation,
        "headless-chicken": operators.HeadlessChicken,
    },
}
"""For each setting that is an operator, what `--set` accepts: a name, and how to make that."""
_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
"""Spellings that are accepted, in any case, for a type that has their value."""


def declare_problem(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", help="a name from `stgp list`, or a Python file with `problem`")
    parser.add_argument("--preset", help="a named set of options and settings")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="an option, or a setting"
    )


def installed() -> dict[str, importlib.metadata.EntryPoint]:
    return {
        point.name: point
        for point in sorted(importlib.metadata.entry_points(group=_ENTRY_POINT_GROUP))
    }


def find(name: str) -> ProblemDefinition:
    """The definition of an installed problem, or the `problem` of a Python file."""
    known = installed()
    if name in known:
        found = _loaded(name, known[name].load)
    elif name.endswith(".py") or Path(name).is_file():
        found = names_in_file(name).get("problem")
    else:
        raise StgpError(f"There is no problem {brief(name)}. {suggestion(name, known)}")
    if isinstance(found, Problem):
        return ProblemDefinition.of(found)
    if not isinstance(found, ProblemDefinition):
        raise StgpError(f"{name} must set `problem` to a Problem or a ProblemDefinition.")
    return found


def names_in_file(path: str) -> dict[str, object]:
    """Run a Python file of the user's, and give what it defines."""
    return vars(_loaded(path, lambda: _from_file(Path(path))))


def _loaded(name: str, load: Callable[[], object]) -> object:
    """Call `load`, and report what it raises in one line that says where in the file that was."""
    try:
        return load()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename) == Path(name).absolute()]
        where = f"{name}, line {lines[-1]}" if lines else name
        kind = "" if isinstance(error, StgpError) else f"{type(error).__name__}: "
        raise StgpError(f"{where}: {kind}{error}") from None


def _from_file(path: Path) -> object:
    spec = importlib.util.spec_from_file_location("__problem__", path.absolute())
    if not path.is_file() or spec is None or spec.loader is None:
        raise StgpError("There is no such Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.absolute().parent))  # As when the file is run as a script.
    spec.loader.exec_module(module)
    return module


def assignments(texts: Iterable[str], flag: str) -> dict[str, str]:
    """The keys and values of a flag's `KEY=VALUE` arguments. A key may use `-` for `_`."""
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise StgpError(f"{flag} takes KEY=VALUE, but was given {brief(text)}.")
        found[name.strip().replace("-", "_")] = value
    return found


def set_values(definition: ProblemDefinition, command: Mapping[str, Any]) -> dict[str, Any]:
    """The options and settings that a command gave with --set."""
    texts = assignments(command["set"], "--set")
    return {name: parse_value(definition, name, text) for name, text in texts.items()}


def parse_value(definition: ProblemDefinition, name: str, text: str) -> object:
    """The value of an option or a setting, by its declared type."""
    if name in definition.options:
        return _parsed_as(name, text, definition.options[name].type)
    if name in _OPERATORS:
        if text.lower() not in _OPERATORS[name]:
            raise StgpError(
                f"There is no {name} {brief(text)}. {suggestion(text, _OPERATORS[name])}"
            )
        return _OPERATORS[name][text.lower()]()
    fields = Settings.__annotations__
    if name not in fields:
        raise definition.unknown(name)
    kind = fields[name].removesuffix(" | None")  # The annotations are strings.
    if kind == "int | tuple[int, ...]":  # One limit, or one for each tree.
        limits = tuple(_parsed_as(name, part, read_type(int, name)) for part in text.split(","))
        return limits if len(limits) > 1 else limits[0]
    scalars = {"int": int | None, "float": float | None, "bool": bool | None}
    return _parsed_as(name, text, read_type(scalars[kind], name)) if kind in scalars else text


def _parsed_as(name: str, text: str, type_: Type) -> object:
    """The value of a type that some text stands for.

    In order of preference: a literal, boolean or enum member as spelt; a number, string or path;
    one of the former in another case, or one of `_WORDS`.
    """
    words = {
        _spelling(value): value for part in members(type_) for value in finite_values(part) or ()
    }
    wanted = [cls for part in members(type_) if not finite_values(part) for cls in classes(part)]
    # Where a string is allowed, the text `None` is that string.
    if text in words and (str not in wanted or words[text] is not None):
        return words[text]
    for cls in int, float, str, Path:
        if cls in wanted:
            try:
                return cls(text)
            except ValueError:
                continue
    lenient = {word.lower(): value for word, value in words.items()}
    lenient |= {word: value for word, value in _WORDS.items() if _spelling(value) in words}
    if text.lower() not in lenient:
        raise StgpError(f"{name} must be {type_}, but it is {brief(text)}.")
    return lenient[text.lower()]


def _spelling(value: object) -> str:
    return value.name if isinstance(value, enum.Enum) else str(value)


def command_of(args: argparse.Namespace) -> dict[str, Any]:
    """What `stgp resume` needs in order to build the problem again."""
    source = args.problem if args.problem in installed() else str(Path(args.problem).absolute())
    return {"name": Path(source).name, "problem": source, "preset": args.preset, "set": args.set}


def prepared(command: Mapping[str, Any], **flags: object) -> tuple[Problem[..., Any], Any]:
    """The problem and the settings that a command asks for.

    Args:
        command: Its "problem", "preset" and "set": from `vars(args)`, or from `command_of`.
        **flags: Settings that override those.
    """
    definition = find(command["problem"])
    problem, settings = definition.prepare(command["preset"], **set_values(definition, command))
    return problem, overridden(settings, flags)
