"""The signature of each kind of operator. A plain function can be any of them."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from stgp.aliases import Rng
from stgp.errors import StgpError, brief
from stgp.signatures import why_not_callable
from stgp.trees.expr import Tree
from stgp.variation.space import Space

Generator: TypeAlias = Callable[[Space, Rng], Tree]
"""Makes a new tree that lies in a space."""

Mutation: TypeAlias = Callable[[Tree, Space, Rng], Tree]
"""Gives a changed program, or the same one if it has nothing to change."""

Crossover: TypeAlias = Callable[[Tree, Tree, Space, Rng], Sequence[Tree]]
"""Gives one or more children of two programs."""

Points: TypeAlias = Callable[[Tree, Callable[[int], bool] | None, Rng], int | None]
"""Chooses a position of a tree, among those that pass a test if there is one."""

OperatorKind: TypeAlias = Literal[
    "generator",
    "mutation",
    "crossover",
    "choice of points",
    "selection",
    "breeding scheme",
    "local search",
    "test",
]
_PARAMETERS: dict[OperatorKind, tuple[str, ...]] = {
    "generator": ("space", "rng"),
    "mutation": ("expr", "space", "rng"),
    "crossover": ("mother", "father", "space", "rng"),
    "choice of points": ("expr", "fits", "rng"),
    "selection": ("population", "count", "rng"),
    "breeding scheme": ("select", "count", "variation", "space", "rng"),
    "local search": ("children", "parents", "rng"),
    "test": ("generation",),
}


def require_kind(place: str, operator: object, kind: OperatorKind) -> None:
    """Refuse what cannot serve as an operator of a kind. `place` says where it was given."""
    if isinstance(operator, type):
        raise StgpError(f"{place} is the class {operator.__name__}; write {operator.__name__}().")
    wanted = f"{place} must be a {kind}, a callable ({', '.join(_PARAMETERS[kind])})"
    if not callable(operator):
        raise StgpError(f"{wanted}, but it is {brief(operator)}. See stgp.operators.")
    name = getattr(operator, "__name__", type(operator).__name__)
    if (actual := getattr(type(operator), "operator_kind", kind)) != kind:
        raise StgpError(f"{wanted}, but {name} is a {actual}.")
    if reason := why_not_callable(operator, *_PARAMETERS[kind]):
        raise StgpError(f"{wanted}, but {name} cannot be called so: {reason}.")
