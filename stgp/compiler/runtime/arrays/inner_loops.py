"""Calls the C loops inside NumPy's ufuncs, so that results match NumPy's to the last bit.

Those bits depend on the processor. A loop is used only after it has agreed with its ufunc on trial
inputs.
"""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.compiler.code import Code
from stgp.compiler.ir import WORD
from stgp.compiler.numbers import bits_of
from stgp.compiler.runtime.arrays.layout import Array, for_each
from stgp.compiler.runtime.intrinsics import load_process_constant
from stgp.compiler.scalars import Class, is_float, memoised

_PROTOTYPE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)
_SPECIAL_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, np.inf, -np.inf, np.nan)
_TRIAL_LENGTH = 67


class _UFunc(ctypes.Structure):
    """The start of `PyUFuncObject`, which is part of NumPy's ABI, after the object's header."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        *((name, ctypes.POINTER(ctypes.c_void_p)) for name in ("functions", "data")),
        ("ntypes", ctypes.c_int),
    )


@attrs.frozen
class InnerLoop:
    """A `PyUFuncGenericFunction`, and the address that it takes as its last argument."""

    name: str
    address: int
    data: int

    def call(
        self, code: Code, addresses: Sequence[str], lengths: Sequence[str], strides: Sequence[str]
    ) -> None:
        args = []
        for operands in addresses, lengths, strides:
            args.append(("i64", words := code.stack_words(len(operands))))
            for at, operand in enumerate(operands):
                code.store(operand, words, WORD * at)
        data = bits_of(load_process_constant(code, self.data)) if self.data else "0"
        code.call_c("void", self.name, *args, ("i64", data), address=self.address)

    def run(self, code: Code, arrays: Sequence[Array]) -> None:
        """Write calls along the last axis of the inputs and the output, which have one shape."""

        def run_row(*rows: Array) -> None:
            strides = [row.strides[0] if row.ndim else "0" for row in rows]
            self.call(code, [row.data for row in rows], rows[0].shape or ["1"], strides)

        for_each(code, arrays, run_row, axes=max(arrays[0].ndim - 1, 0))

    def try_on(
        self, arrays: Sequence[NDArray[Any]], lengths: Sequence[int], strides: Sequence[int]
    ) -> None:
        """Call the loop from Python, to test it."""
        words = [array.ctypes.data for array in arrays], lengths, strides
        args = [(ctypes.c_ssize_t * len(numbers))(*numbers) for numbers in words]
        _PROTOTYPE(self.address)(*args, self.data)


def find_loop(ufunc: np.ufunc, elements: Sequence[Class]) -> InnerLoop | None:
    """Return a ufunc's untested loop for some classes of inputs and output, if it has one."""
    *inputs, output = (np.dtype(element).char for element in elements)
    signature = f"{''.join(inputs)}->{output}"
    struct = _UFunc.from_address(id(ufunc) + object.__basicsize__)
    counts = "nin", "nout", "nargs", "ntypes"
    is_understood = all(getattr(struct, name) == getattr(ufunc, name) for name in counts)
    if not is_understood or signature not in ufunc.types or not struct.functions:
        return None
    at = ufunc.types.index(signature)
    name = f"numpy.{ufunc.__name__}.{'.'.join(element.__name__ for element in elements)}"
    address, data = struct.functions[at], struct.data[at] if struct.data else 0
    return InnerLoop(name, address, data or 0) if address else None


def are_identical(first: Any, second: Any) -> bool:
    """Whether two arrays have the same bits, other than those of NaNs."""
    a, b = (np.where(x != x, np.ones_like(x), x).tobytes() for x in (first, second))
    return a == b and np.array_equal(first, second, equal_nan=True)


def trial_numbers(element: Class, count: int, seed: int = 0) -> NDArray[Any]:
    rng = np.random.default_rng(seed)
    return (rng.normal(0, 2, count) if is_float(element) else rng.integers(0, 7, count)).astype(
        element
    )


def trial_inputs(elements: Sequence[Class]) -> list[NDArray[Any]]:
    """Ordinary numbers, and each combination of special floats."""
    specials = [_SPECIAL_FLOATS if is_float(element) else (0, 1) for element in elements]
    columns = zip(*itertools.product(*specials), strict=True)
    return [
        np.concatenate([trial_numbers(element, _TRIAL_LENGTH, seed), np.array(column, element)])
        for seed, (element, column) in enumerate(zip(elements, columns, strict=True))
    ]


@memoised
def elementwise_loop(ufunc: np.ufunc, elements: tuple[Class, ...]) -> InnerLoop | None:
    """Return a ufunc's loop, if it agrees with the ufunc at several offsets and strides."""
    if (loop := find_loop(ufunc, elements)) is None:
        return None
    inputs = trial_inputs(elements[:-1])
    with np.errstate(all="ignore"):
        wanted = ufunc(*inputs)
    for start, step in (0, 1), (1, 1), (0, 3):
        arrays = [array[start::step] for array in (*inputs, np.zeros_like(wanted))]
        loop.try_on(arrays, [len(arrays[0])], [array.strides[0] for array in arrays])
        if not are_identical(arrays[-1], wanted[start::step]):
            return None
    return loop
