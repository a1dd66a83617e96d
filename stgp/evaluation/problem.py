"""`Problem`: a primitive set, and what makes its programs good."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import NoneType
from typing import (
    Any,
    Generic,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeVar,
    TypeVarTuple,
    Unpack,
    cast,
    overload,
)

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.checks.identity import refuse_lost_identity, refuse_unmatchable
from stgp.checks.report import Report
from stgp.checks.sufficiency import Verdict
from stgp.errors import (
    StgpError,
    SufficiencyError,
    TypeMismatchError,
    brief,
    require_whole,
    suggestion,
)
from stgp.evaluation.batches import BatchFitness, ByBatches
from stgp.evaluation.distances import default_error
from stgp.evaluation.findings import Findings
from stgp.evaluation.given import read_examples, read_states
from stgp.evaluation.linear_scaling import LinearScaling
from stgp.evaluation.measures import AnySet, ByCases, ByFunction, Evaluator, Measure, Round, Summary
from stgp.evaluation.outputs import OutputRunner, expected_floats
from stgp.evaluation.score import (
    Directions,
    Key,
    Score,
    Value,
    as_costs,
    as_value,
    maximizes_first,
    rank_key,
    read_directions,
)
from stgp.evaluation.step_counts import with_room_for
from stgp.interpreters.cases import StateTable, Task
from stgp.interpreters.closures import closures
from stgp.interpreters.program import Program
from stgp.interpreters.protection import protect, writers
from stgp.interpreters.runners import InterpreterName
from stgp.population.individuals import Individuals
from stgp.primitive_set import PrimitiveSet
from stgp.primitive_sets import PrimitiveSets, Trees
from stgp.representation import OneForEach, Representation
from stgp.signatures import signature_of
from stgp.trees.expr import Expr
from stgp.trees.signature import wants_rng
from stgp.types.terms import Type, walk
from stgp.types.values import classes

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")
E = TypeVar("E")
Ts = TypeVarTuple("Ts")
P1 = ParamSpec("P1")
P2 = ParamSpec("P2")
P3 = ParamSpec("P3")
P4 = ParamSpec("P4")
R1 = TypeVar("R1")
R2 = TypeVar("R2")
R3 = TypeVar("R3")
R4 = TypeVar("R4")
A_contra = TypeVar("A_contra", contravariant=True)
B_contra = TypeVar("B_contra", contravariant=True)

Target: TypeAlias = Value | Callable[[Score], bool] | None
Number: TypeAlias = float | np.floating | np.integer | np.bool_


class _RandomFitness(Protocol[*Ts]):
    def __call__(self, *programs: *Ts, rng: np.random.Generator) -> Score | Value: ...


class _GrowingFitness(Protocol[*Ts]):
    def __call__(self, *programs: *Ts, counterexamples: Any) -> Score | Value: ...


class _RandomGrowingFitness(Protocol[*Ts]):
    def __call__(
        self, *programs: *Ts, rng: np.random.Generator, counterexamples: Any
    ) -> Score | Value: ...


Fitness: TypeAlias = (
    Callable[[*Ts], Score | Value]
    | _RandomFitness[*Ts]
    | _GrowingFitness[*Ts]
    | _RandomGrowingFitness[*Ts]
)
"""A function of some programs, which may also take `rng` and `counterexamples`."""


class _RandomEpisode(Protocol[A_contra, B_contra]):
    def __call__(
        self, program: A_contra, state: B_contra, /, *, rng: np.random.Generator
    ) -> object: ...


class Candidate(Program[P, R]):
    """A program as `details` and `counterexamples` receive it, with the run's interpreter."""

    def __init__(self, expr: Expr[R], primitives: PrimitiveSet[P, R], evaluator: Evaluator) -> None:
        super().__init__(expr, primitives.convention_for(expr), closures, np.random.default_rng(0))
        self.allow_native(primitives.grammar)
        self._evaluator = evaluator
        protect(self, writers(primitives.grammar.vocabulary.primitives, primitives.convention))

    @property
    def interpreter(self) -> str:
        """The one that `errors` uses."""
        self._evaluator.route.decide()
        return self._evaluator.route.name

    def errors(self, cases: Iterable[object]) -> NDArray[np.float64]:
        """Its error on each of some states or examples; infinite where the case is invalid."""
        return self._evaluator.errors(self.expr, cases)


class OptionsFor(TypedDict, Generic[P], total=False):
    """What every form of problem takes. See `Problem`. `P` are the programs of one individual."""

    maximize: Directions
    target: Target
    cache: bool
    details: Callable[P, Mapping[str, object]]
    show: Callable[[Any], str]
    counterexamples: Callable[P, Iterable[object]] | None
    approximate: bool
    witness: Expr[object] | str | OneForEach
    validation: Iterable[Any] | Callable[..., Score | Value] | None


Options: TypeAlias = OptionsFor[[Candidate[..., Any]]]
_ManySets: TypeAlias = (
    tuple[AnySet, AnySet, AnySet, AnySet, AnySet, *tuple[AnySet, ...]] | list[AnySet]
)


@attrs.frozen(init=False, eq=False, repr=False)
class Problem(Generic[P, R]):
    """A search for the program with the best `fitness(program)`.

    - `maximize=True` makes higher scores better. A tuple gives a direction for each objective.
    - `target` is the value that is good enough, or a function that says so of a `Score`.
    - `cache=False` scores equal programs again.
    - `details(program)` gives the problem's own figures, and `show(state)` a line of a trace.
    - `counterexamples(program)` gives cases that a would-be winner fails. They join the others.
    - `approximate=True` accepts examples that no program can meet exactly.
    - `witness` is a program that is known to meet the target. It is checked, and never seeded.
    - `validation` is other examples or states, or another fitness function. It chooses the best
      among the generations' leaders, and never guides breeding.
    """

    primitives: PrimitiveSet[P, R]
    """With several sets it is only a `Representation`, and refuses what is for one set."""
    measure: Measure
    target: Target
    cache: bool
    details: Callable[..., Mapping[str, object]] | None
    show: Callable[[Any], str] | None
    counterexamples: Callable[..., Iterable[object]] | None
    validation: Measure | None
    _findings: Findings
    _is_target_implied: bool
    """An error below 0 is not the absence of error, so it does not meet a target that is."""
    scaling: LinearScaling | None = None

    def __init__(
        self,
        primitives: PrimitiveSet[P, R],
        *,
        fitness: Fitness[Program[P, R]],
        **options: Unpack[Options],
    ) -> None:
        self._build(_by_function(_require_set(primitives), fitness, options), options)

    @overload
    @staticmethod
    def from_sets(  # type: ignore[overload-overlap]
        sets: tuple[PrimitiveSet[P1, R1]],
        *,
        fitness: Fitness[Program[P1, R1]],
        **options: Unpack[OptionsFor[[Candidate[P1, R1]]]],
    ) -> Problem[P1, R1]: ...
    @overload
    @staticmethod
    def from_sets(
        sets: tuple[PrimitiveSet[P1, R1], PrimitiveSet[P2, R2]],
        *,
        fitness: Fitness[Program[P1, R1], Program[P2, R2]],
        **options: Unpack[OptionsFor[[Candidate[P1, R1], Candidate[P2, R2]]]],
    ) -> Problem[[], Trees[tuple[Expr[R1], Expr[R2]], tuple[Program[P1, R1], Program[P2, R2]]]]: ...
    @overload
    @staticmethod
    def from_sets(
        sets: tuple[PrimitiveSet[P1, R1], PrimitiveSet[P2, R2], PrimitiveSet[P3, R3]],
        *,
        fitness: Fitness[Program[P1, R1], Program[P2, R2], Program[P3, R3]],
        **options: Unpack[OptionsFor[[Candidate[P1, R1], Candidate[P2, R2], Candidate[P3, R3]]]],
    ) -> Problem[
        [],
        Trees[
            tuple[Expr[R1], Expr[R2], Expr[R3]],
            tuple[Program[P1, R1], Program[P2, R2], Program[P3, R3]],
        ],
    ]: ...
    @overload
    @staticmethod
    def from_sets(
        sets: tuple[
            PrimitiveSet[P1, R1], PrimitiveSet[P2, R2], PrimitiveSet[P3, R3], PrimitiveSet[P4, R4]
        ],
        *,
        fitness: Fitness[Program[P1, R1], Program[P2, R2], Program[P3, R3], Program[P4, R4]],
        **options: Unpack[
            OptionsFor[[Candidate[P1, R1], Candidate[P2, R2], Candidate[P3, R3], Candidate[P4, R4]]]
        ],
    ) -> Problem[
        [],
        Trees[
            tuple[Expr[R1], Expr[R2], Expr[R3], Expr[R4]],
            tuple[Program[P1, R1], Program[P2, R2], Program[P3, R3], Program[P4, R4]],
        ],
    ]: ...
    @overload
    @staticmethod
    def from_sets(
        sets: Sequence[PrimitiveSet[P1, R1]],
        *,
        fitness: Fitness[*tuple[Program[P1, R1], ...]],
        **options: Unpack[OptionsFor[...]],
    ) -> Problem[[], Trees[tuple[Expr[R1], ...], tuple[Program[P1, R1], ...]]]: ...
    @overload
    @staticmethod
    def from_sets(
        sets: _ManySets,
        *,
        fitness: Callable[..., Score | Value],
        **options: Unpack[OptionsFor[...]],
    ) -> Problem[[], Trees[tuple[Expr[Any], ...], tuple[Program[..., Any], ...]]]: ...
    @staticmethod
    def from_sets(sets: Sequence[AnySet], *, fitness: Any, **options: Any) -> Problem[Any, Any]:
        """A search for several trees at once, one from each set, with the best fitness together.

        Args:
            sets: A tuple of primitive sets. One set may appear more than once.
            fitness: A function `fitness(first, second, ...)` of the trees' programs. It may also
                take `rng` and `counterexamples`, as keywords.
            **options: Those of `Problem`. `details` and `counterexamples` take the programs as
                `fitness` does.

        A solution has a tree for each set in `exprs`, and their functions in `programs`.
        """
        if not isinstance(sets, tuple | list) or not sets:
            raise StgpError(f"from_sets takes a tuple of primitive sets, not {brief(sets)}.")
        for each in sets:
            _require_set(each)
        primitives = PrimitiveSets(tuple(sets)) if len(sets) > 1 else sets[0]
        given, problem = cast(Options, options), object.__new__(Problem)
        problem._build(_by_function(primitives, fitness, given), given)
        return problem

    @staticmethod
    def from_examples(
        primitives: PrimitiveSet[P, R],
        examples: Iterable[tuple[object, E]],
        *,
        error: Callable[[R, E], Number] | None = None,
        linear_scaling: bool = False,
        **options: Unpack[Options],
    ) -> Problem[P, R]:
        """A search for a program that gives `expected` for each `(args, expected)`.

        With `linear_scaling`, each program is `linear_scaling(body, slope, intercept)`, with the
        slope and the intercept that fit the examples best. The problem's `primitives` then has
        that primitive too.
        """
        signature = _require_set(primitives).grammar.signature
        if scaling := LinearScaling.of(primitives) if linear_scaling else None:
            primitives = scaling.scaled
        read = functools.partial(read_examples, signature, error is None)
        cases = _some(read(examples := list(examples)), "examples")
        _require_one_direction(options)
        refuse_lost_identity(primitives.grammar.vocabulary, [error], examples)
        exact = error is None and not _has_floats(signature.result)
        if error is None:
            expected = [case.expected for case in cases]
            if any(isinstance(value, float) and not math.isfinite(value) for value in expected):
                raise StgpError(
                    "An expected result is NaN or infinite; remove it, or give `error=`."
                )
            refuse_unmatchable(expected)
            error = default_error(signature.result, expected)
        task = Task(_taking(error, "error", "output", "expected"), on_state=False)
        measure = ByCases(primitives, read_directions(options.get("maximize")), task, cases, read)
        if scaling and (measure.maximize or expected_floats(measure) is None):
            raise StgpError(
                "`linear_scaling=` needs an error to minimise, and a finite number as the result "
                "of each example."
            )
        return Problem.of(measure, options, exact, scaling)

    @staticmethod
    def from_batches(
        primitives: PrimitiveSet[P, R], *, fitness: BatchFitness[R], **options: Unpack[Options]
    ) -> Problem[P, R]:
        """A search in which `fitness(exprs)` gives a score for each of a list of trees.

        A tree must always get the same score. There is no target unless one is given.
        """
        maximize = read_directions(options.get("maximize"))
        measure = ByBatches(
            _require_set(primitives), maximize, _taking(fitness, "fitness", "exprs")
        )
        if options.get("counterexamples"):
            raise StgpError("A problem that is made from batches takes no `counterexamples=`.")
        return Problem.of(measure, {"target": None, **options})

    @staticmethod
    def from_states(
        primitives: PrimitiveSet[P, R],
        states: Iterable[S],
        *,
        error: Callable[[S], Number],
        run: Callable[[Program[P, R], S], object] | _RandomEpisode[Program[P, R], S] | None = None,
        score: Summary | None = None,
        **options: Unpack[Options],
    ) -> Problem[P, R]:
        """A search for a program that leaves each state with no `error(state)`.

        `run(program, state)` is an episode, which calls the program as it likes; by default, once.
        `score(errors, steps, size)` takes the place of summing the errors.
        """
        signature = _require_set(primitives).grammar.signature
        if run is None and (signature.state is None or signature.params):
            raise StgpError(
                f"The signature {signature} does not take one state and nothing else. Derive the "
                "state's class from `stgp.State`, or give `run(program, state)` to say how a "
                "program is called."
            )
        read = functools.partial(read_states, object if run else signature.state_class or object)
        episode = run and _taking(run, "run", "program", "state")
        task = Task(_taking(error, "error", "state"), on_state=True, run=episode)
        summary = score and _taking(score, "score", "errors", "steps", "size")
        states = states if isinstance(states, StateTable) else list(states)
        cases = _some(read(states), "states")
        if score is None:
            _require_one_direction(options)
        originals = [states.template] if isinstance(states, StateTable) else states
        refuse_lost_identity(primitives.grammar.vocabulary, [error, run], originals)
        maximize = read_directions(options.get("maximize"))
        return Problem.of(ByCases(primitives, maximize, task, cases, read, summary), options)

    @staticmethod
    def of(
        measure: Measure,
        options: Options,
        exact: bool = False,
        scaling: LinearScaling | None = None,
    ) -> Problem[Any, Any]:
        """A problem whose target is 0, unless it maximises or has another."""
        problem: Problem[Any, Any] = object.__new__(Problem)
        usual = None if maximizes_first(measure.maximize) else 0.0
        problem._build(measure, options, exact, usual, scaling)
        return problem

    def _build(
        self,
        measure: Measure,
        options: Options,
        exact: bool = False,
        usual: Target = None,
        scaling: LinearScaling | None = None,
    ) -> None:
        for name, value in options.items():
            if name not in OptionsFor.__annotations__:
                fix = suggestion(name, OptionsFor.__annotations__)
                raise StgpError(f"A problem has no option {name!r}. {fix}")
            if name in ("details", "show", "counterexamples") and value is not None:
                programs = ["program"] * len(measure.primitives.sets)
                _taking(value, name, *(["state"] if name == "show" else programs))
        target = options.get("target", usual)
        self.__attrs_init__(
            cast("PrimitiveSet[P, R]", measure.primitives),
            measure,
            target if target is None or callable(target) else as_value(target),
            options.get("cache", True),
            options.get("details"),
            options.get("show"),
            options.get("counterexamples"),
            _validation(measure, options.get("validation")),
            Findings.of(measure, exact and target == 0 and not measure.maximize),
            "target" not in options,
            scaling,
        )
        if "witness" in options:
            self._check_witness(self.program(cast("Expr[R] | str", options["witness"])))
        elif not options.get("approximate"):
            self._findings.refuse_refuted()

    def _check_witness(self, expr: Expr[R]) -> None:
        self.primitives.check_constants(expr)
        if not self.is_met(score := self.score(expr)):
            raise SufficiencyError(
                f"The witness {expr} scores {score.value}, with {score.invalid} invalid and "
                f"{score.halted} halted cases, which does not meet the target {self.target}."
            )
        self._findings.settle(Verdict("proved", f"the witness {expr} meets the target.", expr))

    @property
    def report(self) -> Report:
        """What the checks found, with this problem's own cases."""
        return self._findings.report

    @property
    def maximize(self) -> Directions:
        return self.measure.maximize

    def program(self, given: Expr[R] | str | OneForEach) -> Expr[R]:
        """A tree or its text as one of this problem's programs: scaled, under linear scaling."""
        expr, scaling = self.primitives.program(given), self.scaling
        if scaling is None or scaling.is_scaled(expr):
            return expr
        outputs = OutputRunner(self.measure, lambda measure: measure.evaluator("reference"))
        bodies = Individuals.of(self.primitives.species, [expr])
        return cast(Expr[R], scaling.fitted(bodies, outputs, Round())[0])

    def score(
        self,
        program: Expr[R] | str | OneForEach,
        *,
        interpreter: InterpreterName = "reference",
        seed: int = 0,
    ) -> Score:
        """The score of a tree, of its text, or of a tuple with either for each set.

        `seed` is for a problem that is random.
        """
        require_whole("seed", seed, 0)
        expr = self.program(program)
        measure, round = self.measure, Round((seed,))
        score = next(measure.evaluator(interpreter).scores([expr], round))
        if score.halted and (roomier := with_room_for(measure, expr, round)) is not measure:
            score = next(roomier.evaluator(interpreter).scores([expr], round))
        return score

    def counterexamples_of(self, expr: Expr[Any], evaluator: Evaluator) -> list[object]:
        """What the problem's `counterexamples` finds for a program. `errors` uses `evaluator`."""
        if self.counterexamples is None:
            return []
        with self.measure.quieting()():
            return list(self.counterexamples(*self.candidates(expr, evaluator)))

    def candidates(self, expr: Expr[Any], evaluator: Evaluator) -> list[Candidate[..., Any]]:
        """The arguments of `details` and of `counterexamples`: a program for each tree."""
        return [Candidate(tree, each, evaluator) for each, tree in self.primitives.trees(expr)]

    def key(self, score: Score, expr: Expr[object]) -> Key:
        return rank_key(score, len(expr.nodes), self.measure.maximize)

    def is_met(self, score: Score) -> bool:
        """Whether a score reaches the target. A tuple is compared as far as the target goes."""
        target = self.target
        if target is None or score.invalid or score.halted:
            return False
        if callable(target):
            return bool(target(score))
        wanted = target if isinstance(target, tuple) else (target,)
        got = score.values[: len(wanted)]
        if self._is_target_implied:
            return got == wanted
        return as_costs(got, self.maximize) <= as_costs(wanted, self.maximize)

    def __repr__(self) -> str:
        return f"<Problem over {self.primitives!r}>"


def _by_function(
    primitives: Representation[Any], fitness: Callable[..., Score | Value], options: Options
) -> ByFunction:
    found = () if options.get("counterexamples") else None
    return ByFunction(primitives, read_directions(options.get("maximize")), fitness, found)


def _validation(measure: Measure, given: object) -> Measure | None:
    if given is None:
        return None
    if callable(given):
        return ByFunction(measure.primitives, measure.maximize, given)
    if not isinstance(measure, ByCases) or not isinstance(given, Iterable):
        raise StgpError(
            "`validation=` takes a fitness function or, for a problem that is made from examples "
            f"or states, more of those; not {brief(given)}."
        )
    try:
        cases = measure.read(given if isinstance(given, StateTable) else list(given))
    except StgpError as error:
        raise type(error)(f"In `validation=`: {error}") from None
    return attrs.evolve(measure, cases=_some(cases, "cases in `validation=`"))


def _has_floats(type_: Type) -> bool:
    """Whether a value may hold a float, which only ever comes near its target."""
    exact = (int, str, bytes, NoneType, enum.Enum, list, tuple, dict, set, frozenset)
    return not all(issubclass(cls, exact) for part in walk(type_) for cls in classes(part))


def _require_set(primitives: PrimitiveSet[P, R]) -> PrimitiveSet[P, R]:
    if not isinstance(primitives, PrimitiveSet):
        raise StgpError(f"A problem starts from a `PrimitiveSet`, not from {brief(primitives)}.")
    return primitives


def _require_one_direction(options: Options) -> None:
    if isinstance(maximize := options.get("maximize"), tuple | list):
        raise StgpError(
            "The sum of the errors is one number, so `maximize=` must be True or False, not "
            f"{brief(maximize)}. For several objectives, have `fitness=` or `score=` give a tuple."
        )


def _some(cases: Sequence[S], what: str) -> Sequence[S]:
    if not cases:
        raise StgpError(f"There are no {what}; a problem needs at least one.")
    return cases


def _taking(function: Any, name: str, *params: str) -> Callable[..., Any]:
    """A user's function, refused now if it could not be called later."""
    keywords = {"rng": None} if name == "run" and callable(function) and wants_rng(function) else {}
    try:
        signature_of(function).bind(*params, **keywords)
    except TypeError as error:
        call = f"{name}({', '.join(params)})"
        raise TypeMismatchError(f"`{name}=` takes a function {call}, but: {error}.") from None
    except ValueError:  # Some built-in functions publish no signature.
        pass
    checked: Callable[..., Any] = function
    return checked
