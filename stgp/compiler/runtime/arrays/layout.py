"""Arrays in memory: their shapes and strides, allocating them, and looping over their elements."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs
import numpy as np

from stgp.compiler.absorbing import array_data
from stgp.compiler.code import Code
from stgp.compiler.context import Failure, Word
from stgp.compiler.flow import repeat
from stgp.compiler.inference import GLOBAL, MUTATED
from stgp.compiler.kinds import array_family
from stgp.compiler.memory import allocate_items, fields_of, require_in_heap
from stgp.compiler.numbers import all_of, as_double, bits_of
from stgp.compiler.scalars import Class, is_float
from stgp.compiler.values import Unboxed, Value

_MAX_LENGTH = 1 << 30
"""A longer axis cannot fit in the heap. The product of two such lengths cannot overflow."""


@attrs.frozen
class Array:
    """An array's fields as LLVM operands. `element` is a NumPy scalar class."""

    element: Class
    data: str
    shape: tuple[str, ...]
    strides: tuple[str, ...]

    @staticmethod
    def of(code: Code, value: Value) -> Array:
        """Load the fields of an array of one kind. This is the inverse of `value`."""
        data, *sizes = map(bits_of, fields_of(code, value))
        element, ndim = value.family.detail, len(sizes) // 2
        assert isinstance(element, type)
        return Array(element, data, tuple(sizes[:ndim]), tuple(sizes[ndim:]))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def itemsize(self) -> int:
        return int(np.dtype(self.element).itemsize)

    def at(self, data: str) -> Array:
        """The same layout at another address."""
        return attrs.evolve(self, data=data)

    def with_axes(self, axes: Iterable[int]) -> Array:
        """A view of some of the axes, in a given order."""
        kept = list(axes)
        shape, strides = (tuple(sizes[at] for at in kept) for sizes in (self.shape, self.strides))
        return Array(self.element, self.data, shape, strides)

    def with_new_axis(self, at: int) -> Array:
        shape, strides = list(self.shape), list(self.strides)
        shape.insert(at, "1")
        strides.insert(at, "0")
        return Array(self.element, self.data, tuple(shape), tuple(strides))

    @property
    def transposed(self) -> Array:
        return self.with_axes(reversed(range(self.ndim)))

    def value(self, code: Code) -> Value:
        fields = tuple(map(code.integer, (self.data, *self.shape, *self.strides)))
        return Unboxed(array_family(self.element, self.ndim), fields)


def is_array(value: Value) -> bool:
    return value.cls is np.ndarray and value.family.layout == "struct"


def product(code: Code, lengths: Sequence[str]) -> str:
    return functools.reduce(functools.partial(code.op, "mul"), lengths or ["1"])


def absolute(code: Code, operand: str) -> str:
    return code.math("smax", operand, code.op("sub", 0, operand), type_="i64")


def strided_address(code: Code, address: str, index: str, stride: str | int) -> str:
    """`address + index * stride`."""
    return code.op("add", address, code.op("mul", index, stride))


# Elements.


def _storage(element: Class) -> str:
    """Return the LLVM type in which an element is stored."""
    if is_float(element):
        return "float" if element is np.float32 else "double"
    return f"i{8 * np.dtype(element).itemsize}"


def _region(element: Class) -> str:
    return f"array of {_storage(element)}"


def widened(code: Code, operand: str, element: Class) -> Value:
    """Widen a loaded element to a scalar.

    A `uint64` keeps all its bits; see `elements.as_scalar`.
    """
    type_ = _storage(element)
    if is_float(element):
        double = operand if type_ == "double" else code.let(f"fpext float {operand} to double")
        return code.from_double(double, element)
    if type_ != "i64":
        extend = "sext" if issubclass(element, np.signedinteger) else "zext"
        operand = code.let(f"{extend} {type_} {operand} to i64")
    return code.scalar(element, operand)


def narrowed(code: Code, number: Value, element: Class) -> str:
    """Narrow a scalar to an element's storage type. An integer loses its high bits."""
    type_ = _storage(element)
    if is_float(element):
        double = as_double(code, number)
        return double if type_ == "double" else code.let(f"fptrunc double {double} to float")
    bits = bits_of(number)
    return bits if type_ == "i64" else code.let(f"trunc i64 {bits} to {type_}")


def load_element(code: Code, array: Array, offset: str | int = 0) -> Value:
    """Load the element at a byte offset from the array's first."""
    element = array.element
    return widened(
        code, code.load(array.data, offset, _region(element), _storage(element)), element
    )


def store_element(code: Code, array: Array, number: Value, offset: str | int = 0) -> None:
    """Store an element at a byte offset. Unless the array is new, call `require_writable_data`."""
    element = array.element
    code.store(
        narrowed(code, number, element), array.data, offset, _region(element), _storage(element)
    )


def require_writable_data(code: Code, array: Array) -> None:
    """Mark an array's data as mutated, and hand back if it is global or read-only."""
    marks = array_data(code.unit, array.element)
    code.unit.mark(marks.field(MUTATED))
    if code.unit.is_marked(marks.field(GLOBAL)):
        require_in_heap(code, array.data)


# Allocation and memory order.


def contiguous_at(
    code: Code, element: Class, data: str, shape: Sequence[str], stride: str | None = None
) -> Array:
    """View memory as an array in C order. `stride` is the last axis's, if it has gaps."""
    strides = [stride or str(np.dtype(element).itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, code.op("mul", strides[0], length))
    return Array(element, data, tuple(shape), tuple(strides[: len(shape)]))


def flat_view(code: Code, array: Array) -> Array:
    """A contiguous array as a vector."""
    return contiguous_at(code, array.element, array.data, [product(code, array.shape)])


def select_layout(code: Code, condition: str, yes: Array, no: Array) -> Array:
    """Select by a condition between two layouts of the same data."""
    shape, strides = (
        tuple(code.select(condition, *pair) for pair in zip(first, second, strict=True))
        for first, second in ((yes.shape, no.shape), (yes.strides, no.strides))
    )
    return Array(yes.element, yes.data, shape, strides)


def on_stack(code: Code, number: Value) -> Array:
    """A NumPy scalar as an array with no axes, which lasts until the function returns."""
    array = Array(number.cls, code.stack_words(2), (), ())  # A spare word keeps two from touching.
    store_element(code, array, number)
    return array


def new_array(code: Code, element: Class, shape: Sequence[str]) -> Array:
    """Allocate an array in C order. The caller must write its elements."""
    count = shape[0] if shape else "1"
    for length in shape[1:]:
        is_huge = code.op("icmp ugt", code.op("or", count, length), _MAX_LENGTH)
        code.fail_if(is_huge, Failure.OUT_OF_MEMORY)
        count = code.op("mul", count, length)
    data = allocate_items(code, count, np.dtype(element).itemsize)
    return contiguous_at(code, element, data, shape)


def new_array_like(
    code: Code, element: Class, shape: Sequence[str], models: Sequence[Array]
) -> Array:
    """Allocate an array in the memory order that NumPy gives to a result computed from `models`."""
    result = new_array(code, element, shape)
    if result.ndim > 2:
        is_plain = all_of(code, [is_c_ordered(code, model) for model in models])
        code.hand_back_if(code.negate(is_plain), "it computes with a transposed array of 3 axes")
    if result.ndim != 2:
        return result
    fortran = contiguous_at(code, element, result.data, shape[::-1]).transposed
    return select_layout(code, is_column_major(code, models), fortran, result)


def _compare_strides(code: Code, array: Array, first: int, second: int) -> tuple[str, str]:
    """Return two conditions: that two axes affect the memory order, and that the first is inner."""
    pair = array.with_axes((first, second))
    matter = [code.op("icmp sgt", length, 1) for length in pair.shape]
    matter += [code.op("icmp ne", stride, 0) for stride in pair.strides]
    return all_of(code, matter), code.op("icmp slt", *(absolute(code, s) for s in pair.strides))


def is_column_major(code: Code, matrices: Sequence[Array]) -> str:
    """Whether NumPy iterates some matrices by columns. It uses C order if they disagree."""
    has_vote, is_agreed = "false", "true"
    for matrix in matrices:
        votes, is_inner = _compare_strides(code, matrix, 0, 1)
        has_vote = code.let(f"or i1 {has_vote}, {votes}")
        is_agreed = all_of(code, [is_agreed, code.select(votes, is_inner, "true", "i1")])
    return all_of(code, [has_vote, is_agreed])


def is_c_ordered(code: Code, array: Array) -> str:
    """Whether the strides shrink from each axis to the next."""
    pairs = [(first, second) for second in range(array.ndim) for first in range(second)]
    return all_of(
        code, [code.negate(all_of(code, _compare_strides(code, array, *p))) for p in pairs]
    )


def is_contiguous(code: Code, array: Array) -> str:
    """Whether an array has no gaps and is in C order."""
    wanted = contiguous_at(code, array.element, array.data, array.shape).strides
    return all_of(
        code,
        [
            code.select(code.op("icmp eq", length, 1), "true", code.op("icmp eq", a, b), "i1")
            for length, a, b in zip(array.shape, array.strides, wanted, strict=True)
        ],
    )


def overlaps(code: Code, first: Array, second: Array) -> str:
    """Whether two arrays may share memory."""

    def extent(array: Array) -> tuple[str, str]:
        low, high = array.data, code.op("add", array.data, array.itemsize)
        for length, stride in zip(array.shape, array.strides, strict=True):
            span = code.op("mul", code.op("sub", length, 1), stride)
            low = code.op("add", low, code.math("smin", span, "0", type_="i64"))
            high = code.op("add", high, code.math("smax", span, "0", type_="i64"))
        return low, high

    (low, high), (start, end) = extent(first), extent(second)
    return all_of(code, [code.op("icmp slt", low, end), code.op("icmp slt", start, high)])


@contextlib.contextmanager
def temporaries(code: Code) -> Iterator[None]:
    """Free what is allocated inside, none of which may be used afterwards."""
    top = code.word(Word.HEAP_TOP)
    yield
    code.set_word(Word.HEAP_TOP, top)


# Broadcasting and loops.


def common_shape(code: Code, arrays: Sequence[Array]) -> tuple[str, ...]:
    """Return the shape that some arrays broadcast to. `broadcast` checks that they do."""
    shape = []
    for axis in range(-max((array.ndim for array in arrays), default=0), 0):
        length, *others = [array.shape[axis] for array in arrays if array.ndim >= -axis]
        for other in others:
            length = code.select(code.op("icmp eq", length, 1), other, length)
        shape.append(length)
    return tuple(shape)


def broadcast(code: Code, array: Array, shape: Sequence[str]) -> Array:
    """A view with a given shape. Raises `ValueError` natively if the array does not fit it."""
    extra = max(array.ndim - len(shape), 0)
    for length in array.shape[:extra]:
        code.hand_back_if(code.op("icmp ne", length, 1), "an array has too many axes to broadcast")
    array = array.with_axes(range(extra, array.ndim))
    strides = ["0"] * (len(shape) - array.ndim)
    for length, stride, wanted in zip(
        array.shape, array.strides, shape[len(strides) :], strict=True
    ):
        if length != wanted:
            differs = code.op("icmp ne", length, wanted)
            code.raise_if(all_of(code, [differs, code.op("icmp ne", length, 1)]), ValueError)
            stride = code.select(differs, 0, stride)
        strides.append(stride)
    return Array(array.element, array.data, tuple(shape), tuple(strides))


def subarray(code: Code, array: Array, index: str) -> Array:
    """`array[index]`, with no check."""
    rest = array.with_axes(range(1, array.ndim))
    return rest.at(strided_address(code, array.data, index, array.strides[0]))


def for_each(
    code: Code, arrays: Sequence[Array], body: Callable[..., object], axes: int | None = None
) -> None:
    """Loop in C order over the first axes, by default all, of arrays that agree in their lengths.

    `body` is given the subarray of each at one index.
    """

    def nest(views: Sequence[Array], depth: int) -> None:
        if depth == 0:
            body(*views)
            return
        repeat(
            code,
            views[0].shape[0],
            lambda index: nest([subarray(code, view, index) for view in views], depth - 1),
        )

    count = arrays[0].ndim if axes is None else axes
    if count:
        code.count_iterations(product(code, arrays[0].shape[:count]))
    nest(arrays, count)


def any_element(code: Code, arrays: Sequence[Array], test: Callable[..., str]) -> str:
    """Whether a condition holds for the elements of some arrays at any one index."""
    count = MutableWord(code, 0)

    def count_if_true(*elements: Array) -> None:
        count.add(code.boolean(test(*(load_element(code, element) for element in elements))).bits)

    for_each(code, arrays, count_if_true)
    return code.op("icmp ne", count.get(), 0)


class MutableWord:
    """A mutable word, for loop bodies that cannot change Python variables.

    LLVM keeps it in a register.
    """

    def __init__(self, code: Code, first: str | int) -> None:
        self._code, self._pointer = code, code.stack_variable()
        self.set(first)

    def get(self) -> str:
        return self._code.let(f"load i64, ptr {self._pointer}")

    def set(self, operand: str | int) -> None:
        self._code.do(f"store i64 {operand}, ptr {self._pointer}")

    def add(self, amount: str | int) -> str:
        """Add to the word, and return its previous value."""
        self.set(self._code.op("add", before := self.get(), amount))
        return before
