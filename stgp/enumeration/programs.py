"""Some of a bank's programs, as arrays to search."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.enumeration.keys import Keys, keys_of, salt
from stgp.enumeration.trees import Ids


@attrs.frozen(eq=False)
class ProgramArrays:
    """The programs that fit one slot, smallest first.

    Attributes:
        ids: The id of each in the bank.
        sizes: The size of each, by the bank's `cost`.
        keys: For each, the `key_of` its output on each row, or `FAULT_KEY` where it raises.
    """

    ids: Ids
    sizes: NDArray[np.int32]
    keys: Keys

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, values: Sequence[object]) -> int | None:
        """The id of the smallest program whose outputs are `values`, if there is one."""
        wanted = keys_of(values)
        likely = np.flatnonzero(self.keys[:, 0] == wanted[0])
        found = likely[(self.keys[likely] == wanted).all(axis=1)]
        return int(self.ids[found[0]]) if len(found) else None

    def numbers(self, cls: type[bool] | type[int] | type[float]) -> NDArray[Any]:
        """The outputs, decoded from keys that are all of one class. Faults decode to garbage."""
        bits = self.keys ^ salt(cls)
        return bits == 1 if cls is bool else bits.view(np.float64 if cls is float else np.int64)
