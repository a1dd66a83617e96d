"""Refuses problems that rely on the identity of an object in a case.

Each program gets its own copy of a case. So an object in one is never the very object that the
user's code, or a constant, compares it with, and the comparison would silently be false.
"""

import ast
import contextlib
import copy
import types
from collections.abc import Iterable, Iterator
from typing import NoReturn

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of, outer_value
from stgp.errors import StgpError
from stgp.grammar.vocabulary import Vocabulary
from stgp.interpreters.isolation.copying import is_equal_only_to_itself
from stgp.interpreters.isolation.graph_copy import GraphCopy, Links


def refuse_lost_identity(
    vocabulary: Vocabulary, functions: Iterable[object], cases: Iterable[object]
) -> None:
    """Refuse cases that hold an object which is a constant too, or is compared by identity.

    The comparisons are looked for in the primitives, and in the other `functions` that see the
    cases.
    """
    used = [primitive.function for primitive in vocabulary.primitives]
    suspects = [
        *(
            (f"The constant {leaf.name}", part)
            for leaf in vocabulary.constants
            for part in _items_within(leaf.value)
            if _has_identity_equality(part)
        ),
        *_compared_by_identity([*used, *functions]),
    ]
    if suspects := [(name, value) for name, value in suspects if _is_copied(value)]:
        (copier := GraphCopy(Links())).copy(list(cases))
        for name, value in suspects:
            if id(value) in copier.memo:
                _refuse(f"{name} is also in a case", value)


def refuse_unmatchable(expected: Iterable[object]) -> None:
    """Refuse expected results that are equal only to themselves, as no copy could match them."""
    for part in _items_within(list(expected)):
        if _has_identity_equality(part) and _is_copied(part):
            _refuse("An example's result can never be met", part)


def _refuse(problem: str, value: object) -> NoReturn:
    cls = type(value).__name__
    raise StgpError(
        f"{problem}: each program gets its own copy of a case, and a copy is another {cls}. "
        f"Make {cls} an Enum; or give it equality, as a dataclass has, and compare with `==`."
    )


def _compared_by_identity(functions: list[object]) -> Iterator[tuple[str, object]]:
    """The objects that some functions, or their helpers, compare by identity.

    Each comes after a description for the error message. `functions` is the work list, and grows.
    """
    for function in functions:
        if not isinstance(function, types.FunctionType):
            continue
        try:
            nodes = list(ast.walk(definition_of(function)))
        except UnsupportedError:
            continue
        for _, value in _outer_values(function, nodes):
            if (
                getattr(value, "__globals__", None) is function.__globals__
                and value not in functions
            ):
                functions.append(value)
        for node in nodes:
            if isinstance(node, ast.Compare):
                is_strict = isinstance(node.ops[0], ast.Is | ast.IsNot)
                sides = [node.left, *node.comparators]
                operands = [one for side in sides for one in getattr(side, "elts", [side])]
                for name, value in _outer_values(function, operands):
                    for part in (
                        [value]
                        if is_strict
                        else filter(_has_identity_equality, _items_within(value))
                    ):
                        yield f"{name}, which `{function.__name__}` compares with,", part


def _outer_values(
    function: types.FunctionType, nodes: Iterable[ast.AST]
) -> Iterator[tuple[str, object]]:
    """The name and the value of each global or closure variable among some nodes."""
    for node in nodes:
        if isinstance(node, ast.Name):
            with contextlib.suppress(KeyError, ValueError):  # A local, or not yet defined.
                yield node.id, outer_value(function, node.id)


def _items_within(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | set | frozenset | dict):
        for item in value:
            yield from _items_within(item)
    else:
        yield value


def _has_identity_equality(value: object) -> bool:
    return value is not None and is_equal_only_to_itself(value)


def _is_copied(value: object) -> bool:
    """Whether copying a case makes a new object of a value, as it does not of an enum member."""
    try:
        return copy.deepcopy(value) is not value
    except TypeError:  # A module or a lock, which no case can hold either.
        return False
