"""The measure of a deduction's work."""

import attrs


@attrs.define
class Clock:
    """Work done, in units of about a microsecond. It is counted, so that a search repeats."""

    work: float = 0.0
