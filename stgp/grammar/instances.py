"""Instantiates a generic primitive over the types of a set, and its unit rule over the units."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from stgp.errors import StgpError
from stgp.grammar.units import closed_choices
from stgp.trees.nodes import Call
from stgp.trees.primitive import AnyPrimitive
from stgp.types.inference import admits
from stgp.types.quantities import UnitRule, may_be_float, units_in
from stgp.types.terms import FLOAT, Type, TypeVariable, quantity
from stgp.types.units import DIMENSIONLESS

MAX_INSTANCES = 50_000
"""The most ways in which one generic primitive may be instantiated."""


def instances(
    primitive: AnyPrimitive, named: Sequence[Type], derived: Sequence[Type] = ()
) -> Iterator[Call]:
    """Every call of a primitive: each choice of type for each type variable, and of units.

    `named` are the types that the set names, and `derived` the quantities that it derives from
    those.
    """
    variables = primitive.signature.type_variables
    plain = [_options(variable, named, derived) for variable in variables]
    factor_lists = _factor_lists(plain)
    if primitive.unit_rule and (units := _unit_options(primitive.unit_rule, named, derived)):
        floats = (
            _Options([(FLOAT,)], []) if may_be_float(variable) else options
            for variable, options in zip(variables, plain, strict=True)
        )
        factor_lists += _factor_lists([*floats, units])
    if (count := sum(math.prod(map(len, choices)) for choices in factor_lists)) > MAX_INSTANCES:
        raise StgpError(
            f"{primitive.name} can be instantiated in {count:,} ways, and the limit is "
            f"{MAX_INSTANCES:,}. Give its type variables bounds or constraints."
        )
    chosen = (parts for choices in factor_lists for parts in itertools.product(*choices))
    return (Call.of(primitive, tuple(itertools.chain(*parts))) for parts in chosen)


_Choices: TypeAlias = list[tuple[Type, ...]]
"""Alternatives for part of a call's `type_args`: one type variable, or all of a unit rule's."""


class _Options(NamedTuple):
    """The choices for a type variable or a unit rule: without a derived unit, and with one."""

    named: _Choices
    derived: _Choices


def _options(variable: TypeVariable, named: Sequence[Type], derived: Sequence[Type]) -> _Options:
    plain = dict.fromkeys([*variable.constraints, *named])
    return _Options(
        [(type_,) for type_ in plain if admits(variable, type_)],
        [(type_,) for type_ in derived if type_ not in plain and admits(variable, type_)],
    )


def _unit_options(
    rule: UnitRule, named: Sequence[Type], derived: Sequence[Type]
) -> _Options | None:
    """The choices of units for a rule whose result has one of the set's units.

    The choice of pure numbers throughout is left out, since that is the call without units.
    """
    named_units = dict.fromkeys([DIMENSIONLESS, *units_in(*named)])
    units = list(named_units | dict.fromkeys(units_in(*derived)))
    types, options = list(map(quantity, units)), _Options([], [])
    for indexes in filter(any, closed_choices(rule, units)):
        choices = options.named if max(indexes) < len(named_units) else options.derived
        choices.append(tuple(types[at] for at in indexes))
    return options if len(units) > 1 else None


def _factor_lists(options: Sequence[_Options]) -> list[list[_Choices]]:
    """Lists of choices. The Cartesian product of each list gives some of the instances.

    To keep the instances few, at most one variable has a derived unit at a time. If three or more
    variables could have one, none does.
    """
    named = [option.named for option in options]
    with_derived = [at for at, option in enumerate(options) if option.derived]
    return [
        named,
        *(
            [*named[:at], options[at].derived, *named[at + 1 :]]
            for at in with_derived
            if len(with_derived) < 3
        ),
    ]
