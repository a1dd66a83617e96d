"""Trying programs on cases, and what comes of it."""

from __future__ import annotations

import enum
import functools
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, overload

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stgp.errors import StepLimitError, StgpError, brief, suggestion
from stgp.interpreters import loops
from stgp.interpreters.copying import copier, deep_copy, fields_of, picklable
from stgp.interpreters.graph_copy import GraphCopy, find_links
from stgp.interpreters.program import Program
from stgp.interpreters.semantics import is_fault
from stgp.trees.signature import wants_rng
from stgp.types.markers import State

S = TypeVar("S")

_NUMBERS = (numbers.Real, np.bool_)


class Status(enum.IntEnum):
    """How a run on one case ended."""

    FINISHED = 0
    HALTED = -1
    FAULTED = -2
    UNDECIDED = -3
    """Native code could not be sure of Python's answer, so Python must give it."""


_HALTED_BYTE, _UNDECIDED_BYTE = Status.HALTED & 0xFF, Status.UNDECIDED & 0xFF


@attrs.frozen(eq=False)
class Case:
    """What to call a program with, and the result that is wanted, if any."""

    args: tuple[object, ...]
    expected: object = None
    fresh: Callable[[], tuple[object, ...]] = attrs.field(init=False, repr=False)
    """Gives copies of the arguments, which a program is free to spoil."""

    @fresh.default
    def _fresh(self) -> Callable[[], tuple[object, ...]]:
        return copier(self.args)

    def __reduce__(self) -> tuple[object, ...]:
        return Case, (picklable(self.args, self.fresh), self.expected)


@attrs.frozen
class Task:
    """How a case is run and judged.

    With `on_state`, a case is one state: `run(program, state)` plays it, or else the program is
    called once, and `error(state)` judges what is left. Otherwise `error(output, expected)` does.
    """

    error: Callable[..., object]
    on_state: bool
    run: Callable[..., object] | None = None
    allows_vector_maths: bool = True
    random: bool = attrs.field(init=False)
    """Whether `run` asks for `rng`."""

    @random.default
    def _random(self) -> bool:
        return self.run is not None and wants_rng(self.run)

    def call(self, program: Program[..., object], args: tuple[object, ...]) -> object:
        if self.run is None:
            return program.run(args)
        result = self.run(program, *args, **({"rng": program.rng} if self.random else {}))
        if isinstance(result, State) and result is not args[0]:
            raise StgpError("`run` gave a new state, but must change the one that it is given.")
        return result

    def play(self, program: Program[..., object], args: tuple[object, ...]) -> tuple[int, object]:
        """Run a program, and give how it ended and its output."""
        try:
            output = program.run(args) if self.run is None else self.call(program, args)
        except StepLimitError:
            return Status.HALTED, None
        except Exception as error:
            if not is_fault(error, program.expr):
                raise
            return Status.FAULTED, None
        return 0, output  # Looking up `Status.FINISHED` takes longer than many programs do.

    def judge(
        self, status: int, args: tuple[object, ...], output: object, expected: object
    ) -> float:
        """A case's error, which is infinite if the case is invalid."""
        if status and (status == Status.FAULTED or not self.on_state):
            return math.inf
        try:
            error: Any = self.error(args[0]) if self.on_state else self.error(output, expected)
            if type(error) is not float:
                if type(error) is not int and not isinstance(error, _NUMBERS):
                    raise StgpError(f"`error` must give a number, but it gave {brief(error)}.")
                error = float(error)
        except OverflowError:
            return math.inf
        return error if math.isfinite(error) else math.inf


class Totals(NamedTuple):
    """What some programs scored, in arrays that belong to the caller.

    Attributes:
        table: For each program, the sum of its errors on valid cases, and its counts of invalid and
            of halted cases.
        cases: A row of errors for each program, if they were asked for.
        bit_count: If it is not 0, each row of `cases` has that many errors, packed as bits.
    """

    table: NDArray[np.float64]
    cases: NDArray[np.float64] | NDArray[np.int64] | None = None
    bit_count: int = 0


def pack_bits(bits: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Each row as words, from the lowest bit of the first on. The bits past its end are 0."""
    padded = np.zeros((*bits.shape[:-1], bits.shape[-1] + -bits.shape[-1] % 64), bool)
    padded[..., : bits.shape[-1]] = bits
    return np.packbits(padded, axis=-1, bitorder="little").view(np.int64)


def unpack_bits(words: NDArray[Any], count: int) -> NDArray[np.float64]:
    """The first bits of each row of words, from the lowest bit of the first word on."""
    return np.unpackbits(words.view(np.uint8), 1, count, "little").astype(np.float64)


@attrs.frozen(eq=False)
class Outcomes:
    """What happened, with a row for each program and a column for each case."""

    errors: NDArray[np.float64]
    steps: NDArray[np.int64]
    status: NDArray[np.int8]

    @property
    def is_settled(self) -> bool:
        """Whether no pair is undecided."""
        return _UNDECIDED_BYTE not in self.status.tobytes()

    def totals(self, keep_cases: bool) -> Totals:
        count, width = self.errors.shape
        table, statuses = np.empty((count, 3)), self.status.view(np.uint8)
        loops.total_errors(self.errors, statuses, _HALTED_BYTE, width, count, table)
        return Totals(table, self.errors if keep_cases else None)

    @staticmethod
    def finished(errors: NDArray[np.float64]) -> Outcomes:
        """For an interpreter that counts no steps."""
        return Outcomes(errors, np.zeros(errors.shape, np.int64), np.zeros(errors.shape, np.int8))

    @staticmethod
    def undecided(programs: int, cases: int) -> Outcomes:
        shape = programs, cases
        errors, status = np.empty(shape), np.empty(shape, np.uint8)
        errors.fill(math.inf)
        status.fill(_UNDECIDED_BYTE)
        return Outcomes(errors, np.zeros(shape, np.int64), status.view(np.int8))


class StateTable(Sequence[S], Generic[S]):
    """Many states that differ from a template in a few fields, each given as a column.

    Native code reads the columns directly, so a million states cost no Python objects.

    Args:
        template: The state that each of them is a copy of.
        **columns: For some of its fields, a row for each state: a number, or an array of them.

    Example:
        >>> class Tank(stgp.State):
        ...     def __init__(self, level: float, capacity: float) -> None:
        ...         self.level, self.capacity = level, capacity
        >>> tanks = stgp.StateTable(Tank(0.0, 10.0), level=np.linspace(0, 10, 101))
        >>> len(tanks), vars(tanks[50])
        (101, {'level': 5.0, 'capacity': 10.0})
    """

    def __init__(self, template: S, /, **columns: ArrayLike) -> None:
        self.template = template
        self.columns = {name: np.asarray(column) for name, column in columns.items()}
        self._copy = copier(template)
        self._fields = fields_of(template) or {}
        for name, column in self.columns.items():
            if name not in self._fields:
                fix = suggestion(name, self._fields)
                raise StgpError(f"{type(template).__name__} has no field {name!r}. {fix}")
            if column.ndim == 0 or column.dtype.kind not in "biuf":
                raise StgpError(f"The column {name!r} must hold a row of numbers for each state.")
        if len(lengths := {len(column) for column in self.columns.values()}) != 1:
            raise StgpError(f"A StateTable needs columns of one length, not {sorted(lengths)}.")
        self._length = lengths.pop()

    def refuse_aliased_columns(self) -> None:
        """For stgp's own use: a column replaces its field, so no other may refer to that."""
        others = [field for name, field in self._fields.items() if name not in self.columns]
        trial = GraphCopy(find_links(self.template), keep=lambda part: part is self.template)
        trial.copy(others)
        for name in self.columns:
            if id(self._fields[name]) in trial.memo:
                raise StgpError(
                    f"The column {name!r} would replace a field that another field of the template "
                    "refers to, or shares memory with. Give a list of states instead."
                )

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(StateTable, **self.columns), (
            picklable(self.template, self._copy),
        )

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[S]:
        return map(self.__getitem__, range(self._length))

    @overload
    def __getitem__(self, index: int) -> S: ...
    @overload
    def __getitem__(self, index: slice) -> StateTable[S]: ...
    def __getitem__(self, index: int | slice) -> S | StateTable[S]:
        if isinstance(index, slice):
            return StateTable(self.template, **{n: c[index] for n, c in self.columns.items()})
        state = self._copy()
        for name, column in self.columns.items():
            row = column[operator.index(index)]
            as_array = isinstance(self._fields[name], np.ndarray)
            object.__setattr__(state, name, row.copy() if as_array else row.tolist())
        return state


@attrs.frozen
class TableCases(Sequence[Case]):
    """The states of a table as cases, each made only when it is asked for."""

    table: StateTable[Any]

    def __len__(self) -> int:
        return len(self.table)

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice) -> TableCases: ...
    def __getitem__(self, index: int | slice) -> Case | TableCases:
        found = self.table[index]
        return TableCases(found) if isinstance(index, slice) else Case((found,))


def state_cases(states: Iterable[object]) -> Sequence[Case]:
    if isinstance(states, StateTable):
        states.refuse_aliased_columns()
        return TableCases(states)
    return [Case((deep_copy(state),)) for state in states]
