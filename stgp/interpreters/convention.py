"""How the programs of one set are called."""

import ast
import functools
import inspect
from collections.abc import Callable
from typing import TypeVar, cast

import attrs
import numpy as np

from stgp.interpreters.generated.syntax import LOAD, FunctionBuilder
from stgp.interpreters.generated.warm_up import WarmUp
from stgp.interpreters.sharing.budget import Budget
from stgp.trees.signature import Signature
from stgp.types.values import classes, convert

T = TypeVar("T")

NUMBERS = frozenset({bool, int, float})
_NUMPY_NUMBERS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefd")


@attrs.frozen
class Convention:
    """A set's signature, as stgp and as Python read it, and its step limit."""

    name: str
    signature: Signature
    binder: inspect.Signature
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

    def attached(self, make: Callable[["Convention"], T]) -> T:
        """What `make` gives for this convention. It is made once in each process."""
        if make not in self._attached:
            self._attached[make] = make(self)
        return cast(T, self._attached[make])

    @functools.cached_property
    def _attached(self) -> dict[object, object]:
        return {}

    @functools.cached_property
    def warm_up(self) -> WarmUp:
        """How often the set's programs have been called in this process."""
        return WarmUp()

    @functools.cached_property
    def budget(self) -> Budget:
        """Whether caching subtrees has paid for the set's programs in this process."""
        return Budget()

    @functools.cached_property
    def inputs(self) -> Callable[..., tuple[object, ...]]:
        """Called like a program, it gives the arguments in order, each as its declared type."""
        code, names = FunctionBuilder(), self.binder.parameters
        for name, wanted in zip(names, self.classes, strict=True):
            write_conversion(code, name, wanted)
        code.add(ast.Return, code.node(ast.Tuple, [code.load(name) for name in names], LOAD))
        return code.function(self.name, self.binder)


def converts(wanted: tuple[type, ...]) -> bool:
    """Whether taking a value as one of these classes can change it."""
    return object not in wanted and not NUMBERS.isdisjoint(wanted)


@functools.lru_cache(maxsize=1024)
def casts(wanted: tuple[type, ...], target: type) -> dict[type, type]:
    """Maps to `target` each class of number that `convert` turns into a `target`."""
    numbers = NUMBERS | _NUMPY_NUMBERS
    return {cls: target for cls in numbers if type(convert(wanted, cls())) is target}


def write_conversion(code: FunctionBuilder, name: str, wanted: tuple[type, ...]) -> None:
    """Add the statement that takes a local as its declared type."""
    if not converts(wanted):
        return
    value, target = code.load(name), next(cls for cls in wanted if cls in NUMBERS)
    converted = code.node(
        ast.IfExp,
        code.class_test(name, ast.In, casts(wanted, target)),
        code.call(target, value),
        code.call(convert, code.capture(wanted), value),
    )
    code.add(
        ast.If, code.class_test(name, ast.IsNot, target), [code.assignment(name, converted)], []
    )
