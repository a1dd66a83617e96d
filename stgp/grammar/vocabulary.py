"""Everything that a set's programs may contain, with generics instantiated."""

from __future__ import annotations

import collections
import enum
import functools
import inspect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import attrs

from stgp.errors import StgpError, brief
from stgp.grammar.units import NamedUnits, closed_choices, refuse_mixed_units
from stgp.trees.constants import Ephemeral
from stgp.trees.expr import Expr
from stgp.trees.literals import literal
from stgp.trees.nodes import Call, Constant, Node, Variable
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.trees.signature import Signature
from stgp.types.aliases import Aliases
from stgp.types.inference import admits
from stgp.types.quantities import UnitRule, may_be_float, units_in
from stgp.types.terms import (
    FLOAT,
    NONE,
    Compound,
    FunctionType,
    Instance,
    LiteralType,
    Opaque,
    Type,
    TypeVariable,
    UnionType,
    finite_values,
    members,
    quantity,
    type_variables,
    union,
    walk,
)
from stgp.types.units import PURE

MAX_INSTANCES = 50_000
"""The most ways in which one generic primitive may be instantiated."""

Member: TypeAlias = AnyPrimitive | Expr[object] | Ephemeral
Symbol: TypeAlias = Node | Ephemeral
"""Something that generation can choose."""


@attrs.frozen
class Vocabulary:
    """The members of a set, and the signature of its programs."""

    signature: Signature
    primitives: tuple[AnyPrimitive, ...]
    constants: tuple[Constant, ...]
    ephemerals: tuple[Ephemeral, ...]
    functions: tuple[FunctionType, ...] | None = None
    """The automatically defined functions that a new program has, if it may have any."""
    universe: tuple[Type, ...] | None = None
    """The only types that primitives may give, beside the signature's, if the user says so."""
    derived: tuple[Type, ...] = ()
    """The quantities that programs may have although the set does not name them."""

    @staticmethod
    def of(
        given: Iterable[Member],
        signature: Signature,
        functions: tuple[FunctionType, ...] | None,
        universe: tuple[Type, ...] | None,
    ) -> Vocabulary:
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
        vocabulary._refuse_namesakes()
        return vocabulary

    def _refuse_namesakes(self) -> None:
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
        """A line for the signature and for each member, by which a stored file knows its set."""
        members = [
            *(f"{primitive.name}{primitive.signature.outline}" for primitive in self.primitives),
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
        """What a type variable ranges over."""
        return tuple(dict.fromkeys([*self._named_types, *self.derived]))

    @functools.cached_property
    def _named_types(self) -> tuple[Type, ...]:
        """Each type that the set names, and each type inside one.

        So is each type of item that a generic primitive builds from those, such as the pairs that
        `zip` makes of two named lists.
        """
        if self.universe is not None:
            own = (*(param.type for param in self.signature.params), self.signature.result)
            return tuple(_inside(*own, *self.universe, *(self.functions or ())))
        signatures = [self.signature, *(primitive.signature for primitive in self.primitives)]
        named = _inside(
            *(
                type_
                for s in signatures
                for type_ in (*(p.type for p in s.params), s.result)
                if s is self.signature or type_ == s.result or not _is_abstract(type_)
            ),
            *(leaf.type for leaf in self.constants),
            *(source.type for source in self.ephemerals),
            *(self.functions or ()),
        )
        built = [
            item
            for primitive in self.primitives
            if any(
                isinstance(t, Compound) and type_variables(t)
                for t in _items(primitive.signature.result)
            )
            for call in _instances(primitive, list(named))
            if all(slot in named or isinstance(slot, FunctionType) for slot in call.params)
            for item in _items(call.type)
        ]
        return tuple(named | _inside(*built))

    def symbols(self) -> list[Symbol]:
        """All that can be chosen, except what a slot supplies: literals, lambdas and its scope."""
        types = self.types
        calls = [
            call
            for primitive in self.primitives
            for call in _instances(primitive, self._named_types, self.derived)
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


def params_of(symbol: Symbol) -> tuple[Type, ...]:
    return symbol.params if isinstance(symbol, Node) else ()


def literal_constants(type_: Type) -> list[Constant]:
    """The constants that a `Literal` type supplies."""
    literals = (member for member in members(type_) if isinstance(member, LiteralType))
    return [Constant.of(literal.value, Instance(literal.cls)) for literal in literals]


def _inside(*types: Type) -> dict[Type, None]:
    parts = dict.fromkeys(part for type_ in dict.fromkeys(types) for part in _parts(type_))
    return {t: None for t in parts if not type_variables(t) and not isinstance(t, FunctionType)}


def _is_abstract(type_: Type) -> bool:
    """A slot of such a type takes others as they are, so nothing need be instantiated for it."""
    return isinstance(type_, Instance) and not type_.args and inspect.isabstract(type_.cls)


def _items(type_: Type) -> list[Type]:
    return list(walk(type_))[1:]


def _parts(type_: Type) -> Iterator[Type]:
    lone_values = {part for part in walk(type_) if isinstance(part, LiteralType)} - {type_}
    for part in walk(type_):
        if part not in lone_values and not isinstance(part, Opaque):
            yield part
        if isinstance(part, UnionType) and NONE in part.args:  # The `T` of a `T | None`.
            yield union(member for member in part.args if member != NONE)


def _instances(
    primitive: AnyPrimitive, named: Sequence[Type], derived: Sequence[Type] = ()
) -> Iterator[Call]:
    """The calls with each choice of type for each type variable, and of units for the rule."""
    variables = primitive.signature.type_variables
    plain = [_options(variable, named, derived) for variable in variables]
    products = _products(plain)
    if primitive.unit_rule and (units := _unit_options(primitive.unit_rule, named, derived)):
        floats = (
            _Options([(FLOAT,)], []) if may_be_float(variable) else options
            for variable, options in zip(variables, plain, strict=True)
        )
        products += _products([*floats, units])
    if (count := sum(math.prod(map(len, choices)) for choices in products)) > MAX_INSTANCES:
        raise StgpError(
            f"{primitive.name} can be instantiated in {count:,} ways, and the limit is "
            f"{MAX_INSTANCES:,}. Give its type variables bounds or constraints."
        )
    chosen = (parts for choices in products for parts in itertools.product(*choices))
    return (Call.of(primitive, tuple(itertools.chain(*parts))) for parts in chosen)


_Choices: TypeAlias = list[tuple[Type, ...]]


class _Options(NamedTuple):
    """The choices for a type variable or a unit rule: without a derived unit, and with one."""

    named: _Choices
    derived: _Choices


def _options(variable: TypeVariable, named: Sequence[Type], derived: Sequence[Type]) -> _Options:
    first = dict.fromkeys([*variable.constraints, *named])
    return _Options(
        [(type_,) for type_ in first if admits(variable, type_)],
        [(type_,) for type_ in derived if type_ not in first and admits(variable, type_)],
    )


def _unit_options(
    rule: UnitRule, named: Sequence[Type], derived: Sequence[Type]
) -> _Options | None:
    """The choices whose result has one of the set's units, but for that of pure numbers alone."""
    own = dict.fromkeys([PURE, *units_in(*named)])
    units = list(own | dict.fromkeys(units_in(*derived)))
    types, options = list(map(quantity, units)), _Options([], [])
    for indexes in filter(any, closed_choices(rule, units)):
        choices = options.named if max(indexes) < len(own) else options.derived
        choices.append(tuple(types[at] for at in indexes))
    return options if len(units) > 1 else None


def _products(options: Sequence[_Options]) -> list[list[_Choices]]:
    """Lists of choices to be multiplied out.

    To keep the instances few, only one of two open choices has a derived unit at a time, and none
    of three does.
    """
    named = [option.named for option in options]
    open_ = [at for at, option in enumerate(options) if option.derived]
    return [
        named,
        *([*named[:at], options[at].derived, *named[at + 1 :]] for at in open_ if len(open_) < 3),
    ]
