"""What an expression is worth while its code is written."""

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


class Value:
    """`family` and `cls` are for a value that `by_kind` has narrowed to one kind.

    It is abstract only to the type checker, since `abc.ABC` makes `isinstance` slow.
    """

    __slots__ = ()

    @property
    @abc.abstractmethod
    def families(self) -> tuple[Family, ...]:
        """All that it may be."""

    @property
    def family(self) -> Family:
        (only,) = self.families
        return only

    @property
    def cls(self) -> Class:
        return self.family.cls

    @property
    def known(self) -> Any:
        """The Python object that it is sure to be, or else `UNKNOWN`."""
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
    def settle(self, code: Code) -> Value:
        """The same as an ordinary value."""


@attrs.frozen
class Refused(Deferred):
    """The result of something that did not compile. Using it adds no further reason."""

    @property
    def families(self) -> tuple[Family, ...]:
        raise UnsupportedError

    def settle(self, code: Code) -> Value:
        raise UnsupportedError


REFUSED = Refused()


@attrs.frozen
class Starred(Deferred):
    """The last of a call's positional arguments: a list of any number of them."""

    items: Value

    @property
    def families(self) -> tuple[Family, ...]:
        raise UnsupportedError("this function compiles only with a fixed number of arguments")

    def settle(self, code: Code) -> Value:
        raise UnsupportedError("this function compiles only with a fixed number of arguments")


Bindings: TypeAlias = Mapping[tuple[Hashable, str], Value]
"""The value of each variable, by its scope and name. One is never changed, only replaced."""


@attrs.frozen
class Consumer:
    """The body of a loop. `assigned` are variables that it is expected to change."""

    body: Callable[[Value], object]
    assigned: frozenset[tuple[Hashable, str]] = frozenset()


class Iterated(Deferred):
    """A call of a generator function that has not started."""

    __slots__ = ()

    @abc.abstractmethod
    def expand(self, code: Code, consumer: Consumer) -> bool:
        """Write its body here, with the consumer's at each `yield`; or say that it cannot."""


def of_kind(kind: Kind, bits: str = "0", constant: object = UNKNOWN) -> Tagged:
    return Tagged((kind,), str(kind.tag), bits, constant)


def of_kinds(kinds: tuple[Kind, ...], tag: str, bits: str) -> Tagged:
    return of_kind(kinds[0], bits) if len(kinds) == 1 else Tagged(kinds, tag, bits)
