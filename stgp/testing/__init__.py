"""Hypothesis strategies for programs and for whole primitive sets, and ready-made laws.

Types:
    Subject: What a law is about: a primitive set, or a problem.
    Args: A strategy for the tuples of arguments that programs are called with.
    Law: What each law gives: a function of no arguments, which pytest collects as a test.
"""

from stgp.extras import require_extra

require_extra("testing", "hypothesis")

from stgp.testing.laws import (  # noqa: E402
    Args,
    Law,
    agrees_with_reference,
    is_closed,
    keeps_meaning,
    keeps_types_and_limits,
)
from stgp.testing.sets import primitive_sets  # noqa: E402
from stgp.testing.trees import programs  # noqa: E402
from stgp.testing.values import Subject, arguments  # noqa: E402

__all__ = [
    "Args",
    "Law",
    "Subject",
    "agrees_with_reference",
    "arguments",
    "is_closed",
    "keeps_meaning",
    "keeps_types_and_limits",
    "primitive_sets",
    "programs",
]
