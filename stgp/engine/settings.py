"""The settings of a search: their types, defaults and checks."""

from __future__ import annotations

import functools
import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, cast

import attrs

from stgp import operators
from stgp.aliases import Rng
from stgp.engine.history import COLUMNS
from stgp.errors import (
    StgpError,
    brief,
    require_integer,
    require_positive,
    require_rate,
    suggestion,
)
from stgp.evaluation.population import Population
from stgp.interpreters.runners import InterpreterName, require_interpreter
from stgp.operators.automatic import Automatic
from stgp.operators.map_elites import MapElites
from stgp.operators.sampling import InformedSampling
from stgp.operators.selection import Selection, SelectionMethod, Survival, UserSelection
from stgp.representation import OneForEach
from stgp.storage import StrPath
from stgp.trees.expr import Expr, Tree
from stgp.variation.architecture import any_alteration
from stgp.variation.breeding import Breeding, Exclusive, PlannedBreeding, Variation
from stgp.variation.crossover import SubtreeCrossover
from stgp.variation.generation import RampedHalfAndHalf
from stgp.variation.mutation import (
    ConstantMutation,
    HoistMutation,
    InsertMutation,
    OneOf,
    PointMutation,
    ShrinkMutation,
    SubtreeMutation,
)
from stgp.variation.points import RandomPoint
from stgp.variation.protocols import Crossover, Generator, Mutation, OperatorKind, require_kind
from stgp.variation.space import DEFAULT_MAX_DEPTH, DEFAULT_MAX_SIZE

if TYPE_CHECKING:
    from stgp.engine.generation import Generation

MAX_POPULATION = 10_000_000
MAX_WORKERS = 1024
DEFAULT_GENERATIONS = 100
BUDGETS = ("generations", "evaluations", "seconds", "patience")
EXECUTION = ("interpreter", "workers", "timeout")
"""The settings for how programs are run. Like the budgets, they may change on resuming."""
_OPERATOR_KINDS: dict[str, OperatorKind] = {
    "generation": "generator",
    "selection": "selection",
    "breeding": "breeding scheme",
    "crossover": "crossover",
    "mutation": "mutation",
    "architecture": "mutation",
    "improve": "local search",
    "stop": "test",
}
_ARCHITECTURE_RATE = 0.1
_CROSSOVER_SHARE = 0.65
"""Crossover's share of what the given rates leave over. Mutation has the rest."""

Initial: TypeAlias = Expr[object] | str | OneForEach
Statistics: TypeAlias = Mapping[str, Callable[["Generation[..., Any]"], object]]
Improve: TypeAlias = Callable[[list[Tree], Population | None, Rng], Sequence[Tree]]
"""A local search, `improve(children, parents, rng)`. `parents` is `None` in a new population."""


class SearchOptions(TypedDict, total=False):
    """The settings of a search as a dictionary, for a type checker. `evolve` describes each.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> quick: stgp.SearchOptions = {"seed": 1, "population": 10, "generations": 0}
        >>> stgp.evolve(problem, **quick).evaluations
        10
    """

    seed: int | None
    population: int
    generations: int | None
    evaluations: int | None
    seconds: float | None
    patience: int | None
    polish: int
    restart: int | None
    stop: Callable[[Generation[..., object]], bool] | None
    max_depth: int | tuple[int, ...]
    max_size: int | tuple[int, ...]
    initial: Iterable[Initial]
    generation: Generator
    selection: Selection
    breeding: Breeding
    crossover: Crossover
    crossover_rate: float | None
    mutation: Mutation
    mutation_rate: float | None
    architecture: Mutation
    architecture_rate: float | None
    improve: Improve | None
    optimize_constants: bool | None
    elites: int
    case_rate: float
    case_sampling: InformedSampling | None
    islands: int
    migration_interval: int
    migrants: int
    interpreter: InterpreterName
    workers: int | None
    executor: object
    timeout: float | None
    out: StrPath | None
    force: bool
    progress: bool
    statistics: Statistics | None


def _seed_or_random(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else seed


def _as_programs(programs: Iterable[Initial]) -> tuple[Initial, ...]:
    return (
        tuple(programs)
        if isinstance(programs, Iterable) and not isinstance(programs, str)
        else (programs,)
    )


@attrs.frozen(kw_only=True)
class Settings:
    """The checked settings of a search. `evolve` describes each."""

    seed: int = attrs.field(default=None, converter=_seed_or_random)
    population: int = 500
    generations: int | None = None
    evaluations: int | None = None
    seconds: float | None = None
    patience: int | None = None
    polish: int = 0
    restart: int | None = 10
    stop: Callable[[Generation[..., object]], bool] | None = None
    max_depth: int | tuple[int, ...] = DEFAULT_MAX_DEPTH
    max_size: int | tuple[int, ...] = DEFAULT_MAX_SIZE
    initial: tuple[Initial, ...] = attrs.field(default=(), converter=_as_programs)
    generation: Generator = RampedHalfAndHalf()
    selection: Selection = Automatic()
    breeding: Breeding = Exclusive()
    crossover: Crossover = SubtreeCrossover(points=RandomPoint(functions=0.9))
    crossover_rate: float | None = None
    mutation: Mutation = OneOf(
        SubtreeMutation(),
        PointMutation(),
        ConstantMutation(),
        ShrinkMutation(),
        HoistMutation(),
        InsertMutation(),
        weights=(3, 1, 1, 0.5, 1, 1),
    )
    mutation_rate: float | None = None
    architecture: Mutation = any_alteration()
    architecture_rate: float | None = None
    improve: Improve | None = None
    optimize_constants: bool | None = None
    elites: int = 1
    case_rate: float = 1.0
    case_sampling: InformedSampling | None = None
    islands: int = 1
    migration_interval: int = 10
    migrants: int = 2
    interpreter: InterpreterName = "auto"
    workers: int | None = None
    executor: object = None
    timeout: float | None = None
    out: StrPath | None = None
    force: bool = False
    progress: bool = False
    statistics: Statistics | None = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> Settings:
        """Settings from keywords. An unknown name is refused, with a suggestion."""
        for name in options:
            if name not in SearchOptions.__annotations__:
                fix = suggestion(name, SearchOptions.__annotations__)
                raise StgpError(f"A search has no setting {name!r}. {fix}")
        return Settings(**options)

    def __attrs_post_init__(self) -> None:
        require_integer("seed", self.seed, 0)
        require_integer("population", self.population, 1, MAX_POPULATION)
        counts = {"generations": 0, "evaluations": 1, "patience": 1, "restart": 1}
        for name, minimum in counts.items():
            if getattr(self, name) is not None:
                require_integer(name, getattr(self, name), minimum)
        require_integer("polish", self.polish, 0)
        require_integer("elites", self.elites, 0, self.population)
        if self.workers is not None:
            require_integer("workers", self.workers, 1, MAX_WORKERS)
        require_integer("islands", self.islands, 1, self.population)
        require_integer("migration_interval", self.migration_interval, 1)
        require_integer("migrants", self.migrants, 0)
        for name in "seconds", "timeout":
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        if not isinstance(self.out, str | os.PathLike | None) or self.out == "":
            raise StgpError(f"out must name a folder, but it is {brief(self.out)}.")
        for name in "crossover_rate", "mutation_rate", "architecture_rate", "case_rate":
            if getattr(self, name) is not None:
                require_rate(name, getattr(self, name))
        require_positive("case_rate", self.case_rate)
        _require_sampling(self.case_sampling, self.case_rate)
        require_interpreter(self.interpreter)
        for name, kind in _OPERATOR_KINDS.items():
            if getattr(self, name) is not None or name not in ("improve", "stop"):
                require_kind(name, getattr(self, name), kind)
        if type(self.optimize_constants) not in (bool, type(None)):
            given = brief(self.optimize_constants)
            raise StgpError(f"optimize_constants must be True, False or None, but it is {given}.")
        if len(self.initial) > self.population:
            raise StgpError(
                f"initial has {len(self.initial)} programs, but population is {self.population}."
            )
        if isinstance(self.selection, MapElites) and self.islands > 1:
            raise StgpError("MapElites keeps one grid, so it cannot have islands.")
        _require_statistics({} if self.statistics is None else self.statistics)
        if isinstance(self.breeding, Exclusive):
            self.breeding.check(self.variation(False))

    def variation(self, has_evolving_functions: bool) -> Variation:
        """The operators and their rates. A rate that is not given shares what the others leave.

        Architecture alteration has a default rate only if the set `has_evolving_functions`.
        """
        crossover, mutation = self.crossover_rate, self.mutation_rate
        architecture = self.architecture_rate
        spare = max(0.0, 1 - (crossover or 0) - (mutation or 0) - (architecture or 0))
        if architecture is None:
            architecture = min(spare, _ARCHITECTURE_RATE) if has_evolving_functions else 0.0
            spare -= architecture
        if crossover is None:
            crossover = spare * _CROSSOVER_SHARE if mutation is None else spare
            spare -= crossover
        if mutation is None:
            mutation = spare
        return Variation(
            self.crossover, crossover, self.mutation, mutation, self.architecture, architecture
        )

    @functools.cached_property
    def selection_method(self) -> SelectionMethod:
        """The selection, with its result checked unless it is one of stgp's own classes."""
        given = self.selection
        is_stock = isinstance(given, SelectionMethod) and type(given) in vars(operators).values()
        return cast(SelectionMethod, given) if is_stock else UserSelection(given)

    @functools.cached_property
    def has_survival(self) -> bool:
        return isinstance(self.selection, Survival)

    @functools.cached_property
    def has_planned_breeding(self) -> bool:
        """Whether the breeding scheme is a stock one, which routines can carry out."""
        return type(self.breeding).__call__ is PlannedBreeding.__call__

    @functools.cached_property
    def last_generation(self) -> int | None:
        """The number of the last generation. The default applies only with no other budget."""
        has_budget = any(getattr(self, name) is not None for name in BUDGETS)
        return self.generations if has_budget else DEFAULT_GENERATIONS


def overridden(preset: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A preset's settings under given ones. `seconds` or `evaluations` drops its `generations`."""
    kept = dict(preset)
    if given.get("seconds") or given.get("evaluations"):
        kept.pop("generations", None)
    return kept | dict(given)


def _require_sampling(sampling: object, case_rate: float) -> None:
    if not isinstance(sampling, InformedSampling | None):
        given = brief(sampling)
        raise StgpError(f"case_sampling must be InformedSampling() or None, but it is {given}.")
    if sampling and case_rate == 1:
        raise StgpError("case_sampling needs a case_rate below 1, such as case_rate=0.1.")


def _require_statistics(given: object) -> None:
    if not isinstance(given, Mapping) or not all(
        isinstance(name, str) and callable(function) for name, function in given.items()
    ):
        raise StgpError(
            "statistics takes a function of a generation for each name, as in "
            f'{{"largest": lambda g: max(g.population.sizes)}}, not {brief(given)}.'
        )
    if taken := [name for name in given if name in COLUMNS]:
        raise StgpError(f"The history has a column {taken[0]!r} already; choose another name.")
