"""What the checks found, for a reader."""

from __future__ import annotations

import collections
import functools
from collections.abc import Mapping

import attrs

from stgp.checks.sufficiency import Verdict
from stgp.grammar.grammar import Grammar
from stgp.grammar.slots import Slot
from stgp.grammar.tables import reachable
from stgp.trees.constants import Ephemeral, Grid

_SIZES = 12
_MOST_COUNTS = 5000
"""How many pairs of a slot and a size are worked out. Nested lambdas multiply the slots."""


@attrs.frozen
class Report:
    """`pruned` and `unprobed` give the reason for each member, by its name."""

    _grammar: Grammar = attrs.field(repr=False, eq=False)
    pruned: Mapping[str, str]
    unprobed: Mapping[str, str]
    sufficiency: Verdict

    @functools.cached_property
    def depths(self) -> dict[str, int]:
        """For each type that some slot takes, the least depth of a tree that gives it."""
        depths: dict[str, int] = {}
        for row in dict.fromkeys(row for row, _ in reachable(self._grammar.start.row)):
            depths.setdefault(str(row.type), row.least_depth or 0)
        return depths

    @functools.cached_property
    def counts(self) -> dict[int, int]:
        """The number of programs of each small size. A continuous constant counts as one."""
        census, start, counts = _Census(), self._grammar.start, {}
        least = int(start.least_size(len(start.row.sizes)))
        for size in range(least, least + _SIZES if least <= 100 else 0):
            if census.work > _MOST_COUNTS:
                break
            counts[size] = census.trees(start, size)
        return counts

    def __str__(self) -> str:
        width = max(map(len, ["type", *self.depths]))
        count = len(self._grammar.vocabulary.primitives)
        probed = count - len(self.unprobed)
        verdict = ", and no fault found" if probed else ""
        lines = [
            f"closure: {probed} of {count} primitives probed{verdict}",
            *(f"  pruned: {reason}" for reason in self.pruned.values()),
            *(f"  not probed: {name}: {reason}" for name, reason in self.unprobed.items()),
            f"signature: {self._grammar.signature}",
            f"sufficiency: {self.sufficiency}",
            "",
            f"{'type':{width}}  least depth",
            *(f"{name:{width}}  {depth}" for name, depth in self.depths.items()),
            "",
            "size  programs",
            *(f"{size:4}  {count:,}" for size, count in self.counts.items()),
        ]
        return "\n".join(lines)


class _Census:
    def __init__(self) -> None:
        self.work = 0
        self._forests: dict[tuple[tuple[Slot, ...], int], int] = {}
        self._shapes: dict[Slot, collections.Counter[tuple[Slot, ...]]] = {}

    def trees(self, slot: Slot, size: int) -> int:
        if size == 1:
            grids = [s.values for s in slot.leaves.symbols if isinstance(s, Ephemeral)]
            return len(slot.leaves.symbols) + sum(g.count - 1 for g in grids if isinstance(g, Grid))
        if slot not in self._shapes:
            self._shapes[slot] = collections.Counter(map(slot.under, slot.row.branches))
        shapes = self._shapes[slot].items()
        return sum(count * self._forest(slots, size - 1) for slots, count in shapes)

    def _forest(self, slots: tuple[Slot, ...], size: int) -> int:
        if (slots, size) not in self._forests:
            self.work += 1
            if len(slots) == 1:
                count = self.trees(slots[0], size)
            else:
                firsts = range(1, size - len(slots) + 2)
                count = sum(
                    self._forest(slots[:1], n) * self._forest(slots[1:], size - n) for n in firsts
                )
            self._forests[slots, size] = count
        return self._forests[slots, size]
