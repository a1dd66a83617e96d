"""Reading and writing a model as a JSON document. docs/formats.md describes each format."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from stgp.errors import StgpError
from stgp.runs import read_fit_document
from stgp.storage import StrPath, as_json_value, read_document, write_document
from stgp.tables import language
from stgp.tables.features import Feature, primitive_set_for
from stgp.tables.front import FrontEntry
from stgp.tables.own_functions import StoredFunction, load_function, missing_function_error
from stgp.trees.expr import Tree
from stgp.trees.primitive import AnyPrimitive

if TYPE_CHECKING:
    from stgp.tables.model import Model

FORMAT = 2

_FUNCTIONS_OF_FORMAT_1 = ("sqrt", "log", "exp", "sin", "cos", "tanh")
"""Any other name in such a file is the user's, even if it is that of a stock function now."""

Fields: TypeAlias = dict[str, Any]


def write_model(model: Model, path: StrPath) -> None:
    write_document(path, "model", FORMAT, stored_model(model), sealed=True)


def stored_model(model: Model) -> dict[str, object]:
    """The content of a model's document, with its format."""
    models = [model, *(entry.model for entry in model.front)]
    functions = {function.name: function for one in models for function in one.functions}
    own = [function for function in functions.values() if function not in language.FUNCTIONS]
    content = {
        "format": FORMAT,
        "targets": model.targets,
        "classes": model.classes,
        "class_type": model.class_type,
        "features": list(map(attrs.asdict, model.features)),
        "programs": list(map(str, model.exprs)),
        "thresholds": model.thresholds,
        "formulas": model.formulas,
        "functions": sorted(functions),
        "own_functions": [attrs.asdict(StoredFunction.of(function)) for function in own],
        "ranges": model.ranges,
        "units": model.units,
        "front": list(map(_stored_entry, model.front)),
        "seed": model.seed,
        "checksum": model.checksum,
    }
    return {key: as_json_value(value) for key, value in content.items()}


def _stored_entry(entry: FrontEntry) -> dict[str, object]:
    fields = attrs.asdict(entry, recurse=False, filter=attrs.filters.exclude("model"))
    # Pairs keep the figures in order, where a mapping's keys would be sorted.
    figures = {name: list(fields[name].items()) for name in ("training", "held_out")}
    return fields | figures | {"output": entry.output, "program": str(entry.model.exprs[0])}


def read_model(
    path: StrPath, functions: Sequence[AnyPrimitive], trust: bool
) -> tuple[Fields, list[tuple[str, Tree, Fields]]]:
    """Read a model's file, or a fit's folder. The arguments are those of `Model.load`.

    Returns:
        The model's fields except `front`; and for each entry of the front, its output, its formula
        and its other fields.
    """
    if not Path(path).is_dir():
        stored = read_document(path, "model", FORMAT, sealed=True)
    elif (stored := read_fit_document(path)["model"]) is None:
        raise StgpError(f"The fit in {path} has not chosen a formula yet; resume it.")
    stored = _migrated(stored)
    features = tuple(
        Feature(**fields | {"seen": tuple(fields["seen"])}) for fields in stored["features"]
    )
    primitives = primitive_set_for(features, _functions(stored, functions, trust, str(path)))
    fields = {
        "targets": tuple(stored["targets"]),
        "classes": tuple(stored["classes"]),
        "class_type": stored.get("class_type", "str"),
        "features": features,
        "exprs": tuple(map(primitives.parse, stored["programs"])),
        "thresholds": tuple(stored["thresholds"]),
        "ranges": {column: tuple(ends) for column, ends in stored["ranges"].items()},
        **{key: stored[key] for key in ("units", "seed", "checksum")},
    }
    return fields, [
        (entry["output"], primitives.parse(entry["program"]), _entry_fields(entry))
        for entry in stored["front"]
    ]


def _entry_fields(entry: Mapping[str, Any]) -> Fields:
    return {
        "loss": entry["loss"],
        "validated": _number(entry["validated"]),
        "standard_error": _number(entry["standard_error"]),
        "is_default": entry["is_default"],
        "training": {name: _number(value) for name, value in entry["training"]},
        "held_out": {name: _number(value) for name, value in entry["held_out"]},
    }


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """A document in the present format. Format 1 had one target, and no ranges, front or source."""
    if stored["format"] > 1:
        return stored
    unknown: dict[str, Any] = {
        "thresholds": [],
        "ranges": {},
        "units": {},
        "front": [],
        "seed": None,
        "checksum": None,
    }
    own = [name for name in stored["functions"] if name not in _FUNCTIONS_OF_FORMAT_1]
    stand_ins = [{"name": name} for name in own]
    return stored | unknown | {"targets": [stored["target"]], "own_functions": stand_ins}


def _functions(
    stored: Mapping[str, Any], given: Sequence[AnyPrimitive], trust: bool, where: str
) -> list[AnyPrimitive]:
    """The primitives that a stored model's formulas call."""
    by_name = {function.name: function for function in given}
    known = {function.name: function for function in language.FUNCTIONS}
    if stored["format"] == 1:
        # That format does not say whether a function of the user's had a stock one's name.
        known |= by_name
    for own in stored["own_functions"]:
        if "source" in own:
            known[own["name"]] = load_function(StoredFunction(**own), by_name, trust, where)
        elif own["name"] not in by_name:
            raise missing_function_error(own["name"], where, has_source=False)
    return [known[name] for name in stored["functions"]]


def _number(stored: float | None) -> float:
    """A stored figure. JSON has no NaN or infinity, so those are stored as null."""
    return math.nan if stored is None else stored
