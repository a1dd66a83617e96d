"""Links: transforms of the target, to which sums are fitted as well as to the target itself.

A law that is not a sum often has a logarithm, an inverse or a square that is.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from stgp.aliases import Floats
from stgp.tables import language
from stgp.tables.language import ADD, EXP, LOG, MUL, POW, SQUARE, NodeTuple, Terms, number
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.losses import Loss, Relative, Squared, root_mean_square, spans_decades
from stgp.trees.decorator import primitive
from stgp.trees.nodes import Call
from stgp.trees.primitive import AnyPrimitive

# A program on a link has one of these primitives at its root, above the sum that is fitted. The
# root identifies the link, so each must differ from every function that a term can call.
exp_of = primitive(language.exp, name="exp_of")
root_of = primitive(language.sqrt, name="root_of")
asin_of = primitive(language.asin, name="asin_of")
acos_of = primitive(language.acos, name="acos_of")
atan_of = primitive(language.atan, name="atan_of")


@primitive
def by_relative_error(total: float) -> float:
    return total


@primitive(raises=ZeroDivisionError)
def inverse_of(total: float) -> float:
    return 1 / total


@primitive(raises=(ValueError, ZeroDivisionError))
def inverse_root_of(total: float) -> float:
    return 1 / math.sqrt(total)


@attrs.frozen
class Link:
    """A transform of the target.

    Attributes:
        root: The primitive at the root of the link's programs; `None` for the plain target.
        power: The power that the target is raised to. It is 0 for the logarithm, sine, cosine and
            tangent.
        function: The function that a formula needs in order to undo the transform, if the user may
            have ruled it out.
    """

    root: AnyPrimitive | None
    power: int
    function: Call | None = None

    def transformed(self, target: Floats) -> tuple[Floats, Floats]:
        """The transformed target; and the target's slope against it, up to a common factor."""
        sizes = abs(target) / root_mean_square(target)
        if self.function is language.ASIN:
            return np.sin(target), 1 / np.hypot(np.cos(target), 0.1)
        if self.function is language.ACOS:
            return np.cos(target), 1 / np.hypot(np.sin(target), 0.1)
        if self.function is language.ATAN:
            return np.tan(target), np.cos(target) ** 2
        if self.power == 1:
            return target, np.ones(len(target))
        if self.power == 2:
            return target**2, 1 / np.hypot(sizes, 0 if spans_decades(target) else 0.1)
        safe = np.where(sizes > 1e-30, target, root_mean_square(target))
        values = safe ** float(self.power) if self.power else np.log(abs(safe))
        return values, sizes ** (1 - self.power)

    def least_squares_problem(self, loss: Squared) -> tuple[Floats, Floats]:
        """The transformed target, and the factor that each row's residual is multiplied by.

        On every link but the plain one, errors are partly relative, so that a few large rows do not
        dominate.
        """
        values, slopes = self.transformed(loss.target)
        if self.root is None or isinstance(loss, Relative):
            return values, slopes * loss.factors
        least = 0.0 if spans_decades(loss.target) else 0.3
        return values, slopes * np.sqrt(loss.weights) / (abs(loss.target) / loss.scale + least)

    def formula(
        self, total: NodeTuple, sign: float, algebra: Algebra, tolerance: float
    ) -> NodeTuple:
        """A formula for the target, which undoes the transform of a fitted sum.

        Args:
            total: The sum, with its coefficients.
            sign: The sign of the target, which a logarithm or a square loses.
            algebra: Splits the sum into its terms.
            tolerance: A fitted exponent within this distance of a multiple of 0.5 is rounded to it.
        """
        if self.power == 1:
            return total
        if self.power:
            factor = number(sign if self.power % 2 == 0 else 1)
            return MUL, factor, POW, *total, number(1 / self.power)
        if self.function is not None:
            return self.function, *total
        # On the logarithmic link, each term `c*log(x)` becomes a factor `x**c`.
        factors: list[NodeTuple] = []
        others = []
        for exponent, powers in algebra.summands(total):
            part = algebra.build_product(1.0, powers)
            if part[0] is not LOG:
                others.append((exponent, powers))
                continue
            base, exponent = (part[2:], 2 * exponent) if part[1] is SQUARE else (part[1:], exponent)
            if part[1] is SQUARE and not algebra.is_nonnegative(base):
                exponent = round(exponent)
            elif abs(exponent - round(2 * exponent) / 2) <= tolerance:
                exponent = round(2 * exponent) / 2
            factors.append((POW, *base, number(exponent)))
        rest = MUL, number(sign), EXP, *algebra.build_sum(others)
        return sum([*factors, rest], (MUL,) * len(factors))


PLAIN = Link(None, 1)
RELATIVE = Link(by_relative_error, 1)
LOGARITHM = Link(exp_of, 0)
INVERSE = Link(inverse_of, -1)
SQUARES = Link(root_of, 2, language.SQRT), Link(inverse_root_of, -2, language.SQRT)
SINE, TANGENT = Link(asin_of, 0, language.ASIN), Link(atan_of, 0, language.ATAN)
COSINE = Link(acos_of, 0, language.ACOS)


def links_for(loss: Loss, constraints: Constraints, has_logarithm: bool) -> list[Link]:
    """The links that suit a target, starting with the plain one.

    `has_logarithm` is false if a function of the user's has taken the name `log`.
    """
    target, links = loss.target, [PLAIN]
    if not isinstance(loss, Squared) or not 1e-60 < loss.scale < 1e60:
        return links
    if spans_decades(target) or loss.scale > 2 * np.median(abs(target)):
        links += [] if isinstance(loss, Relative) else [RELATIVE]
    links += [LOGARITHM, INVERSE] if has_logarithm else [INVERSE]
    if abs(target.sum()) > 0.97 * abs(target).sum():  # It has one sign, but for noise.
        links += SQUARES
    low, high = np.quantile(target, [0.01, 0.99])
    if high - low > 0.5:  # Over a narrower range these are nearly straight.
        links += [SINE, TANGENT] if max(-low, high) < math.pi / 2 else []
        links += [COSINE] if 0 < low < high < math.pi else []
    return [link for link in links if link.function is None or constraints.allows(link.function)]


def logarithm_of(factor: NodeTuple, algebra: Algebra) -> NodeTuple:
    """The term for a factor on the logarithmic link. It is defined whatever the factor's sign."""
    low, high = algebra.bounds(factor) or (-1.0, 1.0)
    if low >= 0:
        return LOG, *factor
    return (LOG, MUL, number(-1), *factor) if high <= 0 else (LOG, SQUARE, *factor)


def weighted_sum(terms: Terms, coefficients: Sequence[float], intercept: float) -> NodeTuple:
    """The tree of some terms times their coefficients, plus an intercept.

    A coefficient of exactly 1 is nudged. Simplification would drop it, although it may carry a
    unit.
    """
    multiples = (c * (1 + 2**-52) if abs(c) == 1 else c for c in coefficients)
    products = [(MUL, number(c), *term) for c, term in zip(multiples, terms, strict=True)]
    return (*sum(products, (ADD,) * len(products)), number(intercept))
