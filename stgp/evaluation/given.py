"""Checking the examples and states that a user gives, and making cases of them."""

from collections.abc import Iterable, Sequence

from stgp.errors import StgpError, TypeMismatchError, brief
from stgp.interpreters.cases import Case, StateTable, state_cases
from stgp.interpreters.copying import deep_copy
from stgp.trees.signature import Signature
from stgp.types.quantities import unit_of
from stgp.types.terms import Type
from stgp.types.units import magnitude
from stgp.types.values import converter, is_instance


def read_examples(signature: Signature, typed: bool, examples: Iterable[object]) -> Sequence[Case]:
    """With `typed`, each expected value must be of the result type."""
    cases = []
    for number, example in enumerate(examples, 1):
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise StgpError(
                f"Example {number} must be a pair (args, expected), not {brief(example)}."
            )
        args, expected = read_arguments(signature, example[0], number), deep_copy(example[1])
        expected = _in_unit(expected, signature.result, f"The result of example {number}")
        if typed:
            expected = _taken(
                expected, signature.result, f"The result of example {number}", signature
            )
        cases.append(Case(args, expected))
    return cases


def read_arguments(signature: Signature, args: object, number: int) -> tuple[object, ...]:
    """Copies of the arguments of one example, each checked and taken as its declared type."""
    given = zip(_spread(deep_copy(args), signature, number), signature.inputs, strict=True)
    return tuple(
        _taken(value, p.type, f"{p.name} of example {number}", signature) for value, p in given
    )


def _spread(args: object, signature: Signature, number: int) -> Sequence[object]:
    """An example's arguments. A lone one need not be wrapped in a tuple."""
    inputs = signature.inputs
    if len(inputs) == 1:
        wrapped = (
            isinstance(args, tuple) and len(args) == 1 and is_instance(args[0], inputs[0].type)
        )
        if not wrapped and (
            is_instance(args, inputs[0].type) or not isinstance(args, tuple | list)
        ):
            return (args,)
    if isinstance(args, tuple | list) or getattr(args, "ndim", None) == 1:
        values = list(args)  # type: ignore[call-overload]
        if len(values) == len(inputs):
            return list(values)
    raise TypeMismatchError(
        f"Example {number} has the arguments {brief(args)}, but the signature is {signature}."
    )


def _in_unit(value: object, type_: Type, place: str) -> object:
    """One of Pint's quantities is converted to the unit that its type declares."""
    unit = None if type(value) is float else unit_of(type_)
    return value if unit is None else magnitude(value, unit, place)


def _taken(value: object, type_: Type, place: str, signature: Signature) -> object:
    value = _in_unit(value, type_, place)
    if not is_instance(value, type_):
        wanted = signature.aliases.spell(type_)
        raise TypeMismatchError(f"{place} must be {wanted}, but it is {brief(value)}.")
    return converter(type_)(value)


def read_states(wanted: type, states: Iterable[object]) -> Sequence[Case]:
    cases = state_cases(states)
    for number, case in enumerate(cases[:1] if isinstance(states, StateTable) else cases, 1):
        if not isinstance(case.args[0], wanted):
            raise TypeMismatchError(
                f"State {number} must be a {wanted.__name__}, but it is {brief(case.args[0])}."
            )
    return cases
