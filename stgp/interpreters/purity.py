"""Whether a function's result depends only on its arguments and on the globals that it names.

The test is a whitelist. A function passes if its source shows every name that it reads, and if it
uses only attributes and library functions that are known to be deterministic and to act on nothing
but their arguments. It may still write to an argument or a global array; that is seen at run time.
"""

import ast
import builtins
import dis
import functools
import sys
import types
from typing import TypeAlias

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of

Path: TypeAlias = tuple[str, ...]
"""An outer name and the attributes that follow it, as in `np.linalg.norm`."""

_REFUSED_SYNTAX = (
    *(ast.Global, ast.Nonlocal, ast.Import, ast.ImportFrom, ast.ClassDef, ast.MatchClass),
    *(ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFunctionDef, ast.Set, ast.SetComp),
)
_BUILTINS = """abs all any bool complex dict divmod enumerate filter float int isinstance len list
map max min pow range reversed round slice sorted str sum tuple zip"""
_PURE_BUILTINS = {id(getattr(builtins, name)) for name in _BUILTINS.split()}

_PURE_MODULES = frozenset(
    {"math", "numpy", "numpy.fft", "numpy.linalg", "numpy.lib.stride_tricks"}
    | {"scipy.ndimage", "scipy.signal", "scipy.special"}
)
_PURE_NAMES = {
    "pandas": {"DataFrame", "Series", "concat", "isna", "notna"},
    "scipy.stats": {"kurtosis", "rankdata", "skew", "zscore"},
}
_IMPURE = """array2string array_repr array_str as_strided datetime64 from_dlpack fromfile frompyfunc
fromregex genfromtxt get_include get_printoptions getbufsize geterrcall info load loadtxt
may_share_memory memmap printoptions save savetxt savez savez_compressed set_printoptions
setbufsize seterr seterrcall shares_memory show_config show_runtime test"""
_IMPURE_NAMES = frozenset(_IMPURE.split())

_ARRAY_ATTRIBUTES = {name for name in dir(np.ndarray) if not name.startswith("_")} - {
    *("base", "ctypes", "data", "dump", "flags", "resize", "setflags", "tofile")
}
_OTHER_ATTRIBUTES = """abs accumulate add agg append apply at bfill columns corr corrwith count cov
cummax cummin diff div dropna eps eq ewm expanding extend ffill fillna ge get groupby gt iat idxmax
idxmin iloc index interpolate isna items keys kurt le loc lt mask median mul name ne notna outer
pct_change pop pow quantile rank reduce reduceat reindex replace rolling sem shift skew sub tiny
to_frame to_numpy transform values where"""
PURE_ATTRIBUTES = frozenset(_ARRAY_ATTRIBUTES | set(_OTHER_ATTRIBUTES.split()))
"""Of arrays, ufuncs, lists, dicts and pandas objects."""


def outer_paths(function: types.FunctionType) -> tuple[Path, ...] | None:
    """All that a function reads from outside itself, or `None` if it may be impure in any case."""
    return _outer_paths(function, function.__code__)


@functools.lru_cache(maxsize=1024)
def _outer_paths(function: types.FunctionType, code: types.CodeType) -> tuple[Path, ...] | None:
    try:
        body = definition_of(function).body
    except UnsupportedError:
        return None
    outer, paths = _outer_names(code) | set(code.co_freevars), []
    waiting: list[ast.AST] = [*body] if isinstance(body, list) else [body]
    while waiting:
        part = waiting.pop()
        if _is_refused(part):
            return None
        attributes: Path = ()
        while isinstance(part, ast.Attribute):
            attributes, part = (part.attr, *attributes), part.value
        if isinstance(part, ast.Name) and part.id in outer:
            paths.append((part.id, *attributes))
            # In some scope of the function the name may be a local's, which has any attributes.
            if part.id not in _local_names(code):
                continue
        if not PURE_ATTRIBUTES.issuperset(attributes):
            return None
        waiting.extend([part] if attributes else ast.iter_child_nodes(part))
    return tuple(dict.fromkeys(paths))


def _is_refused(part: ast.AST) -> bool:
    match part:
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return True
        case ast.Compare(_, operators, others) if any(
            isinstance(operator, ast.Is | ast.IsNot) for operator in operators
        ):
            return not all(isinstance(other, ast.Constant) for other in others)
        case ast.Constant("sample"):  # pandas calls a method that is named by a string.
            return True
        case ast.Name(name):  # Inside a class, Python renames private names.
            return name.startswith("__")
    return isinstance(part, _REFUSED_SYNTAX)


def _scopes(code: types.CodeType) -> list[types.CodeType]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return [code, *(scope for constant in inner for scope in _scopes(constant))]


def _outer_names(code: types.CodeType) -> set[str]:
    instructions = (each for scope in _scopes(code) for each in dis.get_instructions(scope))
    return {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}


def _local_names(code: types.CodeType) -> set[str]:
    return {name for scope in _scopes(code) for name in scope.co_varnames + scope.co_cellvars}


@functools.lru_cache(maxsize=4096)
def is_pure_library_function(value: object) -> bool:
    """Whether a function or class is one of those, from Python or a library, that are trusted."""
    if id(value) in _PURE_BUILTINS:
        return True
    if isinstance(value, type) and issubclass(value, Exception):
        return value.__module__ in ("builtins", "numpy.linalg")
    name = getattr(value, "__name__", "")
    modules = [module for module, names in _PURE_NAMES.items() if name in names]
    modules += () if name in _IMPURE_NAMES else _PURE_MODULES
    return any(vars(sys.modules[m]).get(name) is value for m in modules if m in sys.modules)
