"""`MultiTree`: the representation for individuals with several trees, each from its own set."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import attrs

from stgp.checks.report import Report
from stgp.errors import StgpError
from stgp.grammar.parser import Parser, parse_under_root
from stgp.population.individuals import Species
from stgp.primitive_set import PrimitiveSet
from stgp.representation import AnySet, Representation
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call
from stgp.trees.primitive import Primitive
from stgp.trees.signature import Parameter, Signature
from stgp.types.terms import TupleType
from stgp.words import Printer

Exprs_co = TypeVar("Exprs_co", covariant=True)
Programs_co = TypeVar("Programs_co", covariant=True)

ROOT = "trees"
"""The name of the node over an individual's trees, as in `trees(add(x, x), y)`."""


class Trees(Generic[Exprs_co, Programs_co]):
    """For type checkers: the result type of a problem with several sets.

    Its arguments are the types of a solution's `exprs` and `programs`.
    """


class OneSetError(StgpError, AttributeError):
    """An attribute that only a single set or tree has was asked of several."""


def _as_tuple(*values: object) -> tuple[object, ...]:
    return values


@attrs.frozen(eq=False, repr=False)
class MultiTree(Representation[Any]):
    """Two or more sets, as `Problem.from_sets` takes them.

    An individual is one `Expr`, with a `ROOT` node over a tree from each set. `raised_limit` is the
    step limit for those sets that were given none.
    """

    _given: tuple[AnySet, ...]
    _raised_limit: int | None = None

    @functools.cached_property
    def sets(self) -> tuple[AnySet, ...]:
        limit = self._raised_limit
        return tuple(
            each.with_step_limit(limit) if limit and each.step_limit is None else each
            for each in self._given
        )

    @functools.cached_property
    def species(self) -> Species:
        params = [Parameter(s.convention.name, s.grammar.start.type) for s in self._given]
        signature = Signature(tuple(params), TupleType(tuple(param.type for param in params)))
        root = Call.of(Primitive(_as_tuple, ROOT, signature))
        return Species(tuple(each.grammar for each in self._given), root)

    @functools.cached_property
    def report(self) -> Report:
        return Report.joined([each.report for each in self._given])

    @property
    def step_limit(self) -> int | None:
        limits = [each.step_limit for each in self._given]
        return self._raised_limit if None in limits else max(filter(None, limits))

    def with_step_limit(self, step_limit: int) -> MultiTree:
        return MultiTree(self._given, step_limit)

    @property
    def parsers(self) -> tuple[Parser, ...]:
        return tuple(parser for each in self._given for parser in each.parsers)

    def parse(self, text: str | Sequence[object]) -> Expr[Any]:
        return self.species.individual(parse_under_root(ROOT, self.parsers, text))

    if not TYPE_CHECKING:  # A type checker would take `__getattr__` to allow any attribute.

        def __getattr__(self, name):
            if not name.startswith("_") and hasattr(PrimitiveSet, name):
                raise OneSetError(
                    f"This problem has {len(self.sets)} primitive sets, but `{name}` is for one. "
                    "Take one from `problem.primitives.sets`."
                )
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _repr_pretty_(self, printer: Printer, cycle: bool) -> None:
        printer.text(repr(self))

    def __repr__(self) -> str:
        return f"({', '.join(map(repr, self._given))})"
