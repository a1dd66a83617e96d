"""Type aliases that many packages share."""

import ast
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.int64]
Rng: TypeAlias = np.random.Generator

Comprehension: TypeAlias = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp

Watch: TypeAlias = Callable[[float | None, str], object]
"""A callback that takes the share of the budget that is spent, if known, and a line of progress."""
