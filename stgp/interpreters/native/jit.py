"""From LLVM assembly to functions that can be called. The only module that needs llvmlite."""

import ctypes
import functools
from collections.abc import Callable

import attrs
import llvmlite.binding as llvm


@attrs.frozen
class Machine:
    """The two functions of `driver`. They take addresses and numbers, and release the GIL."""

    link: Callable[..., None]
    run: Callable[..., None]
    _engine: object
    """Owns the memory that the code is in."""


@functools.lru_cache(maxsize=16)
def load(assembly: str) -> Machine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), jit=True
    )
    module = llvm.parse_assembly(assembly, llvm.create_context())
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    builder = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    engine = llvm.create_mcjit_compiler(module, target)
    engine.finalize_object()

    def function(name: str, arity: int) -> Callable[..., None]:
        prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * arity)
        return prototype(engine.get_function_address(name))

    return Machine(function("link", 2), function("run", 12), engine)
