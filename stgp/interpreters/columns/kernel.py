"""The machine code of the block backend: a loop for each primitive, and the `sweeps`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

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
from stgp.interpreters.caches import GlobalArrays, global_arrays
from stgp.interpreters.columns import sweeps
from stgp.interpreters.columns.row_loops import BLOCK, add_loop, block_functions
from stgp.interpreters.columns.vector_maths import VectorMaths
from stgp.trees.nodes import Call


def _pointers(code: Code, addresses: Sequence[Value]) -> str:
    return ", ".join(f"ptr {code.pointer(bits_of(address))}" for address in addresses)


class _Memory:
    """The native operations that `sweeps` calls on its argument `memory`."""

    @intrinsic
    def get(code: Code, memory: Value, address: Value) -> Value:
        return code.integer(code.load(bits_of(address)))

    @intrinsic
    def put(code: Code, memory: Value, address: Value, word: Value) -> None:
        code.store(bits_of(word), bits_of(address))

    @intrinsic
    def get_float(code: Code, memory: Value, address: Value) -> Value:
        return code.scalar(float, code.load(bits_of(address)))

    @intrinsic
    def fill(code: Code, memory: Value, block: Value, word: Value) -> None:
        def put_one(index: str) -> None:
            code.store(bits_of(word), bits_of(block), code.op("mul", index, WORD))

        repeat(code, str(BLOCK // WORD), put_one)

    @intrinsic
    def copy(code: Code, memory: Value, target: Value, source: Value, size: Value) -> None:
        code.move_bytes(bits_of(target), bits_of(source), bits_of(size))

    @intrinsic
    def call(code: Code, memory: Value, loop: Value, *blocks: Value) -> Value:
        """Call a primitive's loop on some blocks, and return whether it failed on any row."""
        reset_heap(code)
        result = code.let(
            f"call i64 {code.pointer(bits_of(loop))}(ptr %context, {_pointers(code, blocks)})"
        )
        code.fail_if(code.op("icmp slt", result, 0), Failure.INTERRUPTED)
        return code.scalar(bool, result)

    @intrinsic
    def dot(code: Code, memory: Value, a: Value, b: Value) -> Value:
        return code.from_double(code.let(f"call double @dot({_pointers(code, (a, b))})"))

    @intrinsic
    def weigh(code: Code, memory: Value, *args: Value) -> None:
        numbers = ", ".join(f"double {as_double(code, arg)}" for arg in args[4:])
        code.do(f"call void @weigh({_pointers(code, args[:4])}, {numbers})")

    @intrinsic
    def tally(code: Code, memory: Value, block: Value, tallies: Value) -> None:
        code.do(f"call void @tally({_pointers(code, (block, tallies))})")


def _write_entry(
    sweep: Callable[..., None], code: Code, request: str, scratch: str, first: str, last: str
) -> None:
    """Write a loop that sweeps trees `first` to `last`. A failure means the fallback."""
    memory = Unboxed(Family(_Memory, "struct"), ())

    def sweep_one(index: str) -> None:
        code.call(
            sweep, memory, *map(code.integer, (request, scratch, code.op("add", first, index)))
        )

    repeat(code, code.op("sub", last, first), sweep_one)


class BlockKernel:
    """The compiled loops of some calls. Raises `UnsupportedError`.

    Given an `error` call, of an output and an expected value, it has the sweep `errors`. Otherwise
    it has `outputs` and `products`. With `is_exact`, it uses no vector maths.
    """

    def __init__(
        self, calls: Sequence[Call], error: Call | None = None, is_exact: bool = False
    ) -> None:
        unit, maths = new_unit(), VectorMaths()
        unit.replacements, unit.inlines_calls = {} if is_exact else maths.replacements, True
        unit.module.declarations[block_functions()] = None
        plain = dict.fromkeys(node.without_units() for node in calls)
        names = {node: f"call{number}" for number, node in enumerate(plain)}
        for node, name in names.items():
            add_loop(unit, name, node)
        if error:
            add_loop(unit, "error", error)
        for sweep in (sweeps.errors,) if error else (sweeps.outputs, sweeps.products):
            add_entry(unit, sweep.__name__, 4, functools.partial(_write_entry, sweep))
        self.executable = Executable(unit)
        if not all(callback.is_fallback for callback in unit.callbacks.values()):
            raise UnsupportedError("a primitive calls a library function that has no native form")
        self.uses_vector_maths = maths.is_used
        self.loops = {node: self.executable.address(name) for node, name in names.items()}
        self.error_loop = self.executable.address("error") if error else 0

    @property
    def is_stale(self) -> bool:
        """Whether something that was compiled in, such as a global, has changed since."""
        return self.executable.is_stale

    @functools.cached_property
    def global_arrays(self) -> GlobalArrays:
        """The arrays whose items it reads in place."""
        return global_arrays(self.executable.unit)
