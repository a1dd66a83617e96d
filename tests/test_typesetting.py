import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy

import stgp
from stgp.drawing.notation import mathml
from stgp.tables import language
from stgp.tables.exports.symbolic import to_sympy
from stgp.tables.exports.typesetting import to_latex, typeset
from stgp.tables.features import Feature

PRIMITIVES = language.primitive_set({"q": float, "r": float, "b": bool}, language.FUNCTIONS)
FEATURES = {
    "q": Feature("q", "number"),
    "r": Feature("r [m]", "number", unit="m"),
    "b": Feature("zone", "level", level="A&B"),
}


@pytest.mark.parametrize(
    ("program", "symbolic", "latex"),
    [
        ("mul(2.5, mul(q, r))", "2.5*q*r", r"2.5\,q\,r"),
        ("div(q, 3.7)", "0.27027027027027*q", r"\frac{q}{3.7}"),
        ("mul(2.0, add(q, r))", "2*q + 2*r", r"2\,\left(q + r\right)"),
        ("sub(1.0, mul(0.5, q))", "1 - 0.5*q", r"1 - 0.5\,q"),
        ("mul(6.674e-11, q)", "6.674e-11*q", r"6.674 \times 10^{-11}\,q"),
        ("square(square(q))", "q**4", "q^{4}"),
        ("sqrt(square(q))", "Abs(q)", r"\left|q\right|"),
        ("pow(square(q), 0.75)", "Abs(q)**1.5", r"\left|q\right|^{1.5}"),
        ("pow(pow(q, 1.5), 1.5)", "q**2.25", "q^{2.25}"),
        ("mul(r, pow(q, -0.75))", "r/q**0.75", r"\frac{r}{q^{0.75}}"),
        ("pow(q, 0.3333333333333333)", "q**(1/3)", "q^{1/3}"),
        ("mul(6.28319, sqrt(q))", "2*pi*sqrt(q)", r"2\,\pi\,\sqrt{q}"),
        (f"div({1 / (4 * math.pi)}, square(r))", "1/(4*pi*r**2)", r"\frac{1}{4\,\pi\,r^{2}}"),
        ("mul(0.398942, q)", "sqrt(2)*q/(2*sqrt(pi))", r"\frac{q}{\sqrt{2\,\pi}}"),
        ("square(sin(q))", "sin(q)**2", r"\sin^{2}\left(q\right)"),
        ("mul(3.14, q)", "3.14*q", r"3.14\,q"),
        ("mul(3.14169, q)", "3.14169*q", r"3.14169\,q"),
        ("asin(log(q))", "asin(log(q))", r"\arcsin\left(\ln\left(q\right)\right)"),
        (
            "when(b, 8.0)",
            "Piecewise((8, zone == 'A&B'), (0, True))",
            r"8\,\left[\text{zone} = \text{A\&B}\right]",
        ),
    ],
)
def test_a_formula_is_written_as_in_a_paper(program, symbolic, latex):
    expr = PRIMITIVES.parse(program)
    assert (str(to_sympy(expr, FEATURES)), to_latex([expr], FEATURES)) == (symbolic, latex)


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("theta", r"\theta"),
        ("ω_0", r"\omega_{0}"),
        ("pi", r"\text{pi}"),
        ("unit_price", r"\text{unit\_price}"),
        ("ΔT <5 %", r"\Delta\text{T }<\text{5 \%}"),
        (r"\input{x}", r"\text{\textbackslash{}input\{x\}}"),
    ],
)
def test_a_name_stays_text(name, latex):
    assert to_latex([PRIMITIVES.parse("q")], {"q": Feature(name, "number")}) == latex


def test_a_name_stays_text_on_a_page():
    box = typeset([PRIMITIVES.parse("q")] * 2, {"q": Feature("<b>&", "number")}, ["y", "</math>"])
    page = ElementTree.fromstring(f"<p>{mathml(json.loads(json.dumps(box)))}</p>")
    assert ["".join(line.itertext()) for line in page] == ["y=<b>&", "</math>=<b>&"]


def as_python(box):
    """Reads notation as a person would: factors side by side are multiplied."""
    match box:
        case "function", name:
            return {"ln": "log"}.get(name, name.replace("arc", "a"))
        case "operator", mark:
            return mark if mark in "+," else "-" if mark == "\N{MINUS SIGN}" else "*"
        case "number" | "letter" | "text", text:
            return {"π": "pi"}.get(text, text)
        case ("space",):
            return "*"
        case "fraction" | "power" as kind, a, b:
            if a[0] == "function":
                return f"(lambda x: {as_python(a)}(x)**{as_python(b)})"
            if kind == "power":
                return f"{as_python(a)}**({as_python(b)})"
            return f"(({as_python(a)})/({as_python(b)}))"
        case "root", inner:
            return f"sqrt({as_python(inner)})"
        case "fenced", left, inner, _:
            return "b" if left == "[" else f"{'abs' * (left == '|')}({as_python(inner)})"
        case "cases", (_, value, _), (_, other, _):
            return f"({as_python(value)} if b else {as_python(other)})"
    return "".join(map(as_python, box[1:]))


def test_what_is_written_is_what_is_computed():
    rng, checked = np.random.default_rng(0), 0
    space = stgp.operators.Space.of(PRIMITIVES, max_size=22)
    for _ in range(300):
        expr = stgp.operators.RampedHalfAndHalf()(space, rng)
        row = {"q": rng.uniform(-1, 1), "r": rng.uniform(0.5, 2), "b": bool(rng.integers(2))}
        try:
            wanted = PRIMITIVES.compile(expr)(*row.values())
        except (ArithmeticError, ValueError):
            continue
        symbols = map(sympy.Symbol, ["q", "r", "zone == 'A&B'"])
        symbolic = to_sympy(expr, FEATURES)
        if symbolic.has(sympy.zoo, sympy.nan, sympy.I):  # In a branch that was not taken.
            continue
        symbolic = symbolic.subs(dict(zip(symbols, row.values(), strict=True)))
        try:
            printed = eval(as_python(typeset([expr], FEATURES)), {**vars(math), **row})
        except (ArithmeticError, ValueError):
            assert "when" in str(expr)  # An Iverson bracket is zero even beside what is undefined.
            continue
        assert [complex(symbolic), printed] == pytest.approx([wanted] * 2, 1e-6, 1e-9), str(expr)
        checked += 1
    assert checked > 100
