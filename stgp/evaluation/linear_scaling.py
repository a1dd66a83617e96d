"""Linear scaling (Keijzer, 2003), stored in the programs themselves.

A scaled program is `linear_scaling(body, slope, intercept)`, which is a tree of the user's set with
that one primitive added. So running, printing, exporting and storing it all give the scaled answer.
Operators breed only the bodies, in the user's own set.
"""

from __future__ import annotations

import math
import sys

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes
from stgp.errors import StgpError
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.outputs import OutputRunner
from stgp.population.forest import Forest
from stgp.population.individuals import Individuals
from stgp.population.numbering import Numbering
from stgp.population.symbols import DEPTH_BITS, DEPTH_MASK, ConstantSymbol, Symbols
from stgp.population.translation import translated
from stgp.representation import AnySet, OneForEach
from stgp.trees.constants import Ephemeral, Interval
from stgp.trees.decorator import primitive
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Definitions
from stgp.types.quantities import without_units
from stgp.types.terms import FLOAT

ADDED_NODES = 3
"""The call, the slope and the intercept."""

_COEFFICIENTS = Interval(-sys.float_info.max, sys.float_info.max)
_MAX_CELLS = 1 << 17
"""How many outputs are held at a time, so that they stay in the processor's cache."""
_MIN_BATCH = 64
_ROUNDING = 1e-26
"""Outputs count as constant if their variance is at most this share of their squared mean."""


@primitive(units="u, 1, u -> u")
def linear_scaling(value: float, slope: float, intercept: float) -> float:
    return slope * value + intercept


@attrs.frozen(eq=False)
class LinearScaling:
    """Converts between the user's set, `bodies`, and the set of `scaled` programs."""

    bodies: AnySet
    scaled: AnySet

    @staticmethod
    def of(primitives: AnySet) -> LinearScaling:
        if without_units(result := primitives.grammar.signature.result) != FLOAT:
            raise StgpError(f"`linear_scaling=` needs programs that give float, not {result}.")
        sources = [Ephemeral(type_, _COEFFICIENTS) for type_ in dict.fromkeys([FLOAT, result])]
        return LinearScaling(primitives, primitives.with_members([linear_scaling, *sources]))

    @property
    def _call(self) -> Call:
        """The node of `linear_scaling`. The intercept has the unit of the result."""
        return Call.of(linear_scaling, (self.bodies.grammar.signature.result,))

    def is_scaled(self, expr: Expr[object]) -> bool:
        branch = expr.children[-1] if isinstance(expr.node, Definitions) else expr
        return branch.node is self._call

    def body_of(self, program: Expr[object] | str | OneForEach) -> Expr[object]:
        """A program of either set, without any scaling."""
        if not self.is_scaled(expr := self.scaled.program(program)):
            return expr
        return self.bodies_of(Individuals.of(self.scaled.species, [expr]))[0]

    def bodies_of(self, programs: Individuals) -> Individuals:
        """Some scaled programs without their scaling, as trees of the user's set."""
        (forest,) = programs.forests
        roots, ends = _result_branches(forest), forest.starts[1:]
        is_kept = np.ones(len(forest.nodes), bool)
        is_kept[roots] = is_kept[ends - 2] = is_kept[ends - 1] = False
        nodes = (forest.nodes - _is_in_result_branch(forest, roots))[is_kept]
        starts = forest.starts - ADDED_NODES * np.arange(len(forest) + 1)
        bodies = Forest(forest.symbols, nodes, starts, forest.values[is_kept])
        species = self.bodies.species
        return Individuals(species, (translated(bodies, Symbols.of(species.grammars[0])),))

    def fitted(
        self,
        bodies: Individuals,
        outputs: OutputRunner,
        conditions: Conditions,
        deadline: float = math.inf,
    ) -> Individuals:
        """Each body with the slope and the intercept that give the least squared error."""
        numbers, firsts = Numbering(len(bodies)).add(bodies.fingerprints)
        forest, expected = (
            self._with_identity_scaling(bodies.forests[0]),
            outputs.expected(conditions),
        )
        size = max(_MIN_BATCH, _MAX_CELLS // len(expected))
        parts = (forest.take(firsts[at : at + size]) for at in range(0, len(firsts), size))
        lines = np.concatenate(
            [_fit_lines(outputs(self._programs(p), conditions, deadline), expected) for p in parts]
        )
        forest.values[forest.starts[1:, None] - (2, 1)] = lines[numbers]
        return self._programs(forest)

    def _programs(self, forest: Forest) -> Individuals:
        return Individuals(self.scaled.species, (forest,))

    def _with_identity_scaling(self, bodies: Forest) -> Forest:
        """Copy some bodies into scaled programs whose slope is 1 and whose intercept is 0."""
        forest = translated(bodies, symbols := Symbols.of(self.scaled.grammar))
        roots, ends = _result_branches(forest), forest.starts[1:]
        carriers = [symbols.number(ConstantSymbol(type_, float)) for type_ in self._call.params[1:]]
        codes = symbols.number(self._call) << DEPTH_BITS, *(c << DEPTH_BITS | 1 for c in carriers)
        added = (forest.nodes[roots, None] & DEPTH_MASK) + codes
        places, count = np.column_stack([roots, ends, ends]).ravel(), len(forest)
        return Forest(
            symbols,
            np.insert(forest.nodes + _is_in_result_branch(forest, roots), places, added.ravel()),
            forest.starts + ADDED_NODES * np.arange(count + 1),
            np.insert(forest.values, places, np.tile((0.0, 1.0, 0.0), count)),
        )


def _result_branches(forest: Forest) -> Indexes:
    """Where each tree's result begins: at its root, or after the functions that it defines."""
    defines = np.array([isinstance(symbol, Definitions) for symbol in forest.symbols.items])
    roots = forest.starts[:-1].copy()
    if (rows := np.flatnonzero(defines[forest.nodes[roots] >> DEPTH_BITS])).size:
        branches = np.flatnonzero(forest.nodes & DEPTH_MASK == 1)
        roots[rows] = branches[np.searchsorted(branches, forest.starts[rows + 1]) - 1]
    return roots


def _is_in_result_branch(forest: Forest, roots: Indexes) -> NDArray[np.bool_]:
    """Whether each node is at or after its tree's item of `roots`. Scaling changes their depths."""
    return np.arange(len(forest.nodes)) >= roots.repeat(forest.sizes)


def _fit_lines(outputs: NDArray[np.float64], expected: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least-squares slope and intercept for each row; 1 and 0 if it has an invalid case."""
    with np.errstate(all="ignore"):
        means, expected_mean = outputs.mean(axis=1), expected.mean()
        centred = outputs - means[:, None]
        square_sums = np.einsum("pn,pn->p", centred, centred)  # Unlike `@`, it does not call BLAS.
        slopes = np.einsum("pn,n->p", centred, expected - expected_mean) / square_sums
        slopes[square_sums <= _ROUNDING * len(expected) * means**2] = 0
        lines = np.column_stack([slopes, expected_mean - slopes * means])
    lines[~np.isfinite(lines).all(axis=1)] = 1, 0
    return lines
