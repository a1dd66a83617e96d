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
from stgp.tables.features import Columns
from stgp.tables.fitting.page_content import page_content
from stgp.tables.fitting.preparation import Sample
from stgp.tables.fitting.result import Fit, model_of
from stgp.tables.front import rules_by_output
from stgp.tables.language import Floats, Tree
from stgp.tables.model_file import stored_model
from stgp.tables.options import FitOptions
from stgp.tables.search.running import check_options, find_formulas
from stgp.tables.search.specification import Formula, FormulaOptions, Front

Watch: TypeAlias = Callable[[float | None, str], object]
"""Takes the share of the budget that is spent, and a line of progress."""


@attrs.frozen(eq=False)
class Session:
    """A fit that is ready to search.

    Attributes:
        sample: The table.
        options: The fit's options.
        searches: For each target or class, the options of its search.
        starts: For each target or class, the formulas to start from.
        notes: What has been assumed so far.
        started: When the call began, by `time.monotonic`.
        table: The table's absolute path, if it is a file.
        watch: Called in each generation.
    """

    sample: Sample
    options: FitOptions
    searches: Mapping[str, FormulaOptions]
    starts: Mapping[str, Sequence[Tree]]
    notes: list[str]
    started: float
    table: str | None
    watch: Watch | None

    def run(self, folder: FitFolder | None) -> Fit:
        """Search for each formula in turn, and keep the result in the folder if there is one.

        After Ctrl-C, those that remain get one generation, so that there is a whole model.
        """
        sample, options = self.sample, self.options
        rules_by_output(options.choice, list(self.searches))  # A wrong name is refused now.
        for output, search in self.searches.items() if folder else ():
            columns, values = self._inputs(output)
            if values.min() < values.max():  # Before an earlier run in the folder is replaced.
                check_options(columns, values, search)
        fronts: list[Front] = []
        with folder.locked(self._plan()) if folder else contextlib.nullcontext():
            for number, (output, search) in enumerate(self.searches.items()):
                search = attrs.evolve(search, initial=self.starts[output])
                if any(front.interrupted for front in fronts):
                    search = attrs.evolve(search, generations=0)
                elif folder:
                    out, has_begun = folder.search(number)
                    search = attrs.evolve(search, out=out, resume=has_begun)
                fronts.append(self._front(number, output, search))
            found = Fit(
                model_of(sample, fronts, options).choose(options.choice),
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
            "outputs": list(self.searches),
            "starts": {output: list(map(str, exprs)) for output, exprs in self.starts.items()},
            "notes": self.notes,
        }

    def _inputs(self, output: str) -> tuple[Columns, Floats]:
        rows = self.sample.searched_for(output)
        return self.sample.columns(rows), self.sample.values(output)[rows]

    def _front(self, number: int, output: str, search: FormulaOptions) -> Front:
        columns, values = self._inputs(output)
        if values.min() == values.max():
            self.notes.append(f"{output!r} is {values[0]:g} in every training row.")
            constant = Formula(language.tree_of((language.number(values[0]),)), 0.0, 0.0, 0.0)
            return Front((constant,), 0, "squared", 0, 0, False)
        began = time.monotonic()

        def watch(generation: int, error: float) -> None:
            if self.watch:
                by_time = (time.monotonic() - began) / (search.seconds or np.inf)
                share = min(1.0, max(by_time, generation / (search.generations or np.inf)))
                line = f"{output}: generation {generation}, R² {1 - error:.5f}"
                self.watch((number + share) / len(self.searches), line)

        return find_formulas(columns, values, search, watch)
