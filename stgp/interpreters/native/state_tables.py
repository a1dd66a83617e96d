"""Packing a `StateTable` without making its states in Python.

Only the first state is packed. Its image is repeated for each row, and the columns are written over
the copies.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.addresses import address_of
from stgp.compiler.executable import Executable
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import ITEM, KindSet
from stgp.compiler.packing import Images, Packer, UnexpectedKindError, Words
from stgp.interpreters.cases import StateTable


def pack_table(executable: Executable, kinds: KindSet, table: StateTable[Any]) -> Images:
    """An image for each state of a table. Raises `UnsupportedError`."""
    if not all(map(_fits_in_words, table.columns.values())):
        return executable.pack(kinds, [(state, None) for state in table])
    try:
        return _pack(executable, kinds, table)
    except UnexpectedKindError:
        executable.widen(kinds, [(table[0], None)])
    return _pack(executable, kinds, table)


def _fits_in_words(column: NDArray[Any]) -> bool:
    return np.can_cast(column.dtype, np.float64 if column.dtype.kind == "f" else np.int64)


def _pack(executable: Executable, kinds: KindSet, table: StateTable[Any]) -> Images:
    packer, state = Packer(executable.unit, is_private=True), table[0]
    segment = packer.pack_image(kinds, (state, None))
    first = segment.placed({})
    words, record = np.tile(first, (len(table), 1)), packer.location(state)
    for name, column in table.columns.items():
        at = record.index + executable.unit.position(record.kind.family, name)
        if isinstance(getattr(state, name), np.ndarray):
            data = first[first[at] // WORD]
            rows = np.ascontiguousarray(column).reshape(len(table), -1).view(np.uint8)
            words.view(np.uint8)[:, data : data + rows.shape[1]] = rows
        else:
            _write_column(packer, words, at, getattr(state, name), column)
    links = np.array(segment.links.get(segment, []), np.int64)
    images = np.tile([0, len(first), address_of(links), len(links)], (len(table), 1))
    images[:, 0] = address_of(words) + words.strides[0] * np.arange(len(table))
    return Images(images, (words, links, packer.kept))


def _write_column(
    packer: Packer, words: Words, at: int, example: Any, column: NDArray[Any]
) -> None:
    """Write a column into word `at` of every row, or into the list that this word points to."""
    if column.ndim == 1:
        words[:, at].view(np.float64 if column.dtype.kind == "f" else np.int64)[...] = column
        return
    header = packer.location(example)
    # An item takes two words if it needs a tag.
    width = 2 if len(header.kind.field(ITEM).root.members) > 1 else 1
    first = words[0, header.index + 1] // WORD
    for index, item in enumerate(example):
        _write_column(packer, words, first + width * index, item, column[:, index])
