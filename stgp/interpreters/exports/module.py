"""The one writer of Python source, which serves `to_python`, synthesis and tables."""

from __future__ import annotations

import ast
import keyword
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from stgp.errors import StgpError, brief
from stgp.interpreters.bodies import may_repeat
from stgp.interpreters.convention import Convention
from stgp.interpreters.exports import runtime
from stgp.interpreters.exports.blocks import discarded, replace_returns
from stgp.interpreters.exports.body import BodyWriter
from stgp.interpreters.exports.context import FunctionContext
from stgp.interpreters.exports.definitions import ModuleBuilder
from stgp.interpreters.exports.layout import WIDTH, header_lines, lines_of
from stgp.interpreters.exports.namespace import Namespace
from stgp.interpreters.exports.naming import with_names
from stgp.interpreters.exports.statements import StatementRewriter
from stgp.interpreters.exports.syntax import (
    Suite,
    expression,
    load,
    loaded,
    replaced,
    stored,
    substituted,
    typed,
)
from stgp.interpreters.semantics import step_limit_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call
from stgp.trees.signature import MISSING
from stgp.types.terms import NONE, walk
from stgp.types.values import classes

_Tree: TypeAlias = tuple[Expr[object], Convention]


def require_function_name(name: object) -> None:
    """Refuse what cannot follow `def`."""
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise StgpError(f"{brief(name)} cannot name a Python function.")


def to_python(trees: Sequence[_Tree], names: Sequence[str] | None, limits: bool) -> str:
    """A module with a function for each tree. By default they are named like their signatures."""
    default_names = [c.name if c.name.isidentifier() else "program" for _, c in trees]
    if names is None:
        names = [
            f"{n}_{at}" if default_names.count(n) > 1 else n
            for at, n in enumerate(default_names, 1)
        ]
    if not len(trees) == len(names) == len(set(names)):
        raise StgpError(f"`name=` takes {len(trees)} distinct names, not {brief(names)}.")
    for name in names:
        require_function_name(name)
    functions = dict(zip(names, trees, strict=True))
    # Only writing the module shows which containers are shared. If some are, write it again.
    source, definitions = _module(functions, limits, frozenset())
    aliased = definitions.literals.repeated
    return _module(functions, limits, aliased)[0] if aliased else source


def plain_module(
    definitions: ModuleBuilder,
    name: str,
    params: Mapping[str, str],
    result: str,
    exprs: Sequence[Expr[object]],
    variables: Mapping[str, str],
    *,
    opening: Iterable[str] = (),
    ending: Callable[[Sequence[str]], str] = lambda values: f"return {', '.join(values)}",
) -> str:
    """A module whose one function has a signature of the caller's own, and computes some trees.

    Args:
        definitions: The module's definitions, which must reserve `name` and the names of `params`.
        name: The name of the function.
        params: The annotation of each parameter.
        result: The annotation of the result.
        exprs: The trees, which need neither a state nor a random generator.
        variables: For each variable of the trees, the source of an expression.
        opening: The source of the statements that come first, such as a docstring.
        ending: Given a name for the value of each tree, the source of the last statements.
    """
    context = FunctionContext(definitions, exprs, params)
    body = BodyWriter(
        context, {n: expression(text) for n, text in variables.items()}, exprs[0].node.type
    )
    placeholders = [definitions.namespace.fresh("_value") for _ in exprs]
    names = [context.fresh("") for _ in exprs]
    values = {
        placeholder: typed(load(own), expr.node.type)
        for placeholder, own, expr in zip(placeholders, names, exprs, strict=True)
    }
    last = [substituted(each, values) for each in ast.parse(ending(placeholders)).body]
    block = [
        *ast.parse("\n".join(opening)).body,
        *body.assigning(dict(zip(names, exprs, strict=True)), last),
    ]
    listed = [f"{param}: {annotation}" for param, annotation in params.items()]
    return _assembled(definitions.namespace, [], [_written(name, listed, result, block, context)])


def _module(
    trees: Mapping[str, _Tree], limits: bool, aliased: frozenset[int]
) -> tuple[str, ModuleBuilder]:
    exprs, conventions = [e for e, _ in trees.values()], [c for _, c in trees.values()]
    signatures = [convention.signature for convention in conventions]
    interface_types = [
        t for s in signatures for t in (s.result, *(param.type for param in s.inputs))
    ]
    modules = {
        cls.__module__ for one in interface_types for part in walk(one) for cls in classes(part)
    }
    reserved = [*trees, *(name for convention in conventions for name in convention.positions)]
    definitions = ModuleBuilder(
        reserved, limits, shares_objects=modules != {"builtins"}, aliased=aliased
    )
    functions = [_function(name, *tree, definitions) for name, tree in trees.items()]
    # A program's text has no line breaks, since its constants are written with `repr`.
    wrapper = textwrap.TextWrapper(WIDTH, initial_indent="#   ", subsequent_indent="#   ")
    comments = ["# Evolved with stgp:", *(line for e in exprs for line in wrapper.wrap(str(e)))]
    if any(map(_uses_an_action_as_a_value, exprs)):
        comments.append('# mypy: disable-error-code="func-returns-value"')
    return _assembled(definitions.namespace, comments, functions), definitions


def _uses_an_action_as_a_value(expr: Expr[object]) -> bool:
    return any(isinstance(node, Call) and node.type == NONE for node in expr.nodes)


def _function(
    name: str, expr: Expr[object], convention: Convention, definitions: ModuleBuilder
) -> str:
    """The source of the function for one program."""
    signature, limit = convention.signature, step_limit_of(expr, convention.step_limit)
    may_halt = any(map(may_repeat, expr.nodes)) or expr.size > limit
    step = definitions.namespace.fresh("step") if definitions.exact and may_halt else None
    is_random = any(isinstance(n, Call) and n.primitive.signature.takes_rng for n in expr.nodes)
    rng = definitions.namespace.fresh("rng") if is_random else None
    state = signature.state.name if signature.state else None
    context = FunctionContext(definitions, [expr], convention.positions, state, rng, step)
    variables = {variable: load(variable) for variable in convention.positions}
    block = BodyWriter(context, variables, signature.result).returning(expr)
    if signature.result == NONE:
        block = replace_returns(block, discarded)
    if step:
        counting = f"with {definitions.refer(runtime.Steps)}({limit}) as {step}: pass"
        block = [replaced(ast.parse(counting).body[0], body=block)]
    params = _parameters(convention, definitions)
    opening = _conversions(convention, loaded(*block), definitions) if definitions.exact else []
    if rng:
        module = definitions.refer(np, "np")
        params.append(f"*, {rng}: {module}.random.Generator | None = None")
        opening.append(f"{rng} = {rng} or {module}.random.default_rng()")
    block = [*ast.parse("\n".join(opening)).body, *block]
    return _written(name, params, definitions.literals.type(signature.result), block, context)


def _conversions(
    convention: Convention, read: Sequence[str], definitions: ModuleBuilder
) -> list[str]:
    """Statements that convert each numeric parameter that is `read` to its declared type."""
    lines = []
    for param in convention.signature.params:
        numbers = [definitions.refer(c) for c in classes(param.type) if c in (bool, int, float)]
        if numbers and param.name in read:
            convert = definitions.refer(runtime.taken)
            lines.append(f"{param.name} = {convert}({param.name}, {', '.join(numbers)})")
    return lines


def _written(
    name: str, params: Sequence[str], result: str, block: Suite, context: FunctionContext
) -> str:
    """The text of a function, after its statements are rewritten and its locals are named."""
    definitions = context.definitions
    has_docstring = ast.get_docstring(ast.Module(block, [])) is not None
    read = set(loaded(*block))
    preamble = [each for each in context.preamble if read.issuperset(stored(each))]
    block = [*block[:has_docstring], *preamble, *block[has_docstring:]]
    block = StatementRewriter(context.propagator, context.fresh, definitions.literals.type)(
        block, 1
    )
    block = with_names(block or [ast.Pass()], definitions.namespace)
    return "\n".join([*header_lines(name, params, result, 0), *lines_of(block, 1)])


def _parameters(convention: Convention, definitions: ModuleBuilder) -> list[str]:
    texts = []
    for param in convention.signature.inputs:
        text = f"{param.name}: {definitions.annotation(param)}"
        if (default := convention.python_signature.parameters[param.name].default) is not MISSING:
            text += f" = {definitions.literals.value(default, param.type)}"
        texts.append(text)
    return texts


def _assembled(namespace: Namespace, comments: Sequence[str], functions: Sequence[str]) -> str:
    """The whole module: comments, imports, definitions and then the functions."""
    code = "\n\n\n".join([*namespace.definitions, *functions])
    # A copied definition may have an annotation that names something after it.
    future = "from __future__ import annotations" if comments or namespace.definitions else ""
    groups = ["\n".join(comments), future, *namespace.import_groups(code)]
    head = "\n\n".join(filter(None, groups))
    gap = "\n\n\n" if code.startswith(("def ", "class ", "@")) else "\n\n"
    return (head + gap if head else "") + code + "\n"
