"""The values that probing starts from: edge cases of each type, and the user's `samples=`.

Strings and objects are never made up, since a primitive may rightly expect a certain form of them.
"""

from __future__ import annotations

import collections.abc
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias, TypeVar

from stgp.errors import StgpError, TypeMismatchError, brief, suggestion
from stgp.grammar.vocabulary import Vocabulary
from stgp.interpreters.isolation.copying import deep_copy
from stgp.types.promises import unrefined
from stgp.types.reading import read_type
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
    finite_values,
)
from stgp.types.values import converter, is_instance

Samples: TypeAlias = Iterable[object] | Mapping[object, Iterable[object]]
TypedValue: TypeAlias = tuple[Type, object]

_CONTAINERS: dict[type, type] = {
    **{cls: cls for cls in (list, tuple, set, frozenset)},
    collections.abc.Sequence: list,
    collections.abc.Iterable: list,
    collections.abc.Collection: list,
}


def edge_values(type_: Type) -> list[object]:
    """Values of a type on which code often fails, such as zero and an empty list.

    A `NewType` has none, since it may stand for only some values of its base.
    """
    if finite := finite_values(type_):
        return list(finite)
    match type_:
        case _ if type_ == INT:
            return [0, 1, -1, 2, -7, 100]
        case _ if type_ == FLOAT or isinstance(type_, Quantity):
            return [1.0, 0.0, -1.0, 0.5, -2.5, 100.0]
        case Refined((base,), promise):
            return list(filter(promise.holds, edge_values(base)))
        case UnionType(args):
            return [value for arg in args for value in edge_values(arg)]
        case Distinct(TypeVar(), base):
            return edge_values(INT if base == OBJECT else base)
        case TupleType(args):
            return list(itertools.islice(itertools.product(*map(edge_values, args)), 12))
        case Instance(cls, (item,)) if cls in _CONTAINERS:
            items = edge_values(item)
            lists = [[], *([one] for one in items[:3]), *([items] if len(items) > 1 else [])]
            return list(map(_CONTAINERS[cls], lists))
        case Instance(cls, (key, value)) if cls in (dict, collections.abc.Mapping):
            return [{}, dict(zip(edge_values(key), edge_values(value), strict=False))]
    return []


def read_samples(vocabulary: Vocabulary, samples: Samples) -> list[TypedValue]:
    """Copies of the user's `samples=`, each with its type."""
    if not isinstance(samples, Iterable) or isinstance(samples, str):
        raise StgpError(f"`samples=` takes a list of values, not {brief(samples)}.")
    if isinstance(samples, Mapping):
        found = [pair for item in samples.items() for pair in _labelled(vocabulary, *item)]
    else:
        found = [pair for value in samples for pair in _unlabelled(vocabulary, value)]
    return [(type_, converter(type_)(deep_copy(value))) for type_, value in found]


def _labelled(
    vocabulary: Vocabulary, label: object, values: Iterable[object]
) -> Iterator[TypedValue]:
    """The samples that were given under a label, which is a parameter's name or a type."""
    inputs = {param.name: param.type for param in vocabulary.signature.inputs}
    if isinstance(label, str) and label not in inputs:
        raise StgpError(f"`samples=` names no parameter {label!r}. {suggestion(label, inputs)}")
    type_ = inputs[label] if isinstance(label, str) else read_type(label, "A key of `samples=`")
    name = vocabulary.aliases.spell(type_)
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise StgpError(f"`samples=` takes a list of values for {name}, not {brief(values)}.")
    for value in values:
        if not is_instance(value, type_):
            raise TypeMismatchError(f"The sample {brief(value)} is not {name}.")
        yield type_, value


def _unlabelled(vocabulary: Vocabulary, value: object) -> list[TypedValue]:
    """The types for a sample that has no label.

    It is taken as the first of these that fits: a value of some parameters, a tuple with a value
    for every parameter, or a value of other types in the set.
    """
    inputs = [param.type for param in vocabulary.signature.inputs]
    if found := [(type_, value) for type_ in inputs if is_instance(value, type_)]:
        return found
    if isinstance(value, tuple) and is_instance(value, TupleType(tuple(inputs))):
        return list(zip(inputs, value, strict=True))
    for wanted in (*inputs, TupleType(tuple(inputs))):
        if is_instance(value, unrefined(wanted)):
            raise TypeMismatchError(
                f"The sample {brief(value)} is not {vocabulary.aliases.spell(wanted)}. If it is "
                "meant for another type, give `samples=` as lists by type."
            )
    plain: list[Type] = [t for t in vocabulary.types if isinstance(t, Instance | TupleType)]
    if found := [(type_, value) for type_ in plain if is_instance(value, type_)]:
        return found
    raise TypeMismatchError(f"The sample {brief(value)} is of no type that the set uses.")
