"""The content of a fit's report page, which is stored so that `stgp report` needs no table."""

from __future__ import annotations

import numpy as np

from stgp.errors import StgpError
from stgp.extras import require_extra
from stgp.storage import as_json_value
from stgp.tables.fitting.preparation import PreparedTable
from stgp.tables.fitting.result import Fit, scores_on_rows
from stgp.tables.model import Model
from stgp.tables.options import FitOptions
from stgp.tables.prediction import class_codes

_MAX_PLOTTED = 1500


def page_content(found: Fit, prepared: PreparedTable, options: FitOptions) -> object:
    """The `report` of a fit's document, as docs/formats.md describes it."""
    require_extra("tables", "sympy")
    from stgp.tables.exports.typesetting import typeset

    model = found.model
    heads = [f"log-odds of {name}" if model.classes else name for name in model.outputs]
    units = {feature.name: feature.unit for feature in model.used.values() if feature.unit}
    front = [
        {
            "output": entry.output,
            "size": entry.size,
            "formula": entry.formula,
            "figure": entry.training[entry.measure],
            "validated": entry.validated,
            "standard_error": entry.standard_error,
            "chosen": model.is_chosen(entry),
        }
        for entry in model.front
    ]
    return as_json_value(
        {
            "classes": model.classes,
            "formula": str(model),
            "source": _source(model),
            "typeset": typeset(model.exprs, model.used, heads),
            "units": units | dict(model.units),
            "notes": found.notes,
            "figures": {"training": found.training, "held out": found.held_out},
            "measure": "balanced accuracy" if model.classes else "R²",
            "loss": " or ".join(dict.fromkeys(entry.loss for entry in model.front)),
            "front": front,
            "targets": _plotted(model, prepared),
            "settings": options.described(),
        }
    )


def _source(model: Model) -> str:
    """The model as Python, or a comment that says why not. A failure must not lose the fit."""
    try:
        return model.to_python()
    except StgpError as error:
        return f"# {error}"


def _plotted(model: Model, prepared: PreparedTable) -> list[dict[str, object]]:
    """For each target, its actual and predicted values on some rows where both exist."""
    side, rows = (
        ("held out", prepared.held_out)
        if len(prepared.held_out)
        else ("training", prepared.training)
    )
    rows = rows[:_MAX_PLOTTED]
    scores = scores_on_rows(model.exprs, prepared, rows)
    if model.classes:
        codes = class_codes(scores, model.thresholds)
        scores = np.where(codes < 0, np.nan, codes)[None]
    plotted: list[dict[str, object]] = []
    pairs = np.stack([prepared.actual[:, rows], scores], axis=1)
    for target, pair in zip(model.targets, pairs, strict=True):
        pair = pair[:, ~np.isnan(pair).any(axis=0)]
        actual, predicted = np.array(model.classes)[pair.astype(int)] if model.classes else pair
        plotted.append({"name": target, "rows": side, "actual": actual, "predicted": predicted})
    return plotted
