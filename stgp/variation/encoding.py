"""Encoding operators as the numbers that routines read."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stgp.variation.loops.trees import USER_OPERATOR
from stgp.variation.protocols import OperatorKind, require_kind


class ArrayOperator(abc.ABC):
    """A stock operator, whose work a routine does.

    A subclass that overrides `__call__` is treated as a user's own operator.
    """

    operator_kind: ClassVar[OperatorKind]

    @abc.abstractmethod
    def encode(self, table: OperatorTable) -> Sequence[float]:
        """For stgp's own use: its opcode and then its parameters.

        It adds to `table` any operator that it uses.
        """


class OperatorTable:
    """Operators end to end in one array, each known by its offset.

    A stock operator is its opcode and parameters. A user's operator is the opcode `USER_OPERATOR`,
    and is kept in `user_operators` for the routine to call back.
    """

    def __init__(self) -> None:
        self.user_operators: dict[int, Callable[..., Any]] = {}
        self._numbers: list[float] = []

    def add(self, operator: Any, expected: Any) -> int:
        """Add an operator, and return its offset. `expected` is the base class for its kind."""
        if type(operator).__call__ is expected.__call__:
            return self.add_stock(operator)
        require_kind("An operator's argument", operator, expected.operator_kind)
        self.user_operators[len(self._numbers)] = operator
        self._numbers.append(USER_OPERATOR)
        return len(self._numbers) - 1

    def add_stock(self, operator: ArrayOperator) -> int:
        encoded = operator.encode(self)
        self._numbers += encoded
        return len(self._numbers) - len(encoded)

    @functools.cached_property
    def numbers(self) -> NDArray[np.float64]:
        """The array. It is cached, so read it only after the last `add`."""
        return np.array(self._numbers, np.float64)
