"""Peephole rules, which turn what inlining leaves into what a person would write.

A rule takes a node, and gives one with the same value, effects and faults, or `None` if it does
not apply. One that needs an operand's class asks `class_of`, which knows it for each expression
that stands for a node of the program. `FREE_RULES` may also reorder or drop a pure program's work.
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
FREE_RULES: _Rules = (
    *(arithmetic.regrouping, logic.needless_tests, logic.chains),
    *(sequences.iterables, sequences.fusion),
)


@attrs.frozen
class Idioms:
    """Applies the rules until none fits. With `is_free`, that includes `FREE_RULES`.

    `hidden` are the built-in functions that no rule may bring in, since the module has other things
    of those names.
    """

    is_free: bool
    hidden: frozenset[str]
    _finished: dict[int, ast.AST] = attrs.Factory(dict)
    """The nodes in which no rule applies, by `id`."""

    def __call__(self, node: N) -> N:
        if id(node) in self._finished or is_atom(node):
            return node
        result: Any = with_children(node, self)
        if isinstance(result, ast.expr | ast.stmt | ast.comprehension):
            for rule in RULES + FREE_RULES * self.is_free:
                if (better := rule(result)) is not None and not self._uses_hidden(better, result):
                    result = self(typed(better, type_of(result)))
                    break
        self._finished[id(result)] = result
        finished: N = result
        return finished

    def _uses_hidden(self, new: ast.AST, old: ast.AST) -> bool:
        return any(loaded(new).count(name) > loaded(old).count(name) for name in self.hidden)
