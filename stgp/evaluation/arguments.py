"""Checking the arguments of each constructor of `Problem`, and making its `Measure` from them."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from types import NoneType
from typing import Any, TypeVar

import attrs

from stgp.checks.identity import refuse_lost_identity, refuse_unmatchable
from stgp.errors import StgpError, TypeMismatchError, brief, suggestion
from stgp.evaluation.batches import BatchFitness, ByBatches
from stgp.evaluation.case_evaluator import Summary
from stgp.evaluation.distances import default_error
from stgp.evaluation.measures import ByCases, ByFunction, Measure
from stgp.evaluation.options import Number, Options, OptionsFor
from stgp.evaluation.score import Score, ScoreValue, read_directions
from stgp.evaluation.user_cases import read_examples, read_states
from stgp.interpreters.cases import CaseTask, StateTable
from stgp.primitive_set import PrimitiveSet
from stgp.representation import AnySet, Representation
from stgp.signatures import why_not_callable
from stgp.trees.signature import wants_rng
from stgp.types.terms import Type, walk
from stgp.types.values import classes

S = TypeVar("S")


def by_examples(
    primitives: AnySet,
    examples: Iterable[object],
    error: Callable[[Any, Any], Number] | None,
    options: Options,
) -> ByCases:
    """The measure of `Problem.from_examples`."""
    signature = primitives.grammar.signature
    read = functools.partial(read_examples, signature, error is None)
    examples = list(examples)
    cases = _non_empty(read(examples), "examples")
    _require_one_direction(options)
    refuse_lost_identity(primitives.grammar.vocabulary, [error], examples)
    if error is None:
        expected = [case.expected for case in cases]
        if any(isinstance(value, float) and not math.isfinite(value) for value in expected):
            raise StgpError("An expected result is NaN or infinite; remove it, or give `error=`.")
        refuse_unmatchable(expected)
        error = default_error(signature.result, expected)
    _require_callable(error, "error", "output", "expected")
    task = CaseTask(error, on_state=False)
    return ByCases(primitives, read_directions(options.get("maximize")), task, cases, read)


def by_states(
    primitives: AnySet,
    states: Iterable[object],
    error: Callable[[Any], Number],
    run: Callable[..., object] | None,
    score: Summary | None,
    options: Options,
) -> ByCases:
    """The measure of `Problem.from_states`."""
    signature = primitives.grammar.signature
    if run is None and (signature.state is None or signature.params):
        raise StgpError(
            f"The signature {signature} does not take one state and nothing else. Derive the "
            "state's class from `stgp.State`, or give `run(program, state)` to say how a "
            "program is called."
        )
    read = functools.partial(read_states, object if run else signature.state_class or object)
    _require_callable(error, "error", "state")
    if run is not None:
        _require_callable(run, "run", "program", "state")
    if score is not None:
        _require_callable(score, "score", "errors", "steps", "size")
    task = CaseTask(error, on_state=True, run=run)
    states = states if isinstance(states, StateTable) else list(states)
    cases = _non_empty(read(states), "states")
    if score is None:
        _require_one_direction(options)
    originals = [states.template] if isinstance(states, StateTable) else states
    refuse_lost_identity(primitives.grammar.vocabulary, [error, run], originals)
    maximize = read_directions(options.get("maximize"))
    return ByCases(primitives, maximize, task, cases, read, score)


def by_batches(primitives: AnySet, fitness: BatchFitness[Any], options: Options) -> ByBatches:
    """The measure of `Problem.from_batches`."""
    if options.get("counterexamples"):
        raise StgpError("A problem that is made from batches takes no `counterexamples=`.")
    _require_callable(fitness, "fitness", "exprs")
    return ByBatches(primitives, read_directions(options.get("maximize")), fitness)


def check_options(options: Options, tree_count: int) -> None:
    """Refuse an unknown option, or a function that could not be called."""
    for name, value in options.items():
        if name not in OptionsFor.__annotations__:
            fix = suggestion(name, OptionsFor.__annotations__)
            raise StgpError(f"A problem has no option {name!r}. {fix}")
        if name in ("details", "show", "counterexamples") and value is not None:
            programs = ["program"] * tree_count
            _require_callable(value, name, *(["state"] if name == "show" else programs))


def by_function(
    primitives: Representation[Any], fitness: Callable[..., Score | ScoreValue], options: Options
) -> ByFunction:
    """The measure of `Problem(fitness=...)` and of `Problem.from_sets`."""
    counterexamples = () if options.get("counterexamples") else None
    maximize = read_directions(options.get("maximize"))
    return ByFunction(primitives, maximize, fitness, counterexamples)


def validation_measure(measure: Measure, given: object) -> Measure | None:
    """The measure for `validation=`, which is a fitness function or other cases for `measure`."""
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
    return attrs.evolve(measure, cases=_non_empty(cases, "cases in `validation=`"))


def has_floats(type_: Type) -> bool:
    """Whether a value of a type may contain a float, and so may never be matched exactly."""
    exact = (int, str, bytes, NoneType, enum.Enum, list, tuple, dict, set, frozenset)
    return not all(issubclass(cls, exact) for part in walk(type_) for cls in classes(part))


def require_set(primitives: object) -> AnySet:
    if not isinstance(primitives, PrimitiveSet):
        raise StgpError(f"A problem starts from a `PrimitiveSet`, not from {brief(primitives)}.")
    return primitives


def _require_one_direction(options: Options) -> None:
    if isinstance(maximize := options.get("maximize"), tuple | list):
        raise StgpError(
            "The sum of the errors is one number, so `maximize=` must be True or False, not "
            f"{brief(maximize)}. For several objectives, have `fitness=` or `score=` give a tuple."
        )


def _non_empty(cases: Sequence[S], what: str) -> Sequence[S]:
    if not cases:
        raise StgpError(f"There are no {what}; a problem needs at least one.")
    return cases


def _require_callable(function: Any, name: str, *params: str) -> None:
    """Refuse the function that was given as `name=`, if it cannot take some parameters."""
    keywords = ["rng"] if name == "run" and callable(function) and wants_rng(function) else []
    if reason := why_not_callable(function, *params, keywords=keywords):
        call = f"{name}({', '.join(params)})"
        raise TypeMismatchError(f"`{name}=` takes a function {call}, but: {reason}.")
