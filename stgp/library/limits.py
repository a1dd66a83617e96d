"""How large a value may grow, so that no program can exhaust memory."""

MAX_LENGTH = 10_000
"""The most items in a list, or characters in a text, that a stock primitive will make."""


def limit(length: int) -> None:
    """Make a case invalid, as any overflow does, before too long a value is built."""
    if length > MAX_LENGTH:
        raise OverflowError(f"a value would be longer than {MAX_LENGTH:,}")
