"""The inputs, programs and outputs of a bank, which its evaluators read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.enumeration.keys import Keys, key_of, keys_of, mix_arrays, salt
from stgp.enumeration.programs import ProgramArrays
from stgp.enumeration.trees import Candidates, Ids, TreeStore, with_capacity
from stgp.grammar.grammar import Grammar
from stgp.interpreters.semantics import Frame
from stgp.population.numbering import Numbering, fingerprints_of_rows
from stgp.trees.nodes import Constant, Node, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import Type

InputRow: TypeAlias = tuple[Any, ...]
"""The state if there is one, the program's parameters, and then any bound variables."""
PrimitiveWrapper: TypeAlias = Callable[[AnyPrimitive], Callable[..., object]]
"""Given a primitive, returns a function to call instead, which may raise `Halt` to give up."""

_BYTES_PER_BEHAVIOUR = 100
"""The most memory for one program in the hash table of behaviours and the lists of operands."""


@attrs.define(eq=False)
class BehaviourTable:
    """A bank's programs, in the order in which they were found, and their outputs.

    A program's *table index* is its index in `ids` and in `keys`, which has a column for each row
    of inputs. `bound` has the types of the bound variables. The last three arguments are as for
    `Bank`.
    """

    trees: TreeStore
    rows: Sequence[InputRow]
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
        return max(self.trees.bytes_left // self._bytes_per_program, 0)

    @property
    def _bytes_per_program(self) -> int:
        return (
            self.trees.bytes_per_program
            + _BYTES_PER_BEHAVIOUR
            + self._keys.itemsize * len(self.rows)
        )

    def add(self, new: Candidates, size: int, keys: Keys) -> Ids:
        """Store new programs of one size, with their keys, and return their ids."""
        first, last = self._count, self._count + len(keys)
        self.trees.bytes_left -= self._bytes_per_program * len(keys)
        self._ids = with_capacity(self._ids, first, last, self.room)
        self._keys = with_capacity(self._keys, first, last, self.room)
        self._ids[first:last] = self.trees.add(new, size, first, self.room)
        self._keys[first:last], self._count = keys, last
        return self._ids[first:last]

    def new_behaviours(
        self, symbols: NDArray[np.int32], keys: Keys, chosen: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Record the behaviours of the `chosen` candidates, and return those that were new."""
        fingerprints = fingerprints_of_rows(keys, chosen)
        fingerprints ^= self.trees.catalogue.groups()[symbols[chosen], None]
        self._behaviours.make_room(len(chosen))
        return chosen[self._behaviours.add(fingerprints)[1]]

    def table_indexes(self, slot: Type | None, first: int, last: int) -> NDArray[np.int64]:
        """The table indexes in a range whose programs fit a slot, or with `None` may be roots."""
        symbols = self.trees.symbols(self.ids[first:last])
        return first + np.flatnonzero(self.trees.catalogue.fitting(slot)[symbols])

    def programs(self, slot: Type | None, first: int) -> ProgramArrays:
        """The programs that fit a slot, as for `table_indexes`, from the table index `first` on."""
        chosen = self.table_indexes(slot, first, len(self))
        ids = self.ids[chosen]
        return ProgramArrays(ids, self.trees.sizes(ids), self.keys[chosen])

    def key(self, id_: int, row: int) -> int:
        return int(self._keys.item(self.trees.table_index(id_), row))

    def leaf_keys(self, leaf: Node) -> Keys:
        if isinstance(leaf, Constant):
            return np.full(len(self.rows), key_of(leaf.value))
        assert isinstance(leaf, Variable)
        column = self.column(leaf)
        return keys_of([row[column] for row in self.rows])

    def identities(self, ids: Ids) -> Keys:
        """For each program and row, a key that is unique to that pair."""
        start = mix_arrays(ids.astype(np.int64)[:, None], np.array([salt("program")]))
        return mix_arrays(start, np.arange(len(self.rows)))

    def new_frame(self) -> Frame:
        inputs = self.grammar.signature.inputs
        return Frame({param.name: index for index, param in enumerate(inputs)})

    def enter(self, frame: Frame, row: InputRow) -> None:
        """Make a frame ready for a call on a row."""
        count = len(frame.positions)
        frame.inputs, frame.bound, frame.steps_left = row[:count], row[count:], self.step_limit

    def column(self, variable: Variable) -> int:
        """The index of a variable's value in a row."""
        if variable.index is not None:
            return -1 - variable.index
        return [param.name for param in self.grammar.signature.inputs].index(variable.name)
