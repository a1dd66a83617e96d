"""The cheapest way to write some strings as a concatenation of enumerated pieces and literals.

This is a shortest path. A vertex holds an offset into each of the strings, and a piece leads
from one vertex to another if what it gives on each row comes next in that row's string.
"""

from __future__ import annotations

import collections
import heapq
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from stgp.enumeration import ProgramArrays
from stgp.enumeration.keys import keys_of

Offsets: TypeAlias = tuple[int, ...]

_MAX_VERTICES = 2000
"""The most vertices that one search visits."""
_COST_OF_AN_EMPTY_PIECE = 2.0
"""For each row where a piece is empty. Such pieces could spell out the rows one by one."""
_COST_OF_CUTTING_A_WORD, _COST_OF_CUTTING_A_NUMBER = 3.0, 6.0
"""Two pieces that meet inside a word or a number are likelier to be a coincidence."""


class Piece(NamedTuple):
    """What a part of the concatenation gives on each row. A literal has no `id` in the bank."""

    texts: tuple[str, ...]
    cost: float
    id: int | None


class Joiner:
    """Joins pieces into the `wanted` strings.

    Args:
        wanted: A string for each row of a bank.
        literal_cost: Gives the cost of a literal, or `None` if the set cannot have it.
        joint_cost: The cost of one concatenation.

    Attributes:
        steps: How many pieces have been tried at a vertex.
    """

    def __init__(
        self, wanted: Sequence[str], literal_cost: Callable[[str], float | None], joint_cost: float
    ) -> None:
        self.steps = 0
        self._wanted, self._literal_cost, self._joint_cost = wanted, literal_cost, joint_cost
        self._substrings = list(map(_substrings_by_key, wanted))
        self._keys = [np.array(list(by_key), np.int64) for by_key in self._substrings]
        self._pieces = collections.defaultdict[str, list[Piece]](list)
        """The pieces, by what they give on the first row."""
        self._programs_seen = 0

    def add(self, programs: ProgramArrays, cost_of: Callable[[int], float]) -> bool:
        """Add the pieces that a bank has gained since the last call, and return whether it has any.

        `cost_of` gives the cost of a program from its id.
        """
        ranks = np.arange(self._programs_seen, len(programs))
        self._programs_seen = len(programs)
        for row, keys in enumerate(self._keys):
            ranks = ranks[np.isin(programs.keys[ranks, row], keys)]
        for rank in ranks.tolist():
            keys = programs.keys[rank].tolist()
            texts = tuple(map(dict.__getitem__, self._substrings, keys))
            id_ = programs.ids.item(rank)
            cost = cost_of(id_) + _COST_OF_AN_EMPTY_PIECE * texts.count("")
            self._pieces[texts[0]].append(Piece(texts, cost, id_))
        return len(ranks) > 0

    def cheapest(self) -> list[Piece]:
        """The cheapest sequence of pieces, by Dijkstra's algorithm; empty if there is none yet."""
        start, end = (0,) * len(self._wanted), tuple(map(len, self._wanted))
        tie_breakers, visited = itertools.count(1), set[Offsets]()
        queue: list[tuple[float, int, Offsets, tuple[Piece, ...]]] = [(0.0, 0, start, ())]
        while queue and len(visited) < _MAX_VERTICES:
            cost, _, offsets, path = heapq.heappop(queue)
            if offsets == end:
                return list(path)
            if offsets in visited:
                continue
            visited.add(offsets)
            cost += self._joint_cost + self._cost_of_cutting(offsets)
            for piece in self._pieces_at(offsets):
                if (after := _advanced(offsets, piece)) not in visited:
                    entry = cost + piece.cost, next(tie_breakers), after, (*path, piece)
                    heapq.heappush(queue, entry)
        return []

    def looks_general(self, pieces: Sequence[Piece]) -> bool:
        """Whether no piece is ever empty, and none ends inside a word or a number."""
        start = (0,) * len(self._wanted)
        vertices = itertools.accumulate(pieces, _advanced, initial=start)
        return all(all(piece.texts) for piece in pieces) and not any(
            map(self._cost_of_cutting, vertices)
        )

    def _pieces_at(self, offsets: Offsets) -> Iterator[Piece]:
        rests = [text[at:] for text, at in zip(self._wanted, offsets, strict=True)]
        shared = os.path.commonprefix(rests)  # noqa: RUF071  These are not paths.
        for length in range(len(shared), 0, -1):
            if (cost := self._literal_cost(shared[:length])) is not None:
                yield Piece((shared[:length],) * len(rests), cost, None)
        for length in range(len(rests[0]), -1, -1):
            pieces = self._pieces.get(rests[0][:length], ())
            self.steps += 1 + len(pieces)
            yield from (piece for piece in pieces if all(map(str.startswith, rests, piece.texts)))

    def _cost_of_cutting(self, offsets: Offsets) -> float:
        total = 0.0
        for text, at in zip(self._wanted, offsets, strict=True):
            before, after = text[:at][-1:], text[at : at + 1]
            total += _COST_OF_CUTTING_A_NUMBER * (before.isdigit() and after.isdigit())
            total += _COST_OF_CUTTING_A_WORD * (before.isalpha() and after.islower())
        return total / len(offsets)


def _advanced(offsets: Offsets, piece: Piece) -> Offsets:
    return tuple([at + len(text) for at, text in zip(offsets, piece.texts, strict=True)])


def _substrings_by_key(text: str) -> dict[int, str]:
    spans = itertools.combinations(range(len(text) + 1), 2)
    substrings = ["", *{text[start:stop] for start, stop in spans}]
    return dict(zip(keys_of(substrings).tolist(), substrings, strict=True))
