"""Recognising the rows of a file that hold totals, means or the like, which are not fitted."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp.errors import StgpError, brief
from stgp.tables.files.cells import TEXT, is_numeric, matches
from stgp.tables.files.numerals import parse_numbers


class _Statistic(NamedTuple):
    """A statistic that a summary row may hold.

    Attributes:
        clear: A pattern of labels that seldom mean anything else, such as `Total`.
        unclear: A pattern of labels that may also be data, as `SD` is South Dakota.
        of: Gives each usual way to compute the statistic for the columns of some rows.
    """

    clear: str
    unclear: str
    of: Callable[[pd.DataFrame], list[pd.Series[Any]]]


_STATISTICS = [
    _Statistic(
        r"(grand |sub-?)?totals?|sum|summe|gesamt|totale|suma|合計|合计",
        r"\S+ ((sub-?)?total|sum)|(sub)?total .{1,30}|all|overall|Σ",
        lambda rows: [rows.sum(), rows.mean()],
    ),
    _Statistic(
        "mean|average|avg|mittelwert|moyenne|promedio|平均",
        r"\S+ (mean|average)|(mean|average) .{1,30}|media",
        lambda rows: [rows.mean()],
    ),
    _Statistic("median", "50%", lambda rows: [rows.median()]),
    _Statistic("quartile", "[27]5%|q[13]", lambda rows: [rows.quantile(q) for q in (0.25, 0.75)]),
    _Statistic(
        r"std|st(d|andard)?\.? ?dev(iation)?", r"s\.?d", lambda rows: [rows.std(), rows.std(ddof=0)]
    ),
    _Statistic(r"st(d|andard)?\.? ?err(or)?", r"s\.?e\.?m?", lambda rows: [rows.sem()]),
    _Statistic("variance", "var", lambda rows: [rows.var(), rows.var(ddof=0)]),
    _Statistic("minimum", "min", lambda rows: [rows.min()]),
    _Statistic("maximum", "max", lambda rows: [rows.max()]),
    _Statistic("count", "n", lambda rows: [rows.count()]),
]
_CLEAR = "|".join(statistic.clear for statistic in _STATISTICS)
_LABEL = r"(?i) *({}|{})[.:]? *".format(_CLEAR, "|".join(one.unclear for one in _STATISTICS))
_MAX_CHECKED = 10
"""Of the rows that share a label, at most this many are checked."""
_COARSEST_ROUNDING = 0.05
"""The largest share of a summary's value that rounding may explain."""
_MIN_ROWS = 5
"""With fewer rows, one may equal the sum of the others by chance."""


@attrs.frozen
class SummaryRows:
    """The rows of a table that are labelled as summaries.

    Attributes:
        rows: Those whose numbers confirm the label.
        doubtful: The label of each row whose numbers do not.
    """

    rows: list[int]
    doubtful: dict[int, str]

    def refuse_doubtful(self) -> None:
        for row, label in self.doubtful.items():
            raise StgpError(
                f"Row {row} is labelled {brief(label)}, but its numbers are not that statistic of "
                "the other rows. Remove it if it is a summary, or relabel it if it is data."
            )


def labelled_summaries(cells: pd.DataFrame, names: Iterable[Any], separator: str) -> SummaryRows:
    """Find the rows that have a summary's label, and check their numbers against the other rows.

    Args:
        cells: A file's cells, as they were written.
        names: The columns in which to look for labels.
        separator: The separator of the text file that the cells are from, if any.
    """
    texts = {name: cells[name].dropna().astype(TEXT) for name in names}
    # A long column of categories has few distinct cells, and seldom a label among them.
    texts = {
        name: text for name, text in texts.items() if matches(text.drop_duplicates(), _LABEL).any()
    }
    labels = {name: text[matches(text, _LABEL)] for name, text in texts.items()}
    if not labels:
        return SummaryRows([], {})
    unlabelled = cells.copy(deep=False)
    for name, found in labels.items():
        unlabelled[name] = cells[name].mask(cells.index.isin(found.index))
    typed = parse_numbers(unlabelled, separator, required=())
    rows, doubtful = set[int](), dict[int, str]()
    for name, found in labels.items():
        checker = _SummaryChecker(typed.drop(columns=name), typed.index.isin(found.index))
        for text, group in found.groupby(found, sort=False):
            label, first = str(text).strip(" .:"), group.index[0]
            is_clear = re.fullmatch(_CLEAR, label, re.IGNORECASE)
            if (is_clear and is_numeric(typed[name])) or checker.confirms(group.index, label):
                rows.update(group.index)
            elif len(group) == 1 and (is_clear or first - 1 in rows):
                doubtful[first] = str(text)
    unconfirmed = {row: text for row, text in doubtful.items() if row not in rows}
    return SummaryRows(sorted(rows), unconfirmed)


@attrs.frozen
class _SummaryChecker:
    """Compares a labelled row of a typed table with the statistic of rows that have no label."""

    table: pd.DataFrame
    is_labelled: NDArray[np.bool_]

    @np.errstate(all="ignore")
    def confirms(self, rows: pd.Index[int], label: str) -> bool:
        """Whether most of the rows that have a label hold the statistic that it names."""
        statistic = next(
            one for one in _STATISTICS if re.fullmatch(f"(?i){one.clear}|{one.unclear}", label)
        )
        numbers = self.table.select_dtypes("number").astype(float)
        places = self.table.index.get_indexer(rows[:_MAX_CHECKED]).tolist()
        confirmed = sum(
            any(
                _agree(numbers.iloc[place], values)
                for group in self._groups(place, is_alone=len(rows) == 1)
                if group.sum() > 1
                for values in statistic.of(numbers[group])
            )
            for place in places
        )
        return 2 * confirmed > len(places)

    def _groups(self, place: int, is_alone: bool) -> Iterator[NDArray[np.bool_]]:
        """Masks of the rows that the row at `place` may summarise.

        They are the block above it, the block below it, and the rows with the same categories. If
        no other row has its label, they also include the whole table.
        """
        is_data = ~self.is_labelled
        blocks = np.cumsum(is_data & np.r_[True, self.is_labelled[:-1]])
        yield is_data & (blocks == blocks[place])
        yield is_data & (blocks == blocks[place] + 1)
        words = self.table.select_dtypes(exclude="number")
        if len((own := words.iloc[place].dropna()).index):
            yield is_data & (words[own.index] == own).fillna(False).all(axis=1).to_numpy(bool)
        if is_alone:
            yield is_data


def _agree(written: pd.Series[float], computed: pd.Series[float]) -> bool:
    """Whether most of a row's numbers equal the computed ones, to the digits that are written."""
    written = written[np.isfinite(written)]
    agreeing = 0
    for value, wanted in zip(written.tolist(), computed[written.index], strict=True):
        place = min(0, int(Decimal(repr(value)).normalize().as_tuple().exponent))
        rounding = min(10.0**place / 2, _COARSEST_ROUNDING * abs(value))
        agreeing += abs(value - wanted) <= rounding + 1e-9 * abs(value)
    return 2 * agreeing > len(written)


def refuse_unlabelled_summary(table: pd.DataFrame) -> None:
    """Refuse a row that is the sum of the others, or a last row after a gap that is their mean."""
    numbers = table.select_dtypes("number")
    if len(numbers) < _MIN_ROWS or numbers.empty:
        return
    is_sum, is_mean = np.ones(len(numbers), bool), table.index[-1] - table.index[-2] > 1
    filled = np.zeros(len(numbers), np.int16)
    with np.errstate(all="ignore"):
        for _, column in numbers.items():
            values = column.to_numpy(float, na_value=np.nan)
            total = np.nansum(values)
            is_sum &= ~(abs(2 * values - total) > 1e-4 * abs(total))
            if not (is_mean or is_sum.any()):
                return
            is_mean &= not abs(values[-1] - column.mean()) > 1e-3 * abs(values[-1])
            filled += abs(values) > 0
    is_full = filled >= min(2, numbers.shape[1])
    is_sum[-1] |= is_mean
    for row in table.index[is_sum & is_full]:
        raise StgpError(
            f"Row {row} holds the totals or the means of the other rows, not data. Remove it."
        )
