"""Python objects into the memory that a layout describes, and back."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.interpreters.native.kinds import Kind, decode, encode, is_scalar
from stgp.interpreters.native.layout import (
    WORD,
    Block,
    Cell,
    Foreign,
    Layout,
    Record,
    Series,
    claim,
    parts_of,
)
from stgp.interpreters.native.values import is_plain_array

Words: TypeAlias = NDArray[np.int64]


class MisfitError(Exception):
    """The values are not like those that the layout was made for."""


def _require(holds: object) -> None:
    if not holds:
        raise MisfitError


def part(words: Words, record: Record, name: object) -> Words:
    """The words of one field, in one row or in each of many."""
    start = record.offset(name) // WORD
    return words[..., start : start + record.fields[name].size // WORD]


@attrs.frozen
class Packer:
    """Packs and unpacks with one kernel's tags."""

    tags: Mapping[Kind, int]

    def pack(self, layout: Layout, values: Sequence[Any], into: Words, seen: set[int]) -> None:
        """Write each value to its row."""
        if not isinstance(layout, Cell | Foreign) and type(values[0]) is not tuple:
            _require(claim(values, seen))
        match layout:
            case Cell(kinds):
                _require(all(type(value) in kinds and is_scalar(value) for value in values))
                into[:, 0] = [encode(value) for value in values]
                if len(kinds) > 1:
                    into[:, 1] = [self.tags[type(value)] for value in values]
            case Block():
                _require(all(map(is_plain_array, values)))
                _require(len({(value.dtype, value.shape) for value in values}) == 1)
                self.pack_column(layout, np.stack(values), into)
            case Series(item):
                _require(all(type(v) is list and len(v) <= layout.capacity for v in values))
                into[:, 0] = [len(value) for value in values]
                for value, row in zip(values, into, strict=True):
                    self.pack(item, value, _items(layout, row, len(value)), seen)
            case Record(cls, fields):
                _require(all(type(value) is cls for value in values))
                parts = [parts_of(value) or {} for value in values]
                _require(all(found.keys() == fields.keys() for found in parts))
                for name, field in fields.items():
                    self.pack(
                        field, [found[name] for found in parts], part(into, layout, name), seen
                    )

    def pack_column(self, layout: Layout, column: NDArray[Any], into: Words) -> None:
        """Write each row of an array as a whole field, without making Python objects."""
        match layout:
            case Cell(kinds):
                kind = {"b": bool, "f": float}.get(column.dtype.kind, int)
                wide = np.float64 if kind is float else np.int64
                _require(column.shape == into.shape[:-1] and np.can_cast(column.dtype, wide))
                _require(kind in kinds or column.size == 0)
                into[..., 0].view(wide)[...] = column
                if len(kinds) > 1 and column.size:
                    into[..., 1] = self.tags[kind]
            case Block(kind, shape):
                _require(column.dtype.type is kind and column.shape[1:] == shape)
                data = np.ascontiguousarray(column, kind).reshape(len(column), -1).view(np.uint8)
                into.view(np.uint8)[:, : layout.data_size] = data
            case Series(item):
                _require(column.ndim == 2 and column.shape[1] <= layout.capacity)
                into[:, 0] = column.shape[1]
                self.pack_column(item, column, _items(layout, into, column.shape[1]))
            case Record():
                raise MisfitError

    def unpack(self, layout: Layout, words: Words, old: Any) -> Any:
        """The value in one row. `old` is what was packed there, and is updated if it is mutable."""
        match layout:
            case Cell(kinds):
                kind = kinds[0] if len(kinds) == 1 else list(self.tags)[words[1]]
                return decode(kind, int(words[0]))
            case Block(kind, shape):
                old[...] = words.view(np.uint8)[: layout.data_size].view(kind).reshape(shape)
            case Series(item):
                old[:] = [self.unpack(item, row, None) for row in _items(layout, words, words[0])]
            case Record(cls, fields):
                new = {
                    name: self.unpack(fields[name], part(words, layout, name), value)
                    for name, value in (parts_of(old) or {}).items()
                }
                if cls is tuple:
                    return tuple(new.values())
                for name, value in new.items():
                    object.__setattr__(old, name, value)
        return old


def _items(series: Series, words: Words, count: int) -> Words:
    """The cells of a list's first items, with one more axis."""
    width = series.item.size // WORD
    return words[..., 1 : 1 + count * width].reshape(*words.shape[:-1], count, width)
