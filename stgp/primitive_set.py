"""`PrimitiveSet`: one facade over a grammar, its checks and its interpreters."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, Never, ParamSpec, TypeVar, cast, overload

import attrs
import numpy as np

from stgp.checks.consistency import consistent_grammar
from stgp.checks.edges import Samples, TypedValue, read_samples
from stgp.checks.report import Report
from stgp.checks.safety import Coverage, probe_set
from stgp.checks.sufficiency import judge_set
from stgp.errors import StgpError, TypeMismatchError, brief, require_integer, suggestion
from stgp.grammar.grammar import Grammar
from stgp.grammar.parser import Parser
from stgp.grammar.vocabulary import Member, Vocabulary
from stgp.interpreters.bodies import may_repeat
from stgp.interpreters.closures import closures
from stgp.interpreters.convention import Convention
from stgp.interpreters.program import Program
from stgp.interpreters.reference import reference
from stgp.interpreters.semantics import DEFAULT_STEP_LIMIT
from stgp.population.individuals import Species
from stgp.representation import AnySet, Representation
from stgp.signatures import signature_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import MAX_FUNCTION_PARAMETERS, MAX_FUNCTIONS, mismatch_message
from stgp.trees.primitive import AnyPrimitive, require_name
from stgp.trees.signature import MISSING, read_signature
from stgp.types.reading import read_type
from stgp.types.terms import FunctionType, walk
from stgp.words import Printer

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

_MAX_STEP_LIMIT = 10**12


@attrs.frozen(init=False, eq=False, repr=False)
class PrimitiveSet(Representation[R], Generic[P, R]):
    """What programs are made of, and the signature that they have. Building one checks it.

    Args:
        primitives: Primitives, and leaves from `constant` and `ephemeral`.
        signature: An annotated function whose parameters become the variables. Its body never runs.
        root: A primitive that every evolved program must start with.
        step_limit: The most nodes that one call of a program may evaluate. The default is a
            million, of which a search allows only as many as its good programs turn out to need.
        samples: Values to probe the primitives with: a list, or lists by parameter or type.
        functions: The signatures of the automatically defined functions that a new program has.
        types: The only types that programs may make, beside the signature's.
        prune: Drop what no program could use, instead of refusing the set.

    Raises:
        ClosureError: If a primitive cannot be given its arguments, or fails on some that it can.
        SufficiencyError: If nothing gives the signature's result.

    Attributes:
        report: What the checks found.

    For stgp's own use: `grammar`, `convention`, `samples`, `coverage`, `species` and `parsers`.

    Example:
        >>> def area(radius: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.mul, stgp.constant(3.14)], signature=area)
        >>> expr = primitives.parse("mul(3.14, mul(radius, radius))")
        >>> primitives.compile(expr)(radius=2.0)
        12.56
    """

    grammar: Grammar
    convention: Convention
    samples: tuple[TypedValue, ...]
    coverage: Coverage
    _pruned: dict[str, str]

    def __init__(
        self,
        primitives: Iterable[Member],
        *,
        signature: Callable[P, R],
        root: AnyPrimitive | None = None,
        step_limit: int | None = None,
        samples: Samples = (),
        functions: Iterable[Callable[..., object]] | None = None,
        types: Iterable[object] | None = None,
        prune: bool = False,
    ) -> None:
        convention = _convention(signature, step_limit)
        universe = None if types is None else tuple(read_type(t, "One of `types=`") for t in types)
        vocabulary = Vocabulary.of(
            primitives, convention.signature, _function_types(functions), universe
        )
        grammar, pruned = consistent_grammar(vocabulary, root, prune)
        values = tuple(read_samples(vocabulary, samples))
        self.__attrs_init__(
            grammar, convention, values, probe_set(grammar, convention, values), pruned
        )

    @functools.cached_property
    def report(self) -> Report:
        """What the checks found. It prints as a page."""
        return Report(
            (self.grammar,), self._pruned, self.coverage.gaps(self.grammar), judge_set(self.grammar)
        )

    @property
    def sets(self) -> tuple[AnySet, ...]:
        """This set alone. A problem from `Problem.from_sets` may have several."""
        return (self,)

    @property
    def step_limit(self) -> int | None:
        """The `step_limit` that was given, or `None` for the default."""
        return self.convention.step_limit

    @functools.cached_property
    def species(self) -> Species:
        """For stgp's own use: what the individuals of a population are made of."""
        return Species((self.grammar,))

    @overload
    def variable(self, name: str) -> Expr[Never]: ...
    @overload
    def variable(self, name: str, type: type[T]) -> Expr[T]: ...
    def variable(self, name: str, type: object = ...) -> Expr[Any]:
        """A parameter of the signature, as a leaf.

        Args:
            name: The name of the parameter.
            type: Its type, which lets a type checker follow it.

        Example:
            >>> def f(x: float) -> float: ...
            >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
            >>> x = primitives.variable("x", float)
            >>> library.mul(x, x)
            <Expr[float] mul(x, x)>
        """
        variables = {variable.name: variable for variable in self.grammar.vocabulary.variables}
        if name not in variables:
            raise StgpError(f"There is no variable {brief(name)}. {suggestion(name, variables)}")
        if type is not ... and not variables[name].fits(wanted := read_type(type, name)):
            raise TypeMismatchError(
                mismatch_message(
                    "the variable", wanted, variables[name], self.grammar.vocabulary.aliases
                )
            )
        return Expr.of(variables[name])

    def parse(self, text: str | Sequence[object]) -> Expr[R]:
        """The program that some text stands for. The text never reaches `eval`.

        Args:
            text: In any notation: `f(a, b)`, `(f a b)`, `f[a[], b[]]`, or nested lists.

        Raises:
            ParseError: If it is not a program of this set.

        Example:
            >>> def f(x: float) -> float: ...
            >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
            >>> primitives.parse("(add x x)") == primitives.parse(["add", "x", "x"])
            True
        """
        return cast(Expr[R], self.parsers[0](text))

    @functools.cached_property
    def parsers(self) -> tuple[Parser]:
        return (Parser(self.grammar),)

    def compile(
        self,
        expr: Expr[R] | str,
        *,
        interpreter: Literal["python", "reference"] = "python",
        rng: np.random.Generator | None = None,
    ) -> Program[P, R]:
        """A program as a function that is called like the signature.

        Args:
            expr: The program, or its text.
            interpreter: "reference" is the slow, plain one that all others are tested against.
            rng: What primitives draw their random numbers from. By default it is unseeded.
        """
        interpreters = {"python": closures, "reference": reference}
        if interpreter not in interpreters:
            fix = suggestion(interpreter, interpreters)
            raise StgpError(f"compile has no interpreter {brief(interpreter)}. {fix}")
        if rng is None and self.is_random:
            rng = np.random.default_rng()
        tree = self.program(expr)
        program: Program[P, R] = Program(
            tree, self.convention_for(tree), interpreters[interpreter], rng
        )
        program.allow_native(self.grammar)
        return program

    def with_step_limit(self, step_limit: int) -> PrimitiveSet[P, R]:
        """The same set with another `step_limit`. It is not checked again."""
        require_integer("step_limit", step_limit, 1, _MAX_STEP_LIMIT)
        return self._replaced(self.grammar, attrs.evolve(self.convention, step_limit=step_limit))

    def with_members(self, members: Iterable[Member]) -> PrimitiveSet[P, R]:
        """For stgp's own use: the set with more members, and no root. It is not checked."""
        vocabulary = self.grammar.vocabulary
        given = [
            *vocabulary.primitives,
            *map(Expr.of, vocabulary.constants),
            *vocabulary.ephemerals,
            *members,
        ]
        wider = Vocabulary.of(
            given, vocabulary.signature, vocabulary.functions, vocabulary.universe
        )
        grammar = Grammar(attrs.evolve(wider, derived=vocabulary.derived))
        return self._replaced(grammar, self.convention)

    def _replaced(self, grammar: Grammar, convention: Convention) -> PrimitiveSet[P, R]:
        """A copy with another grammar or convention. It skips `__init__`, and so the checks."""
        other: PrimitiveSet[P, R] = object.__new__(PrimitiveSet)
        other.__attrs_init__(grammar, convention, self.samples, self.coverage, self._pruned)
        return other

    def convention_for(self, expr: Expr[object]) -> Convention:
        """For stgp's own use: how a program is called outside a search.

        If the set has no `step_limit`, only a program that can loop is given the default one.
        """
        is_default = self.convention.step_limit is None and any(map(may_repeat, set(expr.nodes)))
        return self._default_convention if is_default else self.convention

    @functools.cached_property
    def _default_convention(self) -> Convention:
        return attrs.evolve(self.convention, step_limit=DEFAULT_STEP_LIMIT)

    if TYPE_CHECKING:
        # What `evaluation.options.SetOf` matches on.
        def _as_set(self) -> PrimitiveSet[P, R]: ...
        def _as_function(self) -> Callable[P, R]: ...

    def _repr_pretty_(self, printer: Printer, cycle: bool) -> None:
        printer.text(repr(self))

    def __repr__(self) -> str:
        names = ", ".join(primitive.name for primitive in self.grammar.vocabulary.primitives)
        return f"<PrimitiveSet {self.grammar.signature} of {names}>"


def _convention(function: Callable[..., object], step_limit: int | None) -> Convention:
    """How programs with the signature `function` are called. An unfit signature is refused."""
    if not inspect.isroutine(function):
        raise StgpError(f"`signature=` takes an annotated function, not {brief(function)}.")
    name = f"the signature {function.__name__}"
    signature, python_signature = read_signature(function, name).rigid, signature_of(function)
    if len(signature.inputs) != len(python_signature.parameters):
        raise StgpError(f"A parameter of {name} is keyword-only; make it positional.")
    if any(isinstance(part, FunctionType) for part in walk(signature.result)):
        raise StgpError(f"The result of {name} is a function; make its parameters the program's.")
    for param in signature.params:
        require_name(param.name, "a variable")
        if param.lazy:
            raise StgpError(
                f"The parameter {param.name!r} of {name} is Lazy; only a primitive's can be."
            )
    if step_limit is not None:
        require_integer("step_limit", step_limit, 1, _MAX_STEP_LIMIT)
    bare = [param.replace(annotation=MISSING) for param in python_signature.parameters.values()]
    return Convention(function.__name__, signature, inspect.Signature(bare), step_limit)


def _function_types(
    functions: Iterable[Callable[..., object]] | None,
) -> tuple[FunctionType, ...] | None:
    """The type of each of the signatures in `functions=`."""
    if functions is None:
        return None
    types = []
    for function in functions:
        signature = _convention(function, None).signature
        where = f"The number of parameters of {function.__name__}"
        require_integer(where, len(signature.params), 0, MAX_FUNCTION_PARAMETERS)
        types.append(FunctionType((*(param.type for param in signature.params), signature.result)))
    require_integer("The number of functions", len(types), 0, MAX_FUNCTIONS)
    return tuple(types)
