"""`Report`: what the checks found, as data and as a page of text."""

from __future__ import annotations

import collections
import functools
from collections.abc import Mapping, Sequence

import attrs

from stgp.checks.sufficiency import Verdict
from stgp.grammar.grammar import Grammar
from stgp.grammar.slots import Slot
from stgp.grammar.tables import reachable
from stgp.trees.constants import Ephemeral, Grid

_COUNTED_SIZES = 12
_MAX_LEAST_SIZE = 100
"""Programs are not counted if even the smallest is larger than this."""
_MAX_COUNTING_WORK = 5000
"""The most counts to compute, each for some slots and a size. Lambdas multiply the slots."""


# With slots, `help` would not show the docstrings of the cached properties.
@attrs.frozen(slots=False, getstate_setstate=True)
class Report:
    """What the checks found in a set or a problem, whose `report` it is. It prints as a page.

    Attributes:
        pruned: Why each member that was dropped could not be used, by its name.
        unprobed: Why each primitive that was not probed was left out, by its name.
        sufficiency: Whether some program can do the job.

    For stgp's own use: `__init__`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> report = stgp.PrimitiveSet([library.add, library.not_], signature=f, prune=True).report
        >>> list(report.pruned), report.counts[7]
        (['not_'], 5)
    """

    _grammars: tuple[Grammar, ...] = attrs.field(repr=False, eq=False)
    """One for each tree of a program."""
    pruned: Mapping[str, str]
    unprobed: Mapping[str, str]
    sufficiency: Verdict

    @staticmethod
    def joined(reports: Sequence[Report]) -> Report:
        """For stgp's own use: the report for programs with a tree from each of several sets."""
        return Report(
            tuple(grammar for report in reports for grammar in report._grammars),
            {name: why for report in reports for name, why in report.pruned.items()},
            {name: why for report in reports for name, why in report.unprobed.items()},
            Verdict("unknown", "each set gives its type; no more has been shown."),
        )

    @functools.cached_property
    def depths(self) -> dict[str, int]:
        """For each type that some slot takes, the least depth of a tree that gives it."""
        depths: dict[str, int] = {}
        for grammar in self._grammars:
            for row in dict.fromkeys(row for row, _ in reachable(grammar.start.row)):
                depths.setdefault(grammar.vocabulary.aliases.spell(row.type), row.least_depth or 0)
        return depths

    @functools.cached_property
    def counts(self) -> dict[int, int]:
        """The number of programs of each small size. A continuous constant counts as one."""
        counter, starts, counts = _TreeCounter(), tuple(g.start for g in self._grammars), {}
        least = int(sum(start.least_size(len(start.row.sizes)) for start in starts))
        root_size = int(len(starts) > 1)  # Several trees have a node over them.
        for size in range(least, least + _COUNTED_SIZES if least <= _MAX_LEAST_SIZE else 0):
            if counter.work > _MAX_COUNTING_WORK:
                break
            counts[size + root_size] = counter.sequences(starts, size)
        return counts

    def __str__(self) -> str:
        width = max(map(len, ["type", *self.depths]))
        count = len({p.name for grammar in self._grammars for p in grammar.vocabulary.primitives})
        probed = count - len(self.unprobed)
        verdict = ", and no fault found" if probed else ""
        lines = [
            f"closure: {probed} of {count} primitives probed{verdict}",
            *(f"  pruned: {reason}" for reason in self.pruned.values()),
            *(f"  not probed: {name}: {reason}" for name, reason in self.unprobed.items()),
            *(f"signature: {g.signature.spell(g.vocabulary.aliases)}" for g in self._grammars),
            *(f"  unused: {line}" for grammar in self._grammars for line in _unused(grammar)),
            f"sufficiency: {self.sufficiency}",
            "",
            f"{'type':{width}}  least depth",
            *(f"{name:{width}}  {depth}" for name, depth in self.depths.items()),
            "",
            "size  programs",
            *(f"{size:4}  {count:,}" for size, count in self.counts.items()),
        ]
        return "\n".join(lines)


def _unused(grammar: Grammar) -> list[str]:
    """A line of the report for each variable that no program can read."""
    spell, usable = grammar.vocabulary.aliases.spell, set(map(id, grammar.usable))
    unused = [variable for variable in grammar.vocabulary.variables if id(variable) not in usable]
    return [f"{each.name}: {spell(each.type)}, which no primitive takes" for each in unused]


class _TreeCounter:
    """Counts trees by dynamic programming. `work` is the number of counts that it has computed."""

    def __init__(self) -> None:
        self.work = 0
        self._sequences: dict[tuple[tuple[Slot, ...], int], int] = {}
        self._shapes: dict[Slot, collections.Counter[tuple[Slot, ...]]] = {}

    def trees(self, slot: Slot, size: int) -> int:
        """The number of trees of a size that fill a slot."""
        if size == 1:
            grids = [s.values for s in slot.leaves.symbols if isinstance(s, Ephemeral)]
            return len(slot.leaves.symbols) + sum(g.count - 1 for g in grids if isinstance(g, Grid))
        if slot not in self._shapes:
            self._shapes[slot] = collections.Counter(map(slot.under, slot.row.branches))
        shapes = self._shapes[slot].items()
        return sum(count * self.sequences(slots, size - 1) for slots, count in shapes)

    def sequences(self, slots: tuple[Slot, ...], size: int) -> int:
        """The number of ways to fill some slots with trees whose sizes add up to `size`."""
        if (slots, size) not in self._sequences:
            self.work += 1
            if len(slots) == 1:
                count = self.trees(slots[0], size)
            else:
                firsts = range(1, size - len(slots) + 2)
                count = sum(
                    self.sequences(slots[:1], n) * self.sequences(slots[1:], size - n)
                    for n in firsts
                )
            self._sequences[slots, size] = count
        return self._sequences[slots, size]
