"""Expanding the grammar's templates into functions and their arguments."""

import itertools
import random
import re
import textwrap
from typing import NamedTuple

from tests.fuzzing.grammar import BOUND, EXPRESSIONS, LITERALS, RESULTS, STATEMENTS, UNPACKABLE

CALLS_PER_FUNCTION = 4
WILD_SHARE = 0.1
"""Of the functions, those that put some values where their classes may not work."""

_MAX_LENGTHS = (150, 200, 250, 300, 400, 2000)
"""A function is dropped if it has more characters than one of these, to keep most of them cheap."""
_CHOICE = re.compile(r"«([^«»]*)»")
_HOLE = re.compile(r"([$@#])([a-z]+)(?::([a-z]+)\b)?")
_VARIABLE = re.compile(r"\b[a-z]+_[01]\b")


class Program(NamedTuple):
    """The source of a function, and that of some tuples of arguments for it."""

    name: str
    source: str
    calls: list[str]

    def __str__(self):
        return self.source + "".join(f"{self.name}(*{call})\n" for call in self.calls)


def program(seed, index, extra_depth=0):
    """The same for the same seed and index, whichever others are made."""
    rng = random.Random(f"{seed} {index}")
    while True:
        made = _Writer(rng).program(f"function{index}", extra_depth)
        if not extra_depth and len(made.source) > rng.choice(_MAX_LENGTHS):
            continue
        try:
            compile(made.source, "", "exec")
        except SyntaxError:  # Such as `:=` in a comprehension's iterable.
            continue
        return made


class _Writer:
    def __init__(self, rng):
        self.rng = rng
        self.variables = {}
        """The sort of each variable that has been used."""
        self.wildness = 0.2 if rng.random() < WILD_SHARE else 0
        """The chance that an expression is, or may be, of the wrong sort."""
        self.serials = itertools.count()

    def program(self, name, extra_depth):
        rng = self.rng
        count = rng.choice((0, 1, 1, 2)) + extra_depth
        body = [self.statement(rng.choice((1, 1, 2)) + extra_depth, "") for _ in range(count)]
        result = self.expression(rng.choice(RESULTS), rng.choice((1, 2) if body else (2, 3)), "")
        parameters, start = {}, []
        for variable, sort in self.variables.items():
            if sort in UNPACKABLE or rng.random() < 0.2:
                start.append(f"{variable} = {self.literal(sort)}")
            else:
                parameters[variable] = sort
        assigned = set(_VARIABLE.findall("\n".join(body)))
        shown = [
            v for v, sort in self.variables.items() if v in assigned and sort not in UNPACKABLE
        ]
        lines = "\n".join([*start, *body, f"return {', '.join([result, *shown])}"])
        source = f"def {name}({', '.join(parameters)}):\n{textwrap.indent(lines, '    ')}\n"
        calls = range(CALLS_PER_FUNCTION if parameters else 1)
        return Program(name, source, [self.arguments(parameters.values()) for _ in calls])

    def arguments(self, sorts):
        """Two of one sort are sometimes one object."""
        texts, seen = [], set()
        for sort in sorts:
            is_alias = sort in seen and self.rng.random() < 0.25
            texts.append(f"_{sort}" if is_alias else f"_{sort} := {self.literal(sort)}")
            seen.add(sort)
        return f"({''.join(f'{text}, ' for text in texts)})"

    def literal(self, sort):
        return self.expand(self.rng.choice(LITERALS[sort]), 0, "")

    def variable(self, sort):
        name = f"{sort}_{self.rng.choice((0, 0, 1))}"
        self.variables[name] = sort
        return name

    def expression(self, sort, depth, bound):
        rng = self.rng
        if sort not in ("small", "slice") and rng.random() < self.wildness:
            other = self.expression(rng.choice(RESULTS), depth, bound)
            if rng.random() < 0.5:
                return f"({other})"
            return (
                f"({other} if {self.variable('bool')} else {self.expression(sort, depth, bound)})"
            )
        if sort not in LITERALS or (depth > 0 and sort in EXPRESSIONS):
            return self.expand(rng.choice(EXPRESSIONS[sort]), depth - 1, bound)
        names = [name for name in bound if BOUND[name] == sort]
        if names and rng.random() < 0.7:
            return rng.choice(names)
        return self.variable(sort) if rng.random() < 0.75 else f"({self.literal(sort)})"

    def statement(self, depth, bound):
        is_compound = depth > 0 and self.rng.random() < (0.5 if depth < 2 else 0.7)
        template = self.rng.choice(STATEMENTS["compound" if is_compound else "simple"])
        lines = self.choose(template).replace("§", str(next(self.serials))).split("⏎")
        return "\n".join(
            textwrap.indent(
                self.expand(line.lstrip("→"), depth - is_compound, bound), "    " * line.count("→")
            )
            for line in lines
        )

    def block(self, role, depth, bound):
        rng = self.rng
        lines = [self.statement(depth, bound) for _ in range(rng.choice((1, 1, 1, 2)))]
        if role == "loop" and rng.random() < 0.3:
            jump = f"if {self.expression('bool', 1, bound)}: {rng.choice(('break', 'continue'))}"
            lines.insert(rng.randrange(len(lines) + 1), jump)
        text = "\n".join(lines)
        if role == "nested" and (names := sorted(set(_VARIABLE.findall(text)))):
            return f"nonlocal {', '.join(names)}\n{text}"
        return text

    def choose(self, template):
        while "«" in template:
            template = _CHOICE.sub(lambda found: self.rng.choice(found[1].split("¦")), template)
        return template

    def expand(self, template, depth, bound):
        def fill(hole):
            mark, sort, names = hole.groups("")
            if mark != "$":
                return self.variable(sort) if mark == "@" else self.literal(sort)
            if sort in ("block", "loop", "nested"):
                return self.block(sort, depth, bound + names)
            return self.expression(sort, depth - (self.rng.random() < 0.4), bound + names)

        return _HOLE.sub(fill, self.choose(template))
