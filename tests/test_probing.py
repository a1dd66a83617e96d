"""Probing leaves the world alone, and ends."""

import contextlib
import csv
import gc
import itertools
import logging
import math
import os
import queue
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import types

import numpy as np
import pytest

import stgp
from stgp import constant, library, primitive
from stgp.checks import confinement
from tests.samples import Tank, miss, plan, pour, set_of


@pytest.fixture
def world(tmp_path):
    """Scratch files, a database and a loopback socket, which must all be unchanged afterwards."""
    (kept := tmp_path / "kept.txt").write_text("keep")
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((tmp_path / "log.txt").open("w"))
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        client = stack.enter_context(socket.create_connection(server.getsockname()))
        peer = stack.enter_context(server.accept()[0])
        database = stack.enter_context(contextlib.closing(sqlite3.connect(tmp_path / "db")))
        database.execute("create table t (n)")
        (logger := logging.Logger("probed")).addHandler(logging.StreamHandler(log))
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        yield types.SimpleNamespace(**locals())
        log.flush()
        database.commit()
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        for end, receive in (peer, lambda: peer.recv(1)), (server, server.accept):
            end.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()


def careless(world):
    try:
        world.kept.unlink()
    except BaseException:
        world.log.write("failed")


ACTS = [
    ("file", lambda w: w.kept.write_text("lost")),
    ("file", lambda w: w.kept.rename(w.tmp_path / "moved")),
    ("file", lambda w: shutil.rmtree(w.tmp_path)),
    ("file", lambda w: np.save(w.tmp_path / "array", [1])),
    ("file", lambda w: w.log.write("a")),
    ("file", lambda w: os.write(w.log.fileno(), b"a")),
    ("file", lambda w: print("a", file=w.log)),
    ("file", lambda w: csv.writer(w.log).writerow("a")),
    ("file", lambda w: w.logger.error("a")),
    ("file", careless),
    ("socket", lambda w: socket.create_connection(w.server.getsockname())),
    ("socket", lambda w: w.client.sendall(b"a")),
    ("database", lambda w: w.database.execute("insert into t values (1)")),
    ("process", lambda w: subprocess.run([sys.executable, "-c", f"open({str(w.kept)!r}, 'w')"])),
    ("process", lambda w: sys.exit()),
    ("thread", lambda w: threading.Thread(target=w.kept.unlink).start()),
    ("wait", lambda w: time.sleep(1000)),
    ("wait", lambda w: threading.Event().wait()),
    ("wait", lambda w: queue.Queue().get()),
    ("wait", lambda w: queue.SimpleQueue().get()),
    ("wait", lambda w: input()),
]


@pytest.mark.parametrize(("word", "act"), ACTS)
def test_a_primitive_is_stopped_before_it_acts(word, act, world):
    @primitive
    def acting(a: bool) -> bool:
        act(world)
        return a

    primitives = set_of([acting, library.not_], {"a": bool}, bool)
    problem = stgp.Problem.from_examples(primitives, [(True, False), (False, True)])
    for report in primitives.report, problem.report:
        assert list(report.unprobed) == ["acting"]
        assert word in report.unprobed["acting"]
        assert str(report).startswith("closure: 1 of 2 primitives probed")


@pytest.mark.parametrize(
    "act", ["open(PATH, 'w')", "FileIO(PATH, 'w')", "REMOVE()", "list(map(os.remove, [PATH]))"]
)
def test_and_so_is_the_first_one_in_a_process(act, world):
    code = f"""if True:
        import functools, os, stgp
        from io import FileIO
        PATH = {str(world.kept)!r}
        REMOVE = functools.partial(os.remove, PATH)
        def act(n: int) -> int: return bool({act})
        assert stgp.PrimitiveSet([stgp.primitive(act)], signature=act).report.unprobed
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_so_is_an_episode(world):
    def run(program, tank):
        world.kept.unlink()
        program(tank)

    primitives = stgp.PrimitiveSet([pour], signature=plan)
    problem = stgp.Problem.from_states(primitives, [Tank(0, 3)], error=miss, run=run)
    assert "`run` was stopped" in problem.report.unprobed["pour"]


def test_reading_printing_and_importing_are_allowed(tmp_path, monkeypatch, capsys):
    (tmp_path / "late_import.py").write_text("SCALE = 2")
    monkeypatch.syspath_prepend(tmp_path)
    lock = threading.Lock()

    @primitive
    def scaled(n: int) -> int:
        import late_import

        with lock:
            print(n)
        return late_import.SCALE * len((tmp_path / "late_import.py").read_text())

    assert set_of([scaled], {"n": int}, int).report.unprobed == {}
    (tmp_path / "afterwards").write_text("allowed")
    assert (sys.getprofile(), sys.gettrace()) == (None, None)


@pytest.mark.parametrize(
    "work",
    [
        lambda n: len(set(itertools.permutations(range(n)))),
        lambda n: sum(range(abs(n) ** 6)),
        lambda n: len([0] * (n * n * n)),
        lambda n: 9**9 ** abs(n) % 7,
        lambda n: math.factorial(math.factorial(abs(n))) % 7,
    ],
)
def test_work_that_explodes_inside_one_line_is_not_begun(work):
    @primitive
    def costly(n: int) -> int:
        return work(n)

    set_of([costly, library.mul, constant(5)], {"n": int}, int)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_a_long_call_of_c_code_is_interrupted(monkeypatch):
    monkeypatch.setattr(confinement, "SECONDS", 0.1)

    @primitive
    def matches(n: int) -> int:
        return bool(re.match("(a+)+b", "a" * 80))

    assert "too long" in set_of([matches], {"n": int}, int).report.unprobed["matches"]


def test_no_garbage_collection_runs_during_a_probe():
    collecting = []

    @stgp.primitive
    def same(n: int) -> int:
        collecting.append(gc.isenabled())
        return n

    set_of([same], {"n": int}, int)
    assert collecting
    assert not any(collecting)
    assert gc.isenabled()
