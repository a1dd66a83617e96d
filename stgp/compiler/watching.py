"""What compiled code took from outside itself, so that a change can be noticed."""

import operator
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")


class Watchlist:
    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[Callable[[], object], object]] = {}
        self._contents: list[tuple[Callable[[], Iterable[object]], list[object]]] = []

    def read(self, key: Hashable, fetch: Callable[[], T]) -> T:
        """The value of something such as a global, which must stay the same object."""
        value = fetch()
        self._values.setdefault(key, (fetch, value))
        return value

    def watch_contents(self, fetch: Callable[[], Iterable[object]]) -> None:
        """The parts of a container, each of which must stay the same object."""
        self._contents.append((fetch, list(fetch())))

    def has_changed(self) -> bool:
        try:
            return not (
                all(_is_same(fetch(), then) for fetch, then in self._values.values())
                and all(_are_same(list(fetch()), then) for fetch, then in self._contents)
            )
        except (LookupError, AttributeError, ValueError):  # It was deleted.
            return True


def _is_same(now: object, then: object) -> bool:
    """Equal integers and strings count, since assigning the same value again changes nothing."""
    return now is then or (type(now) is type(then) in (int, str) and now == then)


def _are_same(now: list[object], then: list[object]) -> bool:
    return len(now) == len(then) and (
        all(map(operator.is_, now, then)) or all(map(_is_same, now, then))
    )
