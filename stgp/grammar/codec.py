"""Many trees as plain lists, for a checkpoint or a worker. It is far quicker than their text."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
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
    distinct = dict.fromkeys(itertools.chain.from_iterable([expr.nodes for expr in exprs]))
    number = dict(zip(distinct, itertools.count())).__getitem__
    return {
        "nodes": [node.accept(_Describer(), ()) for node in distinct],
        "trees": [list(map(number, expr.nodes)) for expr in exprs],
    }


class _Describer(Visitor[list[Any]]):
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
    """It trusts what it is given to have come from `encode`, for the same set."""

    _parser: Parser

    def __call__(self, encoded: Encoded) -> list[Expr[object]]:
        node_at = list(map(self._node, encoded["nodes"])).__getitem__
        return [from_nodes(tuple(map(node_at, numbers))) for numbers in encoded["trees"]]

    @staticmethod
    def under_root(root: Node, decoders: Sequence[Decoder], encoded: Encoded) -> list[Expr[object]]:
        """Individuals that have a tree for each decoder under one root."""
        described = encoded["nodes"]
        readers = [functools.cache(lambda n, d=d: d._node(described[n])) for d in decoders]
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
