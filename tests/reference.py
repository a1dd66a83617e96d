"""The tables of docs/reference.md that come from docstrings: `python -m tests.reference`."""

import inspect
import re
from pathlib import Path

import stgp

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
GENERATED = re.compile(r"<!-- generated: (\S+) (\S+) -->\n.*?<!-- end -->", re.DOTALL)


def section(value, heading):
    """The names and the text of each entry under a heading of a docstring."""
    body = re.search(rf"^{heading}:\n((?: +.*\n?)+)", inspect.getdoc(value), re.MULTILINE)[1]
    entries = (entry.partition(": ") for entry in re.split(r"\n {4}(?! )", body.strip()))
    return [(names.split(", "), " ".join(text.split())) for names, _, text in entries]


def described(value, heading="Args"):
    return {name: text for names, text in section(value, heading) for name in names}


def summary(value):
    return inspect.getdoc(value).partition("\n")[0]


def rows(value, heading):
    if heading == "Names":
        names = [name for name in value.__all__ if not inspect.ismodule(getattr(value, name))]
        return [("Name", "Meaning"), *((f"`{n}`", summary(getattr(value, n))) for n in names)]
    if heading == "Groups":
        entries = described(value, heading).items()
        return [
            ("Group", "Meaning", "Primitives"),
            *((f"`{name}`", text, own_members(name, text)) for name, text in entries),
        ]
    entries = section(value, heading)
    return [("Name", "Meaning"), *((", ".join(f"`{n}`" for n in ns), t) for ns, t in entries)]


def own_members(group, text):
    """Those of a group that is only a union of the groups that its text names are left out."""
    members = [primitive.name for primitive in getattr(stgp.library, group)]
    named = {p.name for name in re.findall(r"`(\w+)`", text) for p in getattr(stgp.library, name)}
    return "" if set(members) == named else f"`{' '.join(members)}`"


def table(match):
    head, *body = rows(stgp if match[1] == "stgp" else getattr(stgp, match[1]), match[2])
    lines = [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body)]
    return "\n".join([f"<!-- generated: {match[1]} {match[2]} -->", "", *lines, "", "<!-- end -->"])


def updated():
    return GENERATED.sub(table, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(updated())
