"""Functions that must compile and give Python's answer, by topic, each with its arguments."""

import bisect
import contextlib
import copy
import dataclasses
import functools
import heapq
import itertools
import math
import operator
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from types import SimpleNamespace

import attrs
import numpy as np

from stgp.compiler.function import NativeFunction
from tests.fuzzing.prelude import (
    Bag,
    Box,
    Colour,
    Countdown,
    Job,
    Key,
    Logged,
    Mode,
    Point,
    Square,
    checked,
    evens,
    first,
    noted,
    weighted,
)

CASES = {}
"""The calls of each function. Each is a tuple of arguments."""


def case(*calls):
    def register(function):
        CASES[function] = [call if type(call) is tuple else (call,) for call in calls] or [()]
        return function

    return register


def native_calls(function, calls):
    """Yield a native function with each call: compiled for the first alone, and then for all."""
    first_call, *others = calls
    native = NativeFunction(function, *first_call)
    yield native, first_call
    native.widen(others)
    for args in others:
        yield native, args


# Scalars.


@case((7, 2), (-7, 2), (7.5, -2), (True, 3), (1, 0), (np.float64(3), np.int32(2)))
def arithmetic(a, b):
    return a + b, a - b, a * b, a / b, a // b, a % b, a**b, divmod(a, b), a < b, -a, abs(a)


@case((1, 1.0), (0.0, -0.0), (math.nan, 1), (1, math.nan), (True, 1))
def extremes_keep_the_first(a, b):
    return min(a, b), max(a, b), min(b, a, 5), max([a, b]), max(a, b, key=abs), min(*[a, b])


@case(2.675, 0.5, -1.5, 1e15)
def rounding(x):
    return round(x), round(x, 2), int(x), math.floor(x), math.ceil(x), f"{x:.1f}", hash(x)


@case(Colour.RED, Colour.BLUE)
def enums(colour):
    return colour.name, colour.value, colour is Colour.RED, {Colour.RED: 1}.get(colour), [*Colour]


@case(Mode.A, Mode.AB)
def enums_of_strings(mode):
    return mode[-1], len(mode), mode.upper(), mode + "c", list(mode), str.title(mode), ord(Mode.A)


@case((np.float64(1), "1"))
def numpy_scalars_beside_strings(number, text):
    return number == text, text != number, text * np.int64(2)


@case((3, 0.5), (-(2**63), 1e30))
def constants_beyond_64_bits(n, x):
    return n < 10**30, n == -(2**64), n / 2**64, x * 10**30, x < 2**64


# Containers.


@case([3, 1, 2], [5, 5, 4, 9, 0])
def lists(items):
    alias, other = items, items[:]
    alias += [7]
    items[1:3] = [8]
    del other[::2]
    head, *rest = items
    return alias, other, head, rest, items[::-1], sorted(items, key=lambda x: x % 2)


@case(3, 4)
def slices_of_ranges(step):
    return range(10)[::step], range(10)[8:2:-step], range(2, 20, 3)[1:-1], range(5)[9:]


@case({"a": 1, "b": 2})
def dicts(counts):
    counts["c"] = counts.pop("a") + 1
    groups, recent = defaultdict(list), OrderedDict(counts)
    for key, count in counts.items():
        groups[count].append(key)
    recent.move_to_end("b")
    return counts | {"d": 0}, groups, recent, list(reversed(counts))


@case(("abca", "bbd"))
def counters(first, second):
    a, b = Counter(first), Counter(second)
    return a + b, a - b, a | b, a & b, a == b, a != a.copy(), a.most_common(2), a["z"]


@case(({1: 2, 9: 3, 17: 4}, {9: 0, 5: 1}))
def views_as_sets(a, b):
    both, either = a.keys() & b.keys(), a.keys() | b.keys()
    return sorted(both), sorted(either), sorted(a.keys() - b.keys()), a.keys() == b.keys()


@case({0, 8, 16, 24, 32, 64, 3})
def order_of_sets(items):
    other = {40, 8, 1}
    other.symmetric_difference_update([8, 16, 72])
    looped = [x for x in {64, 32, 16, 8, 0, 24}]  # noqa: C416
    return list({*items, 40}), list(items - other), list(other), looped, list({2**5, 8, 0, 16, 24})


@case([5, 1, 4, 1])
def deques_and_heaps(items):
    window, heap, ordered = deque(items, 3), [], []
    window.rotate(1)
    window.appendleft(9)
    for at, item in enumerate(items):
        heapq.heappush(heap, (item, -at))
        bisect.insort(ordered, item)
    extremes = heapq.nsmallest(0, items), heapq.nlargest(3, [*items, 1.0], key=operator.neg)
    return window, heapq.heappop(heap), heap, ordered, extremes


@case(200_000)
def containers_that_turn_over(count):
    stack, window, total = {}, deque(maxlen=50), 0
    for x in range(count):
        stack[x * 64] = x
        if x % 3 == 0:
            total += stack.popitem()[1]
        for _ in range(100):
            window.appendleft(x)
    del stack[next(reversed(stack))]
    while stack:
        total += stack.popitem()[0] in stack
    return total, window


@case(3000)
def order_of_a_large_set(count):
    items, taken = set(), []
    for x in range(count):
        key = x * 7919 % 1013 * 8
        items.add(key) if x % 3 else items.discard(key - 16)
        if x % 97 == 96:
            items -= set(range(x, x + 400, 8))
            taken.append(items.pop())
    return taken, list(items)


@case([2, 1, 1, 0, 2, 1])
def sorting_objects_that_tie(sizes):
    return sorted(Job(size, steps=[at]) for at, size in enumerate(sizes))


@case(("b", [3, 1]), ("", []))
def optional_arguments_of_built_ins(text, items):
    part, heap = text, items
    if len(text) > 5:
        part = heap = None
    heapq.heappush(heap, 2)
    heapq.heapify(heap)
    return "abc".find(part), "abc".startswith(part), "a-b".strip(part), heapq.heappop(heap)


@case("Hello, wide World", "é ß")
def strings(text):
    words = text.lower().replace(",", "", 1).split()
    return (
        "-".join(reversed(words)),
        text.find("l", 1, 3),
        text.title(),
        text[1::2],
        f"{text!r:>20}{len(text):03d}",
    )


# Classes.


@case(Job(1), Job(2, 0.5, [4]))
def dataclass_aliasing(job):
    jobs = [job, Job(2, 0.5), job]
    copies = copy.deepcopy(jobs)
    copies[0].grow()
    jobs.remove(Job(2, 0.5))
    return jobs, copies, dataclasses.replace(job, size=9), {Key(1): 2}[Key(1)]


@case(np.float64(1), 1)
def equality_of_attrs_classes(value):
    return Box(value) == Box(1), Box(value) != Box(1), Pair(1, value) == Pair(1, 1)


@attrs.frozen
class Pair:
    left: int
    right: object


@case(2)
def inheritance(size):
    shapes = [Square(size), Bag(size)]
    shapes[0].double = 10
    return [(shape.area(), shape.sides, shape.unit().size) for shape in shapes]


@case(True, False)
def methods_of_mixed_classes(is_list):
    items = [1, 2] if is_list else {3: 4} if is_list is None else {5, 6}
    clear = items.clear
    copied = items.copy()
    clear()
    return copied.pop(), copied, items


Cell = namedtuple("Cell", "row column")


@case(Point(1))
def named_tuples(point):
    cell = Cell(*point)._replace(row=5)
    return cell, point < cell, point.norm(), SimpleNamespace(a=cell).a.column, len(Cell._fields)


class Node:
    __slots__ = ("left", "right", "value")

    def __init__(self, value):
        self.value, self.left, self.right = value, None, None

    def insert(self, value):
        side = self.left if value < self.value else self.right
        if side is not None:
            side.insert(value)
        elif value < self.value:
            self.left = Node(value)
        else:
            self.right = Node(value)

    def __iter__(self):
        if self.left:
            yield from self.left
        yield self.value
        if self.right:
            yield from self.right


@case([4, 2, 9, 3, 7])
def search_tree(items):
    root = Node(5)
    for item in items:
        root.insert(item)
    return list(root)


@case(["to", "tea", "ten"])
def trie(words):
    root = {}
    for word in words:
        node = root
        for letter in word:
            node = node.setdefault(letter, {})
    return root


@case(2)
def containers_that_hold_themselves(n):
    mapping, queue, items = {}, deque(), []
    mapping[n] = mapping
    queue.append(queue)
    items.append(items)
    return mapping, queue, items


@case(3000)
def long_linked_list(length):
    box = None
    for value in range(length):
        box = Box(value, box)
    count = 0
    while box is not None:
        box, count = box.inner, count + box.value
    return count


# Functions and generators.


@case([1, 2])
def arguments(items):
    log = []
    result = weighted(noted(log, 1), *items, noted(log, 2), scale=noted(log, 3))
    return result, log, functools.partial(weighted, 1, c=5)()


@case(3)
def closures_see_later_values(n):
    late = [lambda: i for i in range(n)]  # noqa: B023
    early = [lambda i=i: i for i in range(n)]
    return [f() for f in late], [f() for f in early]


@case(3)
def cells_in_loops(total):
    for x in range(2):

        def terms():
            yield x  # noqa: B023
            yield total  # noqa: B023

        total = sum(terms())
    return total


@case(10)
def memoised_recursion(n):
    memo = {}

    def ways(left):
        if left not in memo:
            memo[left] = 1 if left < 2 else ways(left - 1) + ways(left - 2)
        return memo[left]

    return ways(n)


@case(1)
def caches_tell_an_integer_from_an_equal_float(n):
    halve = functools.cache(lambda x: x // 2)
    return halve(n), halve(float(n)), halve(n), halve(True)


@case([1, 2, 3, 4, 6])
def kept_generators(items):
    generator = evens(items)
    head = next(generator)
    items.append(8)
    return head, list(generator), next(generator, None), [*zip(Countdown(3), "ab", strict=False)]


@case(0, 3)
def generators_wrapped_in_a_loop(count):
    items = iter([1, 2])
    for _ in range(count):
        items = map(abs, itertools.chain(items, (x + 1 for x in [-3])))
    return list(items)


@case(0, 5)
def values_that_grow_in_a_loop(count):
    flat, nested, function = (), None, abs
    for x in range(count):
        flat, nested = (*flat, x), (x, nested)
        function = functools.partial(lambda inner, y: inner(y) + 1, function)
    return flat, nested, function(-1)


def _paths(path, left):
    if not left:
        return [path]
    return _paths((*path, left), left - 1) + _paths(path, left - 1)


def _nest(value, depth):
    return _nest([(value, "x")], depth - 1) if depth else value


@case(1)
def tuples_that_double(x):
    t = x, x
    t = (t := (t := (t := (t := (t := (t, t), t), t), t), t), t), t
    t = (t := (t := (t := (t := (t := (t, t), t), t), t), t), t), t
    t = (t := (t := (t := (t := (t := (t, t), t), t), t), t), t), t
    return len(first(iter([t])))


@case(3)
def values_that_grow_in_recursion(depth):
    return _paths((), depth), _nest(1, depth)


@case([3, 1, 1, 2, 2])
def iteration_tools(items):
    return (
        list(itertools.accumulate(items, operator.mul)),
        list(itertools.combinations(items[:4], 3)),
        list(itertools.product(items[:2], "ab")),
        list(zip(*[items, items[1:]], strict=False)),
        [(key, len(list(group))) for key, group in itertools.groupby(items)],
    )


@case(((1,), [2], "ab"), ([], {3}, (4, 5)))
def nested_loops_over_mixed_classes(*sources):
    rows = []
    for a in sources[len(rows) % 3]:
        for b in sources[(len(rows) + 1) % 3]:
            for c in sources[(len(rows) + 2) % 3]:
                for d in sources[len(rows) % 3]:
                    rows.append((a, b, c, d))
    return rows


# Control flow.


@case(2, 9)
def loops_with_else(limit):
    for x in range(5):
        if x > limit:
            break
    else:
        x = None
    while limit > 0:
        limit -= 4
    return x, limit


@case(0, 1, 3)
def exceptions(x):
    log = []
    for _ in range(2):
        try:
            with Logged(log):
                log.append(x)
            log.append(6 // x + checked(x))
        except ZeroDivisionError:
            continue
        except ValueError:
            break
        else:
            log.append("fine")
        finally:
            log.append("last")
    with contextlib.suppress(IndexError):
        log[99] = 0
    return log


@case(0, 1, 2)
def raising_again(x):
    try:
        return [1][x]
    except IndexError as error:
        if x == 1:
            raise error
        raise KeyError(x) from error


@case()
def bare_raise_in_finally():
    try:
        raise KeyError
    except KeyError:
        try:
            raise ValueError
        finally:
            raise


@case([])
def stop_iteration_caught_in_a_generator(items):
    def guarded():
        try:
            yield first(iter(items))
        except StopIteration:
            yield -1

    return list(guarded())


@case(None, 3, "a", ([1, 2, 3],), Point(0, 4), {"k": 1, "z": 2}, {"z": 2}, 2.5)
def patterns(value):
    match value:
        case None | "a":
            return 0
        case int(n) if n > 2:
            return n
        case Point(0, y):
            return y
        case [head, *rest]:
            return head, rest
        case {"k": k, **others}:
            return k, others
    return "other"


@case([1, None, 2.5])
def narrowing(items):
    total = 0
    for item in items:
        if item is not None and isinstance(item, int | float):
            total += item
    return total, [item or 0 for item in items]
