import io

import pandas as pd
import pytest

import stgp
from stgp.tables import fit, read_table
from stgp.tables.headers import split_unit, units_of

ROWS = [
    (1.5, 1200, "café"),
    (-2.25, 30, "tea, hot"),
    (None, 45000, "café"),
    *((n / 4, n, "tea") for n in range(6)),
]
CLEAN = pd.DataFrame(ROWS, columns=["größe", "net price", "drink"])
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")


def workbook(**options):
    CLEAN.to_excel(file := io.BytesIO(), index=False, **options)
    return file.getvalue()


SAVED = {
    "bom": CSV.encode("utf-8-sig"),
    "windows": EUROPEAN.encode("cp1252"),
    "unicode text": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "title": ("Sales for May\n\n" + CSV).encode(),
    "spreadsheet title": ("sep=;\r\nSales, May;;\r\n;;\r\n" + EUROPEAN + ";;\r\n").encode(),
    "title of two cells": ("Sales,May\n" + CSV).encode(),
    "blank rows": CSV.replace("\n", "\n\n").encode(),
    "spaces": CSV.replace("größe,net price,", " größe , net  price, ")
    .replace(",30,", ", 30 ,")
    .encode(),
    "trailing commas": CSV.replace("\n", ",\n").encode(),
    "thousands": CSV.replace("45000", '"45,000"').replace("1200", '"$1,200"').encode(),
    "european thousands": EUROPEAN.replace("45000", "45.000").replace("1200", "1.200").encode(),
    "marks for missing": CSV.replace("\n,45000", "\n?,45000")
    .replace("-2", "\N{MINUS SIGN}2")
    .encode(),
    "old mac": CSV.replace("\n", "\r").encode(),
    "parquet": CLEAN.to_parquet(),
    "xlsx": workbook(),
    "xlsx with margins": workbook(startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(name, tmp_path):
    (path := tmp_path / "table").write_bytes(SAVED[name])
    pd.testing.assert_frame_equal(
        read_table(path).reset_index(drop=True), CLEAN, check_dtype=False, check_column_type=False
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"1,2\n3,4\n", "Row 1 has numbers where the names"),
        (b"a;b\n950;1\n1.200;2\n", "'1.200' may have a decimal point or a thousands"),
        (b"a,b\n" + b"<1,1\n" * 9 + b"".join(b"%d,1\n" % n for n in range(20)), "row 2 has '<1'"),
        (b"a,a\n1,2\n", "2 columns are called 'a'"),
        (CSV.replace(",30,", ",3O,").encode(), "'net price' holds numbers, but row 3 has '3O'"),
        (CSV.replace(",30,", ",€,").encode(), "row 3 has '€'"),
        (CSV.replace(",30,", ",30,1,").encode(), "line 3"),
        (CSV.replace("1.5,", "1,5,").encode(), "Cannot read"),
        (b"a\tb\n1,200\t1\n3,400\t2\n", "decimal comma or a thousands"),
        (b"PK\x03\x04junk", "Cannot read"),
        (b"PAR1junk", "Cannot read"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=range(13),
)
def test_what_cannot_be_read_is_named(data, message, tmp_path):
    (path := tmp_path / "table.csv").write_bytes(data)
    with pytest.raises(stgp.StgpError, match=message):
        read_table(path)


def test_a_row_of_totals_is_not_fitted(tmp_path, cli):
    rows = "".join(f"shop {n % 2},{n},{2**n}\n" for n in range(9))
    (path := tmp_path / "table.csv").write_text(f"shop,size,sales\n{rows}Total,,511\n")
    cli("fit", path, "--target", "sales").refuses("Row 11 holds the totals")
    path.write_text(f"shop,size,sales\n{rows}shop 1,9,511\n")
    assert cli("fit", path, "--target", "sales", "--generations", 0).status == 0
    path.write_text(f"shop,size,sales\n{rows}Total,4,511\n")
    cli("fit", path, "--target", "sales").refuses("Row 11 holds the totals")


def test_names_and_words_are_kept(tmp_path):
    (path := tmp_path / "table.csv").write_text(",,T,t,w\ng,a,1,None,None\ng,b,2,3,-\ng,c,3,-,NA\n")
    found = read_table(path).astype(object).fillna("").to_dict("list")
    assert (found["T"], found["t"], found["w"]) == ([1, 2, 3], ["", 3, ""], ["None", "-", ""])


def test_predict_reads_by_the_model_and_writes_cells_back_as_they_were(tmp_path, cli):
    rows = [
        (code, flag, x) for code in ("01", "02", "A1") for flag in (True, False) for x in range(9)
    ]
    frame = pd.DataFrame(rows, columns=["code", "flag", "x"])
    frame["y"] = frame.x + 10 * (frame.code == "02") + 100 * frame.flag
    model = fit(frame, "y", seed=1, generations=3, hold_out=0).model
    model.save(tmp_path / "model.json")
    given = ["code,flag,x,zip,note", "02,1,1,00501,5%", "01,0,NA,,7", "NA,NA,NA,NA,NA"]
    (path := tmp_path / "new.csv").write_text("\n".join(given))
    predicted = ["prediction", 111.0, 4.0, 104.0]
    ran = cli("predict", tmp_path / "model.json", path)
    assert ran.out.splitlines() == [f"{a},{b}" for a, b in zip(given, predicted, strict=True)]
    assert "'flag' is empty in row 4" in ran.err
    exec(model.to_python(), scope := {})
    assert scope["predict"](code=2.0, flag="TRUE", x=1) == 111


def test_a_column_that_only_looks_like_an_identifier_can_be_kept():
    frame = pd.DataFrame({"atomic_number": range(20), "w": [1, 2] * 10, "y": range(0, 40, 2)})
    assert "--keep" in fit(frame, "y", generations=0).notes[0]
    assert fit(frame, "y", generations=0, keep=["atomic_number"]).model.formulas == [
        "2*atomic_number"
    ]


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("speed [m/s]", "speed", "m/s"),
        ("speed (m/s)", "speed", "m/s"),
        ("rho (kg m-3)", "rho", "kg m^-3"),
        ("c [J/kg K]", "c", "J/(kg K)"),
        ("Temp (C)", "Temp", "°C"),
        ("charge (C)", "charge", "C"),
        ("Re [-]", "Re", "1"),
        *((text, text, "") for text in ("price (2020)", "x(t)", "x[1]", "a [9**9**9]", "(m)")),
    ],
)
def test_a_header_gives_its_unit(header, name, unit):
    assert split_unit(header) == (name, unit)


def test_a_column_is_found_without_its_unit_and_converted_to_the_models():
    frame = pd.DataFrame({"t [s]": range(1, 21), "T (min)": 1, "T (max)": 1})
    frame["way (m)"] = 3 * frame["t [s]"]
    assert units_of(frame) == {"t [s]": "s", "way (m)": "m"}
    model = fit(frame, "way", seed=1, generations=2).model
    assert [(f.name, f.unit) for f in model.features] == [("t", "s")]
    for header, distance in ("t", 6), ("t [s]", 6), ("t (min)", 360):
        assert model.predict(pd.DataFrame({header: [2]})).values == pytest.approx([distance])
    with pytest.raises(stgp.StgpError, match="is in kg, which cannot be converted"):
        model.predict(pd.DataFrame({"t [kg]": [2]}))
