"""Cases are copied, so an object in one is never the very object that the code compares it with."""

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
from stgp.interpreters.copying import is_equal_only_to_itself
from stgp.interpreters.graph_copy import GraphCopy, Links


def refuse_lost_identity(
    vocabulary: Vocabulary, functions: Iterable[object], cases: Iterable[object]
) -> None:
    """`functions` are those that see the cases, beside the primitives."""
    used = [primitive.function for primitive in vocabulary.primitives]
    named = [
        *(
            (f"The constant {leaf.name}", part)
            for leaf in vocabulary.constants
            for part in _parts(leaf.value)
            if _is_only_itself(part)
        ),
        *_compared([*used, *functions]),
    ]
    if named := [(name, value) for name, value in named if _is_copied(value)]:
        (trial := GraphCopy(Links())).copy(list(cases))
        for name, value in named:
            if id(value) in trial.memo:
                _refuse(f"{name} is also in a case", value)


def refuse_unmatchable(expected: Iterable[object]) -> None:
    """An output can equal an example's result only if a copy of that does."""
    for part in _parts(list(expected)):
        if _is_only_itself(part) and _is_copied(part):
            _refuse("An example's result can never be met", part)


def _refuse(problem: str, value: object) -> NoReturn:
    cls = type(value).__name__
    raise StgpError(
        f"{problem}: each program gets its own copy of a case, and a copy is another {cls}. "
        f"Make {cls} an Enum; or give it equality, as a dataclass has, and compare with `==`."
    )


def _compared(functions: list[object]) -> Iterator[tuple[str, object]]:
    """What some functions, and those that they name, compare things with by identity."""
    for function in functions:
        if not isinstance(function, types.FunctionType):
            continue
        try:
            nodes = list(ast.walk(definition_of(function)))
        except UnsupportedError:
            continue
        for _, value in _outer(function, nodes):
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
                for name, value in _outer(function, operands):
                    for part in [value] if is_strict else filter(_is_only_itself, _parts(value)):
                        yield f"{name}, which `{function.__name__}` compares with,", part


def _outer(function: types.FunctionType, nodes: Iterable[ast.AST]) -> Iterator[tuple[str, object]]:
    for node in nodes:
        if isinstance(node, ast.Name):
            with contextlib.suppress(KeyError, ValueError):  # A local, or not yet defined.
                yield node.id, outer_value(function, node.id)


def _parts(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | set | frozenset | dict):
        for item in value:
            yield from _parts(item)
    else:
        yield value


def _is_only_itself(value: object) -> bool:
    return value is not None and is_equal_only_to_itself(value)


def _is_copied(value: object) -> bool:
    try:
        return copy.deepcopy(value) is not value
    except TypeError:  # A module or a lock, which no case can hold either.
        return False
