"""Versioned JSON documents on disk, written so that a failure loses nothing."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from stgp.errors import StgpError, brief

StrPath: TypeAlias = str | os.PathLike[str]

_CHECKSUM_KEY = "sha256"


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


def as_json_value(value: object) -> object:
    """A value in JSON's types. NaN and infinity become null, and an unknown type a string."""
    if isinstance(value, np.ndarray | np.generic):
        return as_json_value(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): as_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json_value, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def write_document(
    path: StrPath, kind: str, version: int, content: Mapping[str, object], sealed: bool = False
) -> None:
    """Write some content as JSON, with its kind and the version of its format.

    A `sealed` document ends with a checksum, so that damage cannot pass for other content.
    """
    text = _canonical_text({**content, "kind": f"stgp {kind}", "format": version})
    if sealed:  # Splicing the checksum in saves serialising a large checkpoint twice.
        text = f'{text[:-1]},"{_CHECKSUM_KEY}":"{_digest(text)}"}}'
    write_text(path, f"{text}\n")


def _canonical_text(document: Mapping[str, object]) -> str:
    """Canonical JSON without the checksum, which thus survives a tool that indents or sorts."""
    unsealed = {key: value for key, value in document.items() if key != _CHECKSUM_KEY}
    return json.dumps(unsealed, separators=(",", ":"), sort_keys=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def read_document(path: StrPath, kind: str, version: int, sealed: bool = False) -> dict[str, Any]:
    """What `write_document` wrote.

    Raises:
        StgpError: If the file cannot be read, is of another kind, has a format newer than
            `version`, or is `sealed` and has the wrong checksum.
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise StgpError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise StgpError(f"{path} is damaged, or is not a stored {kind}: {error}.") from None
    if not isinstance(document, dict) or document.get("kind") != f"stgp {kind}":
        raise StgpError(f"{path} is not a {kind} that stgp stored.")
    if type(stored := document.get("format")) is not int or stored < 1:
        raise StgpError(f"{path} is damaged or was edited: its format is {brief(stored)}.")
    if stored > version:
        raise StgpError(
            f"{path} has format {brief(stored)}, and this release reads up to "
            f"format {version}. Upgrade stgp."
        )
    if sealed and document.get(_CHECKSUM_KEY) != _digest(_canonical_text(document)):
        raise StgpError(f"{path} is damaged or was edited: its checksum is wrong.")
    return document
