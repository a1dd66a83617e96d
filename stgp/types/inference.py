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

_Evidence = defaultdict[tuple[TypeVariable, int], list[Type]]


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
    # A bound lets a function make values, such as `a - b` or `items[1:]`, that break a promise.
    if variable.bound != OBJECT and has_promise(type_) and not has_promise(variable.bound):
        return False
    return is_subtype(type_, variable.bound)


def infer(params: Sequence[Type], args: Sequence[Type]) -> dict[TypeVariable, Type]:
    """The narrowest choice for each type variable that the arguments say anything about.

    This only proposes: the caller checks the arguments against the parameters that result.
    """
    evidence: _Evidence = defaultdict(list)
    for param, arg in zip(params, args, strict=True):
        _gather(param, arg, Variance.COVARIANT, evidence)
    solved = {}
    for variable in type_variables(*params):
        exact, lower, upper = (evidence[variable, variance] for variance in (0, 1, -1))
        if exact or lower or upper:
            # If they do not all fit, the first that does decides, so that a refusal blames another.
            wanted = [exact[0] if exact else _join(lower) if lower else upper[0], *exact, *lower]
            choices = (choice for type_ in wanted for choice in _admitted(variable, type_))
            solved[variable] = next(choices, (*variable.constraints, variable.bound)[0])
    return solved


def _admitted(variable: TypeVariable, type_: Type) -> list[Type]:
    """What a variable may stand for so as to take a type, narrowest first."""
    plain = unrefined(type_)
    wider = [option for option in variable.constraints if is_subtype(plain, option)]
    return [choice for choice in (type_, plain, *wider) if admits(variable, choice)]


def _join(types: Sequence[Type]) -> Type:
    widest = (a for a in types if all(is_subtype(b, a) for b in types))
    return next(widest, None) or union(types)


def _gather(param: Type, arg: Type, variance: int, evidence: _Evidence) -> None:
    if isinstance(param, TypeVariable):
        evidence[param, variance].append(arg)
    elif isinstance(param, UnionType):
        # `T | None` given `int | None`: the variable takes what the plain members leave.
        plain = [member for member in param.args if not type_variables(member)]
        left = [a for a in members(arg) if not any(is_subtype(a, p) for p in plain)]
        for member in param.args if left else ():
            _gather(member, union(left), variance, evidence)
    else:
        for member in members(arg):
            for theirs, mine, inner in matched_arguments(member, param) or ():
                _gather(mine, theirs, variance * inner, evidence)
