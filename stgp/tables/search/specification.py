"""The options of the search for one target's formulas, and the front that it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import attrs

from stgp.aliases import Floats
from stgp.storage import StrPath
from stgp.trees.expr import Expr
from stgp.trees.primitive import AnyPrimitive
from stgp.types.units import Unit

LossFunction: TypeAlias = Callable[[Floats, Floats], Floats]
"""Takes the actual and the predicted values, and gives the loss of each row."""

Nesting: TypeAlias = int | Mapping[str, Mapping[str, int]]

DEFAULT_POPULATION = 100
DEFAULT_MAX_SIZE = 80
LOSSES = ("auto", "squared", "absolute", "huber", "relative")


@attrs.frozen(kw_only=True, eq=False)
class FormulaOptions:
    """The options of `find_formulas`. Columns are named as the formulas' variables are.

    Attributes:
        seed: Makes the search repeatable, if its budget is `generations`.
        seconds: The time to search for, counted from the start of the run.
        generations: The number of generations to search for. One of the two budgets is required.
        population: The number of new formulas in each generation.
        max_size: The most nodes in a formula.
        functions: Names among the stock functions, and primitives over floats; by default all
            the stock ones.
        is_class: Whether the target is 1 for the rows of a class and 0 for the others. The
            formulas are then its log-odds, and `loss` must be "auto".
        weights: A positive weight for each row.
        loss: One of `LOSSES`, or a function that is least where the prediction is right.
        initial: Formulas to start from, within the limits below. Their constants are fitted again.
        nesting: How deeply functions may be nested; or for a function's name, how deeply each
            other one may be nested inside it, as in `{"sin": {"sin": 0, "exp": 1}}`.
        units: The unit of each column that has one. The others are pure numbers.
        target_unit: The unit of the target, if it is known.
        pure_constants: Whether constants must be pure numbers. Otherwise one may have any unit.
        workers: How many threads to use; by default one for each core.
        out: A folder to keep the run in.
        resume: Whether to continue the run that is in `out`. Only the budgets and `workers` may
            differ from those that it was started with.
    """

    seed: int
    seconds: float | None = None
    generations: int | None = None
    population: int = DEFAULT_POPULATION
    max_size: int = DEFAULT_MAX_SIZE
    functions: Sequence[str | AnyPrimitive] | None = None
    is_class: bool = False
    weights: Floats | None = None
    loss: str | LossFunction = "auto"
    initial: Sequence[Expr[object]] = ()
    nesting: Nesting | None = None
    units: Mapping[str, Unit] = attrs.Factory(dict)
    target_unit: Unit | None = None
    pure_constants: bool = False
    workers: int | None = None
    out: StrPath | None = None
    resume: bool = False


@attrs.frozen
class Formula:
    """One formula of a front. Its errors are weighted means of the front's loss over the rows.

    Attributes:
        expr: The formula, with its constants as they are printed.
        training_error: On the rows that its constants were fitted to.
        validated_error: On each row in turn, with the constants fitted to the other rows.
        standard_error: The standard error of `validated_error`.
    """

    expr: Expr[object]
    training_error: float
    validated_error: float
    standard_error: float

    @property
    def size(self) -> int:
        return self.expr.size


@attrs.frozen
class FormulaFront:
    """The result of a search.

    Attributes:
        formulas: In order of size, each with less training error than those before it. The last
            is the most accurate that the data supports; a larger one would only fit noise.
        default: The index of the formula to use, unless the user chooses another.
        loss: The name of the loss that the errors are of. It is "log" for a class.
        evaluations: How many programs were scored.
        generation: The number of the last generation.
        interrupted: Whether Ctrl-C ended the search.
    """

    formulas: tuple[Formula, ...]
    default: int
    loss: str
    evaluations: int
    generation: int
    interrupted: bool

    @property
    def chosen(self) -> Formula:
        return self.formulas[self.default]
