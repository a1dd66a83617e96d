"""Native code gives Python's answer, or is refused, or hands the call back."""

import collections
import copy
import gc
import heapq
import inspect
import math
import operator
import os
import re
import signal
import sys
import threading
import time
import typing

import numpy as np
import pytest

from stgp.compiler.buffer_forms import assembly_of
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.function import HandedBackError, NativeFunction
from tests.compiler_cases import CASES, native_calls
from tests.fuzzing.comparing import snapshot
from tests.fuzzing.prelude import Box, Job, first
from tests.fuzzing.running import run

pytest.importorskip("llvmlite")


def outcome(function, args):
    try:
        return snapshot(function(*copy.deepcopy(args)))
    except (HandedBackError, UnsupportedError):
        raise
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_a_function_gives_what_python_gives(function):
    for native, args in native_calls(function, CASES[function]):
        assert outcome(native, args) == outcome(function, args)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Its time limits need Unix timers.")
def test_random_functions_agree_with_python():
    *_, tally = run(seed=0, indexes=range(180), batch=30, optimise_every=6)
    assert not tally.faults, tally.faults[0]
    assert tally.compared_functions > 0.75 * tally.functions


# Handing back.


def overflows(x):
    return x * 2**62


def describes_an_error(x):
    try:
        return 1 // (x - 2)
    except ZeroDivisionError as error:
        return str(error)


def stops_inside_a_generator(x):
    return list(first(iter([1][x:])) for _ in range(2))  # noqa: C400


def stops_inside_map(x):
    return list(map(first, [iter([1][x:])]))


def orders_a_huge_integer_among_floats(x):
    heap = [2.0**53]
    heapq.heappush(heap, 2**53 + x - 1)
    return heap


def reads_an_unbound_variable(x):
    if x < 2:
        y = 1
    return y


def changes_a_dict_under_a_new_iterator(x):
    counts = {0: 0}
    numbered, keys = enumerate(counts), (key for key in counts)
    counts[x] = 1
    return list(keys), list(numbered)


def adds_to_an_array_that_cannot_hold_it(x):
    counts = np.zeros(3, int)
    counts += np.ones(2) if x else 1
    return counts.tolist()


def strips_with_a_number(x):
    return "".strip(x or None)


def sorts_by_a_partial_order(x):
    return sorted([{1, 2}, {1}, {1, 2, 3}, set(), {1 + x}, {1, 2, 3, 4}])


def takes_the_smallest_past_a_nan(x):
    return heapq.nsmallest(1, [1.0, math.nan if x else 2.0, 0.0])


class Ranked:
    def __init__(self, rank):
        self.rank = rank

    def __lt__(self, other):
        return self.rank < other.rank


def takes_the_largest_of_objects_that_tie(x):
    return [item.rank for item in heapq.nlargest(2, map(Ranked, [2, x, 1]))]


def rotates_by_a_float(x):
    collections.deque([1]).rotate(x and 0.5)


def adds_none(x):
    return x + (None if x == 2 else 1)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (overflows, "beyond 64 bits"),
        (describes_an_error, "exception that it has caught"),
        (stops_inside_a_generator, "StopIteration"),
        (stops_inside_map, "StopIteration"),
        (orders_a_huge_integer_among_floats, "too large for a float"),
        (reads_an_unbound_variable, "before that is assigned"),
        (changes_a_dict_under_a_new_iterator, "while looping over it"),
        (adds_to_an_array_that_cannot_hold_it, "in place raises"),
        (strips_with_a_number, "other than a string"),
        (sorts_by_a_partial_order, "not consistent"),
        (takes_the_smallest_past_a_nan, "neither equal nor ordered"),
        (takes_the_largest_of_objects_that_tie, "neither equal nor ordered"),
        (rotates_by_a_float, "as an integer"),
        (adds_none, "applies `add`"),
    ],
)
def test_a_call_that_native_code_cannot_be_sure_of_is_handed_back(function, reason):
    native = NativeFunction(function, 0)
    assert native(0) == function(0)
    with pytest.raises(HandedBackError, match=reason):
        native(2)


def descends(depth):
    return depth and 1 + descends(depth - 1)


@pytest.mark.parametrize("limit", [1000, 10**8])
def test_deep_recursion_is_handed_back(limit):
    native, before = NativeFunction(descends, 1), sys.getrecursionlimit()
    sys.setrecursionlimit(limit)
    try:
        assert native(300) == 300
        with pytest.raises(HandedBackError, match="recurses too deeply"):
            native(10**7)
    finally:
        sys.setrecursionlimit(before)


def links(length):
    box = None
    for value in range(length):
        box = Box(value, box)
    return box


def test_a_result_that_is_too_deep_to_unpack_is_refused():
    native = NativeFunction(links, 1)
    assert native(20) == links(20)
    with pytest.raises(UnsupportedError, match="nested too deeply"):
        native(50_000)


def appends_forever():
    items = []
    while True:
        items.append([0] * 1000)


def repeats_a_string():
    return len("ab" * 10**12)


@pytest.mark.parametrize("function", [appends_forever, repeats_a_string])
def test_endless_allocation_stops_at_the_cap(function):
    with pytest.raises(HandedBackError, match="allocates more than 256 MB"):
        NativeFunction(function)()


def spins(x):
    while x:
        pass


def counts(x):
    for _ in range(x << 62):
        for _ in [1, 2]:
            pass


def branches(x, depth=100):
    return depth and x and branches(x, depth - 1) + branches(x, depth - 1)


@pytest.mark.parametrize("function", [spins, counts, branches])
def test_an_endless_call_lets_keyboard_interrupt_through(function):
    native = NativeFunction(function, 0)
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            native(1)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert native(0) == function(0)


# Refusals.


def has_three_faults(x):
    with open("file"):
        y = x + 1
    z = eval("y") + y
    print(x)
    return z


def test_every_reason_is_given_at_once_with_its_line():
    with pytest.raises(UnsupportedError) as caught:
        NativeFunction(has_three_faults, 1)
    start = inspect.getsourcelines(has_three_faults)[1]
    quotes = {1: "open('file')", 3: "eval('y')", 4: "print(x)"}
    assert len(caught.value.args) == len(quotes)
    for reason, (line, quote) in zip(caught.value.args, quotes.items(), strict=True):
        assert reason.endswith(f"at `{quote}` in `has_three_faults`, line {start + line}")


@pytest.mark.parametrize("is_collecting", [True, False])
def test_a_refusal_leaves_the_interpreters_settings_as_they_were(is_collecting):
    limit = sys.getrecursionlimit()
    (gc.enable if is_collecting else gc.disable)()
    try:
        with pytest.raises(UnsupportedError):
            NativeFunction(has_three_faults, 1)
        assert (gc.isenabled(), sys.getrecursionlimit()) == (is_collecting, limit)
    finally:
        gc.enable()


def test_a_routine_that_allocates_is_refused():
    with pytest.raises(UnsupportedError, match="allocates"):
        assembly_of({"routine": (lambda count: len([count, count]), [int])})


# Code with no native form in a branch.


def never_matches(x):
    match x:
        case 0:
            return 1
        case other:
            typing.assert_never(other)


def falls_through(x):
    if x == 0:
        return 1
    typing.assert_never(x)


def assigns_in_a_branch(x):
    total = 0
    for at in range(3):
        step = len(os.getcwd()) if x else at
        total += step
    return total


def complain(x):
    print("bad", HISTORY)
    return time.time() + x


def calls_a_helper_in_a_branch(x):
    try:
        return 1 // (x - 2)
    except ZeroDivisionError:
        return complain(x)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (never_matches, "reaches `assert_never`"),
        (falls_through, "reaches `assert_never`"),
        (assigns_in_a_branch, "`os.getcwd`, which has no native form, at `os.getcwd"),
        (calls_a_helper_in_a_branch, "prints or logs, at `print"),
    ],
)
def test_a_branch_with_no_native_form_hands_back_only_when_it_is_taken(function, reason):
    native = NativeFunction(function, 0)
    assert native(0) == function(0)
    with pytest.raises(HandedBackError, match=reason):
        native(2)


def calls_a_helper_in_a_branch_and_outside(x):
    return (complain(x) if x else 0) + complain(x)


def prints_and_then_changes_a_global(x):
    if x:
        print(x)
        HISTORY[0] = x


def appends_what_does_not_compile_to_a_global(x):
    if x:
        HISTORY.append(time.time())


def gives_a_library_a_global(x):
    if x:
        operator.setitem([HISTORY][0], 0, x)


def gives_a_library_a_function(x):
    if x:
        re.sub("a", appends_to_a_global, "a")


def runs_a_string(x):
    if x:
        exec("HISTORY.clear()")


@pytest.mark.parametrize(
    "function",
    [
        calls_a_helper_in_a_branch_and_outside,
        prints_and_then_changes_a_global,
        appends_what_does_not_compile_to_a_global,
        gives_a_library_a_global,
        gives_a_library_a_function,
        runs_a_string,
    ],
)
def test_what_always_runs_or_could_change_a_global_is_still_refused(function):
    with pytest.raises(UnsupportedError) as caught:
        NativeFunction(function, 0)
    assert type(caught.value) is UnsupportedError


class Genome(list):
    def __iter__(self):
        return iter(())


def measures(items):
    return len(items)


def extends(items):
    return [0] + [*items]  # noqa: RUF005


def calls_the_base(items):
    return list.copy(items)


@pytest.mark.parametrize("function", [measures, extends, calls_the_base])
def test_a_subclass_that_overrides_a_special_method_is_refused(function):
    with pytest.raises(UnsupportedError, match=r"`Genome`, .* overrides `list\.__iter__`"):
        NativeFunction(function, Genome([1]))


SCALE, HISTORY, SETTINGS, JOB = 2, [1], {"rate": [3]}, Job(1)


def assigns_a_global(x):
    global SCALE
    SCALE = x


def appends_to_a_global(x):
    HISTORY.append(x)


def changes_part_of_a_global(x):
    SETTINGS["rate"][0] = x


def adds_to_a_global_dict(x):
    SETTINGS["new"] = x


def changes_a_global_object(x):
    JOB.grow(x)


def changes_a_class(x):
    Job.weight = x


def changes_a_default(x, seen=set()):  # noqa: B006
    seen.add(x)


@pytest.mark.parametrize(
    "function",
    [
        assigns_a_global,
        appends_to_a_global,
        changes_part_of_a_global,
        adds_to_a_global_dict,
        changes_a_global_object,
        changes_a_class,
        changes_a_default,
    ],
)
def test_changing_a_global_is_refused(function):
    with pytest.raises(UnsupportedError, match=r"changes a global|outlives the call"):
        NativeFunction(function, 1)


def may_change_a_global(x):
    items = HISTORY if x else []
    items.append(x)
    return items


def test_changing_what_may_be_a_global_is_handed_back_when_it_is():
    native = NativeFunction(may_change_a_global, 0)
    assert native(0) == [0]
    with pytest.raises(HandedBackError, match="outlives the call"):
        native(1)
    assert HISTORY == [1]


def helper(x):
    return x


def reads_globals(x):
    return helper(x) * SCALE + SETTINGS["rate"][0] + JOB.size + Job(1).grow()


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setitem(globals(), "SCALE", 3),
        lambda patch: patch.delitem(globals(), "SCALE"),
        lambda patch: patch.setitem(globals(), "helper", abs),
        lambda patch: patch.setitem(SETTINGS, "rate", [4]),
        lambda patch: patch.setattr(JOB, "size", 5),
        lambda patch: patch.setattr(Job, "grow", lambda self: 0),
        lambda patch: patch.setattr(helper, "__code__", overflows.__code__),
    ],
)
def test_a_changed_global_makes_the_code_stale(change, monkeypatch):
    native = NativeFunction(reads_globals, 1)
    assert native(1) == reads_globals(1)
    assert not native.executable.is_stale
    change(monkeypatch)
    assert native.executable.is_stale
