"""Stops a call of the user's code before it has a side effect, blocks, or runs too long.

Such a call is a *trial*. An audit hook sees most side effects. A profile function sees the rest,
such as a write to a file that is already open, and also keeps the deadline. This guards against
accidents; it is no sandbox.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import signal
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import attrs

from stgp.checks.effects import effect_of_call, effect_of_event, may_raise_audit_event

T = TypeVar("T")

SECONDS = 2.0
"""The longest that one trial may take, apart from its imports."""

_TOO_SLOW = "it took too long on some arguments"


class Abandoned(BaseException):
    """A trial or a probe is given up. It is not an `Exception`, so primitives do not catch it."""


class Stopped(Abandoned):
    """A trial was interrupted. Its one argument is the reason, for the report."""


@attrs.define(eq=False)
class _ConfinedCall:
    """One confined call. `reason` says why it was stopped, once it has been."""

    deadline: float
    inspected: set[types.CodeType]
    """The code objects that `_audit_if_named` has already seen."""
    reason: str | None = None

    def stop(self, reason: str, frame: types.FrameType | None) -> None:
        """Raise `Stopped`; but not during an import, which would leave a module half made."""
        while frame is not None and frame.f_code is not confined.__code__:
            if frame.f_code.co_filename.startswith("<frozen importlib"):
                self.deadline = time.monotonic() + SECONDS
                return
            frame = frame.f_back
        self.reason = self.reason or reason
        raise Stopped(self.reason)

    def profile(self, frame: types.FrameType, event: str, callee: Any) -> None:
        """The profile function, which Python calls before each call that the trial makes."""
        if event == "c_call":
            if effect := effect_of_call(callee, frame):
                self.stop(f"it would {effect}", frame)
            if not _HOOK.is_added:
                audit_if_needed(callee)
        elif event == "call":
            if time.monotonic() > self.deadline:
                self.stop(_TOO_SLOW, frame)
            if not _HOOK.is_added and frame.f_code not in self.inspected:
                self.inspected.add(frame.f_code)
                _audit_if_named(frame)


def audit_if_needed(value: object) -> None:
    """Add the audit hook, if calling a value or a member of it could raise an audit event."""
    if may_raise_audit_event(value):
        _HOOK.add()


def _audit_if_named(frame: types.FrameType) -> None:
    """Apply `audit_if_needed` to all that the code in a frame of the user's refers to.

    This is needed because a profile function is told neither of calls of classes, nor of the calls
    that C code makes.
    """
    code, scope = frame.f_code, frame.f_globals
    if not str(scope.get("__name__")).startswith("stgp."):
        for name in code.co_names:
            audit_if_needed(_resolve(name, frame))
        for value in frame.f_locals.values() if code.co_freevars else ():
            audit_if_needed(value)


def _resolve(name: str, frame: types.FrameType) -> object:
    """What a name in a frame's code may stand for: a global, a built-in or a module to import."""
    return frame.f_globals.get(name, frame.f_builtins.get(name, sys.modules.get(name)))


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.confined_call: _ConfinedCall | None = None
        self.inspected: set[types.CodeType] = set()


_this_thread = _ThreadState()


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if (confined_call := _this_thread.confined_call) and (effect := effect_of_event(event, args)):
        confined_call.stop(f"it would {effect}", sys._getframe(1))


class _AuditHook:
    """The process's one audit hook, which costs as little as it can outside trials.

    Python cannot remove an audit hook, and any hook slows `id`, and with it `deepcopy`. So the hook
    is added only once a trial refers to something that could raise an event. It is a `partial`,
    whose target is `_audit` during trials, and between them a C function that does nothing.
    """

    def __init__(self) -> None:
        self.is_added = False
        self._idle = dict[str, object]().get
        self._hook: Any = functools.partial(self._idle)
        self._confined_calls: set[_ConfinedCall] = set()
        self._lock = threading.RLock()

    def add(self) -> None:
        with self._lock:
            if not self.is_added:
                sys.addaudithook(self._hook)
                self.is_added = True
        self._retarget()

    def begin(self, confined_call: _ConfinedCall) -> None:
        self._confined_calls.add(confined_call)
        if self.is_added:
            self._retarget()

    def end(self, confined_call: _ConfinedCall) -> None:
        self._confined_calls.discard(confined_call)
        if self.is_added:
            self._retarget()

    def _retarget(self) -> None:
        with self._lock:
            self._hook.__setstate__(
                (_audit if self._confined_calls else self._idle, (), None, None)
            )


_HOOK = _AuditHook()


def confined(call: Callable[[], T]) -> T:
    """Make a call as a trial: raise `Stopped` before it has a side effect, blocks or runs too long.

    Such calls may nest. If the call catches `Stopped` and goes on, it is raised again at the end.
    """
    confined_call = _ConfinedCall(time.monotonic() + SECONDS, _this_thread.inspected)
    outer, profiler = _this_thread.confined_call, sys.getprofile()
    # Collecting a large heap would use up the trial's time, and `Stopped` could hit a finalizer.
    was_collecting = gc.isenabled()
    gc.disable()
    _HOOK.begin(confined_call)
    try:
        _this_thread.confined_call = confined_call
        sys.setprofile(confined_call.profile)
        return call()
    except SystemExit:
        confined_call.reason = "it would end the process"
        raise
    finally:
        sys.setprofile(None)
        _this_thread.confined_call = outer
        _HOOK.end(confined_call)
        if was_collecting:
            gc.enable()
        _restore_profiler(profiler)
        if confined_call.reason and not isinstance(sys.exception(), KeyboardInterrupt):
            raise Stopped(confined_call.reason) from None


def unconfined(call: Callable[[], T]) -> T:
    """Run stgp's own code at full speed, in the middle of a trial."""
    confined_call, profiler, started = (
        _this_thread.confined_call,
        sys.getprofile(),
        time.monotonic(),
    )
    sys.setprofile(None)
    _this_thread.confined_call = None
    try:
        return call()
    finally:
        if confined_call:
            confined_call.deadline += time.monotonic() - started
        _this_thread.confined_call = confined_call
        _restore_profiler(profiler)


def reinstall_profiler() -> None:
    """Put a stopped trial's profile function back, so that its `except` blocks are confined too.

    Python removes a profile function once it has raised.
    """
    if (confined_call := _this_thread.confined_call) and confined_call.reason:
        sys.setprofile(confined_call.profile)


def _restore_profiler(profiler: Any) -> None:
    if profiler is None or callable(profiler):
        sys.setprofile(profiler)
    elif hasattr(profiler, "enable"):  # A `cProfile.Profile`.
        profiler.enable()


@contextlib.contextmanager
def trials() -> Iterator[None]:
    """Surround a round of trials with a timer, which interrupts a slow call of C code.

    There is no timer outside the main thread, on Windows, or if the program already uses both.
    """
    _this_thread.inspected.clear()  # Names may have been bound anew since the last round of trials.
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
    if (
        (confined_call := _this_thread.confined_call)
        and not is_ours
        and time.monotonic() > confined_call.deadline
    ):
        confined_call.stop(_TOO_SLOW, frame)
