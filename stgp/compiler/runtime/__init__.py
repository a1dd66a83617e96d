"""The native forms of Python's built-ins and of common libraries.

Most are ordinary functions in the subset that compiles. They are only ever compiled, never run, and
are written for values of any class, as the built-ins are. A test of a value's class costs nothing
where the class is known, and what it rules out is not compiled.
"""

from stgp.compiler.runtime import (  # noqa: F401  Each registers its forms.
    arrays,
    builtins,
    caching,
    copying,
    deques,
    dicts,
    functions,
    hashing,
    heaps,
    iterators,
    mappings,
    maths,
    objects,
    output,
    randomness,
    ranges,
    reflection,
    sequences,
    sets,
    statistics,
    strings,
)
