"""What the source of a primitive plainly shows."""

import ast
import types

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of
from stgp.trees.primitive import AnyPrimitive

_LOOPS = (ast.For, ast.While, ast.comprehension, ast.Lambda, ast.FunctionDef)


def may_loop(primitive: AnyPrimitive) -> bool:
    """False only if its source plainly calls each lazy argument once at the most."""
    lazy = [param.name for param in primitive.signature.params if param.lazy]
    if not lazy or not isinstance(primitive.function, types.FunctionType):
        return bool(lazy)
    try:
        parts = list(ast.walk(definition_of(primitive.function)))[1:]
    except UnsupportedError:
        return True
    uses = [part.id for part in parts if isinstance(part, ast.Name) and part.id in lazy]
    calls = [p.func.id for p in parts if isinstance(p, ast.Call) and isinstance(p.func, ast.Name)]
    is_plain = all(uses.count(name) == calls.count(name) == 1 for name in lazy)
    return not is_plain or any(isinstance(part, _LOOPS) for part in parts)


def gives_only_flags(primitive: AnyPrimitive) -> bool:
    """True only if its source plainly gives nothing but `None`, `True` and `False`."""
    if not isinstance(primitive.function, types.FunctionType):
        return False
    try:
        definition = definition_of(primitive.function)
    except UnsupportedError:
        return False

    def is_flag(result: ast.expr | None) -> bool:
        match result:
            case None | ast.Constant(None | True | False) | ast.UnaryOp(ast.Not()):
                return True
        return False

    results = (part.value for part in ast.walk(definition) if isinstance(part, ast.Return))
    return isinstance(definition, ast.FunctionDef) and all(map(is_flag, results))
