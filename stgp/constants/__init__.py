"""Fitting the constants of programs: what `optimize_constants=` uses, for searches of your own.

Values:
    ROUNDING: The error, as a share of the target's sum of squares, that float64 alone can make.

Types:
    Linearize, Continuation: The functions that `levenberg_marquardt` takes.
    Costs: The function that `nelder_mead` takes.
"""

from stgp.constants.dataset import ROUNDING, Dataset
from stgp.constants.least_squares import (
    Continuation,
    Linearize,
    NormalEquations,
    levenberg_marquardt,
)
from stgp.constants.parameters import Box
from stgp.constants.simplex import Costs, nelder_mead
from stgp.constants.sums import SumFit, SumRegression

__all__ = [
    "ROUNDING",
    "Box",
    "Continuation",
    "Costs",
    "Dataset",
    "Linearize",
    "NormalEquations",
    "SumFit",
    "SumRegression",
    "levenberg_marquardt",
    "nelder_mead",
]
