"""Telling the files that stgp wrote from the user's, by their content."""

import os
import re
from pathlib import Path

_MARKS = {
    "page": r"\A<!DOCTYPE html>\s<html .{0,500}<title>stgp run: ",
    "results": r'\A\{"settings": \[.*\], "interrupted": (true|false)\}\s*\Z',
    "results table": r"\A\Z|\A[^\n]*runs,successes,success_rate,interval_low,interval_high,",
    "results chart": r'\A<svg [^>]*label="(Median of the best score|Runs that have succeeded)',
    "function": r'\A(import \w+\s+)*def solution\([^\n]*\s+"""(Meets all|Fails \d+) of its \d+ '
    r'examples\."""(\r?\n    [^\n]*)+\s*\Z',
}
"""What a file of each kind looks like. The other kinds are JSON documents, which name their own."""
_MOST_BYTES = 1 << 30


def is_written_by_stgp(path: str | os.PathLike[str], kind: str) -> bool:
    """Whether a file exists, and holds what stgp writes in one of this kind."""
    mark = _MARKS.get(kind, rf'\A\s*\{{.*"kind":\s*"stgp {kind}"')
    try:
        if not Path(path).is_file() or Path(path).stat().st_size > _MOST_BYTES:
            return False
        return re.match(mark.encode(), Path(path).read_bytes(), re.DOTALL) is not None
    except OSError:
        return False
