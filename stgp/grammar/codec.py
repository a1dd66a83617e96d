"""Encodes many trees as JSON lists, for a checkpoint or a worker. It is far faster than text."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import attrs

from stgp.grammar.parser import Parser
from stgp.grammar.syntax import read_syntax
from stgp.trees.constants import typed_constant
from stgp.trees.expr import Expr, from_nodes
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Node, Variable
from stgp.trees.visitor import Visitor
from stgp.types.terms import FunctionType


class Encoded(TypedDict):
    """Each distinct node once; then each tree as the numbers of its nodes, in prefix order."""

    nodes: list[list[Any]]
    trees: list[list[int]]


def encode(exprs: Sequence[Expr[object]]) -> Encoded:
    """Some trees in the form that a `Decoder` reads."""
    distinct = dict.fromkeys(itertools.chain.from_iterable([expr.nodes for expr in exprs]))
    number = dict(zip(distinct, itertools.count())).__getitem__
    return {
        "nodes": [node.accept(_Describer(), ()) for node in distinct],
        "trees": [list(map(number, expr.nodes)) for expr in exprs],
    }


class _Describer(Visitor[list[Any]]):
    """Gives the entry of `Encoded.nodes` for one node. It ignores the node's children."""

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> list[Any]:
        return ["call", node.name, *map(str, node.type_args)]

    def visit_constant(self, node: Constant) -> list[Any]:
        return ["leaf", node.name] if node.named else ["constant", node.name, str(node.type)]

    def visit_variable(self, node: Variable) -> list[Any]:
        return ["leaf", node.name] if node.index is None else ["bound", node.index, str(node.type)]

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> list[Any]:
        return ["lambda", *map(str, (*node.binds, *node.params))]

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> list[Any]:
        return ["branch", node.index, *map(str, node.function.args)]

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> list[Any]:
        return ["with", *(list(map(str, function.args)) for function in node.functions)]


@attrs.frozen
class Decoder:
    """Reads what `encode` wrote for the same set. It does not check that the trees are valid."""

    _parser: Parser

    def __call__(self, encoded: Encoded) -> list[Expr[object]]:
        node_at = list(map(self._node, encoded["nodes"])).__getitem__
        return [from_nodes(tuple(map(node_at, numbers))) for numbers in encoded["trees"]]

    @staticmethod
    def under_root(root: Node, decoders: Sequence[Decoder], encoded: Encoded) -> list[Expr[object]]:
        """Decode individuals that have one tree for each decoder, as the children of `root`."""
        described = encoded["nodes"]
        readers = [decoder._node_reader(described) for decoder in decoders]
        exprs = []
        for numbers in encoded["trees"]:
            nodes = [root]
            for node_at in readers:
                open_slots = 1
                while open_slots:
                    nodes.append(node := node_at(numbers[len(nodes)]))
                    open_slots += len(node.params) - 1
            exprs.append(from_nodes(tuple(nodes)))
        return exprs

    def _node_reader(self, described: list[list[Any]]) -> Callable[[int], Node]:
        """Reads a node only when asked for it, as some of those described are of other sets."""
        return functools.cache(lambda number: self._node(described[number]))

    def _node(self, description: list[Any]) -> Node:
        parser = self._parser
        match description:
            case ["call", name, *types]:
                return Call.of(parser.primitives[name], tuple(map(parser.type, types)))
            case ["constant", text, type_]:
                return typed_constant(read_syntax(text, parser.enums).value, parser.type(type_))
            case ["bound", index, type_]:
                return Variable.bound(index, parser.type(type_))
            case ["lambda", *types]:
                return Lambda.of(self._function(types))
            case ["branch", index, *types]:
                return BranchCall.of(index, self._function(types))
            case ["with", *functions]:
                return Definitions.of(
                    tuple(map(self._function, functions)), parser.grammar.start.type
                )
        return parser.leaves[description[1]]

    def _function(self, types: Sequence[str]) -> FunctionType:
        return FunctionType(tuple(map(self._parser.type, types)))
