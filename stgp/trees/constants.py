"""Leaves that hold a value: `constant` makes a fixed one, and `ephemeral` draws random ones."""

from __future__ import annotations

import builtins
import copy
import functools
import math
import numbers
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar, overload

import attrs
import numpy as np

from stgp.errors import StgpError, TypeMismatchError, brief, require_positive
from stgp.trees.expr import Expr
from stgp.trees.literals import literal
from stgp.trees.nodes import Constant
from stgp.trees.primitive import require_name
from stgp.types.reading import MAX_NESTING, read_type
from stgp.types.terms import Instance, LiteralType, Type, finite_values, members, type_variables
from stgp.types.values import INT_MAX, INT_MIN, classes, converter, is_instance, type_of

T = TypeVar("T")

_SAMPLER_DRAWS = 6


@overload
def constant(value: object, *, type: type[T], name: str | None = None) -> Expr[T]: ...
@overload
def constant(value: T, *, type: object = ..., name: str | None = None) -> Expr[T]: ...
def constant(value: object, *, type: object = ..., name: str | None = None) -> Expr[Any]:
    """A fixed leaf, for a primitive set or for a tree that is built by hand.

    Args:
        value: What the leaf gives.
        type: Its type, where the value does not show that, as for a `NewType` or an empty list.
        name: Its text in a program. A value with no literal needs one, as an instance of your own
            class does.

    Raises:
        TypeMismatchError: If the value is not of the `type`.
        StgpError: If it needs a `type` or a `name`, and has none.

    Example:
        >>> library.mul(stgp.constant(2.0), stgp.constant(3.14159, name="pi"))
        <Expr[float] mul(2.0, pi)>
        >>> stgp.constant([], type=list[int]).type
        list[int]
    """
    if name is not None:
        require_name(name, "a constant")
    _require_shallow(value)
    if type is not ...:
        return Expr.of(typed_constant(value, read_type(type, f"The constant {brief(value)}"), name))
    if name is None or isinstance(value, np.bool_ | np.integer | np.floating):
        value = _without_numpy_scalars(value)
    if (shown_type := type_of(value)) is None:
        raise StgpError(f"The constant {brief(value)} does not show its type; give `type=`.")
    return Expr.of(typed_constant(value, shown_type, name))


def typed_constant(value: object, type_: Type, name: str | None = None) -> Constant:
    """The node for a value of a type. Of a union, it takes the member that the value fits."""
    value = converter(type_)(value)
    if name is None and is_instance(plain := _without_numpy_scalars(value), type_):
        value = plain
    containing = [member for member in members(type_) if is_instance(value, member)]
    if not containing or type_variables(type_):
        raise TypeMismatchError(f"The constant {brief(value)} is not a {type_}.")
    member_type = next(
        (member for member in containing if type(value) in classes(member)), containing[0]
    )
    if literal(value, numpy=name is None) is not None:
        is_nan = type(value) is float and math.isnan(value)
        value = math.nan if is_nan else copy.deepcopy(value)  # All NaNs print alike.
    elif name is None:
        raise StgpError(
            f"The constant {brief(value)} cannot be written in a program's text. Give it "
            "`name=`, or build it with a primitive from numbers, text, enums, arrays of real "
            "numbers, lists or tuples."
        )
    return Constant.of(
        value,
        Instance(member_type.cls) if isinstance(member_type, LiteralType) else member_type,
        name,
    )


def is_mutable(node: Constant) -> bool:
    """Whether a constant is a list or the like, so that each evaluation needs its own copy."""
    if isinstance(node.value, np.ndarray):
        return not node.named
    return isinstance(node.value, list | dict | set | tuple) and (
        copy.deepcopy(node.value) is not node.value
    )


def _without_numpy_scalars(value: object) -> object:
    """A value as printing and parsing would leave it: Python's scalars, and arrays in C order."""
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
        return value.item()
    if type(value) is np.ndarray:
        return np.asarray(value, order="C")
    if type(value) is dict:
        return {
            _without_numpy_scalars(key): _without_numpy_scalars(item) for key, item in value.items()
        }
    if type(value) is list or type(value) is tuple:
        return type(value)(map(_without_numpy_scalars, value))
    return value


def _require_shallow(value: object, depth_left: int = MAX_NESTING) -> None:
    if depth_left == 0:
        raise StgpError(f"A constant may not hold itself or nest more than {MAX_NESTING} deep.")
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _require_shallow(item, depth_left - 1)


@attrs.frozen
class Interval:
    """The range of an ephemeral that may be any float from `low` to `high`."""

    low: float
    high: float

    def draw(self, rng: np.random.Generator) -> float:
        return self.between(rng.random())

    def between(self, share: float) -> float:
        """The value that is a share of the way from `low` to `high`. It never overflows."""
        return min(max(self.low * (1 - share) + self.high * share, self.low), self.high)

    def __contains__(self, value: Any) -> bool:
        return bool(self.low <= value <= self.high)

    def __str__(self) -> str:
        return f"from {self.low} to {self.high}"


@attrs.frozen
class Grid:
    """The range of an ephemeral that is one of `count` evenly spaced numbers.

    `low` and `step` are exact fractions, so that three steps of 0.1 come to 0.3.
    """

    cls: type[int] | type[float]
    low: Fraction
    step: Fraction
    count: int

    def at(self, index: int) -> float:
        return self.cls(self.low + index * self.step)

    def index(self, value: float) -> int:
        """The number of steps from `low` to a value, rounded. It may lie outside the grid."""
        return round((Fraction(value) - self.low) / self.step)

    def nearest_index(self, value: float) -> int:
        return min(max(self.index(value), 0), self.count - 1)

    def draw(self, rng: np.random.Generator) -> float:
        return self.at(int(rng.integers(self.count, dtype=np.uint64)))

    def __contains__(self, value: Any) -> bool:
        inside = self.at(0) <= value <= self.at(self.count - 1)
        return bool(inside and self.at(self.index(value)) == value)

    def __str__(self) -> str:
        return f"from {self.at(0)} to {self.at(self.count - 1)} in steps of {self.cls(self.step)}"


@attrs.frozen
class Sampler:
    """The range of an ephemeral whose values come from a user's function. It may hold anything."""

    draw: Callable[[np.random.Generator], object]

    def __contains__(self, value: object) -> bool:
        return True

    def __str__(self) -> str:
        return "from a sampler"


@attrs.frozen(repr=False, cache_hash=True)
class Ephemeral:
    """A source of constants, each drawn once, when its leaf is made. `ephemeral` makes one.

    Attributes:
        type: The type of its constants.
        weight: How often it is chosen, relative to other leaves that fit the same slot.
        name: Its type and its range, as text.

    For stgp's own use: `values` and `__init__`.

    Example:
        >>> die = stgp.ephemeral(int, low=1, high=6)
        >>> die, 1 <= die.draw(np.random.default_rng(0)).value <= 6
        (<ephemeral(int from 1 to 6 in steps of 1)>, True)
    """

    type: Type
    values: Interval | Grid | Sampler
    weight: float = 1.0

    def draw(self, rng: np.random.Generator) -> Constant:
        """A new constant, drawn with `rng`."""
        return self.node_for(self.values.draw(rng))

    def node_for(self, value: object) -> Constant:
        """For stgp's own use: the node for one of this source's values."""
        if isinstance(self.values, Sampler):
            _require_shallow(value)
            return typed_constant(value, self.type)
        return Constant.of(value, self.type)

    def admits(self, node: Constant) -> bool:
        """For stgp's own use: whether this source could have drawn a constant."""
        if type(node.value) is float and node.type == self.type:  # A fast path for floats.
            return not node.named and node.value in self.values
        return (
            not node.named
            and is_instance(node.value, self.type)
            and node.value in self.values
            and node is self.node_for(node.value)
        )

    @functools.cached_property
    def name(self) -> str:
        """Its type and its range, as text."""
        return f"ephemeral({self.type} {self.values})"

    def __repr__(self) -> str:
        return f"<{self.name}>"


def edge_constants(source: Ephemeral) -> list[Constant]:
    """Constants to probe with: the ends of a range, and its values nearest to 0, 1 and -1.

    A sampler has no range, so it gives a few seeded draws.
    """
    values = source.values
    if isinstance(values, Grid):
        nearest = map(values.nearest_index, (0, 1, -1))
        return [source.node_for(values.at(index)) for index in (0, values.count - 1, *nearest)]
    if isinstance(values, Interval):
        clamped = (min(max(n, values.low), values.high) for n in (0.0, 1.0, -1.0))
        return list(map(source.node_for, (values.low, values.high, *clamped)))
    rng = np.random.default_rng(0)
    return [source.draw(rng) for _ in range(_SAMPLER_DRAWS)]


def ephemeral(
    type: object,
    sample: Callable[[np.random.Generator], object] | None = None,
    *,
    low: float | None = None,
    high: float | None = None,
    step: float | None = None,
    weight: float = 1.0,
) -> Ephemeral:
    """A source of constants that are drawn at random, from a range or by a function.

    Args:
        type: The type of the constants. For a range it is `int`, `float` or a `NewType` of either.
        sample: A function `sample(rng)`, in place of a range. What it gives may be or hold an array
            of real numbers, which is written as `np.array([1, 2], 'int64')`. NumPy scalars become
            Python's, unless the type names them.
        low, high: The ends of the range, both included.
        step: The gap between values. It is 1 for integers, and floats are continuous without one.
        weight: How often it is chosen, relative to other leaves that fit the same slot.

    Raises:
        StgpError: If the range is empty, or `sample` gives what is not of the type.

    Example:
        >>> halves = stgp.ephemeral(float, low=-1, high=1, step=0.5)
        >>> vowels = stgp.ephemeral(str, lambda rng: rng.choice(list("aeiou")))
        >>> halves, vowels.draw(np.random.default_rng(0)).value in "aeiou"
        (<ephemeral(float from -1.0 to 1.0 in steps of 0.5)>, True)
    """
    type_ = read_type(type, "An ephemeral constant")
    what = f"ephemeral({type_})"
    require_positive(f"The weight of {what}", weight)
    if sample is not None:
        if not callable(sample) or (low, high, step) != (None, None, None):
            raise StgpError(f"{what} takes a function `sample(rng)`, or `low=` and `high=`.")
        source = Ephemeral(type_, Sampler(sample), weight)
        source.draw(np.random.default_rng(0))  # So that a bad sampler fails now, not in a run.
        return source
    if classes(type_) not in ((int,), (float,)) or finite_values(type_) or len(members(type_)) > 1:
        raise StgpError(f"A range needs `int` or `float`; give {what} a function `sample(rng)`.")
    cls: builtins.type[int] | builtins.type[float] = int if int in classes(type_) else float
    first, last = _as_fraction(low, "low", cls, what), _as_fraction(high, "high", cls, what)
    if first > last:
        raise StgpError(f"{what} has low={low} above high={high}; swap them.")
    if step is None and cls is float:
        return _from_range(type_, Interval(float(first), float(last)), weight)
    spacing = _as_fraction(1 if step is None else step, "step", cls, what)
    if spacing <= 0 or (last - first) // spacing >= 2**64:
        raise StgpError(f"{what} has step={step}; it must be above 0 and give under 2**64 values.")
    return _from_range(type_, Grid(cls, first, spacing, (last - first) // spacing + 1), weight)


def _from_range(type_: Type, values: Interval | Grid, weight: float) -> Ephemeral:
    if 0 in values and not is_instance(0, type_):
        raise TypeMismatchError(
            f"ephemeral({type_} {values}) could draw 0. Use one range for each side of 0."
        )
    return Ephemeral(type_, values, weight)


def _as_fraction(number: object, name: str, cls: type, what: str) -> Fraction:
    """A bound or a step as the decimal that the user wrote, not as the float nearest to that."""
    if cls is int:
        if isinstance(number, numbers.Integral) and INT_MIN <= int(number) <= INT_MAX:
            return Fraction(int(number))
    elif isinstance(number, numbers.Real) and math.isfinite(number):
        return Fraction(repr(float(number)))
    wanted = "an integer of 64 bits" if cls is int else "a finite number"
    raise StgpError(f"{what} needs {wanted} for `{name}=`, but it is {brief(number)}.")
