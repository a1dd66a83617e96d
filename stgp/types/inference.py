"""Solving a generic signature's type variables from the types of its arguments."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from stgp.types.promises import has_promise, unrefined
from stgp.types.subtyping import Variance, is_subtype, matched_arguments
from stgp.types.terms import (
    OBJECT,
    Distinct,
    Type,
    TypeVariable,
    UnionType,
    members,
    type_variables,
    union,
)

_Bounds = defaultdict[tuple[TypeVariable, int], list[Type]]
"""The types that the arguments give for each type variable, by the variance of their position."""


def admits(variable: TypeVariable, type_: Type) -> bool:
    """Whether a type variable may stand for a type."""
    if variable.constraints:
        # A signature's own constrained variable is, in each call, exactly one of its constraints.
        if (
            isinstance(type_, Distinct)
            and isinstance(type_.source, TypeVar)
            and type_.source.__constraints__
        ):
            return set(members(type_.base)) <= set(variable.constraints)
        return type_ in variable.constraints
    # With a bound, the function can compute new values, such as `a - b` or `items[1:]`, and those
    # may be zero or empty. So the variable cannot stand for a type that promises otherwise.
    if variable.bound != OBJECT and has_promise(type_) and not has_promise(variable.bound):
        return False
    return is_subtype(type_, variable.bound)


def infer(params: Sequence[Type], args: Sequence[Type]) -> dict[TypeVariable, Type]:
    """The narrowest choice for each type variable that the arguments say anything about.

    This only proposes: the caller checks the arguments against the parameters that result.
    """
    bounds: _Bounds = defaultdict(list)
    for param, arg in zip(params, args, strict=True):
        _collect_bounds(param, arg, Variance.COVARIANT, bounds)
    solved = {}
    for variable in type_variables(*params):
        exact = bounds[variable, Variance.INVARIANT]
        lower = bounds[variable, Variance.COVARIANT]
        upper = bounds[variable, Variance.CONTRAVARIANT]
        if exact or lower or upper:
            best = exact[0] if exact else _join(lower) if lower else upper[0]
            # If the variable cannot be `best`, the first argument that it admits decides. The
            # error message then blames a later argument, which is the one that differs.
            wanted = [best, *exact, *lower]
            choices = (choice for type_ in wanted for choice in _choices_for(variable, type_))
            solved[variable] = next(choices, (*variable.constraints, variable.bound)[0])
    return solved


def _choices_for(variable: TypeVariable, type_: Type) -> list[Type]:
    """The types that a variable may stand for in order to accept `type_`, narrowest first."""
    plain = unrefined(type_)
    wider = [option for option in variable.constraints if is_subtype(plain, option)]
    return [choice for choice in (type_, plain, *wider) if admits(variable, choice)]


def _join(types: Sequence[Type]) -> Type:
    """The narrowest common supertype: one of the types if it covers the rest, or their union."""
    widest = (a for a in types if all(is_subtype(b, a) for b in types))
    return next(widest, None) or union(types)


def _collect_bounds(param: Type, arg: Type, variance: int, bounds: _Bounds) -> None:
    """Record what an argument's type implies for each type variable in its parameter's type."""
    if isinstance(param, TypeVariable):
        bounds[param, variance].append(arg)
    elif isinstance(param, UnionType):
        # `T | None` given `int | None`: the variable takes what the plain members leave.
        plain = [member for member in param.args if not type_variables(member)]
        left = [a for a in members(arg) if not any(is_subtype(a, p) for p in plain)]
        for member in param.args if left else ():
            _collect_bounds(member, union(left), variance, bounds)
    else:
        for member in members(arg):
            for in_arg, in_param, inner in matched_arguments(member, param) or ():
                _collect_bounds(in_param, in_arg, variance * inner, bounds)
