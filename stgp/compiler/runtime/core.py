"""Importing this registers the forms of the built-ins and of the standard library.

Those in `arrays`, `dates` and `randomness` are imported when first needed; see `forms.find_form`.
"""

from stgp.compiler.runtime import (  # noqa: F401  Each registers its forms.
    builtins,
    caching,
    copying,
    deques,
    dict_views,
    dicts,
    functions,
    hashing,
    heaps,
    iterators,
    itertools,
    lists,
    mappings,
    maths,
    objects,
    output,
    ranges,
    reflection,
    sequences,
    sets,
    statistics,
    strings,
)
