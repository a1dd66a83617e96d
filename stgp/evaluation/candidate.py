"""A program that can also be tried on cases with the run's interpreter."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from stgp.evaluation.evaluator import Evaluator
from stgp.interpreters.closures import closures
from stgp.interpreters.isolation.protection import protect, writing_primitives_of
from stgp.interpreters.program import Program
from stgp.primitive_set import PrimitiveSet
from stgp.trees.expr import Expr

P = ParamSpec("P")
R = TypeVar("R")


class Candidate(Program[P, R]):
    """A program as `details` and `counterexamples` receive it, with the run's interpreter.

    For stgp's own use: `__init__`.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> def details(candidate):
        ...     return {"unseen": candidate.errors([(3, 9), (4, 16)]).tolist()}
        >>> problem = stgp.Problem.from_examples(primitives, [(2, 4)], details=details)
        >>> stgp.evolve(problem, population=1, initial=["add(n, n)"]).details
        {'unseen': [3.0, 8.0]}
    """

    def __init__(self, expr: Expr[R], primitives: PrimitiveSet[P, R], evaluator: Evaluator) -> None:
        super().__init__(expr, primitives.convention_for(expr), closures, np.random.default_rng(0))
        self.allow_native(primitives.grammar)
        self._evaluator = evaluator
        protect(
            self,
            writing_primitives_of(primitives.grammar.vocabulary.primitives, primitives.convention),
        )

    @property
    def interpreter(self) -> str:
        """The name of the interpreter that `errors` uses."""
        self._evaluator.route.decide()
        return self._evaluator.route.name

    def errors(self, cases: Iterable[object]) -> NDArray[np.float64]:
        """Its error on each of some states or examples; infinite where the case is invalid."""
        return self._evaluator.errors(self.expr, cases)
