"""Which formulas the user allows: their functions, their nesting and their units."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from fractions import Fraction

from stgp.errors import StgpError, brief, require_integer, suggestion
from stgp.tables import language
from stgp.tables.language import NodeTuple, arguments, constants_in, is_function
from stgp.tables.search.specification import FormulaOptions, Nesting
from stgp.trees.nodes import Call, Node, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import FLOAT
from stgp.types.units import DIMENSIONLESS, Unit, product

_SAME_UNIT_CALLS = (language.ADD, language.SUB, language.WHEN, language.IF, language.ABS)
"""Calls whose float arguments and result all have one unit."""
_EXPONENTS: dict[Node, tuple[Fraction, ...]] = {
    language.MUL: (Fraction(1), Fraction(1)),
    language.DIV: (Fraction(1), Fraction(-1)),
    language.SQUARE: (Fraction(2),),
    language.SQRT: (Fraction(1, 2),),
}
"""For each call that multiplies units, the exponent of each argument's unit in the result."""


class _InconsistentError(Exception):
    """Two subtrees that must have the same unit do not."""


def _dimension(unit: Unit) -> Unit:
    """A unit in SI without its scale, which a formula's constants make up for."""
    one = Fraction(1)
    return product(tuple((base.si or Unit.of([(base, one)]), n) for base, n in unit.powers))


class Constraints:
    """The user's limits on formulas.

    Attributes:
        target_unit: The dimension of the target, if it is known.
        has_units: Whether formulas must be consistent in their units.
        has_pure_constants: Whether, besides, constants may not have units.

    Raises:
        StgpError: If the options are wrong, or no formula can meet them.
    """

    def __init__(self, variables: Sequence[Variable], options: FormulaOptions) -> None:
        functions = language.functions_named(options.functions)
        self._primitives = frozenset([*language.ARITHMETIC, *functions])
        self._nesting = _checked_nesting(options.nesting, functions)
        self._units = {name: _dimension(unit) for name, unit in options.units.items()}
        self._numbers = [variable for variable in variables if variable.type == FLOAT]
        self.target_unit = options.target_unit and _dimension(options.target_unit)
        self.has_units = bool(options.units or options.target_unit)
        self.has_pure_constants = options.pure_constants and self.has_units
        self._unit_of = functools.lru_cache(1 << 15)(self._derived_unit)
        if self.has_pure_constants and self.target_unit and self.dimensional_analysis[0] is None:
            raise StgpError(
                f"No product of the columns has the target's unit, {options.target_unit}, so a "
                "formula needs a constant with a unit. Leave out `pure_constants`."
            )

    def allows(self, node: Node) -> bool:
        """Whether formulas may contain a node."""
        return type(node) is not Call or node.primitive in self._primitives

    def admits(self, formula: NodeTuple) -> bool:
        """Whether a whole formula for the target keeps to the limits."""
        return self.violation(formula, self.target_unit) is None

    def violation(self, nodes: NodeTuple, unit: Unit | None = None) -> str | None:
        """Which limit a tree of some `unit` breaks, as a phrase; `None` if it breaks none."""
        if not all(map(self.allows, nodes)):
            return "uses a function that is not among `functions`"
        if self._nesting is not None and self._is_too_deep(nodes, self._nesting):
            return "is nested more deeply than `nesting` allows"
        if self.has_units:
            try:
                _common_unit([self._unit_of(nodes), unit])
            except _InconsistentError:
                return "is not consistent in its units"
        return None

    def term_unit(self, power: float) -> Unit | None:
        """The unit of each term of a sum for the target to a `power`; `None` if any will do."""
        if not (self.has_pure_constants and self.target_unit):
            return None
        return product(((self.target_unit, Fraction(power)),))

    @functools.cached_property
    def dimensional_analysis(
        self,
    ) -> tuple[dict[NodeTuple, float] | None, list[dict[NodeTuple, float]]]:
        """A product of columns with the target's unit, and a basis of the dimensionless ones.

        Each product maps its columns to their exponents. The first is `None` if no product has that
        unit.
        """
        if not self.has_units:
            return None, []
        import sympy

        units = [self._units.get(variable.name, DIMENSIONLESS) for variable in self._numbers]
        exponents = [dict(unit.powers) for unit in (*units, self.target_unit or DIMENSIONLESS)]
        bases = list(dict.fromkeys(base for own in exponents for base in own))
        matrix = sympy.Matrix(
            len(bases), len(exponents), lambda b, c: exponents[c].get(bases[b], 0)
        )
        scale, groups = None, []
        for *of_columns, of_target in matrix.nullspace():
            multiple = -1 / of_target if of_target else sympy.lcm([n.q for n in of_columns])
            pairs = zip(self._numbers, of_columns, strict=True)
            powers: dict[NodeTuple, float] = {(v,): float(n * multiple) for v, n in pairs if n}
            if of_target:
                scale = powers
            else:
                groups.append(powers)
        return scale, groups

    def _derived_unit(self, nodes: NodeTuple) -> Unit | None:
        """The unit of a tree; `None` if a constant in it lets it have any unit."""
        root = nodes[0]
        if isinstance(root, Variable):
            return self._units.get(root.name, DIMENSIONLESS)
        if len(nodes) == 1:
            return DIMENSIONLESS if self.has_pure_constants else None
        args = arguments(nodes)
        units = [self._unit_of(arg) for arg in args if arg[0].type == FLOAT]
        if root in _SAME_UNIT_CALLS:
            return _common_unit(units)
        exponents = _EXPONENTS.get(root)
        if root is language.POW and len(args[1]) == 1 and (values := constants_in(args[1])):
            units, exponents = units[:1], (Fraction(values[0]).limit_denominator(10**6),)
        if exponents is None:
            return _common_unit([DIMENSIONLESS, *units])
        factors = tuple((unit, n) for unit, n in zip(units, exponents, strict=True) if unit)
        return product(factors) if len(factors) == len(units) else None

    def _is_too_deep(self, nodes: NodeTuple, nesting: Nesting) -> bool:
        # For each argument that is still to come, the names of the functions that it is inside.
        enclosing: list[tuple[str, ...]] = [()]
        for node in nodes:
            names = enclosing.pop()
            if is_function(node):
                names = (*names, node.name)
                if isinstance(nesting, int):
                    if len(names) > nesting:
                        return True
                elif any(
                    names[at + 1 :].count(node.name) > nesting[outer].get(node.name, len(names))
                    for at, outer in enumerate(names)
                    if outer in nesting
                ):
                    return True
            enclosing += [names] * len(node.params)
        return False


def _common_unit(units: Sequence[Unit | None]) -> Unit | None:
    """The unit that some subtrees share, where `None` stands for any unit."""
    known = {unit for unit in units if unit is not None}
    if len(known) > 1:
        raise _InconsistentError
    return known.pop() if known else None


def _checked_nesting(nesting: Nesting | None, functions: Sequence[AnyPrimitive]) -> Nesting | None:
    if not isinstance(nesting, Mapping):
        if nesting is not None:
            require_integer("nesting", nesting, 0)
        return None if nesting is None else int(nesting)
    known = [function.name for function in (*language.FUNCTIONS, *functions)]
    for outer, limits in nesting.items():
        if not isinstance(limits, Mapping):
            raise StgpError(
                f"nesting[{outer!r}] must give a limit for each function inside it, as in "
                f"{{'exp': 0}}, not {brief(limits)}."
            )
        for name in outer, *limits:
            if name not in known:
                raise StgpError(
                    f"nesting names no function {brief(name)}. {suggestion(name, known)}"
                )
        for name, limit in limits.items():
            require_integer(f"nesting[{outer!r}][{name!r}]", limit, 0)
    return nesting
