"""The formulas that a search starts from: those that the user typed, and an earlier model's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import attrs

from stgp.errors import ParseError, StgpError, brief, suggestion
from stgp.primitive_set import PrimitiveSet
from stgp.tables.features import primitive_set_for, variable_name
from stgp.tables.files.headers import split_unit
from stgp.tables.fitting.parsing import parse_formula, split_equation
from stgp.tables.fitting.preparation import PreparedTable
from stgp.tables.model import Model
from stgp.tables.options import FitOptions
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.specification import FormulaOptions
from stgp.trees.expr import Tree


@attrs.frozen
class Starts:
    """Collects the formulas to start from, and checks each against the limits of its search.

    Attributes:
        prepared: The table.
        options: The fit's options.
        searches: The options of the search for each target or class.
        notes: What is assumed or left out is added to this.
    """

    prepared: PreparedTable
    options: FitOptions
    searches: Mapping[str, FormulaOptions]
    notes: list[str]

    def of(self, texts: Sequence[str], earlier: Model | None) -> dict[str, list[Tree]]:
        """For each target or class, the formulas to start from.

        Args:
            texts: Typed formulas. One that begins `NAME =` is for that target or class alone.
            earlier: A model whose front to go on from, as far as it suits this fit.

        Raises:
            StgpError: If a typed formula cannot be used, or the model predicts something else.
        """
        starts: dict[str, list[Tree]] = {output: [] for output in self.searches}
        if not texts and earlier is None:
            return starts
        primitives = primitive_set_for(self.prepared.features, self.options.functions)
        variables = primitives.grammar.vocabulary.variables
        limits = {name: Constraints(variables, search) for name, search in self.searches.items()}
        for text in texts:
            for output, expr in self._parsed(text, primitives):
                if violation := self._violation(expr, limits[output]):
                    raise StgpError(f"The starting formula {brief(text)} {violation}.")
                starts[output].append(expr)
        inherited = [] if earlier is None else list(self._translated(earlier, primitives))
        kept = [(o, expr) for o, expr in inherited if expr and not self._violation(expr, limits[o])]
        for output, expr in kept:
            starts[output].append(expr)
        if len(kept) < len(inherited):
            self.notes.append(
                "Formulas to start from that break a limit of this fit, or use a column or a "
                f"function that it lacks, are left out: {len(inherited) - len(kept)} of "
                f"{len(inherited)}."
            )
        if earlier and len(self.prepared.held_out) and earlier.checksum != self.prepared.checksum:
            self.notes.append(
                "The model to start from was fitted to other rows, which may include those held "
                "out now. The held-out figures may then be too good."
            )
        return starts

    def _violation(self, expr: Tree, limits: Constraints) -> str | None:
        if expr.size > self.options.max_size:
            return f"has {expr.size} nodes, but max_size is {self.options.max_size}"
        return limits.violation(expr.nodes, limits.target_unit)

    def _parsed(self, text: object, primitives: PrimitiveSet[..., float]) -> list[tuple[str, Tree]]:
        """Parse a formula of the user's, and pair it with each target or class that it is for."""
        if not isinstance(text, str):
            raise StgpError(f"A starting formula is text, such as 'a*x**2', not {brief(text)}.")
        prepared, (head, body) = self.prepared, split_equation(text)
        outputs = [output for output in self.searches if head in _names(output)]
        if not outputs and head is not None and head not in _names(prepared.targets[0]):
            fix = suggestion(head, self.searches)
            raise StgpError(f"The fit has no formula for {brief(head)}. {fix}")
        columns = [name for label in prepared.frame for name in _names(str(label))]
        typed = parse_formula(body, prepared.features, self.options.functions, primitives, columns)
        if listed := ", ".join(typed.parameters):
            self.notes.append(f"In {brief(text)}, the constants to fit are {listed}.")
        return [(output, typed.expr) for output in outputs or self.searches]

    def _translated(
        self, earlier: Model, primitives: PrimitiveSet[..., float]
    ) -> Iterator[tuple[str, Tree | None]]:
        """An earlier model's formulas over this fit's variables, each with its target or class.

        A formula is `None` if it uses a feature or a function that this fit lacks.
        """
        prepared, outputs = self.prepared, list(self.searches)
        is_same_task = bool(earlier.classes) == bool(prepared.classes)
        if not is_same_task or set(outputs).isdisjoint(earlier.outputs):
            raise StgpError(
                f"The model to start from has formulas for {brief(list(earlier.outputs))}, but "
                f"this fit needs them for {brief(outputs)}."
            )
        current_names = {
            (f.column, f.kind, f.level): variable_name(n) for n, f in enumerate(prepared.features)
        }
        renamed = {
            variable_name(n): current_names.get((f.column, f.kind, f.level), "absent")
            for n, f in enumerate(earlier.features)
        }
        pairs = dict.fromkeys(zip(earlier.outputs, earlier.exprs, strict=True))
        pairs |= dict.fromkeys((entry.output, entry.model.exprs[0]) for entry in earlier.front)
        for output, expr in (pair for pair in pairs if pair[0] in outputs):
            text = re.sub(r"\bx\d+\b(?!\()", lambda name: renamed[name[0]], str(expr))
            try:
                yield output, primitives.parse(text)
            except ParseError:
                yield output, None


def _names(label: str) -> tuple[str, str]:
    """A column's label, with and without its unit."""
    return label, split_unit(label)[0]
