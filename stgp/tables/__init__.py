"""Formulas from tables: `fit`, the `Model` that it gives, and two scikit-learn estimators."""

from typing import TYPE_CHECKING

from stgp.extras import require_extra

require_extra("tables", "pandas", "charset_normalizer", "pyarrow", "pint")

from stgp.tables.fitting import fit, resume  # noqa: E402
from stgp.tables.front import Choice, FrontEntry  # noqa: E402
from stgp.tables.model import Model  # noqa: E402
from stgp.tables.options import ClassWeight, Decision, Task, Units  # noqa: E402
from stgp.tables.prediction import Labels, Prediction, Ranges  # noqa: E402
from stgp.tables.reading import read_table  # noqa: E402
from stgp.tables.result import Fit  # noqa: E402
from stgp.tables.specification import LossFunction, Nesting  # noqa: E402

if TYPE_CHECKING:
    from stgp.tables.estimators import SymbolicClassifier, SymbolicRegressor
else:

    def __getattr__(name: str) -> object:
        """scikit-learn takes a second to load, which the command does not need to spend."""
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
    "Task",
    "Units",
    "fit",
    "read_table",
    "resume",
]
