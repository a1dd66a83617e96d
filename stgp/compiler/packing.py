"""Laying out Python objects as native code expects them.

What native code may change goes in a *private* segment, which is copied to the heap for each call.
All else goes in a *shared* segment, which every call and thread reads where it is.
"""

from __future__ import annotations

import array
import ctypes
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.compiler.absorbing import array_data
from stgp.compiler.addresses import address_of, is_native
from stgp.compiler.families import family_of, has_identity, parts_of
from stgp.compiler.inference import MUTATED
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import BYTES, IDENTITY_HASH, ITEM, MISSING, STRING, TUPLE, Kind, KindSet
from stgp.compiler.memory import HEADER_BYTES, tag_words
from stgp.compiler.scalars import encode
from stgp.compiler.unit import CompilationUnit

Words: TypeAlias = NDArray[np.int64]

IMAGE_BYTES = 4 * WORD
"""The size of a row of `Images.table`."""


class UnexpectedKindError(Exception):
    """A value is unlike those that the code was compiled for. Absorbing it makes it fit."""


@attrs.define(eq=False)
class Segment:
    """A block of words that can be relocated.

    `links` has, for each target segment, the indexes of the words here that are offsets into it.
    """

    words: array.array[int] = attrs.Factory(lambda: array.array("q"))
    links: dict[Segment, list[int]] = attrs.Factory(dict)

    def reserve(self, count: int) -> int:
        """Append words that are zero, and return the index of the first."""
        self.words.frombytes(bytes(WORD * count))
        return len(self.words) - count

    def link(self, index: int, target: Segment, offset: int) -> None:
        self.words[index] = offset
        self.links.setdefault(target, []).append(index)

    def placed(self, addresses: dict[Segment, int]) -> Words:
        """Return the words, having turned offsets into the given segments into addresses."""
        words = np.frombuffer(self.words, np.int64)
        for target, address in addresses.items():
            words[self.links.get(target, [])] += address
        return words


@attrs.frozen
class Location:
    """Where a value was packed: the index of the word that its address points at."""

    kind: Kind
    segment: Segment
    index: int


class Packer:
    """Packs values into one shared segment and any number of private ones.

    `is_private` forces every value into one or the other. By default a value is private if the code
    may change it.
    """

    def __init__(self, unit: CompilationUnit, is_private: bool | None = None) -> None:
        self.unit = unit
        self.shared = self.private = Segment()
        self.kept: list[object] = []
        """Objects that the words refer to, which must live as long as they do."""
        self.foreign: list[object] = []
        """The kept objects that have no native form, which the words refer to by `id`."""
        self._is_private = is_private
        self._needs_copy: dict[Kind, bool] = {}
        self._locations: dict[Hashable, Location] = {}
        self._data_offsets: dict[int, int] = {}
        self._pending: list[tuple[Location, Any]] = []

    def start_private(self) -> Segment:
        """Start a new private segment, in which later values are packed afresh."""
        self.private, self._locations, self._data_offsets = Segment(), {}, {}
        return self.private

    def pack(self, segment: Segment, index: int, kinds: KindSet, value: object) -> int:
        """Pack a value into a word, and return its tag. Raises `UnexpectedKindError`."""
        tag = self._put(segment, index, kinds, value)
        while self._pending:
            location, item = self._pending.pop()
            self._fill(location, item)
        return tag

    def pack_image(self, kinds: KindSet, value: object) -> Segment:
        """A new private segment, which starts with the tag and bits of a value."""
        segment = self.start_private()
        segment.reserve(2)
        segment.words[0] = self.pack(segment, 1, kinds, value)
        return segment

    def location(self, value: object) -> Location:
        """Where a list or an object was packed."""
        return self._locations[id(value)]

    def may_change(self, kinds: KindSet) -> bool:
        """Whether code may change a value of some kinds, or anything that it leads to."""
        return any(map(self._must_copy, kinds.root.members.values()))

    def _put(self, segment: Segment, index: int, kinds: KindSet, value: object) -> int:
        family, members = family_of(value), kinds.root.members
        kind = members.get(family) or (members.get(TUPLE) if family.cls is tuple else None)
        if kind is None:
            raise UnexpectedKindError
        if family.layout == "scalar":
            segment.words[index] = encode(value)
        elif family.layout == "foreign":
            self.kept.append(value)
            self.foreign.append(value)
            segment.words[index] = id(value)
        elif family.layout != "static":
            location = self._locate(kind.root, value)
            segment.link(index, location.segment, WORD * location.index)
        return kind.tag

    def _locate(self, kind: Kind, value: Any) -> Location:
        """Return a value's location.

        For a new value, reserve its words and queue it for filling.
        """
        family = kind.family
        key = id(value) if has_identity(family) else (id(value), kind)
        if (location := self._locations.get(key)) is None:
            segment = self.private if self._must_copy(kind) else self.shared
            below, size = 0, HEADER_BYTES // WORD
            if family.layout != "sequence":
                below, size = tag_words(self.unit, kind), len(self.unit.fields(family)) or 1
            location = Location(kind, segment, segment.reserve(below + size) + below)
            self._locations[key] = location
            self._pending.append((location, value))
            self.kept.append(value)
        elif location.kind is not kind:
            raise UnexpectedKindError
        return location

    def _must_copy(self, kind: Kind) -> bool:
        """Whether code may change a value of a kind, or anything that it leads to."""
        if self._is_private is not None:
            return self._is_private
        if kind not in self._needs_copy:
            self._needs_copy[kind] = any(map(self._is_mutated, _reachable(kind)))
        return self._needs_copy[kind]

    def _is_mutated(self, kind: Kind) -> bool:
        if kind.family.cls is np.ndarray and kind.family.layout != "foreign":
            kind = array_data(self.unit, kind.family.detail)
        return self.unit.is_marked(kind.field(MUTATED))

    def _fill(self, location: Location, value: Any) -> None:
        family = location.kind.family
        if family.layout == "sequence":
            self._fill_sequence(location, value)
        elif family.cls is np.ndarray:
            self._fill_array(location, value)
        else:
            self._fill_record(location, value)

    def _fill_sequence(self, location: Location, value: Sequence[Any]) -> None:
        kind, segment, at = location.kind, location.segment, location.index
        words, kinds = segment.words, kind.field(ITEM)
        is_text = kind.family in (STRING, BYTES)
        words[at], words[at + 2] = len(value), hash(value) if is_text else len(value)
        segment.link(at + 1, segment, WORD * len(words))
        if is_text:
            words.extend(map(ord, value) if isinstance(value, str) else value)
            return
        members = [family.cls for family in kinds.root.members if family.layout == "scalar"]
        width = 2 if len(kinds.root.members) > 1 else 1
        if width == 1 and members in ([int], [float]) and set(map(type, value)) == set(members):
            try:
                words.frombytes(array.array("q" if members == [int] else "d", value).tobytes())
            except OverflowError:
                raise UnexpectedKindError from None
            return
        first = segment.reserve(width * len(value))
        for index, item in zip(range(first, len(words), width), value, strict=True):
            tag = self._put(segment, index, kinds, item)
            if width == 2:
                words[index + 1] = tag

    def _fill_record(self, location: Location, value: object) -> None:
        kind, segment, at = location.kind, location.segment, location.index
        parts, positions = parts_of(value, kind.family), self.unit.fields(kind.family)
        self.kept.append(parts)
        if IDENTITY_HASH in positions:
            parts[IDENTITY_HASH] = object.__hash__(value)
        if not parts.keys() <= positions.keys():
            raise UnexpectedKindError
        for name, position in positions.items():
            kinds = kind.field(name)
            if name in parts or kinds.root.members:
                tag = self._put(segment, at + position, kinds, parts.get(name, MISSING))
                if len(kinds.root.members) > 1:
                    segment.words[at - 1 - position] = tag

    def _fill_array(self, location: Location, value: NDArray[Any]) -> None:
        segment, at = location.segment, location.index
        segment.words[at + 1 : at + 1 + 2 * value.ndim] = array.array(
            "q", value.shape + value.strides
        )
        needs_copy = self._is_private
        if needs_copy is None:
            needs_copy = self._is_mutated(location.kind) and value.flags.writeable
        if is_native(value) or not needs_copy:
            segment.words[at] = address_of(value)
            return
        # Views of one array stay views of one copy.
        owner = value.base if isinstance(value.base, np.ndarray) else value
        low, high = np.lib.array_utils.byte_bounds(owner)
        if id(owner) not in self._data_offsets:
            self._data_offsets[id(owner)] = WORD * len(segment.words)
            segment.words.frombytes(ctypes.string_at(low, high - low) + bytes((low - high) % WORD))
        segment.link(at, segment, self._data_offsets[id(owner)] + address_of(value) - low)


def _reachable(kind: Kind) -> Iterator[Kind]:
    """Yield a kind, and every kind that its fields lead to."""
    seen = {kind.root}
    for found in (queue := [kind.root]):
        yield found
        for kinds in list(found.fields.values()):
            new = {member.root for member in kinds.root.members.values()} - seen
            seen |= new
            queue += new


@attrs.frozen(eq=False)
class Images:
    """Some values, each packed so that native code can make its own copy; see `load_image`.

    A row of `table` has the address of a private segment and its count of words, then the address
    of the indexes of the words that hold offsets and their count. A segment starts with the tag and
    bits of the value.
    """

    table: Words
    kept: object

    def __len__(self) -> int:
        return len(self.table)


def pack_images(unit: CompilationUnit, kinds: KindSet, values: Sequence[object]) -> Images:
    """Pack each value as an image for `load_image`. Raises `UnexpectedKindError`."""
    packer = Packer(unit)
    segments = [packer.pack_image(kinds, value) for value in values]
    addresses = {packer.shared: packer.shared.words.buffer_info()[0]}
    packer.shared.placed(addresses)
    parts = [(s.placed(addresses), np.array(s.links.get(s, []), np.int64)) for s in segments]
    rows = [
        [address_of(words), len(words), address_of(links), len(links)] for words, links in parts
    ]
    return Images(np.array(rows, np.int64).reshape(-1, 4), (packer.shared, packer.kept, parts))


def pack_shared(
    unit: CompilationUnit, values: Sequence[tuple[KindSet, object]]
) -> tuple[Words, object]:
    """Pack read-only values, each with its kinds. Raises `UnexpectedKindError`.

    Returns an array that starts with their bits and then their tags, and an object to keep alive
    for as long as the array is used.
    """
    packer, count = Packer(unit, is_private=False), len(values)
    segment = packer.shared
    segment.reserve(2 * count + 1)
    for index, (kinds, value) in enumerate(values):
        segment.words[count + index] = packer.pack(segment, index, kinds, value)
    return segment.placed({segment: segment.words.buffer_info()[0]}), packer.kept
