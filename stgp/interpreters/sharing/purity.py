"""Whether a function's result depends only on its arguments and on the globals that it names.

A function passes if its source shows every name that it reads, and it assigns to no global and no
attribute. `fingerprints` then checks the values of those names, where a library function passes
only if it is listed here. A function may still write into an argument or a global array, which the
evaluator detects at run time.
"""

import ast
import builtins
import functools
import sys
import types
from typing import TypeAlias

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.bodies import statements_of
from stgp.interpreters.isolation.graph_copy import code_names

NamePath: TypeAlias = tuple[str, ...]
"""An outer name and the attributes that follow it, as in `np.linalg.norm`."""

_IMPURE_SYNTAX = (ast.Global, ast.Nonlocal, ast.Import, ast.ImportFrom, ast.ClassDef)
_BUILTINS = """abs all any bool complex dict divmod enumerate filter float int isinstance len list
map max min pow range reversed round slice sorted str sum tuple zip"""
_PURE_BUILTINS = {id(getattr(builtins, name)) for name in _BUILTINS.split()}

_PURE_MODULES = frozenset(
    {"math", "numpy", "numpy.fft", "numpy.linalg", "numpy.lib.stride_tricks"}
    | {"scipy.fft", "scipy.ndimage", "scipy.signal", "scipy.special"}
)
_PURE_NAMES = {
    "operator": {"add", "and_", "ge", "gt", "le", "lt", "mul", "neg", "or_", "sub", "truediv"},
    "pandas": {"DataFrame", "Series", "concat", "cut", "isna", "notna", "qcut"},
    "scipy.stats": {"kurtosis", "rankdata", "skew", "zscore"},
    "warnings": {"catch_warnings", "filterwarnings", "simplefilter"},
}
_IMPURE = """array2string array_repr array_str as_strided datetime64 from_dlpack fromfile frompyfunc
fromregex genfromtxt get_include get_printoptions getbufsize geterrcall info load loadtxt
may_share_memory memmap printoptions register_backend save savetxt savez savez_compressed
set_backend set_global_backend set_printoptions set_workers setbufsize seterr seterrcall
shares_memory show_config show_runtime test"""
_IMPURE_NAMES = frozenset(_IMPURE.split())

_ATTRIBUTES = """base boxplot ctypes dump eval flags gi_frame hist info memory_usage now plot query
sample style tb_frame to_clipboard to_csv to_excel to_feather to_gbq to_hdf to_html to_iceberg
to_json to_latex to_markdown to_orc to_parquet to_pickle to_sql to_stata to_string to_xml today
tofile utcnow"""
_IMPURE_ATTRIBUTES = frozenset(_ATTRIBUTES.split())
"""The attributes of NumPy and pandas objects that are random, do I/O or expose memory."""


def outer_paths(function: types.FunctionType) -> tuple[NamePath, ...] | None:
    """Every non-local path that a function reads, or `None` if its source may be impure."""
    return _outer_paths(function, function.__code__)


@functools.lru_cache(maxsize=1024)
def _outer_paths(function: types.FunctionType, code: types.CodeType) -> tuple[NamePath, ...] | None:
    try:
        waiting: list[ast.AST] = [*statements_of(function)]
    except UnsupportedError:
        return None
    outer, paths = code_names(code, "LOAD_GLOBAL").union(code.co_freevars), []
    if any(_may_be_impure(part) for statement in waiting for part in ast.walk(statement)):
        return None
    while waiting:
        part = waiting.pop()
        attributes: NamePath = ()
        while isinstance(part, ast.Attribute):
            attributes, part = (part.attr, *attributes), part.value
        if isinstance(part, ast.Name) and part.id in outer:
            paths.append((part.id, *attributes))
        waiting.extend(ast.iter_child_nodes(part))
    return tuple(dict.fromkeys(paths))


def _may_be_impure(part: ast.AST) -> bool:
    match part:
        case ast.Attribute(_, name, ast.Load()):
            return name.startswith("_") or name in _IMPURE_ATTRIBUTES
        case ast.Attribute():
            return True
        case ast.Compare(_, operators, others) if any(
            isinstance(operator, ast.Is | ast.IsNot) for operator in operators
        ):
            # `is` could tell a cached copy from the original, unless it compares with a constant.
            return not all(isinstance(other, ast.Constant) for other in others)
        case ast.Constant("sample"):  # pandas calls a method that is named by a string.
            return True
        case ast.Name(name):  # Inside a class, Python renames private names.
            return name.startswith("__")
    return isinstance(part, _IMPURE_SYNTAX)


@functools.lru_cache(maxsize=4096)
def is_pure_library_function(value: object) -> bool:
    """Whether a built-in or library function or class is on the lists of pure ones."""
    if id(value) in _PURE_BUILTINS:
        return True
    if isinstance(value, type) and issubclass(value, Exception):
        return value.__module__ in ("builtins", "numpy.linalg")
    name = getattr(value, "__name__", "")
    modules = [module for module, names in _PURE_NAMES.items() if name in names]
    modules += () if name in _IMPURE_NAMES else _PURE_MODULES
    return any(vars(sys.modules[m]).get(name) is value for m in modules if m in sys.modules)
