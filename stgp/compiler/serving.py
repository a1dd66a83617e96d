"""The Python side of callbacks: unpacks the arguments, calls the function, and packs the result."""

from __future__ import annotations

import array
import ctypes
import decimal
from collections.abc import MutableSequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.absorbing import array_data
from stgp.compiler.addresses import BYTES, WORDS, address_of, is_native, view_at
from stgp.compiler.callbacks import NATIVE_EXCEPTIONS, CallbackFailure, read_only
from stgp.compiler.context import Word
from stgp.compiler.families import family_of
from stgp.compiler.inference import GLOBAL
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family
from stgp.compiler.memo import Memo, write_lookup
from stgp.compiler.packing import Packer, Segment, UnexpectedKindError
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
        self._kept: list[object] = []
        """Results that native code refers to, which must live until the call ends."""
        self._memo = Memo() if write_lookup in unit.versions else None
        context[Word.MEMO] = self._memo.address if self._memo else 0

    def start_call(self) -> None:
        """Release what only the previous native call could refer to."""
        self._kept = []
        if self._memo is not None:
            self._memo.clear_if_full()

    def serve(self, request: int, address: int) -> None:
        """Run a callback on the arguments at an address, and store its tag and bits there.

        The arguments are followed by the addresses of a key and a slot of the memo, or by 0. With a
        key, the address of a new entry is stored in place of the bits.
        """
        callback, at = self._callbacks[request], address // WORD
        unpacker, end = Unpacker(self._unit, copies_arrays=False), at + 2 * len(callback.arguments)
        words, (key, slot) = iter(WORDS[at:end]), WORDS[end : end + 2]
        try:
            args = list(map(read_only, map(unpacker.unpack, callback.arguments, words, words)))
            result = self._call(callback, args)
        except Exception as error:
            # With an array among the arguments, the cause might be that it is read-only.
            families = (family for kinds in callback.arguments for family in kinds.root.members)
            has_arrays = any(family.cls is np.ndarray for family in families) or any(
                isinstance(x, np.ndarray) for x in unpacker.objects.values()
            )
            failure = None if has_arrays else NATIVE_EXCEPTIONS.get(type(error))
            WORDS[at] = failure or CallbackFailure.RAISED
            return
        try:
            if key:
                WORDS[at], WORDS[at + 1] = 0, self._remembered(callback, args, result, key, slot)
            else:
                WORDS[at], WORDS[at + 1] = self._packed(callback, result, unpacker)
        except UnexpectedKindError:
            self._unexpected_results.append((callback, result))
            WORDS[at] = CallbackFailure.NEW_KIND

    def _call(self, callback: Callback, args: list[object]) -> object:
        if self._unit.decimal_context is None:
            return callback(args)
        with decimal.localcontext(self._unit.decimal_context):
            return callback(args)

    def _remembered(
        self, callback: Callback, args: list[object], result: Any, key: int, slot: int
    ) -> int:
        """Add a result to the memo, and return its entry. Raises `UnexpectedKindError`."""
        assert self._memo is not None
        family = family_of(result := self._memo.interned(result))
        kind, kept = callback.result.root.members.get(family), [*args, result]
        if kind is not None and family.layout in ("scalar", "foreign"):  # The fast path.
            bits = encode(result) if family.layout == "scalar" else id(result)
            image = Segment(array.array("q", (kind.tag, bits)))
        else:
            packer = Packer(self._unit, is_private=True)
            if kind is not None and _is_read_only_array(result, family):
                result = self._viewed_in_place(result)
            image = packer.pack_image(callback.result, result)
            kept += packer.foreign
        self._kept.append(kept)
        return self._memo.add(key, slot, image, kept)

    def _packed(self, callback: Callback, result: Any, arguments: Unpacker) -> tuple[int, int]:
        """Pack a result on the heap, and return its tag and bits. Raises `UnexpectedKindError`."""
        family = family_of(result)
        kind = callback.result.root.members.get(family)
        if kind is not None and family.layout == "scalar":
            return kind.tag, encode(result)
        if kind is not None and family.layout == "struct" and family.cls is np.ndarray:
            if _is_read_only_array(result, family):
                result = self._viewed_in_place(result)
            elif result.flags.c_contiguous and not is_native(result):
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
        self._kept += packer.foreign
        return tag, int(placed[0])

    def _viewed_in_place(self, result: NDArray[Any]) -> NDArray[Any]:
        """Keep a read-only result, such as a complex array's real part, outside the heap.

        A write to it then hands back, provided that the code checks the addresses of such arrays.
        """
        if not array_data(self._unit, result.dtype.type).field(GLOBAL).root.members:
            raise UnexpectedKindError
        self._kept.append(result)
        return view_at(address_of(result), result.dtype, result.shape, result.strides)

    def _placed_array(self, tag: int, result: NDArray[Any]) -> tuple[int, int]:
        """The fast path of `_packed`, for a C-contiguous array."""
        header = WORD * (1 + 2 * result.ndim)
        top = self._allocate(header + result.nbytes + -result.nbytes % WORD)
        if top is None:
            return CallbackFailure.OUT_OF_MEMORY, 0
        for at, word in enumerate((top + header, *result.shape, *result.strides), top // WORD):
            WORDS[at] = word
        BYTES[top + header : top + header + result.nbytes] = result.tobytes()
        return tag, top

    def _allocate(self, size: int) -> int | None:
        top: int = self._context[Word.HEAP_TOP]
        if top + size > self._context[Word.HEAP_END]:
            return None
        self._context[Word.HEAP_TOP] = top + size
        return top


def _is_read_only_array(result: Any, family: Family) -> bool:
    """Whether a result is a read-only array in Python's memory. A copy of it would be writable."""
    is_array = family.layout == "struct" and family.cls is np.ndarray
    return is_array and not result.flags.writeable and not is_native(result)
