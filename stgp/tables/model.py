"""`Model`: fitted formulas, with what they need in order to predict from a table."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
import pandas as pd

from stgp.errors import StgpError
from stgp.extras import require_extra
from stgp.storage import StrPath
from stgp.tables import language
from stgp.tables.exports.source import InfixPrinter, display_name, python_source
from stgp.tables.exports.sympy_type import SympyExpr
from stgp.tables.features import Feature, feature_values, features_used, rows_text, variable_name
from stgp.tables.files.reading import table_to_predict
from stgp.tables.front import Choice, FrontEntry, rules_by_output, select
from stgp.tables.language import ABS, ADD, EXP, LOG, MUL, SUB, NodeTuple, number
from stgp.tables.model_file import read_model, write_model
from stgp.tables.own_functions import require_runnable
from stgp.tables.prediction import (
    ClassType,
    Prediction,
    Ranges,
    calls_in,
    class_codes,
    excess_over,
    log_probabilities,
    scores_of,
    typed_classes,
)
from stgp.trees.expr import Expr
from stgp.trees.primitive import AnyPrimitive


def outputs_of(targets: tuple[str, ...], classes: tuple[str, ...]) -> tuple[str, ...]:
    """What a model has a formula for: each target, each class, or the second of two classes."""
    return classes[1:] if len(classes) == 2 else classes or targets


@attrs.frozen(repr=False)
class Model:
    """Formulas that predict some columns of a table. Two models are equal if they predict alike.

    With no `classes`, each formula is the prediction of a target. With classes, each is the
    log-odds of one class against the rest: of two, the second is predicted where the one formula
    is above its threshold; of more, the one whose log-probability is furthest above its threshold.

    Attributes:
        targets: The names of the columns that are predicted. Only regression has several.
        classes: The names of the target's classes; none for regression.
        exprs: A formula for each of `outputs`.
        thresholds: One for each formula of a classifier. Without any, they are all 0, and the
            likeliest class is predicted.
        ranges: The least and the greatest value of each numeric input in the table.
        units: The unit of each target that has one.
        front: The formulas that `choose` can pick from, by output and then by size.
        seed: The seed of the fit.
        checksum: The checksum of the rows that were searched.

    For stgp's own use: `__init__`, `used`, `class_type`, and the `features` that the variables
    stand for.

    Example:
        >>> from stgp.tables import Model, fit
        >>> table = pd.DataFrame({"x": range(20), "y": range(1, 41, 2)})
        >>> model = fit(table, "y", seed=1, generations=1).model
        >>> model.formulas, model.ranges
        (['2*x + 1'], {'x': (0.0, 19.0)})
        >>> model.predict(pd.DataFrame({"x": [3]})).values
        array([7.])
        >>> model.save("model.json")
        >>> Model.load("model.json").choose(1).size
        1
        >>> model.to_sympy()
        2*x + 1
    """

    targets: tuple[str, ...]
    classes: tuple[str, ...]
    features: tuple[Feature, ...]
    exprs: tuple[Expr[object], ...]
    thresholds: tuple[float, ...] = ()
    ranges: Ranges = attrs.field(factory=dict, eq=False)
    units: Mapping[str, str] = attrs.field(factory=dict, eq=False)
    front: tuple[FrontEntry, ...] = attrs.field(default=(), eq=False)
    seed: int | None = attrs.field(default=None, eq=False)
    checksum: str | None = attrs.field(default=None, eq=False)
    class_type: ClassType = "str"

    @property
    def target(self) -> str:
        """The name of the target; or those of several, with commas between them."""
        return ", ".join(self.targets)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The target or the class that each formula is for."""
        return outputs_of(self.targets, self.classes)

    @property
    def formulas(self) -> list[str]:
        """Each formula, in the columns' own names."""
        printer = InfixPrinter({name: display_name(feature) for name, feature in self.used.items()})
        return list(map(printer.text, self.exprs))

    @property
    def size(self) -> int:
        """The number of nodes in all the formulas."""
        return sum(expr.size for expr in self.exprs)

    @functools.cached_property
    def used(self) -> dict[str, Feature]:
        """For stgp's own use: the features that the formulas use, by their variables' names."""
        indexes = features_used(self.exprs, self.features)
        return {variable_name(index): self.features[index] for index in indexes}

    @property
    def functions(self) -> list[AnyPrimitive]:
        """The functions that the formulas call, beyond arithmetic."""
        primitives = dict.fromkeys(call.primitive for call in calls_in(self.exprs))
        return [one for one in primitives if one not in language.ARITHMETIC]

    @property
    def _decision_formulas(self) -> tuple[Expr[object], ...]:
        """The formulas with their thresholds built in, to be compared with 0 or one another."""
        if not self.thresholds:
            return self.exprs
        measures = [e.nodes if len(self.exprs) == 1 else _log_logistic(e.nodes) for e in self.exprs]
        return tuple(
            language.tree_of((ADD, *nodes, number(-threshold)))
            for nodes, threshold in zip(measures, self.thresholds, strict=True)
        )

    def __str__(self) -> str:
        formulas = self.formulas
        if not self.classes:
            equations = zip(self.targets, formulas, strict=True)
            return "\n".join(f"{target} = {text}" for target, text in equations)
        if len(self.classes) == 2:
            no, yes = self.classes
            (threshold,) = self.thresholds or (0,)
            return f"{self.target} = {yes!r} if ({formulas[0]}) > {threshold:g} else {no!r}"
        if self.thresholds:
            pairs = zip(formulas, self.thresholds, strict=True)
            formulas = [f"log(logistic({text})) + {abs(shift):g}" for text, shift in pairs]
        lines = (f"  {label}: {text}" for label, text in zip(self.classes, formulas, strict=True))
        return "\n".join([f"{self.target} = the class with the greatest of", *lines])

    def __repr__(self) -> str:
        return f"<Model {self}>"

    def choose(self, choice: Choice | FrontEntry) -> Model:
        """The same model with other formulas of its `front`. Nothing is searched again.

        Args:
            choice: A size, for the largest formula that has no more nodes; "accurate", for the
                one of least validated error; "default"; or an entry of the front. A mapping
                gives a size or a word for some targets or classes, and leaves the others alone.

        Raises:
            StgpError: If the front has no such formula.
        """
        if not self.front:
            raise StgpError("This model has no front to choose from; release 0.1.0 kept none.")
        exprs = dict(zip(self.outputs, self.exprs, strict=True))
        for output, rule in rules_by_output(choice, self.outputs).items():
            entries = [entry for entry in self.front if entry.output == output]
            exprs[output] = select(entries, rule).model.exprs[0]
        return attrs.evolve(self, exprs=tuple(exprs.values()))

    def is_chosen(self, entry: FrontEntry) -> bool:
        """Whether an `entry` of the front is one of the formulas that the model uses."""
        return self.exprs[self.outputs.index(entry.output)] == entry.model.exprs[0]

    def front_table(self) -> pd.DataFrame:
        """The front as a data frame, with a row for each formula."""
        return pd.DataFrame(
            {
                "output": entry.output,
                "size": entry.size,
                "loss": entry.loss,
                "validated": entry.validated,
                "standard_error": entry.standard_error,
                entry.measure: entry.training[entry.measure],
                "chosen": self.is_chosen(entry),
                "formula": entry.formula,
            }
            for entry in self.front
        )

    def predict(self, table: StrPath | pd.DataFrame) -> Prediction:
        """Apply the formulas to each row of a table.

        Args:
            table: A file's path, or a data frame. Columns are matched by name, and only those
                that the formulas use need be there.

        Raises:
            StgpError: If the table cannot be read, or lacks a column.
        """
        notes: list[str] = []
        prediction = self.apply(table_to_predict(table, self.used.values(), notes))
        return attrs.evolve(prediction, notes=notes + prediction.notes)

    def apply(self, frame: pd.DataFrame) -> Prediction:
        """For stgp's own use: `predict`, for a frame whose columns are typed already."""
        require_runnable(self.functions, "The model")
        notes: list[str] = []
        wanted = features_used(self.exprs, self.features)
        columns = feature_values(self.features, frame, wanted, notes)
        excess = excess_over(self.ranges, self.used, columns, frame.index, notes)
        scores = scores_of(self.exprs, columns, len(frame))
        if (undefined := np.isnan(scores).any(axis=0)).any():
            where = rows_text(frame.index[np.flatnonzero(undefined)])
            notes.append(f"The formula is undefined in {where}; the prediction is empty there.")
        if not self.classes:
            values = scores[0] if len(scores) == 1 else scores.T
            return Prediction(values, notes, scores, excess, None)
        values_by_code = np.array([*typed_classes(self.classes, self.class_type), None], object)
        labels = values_by_code[class_codes(scores, self.thresholds)]
        return Prediction(labels, notes, scores, excess, np.exp(log_probabilities(scores)))

    def to_python(self) -> str:
        """A module that defines `predict`, a function of one row's cells."""
        require_runnable(self.functions, "The model")
        classes = typed_classes(self.classes, self.class_type)
        return python_source(self._decision_formulas, self.used, classes)

    def to_sympy(self) -> SympyExpr | list[SympyExpr]:
        """The formula as a SymPy expression; or if there are several, a list of them."""
        require_extra("tables", "sympy")
        from stgp.tables.exports.symbolic import to_sympy

        found = [to_sympy(expr, self.used) for expr in self.exprs]
        return found if len(found) > 1 else found[0]

    def to_sympy_source(self) -> str:
        """Python source that builds the result of `to_sympy`, as the variable `formula`."""
        found = self.to_sympy()
        import sympy

        # Unlike `str`, `srepr` keeps a column's name as a string, so that it is never parsed.
        named = dict(zip(self.outputs, found, strict=True)) if isinstance(found, list) else found
        return f"from sympy import *\n\nformula = {sympy.srepr(named)}"

    def to_latex(self) -> str:
        """The formula for LaTeX's math mode; or several, as aligned equations."""
        require_extra("tables", "sympy")
        from stgp.tables.exports.typesetting import to_latex

        return to_latex(self.exprs, self.used, self.outputs if self.exprs[1:] else ())

    def save(self, path: StrPath) -> None:
        """Write the model, with its front and the source of any function of your own, as JSON.

        Args:
            path: The file, which is replaced in one step if it exists.

        Raises:
            StgpError: If it cannot be written.
        """
        write_model(self, path)

    @staticmethod
    def load(
        path: StrPath, functions: Sequence[AnyPrimitive] = (), *, trust: bool = False
    ) -> Model:
        """Read what `save` wrote. No code in the file runs unless `trust` is true.

        Args:
            path: The file; or the folder of a fit.
            functions: Any primitives of your own that the formulas use.
            trust: Whether to run the file's source of those that `functions` lacks.

        Raises:
            StgpError: If the file is no model or is damaged, or if a function that it needs is
                missing or gives other values than it did.
        """
        model = inspect_model(path, functions, trust)
        require_runnable(model.functions, str(path))
        return model

    def with_one_formula(self, output: str, expr: Expr[object]) -> Model:
        """For stgp's own use: a model with just one formula, for one of `outputs`."""
        classes, thresholds, class_type = self.classes, self.thresholds, self.class_type
        if len(classes) > 2:
            if thresholds:  # From one for the log-probability to one for the log-odds.
                log = thresholds[classes.index(output)]
                thresholds = (round(log - math.log1p(-math.exp(log)), 3),)
            classes, class_type = (f"not {output}", output), "str"
        targets = self.targets if classes else (output,)
        return attrs.evolve(
            self,
            targets=targets,
            classes=classes,
            exprs=(expr,),
            class_type=class_type,
            thresholds=thresholds,
            front=(),
        )


def _log_logistic(x: NodeTuple) -> NodeTuple:
    """`log(1/(1 + exp(-x)))`, in a form that cannot overflow."""
    negative_part = (MUL, number(0.5), SUB, *x, ABS, *x)
    return (SUB, *negative_part, LOG, ADD, number(1), EXP, MUL, number(-1), ABS, *x)


def inspect_model(
    path: StrPath, functions: Sequence[AnyPrimitive] = (), trust: bool = False
) -> Model:
    """As `Model.load`, but it does not refuse a model whose own functions are missing.

    It can be printed, chosen from and saved, but it refuses to predict.
    """
    fields, entries = read_model(path, functions, trust)
    model = Model(**fields)
    front = (
        FrontEntry(model.with_one_formula(output, expr), **rest) for output, expr, rest in entries
    )
    return attrs.evolve(model, front=tuple(front))
