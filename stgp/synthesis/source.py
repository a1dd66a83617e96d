"""A solution as plain Python, with each stock primitive written out in place.

It leaves out the limits on steps, lengths and whole numbers, which only the search needs.
"""

from __future__ import annotations

import ast
import copy
import itertools
import types
from collections.abc import Mapping, Sequence

import attrs

from stgp.compiler.source import definition_of
from stgp.interpreters.exports.literals import Literals
from stgp.interpreters.exports.namespace import identifiers as _identifiers
from stgp.synthesis.examples import ExampleTable
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Lambda, Variable
from stgp.trees.printing import fresh_names
from stgp.trees.visitor import FirstOrderVisitor
from stgp.types.terms import TupleType

_MODULES = ("functools", "itertools", "math")
_BUILT_INS = (
    "abs all any bool chr dict enumerate float int len list max min ord range round sorted str "
    "sum tuple zip"
)
_LONGEST = 60
"""A longer part of an expression gets a line and a name of its own, where that changes nothing."""


def identifiers(names: Sequence[str], reserved: Sequence[str] = ()) -> list[str]:
    return _identifiers(names, [*reserved, *_MODULES, *_BUILT_INS.split(), "solution"])


def to_source(
    examples: ExampleTable, variables: Sequence[str], exprs: Sequence[Expr[object]], unmet: int
) -> str:
    params = identifiers([column.name for column in examples.inputs])
    writer = _Writer(dict(zip(variables, params, strict=True)), set(params))
    values = [expr.accept(writer) for expr in exprs]
    types_ = tuple(column.type for column in examples.outputs)
    result, value = (
        (types_[0], values[0]) if len(values) == 1 else (TupleType(types_), ast.Tuple(values))
    )
    count = len(examples.places)
    verdict = f"Fails {unmet} of its" if unmet else "Meets all of its"
    listed = ", ".join(
        f"{name}: {column.type}" for name, column in zip(params, examples.inputs, strict=True)
    )
    lines = [f'"""{verdict} {count} examples."""', *writer.lines, ast.unparse(ast.Return(value))]
    function = "\n    ".join([f"def solution({listed}) -> {result}:", *lines])
    imports = "\n".join(f"import {module}" for module in _MODULES if module in writer.used)
    return "\n\n\n".join(filter(None, [imports, function])) + "\n"


@attrs.frozen
class _Writer(FirstOrderVisitor[ast.expr]):
    """Every name that it binds is new, so putting one expression inside another captures none."""

    params: Mapping[str, str]
    taken: set[str]
    bound: tuple[str, ...] = ()
    is_certain: bool = True
    """Whether the program always evaluates this place, and does so once."""
    lines: list[str] = attrs.Factory(list)
    used: set[str] = attrs.Factory(set)

    def _fresh(self, wanted: str) -> str:
        names = itertools.chain([wanted], (f"{wanted}{n}" for n in itertools.count(2)))
        self.taken.add(name := next(name for name in names if name not in self.taken))
        return name

    def visit_constant(self, node: Constant) -> ast.expr:
        text = Literals(lambda cls: getattr(cls, "__name__", "")).value(node.value, node.type)
        return ast.parse(text, mode="eval").body

    def visit_variable(self, node: Variable) -> ast.expr:
        return ast.Name(
            self.params[node.name] if node.index is None else self.bound[-1 - node.index]
        )

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> ast.expr:
        names = tuple(map(self._fresh, itertools.islice(fresh_names(self.taken), len(node.binds))))
        body = args[0].accept(attrs.evolve(self, bound=self.bound + names, is_certain=False))
        return ast.Lambda(
            ast.arguments([], list(map(ast.arg, names)), None, [], [], None, []), body
        )

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> ast.expr:
        function = node.primitive.function
        assert isinstance(function, types.FunctionType)
        definition = definition_of(function)
        assert isinstance(definition, ast.FunctionDef)
        last = definition.body[-1]  # Whatever comes before it only checks a limit.
        assert isinstance(last, ast.Return) and last.value  # noqa: PT018
        template = copy.deepcopy(last.value)
        mentions = [part for part in ast.walk(template) if isinstance(part, ast.Name)]
        self.used.update(name.id for name in mentions)
        called = {ast.unparse(p.func) for p in ast.walk(template) if isinstance(p, ast.Call)}
        given: dict[str, ast.expr] = {}
        for param, arg in zip(node.primitive.signature.params, args, strict=True):
            writer = attrs.evolve(self, is_certain=False) if param.lazy else self
            value = arg.accept(writer)
            is_repeated = sum(name.id == param.name for name in mentions) > 1 and arg.size > 1
            is_long = len(ast.unparse(value)) > _LONGEST
            if writer.is_certain and (is_repeated or is_long) and not isinstance(value, ast.Lambda):
                name = self._fresh("part")
                self.lines.append(f"{name}: {arg.node.type} = {ast.unparse(value)}")
                value = ast.Name(name)
            if isinstance(arg.node, Lambda) and not self.bound and param.name not in called:
                value = self._spelt_out(arg.node, value)
            given[param.name] = (
                ast.Lambda(ast.arguments([], [], None, [], [], None, []), value)
                if param.lazy
                else value
            )
        own = {
            name.id: ast.Name(self._fresh(name.id))
            for name in mentions
            if isinstance(name.ctx, ast.Store)
        }
        return _substituted(template, given | own)

    def _spelt_out(self, node: Lambda, value: ast.expr) -> ast.expr:
        """A lambda of two parameters, or that holds another, is more than mypy can infer."""
        assert isinstance(value, ast.Lambda)
        if len(node.binds) < 2 and not any(isinstance(p, ast.Lambda) for p in ast.walk(value.body)):
            return value
        name, typed = self._fresh("step"), zip(value.args.args, node.binds, strict=True)
        listed = ", ".join(f"{param.arg}: {type_}" for param, type_ in typed)
        self.lines.append(f"def {name}({listed}) -> {node.params[0]}:")
        self.lines.append(f"    return {ast.unparse(value.body)}")
        return ast.Name(name)


def _substituted(template: ast.expr, given: Mapping[str, ast.expr]) -> ast.expr:
    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return copy.deepcopy(given.get(node.id, node))

        def visit_Compare(self, node: ast.Compare) -> ast.expr:
            match self.generic_visit(node):  # mypy rejects a comparison that cannot hold.
                case ast.Compare(ast.Constant(left), [ast.Eq()], [ast.Constant(right)]):
                    return ast.Constant(left == right)
            return node

        def visit_Call(self, node: ast.Call) -> ast.expr:
            self.generic_visit(node)
            if not isinstance(node.func, ast.Lambda):
                return node
            names = (arg.arg for arg in node.func.args.args)
            return _substituted(node.func.body, dict(zip(names, node.args, strict=True)))

    result: ast.expr = Substitution().visit(template)
    return result
