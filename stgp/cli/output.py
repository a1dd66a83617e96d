"""What the commands print, and the check on a file that one is about to write.

Control characters in users' text are escaped, so that it cannot act on the terminal.
"""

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
from stgp.storage import as_json_value
from stgp.trees.expr import Expr
from stgp.words import flattened, table_text


def say(text: str) -> None:
    print(printable(text))


def say_json(fields: Mapping[str, object]) -> None:
    print(json.dumps(as_json_value(fields)))


def require_writable_output(path: str, kind: str, force: bool, source: str | None = None) -> None:
    """Raise `StgpError` if an output file may not be written. Call it before doing the work.

    Args:
        path: The file to write.
        kind: What it will hold, as `is_written_by_stgp` names that.
        force: Whether to replace an empty file, or one of the same kind that stgp wrote.
        source: The command's input, which is never replaced.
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


def score_fields(expr: Expr[object], score: Score) -> dict[str, object]:
    """The fields that `stgp run` and `stgp eval` print for any program."""
    return {
        "program": str(expr),
        "score": score.value,
        "size": expr.size,
        "depth": expr.depth,
        "invalid": score.invalid,
        "halted": score.halted,
    }


def tree_fields(problem: Problem[..., Any], expr: Expr[object], as_json: bool) -> dict[str, object]:
    """For JSON, the text of each tree of a program that has several."""
    texts = list(map(str, problem.primitives.species.trees(expr)))
    return {"programs": texts} if as_json and len(texts) > 1 else {}


def say_fields(fields: Mapping[str, object], details: Mapping[str, object], as_json: bool) -> None:
    """Print a result's fields and the problem's own `details`, as JSON or as a table."""
    if as_json:
        say_json({**fields, "details": details})
        return
    omitted = [name for name in ("invalid", "halted") if not fields[name]]
    rows = [(name, value) for name, value in fields.items() if name not in omitted]
    say(table_text([*rows, *flattened(details)]))
