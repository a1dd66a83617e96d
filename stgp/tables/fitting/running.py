"""Running a fit, new or resumed: a search for each of its formulas, and then the result."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from stgp.aliases import Floats, Watch
from stgp.runs import FitFolder
from stgp.tables import language
from stgp.tables.features import Columns
from stgp.tables.fitting.page_content import page_content
from stgp.tables.fitting.preparation import PreparedTable
from stgp.tables.fitting.result import Fit, model_of
from stgp.tables.front import rules_by_output
from stgp.tables.model_file import stored_model
from stgp.tables.options import FitOptions
from stgp.tables.search.running import check_options, find_formulas
from stgp.tables.search.specification import Formula, FormulaFront, FormulaOptions
from stgp.trees.expr import Tree


@attrs.frozen(eq=False)
class FitRun:
    """A fit that is ready to search.

    Attributes:
        prepared: The table.
        options: The fit's options.
        searches: For each target or class, the options of its search.
        starts: For each target or class, the formulas to start from.
        notes: What has been assumed so far.
        started: When the call began, by `time.monotonic`.
        table: The table's absolute path, if it is a file.
        watch: Called in each generation.
    """

    prepared: PreparedTable
    options: FitOptions
    searches: Mapping[str, FormulaOptions]
    starts: Mapping[str, Sequence[Tree]]
    notes: list[str]
    started: float
    table: str | None
    watch: Watch | None

    def execute(self, folder: FitFolder | None) -> Fit:
        """Search for each formula in turn, and keep the result in the folder if there is one.

        After Ctrl-C, each remaining search runs its first generation only, so the model is whole.
        """
        prepared, options = self.prepared, self.options
        rules_by_output(options.choice, list(self.searches))  # Refuses a wrong name early.
        if folder:
            self._check_searches()
        fronts: list[FormulaFront] = []
        with folder.locked(self._plan()) if folder else contextlib.nullcontext():
            for index, (output, search) in enumerate(self.searches.items()):
                search = attrs.evolve(search, initial=self.starts[output])
                if any(front.interrupted for front in fronts):
                    search = attrs.evolve(search, generations=0)
                elif folder:
                    out, has_begun = folder.search(index)
                    search = attrs.evolve(search, out=out, resume=has_begun)
                fronts.append(self._search(index, output, search))
            found = Fit(
                model_of(prepared, fronts, options).choose(options.choice),
                max(front.generation for front in fronts),
                sum(front.evaluations for front in fronts),
                time.monotonic() - self.started,
                options.seed,
                any(front.interrupted for front in fronts),
                prepared,
                tuple(dict.fromkeys(self.notes)),  # A resumed fit notes some things again.
            )
            if folder:
                folder.finish(stored_model(found.model), page_content(found, prepared, options))
        return found

    def _check_searches(self) -> None:
        """Refuse any option that a search would, before an earlier run's folder is replaced."""
        for output, search in self.searches.items():
            columns, values = self._inputs(output)
            if values.min() < values.max():
                check_options(columns, values, search)

    def _plan(self) -> dict[str, object]:
        """What `resume` needs."""
        return {
            "table": self.table,
            "checksum": self.prepared.checksum,
            "options": self.options.stored(),
            "outputs": list(self.searches),
            "starts": {output: list(map(str, exprs)) for output, exprs in self.starts.items()},
            "notes": self.notes,
        }

    def _inputs(self, output: str) -> tuple[Columns, Floats]:
        rows = self.prepared.searched_for(output)
        return self.prepared.columns(rows), self.prepared.values(output)[rows]

    def _search(self, index: int, output: str, search: FormulaOptions) -> FormulaFront:
        """Run the search for one target or class, which is the fit's search number `index`."""
        columns, values = self._inputs(output)
        if values.min() == values.max():
            self.notes.append(f"{output!r} is {values[0]:g} in every training row.")
            constant = Formula(language.tree_of((language.number(values[0]),)), 0.0, 0.0, 0.0)
            return FormulaFront((constant,), 0, "squared", 0, 0, False)
        began = time.monotonic()

        def watch(generation: int, error: float) -> None:
            if self.watch:
                by_time = (time.monotonic() - began) / (search.seconds or np.inf)
                share = min(1.0, max(by_time, generation / (search.generations or np.inf)))
                line = f"{output}: generation {generation}, R² {1 - error:.5f}"
                self.watch((index + share) / len(self.searches), line)

        return find_formulas(columns, values, search, watch)
