"""Native code on NumPy's arrays and scalars, against NumPy itself."""

import copy
import enum
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest

from stgp.compiler import executable
from stgp.compiler.code import Code
from stgp.compiler.context import Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.function import HandedBackError, NativeFunction
from stgp.compiler.unit import Callback, Function
from stgp.compiler.values import Value
from tests.compiler_cases import native_calls

pytest.importorskip("llvmlite")

SPECIAL = [0.0, -0.0, 1.0, np.inf, -np.inf, np.nan, 1e30]
TABLE = np.arange(6).reshape(2, 3)


class Cell(enum.IntEnum):
    EMPTY = 0
    FOOD = 1


@pytest.fixture(autouse=True)
def callbacks(monkeypatch: pytest.MonkeyPatch) -> list[object]:
    """The functions that native code has called in Python."""
    called: list[object] = []
    call = Callback.__call__

    def note(callback: Any, values: Any) -> Any:
        if sys._getframe(1).f_code.co_name == "_call":  # Not a trial while compiling.
            called.append(callback.function)
        return call(callback, values)

    monkeypatch.setattr(Callback, "__call__", note)
    return called


def exactly(value: Any) -> object:
    """Classes, dtypes, memory order and every bit, other than those of a NaN."""
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    if not isinstance(value, np.ndarray):
        return type(value), repr(value)
    strides = [abs(stride) for stride, n in zip(value.strides, value.shape, strict=True) if n > 1]
    order = np.argsort(strides).tolist() if value.size else None
    return value.dtype, value.shape, order, repr(value.tolist())


def cloned(value: Any) -> Any:
    """A copy. That of a view is the same view of a copy."""
    if not isinstance(value, np.ndarray) or value.base is None or not value.size:
        return copy.deepcopy(value)
    offset = value.ctypes.data - value.base.ctypes.data
    memory = bytearray(value.base.tobytes("A"))
    return np.ndarray(value.shape, value.dtype, memory, offset, value.strides)


def check(function: Callable[..., Any], *cases: tuple[Any, ...]) -> None:
    for native, args in native_calls(function, cases):
        assert exactly(native(*args)) == exactly(function(*map(cloned, args)))


def numbers(dtype: Any, *shape: int, seed: int = 0) -> Any:
    rng = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 3, shape).astype(dtype)
    return rng.integers(0, 2 if dtype is bool else 1 << 62, shape).astype(dtype)


def layouts(dtype: Any, *shape: int, seed: int = 0) -> Iterator[Any]:
    """Arrays of one shape: in C order, in Fortran order, with gaps, and backwards."""
    yield numbers(dtype, *shape, seed=seed)
    yield numbers(dtype, *shape[::-1], seed=seed).T
    yield numbers(dtype, *shape[:-1], 2 * shape[-1], seed=seed)[..., ::2]
    yield numbers(dtype, *shape, seed=seed)[::-1]


def each(dtype: Any, *shapes: tuple[int, ...]) -> list[tuple[Any]]:
    return [(array,) for shape in shapes for array in layouts(dtype, *shape)]


# Making and indexing.


def test_making_arrays(callbacks: list[object]) -> None:
    def make(n: int, x: float) -> Any:
        grid = np.zeros((n, 2), dtype=np.int8)
        grid.fill(x)
        return (
            *(grid, np.ones(n, bool), np.full((2, n), x), np.zeros_like(grid.T, dtype="f4")),
            *(np.arange(n), np.arange(1, x, 0.3), np.linspace(0, x, n + 2), np.array(range(n + 1))),
            *(np.array([[1, x], [n, 4]]), np.array((n, True)), np.array([]), np.array(x)),
            *(np.float32(x), np.int8(x), np.uint8(np.int64(n + 300)), np.float64(n).item()),
        )

    check(make, (3, 2.5), (0, -7.25))
    assert not callbacks


def test_the_dtype_of_a_list_depends_on_what_is_in_it() -> None:
    check(lambda items: np.array(items), ([1, 2.5],), ([1, 2],), ([],), ([True],))


@pytest.mark.parametrize("dtype", [float, np.int8, bool])
def test_reading(dtype: Any, callbacks: list[object]) -> None:
    def read(a: Any) -> Any:
        return (
            *(len(a), a.shape, a.size, a.ndim, a.T, a.dtype == np.int8, a.tolist(), a.item(1, 1)),
            *(a[1, -1], a[0][1], a[Cell.FOOD], a[::-1, 1:9:2], a[5:], a[..., None], a[:, 0]),
            *(a[tuple([0, 1])], [row[0] for row in a], a.copy(), a.copy(order="K")),  # noqa: C409
            *(a[a > 0], a[[1, -1]], a[:, [0, 0, 1]], a[[0, 1], [1, 0]], a[a[:, 0] > 0, 1]),
        )

    check(read, *each(dtype, (2, 2), (3, 5)))
    assert not callbacks


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_assigning_through_views_that_overlap(dtype: Any) -> None:
    def write(a: Any) -> Any:
        row, before = a[1], a.copy()
        row[0] = 7.9
        a[1:] = a[:-1]
        a[0] = a[0, ::-1]
        a[:, 1:] += a[:, :-1]
        a[:, 0] = [1, 2, 3]
        a[a > 2] -= 1
        a[[0, 0], -1] = (5, 6)
        a[:, [1, 2]] = before[:, :1]
        return a, row, before

    check(write, *each(dtype, (3, 3), (3, 6)))


def test_arguments_that_share_memory_still_do() -> None:
    def write(whole: Any, part: Any) -> Any:
        part[0] = 9
        return whole

    whole = np.arange(4)
    assert exactly(NativeFunction(write, whole, whole[2:])(whole, whole[2:])) == exactly(
        np.array([0, 1, 9, 3])
    )
    assert whole[2] == 2


def test_a_global_array_is_never_changed() -> None:
    def write(is_copied: bool) -> Any:
        row = TABLE[0].copy() if is_copied else TABLE[0]
        row += 1
        return row

    check(write, (True,))
    with pytest.raises(HandedBackError, match="outlives"):
        NativeFunction(write, False)(False)
    assert TABLE[0, 0] == 0


# Elementwise functions.


@pytest.mark.parametrize(
    ("first", "second"),
    [(float, float), (np.float32, np.int8), (np.int8, np.uint8), (np.uint64, bool)],
)
def test_operators_broadcast_promote_and_wrap(first: Any, second: Any) -> None:
    def combine(a: Any, b: Any) -> Any:
        with np.errstate(all="ignore"):
            return a + b, b - a, a * 3, a / b, a // b, a % b, a < b, a == 3, -a, abs(a), a**2

    pairs = itertools.product(layouts(first, 3, 4), layouts(second, 3, 4, seed=1))
    stretched = numbers(first, 3, 1), numbers(second, 1, 4)
    check(combine, *pairs, stretched, (numbers(first, 0, 4), numbers(second, 1, 4)))


def test_bit_operators(callbacks: list[object]) -> None:
    def combine(a: Any, flags: Any) -> Any:
        a ^= a >> 3
        return (
            a < 1 << 20,
            a << 5,
            a & 15,
            ~a,
            ~flags | (a > 0),
            flags + flags,
            np.logical_xor(a, flags),
        )

    check(combine, (numbers(np.int16, 9), numbers(bool, 9)))
    assert not callbacks


@pytest.mark.parametrize(
    "values",
    [
        [*layouts(float, 70), np.array(SPECIAL), np.array([])],
        [*layouts(np.float32, 70), np.array(SPECIAL, np.float32)],
        [*numbers(float, 200).tolist(), *SPECIAL],
    ],
    ids=["float64", "float32", "scalars"],
)
def test_ufuncs_agree_in_the_last_bit(values: list[Any], callbacks: list[object]) -> None:
    @np.errstate(all="ignore")
    def compute(x: Any) -> Any:
        return (
            *(np.exp(x), np.log(x), np.sin(x), np.tanh(x), np.sqrt(x), np.power(x, 1.5)),
            *(np.hypot(x, 2), np.arctan2(1, x), np.sign(x), np.floor(x), np.round(x, 2)),
            *(np.maximum(x, 0), np.minimum(-0.0, x), np.clip(x, 0, 2), np.isfinite(x)),
            *(np.where(x > 0, x, 1), np.nan_to_num(x, posinf=9)),
        )

    check(compute, *((value,) for value in values))
    assert not callbacks


def test_protected_division(callbacks: list[object]) -> None:
    def divide(a: Any, b: Any) -> Any:
        return np.divide(a, b, out=np.ones_like(a), where=b != 0) + 0

    check(divide, (np.array([1.0, 2.0]), np.array([0.0, 3.0])))
    check(divide, (1.0, 0.0), (1.0, 3.0))
    check(lambda x: math.sqrt(np.where(x > 0, x, 1.0)), (2.0,), (-2.0,))
    assert not callbacks


# Reductions.


@pytest.mark.parametrize("dtype", [float, np.float32, np.int8])
def test_reductions_of_matrices_add_in_the_same_order(dtype: Any) -> None:
    def reduce(a: Any) -> Any:
        return (
            *(a.sum(), a.sum(axis=0), a.sum(1, keepdims=True), a.mean(axis=0), a.std(axis=1)),
            *(a.max(), a.min(axis=0), a.argmax(), a.argmin(axis=1), a.any(axis=0), (a * 2).sum()),
        )

    check(reduce, *each(dtype, (3, 150), (150, 3), (20, 1), (1, 20), (100, 100)))


def test_statistics_of_lists(callbacks: list[object]) -> None:
    def describe(items: Any) -> Any:
        return (
            *(np.mean(items), np.sum(items), np.var(items, ddof=1), np.max(items), np.all(items)),
            *(np.median(items), np.percentile(items, 95), np.cumsum(items), np.argsort(items)),
            *(np.count_nonzero(items), np.linalg.norm(items), np.diff(items)),
        )

    check(describe, *((numbers(float, n).tolist(),) for n in (2, 7, 8, 9, 129, 1000)))
    check(describe, ([3, -1, 4, 15, 9],))
    assert not callbacks


def test_ties_and_special_floats_are_ordered_as_numpy_orders_them() -> None:
    def order(a: Any) -> Any:
        with np.errstate(all="ignore"):
            extremes = a.min(), a.max(), a.argmin(), a.argmax(), a.sum()
        return *extremes, np.sort(a), a.argsort(), a.argsort(kind="stable"), np.searchsorted(a, 1)

    rng = np.random.default_rng(0)
    check(order, *((rng.choice(SPECIAL[:n], 40),) for n in range(1, 8)), (rng.random(9).round(1),))


def test_products() -> None:
    def multiply(a: Any, v: Any) -> Any:
        return a @ v, v @ a.T, a @ a.T, np.dot(a, v), v.dot(v), np.linalg.norm(a, axis=1)

    for n in 1, 3, 50:
        check(multiply, *itertools.product(layouts(float, 4, n), layouts(float, n)))


def test_rearranging(callbacks: list[object]) -> None:
    def rearrange(a: Any) -> Any:
        v = a[0]
        return (
            *(a.ravel(), a.flatten(), a.reshape(-1), v.reshape(2, -1), a.astype(np.int8)),
            *(np.roll(a, -1, axis=1), np.flip(v), np.append(v, 1), np.concatenate([v, a[:, 0]])),
            *(np.stack([v, v]), np.column_stack((v, v)), np.argwhere(a > 0), np.flatnonzero(v > 0)),
            *(np.array_equal(v, a[1]), v[0] in a),
        )

    check(rearrange, *each(float, (3, 4)))
    assert not callbacks


def test_rotating_and_flipping(callbacks: list[object]) -> None:
    def turn(a: Any, k: int) -> Any:
        results = np.rot90(a, k), np.rot90(a), np.fliplr(a), np.flipud(a), a.swapaxes(0, -1)
        rolled = np.roll(a, (k, -1), axis=(0, 1))
        np.rot90(a, k)[0, 0] = 99
        return *results, rolled, np.expand_dims(a, 1), np.expand_dims(a, -1), a

    check(turn, *((a, k) for a in layouts(np.int64, 3, 4) for k in range(-2, 5)))
    assert not callbacks


def test_the_columns_of_a_zip_keep_their_own_types(callbacks: list[object]) -> None:
    def columns(n: int) -> Any:
        rows, points, names = zip(*(([n, j], j / 2, "a") for j in range(n)), strict=True)
        return np.array(rows), np.mean(points), names

    check(columns, (3,), (1,))
    assert not callbacks
    with pytest.raises(ValueError, match=r"^$"):
        NativeFunction(columns, 1)(0)


def test_reshaping_gives_a_view_exactly_when_numpy_does() -> None:
    def write(a: Any) -> Any:
        a.reshape(-1)[0] = 1
        a.ravel()[1] = 2
        a.flatten()[2] = 3
        return a

    check(write, *each(float, (3, 4), (4, 1)))


def test_padding(callbacks: list[object]) -> None:
    def pad(a: Any) -> Any:
        return np.pad(a, (0, len(a)), constant_values=7), np.pad(a, 7, "wrap"), np.pad(a, 1, "edge")

    check(pad, (numbers(int, 3),))
    check(lambda a: np.pad(a, ((1, 0), (2, 3))), (numbers(bool, 2, 3),), (numbers(bool, 0, 3),))
    assert not callbacks
    check(pad, *each(float, (2, 3), (1, 2)))


def test_functions_that_loop_over_simpler_ones(callbacks: list[object]) -> None:
    def compute(a: Any) -> Any:
        return (
            *(np.gradient(a), np.ptp(a), np.ptp(a, 0), np.polyval([2, -1, 3], a), np.signbit(a)),
            np.apply_along_axis(lambda lane, n: lane[:n] > 0, 0, a, 2),
            np.apply_along_axis(lambda lane: 1 if lane[0] > 0 else 2.5, -1, a),
            *(np.fromiter((x for x in a[0]), int), np.fromiter(itertools.count(), float, count=2)),
        )

    check(compute, (numbers(float, 3, 4),))
    assert not callbacks
    check(compute, *each(float, (2, 2), (3, 5)))


def test_only_minus_one_asks_fromiter_for_every_item() -> None:
    with pytest.raises(HandedBackError):
        NativeFunction(lambda count: np.fromiter([1], int, count), -2)(-2)


def test_a_table_is_indexed_by_matrices() -> None:
    cases = [(grid % 2,) for (grid,) in each(np.uint8, (3, 4), (1, 2))]
    check(lambda grid: (TABLE[grid, grid + 1], TABLE[1][grid], TABLE.T[grid, grid[:1]]), *cases)


# Callbacks, errors and refusals.


def test_other_calls_go_to_python(callbacks: list[object]) -> None:
    check(lambda a: (np.sum(a, dtype=np.float32), a.cumsum(axis=1)), (numbers(float, 2, 3),))
    assert callbacks == [np.sum, np.ndarray.cumsum]


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda a: a[3], IndexError),
        (lambda a: a + a[1:], ValueError),
        (lambda a: a[:0].max(), ValueError),
        (lambda a: a.reshape(2, -1), ValueError),
        (lambda a: 1 if a > 0 else 0, ValueError),
        (lambda a: np.zeros(a[0] - 1), ValueError),
        (lambda a: 1 / a, HandedBackError),
        (lambda a: 1 // a, HandedBackError),
        (lambda a: np.log(a), HandedBackError),
        (lambda a: a**-1, HandedBackError),
        (lambda a: a[:0].mean(), HandedBackError),
        (lambda a: a[a + 1], HandedBackError),
        (lambda a: a.astype(np.int8) + 300, HandedBackError),
        (lambda a: np.add(a, 0.5, out=a), HandedBackError),
        (lambda a: list(~a.astype(np.uint64)), HandedBackError),
        (lambda a: np.array([a, a[1:]]), HandedBackError),
    ],
)
def test_errors_and_warnings(function: Callable[..., Any], error: type[Exception]) -> None:
    with pytest.raises(error):
        NativeFunction(function, np.arange(3))(np.arange(3))


def test_errstate_ends_with_its_block() -> None:
    def divide(a: Any, is_repeated: bool) -> Any:
        with np.errstate(divide="ignore"):
            with np.errstate(over="raise"):
                quotient = 1 / a
            a = a * 2
        return 1 / a if is_repeated else quotient

    check(divide, (np.zeros(2), False))
    with pytest.raises(HandedBackError, match="NumPy warns"):
        NativeFunction(divide, np.zeros(2), False)(np.zeros(2), True)


def test_errstate_ends_with_a_call_that_is_handed_back() -> None:
    def overflow(n: int) -> int:
        with np.errstate(all="ignore"):
            return n * n

    def define(function: Function) -> str:
        code = Code(unit, function)
        with code.noting_refusals():
            code.call(overflow, code.integer("%p0"))
        return code.define(1)

    def write(code: Code, n: str) -> Value:
        code.call_unchecked(inner, [n])
        return code.integer(code.word(Word.IGNORED_FLOAT_ERRORS))

    unit = executable.new_unit()
    inner = unit.new_function(define)
    executable.add_entry(unit, "call", 1, write)
    assert executable.Executable(unit).call("call", 1 << 40)[1] == 0


def test_refusals() -> None:
    def strict(a: Any) -> Any:
        with np.errstate(all="raise"):
            return a * a

    with pytest.raises(UnsupportedError, match="underflow"):
        NativeFunction(strict, np.ones(2))
    for array in np.ones(2, object), np.ma.ones(2), np.array(["a"]):
        with pytest.raises(UnsupportedError, match="no native form"):
            NativeFunction(lambda a: a[0], array)
