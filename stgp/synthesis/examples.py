"""Reading examples, and inferring the signature that they have."""

from __future__ import annotations

import collections
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from stgp.errors import StgpError, brief
from stgp.storage import StrPath
from stgp.types.terms import FLOAT, INT, Instance, Type
from stgp.types.values import INT_MAX

MAX_NESTING = 4
MAX_KEYS = 32
MAX_BYTES = 256 << 20

_MAX_QUOTED = 12
_OUTPUT = re.compile(r"output(\d*)", re.IGNORECASE)
_VALUE_START = re.compile(r"[^\s,\ufeff]")
"""Between objects there may be commas, and the byte-order marks of files that were joined."""
_EMPTY = Instance(list)
"""The type of an empty list, whose item type is not known yet."""


@attrs.frozen
class Column:
    """The values of one key in every example, and their type."""

    name: str
    type: Type
    values: tuple[Any, ...]


@attrs.frozen
class ExampleTable:
    """Examples by column. `locations` names each example for messages, as in `line 3`."""

    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]
    locations: tuple[str, ...]


def read_examples(source: StrPath | Iterable[Mapping[str, object]]) -> ExampleTable:
    """Read mappings, or a file of JSON objects that are in an array or one after another.

    Raises `StgpError` if the examples are malformed, mix types, or contradict one another.
    """
    if not isinstance(source, str | os.PathLike):
        return _examples(_numbered(source))
    try:
        text = _text_of(Path(source))
        return _examples(_array(text) if text.lstrip().startswith("[") else dict(_objects(text)))
    except StgpError as error:
        raise StgpError(f"{source}: {error}") from None


def _numbered(records: Iterable[object]) -> dict[str, object]:
    return {f"example {number}": record for number, record in enumerate(records, 1)}


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise StgpError(f"The file is over the limit of {MAX_BYTES >> 20} MB.")
        data = path.read_bytes()
        return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise StgpError(f"{error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise StgpError(
            f"line {line} is not UTF-8, as JSON must be. Save the file as UTF-8."
        ) from None


def _array(text: str) -> dict[str, object]:
    try:
        return _numbered(json.loads(text.rstrip(), object_pairs_hook=_unique))
    except (ValueError, RecursionError) as error:
        raise StgpError(f"The file is not one whole JSON array: {_reason(error)}.") from None


def _objects(text: str) -> Iterator[tuple[str, object]]:
    """Each JSON value in a text, with its location. Usually each has a line to itself."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique)
    line, count_on_line, start, end = 1, 0, 0, 0
    while found := _VALUE_START.search(text, end):
        advance = text.count("\n", start, found.start())
        line, start = line + advance, found.start()
        count_on_line = 1 if advance else count_on_line + 1
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            reason = _reason(error)
            raise StgpError(f"line {line} is not one whole JSON object: {reason}.") from None
        yield (
            f"line {line}" if count_on_line == 1 else f"object {count_on_line} of line {line}",
            record,
        )


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        location = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        found = error.doc[error.pos : error.pos + _MAX_QUOTED].partition("\n")[0]
        return f"{location}, before {found!r}" if found else location
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """The `object_pairs_hook` that refuses a repeated key."""
    if len(record := dict(pairs)) < len(pairs):
        (key, _), *_ = collections.Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {brief(key)} appears twice")
    return record


def _examples(records: Mapping[str, Any]) -> ExampleTable:
    if not records:
        raise StgpError(
            'There are no examples. Write one on each line, as in {"x": 2, "output": 4}.'
        )
    first, first_record = next(iter(records.items()))
    for location, record in records.items():
        if not isinstance(record, Mapping):
            raise StgpError(f"{location} must be an object with keys, but it is {brief(record)}.")
        if lacking := [key for key in first_record if key not in record]:
            raise StgpError(f"{location} lacks the key {brief(lacking[0])}, which {first} has.")
        if extra := [key for key in record if key not in first_record]:
            raise StgpError(f"{location} has the key {brief(extra[0])}, which {first} lacks.")
    numbers = {
        key: found[1] for key in first_record if (found := _OUTPUT.fullmatch(str(key).strip()))
    }
    if not 0 < len(numbers) < len(first_record) <= MAX_KEYS:
        raise StgpError(
            f"{first} has the keys {brief(list(first_record))}. It needs `output`, or `output1`, "
            f"`output2` and so on; at least one other key; and at most {MAX_KEYS} in all."
        )
    inputs = [key for key in first_record if key not in numbers]
    outputs = sorted(numbers, key=lambda key: int(numbers[key] or 0))
    examples = ExampleTable(
        tuple(_column(key, records) for key in inputs),
        tuple(_column(key, records) for key in outputs),
        tuple(records),
    )
    _refuse_contradictions(examples)
    return examples


def _column(key: str, records: Mapping[str, Any]) -> Column:
    known: Type | None = None
    since = ""
    for location, record in records.items():
        where = f"{location}: {brief(key)}"
        own = _type_of(record[key], where, MAX_NESTING)
        merged = own if known is None else _merged(known, own)
        if merged is None:
            raise StgpError(f"{where} is {own} here, but {known} on {since}. A key has one type.")
        if merged != known:
            known, since = merged, location
    assert known is not None
    type_ = _completed(known)
    return Column(
        str(key), type_, tuple(_converted(record[key], type_) for record in records.values())
    )


def _type_of(value: object, where: str, depth_left: int) -> Type:
    """The type of a value, whose lists may nest `depth_left` deep. `where` starts any message."""
    if isinstance(value, list | tuple):
        if depth_left == 0:
            raise StgpError(f"{where} has lists nested more than {MAX_NESTING} deep.")
        item: Type | None = None
        for own in dict.fromkeys(_type_of(part, where, depth_left - 1) for part in value):
            if (merged := own if item is None else _merged(item, own)) is None:
                raise StgpError(f"{where} is a list that mixes {item} and {own}.")
            item = merged
        return _EMPTY if item is None else Instance(list, (item,))
    if type(value) not in (bool, int, float, str):
        shown = "null" if value is None else brief(value)
        raise StgpError(f"{where} is {shown}; it must be a number, true, false, text or a list.")
    largest = INT_MAX if type(value) is int else 1e308
    if isinstance(value, int | float) and not abs(value) <= largest:  # NaN fails the test too.
        raise StgpError(f"{where} is {brief(value)}; a number must be finite, and fit in 64 bits.")
    return Instance(type(value))


def _merged(a: Type, b: Type) -> Type | None:
    """The type that holds the values of two others, or `None` if they cannot be mixed."""
    assert isinstance(a, Instance) and isinstance(b, Instance)  # noqa: PT018
    if a.cls is list and b.cls is list:
        if not (a.args and b.args):
            return a if a.args else b
        item = _merged(a.args[0], b.args[0])
        return item and Instance(list, (item,))
    return a if a == b else FLOAT if {a, b} == {INT, FLOAT} else None


def _completed(type_: Type) -> Type:
    """The type with `int` as the item type of any list that was always empty."""
    if isinstance(type_, Instance) and type_.cls is list:
        return Instance(list, (_completed(type_.args[0]) if type_.args else INT,))
    return type_


def _converted(value: Any, type_: Type) -> object:
    """A value converted to its column's type: integers to floats, and tuples to lists."""
    if isinstance(type_, Instance) and type_.args:
        return [_converted(item, type_.args[0]) for item in value]
    return float(value) if type_ == FLOAT else value


def _refuse_contradictions(examples: ExampleTable) -> None:
    seen: dict[str, int] = {}
    for index, args in enumerate(zip(*(column.values for column in examples.inputs), strict=True)):
        earlier = seen.setdefault(repr(args), index)
        for column in examples.outputs:
            then, now = column.values[earlier], column.values[index]
            if then != now and not (column.type == FLOAT and math.isclose(then, now)):
                raise StgpError(
                    f"{examples.locations[index]} contradicts {examples.locations[earlier]}: the "
                    f"inputs are the same, but {column.name} is {brief(now)} and was {brief(then)}."
                )
