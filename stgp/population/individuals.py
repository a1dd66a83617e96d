"""The programs of a population. Each has one tree, or one from each of several sets."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import overload

import attrs
import numpy as np

from stgp.aliases import Indexes
from stgp.grammar.grammar import Grammar
from stgp.population import loops
from stgp.population.forest import Forest
from stgp.population.numbering import Fingerprints, hash_keys
from stgp.trees.depths import shifted
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node


@attrs.frozen
class Species:
    """The grammar of each tree of an individual.

    Outside the flat arrays, an individual is one `Expr`. If it has several trees, they are the
    children of the node `root`.
    """

    grammars: tuple[Grammar, ...]
    root: Node | None = None

    def trees(self, expr: Expr[object]) -> tuple[Expr[object], ...]:
        return (expr,) if self.root is None else expr.children

    def individual(self, trees: Sequence[Expr[object]]) -> Expr[object]:
        if self.root is None:
            return trees[0]
        nodes = self.root, *itertools.chain.from_iterable(tree.nodes for tree in trees)
        return Expr(nodes, b"".join([b"\0", *(shifted(tree.depths, 1) for tree in trees)]))


@attrs.frozen(eq=False, repr=False, slots=False)
class Individuals(Sequence[Expr[object]]):
    """A forest for each grammar of a species. Individual `n` has tree `n` of each."""

    species: Species
    forests: tuple[Forest, ...]

    @staticmethod
    def of(species: Species, exprs: Sequence[Expr[object]]) -> Individuals:
        """Some programs in flat arrays, at no cost if they are so already."""
        if isinstance(exprs, Individuals) and exprs.species == species:
            return exprs
        if species.root is None:
            return Individuals(species, (Forest.of(species.grammars[0], exprs),))
        rows = list(map(species.trees, exprs))
        forests = (Forest.of(g, [row[at] for row in rows]) for at, g in enumerate(species.grammars))
        return Individuals(species, tuple(forests))

    @staticmethod
    def joined(parts: Sequence[Individuals]) -> Individuals:
        """One or more groups, one after another."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(part.forests for part in parts), strict=True)
        return Individuals(parts[0].species, tuple(map(Forest.joined, columns)))

    def take(self, indexes: Indexes) -> Individuals:
        return Individuals(self.species, tuple([forest.take(indexes) for forest in self.forests]))

    def replacing(self, indexes: Indexes, others: Individuals) -> Individuals:
        """The same, but with one of `others` at each of some indexes."""
        if not len(indexes):
            return self
        chosen = np.arange(len(self))
        chosen[indexes] = len(self) + np.arange(len(others))
        return Individuals.joined([self, others]).take(chosen)

    @functools.cached_property
    def sizes(self) -> Indexes:
        """The number of nodes in each individual's `Expr`."""
        if self.species.root is None:
            return self.forests[0].sizes
        return sum((forest.sizes for forest in self.forests), np.ones(len(self), np.int64))

    @functools.cached_property
    def fingerprints(self) -> Fingerprints:
        """A 126-bit hash of each individual. Hashes from different processes are not comparable."""
        found = np.zeros((len(self), 2), np.int64)
        for forest in self.forests:
            arrays = forest.nodes, forest.values.view(np.int64), forest.starts
            keys = hash_keys(4 * forest.largest + 2)
            loops.add_tree_fingerprints(*arrays, len(self), len(forest.values) > 0, keys, found)
        return found

    def __len__(self) -> int:
        return len(self.forests[0].starts) - 1

    @overload
    def __getitem__(self, index: int) -> Expr[object]: ...
    @overload
    def __getitem__(self, index: slice) -> Individuals: ...
    def __getitem__(self, index: int | slice) -> Expr[object] | Individuals:
        if isinstance(index, slice):
            return Individuals(self.species, tuple([forest[index] for forest in self.forests]))
        return self.species.individual([forest[index] for forest in self.forests])

    def __iter__(self) -> Iterator[Expr[object]]:
        return map(self.species.individual, zip(*self.forests, strict=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[object, ...]:
        """The symbols' numbers mean nothing to another process, so it is sent as trees."""
        return Individuals.of, (self.species, list(self))

    def __repr__(self) -> str:
        return f"<{len(self)} programs>"


def forest_of(grammar: Grammar, exprs: Sequence[Expr[object]]) -> Forest:
    """The trees of programs that have one each, at no cost if they are in flat arrays already."""
    if type(exprs) is Individuals and exprs.species.root is None:
        exprs = exprs.forests[0]
    return Forest.of(grammar, exprs)
