"""Which results of subtrees can be cached, and how they are copied."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.interpreters.sharing.store import STORE

_PLAIN_KINDS = "biufcmM"
"""The kinds of dtype whose items hold no pointers, and so can be compared as bytes."""
_ACCESSORS = frozenset({"cat", "dt", "list", "plot", "sparse", "str", "struct"})
"""The accessors that pandas itself registers. Any other runs code that no fingerprint covers."""


def is_plain_array(value: object) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in _PLAIN_KINDS


def is_number(value: object) -> bool:
    return type(value) in (bool, int, float, complex) or isinstance(value, np.number | np.bool_)


def pandas_blocks(value: Any) -> Sequence[Any] | None:
    """The blocks that hold the data of a `Series` or a `DataFrame`.

    It is `None` for any other value, and for one with metadata that a copy would lose. This reads
    private attributes, because pandas' public interface shows the memory layout only by copying.
    """
    pandas = sys.modules.get("pandas")
    if pandas is None or type(value) not in (pandas.Series, pandas.DataFrame):
        return None
    if value.attrs or not value.flags.allows_duplicate_labels:
        return None
    has_own_attributes = not all(name.startswith("_") for name in vars(value))
    if has_own_attributes or not _ACCESSORS.issuperset(getattr(value, "_accessors", ())):
        return None
    return getattr(getattr(value, "_mgr", None), "blocks", None)


def array_of(value: Any) -> NDArray[Any] | None:
    """The one array that holds all the data of an array or of a pandas object, if there is one."""
    if is_plain_array(value):
        return value  # type: ignore[no-any-return]
    blocks = pandas_blocks(value) or ()
    return value.values if len(blocks) == 1 and is_plain_array(blocks[0].values) else None


def result_copier(result: Any, read: Sequence[NDArray[Any]]) -> Callable[[], object] | None:
    """A function that returns copies of a result as it is now, or `None` if no copy would do.

    A view of one of the arrays in `read` cannot be copied, since a write to either must reach the
    other.
    """
    if is_number(result):
        return lambda: result
    array = array_of(result)
    if array is None or not STORE.admits(array.nbytes):
        return None
    if any(array is other or np.may_share_memory(array, other) for other in read):
        return None
    kept = array.copy("K")
    if kept.strides != array.strides:  # The layout in memory decides how a sum is rounded.
        return None
    if array is result:
        return functools.partial(_copy, kept, array.flags.writeable)
    cls, axes = type(result), [axis.copy() for axis in result.axes]
    options = {"name": result.name} if result.ndim == 1 else {}
    return lambda: cls(kept.copy("K"), *[axis.copy() for axis in axes], copy=False, **options)


def _copy(array: NDArray[Any], is_writeable: bool) -> NDArray[Any]:
    copy = array.copy("K")
    copy.flags.writeable = is_writeable
    return copy
