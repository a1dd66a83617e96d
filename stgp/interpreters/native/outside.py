"""What compiled functions read from outside themselves: globals, closures and their contents.

Such values are compiled in. They are watched, so that a kernel is rebuilt when one changes.
"""

from collections.abc import Callable, Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError

_MAX_NESTING = 16


@attrs.define
class Outside:
    """The values that were read, and a copy of the arrays among them."""

    blob: bytearray = attrs.Factory(bytearray)
    _offsets: dict[bytes, int] = attrs.Factory(dict)
    _watched: list[tuple[Callable[[], object], list[object]]] = attrs.Factory(list)

    def read(self, fetch: Callable[[], object]) -> object:
        value = fetch()
        self._watched.append((fetch, list(_contents(value, _MAX_NESTING))))
        return value

    def place(self, array: NDArray[np.generic]) -> int:
        """Where in `blob` an array's contents are."""
        data = array.tobytes()
        if data not in self._offsets:
            self._offsets[data] = len(self.blob)
            self.blob += data + bytes(-len(data) % 8)
        return self._offsets[data]

    def has_changed(self) -> bool:
        try:
            return not all(
                _same(then, list(_contents(fetch(), _MAX_NESTING))) for fetch, then in self._watched
            )
        except (LookupError, AttributeError, ValueError, UnsupportedError):
            return True


def _same(then: list[object], now: list[object]) -> bool:
    return len(then) == len(now) and all(
        a is b or (type(a) is bytes and a == b) for a, b in zip(then, now, strict=True)
    )


def _contents(value: object, room: int) -> Iterator[object]:
    if room == 0:
        raise UnsupportedError(f"it reads a value that nests more than {_MAX_NESTING} deep")
    # A method is made anew each time that it is read.
    yield getattr(value, "__func__", value)
    if isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, list | tuple | set | frozenset | dict):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _contents(item, room - 1)
