"""One Python function as native code, called with Python objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from stgp.compiler.absorbing import absorb
from stgp.compiler.addresses import address_of
from stgp.compiler.code import Code
from stgp.compiler.context import FIRST_EXCEPTION
from stgp.compiler.executable import Executable, add_entry, new_unit
from stgp.compiler.images import load_image
from stgp.compiler.iteration import unpack
from stgp.compiler.kinds import KindSet
from stgp.compiler.memory import lift
from stgp.compiler.unpacking import Unpacker
from stgp.compiler.values import Value


class HandedBackError(Exception):
    """Native code could not be sure of Python's answer. The argument says why."""


class NativeFunction:
    """A function compiled for the kinds of some example arguments, and again when others come.

    A call works on copies of its arguments. It returns what the function returns, or raises an
    exception of the class that the function raises, or raises `HandedBackError`. Compiling raises
    `UnsupportedError`.
    """

    def __init__(self, function: Callable[..., object], *examples: object) -> None:
        def write(code: Code, row: str) -> Value:
            args = unpack(code, load_image(code, row, self._arguments), len(examples))
            return code.call(lift(code, function), *args.fields)

        unit, self._arguments = new_unit(), KindSet()
        absorb(unit, self._arguments, [examples])
        self._result = add_entry(unit, "call", 1, write).result
        self.executable = Executable(unit)

    def widen(self, calls: Sequence[tuple[object, ...]]) -> None:
        """Compile at most once more for some tuples of arguments, and not once for each."""
        self.executable.pack(self._arguments, calls)

    def __call__(self, *args: object) -> object:
        executable = self.executable
        while True:
            images = executable.pack(self._arguments, [args])
            tag, bits = executable.call("call", address_of(images.table))
            if tag >= 0:
                return Unpacker(executable.unit).unpack(self._result, tag, bits)
            if tag <= FIRST_EXCEPTION:
                raise executable.exception(tag)
            if not executable.recompile_for_unexpected():
                raise HandedBackError(executable.failure_reason(tag, bits))
