"""Turning the final programs of a search into whole formulas, for `choosing` to validate."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from stgp.operators import pareto_front
from stgp.tables.language import POW, NodeTuple, Terms, constants_in, with_constants
from stgp.tables.search.families import LEVELS
from stgp.tables.search.links import PLAIN, RELATIVE
from stgp.tables.search.polishing import Polisher
from stgp.tables.search.programs import LinkedSum, SumOperators
from stgp.tables.search.terms import TermFitter, formula_size
from stgp.trees.expr import subtree_end

_NODE_PENALTY = 3.0
"""A rough penalty for a node, in units of deviance, by which a link's programs are ranked."""
_BEST_PER_LINK = 3


def promising_programs(
    operators: SumOperators, errors: Mapping[LinkedSum, float], rows: float
) -> list[LinkedSum]:
    """The linear models, the front of the plain target, and the best few of each link."""
    chosen = [LinkedSum(0, terms) for terms in operators.linear_models]
    for link, fitter in enumerate(operators.fitters):
        on_link = [program for program in errors if program.link == link]
        sizes_and_errors = [(formula_size(p.terms), math.log(errors[p])) for p in on_link]
        points = np.array(sizes_and_errors).reshape(-1, 2)
        if fitter.link is PLAIN or fitter.link is RELATIVE:
            chosen += [on_link[index] for index in pareto_front(points)]
        # A link's errors only approximate the true ones, so they are also given less weight.
        for weight in rows, rows / 10:
            ranked = [
                on_link[at] for at in np.argsort(points @ [_NODE_PENALTY, weight], kind="stable")
            ]
            unfitted = (p for p in ranked if fitter.family_of(p.terms) < len(LEVELS))
            chosen += [*ranked[:_BEST_PER_LINK], *itertools.islice(unfitted, _BEST_PER_LINK)]
        if fitter.free_terms:
            chosen.append(LinkedSum(link, ()))
    return list(dict.fromkeys(chosen))


def whole_formulas(terms: Terms, fitter: TermFitter, polisher: Polisher) -> Iterator[NodeTuple]:
    """A program as one or more formulas for the target, fitted under a polisher's loss."""
    (fit,), constraints = fitter.fit([terms]), polisher.constraints
    if fit.error == math.inf:
        return
    forms = [fitter.formula(fit, tolerance=0.0)]
    if fitter.free_terms:
        forms.append(fitter.formula(fit, tolerance=0.25))
    if constraints.has_pure_constants or fitter.link.power not in (0, 1):
        forms.append(fitter.formula(fit, tolerance=0.0, has_intercept=False))
    for nodes in forms:
        short = polisher.algebra.shortened(nodes)
        if constraints.admits(short):
            yield polisher.fitted(short, 15 if fit.error < 0.01 else 3)
        elif constraints.admits(nodes):
            yield polisher.fitted(nodes)


def starting_formulas(given: Sequence[NodeTuple], polisher: Polisher) -> Iterator[NodeTuple]:
    """The user's formulas as they are, and with all constants fitted but for integer exponents."""
    for nodes in given:
        yield nodes
        exponents = {subtree_end(nodes, at + 1) for at, node in enumerate(nodes) if node is POW}
        # A constant is fitted only if it has no simple value, so each is moved a little.
        moved = {
            at: value * (1 + 1e-9) + 1e-12
            for at, value in constants_in(nodes).items()
            if at not in exponents or value == 1 or value % 1
        }
        yield polisher.fitted(with_constants(nodes, moved))
