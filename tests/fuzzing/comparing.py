"""Compiling many functions as one module, and comparing each call with Python's."""

import collections
import contextlib
import enum
import functools
import linecache
import random
import signal
import traceback
import warnings

import attrs
import numpy as np

from stgp.compiler.absorbing import absorb
from stgp.compiler.addresses import address_of
from stgp.compiler.context import FIRST_EXCEPTION
from stgp.compiler.errors import CompilerFaultError, UnsupportedError
from stgp.compiler.executable import Executable, add_entry, new_unit
from stgp.compiler.images import load_image
from stgp.compiler.iteration import unpack
from stgp.compiler.kinds import KindSet
from stgp.compiler.memory import lift, new_tuple
from stgp.compiler.unpacking import Unpacker
from tests.fuzzing import prelude

_PYTHON_SECONDS, _NATIVE_SECONDS, _COMPILING_SECONDS = 0.2, 5, 30


@attrs.define
class Tally:
    """`calls` counts what became of each call, and `reasons` why some were not compared."""

    functions: int = 0
    compared_functions: int = 0
    calls: collections.Counter = attrs.Factory(collections.Counter)
    reasons: collections.Counter = attrs.Factory(collections.Counter)
    faults: list[str] = attrs.Factory(list)

    examples: dict = attrs.Factory(dict)
    """The shortest program that gave each reason."""

    def note(self, outcome, program=None, reason=None):
        self.calls[outcome] += 1
        if reason is not None:
            self.reasons[key := f"{outcome}: {reason.partition(', at `')[0]}"] += 1
            self.examples[key] = min(
                self.examples.get(key, program.source), program.source, key=len
            )


class _Overtime(BaseException):
    pass


@contextlib.contextmanager
def _limited(seconds):
    """Raises `_Overtime` after some processor time."""

    def interrupt(*_):
        raise _Overtime

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, seconds)  # A finaliser may swallow the first.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def snapshot(value, seen=None):
    """A string that shows classes, exact floats, order and aliasing. NaNs are all alike."""
    seen, cls = {} if seen is None else seen, type(value)
    if value is None or isinstance(
        value, int | float | complex | str | bytes | range | np.generic | enum.Enum | type
    ):
        return repr(value)
    if isinstance(value, np.ndarray):  # Unpacking copies its data.
        return f"array({value.dtype}, {value.shape}, {value.tolist()})"
    if not isinstance(value, tuple | frozenset):
        if id(value) in seen:
            return f"<object {seen[id(value)][0]}>"
        seen[id(value)] = len(seen), value
    if isinstance(value, set | frozenset):  # Unpacking rebuilds its table.
        return f"{cls.__name__}({', '.join(sorted(map(snapshot, value)))})"
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, random.Random):
        return f"Random({hash(value.getstate())})"
    if isinstance(value, dict):
        parts = [
            *value.items(),
            getattr(value, "default_factory", None),
            *getattr(value, "__dict__", {}).items(),
        ]
    elif isinstance(value, list | tuple | collections.deque):
        parts = [*value, value.maxlen] if cls is collections.deque else value
    else:
        slots = [name for name in getattr(cls, "__slots__", ()) if name != "__weakref__"]
        parts = sorted([(name, getattr(value, name)) for name in slots] or vars(value).items())
    return f"{'' if cls is tuple else cls.__name__}({', '.join(snapshot(part, seen) for part in parts)})"


def _defined(programs):
    """The prelude's globals, with some functions whose source can be found."""
    names = dict(vars(prelude))
    for program in programs:
        path = f"<random {program.name}>"
        linecache.cache[path] = (0, None, program.source.splitlines(keepends=True), path)
        exec(compile(program.source, path, "exec"), names)
        yield names[program.name], names


@attrs.define
class _Subject:
    """One function, with its arguments and Python's outcome for each call."""

    program: object
    function: object
    calls: list = attrs.Factory(list)
    arguments: KindSet = attrs.Factory(KindSet)
    entry: object = None

    def run_in_python(self, names, tally):
        for text in self.program.calls:
            make = functools.partial(eval, compile(text, "", "eval"), names, {})
            args = make()
            try:
                with _limited(_PYTHON_SECONDS):
                    expected = snapshot((self.function(*args), args))
            except (_Overtime, MemoryError, RecursionError):
                tally.note("too long for Python")
                continue
            except Exception as error:
                expected = type(error)
            self.calls.append((text, make(), expected))

    def add_to(self, unit):
        def write(code, row):
            count = self.function.__code__.co_argcount
            args = unpack(code, load_image(code, row, self.arguments), count)
            return new_tuple([code.call(lift(code, self.function), *args.fields), args])

        self.arguments = KindSet()
        absorb(unit, self.arguments, [args for _, args, _ in self.calls])
        self.entry = add_entry(unit, self.program.name, 1, write)

    def compare(self, executable, tally):
        agreed = tally.calls["agreed"]
        for text, args, expected in self.calls:
            images = executable.pack(self.arguments, [args])
            with _limited(_NATIVE_SECONDS):
                tag, bits = executable.call(self.program.name, address_of(images.table))
            if FIRST_EXCEPTION < tag < 0:
                tally.note("handed back", self.program, executable.failure_reason(tag, bits))
                continue
            if tag < 0:
                got = executable.exception(tag)
            else:
                got = snapshot(Unpacker(executable.unit).unpack(self.entry.result, tag, bits))
            if got != expected:
                tally.note("differed")
                tally.faults.append(
                    f"{self.program.source}{text}\nPython: {expected}\nnative: {got}"
                )
                break
            tally.note("agreed" if tag >= 0 else "raised the same")
        tally.compared_functions += tally.calls["agreed"] > agreed


def _compiled(subjects, is_optimised):
    """An executable of those that compile, and the first reason for each of the others."""
    unit, refusals = new_unit(), {}
    unit.is_optimised = is_optimised
    for subject in subjects:
        subject.add_to(unit)
    try:
        return Executable(unit), refusals
    except CompilerFaultError:
        raise
    except UnsupportedError:
        for name, function in list(unit.exports.items()):
            if reasons := unit.fatal_refusals([function]):
                refusals[name] = reasons[0]
                del unit.exports[name]
    return Executable(unit), refusals


def _compare_together(subjects, is_optimised, tally):
    try:
        with _limited(_COMPILING_SECONDS):
            executable, refusals = _compiled(subjects, is_optimised)
    except (Exception, _Overtime):
        trace, before = traceback.format_exc(limit=-6), len(tally.faults)
        if (middle := len(subjects) // 2) > 0:
            _compare_together(subjects[:middle], is_optimised, tally)
            _compare_together(subjects[middle:], is_optimised, tally)
        if len(tally.faults) == before:
            what = (
                f"{len(subjects)} from {subjects[0].program.name} on\n"
                if middle
                else subjects[0].program
            )
            tally.faults.append(f"{what}{trace}")
        return
    for subject in subjects:
        if subject.program.name in refusals:
            for _ in subject.calls:
                tally.note("refused", subject.program, refusals[subject.program.name])
            continue
        try:
            # If native code crashes, this frame names the function in `faulthandler`'s traceback.
            frame = compile("compare()", subject.program.name, "eval")
            eval(frame, {"compare": functools.partial(subject.compare, executable, tally)})
        except (Exception, _Overtime):
            tally.faults.append(f"{subject.program}{traceback.format_exc(limit=-6, chain=False)}")


def compare(programs, tally, is_optimised=True):
    """Compile some programs as one module, and add what becomes of them to a tally."""
    with warnings.catch_warnings(action="ignore"):
        subjects = []
        for program, (function, names) in zip(programs, _defined(programs), strict=True):
            subjects.append(subject := _Subject(program, function))
            subject.run_in_python(names, tally)
        tally.functions += len(subjects)
        _compare_together([s for s in subjects if s.calls], is_optimised, tally)
    for program in programs:
        linecache.cache.pop(f"<random {program.name}>", None)
