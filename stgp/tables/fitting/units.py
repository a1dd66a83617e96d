"""The units of a fit: the user's, or else those of the table's headers."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import pandas as pd

from stgp.errors import StgpError, brief
from stgp.tables.features import Feature, find_column, variable_name
from stgp.tables.files.headers import read_unit, units_of
from stgp.tables.options import Units
from stgp.types.units import Unit


def with_units(
    frame: pd.DataFrame, features: Sequence[Feature], targets: Sequence[object], units: Units | None
) -> tuple[list[Feature], tuple[str, ...]]:
    """The features with their units, and the unit of each target. An unknown one is empty.

    Raises:
        StgpError: If `units` names a column that the table lacks, or a unit that cannot be used.
    """
    given = {}
    for name, text in (units or {}).items():
        label = str(find_column(frame, name))
        given[label] = read_unit(str(text), label) or str(text)
        try:
            Unit(given[label])
        except StgpError as error:
            raise StgpError(f"The unit of {label!r} cannot be used. {error}") from None
    changed = [
        attrs.evolve(one, unit=given.get(one.column, one.unit)) if one.kind == "number" else one
        for one in features
    ]
    known = units_of(frame) | given
    return changed, tuple(known.get(str(label), "") for label in targets)


def input_units(
    features: Sequence[Feature], units: Units | None, notes: list[str]
) -> dict[str, Unit] | None:
    """The unit of each variable that has one, or `None` if units are not to be checked.

    Headers alone give units only if every numeric input has one, since a column without one may
    have any. Where the user gave units, such a column is a pure number.
    """
    numbers = {variable_name(n): one for n, one in enumerate(features) if one.kind == "number"}
    if units is False or not (units or any(one.unit for one in numbers.values())):
        return None
    found = {name: unit for name, one in numbers.items() if (unit := usable_unit(one.unit))}
    lacking = [one.column for name, one in numbers.items() if name not in found]
    if offset := [one for one in numbers.values() if one.unit and not usable_unit(one.unit)]:
        notes.append(
            f"Units are not checked, since {offset[0].column!r} is in {offset[0].unit}, which does "
            "not start at zero."
        )
        return None
    if lacking and not units:
        notes.append(
            f"Units are not checked, since none is given for {brief(lacking)}. Give each with "
            "--unit (`units=`); that of a pure number is 1."
        )
        return None
    if lacking:
        notes.append(f"These columns have no unit, so they are pure numbers: {brief(lacking)}.")
    return found


def usable_unit(text: str) -> Unit | None:
    """Parse a unit. It is `None` if empty, or if it does not start at 0, as °C and dB do not."""
    try:
        return Unit(text) if text else None
    except StgpError:
        return None
