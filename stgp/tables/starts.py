"""The formulas that a search starts from: those that the user typed, and an earlier model's."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

from stgp.errors import ParseError, StgpError, brief, suggestion
from stgp.primitive_set import PrimitiveSet
from stgp.tables.features import variable_name
from stgp.tables.headers import split_unit
from stgp.tables.language import Tree
from stgp.tables.model import Model, outputs_of
from stgp.tables.options import FitOptions
from stgp.tables.parsing import parse_formula, split_equation
from stgp.tables.sample import Sample
from stgp.tables.variables import set_for


def starting_formulas(
    texts: Sequence[str],
    earlier: Model | None,
    sample: Sample,
    options: FitOptions,
    notes: list[str],
) -> dict[str, list[Tree]]:
    """For each target or class, the formulas to start from.

    Args:
        texts: Typed formulas. One that begins `NAME =` is for that target or class alone.
        earlier: A model whose front to go on from, as far as it suits this table and options.
        sample: The table.
        options: Those of the fit.
        notes: Gains what was assumed or left out.

    Raises:
        StgpError: If a typed formula cannot be used, or the model predicts something else.
    """
    starts: dict[str, list[Tree]] = {
        output: [] for output in outputs_of(sample.targets, sample.classes)
    }
    if not texts and earlier is None:
        return starts
    primitives = set_for(sample.features, options.functions)
    columns = [name for label in sample.frame for name in (str(label), split_unit(str(label))[0])]
    for text in texts:
        if not isinstance(text, str):
            raise StgpError(f"A starting formula is text, such as 'a*x**2', not {brief(text)}.")
        head, body = split_equation(text)
        typed = parse_formula(body, sample.features, options.functions, primitives, columns)
        if typed.expr.size > options.max_size:
            raise StgpError(
                f"The starting formula {brief(text)} has {typed.expr.size} nodes, but max_size is "
                f"{options.max_size}."
            )
        if typed.parameters:
            notes.append(
                f"In {brief(text)}, the constants to fit are {', '.join(typed.parameters)}."
            )
        for output in _outputs_named(head, sample):
            starts[output].append(typed.expr)
    if earlier is not None:
        for output, expr in _translated(earlier, sample, primitives, options.max_size, notes):
            starts[output].append(expr)
    return starts


def _outputs_named(head: str | None, sample: Sample) -> Sequence[str]:
    outputs = outputs_of(sample.targets, sample.classes)
    named = [output for output in outputs if head in (output, split_unit(output)[0])]
    if named or head is None or head in sample.targets:
        return named or outputs
    raise StgpError(f"The fit has no formula for {brief(head)}. {suggestion(head, outputs)}")


def _translated(
    earlier: Model,
    sample: Sample,
    primitives: PrimitiveSet[..., float],
    max_size: int,
    notes: list[str],
) -> Iterator[tuple[str, Tree]]:
    """A model's formulas over the variables of this table, whose columns may be in any order."""
    outputs = outputs_of(sample.targets, sample.classes)
    if bool(earlier.classes) != bool(sample.classes) or set(outputs).isdisjoint(earlier.outputs):
        raise StgpError(
            f"The model to start from has formulas for {brief(earlier.outputs)}, but this fit "
            f"needs them for {brief(outputs)}."
        )
    now = {(f.column, f.kind, f.level): variable_name(n) for n, f in enumerate(sample.features)}
    renamed = {
        variable_name(n): now.get((f.column, f.kind, f.level), "absent")
        for n, f in enumerate(earlier.features)
    }
    pairs = dict.fromkeys(zip(earlier.outputs, earlier.exprs, strict=True))
    pairs |= dict.fromkeys((entry.output, entry.model.exprs[0]) for entry in earlier.front)
    wanted, kept = [pair for pair in pairs if pair[0] in outputs], 0
    for output, expr in wanted:
        text = re.sub(r"\bx\d+\b(?!\()", lambda name: renamed[name[0]], str(expr))
        with contextlib.suppress(ParseError):
            if expr.size <= max_size:
                yield output, primitives.parse(text)
                kept += 1
    if kept < len(wanted):
        notes.append(
            f"Of the {len(wanted)} formulas to start from, {len(wanted) - kept} are left out: they "
            "are too large, or use a column or a function that this fit lacks."
        )
    if len(sample.held) and earlier.checksum != sample.checksum:
        notes.append(
            "The model to start from was fitted to other rows, which may include those held out "
            "now. The held-out figures may then be too good."
        )
