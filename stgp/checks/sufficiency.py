"""Whether some program of a set can do the job. A verdict never claims more than was shown."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

import attrs

from stgp.checks import post
from stgp.checks.confinement import Abandoned, Stopped, confined
from stgp.checks.guard import Guard, is_quick, probing
from stgp.compiler.errors import UnsupportedError
from stgp.enumeration import FAULT, Bank, key_of
from stgp.errors import brief
from stgp.grammar.grammar import Grammar
from stgp.interpreters.cases import Case, CaseTask
from stgp.interpreters.columns.truth import truth_tables
from stgp.interpreters.convention import Convention
from stgp.interpreters.program import Program
from stgp.interpreters.reference import reference
from stgp.interpreters.semantics import Halt
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant
from stgp.trees.primitive import AnyPrimitive

T = TypeVar("T")

_BUDGET = 450_000
"""The work that enumeration may do, where a call of a quick primitive is 1. It is about 0.2 s."""
_WORK_OF_A_CANDIDATE, _WORK_OF_A_GUARDED_CALL, _WORK_OF_A_RUN = 8, 24, 50
_CANDIDATES_PER_BATCH = 500
_MAX_LAZY_CALLS = 50
_MAX_LENGTH = 500
_INITIAL_CASES = 16


@attrs.frozen
class Verdict:
    """Whether some program of a set can do the job, as far as that has been shown.

    Attributes:
        status: "proved", "refuted" or "unknown".
        evidence: The reason, as a sentence.
        witness: A program that meets the target, if one is known.
        traps: For a Boolean set, those of Post's five classes, such as "monotone", that contain
            every primitive. The set can express every function only if there are none. It is `None`
            for other sets.

    Example:
        >>> def f(a: bool, b: bool) -> bool: ...
        >>> stgp.PrimitiveSet([library.nand], signature=f).report.sufficiency.status
        'proved'
    """

    status: Literal["proved", "refuted", "unknown"]
    evidence: str
    witness: Expr[object] | None = None
    traps: tuple[str, ...] | None = None

    def __str__(self) -> str:
        return f"{self.status}: {self.evidence}"


def judge_set(grammar: Grammar) -> Verdict:
    """The verdict on a set without examples. Only a Boolean set can be proved sufficient."""
    with probing():
        traps = _post_classes(grammar)
    if traps:
        problem = f"the set is not complete, since all its programs are {' and '.join(traps)}"
        return Verdict("unknown", f"{problem}; it may still suffice for a target.", None, traps)
    if traps is not None and grammar.root is None and grammar.signature.params:
        evidence = "by Post's criterion, every Boolean function has a program, limits apart."
        return Verdict("proved", evidence, None, traps)
    result = grammar.vocabulary.aliases.spell(grammar.start.type)
    return Verdict("unknown", f"programs can give {result}; no more has been shown.")


def _run_safely(grammar: Grammar, call: Callable[[], T]) -> T:
    """Make a call that may run any of a set's primitives. It is confined unless all are quick."""
    return call() if all(map(is_quick, grammar.vocabulary.primitives)) else confined(call)


def _post_classes(grammar: Grammar) -> tuple[str, ...] | None:
    """Post's classes that hold all of a Boolean set, or `None` if the set is not Boolean."""
    try:
        tabulate = functools.partial(truth_tables, grammar)
        tables = list(_run_safely(grammar, tabulate).values())
    except (UnsupportedError, Stopped):
        return None
    constants = [(bool(s.value),) * 2 for s in grammar.usable if isinstance(s, Constant)]
    return None if grammar.vocabulary.ephemerals else post.common_classes([*tables, *constants])


@attrs.frozen
class ExampleCheck:
    """A problem's examples, with the set that is to meet them.

    `exact` says that only the expected value meets an example. Otherwise nothing can be refuted.
    """

    grammar: Grammar
    convention: Convention
    task: CaseTask
    cases: Sequence[Case]
    exact: bool

    def verdict(self) -> Verdict:
        """Whether some program meets all the examples: by argument, or else by enumeration."""
        general = judge_set(self.grammar)
        calls = [symbol.primitive for symbol in self.grammar.usable if isinstance(symbol, Call)]
        if any(p.signature.takes_rng or p.signature.state or not p.probe for p in calls):
            return Verdict("unknown", "a primitive is random, has a state or is not to be probed.")
        if self.exact:
            if reason := next(self._refutations(general.traps or ()), None):
                return Verdict("refuted", reason, None, general.traps)
            if general.status == "proved" and self.convention.step_limit is None:
                return general
        try:
            with probing():
                return attrs.evolve(self._verdict_by_enumeration(), traps=general.traps)
        except Stopped as stop:
            return Verdict("unknown", f"a program was stopped, since {stop}.", None, general.traps)

    def _refutations(self, traps: tuple[str, ...]) -> Iterator[str]:
        """Reasons why no program can meet the examples. `traps` is as in `Verdict`."""
        variables = self.grammar.vocabulary.variables
        offset = len(self.grammar.signature.inputs) - len(variables)
        if pair := self._contradiction(lambda args: args):
            yield f"{pair} have the same arguments."
        read = [
            at for at, variable in enumerate(variables, offset) if variable in self.grammar.usable
        ]
        spell = self.grammar.vocabulary.aliases.spell
        unread = ", ".join(
            f"{v.name}: {spell(v.type)}" for v in variables if v not in self.grammar.usable
        )
        if unread and (pair := self._contradiction(lambda args: [args[at] for at in read])):
            yield f"{pair} differ only in {unread}, which no primitive takes."
        if traps:
            rows = {_bits(case.args): bool(case.expected) for case in self.cases}
            for name in traps:
                if not post.CLASSES[name](rows, len(variables)):
                    yield f"every program of the set is {name}, and the examples are not."

    def _contradiction(self, visible_part: Callable[[tuple[object, ...]], object]) -> str | None:
        """Describe two examples whose results differ, but whose arguments look the same."""
        first: dict[object, tuple[int, Case]] = {}
        for number, case in enumerate(self.cases, 1):
            earlier, other = first.setdefault(key_of(visible_part(case.args)), (number, case))
            if other is not case and not self._meets(other.expected, case):
                results = f"{brief(other.expected)} and {brief(case.expected)}"
                return f"examples {earlier} and {number}, which expect {results},"
        return None

    def _meets(self, output: object, case: Case) -> bool:
        try:
            return output is not FAULT and self.task.error_of(0, (), output, case.expected) == 0
        except Exception:  # A fault in the user's `error` is for the search to report.
            return False

    def _verdict_by_enumeration(self) -> Verdict:
        """Enumerate on a few examples. If a program meets those but fails another, add that one."""
        chosen = list(self.cases[:: math.ceil(len(self.cases) / _INITIAL_CASES)])
        enumerator = _Enumerator(self.grammar)
        while (found := enumerator.smallest(chosen, self._meets)) is not None:
            failed = self._first_failure(found)
            if failed is None:
                return Verdict("proved", f"{found} meets every example.", found)
            if failed in chosen:
                # The program hits the step limit. One with the same values that does not may have
                # been dropped as its duplicate, so nothing follows.
                break
            chosen.append(failed)
            enumerator.budget -= _WORK_OF_A_RUN * self.cases.index(failed)
        if found is None and enumerator.is_exhaustive and self.exact:
            return Verdict(
                "refuted", "every behaviour of the set was tried, and none meets the examples."
            )
        return Verdict(
            "unknown",
            f"none of {enumerator.candidates:,} small programs meets the examples exactly.",
        )

    def _first_failure(self, expr: Expr[object]) -> Case | None:
        program = Program[..., object](expr, self.convention, reference, None)
        for case in self.cases:
            try:
                output = _run_safely(self.grammar, functools.partial(program.run, case.copy_args()))
            except Exception:
                return case
            if not self._meets(output, case):
                return case
        return None


@attrs.define
class _Enumerator:
    """Runs enumerations that share a budget. `candidates` and `is_exhaustive` describe the last."""

    grammar: Grammar
    budget: int = _BUDGET
    candidates: int = 0
    is_exhaustive: bool = False
    _guard: Guard = attrs.Factory(Guard)

    def smallest(
        self, cases: Sequence[Case], meets: Callable[[object, Case], bool]
    ) -> Expr[object] | None:
        """The first program that meets some cases, unless the budget or the programs run out."""
        rows = [case.copy_args() for case in cases]
        bank = Bank(
            self.grammar,
            rows,
            guard=self._guarded,
            step_limit=_MAX_LAZY_CALLS,
            max_length=_MAX_LENGTH,
        )
        first = 0
        while True:
            for id_ in bank.whole_programs(first).ids.tolist():
                if all(meets(bank.value(id_, row), case) for row, case in enumerate(cases)):
                    return bank.expr(id_)
            self.candidates, self.is_exhaustive = bank.candidates, bank.is_exhaustive
            if bank.is_finished or self.budget <= 0:
                return None
            first = len(bank)
            bank.grow(_CANDIDATES_PER_BATCH)
            work = len(rows) * (_WORK_OF_A_GUARDED_CALL if bank.has_side_effects else 1)
            self.budget -= (bank.candidates - self.candidates) * (_WORK_OF_A_CANDIDATE + work)

    def _guarded(self, primitive: AnyPrimitive) -> Callable[..., object]:
        """A primitive's function, called through the guard unless it is quick."""

        def call(*args: object) -> object:
            self.budget -= _WORK_OF_A_GUARDED_CALL
            try:
                return self._guard.call(primitive, args, primitive.function)
            except Abandoned:
                raise Halt from None

        return primitive.function if is_quick(primitive) else call


def _bits(args: Sequence[object]) -> int:
    return sum(bool(arg) << place for place, arg in enumerate(args))
