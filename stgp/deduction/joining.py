"""The cheapest way to write some strings as a concatenation of enumerated pieces and literals.

This is a shortest path. A *position* has an offset into each of the strings, and a piece leads from
one position to another if what it gives on each row comes next in that row's string.
"""

from __future__ import annotations

import collections
import heapq
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from stgp.enumeration import Programs
from stgp.enumeration.keys import keys_of

Position: TypeAlias = tuple[int, ...]

_MAX_POSITIONS = 2000
"""That one search visits."""
_COST_OF_AN_EMPTY_PIECE = 2.0
"""For each row on which it is empty. Such pieces could spell out the rows one by one."""
_COST_OF_CUTTING_A_WORD, _COST_OF_CUTTING_A_NUMBER = 3.0, 6.0
"""Pieces that meet within one are likelier to be a coincidence."""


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
        joint_cost: That of one concatenation.

    Attributes:
        steps: How many pieces have been tried at a position.
    """

    def __init__(
        self, wanted: Sequence[str], literal_cost: Callable[[str], float | None], joint_cost: float
    ) -> None:
        self.steps = 0
        self._wanted, self._literal_cost, self._joint_cost = wanted, literal_cost, joint_cost
        self._substrings = list(map(_substrings_by_key, wanted))
        self._keys = [np.array(list(by_key), np.int64) for by_key in self._substrings]
        self._pieces = collections.defaultdict[str, list[Piece]](list)
        """By what they give on the first row."""
        self._programs_seen = 0

    def add(self, programs: Programs, cost_of: Callable[[int], float]) -> bool:
        """Take in what a bank has gained since the last call. Says whether any piece is new.

        `cost_of` gives the cost of a program from its id.
        """
        places = np.arange(self._programs_seen, len(programs))
        self._programs_seen = len(programs)
        for row, keys in enumerate(self._keys):
            places = places[np.isin(programs.keys[places, row], keys)]
        for place in places.tolist():
            keys = programs.keys[place].tolist()
            texts = tuple(map(dict.__getitem__, self._substrings, keys))
            id_ = programs.ids.item(place)
            cost = cost_of(id_) + _COST_OF_AN_EMPTY_PIECE * texts.count("")
            self._pieces[texts[0]].append(Piece(texts, cost, id_))
        return len(places) > 0

    def cheapest(self) -> list[Piece]:
        """The pieces in order, or none if those known so far do not suffice."""
        start, end = (0,) * len(self._wanted), tuple(map(len, self._wanted))
        tickets, visited = itertools.count(1), set[Position]()
        queue: list[tuple[float, int, Position, tuple[Piece, ...]]] = [(0.0, 0, start, ())]
        while queue and len(visited) < _MAX_POSITIONS:
            cost, _, position, path = heapq.heappop(queue)
            if position == end:
                return list(path)
            if position in visited:
                continue
            visited.add(position)
            cost += self._joint_cost + self._cost_of_cutting(position)
            for piece in self._pieces_at(position):
                if (after := _past(position, piece)) not in visited:
                    heapq.heappush(queue, (cost + piece.cost, next(tickets), after, (*path, piece)))
        return []

    def is_plain(self, pieces: Sequence[Piece]) -> bool:
        """Whether no piece is ever empty, and none ends within a word or a number."""
        start = (0,) * len(self._wanted)
        positions = itertools.accumulate(pieces, _past, initial=start)
        return all(all(piece.texts) for piece in pieces) and not any(
            map(self._cost_of_cutting, positions)
        )

    def _pieces_at(self, position: Position) -> Iterator[Piece]:
        rests = [text[at:] for text, at in zip(self._wanted, position, strict=True)]
        shared = os.path.commonprefix(rests)  # noqa: RUF071  They are no paths.
        for length in range(len(shared), 0, -1):
            if (cost := self._literal_cost(shared[:length])) is not None:
                yield Piece((shared[:length],) * len(rests), cost, None)
        for length in range(len(rests[0]), -1, -1):
            pieces = self._pieces.get(rests[0][:length], ())
            self.steps += 1 + len(pieces)
            yield from (piece for piece in pieces if all(map(str.startswith, rests, piece.texts)))

    def _cost_of_cutting(self, position: Position) -> float:
        total = 0.0
        for text, at in zip(self._wanted, position, strict=True):
            before, after = text[:at][-1:], text[at : at + 1]
            total += _COST_OF_CUTTING_A_NUMBER * (before.isdigit() and after.isdigit())
            total += _COST_OF_CUTTING_A_WORD * (before.isalpha() and after.islower())
        return total / len(position)


def _past(position: Position, piece: Piece) -> Position:
    return tuple([at + len(text) for at, text in zip(position, piece.texts, strict=True)])


def _substrings_by_key(text: str) -> dict[int, str]:
    spans = itertools.combinations(range(len(text) + 1), 2)
    substrings = ["", *{text[start:stop] for start, stop in spans}]
    return dict(zip(keys_of(substrings).tolist(), substrings, strict=True))
