"""Mathematical notation as plain data, and its two renderings: LaTeX and MathML.

A `MathBox` is a kind and its parts, so it can be stored as JSON.

| Kind | Parts |
|---|---|
| `number`, `letter`, `function`, `operator`, `text` | One string |
| `row` | Any number of boxes, side by side |
| `space` | None: the thin space between factors |
| `fraction`, `power`, `subscript` | Two boxes |
| `root` | One box |
| `fenced` | The opening bracket, a box, and the closing bracket |
| `cases`, `equations` | A `row` of two boxes for each line |
"""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, TypeAlias

from stgp.drawing.markup import Markup, printable, tag
from stgp.errors import StgpError, brief

MathBox: TypeAlias = Sequence[Any]

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
GREEK = {
    name: unicodedata.lookup(
        # Unicode spells lambda without its b.
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mbda', 'mda')}"
    )
    for name in _GREEK_NAMES.split()
}
"""The Greek letters for which LaTeX has a command, by the command's name."""

_MATH_MODE = {
    **{letter: f"\\{name} " for name, letter in GREEK.items()},
    "\N{MICRO SIGN}": r"\mu ",
    "\N{OHM SIGN}": r"\Omega ",
    "\N{INCREMENT}": r"\Delta ",
    "\N{MINUS SIGN}": "-",
    "\N{MULTIPLICATION SIGN}": r"\times ",
    "\N{MIDDLE DOT}": r"\cdot ",
    "°": r"{}^{\circ}",
    **{mark: mark for mark in "<>|"},
    **{mark: f"{{}}^{{{n}}}" for n, mark in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{mark: f"{{}}_{{{n}}}" for n, mark in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "⁻": "{}^{-}",
}
"""Math-mode LaTeX for the characters that pdfLaTeX refuses in text, or prints as others."""
_TEXT_MODE = {
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "\n": " ",
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
}
"""Escapes for the characters that are special inside `\\text{...}`."""
_MATHML = {
    "number": "mn",
    "letter": "mi",
    "function": "mi",
    "operator": "mo",
    "fraction": "mfrac",
    "power": "msup",
    "subscript": "msub",
    "root": "msqrt",
    "row": "mrow",
}
"""The MathML element for each kind of box that needs no other treatment."""


def latex(box: MathBox) -> str:
    """LaTeX for math mode, which needs only `amsmath`. Nothing in a `text` acts as a command."""
    # `_latex` ends each command with a space, which is needless unless a letter follows.
    return re.sub(r"(\\[A-Za-z]+) (?=[ \\}^_])", r"\1", _latex(box)).strip()


def _latex(box: MathBox) -> str:
    match box:
        case "number" | "letter", text:
            return str(_MATH_MODE.get(text, text))
        case "function", name:
            return f"\\{name} "
        case "operator", mark:
            return f" {str(_MATH_MODE.get(mark, mark)).strip()} " if mark != "," else ", "
        case "text", text:
            return _latex_text(text)
        case ("space",):
            return r"\,"
        case "fraction", above, below:
            return rf"\frac{{{_latex(above)}}}{{{_latex(below)}}}"
        case "power" | "subscript" as kind, base, script:
            written = _latex(base)
            if base[0] == "text" and "{}^" in written:  # LaTeX refuses two superscripts in a row.
                written = f"{{{written}}}"
            return f"{written}{'^' if kind == 'power' else '_'}{{{_latex(script)}}}"
        case "root", inner:
            return rf"\sqrt{{{_latex(inner)}}}"
        case "fenced", left, inner, right:
            return rf"\left{left}{_latex(inner)}\right{right}"
        case "cases" | "equations" as kind, *lines:
            name = "cases" if kind == "cases" else "aligned"
            body = r" \\ ".join(f"{_latex(a)} & {_latex(b).strip()}" for _, a, b in lines)
            return rf"\begin{{{name}}} {body} \end{{{name}}}"
    return re.sub("^ - ", "-", "".join(map(_latex, box[1:])))


def _latex_text(text: str) -> str:
    escapes = str.maketrans(_TEXT_MODE)
    runs = filter(None, re.split(f"([{re.escape(''.join(_MATH_MODE))}])", printable(text)))
    return "".join(_MATH_MODE.get(run) or rf"\text{{{run.translate(escapes)}}}" for run in runs)


def mathml(box: MathBox) -> Markup:
    """MathML, which browsers typeset without a script. A sum may break before each of its terms.

    Raises:
        StgpError: If the box is of no known kind.
    """
    lines = box[1:] if box[0] == "equations" else [("row", box)]
    return Markup("".join(tag("div", *_breakable(line), class_="equation") for line in lines))


def _breakable(box: MathBox) -> list[Markup]:
    """Browsers break no line inside one `math` element, so each term gets its own."""
    terms: list[list[Markup]] = [[]]
    for before, part in itertools.pairwise([("operator", ""), *_flattened(box)]):
        is_sign = tuple(part) in (("operator", "+"), ("operator", "\N{MINUS SIGN}"))
        if is_sign and before[0] == "operator":
            terms[-1].append(tag("mo", part[1], form="prefix"))
        elif is_sign:
            terms.append([tag("mo", part[1], form="infix")])
        else:
            terms[-1].append(_mathml(part))
    return [tag("math", *term, displaystyle="true") for term in terms]


def _flattened(box: MathBox) -> list[MathBox]:
    return [leaf for part in box[1:] for leaf in _flattened(part)] if box[0] == "row" else [box]


def _is_tall(box: MathBox) -> bool:
    """Whether brackets around a box must stretch."""
    inner = (part for part in box[1:] if not isinstance(part, str))
    return box[0] in ("fraction", "cases") or any(map(_is_tall, inner))


def _mathml(box: MathBox) -> Markup:
    match box:
        case "text", text:
            return tag("mi", text, mathvariant="normal")  # An operator is not spaced from `mtext`.
        case ("space",):
            return tag("mspace", width="0.17em")
        case "fenced", left, inner, right:
            opening, closing = (
                tag("mo", mark, stretchy=str(_is_tall(inner)).lower()) for mark in (left, right)
            )
            return tag("mrow", opening, _mathml(inner), closing)
        case "power", ("subscript", base, below), above:
            return tag("msubsup", _mathml(base), _mathml(below), _mathml(above))
        case "cases", *lines:
            rows = (tag("mtr", *(tag("mtd", _mathml(cell)) for cell in line[1:])) for line in lines)
            return tag("mrow", tag("mo", "{"), tag("mtable", *rows))
        case kind, *parts if kind in _MATHML:
            return tag(_MATHML[kind], *(p if isinstance(p, str) else _mathml(p) for p in parts))
    raise StgpError(f"{brief(box)} is no mathematical notation.")
