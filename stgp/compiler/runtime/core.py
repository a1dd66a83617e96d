"""Importing this registers the forms of the built-ins and of the standard library.

The other modules are imported when first needed; see `forms.find_form`.
"""

from stgp.compiler.runtime import (  # noqa: F401  Each registers its forms.
    builtins,
    byte_strings,
    caching,
    container_subclasses,
    copying,
    deques,
    dict_views,
    dicts,
    functions,
    hashing,
    heaps,
    integers,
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
