"""Whole primitive sets, for testing an operator or a visitor on sets that no one thought of."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NewType, TypeVar

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

from stgp import library
from stgp.grammar.tables import ScarcityError
from stgp.grammar.vocabulary import Member
from stgp.primitive_set import PrimitiveSet
from stgp.testing import edge_cases
from stgp.trees.constants import constant, ephemeral
from stgp.trees.decorator import primitive
from stgp.trees.signature import signature

T = TypeVar("T")

_SCALAR: Sequence[Any] = (
    *edge_cases.SCALAR,
    *(library.add, library.sub, library.mul, library.neg, library.max_, library.to_float),
    *(*library.PLAIN, library.sin, library.quotient, library.remainder, library.floor),
    *(library.and_, library.not_, *library.COMPARISONS, *library.CONTROL),
    *map(constant, (0, 1, -3, 2**62, True, 0.0, -0.0, 0.1 + 0.2, 1e300, math.inf, None)),
    ephemeral(int, low=-4, high=9),
    ephemeral(float, low=-2, high=2),
)
_COLLECTIONS: Sequence[Member] = (
    *(library.length, library.empty, library.wrap, library.head, library.tail, library.chain),
    *(library.total, library.sort, library.concat, library.chars, library.to_text),
    *(library.pair, library.first, library.zip_),
    *map(constant, ("", "a, 'b' (é) <\"c\">", [1, 2], (1, "x"))),
    constant([], type=list[float]),
)
_STATEFUL: Sequence[Member] = (edge_cases.tick, edge_cases.peek, edge_cases.poke, edge_cases.pour)
_LAMBDAS: Sequence[Member] = (edge_cases.twice, *library.HIGHER_ORDER)


@st.composite
def primitive_sets(
    draw: st.DrawFn,
    *,
    collections: bool = True,
    lambdas: bool = True,
    functions: bool = True,
    state: bool = True,
) -> PrimitiveSet[..., object]:
    """A strategy for whole sets: stock primitives, awkward ones, and ones with random signatures.

    Without `collections` and `lambdas`, a set runs natively.

    Args:
        collections: Whether a set may have lists, strings and a generic signature.
        lambdas: Whether it may have higher-order primitives.
        functions: Whether it may have automatically defined functions.
        state: Whether it may have a `State`.

    Example:
        >>> from hypothesis import given, settings, strategies
        >>> @settings(max_examples=3, deadline=None, database=None)
        ... @given(testing.primitive_sets(lambdas=False), strategies.data())
        ... def test_text_round_trips(primitives, data):
        ...     expr = data.draw(testing.programs(primitives))
        ...     assert primitives.parse(str(expr)) == expr
        >>> test_text_round_trips()
    """

    def some(options: Sequence[T], fewest: int, most: int) -> list[T]:
        indexes = st.lists(st.integers(0, len(options) - 1), min_size=fewest, max_size=most)
        return [options[index] for index in draw(indexes)]

    new_types: list[Any] = []
    for number in range(draw(st.integers(0, 4))):
        make: Callable[[str, object], object] = NewType
        new_types.append(make(f"Kind{number}", *some([int, *new_types], 1, 1)))
    integer_types = [int, *new_types, *(new_type | None for new_type in new_types[:1])]
    types: list[object] = [*integer_types, float, bool, edge_cases.Colour]
    members = some(_SCALAR, 4, 14)
    for number in range(draw(st.integers(0, 6))):
        result = draw(st.sampled_from(integer_types))
        members.append(
            primitive(edge_cases.mix, name=f"mix{number}", args=some(types, 0, 3), result=result)
        )
    members += [constant(3, type=new_type) for new_type in new_types if draw(st.booleans())]
    if has_lists := collections and draw(st.booleans()):
        members += some(_COLLECTIONS, 2, 6)
        types += [list[int], str, list[T], T]  # type: ignore[valid-type]
    if lambdas and draw(st.booleans()):
        members += some(_LAMBDAS if has_lists else _LAMBDAS[:1], 1, 3)
    # The result is a parameter's type too, so that there is always some program.
    params = some(types, 1, 3)
    samples: dict[object, list[object]] = {new_type: [0, 7] for new_type in new_types}
    evolved = _signature(params, params[-1])
    if state and draw(st.booleans()):
        members += some(_STATEFUL, 1, 4)
        samples[edge_cases.World] = [
            edge_cases.World(0, np.arange(4)),
            edge_cases.World(2**63 - 2, np.zeros(4, np.int64)),
        ]
        evolved = _signature([edge_cases.World, *params], params[-1])
    function_signatures = None
    if functions and draw(st.booleans()):
        shapes = [some([*params, int], 1, 3) for _ in range(draw(st.integers(0, 2)))]
        function_signatures = [_signature(shape, shape[0]) for shape in shapes]
    try:
        return PrimitiveSet(
            members,
            signature=evolved,
            functions=function_signatures,
            step_limit=draw(st.sampled_from([None, 12, 60])),
            samples=samples,
            prune=True,
        )
    except ScarcityError:
        reject()


def _signature(params: Sequence[object], result: object) -> Callable[..., object]:
    return signature("program", dict(zip("wxyz", params, strict=False)), result)
