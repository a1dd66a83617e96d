"""The measure of a deduction's work, which every part of the search adds to."""

import attrs


@attrs.define
class WorkCounter:
    """The work done so far, in units of about a microsecond.

    Work is estimated by counting operations and never timed, so a seed always gives the same
    search.
    """

    work: float = 0.0
