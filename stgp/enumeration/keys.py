"""A value's *key*: 64 bits that stand for its class and its content.

The key of an `int` is the number itself, and that of another scalar is its bits xor a word for its
class. Any other key is a hash, which two different values are taken never to share. `native_keys`
computes the same keys in machine code. A string's key differs between processes.
"""

from __future__ import annotations

import enum
import functools
import hashlib
import io
import itertools
import math
import pickle
import struct
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.families import is_named_tuple, is_plain_class, parts_of
from stgp.compiler.kinds import Family
from stgp.compiler.scalars import (
    INT_MAX,
    INT_MIN,
    Class,
    encode,
    is_float,
    is_scalar,
    is_scalar_class,
    memoised,
)
from stgp.interpreters.isolation.copying import is_equal_only_to_itself

Keys: TypeAlias = NDArray[np.int64]


class _Missing(enum.Enum):
    FAULT = enum.auto()


FAULT = _Missing.FAULT
"""Stands for the value of a program that raises."""

FAULT_KEY = 0x6B1F_93D4_57A2_C8E0
"""Stands for the key of a program that raises."""

# An evaluator puts one of these in place of a candidate's first key.
DROPPED_KEY = FAULT_KEY + 1
"""The candidate raises on some row, and the bank does not keep faults."""
ABANDONED_KEY = FAULT_KEY + 2
"""The candidate takes too many steps, or gives too long a value, on some row."""
UNDECIDED_KEY = FAULT_KEY + 3
"""Native code handed the candidate back, so Python must evaluate it."""

MULTIPLIER = 0x5851_F42D_4C95_7F2D
NAN_BITS = encode(math.nan)

_MIN_VECTORISED_LISTS = 24
"""For fewer lists than this, Python's loop is quicker than NumPy's calls."""
_MASK = (1 << 64) - 1
_DOUBLE, _WORD = struct.Struct("d"), struct.Struct("q")
_unique_numbers = itertools.count()


class TooLongError(Exception):
    """A value is, or holds, a string or a collection with more items than are allowed."""


def key_of(value: object, max_length: int = sys.maxsize) -> int:
    """The key of a value. One that cannot be read or pickled gets a new key each time.

    Raises `TooLongError` if a string or a collection in it has more than `max_length` items.
    """
    try:
        return _key(value, max_length)
    except RecursionError:  # The value contains itself.
        return _new_key()


def keys_of(values: Sequence[Any], max_length: int = sys.maxsize) -> Keys:
    """The key of each value, or `ABANDONED_KEY` for one that is too long."""
    classes = set(map(type, values))
    if classes == {list}:
        keys = _keys_of_flat_lists(values, max_length)
    else:
        keys = _keys_of_scalars(values, classes, max_length)
    if keys is not None:
        return keys

    def key_or_abandoned(value: object) -> int:
        try:
            return key_of(value, max_length)
        except TooLongError:
            return ABANDONED_KEY

    return np.array(list(map(key_or_abandoned, values)), np.int64)


def _keys_of_scalars(values: Sequence[Any], classes: set[type], max_length: int) -> Keys | None:
    """`keys_of` by NumPy, or `None` unless the values' `classes` are just one simple class."""
    if classes == {int} and min(values) >= INT_MIN and max(values) <= INT_MAX:
        return np.array(values, np.int64)
    if classes == {bool}:
        return np.array(values, np.int64) ^ salt(bool)
    if classes == {float}:
        numbers = np.array(values)
        return np.where(np.isnan(numbers), NAN_BITS, numbers.view(np.int64)) ^ salt(float)
    if classes == {str}:
        hashes, lengths = (np.fromiter(map(f, values), np.int64, len(values)) for f in (hash, len))
        return np.where(lengths > max_length, ABANDONED_KEY, hashes ^ lengths ^ salt(str))
    return None


def _keys_of_flat_lists(lists: Sequence[list[object]], max_length: int) -> Keys | None:
    """`keys_of` by NumPy, for many lists of one simple class; `None` for any others.

    It does what `_sequence_key` does, but mixes in the nth item of every list at once.
    """
    if len(lists) < _MIN_VECTORISED_LISTS:
        return None
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    is_abandoned = lengths > max_length
    lengths[is_abandoned] = 0
    items = list(itertools.chain.from_iterable(itertools.compress(lists, lengths.tolist())))
    classes = set(map(type, items))
    if (item_keys := _keys_of_scalars(items, classes, max_length)) is None:
        return None
    keys, starts = mix_arrays(np.array([salt(list)]), lengths), lengths.cumsum() - lengths
    unfinished = np.arange(len(lists))
    for index in range(lengths.max()):
        unfinished = unfinished[lengths[unfinished] > index]
        keys[unfinished] = mix_arrays(keys[unfinished], item_keys[starts[unfinished] + index])
    if classes == {str}:
        owners = np.arange(len(lists)).repeat(lengths)
        is_abandoned[owners[item_keys == ABANDONED_KEY]] = True
    return np.where(is_abandoned, ABANDONED_KEY, keys)


def mix_arrays(states: Keys, words: Keys) -> Keys:
    """`_mix` on each pair of items, with broadcasting."""
    product = ((states ^ words) * MULTIPLIER).view(np.uint64)
    return (product ^ (product >> np.uint64(32))).view(np.int64)


@memoised
def salt(name: Class | str) -> int:
    """A word to mix into keys, for a class or a field's name. It is the same in every process."""
    if name is int:
        return 0
    text = name if isinstance(name, str) else f"{name.__module__}:{name.__qualname__}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def _mix(state: int, word: int) -> int:
    product = ((state ^ word) * MULTIPLIER) & _MASK
    return product ^ (product >> 32)


def _signed(word: int) -> int:
    return ((word - INT_MIN) & _MASK) + INT_MIN


def _new_key() -> int:
    return _signed(_mix(salt("unique"), next(_unique_numbers)))


def _key(value: Any, max_length: int) -> int:
    cls: Class = type(value)
    if cls is int and INT_MIN <= value <= INT_MAX:
        return int(value)
    return _key_function(cls)(value, max_length)


@memoised
def _key_function(cls: Class) -> Callable[[Any, int], int]:
    if cls is str or cls is np.str_:
        return functools.partial(_string_key, salt(str))
    if is_scalar_class(cls):
        return functools.partial(_float_key if is_float(cls) else _scalar_key, salt(cls))
    if cls is list or cls is tuple or is_named_tuple(cls):
        return functools.partial(_sequence_key, salt(cls))
    if cls is dict:
        return _dict_key
    if cls is set or cls is frozenset:
        return _set_key
    if is_plain_class(cls) or cls is object:
        return functools.partial(_object_key, Family(cls, "object"))
    return _pickled_key


def _checked_length(value: Collection[object], max_length: int) -> int:
    if len(value) > max_length:
        raise TooLongError
    return len(value)


def _string_key(class_salt: int, text: str, max_length: int) -> int:
    """The length is mixed in, since strings of different widths can share a `hash`."""
    return hash(text) ^ _checked_length(text, max_length) ^ class_salt


def _float_key(class_salt: int, number: float, max_length: int) -> int:
    bits: int = NAN_BITS if number != number else _WORD.unpack(_DOUBLE.pack(number))[0]
    return bits ^ class_salt


def _scalar_key(class_salt: int, value: object, max_length: int) -> int:
    return encode(value) ^ class_salt if is_scalar(value) else _pickled_key(value, max_length)


def _sequence_key(class_salt: int, items: Sequence[object], max_length: int) -> int:
    state = _mix(class_salt, _checked_length(items, max_length))
    for item in items:
        state = _mix(state, _key(item, max_length))
    return _signed(state)


def _dict_key(mapping: dict[object, object], max_length: int) -> int:
    state = _mix(salt(dict), _checked_length(mapping, max_length))
    for name, item in mapping.items():
        state = _mix(_mix(state, _key(name, max_length)), _key(item, max_length))
    return _signed(state)


def _set_key(items: Collection[object], max_length: int) -> int:
    """The items' keys are summed, so that their order does not matter."""
    start = _mix(salt(type(items)), _checked_length(items, max_length))
    return _signed(_mix(start, sum(_mix(start, _key(item, max_length)) for item in items)))


def _object_key(family: Family, value: object, max_length: int) -> int:
    """A sum over the attributes. A sentinel object, which has none, is keyed by its identity."""
    fields = parts_of(value, family)
    if not fields and is_equal_only_to_itself(value):
        return _signed(_mix(salt(object), id(value)))
    total = sum(_mix(salt(str(name)), _key(part, max_length)) for name, part in fields.items())
    return _signed(_mix(salt(family.cls), total))


def _pickled_key(value: object, max_length: int) -> int:
    pickler = pickle.Pickler(buffer := io.BytesIO())
    pickler.fast = True  # No memo, so equal parts pickle alike even if they are one object.
    try:
        pickler.dump(value)
    except (pickle.PickleError, TypeError, AttributeError, ValueError):
        return _new_key()
    return hash(buffer.getvalue())
