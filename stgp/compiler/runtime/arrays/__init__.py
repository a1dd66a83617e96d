"""Native forms of NumPy's arrays, scalars and functions.

A form may decline a call that it does not cover, which is then called back in Python; see
`dispatch`. `layout` has the representation of arrays that the other modules build on.
"""

from stgp.compiler.runtime.arrays import (  # noqa: F401  Each registers its forms.
    composites,
    conversion,
    creation,
    elements,
    error_state,
    indexing,
    interpolation,
    limiting,
    operators,
    ordering,
    products,
    properties,
    reductions,
    shapes,
    statistics,
    ufuncs,
)
