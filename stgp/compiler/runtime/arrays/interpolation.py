"""`numpy.interp` at one point."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stgp.compiler.forms import form_of, inline
from stgp.compiler.runtime.intrinsics import in_python
from stgp.compiler.runtime.maths import NUMPY_IS_UNFUSED


@form_of(np.interp)
@inline
def interpolate(x: Any, xp: Any, fp: Any) -> Any:
    if (
        NUMPY_IS_UNFUSED
        and isinstance(x, int | float | np.integer)
        and _is_flat(xp)
        and _is_flat(fp)
    ):
        return _at_one_point(float(x), xp, fp)
    return in_python(np.interp, x, xp, fp)


@inline
def _is_flat(values: Any) -> bool:
    return isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.ndim == 1)


def _at_one_point(x: float, xp: Any, fp: Any) -> Any:
    """Interpolate finite values at increasing points, and leave all other cases to NumPy."""
    is_usual, points_reached = len(xp) == len(fp) > 0 and math.isfinite(x), 0
    for at in range(len(xp)):
        is_usual &= at == 0 or float(xp[at - 1]) < float(xp[at])
        points_reached += float(xp[at]) <= x
    if is_usual:
        left = max(points_reached - 1, 0)
        start, result = float(xp[left]), float(fp[left])
        if 0 < points_reached < len(xp) and start != x:
            slope = (float(fp[points_reached]) - result) / (float(xp[points_reached]) - start)
            result += slope * (x - start)
        if math.isfinite(result):
            return np.float64(result)
    return in_python(np.interp, x, xp, fp)
