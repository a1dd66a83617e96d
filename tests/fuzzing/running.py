"""A whole run: many batches of random functions."""

import warnings

import numpy as np

from tests.fuzzing.comparing import Tally, compare
from tests.fuzzing.programs import program


def run(seed, indexes, batch=25, optimise_every=1, extra_depth=0):
    """Yield the tally so far after each batch. Every other one ignores NumPy's float errors."""
    tally = Tally()
    for at in range(0, len(indexes), batch):
        with warnings.catch_warnings(action="ignore"):
            programs = [program(seed, index, extra_depth) for index in indexes[at : at + batch]]
        number = indexes[at] // batch
        is_optimised = optimise_every > 0 and number % optimise_every == 0
        with np.errstate(all="ignore" if number % 2 else "warn"):
            compare(programs, tally, is_optimised)
        yield tally
