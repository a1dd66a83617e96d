"""Native random numbers, in exactly the streams that NumPy and `random` produce."""

from stgp.compiler.runtime.randomness import (  # noqa: F401  Each registers its forms.
    generator,
    global_generators,
    legacy,
    pcg64,
    standard,
    twister,
)
