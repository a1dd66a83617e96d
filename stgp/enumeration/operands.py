"""The programs that may be the children of a bank's candidates, by slot and by size."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from stgp.enumeration.trees import NO_CHILD, Candidates, Ids, Trees
from stgp.trees.nodes import Constant, Node
from stgp.types.terms import Type

BySize: TypeAlias = dict[int, Ids]
"""The programs that fit one slot. No size is empty."""


class Operands:
    """The programs of each size that is complete, and the lambdas that have been made.

    Attributes:
        programs: All of them, for each slot.
        constants: Those that are constants.
    """

    def __init__(self, trees: Trees, slots: Iterable[Type], leaves: Sequence[Node]) -> None:
        self.programs: dict[Type, BySize] = {slot: {} for slot in slots}
        self.constants: dict[Type, BySize] = {slot: {} for slot in self.programs}
        self._trees, self._catalogue = trees, trees.catalogue
        constants = [leaf for leaf in leaves if isinstance(leaf, Constant)]
        self._constant_symbols = self._catalogue.numbers(constants)
        self._constant_types = {constant.type for constant in constants}
        self._constant_ids = [NO_CHILD]

    def add(self, ids: Ids, size: int) -> None:
        """Take in all the programs of a size."""
        symbols = self._trees.symbols(ids)
        is_constant = np.isin(symbols, self._constant_symbols)
        self._constant_ids += ids[is_constant].tolist()
        for slot in self.programs:
            fits = self._catalogue.fitting(slot)[symbols]
            for by_slot, is_chosen in (self.programs, fits), (self.constants, fits & is_constant):
                if is_chosen.any():
                    by_slot[slot][size] = ids[is_chosen]

    def without_constant_calls(self, batch: Candidates) -> Candidates:
        """Leave out each call on constants alone, unless there is no constant of its type."""
        is_constant = np.isin(batch.children, self._constant_ids).all(axis=1)
        is_constant &= batch.children[:, 0] != NO_CHILD
        roots = np.unique(batch.symbols[is_constant]).tolist()
        needless = [
            root for root in roots if self._catalogue.node(root).type in self._constant_types
        ]
        return batch.take(np.flatnonzero(~(is_constant & np.isin(batch.symbols, needless))))
