"""The user's own functions in a saved model.

A model keeps each one's source, which runs only if the caller says that the file is trusted. It
also keeps a few of its results, to detect a different function with the same name.
"""

from __future__ import annotations

import linecache
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from stgp.errors import StgpError
from stgp.trees.decorator import primitive
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.trees.signature import signature
from stgp.types.markers import Lazy

_TEST_ARGUMENTS = (0.3, -1.7, 2.9, 0.0, 41.0, -0.2, 1.0, 850.0)
_TYPES: dict[str, type] = {"float": float, "bool": bool, "int": int}


@attrs.frozen
class StoredFunction:
    """What a model's file says of a function.

    Attributes:
        name: What the formulas call it.
        params: The type of each parameter, by its name in `_TYPES`.
        lazy: Whether each parameter is `Lazy`.
        result: The type of its result.
        source: A module that defines it; `None` if it cannot be written out.
        entry: Its name in that module.
        values: Its results on some fixed arguments; `None` where it is not defined.
    """

    name: str
    params: Sequence[str]
    lazy: Sequence[bool]
    result: str
    source: str | None
    entry: str
    values: Sequence[float | None]

    @staticmethod
    def of(own: AnyPrimitive) -> StoredFunction:
        from stgp.interpreters.exports.definitions import ModuleBuilder

        if isinstance(own.function, _Unloaded):
            return own.function.stored
        definitions = ModuleBuilder([], exact=False)
        try:
            entry, namespace = definitions.primitive(own), definitions.namespace
            source = "\n".join([*namespace.imports, *namespace.definitions]) + "\n"
        except StgpError:
            entry, source = own.name, None
        params = own.signature.params
        types, lazy = [_type_name(p.type) for p in params], [p.lazy for p in params]
        result = _type_name(own.signature.result)
        stored = StoredFunction(own.name, types, lazy, result, source, entry, ())
        return attrs.evolve(stored, values=stored.values_of(own.function))

    def values_of(self, function: Callable[..., Any]) -> list[float | None]:
        """A function's results on the fixed arguments; `None` where it fails or is not finite."""

        def argument(at: int, kind: str, is_lazy: bool) -> object:
            number = _TEST_ARGUMENTS[at % len(_TEST_ARGUMENTS)]
            value = number > 0 if kind == "bool" else _TYPES[kind](number)
            return (lambda: value) if is_lazy else value

        def value(start: int) -> float | None:
            slots = enumerate(zip(self.params, self.lazy, strict=True), start)
            try:
                result = float(function(*(argument(at, *slot) for at, slot in slots)))
            except Exception:  # The user's function need not be defined everywhere.
                return None
            return result if math.isfinite(result) else None

        return list(map(value, range(len(_TEST_ARGUMENTS))))

    def checked(self, own: AnyPrimitive, where: str) -> AnyPrimitive:
        """Return the user's primitive if it gives the stored values, and else raise `StgpError`."""
        for old, new in zip(self.values, self.values_of(own.function), strict=True):
            if old is None or new is None:
                is_same = old is new
            else:
                is_same = math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12)
            if not is_same:
                raise StgpError(
                    f"{where} was fitted with another function called {self.name}: this one "
                    "gives other values."
                )
        return own


def _type_name(type_: object) -> str:
    """The name of a type in `_TYPES`. A type variable is "float", as it is in a formula."""
    return str(type_) if str(type_) in _TYPES else "float"


@attrs.frozen(eq=False)
class _Unloaded:
    """A placeholder for a function whose source was not run. It can be saved, but not called."""

    stored: StoredFunction

    def __call__(self, *args: object) -> object:
        raise missing_function_error(self.stored.name, "The model", bool(self.stored.source))


def load_function(
    stored: StoredFunction, given: Mapping[str, AnyPrimitive], trust: bool, where: str
) -> AnyPrimitive:
    """The `given` function of that name; or with `trust` the stored source's; or a placeholder.

    Raises:
        StgpError: If the function does not give the values that it gave when it was saved.
    """
    if stored.name in given:
        return stored.checked(given[stored.name], where)
    function = _run_source(stored, where) if trust and stored.source else None
    params = {
        f"arg{at}": Lazy[_TYPES[kind]] if is_lazy else _TYPES[kind]  # type: ignore[valid-type]
        for at, (kind, is_lazy) in enumerate(zip(stored.params, stored.lazy, strict=True))
    }
    declared = primitive(signature(stored.name, params, _TYPES[stored.result]))
    own: AnyPrimitive = Primitive(
        function or _Unloaded(stored), stored.name, declared.signature, probe=False
    )
    return stored.checked(own, where) if function else own


def _run_source(stored: StoredFunction, where: str) -> Callable[..., object]:
    source, scope = str(stored.source), dict[str, Any](__name__="__main__")
    # Exporting and compiling a function both read its source, which they find in this cache.
    file = f"<{stored.name} {hash(source):x}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    try:
        exec(compile(source, file, "exec"), scope)
    except Exception as error:
        raise StgpError(f"The code of {stored.name} in {where} fails: {error!r}.") from None
    function: Callable[..., object] = scope[stored.entry]
    return function


def require_runnable(functions: Sequence[AnyPrimitive], where: str) -> None:
    """Refuse a function that was read from a file without its code."""
    for own in functions:
        if isinstance(own.function, _Unloaded):
            raise missing_function_error(own.name, where, bool(own.function.stored.source))


def missing_function_error(name: str, where: str, has_source: bool) -> StgpError:
    trusting = " Or, if you trust the file, run the code in it with --trust (`trust=True`)."
    return StgpError(
        f"{where} uses your own primitive {name}. Name its Python file with --code, or pass it "
        f"to `Model.load`.{trusting * has_source}"
    )
