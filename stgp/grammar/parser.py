"""Turns text into a typed tree of one set. It is the inverse of `trees.printing`.

`syntax` reads the text into an untyped tree. This module then resolves each name, and infers the
types that the text leaves out.
"""

import contextlib
import enum
from collections.abc import Sequence
from typing import NoReturn

import attrs

from stgp.errors import ParseError, StgpError, TypeMismatchError, brief, suggestion
from stgp.grammar.grammar import Grammar
from stgp.grammar.scope import Scope
from stgp.grammar.syntax import Syntax, lists_as_text, locate, read_syntax, split_types
from stgp.grammar.vocabulary import Choosable
from stgp.trees.constants import typed_constant
from stgp.trees.expr import Expr
from stgp.trees.nodes import (
    LAMBDA,
    MAX_FUNCTION_PARAMETERS,
    MAX_FUNCTIONS,
    WITH,
    BranchCall,
    Call,
    Constant,
    Definitions,
    Lambda,
    Node,
    Variable,
    mismatch_message,
    wrong_count_message,
)
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.printing import default_literal_type, fixed_slot_types, inferred_lambda_params
from stgp.types.quantities import units_in
from stgp.types.terms import (
    FunctionType,
    Instance,
    LiteralType,
    Type,
    members,
    quantity,
    union,
    walk,
)
from stgp.types.units import Unit, read_powers
from stgp.types.values import classes, is_instance


@attrs.frozen(cache_hash=True)
class _Context:
    """A scope, with the name that the text gives to each bound variable."""

    scope: Scope = Scope()
    names: tuple[str, ...] = ()


class Parser:
    """Reads programs of one grammar: `parser(text)` gives the tree.

    Attributes:
        primitives: The set's primitives, by name.
        leaves: Its variables and named constants, by name.
        instances: The calls of each primitive, one for each choice of type arguments.
        types: Its types, by their text without spaces.
        enums: Its enum classes, by name.
    """

    def __init__(self, grammar: Grammar) -> None:
        vocabulary = grammar.vocabulary
        self.grammar = grammar
        self.primitives = {primitive.name: primitive for primitive in vocabulary.primitives}
        named = [*vocabulary.variables, *(c for c in vocabulary.constants if c.named)]
        self.leaves: dict[str, Node] = {leaf.name: leaf for leaf in named}
        calls = [symbol for symbol in grammar.tables.symbols if isinstance(symbol, Call)]
        self.instances: dict[AnyPrimitive, list[Call]] = {p: [] for p in vocabulary.primitives}
        for call in calls:
            self.instances[call.primitive].append(call)
        used = [
            *vocabulary.types,
            *(leaf.type for leaf in grammar.constants),
            *(t for node in calls for t in (node.type, *node.params)),
        ]
        types = dict.fromkeys(part for type_ in dict.fromkeys(used) for part in walk(type_))
        self.types = {"|".join(split_types(str(type_), "|")): type_ for type_ in types}
        self._bases = {base.symbol: base for unit in units_in(*types) for base, _ in unit.powers}
        self.enums = {
            type_.cls.__name__: type_.cls
            for type_ in types
            if isinstance(type_, Instance | LiteralType) and issubclass(type_.cls, enum.Enum)
        }

    def type(self, text: str) -> Type:
        """The type that some text names. Raises `KeyError` with any part that is not known."""
        names = split_types(text, "|")
        return self.types.get("|".join(names)) or union(map(self._member, names))

    def _member(self, name: str) -> Type:
        """The type for one member of a union. It may have any product of the set's base units."""
        is_quantity = name not in self.types and name.startswith("float[") and name.endswith("]")
        powers = read_powers(name.removeprefix("float[")[:-1]) if is_quantity else None
        if powers is None or not all(symbol in self._bases for symbol, _ in powers):
            return self.types[name]
        return quantity(Unit.of((self._bases[symbol], n) for symbol, n in powers))

    def __call__(self, text: str | Sequence[object]) -> Expr[object]:
        text = _as_text(text)
        syntax = read_syntax(text, self.enums)
        if isinstance(syntax.value, list) and syntax.value and syntax.types is None:
            # It is a constant if the set has that one, and otherwise a program as lists.
            with contextlib.suppress(StgpError):
                return _TreeBuilder(self, text).program(syntax)
            text = lists_as_text(syntax.value)
            syntax = read_syntax(text, self.enums)
        return _TreeBuilder(self, text).program(syntax)


def parse_under_root(
    root: str, parsers: Sequence[Parser], text: str | Sequence[object]
) -> list[Expr[object]]:
    """The arguments of `root(first, second, ...)`, each read as a program of its own parser."""
    text = _as_text(text)
    enums = {name: cls for parser in parsers for name, cls in parser.enums.items()}
    syntax = read_syntax(text, enums)
    if isinstance(syntax.value, list):
        text = lists_as_text(syntax.value)
        syntax = read_syntax(text, enums)
    if syntax.name != root or syntax.types is not None or len(syntax.args) != len(parsers):
        form = f"{root}({', '.join(['...'] * len(parsers))})"
        raise ParseError(
            f"A program has one tree from each of {len(parsers)} sets, so its text is {form}, "
            f"not {brief(text)}. A tuple with the text of each tree also serves."
        )
    pairs = zip(parsers, syntax.args, strict=True)
    return [_TreeBuilder(parser, text).program(arg) for parser, arg in pairs]


def _as_text(given: object) -> str:
    text = lists_as_text(given) if isinstance(given, list | tuple) else given
    if not isinstance(text, str):
        raise ParseError(f"A program is text or nested lists, but this is {brief(text)}.")
    return text


class _TreeBuilder:
    """Builds the typed tree for one text, from the top down.

    Its methods share these arguments:

    - `slot` is the type that the parent wants, or `None` if that depends on this subtree.
    - `place` names the slot in an error message.
    - `context` has the names that are in scope.
    """

    def __init__(self, parser: Parser, text: str) -> None:
        self._parser, self._grammar = parser, parser.grammar
        self._text = text
        # Trying each instance of nested generics would otherwise take exponential time.
        self._built: dict[tuple[Syntax, Type | None, _Context], Expr[object] | StgpError] = {}

    def program(self, syntax: Syntax) -> Expr[object]:
        result = self._grammar.start.type
        if syntax.name != WITH:
            return self._tree(syntax, result, "the program", _Context())
        if not 1 <= len(syntax.args) <= MAX_FUNCTIONS + 1:
            problem = f"`{WITH}` takes up to {MAX_FUNCTIONS} lambdas, and then the result."
            self._fail(syntax, ParseError, problem)
        declared = dict(enumerate(self._grammar.vocabulary.functions or ()))
        functions = tuple(
            declared[index] if index in declared and not given.types else self._written_type(given)
            for index, given in enumerate(syntax.args[:-1])
        )
        return self._node(Definitions.of(functions, result), syntax, None, "", _Context())

    def _tree(
        self, syntax: Syntax, slot: Type | None, place: str, context: _Context
    ) -> Expr[object]:
        """`_build`, with its trees and its errors cached."""
        key = syntax, slot, context
        if key not in self._built:
            try:
                self._built[key] = self._build(syntax, slot, place, context)
            except StgpError as error:
                self._built[key] = error
        if isinstance(built := self._built[key], StgpError):
            raise built.with_traceback(None)
        return built

    def _build(
        self, syntax: Syntax, slot: Type | None, place: str, context: _Context
    ) -> Expr[object]:
        if syntax.name is None:
            return self._node(self._constant(syntax, slot), syntax, slot, place, context)
        if syntax.name == LAMBDA:
            return self._lambda(syntax, slot, place, context)
        visible = self._visible_names(context)
        if node := visible.get(syntax.name):
            self._require_count(syntax, len(node.params))
            return self._node(node, syntax, slot, place, context)
        primitives = self._parser.primitives
        if syntax.name not in primitives:
            fix = suggestion(syntax.name, [*primitives, *visible])
            is_hidden = syntax.name in self._parser.leaves
            problem = "A function cannot see" if is_hidden else "The set has no"
            self._fail(syntax, ParseError, f"{problem} {brief(syntax.name)}.", fix)
        primitive = primitives[syntax.name]
        self._require_count(syntax, len(primitive.signature.params))
        is_generic = primitive.signature.type_variables or primitive.unit_rule
        if syntax.types is not None or not is_generic:
            return self._node(self._instance(primitive, syntax), syntax, slot, place, context)
        try:
            return self._node(
                self._inferred(primitive, syntax, context), syntax, slot, place, context
            )
        except StgpError:
            # The slot may decide what the arguments alone did not, as for `empty` or a bare `3`.
            for other in self._parser.instances[primitive]:
                if slot is not None and other.fits(slot):
                    with contextlib.suppress(StgpError):
                        return self._node(other, syntax, slot, place, context)
            raise

    def _visible_names(self, context: _Context) -> dict[str, Node]:
        """The node for each name that is not a primitive's. A lambda's parameter shadows others."""
        leaves, symbols = self._parser.leaves.items(), context.scope.symbols
        in_sight = {
            n: leaf for n, leaf in leaves if context.scope.variables or type(leaf) is not Variable
        }
        calls = {node.name: node for node in symbols if isinstance(node, BranchCall)}
        bound = reversed(symbols[: len(context.names)])
        return in_sight | calls | dict(zip(context.names, bound, strict=True))

    def _inferred(self, primitive: AnyPrimitive, syntax: Syntax, context: _Context) -> Call:
        """The instance of a generic primitive that its arguments decide.

        The arguments that are not lambdas are read first, since they fix the lambdas' parameters.
        """
        args = list(enumerate(zip(syntax.args, fixed_slot_types(primitive), strict=True)))
        given = [
            None
            if arg.name == LAMBDA
            else self._tree(arg, slot, primitive.describe_slot(index), context).node.type
            for index, (arg, slot) in args
        ]
        types = []
        for index, (arg, slot) in args:
            if (type_ := given[index]) is None:
                if (binds := inferred_lambda_params(primitive, given, index)) is None:
                    break
                wanted = slot.args[-1] if isinstance(slot, FunctionType) else None
                type_ = FunctionType((*binds, self._body(arg, binds, wanted, context).node.type))
            types.append(type_)
        node = Call.inferred(primitive, types) if len(types) == len(given) else None
        if node is None:
            name = primitive.name
            problem = f"The arguments of {name}{primitive.signature} do not fit or decide it."
            self._fail(syntax, TypeMismatchError, problem, f"Its types go in {name}<...>.")
        return node

    def _lambda(
        self, syntax: Syntax, slot: Type | None, place: str, context: _Context
    ) -> Expr[object]:
        options = [t for t in members(slot) if isinstance(t, FunctionType)] if slot else []
        if syntax.types is not None:
            options = [t for t in options if t == self._written_type(syntax)]
        if not options:
            problem = f"{place[0].upper()}{place[1:]} must be {slot or 'a value'}, not this lambda."
            self._fail(syntax, TypeMismatchError, problem)
        node = Lambda.of(options[0])
        return Expr.of(node, [self._body(syntax, node.binds, node.params[0], context)])

    def _body(
        self, syntax: Syntax, binds: tuple[Type, ...], result: Type | None, context: _Context
    ) -> Expr[object]:
        """The body of a lambda whose parameters have the types `binds`."""
        names = tuple(str(arg.name) for arg in syntax.args[:-1] if arg.name and not arg.args)
        if not len(syntax.args) - 1 == len(set(names)) == len(binds):
            problem = f"This lambda must have {len(binds)} distinct parameters, and then a body."
            self._fail(syntax, ParseError, problem)
        inner = _Context(
            attrs.evolve(context.scope, bound=context.scope.bound + binds), context.names + names
        )
        return self._tree(syntax.args[-1], result, "the body of a lambda", inner)

    def _written_type(self, syntax: Syntax) -> FunctionType:
        """The type that a lambda has in angle brackets."""
        if syntax.name != LAMBDA or not 0 < len(syntax.types or ()) <= MAX_FUNCTION_PARAMETERS + 1:
            problem = f"A function is a typed lambda of up to {MAX_FUNCTION_PARAMETERS} parameters."
            self._fail(syntax, ParseError, problem, "Write it as in `lambda<int, bool> a: ...`.")
        return FunctionType(tuple(self._type(text, syntax) for text in syntax.types or ()))

    def _node(
        self, node: Node, syntax: Syntax, slot: Type | None, place: str, context: _Context
    ) -> Expr[object]:
        """The tree with `node` at its root, over the arguments in `syntax`."""
        if slot is not None and not node.fits(slot):
            self._fail(
                syntax,
                TypeMismatchError,
                mismatch_message(place, slot, node, self._grammar.vocabulary.aliases),
            )
        places = map(node.describe_slot, range(len(node.params)))
        under = [_Context(scope, context.names) for scope in context.scope.under(node)]
        return Expr.of(node, list(map(self._tree, syntax.args, node.params, places, under)))

    def _require_count(self, syntax: Syntax, wanted: int) -> None:
        if len(syntax.args) != wanted:
            self._fail(
                syntax, ParseError, wrong_count_message(str(syntax.name), wanted, len(syntax.args))
            )

    def _instance(self, primitive: AnyPrimitive, syntax: Syntax) -> Call:
        """The call with the type arguments that are written, if there are any."""
        try:
            return primitive.instance(tuple(self._type(t, syntax) for t in syntax.types or ()))
        except TypeMismatchError as error:
            self._fail(syntax, TypeMismatchError, str(error))

    def _type(self, text: str, syntax: Syntax) -> Type:
        try:
            return self._parser.type(text)
        except KeyError as error:
            fix = suggestion(error.args[0], self._parser.types)
            self._fail(syntax, ParseError, f"The set has no type {brief(error.args[0])}.", fix)

    def _constant(self, syntax: Syntax, slot: Type | None) -> Constant:
        """The set's constant for a literal. Of several, the one that prints without a type."""
        grammar, value = self._grammar, syntax.value
        if syntax.types is None:
            sources: list[Choosable] = [*grammar.constants, *grammar.vocabulary.ephemerals]
            types = list(dict.fromkeys(source.type for source in sources))
        else:
            types = [self._type(",".join(syntax.types), syntax)]
        readings = (typed_constant(value, type_) for type_ in types if is_instance(value, type_))
        matching = [node for node in dict.fromkeys(readings) if grammar.has_constant(node)]
        if not matching:
            problem = f"The constant {brief(value)} is not in this set."
            self._fail(syntax, ParseError, problem, grammar.constants_hint)
        fitting = [node for node in matching if slot is None or node.fits(slot)] or matching[:1]
        assumed = [node for node in fitting if node.type == default_literal_type(value, slot)]
        as_written = [node for node in fitting if type(value) in classes(node.type)]
        best = assumed or as_written or fitting
        if len(best) > 1:
            options = " or ".join(f"{node.name}<{node.type}>" for node in best)
            self._fail(syntax, ParseError, f"{brief(value)} is ambiguous.", f"Write {options}.")
        return best[0]

    def _fail(self, syntax: Syntax, kind: type[StgpError], problem: str, fix: str = "") -> NoReturn:
        where = locate(self._text, syntax.position)
        raise kind(f"{problem.removesuffix('.')}, at {where}. {fix}".strip())
