"""Choosing the runner for a problem that has cases."""

import functools
from collections.abc import Sequence

from stgp.compiler.errors import UnsupportedError
from stgp.errors import StgpError
from stgp.interpreters.cases import Case
from stgp.interpreters.columns.truth import is_boolean
from stgp.interpreters.native.runner import NativeRunner
from stgp.interpreters.runners import IN_PYTHON, Job, PythonRunner, Runner, require_interpreter

_MIN_CASES_FOR_COLUMNS = 64
"""With fewer cases, running them one at a time is as fast."""


def choose_runner(job: Job, cases: Sequence[Case], name: str, threads: int | None) -> Runner:
    """The runner of the interpreter `name`. For `auto`, it is the fastest that can run the job.

    Raises `StgpError` if the name is unknown, or if that interpreter cannot run the job. The
    runners of `columns` are imported only when needed, because they import the compiler.
    """
    require_interpreter(name)
    if name in IN_PYTHON:
        return PythonRunner(job, name)
    make_native = functools.partial(NativeRunner, job, cases, threads, is_required=name == "native")
    if name != "native" and not job.task.on_state and is_boolean(job.grammar):
        from stgp.interpreters.columns.bits import BitsRunner

        try:
            return BitsRunner(job)
        except UnsupportedError:
            pass
    if name == "columns" or (name == "auto" and len(cases) >= _MIN_CASES_FOR_COLUMNS):
        from stgp.interpreters.columns.runner import ColumnsRunner

        try:
            return ColumnsRunner(job, cases, threads, make_native)
        except UnsupportedError as error:
            if name == "columns":
                raise StgpError(
                    f"The columns interpreter cannot run this problem: {error}."
                ) from None
    return make_native()
