import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Generic, Literal, NewType, TypeVar

import numpy as np
import pytest
from numpy.typing import NDArray

import stgp
from stgp import library, primitive
from stgp.types.reading import read_type
from stgp.types.subtyping import is_subtype
from tests.samples import Side, Window, set_of

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
T_contra = TypeVar("T_contra", contravariant=True)


class Animal: ...


class Dog(Animal): ...


class Box(Generic[T]): ...


class Source(Generic[T_co]): ...


class Sink(Generic[T_contra]): ...


class Kennel(Source[Dog]): ...


Pet = TypeVar("Pet", bound=Animal)
Narrow = NewType("Narrow", Window)


def fits(left, right):
    return is_subtype(read_type(left, "left"), read_type(right, "right"))


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (Dog, Animal),
        (None, int | None),
        (Narrow, int),
        (Literal[1, 2], int),
        (Literal[Side.LEFT], Side),
        (list[Dog], Sequence[Animal]),
        (str, Sequence[str]),
        (tuple[Dog, int], tuple[Animal, int | None]),
        (tuple[int, int], tuple[int, ...]),
        (dict[str, Dog], Mapping[str, Animal]),
        (Source[Dog], Source[Animal]),
        (Kennel, Source[Animal]),
        (Sink[Animal], Sink[Dog]),
        (Callable[[Animal], Dog], Callable[[Dog], Animal]),
        (NDArray[np.float64], object),
    ],
)
def test_subtypes_fit_one_way(narrow, wide):
    assert fits(narrow, wide)
    assert not fits(wide, narrow)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (bool, int),
        (int, float),
        (list[Dog], list[Animal]),
        (Box[Dog], Box[Animal]),
        (Literal[1], Literal[True]),
        (tuple[int], tuple[int, int]),
        (NDArray[np.float64], NDArray[np.int64]),
    ],
)
def test_unrelated_types(one, other):
    assert not fits(one, other)
    assert not fits(other, one)


def test_equal_types_written_differently():
    assert read_type(Annotated[int, "metres"], "") == read_type(int, "")
    assert fits(bool, Literal[True, False])


@pytest.mark.parametrize("annotation", [(float, float), list, Any, Callable[..., int], 3])
def test_unsupported_annotations_are_refused_by_name(annotation):
    def move(position: annotation) -> float: ...

    with pytest.raises(stgp.StgpError, match="parameter 'position' of move"):
        primitive(move)


def test_missing_annotations_are_refused_by_name():
    with pytest.raises(stgp.StgpError, match="parameter 'b' of f has no annotation"):
        primitive(eval("lambda b: b"), name="f")

    def g(a: int): ...

    with pytest.raises(stgp.StgpError, match="result of g has no annotation"):
        primitive(g)


def test_annotations_as_text_may_name_local_classes():
    class Local: ...

    @primitive
    def make(count: "int") -> "list[Local]": ...

    assert make(stgp.constant(1)).type == list[Local]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is new in 3.12")
def test_the_syntax_of_3_12():
    scope = {}
    exec("type Row[T] = list[T]\ndef first[T](items: Row[T]) -> T: return items[0]", scope)
    assert primitive(scope["first"])(stgp.constant([1, 2])).type is int


def test_bounds_and_constraints_limit_instances():
    @primitive
    def groom(pet: Pet) -> Pet:
        return pet

    primitives = set_of([groom], {"dog": Dog, "n": int}, Dog)
    assert primitives.parse("groom(dog)").type is Dog
    with pytest.raises(stgp.TypeMismatchError):
        groom(primitives.variable("n"))
    with pytest.raises(stgp.TypeMismatchError):
        library.add(stgp.constant(1), stgp.constant(1.0))


def test_a_generic_signature_gives_no_way_to_invent_its_type():
    members = [library.head, library.length, stgp.constant(0)]
    primitives = set_of(members, {"items": list[T]}, T, prune=True)
    assert list(primitives.report.pruned) == ["length", "0"]
    assert primitives.compile("head(items)")(["a"]) == "a"


def test_a_constrained_signature_can_use_what_takes_each_constraint():
    number = TypeVar("number", int, float)
    double = set_of([library.add], {"a": number}, number).compile("add(a, a)")
    assert (double(2), double(0.25)) == (4, 0.5)


def test_the_universe_of_types_is_bounded():
    primitives = set_of([library.wrap, library.length], {"n": int}, int)
    assert primitives.parse("length(wrap(n))").size == 3
    with pytest.raises(stgp.TypeMismatchError):
        set_of([library.wrap, library.length], {"n": int}, int, types=[list[int]]).parse("wrap(n)")
    assert max(len(str(t)) for t in primitives.grammar.vocabulary.types) < len("list[list[int]]")


def test_pairs_that_zip_makes_can_be_taken_apart():
    members = [library.zip_, library.sum_of, library.first, library.second, library.mul]
    primitives = set_of(members, {"xs": list[int], "ys": list[int]}, int)
    dot = primitives.compile("sum_of(lambda p: mul(first(p), second(p)), zip(xs, ys))")
    assert dot([1, 2], [3, 4]) == 11
