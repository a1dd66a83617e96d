"""Finds the symbols that can be given all their arguments, whatever the depth or the size.

This is a quick first pass, which keeps the many useless instances of generics out of the tables.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from stgp.grammar.vocabulary import Choosable, literal_constants, params_of
from stgp.types.index import TypeIndex
from stgp.types.terms import FunctionType, Type, members


class ProducibleTypes(TypeIndex):
    """An index of the types that a set's symbols, and its lambdas' parameters, can have."""

    def completable(
        self, symbols: Sequence[Choosable], given: Iterable[Type], assume_lambdas: bool
    ) -> set[Choosable]:
        """The symbols that can be the root of a tree, if there are also leaves of `given` types.

        With `assume_lambdas`, any lambda can be made and its parameters can be used anywhere, so
        the result may have too many symbols. Without it, a lambda's parameters are never used, so
        the result may have too few.
        """
        unfilled = {symbol: set(params_of(symbol)) for symbol in symbols}
        symbols_by_slot = collections.defaultdict[Type, list[Choosable]](list)
        for symbol, waiting_for in unfilled.items():
            for slot in waiting_for:
                symbols_by_slot[slot].append(symbol)
        # The slots that can be filled once a type is made, and once a lambda's body can be filled.
        slots_by_type = collections.defaultdict[Type, list[Type]](list)
        slots_by_body = collections.defaultdict[Type, list[Type]](list)
        filled: list[Type] = []
        for slot in (slots := list(symbols_by_slot)):
            bodies = [t.args[-1] for t in members(slot) if isinstance(t, FunctionType)]
            if literal_constants(slot) or (bodies and assume_lambdas):
                filled.append(slot)
                continue
            for type_ in self.fitting(slot):
                slots_by_type[type_].append(slot)
            for body in bodies:
                if body not in symbols_by_slot and body not in slots_by_body:
                    slots.append(body)
                slots_by_body[body].append(slot)

        reached: set[Choosable] = set()

        def produce(types: Iterable[Type]) -> None:
            filled.extend(slot for type_ in types for slot in slots_by_type.pop(type_, ()))

        def add(symbol: Choosable) -> None:
            reached.add(symbol)
            produce([symbol.type])
            if assume_lambdas:
                produce(bound for slot in params_of(symbol) for bound in lambda_params_of(slot))

        produce(given)
        for leaf in (symbol for symbol, waiting_for in unfilled.items() if not waiting_for):
            add(leaf)
        for slot in filled:  # A work list, which grows as symbols are completed.
            filled.extend(slots_by_body.pop(slot, ()))
            for symbol in symbols_by_slot.pop(slot, ()):
                unfilled[symbol].remove(slot)
                if not unfilled[symbol]:
                    add(symbol)
        return reached


def lambda_params_of(slot: Type) -> list[Type]:
    """The types of the parameters that a lambda in a slot would have."""
    return [bound for t in members(slot) if isinstance(t, FunctionType) for bound in t.args[:-1]]
