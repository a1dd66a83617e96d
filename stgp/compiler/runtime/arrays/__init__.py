"""NumPy's arrays and scalars.

A form here declines any call that it does not cover, and Python then makes that call.
"""

from stgp.compiler.runtime.arrays import conversion, creation, elements, indexing, properties

__all__ = ["conversion", "creation", "elements", "indexing", "properties"]
