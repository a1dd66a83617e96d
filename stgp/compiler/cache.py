"""An on-disk cache of machine code, shared between processes.

No entry can be stale. The key of machine code is its assembly, which is written afresh from the
user's functions and the globals that they read. The key of the assembly of stgp's own routines has
the size and time of each of stgp's source files.
"""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

MAX_ENTRIES = 256

_SUFFIX = ".stgp-code"


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """Return the bytes that are stored for a key, or else store and return `make()`.

    A file starts with a SHA-256 checksum of its key and contents. One that is damaged, or a folder
    that cannot be used, counts as a miss.
    """
    name = hashlib.sha256(key.encode()).digest()
    try:
        path = _path(key)
    except (OSError, RuntimeError):
        return make()
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(name + stored[32:]).digest():
            path.touch()
            return stored[32:]
    code = make()
    with contextlib.suppress(OSError):
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False) as draft:
            draft.write(hashlib.sha256(name + code).digest() + code)
        Path(draft.name).replace(path)
        for old in sorted(path.parent.glob(f"*{_SUFFIX}"), key=os.path.getmtime)[:-MAX_ENTRIES]:
            old.unlink()
    return code


def is_cached(key: str) -> bool:
    try:
        return _path(key).exists()
    except (OSError, RuntimeError):
        return False


def _path(key: str) -> Path:
    return _folder() / f"{hashlib.sha256(key.encode()).hexdigest()}{_SUFFIX}"


def _folder() -> Path:
    """Create the cache's folder. Raises `PermissionError` if another user could write to it."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stgp"
    folder = Path(os.environ.get("STGP_CACHE") or usual)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError("others could put code in it")
    return folder
