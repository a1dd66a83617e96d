"""Type inference: the kinds in a unit, and which functions depend on each.

Sets of kinds only grow. A function that read a set before it grew is *stale*, and is written again.
Once no function is stale, the code handles every kind that can occur.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Hashable, Iterable
from types import NoneType

from stgp.compiler.kinds import (
    BYTES,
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
"""Marks on a kind, stored as pseudo-fields; see `Inference.mark`.

`MUTATED` means that code changes its values, `GLOBAL` that some of them outlive a call, and `LOCAL`
that some do not.
"""

_MAX_NAMES = 64

_by_tag = operator.attrgetter("tag")


def _sorted_members(kinds: KindSet) -> tuple[Kind, ...]:
    return tuple(sorted([kind.root for kind in kinds.members.values()], key=_by_tag))


class Inference:
    """The inferred kinds, object layouts and facts. `Unit` extends it with the functions."""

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
        self._names: dict[str, None] = {}
        for family in STRING, BYTES:
            self.add(self.kind(family).field(ITEM), [self.kind(scalar_family(int))])

    def kind(self, family: Family, site: Hashable = None) -> Kind:
        """Return the kind of the values made at a site, or with no site the family's only kind."""
        if (found := self._kinds.get((family, site))) is None:
            tag = self.tags.setdefault(family, len(self.tags))
            found = self._kinds[family, site] = Kind(family, tag, len(self._kinds))
        return found.root

    def kind_set(self, key: Hashable) -> KindSet:
        """Return the unit's set for a key, which starts empty."""
        return self._sets.get(key) or self._sets.setdefault(key, KindSet())

    def read(self, kinds: KindSet) -> tuple[Kind, ...]:
        """Return a set's members, by tag. The current function becomes stale if more are added."""
        kinds = kinds.root
        if self.reader is not None:
            kinds.readers[self.reader] = None
        return _sorted_members(kinds)

    def add(self, kinds: KindSet, new: Iterable[Kind]) -> None:
        """Add kinds to a set, unifying each with any member of its family."""
        for kind in new:
            kinds = kinds.root
            if (old := kinds.members.get(kind.family)) is None:
                kinds.members[kind.family] = kind
                self.stale |= kinds.readers
            elif old is not kind:
                self.unify(old, kind)

    def union(self, kinds: Iterable[Kind]) -> tuple[Kind, ...]:
        """Return some kinds, by tag, with those of one family unified."""
        joined = KindSet()
        self.add(joined, kinds)
        return _sorted_members(joined)

    def unify(self, first: Kind, second: Kind) -> None:
        """Merge two kinds of one family, and recursively the kinds of their fields."""
        pairs = [(first, second)]
        while pairs:
            kept, merged = sorted((kind.root for kind in pairs.pop()), key=lambda k: k.number)
            if kept is merged:
                continue
            merged.merged_into = kept
            for name, kinds in merged.fields.items():
                pairs += self._merge(kept.field(name).root, kinds.root)

    def _merge(self, kept: KindSet, merged: KindSet) -> list[tuple[Kind, Kind]]:
        """Merge two sets, and return the pairs of members that must now be unified."""
        if kept is merged:
            return []
        for mine, theirs in (kept, merged), (merged, kept):
            if not theirs.members.keys() <= mine.members.keys():
                self.stale |= mine.readers
        merged.merged_into = kept
        kept.readers |= merged.readers
        return [(kept.members.setdefault(f, kind), kind) for f, kind in merged.members.items()]

    def mark(self, flag: KindSet) -> None:
        """Set a flag.

        A flag is a set that is empty or not, so it is unified and tracked like any.
        """
        self.add(flag, [self.kind(scalar_family(NoneType))])

    def is_marked(self, flag: KindSet) -> bool:
        return bool(self.read(flag))

    def is_only_global(self, kind: Kind) -> bool:
        """Whether every value of a kind outlives the call."""
        return self.is_marked(kind.field(GLOBAL)) and not self.is_marked(kind.field(LOCAL))

    def depend_on(self, key: Hashable) -> None:
        """Make the current function stale whenever `notify` is called with this key."""
        self.read(self.kind_set(key))

    def notify(self, key: Hashable) -> None:
        self.stale |= self.kind_set(key).readers

    def knows(self, fact: Hashable) -> bool:
        """Whether an earlier pass recorded a fact with `learn`."""
        return fact in self._facts

    def learn(self, fact: Hashable) -> None:
        """Record a fact that was found too late for this pass, and so ask for another pass."""
        if fact not in self._facts and self.reader is not None:
            self._facts.add(fact)
            self.stale[self.reader] = None

    def note_names(self, constants: Iterable[object]) -> None:
        """Record the constants that could name an attribute, up to a limit."""
        for name in itertools.islice(constants, _MAX_NAMES):
            is_new = type(name) is str and name.isidentifier() and name not in self._names
            if is_new and len(self._names) < _MAX_NAMES:
                self._names[str(name)] = None
                self.notify("names")

    def names(self) -> list[str]:
        """Return the names from `note_names`. The current function becomes stale if more come."""
        self.depend_on("names")
        return list(self._names)

    def fields(self, family: Family) -> dict[Hashable, int]:
        """The position of each field of a struct or an object."""
        if family.layout == "struct":
            return {index: index for index in range(family.size)}
        self.depend_on((family, "fields"))
        return self._fields.setdefault(family, {})

    def position(self, family: Family, name: Hashable) -> int:
        """Return a field's position, which never changes. A new name adds a field to the family."""
        if isinstance(name, int):
            return name
        fields = self._fields.setdefault(family, {})
        if name not in fields:
            fields[name] = len(fields)
            self.notify((family, "fields"))
            self._allow_missing(family, [name])
        return fields[name]

    def note_instance(self, family: Family, assigned: Iterable[Hashable]) -> None:
        """Record the fields that one instance is sure to have. Any other may hold `MISSING`."""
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
