"""A fitted formula, with what it needs in order to read a table."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp.errors import StgpError
from stgp.extras import require_extra
from stgp.interpreters.columns.arrays import Arrays
from stgp.primitive_set import PrimitiveSet
from stgp.storage import StrPath, read_document, write_document
from stgp.tables import language
from stgp.tables.cells import typed_columns
from stgp.tables.features import Feature, columns_of, counted, find_column, variable_name
from stgp.tables.reading import read_cells
from stgp.tables.writing import Infix, display_name, python_source
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Variable
from stgp.trees.primitive import AnyPrimitive

if TYPE_CHECKING:
    import sympy

FORMAT = 1


class Prediction(NamedTuple):
    """A value for each row: NaN, or `None` for a class, where a formula is not defined.

    `notes` say what had to be assumed. `scores` has a row for each formula.
    """

    values: NDArray[Any]
    notes: list[str]
    scores: NDArray[np.float64]


def cells_of(table: StrPath | pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """A table's cells as they were given, and their separator if it is a text file."""
    if isinstance(table, str | os.PathLike):
        return read_cells(table)
    if not isinstance(table, pd.DataFrame):
        raise StgpError(f"A table is a file's path or a data frame, not a {type(table).__name__}.")
    if not table.columns.is_unique:
        raise StgpError("Two columns of the table have the same name; give each its own.")
    return table.reset_index(drop=True), ""


def set_for(
    features: Sequence[Feature], functions: Sequence[AnyPrimitive]
) -> PrimitiveSet[..., float]:
    kinds = {
        variable_name(n): float if f.kind == "number" else bool for n, f in enumerate(features)
    }
    return language.primitive_set(kinds, functions)


@attrs.frozen
class Model:
    """With no `classes`, its one formula is the prediction. With two, the second is predicted
    where the formula is positive. With more, each has a formula, and the greatest wins."""

    target: str
    classes: tuple[str, ...]
    features: tuple[Feature, ...]
    exprs: tuple[Expr[object], ...]

    @property
    def formulas(self) -> list[str]:
        """In the columns' own names."""
        printer = Infix({name: display_name(feature) for name, feature in self._used.items()})
        return list(map(printer.text, self.exprs))

    @property
    def size(self) -> int:
        return sum(expr.size for expr in self.exprs)

    def __str__(self) -> str:
        if len(self.classes) == 2:
            no, yes = self.classes
            return f"{self.target} = {yes!r} if ({self.formulas[0]}) > 0 else {no!r}"
        if self.classes:
            lines = (
                f"  {label}: {text}"
                for label, text in zip(self.classes, self.formulas, strict=True)
            )
            return "\n".join([f"{self.target} = the class with the greatest of", *lines])
        return f"{self.target} = {self.formulas[0]}"

    def predict(self, table: StrPath | pd.DataFrame) -> Prediction:
        """Columns are matched by name, and only those that the formulas use need be there."""
        return self.apply(*cells_of(table))

    def apply(self, cells: pd.DataFrame, separator: str = "") -> Prediction:
        """`predict`, for cells that are read already. The model says which of them are numbers."""
        used = {feature.column for feature in self._used.values()}
        numeric = (f.column for f in self.features if f.kind == "number" and f.column in used)
        frame = typed_columns(cells, separator, [find_column(cells, name) for name in numeric])
        notes: list[str] = []
        wanted = [n for n in range(len(self.features)) if variable_name(n) in self._used]
        columns = {"": np.zeros(len(frame)), **columns_of(self.features, frame, wanted, notes)}
        evaluator = Arrays(self._calls, columns)
        scores = np.array([evaluator.partial(expr.nodes) for expr in self.exprs])
        if (undefined := np.isnan(scores).any(axis=0)).any():
            where = counted(frame.index[undefined])
            notes.append(f"The formula is undefined in {where}; the prediction is empty there.")
        if not self.classes:
            return Prediction(scores[0], notes, scores)
        codes = (
            (scores[0] > 0).astype(int)
            if len(self.classes) == 2
            else np.nan_to_num(scores).argmax(axis=0)
        )
        return Prediction(
            np.array([*self.classes, None], object)[np.where(undefined, -1, codes)], notes, scores
        )

    def to_python(self) -> str:
        """A module that defines `predict`, a function of one row's cells."""
        return python_source(self.exprs, self._used, self.classes)

    def to_sympy(self) -> sympy.Expr | list[sympy.Expr]:
        """An expression; or with more than two classes, a list of one for each."""
        require_extra("tables", "sympy")
        from stgp.tables.symbolic import to_sympy

        found = [to_sympy(expr, self._used) for expr in self.exprs]
        return found if len(found) > 1 else found[0]

    def to_sympy_source(self) -> str:
        """Python that builds the same as `formula`. A printed expression could lose its names."""
        found = self.to_sympy()
        import sympy

        named = dict(zip(self.classes, found, strict=True)) if isinstance(found, list) else found
        return f"from sympy import *\n\nformula = {sympy.srepr(named)}"

    def to_latex(self) -> str:
        require_extra("tables", "sympy")
        from stgp.tables.typesetting import to_latex

        return to_latex(self.exprs, self._used, self.classes if self.exprs[1:] else ())

    def save(self, path: StrPath) -> None:
        content = {
            "target": self.target,
            "classes": self.classes,
            "formulas": self.formulas,
            "programs": list(map(str, self.exprs)),
            "functions": sorted(
                {c.name for c in self._calls if c.primitive not in language.ARITHMETIC}
            ),
            "features": list(map(attrs.asdict, self.features)),
        }
        write_document(path, "model", FORMAT, content, sealed=True)

    @staticmethod
    def load(path: StrPath, functions: Sequence[AnyPrimitive] = ()) -> Model:
        """`functions` are any primitives of your own that the formulas use. No code is stored."""
        stored = read_document(path, "model", FORMAT, sealed=True)
        known = {function.name: function for function in (*language.FUNCTIONS, *functions)}
        if unknown := [name for name in stored["functions"] if name not in known]:
            raise StgpError(
                f"{path} uses your own primitive {unknown[0]}; pass it to `Model.load`."
            )
        features = tuple(
            Feature(**fields | {"seen": tuple(fields["seen"])}) for fields in stored["features"]
        )
        primitives = set_for(features, [known[name] for name in stored["functions"]])
        exprs = tuple(map(primitives.parse, stored["programs"]))
        return Model(stored["target"], tuple(stored["classes"]), features, exprs)

    @functools.cached_property
    def _calls(self) -> list[Call]:
        return list(
            {node: None for expr in self.exprs for node in expr.nodes if isinstance(node, Call)}
        )

    @functools.cached_property
    def _used(self) -> dict[str, Feature]:
        names = {
            node.name for expr in self.exprs for node in expr.nodes if isinstance(node, Variable)
        }
        return {
            variable_name(n): f for n, f in enumerate(self.features) if variable_name(n) in names
        }
