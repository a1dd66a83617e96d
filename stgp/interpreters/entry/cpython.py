"""The offsets of the few fields of CPython's objects that the native entry reads or writes.

Each offset is found in a live object or checked against one. If that fails, `UnsupportedError` is
raised, and programs stay in Python.
"""

import ctypes
import functools
import struct
import sys
import sysconfig

from stgp.compiler.errors import UnsupportedError

_POINTER = struct.Struct("P")
_HAVE_VECTORCALL = 1 << 11
"""`Py_TPFLAGS_HAVE_VECTORCALL`."""
_FLAGS_OFFSET = 21 * _POINTER.size
"""The offset of `tp_flags` in a `PyTypeObject`."""


def require_supported() -> None:
    """Raise `UnsupportedError` unless this is 64-bit CPython, with the GIL and a known layout."""
    is_cpython = sys.implementation.name == "cpython" and _POINTER.size == 8
    if not is_cpython or sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise UnsupportedError("it needs 64-bit CPython with the GIL")
    for cls in object, functools.partial:
        if _flags(cls).value != cls.__flags__:
            raise UnsupportedError("this Python's classes have an unknown layout")
    vectorcall_offset()


def offset_of(instance: object, content: bytes) -> int:
    """The offset of the only field of an object that holds `content`."""
    memory, size = ctypes.string_at(id(instance), type(instance).__basicsize__), len(content)
    found = [at for at in range(0, len(memory), size) if memory[at : at + size] == content]
    if len(found) != 1:
        raise UnsupportedError(f"this Python's `{type(instance).__name__}` has an unknown layout")
    return found[0]


def reference_offset(instance: object, target: object) -> int:
    """The offset of the only field of an object that refers to `target`."""
    return offset_of(instance, _POINTER.pack(id(target)))


def bytearray_data_offset() -> int:
    """The offset of a `bytearray`'s pointer to its first byte."""
    sample = bytearray(64)
    del sample[:8]  # This makes that pointer differ from the one to the allocation.
    return offset_of(sample, _POINTER.pack(ctypes.addressof(ctypes.c_char.from_buffer(sample))))


def one_digit_sizes() -> list[int]:
    """The values of the size field that mark an `int` as positive and of one 32-bit digit.

    There may be two, as cached small integers can differ. It is empty if the layout is unknown.
    """
    size_and_digit = struct.Struct("qI")

    def fields(number: int) -> tuple[int, ...]:
        address = id(number) + object.__basicsize__
        return size_and_digit.unpack(ctypes.string_at(address, size_and_digit.size))

    base = 1 << sys.int_info.bits_per_digit
    sizes = {fields(number)[0] for number in (1, base - 1)}
    is_known = (
        sys.int_info.sizeof_digit == 4
        and all(fields(number)[1] == number for number in (1, 77, 12345, base - 1))
        and sizes.isdisjoint(fields(number)[0] for number in (-1, 1 - base, base, base**2, base**4))
    )
    return sorted(sizes) if is_known else []


@functools.cache
def vectorcall_offset() -> int:
    """The offset of a `functools.partial`'s pointer to the C function that a call of it runs."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object)
    try:
        function_of = prototype(("PyVectorcall_Function", ctypes.pythonapi))
    except AttributeError:
        raise UnsupportedError("this Python does not export its C API") from None
    sample = functools.partial(len)
    return offset_of(sample, _POINTER.pack(function_of(sample)))


def set_vectorcall(instance: object, address: int) -> None:
    """Make calls of a `functools.partial` run a C function, until its next `__setstate__`."""
    assert isinstance(instance, functools.partial)
    cls = type(instance)
    if not cls.__flags__ & _HAVE_VECTORCALL:  # Only from Python 3.12 on do subclasses inherit it.
        _flags(cls).value |= _HAVE_VECTORCALL
    ctypes.c_size_t.from_address(id(instance) + vectorcall_offset()).value = address


def _flags(cls: type) -> ctypes.c_ulong:
    return ctypes.c_ulong.from_address(id(cls) + _FLAGS_OFFSET)
