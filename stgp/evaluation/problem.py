"""`Problem`: a primitive set, and what makes its programs good."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar, TypeVarTuple, Unpack, cast, overload

import attrs
import numpy as np

from stgp.checks.report import Report
from stgp.checks.sufficiency import Verdict
from stgp.errors import StgpError, SufficiencyError, brief, require_integer
from stgp.evaluation import arguments
from stgp.evaluation.batches import BatchFitness
from stgp.evaluation.candidate import Candidate
from stgp.evaluation.case_evaluator import Summary
from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.linear_scaling import LinearScaling
from stgp.evaluation.measures import Measure
from stgp.evaluation.options import (
    Fitness,
    LoneArgument,
    Number,
    Options,
    OptionsFor,
    RandomEpisode,
    Row,
    SetOf,
    Takes,
    Target,
)
from stgp.evaluation.outputs import OutputRunner, expected_floats
from stgp.evaluation.problem_checks import ProblemChecks
from stgp.evaluation.score import (
    Directions,
    RankKey,
    Score,
    ScoreValue,
    as_costs,
    as_value,
    maximizes_first,
    rank_key,
)
from stgp.evaluation.step_counts import with_enough_steps
from stgp.interpreters.program import Program
from stgp.interpreters.runners import InterpreterName
from stgp.multi_tree import MultiTree, Trees
from stgp.population.individuals import Individuals
from stgp.primitive_set import PrimitiveSet
from stgp.representation import AnySet, OneForEach
from stgp.trees.expr import Expr

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")
A = TypeVar("A")
B = TypeVar("B")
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

ManySets: TypeAlias = (
    tuple[AnySet, AnySet, AnySet, AnySet, AnySet, *tuple[AnySet, ...]] | list[AnySet]
)


@attrs.frozen(init=False, eq=False, repr=False)
class Problem(Generic[P, R]):
    """A search for the program with the best `fitness(program)`.

    `from_examples`, `from_states`, `from_sets` and `from_batches` make the other forms of problem.

    Args:
        primitives: The set to build programs from.
        fitness: Takes a program, as a function, and gives a number, a tuple of numbers or a
            `Score`. It may take the keywords `rng` and `counterexamples` too.
        maximize: Whether higher is better, in a score's `cases` too: cases that fall as the value
            rises are refused, so negate errors. A tuple gives a direction for each objective.
        target: The value that is good enough, or a function that says so of a `Score`. A program
            that meets it is the best, whatever else ranks higher. For examples and states it is
            exactly 0 by default, unless they are maximised.
        cache: With `False`, equal programs are scored again.
        details: A function of the best program, as a `Candidate`, that gives the problem's own
            figures by name.
        show: A function of a state that gives a line of a trace.
        counterexamples: A function of a would-be winner, as a `Candidate`, that gives cases which
            it fails. They join the others, and the search goes on. A `fitness` receives them in
            its keyword `counterexamples`.
        approximate: Accept examples that no program can meet exactly.
        witness: A program that is known to meet the target. It is checked, and never seeded.
        validation: Other examples or states, or another fitness function. It chooses the best among
            the generations' leaders, and never guides breeding.

    For stgp's own use: `measure`, `scaling`, and the attribute `validation`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet(library.ARITHMETIC, signature=f)
        >>> problem = stgp.Problem(primitives, fitness=lambda f: abs(f(3.0) - 9.0), target=0)
        >>> problem.is_met(problem.score("mul(x, x)"))
        True
    """

    primitives: PrimitiveSet[P, R]
    """The set. With several sets it is a `Representation` of them, which lacks the methods of one.
    """
    measure: Measure
    target: Target
    cache: bool
    details: Callable[..., Mapping[str, object]] | None
    show: Callable[[Any], str] | None
    counterexamples: Callable[..., Iterable[object]] | None
    validation: Measure | None
    _findings: ProblemChecks
    _is_target_implied: bool
    """Whether the target is the default 0, which a negative error does not meet."""
    scaling: LinearScaling | None = None

    def __init__(
        self,
        primitives: PrimitiveSet[P, R],
        *,
        fitness: Fitness[Program[P, R]],
        **options: Unpack[Options],
    ) -> None:
        self._build(
            arguments.by_function(arguments.require_set(primitives), fitness, options), options
        )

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
        sets: ManySets,
        *,
        fitness: Callable[..., Score | ScoreValue],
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

        Example:
            >>> def f(x: float) -> float: ...
            >>> primitives = stgp.PrimitiveSet(library.ARITHMETIC, signature=f)
            >>> def fitness(inner, outer): return abs(outer(inner(2.0)) - 8.0)
            >>> problem = stgp.Problem.from_sets((primitives, primitives), fitness=fitness)
            >>> problem.score(("mul(x, x)", "add(x, x)")).value
            0.0
        """
        if not isinstance(sets, tuple | list) or not sets:
            raise StgpError(f"from_sets takes a tuple of primitive sets, not {brief(sets)}.")
        for each in sets:
            arguments.require_set(each)
        primitives = MultiTree(tuple(sets)) if len(sets) > 1 else sets[0]
        given, problem = cast(Options, options), object.__new__(Problem)
        problem._build(arguments.by_function(primitives, fitness, given), given)
        return problem

    @overload
    @staticmethod
    def from_examples(
        primitives: SetOf[P1, R1, Takes[A]],
        examples: Iterable[tuple[LoneArgument[A], R1 | np.generic]],
        *,
        error: None = None,
        linear_scaling: bool = False,
        **options: Unpack[Options],
    ) -> Problem[P1, R1]: ...
    @overload
    @staticmethod
    def from_examples(
        primitives: SetOf[P1, R1, Takes[A, B, *Ts]],
        examples: Iterable[tuple[tuple[A, B, *Ts] | Row, R1 | np.generic]],
        *,
        error: None = None,
        linear_scaling: bool = False,
        **options: Unpack[Options],
    ) -> Problem[P1, R1]: ...
    @overload
    @staticmethod
    def from_examples(
        primitives: SetOf[P1, R1, Takes[()]],
        examples: Iterable[tuple[tuple[()], R1 | np.generic]],
        *,
        error: None = None,
        linear_scaling: bool = False,
        **options: Unpack[Options],
    ) -> Problem[P1, R1]: ...
    @overload
    @staticmethod
    def from_examples(
        primitives: SetOf[P1, R1, Takes[A]],
        examples: Iterable[tuple[LoneArgument[A], E]],
        *,
        error: Callable[[R1, E], Number],
        linear_scaling: bool = False,
        **options: Unpack[Options],
    ) -> Problem[P1, R1]: ...
    @overload
    @staticmethod
    def from_examples(
        primitives: SetOf[P1, R1, Takes[A, B, *Ts]],
        examples: Iterable[tuple[tuple[A, B, *Ts] | Row, E]],
        *,
        error: Callable[[R1, E], Number],
        linear_scaling: bool = False,
        **options: Unpack[Options],
    ) -> Problem[P1, R1]: ...
    @overload
    @staticmethod
    def from_examples(
        primitives: SetOf[P1, R1, Takes[()]],
        examples: Iterable[tuple[tuple[()], E]],
        *,
        error: Callable[[R1, E], Number],
        linear_scaling: bool = False,
        **options: Unpack[Options],
    ) -> Problem[P1, R1]: ...
    @staticmethod
    def from_examples(
        primitives: object,
        examples: Iterable[object],
        *,
        error: Callable[[Any, Any], Number] | None = None,
        linear_scaling: bool = False,
        **options: Unpack[Options],
    ) -> Problem[Any, Any]:
        """A search for a program that gives the expected result for each example.

        Args:
            primitives: The set to build programs from.
            examples: Pairs `(args, expected)`. `args` is a tuple, or a lone argument.
            error: A function `error(output, expected)`, which is 0 where they agree. By default it
                is `stgp.distance`, and each expected value must have the result's type.
            linear_scaling: Make each program `linear_scaling(body, slope, intercept)`, with the
                slope and the intercept that fit the examples best. The problem's `primitives` then
                has that primitive too.
            **options: Those of `Problem`. The target is a summed error of 0 unless one is given.

        Raises:
            TypeMismatchError: If an example does not fit the signature.
            SufficiencyError: If it can be shown that no program meets the examples.

        Example:
            >>> def f(n: int) -> int: ...
            >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
            >>> problem = stgp.Problem.from_examples(primitives, [(1, 1), (2, 4), (3, 9)])
            >>> problem.score("mul(n, n)").value, problem.score("n").value
            (0.0, 8.0)
        """
        given = arguments.require_set(primitives)
        scaling = LinearScaling.of(given) if linear_scaling else None
        measure = arguments.by_examples(
            scaling.scaled if scaling else given, examples, error, options
        )
        if scaling and (measure.maximize or expected_floats(measure) is None):
            raise StgpError(
                "`linear_scaling=` needs an error to minimise, and a finite number as the result "
                "of each example."
            )
        exact = error is None and not arguments.has_floats(given.grammar.signature.result)
        return Problem.of(measure, options, exact, scaling)

    @staticmethod
    def from_batches(
        primitives: PrimitiveSet[P1, R1], *, fitness: BatchFitness[R1], **options: Unpack[Options]
    ) -> Problem[P1, R1]:
        """A search whose fitness scores many trees in one call, and runs them however it likes.

        Args:
            primitives: The set to build programs from.
            fitness: A function from a list of trees to a score for each. A tree must always get the
                same score.
            **options: Those of `Problem`, but for `counterexamples`.

        Example:
            >>> def f(n: int) -> int: ...
            >>> primitives = stgp.PrimitiveSet([library.add], signature=f)
            >>> def sizes(exprs): return [expr.size for expr in exprs]
            >>> stgp.Problem.from_batches(primitives, fitness=sizes).score("add(n, n)").value
            3
        """
        measure = arguments.by_batches(arguments.require_set(primitives), fitness, options)
        return Problem.of(measure, {"target": None, **options})

    @staticmethod
    def from_states(
        primitives: PrimitiveSet[P1, R1],
        states: Iterable[S],
        *,
        error: Callable[[S], Number],
        run: Callable[[Program[P1, R1], S], object]
        | RandomEpisode[Program[P1, R1], S]
        | None = None,
        score: Summary | None = None,
        **options: Unpack[Options],
    ) -> Problem[P1, R1]:
        """A search for a program that acts on a state, and leaves each with no error.

        Args:
            primitives: The set to build programs from.
            states: The starting states, or a `StateTable`. Each program gets its own copies.
            error: A function of a state as the program left it, which is 0 if all is well.
            run: An episode `run(program, state)`, which calls the program as it likes, and may take
                the keyword `rng`, a NumPy `Generator`. By default the program is called once, with
                the state.
            score: A function `score(errors, steps, size)`, in place of the sum of the errors.
            **options: Those of `Problem`. The target is a score of 0 unless one is given.

        Example:
            >>> class Counter(stgp.State):
            ...     count = 0
            >>> @stgp.primitive
            ... def step(counter: Counter) -> None:
            ...     counter.count += 1
            >>> def plan(counter: Counter) -> None: ...
            >>> primitives = stgp.PrimitiveSet([step, library.seq], signature=plan)
            >>> problem = stgp.Problem.from_states(
            ...     primitives, [Counter()], error=lambda counter: abs(counter.count - 2)
            ... )
            >>> problem.score("seq(step, step)").value
            0.0
        """
        measure = arguments.by_states(
            arguments.require_set(primitives), states, error, run, score, options
        )
        return Problem.of(measure, options)

    @staticmethod
    def of(
        measure: Measure,
        options: Options,
        exact: bool = False,
        scaling: LinearScaling | None = None,
    ) -> Problem[Any, Any]:
        """For stgp's own use: a problem of any measure. If it minimises, its default target is 0.

        `exact` says that only a program with no error will do, so that sufficiency can be refuted.
        """
        problem: Problem[Any, Any] = object.__new__(Problem)
        default_target = None if maximizes_first(measure.maximize) else 0.0
        problem._build(measure, options, exact, default_target, scaling)
        return problem

    def _build(
        self,
        measure: Measure,
        options: Options,
        exact: bool = False,
        default_target: Target = None,
        scaling: LinearScaling | None = None,
    ) -> None:
        arguments.check_options(options, len(measure.primitives.sets))
        target = options.get("target", default_target)
        self.__attrs_init__(
            cast("PrimitiveSet[P, R]", measure.primitives),
            measure,
            target if target is None or callable(target) else as_value(target),
            options.get("cache", True),
            options.get("details"),
            options.get("show"),
            options.get("counterexamples"),
            arguments.validation_measure(measure, options.get("validation")),
            ProblemChecks.of(measure, exact and target == 0 and not measure.maximize),
            "target" not in options,
            scaling,
        )
        if (witness := options.get("witness")) is not None:
            self._check_witness(self.program(cast("Expr[R] | str", witness)))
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
        """Whether higher scores are better: in every part of a score, or in each."""
        return self.measure.maximize

    def program(self, given: Expr[R] | str | OneForEach) -> Expr[R]:
        """A tree or its text as one of this problem's programs: scaled, under linear scaling."""
        expr, scaling = self.primitives.program(given), self.scaling
        if scaling is None or scaling.is_scaled(expr):
            return expr
        outputs = OutputRunner(self.measure, lambda measure: measure.evaluator("reference"))
        bodies = Individuals.of(self.primitives.species, [expr])
        return cast(Expr[R], scaling.fitted(bodies, outputs, Conditions())[0])

    def score(
        self,
        program: Expr[R] | str | OneForEach,
        *,
        interpreter: InterpreterName = "reference",
        seed: int = 0,
    ) -> Score:
        """The score of one program, with counts of its invalid and halted cases.

        Args:
            program: A tree, its text, or a tuple with either for each set.
            interpreter: What runs it. All give the same score.
            seed: For a problem that is random.
        """
        require_integer("seed", seed, 0)
        expr = self.program(program)
        measure, conditions = self.measure, Conditions((seed,))
        score = next(measure.evaluator(interpreter).scores([expr], conditions))
        if (
            score.halted
            and (with_higher_limit := with_enough_steps(measure, expr, conditions)) is not measure
        ):
            score = next(with_higher_limit.evaluator(interpreter).scores([expr], conditions))
        return score

    def counterexamples_of(self, expr: Expr[Any], evaluator: Evaluator) -> list[object]:
        """For stgp's own use: what `counterexamples` finds. Its `errors` use `evaluator`."""
        if self.counterexamples is None:
            return []
        with self.measure.warning_filter()():
            return list(self.counterexamples(*self.candidates(expr, evaluator)))

    def candidates(self, expr: Expr[Any], evaluator: Evaluator) -> list[Candidate[..., Any]]:
        """For stgp's own use: the arguments of `details` and of `counterexamples`."""
        return [Candidate(tree, each, evaluator) for each, tree in self.primitives.trees(expr)]

    def key(self, score: Score, expr: Expr[object]) -> RankKey:
        """For stgp's own use: what a program is ranked by."""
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
