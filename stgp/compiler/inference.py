"""What is known about the kinds in a unit, and which functions relied on it.

Knowledge only grows. A function that read something before it grew is *stale*, and is written
again. When none is stale, the code is right for all that can happen.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable
from types import NoneType

from stgp.compiler.kinds import (
    IDENTITY_HASH,
    ITEM,
    MISSING,
    STRING,
    Family,
    Kind,
    KindSet,
    Reader,
    scalar_family,
    static_family,
)

MUTATED, GLOBAL, LOCAL = "#mutated", "#global", "#local"
"""Marks on a kind: code writes to it; some of its values outlive a call; some do not."""

_by_tag = operator.attrgetter("tag")


class Inference:
    def __init__(self) -> None:
        self.reader: Reader | None = None
        """The function that is being written."""
        self.stale: dict[Reader, None] = {}
        self.tags: dict[Family, int] = {}
        self._kinds: dict[tuple[Family, Hashable], Kind] = {}
        self._sets: dict[Hashable, KindSet] = {}
        self._facts: set[Hashable] = set()
        self._fields: dict[Family, dict[Hashable, int]] = {}
        self._always_assigned: dict[Family, frozenset[Hashable]] = {}
        self.add(self.kind(STRING).field(ITEM), [self.kind(scalar_family(int))])

    def kind(self, family: Family, site: Hashable = None) -> Kind:
        """The kind of the values that are made at one site; with none, the family's only kind."""
        if (found := self._kinds.get((family, site))) is None:
            tag = self.tags.setdefault(family, len(self.tags))
            found = self._kinds[family, site] = Kind(family, tag, len(self._kinds))
        return found.root

    def kind_set(self, key: Hashable) -> KindSet:
        return self._sets.get(key) or self._sets.setdefault(key, KindSet())

    def read(self, kinds: KindSet) -> tuple[Kind, ...]:
        """The members so far. The current function is written again if more come."""
        kinds = kinds.root
        if self.reader is not None:
            kinds.readers[self.reader] = None
        return tuple(sorted((kind.root for kind in kinds.members.values()), key=_by_tag))

    def add(self, kinds: KindSet, new: Iterable[Kind]) -> None:
        for kind in new:
            kinds = kinds.root
            if (old := kinds.members.get(kind.family)) is None:
                kinds.members[kind.family] = kind
                self.stale |= kinds.readers
            elif old is not kind:
                self.unify(old, kind)

    def union(self, kinds: Iterable[Kind]) -> tuple[Kind, ...]:
        joined = KindSet()
        self.add(joined, kinds)
        return tuple(sorted((kind.root for kind in joined.members.values()), key=_by_tag))

    def unify(self, first: Kind, second: Kind) -> None:
        """Make two kinds of one family the same, and so the kinds of their fields."""
        pairs = [(first, second)]
        while pairs:
            kept, gone = sorted((kind.root for kind in pairs.pop()), key=lambda k: k.number)
            if kept is gone:
                continue
            gone.merged_into = kept
            for name, kinds in gone.fields.items():
                pairs += self._merge(kept.field(name).root, kinds.root)

    def _merge(self, kept: KindSet, gone: KindSet) -> list[tuple[Kind, Kind]]:
        """Make two sets one, and give the pairs of members that must now be unified."""
        if kept is gone:
            return []
        for mine, theirs in (kept, gone), (gone, kept):
            if not theirs.members.keys() <= mine.members.keys():
                self.stale |= mine.readers
        gone.merged_into = kept
        kept.readers |= gone.readers
        return [(kept.members.setdefault(f, kind), kind) for f, kind in gone.members.items()]

    def mark(self, flag: KindSet) -> None:
        """Use a set as a boolean, so that it is unified and depended on as any other is."""
        self.add(flag, [self.kind(scalar_family(NoneType))])

    def is_marked(self, flag: KindSet) -> bool:
        return bool(self.read(flag))

    def is_only_global(self, kind: Kind) -> bool:
        """Whether every value of a kind outlives the call."""
        return self.is_marked(kind.field(GLOBAL)) and not self.is_marked(kind.field(LOCAL))

    def depend_on(self, key: Hashable) -> None:
        self.read(self.kind_set(key))

    def notify(self, key: Hashable) -> None:
        self.stale |= self.kind_set(key).readers

    def knows(self, fact: Hashable) -> bool:
        """Whether an earlier pass over the current function learnt something about it."""
        return fact in self._facts

    def learn(self, fact: Hashable) -> None:
        if fact not in self._facts and self.reader is not None:
            self._facts.add(fact)
            self.stale[self.reader] = None

    def fields(self, family: Family) -> dict[Hashable, int]:
        """The position of each field of a struct or an object."""
        if family.layout == "struct":
            return {index: index for index in range(family.size)}
        self.depend_on((family, "fields"))
        return self._fields.setdefault(family, {})

    def position(self, family: Family, name: Hashable) -> int:
        """A field's position, which never changes. An object gains a field when it is named."""
        if isinstance(name, int):
            return name
        fields = self._fields.setdefault(family, {})
        if name not in fields:
            fields[name] = len(fields)
            self.notify((family, "fields"))
            self._allow_missing(family, [name])
        return fields[name]

    def note_instance(self, family: Family, assigned: Iterable[Hashable]) -> None:
        """An object of a user's class is sure to have only some fields. Others may be missing."""
        before = self._always_assigned.get(family)
        after = frozenset(assigned) if before is None else before.intersection(assigned)
        if after != before:
            self._always_assigned[family] = after
            self._allow_missing(family, self._fields.get(family, ()))

    def _allow_missing(self, family: Family, names: Iterable[Hashable]) -> None:
        if (assigned := self._always_assigned.get(family)) is not None:
            for name in names:
                if name not in assigned and name != IDENTITY_HASH:
                    self.add(self.kind(family).field(name), [self.kind(static_family(MISSING))])
