"""A tree as a drawing, with its types: SVG, or DOT for Graphviz."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from stgp.drawing.markup import Markup, printable, svg, tag
from stgp.trees.printing import Term, to_term

if TYPE_CHECKING:
    from stgp.trees.expr import Expr

Outline: TypeAlias = list[Any]
"""A label and a type, then the outline of each child. It can be stored as JSON."""

MAX_DRAWN = 2000
"""The most nodes in one picture. Deeper levels of a larger tree are left out."""

_LONGEST_LABEL = 32
_CHARACTER, _PADDING, _GAP, _BOX, _LEVEL = 7.3, 14, 8, 36, 62


def outline(expr: Expr[object]) -> Outline:
    counts = itertools.accumulate(map(expr.depths.count, range(expr.depth + 1)))
    return _outline(to_term(expr), sum(count <= MAX_DRAWN for count in counts))


def _outline(term: Term, levels: int) -> Outline:
    label, children = term.head, term.args
    if term.is_lambda:
        label, children = f"lambda {', '.join(arg.head for arg in children[:-1])}", children[-1:]
    if children and levels <= 1:
        label, children = f"{label}(…)", ()
    return [label, str(term.type), *(_outline(child, levels - 1) for child in children)]


def to_svg(tree: Outline) -> Markup:
    shapes: list[Markup] = []
    levels = _place(tree, 0, _GAP / 2, shapes)[1]
    return svg(
        _span(tree) + _GAP,
        _LEVEL * (levels - 1) + _BOX + 2 * _GAP,
        "The program as a tree",
        *shapes,
    )


def _short(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _box(tree: Outline) -> float:
    return max(len(_short(tree[0])), 0.85 * len(_short(tree[1]))) * _CHARACTER + _PADDING


def _span(tree: Outline) -> float:
    return max(_box(tree) + _GAP, sum(map(_span, tree[2:])))


def _place(tree: Outline, level: int, left: float, shapes: list[Markup]) -> tuple[float, int]:
    """Draw a tree over its children. Gives the middle of its root, and how many levels it has."""
    spans = list(map(_span, tree[2:]))
    span, width, top = max(_box(tree) + _GAP, sum(spans)), _box(tree), _GAP + level * _LEVEL
    lefts = itertools.accumulate(spans, initial=left + (span - sum(spans)) / 2)
    below = [
        _place(child, level + 1, at, shapes) for child, at in zip(tree[2:], lefts, strict=False)
    ]
    middle = (below[0][0] + below[-1][0]) / 2 if below else left + span / 2
    middle = min(max(middle, left + (width + _GAP) / 2), left + span - (width + _GAP) / 2)
    shapes += [
        tag("line", x1=middle, y1=top + _BOX, x2=x, y2=top + _LEVEL, stroke="#7b8794")
        for x, _ in below
    ]
    fill = "#e3f0fa" if below else "#fdf3e1"
    node = tag(
        "g",
        tag("title", f"{tree[0]}: {tree[1]}"),
        tag(
            "rect",
            x=middle - width / 2,
            y=top,
            width=width,
            height=_BOX,
            rx=6,
            fill=fill,
            stroke="#7b8794",
        ),
        tag("text", _short(tree[0]), x=middle, y=top + 15, font_weight="bold"),
        tag("text", _short(tree[1]), x=middle, y=top + 29, font_size=10, fill="#52606d"),
        text_anchor="middle",
        font_family="monospace",
    )
    shapes.append(node)
    return middle, 1 + max((levels for _, levels in below), default=0)


def to_dot(tree: Outline) -> str:
    lines = ["digraph program {", "  ordering=out; node [shape=box, style=rounded];"]
    return "\n".join([*lines, *_dot(tree, itertools.count(1), 0), "}"]) + "\n"


def _dot(tree: Sequence[Any], numbers: Iterator[int], own: int) -> Iterator[str]:
    # Graphviz reads backslashes and character references in a label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " "})
    label = "\\n".join(printable(text).translate(escapes) for text in tree[:2])
    yield f'  n{own} [label="{label}"];'
    for child in tree[2:]:
        yield f"  n{own} -> n{(number := next(numbers))};"
        yield from _dot(child, numbers, number)
