"""Variables: reading and assigning them, and capturing them in closures.

A variable is normally an SSA value in `Code.bindings`. It is moved to a cell on the heap only if a
closure that outlives its statement may see it change.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Hashable, Mapping

import attrs

from stgp.compiler.bodies import Body
from stgp.compiler.clocks import ClockValue
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import by_kind
from stgp.compiler.kinds import CAUGHT, CELL, UNBOUND, Family, Sentinel, static_family
from stgp.compiler.memory import lift, new_record, read_field, write_field
from stgp.compiler.scalars import is_scalar
from stgp.compiler.source import outer_value
from stgp.compiler.values import Deferred, Tagged, Unboxed, Value, of_kind

_CONTENTS = "contents"


@attrs.frozen(eq=False)
class LocalScope:
    """The variables of one call of a function.

    Attributes:
        key: Identifies the scope in `Code.bindings`.
        body: The function's syntax.
        outer: The enclosing scope, if the function is inlined there. Otherwise the captured
            variables are passed in, and belong to this scope.
    """

    key: int
    body: Body
    outer: LocalScope | None = None

    def owner(self, name: str) -> LocalScope | None:
        """The scope that holds a variable, or `None` for a global."""
        if name in self.body.syntax.locals:
            return self
        if not self.body.sees(name):
            return None
        return self if self.outer is None else self.outer.owner(name)

    def variable(self, name: str) -> tuple[Hashable, str]:
        """Return a variable's key in `Code.bindings`."""
        return (self.owner(name) or self).key, name

    def start(self, code: Code, given: Mapping[str, Value]) -> None:
        """Bind the parameters, and any captured variables."""
        bindings = {key: value for key, value in code.bindings.items() if key[0] != self.key}
        bindings |= {(self.key, name): value for name, value in given.items()}
        code.bindings = bindings
        for name in sorted(self.body.syntax.locals):
            key, first = (self.key, name), given.get(name) or code.static(UNBOUND)
            if code.unit.knows((key, "cell")):
                cell = new_record(code, code.unit.kind(CELL, key), {_CONTENTS: first})
                code.bindings = {**code.bindings, key: cell}
            elif code.unit.knows((key, "unbound")):
                code.bindings = {**code.bindings, key: first}

    def read(self, code: Code, name: str) -> Value:
        if self.owner(name) is None:
            return self._read_global(code, name)
        key = self.variable(name)
        if (value := code.bindings.get(key)) is None:
            code.unit.learn((key, "unbound"))
            value = code.static(UNBOUND)
        elif _cell_in(value):
            value = by_kind(
                code,
                value,
                lambda one: read_field(code, one, _CONTENTS) if one.family == CELL else one,
            )
        if not isinstance(value, Tagged) or all(
            kind.family.cls is not Sentinel for kind in value.kinds
        ):
            return value
        value = without(code, value, CAUGHT, "it uses an exception that it has caught")
        return without(code, value, UNBOUND, f"it reads `{name}` before that is assigned")

    def _read_global(self, code: Code, name: str) -> Value:
        function = self.body.function
        if self.body.is_runtime:
            return lift_constant(code, _runtime_global(function, name))
        try:
            fetch = functools.partial(outer_value, function, name)
            value = code.unit.watchlist.read((function, name), fetch)
        except (KeyError, ValueError):
            code.hand_back(f"it reads `{name}`, which is not defined")
        return lift_constant(code, value)

    def assign(self, code: Code, name: str, value: Value) -> None:
        if self.owner(name) is None:
            raise UnsupportedError(f"it assigns to `{name}`, which outlives the call")
        key = self.variable(name)
        if isinstance(value, ClockValue) and name not in self.body.syntax.locals:
            raise value.refusal()  # A loop in the enclosing function would not notice the change.
        if cell := _cell_in(code.bindings.get(key)):
            write_field(code, cell, _CONTENTS, value)
        else:
            code.bindings = {**code.bindings, key: value}

    def capture(self, code: Code, name: str) -> Value:
        """Return what a closure stores for a variable: its cell, or its value if that is final.

        If the variable turns out to need a cell, this pass is abandoned and the next one creates
        it.
        """
        owner = self.owner(name)
        assert owner is not None
        value = code.bindings.get(key := (owner.key, name))
        if value is not None and (_cell_in(value) or name not in owner.body.syntax.locals):
            return value
        if value is None or name in owner.body.syntax.reassigned or _may_be_unbound(value):
            code.unit.learn((key, "cell"))
            code.hand_back("it is still being compiled")
        return value


_runtime_global = functools.cache(outer_value)
"""The runtime library never changes its globals, so they are cached and not watched."""


def lift_constant(code: Code, value: object) -> Value:
    """Like `lift`, but in unchecked code an unsigned 64-bit constant wraps to a signed one."""
    if code.position.is_unchecked and type(value) is int and not is_scalar(value):
        value -= 1 << 64
    return lift(code, value)


def _cell_in(value: Value | None) -> Tagged | None:
    """Return a variable's cell, if it has one. Any other kinds date from an earlier pass."""
    if isinstance(value, Tagged):
        for kind in value.kinds:
            if kind.family.cls is types.CellType:
                return of_kind(kind, value.bits)
    return None


def _may_be_unbound(value: Value) -> bool:
    return isinstance(value, Tagged) and static_family(UNBOUND) in value.families


def without(code: Code, value: Value, sentinel: Sentinel, reason: str) -> Value:
    """Hand back if a value is a sentinel, and return the value narrowed to its other kinds."""
    family = static_family(sentinel)
    if not isinstance(value, Tagged) or family not in value.families:
        return value
    if len(value.kinds) == 1:
        code.hand_back(reason)
    code.hand_back_if(code.has_family(value, family), reason)
    return value.excluding(family)


@attrs.frozen(eq=False)
class Closure(Deferred):
    """A nested function whose defining scope is still live, so that a call of it can be inlined."""

    body: Body
    scope: LocalScope
    defaults: tuple[Value, ...] = ()

    @property
    def families(self) -> tuple[Family, ...]:
        size = len(self.body.captured) + len(self.defaults)
        return (Family(types.FunctionType, "struct", size, self.body),)

    def materialise(self, code: Code) -> Value:
        """Return a struct of the captured variables and then the defaults."""
        captured = [self.scope.capture(code, name) for name in self.body.captured]
        return Unboxed(self.family, (*captured, *self.defaults))


def materialised(code: Code, value: Value) -> Value:
    """Return a value that is not `Deferred`, and so may be stored or used more than once."""
    return value.materialise(code) if isinstance(value, Deferred) else value
