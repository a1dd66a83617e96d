"""The code that the writer makes: that it is right, and that it reads as a person's would."""

import ast
import copy
import importlib
import inspect
import math
import os
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stgp
from stgp import Lazy, constant, ephemeral, library, primitive
from stgp import operators as op
from stgp.interpreters.exports.layout import lines_of
from stgp.testing import arguments, primitive_sets, programs
from tests.samples import set_of
from tests.test_export import assert_mypy_accepts
from tests.test_interpreters import ending_of, outcome

EXAMPLES = int(os.environ.get("STGP_EXAMPLES", "40"))
EVERY_GROUP = [
    getattr(library, name)
    for name in library.__all__
    if name.isupper() and not name.startswith(("ARRAY", "CROSS", "TIME", "VECTORS"))
]
HOSTILE = "\"'\\{x}#\n\u202e"
TEXTS = "", " ", ", ", ".", "a", "ay", "aeiou", "Fizz", "Buzz", "FizzBuzz", "{", "\n", HOSTILE
STOCK = set_of(
    [
        *dict.fromkeys(member for group in EVERY_GROUP for member in group),
        *map(constant, (*TEXTS, True, False, 0, 1, -1, 2, 0.0, 1.0, -1.0)),
        *(ephemeral(int, low=-20, high=20), ephemeral(float, low=-9, high=9)),
    ],
    {"numbers": list[int], "text": str, "n": int, "x": float},
    object,
    types=[int, str, bool, float, list[int], list[str], list[float], tuple[int, int]],
    step_limit=400,
    prune=True,
)
INPUTS = [
    ([3, 1, 4, 1, 5], "Ada King, of Lovelace", 3, 1.5),
    ([], "", 0, 0.0),
    ([-2, 2**62], "a {b} 12", -1, -2.25),
    ([7], "7", 1, math.nan),
]


def function_of(source):
    exec(source, scope := {})
    return scope["f"]


def body_of(text, primitives=STOCK, limits=False):
    source = primitives.to_python(text, limits=limits)
    return textwrap.dedent(source[source.index("def f(") :].split(":\n", 1)[1]).strip()


def is_same_result(found, wanted):
    """An integer may stand for an equal float, as in the sum of no floats."""
    if isinstance(wanted, list | tuple):
        is_alike = type(found) is type(wanted) and len(found) == len(wanted)
        return is_alike and all(map(is_same_result, found, wanted))
    return found == wanted or (found != found and wanted != wanted)


def assert_plain_agrees(primitives, expr, inputs):
    source = primitives.to_python(expr, name="f", limits=False)
    reference = primitives.compile(expr, interpreter="reference")
    for args in inputs:
        theirs, ours = copy.deepcopy(args), copy.deepcopy(args)
        try:
            wanted = reference(*theirs)
        except (ArithmeticError, LookupError, ValueError, TypeError, stgp.StepLimitError):
            continue
        assert is_same_result(function_of(source)(*ours), wanted), source
        assert repr(ours) == repr(theirs), source
    return source


@pytest.fixture(scope="module")
def stock_programs():
    rng, space = np.random.default_rng(0), op.Space.of(STOCK, max_size=30)
    generators = op.Full(2), op.Full(3), op.Grow(5, leaves=0.25), op.GrowAndPrune(20, 5)
    exprs = [generate(space, rng) for generate in generators for _ in range(EXAMPLES)]
    # Crossing a program with itself repeats its subtrees.
    return exprs + [op.SubtreeCrossover()(each, each, space, rng)[0] for each in exprs[::3]]


def test_plain_code_agrees_with_the_reference_and_passes_mypy_and_ruff(stock_programs, tmp_path):
    sources = [assert_plain_agrees(STOCK, expr, INPUTS) for expr in stock_programs]
    assert_mypy_accepts(tmp_path, sources)
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=E4,E7,E9,F,I", "."]
    linted = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert linted.returncode == 0, linted.stdout[:3000] + linted.stderr


def test_exact_code_ends_as_the_reference_does(stock_programs):
    for expr in stock_programs:
        function = function_of(source := STOCK.to_python(expr))
        for args in INPUTS:
            try:
                wanted = outcome(STOCK, expr, args)
            except TypeError:  # `code_of` declares it.
                continue
            assert ending_of(function, args)[:2] == wanted[:2], source


@given(primitive_sets(), st.data())
def test_plain_code_of_any_set_agrees_with_the_reference(primitives, data):
    expr = data.draw(programs(primitives))
    # One catches an overflow, and the other gives an integer that must be made a float.
    if not any(node.name in ("attempt", "half") for node in expr.nodes):
        assert_plain_agrees(primitives, expr, [data.draw(arguments(primitives))])


READABLE = {
    "concat(concat(concat(last(words(text)), ', '), to_text(n)), '.')": """
        return f"{text.split()[-1]}, {n}."
    """,
    "if_(is_multiple(n, 15), 'FizzBuzz', if_(is_multiple(n, 3), 'Fizz', to_text(n)))": """
        if n % 15 == 0:
            return "FizzBuzz"
        return "Fizz" if n % 3 == 0 else str(n)
    """,
    "total(map(lambda a: square(add(a, 1)), filter(lambda a: not_(less(a, 0)), numbers)))": """
        return sum((number + 1) ** 2 for number in numbers if number >= 0)
    """,
    "let(total(numbers), lambda a: map(lambda b: sub(a, b), numbers))": """
        total = sum(numbers)
        return [total - number for number in numbers]
    """,
    "fold(lambda a, b: if_(less(0, b), mul(a, b), a), 1, numbers)": """
        product = 1
        for number in numbers:
            if number > 0:
                product *= number
        return product
    """,
    "unpack(fold_pair(lambda a, b, c: add(a, c), lambda a, b, c: increment(b), 0, 0, numbers), "
    "lambda a, b: plain_div(to_float(a), to_float(b)))": """
        total = 0
        count = 0
        for number in numbers:
            total, count = total + number, count + 1
        return total / count
    """,
    "fold(lambda a, b: if_(contains(a, b), a, append(a, b)), empty(), numbers)": """
        result: list[int] = []
        for number in numbers:
            if number not in result:
                result.append(number)
        return result
    """,
    "fold(lambda a, b: concat(a, concat(b, '.')), '', words(text))": """
        result = ""
        for word in text.split():
            result += f"{word}."
        return result
    """,
    "find_index(lambda a: less(a, 0), running_totals(numbers))": """
        for index, total in enumerate(itertools.accumulate(numbers)):
            if total < 0:
                return index
        return -1
    """,
    "contains(below(n), length(text))": "return len(text) in range(n)",
    "joined(digit_runs(text))": 'return "".join(digit_runs(text))',
    "scan(lambda a, b: max(a, b), numbers)": "return list(itertools.accumulate(numbers, max))",
    "iterate_until(lambda a: less(a, 10), lambda a: quotient(a, 10), n)": """
        current = n
        while current >= 10:
            current //= 10
        return current
    """,
    "concat(head(words(strip(text))), last(words(strip(text))))": """
        words = text.strip().split()
        return words[0] + words[-1]
    """,
    "concat(concat('a', fixed_point(x, 2)), concat(' ', with_commas(n)))": """
        return f"a{x:.2f} {n:,}"
    """,
    "fixed_point(x, length(numbers))": 'return format(x, f".{len(numbers)}f")',
    "suffix(prefix(text, decrement(increment(n))), 2)": "return text[2:n]",
    "add(div(x, 2.0), div(1.0, x))": "return x / 2.0 + div(1.0, x)",
    "and_(not_(is_empty(text)), and_(less(0, n), equal(n, length(text))))": """
        return len(text) > 0 and n > 0 and n == len(text)
    """,
}


@pytest.mark.parametrize(("text", "wanted"), READABLE.items(), ids=range(len(READABLE)))
def test_the_code_is_what_a_person_would_write(text, wanted):
    assert body_of(text) == textwrap.dedent(wanted).strip()
    assert_plain_agrees(STOCK, text, INPUTS)


@pytest.mark.parametrize(
    "text", ["concat(concat(text, {0}), to_text(n))", "concat('.', remove(text, {0}))"]
)
def test_a_string_stays_text(text):
    assert_plain_agrees(STOCK, text.format(repr(HOSTILE)), [([], f"a{HOSTILE}", 1, 0.0)])


def test_a_long_formula_is_broken_at_its_operators():
    text = "x"
    for count in range(12):
        text = f"add({text}, mul({count % 8}.125, sin(sub(x, {count % 7}.{count}5))))"
    lines = body_of(text).splitlines()
    assert lines[:3] == ["return (", "    x", "    + 0.125 * math.sin(x - 0.05)"]
    assert len(lines) == 15


@pytest.mark.parametrize("limits", [True, False])
def test_a_parameter_may_hide_a_built_in_function(limits):
    members = [library.length, library.total, library.add, library.append]
    primitives = set_of(members, {"len": list[int], "sum": int}, int)
    source = primitives.to_python("add(length(len), total(append(len, sum)))", limits=limits)
    assert function_of(source)([1, 2], 4) == 9


def test_no_idiom_brings_in_a_function_that_a_parameter_hides():
    members = [library.head, library.filter_, library.is_even]
    text = "head(filter(lambda a: is_even(a), {}))"
    for param, start in ("numbers", "return next("), ("next", "return ["):
        primitives = set_of(members, {param: list[int]}, int)
        assert body_of(text.format(param), primitives).startswith(start)
        assert_plain_agrees(primitives, text.format(param), [([1, 4, 6],)])


@pytest.mark.parametrize(
    "text",
    [
        "scan_from(lambda a, b: append(a, b), empty(), xs)",
        "unfold(lambda a: less(2, length(a)), lambda a: append(a, 2), empty())",
        "pair(xs, fold(lambda a, b: append(a, b), xs, xs))",
        "pair(xs, fold(lambda a, b: if_(less(b, 2), xs, append(a, b)), empty(), xs))",
    ],
)
def test_a_list_that_something_else_holds_is_not_extended_in_place(text):
    members = [
        library.scan_from,
        library.unfold,
        library.fold,
        library.append,
        library.empty,
        library.pair,
    ]
    members += [library.less, library.length, library.if_, constant(2)]
    types = [int, bool, list[list[int]], tuple[list[int], list[int]]]
    primitives = set_of(members, {"xs": list[int]}, object, types=types)
    assert ".append(number)" not in assert_plain_agrees(primitives, text, [([1, 2, 3],)])


def test_a_parameter_may_be_an_underscore():
    primitives = set_of([library.fold, library.add], {"_": int, "xs": list[int]}, int)
    assert_plain_agrees(primitives, "fold(lambda a, b: add(a, _), _, xs)", [(5, [1, 1])])


@primitive(probe=False)
def popped(items: list[int]) -> int:
    return items.pop()


@pytest.mark.parametrize(
    "text",
    [
        "chain(xs, wrap(popped(xs)))",
        "append(xs, popped(xs))",
        "append(wrap(length(xs)), popped(xs))",
    ],
)
def test_a_list_is_read_when_the_program_reads_it(text):
    members = [popped, library.chain, library.wrap, library.append, library.length]
    assert_plain_agrees(set_of(members, {"xs": list[int]}, list[int]), text, [([1, 2, 3],)])


@pytest.mark.parametrize("module", ["fractions", "statistics", "stgp.compiler.records"])
def test_laying_out_any_function_keeps_its_meaning(module):
    tree = ast.parse(inspect.getsource(importlib.import_module(module)))
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        (written,) = ast.parse("\n".join(lines_of([function]))).body
        assert ast.dump(written) == ast.dump(function)


class Tally(stgp.State):
    def __init__(self):
        self.marks = []


@primitive
def mark(tally: Tally, n: int) -> int:
    tally.marks.append(n)
    return len(tally.marks)


@primitive
def unless_marked(tally: Tally, then: Lazy[int], otherwise: Lazy[int]) -> int:
    if tally.marks:
        return otherwise()
    return then()


@primitive
def reversed_gap(a: int, b: int) -> int:
    return b - a


def marking(tally: Tally, n: int) -> int: ...


@pytest.mark.parametrize("limits", [True, False])
def test_a_users_primitives_are_inlined_and_their_effects_keep_their_order(limits):
    members = [mark, unless_marked, reversed_gap, constant(7)]
    primitives = stgp.PrimitiveSet(members, signature=marking)
    text = "unless_marked(reversed_gap(mark(n), mark(7)), n)"
    source, tally = primitives.to_python(text, name="f", limits=limits), Tally()
    assert (function_of(source)(tally, 5), tally.marks) == (1, [5, 7])
    assert "def mark(" in source
    assert "def unless_marked(" not in source
    assert "def reversed_gap(" not in source


@pytest.mark.parametrize("limits", [True, False])
@pytest.mark.parametrize(
    "shape",
    [
        "add(n, {})",
        "if_(less(0, n), {}, 0)",
        "sum_of(lambda a: {}, wrap(1))",
        "fold(lambda a, b: {}, 0, wrap(1))",
    ],
)
def test_deep_programs_are_within_pythons_limits(shape, limits):
    text = "n"
    for _ in range(40 if "lambda" in shape else 120):
        text = shape.format(text)
    members = [library.add, library.if_, library.less, library.sum_of, library.fold, library.wrap]
    primitives = set_of(
        [*members, constant(0), constant(1)], {"n": int}, int, types=[int, bool, list[int]]
    )
    found = function_of(primitives.to_python(text, limits=limits))(1)
    assert found == (121 if shape.startswith("add") else 1)


def test_unused_variables_of_different_types_have_different_names():
    members = [*library.SCHEMES, library.char_of, stgp.constant(1)]
    primitives = set_of(members, {"_": list[float]}, list[str], prune=True)
    source = primitives.to_python("map_indexed(lambda a, b: char_of(1), _)", limits=False)
    first, second = re.search(r"for (\w+), (\w+) in enumerate\(_\)", source).groups()
    assert len({first, second, "_"}) == 3
