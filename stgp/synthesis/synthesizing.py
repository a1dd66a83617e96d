"""`synthesize`: a call of `solve` for each output of some examples."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs

from stgp import Expr, Variable, solve
from stgp.runs import checked_seed
from stgp.storage import StrPath
from stgp.synthesis.examples import Column, read_examples
from stgp.synthesis.source import DEFAULT_NAME, identifiers, require_function_name, to_source
from stgp.synthesis.vocabulary import PRIMITIVES, problem_for

_FIRST_SHARE = 0.2
"""The share of the time for a first, brief try at each of several outputs."""
_MIN_SECONDS = 0.05


@attrs.frozen
class Synthesis:
    """A function that was found from examples.

    Attributes:
        source: A module that defines the function.
        exprs: A tree for each output.
        methods: For each output, the `method` by which `solve` met it, or `None` if it did not.
        examples: How many examples there were.
        unmet: The names of those that the function gets wrong, such as "line 3".
        generation: The latest generation in which one of the trees appeared; 0 if none evolved.
        evaluations: How many programs were tried.
        seconds: How long it took.
        seed: The seed that was given or drawn.
        interrupted: Whether Ctrl-C ended the search.

    Example:
        >>> from stgp.synthesis import synthesize
        >>> found = synthesize([{"word": w, "output": w[::-1]} for w in ("ab", "cde")], seed=1)
        >>> print(found.solved, found.unmet, found.exprs[0])
        True () reverse_text(word)
    """

    source: str
    exprs: tuple[Expr[object], ...]
    methods: tuple[str | None, ...]
    examples: int
    unmet: tuple[str, ...]
    generation: int
    evaluations: int
    seconds: float
    seed: int
    interrupted: bool

    @property
    def solved(self) -> bool:
        """Whether the function meets every example."""
        return not self.unmet


@attrs.frozen
class _Found:
    """The best tree for one output, over the inputs alone, and the examples that it fails."""

    expr: Expr[object]
    method: str | None
    generation: int
    failures: tuple[int, ...]


def synthesize(
    examples: StrPath | Iterable[Mapping[str, object]],
    *,
    name: str = DEFAULT_NAME,
    seed: int | None = None,
    seconds: float = 60.0,
    workers: int | None = None,
    watch: Callable[[float, str], object] | None = None,
) -> Synthesis:
    """Find a function that meets some examples.

    Args:
        examples: A file of JSON objects, or mappings like them. The keys `output`, or `output1`,
            `output2` and so on, are the result, and the others are the parameters.
        name: The name of the function.
        seed, seconds, workers: As for `solve`. The seconds are for all the outputs together.
        watch: A callback, which is given the share of the time that is spent, and a line of status.

    Returns:
        The function's source, and whether it is `solved`. If not, it is the nearest that was found.

    Raises:
        StgpError: If the examples cannot be read or contradict one another, or a setting is wrong.

    Example:
        >>> from stgp.synthesis import synthesize
        >>> examples = [{"text": text, "output": text.upper()} for text in ("Ab", "cde", "f g")]
        >>> print(synthesize(examples, name="shout", seed=1).source, end="")
        def shout(text: str) -> str:
            ...
            return text.upper()
    """
    seed = checked_seed(seed=seed, seconds=seconds, workers=workers)
    require_function_name(name)
    started, given = time.monotonic(), read_examples(examples)
    columns = [*given.inputs, *given.outputs]
    names = identifiers([each.name for each in columns], [each.name for each in PRIMITIVES])
    columns = [attrs.evolve(column, name=own) for column, own in zip(columns, names, strict=True)]
    count = len(given.inputs)
    search = _Search(columns[:count], columns[count:], seed, workers, started, seconds, watch)
    search.run()
    found = [search.found[column.name] for column in search.outputs]
    exprs = tuple(each.expr for each in found)
    failures = sorted({row for each in found for row in each.failures})
    return Synthesis(
        to_source(given, names[:count], exprs, len(failures), name),
        exprs,
        tuple(each.method for each in found),
        len(given.locations),
        tuple(given.locations[row] for row in failures),
        max(each.generation for each in found),
        search.evaluations,
        time.monotonic() - started,
        seed,
        search.is_interrupted,
    )


@attrs.define
class _Search:
    """Solves each output in turn.

    If there are several, each is first tried briefly. Those that remain may then use the solved
    ones as extra inputs.
    """

    inputs: Sequence[Column]
    outputs: Sequence[Column]
    seed: int
    workers: int | None
    started: float
    seconds: float
    watch: Callable[[float, str], object] | None
    found: dict[str, _Found] = attrs.Factory(dict)
    evaluations: int = 0
    is_interrupted: bool = False

    def run(self) -> None:
        if len(self.outputs) > 1:
            for output in self.outputs:
                self._solve(output, [], _FIRST_SHARE * self.seconds / len(self.outputs))
        waiting = [output for output in self.outputs if not self._is_solved(output)]
        for done, output in enumerate(waiting):
            left = self.started + self.seconds - time.monotonic()
            if output.name not in self.found or (left > 0 and not self.is_interrupted):
                helpers = list(filter(self._is_solved, self.outputs))
                self._solve(output, helpers, left / (len(waiting) - done))

    def _is_solved(self, output: Column) -> bool:
        return output.name in self.found and not self.found[output.name].failures

    def _solve(self, output: Column, helpers: Sequence[Column], seconds: float) -> None:
        """Try one output, with the solved outputs `helpers` as extra inputs, and keep the best."""
        began = time.monotonic()
        inputs = [*self.inputs, *helpers]
        problem = problem_for(inputs, output)
        left = 0 if self.is_interrupted else began + seconds - time.monotonic()
        result = solve(
            problem,
            seed=self.seed,
            seconds=max(left, _MIN_SECONDS),
            workers=self.workers,
            progress=self._report,
        )
        self.evaluations += result.evaluations
        self.is_interrupted |= result.stopped == "interrupted"
        errors = problem.score(result.best.expr, interpreter="python").cases
        assert errors is not None
        failures = tuple(row for row, error in enumerate(errors) if error)
        expr = _substituted(result.best.expr, {h.name: self.found[h.name].expr for h in helpers})
        earlier = self.found.get(output.name)
        if earlier is None or len(failures) < len(earlier.failures):
            self.found[output.name] = _Found(expr, result.method, result.best.generation, failures)

    def _report(self, _: float | None, status: str) -> None:
        if self.watch:
            self.watch((time.monotonic() - self.started) / self.seconds, status)


def _substituted(expr: Expr[object], trees: Mapping[str, Expr[object]]) -> Expr[object]:
    """A tree with others in place of some of its variables."""
    if isinstance(expr.node, Variable):
        return trees.get(expr.node.name, expr)
    return expr.with_children(*(_substituted(child, trees) for child in expr.children))
