"""Type consistency: every argument can be produced, and every member can appear in a program."""

import contextlib
import gc
from collections.abc import Iterator
from typing import Protocol

import attrs

from stgp.checks.advice import advice
from stgp.errors import ClosureError, IncompleteError, StgpError, SufficiencyError
from stgp.grammar.grammar import Grammar
from stgp.grammar.scope import Scope
from stgp.grammar.tables import fills
from stgp.grammar.vocabulary import Vocabulary
from stgp.trees.constants import Ephemeral
from stgp.trees.nodes import Call, Constant, Definitions
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.types.terms import Quantity, Type
from stgp.types.values import classes

_Member = AnyPrimitive | Constant | Ephemeral


@contextlib.contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """A large grammar is millions of objects that all stay alive, so scanning them is wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_garbage_collection_paused()
def consistent_grammar(
    vocabulary: Vocabulary, root: AnyPrimitive | None, prune: bool
) -> tuple[Grammar, dict[str, str]]:
    """The grammar of a vocabulary, and the reason for each member that `prune` dropped."""
    if root is not None and root not in vocabulary.primitives:
        raise StgpError(f"The root {getattr(root, 'name', root)} is not a primitive of the set.")
    faults = dict(_state_faults(vocabulary))
    grammar = Grammar(_without(vocabulary, faults), root)
    _require_result_unit(grammar)
    result = vocabulary.aliases.spell(grammar.start.type)
    gives_result = (fills(symbol, grammar.start.type, root) for symbol in grammar.tables.symbols)
    if not (
        faults or grammar.tables.fitting(grammar.start.type, Scope(), root) or any(gives_result)
    ):
        problem = (
            "Nothing in the set gives" if root is None else f"The root {root.name} does not give"
        )
        raise SufficiencyError(
            f"{problem} {result}, the result type of the signature. "
            "Add a primitive or a constant that does." + advice(grammar)
        )
    if grammar.start.row.least_depth is None:
        reasons = [*faults.values(), *(reason for _, reason in _lacking_arguments(grammar))]
        reasons += _functions_lacking_a_body(grammar)
        raise IncompleteError(_bulleted(f"No program can give {result}", reasons) + advice(grammar))
    faults |= dict(_lacking_arguments(grammar))
    faults |= {
        member: reason for member, reason in _lacking_a_slot(grammar) if member not in faults
    }
    if faults and not prune:
        raise ClosureError(
            _bulleted("The set is not closed", list(faults.values()))
            + "\nAdd what is missing, remove these, or pass `prune=True` to drop them."
            + advice(grammar)
        )
    if faults:
        grammar = Grammar(_without(vocabulary, faults), root)
    return grammar, {member.name: reason for member, reason in faults.items()}


def _require_result_unit(grammar: Grammar) -> None:
    result, units = grammar.start.type, grammar.vocabulary.units
    if not isinstance(result, Quantity) or result.unit in units.given:
        return
    if not grammar.tables.is_producible(result):
        raise SufficiencyError(
            f"No program can give {result}: {units.why_unreachable(result.unit)}"
        )


def _bulleted(heading: str, reasons: list[str]) -> str:
    return "\n- ".join([f"{heading}:", *reasons])


def _without(vocabulary: Vocabulary, dropped: dict[_Member, str]) -> Vocabulary:
    return attrs.evolve(
        vocabulary,
        primitives=tuple(member for member in vocabulary.primitives if member not in dropped),
        constants=tuple(member for member in vocabulary.constants if member not in dropped),
        ephemerals=tuple(member for member in vocabulary.ephemerals if member not in dropped),
    )


def _state_faults(vocabulary: Vocabulary) -> Iterator[tuple[_Member, str]]:
    """Each primitive that needs a state which the signature does not supply, with the reason."""
    supplied = vocabulary.signature.state_class
    for primitive in vocabulary.primitives:
        needed = primitive.signature.state_class
        if needed is not None and not (supplied and issubclass(supplied, needed)):
            has = f"a {supplied.__name__}" if supplied else "no state"
            yield (
                primitive,
                f"{primitive.name} needs a {needed.__name__}, but the signature has {has}.",
            )


def _functions_lacking_a_body(grammar: Grammar) -> Iterator[str]:
    if isinstance(node := grammar.start.pin, Definitions):
        for index, slot in enumerate(grammar.start.under(node)[:-1]):
            if slot.row.least_depth is None:
                name = grammar.vocabulary.aliases.spell(slot.type)
                yield f"{node.describe_slot(index)}: {name} cannot be given a body."


def _lacking_arguments(grammar: Grammar) -> Iterator[tuple[_Member, str]]:
    """Each primitive of which no instance can be given all its arguments, with the reason."""
    used = {symbol.primitive for symbol in grammar.usable if isinstance(symbol, Call)}
    unused: dict[AnyPrimitive, list[Call]] = {
        primitive: [] for primitive in grammar.vocabulary.primitives if primitive not in used
    }
    for symbol in grammar.tables.symbols:
        if isinstance(symbol, Call) and symbol.primitive in unused:
            unused[symbol.primitive].append(symbol)
    aliases = grammar.vocabulary.aliases
    for primitive, instances in unused.items():
        title = f"{primitive.name}{primitive.signature.spell(aliases)}"
        if not instances:
            yield primitive, f"{title} has no instance within the set's types."
        elif not any(map(grammar.tables.can_complete, instances)):
            fewest = _fewest_missing_types(grammar, instances)
            types = " and ".join(map(aliases.spell, fewest))
            is_protocol = any(Protocol in cls.__bases__ for one in fewest for cls in classes(one))
            hint = " A class meets a protocol here only by inheriting from it." * is_protocol
            yield primitive, f"{title} needs {types}, which nothing can produce.{hint}"


def _fewest_missing_types(grammar: Grammar, instances: list[Call]) -> list[Type]:
    """The parameter types that no tree has, of the instance that is nearest to being usable."""
    candidates, is_producible = [], grammar.tables.is_producible
    for call in instances:
        missing = [type_ for type_ in dict.fromkeys(call.params) if not is_producible(type_)]
        if len(missing) == 1:  # None has fewer, and there may be thousands more to look at.
            return missing
        candidates.append(missing)
    return min(candidates, key=len)


def _lacking_a_slot(grammar: Grammar) -> Iterator[tuple[_Member, str]]:
    """Each member that appears in no program, with the reason that nothing takes its result."""
    vocabulary, spell = grammar.vocabulary, grammar.vocabulary.aliases.spell
    used = {symbol.primitive if isinstance(symbol, Call) else symbol for symbol in grammar.usable}
    members: list[_Member] = [*vocabulary.primitives, *vocabulary.constants, *vocabulary.ephemerals]
    unused: dict[_Member, dict[Type, None]] = {m: {} for m in members if m not in used}
    for symbol in grammar.tables.symbols:
        if isinstance(symbol, Call) and symbol.primitive in unused:
            unused[symbol.primitive][symbol.type] = None
    for member, results in unused.items():
        gives = " or ".join(map(spell, results if isinstance(member, Primitive) else [member.type]))
        yield member, f"{member.name} gives {gives}, which no program has a place for."
