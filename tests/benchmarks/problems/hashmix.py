"""Evolve a 32-bit integer mixer that spreads structured keys evenly and avalanches well."""

import random
from typing import NewType

import stgp

U32 = NewType("U32", int)
Shift = NewType("Shift", int)
MASK = 0xFFFF_FFFF
BUCKETS = 64

KEYS = [U32(0x0A00_0000 + (i << 8)) for i in range(256)]  # /24 subnets
_rng = random.Random(0xC0FFEE)
PROBES = [U32(_rng.getrandbits(32)) for _ in range(8)]


@stgp.primitive
def xorshift(x: U32, s: Shift) -> U32:
    return U32(x ^ (x >> s))


@stgp.primitive
def rotl(x: U32, s: Shift) -> U32:
    return U32((x << s | x >> (32 - s)) & MASK)


@stgp.primitive
def mul_odd(a: U32, b: U32) -> U32:
    return U32(a * (b | 1) & MASK)


@stgp.primitive
def add32(a: U32, b: U32) -> U32:
    return U32((a + b) & MASK)


def mix(key: U32) -> U32: ...


def quality(h: stgp.Program[[U32], U32]) -> float:
    load = [0] * BUCKETS
    for key in KEYS:
        load[h(key) % BUCKETS] += 1
    expected = len(KEYS) / BUCKETS
    chi2 = sum((n - expected) ** 2 / expected for n in load)

    bias = 0
    for x in PROBES:
        base = h(x)
        for bit in range(32):
            bias += abs((base ^ h(U32(x ^ 1 << bit))).bit_count() - 16)
    return chi2 / BUCKETS + bias / (32 * len(PROBES))


leaves = [stgp.ephemeral(U32, low=1, high=MASK), stgp.ephemeral(Shift, low=1, high=31)]
pset = stgp.PrimitiveSet([xorshift, rotl, mul_odd, add32, *leaves], signature=mix)
problem = stgp.Problem(pset, fitness=quality)
