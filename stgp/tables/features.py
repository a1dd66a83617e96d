"""Features: what the variables `x0`, `x1`, ... of a formula stand for, and their values.

A numeric column gives a float variable. A category gives a Boolean variable for each of its levels,
and any column with empty cells gives one that tests for them.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp.errors import StgpError, brief, suggestion
from stgp.primitive_set import PrimitiveSet
from stgp.tables import language
from stgp.tables.files.cells import (
    exact_key,
    format_1_key,
    holds_dates,
    holds_objects,
    is_numeric,
    name_key,
    spelling_key,
)
from stgp.tables.files.headers import converted, split_unit, units_of
from stgp.tables.files.numerals import as_float
from stgp.trees.expr import Tree
from stgp.trees.nodes import Variable
from stgp.trees.primitive import AnyPrimitive

MAX_LEVELS = 20
"""The most levels of one category that get a variable. Rarer ones are not told apart."""

UNSEEN_VALUES = "the unseen values"
"""The words by which the estimators recognise the note on a category's new values."""

Columns: TypeAlias = dict[str, NDArray[Any]]
"""The values of each variable, by its name."""

_IDENTIFIER_NAME = re.compile(
    r"(.*[\W_])?(id|idx|index|key|no|nr|number|#)\.?|row|unnamed: \d+|id[\W_].*"
)


@attrs.frozen
class Feature:
    """What one variable of a formula stands for.

    Attributes:
        column: The label of its column.
        kind: "number" for the cell itself; "level" for whether the cell is `level`; "missing" for
            whether it is empty.
        fill: The number that is used for an empty cell.
        level: The category that is tested for.
        seen: The levels that the column had in training, so that a new one is noticed. If there
            were over `MAX_LEVELS`, it has only one more than that, and new ones are not noticed.
        unit: A number's unit, as Pint reads it; empty if the table gave none.
        matching: Names the `key` by which cells are compared with a level: "spelling", or "exact"
            if that would not tell the levels apart. Models of format 1 have "loose".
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
        return {"loose": format_1_key, "spelling": spelling_key, "exact": exact_key}[self.matching]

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
        return name_key(str(label).replace("_", " ").lstrip("#%"))

    def without_unit(label: object) -> str:
        return split_unit(str(label))[0]

    if name in frame.columns:
        return name
    for key in str, name_key, plain, without_unit, lambda label: plain(without_unit(label)):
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


def usable_columns(frame: pd.DataFrame, keep: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """A table without its dates, identifiers and constant columns, each of which gets a note.

    The columns that `keep` names are never taken for identifiers, or for a spreadsheet's dates.
    """
    kept, unusable = [find_column(frame, name) for name in keep], []
    for label, column in frame.items():
        if reason := _why_unusable(str(label), column, label in kept):
            notes.append(f"The column {str(label)!r} is not used: {reason}.")
            unusable.append(label)
    return frame.drop(columns=unusable)


def choose_features(
    training: pd.DataFrame, units: Mapping[str, str], notes: list[str]
) -> list[Feature]:
    """The features of some columns, with medians and levels that come from the training rows."""
    features: list[Feature] = []
    for label, column in training.items():
        name = str(label)
        if column.count() and is_numeric(column):
            features += _numeric_features(name, column, units.get(name, ""), notes)
        elif column.count():
            features += _category_features(name, column, notes)
    return features


def _why_unusable(name: str, column: pd.Series[Any], is_kept: bool) -> str | None:
    if holds_objects(column):
        return "it holds neither numbers nor text"
    if holds_dates(column):
        return "it holds dates or times; give a number, such as days since a start, to use them"
    if not is_kept and _is_serial_dates(name, column):
        return "it looks like a spreadsheet's dates; to use it, name it in --keep, or `keep=`"
    if not is_kept and _is_identifier(name, column):
        return "it looks like an identifier; to use it, name it in --keep, or `keep=`"
    varies = column.count() and (column.hasnans or (column != column.iloc[0]).any())
    return None if varies else "it does not vary"


def _is_serial_dates(name: str, column: pd.Series[Any]) -> bool:
    """Whether a column holds dates from 1982 to 2064, as a spreadsheet's days since 1900."""
    has_such_a_name = re.search(r"(^|[\W_])(date|day|datum)($|[\W_])", name_key(name))
    return bool(
        has_such_a_name
        and is_numeric(column)
        and column.between(30_000, 60_000).sum() == column.count() > 0
    )


def _is_identifier(name: str, column: pd.Series[Any]) -> bool:
    """Whether a column is strings that nearly all differ, or unique integers named like an ID."""
    count = column.count()
    if not is_numeric(column):
        return count > 5 and column.nunique() > 0.9 * count
    has_such_a_name = _IDENTIFIER_NAME.fullmatch(name_key(re.sub("(?<=[a-z])I[Dd]$", " id", name)))
    return bool(
        has_such_a_name and column.nunique() == count > 2 and (column.dropna() % 1 == 0).all()
    )


def _numeric_features(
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


def _category_features(name: str, column: pd.Series[Any], notes: list[str]) -> Iterator[Feature]:
    codes, labels = levels_of(column)
    counts = np.bincount(codes[codes >= 0])
    order = sorted(range(len(labels)), key=lambda code: (-counts[code], name_key(labels[code])))
    if len(order) > MAX_LEVELS:
        notes.append(
            f"Of the {len(order)} values of {name!r}, the commonest {MAX_LEVELS} are told apart."
        )
    are_distinct = len(set(map(spelling_key, labels)) - {""}) == len(labels)
    missing = Feature(
        name,
        "missing",
        seen=tuple(sorted(labels[code] for code in order[: MAX_LEVELS + 1])),
        matching="spelling" if are_distinct else "exact",
    )
    has_empty = bool((codes < 0).any())
    is_binary = len(order) == 2 and not has_empty  # Then one variable tells its levels apart.
    for code in order[: 1 if is_binary else MAX_LEVELS]:
        yield attrs.evolve(missing, kind="level", level=labels[code])
    if has_empty:
        notes.append(f"Empty cells of {name!r} are none of its values, and can be tested for.")
        yield missing


def numbers_in(name: str, column: pd.Series[Any]) -> NDArray[np.float64]:
    """A column as floats, with NaN where it is empty. Words and infinities are refused."""
    if not is_numeric(column) and column.count():
        column = column.astype(object).map(lambda c: as_float(c) if isinstance(c, int) else c)
        odd = column[pd.to_numeric(column, errors="coerce").isna() & column.notna()]
        if len(odd):
            raise StgpError(
                f"The column {name!r} must hold numbers, but row {odd.index[0]} has "
                f"{brief(odd.iloc[0])}."
            )
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    if (is_infinite := np.isinf(numbers)).any():
        raise StgpError(
            f"The column {name!r} is infinite, or too large for a float, in "
            f"{rows_text(column.index[is_infinite])}."
        )
    return numbers


def feature_values(
    features: Sequence[Feature], frame: pd.DataFrame, wanted: Iterable[int], notes: list[str]
) -> Columns:
    """The values of the features at the `wanted` indexes. Assumptions are added to `notes`."""
    columns, messages, name_by_label = {}, dict[str, None](), dict[object, str]()

    @functools.lru_cache(maxsize=1)  # A column's features come one after another.
    def levels(label: Any, key: Callable[[object], str]) -> tuple[NDArray[np.intp], list[str]]:
        return levels_of(frame[label], key)

    for index in wanted:
        feature = features[index]
        name, label = feature.column, find_column(frame, feature.column)
        if (other := name_by_label.setdefault(label, name)) != name:
            raise StgpError(f"The table has one column {label!r} for both {other!r} and {name!r}.")
        column, key = frame[label], feature.key
        empty = column.isna().to_numpy() if is_numeric(column) else levels(label, key)[0] < 0
        values = empty  # As for a feature of the kind "missing".
        if feature.kind == "number":
            values = _in_feature_unit(feature, numbers_in(name, column), frame, label, messages)
            if empty.any():
                values = np.where(empty, feature.fill, values)
                where = rows_text(column.index[empty])
                messages[f"{name!r} is empty in {where}; {feature.fill:g} was used."] = None
        elif feature.kind == "level":
            codes, labels = levels(label, key)
            is_level = [key(level) == key(feature.level) for level in labels]
            values = np.array([*is_level, False])[codes]  # An empty cell has the code -1.
            if empty.any():
                where = rows_text(column.index[empty])
                messages[f"{name!r} is empty in {where}, which is none of its values."] = None
            seen = set(map(key, feature.seen))
            new = [level for level in labels if key(level) not in seen]
            if new and len(feature.seen) != MAX_LEVELS + 1:
                treated = "which equal none of the values that the formula tests for"
                messages[f"{name!r} has {UNSEEN_VALUES} {brief(new)}, {treated}."] = None
        columns[variable_name(index)] = values
    notes += messages
    return columns


def _in_feature_unit(
    feature: Feature,
    numbers: NDArray[np.float64],
    frame: pd.DataFrame,
    label: object,
    messages: dict[str, None],
) -> NDArray[np.float64]:
    """A column's numbers, converted if the table gives it another unit than the feature has."""
    given = units_of(frame, [label]).get(str(label))
    wanted = feature.unit or split_unit(feature.column)[1]
    if not given or not wanted or given == wanted:
        return numbers
    if label == feature.column and given == split_unit(feature.column)[1]:
        return numbers  # The header is the one that was fitted to; an option overrode its unit.
    messages[f"{label!r} was converted from {given} to {wanted}."] = None
    return converted(numbers, given, wanted, str(label))


def rows_text(labels: Sequence[object] | pd.Index[Any]) -> str:
    """Some rows for a message: "row 3", or "7 rows (1, 2, 3, 4, 5, ...)"."""
    listed = ", ".join(map(str, labels[:5])) + ", ..." * (len(labels) > 5)
    return f"row {listed}" if len(labels) == 1 else f"{len(labels):,} rows ({listed})"


def primitive_set_for(
    features: Sequence[Feature], functions: Sequence[AnyPrimitive]
) -> PrimitiveSet[..., float]:
    """The primitive set of the formulas over some features."""
    kinds = {
        variable_name(n): float if f.kind == "number" else bool for n, f in enumerate(features)
    }
    return language.primitive_set(kinds, functions)


def features_used(exprs: Sequence[Tree], features: Sequence[Feature]) -> list[int]:
    """The indexes of the features whose variables appear in some formulas."""
    names = {node.name for expr in exprs for node in expr.nodes if isinstance(node, Variable)}
    return [index for index in range(len(features)) if variable_name(index) in names]


def without_unused_levels(
    features: Sequence[Feature], exprs: Sequence[Tree]
) -> tuple[Feature, ...]:
    """The same features, with no text of the table's in those that no formula uses.

    A model is often shared, and a column that it ignores may hold names or addresses.
    """
    used = set(features_used(exprs, features))
    return tuple(
        feature if index in used else attrs.evolve(feature, level="", seen=())
        for index, feature in enumerate(features)
    )
