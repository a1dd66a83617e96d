"""The public function `enumerate_programs`, which checks its arguments and drives `enumeration`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar, cast

import numpy as np

from stgp.enumeration.bank import DEFAULT_MAX_BYTES, Bank
from stgp.enumeration.exhaustive import every_program
from stgp.enumeration.keys import key_of
from stgp.enumeration.running import WholeProgramEvaluator
from stgp.enumeration.table import InputRow
from stgp.enumeration.trees import Ids
from stgp.errors import StgpError, brief, require_integer
from stgp.evaluation.user_cases import read_arguments
from stgp.interpreters.semantics import Halt, quiet_float_errors
from stgp.library.limits import MAX_LENGTH
from stgp.population.numbering import Numbering, fingerprints_of_rows
from stgp.primitive_set import PrimitiveSet
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.expr import Expr

R = TypeVar("R")

_STEP_LIMIT = 10_000
"""The step limit for a set that has none."""
_FIRST_CANDIDATES, _MAX_CANDIDATES = 256, 1 << 16
"""How many candidates are tried between yields. It doubles from the first to the most."""
_BYTES_PER_RUN = 100
"""The memory for the behaviour of one program that was run whole."""


def enumerate_programs(
    primitives: PrimitiveSet[..., R],
    inputs: Iterable[object] | None = None,
    *,
    max_size: int = MAX_DEPTH,
    max_megabytes: int = DEFAULT_MAX_BYTES >> 20,
) -> Iterator[Expr[R]]:
    """Give a set's programs lazily, smallest first.

    Args:
        primitives: Any set. An ephemeral gives all its values if they are at most 101 integers or
            21 floats, and otherwise a few.
        inputs: The arguments of some calls, each written as in `Problem.from_examples`. With them,
            only a smallest program is given for each *behaviour*: its results, where it raises,
            and what it leaves in its state and arguments. Without them, every program is.
        max_size: The most nodes in a program, up to 128.
        max_megabytes: The most memory for remembering behaviours.

    Returns:
        An iterator of trees. It ends at `max_size`, or when there can be no new behaviour.

    Raises:
        StgpError: At once for a bad argument, or for `inputs` with a set that draws random numbers.
            While iterating, if `max_megabytes` is used up.

    Example:
        >>> def formula(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=formula)
        >>> [str(expr) for expr in stgp.enumerate_programs(primitives, [2, 3], max_size=3)]
        ['n', 'add(n, n)', 'mul(n, n)']
    """
    if not isinstance(primitives, PrimitiveSet):
        raise StgpError(f"enumerate_programs takes a PrimitiveSet, not {brief(primitives)}.")
    require_integer("max_size", max_size, 1, MAX_DEPTH)
    require_integer("max_megabytes", max_megabytes, 1)
    if inputs is None:
        return cast(Iterator[Expr[R]], every_program(primitives.grammar, max_size))
    if primitives.is_random:
        raise StgpError("Programs that draw random numbers cannot be compared; leave out `inputs`.")
    if not isinstance(inputs, Iterable) or isinstance(inputs, str):
        raise StgpError(f"`inputs` takes a list of the arguments of calls, not {brief(inputs)}.")
    signature = primitives.grammar.signature
    rows = [read_arguments(signature, args, number) for number, args in enumerate(inputs, 1)]
    if not rows:
        raise StgpError("`inputs` is empty. Give some, or leave it out to have every program.")
    return cast(Iterator[Expr[R]], _distinct(primitives, rows, max_size, max_megabytes << 20))


def _distinct(
    primitives: PrimitiveSet[..., R], rows: Sequence[InputRow], max_size: int, max_bytes: int
) -> Iterator[Expr[object]]:
    """A smallest program for each behaviour.

    A bank finds them for as long as merging subtrees is sound. After a side effect, every program
    is listed and run whole.
    """
    grammar, step_limit = primitives.grammar, primitives.step_limit or _STEP_LIMIT
    bank = Bank(
        grammar,
        rows,
        keeps_faults=True,
        merges_bodies=False,
        step_limit=step_limit,
        max_length=MAX_LENGTH,
        max_bytes=max_bytes,
    )
    yielded = [np.zeros(0, np.int32)]
    if grammar.vocabulary.functions is None:
        for ids in _new_behaviours(bank, max_size):
            yielded.append(ids)
            yield from bank.exprs(ids)
        if not (bank.has_side_effects or bank.confuses_faults):
            return
    runner, seen = WholeProgramEvaluator(bank.table, None), set[int | None]([None])
    for ids in yielded:
        seen.update(_behaviour(runner, expr, rows) for expr in bank.exprs(ids))
    for expr in every_program(grammar, max_size):
        if (behaviour := _behaviour(runner, expr, rows)) not in seen:
            if len(seen) * _BYTES_PER_RUN > max_bytes // 2:
                raise _out_of_memory(expr.size)
            seen.add(behaviour)
            yield expr


def _new_behaviours(bank: Bank, max_size: int) -> Iterator[Ids]:
    """Grow a bank, and yield the ids of whole programs with new behaviours.

    The bank keeps a behaviour once for each type of root, so those duplicates are removed here.
    """
    seen, first, candidates = Numbering(0), 0, _FIRST_CANDIDATES
    while not (bank.has_side_effects or bank.confuses_faults):
        programs, first = bank.whole_programs(first), len(bank)
        seen.make_room(len(programs))
        _, new = seen.add(fingerprints_of_rows(programs.keys, np.arange(len(programs))))
        yield programs.ids[new]
        if bank.is_full:
            raise _out_of_memory(bank.size + 1)
        if bank.is_finished or bank.size == max_size:
            return
        bank.grow(candidates)
        candidates = min(2 * candidates, _MAX_CANDIDATES)


def _behaviour(
    runner: WholeProgramEvaluator, expr: Expr[object], rows: Sequence[InputRow]
) -> int | None:
    """A key for a program's results and side effects, or `None` if it meets the step limit."""
    try:
        with quiet_float_errors():
            return key_of(list(map(runner.compiled(expr), rows)))
    except Halt:
        return None


def _out_of_memory(size: int) -> StgpError:
    return StgpError(
        f"Enumeration used up its memory among the programs of size {size}. Raise "
        "`max_megabytes`, or give fewer inputs or a lower `max_size`."
    )
