"""How many calls a program gets before it is written as one function."""

import attrs

LONG_WARM_UP = 400
"""About as many calls as lose the time that writing a function takes, for a tree of any size."""
SHORT_WARM_UP = 10
_MOST_SHORT = 30
"""The most programs in a row that get the short warm-up."""


@attrs.define
class WarmUp:
    """Shortens the warm-up for a set whose programs have all been called often.

    Some programs still get the long one, which shows whether that is still so.
    """

    _streak: int = 0
    """How many programs in a row have finished the long warm-up."""
    _short_left: int = 0
    _is_waiting: bool = False
    """Whether the last program that was given the long warm-up has not finished it."""

    def begin(self) -> int:
        """The number of calls for a new program."""
        if self._short_left > 0:
            self._short_left -= 1
            return SHORT_WARM_UP
        if self._is_waiting:
            self._streak = 0
        self._is_waiting = True
        return LONG_WARM_UP

    def finish(self) -> None:
        """Note that a program has made its calls."""
        if self._is_waiting:
            self._short_left = min(self._streak**2, _MOST_SHORT)
            self._streak += 1
            self._is_waiting = False
