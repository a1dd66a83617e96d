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
"""A tree to be drawn, as `[label, type, *children]`. It can be stored as JSON."""

MAX_DRAWN = 2000
"""The most nodes in one picture. Deeper levels of a larger tree are left out."""

_LONGEST_LABEL = 32

# Lengths in the SVG, in pixels.
_CHARACTER_WIDTH = 7.3
_PADDING = 14
_GAP = 8
_BOX_HEIGHT = 36
_LEVEL_HEIGHT = 62


def outline(expr: Expr[object]) -> Outline:
    """The outline of as many whole levels of a tree as `MAX_DRAWN` allows."""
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
    """An SVG of a tree, with a box for each node."""
    shapes: list[Markup] = []
    levels = _draw(tree, 0, _GAP / 2, shapes)[1]
    return svg(
        _tree_width(tree) + _GAP,
        _LEVEL_HEIGHT * (levels - 1) + _BOX_HEIGHT + 2 * _GAP,
        "The program as a tree",
        *shapes,
    )


def _shortened(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _box_width(tree: Outline) -> float:
    return (
        max(len(_shortened(tree[0])), 0.85 * len(_shortened(tree[1]))) * _CHARACTER_WIDTH + _PADDING
    )


def _tree_width(tree: Outline) -> float:
    return max(_box_width(tree) + _GAP, sum(map(_tree_width, tree[2:])))


def _draw(tree: Outline, level: int, left: float, shapes: list[Markup]) -> tuple[float, int]:
    """Append the shapes of a tree whose left edge is at `left`.

    Returns the x of the middle of its root, and its number of levels.
    """
    widths = list(map(_tree_width, tree[2:]))
    width, top = _box_width(tree), _GAP + level * _LEVEL_HEIGHT
    tree_width = max(width + _GAP, sum(widths))
    lefts = itertools.accumulate(widths, initial=left + (tree_width - sum(widths)) / 2)
    below = [
        _draw(child, level + 1, at, shapes) for child, at in zip(tree[2:], lefts, strict=False)
    ]
    # The root is centred over its children, as far as its box stays within the tree's width.
    middle = (below[0][0] + below[-1][0]) / 2 if below else left + tree_width / 2
    middle = min(max(middle, left + (width + _GAP) / 2), left + tree_width - (width + _GAP) / 2)
    shapes += [
        tag("line", x1=middle, y1=top + _BOX_HEIGHT, x2=x, y2=top + _LEVEL_HEIGHT, stroke="#7b8794")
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
            height=_BOX_HEIGHT,
            rx=6,
            fill=fill,
            stroke="#7b8794",
        ),
        tag("text", _shortened(tree[0]), x=middle, y=top + 15, font_weight="bold"),
        tag("text", _shortened(tree[1]), x=middle, y=top + 29, font_size=10, fill="#52606d"),
        text_anchor="middle",
        font_family="monospace",
    )
    shapes.append(node)
    return middle, 1 + max((levels for _, levels in below), default=0)


def to_dot(tree: Outline) -> str:
    """A graph of a tree in Graphviz's language."""
    lines = ["digraph program {", "  ordering=out; node [shape=box, style=rounded];"]
    return "\n".join([*lines, *_dot_lines(tree, itertools.count(1), 0), "}"]) + "\n"


def _dot_lines(tree: Sequence[Any], numbers: Iterator[int], number_of_root: int) -> Iterator[str]:
    # Graphviz reads backslashes and character references in a label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " "})
    label = "\\n".join(printable(text).translate(escapes) for text in tree[:2])
    yield f'  n{number_of_root} [label="{label}"];'
    for child in tree[2:]:
        yield f"  n{number_of_root} -> n{(number := next(numbers))};"
        yield from _dot_lines(child, numbers, number)
