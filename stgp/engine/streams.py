"""Random numbers for each piece of a run's work.

A stream depends only on the seed and on what it is for, so a run has no random state to keep.
"""

import enum

import numpy as np

from stgp.interpreters.runners import Stream


class Purpose(enum.IntEnum):
    """What a stream is for. Each purpose has streams of its own, so none can shift another."""

    BREEDING = 1
    SCORING = 2
    SAMPLING = 3
    AUDIT = 4
    REPORT = 5
    IMPROVING = 6
    VALIDATION = 7
    PROBING = 8


def stream(seed: int, generation: int, purpose: Purpose, part: int = 0) -> Stream:
    # NumPy concatenates the 32-bit words of these. The seed may have several, so it goes last.
    return generation, int(purpose), part, seed


def generator(seed: int, generation: int, purpose: Purpose, part: int = 0) -> np.random.Generator:
    return np.random.default_rng(stream(seed, generation, purpose, part))
