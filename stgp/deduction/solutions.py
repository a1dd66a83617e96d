"""Running whole programs on all the examples, and keeping the best."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stgp.deduction.context import InputRows
from stgp.deduction.cost import cost
from stgp.deduction.wants import bits
from stgp.enumeration import FAULT, key_of
from stgp.enumeration.table import InputRow
from stgp.trees.expr import Tree

_SPARE_FAILURES, _SHARE_OF_FAILURES = 3, 0.7
"""A run is abandoned once its failures pass this number plus this share of the examples so far."""
_EXAMPLES_PER_NODE, _BITS_PER_NODE = 2, 7
"""Examples *outweigh* a solution with this many of them, or of their bits, for each node."""
_SHORT_PATIENCE, _LONG_PATIENCE = (1.3, 6e4), (2.0, 1e6)
"""How long to seek a cheaper solution: until `factor * work_so_far + extra` work is done."""
_PLAIN_COST, _PATIENCE_PER_NODE = 10, 6e4
"""A solution with branches or long constants gets extra work for each unit of cost past this."""


class Specification(NamedTuple):
    """What to deduce a program from.

    Attributes:
        rows: The arguments of each example.
        outputs: What is expected of each.
        is_met: `is_met(output, expected)` says whether an output is right.
        tolerance: About how far a float may be off, as a share of the usual output.
    """

    rows: Sequence[InputRow]
    outputs: Sequence[object]
    is_met: Callable[[Any, Any], bool]
    tolerance: float


class Solutions:
    """The programs that have been tried. Only this class says that one meets the examples.

    Attributes:
        tried: Every program that has been run.
        best: The cheapest that meets every example.
        best_cost: Its cost, or infinity.
        near_misses: The programs that meet many of the examples, and how many each fails.
        work_limit: The work at which to stop seeking a cheaper solution than `best`.
    """

    def __init__(self, examples: Specification, rows: InputRows, rng: np.random.Generator) -> None:
        self.tried: set[Tree] = set()
        self.best: Tree | None = None
        self.best_cost = self.work_limit = math.inf
        self.near_misses: dict[Tree, int] = {}
        self._examples, self._rows = examples, rows
        self._order = rng.permutation(len(rows)).tolist()

    def add(self, program: Tree) -> bool:
        """Try a program, if it is new and cheap enough, and say whether it is now the best."""
        if program in self.tried or cost(program) >= self.best_cost:
            return False
        self.tried.add(program)
        failures = self._failures(program, _SPARE_FAILURES, _SHARE_OF_FAILURES)
        if failures == 0:
            self.best, self.best_cost = program, cost(program)
            self.work_limit = min(self.work_limit, self._patience(program))
        elif failures is not None:
            self.near_misses[program] = failures
        return failures == 0

    def is_solution(self, program: Tree) -> bool:
        return self._failures(program, 0, 0.0) == 0

    def nearest(self, count: int) -> list[Tree]:
        """The best of the near misses."""
        misses = self.near_misses
        return sorted(misses, key=lambda tree: (misses[tree], cost(tree)))[:count]

    def conclude(self) -> None:
        """Cut short the search for a cheaper solution, when a rule knows that none is likely."""
        self.work_limit = min(self.work_limit, self._rows.counter.work + _SHORT_PATIENCE[1])

    def _failures(self, program: Tree, spare: int, share: float) -> int | None:
        """How many examples a program fails, or `None` if it is abandoned as hopeless.

        That happens once the failures exceed `spare` plus a `share` of the examples run so far.
        """
        run, examples, failures = self._rows.runner(program), self._examples, 0
        for count, row in enumerate(self._order):
            output = run(row)
            if output is FAULT or not examples.is_met(output, examples.outputs[row]):
                failures += 1
                if failures > spare + share * count:
                    return None
        return failures

    def _patience(self, solution: Tree) -> float:
        """The work at which to stop seeking a cheaper solution than this one.

        It is sooner if the examples outweigh the solution, which is then hardly a coincidence.
        """
        outputs, solution_cost = self._examples.outputs, cost(solution)
        is_varied = 2 * len(set(map(key_of, outputs))) > len(outputs)
        are_strings = isinstance(outputs[0], str)  # Many programs copy the same characters.
        evidence = bits((output,) for output in outputs) if is_varied and not are_strings else 0
        is_outweighed = (
            max(len(outputs) / _EXAMPLES_PER_NODE, evidence / _BITS_PER_NODE) >= solution_cost
        )
        is_outweighed |= solution.size == 1
        factor, extra = _SHORT_PATIENCE if is_outweighed else _LONG_PATIENCE
        if is_outweighed and solution_cost > solution.size + 1:
            extra += _PATIENCE_PER_NODE * max(solution_cost - _PLAIN_COST, 0)
        return factor * self._rows.counter.work + extra
