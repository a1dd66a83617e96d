"""Building HTML and SVG. `tag` escapes everything that is not `Markup` already."""

import html

_VOID_ELEMENTS = ("input", "meta")
"""The HTML elements that stgp uses and that have no closing tag."""


class Markup(str):
    """A string that is HTML or SVG already, and so is not escaped."""

    __slots__ = ()


def printable(text: str) -> str:
    """Text with each control character, other than a new line, written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element with its children and attributes.

    In an attribute's name, an underscore stands for a hyphen, and a final one is dropped, as in
    `stroke_width` and `class_`.
    """
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Markup) else _escaped(child) for child in children)
    return Markup(f"<{name}{written}>" + ("" if name in _VOID_ELEMENTS else f"{inner}</{name}>"))


def svg(width: float, height: float, label: str, *children: object) -> Markup:
    """An `svg` element, with a white background so that it is legible on a dark page too."""
    return tag(
        "svg",
        tag("rect", width="100%", height="100%", fill="white"),
        *children,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:g} {height:g}",
        width=width,
        height=height,
        role="img",
        aria_label=label,
        font_family="system-ui, sans-serif",
        font_size=12,
        fill="#1f2933",
    )


def _escaped(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else html.escape(printable(str(value)))
