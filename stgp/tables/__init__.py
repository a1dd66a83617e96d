"""Formulas from tables: `fit`, the `Model` that it gives, and two scikit-learn estimators.

Types:
    Task: What `task=` takes: regression or classification.
    Choice: How a formula is picked from the front: by a size, or by the name of a rule.
    ClassWeight: "balanced", or a factor for some classes.
    Decision: How a classifier turns probabilities into a class.
    LossFunction: Takes the actual and the predicted values, and gives the loss of each row.
    Nesting: How deep functions may nest: all of them, or each within each.
    Units: The unit of some columns, by their names; or `False`, for none.
    Watch: A callback for the share of the budget that is spent, if known, and a line of progress.
    Ranges: The least and the greatest value of each numeric column.
    Labels: A NumPy array of classes.
    SympyExpr: A `sympy.Expr`, in a form that mypy can check.
"""

from typing import TYPE_CHECKING

from stgp.extras import require_extra

try:
    from stgp.aliases import Watch
    from stgp.tables.exports.sympy_type import SympyExpr
    from stgp.tables.files.reading import read_table
    from stgp.tables.fitting.functions import fit, resume
    from stgp.tables.fitting.result import Fit
    from stgp.tables.front import Choice, FrontEntry
    from stgp.tables.model import Model
    from stgp.tables.options import ClassWeight, Decision, Task, Units
    from stgp.tables.prediction import Labels, Prediction, Ranges
    from stgp.tables.search.specification import LossFunction, Nesting
except ImportError:
    require_extra("tables", "pandas", "pyarrow", "bs4", "threadpoolctl")
    raise

if TYPE_CHECKING:
    from stgp.tables.estimators import SymbolicClassifier, SymbolicRegressor
else:

    def __getattr__(name: str) -> object:
        """Import the estimators on first use, since scikit-learn takes a second to load."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        require_extra("tables", "sklearn")
        from stgp.tables import estimators

        return getattr(estimators, name)


__all__ = [
    "Choice",
    "ClassWeight",
    "Decision",
    "Fit",
    "FrontEntry",
    "Labels",
    "LossFunction",
    "Model",
    "Nesting",
    "Prediction",
    "Ranges",
    "SymbolicClassifier",
    "SymbolicRegressor",
    "SympyExpr",
    "Task",
    "Units",
    "Watch",
    "fit",
    "read_table",
    "resume",
]
