"""Which interpreter runs a problem."""

from collections.abc import Callable, Sequence

from stgp.errors import StgpError
from stgp.interpreters.cases import Case
from stgp.interpreters.runners import IN_PYTHON, Job, PythonRunner, Runner, require_interpreter
from stgp.interpreters.semantics import UnsupportedError


def choose_runner(job: Job, cases: Sequence[Case], name: str, threads: int | None) -> Runner:
    """The one that is named; for `auto`, the fastest that can run the job faithfully."""
    require_interpreter(name)
    if name in IN_PYTHON:
        return PythonRunner(job, name)
    reason = ""
    for kind, make in _FASTEST_FIRST:
        if name in (kind, "auto"):
            try:
                return make(job, cases, threads)
            except UnsupportedError as error:
                reason = str(error)
    if name != "auto":
        raise StgpError(f"The {name} interpreter cannot run this problem: {reason}.")
    return PythonRunner(job, reason=reason)


def _bits(job: Job, cases: Sequence[Case], threads: int | None) -> Runner:
    from stgp.interpreters.columns.bits import BitsRunner

    return BitsRunner(job)


def _native(job: Job, cases: Sequence[Case], threads: int | None) -> Runner:
    from stgp.interpreters.native.runner import NativeRunner

    return NativeRunner(job, cases, threads)


_FASTEST_FIRST: list[tuple[str, Callable[[Job, Sequence[Case], int | None], Runner]]] = [
    ("columns", _bits),
    ("native", _native),
]
