"""How large a value may grow and how long a loop may run, so that every program ends."""

MAX_LENGTH = 10_000
"""The most items in a list, or characters in a string, that a stock primitive will make."""

MAX_ITERATIONS = 500
"""The most times that a stock primitive will repeat a step while it waits for a condition."""


def limit(length: int) -> None:
    """Call this before building a value. If it would be too long, the case is made invalid."""
    if length > MAX_LENGTH:
        raise OverflowError(f"a value would be longer than {MAX_LENGTH:,}")


def limit_iterations(count: int) -> None:
    """Call this before each iteration. If there are too many, the case is made invalid."""
    if count > MAX_ITERATIONS:
        raise OverflowError(f"a loop would run more than {MAX_ITERATIONS:,} times")
