"""Checking that a Boolean set and its `error` are pure, so that truth tables can replace them."""

import functools
from collections.abc import Sequence

from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.executable import add_entry, new_unit, write_functions
from stgp.compiler.memory import lift
from stgp.compiler.unit import CompilationUnit
from stgp.interpreters.columns.row_loops import evaluated
from stgp.interpreters.runners import Job
from stgp.trees.nodes import Call


def require_pure(job: Job) -> CompilationUnit:
    """Raise `UnsupportedError` unless the primitives and `error` compile, which proves purity.

    It stops before making machine code. The returned unit knows which globals the functions read.
    """
    if job.is_random:
        raise UnsupportedError("it draws random numbers")
    unit = new_unit()
    primitives = dict.fromkeys(s.primitive for s in job.grammar.usable if isinstance(s, Call))
    calls = [(p.function, [param.lazy for param in p.signature.params]) for p in primitives]
    for number, (function, are_lazy) in enumerate([*calls, (job.task.error, [False, False])]):
        add_entry(
            unit, f"call{number}", len(are_lazy), functools.partial(_write_call, function, are_lazy)
        )
    write_functions(unit)
    return unit


def _write_call(function: object, are_lazy: Sequence[bool], code: Code, *bits: str) -> None:
    values = [code.scalar(bool, bit) for bit in bits]
    pairs = zip(values, are_lazy, strict=True)
    code.call(lift(code, function), *(evaluated(value) if lazy else value for value, lazy in pairs))
