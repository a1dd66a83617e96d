"""Physical units as products of powers. Pint is imported only to read one from text."""

from __future__ import annotations

import collections
import functools
import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, TypeAlias

import attrs

from stgp.errors import StgpError, brief
from stgp.extras import require_extra

_FACTOR = re.compile(r"([*/])([^\s*/^()]+)(?:\^(?:(-?\d{1,3})|\((-?\d{1,3}/[1-9]\d?)\)))?")
"""One factor of a unit's text: `*` or `/`, a name, and perhaps `^2` or `^(1/2)`."""
_LARGEST_DENOMINATOR = 12
_LARGEST_EXPONENT = 100


@attrs.frozen(cache_hash=True)
class BaseUnit:
    """A factor of a unit: an SI base unit, or one such as km, which is `scale` times `si`."""

    symbol: str
    scale: float = attrs.field(default=1.0, eq=False)
    si: Unit | None = attrs.field(default=None, eq=False)


Powers: TypeAlias = Iterable[tuple[BaseUnit, Fraction]]


@attrs.frozen(init=False, repr=False)
class Unit:
    """A physical unit. `Annotated[float, Unit("m/s")]` is a type of its own, and no `float`.

    Units that are equal in SI, such as "N" and "kg*m/s^2", give the same type. Those that cancel,
    such as "m/m", and "rad", give a plain `float`.

    Args:
        text: The unit, as Pint reads it. That needs the `units` extra.

    Raises:
        StgpError: If Pint cannot read the text, or the unit has an offset, as "degC" does.

    For stgp's own use: `powers`.

    Example:
        >>> from typing import Annotated
        >>> distance = stgp.constant(6.0, type=Annotated[float, stgp.Unit("m")])
        >>> time = stgp.constant(2.0, type=Annotated[float, stgp.Unit("s")])
        >>> library.div(distance, time).type
        typing.Annotated[float, Unit('m/s')]
    """

    powers: tuple[tuple[BaseUnit, Fraction], ...]

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise StgpError(f'Unit takes a string, as in `Unit("m/s")`, not {brief(text)}.')
        self.__attrs_init__(_read(text).powers)

    @staticmethod
    def of(powers: Powers) -> Unit:
        """For stgp's own use: the product of some powers."""
        totals = collections.defaultdict[BaseUnit, Fraction](Fraction)
        for base, exponent in powers:
            totals[base] += exponent
        unit: Unit = object.__new__(Unit)
        kept = (item for item in totals.items() if item[1])
        unit.__attrs_init__(tuple(sorted(kept, key=lambda item: item[0].symbol)))
        return unit

    def __hash__(self) -> int:
        return hash(self._text)  # Fractions are slow to hash.

    def __str__(self) -> str:
        return self._text

    @functools.cached_property
    def _text(self) -> str:
        above = "*".join(_power_text(base, n) for base, n in self.powers if n > 0)
        return "/".join(
            [above or "1", *(_power_text(base, -n) for base, n in self.powers if n < 0)]
        )

    def __repr__(self) -> str:
        return f"Unit({str(self)!r})"


DIMENSIONLESS = Unit.of(())
"""The unit of a dimensionless number."""


@functools.lru_cache(maxsize=1 << 14)
def product(factors: tuple[tuple[Unit, Fraction], ...]) -> Unit:
    """The product of some units, each to a power."""
    return Unit.of((base, n * exponent) for unit, exponent in factors for base, n in unit.powers)


def read_powers(text: str) -> list[tuple[str, Fraction]] | None:
    """The names and exponents in text such as `a*b^2/c^(1/2)`, or `None` if it is malformed."""
    text = "*" + re.sub(r"\s*([*/^()])\s*", r"\1", text.strip()).replace("**", "^")
    if _FACTOR.sub("", text):
        return None
    return [
        (name, Fraction(integer or ratio or 1) * (1 if sign == "*" else -1))
        for sign, name, integer, ratio in _FACTOR.findall(text)
        if name != "1"
    ]


def magnitude(value: object, unit: Unit, place: str) -> object:
    """A Pint quantity converted to `unit`, as a plain number. Any other value is left as it is.

    `place` names the value in an error message.
    """
    if not hasattr(type(value), "m_as"):
        return value
    try:
        return value.m_as(str(unit))  # type: ignore[attr-defined]
    except TypeError:
        wanted = f"in {unit}" if unit.powers else "a pure number"
        raise StgpError(f"{place} must be {wanted}, but it is {value}.") from None


def _power_text(base: BaseUnit, exponent: Fraction) -> str:
    if exponent == 1:
        return base.symbol
    return f"{base.symbol}^{exponent if exponent.denominator == 1 else f'({exponent})'}"


@functools.cache
def pint_registry() -> Any:
    """Pint's `UnitRegistry`, which takes about half a second to build."""
    require_extra("units", "pint")
    import pint

    return pint.UnitRegistry()


@functools.lru_cache(maxsize=1 << 10)
def _read(text: str) -> Unit:
    registry = pint_registry()
    try:
        names = dict(registry.parse_units_as_container(text))
    except Exception as error:  # Pint lets out the errors of Python's tokenizer, among others.
        reason = str(error).rstrip(".") or "it is not a product of powers"
        raise StgpError(f"Pint cannot read the unit {brief(text)}: {reason}.") from None
    return product(tuple((_from_pint(name), _exponent(n, text)) for name, n in names.items()))


def _exponent(number: float, text: str) -> Fraction:
    if abs(number) <= _LARGEST_EXPONENT:
        exponent = Fraction(number).limit_denominator(_LARGEST_DENOMINATOR)
        if math.isclose(exponent, number):
            return exponent
    raise StgpError(
        f"The unit {brief(text)} has the exponent {number}. One must be at most "
        f"{_LARGEST_EXPONENT}, with a denominator of at most {_LARGEST_DENOMINATOR}."
    )


def _from_pint(name: str) -> Unit:
    """One of Pint's named units: in SI base units if its scale is 1, or else a base unit itself."""
    zero, one = (pint_registry().Quantity(n, name).to_base_units() for n in (0.0, 1.0))
    bases = (item for item in one.unit_items() if item[0] != "radian")
    si = Unit.of((BaseUnit(_symbol(base)), _exponent(n, name)) for base, n in bases)
    if zero.magnitude != 0:
        raise StgpError(
            f"The unit {name} does not start at zero, so sums and products of its values have no "
            f"meaning. Convert them, and write {si!r}."
        )
    if math.isclose(one.magnitude, 1, rel_tol=1e-12):
        return si
    return Unit.of([(BaseUnit(_symbol(name), one.magnitude, si), Fraction(1))])


def _symbol(name: str) -> str:
    """A unit's abbreviation if Pint reads that back as the same unit, or else its full name.

    The abbreviation of a milli-inch, for one, is "min".
    """
    symbol: str = pint_registry().get_symbol(name)
    is_plain = symbol.isascii() and symbol.isidentifier()
    return symbol if is_plain and pint_registry().get_name(symbol) == name else name
