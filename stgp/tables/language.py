"""The primitives that formulas are made of, and helpers for trees as tuples of nodes.

No primitive is protected, so what is printed is what is computed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from stgp import library
from stgp.errors import StgpError
from stgp.primitive_set import PrimitiveSet
from stgp.trees import depths
from stgp.trees.constants import ephemeral
from stgp.trees.decorator import primitive
from stgp.trees.expr import Expr, Tree, from_nodes, subtree_end
from stgp.trees.nodes import Call, Constant, Node
from stgp.trees.primitive import AnyPrimitive, Group, Primitive
from stgp.trees.signature import signature
from stgp.types.terms import FLOAT

NodeTuple: TypeAlias = tuple[Node, ...]
"""A tree as its nodes in prefix order. The search builds and hashes these faster than an `Expr`."""
Terms: TypeAlias = tuple[NodeTuple, ...]
"""The terms of a sum, without their coefficients."""


@primitive
def when(flag: bool, value: float) -> float:
    return value if flag else 0.0


@primitive(name="pow", raises=ValueError)
def power(base: float, exponent: float) -> float:
    return math.pow(base, exponent)


@primitive(raises=ValueError)
def asin(a: float) -> float:
    return math.asin(a)


@primitive(raises=ValueError)
def acos(a: float) -> float:
    return math.acos(a)


@primitive
def atan(a: float) -> float:
    return math.atan(a)


div = primitive(library.plain_div, name="div")
sqrt = primitive(library.plain_sqrt, name="sqrt")
log = primitive(library.plain_log, name="log")
exp = primitive(library.plain_exp, name="exp")

ARITHMETIC: Group = (library.add, library.sub, library.mul, div, library.square, when, library.if_)
FUNCTIONS: Group = (
    *(sqrt, log, exp, library.sin, library.cos, library.tanh),
    *(power, library.abs_, asin, acos, atan),
)


_ARITHMETIC_SET = frozenset(ARITHMETIC)


def call_of(function: AnyPrimitive) -> Call:
    """The node that calls a primitive, on floats if it is generic."""
    return Call.of(function, (FLOAT,) * len(function.signature.type_variables))


ADD, SUB, MUL, DIV, SQUARE, WHEN, IF = map(call_of, ARITHMETIC)
SQRT, LOG, EXP, SIN, COS, TANH, POW, ABS, ASIN, ACOS, ATAN = map(call_of, FUNCTIONS)


def number(value: float) -> Constant:
    return Constant.of(float(value), FLOAT)


ONE = number(1)


def _random_constant(rng: np.random.Generator) -> float:
    return float(rng.normal() * 2)


def functions_named(functions: Sequence[str | AnyPrimitive] | None) -> list[AnyPrimitive]:
    """Primitives, with each name replaced by the stock function; by default all stock ones."""
    stock = {function.name: function for function in FUNCTIONS}
    chosen = []
    for function in FUNCTIONS if functions is None else functions:
        if not isinstance(function, Primitive) and function not in stock:
            raise StgpError(f"{function!r} is neither a primitive nor one of {', '.join(stock)}.")
        chosen.append(function if isinstance(function, Primitive) else stock[function])
    return chosen


def primitive_set(
    variables: Mapping[str, object], functions: Sequence[AnyPrimitive]
) -> PrimitiveSet[..., float]:
    """The set of formulas over `variables`, which maps each name to `float` or `bool`.

    Sets are cached, because checking one takes longer than a small fit does.
    """
    return _primitive_set(tuple(variables.items()), tuple(functions))


@functools.lru_cache(maxsize=16)
def _primitive_set(
    variables: tuple[tuple[str, object], ...], functions: tuple[AnyPrimitive, ...]
) -> PrimitiveSet[..., float]:
    return PrimitiveSet(
        [
            *ARITHMETIC,
            *functions,
            ephemeral(float, _random_constant, weight=len(variables) / 5 + 0.3),
        ],
        signature=signature("formula", dict(variables), float),
        types=[float, bool],
        prune=True,
    )


def arguments(nodes: NodeTuple) -> list[NodeTuple]:
    """The subtrees that are the arguments of a tree's root."""
    found, start = [], 1
    for _ in nodes[0].params:
        found.append(nodes[start : (start := subtree_end(nodes, start))])
    return found


def is_function(node: Node) -> bool:
    """Whether a node calls anything but the arithmetic that every formula may use."""
    return type(node) is Call and node.primitive not in _ARITHMETIC_SET


def constants_in(nodes: NodeTuple) -> dict[int, float]:
    """The value of each float constant, by its position."""
    return {
        at: node.value
        for at, node in enumerate(nodes)
        if type(node) is Constant and type(node.value) is float
    }


def with_constants(nodes: NodeTuple, values: Mapping[int, float]) -> NodeTuple:
    """A tree with other values at some positions."""
    changed = list(nodes)
    for at, value in values.items():
        changed[at] = number(value)
    return tuple(changed)


def replaced(nodes: NodeTuple, position: int, subtree: NodeTuple) -> NodeTuple:
    """A tree with another subtree at a position."""
    return nodes[:position] + subtree + nodes[subtree_end(nodes, position) :]


def subtree_at(nodes: NodeTuple, position: int) -> NodeTuple:
    return nodes[position : subtree_end(nodes, position)]


def float_positions(nodes: NodeTuple) -> list[int]:
    """The positions of the subtrees that give a float."""
    return [at for at, node in enumerate(nodes) if node.type == FLOAT]


def as_number(variable: Node) -> NodeTuple:
    """A variable as a float: itself if it is numeric, and 1 or 0 if it is Boolean."""
    return (variable,) if variable.type == FLOAT else (WHEN, variable, ONE)


def terms_of(expr: Expr[object]) -> list[NodeTuple]:
    """The subtrees that are added or subtracted at the top of a tree."""
    terms, start, nodes = [], 0, expr.nodes
    while start < len(nodes):
        if nodes[start] is ADD or nodes[start] is SUB:
            start += 1
        else:
            terms.append(nodes[start : (start := depths.end_of(expr.depths, start))])
    return terms


def sum_of(terms: Sequence[NodeTuple]) -> Expr[object]:
    """The sum of some terms. Its depths are built from theirs, which are cached."""
    count = len(terms) - 1
    levels = [count, *range(count, 0, -1)]
    shapes = map(depths.shifted, [tree_of(term).depths for term in terms], levels)
    return Expr(sum(terms, (ADD,) * count), b"".join([bytes(range(count)), *shapes]))


@functools.lru_cache(maxsize=1 << 13)
def tree_of(nodes: NodeTuple) -> Tree:
    return from_nodes(nodes)
