"""Koza's architecture-altering operations: mutations of a program's own functions.

Creating and duplicating keep what a program does, though it may take more steps. Each operation
returns the program itself if it cannot apply, or if the result would break a limit.
"""

from collections.abc import Sequence
from typing import ClassVar, NoReturn

import attrs

from stgp.errors import StgpError, require_integer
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
        require_integer("max_functions", self.max_functions, 0, MAX_FUNCTIONS)
        require_integer("max_parameters", self.max_parameters, 0, MAX_FUNCTION_PARAMETERS)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        refusal = table.add(self._refuse, ArrayMutation)
        return ALTERATION, self._operation, self.max_functions, self.max_parameters, refusal

    def _refuse(self, *args: object) -> NoReturn:
        raise StgpError(f"{type(self).__name__} needs a set that is built with `functions=`.")


@attrs.frozen
class CreateFunction(_Alteration):
    """A subtree becomes a new function, whose parameters are the variables that it reads.

    Args:
        max_functions: The most functions that it leaves a program with.
        max_parameters: The most parameters that it leaves a function with.

    Example:
        >>> def f(x: float) -> float: ...
        >>> members = [library.add, stgp.constant(1.0)]
        >>> primitives = stgp.PrimitiveSet(members, signature=f, functions=[f])
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("with(lambda a: a, add(x, 1.0))")
        >>> child = operators.CreateFunction()(expr, space, rng)
        >>> len(child.children[:-1]), primitives.compile(child)(2.0)
        (2, 3.0)
    """

    _operation: ClassVar[int] = operations.CREATE_FUNCTION


@attrs.frozen
class DuplicateFunction(_Alteration):
    """A function is copied, and each call goes to one copy or the other.

    Args:
        max_functions: The most functions that it leaves a program with.
        max_parameters: The most parameters that it leaves a function with.

    Example:
        >>> def f(x: float) -> float: ...
        >>> members = [library.add, stgp.constant(1.0)]
        >>> primitives = stgp.PrimitiveSet(members, signature=f, functions=[f])
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("with(lambda a: add(a, a), ADF0(x))")
        >>> [str(each) for each in operators.DuplicateFunction()(expr, space, rng).children[:-1]]
        ['lambda<float, float> a: add(a, a)', 'lambda<float, float> a: add(a, a)']
    """

    _operation: ClassVar[int] = operations.DUPLICATE_FUNCTION


@attrs.frozen
class DeleteFunction(_Alteration):
    """A function goes. Each call gives way to an argument that can stand for it, or to a leaf.

    Args:
        max_functions: The most functions that it leaves a program with.
        max_parameters: The most parameters that it leaves a function with.

    Example:
        >>> def f(x: float) -> float: ...
        >>> members = [library.add, stgp.constant(1.0)]
        >>> primitives = stgp.PrimitiveSet(members, signature=f, functions=[f])
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("with(lambda a: add(a, a), ADF0(add(x, 1.0)))")
        >>> print(operators.DeleteFunction()(expr, space, rng))
        with(add(x, 1.0))
    """

    _operation: ClassVar[int] = operations.DELETE_FUNCTION


@attrs.frozen
class CreateArgument(_Alteration):
    """A function gains a parameter in place of one of its constants, which each call now passes.

    If it has no such constant, it gains a parameter that it does not use yet.

    Args:
        max_functions: The most functions that it leaves a program with.
        max_parameters: The most parameters that it leaves a function with.

    Example:
        >>> def f(x: float) -> float: ...
        >>> members = [library.add, stgp.constant(1.0)]
        >>> primitives = stgp.PrimitiveSet(members, signature=f, functions=[f])
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("with(lambda a: add(a, 1.0), ADF0(x))")
        >>> print(operators.CreateArgument()(expr, space, rng))
        with(lambda<float, float, float> a, b: add(b, a), ADF0(1.0, x))
    """

    _operation: ClassVar[int] = operations.CREATE_ARGUMENT


@attrs.frozen
class DuplicateArgument(_Alteration):
    """A parameter is copied in the function and in each call, and each use takes either copy.

    Args:
        max_functions: The most functions that it leaves a program with.
        max_parameters: The most parameters that it leaves a function with.

    Example:
        >>> def f(x: float) -> float: ...
        >>> members = [library.add, stgp.constant(1.0)]
        >>> primitives = stgp.PrimitiveSet(members, signature=f, functions=[f])
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("with(lambda a: add(a, a), ADF0(x))")
        >>> print(operators.DuplicateArgument()(expr, space, rng).children[-1])
        ADF0(x, x)
    """

    _operation: ClassVar[int] = operations.DUPLICATE_ARGUMENT


@attrs.frozen
class DeleteArgument(_Alteration):
    """A parameter goes from the function and from each call. Its uses become other leaves.

    Args:
        max_functions: The most functions that it leaves a program with.
        max_parameters: The most parameters that it leaves a function with.

    Example:
        >>> def f(x: float) -> float: ...
        >>> members = [library.add, stgp.constant(1.0)]
        >>> primitives = stgp.PrimitiveSet(members, signature=f, functions=[f])
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("with(lambda a: add(a, a), ADF0(x))")
        >>> print(operators.DeleteArgument()(expr, space, rng))
        with(lambda<float>: add(1.0, 1.0), ADF0)
    """

    _operation: ClassVar[int] = operations.DELETE_ARGUMENT


def any_alteration(max_functions: int = 4, max_parameters: int = 4) -> OneOf:
    """Any of the six operations on a program's own functions, equally often.

    Args:
        max_functions: The most functions that it leaves a program with.
        max_parameters: The most parameters that it leaves a function with.

    Example:
        >>> def f(x: float) -> float: ...
        >>> members = [library.add, stgp.constant(1.0)]
        >>> primitives = stgp.PrimitiveSet(members, signature=f, functions=[f])
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> alter = operators.any_alteration(max_functions=2)
        >>> expr = primitives.parse("with(lambda a: add(a, 1.0), ADF0(x))")
        >>> max(len(alter(expr, space, rng).children[:-1]) for _ in range(30))
        2
    """
    kinds = (CreateFunction, DuplicateFunction, DeleteFunction)
    more = (CreateArgument, DuplicateArgument, DeleteArgument)
    return OneOf(*(kind(max_functions, max_parameters) for kind in (*kinds, *more)))
