"""From LLVM assembly to machine code. The only module that needs llvmlite."""

import concurrent.futures
import functools
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs
import llvmlite
import llvmlite.binding as llvm

from stgp.compiler.addresses import c_address, python_address
from stgp.compiler.cache import cached
from stgp.waiting import interruptible_result

_FALLBACKS = {name: name for name in ("floor", "ceil", "trunc", "rint", "fma")} | {
    "roundeven": "rint"  # Not every C library has `roundeven`.
}
"""The C function to use for each that LLVM calls where the processor lacks an instruction."""


@attrs.frozen(eq=False)
class MachineCode:
    """Owns the memory that some code is in."""

    _engine: Any

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))


def load(assembly: str, symbols: Mapping[str, int], is_optimised: bool = True) -> MachineCode:
    """Compile assembly, or fetch it from the cache, and load the machine code.

    `symbols` are the addresses of the C functions that the assembly declares.
    """
    for name, address in symbols.items():
        llvm.add_symbol(name, address)
    return _loaded(assembly, 2 if is_optimised else 0)


def load_with_named_symbols(assembly: str, names: Iterable[str]) -> MachineCode:
    """Load assembly from another process, looking up its `python.NAME` and `libm.NAME` symbols."""
    finders = {"python": python_address, "libm": c_address}
    parts = (name.partition(".") for name in names)
    return load(assembly, {f"{owner}.{name}": finders[owner](name) for owner, _, name in parts})


@functools.cache
def _bind_fallbacks() -> None:
    """Bind the fallbacks to Python's C library. Windows loads several, and LLVM takes the first."""
    for name, function in _FALLBACKS.items():
        for suffix in "", "f":
            llvm.add_symbol(name + suffix, c_address(function + suffix))


@functools.lru_cache(maxsize=16)
def _loaded(assembly: str, level: int) -> MachineCode:
    _bind_fallbacks()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    features = llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(triple).create_target_machine(cpu, features, level, jit=True)
    key = "\n".join([llvmlite.__version__, triple, cpu, features, str(level), assembly])
    code = cached(key, lambda: _interruptibly(lambda: _compiled(assembly, target, level)))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), target)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return MachineCode(engine)


def _interruptibly(work: Callable[[], bytes]) -> bytes:
    """Run LLVM on a daemon thread, so that Ctrl-C can abandon it. It cannot be stopped."""
    result: concurrent.futures.Future[bytes] = concurrent.futures.Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return interruptible_result(result)


def _compiled(assembly: str, target: Any, level: int) -> bytes:
    module = llvm.parse_assembly(assembly, llvm.create_context())
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    builder = llvm.create_pass_builder(
        target, llvm.create_pipeline_tuning_options(speed_level=level)
    )
    builder.getModulePassManager().run(module, builder)
    return bytes(target.emit_object(module))
