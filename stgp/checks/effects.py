"""Recognises side effects, in audit events and in calls of C functions, for `confinement`.

An *effect* is a phrase for the report, which completes "it would ...".
"""

import functools
import io
import os
import sys
import types
from typing import Any

_FILE, _SOCKET, _PROCESS = "write to a file", "use a socket", "start or signal a process"
_DATABASE, _WAIT, _SETTING = "use a database", "wait", "change the process's settings"


def _all_are(effect: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), effect)


_EVENTS = {
    **_all_are(_FILE, "os.chflags os.chmod os.chown os.link os.mkdir os.remove os.removexattr"),
    **_all_are(_FILE, "os.rename os.rmdir os.setxattr os.symlink os.truncate os.utime shutil"),
    **_all_are(
        _FILE, "tempfile syslog _winapi.CreateFile _winapi.CreateJunction _winapi.CopyFile2"
    ),
    **_all_are(_SOCKET, "socket urllib http ftplib imaplib poplib smtplib"),
    **_all_are(_PROCESS, "os.exec os.fork os.forkpty os.kill os.killpg os.posix_spawn os.spawn"),
    **_all_are(_PROCESS, "os.startfile os.system pty subprocess webbrowser signal.pthread_kill"),
    **_all_are(_PROCESS, "_winapi.CreateProcess _winapi.TerminateProcess"),
    **_all_are(_SETTING, "os.chdir os.putenv os.unsetenv resource.setrlimit winreg.SetValue"),
    **_all_are(_SETTING, "winreg.CreateKey winreg.DeleteKey winreg.DeleteValue"),
    **_all_are(_DATABASE, "sqlite3.connect"),
    **_all_are(_WAIT, "builtins.input builtins.breakpoint"),
}
"""The effect of each audit event, by its name or by the first word of its name."""
_SYSTEM_NAMES = """_io _posixsubprocess _signal _socket _sqlite3 _winapi io nt os posix resource
socket sqlite3 syslog winreg"""
_SYSTEM_MODULES = frozenset(_SYSTEM_NAMES.split())
"""The modules whose functions and classes raise those events."""
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC

_FUNCTIONS = {
    **_all_are(_WAIT, "time.sleep select.select _signal.pause _signal.sigwait"),
    **_all_are(_WAIT, f"{os.name}.read {os.name}.wait {os.name}.waitpid"),
    **_all_are(_FILE, f"{os.name}.write {os.name}.writev {os.name}.pwrite {os.name}.mkfifo"),
    **_all_are(_PROCESS, f"{os.name}._exit {os.name}.abort _posixsubprocess.fork_exec"),
    **_all_are("start a thread", "_thread.start_new_thread _thread.start_joinable_thread"),
}
"""The effect of each C function that raises no audit event in some version of Python."""
_METHODS = {
    **_all_are(_SOCKET, "socket.send socket.sendall socket.recv socket.recv_into socket.recvfrom"),
    **_all_are(
        _SOCKET, "socket._accept socket.close socket.shutdown _SSLSocket.write _SSLSocket.read"
    ),
    **_all_are(_DATABASE, "Connection.execute Connection.executemany Connection.executescript"),
    **_all_are(
        _DATABASE, "Connection.commit Cursor.execute Cursor.executemany Cursor.executescript"
    ),
    **_all_are(_FILE, "writer.writerow writer.writerows ndarray.tofile mmap.write"),
    **_all_are(_WAIT, "SimpleQueue.get poll.poll epoll.poll"),
}
"""The same for methods, by `Class.method`. Closing a socket counts as using it."""
_METHOD_NAMES = {name.partition(".")[2] for name in _METHODS}
_FILE_METHODS = {"write", "writelines", "truncate", "close"}
_INPUT_METHODS = {"read", "readline", "readlines"}
_WATCHED_NAMES = frozenset(
    {name.partition(".")[2] for name in _FUNCTIONS}
    | {*_METHOD_NAMES, *_FILE_METHODS, *_INPUT_METHODS, "acquire", "print"}
)


def effect_of_event(event: str, args: tuple[Any, ...]) -> str | None:
    """The side effect that an audit event announces, if any."""
    if event == "open" and args[2] & _WRITING_FLAGS:
        return _FILE
    return _EVENTS.get(event) or _EVENTS.get(event.partition(".")[0])


def may_raise_audit_event(value: object) -> bool:
    """Whether calling a value, or a member of it, could raise one of `_EVENTS`."""
    if isinstance(value, functools.partial):
        return any(map(may_raise_audit_event, (value.func, *value.args)))
    if not isinstance(value, types.ModuleType | types.BuiltinFunctionType | type):
        return False
    owner = getattr(value, "__self__", value)
    if isinstance(owner, types.ModuleType):
        module = owner.__name__
    else:
        module = (value if owner is value else type(owner)).__module__
    return module in _SYSTEM_MODULES or value.__name__ in ("input", "breakpoint")


def effect_of_call(callee: Any, frame: types.FrameType) -> str | None:
    """The side effect of a C function that `frame` is about to call, if it has one."""
    if getattr(callee, "__name__", None) not in _WATCHED_NAMES:
        return None
    name = callee.__name__
    owner: Any = getattr(callee, "__self__", None)
    if name == "print":  # A profiler cannot see its arguments, so look for `file=` in the caller.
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
        return _WAIT if type(owner).__name__ == "lock" and owner.locked() else None
    return _METHODS.get(getattr(callee, "__qualname__", "")) or _METHODS.get(
        f"{type(owner).__name__}.{name}"
    )
