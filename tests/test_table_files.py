import io

import pandas as pd
import pytest

import stgp
from stgp.tables import fit, read_table
from stgp.tables.files.headers import split_unit, units_of

ROWS = [
    (1.5, 1200, "café"),
    (-2.25, 30, "tea, hot"),
    (None, 45000, "café"),
    *((n / 4, n, "tea") for n in range(6)),
]
CLEAN = pd.DataFrame(ROWS, columns=["größe", "net price", "drink"])
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")


def quick_fit(table, target, generations, **options):
    return fit(table, target, seed=1, generations=generations, population=20, workers=1, **options)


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
    "stray NUL": CSV.replace("café", "café\0", 1).encode(),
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


def read(text, tmp_path):
    (path := tmp_path / "table.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path)


def as_lists(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


XY = {"x": [0.001, 2.5, 3.75], "y": [10, 20, 35]}
BODY = "0.001,10\n2.5,20\n3.75,35\n"
SPACED = BODY.replace(",", "  ")
EXPORTS = {
    "comments": '# run 3, probe "A\nx,y\n' + BODY.replace("2.5", "# refilled, 3 ml\n#2.4,19\n2.5"),
    "settings": "Model,UV-1\nPoints,3\n" * 30 + "Operator,Bob\nx,y\n" + BODY,
    "sections": "[Header]\nGain=4\n\n[Data]\nx,y\n" + BODY + "[End]\n",
    "numpy": "# a scan\n# x y\n" + SPACED,
    "numpy with commas": "# x,y\n" + BODY,
    "matlab": "% made on day 3\n% x\ty\n" + BODY.replace(",", "\t"),
    "aligned": "Results of the run\n\n      x   y\n  -----  --\n  0.001  10\n    2.5  20\n   3.75  35\n",
    "aligned by tabs": "x\t\ty\n0.001\t10\n2.5\t\t20\n3.75\t\t35\n",
    "spaces and decimal commas": "x y\n" + SPACED.replace(".", ","),
    "fortran": " x y\n 1.0D-3 1.0D+01\n 2.5D0 2.0d+01\n .375D+01 3.5D1\n",
    "markdown": "```\n| x | y |\n|---|--:|\n| 0.001 | 10 |\n| 2.5 | 20 |\n| 3.75 | 35 |\n```\n",
    "footnote": "x,y\n" + BODY + ",\nSource: the lab,\n",
    "units": "x,y\nm,kg\n" + BODY,
    "units in a comment": "# x y\n# [m] [counts]\n" + SPACED,
    "summaries": "x,y\n" + BODY + "Total,65\nMean,21.7\nSD,12.6\n",
    "R": '"x" "y"\n"1" 0.001 10\n"2" 2.5 20\n"3" 3.75 35\n',
    "R's csv": '"","x","y"\n"1",0.001,10\n"2",2.5,20\n"3",3.75,35\n',
    "printed frame": "       x   y\n0  0.001  10\n1  2.500  20\n2  3.750  35\n",
    "Stata": (
        "     +-----------+\n     |    x    y |\n     |-----------|\n  1. | .001   10 |\n"
        "  2. |  2.5   20 |\n     |-----------|\n  3. | 3.75   35 |\n     +-----------+\n"
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_what_instruments_and_programs_write_is_read(name, tmp_path):
    found = read(EXPORTS[name], tmp_path)
    assert as_lists(found.drop(columns="Unnamed: 0", errors="ignore")) == XY


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (BODY, {"x1": XY["x"], "x2": XY["y"]}),
        ("Scan 3 of the day\n" + SPACED, {"x1": XY["x"], "x2": XY["y"]}),
        ("5.1,setosa\n4.9,setosa\n", {"x1": [5.1, 4.9], "x2": ["setosa"] * 2}),
        ("1,,3\n4,5,6\n7,8,9\n", {"x1": [1, 4, 7], "x2": [None, 5, 8], "x3": [3, 6, 9]}),
        ("land,2019,2020\nA,1,2\nB,3,4\n", {"land": ["A", "B"], "2019": [1, 3], "2020": [2, 4]}),
        ("t (s) v [m/s]\n1 2\n3 4\n", {"t (s)": [1, 3], "v [m/s]": [2, 4]}),
        ("flow rate  drop\n1 2\n3 4\n", {"flow rate": [1, 3], "drop": [2, 4]}),
        ('town n\n"New York" 1\nUlm NA\n', {"town": ["New York", "Ulm"], "n": [1, None]}),
        ("g,x\na|b; c,1\nd|e; f,2\n", {"g": ["a|b; c", "d|e; f"], "x": [1, 2]}),
        ("s,400.5\na,1\nb,2\nc,4\n", {"s": ["a", "b", "c"], "400.5": [1, 2, 4]}),
        ("x\ty\n1 200\t1\n3 400\t2\n", {"x": [1200, 3400], "y": [1, 2]}),
        ("x\n1.5\n2\n", {"x": [1.5, 2]}),
        ("town\nNew York\nSan Jose\n", {"town": ["New York", "San Jose"]}),
        ("g,x\nA,\nB,1\nC,2\n", {"g": ["A", "B", "C"], "x": [None, 1, 2]}),
        ("c,x\n#ff0,1\n#N/A,2\n", {"c": ["#ff0", None], "x": [1, 2]}),
        ('c,x\n"a\n# b",1\nd,2\n', {"c": ["a # b", "d"], "x": [1, 2]}),
        ('x,y\n"0,125",1\n"1,250",2\n', {"x": [0.125, 1.25], "y": [1, 2]}),
        ("x;y\n1,125;1'200\n2,250;(3)\n", {"x": [1.125, 2.25], "y": [1200, -3]}),
        ("x,y\n0.00000000000000001234567,.a\n2,1\n", {"x": [1.234567e-17, 2], "y": [None, 1]}),
        ("h,y\n5'10,1\n6'1,2\n", {"h": ["5'10", "6'1"], "y": [1, 2]}),
        ("n,y\n1,1\n2,2\n3+,4\n", {"n": ["1", "2", "3+"], "y": [1, 2, 4]}),
        ("e,y\nCo,1\nCO,2\nNa,4\nNA,9\n", {"e": ["Co", "CO", "Na", None], "y": [1, 2, 4, 9]}),
        ("e,y\nBonn,1\nBONN ,2\n", {"e": ["Bonn", "Bonn"], "y": [1, 2]}),
    ],
)
def test_cells_mean_what_they_say(text, columns, tmp_path):
    assert as_lists(read(text, tmp_path)) == columns


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "empty"),
        ("a;b\n950;1\n1.200;2\n", "row 3 has '1.200', which may have a decimal point or a thous"),
        ("a\tb\n1,200\t1\n3,400\t2\n", "decimal comma or a thousands"),
        ('a,b\n"1,125",1\n"3,250",2\n', "decimal comma or a thousands"),
        ('a,b\n"1,5",1\n2.5,2\n3.5,2\n', "row 2 has '1,5'"),
        ("a,b\n" + "<1,1\n" * 9 + "".join(f"{n},1\n" for n in range(20)), "row 2 has '<1'"),
        ("a,b\n1,1\n2,1\nn.d.,1\n" + "1,2\n" * 9, "row 4 has 'n.d.'"),
        ("a,b\nx,n.d.\ny,1\nz,2\n", "row 2 has 'n.d.'"),
        ("a,b\n5'10,1\n70,1\n72,2\n", 'row 2 has "5\'10"'),
        ("a,b\n5%,1\n7,2\n", "row 2 has '5%' but row 3 has '7'"),
        ("a,b\n$5,1\n€7,2\n", "one unit"),
        ("a,b\n" + "".join(f"{n}.5 kg,1\n" for n in range(9)), "row 2 has '0.5 kg'"),
        ("z,b\n(1+2j),1\n(3-1j),2\n", "'z' holds complex numbers"),
        ("a,a\n1,2\n", "2 columns are called 'a'"),
        (CSV.replace(",30,", ",3O,"), "'net price' holds numbers, but row 3 has '3O'"),
        (CSV.replace(",30,", ",€,"), "row 3 has '€'"),
        (CSV.replace(",30,", ",30,1,"), "Row 3 has 4 cells, but the table has 3 columns"),
        ("x,y\n1,5,2\n2,5,4\n", "Row 2 has 3 cells"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", "Row 3 has 2 cells"),
        ('x,c\n1,"a\n2,b\n3,c\n', "Row 2 has a quotation mark"),
        ("x,y\n" + BODY + "x,y\n" + BODY, "row 5 has 'x'"),
        ("x,y\nn.d.,BDL\n" + BODY, "Rows 1 and 2 could each be the header"),
        (",0,1\n0,1.5,2\n1,2.5,3\n", "may number the columns or be data"),
        ("x\n1,5\n2,25\n", "two numbers or one with a decimal comma"),
        ("name,x\n#2 pencil,1\npen,2\n", "Row 2 may be a comment or data"),
        ("x,y\n" + BODY + "\na,b,c\n1,2,3\n4,5,6\n", "Rows 2 to 4 are another table"),
        (b"PK\x03\x04junk", "Cannot read"),
        (b"PAR1junk", "Cannot read"),
        (bytes(range(256)) * 9, "not text"),
        (CSV.encode("utf-16-le"), "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_named(data, message, tmp_path):
    with pytest.raises(stgp.StgpError, match=message):
        read(data, tmp_path)


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
@pytest.mark.parametrize("odd", ["", "# paused", "x"])
def test_a_long_file_is_read_exactly(separator, odd, tmp_path, rng):
    values = (rng.normal(size=(600, 2)) * 10.0 ** rng.integers(-20, 20, (600, 1))).tolist()
    lines = [separator.join(map(repr, row)) for row in values]
    lines.insert(100, odd and odd + f"{separator}1" * (odd == "x"))
    text = "\n".join([f"x{separator}y", *lines, "[End]"])
    text = text.replace(".", ",") if separator == ";" else text
    if odd == "x":
        with pytest.raises(stgp.StgpError, match="row 102 has 'x'"):
            read(text, tmp_path)
    else:
        found = read(text, tmp_path)
        assert (found.to_numpy().tolist(), found.index[-1]) == (values, 602)


SHOPS = "a,1,10\na,2,14\na,4,21\n", "b,3,17\nb,8,40\nb,5,22\n"


@pytest.mark.parametrize(
    "rows",
    [
        "{}{}Total,,124\n",
        "Grand total,23,124\n{}{}",
        "{}Subtotal,7,45\n{}Subtotal,16,79\nTotal,23,124\n",
        "{}a mean,2.33,15\n{}b mean,5.33,26.3\n",
        "{}{}\nMean,3.8,20.7\nSD,2.48,10.46\nmin,1,10\nMax,8,40\nn,6,6\n",
    ],
)
def test_summary_rows_are_left_out_wherever_they_are(rows, tmp_path):
    found = read("shop,size,sales\n" + rows.format(*SHOPS), tmp_path)
    assert list(found["sales"]) == [10, 14, 21, 17, 40, 22]
    assert "Summaries" in found.attrs["notes"][0]


def test_a_row_that_may_be_a_summary_is_named_or_kept(tmp_path):
    table = "shop,size,sales\n" + "".join(SHOPS)
    with pytest.raises(stgp.StgpError, match="Row 8 is labelled 'Total', but"):
        read(table + "Total,4,99\n", tmp_path)
    with pytest.raises(stgp.StgpError, match="Row 8 holds the totals"):
        read(table + ",23,124\n", tmp_path)
    assert len(read(table + "SD,3,9\nMax,2,7\nAverage,3,9\nc,1,1\nAverage,6,30\n", tmp_path)) == 11


def test_a_workbook_keeps_its_numbers_and_names_its_sheets(tmp_path):
    first = pd.DataFrame({"a": [2.125, "NA", 1e-300 / 3], "b": [1.125, "1,5", 3]})
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"note": ["by", "on"], "text": ["me", "Monday"]}).to_excel(book, index=False)
        first.to_excel(book, sheet_name="first", index=False)
    found = as_lists(read_table(path))
    assert found == {"a": [2.125, None, pytest.approx(1e-300 / 3, 1e-15, 0)], "b": [1.125, 1.5, 3]}
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame(XY).to_excel(book, sheet_name="second", index=False)
    with pytest.raises(stgp.StgpError, match=r"several sheets with tables: \['first', 'second'\]"):
        read_table(path)
    assert as_lists(read_table(path, sheet="second")) == XY


def test_a_row_of_units_gives_the_units(tmp_path):
    found = read("x,y,price,T\nm/s,[kg m-3],$,-\n1,2,3,4\n", tmp_path)
    assert units_of(found) == {"x": "m/s", "y": "kg m^-3", "T": "1"}


@pytest.mark.parametrize("row", ["-,-,-", "\N{EN DASH},\N{EM DASH},", "--, -,-"])
def test_a_row_of_dashes_under_the_header_is_units(row, tmp_path):
    found = read(f"x,y,g\n{row}\n1,2,a\n3,4,b\n", tmp_path)
    assert as_lists(found) == {"x": [1, 3], "y": [2, 4], "g": ["a", "b"]}
    assert units_of(found) == {"x": "1", "y": "1"}


def test_dashes_beside_a_value_are_empty_cells(tmp_path):
    assert as_lists(read("x,y,g\n-,-,c\n1,2,a\n3,4,b\n", tmp_path))["x"] == [None, 1, 3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_lone_symbol_is_decoded(encoding, tmp_path):
    name = "£" if encoding == "cp1252" else "ΔT"
    assert list(read(f"{name},y\n{BODY}".encode(encoding), tmp_path)) == [name, "y"]


def test_a_data_frame_means_what_it_says(tmp_path):
    worth = {"Co": 5, "CO": 0, "Na": 9, "NA": 20}
    frame = pd.DataFrame({"e": [*worth] * 10, "y": [*worth.values()] * 10})
    model = quick_fit(frame, "y", generations=8).model
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    for table in frame, path:
        assert model.predict(table).values == pytest.approx(frame["y"])
    exec(model.to_python(), scope := {})
    assert [scope["predict"](cell) for cell in worth] == pytest.approx([*worth.values()])
    for column, message in (1j, "'z' holds complex"), (["n.d.", *range(39)], "row 0 has 'n.d.'"):
        with pytest.raises(stgp.StgpError, match=message):
            fit(frame.assign(z=column), "y")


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
    model = quick_fit(frame, "y", generations=3, hold_out=0).model
    model.save(tmp_path / "model.json")
    given = ["code,flag,x,zip,note", "02,1,1,00501,5%", "01,0,NA,,7", "NA,NA,NA,NA,NA"]
    (path := tmp_path / "new.csv").write_text("\n".join(given))
    predicted = ["prediction", 111.0, 4.0, 104.0]
    ran = cli("predict", tmp_path / "model.json", path)
    assert ran.out.splitlines() == [f"{a},{b}" for a, b in zip(given, predicted, strict=True)]
    assert "'flag' is empty in row 4" in ran.err
    exec(model.to_python(), scope := {})
    assert scope["predict"](code=2.0, flag="TRUE", x=1) == 111


def test_predict_keeps_units_summaries_and_odd_cells_and_marks_extrapolation(tmp_path, cli):
    frame = pd.DataFrame({"x": range(1, 21), "y": range(2, 42, 2), "z": range(3, 63, 3)})
    quick_fit(frame, ["y", "z"], generations=2).model.save(model := tmp_path / "model.json")
    given = [
        ", x ,note",
        ",m,",
        "a,1.50,-5%",
        "b,30,+/-",
        "c,2,1\N{NO-BREAK SPACE}234",
        "Sum,33.5,-",
    ]
    added = ["prediction y,prediction z,outside range", ",,"]
    added += ["3.0,4.5,False", "60.0,90.0,True", "4.0,6.0,False", ",,"]
    (path := tmp_path / "new.csv").write_text("\n".join(given), encoding="utf-8")
    ran = cli("predict", model, path)
    assert ran.out.splitlines() == [f"{a},{b}" for a, b in zip(given, added, strict=True)]
    assert "1 to 20, in row 4" in ran.err
    (odd := tmp_path / "odd.csv").write_text("x,note\n1,\x1b[2J\n2,-1+A1\n")
    notes = pd.read_csv(io.StringIO(cli("predict", model, odd).out))["note"]
    assert list(notes) == ["\\x1b[2J", "'-1+A1"]
    found = cli("predict", model, path, "--json").json
    assert (found["rows"], found["outside"]) == ([3, 4, 5], [False, True, False])


def test_predict_gives_the_probability_of_each_class(tmp_path, cli):
    frame = pd.DataFrame({"x": range(40), "y": ["low"] * 20 + ["high"] * 20})
    quick_fit(frame, "y", generations=2).model.save(model := tmp_path / "model.json")
    frame.to_excel(path := tmp_path / "new.xlsx", index=False)
    found = pd.read_csv(io.StringIO(cli("predict", model, path).out))
    assert list(found["probability low"] + found["probability high"]) == pytest.approx([1] * 40)
    assert list(found["probability low"] > 0.5) == list(found["prediction"] == "low")


def test_a_column_that_only_looks_like_an_identifier_can_be_kept():
    frame = pd.DataFrame({"atomic_number": range(20), "w": [1, 2] * 10, "y": range(0, 40, 2)})
    assert "--keep" in quick_fit(frame, "y", generations=0).notes[0]
    assert "dates" in quick_fit(frame.assign(date=range(45300, 45320)), "y", generations=0).notes[1]
    assert quick_fit(frame, "y", generations=0, keep=["atomic_number"]).model.formulas == [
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
    model = quick_fit(frame, "way", generations=2).model
    assert [(f.name, f.unit) for f in model.features] == [("t", "s")]
    for header, distance in ("t", 6), ("t [s]", 6), ("t (min)", 360):
        assert model.predict(pd.DataFrame({header: [2]})).values == pytest.approx([distance])
    with pytest.raises(stgp.StgpError, match="is in kg, which cannot be converted"):
        model.predict(pd.DataFrame({"t [kg]": [2]}))
