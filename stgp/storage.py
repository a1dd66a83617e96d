"""Versioned JSON documents on disk, written so that a failure loses nothing."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from stgp.errors import StgpError, brief

StrPath: TypeAlias = str | os.PathLike[str]


def write_text(path: StrPath, text: str) -> None:
    """Replace a file in one step: a reader sees all of the old one or all of the new."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StgpError(
            f"Cannot write {path}: {error.strerror}. What was there is unchanged."
        ) from None


def write_document(path: StrPath, kind: str, version: int, content: Mapping[str, object]) -> None:
    document = {"kind": f"stgp {kind}", "format": version, **content}
    write_text(path, json.dumps(document, allow_nan=False) + "\n")


def read_document(path: StrPath, kind: str, version: int) -> dict[str, Any]:
    """A document of a kind, in a format no newer than `version`."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise StgpError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise StgpError(f"{path} is damaged, or is not a stored {kind}: {error}.") from None
    if not isinstance(document, dict) or document.get("kind") != f"stgp {kind}":
        raise StgpError(f"{path} is not a {kind} that stgp stored.")
    if type(document.get("format")) is not int or not 1 <= document["format"] <= version:
        raise StgpError(
            f"{path} has format {brief(document.get('format'))}, and this release reads up to "
            f"format {version}. Upgrade stgp."
        )
    return document
