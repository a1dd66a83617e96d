"""Recognising the files that stgp wrote by their content, so that `--force` replaces no others."""

import ast
import collections
import io
import os
import re
import tokenize
from pathlib import Path

_PATTERNS = {
    "page": r"\A<!DOCTYPE html>\s<html .{0,500}<title>stgp (run|fit): ",
    "results": r'\A\{"settings": \[.*\], "interrupted": (true|false)\}\s*\Z',
    "results table": r"\A\Z|\A[^\n]*runs,successes,success_rate,interval_low,interval_high,",
    "results chart": r'\A<svg [^>]*label="(Median of the best score|Runs that have succeeded)',
}
"""How a file of each kind begins. Any other kind is a JSON document that states its `kind`."""
_FUNCTION_DOCSTRING = re.compile(r"(Meets all|Fails \d+) of its \d+ examples\.")
_MAX_BYTES = 1 << 30


def is_written_by_stgp(path: str | os.PathLike[str], kind: str) -> bool:
    """Whether a file exists, and holds what stgp writes in one of this kind."""
    pattern = _PATTERNS.get(kind, rf'\A\s*\{{.*"kind":\s*"stgp {kind}"')
    try:
        if not Path(path).is_file() or Path(path).stat().st_size > _MAX_BYTES:
            return False
        content = Path(path).read_bytes()
    except OSError:
        return False
    if kind == "function":
        return _is_synthesized(content)
    return re.match(pattern.encode(), content, re.DOTALL) is not None


def _is_synthesized(source: bytes) -> bool:
    """Whether a module is as `stgp synth` wrote it, with nothing that a user has added.

    That is one function with stgp's docstring, after the imports, helpers and constants that it
    uses, and no comments.
    """
    try:
        *helpers, function = ast.parse(source).body
        tokens = list(tokenize.tokenize(io.BytesIO(source).readline))
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        return False
    if not isinstance(function, ast.FunctionDef):
        return False
    mentions = collections.Counter(re.findall(r"\w+", source.decode(errors="replace")))
    for helper in helpers:
        match helper:
            case ast.Import() | ast.ImportFrom():
                pass
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) if mentions[name] > 1:
                pass
            case _:
                return False
    has_comment = any(token.type == tokenize.COMMENT for token in tokens)
    return not has_comment and bool(
        _FUNCTION_DOCSTRING.fullmatch(ast.get_docstring(function) or "")
    )
