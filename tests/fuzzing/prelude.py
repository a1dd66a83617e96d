"""The globals of every random function."""

import bisect
import cmath
import contextlib
import copy
import dataclasses
import enum
import functools
import heapq
import itertools
import math
import operator
import queue
import random
import re
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from math import inf, nan
from typing import NamedTuple

import attrs
import numpy as np

MODULES = (bisect, contextlib, copy, functools, heapq, itertools, math, np, operator, random)
NAMES = (cmath, queue, Counter, OrderedDict, defaultdict, deque, date, timedelta, inf, nan)

TABLE = {0: 5, 1: -3, 2: 8, 7: 1}
PRIMES = [2, 3, 5, 7, 11]
VOWELS = frozenset("aeiou")
WORD, THIRD, CENT = re.compile(r"([a-z])(\w+)?"), Fraction(1, 3), Decimal("0.01")


class Colour(enum.Enum):
    RED = 1
    GREEN = 2
    BLUE = 5


class Level(enum.IntEnum):
    LOW = 0
    HIGH = 3


class Mode(enum.StrEnum):
    A = "a"
    AB = "ab"


class Tile(enum.Flag):
    FLOOR = 0
    WALL = 1
    GOLD = 2
    TRAP = 4
    BAIT = 6


class Access(enum.IntFlag):
    READ = 1
    WRITE = 4


class Point(NamedTuple):
    x: int
    y: int = 2

    def norm(self):
        return abs(self.x) + abs(self.y)


@dataclasses.dataclass(order=True)
class Job:
    size: int
    weight: float = 1.0
    steps: list = dataclasses.field(default_factory=list, compare=False)

    def grow(self, by=1):
        self.size += by
        self.steps.append(by)
        return self.size


@dataclasses.dataclass(frozen=True)
class Key:
    a: int
    b: str = ""


@attrs.define
class Box:
    value: object
    inner: "Box | None" = None

    def depth(self):
        return 1 if self.inner is None else 1 + self.inner.depth()


@attrs.frozen(order=True)
class Vector:
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def __bool__(self):
        return bool(self.x or self.y)


class Shape:
    sides = 0

    def __init__(self, size):
        self.size = size
        self.__secret = size + 1

    @property
    def double(self):
        return 2 * self.size

    @double.setter
    def double(self, value):
        self.size = value // 2

    @functools.cached_property
    def first_size(self):
        return self.size

    @classmethod
    def unit(cls):
        return cls(1)

    @staticmethod
    def clip(x):
        return max(-9, min(x, 9))

    def area(self):
        return self.__secret


class Square(Shape):
    sides = 4

    def area(self):
        return self.size * self.size + super().area()


class Bag(Shape):
    def __init__(self, size):
        super().__init__(size)
        self.items = [size, 1]

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        yield from self.items

    def __getitem__(self, index):
        return self.items[index]

    def __call__(self, x):
        self.items.append(x)
        return x - self.size


class Countdown:
    def __init__(self, left):
        self.left = left

    def __iter__(self):
        return self

    def __next__(self):
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return self.left


class Logged:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        self.log.append(-1)
        return len(self.log)

    def __exit__(self, *error):
        self.log.append(-2)


@contextlib.contextmanager
def bracketed(log, ignored=()):
    log.append(-3)
    try:
        yield len(log)
    except ignored:
        log.append(-4)
    finally:
        log.append(-5)


class Hand(list):
    owner = 0

    @property
    def total(self):
        return sum(self) + self.owner


class Tally(dict):
    def __init__(self, items=(), start=0):
        super().__init__(items)
        self.start = start

    def __missing__(self, key):
        return self.start


class Group(set):
    pass


class Route(tuple):
    pass


class RejectedError(ValueError):
    pass


def noted(log, value):
    """Shows the order of evaluation."""
    log.append(value)
    return value


def checked(x):
    if x % 3 == 0:
        raise RejectedError(f"{x} is a multiple of three")
    return x


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return n <= 0 or is_odd(n - 1)


def is_odd(n):
    return n > 0 and is_even(n - 1)


def flatten(items):
    for item in items:
        if isinstance(item, list | tuple):
            yield from flatten(item)
        else:
            yield item


def ends(items):
    yield -1
    yield from items
    yield 99


def evens(items):
    for item in items:
        if item % 2 == 0:
            yield item


def weighted(a, b=2, /, c=3, *rest, scale=1):
    return (a + 2 * b + 3 * c + sum(rest)) * scale


def forwarded(*args, **keywords):
    return weighted(*args, **keywords)


def configured(base, **options):
    options.setdefault("step", 1)
    return base * options.get("scale", 1) + options["step"] + len(options)


def adder(amount):
    return lambda x: x + amount


def counter(total):
    def add(x):
        nonlocal total
        total += x
        return total

    return add


def composed(f, g):
    return lambda x: f(g(x))


def first(iterator):
    return next(iterator)
