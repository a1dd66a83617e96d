"""Units within types, and the rules by which a primitive carries them to its result."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, TypeVar

import attrs

from stgp.errors import StgpError, brief
from stgp.types.inference import infer
from stgp.types.terms import (
    FLOAT,
    OBJECT,
    Distinct,
    Quantity,
    Refined,
    Type,
    TypeVariable,
    map_args,
    quantity,
    walk,
)
from stgp.types.units import DIMENSIONLESS, Unit, product, read_powers

MAX_UNIT_VARIABLES = 3

_ANY_UNIT: Any = TypeVar("_ANY_UNIT")  # type: ignore[misc]
_UNKNOWN = TypeVariable(_ANY_UNIT, OBJECT, ())
"""A type variable that stands for a parameter's floats, so that `infer` finds their unit."""


def unit_of(type_: Type) -> Unit | None:
    """The unit of a type of floats, which is `DIMENSIONLESS` for `float`. Other types have none."""
    if isinstance(type_, Distinct):
        return unit_of(type_.base)
    if isinstance(type_, Refined):
        return unit_of(type_.args[0])
    return type_.unit if isinstance(type_, Quantity) else DIMENSIONLESS if type_ == FLOAT else None


def units_in(*types: Type) -> Iterator[Unit]:
    """The units of some types, and of the types inside them."""
    found = (unit_of(part) for type_ in types for part in walk(type_))
    return (unit for unit in found if unit is not None)


@functools.lru_cache(maxsize=1 << 14)
def without_units(type_: Type) -> Type:
    """The type that values have at run time, where every quantity is a `float`."""

    if isinstance(type_, Distinct):
        return Distinct(type_.source, without_units(type_.base))
    return FLOAT if isinstance(type_, Quantity) else map_args(without_units, type_)


@functools.lru_cache(maxsize=1 << 14)
def with_unit(declared: Type, given: Type) -> Type:
    """A primitive's `declared` type, with `given` in place of each part that may be a `float`."""
    return given if may_be_float(declared) else map_args(lambda t: with_unit(t, given), declared)


def may_be_float(type_: Type) -> bool:
    """Whether a type is `float`, or a type variable with that among its constraints."""
    return type_ == FLOAT or (isinstance(type_, TypeVariable) and FLOAT in type_.constraints)


@attrs.frozen(cache_hash=True)
class UnitRule:
    """What `units="u, v -> u/v"` says. Its variables are numbered in order of appearance.

    Attributes:
        params: The variable of each parameter, or `None` for one that stays as it is declared.
        exponents: The exponent of each variable in the unit of the result.
    """

    params: tuple[int | None, ...]
    exponents: tuple[Fraction, ...]

    def applied(self, declared: Sequence[Type], chosen: Sequence[Type]) -> list[Type]:
        """The types of the parameters and then the result, given a type for each variable."""
        units = (unit_of(type_) or DIMENSIONLESS for type_ in chosen)
        result = quantity(product(tuple(zip(units, self.exponents, strict=True))))
        given = [*(FLOAT if at is None else chosen[at] for at in self.params), result]
        return list(map(with_unit, declared, given))

    def solved(self, params: Sequence[Type], args: Sequence[Type]) -> tuple[Type, ...]:
        """The type of each variable, from the first argument that has it."""
        chosen: dict[int, Type] = {}
        for variable, param, arg in zip(self.params, params, args, strict=True):
            if variable is not None and variable not in chosen:
                found = infer([with_unit(param, _UNKNOWN)], [arg]).get(_UNKNOWN, FLOAT)
                chosen[variable] = quantity(unit_of(found) or DIMENSIONLESS)
        return tuple(chosen.values())


def read_rule(text: object, declared: Sequence[Type], owner: str) -> UnitRule:
    """Parse the `units=` of the primitive called `owner`, and check it against its types.

    `declared` has the types of the primitive's parameters, and then that of its result.
    """

    def refusal(problem: str) -> StgpError:
        return StgpError(f"`units=` of {owner} is {brief(text)}, but {problem}.")

    left, _, right = text.partition("->") if isinstance(text, str) else ("", "", "")
    names, powers = [name.strip() for name in left.split(",")], read_powers(right)
    if powers is None or not all(name == "1" or name.isidentifier() for name in names):
        raise refusal('it must be like "u, v -> u/v^2", with a name or 1 for each parameter')
    if len(names) != len(declared) - 1:
        raise refusal(f"it needs a name or 1 for each of {len(declared) - 1} parameters")
    variables = list(dict.fromkeys(name for name in names if name != "1"))
    if not 1 <= len(variables) <= MAX_UNIT_VARIABLES:
        raise refusal(f"it must have from 1 to {MAX_UNIT_VARIABLES} distinct names")
    if unknown := [name for name, _ in powers if name not in variables]:
        raise refusal(f"no parameter has the unit {unknown[0]}")
    have_units = [*(name != "1" for name in names), bool(powers)]
    for type_, has_unit in zip(declared, have_units, strict=True):
        if has_unit and not any(map(may_be_float, walk(type_))):
            raise refusal(f"{type_} has no plain float to give a unit to")
    return UnitRule(
        tuple(None if name == "1" else variables.index(name) for name in names),
        tuple(sum((n for name, n in powers if name == v), Fraction()) for v in variables),
    )
