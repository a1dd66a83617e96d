"""Working back from the outputs to a smaller goal, whose solution gives the whole one.

If an output is a map, a filter or a sum over some list, the examples tell what must come of each
item. That is a goal of its own, for which enumeration reaches a far larger lambda.
"""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from stgp import library
from stgp.synthesis.combining import joined
from stgp.synthesis.deepening import Deepening
from stgp.synthesis.examples import Column
from stgp.synthesis.goal import STR, Goal, Tree
from stgp.trees.expr import Expr
from stgp.trees.nodes import Lambda, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import BOOL, FLOAT, INT, FunctionType, Type

_SOURCE_BUDGET = 600_000
_LARGEST_SOURCE = 3
_MOST_OF_A_KIND = 2
_MOST_ITEMS = 400
_MOST_UNKNOWNS = 3000


class Reduction(NamedTuple):
    goal: Goal
    rebuilt: Callable[[Tree], Tree]
    """Makes a program for the whole goal of one for this."""


class _Source(NamedTuple):
    """A program that gives a list, and its value on each example."""

    expr: Tree
    item: Type
    values: Sequence[Any]


def reductions(goal: Goal) -> Iterator[Reduction]:
    output = goal.output
    if output.type == STR and all(len(text) == 1 for text in output.values):
        codes = Column(output.name, INT, tuple(map(ord, output.values)))
        if len(set(codes.values)) > 8:
            yield Reduction(Goal(goal.inputs, codes), lambda body: joined(library.char_of, body))
    sources = _sources(goal)
    for kind in _maps, _filters, _repeats, _sums, _joins:
        yield from itertools.islice(filter(None, kind(goal, sources)), _MOST_OF_A_KIND)


def _item_type(type_: Type) -> Type | None:
    return STR if type_ == STR else next(iter(getattr(type_, "args", ())), None)


def _sources(goal: Goal) -> list[_Source]:
    """The smallest programs that give a list or a text, and read an input."""
    programs = Deepening(goal.primitives, goal.rows, _SOURCE_BUDGET)
    while programs.size <= _LARGEST_SOURCE:
        collections.deque(programs.level(), 0)
    return [
        _Source(joined(library.chars, expr) if slot == STR else expr, item, found.values)
        for size in range(1, _LARGEST_SOURCE + 1)
        for slot, bank in programs.banks.items()
        if not isinstance(slot, FunctionType) and (item := _item_type(slot))
        for found in bank[size]
        if _reads(expr := found.expr) and any(map(_is_several, found.values))
    ]


def _is_several(items: Any) -> bool:
    return len(items) > 1


def _reads(expr: Tree) -> set[str]:
    return {node.name for node in expr.nodes if isinstance(node, Variable)}


def _maps(goal: Goal, sources: Sequence[_Source]) -> Iterator[Reduction | None]:
    """The output is as long as a source, or as two inputs."""
    outputs = goal.output.values
    if result := _item_type(goal.output.type):
        along = [s for s in sources if list(map(len, s.values)) == list(map(len, outputs))]
        for group in _groups(along):
            yield _itemwise(goal, group, result, outputs, library.map_)


def _groups(sources: Sequence[_Source]) -> Iterator[Sequence[_Source]]:
    """Pairs of inputs that go together item by item, and then each source alone."""
    inputs = [source for source in sources if source.expr.size <= 1 + (source.item == STR)]
    for a, b in itertools.combinations(inputs, 2):
        is_alike = a.item == b.item and list(map(len, a.values)) == list(map(len, b.values))
        if is_alike and _reads(a.expr).isdisjoint(_reads(b.expr)):
            yield a, b
    yield from zip(sources)


def _filters(goal: Goal, sources: Sequence[_Source]) -> Iterator[Reduction | None]:
    """The output is some of a source's items, in order."""
    for source in sources:
        if source.item == _item_type(goal.output.type):
            rows = list(zip(source.values, goal.output.values, strict=True))
            kept = [[item in list(output) for item in items] for items, output in rows]
            chosen = map(itertools.compress, source.values, kept)
            is_filter = list(map(list, chosen)) == list(map(list, goal.output.values))
            if is_filter and not all(map(all, kept)):
                yield _itemwise(goal, [source], BOOL, kept, library.filter_)


def _repeats(goal: Goal, sources: Sequence[_Source]) -> Iterator[Reduction | None]:
    """The output is a text's characters, each some number of times."""
    for source in sources if goal.output.type == STR else ():
        rows = list(zip(source.values, goal.output.values, strict=True))
        if all(isinstance(text, str) for text in source.values):
            counts = [[out.count(c) // text.count(c) for c in text] for text, out in rows]
            made = (
                "".join(map(operator.mul, *pair))
                for pair in zip(source.values, counts, strict=True)
            )
            if tuple(made) == goal.output.values and max(itertools.chain(*counts)) > 1:
                yield _itemwise(goal, [source], INT, counts, library.map_, library.repeat_text)


def _sums(goal: Goal, sources: Sequence[_Source]) -> Iterator[Reduction | None]:
    """The output is a sum over a source, and the examples fix some items' shares of it."""
    plain = [s for s in sources if s.item in (INT, FLOAT, STR) and s.expr.size <= 2]
    for group in _groups(plain) if goal.output.type in (INT, FLOAT) else ():
        rows = [
            list(zip(*lists, strict=True)) for lists in zip(*(s.values for s in group), strict=True)
        ]
        shares = _shares(rows, goal.output.values, goal.output.type == INT)
        if len(set(shares.values())) > 1:
            wanted = [list(map(shares.get, items)) for items in rows]
            yield _itemwise(goal, group, goal.output.type, wanted, library.sum_of)


def _joins(goal: Goal, sources: Sequence[_Source]) -> Iterator[Reduction | None]:
    """The output may be a text for each item, which the examples of one item then show."""
    for source in sources if goal.output.type == STR else ():
        rows = zip(source.values, goal.output.values, strict=True)
        wanted = [[output] * (len(items) == 1) for items, output in rows]
        if source.expr.size <= 2 and sum(map(len, wanted)) > 3:
            yield _itemwise(goal, [source], STR, wanted, library.map_)


def _shares(rows: Sequence[Any], totals: Sequence[float], is_whole: bool) -> dict[object, object]:
    # Where no total is negative, a total of nothing most likely has no shares that cancel.
    least = min(totals)
    nothings = [row for row, total in zip(rows, totals, strict=True) if total == 0 <= least]
    known = dict.fromkeys(itertools.chain(*nothings), 0.0)
    unknown = [item for item in dict.fromkeys(itertools.chain(*rows)) if item not in known]
    if not 0 < len(unknown) * len(rows) <= _MOST_UNKNOWNS * 200:
        return {}
    tallies = map(collections.Counter[object], rows)
    counts = np.array([[tally[item] for item in unknown] for tally in tallies], float)
    inverse = np.linalg.pinv(counts)
    shares = inverse @ np.array(totals, float)
    if not np.allclose(counts @ shares, np.array(totals, float), atol=1e-6):
        return {}
    is_fixed = np.einsum("ij,ji->i", inverse, counts) > 1 - 1e-6
    known |= itertools.compress(zip(unknown, shares.round(9).tolist(), strict=True), is_fixed)
    if is_whole and any(abs(share - round(share)) > 1e-4 for share in known.values()):
        return {}
    return {item: round(share) if is_whole else share for item, share in known.items()}


def _itemwise(
    goal: Goal,
    sources: Sequence[_Source],
    result: Type,
    wanted: Iterable[Iterable[object]],
    over: AnyPrimitive,
    applied: AnyPrimitive | None = None,
) -> Reduction | None:
    """The goal of `over`'s lambda, unless the same item would have to give two results.

    `wanted` has the result for each item of each example, or `None` where that is not known. The
    inputs that the sources read are left out, and their names go to the items. With `applied`,
    the lambda gives that primitive of the item and the result.
    """
    read = {name for source in sources for name in _reads(source.expr)}
    others = [column for column in goal.inputs if column.name not in read]
    examples: dict[str, tuple[object, ...]] = {}
    for row, results in enumerate(wanted):
        for at, value in enumerate(results):
            given = (*(s.values[row][at] for s in sources), *(c.values[row] for c in others))
            if value is not None and examples.setdefault(repr(given), (*given, value))[-1] != value:
                return None
    if len(examples) < 2:
        return None
    *columns, outputs = zip(
        *list(examples.values())[:: len(examples) // _MOST_ITEMS + 1], strict=True
    )
    names = [min(_reads(source.expr)) for source in sources]
    heads = [*(Column(n, s.item, ()) for n, s in zip(names, sources, strict=True)), *others]
    inputs = (attrs.evolve(head, values=c) for head, c in zip(heads, columns, strict=True))

    def rebuilt(body: Tree) -> Tree:
        if applied:
            body = joined(applied, Expr.of(Variable.of(names[0], sources[0].item)), body)
        function = Lambda.of(FunctionType((*(source.item for source in sources), body.node.type)))
        args = Expr.of(function, [_bound(body, names[::-1], 0)]), *(s.expr for s in sources)
        whole = joined(library.zip_with if sources[1:] else over, *args)
        if sources[1:] and over is library.sum_of:
            return joined(library.total, whole)
        return joined(library.joined, whole) if goal.output.type == STR else whole

    return Reduction(Goal(tuple(inputs), Column(goal.output.name, result, outputs)), rebuilt)


def _bound(expr: Tree, names: Sequence[str], inner: int) -> Tree:
    """A tree with some variables as the parameters of a lambda around it, the last first."""
    node = expr.node
    if isinstance(node, Variable) and node.name in names:
        return Expr.of(Variable.bound(inner + names.index(node.name), node.type))
    inner += len(node.binds) if isinstance(node, Lambda) else 0
    return Expr.of(node, [_bound(child, names, inner) for child in expr.children])
