"""Hints that end an error message, when a set is refused for one of the common mistakes."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NewType

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.grammar.grammar import Grammar
from stgp.interpreters.semantics import is_array_type
from stgp.trees.constants import Ephemeral
from stgp.trees.nodes import Call, Constant
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.signature import Parameter
from stgp.types.markers import NonEmpty, NonZero, Promise
from stgp.types.promises import applies, has_promise
from stgp.types.reading import read_base
from stgp.types.subtyping import is_subtype
from stgp.types.terms import Distinct, Type, members, type_variables
from stgp.types.values import classes, is_instance

_STOCK_ARRAYS = read_base(NDArray[np.float64]), read_base(NDArray[np.bool_])
_STOCK_CONSTANTS = {
    "stgp.library.series": "Add windows, as in `ephemeral(Window, low=2, high=30)`.",
    "stgp.library.vectors": "Add vectors, as in `stgp.library.random_vectors(3)`.",
}
"""The hint for a missing `NewType` that only constants can give, by the module that defines it."""
_BROKEN_PROMISES: dict[type[Promise], str] = {NonEmpty: "empty", NonZero: "zero"}


def advice(grammar: Grammar) -> str:
    """The hints for a refused set, each after a line break; or an empty string."""
    vocabulary = grammar.vocabulary
    used = {symbol.primitive for symbol in grammar.usable if isinstance(symbol, Call)}
    unused = [primitive for primitive in vocabulary.primitives if primitive not in used]
    slots = [grammar.start.type, *(p.type for each in unused for p in each.signature.params)]
    missing = [
        slot
        for slot in dict.fromkeys(slots)
        if not type_variables(slot) and not grammar.tables.is_producible(slot)
    ]
    signatures = [p.signature for p in vocabulary.primitives if not p.is_stock]
    own = (t for s in (grammar.signature, *signatures) for t in (s.result, *s.types))
    adviser = _Adviser(grammar, unused, missing, list(dict.fromkeys(own)))
    lines = [
        *adviser.on_numbers(),
        *adviser.on_arrays(),
        *adviser.on_constants(),
        *adviser.on_untyped_constants(),
    ]
    return "".join(f"\n{line}" for line in lines)


def promise_advice(call: Call, args: Sequence[object], variables: Sequence[Parameter]) -> str:
    """A sentence to add if a call failed on an empty or zero value that a variable could have.

    Both the variable and the parameter need the promise, or another subtree could break it.
    """
    params = zip(call.primitive.signature.params, call.params, args, strict=True)
    for param, slot, arg in () if call.primitive.is_stock else reversed(list(params)):
        for variable, (promise, broken) in itertools.product(variables, _BROKEN_PROMISES.items()):
            fits = is_subtype(variable.type, slot) and is_instance(arg, variable.type)
            if fits and applies(promise, variable.type) and not promise.holds(arg):
                return (
                    f" Or, if the variable `{variable.name}` is never {broken}, annotate it and "
                    f"the parameter `{param.name}` as "
                    f"`Annotated[{call.aliases.spell(variable.type)}, {promise.__name__}]`."
                )
    return ""


@attrs.frozen
class _Adviser:
    """Finds the hints for one refused set."""

    grammar: Grammar
    unused: list[AnyPrimitive]
    """The primitives that no program can have."""
    missing: list[Type]
    """The types that are needed, and that nothing gives."""
    users_types: list[Type]
    """The types that the signature and the user's primitives take or give."""

    def on_numbers(self) -> Iterator[str]:
        """Stock arithmetic was expected to give a `NewType` of a number."""
        for type_ in self.users_types:
            if not isinstance(type_, Distinct) or has_promise(type_):
                continue
            stock = [
                primitive
                for primitive in self._unhelpful_stock(type_, "numbers")
                if _keeps_type(primitive)
                and set(classes(type_)) <= set(classes(primitive.signature.result))
            ]
            if stock:
                name = self._spell(type_)
                yield (
                    f"Stock arithmetic gives a plain {classes(type_)[0].__name__}, never {name}. "
                    f"For a version that does, use {_retyped(stock[0], name)}."
                )
                return

    def on_arrays(self) -> Iterator[str]:
        """Stock primitives were expected to work on arrays of a kind that they do not take."""
        arrays = list(filter(is_array_type, self.users_types))
        if arrays and self._unhelpful_stock(arrays[0], "numbers"):
            yield (
                f"Stock arithmetic is for int and float, not {self._spell(arrays[0])}. For "
                "`NDArray[np.float64]`, use `stgp.library.ARRAY_ARITHMETIC`, or all of `ARRAYS`."
            )
        other = next((type_ for type_ in arrays if type_ not in _STOCK_ARRAYS), None)
        if other and (stock := self._unhelpful_stock(other, "arrays", "series")):
            name, example = self._spell(other), next(filter(_keeps_type, stock), None)
            is_numpy = np.ndarray in classes(other)
            fix = f", or use {_retyped(example, name)}" if example and is_numpy else ""
            yield (
                "Stock array primitives are for `NDArray[np.float64]`, not "
                f"{name if is_numpy else 'the objects of pandas'}. Give your data that type{fix}."
            )

    def on_constants(self) -> Iterator[str]:
        """A type is missing that usually comes from a constant."""
        for type_ in self.missing:
            module = type_.source.__module__ if isinstance(type_, Distinct) else ""
            if module in _STOCK_CONSTANTS:
                yield _STOCK_CONSTANTS[module]
            elif has_promise(type_):
                name = self._spell(type_)
                yield (
                    f"Only what is declared as {name} can stand for it: a variable, the result of "
                    f"a primitive, `constant(value, type={name})` or an ephemeral of that type."
                )

    def on_untyped_constants(self) -> Iterator[str]:
        """An unused constant or ephemeral was probably meant to have a `NewType`."""
        vocabulary = self.grammar.vocabulary
        parts = dict.fromkeys(part for type_ in self.users_types for part in members(type_))
        new_types = [t for t in parts if isinstance(t, Distinct) and isinstance(t.source, NewType)]
        leaves: list[Constant | Ephemeral] = [*vocabulary.constants, *vocabulary.ephemerals]
        for leaf in leaves:
            meant = next((t for t in new_types if is_subtype(t.base, leaf.type)), None)
            if meant and leaf not in self.grammar.usable:
                fix = _with_type(leaf, self._spell(meant))
                yield f"A value does not show its `NewType`, so name that, as in `{fix}`."
                return

    def _unhelpful_stock(self, type_: Type, *modules: str) -> list[AnyPrimitive]:
        """The primitives of some stock modules that the user may have meant for a type.

        If nothing gives the type, those are all that the set has. Otherwise they are the unused
        ones.
        """
        primitives = self.grammar.vocabulary.primitives if type_ in self.missing else self.unused
        names = [f"stgp.library.{module}" for module in modules]
        return [p for p in primitives if p.is_stock and p.function.__module__ in names]

    def _spell(self, type_: Type) -> str:
        return self.grammar.vocabulary.aliases.spell(type_)


def _keeps_type(primitive: AnyPrimitive) -> bool:
    """Whether a primitive's result could be each of its arguments, as with `add`."""
    *params, result = primitive.signature.types
    return all(is_subtype(result, param) for param in params)


def _with_type(leaf: Constant | Ephemeral, name: str) -> str:
    """The call that makes a leaf with the type called `name`."""
    if isinstance(leaf, Ephemeral):
        return f"ephemeral({name}, ...)"
    return f"constant({'...' if leaf.named else leaf.name}, type={name})"


def _retyped(stock: AnyPrimitive, name: str) -> str:
    """The call that makes a stock primitive take and give another type."""
    name = name if name.isidentifier() else "YourType"
    args = ", ".join([name] * len(stock.signature.params))
    return (
        f'`primitive({stock.function.__name__}, name="{stock.name}_{name.lower()}", '
        f"args=[{args}], result={name})`"
    )
