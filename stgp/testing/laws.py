"""Ready-made laws. Each gives a test function, so `test_closed = is_closed(primitives)` is a test.

They are derandomised, so a suite gives the same verdict each time.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import hypothesis
import numpy as np
from hypothesis import strategies as st

from stgp.checks.confinement import Abandoned
from stgp.checks.guard import probing
from stgp.checks.inspector import Inspector
from stgp.checks.safety import inspecting
from stgp.errors import StepLimitError, StgpError, brief, require_integer
from stgp.interpreters.isolation.copying import deep_copy, fields_of
from stgp.interpreters.program import Program
from stgp.interpreters.semantics import is_fault_or_halt
from stgp.signatures import signature_of
from stgp.solving.listing import enumerate_programs
from stgp.testing.trees import programs
from stgp.testing.values import Subject, arguments, set_of
from stgp.trees.expr import Expr
from stgp.trees.visitor import Visitor
from stgp.variation.protocols import Crossover, Generator, Mutation
from stgp.variation.space import Space

Law: TypeAlias = Callable[[], None]
Args: TypeAlias = st.SearchStrategy[tuple[object, ...]]

_SHARED_CALLS = 12
"""The number of argument tuples on which `keeps_meaning` compares every program."""


def _law(
    examples: int, *strategies: st.SearchStrategy[Any]
) -> Callable[[Callable[..., None]], Law]:
    """A decorator that makes a derandomised Hypothesis test of a function."""
    settings = hypothesis.settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )
    return lambda check: settings(hypothesis.given(*strategies)(check))


def is_closed(subject: Subject, *, args: Args | None = None, examples: int = 200) -> Law:
    """The law that no program makes a primitive misbehave.

    A primitive misbehaves if it raises what it did not declare, gives a value of the wrong type,
    or changes an argument.

    Args:
        subject: A primitive set, or a problem, whose own cases are then the arguments.
        args: A strategy for the tuples of arguments, in place of `arguments(subject)`.
        examples: How many programs to try.

    Returns:
        A test function, which raises `ClosureError` for the smallest failure.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet(library.ARITHMETIC, signature=f)
        >>> test_closed = testing.is_closed(primitives, examples=10)
        >>> test_closed()
    """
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
) -> Law:
    """The law that all that an operator makes is well typed and within the limits.

    Args:
        operator: A generator, a mutation or a crossover.
        subject: A primitive set, or a problem.
        max_depth: The limit on depth, for parents and children.
        max_size: The limit on size.
        examples: How many times to apply it.

    Returns:
        A test function.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet(library.ARITHMETIC, signature=f)
        >>> mutation = operators.HoistMutation()
        >>> test_hoist = testing.keeps_types_and_limits(mutation, primitives, examples=10)
        >>> test_hoist()
    """
    primitives = set_of(subject)
    space = Space.of(primitives, max_depth=max_depth, max_size=max_size)
    params = signature_of(operator).parameters.values()
    # The parents come before `space` and `rng`: none for a generator, and two for a crossover.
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
) -> Law:
    """The law that an interpreter of yours behaves as the reference interpreter does.

    It must give the same value, raise the same class of exception, and leave the state the same.
    Programs that halt at the step limit are passed over.

    Args:
        visitor: `visitor(*arguments)` makes the visitor for one call.
        subject: A primitive set, or a problem, whose own cases are then the arguments.
        args: A strategy for the tuples of arguments, in place of `arguments(subject)`.
        examples: How many programs to try.

    Returns:
        A test function.

    Example:
        >>> class Calculator(stgp.FirstOrderVisitor[float]):
        ...     def __init__(self, x): self.x = x
        ...     def visit_variable(self, node): return self.x
        ...     def visit_constant(self, node): return node.value
        ...     def visit_call(self, node, args):
        ...         return node.primitive.function(*(arg.accept(self) for arg in args))
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet(library.ARITHMETIC, signature=f)
        >>> testing.agrees_with_reference(Calculator, primitives, examples=10)()
    """
    primitives = set_of(subject)

    @_law(examples, programs(primitives), arguments(subject) if args is None else args)
    def test(expr: Expr[object], inputs: tuple[object, ...]) -> None:
        their_inputs, reference_inputs = deep_copy(inputs), deep_copy(inputs)
        wanted = _outcome(
            lambda: primitives.compile(expr, interpreter="reference")(*reference_inputs)
        )
        if wanted is StepLimitError:
            return
        try:
            got = expr.accept(visitor(*their_inputs))
        except Exception as error:
            if type(error) is not wanted:
                raise
            got = wanted
        assert _is_same(got, wanted), f"{expr} gives {got!r}, but the reference gives {wanted!r}."
        assert _is_same(their_inputs, reference_inputs), (
            f"{expr} leaves {their_inputs!r}, but the reference {reference_inputs!r}."
        )

    return test


def keeps_meaning(
    rewrite: Callable[[Expr[Any]], Expr[object]],
    subject: Subject,
    *,
    args: Args | None = None,
    same: Callable[[Any, Any], bool] | None = None,
    small_programs: int = 20_000,
    examples: int = 200,
) -> Law:
    """The law that a rewritten program gives the same value, and leaves the state the same.

    It tries every small program, smallest first, and then random ones. Where the original raises
    or halts at the step limit, the rewritten program may do anything.

    Args:
        rewrite: A function from a program to a program of the same set, such as a `Transformer`.
        subject: A primitive set, or a problem, whose own cases are then the arguments.
        args: A strategy for the tuples of arguments, in place of `arguments(subject)`.
        same: Says whether two results agree, as `math.isclose` does. By default they must be equal.
        small_programs: How many of the smallest programs to try.
        examples: How many random programs to try after those.

    Returns:
        A test function.

    Example:
        >>> def swap(expr): return expr.with_children(*expr.children[::-1])
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.sub, stgp.constant(1.0)], signature=f)
        >>> testing.keeps_meaning(swap, primitives)()
        Traceback (most recent call last):
        AssertionError: sub(..., ...) became sub(..., ...), which gives ...
    """
    require_integer("small_programs", small_programs, 0)
    primitives, calls = set_of(subject), arguments(subject) if args is None else args

    def run(expr: Expr[object], inputs: tuple[object, ...]) -> tuple[object, tuple[object, ...]]:
        program = primitives.compile(expr, interpreter="reference", rng=np.random.default_rng(0))
        copied = deep_copy(inputs)
        return program(*copied), copied

    def check(expr: Expr[object], all_inputs: Iterable[tuple[object, ...]]) -> None:
        if not isinstance(rewritten := rewrite(expr), Expr):
            raise StgpError(f"The rewrite of {expr} is {brief(rewritten)}, which is not a tree.")
        for inputs in all_inputs if rewritten != expr else ():
            before = _outcome(functools.partial(run, expr, inputs))
            if not isinstance(before, tuple):
                continue
            after = _outcome(functools.partial(run, rewritten, inputs))
            change, call = f"{expr} became {rewritten}, which", f"for the arguments {inputs!r}"
            assert isinstance(after, tuple), f"{change} raises {after!r} {call}."
            (wanted, state), (got, new_state) = before, after
            assert (same or _is_same)(got, wanted), (
                f"{change} gives {got!r}, not {wanted!r}, {call}."
            )
            assert _is_same(new_state, state), f"{change} leaves {new_state!r}, not {state!r}."

    def test() -> None:
        shared: list[tuple[object, ...]] = []
        _law(_SHARED_CALLS, calls)(lambda inputs: shared.append(inputs))()
        for expr in itertools.islice(enumerate_programs(primitives), small_programs):
            check(expr, shared)

        @_law(examples, programs(primitives), calls)
        def check_random(expr: Expr[object], inputs: tuple[object, ...]) -> None:
            check(expr, [*shared, inputs])

        check_random()

    return test


def _outcome(run: Callable[[], object]) -> object:
    """The result of a call, or the class of the exception if that makes a case invalid."""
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
    """Deep equality, in which NaN equals NaN, arrays are lists, and objects are their fields."""
    if isinstance(a, np.ndarray | np.generic):
        return _is_same(a.tolist(), b.tolist() if isinstance(b, np.ndarray | np.generic) else b)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_is_same, a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_is_same(a[key], b[key]) for key in a)
    if type(a) is type(b) and not isinstance(a, type) and (fields := fields_of(a)) is not None:
        return _is_same(list(fields.items()), list((fields_of(b) or {}).items()))
    return bool(a == b or (a != a and b != b))
