"""Peephole rules, which turn what inlining leaves into what a person would write.

A rule takes a node, and returns one with the same value, effects and exceptions, or `None` if it
does not apply. `class_of` gives the class of any operand that stands for a node of the program.
`REORDERING_RULES` may also reorder or drop work, so they apply only to the plain code of a pure
program.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, TypeVar

import attrs

from stgp.interpreters.exports.idioms import arithmetic, logic, sequences
from stgp.interpreters.exports.syntax import is_atom, loaded, type_of, typed, with_children

N = TypeVar("N", bound=ast.AST)
_Rules = tuple[Callable[[ast.AST], ast.AST | None], ...]

RULES: _Rules = (
    *(arithmetic.constants, arithmetic.signs, arithmetic.integers, arithmetic.conversions),
    *(logic.negations, logic.comparisons, logic.connectives, logic.conditionals, logic.emptiness),
    *(sequences.slices, sequences.indexes, sequences.displays, sequences.fstrings),
)
REORDERING_RULES: _Rules = (
    *(arithmetic.regrouping, logic.needless_tests, logic.chains),
    *(sequences.iterables, sequences.fusion),
)


@attrs.frozen
class Idioms:
    """Applies the rules until none matches. With `may_reorder`, that includes `REORDERING_RULES`.

    `hidden` names the built-ins that no rule may introduce, since the module shadows them.
    """

    may_reorder: bool
    hidden: frozenset[str]
    _finished: dict[int, ast.AST] = attrs.Factory(dict)
    """The nodes in which no rule applies, by `id`."""

    def __call__(self, node: N) -> N:
        if id(node) in self._finished or is_atom(node):
            return node
        result: Any = with_children(node, self)
        if isinstance(result, ast.expr | ast.stmt | ast.comprehension):
            for rule in RULES + REORDERING_RULES * self.may_reorder:
                if (better := rule(result)) is not None and not self._uses_hidden(better, result):
                    result = self(typed(better, type_of(result)))
                    break
        self._finished[id(result)] = result
        finished: N = result
        return finished

    def _uses_hidden(self, new: ast.AST, old: ast.AST) -> bool:
        return any(loaded(new).count(name) > loaded(old).count(name) for name in self.hidden)
