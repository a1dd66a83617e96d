"""Raw access from Python to the process's memory, and the addresses of C functions."""

import ctypes
import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MEMORY = (ctypes.c_char * (sys.maxsize // 16 * 8)).from_address(0)

BYTES = memoryview(_MEMORY).cast("B")
WORDS = BYTES.cast("q")
DOUBLES = BYTES.cast("d")
"""`BYTES` is indexed by an address. `WORDS` and `DOUBLES` are indexed by an address over 8."""

_OBJECT_HEADER = object.__basicsize__


def address_of(data: NDArray[Any]) -> int:
    """Return the address of an array's data. NumPy's ABI stores it just after the object header."""
    assert isinstance(data, np.ndarray)
    return WORDS[(id(data) + _OBJECT_HEADER) >> 3]


class _NativeMemory:
    """The `base` of an array that views native memory, by which `is_native` recognises one."""

    def __init__(
        self, address: int, dtype: np.dtype[Any], shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (address, True),
            "typestr": dtype.str,
            "shape": shape,
            "strides": strides,
        }


def view_at(
    address: int, dtype: np.dtype[Any], shape: tuple[int, ...], strides: tuple[int, ...]
) -> NDArray[Any]:
    """A read-only array over native memory."""
    return np.asarray(_NativeMemory(address, dtype, shape, strides))


def is_native(array: NDArray[Any]) -> bool:
    """Whether an array is a view of one that `view_at` gave."""
    owner: object = array
    while (base := getattr(owner, "base", None)) is not None:
        owner = base
    return isinstance(owner, _NativeMemory)


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


def c_address(name: str) -> int:
    """Return the address of a function in the C library that Python itself calls."""
    return ctypes.cast(getattr(_c_library(), name), ctypes.c_void_p).value or 0


def python_address(name: str) -> int:
    """Return the address of a function of Python's C API."""
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0
