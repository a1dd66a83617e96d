"""NumPy's arrays and scalars.

A form here declines any call that it does not cover, and Python then makes that call.
"""

from stgp.compiler.runtime.arrays import (
    conversion,
    creation,
    elements,
    error_state,
    indexing,
    interpolation,
    operators,
    ordering,
    products,
    properties,
    reductions,
    shapes,
    ufuncs,
)

__all__ = [
    "conversion",
    "creation",
    "elements",
    "error_state",
    "indexing",
    "operators",
    "ordering",
    "products",
    "properties",
    "reductions",
    "shapes",
    "ufuncs",
]
