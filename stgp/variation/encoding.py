"""Operators as the numbers that routines read."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stgp.variation.loops.trees import OWN
from stgp.variation.protocols import Kind, require_kind


class ArrayOperator(abc.ABC):
    """An operator whose work a routine does. A subclass that overrides `__call__` is not one."""

    operator_kind: ClassVar[Kind]

    @abc.abstractmethod
    def encode(self, table: OperatorTable) -> Sequence[float]:
        """For stgp's own use: its opcode and then its parameters.

        It adds to `table` any operator that it uses.
        """


class OperatorTable:
    """Some operators, each at an offset. Any that is not of the expected class stays in Python."""

    def __init__(self) -> None:
        self.own: dict[int, Callable[..., Any]] = {}
        self._numbers: list[float] = []

    def add(self, operator: Any, expected: Any) -> int:
        """Gives its offset. `expected` is the base of the stock operators of its kind."""
        if type(operator).__call__ is expected.__call__:
            return self.add_stock(operator)
        require_kind("An operator's argument", operator, expected.operator_kind)
        self.own[len(self._numbers)] = operator
        self._numbers.append(OWN)
        return len(self._numbers) - 1

    def add_stock(self, operator: ArrayOperator) -> int:
        encoded = operator.encode(self)
        self._numbers += encoded
        return len(self._numbers) - len(encoded)

    @functools.cached_property
    def numbers(self) -> NDArray[np.float64]:
        """Read this only when all have been added."""
        return np.array(self._numbers, np.float64)
