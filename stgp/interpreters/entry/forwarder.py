"""The base class that makes a program callable without a Python frame of its own."""

from __future__ import annotations

import functools
import struct
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from stgp.interpreters.entry.cpython import set_vectorcall

_FIRST_WORD = struct.Struct("q")

if TYPE_CHECKING:

    class _Partial:
        def __setstate__(self, state: object) -> None: ...

else:

    class _Partial(functools.partial):
        """No Python class has a cheaper `__call__` than `partial`."""

        def __new__(cls, *args, **kwargs):
            return super().__new__(cls, object)

        if sys.version_info >= (3, 13):

            def __get__(self, instance, owner=None):
                """Unlike a `partial`, it does not become a method as an attribute of a class."""
                return self


class Forwarder(_Partial):
    """Passes each call to a native entry if it has one, and otherwise to a Python callable.

    It is a `functools.partial`, because that is called in C, and the C function can be replaced for
    each instance. The native entry reads the slots `_lowered`, which holds the program's tree, and
    `_python_entry`.
    """

    __slots__ = ("_lowered", "_native_entry", "_python_entry")

    def __init__(self, entry: Callable[..., object]) -> None:
        self._native_entry = 0
        self._set_python_entry(entry)
        self._lowered: bytearray | None = None

    def _set_python_entry(self, entry: Callable[..., object]) -> None:
        """Send to `entry` every later call that native code does not answer."""
        self._python_entry = entry
        _Partial.__setstate__(self, (entry, (), None, vars(self)))
        if self._native_entry:
            set_vectorcall(self, self._native_entry)

    @property
    def _can_forward_natively(self) -> bool:
        """False for a subclass with its own `__call__`, which must not be bypassed."""
        return type(self).__call__ is _Partial.__call__

    def _set_native_entry(self, address: int, lowered: bytearray) -> bytearray | None:
        """Send every later call to a C function first. Returns the previous `_lowered`."""
        before, self._lowered, self._native_entry = self._lowered, lowered, address
        set_vectorcall(self, address)
        return before


def native_steps(lowered: bytearray) -> int:
    """The steps that native calls have taken. They are the first word of a lowered program."""
    steps: int = _FIRST_WORD.unpack_from(lowered)[0]
    return steps
