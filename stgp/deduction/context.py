"""The rows that some goals share, and the bank of programs that are enumerated on them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from stgp.deduction.index import OutputIndex
from stgp.deduction.language import Language
from stgp.deduction.work import WorkCounter
from stgp.enumeration import FAULT, Bank
from stgp.enumeration.table import InputRow
from stgp.grammar.scope import Scope
from stgp.interpreters.closures import closures
from stgp.interpreters.semantics import Frame, Halt
from stgp.trees.expr import Tree
from stgp.trees.nodes import Variable
from stgp.types.terms import Type

_STEP_LIMIT = 20_000
"""The step limit for a set that has none."""
_WORK_PER_VALUE = 8
_WORK_OF_COMPILING, _WORK_PER_ROW, _WORK_PER_STEP = 60, 1.0, 0.3


@attrs.frozen(eq=False)
class InputRows:
    """The inputs on which a goal's trees are run. Those trees may read only the `variables`."""

    language: Language
    counter: WorkCounter
    scope: Scope
    values: Sequence[InputRow]
    variables: tuple[Variable, ...]
    _columns: dict[Tree, list[Any]] = attrs.field(factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.values)

    def column(self, tree: Tree) -> Sequence[Any]:
        """What a tree gives on each row, or `FAULT`."""
        if tree not in self._columns:
            self._columns[tree] = list(map(self.runner(tree), range(len(self))))
        return self._columns[tree]

    def runner(self, tree: Tree) -> Callable[[int], Any]:
        """A function from the number of a row to the tree's value there, or `FAULT`."""
        language, counter, values = self.language, self.counter, self.values
        frame = Frame(language.primitives.convention.positions)
        thunk, count = closures(tree, frame), len(language.grammar.signature.inputs)
        limit = language.primitives.step_limit or _STEP_LIMIT
        counter.work += _WORK_OF_COMPILING

        def run(number: int) -> object:
            row = language.copies(values[number])
            frame.inputs, frame.bound, frame.steps_left = row[:count], row[count:], limit
            try:
                return thunk()
            except (Halt, Exception):
                return FAULT
            finally:
                counter.work += _WORK_PER_ROW + _WORK_PER_STEP * (limit - frame.steps_left)

        return run


@attrs.frozen(eq=False)
class GoalContext:
    """Some rows, and a bank that is enumerated on a `sample` of them.

    `sample` has the numbers of its rows. A *position* is an index into `sample`.
    """

    rows: InputRows
    sample: Sequence[int]
    bank: Bank
    _indexes: dict[Type, OutputIndex] = attrs.field(factory=dict, init=False)
    _values: dict[tuple[int, int], object] = attrs.field(factory=dict, init=False)

    def value(self, id_: int, position: int) -> object:
        """The value of one of the bank's programs, which is cached since goals share a few."""
        if (key := (id_, position)) not in self._values:
            self._values[key] = self.bank.value(id_, position)
            self.rows.counter.work += _WORK_PER_VALUE
        return self._values[key]

    def index(self, type_: Type) -> OutputIndex:
        """An index of the bank's programs of a type. It is rebuilt when the bank has more."""
        programs = self.bank.programs(type_)
        known = self._indexes.get(type_)
        if known is None or len(known.programs) != len(programs):
            known = self._indexes[type_] = OutputIndex(programs, type_, self.rows.counter)
        return known


def data_size(value: object) -> int:
    """How many scalars and characters a value holds."""
    if isinstance(value, list | tuple):
        return sum(map(data_size, value))
    return len(value) if isinstance(value, str) else 1


def stratified_sample(
    classes: Mapping[int, Hashable], rows: Sequence[InputRow], count: int, rng: np.random.Generator
) -> list[int]:
    """The numbers of up to `count` rows, taken from each class in turn to include rare ones.

    `classes` has the class of each eligible row, by its number. Small rows are likelier to be
    chosen, since they are quicker to run. The result has the largest first, roughly.
    """
    jitter = rng.uniform(0.1, 1, len(classes)).tolist()
    ranks = {
        row: (6 + data_size(rows[row])) * own for row, own in zip(classes, jitter, strict=True)
    }
    groups: dict[Hashable, list[int]] = {}
    for row in sorted(classes, key=ranks.__getitem__):
        groups.setdefault(classes[row], []).append(row)
    # A class that holds many of the rows gets more turns, up to half of the sample in all.
    shares = [group[: count * len(group) // (2 * len(classes))] for group in groups.values()]
    turns = itertools.chain(*itertools.zip_longest(*groups.values()))
    chosen = dict.fromkeys(itertools.chain(*shares, (row for row in turns if row is not None)))
    return sorted(itertools.islice(chosen, count), key=lambda row: -ranks[row])
