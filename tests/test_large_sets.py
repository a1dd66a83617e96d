"""Building a set takes work in proportion to its tables."""

from collections import abc, deque
from typing import Generic, Literal, NewType, TypeVar

import pytest

import stgp
from stgp.types import index
from stgp.types.reading import read_type
from stgp.types.subtyping import is_subtype
from tests import large_sets
from tests.samples import Side

T_contra = TypeVar("T_contra", contravariant=True)
Id, Ids = NewType("Id", int), NewType("Ids", list[int])
Base, Child = large_sets.subclasses(2)


class Sink(Generic[T_contra]): ...


class Row(list[int]): ...


def test_the_index_finds_exactly_the_types_that_fit():
    plain = [int, bool, str, None, object, Id, Ids, Base, Child, Row, Side, range, list, tuple[()]]
    plain += [int | None, Child | str, Literal[1], Literal[True, False], Literal[tuple(Side)]]
    makers = list, set, frozenset, deque, Sink, abc.Sequence, abc.Iterable, abc.Set
    annotations = [*plain, list[list[int]], abc.Sequence[list[int]], abc.Sized]
    for one in int, bool, str, Id, Base, Child, int | None:
        annotations += [maker[one] for maker in makers]
        annotations += [tuple[one, ...], tuple[one, one], tuple[one], list[one] | None]
        annotations += [dict[one, int], abc.Mapping[one, int], abc.Callable[[one], Base]]
        annotations += [abc.Callable[[], one]]
    types = [read_type(one, "a type") for one in annotations if one is not list]
    found = index.TypeIndex(types)
    for slot in types:
        assert found.fitting(slot) == [t for t in dict.fromkeys(types) if is_subtype(t, slot)], slot


@pytest.mark.parametrize("make", [large_sets.classes, large_sets.new_types, large_sets.lists])
def test_unrelated_types_are_not_compared(make, monkeypatch):
    pairs = []
    monkeypatch.setattr(index, "is_subtype", lambda *pair: pairs.append(pair) or is_subtype(*pair))
    members, signature = large_sets.chain(make(100), large_sets.WITH_IF, leaf_every=50)
    primitives = stgp.PrimitiveSet(members, signature=signature)
    assert primitives.grammar.start.row.least_depth == 49
    assert len(pairs) < 200
