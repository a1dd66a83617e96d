"""From LLVM assembly to functions that can be called. The only module that needs llvmlite."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import attrs
import llvmlite
import llvmlite.binding as llvm

from stgp.interpreters.native.cache import cached


@attrs.frozen(eq=False)
class Machine:
    """Owns the memory that some code is in."""

    _engine: Any

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))

    def function(self, name: str, arity: int) -> Callable[..., None]:
        """It takes addresses and whole numbers, and releases the GIL."""
        return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * arity)(self.address(name))


@functools.lru_cache(maxsize=16)
def load(assembly: str) -> Machine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    features = llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(triple).create_target_machine(cpu, features, jit=True)
    key = "\n".join([llvmlite.__version__, triple, cpu, features, assembly])
    code = cached(key, lambda: _compiled(assembly, target))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), target)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return Machine(engine)


def _compiled(assembly: str, target: Any) -> bytes:
    module = llvm.parse_assembly(assembly, llvm.create_context())
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    builder = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    return bytes(target.emit_object(module))
