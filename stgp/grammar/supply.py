"""Which types some symbols can give at all, before any question of depth or size."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from stgp.grammar.vocabulary import Symbol, literal_constants, params_of
from stgp.types.index import TypeIndex
from stgp.types.terms import FunctionType, Type, members


class Supply(TypeIndex):
    """The types that a set's symbols give."""

    def reach(
        self, symbols: Sequence[Symbol], given: Iterable[Type], is_hopeful: bool
    ) -> set[Symbol]:
        """The symbols whose arguments can all be made, with leaves of some types given too.

        A lambda's parameters count for nothing; or if it `is_hopeful`, for leaves everywhere.
        """
        unfilled = {symbol: set(params_of(symbol)) for symbol in symbols}
        takers = collections.defaultdict[Type, list[Symbol]](list)
        for symbol, own in unfilled.items():
            for slot in own:
                takers[slot].append(symbol)
        # The slots that can be filled once a type is made, and once a lambda's body can be filled.
        by_type = collections.defaultdict[Type, list[Type]](list)
        by_body = collections.defaultdict[Type, list[Type]](list)
        filled: list[Type] = []
        for slot in (slots := list(takers)):
            bodies = [t.args[-1] for t in members(slot) if isinstance(t, FunctionType)]
            if literal_constants(slot) or (bodies and is_hopeful):
                filled.append(slot)
                continue
            for type_ in self.fitting(slot):
                by_type[type_].append(slot)
            for body in bodies:
                if body not in takers and body not in by_body:
                    slots.append(body)
                by_body[body].append(slot)

        reached: set[Symbol] = set()

        def make(types: Iterable[Type]) -> None:
            filled.extend(slot for type_ in types for slot in by_type.pop(type_, ()))

        def add(symbol: Symbol) -> None:
            reached.add(symbol)
            make([symbol.type])
            if is_hopeful:
                make(bound for slot in params_of(symbol) for bound in binds_of(slot))

        make(given)
        for leaf in (symbol for symbol, own in unfilled.items() if not own):
            add(leaf)
        for slot in filled:
            filled.extend(by_body.pop(slot, ()))
            for symbol in takers.pop(slot, ()):
                unfilled[symbol].remove(slot)
                if not unfilled[symbol]:
                    add(symbol)
        return reached


def binds_of(slot: Type) -> list[Type]:
    """The types of the parameters that a lambda in a slot would have."""
    return [bound for t in members(slot) if isinstance(t, FunctionType) for bound in t.args[:-1]]
