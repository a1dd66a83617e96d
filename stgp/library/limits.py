"""How large a value may grow and how long a loop may run, so that every program ends."""

MAX_LENGTH = 10_000
"""The most items in a list, or characters in a text, that a stock primitive will make."""

MAX_ITERATIONS = 500
"""The most times that a stock primitive will repeat a step while it waits for a condition."""


def limit(length: int) -> None:
    """Make a case invalid, as any overflow does, before too long a value is built."""
    if length > MAX_LENGTH:
        raise OverflowError(f"a value would be longer than {MAX_LENGTH:,}")


def limit_iterations(count: int) -> None:
    """Make a case invalid, as any overflow does, before a loop runs once too often."""
    if count > MAX_ITERATIONS:
        raise OverflowError(f"a loop would run more than {MAX_ITERATIONS:,} times")
