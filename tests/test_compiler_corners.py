"""Rules of CPython and NumPy that are easy to miss, each of which a native form must follow."""

import collections
import difflib
import enum
import queue

import numpy as np
import pytest

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.function import NativeFunction
from tests.differential import check

pytest.importorskip("llvmlite")


class Reflecting(list):
    def __radd__(self, other):
        return "reflected" if self[0] else NotImplemented


class Plain(list):
    pass


class Shifted(dict):
    def __getitem__(self, key):
        return super().__getitem__(key) + 100


def test_a_reflected_addition_comes_before_concatenation():
    def add(n):
        items, subclass, line = [1], Plain([1]), collections.deque([1])
        items += Reflecting([n])
        line += Reflecting([n])
        subclass += Reflecting([n])
        subclass += np.ones(1)
        return items, line, list(subclass), Plain([1]) + Reflecting([n])

    check(add, [(0,), (1,)])


def test_only_an_ordered_dict_reads_a_subclass_by_its_own_method():
    check(lambda n: dict(Shifted(a=n)), [(1,)])
    with pytest.raises(UnsupportedError, match=r"may call `Shifted\.__getitem__`"):
        check(lambda n: collections.OrderedDict(Shifted(a=n)), [(1,)])


@pytest.mark.parametrize("name", ["__iter__", "__len__", "__getitem__"])
def test_a_named_tuple_that_is_another_sequence_is_refused(name):
    cls = type("Span", (collections.namedtuple("Pair", "a b"),), {name: lambda *args: 0})
    with pytest.raises(UnsupportedError, match=f"overrides `tuple.{name}`"):
        NativeFunction(lambda n: [*cls(n, 2)], 1)


def test_from_bytes_reads_the_memory_of_numpy_values():
    check(lambda n: (int.from_bytes(np.int16(n)), int.from_bytes(np.full(2, n, np.uint8))), [(3,)])


def test_the_attributes_of_an_enums_members_are_read_one_by_one_and_watched():
    class Coin(enum.Enum):
        SMALL, LARGE = 1, 2

    Coin.LARGE.weight = 5
    native = NativeFunction(lambda coin: getattr(coin, "weight", 0), Coin.SMALL)
    assert (native(Coin.SMALL), native(Coin.LARGE), native.executable.is_stale) == (0, 5, False)
    Coin.LARGE.weight = 6
    assert native.executable.is_stale


def test_the_text_that_an_enum_makes_is_not_remembered():
    symbols = {1: "a"}

    class Suit(enum.Enum):
        CLUBS = 1

        def __str__(self):
            return symbols[self.value]

    native = NativeFunction(lambda suit: f"{suit}{Suit.CLUBS:>2}", Suit.CLUBS)
    assert native(Suit.CLUBS) == "a a"
    symbols[1] = "b"
    assert native(Suit.CLUBS) == "b b"


def writes_a_remembered_view(n):
    view = np.broadcast_to(1.0, n)
    view[0] = 2
    return view


@pytest.mark.parametrize(
    "function",
    [
        writes_a_remembered_view,
        lambda n: getattr(queue.Queue(n), "unfinished_tasks", None),
        lambda n: hasattr(difflib.SequenceMatcher(None, "a" * n, "b"), "a"),
        lambda n: bytes.find("a" * n, 97),
    ],
)
def test_what_a_native_form_lacks_is_handed_back(function):
    check(function, [(2,)], share_handed_back=1)
