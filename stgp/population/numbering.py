"""Numbering distinct fingerprints, which finds duplicates among trees or rows."""

import functools
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes
from stgp.population import loops

Fingerprints: TypeAlias = NDArray[np.int64]
"""A row of two words for each item."""


class Numbering:
    """A hash table that numbers each distinct fingerprint, from 0. It has room for `most`."""

    def __init__(self, most: int) -> None:
        self.count, self.most = 0, most
        self._table = np.zeros((1 << (most + most // 2).bit_length(), 3), np.int64)

    def make_room(self, more: int) -> None:
        """Allow at least so many more fingerprints. Those that are known keep their numbers."""
        if self.count + more > self.most:
            entries = self._table[self._table[:, 2] != 0]
            known = np.empty((self.count, 2), np.int64)
            known[entries[:, 2] - 1] = entries[:, :2]
            self._table = np.zeros((1 << (2 * (self.count + more)).bit_length(), 3), np.int64)
            self.count, self.most = 0, len(self._table) * 2 // 3
            self.add(known)

    def add(self, fingerprints: Fingerprints) -> tuple[Indexes, Indexes]:
        """The number of each row, and the indexes of the rows whose fingerprints were new."""
        count, table = len(fingerprints), self._table
        assert self.count + count <= self.most
        numbers, firsts = np.empty(count, np.int64), np.empty(count, np.int64)
        new = loops.number_fingerprints(
            fingerprints, count, table, len(table), self.count, numbers, firsts
        )
        self.count += new
        return numbers, firsts[:new]


def distinct(fingerprints: Fingerprints) -> Indexes:
    """The index of the first of each group of equal fingerprints, in order."""
    return Numbering(len(fingerprints)).add(fingerprints)[1]


def fingerprints_of_rows(
    table: NDArray[np.float64] | NDArray[np.int64], rows: Indexes
) -> Fingerprints:
    found, width = np.empty((len(rows), 2), np.int64), table.shape[1]
    words = np.ascontiguousarray(table).view(np.int64)
    loops.row_fingerprints(words, width, rows, len(rows), hash_keys(2 * width), found)
    return found


def hash_keys(count: int) -> NDArray[np.int64]:
    """At least `count` odd random numbers. A longer list begins with any shorter one."""
    return _hash_keys(max(10, count.bit_length()))


@functools.cache
def _hash_keys(bits: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).integers(2**63, size=1 << bits) | 1
