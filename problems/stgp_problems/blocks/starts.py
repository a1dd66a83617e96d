"""The stacks that the robot starts from."""

import functools
import math
from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

import stgp
from stgp_problems.blocks.robot import FIRST_BLOCK, Block, Robot

_Stacks = NDArray[np.int16]
"""Stacks of one height, with a row of blocks for each."""
_RANDOM_CASES = 148
"""With the 18 others, these give `universal` 166 cases, as many as Koza used."""
_MAX_LETTERS = 200


@attrs.frozen
class World:
    """The starting states for one word. `goal` is that of each `Robot`."""

    word: str
    goal: bool = True

    def __attrs_post_init__(self) -> None:
        if not 1 <= len(self.word) <= _MAX_LETTERS:
            raise stgp.StgpError(
                f"word must have 1 to {_MAX_LETTERS} letters, not {len(self.word)}."
            )

    @functools.cached_property
    def letters(self) -> str:
        """The distinct letters of the word, in order."""
        return "".join(dict.fromkeys(self.word))

    def blocks(self, letters: str) -> _Stacks:
        """The block for each letter of a stack."""
        for letter in letters:
            if letters.count(letter) > self.word.count(letter):
                raise stgp.StgpError(
                    f"The stack {letters!r} has more of {letter!r} than {self.word!r} has."
                )
        return np.array([FIRST_BLOCK + self.letters.index(letter) for letter in letters], np.int16)

    def robots(self, stacks: _Stacks, table: _Stacks | None = None) -> stgp.StateTable[Robot]:
        """A robot for each stack. `table` is what `_on_table` would give, if that is known."""
        word, height = self.blocks(self.word), stacks.shape[1]
        right = np.zeros(len(stacks), np.int16)
        for level in range(height):
            right += (right == level) & (stacks[:, level] == word[level])
        template = Robot(
            letters=self.letters,
            word=[Block(int(block)) for block in word],
            stack=[],
            table=[],
            right=0,
            fewest=0,
            turns=max(20, len(word) + 2),
            goal=self.goal,
        )
        fewest = height + len(word) - 2 * right
        return stgp.StateTable(
            template,
            stack=stacks,
            table=self._on_table(stacks) if table is None else table,
            right=right,
            fewest=fewest,
        )

    def robot(self, stack: str) -> Robot:
        return self.robots(self.blocks(stack)[None])[0]

    def cases(self) -> list[Robot]:
        """The training starts: each right stack, each with one wrong block, and some with more."""
        word, rng = self.word, np.random.default_rng(0)
        stacks = [word[:right] for right in range(len(word) + 1)]
        # The heights at which a wrong block can go next: the rest is not all one letter.
        spoilable = [right for right in range(len(word)) if len(set(word[right:])) > 1]
        for number in range(len(spoilable) + _RANDOM_CASES if spoilable else 0):
            is_single = number < len(spoilable)
            right = spoilable[number if is_single else rng.integers(len(spoilable))]
            rest = list(word[right:])
            while rest[0] == word[right]:
                rng.shuffle(rest)
            stacks.append(
                word[:right] + "".join(rest[: 1 if is_single else rng.integers(2, len(rest) + 1)])
            )
        return [self.robot(stack) for stack in stacks]

    @functools.cached_property
    def count(self) -> int:
        """The number of distinct starts."""
        ways = [1]  # How many stacks of each height the letters so far can make.
        for most in map(self.word.count, self.letters):
            ways = [
                sum(
                    ways[height - k] * math.comb(height, k)
                    for k in range(min(most, height) + 1)
                    if height - k < len(ways)
                )
                for height in range(len(ways) + most)
            ]
        return sum(ways)

    def starts(self, most: int) -> Iterator[stgp.StateTable[Robot]]:
        """Every start, by height; or a seeded sample of `most` if there are more than that."""
        return self._all_starts() if self.count <= most else map(self.robots, self._sample(most))

    def _all_starts(self) -> Iterator[stgp.StateTable[Robot]]:
        """The stacks of each height come from those below, with each loose block put on top."""
        stacks = np.zeros((1, 0), np.int16)
        table = self._on_table(stacks)
        while len(stacks):
            yield self.robots(stacks, table)
            rows, tops = np.divmod(np.flatnonzero(table > 0), table.shape[1])
            stacks = np.column_stack([stacks.take(rows, axis=0), tops.astype(np.int16)])
            table = table.take(rows, axis=0)
            table[np.arange(len(rows)), tops] -= 1

    def _sample(self, count: int) -> Iterator[_Stacks]:
        """Random stacks of each height: some right blocks, and a shuffle of the others above."""
        word, rng = self.blocks(self.word), np.random.default_rng(0)
        for height in range(len(word) + 1):
            rows = (count + height) // (len(word) + 1)
            loose = np.arange(len(word)) >= rng.integers(height + 1, size=(rows, 1))
            order = np.argsort(loose * (1 + rng.random(loose.shape)), axis=1, kind="stable")
            yield word[order[:, :height]]

    def _on_table(self, stacks: _Stacks) -> _Stacks:
        """How many of each block stay on the table."""
        whole = np.bincount(self.blocks(self.word)).astype(np.int16)
        left, rows = np.tile(whole, (len(stacks), 1)), np.arange(len(stacks))
        for column in stacks.T:
            left[rows, column] -= 1
        return left
