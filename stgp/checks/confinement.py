"""Stopping a trial of the user's code before it acts on the world or waits for it.

Python's audit events show most such acts. A profile function sees the rest, such as a write to a
file that is already open, and keeps the deadline. This guards against accidents; it is no sandbox.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import io
import os
import signal
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import attrs

T = TypeVar("T")

SECONDS = 2.0
"""The longest that one trial may take, apart from its imports."""

_FILE, _SOCKET, _PROCESS = "write to a file", "use a socket", "start or signal a process"
_DATABASE, _WAIT, _SETTING = "use a database", "wait", "change the process's settings"
_TOO_SLOW = "it took too long on some arguments"


def _each(reason: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), reason)


_EVENTS = {
    **_each(_FILE, "os.chflags os.chmod os.chown os.link os.mkdir os.remove os.removexattr"),
    **_each(_FILE, "os.rename os.rmdir os.setxattr os.symlink os.truncate os.utime shutil"),
    **_each(_FILE, "tempfile syslog _winapi.CreateFile _winapi.CreateJunction _winapi.CopyFile2"),
    **_each(_SOCKET, "socket urllib http ftplib imaplib poplib smtplib"),
    **_each(_PROCESS, "os.exec os.fork os.forkpty os.kill os.killpg os.posix_spawn os.spawn"),
    **_each(_PROCESS, "os.startfile os.system pty subprocess webbrowser signal.pthread_kill"),
    **_each(_PROCESS, "_winapi.CreateProcess _winapi.TerminateProcess"),
    **_each(_SETTING, "os.chdir os.putenv os.unsetenv resource.setrlimit winreg.SetValue"),
    **_each(_SETTING, "winreg.CreateKey winreg.DeleteKey winreg.DeleteValue"),
    **_each(_DATABASE, "sqlite3.connect"),
    **_each(_WAIT, "builtins.input builtins.breakpoint"),
}
"""By an audit event's name, or by its first word."""
_SYSTEM_NAMES = """_io _posixsubprocess _signal _socket _sqlite3 _winapi io nt os posix resource
socket sqlite3 syslog winreg"""
_SYSTEM_MODULES = frozenset(_SYSTEM_NAMES.split())
"""Those whose functions and classes raise these events."""
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC

_FUNCTIONS = {
    **_each(_WAIT, "time.sleep select.select _signal.pause _signal.sigwait"),
    **_each(_WAIT, f"{os.name}.read {os.name}.wait {os.name}.waitpid"),
    **_each(_FILE, f"{os.name}.write {os.name}.writev {os.name}.pwrite {os.name}.mkfifo"),
    **_each(_PROCESS, f"{os.name}._exit {os.name}.abort _posixsubprocess.fork_exec"),
    **_each("start a thread", "_thread.start_new_thread _thread.start_joinable_thread"),
}
"""Functions written in C that raise no audit event in some version of Python."""
_METHODS = {
    **_each(_SOCKET, "socket.send socket.sendall socket.recv socket.recv_into socket.recvfrom"),
    **_each(
        _SOCKET, "socket._accept socket.close socket.shutdown _SSLSocket.write _SSLSocket.read"
    ),
    **_each(_DATABASE, "Connection.execute Connection.executemany Connection.executescript"),
    **_each(_DATABASE, "Connection.commit Cursor.execute Cursor.executemany Cursor.executescript"),
    **_each(_FILE, "writer.writerow writer.writerows ndarray.tofile mmap.write"),
    **_each(_WAIT, "SimpleQueue.get poll.poll epoll.poll"),
}
"""The same for methods, by the name of their class. Closing a socket counts as using it."""
_METHOD_NAMES = {name.partition(".")[2] for name in _METHODS}
_FILE_METHODS = {"write", "writelines", "truncate", "close"}
_INPUT_METHODS = {"read", "readline", "readlines"}
_WATCHED_NAMES = frozenset(
    {name.partition(".")[2] for name in _FUNCTIONS}
    | {*_METHOD_NAMES, *_FILE_METHODS, *_INPUT_METHODS, "acquire", "print"}
)


class Abandoned(BaseException):
    """A trial is given up. It is no `Exception`, so primitives do not catch it."""


class Stopped(Abandoned):
    """A trial was broken off. Its one argument says why, for the report."""


@attrs.define(eq=False)
class _Trial:
    deadline: float
    inspected: set[types.CodeType]
    """The code whose names `expect` has been given."""
    reason: str | None = None

    def stop(self, reason: str, frame: types.FrameType | None) -> None:
        """Raise `Stopped`, unless an import is under way, which that could damage."""
        while frame is not None and frame.f_code is not confined.__code__:
            if frame.f_code.co_filename.startswith("<frozen importlib"):
                self.deadline = time.monotonic() + SECONDS
                return
            frame = frame.f_back
        self.reason = self.reason or reason
        raise Stopped(self.reason)

    def profile(self, frame: types.FrameType, event: str, callee: Any) -> None:
        if event == "c_call":
            if getattr(callee, "__name__", None) in _WATCHED_NAMES and (
                act := _act_of(callee, frame)
            ):
                self.stop(f"it would {act}", frame)
            if not _HOOK.is_added:
                expect(callee)
        elif event == "call":
            if time.monotonic() > self.deadline:
                self.stop(_TOO_SLOW, frame)
            if not _HOOK.is_added and frame.f_code not in self.inspected:
                self.inspected.add(frame.f_code)
                _expect_named(frame)


def expect(value: object) -> None:
    """Start to listen for audit events, if calling a value or a member of it could raise one."""
    if isinstance(value, functools.partial):
        for part in value.func, *value.args:
            expect(part)
    elif isinstance(value, types.ModuleType | types.BuiltinFunctionType | type):
        owner = getattr(value, "__self__", value)
        is_named = isinstance(owner, types.ModuleType)
        module = (
            owner.__name__ if is_named else (owner if owner is value else type(owner)).__module__
        )
        if module in _SYSTEM_MODULES or value.__name__ in ("input", "breakpoint"):
            _HOOK.add()


def _expect_named(frame: types.FrameType) -> None:
    """A profile function is not told of calls of classes, nor of calls that C code makes."""
    code, scope = frame.f_code, frame.f_globals
    if not str(scope.get("__name__")).startswith("stgp."):
        for name in code.co_names:
            expect(_meaning(name, frame))
        for value in frame.f_locals.values() if code.co_freevars else ():
            expect(value)


def _meaning(name: str, frame: types.FrameType) -> object:
    """What a name in a frame's code may stand for: a global, a built-in or a module to import."""
    return frame.f_globals.get(name, frame.f_builtins.get(name, sys.modules.get(name)))


class _Running(threading.local):
    def __init__(self) -> None:
        self.trial: _Trial | None = None
        self.inspected: set[types.CodeType] = set()


_running = _Running()


def _act_of(callee: Any, frame: types.FrameType) -> str | None:
    """What a call of a function written in C would do to the world, if anything."""
    name, owner = callee.__name__, getattr(callee, "__self__", None)
    if name == "print":  # Its arguments are not visible, but the caller's keywords are.
        keywords = (each for each in frame.f_code.co_consts if isinstance(each, tuple))
        is_redirected = any("file" in names for names in keywords)
        return _FILE if is_redirected and "stderr" not in frame.f_code.co_names else None
    if isinstance(owner, types.ModuleType):
        return _FUNCTIONS.get(f"{owner.__name__}.{name}")
    if isinstance(owner, io.IOBase):
        if name in _INPUT_METHODS:
            return _WAIT if owner in (sys.stdin, getattr(sys.stdin, "buffer", None)) else None
        is_file = not isinstance(owner, io.StringIO | io.BytesIO) and not owner.closed
        is_terminal = owner in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
        return _FILE if is_file and not is_terminal and owner.writable() else None
    if name == "acquire":
        return _WAIT if type(owner).__name__ == "lock" and owner.locked() else None  # type: ignore[union-attr]
    return _METHODS.get(getattr(callee, "__qualname__", "")) or _METHODS.get(
        f"{type(owner).__name__}.{name}"
    )


def _audit(event: str, args: tuple[Any, ...]) -> None:
    act = _EVENTS.get(event) or _EVENTS.get(event.partition(".")[0])
    if event == "open" and args[2] & _WRITING_FLAGS:
        act = _FILE
    if act and (trial := _running.trial):
        trial.stop(f"it would {act}", sys._getframe(1))


class _AuditHook:
    """Python cannot remove an audit hook, and any hook slows `id` and with it `deepcopy`.

    So it is added only once a trial comes near the operating system, and between trials it is
    pointed at a function in C.
    """

    def __init__(self) -> None:
        self.is_added = False
        self._idle = {}.get  # type: ignore[var-annotated]
        self._hook: Any = functools.partial(self._idle)
        self._trials: set[_Trial] = set()
        self._lock = threading.RLock()

    def add(self) -> None:
        with self._lock:
            if not self.is_added:
                sys.addaudithook(self._hook)
                self.is_added = True
        self._point()

    def begin(self, trial: _Trial) -> None:
        self._trials.add(trial)
        if self.is_added:
            self._point()

    def end(self, trial: _Trial) -> None:
        self._trials.discard(trial)
        if self.is_added:
            self._point()

    def _point(self) -> None:
        with self._lock:
            self._hook.__setstate__((_audit if self._trials else self._idle, (), None, None))


_HOOK = _AuditHook()


def confined(call: Callable[[], T]) -> T:
    """Make a call, but raise `Stopped` before it acts on the world, waits, or runs past a deadline.

    Calls may nest. One that catches `Stopped` and goes on is reported as stopped all the same.
    """
    trial = _Trial(time.monotonic() + SECONDS, _running.inspected)
    outer, profiler = _running.trial, sys.getprofile()
    # A collection of a large heap would count as the call's time, and be stopped in a finalizer.
    was_collecting = gc.isenabled()
    gc.disable()
    _HOOK.begin(trial)
    try:
        _running.trial = trial
        sys.setprofile(trial.profile)
        return call()
    except SystemExit:
        trial.reason = "it would end the process"
        raise
    finally:
        sys.setprofile(None)
        _running.trial = outer
        _HOOK.end(trial)
        if was_collecting:
            gc.enable()
        _restore(profiler)
        if trial.reason and not isinstance(sys.exception(), KeyboardInterrupt):
            raise Stopped(trial.reason) from None


def unconfined(call: Callable[[], T]) -> T:
    """Run stgp's own code at full speed, in the middle of a trial."""
    trial, profiler, started = _running.trial, sys.getprofile(), time.monotonic()
    sys.setprofile(None)
    _running.trial = None
    try:
        return call()
    finally:
        if trial:
            trial.deadline += time.monotonic() - started
        _running.trial = trial
        _restore(profiler)


def rearm() -> None:
    """Python drops a profile function that raises, but a handler or a `finally` may run next."""
    if (trial := _running.trial) and trial.reason:
        sys.setprofile(trial.profile)


def _restore(profiler: Any) -> None:
    if profiler is None or callable(profiler):
        sys.setprofile(profiler)
    elif hasattr(profiler, "enable"):  # That of `cProfile`.
        profiler.enable()


@contextlib.contextmanager
def trials() -> Iterator[None]:
    """Surrounds a round of trials. If the platform has a timer to spare, it interrupts C code."""
    _running.inspected.clear()  # Names may have been bound anew since the last round of trials.
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and hasattr(signal, "setitimer")):
        yield
        return
    timers = (signal.SIGALRM, signal.ITIMER_REAL), (signal.SIGVTALRM, signal.ITIMER_VIRTUAL)
    with contextlib.ExitStack() as stack:
        for number, timer in timers:
            if signal.getsignal(number) is signal.SIG_DFL and not any(signal.getitimer(timer)):
                stack.callback(signal.signal, number, signal.signal(number, _on_timer))
                stack.callback(signal.setitimer, timer, 0)
                signal.setitimer(timer, SECONDS / 8, SECONDS / 8)
                break
        yield


def _on_timer(number: int, frame: types.FrameType | None) -> None:
    is_ours = frame is not None and frame.f_globals is globals()
    if (trial := _running.trial) and not is_ours and time.monotonic() > trial.deadline:
        trial.stop(_TOO_SLOW, frame)
