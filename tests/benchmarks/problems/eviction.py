"""Evolve the priority by which a CDN edge cache evicts objects."""

import random
from dataclasses import dataclass

import stgp
from stgp.library import ARITHMETIC, log

CAPACITY_KB = 400


@dataclass
class Entry:
    size: int
    last_used: int
    hits: int = 1


class Cache:
    def __init__(self, priority):
        self.priority = priority
        self.entries: dict[str, Entry] = {}
        self.used = 0

    def request(self, url: str, size: int, now: int) -> bool:
        if entry := self.entries.get(url):
            entry.hits += 1
            entry.last_used = now
            return True
        while self.used + size > CAPACITY_KB:
            victim = min(self.entries, key=lambda u: self._rank(self.entries[u], now))
            self.used -= self.entries.pop(victim).size
        self.entries[url] = Entry(size, now)
        self.used += size
        return False

    def _rank(self, entry: Entry, now: int) -> float:
        return self.priority(float(now - entry.last_used), float(entry.hits), float(entry.size))


def keep_score(age: float, hits: float, size: float) -> float:
    raise NotImplementedError


rng = random.Random(404)
SIZES = {f"/assets/{i}.js": rng.randint(10, 90) for i in range(50)}
TRACE = rng.choices(list(SIZES), weights=[1 / rank for rank in range(1, 51)], k=250)


def hit_ratio(priority) -> float:
    cache = Cache(priority)
    return sum(cache.request(url, SIZES[url], now) for now, url in enumerate(TRACE)) / len(TRACE)


pset = stgp.PrimitiveSet(
    [*ARITHMETIC, log, stgp.ephemeral(float, low=0, high=10)], signature=keep_score
)
problem = stgp.Problem(pset, fitness=hit_ratio, maximize=True)
