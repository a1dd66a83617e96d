"""The native backend: compiled loops over blocks of rows that stay in the cache, on all cores."""

from __future__ import annotations

import contextlib
import functools
import itertools
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.interpreters.columns import sweeps
from stgp.interpreters.columns.functions import DOUBLE, SINGLE, Format, vector_functions
from stgp.interpreters.columns.loops import BLOCK, block_functions, loop
from stgp.interpreters.columns.sheet import ONE, TARGET, Forest, Outputs, Sheet, kind_of
from stgp.interpreters.native.arithmetic import scalar
from stgp.interpreters.native.batches import address_of
from stgp.interpreters.native.code import (
    CONSTANTS,
    TURNS_LEFT,
    VARIABLES,
    Code,
    Unit,
    Unreachable,
    settled,
)
from stgp.interpreters.native.driver import MAX_TURNS
from stgp.interpreters.native.jit import load
from stgp.interpreters.native.numbers import as_double
from stgp.interpreters.native.statements import Site
from stgp.interpreters.native.threads import Threads
from stgp.interpreters.native.values import NOTHING, Names, Routine, Value, flag, real, whole
from stgp.trees.expr import Expr, FirstOrderVisitor
from stgp.trees.nodes import Call, Constant, Node, Variable

_NODE = struct.Struct("2q8s8x")


def _machine_words(code: Code, form: Format) -> Names:
    """The `m` of `sweeps`."""

    def pointer(address: Value) -> str:
        return code.let(f"inttoptr i64 {scalar(address).bits} to ptr")

    def pointers(*addresses: Value) -> str:
        return ", ".join(f"ptr {pointer(address)}" for address in addresses)

    def put(address: Value, word: Value) -> Value:
        code.store(scalar(word).bits, pointer(address))
        return NOTHING

    def first(block: Value) -> Value:
        value = code.load(pointer(block), form.name)
        return real(code, form.widened(code, value))

    def call(function: Value, *blocks: Value) -> Value:
        code.store(str(MAX_TURNS >> 6), code.context(TURNS_LEFT))
        troubled = code.let(f"call i1 {pointer(function)}(ptr %context, {pointers(*blocks)})")
        return flag(code, troubled)

    def weigh(*args: Value) -> Value:
        numbers = ", ".join(f"double {as_double(code, scalar(arg))}" for arg in args[4:])
        code.do(f"call void @weigh({pointers(*args[:4])}, {numbers})")
        return NOTHING

    routines: dict[str, Callable[..., Value]] = {
        "get": lambda address: whole(code.load(pointer(address))),
        "put": put,
        "bits": lambda number: whole(number.bits),
        "real": lambda word: attrs.evolve(word, kinds=(float,)),
        "first": first,
        "call": call,
        "dot": lambda a, b: real(code, code.let(f"call double @dot({pointers(a, b)})")),
        "weigh": weigh,
    }
    return Names({name: Routine(routine) for name, routine in routines.items()})


def _entry(unit: Unit, sweep: Callable[..., None], form: Format) -> str:
    """A function of a job, scratch memory, the primitives' constants, and a range of trees."""
    code = Code(unit, is_trusted=True)
    code.do(f"%context = alloca [{VARIABLES} x i64]")
    code.store("%constants", code.context(CONSTANTS), "ptr")
    with contextlib.suppress(Unreachable):
        args = [whole(name) for name in ("%job", "%scratch", "%first", "%last")]
        Site(code, ()).inline(
            _each, [Routine(functools.partial(_inlined, code, sweep, form)), *args]
        )
        code.do("ret void")
    for label in code.ends.values():
        if label.reached:
            code.enter(label)
            code.do("ret void")  # Its trees stay marked as troubled.
    return code.define(
        f"void @{sweep.__name__}(i64 %job, i64 %scratch, ptr %constants, i64 %first, i64 %last)"
    )


def _inlined(code: Code, sweep: Callable[..., None], form: Format, *args: Value) -> Value:
    return Site(code, ()).inline(sweep, [_machine_words(code, form), *args])


def _each(
    sweep: Callable[[int, int, int], None], job: int, scratch: int, first: int, last: int
) -> None:
    for tree in range(first, last):
        sweep(job, scratch, tree)


def _aligned(*shape: int, dtype: Any) -> NDArray[Any]:
    """Vector loads are quickest when none straddles two lines of the cache."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -address_of(memory) % 64)


class Blocks(Sheet, FirstOrderVisitor[bytes]):
    """With `single`, floats have 32 bits. Raises `UnsupportedError`."""

    backend = "native"

    def __init__(
        self,
        calls: Sequence[Call],
        columns: Mapping[str, NDArray[Any]],
        threads: Threads,
        single: bool = False,
    ) -> None:
        form = SINGLE if single else DOUBLE
        self._dtypes: dict[type, Any] = (
            {float: np.float32, int: np.int32} if single else {float: np.float64, int: np.int64}
        )
        self._dtypes[bool] = self._dtypes[int]
        self._threads = threads
        unit = Unit(vector_maths=vector_functions(form))

        def write() -> list[str]:
            loops = [loop(unit, f"call{number}", node, form) for number, node in enumerate(calls)]
            return [
                *loops,
                *(_entry(unit, sweep, form) for sweep in (sweeps.outputs, sweeps.products)),
            ]

        functions = settled(unit, write)
        self._machine = load("\n".join([*functions, block_functions(form), *unit.declarations]))
        self._outside, self.uses_vector_maths = unit.outside, unit.used_vector_maths
        self._constants = np.frombuffer(unit.outside.blob, np.int64)
        self._loops = {
            node: self._machine.address(f"call{number}") for number, node in enumerate(calls)
        }
        self._entries = {name: self._machine.function(name, 5) for name in ("outputs", "products")}
        self._results = np.zeros(0, np.uint8)
        self.load(columns)

    @property
    def is_stale(self) -> bool:
        return self._outside.has_changed()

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
            self._entries[name](*map(address_of, (job, scratch, self._constants)), first, last)

        self._threads.share(len(forests), run)
        return np.not_equal(troubled, 0)
