"""Drawing one number or an array of them, as `size` and the parameters of a draw ask."""

from __future__ import annotations

from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.forms import inline, intrinsic
from stgp.compiler.memory import fields_of, new_tuple
from stgp.compiler.runtime.arrays import layout
from stgp.compiler.runtime.intrinsics import hand_back, index, is_struct, refuse
from stgp.compiler.values import Value

BAD_ARGUMENT = "it gives a random generator an argument that NumPy may reject"


@intrinsic
def _mapped(code: Code, function: Value, *tuples: Value) -> Value:
    """`tuple(map(function, *tuples))`, with a length that is known while compiling."""
    results = []
    for at, row in enumerate(zip(*(fields_of(code, one) for one in tuples), strict=True)):
        with code.within(at):
            results.append(code.call(function, *row))
    return new_tuple(results)


@intrinsic
def as_vector(code: Code, value: Value) -> Value:
    """View a C-contiguous array as a vector."""
    return layout.flat_view(code, layout.Array.of(code, value)).value(code)


@inline
def sequence_to_array(value: Any) -> Any:
    """Convert a list, tuple or range to an array, and return anything else as it is."""
    if isinstance(value, list | tuple | range):
        return np.array(value)
    return value


@inline
def _first_shape(parameters: Any) -> Any:
    """Return the shape of the first parameter that is an array, or `None`."""
    if len(parameters) == 0:
        return None
    if isinstance(parameters[0], np.ndarray):
        return parameters[0].shape
    return _first_shape(parameters[1:])


@inline
def new_result(size: Any, dtype: Any) -> Any:
    """An array of the shape that a `size` argument gives."""
    if isinstance(size, tuple):
        if not is_struct(size) or len(size) == 0:
            refuse("`size` must be an integer, or a tuple of one or more of them")
        return np.empty(_mapped(_length, size), dtype)
    return np.empty(_length(size), dtype)


@inline
def _length(size: Any) -> Any:
    if isinstance(size, bool) or index(size) < 0:
        hand_back(BAD_ARGUMENT)
    return index(size)


@inline
def _flattened(parameter: Any, shape: Any) -> Any:
    if not isinstance(parameter, np.ndarray):
        return parameter
    if parameter.shape != shape[-parameter.ndim :] or 0 in shape:
        hand_back("a parameter of a draw is empty, or is not shaped as the last axes of its result")
    return as_vector(parameter.copy())


@inline
def _item(parameter: Any, at: int) -> Any:
    if isinstance(parameter, np.ndarray):
        return parameter[at % len(parameter)]
    return parameter


@inline
def _checked(converters: Any, is_valid: Any, parameters: Any) -> Any:
    numbers = _mapped(lambda convert, parameter: convert(parameter), converters, parameters)
    if not is_valid(*numbers):
        hand_back(BAD_ARGUMENT)
    return numbers


def draw(
    generator: Any, sample: Any, is_valid: Any, converters: Any, given: Any, size: Any, dtype: Any
) -> Any:
    """One result of `sample(generator, *parameters)`, or an array of them.

    Args:
        generator: A `Generator` or a `RandomState`.
        sample: Draws one number.
        is_valid: Says whether NumPy is sure to accept some scalar parameters.
        converters: For each parameter, a function that makes it a `float` or an `int`.
        given: The parameters, each a number, a sequence or an array.
        size: The shape of the result, or `None` for that of the parameters.
        dtype: The class of the items, if the result is an array.
    """
    generator._will_draw()
    parameters = _mapped(sequence_to_array, given)
    shape = _first_shape(parameters)
    if shape is None:
        numbers = _checked(converters, is_valid, parameters)
        if size is None:
            return sample(generator, *numbers)
    result = new_result(shape if size is None else size, dtype)
    items = as_vector(result)
    flat = _mapped(lambda parameter: _flattened(parameter, result.shape), parameters)
    for at in range(len(items)):
        if shape is not None:
            row = _mapped(lambda parameter, at=at: _item(parameter, at), flat)
            numbers = _checked(converters, is_valid, row)
        items[at] = sample(generator, *numbers)
    return result
