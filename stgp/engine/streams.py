"""Random numbers for each piece of a run's work.

A stream depends only on the seed and on what it is for, so a run has no random state to keep.
"""

import enum

import numpy as np

from stgp.interpreters.runners import Stream


class Purpose(enum.IntEnum):
    BREEDING = 1
    SCORING = 2
    SAMPLING = 3
    AUDIT = 4
    REPORT = 5
    IMPROVING = 6
    VALIDATION = 7
    PROBING = 8


def stream(seed: int, generation: int, purpose: Purpose, part: int = 0) -> Stream:
    # NumPy joins the words of these numbers, so the one whose length varies goes last.
    return generation, int(purpose), part, seed


def generator(seed: int, generation: int, purpose: Purpose, part: int = 0) -> np.random.Generator:
    return np.random.default_rng(stream(seed, generation, purpose, part))
