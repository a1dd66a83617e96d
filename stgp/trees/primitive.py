"""`Primitive`: a user's function with its signature. Calling one builds a tree."""

from __future__ import annotations

import functools
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeAlias, TypeVar

import attrs

from stgp.errors import StgpError, TypeMismatchError, brief, require_positive
from stgp.trees.expr import Expr, root_of
from stgp.trees.inverses import Inverse
from stgp.trees.literals import WORDS
from stgp.trees.nodes import BRANCH, LAMBDA, WITH, Call, Node, mismatch_message, wrong_count_message
from stgp.trees.signature import Signature, is_from_library
from stgp.types.inference import admits, infer
from stgp.types.quantities import UnitRule, may_be_float, read_rule
from stgp.types.reading import read_type
from stgp.types.terms import FLOAT, Quantity, Type, substitute
from stgp.words import Printer

Builder_co = TypeVar("Builder_co", bound=Callable[..., object], covariant=True)
Function_co = TypeVar("Function_co", bound=Callable[..., object], covariant=True)
InverseFunction = TypeVar("InverseFunction", bound=Callable[..., Iterable[object]])


def require_name(name: object, what: str) -> None:
    """Refuse a name that would not read back from a program's text."""
    if not isinstance(name, str) or not name.isidentifier() or name in WORDS:
        raise StgpError(f"{brief(name)} cannot name {what}; give `name=` an identifier.")
    if re.fullmatch(rf"{LAMBDA}|{WITH}|{BRANCH}\d+", name):
        raise StgpError(f"{name!r} cannot name {what}, since a program's text uses that word.")


@attrs.frozen(repr=False, cache_hash=True)
class Primitive(Generic[Builder_co, Function_co]):
    """What `primitive` makes of a function. Call it on trees to build a larger tree.

    Attributes:
        function: The original, which computes with values.
        name, weight, raises, probe, units: As `primitive` took them.

    For stgp's own use: `signature`, `unit_rule`, `inverses` and `__init__`.

    Example:
        >>> library.add(stgp.constant(1), stgp.constant(2))
        <Expr[int] add(1, 2)>
        >>> library.add.function(1, 2)
        3
    """

    function: Function_co
    name: str
    signature: Signature
    weight: float = 1.0
    raises: tuple[type[Exception], ...] = ()
    probe: bool = True
    units: str | None = None
    inverses: list[Inverse] = attrs.field(factory=list, eq=False)
    """The inverses that have been declared with `inverse`."""

    def __attrs_post_init__(self) -> None:
        require_name(self.name, "a primitive")
        require_positive(f"The weight of {self.name}", self.weight)
        for exception in self.raises:
            if not (isinstance(exception, type) and issubclass(exception, Exception)):
                raise StgpError(
                    f"`raises=` of {self.name} takes exception classes, not {exception!r}."
                )
        _ = self.unit_rule  # So that a bad rule fails now.

    @functools.cached_property
    def unit_rule(self) -> UnitRule | None:
        """For stgp's own use: `units`, parsed."""
        if self.units is None:
            return None
        return read_rule(self.units, self.signature.types, self.name)

    if TYPE_CHECKING:

        @property
        def __call__(self) -> Builder_co: ...

    else:

        def __call__(self, *args):
            """The tree that applies it to some trees, refused unless their types fit."""
            return self._build(*args)

    def _build(self, *args: Expr[object]) -> Expr[object]:
        params = self.signature.params
        if len(args) != len(params):
            raise TypeMismatchError(wrong_count_message(self.name, len(params), len(args)))
        roots = [root_of(arg, self.name) for arg in args]
        if (node := Call.inferred(self, [root.type for root in roots])) is None:
            self._refuse_undecided(roots)
        return Expr.of(node, args)

    def _refuse_undecided(self, roots: Sequence[Node]) -> NoReturn:
        """Say why some arguments leave a type variable open.

        Either one of them has the wrong shape, or the variable appears only in the result.
        """
        params = self.signature.params
        solved = infer([param.type for param in params], [root.type for root in roots])
        loosest = {name: solved.get(name, name.bound) for name in self.signature.type_variables}
        node = Call.of(self, tuple(loosest.values()))
        for index, (param, root) in enumerate(zip(params, roots, strict=True)):
            if not root.fits(node.params[index]):
                wanted = substitute(param.type, solved)
                raise TypeMismatchError(
                    mismatch_message(node.describe_slot(index), wanted, root, node.aliases)
                )
        raise TypeMismatchError(
            f"The arguments of {self.name} do not decide its types; "
            f"choose them, as in `{self.name}.of(int)(...)`."
        )

    def of(self, *type_args: object) -> Callable[..., Expr[Any]]:
        """A builder with `type_args` for the type variables, in order of appearance.

        Example:
            >>> library.empty.of(str)().type
            list[str]
        """
        where = f"A type argument of {self.name}"
        node = self.instance(tuple(read_type(arg, where) for arg in type_args))
        return lambda *args: Expr.of(node, args)

    def inverse(self, function: InverseFunction) -> InverseFunction:
        """Declare an inverse, through which `solve` works back from a result to an argument.

        A primitive may have several. An inverse is only a hint: each program that comes of it is
        run on the examples, so a wrong one costs time and never gives a wrong answer.

        Args:
            function: Takes a result, and then any of the primitive's arguments, by their names. It
                returns or yields each value that the remaining argument could have had, or a tuple
                if several remain. `...` stands for any value. The value of a function is the list
                of what its calls return, in order. `Total` says only what some parts add up to.

        Returns:
            The function itself, so that this can be a decorator.

        Raises:
            StgpError: If the function names an unknown argument, or leaves none to be found.

        Example:
            >>> @stgp.primitive
            ... def dotted(left: str, right: str) -> str:
            ...     return f"{left}.{right}"
            >>> @dotted.inverse
            ... def right_of(result: str, left: str) -> list[str]:
            ...     return [result[len(left) + 1 :]] if result.startswith(f"{left}.") else []
            >>> right_of("report.pdf", "report")
            ['pdf']
        """
        self.inverses.append(Inverse.of(function, self.name, self.signature))
        return function

    def instance(self, type_args: tuple[Type, ...]) -> Call:
        """For stgp's own use: the node for some type arguments, refused unless they are valid."""
        variables = self.signature.type_variables
        plain, units = type_args[: len(variables)], type_args[len(variables) :]
        is_admitted = len(plain) == len(variables) and all(map(admits, variables, plain))
        if not is_admitted or (units and not self._admits_units(plain, units)):
            listed = ", ".join(map(str, type_args))
            raise TypeMismatchError(f"{self.name}{self.signature} cannot take the types {listed}.")
        return Call.of(self, type_args)

    def _admits_units(self, plain: tuple[Type, ...], units: tuple[Type, ...]) -> bool:
        chosen = zip(self.signature.type_variables, plain, strict=True)
        return (
            self.unit_rule is not None
            and len(units) == len(self.unit_rule.exponents)
            and all(type_ == FLOAT or isinstance(type_, Quantity) for type_ in units)
            and all(type_ == FLOAT for variable, type_ in chosen if may_be_float(variable))
        )

    def describe_slot(self, index: int) -> str:
        """For stgp's own use: how a message names one of its arguments."""
        return f"argument {index + 1} ({self.signature.params[index].name}) of {self.name}"

    def _repr_pretty_(self, printer: Printer, cycle: bool) -> None:
        printer.text(repr(self))

    def __repr__(self) -> str:
        return f"<primitive {self.name}{self.signature}>"

    @property
    def is_stock(self) -> bool:
        """For stgp's own use: whether its function is from `stgp.library`."""
        return is_from_library(self.function)

    @property
    def import_path(self) -> tuple[str, str] | None:
        """For stgp's own use: the module and the name by which it can be imported, if it can."""
        is_importable = self._module_attribute() is self
        return (self.function.__module__, self.function.__qualname__) if is_importable else None

    def _module_attribute(self) -> object:
        """What the function's module holds under the function's name, if anything."""
        module, name = (getattr(self.function, key, "") for key in ("__module__", "__qualname__"))
        try:
            return pkgutil.resolve_name(f"{module}:{name}")
        except (ImportError, AttributeError, ValueError):
            return None

    def __reduce__(self) -> tuple[object, ...]:
        # Pickle finds a function by its name, but after `@primitive` that names the primitive.
        if self.import_path is not None:
            return pkgutil.resolve_name, (":".join(self.import_path),)
        fields, original = attrs.asdict(self, recurse=False), self._module_attribute()
        if isinstance(original, Primitive) and original.function is self.function:
            del fields["function"]  # This is that primitive, with another name or other options.
            return functools.partial(attrs.evolve, original, **fields), ()
        return functools.partial(Primitive, **fields), ()


class _Docstring:
    """A descriptor for `Primitive.__doc__`.

    On the class it gives the class's docstring. On a primitive it gives the signature, and the
    docstring of the function.
    """

    def __init__(self, of_class: str | None) -> None:
        self._of_class = of_class

    def __get__(self, primitive: AnyPrimitive | None, owner: type) -> str | None:
        if primitive is None:
            return self._of_class
        function = primitive.function
        while isinstance(function, functools.partial):
            function = function.func
        return f"{primitive.name}{primitive.signature}\n\n{inspect.getdoc(function) or ''}".strip()


# This is what `help(add)` reads. The class has slots, so a primitive cannot hold a `__doc__`.
Primitive.__doc__ = _Docstring(Primitive.__doc__)  # type: ignore[assignment]

AnyPrimitive: TypeAlias = Primitive[Callable[..., object], Callable[..., object]]
Group: TypeAlias = tuple[AnyPrimitive, ...]
"""Stock primitives that go together, such as `library.ARITHMETIC`."""
