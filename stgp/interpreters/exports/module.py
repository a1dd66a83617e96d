"""A whole exported module."""

from __future__ import annotations

import keyword
import textwrap
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from stgp.errors import StgpError, brief
from stgp.interpreters.bodies import may_repeat
from stgp.interpreters.exports import runtime
from stgp.interpreters.exports.body import INDENT, Body
from stgp.interpreters.exports.definitions import Definitions
from stgp.interpreters.program import Convention
from stgp.interpreters.semantics import step_limit_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call
from stgp.trees.signature import MISSING
from stgp.types.terms import NONE, walk
from stgp.types.values import classes

_Tree: TypeAlias = tuple[Expr[object], Convention]


def to_python(trees: Sequence[_Tree], names: Sequence[str] | None) -> str:
    """A module with a function for each tree. By default they are named like their signatures."""
    usual = [c.name if c.name.isidentifier() else "program" for _, c in trees]
    if names is None:
        names = [f"{n}_{at}" if usual.count(n) > 1 else n for at, n in enumerate(usual, 1)]
    if not len(trees) == len(names) == len(set(names)):
        raise StgpError(f"`name=` takes {len(trees)} distinct names, not {brief(names)}.")
    for name in names:
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
            raise StgpError(f"{brief(name)} cannot name a Python function.")
    functions = dict(zip(names, trees, strict=True))
    source, definitions = _module(functions, frozenset())
    aliased = definitions.literals.repeated
    return _module(functions, aliased)[0] if aliased else source


def _module(trees: Mapping[str, _Tree], aliased: frozenset[int]) -> tuple[str, Definitions]:
    exprs, conventions = [e for e, _ in trees.values()], [c for _, c in trees.values()]
    signatures = [convention.signature for convention in conventions]
    crossing = [t for s in signatures for t in (s.result, *(param.type for param in s.inputs))]
    modules = {cls.__module__ for one in crossing for part in walk(one) for cls in classes(part)}
    reserved = [*trees, *(name for convention in conventions for name in convention.positions)]
    names = Definitions(reserved, exact=True, is_open=modules != {"builtins"}, aliased=aliased)
    functions = [_function(name, *tree, names) for name, tree in trees.items()]
    uses_none = any(node.type == NONE for expr in exprs for node in expr.nodes)
    flags = ['# mypy: disable-error-code="func-returns-value"'] * uses_none
    return _assembled(names, exprs, flags, functions), names


def _function(name: str, expr: Expr[object], convention: Convention, names: Definitions) -> str:
    signature = convention.signature
    limit = step_limit_of(expr, convention.step_limit)
    step = (
        names.namespace.fresh("step")
        if any(map(may_repeat, expr.nodes)) or expr.size > limit
        else None
    )
    is_random = any(isinstance(n, Call) and n.primitive.signature.random for n in expr.nodes)
    rng = names.namespace.fresh("rng") if is_random else ""
    for node in expr.nodes:  # Named first, so that a lambda's parameter hides none of them.
        if isinstance(node, Call):
            names.primitive(node.primitive)
    body = Body(
        names, signature.state.name if signature.state else None, rng, step, signature.result
    )
    lines = body.whole(expr, "return ", 1 + bool(step))
    if step:
        lines = [
            f"with {names.refer(runtime.Steps)}({limit}) as {step}:",
            *(INDENT + line for line in lines),
        ]
    first = [
        f"{param.name} = {names.refer(runtime.taken)}({param.name}, {listed})"
        for param in signature.params
        if (listed := ", ".join(c.__name__ for c in classes(param.type) if c in (bool, int, float)))
    ]
    params = parameters(convention, names)
    if is_random:
        module = names.refer(np, "np")
        params.append(f"*, {rng}: {module}.random.Generator | None = None")
        first.append(f"{rng} = {rng} or {module}.random.default_rng()")
    header = f"def {name}({', '.join(params)}) -> {names.literals.type(signature.result)}:"
    function = [header, *(INDENT + line for line in [*first, *body.preamble, *lines])]
    return "\n".join(line.rstrip() for line in function)


def parameters(convention: Convention, names: Definitions) -> list[str]:
    texts = []
    for param in convention.signature.inputs:
        default = convention.binder.parameters[param.name].default
        given = "" if default is MISSING else f" = {names.literals.value(default, param.type)}"
        texts.append(f"{param.name}: {names.annotation(param)}{given}")
    return texts


def _assembled(
    names: Definitions,
    exprs: Sequence[Expr[object]],
    notes: Sequence[str],
    functions: Sequence[str],
) -> str:
    # A program's text has no line breaks, since its constants are written with `repr`.
    wrapper = textwrap.TextWrapper(96, initial_indent="#   ", subsequent_indent="#   ")
    about = [line for expr in exprs for line in wrapper.wrap(str(expr))]
    head = ["# Evolved with stgp:", *about, *notes, "", "from __future__ import annotations"]
    imports = names.namespace.imports
    parts = ["\n".join([*head, *[""] * bool(imports), *imports]), *names.namespace.definitions]
    return "\n\n\n".join([*parts, *functions]) + "\n"
