"""Fitting the constants of programs: what `optimize_constants=` uses, for searches of your own."""

from stgp.constants.dataset import ROUNDING, Dataset
from stgp.constants.least_squares import Continuation, NormalEquations, levenberg_marquardt
from stgp.constants.parameters import Box
from stgp.constants.simplex import nelder_mead
from stgp.constants.sums import SumFit, SumRegression

__all__ = [
    "ROUNDING",
    "Box",
    "Continuation",
    "Dataset",
    "NormalEquations",
    "SumFit",
    "SumRegression",
    "levenberg_marquardt",
    "nelder_mead",
]
