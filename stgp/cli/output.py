"""Writing results and notes. Users' text is never allowed to act on the terminal."""

import json
import math
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from stgp.fitness.score import Score, Value
from stgp.trees.expr import Expr


def printable(text: str) -> str:
    """Text with each control character, other than a new line, written as an escape."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def value_text(value: Value) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(value_text, value))})"
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def plain(value: object) -> object:
    """A value as JSON holds it. JSON has no NaN or infinity, so those become null."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def say_json(fields: Mapping[str, object]) -> None:
    print(json.dumps(plain(fields)))


def scored(expr: Expr[object], score: Score) -> dict[str, object]:
    """The fields that every result has."""
    return {
        "program": str(expr),
        "score": score.value,
        "size": expr.size,
        "depth": expr.depth,
        "invalid": score.invalid,
        "halted": score.halted,
    }


def say_fields(fields: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        say_json(fields)
        return
    details = fields.get("details")
    rows = [
        [name, value]
        for name, value in (
            *fields.items(),
            *(details.items() if isinstance(details, Mapping) else ()),
        )
        if value is not details and (value or name not in ("invalid", "halted"))
    ]
    say_table(rows)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(_cell(value)).replace("\n", "\\n") for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple) and all(isinstance(part, int | float) for part in value):
        return value_text(value)
    return "-" if value is None else value_text(value) if isinstance(value, float) else str(value)
