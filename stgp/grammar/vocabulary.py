"""Everything that a set's programs may contain, with generics instantiated."""

from __future__ import annotations

import collections
import enum
import functools
import inspect
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import attrs

from stgp.errors import StgpError, brief
from stgp.grammar.instances import instances
from stgp.grammar.units import NamedUnits, refuse_mixed_units
from stgp.trees.constants import Ephemeral
from stgp.trees.expr import Expr
from stgp.trees.literals import literal
from stgp.trees.nodes import Constant, Node, Variable
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.trees.signature import Signature
from stgp.types.aliases import Aliases
from stgp.types.quantities import units_in
from stgp.types.terms import (
    NONE,
    Compound,
    FunctionType,
    Instance,
    LiteralType,
    Opaque,
    Type,
    UnionType,
    finite_values,
    members,
    quantity,
    type_variables,
    union,
    walk,
)

Member: TypeAlias = AnyPrimitive | Expr[object] | Ephemeral
"""What a user may put in a set: a primitive, a `constant` or an `ephemeral`."""
Choosable: TypeAlias = Node | Ephemeral
"""What can be chosen to fill a slot: a node, or an ephemeral that then draws one."""


@attrs.frozen
class Vocabulary:
    """The members of a set, and the signature of its programs.

    Attributes:
        functions: The types of the automatically defined functions that a new program has, or
            `None` if programs may have none.
        universe: The user's `types=`, which with the signature's are all that primitives may give.
        derived: The quantities that programs may have although the set does not name them.
    """

    signature: Signature
    primitives: tuple[AnyPrimitive, ...]
    constants: tuple[Constant, ...]
    ephemerals: tuple[Ephemeral, ...]
    functions: tuple[FunctionType, ...] | None = None
    universe: tuple[Type, ...] | None = None
    derived: tuple[Type, ...] = ()

    @staticmethod
    def of(
        given: Iterable[Member],
        signature: Signature,
        functions: tuple[FunctionType, ...] | None,
        universe: tuple[Type, ...] | None,
    ) -> Vocabulary:
        """Sort some members by kind, and derive units. Clashing names or units are refused."""
        primitives, constants, ephemerals = [], [], []
        for member in given:
            if isinstance(member, Primitive):
                primitives.append(member)
            elif isinstance(member, Ephemeral):
                ephemerals.append(member)
            elif isinstance(member, Expr) and isinstance(member.node, Constant):
                constants.append(member.node)
            else:
                wrapper = "primitive" if callable(member) else "constant"
                raise StgpError(
                    f"A set holds primitives, constants and ephemerals, but was given "
                    f"{getattr(member, '__name__', brief(member))}. Wrap it in `{wrapper}(...)`."
                )
        vocabulary = Vocabulary(
            signature,
            tuple(dict.fromkeys(primitives)),
            tuple(dict.fromkeys(constants)),
            tuple(ephemerals),
            functions,
            universe,
        )
        units = vocabulary.units
        converted = units_in(*(t for primitive in primitives for t in primitive.signature.types))
        refuse_mixed_units([*units.given, *units.wanted], converted)
        if universe is None and (derived := units.derived()):
            vocabulary = attrs.evolve(vocabulary, derived=tuple(map(quantity, derived)))
        vocabulary._refuse_duplicate_names()
        return vocabulary

    def _refuse_duplicate_names(self) -> None:
        named: list[AnyPrimitive | Node] = [
            *self.primitives,
            *self.variables,
            *(c for c in self.constants if c.named),
        ]
        for what, names in (
            ("members of the set", [member.name for member in named]),
            ("types", [str(type_) for type_ in self.types]),
        ):
            for name, count in collections.Counter(names).items():
                if count > 1:
                    raise StgpError(
                        f"Two {what} are called {name!r}, so a program's text could mean either. "
                        "Rename one of them."
                    )

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(Variable.of(param.name, param.type) for param in self.signature.params)

    @property
    def description(self) -> list[str]:
        """A line for the signature and for each member, which identify the set in a stored file."""
        members = [
            *(f"{primitive.name}{primitive.signature.types_text}" for primitive in self.primitives),
            *(
                f"{leaf.name} = {literal(leaf.value, not leaf.named) or '...'}: {leaf.type}"
                for leaf in self.constants
            ),
            *(source.name for source in self.ephemerals),
        ]
        return [f"signature {self.signature.spell()}", *sorted(members)]

    @functools.cached_property
    def aliases(self) -> Aliases:
        """The names of types for reports and messages. The user's come before the library's."""
        own = [self.signature, *(p.signature for p in self.primitives if not p.is_stock)]
        stock = Aliases.joined(p.signature.aliases for p in self.primitives if p.is_stock)
        return Aliases.joined(signature.aliases for signature in own).over(stock)

    @property
    def units(self) -> NamedUnits:
        """The units that the set names."""
        signatures = [primitive.signature for primitive in self.primitives]
        functions = self.functions or ()
        given = units_in(
            *self.signature.types[:-1],
            *(leaf.type for leaf in self.constants),
            *(source.type for source in self.ephemerals),
            *(signature.result for signature in signatures),
            *(type_ for function in functions for type_ in function.args[:-1]),
        )
        wanted = units_in(
            self.signature.result,
            *(type_ for signature in signatures for type_ in signature.types[:-1]),
            *(function.args[-1] for function in functions),
        )
        rules = (primitive.unit_rule for primitive in self.primitives)
        return NamedUnits(
            tuple(dict.fromkeys(given)),
            tuple(dict.fromkeys(wanted)),
            tuple({rule.exponents: rule for rule in rules if rule}.values()),
        )

    @functools.cached_property
    def types(self) -> tuple[Type, ...]:
        """The types that a type variable ranges over."""
        return tuple(dict.fromkeys([*self._named_types, *self.derived]))

    @functools.cached_property
    def _named_types(self) -> tuple[Type, ...]:
        """Each type that the set names, and each type inside one.

        That includes the item types that a generic primitive builds from those, such as the pairs
        that `zip` makes of two named lists.
        """
        if self.universe is not None:
            return tuple(
                _concrete_parts(*self.signature.types, *self.universe, *(self.functions or ()))
            )
        named = _concrete_parts(
            *self.signature.types,
            *(type_ for primitive in self.primitives for type_ in _types_named_by(primitive)),
            *(leaf.type for leaf in self.constants),
            *(source.type for source in self.ephemerals),
            *(self.functions or ()),
        )
        built = [
            item
            for primitive in filter(_builds_items, self.primitives)
            for call in instances(primitive, list(named))
            if all(slot in named or isinstance(slot, FunctionType) for slot in call.params)
            for item in _inner_types(call.type)
        ]
        return tuple(named | _concrete_parts(*built))

    def symbols(self) -> list[Choosable]:
        """Every symbol but those that a slot supplies itself: literals, lambdas and its scope."""
        types = self.types
        calls = [
            call
            for primitive in self.primitives
            for call in instances(primitive, self._named_types, self.derived)
        ]
        if self.universe is not None:
            allowed = set(types)
            calls = [call for call in calls if call.type in allowed]
        slots = [
            self.signature.result,
            *(self.functions or ()),
            *(t for c in calls for t in c.params),
        ]
        wanted = (t.args[-1] if isinstance(t, FunctionType) else t for t in dict.fromkeys(slots))
        enums = [
            Constant.of(value, member)
            for member in dict.fromkeys(member for slot in wanted for member in members(slot))
            if isinstance(member, Instance) and issubclass(member.cls, enum.Enum)
            for value in finite_values(member) or ()
        ]
        fixed = dict.fromkeys([*self.constants, *enums])
        return [*calls, *self.variables, *fixed, *self.ephemerals]


def params_of(symbol: Choosable) -> tuple[Type, ...]:
    """The types of a symbol's children."""
    return symbol.params if isinstance(symbol, Node) else ()


def literal_constants(type_: Type) -> list[Constant]:
    """The constants that a `Literal` type supplies."""
    literals = (member for member in members(type_) if isinstance(member, LiteralType))
    return [Constant.of(literal.value, Instance(literal.cls)) for literal in literals]


def _concrete_parts(*types: Type) -> dict[Type, None]:
    """The parts of some types that a type variable may stand for, as an ordered set."""
    parts = dict.fromkeys(part for type_ in dict.fromkeys(types) for part in _parts(type_))
    return {t: None for t in parts if not type_variables(t) and not isinstance(t, FunctionType)}


def _types_named_by(primitive: AnyPrimitive) -> list[Type]:
    """The types in a signature, without the abstract classes that only its parameters have.

    Such a parameter takes the subclasses as they are, so nothing need be instantiated for it.
    """
    signature = primitive.signature
    return [t for t in signature.types if t == signature.result or not _is_abstract(t)]


def _is_abstract(type_: Type) -> bool:
    return isinstance(type_, Instance) and not type_.args and inspect.isabstract(type_.cls)


def _builds_items(primitive: AnyPrimitive) -> bool:
    """Whether its result has a new generic type inside it, as `list[tuple[T, U]]` has."""
    inner = _inner_types(primitive.signature.result)
    return any(isinstance(type_, Compound) and type_variables(type_) for type_ in inner)


def _inner_types(type_: Type) -> list[Type]:
    return list(walk(type_))[1:]


def _parts(type_: Type) -> Iterator[Type]:
    """A type and those inside it. The values of a `Literal` are not types of their own."""
    inner_literals = {part for part in walk(type_) if isinstance(part, LiteralType)} - {type_}
    for part in walk(type_):
        if part not in inner_literals and not isinstance(part, Opaque):
            yield part
        if isinstance(part, UnionType) and NONE in part.args:  # The `T` of a `T | None`.
            yield union(member for member in part.args if member != NONE)
