"""Telling the files that stgp wrote from the user's, by their content."""

import ast
import collections
import io
import os
import re
import tokenize
from pathlib import Path

_MARKS = {
    "page": r"\A<!DOCTYPE html>\s<html .{0,500}<title>stgp run: ",
    "results": r'\A\{"settings": \[.*\], "interrupted": (true|false)\}\s*\Z',
    "results table": r"\A\Z|\A[^\n]*runs,successes,success_rate,interval_low,interval_high,",
    "results chart": r'\A<svg [^>]*label="(Median of the best score|Runs that have succeeded)',
}
"""What a file of each kind looks like. The other kinds are JSON documents, which name their own."""
_FUNCTION_DOCSTRING = re.compile(r"(Meets all|Fails \d+) of its \d+ examples\.")
_MOST_BYTES = 1 << 30


def is_written_by_stgp(path: str | os.PathLike[str], kind: str) -> bool:
    """Whether a file exists, and holds what stgp writes in one of this kind."""
    mark = _MARKS.get(kind, rf'\A\s*\{{.*"kind":\s*"stgp {kind}"')
    try:
        if not Path(path).is_file() or Path(path).stat().st_size > _MOST_BYTES:
            return False
        content = Path(path).read_bytes()
    except OSError:
        return False
    if kind == "function":
        return _is_synthesized(content)
    return re.match(mark.encode(), content, re.DOTALL) is not None


def _is_synthesized(source: bytes) -> bool:
    """Whether a module holds a function of `stgp synth`, what that uses, and nothing else."""
    try:
        *helpers, function = ast.parse(source).body
        tokens = list(tokenize.tokenize(io.BytesIO(source).readline))
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        return False
    if not isinstance(function, ast.FunctionDef):
        return False
    words = collections.Counter(re.findall(r"\w+", source.decode(errors="replace")))
    for helper in helpers:
        match helper:
            case ast.Import() | ast.ImportFrom():
                pass
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) if words[name] > 1:
                pass
            case _:
                return False
    has_comment = any(token.type == tokenize.COMMENT for token in tokens)
    return not has_comment and bool(
        _FUNCTION_DOCSTRING.fullmatch(ast.get_docstring(function) or "")
    )
