"""From columns to the typed variables of a formula: numbers, and flags that test a cell."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp.errors import StgpError, brief, suggestion
from stgp.tables.files.cells import (
    exact_key,
    holds_objects,
    is_dates,
    is_numeric,
    key_of,
    level_key,
    spelling_key,
)
from stgp.tables.files.headers import converted, split_unit, units_of

MAX_LEVELS = 20
"""Of one category that get a flag. Rarer ones are not told apart."""

UNSEEN = "the unseen values"

Columns: TypeAlias = dict[str, NDArray[Any]]

_IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|idx|index|key|no|nr|number|#)\.?|row|unnamed: \d+|id[\W_].*"
)


@attrs.frozen
class Feature:
    """A `number` is the cell, or `fill` if it is empty. The other kinds are flags.

    `matching` names the `key` by which cells are compared with a level: "spelling", or "exact"
    if that would not tell the levels apart. Models of format 1 have "loose".
    `seen` are all the levels that a category had, so that a new one is noticed.
    `unit` is that of a number, as Pint reads it; it is empty if the table gave none.
    """

    column: str
    kind: Literal["number", "level", "missing"]
    fill: float = 0.0
    level: str = ""
    seen: tuple[str, ...] = ()
    unit: str = ""
    matching: Literal["loose", "spelling", "exact"] = "loose"

    @property
    def key(self) -> Callable[[object], str]:
        """What a cell is compared by. It gives the empty string for an empty cell."""
        return {"loose": level_key, "spelling": spelling_key, "exact": exact_key}[self.matching]

    @property
    def name(self) -> str:
        """What a formula calls the column: `speed` for `speed [m/s]`."""
        return split_unit(self.column)[0] if self.unit else self.column


def variable_name(index: int) -> str:
    return f"x{index}"


def find_column(frame: pd.DataFrame, name: str) -> Any:
    """The label of the column that a name means.

    If no label is the name itself, then case, spacing, underscores, the `#` of a commented
    header, and units are ignored in turn.

    Raises:
        StgpError: If no column has the name, or several have it equally.
    """

    def plain(label: object) -> str:
        return key_of(str(label).replace("_", " ").lstrip("#%"))

    def without_unit(label: object) -> str:
        return split_unit(str(label))[0]

    if name in frame.columns:
        return name
    for key in str, key_of, plain, without_unit, lambda label: plain(without_unit(label)):
        found = [label for label in frame.columns if key(label) == key(name)]
        if len(found) > 1:
            raise StgpError(f"{brief(name)} may be any of the columns {brief(found)}; say which.")
        if found:
            return found[0]
    fix = suggestion(name, list(map(str, frame.columns))[:40])
    raise StgpError(f"The table has no column {brief(name)}. {fix}")


def levels_of(
    column: pd.Series[Any], key: Callable[[object], str] = exact_key
) -> tuple[NDArray[np.intp], list[str]]:
    """A code for each cell, -1 if it is empty; and the first spelling of each code's level."""
    codes, cells = pd.factorize(column)
    firsts: dict[str, tuple[int, str]] = {"": (-1, "")}
    merged = [
        firsts.setdefault(key(cell), (len(firsts) - 1, exact_key(cell)))[0]
        for cell in cells.tolist()
    ]
    return np.array([*merged, -1], np.intp)[codes], [label for _, label in firsts.values()][1:]


def choose_features(
    frame: pd.DataFrame, rows: NDArray[np.intp], keep: Sequence[str], notes: list[str]
) -> list[Feature]:
    """What is learnt from a column, such as its median, comes from `rows` alone."""
    features: list[Feature] = []
    kept, units = [find_column(frame, name) for name in keep], units_of(frame)
    for label, whole in frame.items():
        name, column = str(label), whole.iloc[rows]
        if reason := _why_useless(name, whole, label in kept):
            notes.append(f"The column {name!r} is not used: {reason}.")
        elif column.count() and is_numeric(column):
            features += _of_numbers(name, column, units.get(name, ""), notes)
        elif column.count():
            features += _of_levels(name, column, notes)
    return features


def _why_useless(name: str, column: pd.Series[Any], is_kept: bool) -> str | None:
    if holds_objects(column):
        return "it holds neither numbers nor text"
    if is_dates(column):
        return "it holds dates or times; give a number, such as days since a start, to use them"
    if not is_kept and _is_serial_dates(name, column):
        return "it looks like a spreadsheet's dates; to use it, name it in --keep, or `keep=`"
    if not is_kept and _is_identifier(name, column):
        return "it looks like an identifier; to use it, name it in --keep, or `keep=`"
    varies = column.count() and (column.hasnans or (column != column.iloc[0]).any())
    return None if varies else "it does not vary"


def _is_serial_dates(name: str, column: pd.Series[Any]) -> bool:
    """A spreadsheet counts days from 1900, so these are the years 1982 to 2064."""
    is_so_named = re.search(r"(^|[\W_])(date|day|datum)($|[\W_])", key_of(name))
    return bool(
        is_so_named
        and is_numeric(column)
        and column.between(30_000, 60_000).sum() == column.count() > 0
    )


def _is_identifier(name: str, column: pd.Series[Any]) -> bool:
    count = column.count()
    if not is_numeric(column):
        return count > 5 and column.nunique() > 0.9 * count
    is_so_named = _IDENTIFIER.fullmatch(key_of(re.sub("(?<=[a-z])I[Dd]$", " id", name)))
    return bool(is_so_named and column.nunique() == count > 2 and (column.dropna() % 1 == 0).all())


def _of_numbers(
    name: str, column: pd.Series[Any], unit: str, notes: list[str]
) -> Iterator[Feature]:
    fill = float(np.nanmedian(numbers_in(name, column)))
    if column.hasnans:
        notes.append(
            f"Empty cells of {name!r} count as its median, {fill:g}, and can be tested for."
        )
    yield Feature(name, "number", fill, unit=unit)
    if column.hasnans:
        yield Feature(name, "missing", unit=unit)


def _of_levels(name: str, column: pd.Series[Any], notes: list[str]) -> Iterator[Feature]:
    codes, labels = levels_of(column)
    counts = np.bincount(codes[codes >= 0])
    order = sorted(range(len(labels)), key=lambda code: (-counts[code], key_of(labels[code])))
    if len(order) > MAX_LEVELS:
        notes.append(
            f"Of the {len(order)} values of {name!r}, the commonest {MAX_LEVELS} are told apart."
        )
    are_distinct = len(set(map(spelling_key, labels)) - {""}) == len(labels)
    missing = Feature(
        name,
        "missing",
        seen=tuple(sorted(labels)),
        matching="spelling" if are_distinct else "exact",
    )
    has_empty = bool((codes < 0).any())
    for code in order[: 1 if len(order) == 2 and not has_empty else MAX_LEVELS]:
        yield attrs.evolve(missing, kind="level", level=labels[code])
    if has_empty:
        notes.append(f"Empty cells of {name!r} are none of its values, and can be tested for.")
        yield missing


def numbers_in(name: str, column: pd.Series[Any]) -> NDArray[np.float64]:
    if not is_numeric(column) and column.count():
        odd = column[pd.to_numeric(column, errors="coerce").isna() & column.notna()]
        if len(odd):
            raise StgpError(
                f"The column {name!r} must hold numbers, but row {odd.index[0]} has "
                f"{brief(odd.iloc[0])}."
            )
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    if np.isinf(numbers).any():
        raise StgpError(
            f"The column {name!r} is infinite in {counted(column.index[np.isinf(numbers)])}."
        )
    return numbers


def columns_of(
    features: Sequence[Feature], frame: pd.DataFrame, wanted: Iterable[int], notes: list[str]
) -> Columns:
    """The values of some features. What had to be assumed goes in `notes`."""
    columns, said, owners = {}, dict[str, None](), dict[object, str]()

    @functools.lru_cache(maxsize=1)  # A column's features come one after another.
    def levels(label: Any, key: Callable[[object], str]) -> tuple[NDArray[np.intp], list[str]]:
        return levels_of(frame[label], key)

    for index in wanted:
        feature = features[index]
        name, label = feature.column, find_column(frame, feature.column)
        if (other := owners.setdefault(label, name)) != name:
            raise StgpError(f"The table has one column {label!r} for both {other!r} and {name!r}.")
        column, key = frame[label], feature.key
        values = empty = (
            column.isna().to_numpy() if is_numeric(column) else levels(label, key)[0] < 0
        )
        if feature.kind == "number":
            values = _in_unit_of(feature, numbers_in(name, column), frame, label, said)
            if empty.any():
                values = np.where(empty, feature.fill, values)
                where = counted(column.index[empty])
                said[f"{name!r} is empty in {where}; {feature.fill:g} was used."] = None
        elif feature.kind == "level":
            codes, labels = levels(label, key)
            values = np.array([key(level) == key(feature.level) for level in labels] + [False])[
                codes
            ]
            if empty.any():
                where = counted(column.index[empty])
                said[f"{name!r} is empty in {where}, which is none of its values."] = None
            seen = set(map(key, feature.seen))
            if new := [level for level in labels if key(level) not in seen]:
                treated = "which equal none of the values that the formula tests for"
                said[f"{name!r} has {UNSEEN} {brief(new)}, {treated}."] = None
        columns[variable_name(index)] = values
    notes += said
    return columns


def _in_unit_of(
    feature: Feature,
    numbers: NDArray[np.float64],
    frame: pd.DataFrame,
    label: object,
    said: dict[str, None],
) -> NDArray[np.float64]:
    """A column's numbers, converted if the table gives it another unit than the feature has."""
    given = units_of(frame, [label]).get(str(label))
    wanted = feature.unit or split_unit(feature.column)[1]
    if not given or not wanted or given == wanted:
        return numbers
    if label == feature.column and given == split_unit(feature.column)[1]:
        return numbers  # The header is the one that was fitted to; an option overrode its unit.
    said[f"{label!r} was converted from {given} to {wanted}."] = None
    return converted(numbers, given, wanted, str(label))


def counted(labels: Sequence[object] | pd.Index[Any]) -> str:
    listed = ", ".join(map(str, labels[:5])) + ", ..." * (len(labels) > 5)
    return f"row {listed}" if len(labels) == 1 else f"{len(labels):,} rows ({listed})"
