"""Splitting a table's rows into those for training and those that are held out."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp.aliases import Floats
from stgp.tables.files.cells import is_numeric

Rows: TypeAlias = NDArray[np.intp]
"""Positions of rows in a table."""

_MIN_ROWS = 10
"""Nothing is held out of a table with fewer rows."""
_MIN_DISTINCT_ROWS = 50
"""With fewer distinct rows and no numeric input that varies much, training needs every one."""
_IDENTIFYING_SHARE = 0.9
"""Some columns identify a table's distinct rows if they tell this share of them apart."""


def split_rows(
    inputs: pd.DataFrame, actual: Floats, by_class: bool, share: float, seed: int, notes: list[str]
) -> tuple[Rows, Rows]:
    """Choose the rows to hold out.

    The split is stratified: by class, or else by which targets are filled. Each stratum keeps its
    share on both sides, and has a training row. Copies of a row all go to one side, since a
    held-out copy of a training row would flatter the formula.

    Args:
        inputs: The columns that formulas may use.
        actual: A row of values for each target, or one of class numbers.
        by_class: Whether `actual` holds class numbers.
        share: The share of the rows to hold out.
        seed: Decides which rows.
        notes: Gains a line if equal rows are on both sides.

    Returns:
        The held-out rows and the training rows. Each stratum is spread evenly through both, so
        that their first N are a fair sample for any N.
    """
    count = actual.shape[1]
    share = share if count >= _MIN_ROWS else 0.0
    originals = _originals(inputs, actual, notes) if share else np.arange(count)
    # For an original row, how many rows go with it; 0 for a copy.
    sizes = np.bincount(originals, minlength=count)
    order = np.random.default_rng(seed).permutation(count)
    keys = actual if by_class else np.isnan(actual)
    strata = pd.DataFrame(keys.T[order]).groupby(list(range(len(keys)))).indices
    is_held, place = np.zeros(count, bool), np.zeros(count)
    for positions in strata.values():
        rows = order[positions]
        quota = min(int(share * len(rows)), len(rows) - 1)
        eligible = rows[sizes[rows] <= quota]
        is_held[eligible[np.cumsum(sizes[eligible]) <= quota]] = True
        is_held[rows] = is_held[originals[rows]]
        for side in rows[is_held[rows]], rows[~is_held[rows]]:
            place[side] = np.linspace(0, 1, len(side), endpoint=False)
    spread = order[np.argsort(place[order], kind="stable")]
    return spread[is_held[spread]], spread[~is_held[spread]]


def _originals(inputs: pd.DataFrame, actual: Floats, notes: list[str]) -> Rows:
    """For each row, the first row that it is a copy of, which may be itself."""
    targets = pd.DataFrame(actual.T, inputs.index)
    hashes = _row_hashes(pd.concat([inputs, targets], axis=1, ignore_index=True))
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    if len(firsts) == len(hashes) or _repeats_are_copies(inputs.iloc[firsts], targets.iloc[firsts]):
        return firsts[groups]
    notes.append(
        f"Only {len(firsts):,} of the {len(hashes):,} rows are distinct, and the columns have few "
        "values. So equal rows count as separate observations, and held-out rows may equal "
        "training rows."
    )
    return np.arange(len(hashes))


def _repeats_are_copies(inputs: pd.DataFrame, targets: pd.DataFrame) -> bool:
    """Whether repeats of some distinct rows are copies, and not observations that happen to agree.

    They happen to agree in a truth table, or in a survey with a few answers to each question. New
    rows will then repeat the old ones too, so a split by single rows is the fair test. To hold out
    all repeats of a row would instead hide a whole case, such as a category, from the search.
    """
    count = len(inputs)
    has_quantity = any(
        is_numeric(column) and column.nunique() >= _MIN_ROWS for _, column in inputs.items()
    )
    if inputs.empty or not (has_quantity or count >= _MIN_DISTINCT_ROWS):
        return False
    told_apart = max(len(np.unique(_row_hashes(columns))) for columns in (inputs, targets))
    return told_apart >= _IDENTIFYING_SHARE * count


def _row_hashes(frame: pd.DataFrame) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(frame, index=False), np.uint64)
