"""Infers kinds from Python objects, so that compiled code can be given those objects.

To *absorb* a value is to widen a set of kinds until `packing` can pack the value as one of them.
"""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import (
    attributes_of,
    family_of,
    has_contents,
    has_fields,
    has_identity,
    has_one_kind,
    is_plain_class,
    parts_of,
)
from stgp.compiler.inference import GLOBAL, LOCAL
from stgp.compiler.kinds import (
    BYTES,
    ITEM,
    STRING,
    TUPLE,
    Family,
    Kind,
    KindSet,
    array_family,
    scalar_family,
)
from stgp.compiler.scalars import INT_MAX, INT_MIN, is_flag, is_scalar_class
from stgp.compiler.unit import CompilationUnit

_MAX_TUPLE_LENGTHS = 2
"""If one place holds tuples of more lengths than this, they are sequences and not structs."""


def absorb(
    unit: CompilationUnit, kinds: KindSet, values: Sequence[object], is_global: bool = False
) -> None:
    """Widen a set, and the kinds of all the fields inside it, until each of some values fits.

    A global value outlives every call, so it is watched, and native code may not change it.
    """
    seen = unit.absorbed if is_global else {}
    pending = [(kinds, values)]
    while pending:
        kinds, values = pending.pop()
        for family, group in _by_family(values).items():
            kind = _kind_in(unit, kinds, family)
            if family == STRING and np.str_ in map(type, group):
                allow_numpy_strings(unit)
            if family.layout == "foreign":
                unit.foreign_samples.setdefault(family, group[0])
            if family.layout in ("scalar", "static", "foreign") or family in (STRING, BYTES):
                continue
            unit.mark(kind.field(GLOBAL if is_global else LOCAL))
            if family.cls is np.ndarray:
                _absorb_arrays(unit, kind, group, is_global)
                continue
            if has_identity(family):
                group = [value for value in group if _is_new(unit, seen, value, kind)]
                if is_global:
                    unit.watchlist.watch_contents(functools.partial(_contents, family, group))
            pending += _field_values(unit, kind, group)


def allow_numpy_strings(unit: CompilationUnit) -> None:
    """Let a native string stand for a `numpy.str_`, which differs only in its class and `repr`."""
    unit.mark(unit.kind_set(np.str_))


def require_plain_strings(unit: CompilationUnit, action: str) -> None:
    """Refuse an action that could tell a `numpy.str_` from a `str`, if the unit has any."""
    if unit.is_marked(unit.kind_set(np.str_)):
        raise UnsupportedError(f"it {action}, which may be one of NumPy's")


def array_data(unit: CompilationUnit, element: object) -> Kind:
    """Return the kind that holds the marks for all arrays of one dtype, as any may view another."""
    assert isinstance(element, type)
    return unit.kind(array_family(element, 0))


def _by_family(values: Sequence[Any]) -> dict[Family, list[Any]]:
    """Group values by family. For speed, a group of scalars may be left empty."""
    classes = list(dict.fromkeys(map(type, values)))
    if classes == [int] and min(values) >= INT_MIN and max(values) <= INT_MAX:
        return {scalar_family(int): []}
    may_overflow = any(cls in (int, np.uint64) or is_flag(cls) for cls in classes)
    if all(map(is_scalar_class, classes)) and not may_overflow:
        return {scalar_family(cls): [] for cls in classes}
    groups = collections.defaultdict(list)
    for value in values:
        groups[family_of(value)].append(value)
    tuples = [family for family in groups if family.cls is tuple]
    if len(tuples) > _MAX_TUPLE_LENGTHS:
        groups[TUPLE] = [value for family in tuples for value in groups.pop(family)]
    return groups


def _kind_in(unit: CompilationUnit, kinds: KindSet, family: Family) -> Kind:
    if family not in kinds.root.members:
        unit.add(kinds, [unit.kind(family, None if has_one_kind(family) else object())])
    return kinds.root.members[family].root


def _is_new(
    unit: CompilationUnit, seen: dict[int, tuple[object, Kind]], value: object, kind: Kind
) -> bool:
    """Whether an object is met for the first time.

    If not, unify its kinds, as it has one layout.
    """
    if id(value) in seen:
        unit.unify(seen[id(value)][1], kind)
        return False
    seen[id(value)] = value, kind
    return True


def _absorb_arrays(
    unit: CompilationUnit, kind: Kind, arrays: Sequence[Any], is_global: bool
) -> None:
    for index in range(kind.family.size):
        unit.add(kind.field(index), [unit.kind(scalar_family(int))])
    if is_global or not all(array.flags.writeable for array in arrays):
        unit.mark(array_data(unit, kind.family.detail).field(GLOBAL))


def _field_values(
    unit: CompilationUnit, kind: Kind, group: Sequence[Any]
) -> list[tuple[KindSet, list[object]]]:
    """Return the kinds of each field of a kind, with the values that a group has in that field."""
    family = kind.family
    if family.layout == "sequence":
        return [(kind.field(ITEM), list(itertools.chain.from_iterable(group)))]
    columns = collections.defaultdict(list)
    for value in group:
        parts = parts_of(value, family)
        if is_plain_class(family.cls) and family.layout == "object":
            unit.note_instance(family, parts)
        for name, part in parts.items():
            columns[name].append(part)
    for name in columns:
        unit.position(family, name)
    return [(kind.field(name), column) for name, column in columns.items()]


def _contents(family: Family, group: Sequence[Any]) -> Iterable[object]:
    """Yield the parts of some global containers, so that the watchlist can notice a change."""
    for value in group:
        if has_contents(family):
            yield from itertools.chain.from_iterable(attributes_of(value).items())
        elif not has_fields(family.cls) and family.layout == "object":
            value = parts_of(value, family)
        elif not isinstance(value, Collection):
            continue  # Such as a `partial`, which is fixed, or a generator, which no call can use.
        yield len(value)
        yield from value
        if isinstance(value, Mapping):
            yield from value.values()
