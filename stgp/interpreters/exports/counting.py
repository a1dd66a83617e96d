"""The statements with which exact code counts steps, as the reference interpreter does."""

from __future__ import annotations

import ast
import itertools

import attrs

from stgp.interpreters.exports.blocks import Propagator, value_of
from stgp.interpreters.exports.syntax import Suite, call, number


@attrs.frozen
class StepCounter:
    """Writes and merges calls of the `runtime.Steps` called `name`, if there is one."""

    name: str | None
    propagator: Propagator

    def count(self, steps: int) -> Suite:
        return [ast.Expr(call(self.name, number(steps)))] if self.name else []

    def counted_by(self, statement: ast.stmt) -> int:
        """The number of steps that a statement counts, or 0 if it is not a count."""
        match statement:
            case ast.Expr(ast.Call(ast.Name(self.name), [ast.Constant(int(steps))])):
                return steps
        return 0

    def joined(self, first: Suite, second: Suite) -> Suite:
        """Two blocks in sequence. Counts with no effect or exception between them are merged."""
        if not second or not (later := self.counted_by(second[0])) or not self.is_quiet(first):
            return [*first, *second]
        for at, statement in reversed(list(enumerate(first))):
            if earlier := self.counted_by(statement):
                return [*first[:at], *self.count(earlier + later), *first[at + 1 :], *second[1:]]
        return [second[0], *first, *second[1:]]

    def is_quiet(self, block: Suite) -> bool:
        """Whether nothing after a block's last count of steps can raise or have an effect."""
        since = itertools.takewhile(lambda each: not self.counted_by(each), reversed(block))
        return all(map(self._is_harmless, since))

    def _is_harmless(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Name()], value):
                return self.propagator.is_movable(value)
        return isinstance(statement, ast.FunctionDef)

    def as_expression(self, block: Suite) -> ast.expr | None:
        """A block as one expression, or `None`. A count becomes `step(n) or value`."""
        match block:
            case [ast.Expr(count) as first, ast.Return(ast.expr() as value)]:
                return ast.BoolOp(ast.Or(), [count, value]) if self.counted_by(first) else None
        return value_of(block)

    def keepable(self, function: ast.expr) -> ast.expr:
        """Wrap a lambda so that it gets a new step limit if it outlives the program's call."""
        return call(f"{self.name}.keepable", function) if self.name else function
