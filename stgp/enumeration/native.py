"""Handing batches of candidates to the native kernel of their grammar."""

from __future__ import annotations

import weakref

import numpy as np

from stgp.compiler.addresses import address_of
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.ir import WORD
from stgp.compiler.packing import Words
from stgp.enumeration.catalogue import Catalogue
from stgp.enumeration.keys import Keys
from stgp.enumeration.native_kernel import BankKernel, JobWord
from stgp.enumeration.table import BehaviourTable
from stgp.enumeration.trees import NO_CHILD, Candidates, Ids
from stgp.interpreters.native.layout import NODE

_kernels = weakref.WeakKeyDictionary[Catalogue, BankKernel]()


def is_compiled(catalogue: Catalogue) -> bool:
    """Whether the grammar has a kernel, and none of the globals that it reads has changed."""
    return catalogue in _kernels and not _kernels[catalogue].is_stale


class NativeEvaluator:
    """Evaluates candidates with the grammar's `BankKernel`, which it compiles if need be.

    The constructor and `evaluate` raise `UnsupportedError` if the set or the rows do not compile.
    """

    def __init__(self, table: BehaviourTable) -> None:
        if table.bound and not table.grammar.is_scoped:
            raise UnsupportedError("its set has no lambdas to bind variables")
        catalogue = table.trees.catalogue
        if not is_compiled(catalogue):
            _kernels[catalogue] = BankKernel(table)
        self._table, self._kernel = table, _kernels[catalogue]
        self._rows: tuple[int, Words, object] = 0, np.zeros(0, np.int64), None
        """The executable's generation when the rows were packed, and what `pack_rows` gave."""

    def evaluate(self, candidates: Candidates) -> Keys:
        """As `CandidateEvaluator.evaluate`, but a row may also start with `UNDECIDED_KEY`."""
        table, kernel, executable = self._table, self._kernel, self._kernel.executable
        operands, children = _numbered(candidates.children, len(table.trees))
        forest = table.trees.forest(operands)
        with kernel.lock:
            generation = None
            while generation != executable.generation:  # Each of these steps may compile again.
                generation = executable.generation
                if self._rows[0] != generation:
                    self._rows = generation, *kernel.pack_rows(table)
                stubs, trees = kernel.stubs()[candidates.symbols], kernel.lower([forest])
            keys = np.zeros((len(stubs), len(table.rows)), np.int64)
            leaves = np.zeros(len(operands) * NODE.size // WORD, np.int64)
            job = {
                JobWord.ROWS: address_of(self._rows[1]),
                JobWord.ROW_COUNT: len(table.rows),
                JobWord.TREES: address_of(trees.table),
                JobWord.OPERAND_COUNT: len(operands),
                JobWord.LEAVES: address_of(leaves),
                JobWord.STUBS: address_of(stubs),
                JobWord.CHILDREN: address_of(children),
                JobWord.WIDTH: table.trees.width,
                JobWord.CANDIDATE_COUNT: len(stubs),
                JobWord.KEYS: address_of(keys),
                JobWord.KEEPS_FAULTS: table.keeps_faults,
                JobWord.STEP_LIMIT: table.step_limit,
                JobWord.MAX_LENGTH: table.max_length,
            }
            words = np.array([job[word] for word in JobWord], np.int64)
            executable.call("run", address_of(words))
        return keys


def _numbered(children: Ids, id_count: int) -> tuple[Ids, Words]:
    """The distinct ids among some children, and each child's index among those.

    This is `np.unique` with `return_inverse`, but in linear time, since it does not sort.
    """
    flat, indexes = children.ravel(), np.empty(id_count, np.int32)
    positions = np.arange(len(flat), dtype=np.int32)
    indexes[flat] = positions
    distinct = flat[(indexes[flat] == positions) & (flat != NO_CHILD)]
    indexes[distinct] = positions[: len(distinct)]
    return distinct, indexes[children].astype(np.int64)
