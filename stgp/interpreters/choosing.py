"""Which interpreter runs a problem."""

from collections.abc import Callable, Sequence

from stgp.compiler.errors import UnsupportedError
from stgp.errors import StgpError
from stgp.interpreters.cases import Case
from stgp.interpreters.runners import IN_PYTHON, Job, PythonRunner, Runner, require_interpreter

_LEAST_FOR_COLUMNS = 64
"""With fewer cases, running each alone is as quick."""

_Maker = Callable[[Job, Sequence[Case], int | None], Runner]


def choose_runner(job: Job, cases: Sequence[Case], name: str, threads: int | None) -> Runner:
    """The one that is named; for `auto`, the fastest that can run the job faithfully."""
    require_interpreter(name)
    if name in IN_PYTHON:
        return PythonRunner(job, name)
    makers = {"columns": [_bits, _columns], "native": [_native]}
    makers["auto"] = [_bits, *[_columns] * (len(cases) >= _LEAST_FOR_COLUMNS), _native]
    return _first_of(makers[name], job, cases, threads, name)


def _first_of(
    makers: Sequence[_Maker],
    job: Job,
    cases: Sequence[Case],
    threads: int | None,
    name: str = "auto",
) -> Runner:
    for make in makers:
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


def _columns(job: Job, cases: Sequence[Case], threads: int | None) -> Runner:
    from stgp.interpreters.columns.runner import ColumnsRunner

    return ColumnsRunner(job, cases, threads, lambda: _first_of([_native], job, cases, threads))


def _native(job: Job, cases: Sequence[Case], threads: int | None) -> Runner:
    from stgp.interpreters.native.runner import NativeRunner

    return NativeRunner(job, cases, threads)
