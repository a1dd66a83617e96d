"""From a fit's options to those of the search for each of its formulas."""

from __future__ import annotations

import numpy as np

from stgp.tables.fitting.preparation import PreparedTable
from stgp.tables.fitting.units import input_units, usable_unit
from stgp.tables.model import outputs_of
from stgp.tables.options import FitOptions
from stgp.tables.search.specification import FormulaOptions


def search_options(
    prepared: PreparedTable, options: FitOptions, notes: list[str]
) -> dict[str, FormulaOptions]:
    """The options of the search for each target or class. They share the time equally."""
    outputs = outputs_of(prepared.targets, prepared.classes)
    weights = prepared.search_weights(options.class_weight)
    units = input_units(prepared.features, options.units, notes)
    has_target_units = units is not None and not prepared.classes
    target_units = dict(zip(prepared.targets, prepared.target_units, strict=True))

    def for_output(output: str) -> FormulaOptions:
        own_weights = weights[prepared.searched_for(output)]
        return FormulaOptions(
            seed=options.seed,
            seconds=options.seconds and options.seconds / len(outputs),
            generations=options.generations,
            population=options.population,
            max_size=options.max_size,
            functions=options.functions,
            is_class=bool(prepared.classes),
            weights=own_weights if np.ptp(own_weights) else None,
            loss=options.loss,
            nesting=options.nesting,
            units=units or {},
            target_unit=usable_unit(target_units[output]) if has_target_units else None,
            pure_constants=options.pure_constants,
            workers=options.workers,
        )

    return {output: for_output(output) for output in outputs}
