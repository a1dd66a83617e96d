"""The Python side of callbacks: unpacks the arguments, calls the function, and packs the result."""

from __future__ import annotations

import ctypes
from collections.abc import MutableSequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.addresses import BYTES, WORDS, is_native
from stgp.compiler.callbacks import CallbackFailure
from stgp.compiler.context import Word
from stgp.compiler.families import family_of
from stgp.compiler.ir import WORD
from stgp.compiler.packing import Packer, UnexpectedKindError
from stgp.compiler.scalars import encode
from stgp.compiler.unit import Callback, CompilationUnit
from stgp.compiler.unpacking import Unpacker


class CallbackServer:
    """Runs the callbacks of one thread.

    A result of a kind that the code was not compiled for fails the call, and is added to
    `unexpected_results`.
    """

    def __init__(
        self,
        unit: CompilationUnit,
        context: ctypes.Array[ctypes.c_int64],
        unexpected_results: MutableSequence[tuple[Callback, object]],
    ) -> None:
        self._unit, self._context, self._unexpected_results = unit, context, unexpected_results
        self._callbacks = list(unit.callbacks.values())
        self.kept: list[object] = []
        """Results that have no native form, which must live until the call ends."""

    def serve(self, request: int, address: int) -> None:
        """Run a callback on the arguments at an address, and store its tag and bits there."""
        callback, at = self._callbacks[request], address // WORD
        unpacker = Unpacker(self._unit, copies_arrays=False)
        words = iter(WORDS[at : at + 2 * len(callback.arguments)])
        try:
            result = callback(list(map(unpacker.unpack, callback.arguments, words, words)))
        except Exception as error:
            # With an array among the arguments, the cause might be that it is read-only.
            has_arrays = any(isinstance(x, np.ndarray) for x in unpacker.objects.values())
            is_certain = type(error) is ValueError and not has_arrays
            WORDS[at] = CallbackFailure.RAISED_VALUE_ERROR if is_certain else CallbackFailure.RAISED
            return
        try:
            WORDS[at], WORDS[at + 1] = self._packed(callback, result, unpacker)
        except UnexpectedKindError:
            self._unexpected_results.append((callback, result))
            WORDS[at] = CallbackFailure.NEW_KIND

    def _packed(self, callback: Callback, result: Any, arguments: Unpacker) -> tuple[int, int]:
        """Pack a result on the heap, and return its tag and bits. Raises `UnexpectedKindError`."""
        family = family_of(result)
        kind = callback.result.root.members.get(family)
        if kind is not None and family.layout == "scalar":
            return kind.tag, encode(result)
        if kind is not None and family.layout == "struct" and _is_new_array(result):
            return self._placed_array(kind.tag, result)
        packer = Packer(self._unit, is_private=True)
        segment = packer.start_private()
        tag = packer.pack(segment, segment.reserve(1), callback.result, result)
        # If the result contains an argument, copying it back would break their aliasing.
        given = {id(x) for x in arguments.objects.values() if not isinstance(x, np.ndarray)}
        if not given.isdisjoint(map(id, packer.kept)):
            return CallbackFailure.ALIASED, 0
        if (top := self._allocate(WORD * len(segment.words))) is None:
            return CallbackFailure.OUT_OF_MEMORY, 0
        placed = segment.placed({segment: top})
        BYTES[top : top + placed.nbytes] = placed.tobytes()
        self.kept += packer.foreign
        return tag, int(placed[0])

    def _placed_array(self, tag: int, array: NDArray[Any]) -> tuple[int, int]:
        """The fast path of `_packed`, for a C-contiguous array."""
        header = WORD * (1 + 2 * array.ndim)
        top = self._allocate(header + array.nbytes + -array.nbytes % WORD)
        if top is None:
            return CallbackFailure.OUT_OF_MEMORY, 0
        for at, word in enumerate((top + header, *array.shape, *array.strides), top // WORD):
            WORDS[at] = word
        BYTES[top + header : top + header + array.nbytes] = array.tobytes()
        return tag, top

    def _allocate(self, size: int) -> int | None:
        top: int = self._context[Word.HEAP_TOP]
        if top + size > self._context[Word.HEAP_END]:
            return None
        self._context[Word.HEAP_TOP] = top + size
        return top


def _is_new_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.flags.c_contiguous and not is_native(value)
