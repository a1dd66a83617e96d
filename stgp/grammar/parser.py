"""From text to a typed tree of one set. It undoes `trees.printing`."""

import enum
from typing import NoReturn

from stgp.errors import ParseError, StgpError, TypeMismatchError, brief, suggestion
from stgp.grammar.grammar import Grammar
from stgp.grammar.syntax import Syntax, locate, read_syntax, split_types
from stgp.grammar.vocabulary import Symbol
from stgp.trees.constants import typed_constant
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node, mismatch, wrong_count
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.printing import assumed_type, evident_slots
from stgp.types.terms import Instance, LiteralType, Type, union, walk
from stgp.types.values import classes, is_instance


def parse(grammar: Grammar, text: str, slot: Type | None) -> Expr[object]:
    """The tree that text stands for, in a slot of a type, or of any type."""
    if not isinstance(text, str):
        raise ParseError(f"A program's text is a string, but this is {brief(text)}.")
    parser = _Parser(grammar, text)
    return parser.tree(read_syntax(text, parser.enums), slot, "the program")


class _Parser:
    def __init__(self, grammar: Grammar, text: str) -> None:
        vocabulary = grammar.vocabulary
        self._grammar = grammar
        self._text = text
        self._primitives = {primitive.name: primitive for primitive in vocabulary.primitives}
        named = [*vocabulary.variables, *(c for c in vocabulary.constants if c.named)]
        self._leaves: dict[str, Node] = {leaf.name: leaf for leaf in named}
        self._nodes = [p.symbol for p in grammar.tables.productions if isinstance(p.symbol, Node)]
        used = [*vocabulary.types, *(t for node in self._nodes for t in (node.type, *node.params))]
        types = dict.fromkeys(part for type_ in dict.fromkeys(used) for part in walk(type_))
        self._types = {"|".join(split_types(str(type_), "|")): type_ for type_ in types}
        self.enums = {
            type_.cls.__name__: type_.cls
            for type_ in types
            if isinstance(type_, Instance | LiteralType) and issubclass(type_.cls, enum.Enum)
        }
        # Trying each instance of nested generics would otherwise take exponential time.
        self._done: dict[tuple[Syntax, Type | None], Expr[object] | StgpError] = {}

    def tree(self, syntax: Syntax, slot: Type | None, place: str) -> Expr[object]:
        if (syntax, slot) not in self._done:
            try:
                self._done[syntax, slot] = self._elaborate(syntax, slot, place)
            except StgpError as error:
                self._done[syntax, slot] = error
        done = self._done[syntax, slot]
        if isinstance(done, StgpError):
            raise done.with_traceback(None)
        return done

    def _elaborate(self, syntax: Syntax, slot: Type | None, place: str) -> Expr[object]:
        if syntax.name is None:
            return self._node(self._constant(syntax, slot), syntax, slot, place)
        if syntax.name in self._leaves:
            self._count(syntax, 0)
            return self._node(self._leaves[syntax.name], syntax, slot, place)
        if syntax.name not in self._primitives:
            fix = suggestion(syntax.name, [*self._primitives, *self._leaves])
            self._fail(syntax, ParseError, f"The set has no {brief(syntax.name)}.", fix)
        primitive = self._primitives[syntax.name]
        self._count(syntax, len(primitive.signature.params))
        if syntax.types is not None or not primitive.signature.type_variables:
            return self._node(self._instance(primitive, syntax), syntax, slot, place)

        try:
            slots = evident_slots(primitive)
            places = map(primitive.describe_slot, range(len(slots)))
            args = list(map(self.tree, syntax.args, slots, places))
            if node := Call.inferred(primitive, [arg.node.type for arg in args]):
                return self._node(node, syntax, slot, place)
            problem = (
                f"The arguments of {primitive.name}{primitive.signature} do not fit or decide it."
            )
            self._fail(
                syntax, TypeMismatchError, problem, f"Its types go in {primitive.name}<...>."
            )
        except StgpError:
            # The slot may decide what the arguments alone did not, as for `empty` or a bare `3`.
            for other in self._nodes if slot is not None else ():
                if isinstance(other, Call) and other.primitive == primitive:
                    try:
                        return self._node(other, syntax, slot, place)
                    except StgpError:
                        continue
            raise

    def _node(self, node: Node, syntax: Syntax, slot: Type | None, place: str) -> Expr[object]:
        if slot is not None and not node.fits(slot):
            self._fail(syntax, TypeMismatchError, mismatch(place, slot, node))
        places = map(node.describe_slot, range(len(node.params)))
        return Expr.of(node, list(map(self.tree, syntax.args, node.params, places)))

    def _count(self, syntax: Syntax, wanted: int) -> None:
        if len(syntax.args) != wanted:
            self._fail(syntax, ParseError, wrong_count(str(syntax.name), wanted, len(syntax.args)))

    def _instance(self, primitive: AnyPrimitive, syntax: Syntax) -> Call:
        try:
            return primitive.instance(tuple(self._type(t, syntax) for t in syntax.types or ()))
        except TypeMismatchError as error:
            self._fail(syntax, TypeMismatchError, str(error))

    def _type(self, text: str, syntax: Syntax) -> Type:
        names = [text] if text in self._types else split_types(text, "|")
        for name in names:
            if name not in self._types:
                fix = suggestion(name, self._types)
                self._fail(syntax, ParseError, f"The set has no type {brief(name)}.", fix)
        return union(self._types[name] for name in names)

    def _constant(self, syntax: Syntax, slot: Type | None) -> Constant:
        grammar, value = self._grammar, syntax.value
        if syntax.types is None:
            sources: list[Symbol] = [*grammar.constants, *grammar.vocabulary.ephemerals]
            types = list(dict.fromkeys(source.type for source in sources))
        else:
            types = [self._type(",".join(syntax.types), syntax)]
        readings = (typed_constant(value, type_) for type_ in types if is_instance(value, type_))
        known = [node for node in dict.fromkeys(readings) if grammar.has_constant(node)]
        if not known:
            problem = f"The constant {brief(value)} is not in this set."
            self._fail(syntax, ParseError, problem, grammar.offer)
        fitting = [node for node in known if slot is None or node.fits(slot)] or known[:1]
        assumed = [node for node in fitting if node.type == assumed_type(value, slot)]
        as_written = [node for node in fitting if type(value) in classes(node.type)]
        best = assumed or as_written or fitting
        if len(best) > 1:
            options = " or ".join(f"{node.name}<{node.type}>" for node in best)
            self._fail(syntax, ParseError, f"{brief(value)} is ambiguous.", f"Write {options}.")
        return best[0]

    def _fail(self, syntax: Syntax, kind: type[StgpError], problem: str, fix: str = "") -> NoReturn:
        where = locate(self._text, syntax.position)
        raise kind(f"{problem.removesuffix('.')}, at {where}. {fix}".strip())
