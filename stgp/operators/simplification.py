"""Making a program smaller without making it worse."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import RankKey, is_same_score
from stgp.evaluation.scorer import full_scores
from stgp.evaluation.step_counts import with_enough_steps
from stgp.grammar.grammar import Grammar
from stgp.interpreters.convention import Convention
from stgp.interpreters.program import Program
from stgp.interpreters.reference import reference
from stgp.interpreters.runners import InterpreterName
from stgp.interpreters.semantics import is_fault_or_halt, quiet_float_errors
from stgp.operators.branches import without_unused
from stgp.representation import OneForEach, Representation
from stgp.trees.depths import end_of
from stgp.trees.expr import Expr, Tree
from stgp.trees.literals import literal
from stgp.trees.nodes import Call, Constant, Node
from stgp.variation.space import graft

R = TypeVar("R")

_BATCH = 64
_MAX_TRIALS = 20_000
_MAX_ROUNDS = 100
"""How often simplifying may begin again because its result had counterexamples."""


def simplify(
    problem: Problem[..., R],
    program: Expr[R] | str | OneForEach,
    *,
    interpreter: InterpreterName = "auto",
) -> Expr[R]:
    """A program with as much cut from it as can be, one subtree at a time, at no cost in score.

    If the program meets the problem's target, so does the result. If the problem's
    `counterexamples` finds none for the program, it finds none for the result.

    Args:
        problem: What the score is by.
        program: A tree, its text, or a tuple with either for each set.
        interpreter: What runs the smaller programs that it tries.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.sub, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(2, 4), (3, 9)])
        >>> print(stgp.simplify(problem, "add(mul(n, n), sub(n, n))"))
        mul(n, n)
    """
    primitives, measure = problem.primitives, problem.measure
    expr = problem.program(program)
    evaluator = measure.evaluator(interpreter, threads=None)
    first, second = (next(evaluator.scores([expr], Conditions())) for _ in range(2))
    is_noisy = measure.is_random or not is_same_score(first, second)
    if first.halted:
        measure = with_enough_steps(measure, expr, Conditions())

    def counterexamples(tree: Tree) -> list[object]:
        return problem.counterexamples_of(tree, measure.evaluator(interpreter, threads=None))

    if original_failures := counterexamples(expr):
        measure = measure.extended(original_failures)
    for _ in range(_MAX_ROUNDS):
        keys = functools.partial(
            _keys, problem, measure.evaluator(interpreter, threads=None), is_noisy
        )
        smaller = reduced(expr, primitives, keys)
        if original_failures or smaller == expr or not (found := counterexamples(smaller)):
            return cast(Expr[R], smaller)
        measure = measure.extended(found)
    return expr


def _keys(
    problem: Problem[..., Any], evaluator: Evaluator, is_noisy: bool, exprs: Sequence[Tree]
) -> list[RankKey]:
    """Rank keys under which meeting the target comes before all else."""
    scores = full_scores(evaluator, exprs, (0,), is_noisy)
    return [(not problem.is_met(s), *problem.key(s, e)) for s, e in zip(scores, exprs, strict=True)]


def reduced(
    expr: Tree,
    primitives: Representation[Any],
    keys: Callable[[Sequence[Tree]], list[RankKey]],
) -> Tree:
    """Take any smaller program that ranks better, largest cuts first, until there is none.

    It is the search within `stgp.simplify`, for a ranking of your own.

    Args:
        expr: The program to start from.
        primitives: Its set.
        keys: Gives a tuple for each of some programs, in which lower is better.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> def keys(exprs):
        ...     return [("mul" not in str(expr), expr.size) for expr in exprs]
        >>> expr = primitives.parse("add(x, mul(x, add(x, x)))")
        >>> print(operators.reduced(expr, primitives, keys))
        mul(x, x)
    """
    (best,), tried = keys([expr]), {expr}
    while len(tried) < _MAX_TRIALS:
        candidates = sorted(
            dict.fromkeys(e for e in _individual_reductions(expr, primitives) if e not in tried),
            key=lambda e: e.size,
        )
        for first in range(0, len(candidates), _BATCH):
            batch = candidates[first : first + _BATCH]
            tried.update(batch)
            key, index = min(zip(keys(batch), range(len(batch)), strict=True))
            if key < best:
                best, expr = key, batch[index]
                break
        else:
            break
    return expr


def _individual_reductions(expr: Tree, primitives: Representation[Any]) -> Iterator[Tree]:
    """Each individual that differs by one reduction of one of its trees."""
    trees = primitives.species.trees(expr)
    for at, each in enumerate(primitives.sets):
        for tree in _reductions(trees[at], each.grammar, each.convention):
            yield primitives.species.individual([*trees[:at], tree, *trees[at + 1 :]])


def _reductions(expr: Tree, grammar: Grammar, convention: Convention) -> Iterator[Tree]:
    """Each well-typed tree with one function dropped, or one subtree hoisted or made a leaf."""
    yield without_unused(expr)
    for start, node in enumerate(expr.nodes):
        if not node.params:
            continue
        slot, end = grammar.slot_at(expr, start), end_of(expr.depths, start)
        # Only near descendants are hoisted, which keeps the candidates few. Repeats go deeper.
        for first in range(start + 1, end):
            last = end_of(expr.depths, first)
            if expr.depths[first] <= expr.depths[start] + 4 and slot.fits_subtree(
                expr, first, last
            ):
                yield graft(expr, start, end, expr, first, last)
        leaves = [symbol for symbol in slot.leaves.symbols if isinstance(symbol, Node)]
        for leaf in (*leaves, *_folded_constants(expr.subtree(start), grammar, convention)):
            if slot.accepts(leaf):
                yield graft(expr, start, end, Expr((leaf,), b"\0"), 0, 1)


def _folded_constants(expr: Tree, grammar: Grammar, convention: Convention) -> list[Constant]:
    """The value of a subtree that reads no variable, if the set allows that as a constant."""
    for node in expr.nodes:
        signature = node.primitive.signature if isinstance(node, Call) else None
        if not isinstance(node, Constant) and (
            not signature or signature.state or signature.takes_rng
        ):
            return []
    try:
        with quiet_float_errors():
            value: Any = Program[..., object](expr, convention, reference, None).run(())
    except Exception as error:
        if is_fault_or_halt(error, expr):
            return []
        raise
    found = [Constant.of(value, expr.node.type)] if literal(value) else []
    return list(filter(grammar.has_constant, found))
