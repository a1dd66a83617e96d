"""Hypothesis strategies for programs and for whole primitive sets, and ready-made laws."""

from stgp.extras import require_extra

require_extra("testing", "hypothesis")

from stgp.testing.laws import (  # noqa: E402
    agrees_with_reference,
    is_closed,
    keeps_meaning,
    keeps_types_and_limits,
)
from stgp.testing.sets import primitive_sets  # noqa: E402
from stgp.testing.trees import programs  # noqa: E402
from stgp.testing.values import arguments  # noqa: E402

__all__ = [
    "agrees_with_reference",
    "arguments",
    "is_closed",
    "keeps_meaning",
    "keeps_types_and_limits",
    "primitive_sets",
    "programs",
]
