"""Strategies for the arguments that programs are called with."""

from __future__ import annotations

import collections.abc
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

from hypothesis import strategies as st

from stgp.checks.edges import TypedValue, edge_values
from stgp.errors import StgpError
from stgp.evaluation.measures import ByCases
from stgp.evaluation.problem import Problem
from stgp.interpreters.isolation.copying import deep_copy
from stgp.primitive_set import PrimitiveSet
from stgp.types.terms import (
    FLOAT,
    INT,
    OBJECT,
    Distinct,
    Instance,
    Quantity,
    Refined,
    TupleType,
    Type,
    UnionType,
)
from stgp.types.values import INT_MAX, INT_MIN

Subject: TypeAlias = PrimitiveSet[..., Any] | Problem[..., Any]


def set_of(subject: Subject) -> PrimitiveSet[..., object]:
    return subject.primitives if isinstance(subject, Problem) else subject


def arguments(subject: Subject) -> st.SearchStrategy[tuple[object, ...]]:
    """A strategy for tuples of fresh arguments to call programs with.

    Args:
        subject: A set, whose signature gives their types; or a problem, whose own cases are used if
            it has any. A state, a `NewType` or one of your classes is drawn from `samples=`.

    Raises:
        StgpError: If no value of some parameter can be made up.

    Example:
        >>> import hypothesis
        >>> def f(n: int, text: str) -> str: ...
        >>> strategy = testing.arguments(stgp.PrimitiveSet([library.repeat_text], signature=f))
        >>> @hypothesis.settings(max_examples=5, deadline=None, database=None)
        ... @hypothesis.given(strategy)
        ... def test_types(args):
        ...     assert list(map(type, args)) == [int, str]
        >>> test_types()
    """
    measure = subject.measure if isinstance(subject, Problem) else None
    if isinstance(measure, ByCases) and measure.task.run is None:
        cases = measure.cases
        return st.integers(0, len(cases) - 1).map(lambda index: cases[index].copy_args())
    primitives, columns = set_of(subject), []
    for param in primitives.grammar.signature.inputs:
        columns.append(values := _values(param.type, primitives.samples))
        if values.is_empty:
            raise StgpError(
                f"No value of {param.name}: {param.type} can be made up; give the set some in "
                "`samples=`, or pass your own strategy as `args=`."
            )
    return st.tuples(*columns)


def _values(type_: Type, samples: Sequence[TypedValue]) -> st.SearchStrategy[object]:
    """The edge values and the samples of a type, and any others that can be generated."""
    known = [*edge_values(type_), *(value for other, value in samples if other == type_)]
    listed = (
        st.sampled_from(range(len(known))).map(lambda at: deep_copy(known[at]))
        if known
        else st.nothing()
    )
    return listed | _generated(type_, samples)


def _generated(type_: Type, samples: Sequence[TypedValue]) -> st.SearchStrategy[object]:
    """Arbitrary values of a type. It is empty for a class of the user's, and for a `NewType`."""
    match type_:
        case _ if type_ == INT:
            return st.integers(-100, 100) | st.integers(INT_MIN, INT_MAX)
        case _ if type_ == FLOAT or isinstance(type_, Quantity):
            return st.floats(allow_nan=False, allow_infinity=False)
        case Instance(cls) if cls is str:
            return st.text(max_size=20)
        case Distinct(TypeVar(), base):
            return _values(INT if base == OBJECT else base, samples)
        case Refined((base,), promise):
            return _values(base, samples).filter(promise.holds)
        case UnionType(args):
            return st.one_of([_values(arg, samples) for arg in args])
        case TupleType(args):
            return st.tuples(*(_values(arg, samples) for arg in args))
        case Instance(cls, (item,)) if cls in (list, tuple, collections.abc.Sequence):
            items = _values(item, samples)
            lists = st.nothing() if items.is_empty else st.lists(items, max_size=8)
            return lists.map(tuple) if cls is tuple else lists
    return st.nothing()
