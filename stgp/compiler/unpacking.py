"""Converts native values back to Python objects. This is the inverse of `packing`."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Hashable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.addresses import DOUBLES, WORDS, view_at
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import described, is_plain_class
from stgp.compiler.forms import find_stand_in
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import IDENTITY_HASH, ITEM, LIST, MISSING, Identity, Kind, KindSet
from stgp.compiler.scalars import decode
from stgp.compiler.subclasses import CONTENTS, fill
from stgp.compiler.unit import CompilationUnit


def _words_at(address: int, count: int) -> list[int]:
    return WORDS[address // WORD : address // WORD + count].tolist()


class Unpacker:
    """Copies native values into Python objects, preserving aliasing and cycles.

    Without `copies_arrays`, an array is a read-only view of native memory.
    """

    def __init__(self, unit: CompilationUnit, copies_arrays: bool = True) -> None:
        self._unit, self._copies_arrays = unit, copies_arrays
        self.objects: dict[int, object] = {}
        """Each list, array and object that has been made, by its native address."""

    def unpack(self, kinds: KindSet, tag: int, bits: int) -> object:
        """Return the object for a tag and bits. The tag is ignored if `kinds` has one member.

        Raises `UnsupportedError` if the value has no Python form, or is nested too deeply.
        """
        try:
            return self._value(kinds, tag, bits)
        except (RecursionError, ctypes.ArgumentError):  # ctypes wraps one raised within it.
            raise UnsupportedError("it hands Python a value that is nested too deeply") from None

    def _value(self, kinds: KindSet, tag: int, bits: int) -> object:
        for kind in (members := kinds.root.members).values():
            if kind.tag == tag or len(members) == 1:
                break
        family = kind.family
        if family.layout == "scalar":
            return decode(family.cls, bits)
        if family.layout == "static":
            assert isinstance(family.detail, Identity)
            return family.detail.target
        if family.layout == "foreign":
            return ctypes.cast(bits, ctypes.py_object).value
        if bits in self.objects:
            return self.objects[bits]
        if family.layout == "sequence":
            return self._sequence(kind.root, bits)
        if family.cls is np.ndarray:
            return self.objects.setdefault(bits, self._array(kind, bits))
        return self._record(kind, bits)

    def _sequence(self, kind: Kind, address: int) -> object:
        length, first = _words_at(address, 2)
        kinds = kind.field(ITEM)
        if kind.family.cls is str:
            return "".join(map(chr, _words_at(first, length)))
        items: list[object] = []
        if kind.family == LIST:
            self.objects[address] = items
        classes = [family.cls for family in kinds.root.members if family.layout == "scalar"]
        if len(kinds.root.members) > 1:
            words = _words_at(first, 2 * length)
            pairs = zip(words[1::2], words[::2], strict=True)
            items += [self._value(kinds, tag, bits) for tag, bits in pairs]
        elif classes == [float]:
            items += DOUBLES[first // WORD : first // WORD + length].tolist()
        elif classes == [int]:
            items += _words_at(first, length)
        else:
            items += [self._value(kinds, 0, bits) for bits in _words_at(first, length)]
        return items if kind.family == LIST else kind.family.cls(items)

    def _record(self, kind: Kind, address: int) -> object:
        cls = kind.family.cls
        if kind.family.layout == "object" and is_plain_class(cls):
            items = [self._field(kind, address, CONTENTS)] if issubclass(cls, tuple) else []
            made = self.objects.setdefault(address, cast(Any, cls).__new__(cls, *items))
            for name, value in self._fields(kind, address).items():
                if name != CONTENTS:
                    object.__setattr__(made, str(name), value)
                elif not items:
                    fill(made, value)
            return made
        stand_in = find_stand_in(cls)
        if hasattr(stand_in, "_refill"):
            blank = stand_in._blank(cls, functools.partial(self._field, kind, address))
            self.objects[address] = blank
            stand_in._refill(blank, self._fields(kind, address))
            return blank
        if hasattr(stand_in, "_from_fields"):
            restored = stand_in._from_fields(cls, self._fields(kind, address))
            return self.objects.setdefault(address, restored)
        if issubclass(cls, tuple):
            return tuple.__new__(cls, self._fields(kind, address).values())
        if cls in (range, slice, complex):
            return cls(*self._fields(kind, address).values())
        raise UnsupportedError(f"it hands {described(kind.family)} to Python")

    def _fields(self, kind: Kind, address: int) -> dict[Hashable, object]:
        names = [name for name in self._unit.fields(kind.family) if name != IDENTITY_HASH]
        fields = {name: self._field(kind, address, name) for name in names}
        return {name: value for name, value in fields.items() if value is not MISSING}

    def _field(self, kind: Kind, address: int, name: Hashable) -> object:
        if not (count := len(kind.field(name).root.members)):
            return MISSING
        offset = WORD * self._unit.position(kind.family, name)
        (tag,) = _words_at(address - WORD - offset, 1) if count > 1 else (0,)
        (bits,) = _words_at(address + offset, 1)
        return self._value(kind.field(name), tag, bits)

    def _array(self, kind: Kind, address: int) -> NDArray[Any]:
        data, *sizes = _words_at(address, kind.family.size)
        shape, strides = tuple(sizes[: len(sizes) // 2]), tuple(sizes[len(sizes) // 2 :])
        assert isinstance(kind.family.detail, type)
        view = view_at(data, np.dtype(kind.family.detail), shape, strides)
        return view.copy("K") if self._copies_arrays else view
