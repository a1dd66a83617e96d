"""Checking the examples and states that a user gives, and making cases of them."""

from collections.abc import Iterable, Sequence

from stgp.errors import StgpError, TypeMismatchError, brief
from stgp.interpreters.cases import Case, StateTable, state_cases
from stgp.interpreters.isolation.copying import deep_copy
from stgp.trees.signature import Signature
from stgp.types.quantities import unit_of
from stgp.types.terms import Type
from stgp.types.units import magnitude
from stgp.types.values import converter, is_instance


def read_examples(
    signature: Signature, checks_results: bool, examples: Iterable[object]
) -> Sequence[Case]:
    """Make a case of each example. With `checks_results`, its result must have the result type."""
    cases = []
    for number, example in enumerate(examples, 1):
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise StgpError(
                f"Example {number} must be a pair (args, expected), not {brief(example)}."
            )
        args, expected = read_arguments(signature, example[0], number), deep_copy(example[1])
        place = f"The result of example {number}"
        if checks_results:
            expected = _converted(expected, signature.result, place, signature)
        else:
            expected = _in_unit(expected, signature.result, place)
        cases.append(Case(args, expected))
    return cases


def read_arguments(signature: Signature, args: object, number: int) -> tuple[object, ...]:
    """Copies of the arguments of one example, each checked and taken as its declared type."""
    given = zip(_argument_list(deep_copy(args), signature, number), signature.inputs, strict=True)
    return tuple(
        _converted(value, p.type, f"{p.name} of example {number}", signature) for value, p in given
    )


def _argument_list(args: object, signature: Signature, number: int) -> Sequence[object]:
    """An example's arguments. A lone one need not be wrapped in a tuple."""
    inputs = signature.inputs
    if len(inputs) == 1:
        wanted = inputs[0].type
        is_wrapped = isinstance(args, tuple) and len(args) == 1 and is_instance(args[0], wanted)
        if not is_wrapped and (is_instance(args, wanted) or not isinstance(args, tuple | list)):
            return (args,)
    if isinstance(args, tuple | list) or getattr(args, "ndim", None) == 1:
        values: list[object] = list(args)  # type: ignore[call-overload]
        if len(values) == len(inputs):
            return values
    raise TypeMismatchError(
        f"Example {number} has the arguments {brief(args)}, but the signature is {signature}."
    )


def _in_unit(value: object, type_: Type, place: str) -> object:
    """Convert a Pint quantity to a number in the unit that its type declares."""
    unit = None if type(value) is float else unit_of(type_)
    return value if unit is None else magnitude(value, unit, place)


def _converted(value: object, type_: Type, place: str, signature: Signature) -> object:
    """Check a value against a type, and convert it, as an `int` is where a `float` is declared."""
    value = _in_unit(value, type_, place)
    if not is_instance(value, type_):
        wanted = signature.aliases.spell(type_)
        raise TypeMismatchError(f"{place} must be {wanted}, but it is {brief(value)}.")
    return converter(type_)(value)


def read_states(wanted: type, states: Iterable[object]) -> Sequence[Case]:
    """Make a case of each state, which must be an instance of `wanted`."""
    cases = state_cases(states)
    for number, case in enumerate(cases[:1] if isinstance(states, StateTable) else cases, 1):
        if not isinstance(case.args[0], wanted):
            raise TypeMismatchError(
                f"State {number} must be a {wanted.__name__}, but it is {brief(case.args[0])}."
            )
    return cases
