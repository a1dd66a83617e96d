"""The shape of each kind of operator. A plain function will do for any of them."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from stgp.trees.expr import Expr
from stgp.variation.space import Space

Rng: TypeAlias = np.random.Generator
Tree: TypeAlias = Expr[object]

Generator: TypeAlias = Callable[[Space, Rng], Tree]
"""Makes a new tree that lies in a space."""

Mutation: TypeAlias = Callable[[Tree, Space, Rng], Tree]
"""Gives a changed program, or the same one if it has nothing to change."""

Crossover: TypeAlias = Callable[[Tree, Tree, Space, Rng], Sequence[Tree]]
"""Gives one or more children of two programs."""

Points: TypeAlias = Callable[[Tree, Callable[[int], bool] | None, Rng], int | None]
"""Chooses a position of a tree, among those that pass a test if there is one."""
