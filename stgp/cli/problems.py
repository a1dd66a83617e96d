"""Finding a problem by its name or its file, and reading its options from text."""

import argparse
import enum
import importlib.metadata
import importlib.util
import sys
import traceback
import typing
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

GROUP = "stgp.problems"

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
_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}


def declare_problem(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", help="a name from `stgp list`, or a Python file with `problem`")
    parser.add_argument("--preset", help="a named set of options and settings")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="an option, or a setting"
    )


def installed() -> dict[str, importlib.metadata.EntryPoint]:
    return {point.name: point for point in sorted(importlib.metadata.entry_points(group=GROUP))}


def find(name: str) -> ProblemDefinition:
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
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise StgpError(f"{flag} takes KEY=VALUE, but was given {brief(text)}.")
        found[name.strip().replace("-", "_")] = value
    return found


def read_values(definition: ProblemDefinition, texts: Mapping[str, str]) -> dict[str, Any]:
    return {name: read_value(definition, name, text) for name, text in texts.items()}


def read_value(definition: ProblemDefinition, name: str, text: str) -> object:
    """The value of an option or a setting, by its declared type."""
    if name in definition.options:
        return _typed(name, text, definition.options[name].type)
    if name in _OPERATORS:
        if text.lower() not in _OPERATORS[name]:
            raise StgpError(
                f"There is no {name} {brief(text)}. {suggestion(text, _OPERATORS[name])}"
            )
        return _OPERATORS[name][text.lower()]()
    fields = Settings.__annotations__
    if name not in fields:
        raise definition.unknown(name)
    kind = fields[name].removesuffix(" | None")
    if kind == "int | tuple[int, ...]":
        limits = tuple(_typed(name, part, read_type(int, name)) for part in text.split(","))
        return limits if len(limits) > 1 else limits[0]
    scalars = {"int": int | None, "float": float | None, "bool": bool | None}
    return _typed(name, text, read_type(scalars[kind], name)) if kind in scalars else text


def _typed(name: str, text: str, type_: Type) -> object:
    words = {_word(value): value for part in members(type_) for value in finite_values(part) or ()}
    wanted = [cls for part in members(type_) if not finite_values(part) for cls in classes(part)]
    if text in words and (str not in wanted or words[text] is not None):
        return words[text]
    for cls in int, float, str, Path:
        if cls in wanted:
            try:
                return cls(text)
            except ValueError:
                continue
    spelt = {word.lower(): value for word, value in words.items()}
    spelt |= {word: value for word, value in _WORDS.items() if _word(value) in words}
    if text.lower() not in spelt:
        raise StgpError(f"{name} must be {type_}, but it is {brief(text)}.")
    return spelt[text.lower()]


def _word(value: object) -> str:
    return value.name if isinstance(value, enum.Enum) else str(value)


def command_of(args: argparse.Namespace) -> dict[str, Any]:
    """What `stgp resume` needs in order to build the problem again."""
    place = args.problem if args.problem in installed() else str(Path(args.problem).absolute())
    return {"name": Path(place).name, "problem": place, "preset": args.preset, "set": args.set}


def prepared(args: argparse.Namespace, **flags: object) -> tuple[Problem[..., Any], typing.Any]:
    """The problem and the settings that a command line asks for."""
    definition = find(args.problem)
    problem, settings = definition.prepare(
        args.preset, **read_values(definition, assignments(args.set, "--set"))
    )
    return problem, overridden(settings, flags)
