"""The closure and sufficiency checks of a set, extended to a problem's own cases."""

from __future__ import annotations

from typing import Any

import attrs

from stgp.checks.report import Report
from stgp.checks.safety import Coverage, probe_cases
from stgp.checks.sufficiency import ExampleCheck, Verdict
from stgp.errors import SufficiencyError
from stgp.evaluation.measures import ByCases, Measure
from stgp.representation import Representation


@attrs.define
class ProblemChecks:
    """The results of those checks for one problem.

    The sufficiency verdict takes time, so it is worked out at once only if it could refuse the
    problem. Otherwise that waits until the report is read.
    """

    _primitives: Representation[Any]
    _coverage: Coverage | None = None
    """What probing covered, with the cases included. It is `None` if there are no cases."""
    _examples: ExampleCheck | None = None
    _verdict: Verdict | None = None

    @staticmethod
    def of(measure: Measure, exact: bool) -> ProblemChecks:
        """Probe a measure's cases. `exact` says that only a program with no error will do."""
        if not isinstance(measure, ByCases):
            return ProblemChecks(measure.primitives)
        primitives = measure.primitives
        given = primitives.grammar, primitives.convention, measure.task, measure.cases
        examples = (
            None if measure.task.on_state or measure.maximize else ExampleCheck(*given, exact)
        )
        return ProblemChecks(primitives, probe_cases(*given, primitives.coverage), examples)

    def settle(self, verdict: Verdict) -> None:
        """Record a verdict that is known in another way, as from a witness."""
        self._verdict = verdict

    def refuse_refuted(self) -> None:
        """Raise `SufficiencyError` if an exact solution is wanted, and there can be none."""
        if self._examples and self._examples.exact and self.verdict.status == "refuted":
            raise SufficiencyError(
                f"No program can meet the examples: {self.verdict.evidence} Add a primitive or "
                "mend the examples; or pass `approximate=True` to seek the nearest program."
            )

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None:
            unknown = Verdict(
                "unknown", "a program shows its worth only by running; give `witness=`."
            )
            self._verdict = self._examples.verdict() if self._examples else unknown
        return self._verdict

    @property
    def report(self) -> Report:
        report = attrs.evolve(self._primitives.report, sufficiency=self.verdict)
        if self._coverage is None:
            return report
        return attrs.evolve(report, unprobed=self._coverage.gaps(self._primitives.sets[0].grammar))
