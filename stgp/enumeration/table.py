"""The inputs, programs and outputs of a bank, which its evaluators read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.enumeration.keys import Keys, key_of, keys_of, mix_arrays, salt
from stgp.enumeration.programs import Programs
from stgp.enumeration.trees import Candidates, Ids, Trees, with_room
from stgp.grammar.grammar import Grammar
from stgp.interpreters.semantics import Frame
from stgp.population.numbering import Numbering, fingerprints_of_rows
from stgp.trees.nodes import Constant, Node, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import Type

Row: TypeAlias = tuple[object, ...]
"""The state if there is one, the program's parameters, and then any bound variables."""
Guard: TypeAlias = Callable[[AnyPrimitive], Callable[..., object]]
"""Gives what to call in place of a primitive's function. That may raise `Halt` to give up."""

_BYTES_A_BEHAVIOUR = 100
"""In the hash table of behaviours and in the lists of operands, at most."""


@attrs.define(eq=False)
class Table:
    """A program's *place* is its index in `ids` and in `keys`, which has a column for each row.

    The last three arguments are those of `Bank`. `bound` are the types of the bound variables.
    """

    trees: Trees
    rows: Sequence[Row]
    bound: tuple[Type, ...]
    keeps_faults: bool
    step_limit: int
    max_length: int
    _count: int = attrs.field(init=False, default=0)
    _behaviours: Numbering = attrs.field(init=False, factory=lambda: Numbering(0))
    _ids: Ids = attrs.field(init=False, factory=lambda: np.zeros(0, np.int32))
    _keys: Keys = attrs.field(init=False)

    @_keys.default
    def _no_keys(self) -> Keys:
        return np.zeros((0, len(self.rows)), np.int64)

    def __len__(self) -> int:
        return self._count

    @property
    def grammar(self) -> Grammar:
        return self.trees.catalogue.grammar

    @property
    def ids(self) -> Ids:
        return self._ids[: self._count]

    @property
    def keys(self) -> Keys:
        return self._keys[: self._count]

    @property
    def room(self) -> int:
        """How many more programs the memory allows."""
        return max(self.trees.bytes_left // self._bytes_each, 0)

    @property
    def _bytes_each(self) -> int:
        return self.trees.bytes_each + _BYTES_A_BEHAVIOUR + self._keys.itemsize * len(self.rows)

    def add(self, new: Candidates, size: int, keys: Keys) -> Ids:
        first, last = self._count, self._count + len(keys)
        self.trees.bytes_left -= self._bytes_each * len(keys)
        self._ids = with_room(self._ids, first, last, self.room)
        self._keys = with_room(self._keys, first, last, self.room)
        self._ids[first:last] = self.trees.add(new, size, first, self.room)
        self._keys[first:last], self._count = keys, last
        return self._ids[first:last]

    def new_behaviours(
        self, symbols: NDArray[np.int32], keys: Keys, chosen: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Those of the `chosen` candidates whose behaviours are new. These are then known."""
        fingerprints = fingerprints_of_rows(keys, chosen)
        fingerprints ^= self.trees.catalogue.groups()[symbols[chosen], None]
        self._behaviours.make_room(len(chosen))
        return chosen[self._behaviours.add(fingerprints)[1]]

    def places(self, slot: Type | None, first: int, last: int) -> NDArray[np.int64]:
        """Those in a range whose programs fit a slot, or with `None` may be whole programs."""
        symbols = self.trees.symbols(self.ids[first:last])
        return first + np.flatnonzero(self.trees.catalogue.fitting(slot)[symbols])

    def programs(self, slot: Type | None, first: int) -> Programs:
        """The programs at such places, from the `first` on."""
        ids = self.ids[places := self.places(slot, first, len(self))]
        return Programs(ids, self.trees.sizes(ids), self.keys[places])

    def key(self, id_: int, row: int) -> int:
        return int(self._keys.item(self.trees.place(id_), row))

    def leaf_keys(self, leaf: Node) -> Keys:
        if isinstance(leaf, Constant):
            return np.full(len(self.rows), key_of(leaf.value))
        assert isinstance(leaf, Variable)
        column = self.column(leaf)
        return keys_of([row[column] for row in self.rows])

    def identities(self, ids: Ids) -> Keys:
        """For each program and row, a key that no other has."""
        start = mix_arrays(ids.astype(np.int64)[:, None], np.array([salt("program")]))
        return mix_arrays(start, np.arange(len(self.rows)))

    def new_frame(self) -> Frame:
        inputs = self.grammar.signature.inputs
        return Frame({param.name: index for index, param in enumerate(inputs)})

    def enter(self, frame: Frame, row: Row) -> None:
        """Make a frame ready for a call on a row."""
        count = len(frame.positions)
        frame.inputs, frame.bound, frame.steps_left = row[:count], row[count:], self.step_limit

    def column(self, variable: Variable) -> int:
        """Where a row has the value of a variable."""
        if variable.index is not None:
            return -1 - variable.index
        return [param.name for param in self.grammar.signature.inputs].index(variable.name)
