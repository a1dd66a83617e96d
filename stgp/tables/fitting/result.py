"""`Fit`, and how its model, thresholds and figures are built from the searches' fronts."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from stgp.aliases import Floats
from stgp.tables.features import features_used, without_unused_levels
from stgp.tables.fitting.figures import Figures, class_figures, combined_figures, regression_figures
from stgp.tables.fitting.preparation import PreparedTable
from stgp.tables.fitting.splitting import Rows
from stgp.tables.fitting.text import figures_text, front_text
from stgp.tables.front import Choice, FrontEntry
from stgp.tables.model import Model, outputs_of
from stgp.tables.options import FitOptions
from stgp.tables.prediction import scores_of
from stgp.tables.search.specification import Formula, FormulaFront
from stgp.trees.expr import Tree

_LOSS_NAMES = {
    "squared": "rmse",
    "relative": "relative rmse",
    "absolute": "mae",
    "huber": "huber loss",
    "log": "log loss",
}
_POOR_RECALL = 0.5
"""A class whose recall is below this is mostly missed."""
_RARE = 0.4
"""A class is rare if it has less than this much of an equal share: of two, under a fifth."""
_WORTHWHILE_GAIN = 0.05
"""The least gain in balanced accuracy for which an "auto" decision gives up plain accuracy."""


@attrs.frozen(eq=False, repr=False)
class Fit:
    """The result of `fit`. It prints as the front, the formula and its figures.

    Attributes:
        model: The chosen formulas.
        training: Its figures on the rows that were not held out.
        held_out: Its figures on the rows that guided no choice; empty if there are none.
        generation: The number of the last generation of the longest search.
        evaluations: How many formulas were scored.
        seconds: How long the call took.
        seed: The seed that was given or drawn.
        interrupted: Whether Ctrl-C ended the search early.

    For stgp's own use: `__init__`.

    Example:
        >>> from stgp.tables import fit
        >>> table = pd.DataFrame({"x": range(20), "y": range(1, 41, 2)})
        >>> found = fit(table, "y", seed=1, generations=1)
        >>> found.training["rows"], found.held_out["rows"]
        (16, 4)
        >>> found.choose(1).training["r2"] < found.training["r2"]
        True
    """

    model: Model
    generation: int
    evaluations: int
    seconds: float
    seed: int
    interrupted: bool
    _prepared: PreparedTable
    _notes: tuple[str, ...]

    @property
    def front(self) -> tuple[FrontEntry, ...]:
        """For each target or class, the formulas that no smaller one beat."""
        return self.model.front

    @functools.cached_property
    def training(self) -> Mapping[str, float]:
        """The model's figures on the rows that were not held out."""
        return figures_of(self.model, self._prepared, self._prepared.training)

    @functools.cached_property
    def held_out(self) -> Mapping[str, float]:
        """Its figures on the rows that guided no choice; empty if there are none."""
        return figures_of(self.model, self._prepared, self._prepared.held_out)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed or left out, and which classes the model mostly misses."""
        notes = list(self._notes)
        if self.model.thresholds:
            notes.append(
                "So that rare classes are found, each probability is weighed against its class's "
                "share. That costs accuracy, which --decision likeliest (`decision=`) favours."
            )
        for label in self.model.classes:
            if (recall := self.training[f"recall {label}"]) < _POOR_RECALL:
                found = f"only {recall:.0%}" if recall else "none"
                notes.append(
                    f"The model finds {found} of the training rows of {label!r}; its "
                    "probabilities may still rank them."
                )
        return tuple(notes)

    def choose(self, choice: Choice | FrontEntry) -> Fit:
        """The same fit with another `choice` from its front, as in `Model.choose`."""
        return attrs.evolve(self, model=self.model.choose(choice))

    def __str__(self) -> str:
        figures = figures_text(self.model, self.training, self.held_out)
        return f"{front_text(self.model)}\n\n{self.model}\n\n{figures}"

    def __repr__(self) -> str:
        return f"<Fit {self.model}>"


def model_of(prepared: PreparedTable, fronts: Sequence[FormulaFront], options: FitOptions) -> Model:
    """The model that has the default formula of each front, one for each target or class."""
    units = zip(prepared.targets, prepared.target_units, strict=True)
    exprs = [formula.expr for front in fronts for formula in front.formulas]
    model = Model(
        prepared.targets,
        prepared.classes,
        without_unused_levels(prepared.features, exprs),
        tuple(front.chosen.expr for front in fronts),
        ranges=prepared.ranges,
        units={target: unit for target, unit in units if unit},
        seed=options.seed,
        checksum=prepared.checksum,
        class_type=prepared.class_type,
    )
    model = attrs.evolve(model, thresholds=_thresholds(model, prepared, options))
    entries = []
    for output, front in zip(outputs_of(prepared.targets, prepared.classes), fronts, strict=True):
        models = [model.with_one_formula(output, formula.expr) for formula in front.formulas]
        loss = _LOSS_NAMES.get(front.loss, front.loss)
        training, held_out = (
            _figures_of_each(models, prepared, rows, {output: loss})
            for rows in (prepared.searched_for(output), prepared.held_out[: prepared.search_rows])
        )
        for at, formula in enumerate(front.formulas):
            error, is_default = _readable_error(formula, loss), at == front.default
            entry = FrontEntry(models[at], loss, *error, is_default, training[at], held_out[at])
            entries.append(entry)
    return attrs.evolve(model, front=tuple(entries))


def _thresholds(model: Model, prepared: PreparedTable, options: FitOptions) -> tuple[float, ...]:
    """The thresholds that maximise balanced accuracy, if the options call for them; else none."""
    if not model.classes or options.decision == "likeliest" or options.class_weight is not None:
        return ()
    shares = dict(zip(model.classes, prepared.class_shares().tolist(), strict=True))
    logs = [math.log(share) for share in shares.values()]
    exact = logs if len(logs) > 2 else [logs[1] - logs[0]]
    balancing = tuple(float(f"{value:.3g}") for value in exact)
    if options.decision == "balanced":
        return balancing
    rows = prepared.searched
    scores = scores_on_rows(model.exprs, prepared, rows)
    likeliest, balanced = (
        _figures(one, scores, prepared, rows, {})
        for one in (model, attrs.evolve(model, thresholds=balancing))
    )
    rare = [label for label, share in shares.items() if share * len(shares) < _RARE]
    is_missed = any(likeliest.get(f"recall {label}", 0) < _POOR_RECALL for label in rare)
    gain = balanced["balanced_accuracy"] - likeliest["balanced_accuracy"]
    return balancing if is_missed and gain >= _WORTHWHILE_GAIN else ()


def _readable_error(formula: Formula, loss: str) -> tuple[float, float]:
    """A formula's validated error and its standard error. A mean of squares is shown as a root."""
    if loss not in ("rmse", "relative rmse"):
        return formula.validated_error, formula.standard_error
    root = math.sqrt(formula.validated_error)
    return root, formula.standard_error / (2 * root) if root else 0.0


def scores_on_rows(exprs: Sequence[Tree], prepared: PreparedTable, rows: Rows) -> Floats:
    """The value of each formula on some rows of a table."""
    wanted = features_used(exprs, prepared.features)
    return scores_of(exprs, prepared.columns(rows, wanted), len(rows))


def figures_of(model: Model, prepared: PreparedTable, rows: Rows) -> Figures:
    """A whole model's figures on some rows."""
    if not len(rows):
        return {}
    losses = {entry.output: entry.loss for entry in model.front}
    return _figures(model, scores_on_rows(model.exprs, prepared, rows), prepared, rows, losses)


def _figures_of_each(
    models: Sequence[Model], prepared: PreparedTable, rows: Rows, losses: Mapping[str, str]
) -> list[Figures]:
    """The figures of several models that have one formula each, evaluated together."""
    if not len(rows):
        return [{} for _ in models]
    scores = scores_on_rows([model.exprs[0] for model in models], prepared, rows)
    return [_figures(m, scores[at : at + 1], prepared, rows, losses) for at, m in enumerate(models)]


def _figures(
    model: Model, scores: Floats, prepared: PreparedTable, rows: Rows, losses: Mapping[str, str]
) -> Figures:
    """A model's figures from its formulas' `scores`. `losses` names each target's loss."""
    weights = prepared.weights[rows]
    if model.classes:
        actual, prior = prepared.actual[0, rows], prepared.class_shares()
        if len(model.classes) < len(prepared.classes):  # It tells one class from the rest.
            code = prepared.classes.index(model.classes[1])
            actual, prior = actual == code, np.array([1 - prior[code], prior[code]])
        return class_figures(
            scores, actual.astype(np.intp), weights, model.classes, prior, model.thresholds
        )
    by_target = {}
    for target, predicted in zip(model.targets, scores, strict=True):
        actual = prepared.values(target)[rows]
        if (filled := ~np.isnan(actual)).any():
            by_target[target] = regression_figures(
                predicted[filled], actual[filled], weights[filled], losses[target]
            )
    return combined_figures(by_target) if len(model.targets) > 1 else by_target.get(target, {})
