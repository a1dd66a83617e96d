"""Native flags, complex numbers, bytes and queues, against Python."""

import cmath
import enum
import itertools
import math
import operator
import queue
import random

import numpy as np
import pytest

from stgp.compiler.function import HandedBackError
from tests.differential import check, compiled
from tests.fuzzing.prelude import Access, Tile

pytest.importorskip("llvmlite")


class Sparse(enum.IntFlag):
    HIGH = 16
    LOW = 2


@pytest.mark.parametrize(("cls", "values"), [(Tile, range(8)), (Sparse, (0, 2, 16, 18))])
def test_flags(cls, values):
    def combined(a, b):
        tests = a in b, a == b, a is b, bool(a & b), len(a), hash(a)
        return a | b, a & ~b, a ^ b, ~a, tests, list(a), a.name, a.value, type(a)(b.value)

    check(combined, itertools.product(map(cls, values), repeat=2))


def test_flags_with_integers():
    check(
        lambda a, n: (a | n, n & a, a + n, a == n, Access(n)), [(Access.READ, 64), (Access(0), 3)]
    )
    for function, argument in (lambda n: Tile(n), 8), (lambda a: a | -1, Access.READ):
        with pytest.raises(HandedBackError, match="not a member"):
            compiled(function, [(argument,)])(argument)


PARTS = 0.0, -0.0, 1.0, -2.5, 0.7, 1e-310, 1e200, -1.7e308, math.inf, math.nan
COMPLEXES = [complex(x, y) for x in PARTS for y in PARTS]


def random_complexes(count):
    rng = random.Random(0)
    return [complex(rng.gauss(0, 2), rng.gauss(0, 2)) for _ in range(count)]


def test_complex_arithmetic():
    def apply(at, a, b):
        return (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow)[at](a, b)

    rng, usual = random.Random(1), random_complexes(50)
    others = [*usual, *COMPLEXES, *[0, 2, -3, 101, 0.5, -0.0, 2.0] * 15]
    pairs = [(rng.choice(usual * 3 + COMPLEXES), rng.choice(others)) for _ in range(150)]
    calls = [(at, *pair[::step]) for at in range(5) for pair in pairs for step in (1, -1)]
    check(apply, calls, share_handed_back=0.1)


def test_cmath():
    def apply(at, z):
        functions = abs, cmath.phase, cmath.polar, cmath.exp, cmath.sqrt, cmath.log, cmath.sin
        return functions[at](z) if at < 7 else cmath.rect(z.real, z.imag)

    calls = itertools.product(range(8), COMPLEXES + random_complexes(60))
    check(apply, calls, share_handed_back=0.1)


def test_complex_numbers_as_keys():
    def visit(z, n):
        seen = {z + step for step in (-1j, 1, 1j, -1)} | {n}
        parts = complex(n, z.imag), complex(n), z.conjugate(), n.real, n.imag, z * np.float64(2)
        return list(seen), {z: 1}.get(n), z == n, z != n, not z, parts, f"{z:.1f}"

    check(visit, [(1 + 0j, 1.0), (2 - 3j, 5.0), (0j, -0.0), (0.5 + 1e9j, 0.5)])


def test_a_complex_nan_may_be_the_same_object():
    z = complex(math.nan, 1)
    for function in lambda a, b: a in [b], lambda a, b: a is b:
        with pytest.raises(HandedBackError):
            compiled(function, [(z, z)])(z, z)


def test_bytes():
    def examine(data, part):
        found = part in data, 97 in data, data.find(part), data.count(part), data.startswith(part)
        made = data[1:3] + part * 2, bytes(reversed(data)), bytes(len(part)), data.upper()
        return found, made, data < part, data == "ab", hash(data + part), data.decode("latin-1")

    check(examine, itertools.product([b"", b"a", b"abab", b"\0\xff\x80a"], repeat=2))


def test_text_and_integers_as_bytes():
    def encoded(text):
        return text.encode(), text.encode("ascii", "ignore").decode(), text.encode().decode()

    def round_trip(number, size, order, signed):
        data = number.to_bytes(size, order, signed=signed)
        return data, int.from_bytes(data, order, signed=True), int.from_bytes(data[:4])

    check(encoded, [("",), ("plain",), ("Zoë 日本",)])
    numbers = 0, 127, 128, 256, -1, -128, -129, 2**63 - 1, -(2**63)
    calls = itertools.product(numbers, (1, 2, 8), ("big", "little"), (False, True))
    check(round_trip, calls)


@pytest.mark.parametrize("cls", [queue.Queue, queue.LifoQueue, queue.PriorityQueue])
def test_queues(cls):
    def drain(items, limit, count):
        waiting = cls(maxsize=limit)
        for item in items:
            waiting.put_nowait(item)
        state = waiting.full(), waiting.qsize(), list(waiting.queue)
        return state, [waiting.get(block=False) for _ in range(count)], waiting.empty()

    check(drain, itertools.product([[3, 1, 2, 1]], (0, 3, 4), (2, 4, 5)))


def test_waiting_for_a_queue_is_handed_back():
    with pytest.raises(HandedBackError, match="waits"):
        compiled(lambda: queue.Queue().get(), [()])()
