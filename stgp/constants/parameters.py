"""The constants of some programs, as rows of numbers that an optimiser can move."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Floats, Indexes, Rng
from stgp.grammar.grammar import Grammar
from stgp.population.forest import Forest
from stgp.population.individuals import Individuals
from stgp.population.symbols import DEPTH_BITS, ConstantSymbol
from stgp.trees.constants import Interval
from stgp.trees.nodes import Constant
from stgp.types.terms import Type

TypeRanges: TypeAlias = Sequence[tuple[Type, Interval]]


class Box(NamedTuple):
    """The parameters of some problems, and their bounds. Each array has a row for each problem.

    Attributes:
        start: The values to start from.
        low, high: The bounds. A parameter whose bounds are equal is only padding.

    Example:
        Two problems, of which the second has only one parameter:

        >>> start = np.array([[1.0, 2.0], [3.0, 0.0]])
        >>> box = stgp.constants.Box(start, np.zeros((2, 2)), np.array([[9.0, 9.0], [9.0, 0.0]]))
        >>> (box.low < box.high).sum(axis=1).tolist()
        [2, 1]
    """

    start: Floats
    low: Floats
    high: Floats


class NodeRanges(NamedTuple):
    """The range of each node of a forest. A node whose range is one point is not a parameter."""

    low: Floats
    high: Floats

    @staticmethod
    def of(forest: Forest, ranges: TypeRanges) -> NodeRanges:
        """A constant has the first of the `ranges` that is of its type and holds its value."""
        low, high = np.zeros((2, len(forest.nodes)))
        numbers, values = forest.nodes >> DEPTH_BITS, forest.values
        for type_, interval in reversed(ranges) if len(values) else ():
            is_inside = (interval.low <= values) & (values <= interval.high)
            is_inside &= numbers == forest.symbols.number(ConstantSymbol(type_, float))
            low[is_inside], high[is_inside] = interval.low, interval.high
        return NodeRanges(low, high)

    @staticmethod
    def unbounded(forest: Forest) -> NodeRanges:
        """Ranges in which every drawn float constant is free, and any other is fixed."""
        carries = [type(s) is ConstantSymbol and s.cls is float for s in forest.symbols.items]
        high = np.where(np.array(carries, bool)[forest.nodes >> DEPTH_BITS], np.inf, 0)
        return NodeRanges(-high, high)


def continuous_ranges(grammar: Grammar) -> TypeRanges:
    """The type and range of each float ephemeral that has a range and no step."""
    sources = ((source.type, source.values) for source in grammar.vocabulary.ephemerals)
    return [(t, r) for t, r in sources if isinstance(r, Interval) and r.low < r.high]


def is_float_constant(forest: Forest) -> NDArray[np.bool_]:
    """Whether each node is a float constant, whether drawn or fixed."""
    of_symbols = [
        s.cls is float
        if type(s) is ConstantSymbol
        else type(s) is Constant and type(s.value) is float
        for s in forest.symbols.items
    ]
    return np.array(of_symbols, np.bool_).take(forest.nodes >> DEPTH_BITS)


def count_in_each(is_counted: NDArray[np.bool_], starts: Indexes) -> Indexes:
    """How many items are counted between each two `starts`."""
    counts: Indexes = np.diff(np.searchsorted(np.flatnonzero(is_counted), starts))
    return counts


def ranks_among_equals(rows: Indexes) -> Indexes:
    """For each item of a sorted array, how many equal ones come before it."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)


@attrs.frozen(eq=False)
class Parameters:
    """Some constants of each of some programs. The arrays have a row for each program.

    Attributes:
        programs: The programs as they started.
        box: The constants' values and ranges, with the padding last.
        trees: Which of its program's trees each constant is in; -1 for padding.
        offsets: Its position in that tree.
    """

    programs: Individuals
    box: Box
    trees: Indexes
    offsets: Indexes

    @staticmethod
    def of(
        programs: Individuals, bounds: Iterable[NodeRanges], most: int = 0, rng: Rng | None = None
    ) -> Parameters:
        """The constants whose range is more than a point.

        Args:
            programs: The programs.
            bounds: The ranges of the nodes of each of their forests.
            most: With `rng`, each program keeps only this many constants, chosen at random.
            rng: The generator for that choice. Without it, all are kept, in prefix order.
        """
        parts = []
        for tree, (forest, (low, high)) in enumerate(zip(programs.forests, bounds, strict=True)):
            nodes = np.flatnonzero(low < high)
            rows = np.searchsorted(forest.starts, nodes, "right") - 1
            place = rows, np.full(len(nodes), tree), nodes - forest.starts[rows]
            parts.append((*place, forest.values[nodes], low[nodes], high[nodes]))
        rows, *fields = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((rng.random(len(rows)), rows) if rng else (rows,))
        if rng:
            order = order[ranks_among_equals(rows[order]) < most]
        rows, columns = rows[order], ranks_among_equals(rows[order])
        shape = len(programs), int(columns.max(initial=0)) + 1
        trees, offsets, box = np.full(shape, -1), np.zeros(shape, np.int64), np.zeros((3, *shape))
        for table, field in zip((trees, offsets, *box), fields, strict=True):
            table[rows, columns] = field[order]
        return Parameters(programs, Box(*box), trees, offsets)

    def programs_with(self, rows: Indexes, values: Floats) -> Individuals:
        """The programs at some indexes, each with a row of `values` for its constants."""
        programs = self.programs.take(np.ascontiguousarray(rows))
        trees, offsets = self.trees[rows], self.offsets[rows]
        for tree, forest in enumerate(programs.forests):  # `take` copied these, so they may change.
            is_own = trees == tree
            if len(forest.values):
                forest.values[(forest.starts[:-1, None] + offsets)[is_own]] = values[is_own]
        return programs
