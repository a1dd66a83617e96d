"""The calling convention of a set's programs: their parameters, and how arguments are converted."""

import ast
import functools
import inspect
from collections.abc import Callable

import attrs
import numpy as np

from stgp.interpreters.entry.router import EntryRouter
from stgp.interpreters.generated.syntax import LOAD, FunctionBuilder
from stgp.interpreters.generated.warm_up import WarmUp
from stgp.interpreters.sharing.budget import CacheBudget
from stgp.trees.signature import Signature
from stgp.types.values import classes, convert

NUMBERS = frozenset({bool, int, float})
_NUMPY_NUMBERS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefd")


@attrs.frozen
class Convention:
    """How the programs of one set are called.

    It also holds what those programs share within one process, which is not pickled.

    Attributes:
        name: The name of the set's signature.
        signature: The parameters and the result, with stgp's types.
        python_signature: The same as Python's signature, which binds keywords and defaults.
        step_limit: The set's limit, or `None` for the default.
        positions: The index of each parameter among the inputs, by name.
        classes: For each input, the classes that its type allows.
    """

    name: str
    signature: Signature
    python_signature: inspect.Signature
    step_limit: int | None
    positions: dict[str, int] = attrs.field(init=False)
    classes: tuple[tuple[type, ...], ...] = attrs.field(init=False)

    @positions.default
    def _positions(self) -> dict[str, int]:
        return {param.name: index for index, param in enumerate(self.signature.inputs)}

    @classes.default
    def _classes(self) -> tuple[tuple[type, ...], ...]:
        return tuple(classes(param.type) for param in self.signature.inputs)

    @property
    def is_scalar(self) -> bool:
        """Whether there is no state, and the parameters and the result are all Python numbers."""
        used = (*self.classes, classes(self.signature.result))
        return self.signature.state is None and all(map(NUMBERS.issuperset, used))

    @functools.cached_property
    def entry_router(self) -> EntryRouter:
        """Decides when to compile the set's native entry."""
        return EntryRouter(self)

    @functools.cached_property
    def warm_up(self) -> WarmUp:
        """Decides how many calls a program gets before it becomes a generated function."""
        return WarmUp()

    @functools.cached_property
    def budget(self) -> CacheBudget:
        """Decides whether the set's programs use the cache of subtrees."""
        return CacheBudget()

    @functools.cached_property
    def inputs(self) -> Callable[..., tuple[object, ...]]:
        """A function that is called like a program, and returns its converted arguments."""
        code, names = FunctionBuilder(), self.python_signature.parameters
        for name, wanted in zip(names, self.classes, strict=True):
            write_conversion(code, name, wanted)
        code.add(ast.Return, code.node(ast.Tuple, [code.load(name) for name in names], LOAD))
        return code.function(self.name, self.python_signature)


def needs_conversion(wanted: tuple[type, ...]) -> bool:
    """Whether `convert` can change a value whose declared classes are `wanted`."""
    return object not in wanted and not NUMBERS.isdisjoint(wanted)


@functools.lru_cache(maxsize=1024)
def cast_table(wanted: tuple[type, ...], target: type) -> dict[type, type]:
    """A dict from each class of number that `convert` turns into a `target`, to `target`."""
    numbers = NUMBERS | _NUMPY_NUMBERS
    return {cls: target for cls in numbers if type(convert(wanted, cls())) is target}


def write_conversion(code: FunctionBuilder, name: str, wanted: tuple[type, ...]) -> None:
    """Add a statement that converts the local `name` to its declared classes, `wanted`."""
    if not needs_conversion(wanted):
        return
    value, target = code.load(name), next(cls for cls in wanted if cls in NUMBERS)
    converted = code.node(
        ast.IfExp,
        code.class_test(name, ast.In, cast_table(wanted, target)),
        code.call(target, value),
        code.call(convert, code.capture(wanted), value),
    )
    code.add(
        ast.If, code.class_test(name, ast.IsNot, target), [code.assignment(name, converted)], []
    )
