"""What many jobs share. It is pickled once, and each worker opens it once."""

from __future__ import annotations

import hashlib
import io
import sys
import threading
import typing
from collections.abc import Callable
from typing import Any

import attrs
import cloudpickle

from stgp.errors import StgpError
from stgp.interpreters.exports.namespace import SCRIPTS, home_of
from stgp.trees.primitive import Primitive

_KEPT = 2

_opened = threading.local()
"""A judge is not for sharing, so each thread of a worker has its own."""


class NotHereError(Exception):
    """A worker was given only the key of a cargo that it has not seen."""


@attrs.frozen
class Cargo:
    key: str
    data: bytes = attrs.field(repr=False)

    @staticmethod
    def of(content: object) -> Cargo:
        if script := sys.modules.get("__problem__"):
            cloudpickle.register_pickle_by_value(script)
        try:
            _Pickler(buffer := io.BytesIO()).dump(content)
        except Exception as error:
            raise StgpError(
                f"The problem cannot be sent to a worker: {error}. Open files, locks and the like "
                "inside the function that uses them."
            ) from error
        return Cargo(hashlib.sha256(data := buffer.getvalue()).hexdigest(), data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends by value the two things that would otherwise be looked up by name in a script."""

    def reducer_override(self, thing: object) -> object:
        if isinstance(thing, Primitive) and (thing.home is None or thing.home[0] in SCRIPTS):
            return Primitive, attrs.astuple(thing, recurse=False)
        if isinstance(thing, typing.NewType) and home_of(thing) is None:
            return typing.NewType, (getattr(thing, "__name__", ""), thing.__supertype__)
        return super().reducer_override(thing)


def perform(
    key: str, data: bytes | None, task: Callable[[Any, Any], object], job: object
) -> object:
    """What a worker runs."""
    cargoes: dict[str, object] = vars(_opened).setdefault("cargoes", {})
    if key not in cargoes:
        if data is None:
            raise NotHereError
        for old in list(cargoes)[: 1 - _KEPT]:
            del cargoes[old]
        cargoes[key] = cloudpickle.loads(data)
    return task(cargoes[key], job)
