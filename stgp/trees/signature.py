"""Reads a function's annotations into a `Signature`, for a primitive or an evolved program."""

import collections
import functools
import inspect
import itertools
import sys
import typing
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import attrs

from stgp.errors import StgpError, brief
from stgp.signatures import signature_of
from stgp.types.aliases import Aliases
from stgp.types.markers import State
from stgp.types.reading import MAX_NESTING, read_parameter, read_type
from stgp.types.terms import Instance, Type, TypeVariable, rigid, substitute, type_variables

MISSING: Any = inspect.Parameter.empty


@attrs.frozen
class Parameter:
    """A positional parameter. If it is `lazy`, it is annotated as `Lazy[type]`."""

    name: str
    type: Type
    lazy: bool = False

    def annotation(self, aliases: Aliases = Aliases()) -> str:  # noqa: B008
        return f"Lazy[{aliases.spell(self.type)}]" if self.lazy else aliases.spell(self.type)


@attrs.frozen(cache_hash=True)
class Signature:
    """The types that a function takes and gives.

    Attributes:
        params: The parameters that subtrees fill.
        result: The type of the result.
        state: The first parameter, if it is a `State`. The run supplies it.
        takes_rng: Whether the function has a keyword-only `rng`, which the run supplies too.
        aliases: The type aliases that its annotations use.
    """

    params: tuple[Parameter, ...]
    result: Type
    state: Parameter | None = None
    takes_rng: bool = False
    aliases: Aliases = attrs.field(default=Aliases(), eq=False, repr=False)

    @functools.cached_property
    def types(self) -> tuple[Type, ...]:
        """The types of the parameters, and then that of the result."""
        return (*(param.type for param in self.params), self.result)

    @functools.cached_property
    def type_variables(self) -> tuple[TypeVariable, ...]:
        return type_variables(*self.types)

    @property
    def rigid(self) -> "Signature":
        """The signature as its own body sees it, where each type variable is fixed but unknown."""
        types = {variable: rigid(variable) for variable in self.type_variables}
        params = tuple(attrs.evolve(p, type=substitute(p.type, types)) for p in self.params)
        return attrs.evolve(self, params=params, result=substitute(self.result, types))

    @property
    def inputs(self) -> tuple[Parameter, ...]:
        """Everything that is passed by position: the state, if any, then the parameters."""
        return self.params if self.state is None else (self.state, *self.params)

    @property
    def state_class(self) -> type | None:
        return None if self.state is None else _state_class(self.state)

    @property
    def types_text(self) -> str:
        """Its text without the names of the parameters, as in `(int, Lazy[int]) -> int`."""
        return f"({', '.join(param.annotation() for param in self.inputs)}) -> {self.result}"

    def spell(self, aliases: Aliases = Aliases()) -> str:  # noqa: B008
        """Its text, with some aliases. Stored files have the text with none."""
        params = ", ".join(f"{param.name}: {param.annotation(aliases)}" for param in self.inputs)
        return f"({params}) -> {aliases.spell(self.result)}"

    def __str__(self) -> str:
        return self.spell(self.aliases)


def read_signature(
    function: Callable[..., object],
    name: str,
    args: Sequence[object] | None = None,
    result: object = MISSING,
) -> Signature:
    """Read a function's annotations, or `args` and `result` in their place."""
    if inspect.iscoroutinefunction(function):
        raise StgpError(f"{name} is an `async` function; stgp needs an ordinary one.")
    declared = _inspect_signature(function, name, args)
    hints = Hints(function, name)
    params = []
    for param in declared.parameters.values():
        where = f"The parameter {param.name!r} of {name}"
        if param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD):
            raise StgpError(f"{where} takes any number of arguments; give `args=` to fix them.")
        if param.kind is param.KEYWORD_ONLY:
            if param.name != "rng" and param.default is MISSING:
                raise StgpError(f"{where} is keyword-only; make it positional or give a default.")
        elif param.annotation is MISSING:
            example = f"{param.name}: {_likely_annotation(function, param.name)}"
            raise StgpError(f"{where} has no annotation; write one, as in `{example}`.")
        else:
            type_, lazy = read_parameter(hints.resolve(param.annotation, where), where)
            params.append(Parameter(param.name, type_, lazy))

    where = f"The result of {name}"
    if result is MISSING:
        result = function if isinstance(function, type) else declared.return_annotation
    if result is MISSING:
        raise StgpError(f"{where} has no annotation; write one, as in `-> float` or `-> None`.")
    state = params.pop(0) if params and _state_class(params[0]) else None
    if misplaced := [param.name for param in params if _state_class(param)]:
        raise StgpError(
            f"The parameter {misplaced[0]!r} of {name} is a State, so it must come first."
        )
    result_type = read_type(hints.resolve(result, where), where)
    aliases = hints.aliases([*(param.annotation for param in declared.parameters.values()), result])
    return Signature(tuple(params), result_type, state, wants_rng(function), aliases)


def signature(name: str, params: Mapping[str, object], result: object) -> Callable[..., Any]:
    """A signature to evolve, for when its parameters are known only at run time.

    Args:
        name: The name of the function that `to_python` writes.
        params: The type of each parameter, by its name.
        result: The type of the result.

    Example:
        >>> columns = ["width", "height"]
        >>> area = stgp.signature("area", dict.fromkeys(columns, float), float)
        >>> stgp.PrimitiveSet([library.mul], signature=area).compile("mul(width, height)")(2.0, 3.0)
        6.0
    """

    def function() -> None:
        raise NotImplementedError

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    try:
        declared = [inspect.Parameter(key, kind, annotation=type_) for key, type_ in params.items()]
    except (TypeError, ValueError) as error:
        raise StgpError(f"The signature {name} cannot be made: {error}.") from None
    function.__name__ = name
    vars(function)["__signature__"] = inspect.Signature(declared, return_annotation=result)
    return function


def wants_rng(function: Callable[..., object]) -> bool:
    """Whether a function asks for random numbers, with a keyword-only `rng`."""
    try:
        param = signature_of(function).parameters.get("rng")
    except ValueError:  # Some built-in functions publish no signature.
        return False
    return param is not None and param.kind is param.KEYWORD_ONLY


def _likely_annotation(function: Callable[..., object], param: str) -> str:
    """An annotation to suggest for a parameter: the method's class for `self`, or else `float`."""
    *outer_names, _ = getattr(function, "__qualname__", "").split(".")
    is_method = param == "self" and outer_names and outer_names[-1].isidentifier()
    return repr(outer_names[-1]) if is_method else "float"


def _state_class(param: Parameter) -> type | None:
    if isinstance(param.type, Instance) and issubclass(param.type.cls, State) and not param.lazy:
        return param.type.cls
    return None


def _inspect_signature(
    function: Callable[..., object], name: str, args: Sequence[object] | None
) -> inspect.Signature:
    """The function's signature, with `args` for its parameters when they are given."""
    try:
        declared = signature_of(function)
    except ValueError:
        if args is None:
            raise StgpError(
                f"{name} has no signature to read; give `args=` and `result=`."
            ) from None
        declared = inspect.Signature()
        names = []
    else:
        if args is None:
            return declared
        try:
            declared.bind(*args, **({"rng": None} if wants_rng(function) else {}))
        except TypeError as error:
            raise StgpError(
                f"{name} cannot take the {len(args)} types in `args`: {error}."
            ) from None
        names = [p.name for p in declared.parameters.values() if p.kind < p.VAR_POSITIONAL]
    names += [f"arg{index}" for index in range(len(names), len(args))]
    kind = inspect.Parameter.POSITIONAL_ONLY
    given = zip(names, args, strict=False)
    return declared.replace(parameters=[inspect.Parameter(n, kind, annotation=a) for n, a in given])


class Hints:
    """Resolves string annotations, in the scope where a function was written."""

    def __init__(self, function: Callable[..., object], name: str) -> None:
        inner = inspect.unwrap(getattr(function, "func", function))
        module = sys.modules.get(getattr(inner, "__module__", ""))
        self._name = name
        self._globals = getattr(inner, "__globals__", vars(module) if module else {})
        self._locals = {
            **_enclosing_names(inner),
            **{param.__name__: param for param in getattr(inner, "__type_params__", ())},
        }

    def aliases(self, annotations: Sequence[object]) -> Aliases:
        """The type aliases in this scope that some annotations use."""
        return Aliases.of(annotations, collections.ChainMap(self._locals, self._globals))

    def resolve(self, annotation: object, where: str) -> object:
        """An annotation with its strings evaluated. `where` names it in an error message."""
        too_deep = f"{where} has a type that nests more than {MAX_NESTING} deep."
        # Past its own limit on nesting, Python's parser would report a misleading SyntaxError.
        if isinstance(annotation, str):
            depths = itertools.accumulate((mark == "[") - (mark == "]") for mark in annotation)
            if max(depths, default=0) > 2 * MAX_NESTING:  # A `Callable` has two brackets.
                raise StgpError(too_deep)
        holder = SimpleNamespace(__annotations__={"hint": annotation})
        try:
            return typing.get_type_hints(holder, self._globals, self._locals, True)["hint"]
        except RecursionError:
            raise StgpError(too_deep) from None
        except (NameError, AttributeError, SyntaxError, TypeError) as error:
            raise StgpError(
                f"{where} has the annotation {brief(annotation)}, which cannot be read: {error}. "
                f"Its names must exist, at run time, before {self._name} is used."
            ) from None


def _enclosing_names(function: object) -> Mapping[str, object]:
    """The local names of the running functions that enclose this one, such as local classes."""
    qualified = getattr(function, "__qualname__", "")
    names: dict[str, object] = {}
    frame = inspect.currentframe() if "<locals>" in qualified else None
    while frame is not None:
        if qualified.startswith(f"{frame.f_code.co_qualname}.<locals>."):
            names = {**frame.f_locals, **names}
        frame = frame.f_back
    return names


def is_from_library(definition: object) -> bool:
    """Whether a function or a type is one of `stgp.library`'s, whose behaviour stgp knows."""
    return str(getattr(definition, "__module__", "")).startswith("stgp.library.")
