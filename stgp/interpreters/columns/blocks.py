"""The native backend: compiled loops over blocks of rows that stay in the cache, on all cores."""

from __future__ import annotations

import functools
import itertools
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.addresses import address_of
from stgp.compiler.code import Code
from stgp.compiler.context import Failure
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import Executable, add_entry, new_unit, reset_heap
from stgp.compiler.flow import repeat
from stgp.compiler.forms import intrinsic
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family
from stgp.compiler.numbers import as_double, bits_of
from stgp.compiler.values import Unboxed, Value
from stgp.interpreters.columns import sweeps
from stgp.interpreters.columns.evaluator import (
    ONE,
    TARGET,
    ColumnEvaluator,
    Forest,
    Outputs,
    kind_of,
)
from stgp.interpreters.columns.functions import DOUBLE, SINGLE, Format, VectorMaths
from stgp.interpreters.columns.loops import BLOCK, add_loop, block_functions
from stgp.interpreters.threads import Threads
from stgp.trees.expr import Expr, FirstOrderVisitor
from stgp.trees.nodes import Call, Constant, Node, Variable

_NODE = struct.Struct("2q8s8x")


def _pointers(code: Code, addresses: Sequence[Value]) -> str:
    return ", ".join(f"ptr {code.pointer(bits_of(address))}" for address in addresses)


class _Memory:
    """The `m` of `sweeps`: a struct with no fields, whose family's `detail` is the `Format`."""

    @intrinsic
    def get(code: Code, m: Value, address: Value) -> Value:
        return code.integer(code.load(bits_of(address)))

    @intrinsic
    def put(code: Code, m: Value, address: Value, word: Value) -> None:
        code.store(bits_of(word), bits_of(address))

    @intrinsic
    def fill(code: Code, m: Value, block: Value, word: Value) -> None:
        def put_one(index: str) -> None:
            code.store(bits_of(word), bits_of(block), code.op("mul", index, WORD))

        repeat(code, str(BLOCK // WORD), put_one)

    @intrinsic
    def copy(code: Code, m: Value, target: Value, source: Value) -> None:
        code.move_bytes(bits_of(target), bits_of(source), BLOCK)

    @intrinsic
    def bits(code: Code, m: Value, number: Value) -> Value:
        return code.integer(bits_of(number))

    @intrinsic
    def real(code: Code, m: Value, word: Value) -> Value:
        return code.scalar(float, bits_of(word))

    @intrinsic
    def first(code: Code, m: Value, block: Value) -> Value:
        form = m.family.detail
        assert isinstance(form, Format)
        return code.real(form.widened(code, code.load(bits_of(block), type_=form.name)))

    @intrinsic
    def call(code: Code, m: Value, loop: Value, *blocks: Value) -> Value:
        reset_heap(code)
        result = code.let(
            f"call i64 {code.pointer(bits_of(loop))}(ptr %context, {_pointers(code, blocks)})"
        )
        code.fail_if(code.op("icmp slt", result, 0), Failure.INTERRUPTED)
        return code.scalar(bool, result)

    @intrinsic
    def dot(code: Code, m: Value, a: Value, b: Value) -> Value:
        return code.real(code.let(f"call double @dot({_pointers(code, (a, b))})"))

    @intrinsic
    def weigh(code: Code, m: Value, *args: Value) -> None:
        numbers = ", ".join(f"double {as_double(code, arg)}" for arg in args[4:])
        code.do(f"call void @weigh({_pointers(code, args[:4])}, {numbers})")


def _write_entry(
    sweep: Callable[..., None],
    form: Format,
    code: Code,
    job: str,
    scratch: str,
    first: str,
    last: str,
) -> None:
    """If it fails, its trees stay marked as troubled."""
    memory = Unboxed(Family(_Memory, "struct", 0, form), ())

    def sweep_one(index: str) -> None:
        code.call(sweep, memory, *map(code.integer, (job, scratch, code.op("add", first, index))))

    repeat(code, code.op("sub", last, first), sweep_one)


def _aligned(*shape: int, dtype: Any) -> NDArray[Any]:
    """Vector loads are quickest when none straddles two lines of the cache."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -address_of(memory) % 64)


class Blocks(ColumnEvaluator, FirstOrderVisitor[bytes]):
    """With `single`, floats have 32 bits; with `is_exact`, it uses no vector maths.

    Raises `UnsupportedError`."""

    backend = "native"

    def __init__(
        self,
        calls: Sequence[Call],
        columns: Mapping[str, NDArray[Any]],
        threads: Threads,
        single: bool = False,
        is_exact: bool = False,
    ) -> None:
        form = SINGLE if single else DOUBLE
        self._dtypes: dict[type, Any] = (
            {float: np.float32, int: np.int32} if single else {float: np.float64, int: np.int64}
        )
        self._dtypes[bool] = self._dtypes[int]
        self._threads = threads
        unit, maths = new_unit(), VectorMaths(form)
        unit.replacements, unit.inlines_calls = {} if is_exact else maths.replacements, True
        unit.module.declarations[block_functions(form)] = None
        for number, node in enumerate(calls):
            add_loop(unit, f"call{number}", node, form)
        for sweep in sweeps.outputs, sweeps.products:
            add_entry(unit, sweep.__name__, 4, functools.partial(_write_entry, sweep, form))
        self._executable = Executable(unit)
        if not all(callback.is_fallback for callback in unit.callbacks.values()):
            raise UnsupportedError("a primitive calls a library function that has no native form")
        self.uses_vector_maths = maths.is_used
        self._loops = {node: self._executable.address(f"call{n}") for n, node in enumerate(calls)}
        self._results = np.zeros(0, np.uint8)
        self.load(columns)

    @property
    def is_stale(self) -> bool:
        return self._executable.is_stale

    def load(self, columns: Mapping[str, NDArray[Any]]) -> None:
        """The last block is filled up with the first row, which has no weight there."""
        self.rows = len(next(iter(columns.values())))
        block = BLOCK // np.dtype(self._dtypes[float]).itemsize
        self._length = self.rows + -self.rows % block
        self._columns = {}
        for name, column in columns.items():
            dtype = self._dtypes[float if column.dtype.kind == "f" else int]
            padded = self._columns[name] = _aligned(self._length, dtype=dtype)
            padded[: self.rows], padded[self.rows :] = (
                column,
                0 if name in (ONE, TARGET) else column[0],
            )
        self._words: dict[Node, bytes] = {}

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> bytes:
        words = _NODE.pack(sweeps.CALL, len(node.params), struct.pack("q", self._loops[node]))
        return self._words.setdefault(node, words)

    def visit_variable(self, node: Variable) -> bytes:
        words = _NODE.pack(
            sweeps.VARIABLE, 0, struct.pack("q", address_of(self._columns[node.name]))
        )
        return self._words.setdefault(node, words)

    def visit_constant(self, node: Constant) -> bytes:
        kind = type(node.value)
        bits = self._dtypes[kind](node.value).tobytes()
        return _NODE.pack(sweeps.FLOAT_CONSTANT if kind is float else sweeps.CONSTANT, 0, bits * 2)

    def outputs(self, trees: Sequence[Forest]) -> Outputs:
        """The values are good until the next call, which uses their memory again."""
        kind = kind_of(trees[0][0].type)
        size = len(trees) * self._length * np.dtype(self._dtypes[kind]).itemsize
        if len(self._results) < size:
            self._results = _aligned(size, dtype=np.uint8)
        values = self._results[:size].view(self._dtypes[kind]).reshape(len(trees), -1)
        troubled = self._run("outputs", trees, values, 0, False)
        return Outputs(
            values[:, : self.rows] != 0 if kind is bool else values[:, : self.rows], troubled
        )

    def products(self, forests: Sequence[Forest], slopes: bool, width: int) -> Outputs:
        sums = np.zeros((len(forests), width + 1, width))
        troubled = self._run("products", forests, sums, width, slopes)
        sums[:, :width] += np.tril(sums[:, :width], -1).transpose(0, 2, 1)
        return Outputs(sums, troubled)

    def _run(
        self, name: str, forests: Sequence[Forest], results: NDArray[Any], width: int, slopes: bool
    ) -> NDArray[np.bool_]:
        nodes = list(itertools.chain.from_iterable(forests))
        with np.errstate(over="ignore"):
            words = {
                node: self._words.get(node) or node.accept(self, ())
                for node in dict.fromkeys(nodes)
            }
        lowered = np.frombuffer(b"".join(map(words.__getitem__, nodes)), np.int64)
        sizes = list(map(len, forests))
        starts, troubled = np.cumsum([0, *sizes]), np.ones(len(forests), np.int64)
        one, target = (address_of(self._columns.get(column, starts)) for column in (ONE, TARGET))
        size = self._length * np.dtype(self._dtypes[float]).itemsize
        places = (
            address_of(lowered),
            address_of(starts),
            size,
            address_of(results),
            address_of(troubled),
        )
        job = np.array([*places, one, target, width, slopes], np.int64)

        def run(first: int, last: int) -> None:
            room = (sweeps.SPARE_BLOCKS + width) * BLOCK + max(sizes[first:last]) * sweeps.RECORD
            scratch = _aligned(room, dtype=np.uint8)
            self._executable.call(name, address_of(job), address_of(scratch), first, last)

        self._threads.share(len(forests), run, self._executable.cancelling)
        return np.not_equal(troubled, 0)
