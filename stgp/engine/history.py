"""A run's history: a record for each generation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import attrs


@attrs.frozen
class Record(Mapping[str, Any]):
    """One generation's figures. It is also a mapping of them, so pandas reads a list of records.

    As in `Score.value`, a score here is a tuple if the fitness gives one.

    Attributes:
        generation: Its number, from 0.
        evaluations: How many the run has made so far.
        best: The best score of the run so far.
        best_size: The size of the program that has it.
        leader: The best score of this generation.
        median: The score of its middle program.
        mean_size: The mean size of its programs.
        invalid: How many of them have an invalid case.
        solved: Whether a program has met the target by now, with no counterexample.
        seconds: How long the run has taken so far.
        validation: The leader's validation score, if the problem has `validation=`.
        statistics: The user's own figures, by name. Each is an item of the record too.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> history = stgp.evolve(problem, population=10, generations=0).history
        >>> history[0].evaluations, pd.DataFrame(history)["evaluations"].tolist()
        (10, [10])
    """

    generation: int
    evaluations: int
    best: float
    best_size: int
    leader: float
    median: float
    mean_size: float
    invalid: int
    solved: bool
    seconds: float = attrs.field(eq=False)
    validation: float | None = None
    statistics: Mapping[str, Any] = attrs.field(factory=dict, hash=False)

    def __iter__(self) -> Iterator[str]:
        yield from COLUMNS if self.validation is not None else COLUMNS[:-1]
        yield from self.statistics

    def __len__(self) -> int:
        return len(COLUMNS) - (self.validation is None) + len(self.statistics)

    def __getitem__(self, name: str) -> Any:
        if name in COLUMNS and (value := getattr(self, name)) is not None:
            return value
        return self.statistics[name]


COLUMNS = [field.name for field in attrs.fields(Record)][:-1]
"""The names of the fields that stgp fills in. Only the last, `validation`, may be absent."""
