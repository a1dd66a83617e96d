"""A model's front and figures as plain text."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from stgp.tables.front import FrontEntry, select
from stgp.tables.model import Model
from stgp.words import table_text, value_text

_MAX_FORMULA_LENGTH = 70
_MAX_ROWS = 10
_REGRESSION_FIGURES = ("r2", "rmse", "relative_rmse", "mae", "rows", "undefined")
_CLASS_FIGURES = ("accuracy", "balanced_accuracy", "log_loss")


def front_text(model: Model, whole: bool = False) -> str:
    """A table for each target or class, with `*` at the chosen formula.

    Unless it is wanted `whole`, it has only the main steps of each front, and cuts formulas short.
    """

    def row(entry: FrontEntry) -> list[object]:
        text = entry.formula
        if len(text) > _MAX_FORMULA_LENGTH and not whole:
            text = f"{text[: _MAX_FORMULA_LENGTH - 4]} ..."
        figure = f"{entry.training[entry.measure]:z.5f}"
        return ["*" * model.is_chosen(entry), entry.size, _validated(entry), figure, text]

    tables, count = [], 0
    for output in model.outputs:
        entries = [entry for entry in model.front if entry.output == output]
        shown = entries if whole else _main_steps(entries, model)
        measure = f"training {entries[0].measure.replace('_', ' ')}"
        of_output = f" for {output}" if len(model.outputs) > 1 else ""
        head = ["", "size", f"validated {entries[0].loss}", measure, f"formula{of_output}"]
        tables.append(table_text([head, *map(row, shown)]))
        count += len(shown)
    text = "\n\n".join(tables)
    if count < len(model.front):
        total = len(model.front)
        text += f"\n   ({count} of {total} formulas; `stgp choose` or `front` has them all)"
    return text


def _main_steps(entries: Sequence[FrontEntry], model: Model) -> list[FrontEntry]:
    """The smallest, the chosen and the most accurate formula, and those that gain the most."""
    shown = list(entries)
    kept = [entries[0], select(entries, "accurate"), *filter(model.is_chosen, entries)]

    def gain(at: int) -> float:
        best_smaller = min(entry.validated for entry in shown[:at])
        return best_smaller / shown[at].validated if shown[at].validated else math.inf

    while len(shown) > (_MAX_ROWS if len(model.outputs) == 1 else _MAX_ROWS // 2):
        del shown[min((at for at, entry in enumerate(shown) if entry not in kept), key=gain)]
    return shown


def _validated(entry: FrontEntry) -> str:
    return f"{entry.validated:.4g} ± {entry.standard_error:.2g}"


def chosen_text(model: Model) -> str:
    """A model's formulas, with the figures that the front has for each of them alone."""
    lines = []
    for entry in filter(model.is_chosen, model.front):
        line = f"size {entry.size}, validated {entry.loss} {_validated(entry)}"
        if len(model.outputs) == 1:
            lines += [line, figures_text(entry.model, entry.training, entry.held_out)]
        else:
            side = "held out" if entry.held_out else "training"
            figure = value_text((entry.held_out or entry.training)[entry.measure])
            lines.append(
                f"{entry.output}: {line}, {side} {entry.measure.replace('_', ' ')} {figure}"
            )
    return "\n".join([str(model), "", *lines]).rstrip()


def figures_text(model: Model, training: Mapping[str, float], held_out: Mapping[str, float]) -> str:
    """A model's figures: a line for each set of rows, or for classes a table with a baseline."""
    sides = {"training": training, "held out": held_out}
    if model.classes:
        return _class_table(model, {name: figures for name, figures in sides.items() if figures})
    lines = []
    for target in model.targets:
        suffix, of_target = (f" {target}", f" for {target}") if len(model.targets) > 1 else ("", "")
        for name, figures in sides.items():
            keys = (key for key in _REGRESSION_FIGURES if key + suffix in figures)
            listed = ", ".join(f"{key} {value_text(figures[key + suffix])}" for key in keys)
            lines.append(f"{name}{of_target}: {listed or 'no rows'}")
    return "\n".join(lines)


def _class_table(model: Model, sides: Mapping[str, Mapping[str, float]]) -> str:
    """A classifier's figures, with a column for each set of rows and the last one's baseline."""
    last = list(sides.values())[-1]

    def row(key: str, title: str) -> list[str]:
        values = [*(figures.get(key) for figures in sides.values()), last.get(f"baseline_{key}")]
        return [title, *(f"{v:.3f}" if isinstance(v, float) else str(v or "") for v in values)]

    keys = [*(f"recall {label}" for label in model.classes), "rows"]
    if any("undefined" in figures for figures in sides.values()):
        keys.append("undefined")
    rows = [row(key, key.replace("_", " ")) for key in _CLASS_FIGURES]
    return table_text([["", *sides, "baseline"], *rows, *(row(key, key) for key in keys)])
