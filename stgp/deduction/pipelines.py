"""The rule for goals on strings: it enumerates *pipelines*, and concatenates them.

A pipeline passes a value through one call after another, whose other strings are constants, as in
`upper(item_at(split(text, "/"), 2))`. There are so few that the cheap ones can all be tried.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Sequence
from typing import Any

from stgp import library
from stgp.deduction.context import InputRows, data_size
from stgp.deduction.cost import cost, node_cost
from stgp.deduction.goal import Goal
from stgp.deduction.joining import Joiner, Piece
from stgp.deduction.language import Language
from stgp.deduction.literals import aligned_offsets, suggested_offsets, suggested_strings
from stgp.deduction.search import Deduction, RuleTask
from stgp.deduction.string_costs import STRINGS, cost_on_strings, splits_strings
from stgp.enumeration import Bank, Deadline
from stgp.enumeration.catalogue import has_lazy_parameter
from stgp.trees.expr import Expr, Tree
from stgp.trees.nodes import Call, Constant, Lambda, Node
from stgp.types.subtyping import is_subtype
from stgp.types.terms import BOOL, FLOAT, INT, STR, FunctionType, Type

_VALUE_TYPES = (STR, STRINGS, INT, FLOAT)
_FUNCTION_TYPES = (FunctionType((STR, STR)), FunctionType((STR, BOOL)))
_COUNTING = (library.length, library.increment, library.decrement)

_MAX_ROWS, _MAX_LENGTH = 8, 250
_BANK_BYTES = 128 << 20
_COST_PER_SIZE = 0.5
"""A bank's sizes are integers, so it counts costs in this unit."""
_COST_OF_A_RARE_CALL = 3.5
"""The cost, for ordering the enumeration only, of a stock call that `string_costs` omits."""
_FIRST_CANDIDATES, _MAX_CANDIDATES = 2000, 2_000_000
_ENOUGH_CANDIDATES = 60_000
"""After this many, a solution that shows no sign of coincidence is unlikely to be beaten."""
_EARLY_WORK, _EARLY_WORK_ON_FEW_ROWS = 250_000, 1_300_000
"""How much work this rule does on the root goal before most other rules get a turn."""
_EARLY_DISCOUNT = 64
"""That early work is divided by this when it is reported to the scheduler."""
_WORK_PER_BANK, _WORK_PER_SIZE, _WORK_PER_OUTPUT, _WORK_PER_STEP = 10_000, 2000, 1.0, 0.5


def join_pipelines(search: Deduction, goal: Goal) -> RuleTask:
    """Grow a bank of pipelines, and offer the cheapest concatenation after each round."""
    rows = goal.context.rows
    numbers = [row for row in goal.context.sample if row in goal.exact]
    numbers = [row for row in numbers if _is_short(rows.values[row], goal.exact[row])][:_MAX_ROWS]
    reads_strings = any(variable.type in (STR, STRINGS) for variable in rows.variables)
    if not (numbers and reads_strings and goal.type in _VALUE_TYPES):
        return
    # A later goal on the same rows wants a part of the first one's string, which that one covers.
    if not search.is_new((join_pipelines, rows, *goal.wanted)):
        return
    early_work = 0
    if goal is search.root:
        early_work = _EARLY_WORK_ON_FEW_ROWS if len(goal.wanted) <= _MAX_ROWS else _EARLY_WORK

    def effort(work: float) -> float:
        """The effort to report to the scheduler for some work."""
        return min(work, early_work) / _EARLY_DISCOUNT + max(work - early_work, 0)

    yield effort(_WORK_PER_BANK)
    pipelines = _Pipelines(rows, numbers, goal.type, [goal.exact[row] for row in numbers])
    bank = pipelines.bank
    search.banks.append(bank)
    while not bank.is_finished and bank.candidates < _MAX_CANDIDATES:
        before = pipelines.work
        search.offer(goal, tree := pipelines.grow(search.deadline))
        search.counter.work += pipelines.work - before
        is_beaten = goal.cost + _COST_PER_SIZE * (bank.size + 1) >= search.solutions.best_cost
        is_settled = (
            search.solutions.best
            and tree
            and pipelines.looks_general
            and bank.candidates >= _ENOUGH_CANDIDATES
        )
        if is_beaten or is_settled:
            if goal is search.root:
                search.solutions.conclude()
            return
        yield effort(_WORK_PER_BANK + pipelines.work)


def _is_short(inputs: Sequence[object], wanted: object) -> bool:
    """Whether a row is small enough. Listing substrings and edits takes quadratic time."""
    return data_size(wanted) <= _MAX_LENGTH and data_size(inputs) <= 4 * _MAX_LENGTH


class _Pipelines:
    """A bank of pipelines on some rows, and what is `wanted` on each."""

    def __init__(
        self, rows: InputRows, numbers: Sequence[int], type_: Type, wanted: list[Any]
    ) -> None:
        self._language, self._type, self._wanted = rows.language, type_, wanted
        values = [rows.values[number] for number in numbers]
        inputs, outputs = list(map(_strings, values)), [" ".join(_strings([w])) for w in wanted]
        constants = _constants(rows.language, inputs, outputs)
        size = functools.partial(_size, aligned_offsets(inputs, outputs))
        self._concat = next(filter(_concatenates, rows.language.calls), None)
        self.bank = Bank(
            rows.language.grammar,
            values,
            scope=rows.scope,
            leaves=[*rows.variables, *constants],
            # The first of two equivalent programs is kept, and a costlier root means fewer calls.
            calls=sorted(_pipeline_calls(rows.language), key=size, reverse=True),
            cost=size,
            choices=functools.partial(_side_arguments, constants),
            keeps_faults=False,
            combines_constants=False,
            max_length=4 * _MAX_LENGTH,
            max_bytes=_BANK_BYTES,
        )
        self._pieces: list[Piece] = []
        self._joiner: Joiner | None = None
        if type_ == STR and self._concat:
            literal_cost = functools.cache(functools.partial(_literal_cost, rows.language))
            self._joiner = Joiner(wanted, literal_cost, node_cost(self._concat))

    @property
    def work(self) -> float:
        """The work done so far, in the units of `WorkCounter`."""
        bank, steps = self.bank, self._joiner.steps if self._joiner else 0
        outputs = bank.candidates * len(bank.inputs)
        return _WORK_PER_SIZE * bank.size + _WORK_PER_OUTPUT * outputs + _WORK_PER_STEP * steps

    @property
    def looks_general(self) -> bool:
        """Whether the last tree shows no sign of fitting by coincidence."""
        return self._joiner is None or self._joiner.looks_general(self._pieces)

    def grow(self, deadline: Deadline) -> Tree | None:
        """Enumerate some more, and give the cheapest tree that is right on the rows, if any is."""
        self.bank.grow(max(_FIRST_CANDIDATES, self.bank.candidates // 4), deadline)
        programs = self.bank.programs(self._type)
        if self._joiner is None:
            found = programs.find(self._wanted)
            return None if found is None else self.bank.expr(found)
        if self._joiner.add(programs, lambda id_: cost(self.bank.expr(id_))):
            self._pieces = self._joiner.cheapest()
        trees = list(map(self._tree, self._pieces))
        return functools.reduce(self._prepended, reversed(trees)) if trees else None

    def _tree(self, piece: Piece) -> Tree:
        if piece.id is not None:
            return self.bank.expr(piece.id)
        literal = self._language.constant(piece.texts[0], STR)
        assert literal is not None
        return literal

    def _prepended(self, rest: Tree, first: Tree) -> Tree:
        assert self._concat is not None
        return Expr.of(self._concat, [first, rest])


def _size(aligned: Collection[int], node: Node) -> int:
    """A node's size in the bank of pipelines. It follows the node's cost, but is less for leaves.

    An integer's size grows with its bit length, unless it is one of the `aligned` offsets.
    """
    if isinstance(node, Constant) and type(number := node.value) is int:
        size = 1 + max(abs(number) - 1, 0).bit_length() + (number < -2)
        return min(size, 2) if number in aligned else size
    if not isinstance(node, Call):
        return 0 if isinstance(node, Lambda) else round(node_cost(node) / _COST_PER_SIZE) - 1
    is_usual = cost_on_strings(node) or node.primitive in _COUNTING or not node.primitive.is_stock
    return round((node_cost(node) if is_usual else _COST_OF_A_RARE_CALL) / _COST_PER_SIZE)


def _literal_cost(language: Language, text: str) -> float | None:
    leaf = language.constant(text, STR)
    return None if leaf is None else node_cost(leaf.node)


def _constants(language: Language, inputs: list[list[str]], outputs: list[str]) -> list[Constant]:
    """The set's constants, and those that the examples suggest and the set admits."""
    texts = [*outputs, *itertools.chain(*inputs)]
    strings = (language.constant(text, STR) for text in suggested_strings(inputs, outputs))
    offsets = (language.constant(offset, INT) for offset in suggested_offsets(texts))
    suggested = (
        leaf.node for leaf in (*strings, *offsets) if leaf and isinstance(leaf.node, Constant)
    )
    own = (node for node in language.grammar.constants if node.type != STR or node.value)
    return list(dict.fromkeys([*suggested, *own]))


def _strings(values: Sequence[object]) -> list[str]:
    """The strings among some values, and those in their lists."""
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, str)]


def _pipeline_calls(language: Language) -> list[Call]:
    """The calls that a pipeline may have."""

    def is_step(call: Call) -> bool:
        slots = [slot for slot in call.params if slot not in _FUNCTION_TYPES]
        takes_strings = any(is_subtype(t, slot) for slot in slots for t in (STR, STRINGS))
        return (
            all(any(is_subtype(type_, slot) for type_ in _VALUE_TYPES) for slot in slots)
            and call.type in (*_VALUE_TYPES, BOOL)
            and (takes_strings or call.type == STR or call.primitive in _COUNTING)
            and not (has_lazy_parameter(call) or _concatenates(call))
        )

    return list(filter(is_step, language.calls))


def _side_arguments(constants: list[Constant], call: Call) -> dict[int, list[Constant]]:
    """Restrict to `constants` each string or list argument but the one that is piped in."""
    lists, strings = (
        [at for at, t in enumerate(call.params) if t == own] for own in (STRINGS, STR)
    )
    if splits_strings(call):  # Digits are suggested for padding and stripping, not splitting.
        constants = [
            leaf for leaf in constants if not (leaf.type == STR and str(leaf.value).isdigit())
        ]
    return dict.fromkeys([*lists, *strings][1:], constants)


@functools.lru_cache(maxsize=1024)
def _concatenates(call: Call) -> bool:
    """Whether a call seems to give one string followed by another."""
    if (
        call.params != (STR, STR)
        or call.type != STR
        or has_lazy_parameter(call)
        or not call.primitive.probe
    ):
        return False
    try:
        return bool(call.primitive.function(" Ab, 1", "c-D ") == " Ab, 1c-D ")
    except Exception:  # Concatenation never raises.
        return False
