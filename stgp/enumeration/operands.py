"""The programs that may be the children of a bank's candidates, by slot and by size."""

from __future__ import annotations

import collections
from collections.abc import Container, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from stgp.enumeration.trees import NO_CHILD, Candidates, Ids, TreeStore
from stgp.trees.nodes import Constant, Node
from stgp.types.terms import Type

BySize: TypeAlias = dict[int, Ids]
"""The ids of the programs that fit one slot, by size. No entry is empty."""


class Operands:
    """The programs of each complete size, and the lambdas made so far, for each slot."""

    def __init__(self, trees: TreeStore, slots: Iterable[Type], leaves: Sequence[Node]) -> None:
        self.programs: dict[Type, BySize] = {slot: {} for slot in slots}
        self._trees, self._catalogue = trees, trees.catalogue
        constants = [leaf for leaf in leaves if isinstance(leaf, Constant)]
        self._constant_symbols = self._catalogue.numbers(constants)
        self._constant_types = {constant.type for constant in constants}
        self._constants: list[tuple[int, int, int]] = []
        """The id, the symbol and the size of each constant in the bank."""

    def add(self, ids: Ids, size: int) -> None:
        """Add all the programs of a size that has just been completed."""
        symbols = self._trees.symbols(ids)
        is_constant = np.isin(symbols, self._constant_symbols)
        for id_, symbol in zip(
            ids[is_constant].tolist(), symbols[is_constant].tolist(), strict=True
        ):
            self._constants.append((id_, symbol, size))
        for slot, by_size in self.programs.items():
            if (fits := self._catalogue.fitting(slot)[symbols]).any():
                by_size[size] = ids[fits]

    def of(self, slot: Type, allowed: Container[int] | None) -> BySize:
        """The operands that fit a slot. With `allowed`, only the constants with those symbols."""
        if allowed is None:
            return self.programs[slot]
        by_size, fits = collections.defaultdict(list), self._catalogue.fitting(slot)
        for id_, symbol, size in self._constants:
            if symbol in allowed and fits[symbol]:
                by_size[size].append(id_)
        return {size: np.array(ids, np.int32) for size, ids in by_size.items()}

    def without_constant_calls(self, batch: Candidates) -> Candidates:
        """Leave out each call on constants alone, unless there is no constant of its type."""
        ids = [NO_CHILD, *(id_ for id_, _, _ in self._constants)]
        is_constant = np.isin(batch.children, ids).all(axis=1)
        is_constant &= batch.children[:, 0] != NO_CHILD
        roots = np.unique(batch.symbols[is_constant]).tolist()
        needless = [
            root for root in roots if self._catalogue.node(root).type in self._constant_types
        ]
        return batch.take(np.flatnonzero(~(is_constant & np.isin(batch.symbols, needless))))
