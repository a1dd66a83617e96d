"""A program that a run found."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

import attrs

from stgp.engine.archive import ArchiveEntry
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import Score
from stgp.interpreters.program import Program
from stgp.multi_tree import OneSetError, Trees
from stgp.trees.expr import Expr

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)
T = TypeVar("T")

if TYPE_CHECKING:
    # A property cannot be overloaded, so these give the types of two of `Solution`'s.
    class _Exprs:
        @overload
        def __get__(self, solution: Solution[..., Trees[T, Any]], owner: object) -> T: ...
        @overload
        def __get__(self, solution: Solution[..., T], owner: object) -> tuple[Expr[T]]: ...
        def __get__(self, solution: object, owner: object) -> object: ...

    class _Programs:
        @overload
        def __get__(self, solution: Solution[..., Trees[Any, T]], owner: object) -> T: ...
        @overload
        def __get__(self, solution: Solution[P, T], owner: object) -> tuple[Program[P, T]]: ...
        def __get__(self, solution: object, owner: object) -> object: ...


@attrs.frozen
class Solution(Generic[P, R_co]):
    """A program that a run found. `program` is its function.

    `exprs` has a tree for each of the problem's sets, and `programs` their functions.

    Attributes:
        expr: Its tree. With several sets it is all of them under one root, `trees(first, ...)`.
        score: Its score on the problem's own cases.
        generation: The one in which it first appeared.
        validation: Its validation score, if that is what made it the best.

    For stgp's own use: `__init__`.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> best = stgp.evolve(problem, population=1, initial=["add(n, mul(n, n))"]).best
        >>> best.expr, best.program(10), best.score.value, best.generation
        (<Expr[int] add(n, mul(n, n))>, 110, 0.0, 0)
    """

    expr: Expr[R_co]
    _programs: tuple[Program[P, R_co], ...] = attrs.field(eq=False, repr=False)
    score: Score
    generation: int
    validation: Score | None = attrs.field(default=None, kw_only=True)

    @staticmethod
    def of(entry: ArchiveEntry, problem: Problem[P, Any]) -> Solution[P, Any]:
        """For stgp's own use: the solution for an entry of the archive."""
        programs = tuple(each.compile(tree) for each, tree in problem.primitives.trees(entry.expr))
        return Solution(entry.expr, programs, entry.score, entry.generation)

    @property
    def program(self) -> Program[P, R_co]:
        """The function of a solution that has one tree. With several it raises `StgpError`."""
        if (count := len(self._programs)) > 1:
            raise OneSetError(f"This solution has {count} programs; take them from `programs`.")
        return self._programs[0]

    if TYPE_CHECKING:
        exprs, programs = _Exprs(), _Programs()
    else:

        @property
        def exprs(self):
            """A tree for each set."""
            return tuple(program.expr for program in self._programs)

        @property
        def programs(self):
            """The function of each tree."""
            return self._programs
