"""The models in `fixtures/format-1-models`. Run under release 0.1.0, this file writes that folder.

`predicted.json` is what that release predicted with each, for a data frame and for a file.
"""

import json
import math
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from stgp import primitive
from stgp.cli import main
from stgp.tables import Model, fit

FOLDER = Path(__file__).parent / "fixtures" / "format-1-models"
FITTED = {"number": "cost", "two-classes": "big", "three-classes": "band"}
EVERY_FUNCTION = (
    "add(if_(x2, div(sqrt(x0), log(x0)), sub(exp(mul(-0.5, x0)), square(sin(x0)))), "
    "add(when(x1, cos(x0)), add(when(x3, tanh(x0)), add(when(x5, 7.0), when(x6, 100.0)))))"
)


@primitive
def ramp(x: float) -> float:
    return x if x > 0 else 0.0


def training_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "net mass": rng.uniform(1, 9, 90).round(2),
            "metal": np.repeat(["Co", "Iron ore", "Zn"], [40, 30, 20]),
            "sealed": rng.choice([True, False], 90, p=[0.6, 0.4]),
        }
    )
    cost = 2 * table["net mass"] + 5 * (table["metal"] == "Co") + 3 * table["sealed"]
    table.loc[::15, "net mass"] = None
    table["sealed"] = table["sealed"].astype(object).mask(table.index % 30 == 7)
    band = pd.cut(cost, [0, 11, 17, 99], labels=["low", "mid", "high"]).astype(str)
    return table.assign(cost=cost, big=np.where(cost > 14, "yes", "no"), band=band)


def new_rows():
    """Other spellings of the names and the categories, empty cells, and undefined values."""
    return pd.DataFrame(
        {
            "Net_Mass": [4.0, 2.5, math.nan, -1.0, 1.0, 30.0, 7.25, 3.0],
            "METAL": ["Co", "CO", " co ", "iron  ORE", "Na", "NA", None, "Tin"],
            "sealed": [True, "TRUE", "01", 0, "false", None, "?", 1.0],
        }
    )


def predictions(model, folder):
    found = {"frame": model.predict(new_rows()), "file": model.predict(folder / "rows.csv")}
    return {
        source: {"values": one.values.tolist(), "scores": one.scores.tolist()}
        for source, one in found.items()
    }


def write():
    from stgp.tables import language
    from stgp.tables.model import set_for

    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    os.chdir(FOLDER)
    new_rows().to_csv("rows.csv", index=False, na_rep="NA")
    table, models = training_table(), {}
    inputs = ["net mass", "metal", "sealed"]
    for name, target in FITTED.items():
        found = fit(table[[*inputs, target]], target, seed=1, generations=5, population=50)
        models[name] = found.model
    features = models["number"].features
    primitives = set_for(features, [*language.FUNCTIONS, ramp])
    for name, text in ("every-function", EVERY_FUNCTION), ("own-function", "ramp(sub(x0, 3.0))"):
        models[name] = Model("cost", (), features, (primitives.parse(text),))
    for name, model in models.items():
        model.save(f"{name}.json")
    predicted = {name: predictions(model, FOLDER) for name, model in models.items()}
    Path("predicted.json").write_text(json.dumps(predicted) + "\n")
    for target in "cost", "big":
        table[[*inputs, target]].to_csv("table.csv", index=False)
        command = f"fit table.csv --target {target} --generations 2 --population 8 --seed 1"
        main([*command.split(), "--run", f"run-{target}"])
    for path in [Path("table.csv"), *Path().glob("*/.lock")]:
        path.unlink()


if __name__ == "__main__":
    write()
