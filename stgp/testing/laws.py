"""Ready-made laws. Each gives a test function, so `test_closed = is_closed(primitives)` is a test.

They are derandomised, so a suite gives the same verdict each time.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import hypothesis
import numpy as np
from hypothesis import strategies as st

from stgp.checks.confinement import Abandoned
from stgp.checks.guard import probing
from stgp.checks.inspector import Inspector
from stgp.checks.safety import inspecting
from stgp.errors import StepLimitError
from stgp.interpreters.copying import deep_copy, fields_of
from stgp.interpreters.program import Program
from stgp.interpreters.semantics import is_fault_or_halt
from stgp.signatures import signature_of
from stgp.testing.trees import programs
from stgp.testing.values import Subject, arguments, set_of
from stgp.trees.expr import Expr
from stgp.trees.visitor import Visitor
from stgp.variation.protocols import Crossover, Generator, Mutation
from stgp.variation.space import Space

Test: TypeAlias = Callable[[], None]
Args: TypeAlias = st.SearchStrategy[tuple[object, ...]]


def _law(
    examples: int, *strategies: st.SearchStrategy[Any]
) -> Callable[[Callable[..., None]], Test]:
    settings = hypothesis.settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )
    return lambda check: settings(hypothesis.given(*strategies)(check))


def is_closed(subject: Subject, *, args: Args | None = None, examples: int = 200) -> Test:
    """No program makes a primitive raise what it did not declare, give a value of the wrong type,
    or change an argument."""
    primitives = set_of(subject)

    @_law(examples, programs(primitives), arguments(subject) if args is None else args)
    def test(expr: Expr[object], inputs: tuple[object, ...]) -> None:
        inspector = Inspector()
        program = Program[..., object](
            expr, primitives.convention, inspecting(inspector), inspector.rng
        )
        try:
            with probing():
                _outcome(lambda: program(*deep_copy(inputs)))
        except Abandoned:
            inspector.refuse_faults()

    return test


def keeps_types_and_limits(
    operator: Generator | Mutation | Crossover,
    subject: Subject,
    *,
    max_depth: int = 8,
    max_size: int = 30,
    examples: int = 200,
) -> Test:
    """All that a generator, a mutation or a crossover makes is well typed and within the limits."""
    primitives = set_of(subject)
    space = Space.of(primitives, max_depth=max_depth, max_size=max_size)
    params = signature_of(operator).parameters.values()
    count = sum(param.default is param.empty for param in params) - 2
    trees = programs(primitives, max_depth=max_depth, max_size=max_size)

    @_law(examples, st.tuples(*[trees] * count), st.integers(0, 2**32))
    def test(parents: tuple[Expr[object], ...], seed: int) -> None:
        apply: Callable[..., Any] = operator
        made = apply(*parents, space, np.random.default_rng(seed))
        for child in made if count == 2 else [made]:
            space.check(child, "What the operator made")
            whole = rebuilt(child)
            assert whole.depths == child.depths, f"The depths of {whole} are wrong."

    return test


def agrees_with_reference(
    visitor: Callable[..., Visitor[object]],
    subject: Subject,
    *,
    args: Args | None = None,
    examples: int = 200,
) -> Test:
    """`visitor(*arguments)` makes a visitor that gives a program's value, raises what it raises,
    and leaves the state as it does. Programs that halt at the step limit are passed over."""
    primitives = set_of(subject)

    @_law(examples, programs(primitives), arguments(subject) if args is None else args)
    def test(expr: Expr[object], inputs: tuple[object, ...]) -> None:
        theirs, ours = deep_copy(inputs), deep_copy(inputs)
        wanted = _outcome(lambda: primitives.compile(expr, interpreter="reference")(*ours))
        if wanted is StepLimitError:
            return
        try:
            got = expr.accept(visitor(*theirs))
        except Exception as error:
            if type(error) is not wanted:
                raise
            got = wanted
        assert _is_same(got, wanted), f"{expr} gives {got!r}, but the reference gives {wanted!r}."
        assert _is_same(theirs, ours), f"{expr} leaves {theirs!r}, but the reference {ours!r}."

    return test


def _outcome(run: Callable[[], object]) -> object:
    """A result, or the class of what made the case invalid."""
    try:
        return run()
    except Exception as error:
        if not is_fault_or_halt(error):
            raise
        return type(error)


def rebuilt(expr: Expr[object]) -> Expr[object]:
    """The same nodes put together again, which checks each against its children."""
    stack: list[Expr[object]] = []
    for node in reversed(expr.nodes):
        stack.append(Expr.of(node, [stack.pop() for _ in node.params]))
    return stack.pop()


def _is_same(a: object, b: object) -> bool:
    if isinstance(a, np.ndarray | np.generic):
        return _is_same(a.tolist(), b.tolist() if isinstance(b, np.ndarray | np.generic) else b)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_is_same, a, b))
    if type(a) is type(b) and not isinstance(a, type) and (fields := fields_of(a)) is not None:
        return _is_same(list(fields.items()), list((fields_of(b) or {}).items()))
    return bool(a == b or (a != a and b != b))
