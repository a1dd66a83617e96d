"""The outputs of programs on examples of floats, for linear scaling and for fitting constants."""

from __future__ import annotations

import math
import numbers
import time
from collections.abc import Callable, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.measures import ByCases, Measure
from stgp.evaluation.score_arrays import ScoreArrays
from stgp.interpreters.cases import CaseTask
from stgp.trees.expr import Expr
from stgp.types.values import classes


def expected_floats(measure: Measure) -> NDArray[np.float64] | None:
    """The results of a measure's examples, if programs give floats that should be near them."""
    if not isinstance(measure, ByCases) or measure.task.on_state:
        return None
    if classes(measure.primitives.grammar.signature.result) != (float,):
        return None
    expected = [case.expected for case in measure.cases]
    if not all(issubclass(cls, numbers.Real) for cls in set(map(type, expected))):
        return None
    floats = np.array(expected, np.float64)
    return floats if np.isfinite(floats).all() else None


def _output(output: float, expected: float) -> float:
    """An `error` function that returns the output, so that any evaluator can report outputs."""
    return output


class OutputRunner:
    """Runs programs on a measure's examples, and returns their outputs instead of their errors.

    Args:
        measure: A measure for which `expected_floats` is not `None`.
        prepare: Makes an evaluator whose scores keep their cases.
        allows_vector_maths: Whether the measure's own evaluator uses vectorised functions.
    """

    def __init__(
        self,
        measure: Measure,
        prepare: Callable[[Measure], Evaluator],
        allows_vector_maths: bool = False,
    ) -> None:
        expected = expected_floats(measure)
        assert isinstance(measure, ByCases)
        assert expected is not None
        self.measure, self._expected = measure, expected
        task = CaseTask(_output, on_state=False, allows_vector_maths=allows_vector_maths)
        self.evaluator = prepare(attrs.evolve(measure, task=task, maximize=False))

    def expected(self, conditions: Conditions) -> NDArray[np.float64]:
        return (
            self._expected if conditions.sample is None else self._expected[list(conditions.sample)]
        )

    def __call__(
        self, programs: Sequence[Expr[object]], conditions: Conditions, deadline: float = math.inf
    ) -> NDArray[np.float64]:
        """A row of outputs for each program: infinite on an invalid case, or past the deadline."""
        width, parts = len(conditions.sample or self._expected), []
        for batch in self.evaluator.batches(programs, conditions) if len(programs) else ():
            if type(batch) is ScoreArrays and batch.cases is not None:
                parts.append(batch.errors(slice(None)))
            else:
                rows = (np.full(width, math.inf) if s.cases is None else s.cases for s in batch)
                parts.append(np.array(list(rows)))
            if time.monotonic() > deadline:
                break
        if (missing := len(programs) - sum(map(len, parts))) or not parts:
            parts.append(np.full((missing, width), math.inf))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
