"""The compiler's representation of the value of an expression.

A `Tagged` is a tag and 64 bits in registers. An `Unboxed` is a struct that has not been stored in
memory. A `Deferred` has no run-time representation yet, as it may be inlined where it is used.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.kinds import Family, Identity, Kind, Sentinel
from stgp.compiler.scalars import Class

if TYPE_CHECKING:
    from stgp.compiler.code import Code

UNKNOWN = Sentinel("unknown")

_NEEDS_WITH = "a `contextmanager` function compiles only where `with` calls it"
_NEEDS_FIXED_ARGUMENTS = "this function compiles only with a fixed number of arguments"


class Value:
    """The base of all values. `family` and `cls` require a value of one kind; see `flow.by_kind`.

    It is abstract only to the type checker, since `abc.ABC` makes `isinstance` slow.
    """

    __slots__ = ()

    @property
    @abc.abstractmethod
    def families(self) -> tuple[Family, ...]:
        """Every family that the value may have at run time."""

    @property
    def family(self) -> Family:
        (only,) = self.families
        return only

    @property
    def cls(self) -> Class:
        return self.family.cls

    @property
    def known(self) -> Any:
        """The Python object, if the value is a compile-time constant, or else `UNKNOWN`."""
        return UNKNOWN

    @property
    def is_known(self) -> bool:
        return self.known is not UNKNOWN


@attrs.frozen
class Tagged(Value):
    """A value of any of some kinds, as two LLVM operands: its family's tag, and its 64 bits."""

    kinds: tuple[Kind, ...]
    tag: str
    bits: str
    constant: object = attrs.field(default=UNKNOWN, eq=False)

    @property
    def kind(self) -> Kind:
        (only,) = self.kinds
        return only

    @property
    def family(self) -> Family:
        (only,) = self.kinds
        return only.family

    @property
    def families(self) -> tuple[Family, ...]:
        return tuple([kind.family for kind in self.kinds])

    @property
    def known(self) -> Any:
        if len(self.kinds) == 1:
            family = self.kinds[0].family
            if family.layout == "static" and isinstance(family.detail, Identity):
                return family.detail.target
            if family.cls is type(None):
                return None
        return self.constant

    def excluding(self, family: Family) -> Tagged:
        """Narrow the value, once the code has ruled out that it is of one family."""
        kinds = tuple([kind for kind in self.kinds if kind.family != family])
        return of_kinds(kinds, self.tag, self.bits)


@attrs.frozen
class Unboxed(Value):
    """A struct whose fields are in registers. It is put in memory only if that is needed."""

    struct: Family
    fields: tuple[Value, ...]
    constant: object = attrs.field(default=UNKNOWN, eq=False)

    @property
    def families(self) -> tuple[Family, ...]:
        return (self.struct,)

    @property
    def known(self) -> Any:
        return self.constant


class Deferred(Value):
    """A lambda or a generator that is compiled into the code that uses it, unless it escapes."""

    __slots__ = ()

    @abc.abstractmethod
    def materialise(self, code: Code) -> Value:
        """Write the code that creates the value at run time, and return that value."""


@attrs.frozen
class Refused(Deferred):
    """The result of an expression that did not compile. Using it reports no further reason."""

    @property
    def families(self) -> tuple[Family, ...]:
        raise UnsupportedError

    def materialise(self, code: Code) -> Value:
        raise UnsupportedError


REFUSED = Refused()


@attrs.frozen
class Starred(Deferred):
    """A final `*args` argument, whose `items` are a list of unknown length."""

    items: Value

    @property
    def families(self) -> tuple[Family, ...]:
        raise UnsupportedError(_NEEDS_FIXED_ARGUMENTS)

    def materialise(self, code: Code) -> Value:
        raise UnsupportedError(_NEEDS_FIXED_ARGUMENTS)


Variables: TypeAlias = Mapping[tuple[Hashable, str], Value]
"""The value of each variable, by its scope and name. The mapping is replaced, never mutated."""


@attrs.frozen
class Consumer:
    """The body of a loop, as a function that writes it for one item.

    `assigned` are the variables that the body is expected to change. `always_resumes` means that
    the generator is never abandoned at a `yield`, so its `finally` clauses can be compiled.
    """

    body: Callable[[Value], object]
    assigned: frozenset[tuple[Hashable, str]] = frozenset()
    always_resumes: bool = False


class UnstartedGenerator(Deferred):
    """A call of a generator function that has not started."""

    __slots__ = ()

    @abc.abstractmethod
    def expand(self, code: Code, consumer: Consumer) -> bool:
        """Inline the generator, with the consumer's body at each `yield`.

        Returns false, having written nothing, if it cannot be inlined.
        """


@attrs.frozen
class GeneratorContext(Deferred):
    """A call of a function that is decorated with `contextlib.contextmanager`."""

    generator: UnstartedGenerator

    @property
    def families(self) -> tuple[Family, ...]:
        raise UnsupportedError(_NEEDS_WITH)

    def materialise(self, code: Code) -> Value:
        raise UnsupportedError(_NEEDS_WITH)


def of_kind(kind: Kind, bits: str = "0", constant: object = UNKNOWN) -> Tagged:
    """Return a value of one kind, whose tag is therefore a literal."""
    return Tagged((kind,), str(kind.tag), bits, constant)


def of_kinds(kinds: tuple[Kind, ...], tag: str, bits: str) -> Tagged:
    """Return a value of any of some kinds. `tag` is ignored if there is only one."""
    return of_kind(kinds[0], bits) if len(kinds) == 1 else Tagged(kinds, tag, bits)
