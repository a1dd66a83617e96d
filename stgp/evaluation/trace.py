"""Tracing each call that one program makes on one case, for the `--trace` option."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from stgp.errors import EvaluationError, StepLimitError, brief, require_integer
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.measures import ByCases, ByFunction
from stgp.evaluation.problem import Problem
from stgp.evaluation.step_counts import with_enough_steps
from stgp.interpreters.bodies import may_repeat
from stgp.interpreters.program import Program
from stgp.interpreters.semantics import is_fault
from stgp.interpreters.tracer import EPISODE, Event, Tracer
from stgp.trees.expr import Expr


@attrs.frozen
class Trace:
    """What a program did.

    Attributes:
        start: A description of the case.
        events: The calls of primitives, in order.
        dropped: How many calls were left out, past the limit of a trace.
        ending: How the run ended, and after how many steps.
    """

    start: str
    events: list[Event]
    dropped: int
    ending: str


def trace(problem: Problem[..., Any], expr: Expr[object], case: int = 1) -> Trace:
    """Trace a program on a case, counted from 1; or on all the calls of a `fitness=` function."""
    measure, rng = problem.measure, np.random.default_rng(0)
    show = problem.show or brief
    if problem.primitives.step_limit is None and any(map(may_repeat, expr.nodes)):
        with contextlib.suppress(EvaluationError):  # The traced run below will raise it again.
            measure = with_enough_steps(measure, expr, Conditions())
    trees = list(measure.primitives.trees(expr))
    has_state = len(trees) == 1 and trees[0][0].grammar.signature.state is not None
    tracer = Tracer(show if has_state else None)
    programs = [Program[..., object](tree, each.convention, tracer, rng) for each, tree in trees]
    play: Callable[[], object]
    if isinstance(measure, ByFunction):
        start = "the fitness function"
        play = functools.partial(measure.run_programs, programs, Conditions())
    else:
        assert isinstance(measure, ByCases)
        require_integer("The case to trace", case, 1, len(measure.cases))
        args = measure.cases[case - 1].copy_args()
        if measure.task.on_state:
            tracer.show = lambda _: show(args[0])
            tracer.is_episode = measure.task.run is not None
        start = show(args[0]) if measure.task.on_state else ", ".join(map(brief, args))
        play = functools.partial(measure.task.call, programs[0], args)
    ending = "finished"
    try:
        play()
    except StepLimitError:
        ending = "halted at the step limit"
    except Exception as error:
        if not is_fault(error, expr):
            raise
        ending = f"invalid: {type(error).__name__}: {error}"
    if tracer.is_episode:
        tracer.record(EPISODE, "", None)
    return Trace(start, tracer.events, tracer.dropped, f"{ending} after {tracer.steps} steps")
