"""Writing results. Users' text is never allowed to act on the terminal."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stgp.drawing.markup import printable
from stgp.errors import StgpError
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import Score
from stgp.ownership import is_written_by_stgp
from stgp.storage import plain
from stgp.trees.expr import Expr
from stgp.words import table_text


def say(text: str) -> None:
    print(printable(text))


def say_json(fields: Mapping[str, object]) -> None:
    print(json.dumps(plain(fields)))


def require_new(path: str, kind: str, force: bool, source: str | None = None) -> None:
    """Refuse a file to write, before the work that would fill it.

    `force` allows only an empty file, or one of the same `kind` that stgp wrote.
    """
    if Path(path).is_dir():
        raise StgpError(f"{path} is a folder, but --out names a file.")
    if source and os.path.realpath(source) == os.path.realpath(path):
        raise StgpError(f"{path} is the input; choose another name for --out.")
    if os.path.exists(path) and os.path.getsize(path) and not is_written_by_stgp(path, kind):
        raise StgpError(
            f"{path} exists already, and is not a {kind} as stgp wrote it, so even --force does "
            "not replace it. Move it, or choose another name."
        )
    if os.path.lexists(path) and not force:
        raise StgpError(f"{path} exists already. Choose another name, or replace it with --force.")
    if not os.access(Path(path).absolute().parent, os.W_OK):
        raise StgpError(f"Cannot write {path}: its folder is missing or read-only.")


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


def trees(problem: Problem[..., Any], expr: Expr[object], as_json: bool) -> dict[str, object]:
    """For JSON, the text of each tree of a program that has several."""
    texts = list(map(str, problem.primitives.species.trees(expr)))
    return {"programs": texts} if as_json and len(texts) > 1 else {}


def say_fields(fields: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        say_json(fields)
        return
    details = fields.get("details")
    pairs = [*fields.items(), *(details.items() if isinstance(details, Mapping) else ())]
    shown = (pair for pair in pairs if pair[1] is not details)
    say(
        table_text(
            [(name, value) for name, value in shown if value or name not in ("invalid", "halted")]
        )
    )
