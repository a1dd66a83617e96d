"""From the programs of a search to the whole formulas that the choice is among."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from stgp.operators import pareto_front
from stgp.tables.language import POW, Nodes, Terms, constants_in, with_constants
from stgp.tables.search.families import LEVELS
from stgp.tables.search.links import PLAIN, RELATIVE
from stgp.tables.search.polishing import Polisher
from stgp.tables.search.programs import Program, Programs
from stgp.tables.search.terms import TermFitter, printed_size
from stgp.trees.expr import end_among

_NODE_PRICE = 3.0
"""A rough one, in units of deviance, by which a link's likeliest programs are picked."""
_LIKELIEST = 3


def notable(programs: Programs, errors: Mapping[Program, float], rows: float) -> list[Program]:
    """The linear models, the front of the plain target, and the likeliest programs of each link."""
    chosen = [Program(0, terms) for terms in programs.linear_models]
    for link, fitter in enumerate(programs.fitters):
        own = [program for program in errors if program.link == link]
        points = np.array([(printed_size(p.terms), math.log(errors[p])) for p in own]).reshape(
            -1, 2
        )
        if fitter.link is PLAIN or fitter.link is RELATIVE:
            chosen += [own[index] for index in pareto_front(points)]
        # A link's errors are only near the true ones, so it is also judged as if on fewer rows.
        for weight in rows, rows / 10:
            ranked = [own[at] for at in np.argsort(points @ [_NODE_PRICE, weight], kind="stable")]
            unfitted = (p for p in ranked if fitter.family_of(p.terms) < len(LEVELS))
            chosen += [*ranked[:_LIKELIEST], *itertools.islice(unfitted, _LIKELIEST)]
        if fitter.free_terms:
            chosen.append(Program(link, ()))
    return list(dict.fromkeys(chosen))


def whole_formulas(terms: Terms, fitter: TermFitter, polisher: Polisher) -> Iterator[Nodes]:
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
        tidy = polisher.algebra.shortened(nodes)
        if constraints.admits(tidy):
            yield polisher.fitted(tidy, 15 if fit.error < 0.01 else 3)
        elif constraints.admits(nodes):
            yield polisher.fitted(nodes)


def starting_formulas(given: Sequence[Nodes], polisher: Polisher) -> Iterator[Nodes]:
    """The user's formulas as they are, and with all constants fitted but for integer exponents."""
    for nodes in given:
        yield nodes
        exponents = {end_among(nodes, at + 1) for at, node in enumerate(nodes) if node is POW}
        # A constant is fitted only if it has no simple value, so each is moved a little.
        moved = {
            at: value * (1 + 1e-9) + 1e-12
            for at, value in constants_in(nodes).items()
            if at not in exponents or value == 1 or value % 1
        }
        yield polisher.fitted(with_constants(nodes, moved))
