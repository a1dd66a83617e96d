"""The rule that fills a hole with an enumerated program, or with a constant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from stgp.deduction.constants import roundest
from stgp.deduction.context import GoalContext
from stgp.deduction.goal import Goal
from stgp.deduction.index import Sampled
from stgp.deduction.search import Deduction, RuleTask, efforts
from stgp.deduction.wants import Want, accepts
from stgp.trees.expr import Tree
from stgp.types.terms import Type

_WORK_PER_OFFER = 100


def look_up(search: Deduction, goal: Goal) -> RuleTask:
    """Offer the bank's programs that match the sample, and more of them as the effort grows."""
    if not any(isinstance(want, tuple | range) for _, want in goal.sampled):
        return
    offered, last_size = 0, 0
    for effort in efforts(300):
        yield effort
        size = len(goal.context.index(goal.type).programs)
        if size > last_size or offered >= effort // (2 * _WORK_PER_OFFER):
            found = matches(goal.context, goal.type, goal.sampled, goal.slack)
            for rank, tree in zip(range(effort // _WORK_PER_OFFER), found, strict=False):
                if rank >= offered:
                    offered += 1
                    search.offer(goal, tree, is_enumerated=True)
        last_size = size


def matches(context: GoalContext, type_: Type, wanted: Sampled, slack: float) -> Iterator[Tree]:
    """The trees that give what is wanted on a sample: a constant, and then the bank's by size."""
    for value in _shared_values([want for _, want in wanted], slack):
        if leaf := context.rows.language.constant(value, type_):
            yield leaf
    index = context.index(type_)
    for rank in index.matching(wanted, slack):
        yield context.bank.expr(index.programs.ids[rank])


def _shared_values(wants: Sequence[Want], slack: float) -> list[object]:
    """The values that every row would accept."""
    listed = next((want for want in wants if isinstance(want, tuple)), None)
    if listed is None:
        ranges = [want for want in wants if isinstance(want, range)]
        low, high = max((r[0] for r in ranges), default=1), min((r[-1] for r in ranges), default=0)
        return [roundest(low, high)] if low <= high else []
    shared = [one for one in listed if all(accepts(want, one, slack) for want in wants)]
    return [roundest(one - slack, one + slack) if type(one) is float else one for one in shared]
