"""From a fit's options to those of the search for each of its formulas."""

from __future__ import annotations

import numpy as np

from stgp.tables.fitting.preparation import Sample
from stgp.tables.fitting.units import input_units, usable_unit
from stgp.tables.model import outputs_of
from stgp.tables.options import FitOptions
from stgp.tables.search.specification import FormulaOptions


def search_options(
    sample: Sample, options: FitOptions, notes: list[str]
) -> dict[str, FormulaOptions]:
    """For each target or class, the options of its search, which has an equal share of the time."""
    outputs = outputs_of(sample.targets, sample.classes)
    weights = sample.search_weights(options.class_weight)
    units = input_units(sample.features, options.units, notes)
    has_target_units = units is not None and not sample.classes
    target_units = dict(zip(sample.targets, sample.target_units, strict=True))

    def of(output: str) -> FormulaOptions:
        own_weights = weights[sample.searched_for(output)]
        return FormulaOptions(
            seed=options.seed,
            seconds=options.seconds and options.seconds / len(outputs),
            generations=options.generations,
            population=options.population,
            max_size=options.max_size,
            functions=options.functions,
            is_class=bool(sample.classes),
            weights=own_weights if np.ptp(own_weights) else None,
            loss=options.loss,
            nesting=options.nesting,
            units=units or {},
            target_unit=usable_unit(target_units[output]) if has_target_units else None,
            pure_constants=options.pure_constants,
            workers=options.workers,
        )

    return {output: of(output) for output in outputs}
