"""The calling convention: the context that every native function is passed, and the failure tags.

The context is an array of 64-bit words, one array for each thread.
"""

import enum

MAX_HEAP_BYTES = 256 << 20
"""The most that one call may allocate. Nothing is freed until it returns."""

ITERATIONS_PER_POLL = 1 << 21
"""Loop iterations between the calls into Python that let Ctrl-C through."""

POLL_REQUEST = -1
"""The value of `Word.REQUEST` that asks Python only to handle pending signals."""


class Word(enum.IntEnum):
    """The index of each word of the context. A user of the compiler may add words from `OWN` on."""

    HEAP_START = 0
    HEAP_TOP = 1
    HEAP_END = 2
    ITERATIONS_LEFT = 3
    """Loop iterations until the next poll for Ctrl-C."""
    DEPTH_LEFT = 4
    """How many more recursive calls may be entered."""
    CONSTANTS = 5
    """The address of the table of constants."""
    IGNORED_FLOAT_ERRORS = 6
    """The `FloatError`s that NumPy currently ignores, in the lowest bits."""
    HOST = 7
    """The Python function that serves callbacks."""
    REQUEST = 8
    """The index of the callback to run, or `POLL_REQUEST`."""
    ARGUMENTS = 9
    """The address of a callback's arguments. An entry also returns its result's bits here."""
    STANDARD_GENERATOR = 10
    """The generator behind the functions of `random`, or 0 until the call seeds it."""
    NUMPY_GENERATOR = 11
    """The same for the functions of `numpy.random`."""
    CACHES = 12
    """The results of the call's cached functions, or 0 until one is called."""
    MEMO = 13
    """The address of the table of callbacks' results; see `memo`."""
    OWN = 14


class FloatError(enum.IntFlag):
    """NumPy's floating-point errors, named as the arguments of `numpy.errstate`."""

    divide = 1
    over = 2
    invalid = 4


SETS_FLOAT_ERRORS = "sets float errors"
"""The key of a mark on a unit whose code changes `Word.IGNORED_FLOAT_ERRORS`."""


class Failure(enum.IntEnum):
    """The negative tags that are not exceptions. No handler catches them."""

    HANDED_BACK = -1
    """Native code cannot be sure of Python's answer. The bits are the number of the reason."""
    OUT_OF_MEMORY = -2
    INTERRUPTED = -3
    """Python has an exception pending, such as `KeyboardInterrupt`."""


FIRST_EXCEPTION = -4
"""The tag of `StopIteration`. Other classes of exception count down from it. The bits are 0."""

WRITES_GLOBAL = "it changes an object that outlives the call"
"""The reason for handing back a write to a global.

Callers test for it, because running that case in Python changes data that was compiled in.
"""
