"""Koza's architecture-altering operations: mutations of a program's own functions.

Creating and duplicating keep what a program does, though it may take more steps. Each operation
returns the program itself if it cannot apply, or if the result would break a limit.
"""

from collections.abc import Sequence
from typing import ClassVar, NoReturn

import attrs

from stgp.errors import StgpError, require_whole
from stgp.trees.nodes import MAX_FUNCTION_PARAMETERS, MAX_FUNCTIONS
from stgp.variation.bases import ArrayMutation
from stgp.variation.encoding import OperatorTable
from stgp.variation.loops import architecture as operations
from stgp.variation.loops.mutation import ALTERATION
from stgp.variation.mutation import OneOf


@attrs.frozen
class _Alteration(ArrayMutation):
    max_functions: int = 4
    max_parameters: int = 4
    _operation: ClassVar[int]

    def __attrs_post_init__(self) -> None:
        require_whole("max_functions", self.max_functions, 0, MAX_FUNCTIONS)
        require_whole("max_parameters", self.max_parameters, 0, MAX_FUNCTION_PARAMETERS)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        refusal = table.add(self._refuse, ArrayMutation)
        return ALTERATION, self._operation, self.max_functions, self.max_parameters, refusal

    def _refuse(self, *args: object) -> NoReturn:
        raise StgpError(f"{type(self).__name__} needs a set that is built with `functions=`.")


@attrs.frozen
class CreateFunction(_Alteration):
    """A subtree becomes a new function, whose parameters are the variables that it reads."""

    _operation: ClassVar[int] = operations.CREATE_FUNCTION


@attrs.frozen
class DuplicateFunction(_Alteration):
    """A function is copied, and each call goes to one copy or the other."""

    _operation: ClassVar[int] = operations.DUPLICATE_FUNCTION


@attrs.frozen
class DeleteFunction(_Alteration):
    """A function goes. Each call gives way to an argument that can stand for it, or to a leaf."""

    _operation: ClassVar[int] = operations.DELETE_FUNCTION


@attrs.frozen
class CreateArgument(_Alteration):
    """A function gains a parameter in place of one of its constants, which each call now passes.

    If it has no such constant, it gains a parameter that it does not use yet.
    """

    _operation: ClassVar[int] = operations.CREATE_ARGUMENT


@attrs.frozen
class DuplicateArgument(_Alteration):
    """A parameter is copied in the function and in each call, and each use takes either copy."""

    _operation: ClassVar[int] = operations.DUPLICATE_ARGUMENT


@attrs.frozen
class DeleteArgument(_Alteration):
    """A parameter goes from the function and from each call. Its uses become other leaves."""

    _operation: ClassVar[int] = operations.DELETE_ARGUMENT


def any_alteration(max_functions: int = 4, max_parameters: int = 4) -> OneOf:
    """Any of the six operations, equally often."""
    kinds = (CreateFunction, DuplicateFunction, DeleteFunction)
    more = (CreateArgument, DuplicateArgument, DeleteArgument)
    return OneOf(*(kind(max_functions, max_parameters) for kind in (*kinds, *more)))
