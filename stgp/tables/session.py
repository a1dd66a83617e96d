"""One sitting of a fit, whether it is the first or a resumed one: a search for each formula."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from stgp.runs import FitFolder
from stgp.tables import language
from stgp.tables.front import rules_by_output
from stgp.tables.language import Tree
from stgp.tables.model import outputs_of
from stgp.tables.model_file import stored_model
from stgp.tables.options import FitOptions
from stgp.tables.page_content import page_content
from stgp.tables.result import Fit, model_of
from stgp.tables.sample import Sample
from stgp.tables.searching import find_formulas
from stgp.tables.specification import Formula, FormulaOptions, Front
from stgp.tables.units import input_units, usable_unit
from stgp.types.units import Unit

Watch: TypeAlias = Callable[[float | None, str], object]
"""Takes the share of the budget that is spent, and a line of progress."""


@attrs.frozen(eq=False)
class Session:
    """A fit that is ready to search.

    Attributes:
        sample: The table.
        options: The fit's options.
        starts: For each target or class, the formulas to start from.
        notes: What has been assumed so far.
        started: When the call began, by `time.monotonic`.
        table: The table's absolute path, if it is a file.
        watch: Called in each generation.
    """

    sample: Sample
    options: FitOptions
    starts: Mapping[str, Sequence[Tree]]
    notes: list[str]
    started: float
    table: str | None
    watch: Watch | None

    @property
    def outputs(self) -> tuple[str, ...]:
        return outputs_of(self.sample.targets, self.sample.classes)

    def run(self, folder: FitFolder | None) -> Fit:
        """Search for each formula in turn, each with an equal share of the time.

        After Ctrl-C, those that remain get one generation, so that there is a whole model.
        """
        sample, options = self.sample, self.options
        rules_by_output(options.choice, self.outputs)  # So that a wrong name is refused now.
        weights = sample.search_weights(options.class_weight)
        units = input_units(sample.features, options.units, self.notes)
        fronts: list[Front] = []
        with folder.locked(self._plan()) if folder else contextlib.nullcontext():
            for number, output in enumerate(self.outputs):
                search = self._search_options(output, units)
                if any(front.interrupted for front in fronts):
                    search = attrs.evolve(search, generations=0)
                elif folder:
                    out, has_begun = folder.search(number)
                    search = attrs.evolve(search, out=out, resume=has_begun)
                fronts.append(self._front(number, weights, search))
            found = Fit(
                model_of(sample, fronts, options.seed).choose(options.choice),
                max(front.generation for front in fronts),
                sum(front.evaluations for front in fronts),
                time.monotonic() - self.started,
                options.seed,
                any(front.interrupted for front in fronts),
                sample,
                tuple(dict.fromkeys(self.notes)),  # A resumed fit notes some things again.
            )
            if folder:
                folder.finish(stored_model(found.model), page_content(found, sample, options))
        return found

    def _plan(self) -> dict[str, object]:
        """What `resume` needs."""
        return {
            "table": self.table,
            "checksum": self.sample.checksum,
            "options": self.options.stored(),
            "outputs": self.outputs,
            "starts": {output: list(map(str, exprs)) for output, exprs in self.starts.items()},
            "notes": self.notes,
        }

    def _search_options(self, output: str, units: Mapping[str, Unit] | None) -> FormulaOptions:
        sample, options = self.sample, self.options
        has_unit = units is not None and not sample.classes
        unit = sample.target_units[sample.targets.index(output)] if has_unit else ""
        return FormulaOptions(
            seed=options.seed,
            seconds=options.seconds and options.seconds / len(self.outputs),
            generations=options.generations,
            population=options.population,
            max_size=options.max_size,
            functions=options.functions,
            is_class=bool(sample.classes),
            loss=options.loss,
            initial=self.starts[output],
            nesting=options.nesting,
            units=units or {},
            target_unit=usable_unit(unit),
            pure_constants=options.pure_constants,
            workers=options.workers,
        )

    def _front(self, number: int, weights: language.Floats, search: FormulaOptions) -> Front:
        sample, output = self.sample, self.outputs[number]
        values = sample.values(output)
        rows = sample.training[~np.isnan(values[sample.training])][: sample.search_rows]
        values, weights = values[rows], weights[rows]
        if values.min() == values.max():
            self.notes.append(f"{output!r} is {values[0]:g} in every training row.")
            constant = Formula(language.tree_of((language.number(values[0]),)), 0.0, 0.0, 0.0)
            return Front((constant,), 0, "squared", 0, 0, False)
        if weights.min() < weights.max():
            search = attrs.evolve(search, weights=weights)
        began = time.monotonic()

        def watch(generation: int, error: float) -> None:
            if self.watch:
                by_time = (time.monotonic() - began) / (search.seconds or np.inf)
                share = min(1.0, max(by_time, generation / (search.generations or np.inf)))
                line = f"{output}: generation {generation}, R² {1 - error:.5f}"
                self.watch((number + share) / len(self.outputs), line)

        return find_formulas(sample.columns(rows), values, search, watch)
