"""The types of the arguments of `Problem`'s constructors, for type checkers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, ParamSpec, Protocol, TypeAlias, TypedDict, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import NDArray

from stgp.evaluation.candidate import Candidate
from stgp.evaluation.score import Directions, Score, ScoreValue
from stgp.primitive_set import PrimitiveSet
from stgp.representation import OneForEach
from stgp.trees.expr import Expr

P = ParamSpec("P")
R = TypeVar("R")
A = TypeVar("A")
Ts = TypeVarTuple("Ts")
A_contra = TypeVar("A_contra", contravariant=True)
B_contra = TypeVar("B_contra", contravariant=True)
F_co = TypeVar("F_co", covariant=True)

Target: TypeAlias = ScoreValue | Callable[[Score], bool] | None
Number: TypeAlias = float | np.floating | np.integer | np.bool_


class _RandomFitness(Protocol[*Ts]):
    def __call__(self, *programs: *Ts, rng: np.random.Generator) -> Score | ScoreValue: ...


class _CounterexampleFitness(Protocol[*Ts]):
    def __call__(self, *programs: *Ts, counterexamples: Any) -> Score | ScoreValue: ...


class _RandomCounterexampleFitness(Protocol[*Ts]):
    def __call__(
        self, *programs: *Ts, rng: np.random.Generator, counterexamples: Any
    ) -> Score | ScoreValue: ...


Fitness: TypeAlias = (
    Callable[[*Ts], Score | ScoreValue]
    | _RandomFitness[*Ts]
    | _CounterexampleFitness[*Ts]
    | _RandomCounterexampleFitness[*Ts]
)
"""A function of some programs, which may also take `rng` and `counterexamples`."""


class RandomEpisode(Protocol[A_contra, B_contra]):
    """A `run(program, state)` that also takes the keyword `rng`."""

    def __call__(
        self, program: A_contra, state: B_contra, /, *, rng: np.random.Generator
    ) -> object: ...


class Takes(Protocol[*Ts]):
    """A function of some arguments.

    It is not a `Callable`, because mypy would then infer the argument types from the examples, and
    not from the set.
    """

    def __call__(self, *args: *Ts) -> object: ...


class SetOf(Protocol[P, R, F_co]):
    """A `PrimitiveSet[P, R]` whose programs are also an `F_co`.

    A `ParamSpec` cannot be taken apart, so this is how a type checker learns each parameter's type.
    """

    def _as_set(self) -> PrimitiveSet[P, R]: ...
    def _as_function(self) -> F_co: ...


Row: TypeAlias = list[Any] | NDArray[Any]
"""An example's arguments as a list or an array, whose item types are checked only at run time."""
LoneArgument: TypeAlias = A | tuple[A] | list[A] | np.generic | NDArray[Any]
"""The argument of an example for a signature with one parameter, which need not be in a tuple."""


class OptionsFor(TypedDict, Generic[P], total=False):
    """The options of every `Problem`. `P` are the parameters of `details`: one individual's
    programs.
    """

    maximize: Directions
    target: Target
    cache: bool
    details: Callable[P, Mapping[str, object]]
    show: Callable[[Any], str]
    counterexamples: Callable[P, Iterable[object]] | None
    approximate: bool
    witness: Expr[object] | str | OneForEach | None
    validation: Iterable[Any] | Callable[..., Score | ScoreValue] | None


Options: TypeAlias = OptionsFor[[Candidate[..., Any]]]
