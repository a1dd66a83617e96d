"""The signature and the docstring of a synthesized function. `exports` writes its code."""

from __future__ import annotations

import builtins
import unicodedata
from collections.abc import Sequence

from stgp.errors import StgpError, brief
from stgp.interpreters.exports import module, namespace
from stgp.interpreters.exports.definitions import ModuleBuilder
from stgp.synthesis.examples import ExampleTable
from stgp.trees.expr import Expr
from stgp.types.terms import TupleType

DEFAULT_NAME = "solution"

_MODULES = ("functools", "itertools", "math")
_BUILT_INS = (
    "abs all any bool chr dict enumerate float int len list max min ord range round sorted str "
    "sum tuple zip"
)


def identifiers(names: Sequence[str], reserved: Sequence[str] = ()) -> list[str]:
    """A parameter name for each key. One that would hide a common function gets a final `_`."""
    return namespace.identifiers(names, [*reserved, *_MODULES, *_BUILT_INS.split(), DEFAULT_NAME])


def require_function_name(name: str) -> None:
    """Refuse a name that cannot follow `def`, or that would hide a built-in function."""
    module.require_function_name(name)
    if hasattr(builtins, unicodedata.normalize("NFKC", name)):
        raise StgpError(f"{brief(name)} is built into Python; give the function another name.")


def to_source(
    examples: ExampleTable,
    variables: Sequence[str],
    exprs: Sequence[Expr[object]],
    unmet: int,
    name: str = DEFAULT_NAME,
) -> str:
    """A module that defines a function, without the limits that only a search needs.

    Args:
        examples: The examples, which give the function its signature.
        variables: What the trees call each of the examples' inputs.
        exprs: A tree for each output.
        unmet: How many of the examples the trees fail.
        name: The name of the function.
    """
    params = identifiers([column.name for column in examples.inputs])
    outputs = tuple(column.type for column in examples.outputs)
    verdict = f"Fails {unmet} of its" if unmet else "Meets all of its"
    return module.plain_module(
        ModuleBuilder([name, *params], exact=False),
        name,
        {param: str(column.type) for param, column in zip(params, examples.inputs, strict=True)},
        str(outputs[0] if len(outputs) == 1 else TupleType(outputs)),
        exprs,
        dict(zip(variables, params, strict=True)),
        opening=[f'"""{verdict} {len(examples.locations)} examples."""'],
    )
