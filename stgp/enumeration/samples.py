"""Sample arguments for a lambda. Bodies that behave alike on them are merged."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from stgp.enumeration.table import InputRow
from stgp.types.terms import Type
from stgp.types.values import classes, is_instance

SAMPLE_ROWS = 24
_MAX_ITEMS = 24
"""The most items that are taken from one string or collection."""
_WHOLE_VALUES_EVERY = 3
"""One row in this many takes a whole value as its argument, and not an item of one."""


def sample_rows(
    rows: Sequence[InputRow], values: Sequence[Sequence[object]], binds: Sequence[Type]
) -> list[InputRow]:
    """Some of a bank's rows, each with a likely argument added for each parameter of a lambda.

    `values` has, for each of the first rows, what the smallest programs give there. The result is
    empty if nothing among those has one of the types.
    """
    rng, samples = np.random.default_rng(0), [[*row] for row in _cycled(rows)]
    for type_ in binds:
        wholes = [_of_type(own, type_) for own in values]
        items = [_of_type(itertools.chain.from_iterable(map(_items, own)), type_) for own in values]
        anything = [*itertools.chain(*items, *wholes)]
        if not anything:
            return []
        for number, sample in enumerate(samples):
            own_items, own_wholes = items[number % len(values)], wholes[number % len(values)]
            is_whole = number % _WHOLE_VALUES_EVERY == 0 and own_wholes
            pool = (own_wholes if is_whole else own_items or own_wholes) or anything
            sample.append(pool[int(rng.integers(len(pool)))])
    return list(map(tuple, samples))


def _cycled(rows: Sequence[InputRow]) -> Iterator[InputRow]:
    return itertools.islice(itertools.cycle(rows), SAMPLE_ROWS)


def _of_type(values: Iterable[object], type_: Type) -> list[object]:
    wanted = classes(type_)
    return [value for value in values if isinstance(value, wanted) and is_instance(value, type_)]


def _items(value: object) -> Iterator[object]:
    """The characters of a string, or the items of a collection and theirs."""
    if isinstance(value, str | list | tuple | dict):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        for item in parts[:_MAX_ITEMS]:
            yield item
            if not isinstance(item, str):
                yield from itertools.islice(_items(item), _MAX_ITEMS)
