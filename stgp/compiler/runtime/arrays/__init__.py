"""NumPy's arrays and scalars.

A form here declines any call that it does not cover, and Python then makes that call.
"""

from stgp.compiler.runtime.arrays import (  # noqa: F401  Each registers its forms.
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
