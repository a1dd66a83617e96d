"""How many calls a program runs as closures before it becomes a generated function."""

import attrs

LONG_WARM_UP = 400
"""After about this many calls, closures have lost as much time as writing a function takes.

Both times grow with the tree, so the number does not depend on its size.
"""
SHORT_WARM_UP = 10
_MAX_SHORT_IN_A_ROW = 30


@attrs.define
class WarmUp:
    """Shortens the warm-up for a set whose latest programs have all been called often.

    Some programs still get the long warm-up, to test whether that is still true.
    """

    _streak: int = 0
    """How many programs in a row have finished the long warm-up."""
    _short_left: int = 0
    """How many more programs get the short warm-up before the next test."""
    _is_waiting: bool = False
    """Whether the last program that was given the long warm-up has not finished it."""

    def begin(self) -> int:
        """The length of a new program's warm-up, in calls."""
        if self._short_left > 0:
            self._short_left -= 1
            return SHORT_WARM_UP
        if self._is_waiting:
            self._streak = 0
        self._is_waiting = True
        return LONG_WARM_UP

    def finish(self) -> None:
        """Record that a program has finished its warm-up."""
        if self._is_waiting:
            self._short_left = min(self._streak**2, _MAX_SHORT_IN_A_ROW)
            self._streak += 1
            self._is_waiting = False
