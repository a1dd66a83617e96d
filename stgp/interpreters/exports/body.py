"""A tree as the body of a Python function."""

from __future__ import annotations

import collections.abc
import itertools
from collections.abc import Sequence

import attrs

from stgp.interpreters.exports import definitions
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.printing import fresh_names, is_evident
from stgp.trees.visitor import Visitor
from stgp.types.quantities import without_units
from stgp.types.terms import Distinct, Instance, Quantity, Type
from stgp.types.values import type_of

_WIDTH = 92
INDENT = "    "


@attrs.frozen
class Source:
    """An expression: `head`, then `args` in brackets if it is a call.

    `steps` are those that it takes before anything happens that could be noticed. They have yet
    to be counted, so that those of several nodes can be counted at once.
    """

    head: str
    args: tuple[Source, ...] | None = None
    steps: int = 0

    def after(self, prefix: str) -> Source:
        return Source(prefix + self.head, self.args)

    def __str__(self) -> str:
        return self.head if self.args is None else f"{self.head}({', '.join(map(str, self.args))})"

    def lines(self, indent: int) -> list[str]:
        if not self.args or indent * len(INDENT) + len(str(self)) <= _WIDTH:
            return [str(self)]
        inner = [arg.lines(indent + 1) for arg in self.args]
        return [
            f"{self.head}(",
            *(INDENT + line for lines in inner for line in [*lines[:-1], f"{lines[-1]},"]),
            ")",
        ]


@attrs.frozen
class Body(Visitor[Source]):
    """`preamble` gathers the statements that must come first. `step` counts, if anything does."""

    definitions: definitions.Definitions
    state: str | None
    rng: str
    step: str | None
    slot: Type
    bound: tuple[str, ...] = ()
    preamble: list[str] = attrs.Factory(list)
    _names: dict[object, str] = attrs.Factory(dict)

    def whole(self, expr: Expr[object], prefix: str, indent: int) -> list[str]:
        return self._counted(expr.accept(self)).after(prefix).lines(indent)

    def _counted(self, source: Source) -> Source:
        if self.step is None or not source.steps:
            return source.after("")
        return source.after(f"{self.step}({source.steps}) or ")

    def _applied(
        self, head: str, node: Call | BranchCall, args: Sequence[Expr[object]], lazy: Sequence[bool]
    ) -> Source:
        steps, is_quiet, sources = 1, True, []
        for arg, slot, is_lazy in zip(args, node.params, lazy, strict=True):
            source = arg.accept(attrs.evolve(self, slot=slot))
            if is_lazy:
                sources.append(self._counted(source).after("lambda: "))
            elif is_quiet:
                sources.append(source)
                steps, is_quiet = steps + source.steps, not isinstance(arg.node, Call | BranchCall)
            else:
                sources.append(self._counted(source))
        return Source(head, tuple(sources), steps)

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Source:
        signature = node.primitive.signature
        name = self.definitions.primitive(node.primitive)
        if signature.type_variables and not signature.random and not self._is_inferable(node, args):
            name = self._instance(name, node)
        call = self._applied(name, node, args, [param.lazy for param in signature.params])
        state = [Source(str(self.state))] if signature.state else []
        rng = [Source(f"rng={self.rng}")] if signature.random else []
        return attrs.evolve(call, args=(*state, *(call.args or ()), *rng))

    def _is_inferable(self, node: Call, args: Sequence[Expr[object]]) -> bool:
        """Whether a type checker is sure to choose the same types as the tree has."""
        return (
            self.step is None
            and node.type == self.slot
            and all(isinstance(t, Instance | Distinct | Quantity) for t in node.type_args)
            and all(arg.node.type == slot for arg, slot in zip(args, node.params, strict=True))
            and not any(isinstance(arg.node, Lambda) for arg in args)
            and all(
                type_of(a.node.value) == without_units(a.node.type)
                for a in args
                if isinstance(a.node, Constant)
            )
            and is_evident(node, args)
        )

    def _instance(self, generic: str, node: Call) -> str:
        """A name for a generic primitive with its types chosen."""
        if node not in self._names:
            names, signature = self.definitions, node.primitive.signature
            given = zip(signature.params, node.params, strict=True)
            params = [attrs.evolve(param, type=type_) for param, type_ in given]
            listed = ", ".join(
                map(names.annotation, attrs.evolve(signature, params=tuple(params)).inputs)
            )
            result = names.literals.type(node.type)
            type_ = f"{names.refer(collections.abc.Callable)}[[{listed}], {result}]"
            name = self._names[node] = names.namespace.fresh(generic)
            self.preamble.append(f"{name}: {type_} = {generic}")
        return self._names[node]

    def visit_constant(self, node: Constant) -> Source:
        return Source(self.definitions.constant(node), steps=1)

    def visit_variable(self, node: Variable) -> Source:
        return Source(node.name if node.index is None else self.bound[-1 - node.index], steps=1)

    def _inside(self, node: Lambda) -> tuple[tuple[str, ...], Body]:
        free = (n for n in fresh_names(self.definitions.namespace) if n not in self.bound)
        names = tuple(itertools.islice(free, len(node.binds)))
        return names, attrs.evolve(self, slot=node.params[0], bound=self.bound + names)

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> Source:
        names, inner = self._inside(node)
        body = self._counted(args[0].accept(inner))
        function = body.after(f"lambda {', '.join(names)}".rstrip() + ": ")
        if self.step is None:
            return attrs.evolve(function, steps=1)
        return Source(f"{self.step}.keepable", (function,), steps=1)

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> Source:
        return self._applied(self._names[node.index], node, args, [False] * len(args))

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> Source:
        spell = self.definitions.literals.type
        for index, function in enumerate(args[:-1]):
            assert isinstance(function.node, Lambda)
            names, inner = self._inside(function.node)
            name = self._names[index] = self.definitions.namespace.fresh(f"adf{index}")
            params = ", ".join(
                f"{n}: {spell(t)}" for n, t in zip(names, function.node.binds, strict=True)
            )
            lines = inner.whole(function.children[0], "return ", 2)
            header = f"def {name}({params}) -> {spell(inner.slot)}:"
            self.preamble.extend([header, *(INDENT + line for line in lines), ""])
        result = args[-1].accept(self)
        return attrs.evolve(result, steps=result.steps + 1)
