"""The variables `x0`, `x1`, ... of a formula, each of which stands for a feature."""

from __future__ import annotations

from collections.abc import Sequence

from stgp.primitive_set import PrimitiveSet
from stgp.tables import language
from stgp.tables.features import Feature, variable_name
from stgp.trees.nodes import Variable
from stgp.trees.primitive import AnyPrimitive


def set_for(
    features: Sequence[Feature], functions: Sequence[AnyPrimitive]
) -> PrimitiveSet[..., float]:
    """The primitive set of the formulas over some features."""
    kinds = {
        variable_name(n): float if f.kind == "number" else bool for n, f in enumerate(features)
    }
    return language.primitive_set(kinds, functions)


def features_used(exprs: Sequence[language.Tree], features: Sequence[Feature]) -> list[int]:
    """The indexes of the features whose variables appear in some formulas."""
    names = {node.name for expr in exprs for node in expr.nodes if isinstance(node, Variable)}
    return [index for index in range(len(features)) if variable_name(index) in names]
