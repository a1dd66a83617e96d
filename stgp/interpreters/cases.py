"""Cases, the `CaseTask` that runs and scores a program on one, and arrays of the outcomes.

Every `Runner` takes and returns these types.
"""

from __future__ import annotations

import copy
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
from stgp.interpreters.isolation.copying import copier, deep_copy, fields_of, picklable
from stgp.interpreters.isolation.graph_copy import GraphCopy
from stgp.interpreters.isolation.links import find_links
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
    """Native code could not guarantee Python's answer, so Python must run the case."""


_HALTED_BYTE, _UNDECIDED_BYTE = Status.HALTED & 0xFF, Status.UNDECIDED & 0xFF


@attrs.frozen(eq=False)
class Case:
    """The arguments to call a program with, and the expected result, if there is one."""

    args: tuple[object, ...]
    expected: object = None
    copy_args: Callable[[], tuple[object, ...]] = attrs.field(init=False, repr=False)
    """Returns new copies of the arguments, which a program may then change."""

    @copy_args.default
    def _fresh(self) -> Callable[[], tuple[object, ...]]:
        return copier(self.args)

    def __reduce__(self) -> tuple[object, ...]:
        return Case, (picklable(self.args, self.copy_args), self.expected)


@attrs.frozen
class CaseTask:
    """How a program is run on a case, and how the result is scored.

    Attributes:
        error: `error(state)` if `on_state`, and otherwise `error(output, expected)`.
        on_state: Whether a case is one state, which is scored as the program leaves it.
        run: `run(program, state)` plays an episode. Without it, the program is called once.
        allows_vector_maths: Whether `columns` may use its own `sin`, `exp` and so on.
        random: Whether `run` takes the keyword `rng`.
    """

    error: Callable[..., object]
    on_state: bool
    run: Callable[..., object] | None = None
    allows_vector_maths: bool = True
    random: bool = attrs.field(init=False)

    @random.default
    def _random(self) -> bool:
        return self.run is not None and wants_rng(self.run)

    def call(self, program: Program[..., object], args: tuple[object, ...]) -> object:
        """Run a program on one case and return its output. Exceptions propagate."""
        if self.run is None:
            return program.run(args)
        result = self.run(program, *args, **({"rng": program.rng} if self.random else {}))
        if isinstance(result, State) and result is not args[0]:
            raise StgpError("`run` gave a new state, but must change the one that it is given.")
        return result

    def run_case(
        self, program: Program[..., object], args: tuple[object, ...]
    ) -> tuple[int, object]:
        """Run a program on one case, and return its `Status` and output. Only bugs propagate."""
        try:
            output = program.run(args) if self.run is None else self.call(program, args)
        except StepLimitError:
            return Status.HALTED, None
        except Exception as error:
            if not is_fault(error, program.expr):
                raise
            return Status.FAULTED, None
        # 0 is `Status.FINISHED`, whose look-up takes longer than many programs do.
        return 0, output

    def error_of(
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
    """The summed errors of some programs. The caller owns the arrays, and may change them.

    Attributes:
        table: A row for each program: the sum of its errors on valid cases, its number of invalid
            cases, and its number of halted cases.
        cases: A row of errors for each program, if they were asked for.
        bit_count: If it is not 0, each row of `cases` has that many errors, packed as bits.
    """

    table: NDArray[np.float64]
    cases: NDArray[np.float64] | NDArray[np.int64] | None = None
    bit_count: int = 0


def pack_bits(bits: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Pack each row into 64-bit words, lowest bit first, padding the last word with zeros."""
    padded = np.zeros((*bits.shape[:-1], bits.shape[-1] + -bits.shape[-1] % 64), bool)
    padded[..., : bits.shape[-1]] = bits
    return np.packbits(padded, axis=-1, bitorder="little").view(np.int64)


def unpack_bits(words: NDArray[Any], count: int) -> NDArray[np.float64]:
    """Unpack the first `count` bits of each row of words, as floats. It undoes `pack_bits`."""
    return np.unpackbits(words.view(np.uint8), 1, count, "little").astype(np.float64)


@attrs.frozen(eq=False)
class Outcomes:
    """The error, step count and `Status` of each program (row) on each case (column)."""

    errors: NDArray[np.float64]
    steps: NDArray[np.int64]
    status: NDArray[np.int8]

    @property
    def is_settled(self) -> bool:
        """Whether no status is `UNDECIDED`."""
        return _UNDECIDED_BYTE not in self.status.tobytes()

    def totals(self, keep_cases: bool) -> Totals:
        """Sum each program's errors. With `keep_cases`, the result also holds the errors."""
        count, width = self.errors.shape
        table, statuses = np.empty((count, 3)), self.status.view(np.uint8)
        loops.total_errors(self.errors, statuses, _HALTED_BYTE, width, count, table)
        return Totals(table, self.errors if keep_cases else None)

    @staticmethod
    def finished(errors: NDArray[np.float64]) -> Outcomes:
        """Outcomes that are all `FINISHED` in 0 steps, for an interpreter that counts no steps."""
        return Outcomes(errors, np.zeros(errors.shape, np.int64), np.zeros(errors.shape, np.int8))

    @staticmethod
    def undecided(programs: int, cases: int) -> Outcomes:
        """Outcomes that are all `UNDECIDED`, for a runner to fill in."""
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
        """For stgp's own use: raise `StgpError` if another field refers to a column's field.

        The column replaces its field in each state, which would break that reference.
        """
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
        if state is self.template:  # It is immutable, so the copier did not copy it.
            state = copy.copy(state)
        for name, column in self.columns.items():
            row = column[operator.index(index)]
            as_array = isinstance(self._fields[name], np.ndarray)
            object.__setattr__(state, name, row.copy() if as_array else row.tolist())
        return state


@attrs.frozen
class TableCases(Sequence[Case]):
    """The states of a `StateTable` as cases, each of which is made on demand."""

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
    """A case for each state, which later changes to a list's states do not affect."""
    if isinstance(states, StateTable):
        states.refuse_aliased_columns()
        return TableCases(states)
    return [Case((deep_copy(state),)) for state in states]
