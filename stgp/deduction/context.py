"""The rows that some goals share, and the bank of programs that are enumerated on them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from stgp.deduction.clock import Clock
from stgp.deduction.index import Index
from stgp.deduction.language import Language, Tree
from stgp.enumeration import FAULT, Bank
from stgp.grammar.scope import Scope
from stgp.interpreters.closures import closures
from stgp.interpreters.semantics import Frame, Halt
from stgp.trees.nodes import Variable
from stgp.types.terms import Type

Row: TypeAlias = tuple[Any, ...]
"""The arguments of a program, and then the values of the variables that lambdas bind."""

_STEP_LIMIT = 20_000
"""For a set that gives no limit."""
_WORK_OF_A_VALUE = 8
_WORK_OF_COMPILING, _WORK_OF_A_ROW, _WORK_OF_A_STEP = 60, 1.0, 0.3


@attrs.frozen(eq=False)
class Rows:
    """Inputs on which trees can be run, in a scope. A tree may use only the `variables`."""

    language: Language
    clock: Clock
    scope: Scope
    values: Sequence[Row]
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
        """A function that gives what a tree gives on the row with some number, or `FAULT`."""
        language, clock, values = self.language, self.clock, self.values
        frame = Frame(language.primitives.convention.positions)
        thunk, count = closures(tree, frame), len(language.grammar.signature.inputs)
        limit = language.primitives.step_limit or _STEP_LIMIT
        clock.work += _WORK_OF_COMPILING

        def run(number: int) -> object:
            row = language.copies(values[number])
            frame.inputs, frame.bound, frame.steps_left = row[:count], row[count:], limit
            try:
                return thunk()
            except (Halt, Exception):
                return FAULT
            finally:
                clock.work += _WORK_OF_A_ROW + _WORK_OF_A_STEP * (limit - frame.steps_left)

        return run


@attrs.frozen(eq=False)
class Context:
    """Some rows, and a bank on a `sample` of them. A *position* is an index into the sample."""

    rows: Rows
    sample: Sequence[int]
    bank: Bank
    _indexes: dict[Type, Index] = attrs.field(factory=dict, init=False)
    _values: dict[tuple[int, int], object] = attrs.field(factory=dict, init=False)

    def value(self, id_: int, position: int) -> object:
        """What one of the bank's programs gives. Many goals ask for the same few."""
        if (key := (id_, position)) not in self._values:
            self._values[key] = self.bank.value(id_, position)
            self.rows.clock.work += _WORK_OF_A_VALUE
        return self._values[key]

    def index(self, type_: Type) -> Index:
        """The bank's programs of a type, as they stand."""
        programs = self.bank.programs(type_)
        known = self._indexes.get(type_)
        if known is None or len(known.programs) != len(programs):
            known = self._indexes[type_] = Index(programs, type_, self.rows.clock)
        return known


def weight(value: object) -> int:
    """How many scalars and characters a value holds."""
    if isinstance(value, list | tuple):
        return sum(map(weight, value))
    return len(value) if isinstance(value, str) else 1


def stratified(
    classes: Mapping[int, Hashable], rows: Sequence[Row], count: int, rng: np.random.Generator
) -> list[int]:
    """The numbers of some rows, taken from each class in turn, so that rare classes are there.

    Short rows are likelier, since they are quicker to run.
    """
    luck = rng.uniform(0.1, 1, len(classes)).tolist()
    ranks = {row: (6 + weight(rows[row])) * own for row, own in zip(classes, luck, strict=True)}
    groups: dict[Hashable, list[int]] = {}
    for row in sorted(classes, key=ranks.__getitem__):
        groups.setdefault(classes[row], []).append(row)
    # A class that holds many of the rows gets more turns, up to half of the sample in all.
    shares = [group[: count * len(group) // (2 * len(classes))] for group in groups.values()]
    turns = itertools.chain(*itertools.zip_longest(*groups.values()))
    chosen = dict.fromkeys(itertools.chain(*shares, (row for row in turns if row is not None)))
    return sorted(itertools.islice(chosen, count), key=lambda row: -ranks[row])
