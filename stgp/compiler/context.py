"""The words that every compiled function is passed, and the ways in which one can fail."""

import enum

MAX_HEAP_BYTES = 256 << 20
"""What one call may allocate. Nothing is freed until it returns."""

TURNS_PER_POLL = 1 << 21
"""Turns of loops between the calls into Python that let Ctrl-C through."""


class Word(enum.IntEnum):
    """The start of the context. A user of the compiler may add words from `OWN` on."""

    HEAP_START = 0
    HEAP_TOP = 1
    HEAP_END = 2
    TURNS_LEFT = 3
    DEPTH_LEFT = 4
    """How many more recursive calls may be entered."""
    CONSTANTS = 5
    IGNORED_FLOAT_ERRORS = 6
    """The `FloatError`s of which NumPy says nothing at present, in the lowest bits."""
    HOST = 7
    """The Python function that serves callbacks."""
    REQUEST = 8
    """Which callback is wanted, or -1 for a poll."""
    ARGUMENTS = 9
    """The address of the callback's arguments, which its result then replaces."""
    STANDARD_GENERATOR = 10
    """The generator behind the functions of `random`, or 0 until the call seeds it."""
    NUMPY_GENERATOR = 11
    """The same for the functions of `numpy.random`."""
    CACHES = 12
    """The results of the call's cached functions, or 0 until one is called."""
    OWN = 13


class FloatError(enum.IntFlag):
    """Named as `numpy.errstate` names them."""

    divide = 1
    over = 2
    invalid = 4


SETS_FLOAT_ERRORS = "sets float errors"
"""The key of a mark on a unit whose code changes `Word.IGNORED_FLOAT_ERRORS`."""


class Failure(enum.IntEnum):
    """The negative tags. No handler catches these three."""

    HANDED_BACK = -1
    """Native code cannot be sure of Python's answer. The bits are the number of the reason."""
    OUT_OF_MEMORY = -2
    INTERRUPTED = -3
    """Python has an exception pending, such as `KeyboardInterrupt`."""


FIRST_EXCEPTION = -4
"""The tag of the first class of exception, `StopIteration`. An exception's bits are 0."""

WRITES_GLOBAL = "it changes an object that outlives the call"
"""Running this case again in Python would change what native code has read for the others."""
