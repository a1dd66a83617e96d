import json
import math
import pickle
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import stgp
from stgp import constant, library, primitive
from stgp.grammar.codec import encode
from stgp.testing import primitive_sets, programs
from stgp.trees.depths import MAX_DEPTH
from stgp_problems import blocks
from tests.samples import NUMBERS, TANKS, Side, Window, full, pour, repeat, set_of

NOTATIONS = ("calls", "lisp", "brackets", "lists")


@given(primitive_sets(), st.data())
def test_parsing_undoes_printing(primitives, data):
    exprs = data.draw(st.lists(programs(primitives), min_size=4, max_size=4))
    for expr in exprs:
        for notation in NOTATIONS:
            assert primitives.parse(expr.format(notation)) == expr
        assert primitives.parse(json.loads(expr.format("lists"))) == expr
    decoded = primitives.decode(json.loads(json.dumps(encode(exprs))))
    assert [(e.nodes, e.depths) for e in decoded] == [(e.nodes, e.depths) for e in exprs]


def test_the_four_notations():
    expr = NUMBERS.parse("add(x, mul(x, 1.5))")
    assert [expr.format(notation) for notation in NOTATIONS] == [
        "add(x, mul(x, 1.5))",
        "(add x (mul x 1.5))",
        "add[x[], mul[x[], 1.5]]",
        '["add", "x", ["mul", "x", 1.5]]',
    ]
    assert TANKS.parse(" (repeat (pour)\r\n full) ") == TANKS.parse("repeat(pour(), full())")


def test_trees_by_hand():
    expr = repeat(pour(), full())
    assert (str(expr), expr.size, expr.depth, expr.type) == ("repeat(pour, full)", 3, 1, None)
    assert expr.children == (pour(), full())
    assert expr.with_children(expr, full()).depth == 2
    assert pickle.loads(pickle.dumps(expr)) == expr
    assert len({expr, TANKS.parse(str(expr))}) == 1
    with pytest.raises(
        stgp.TypeMismatchError, match=r"2 \(until\) of repeat must be bool, but pour"
    ):
        repeat(pour(), pour())


@pytest.mark.parametrize(
    "value",
    [
        math.inf,
        -math.inf,
        -0.0,
        0.1 + 0.2,
        "a \"b\", 'c' ([<é>]) \\ \n",
        b"\0",
        [1.5],
        {1: (2, "x")},
        Side.LEFT,
    ],
)
def test_awkward_constants_run_and_read_back(value):
    @primitive
    def show(thing: object) -> str:
        return repr(thing)

    expr = show(constant(value))
    primitives = set_of([show, constant(value)], {}, str)
    assert primitives.compile(expr)() == repr(value)
    assert all(primitives.parse(expr.format(notation)) == expr for notation in NOTATIONS)


def test_constants_are_equal_only_with_the_same_type_and_bits():
    assert len({constant(value) for value in (1, 1.0, True, 0.0, -0.0, 1.0)}) == 5


def test_a_type_is_written_only_where_it_is_needed():
    @primitive
    def lag(n: int, window: Window, mode: Literal["a", "b"]) -> int:
        return n

    primitives = set_of([lag, constant(3), constant(3, type=Window)], {}, int)
    assert str(primitives.parse("lag(3, 3<Window>, 'a')")) == "lag(3, 3, 'a')"
    assert str(primitives.parse("lag(3<Window>, 3, 'b')")) == "lag(3<Window>, 3, 'b')"


def test_lambdas_never_capture_a_variable():
    members = [library.sum_of, library.sub]
    primitives = set_of(members, {"a": int, "xs": list[int]}, int)
    expr = primitives.parse("sum_of(lambda p: sum_of(lambda q: sub(p, sub(q, a)), xs), xs)")
    assert str(expr) == "sum_of(lambda b: sum_of(lambda c: sub(b, sub(c, a)), xs), xs)"
    assert primitives.compile("sum_of(lambda a: a, xs)")(100, [1, 2]) == 3
    with pytest.raises(stgp.ParseError, match="has no 'p'"):
        primitives.parse("sub(sum_of(lambda p: p, xs), p)")
    with pytest.raises(stgp.StgpError, match="out of its scope"):
        primitives.compile(expr.subtree(2))


def test_an_ill_typed_program_is_refused_with_its_slot_and_types():
    message = r"2 \(until\) of DU must be bool, but CS is Block \| None, at column 12"
    with pytest.raises(stgp.TypeMismatchError, match=message):
        blocks.build().primitives.parse("DU(MT(CS), CS)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "end of the text"),
        ("add(x, x", "Expected ',' or"),
        ("(add x x", r"Expected '\)'"),
        ("add(x)", "takes 2 arguments"),
        ("ad(x, x)", "Did you mean 'add'"),
        ("add(x, 7.0)", "from -2.0 to 2.0"),
        ("x x", "end of the program"),
        ("__import__('os')", "has no"),
        ("with(x, x)", "typed lambda"),
        ("add(" * 5000 + "x" + ", x)" * 5000, "limit of 128"),
        ("[" * 5000, "limit of 128"),
        ("lambda: " * 5000, "limit of 128"),
    ],
    ids=range(12),
)
def test_malformed_text(text, message):
    with pytest.raises(stgp.ParseError, match=message):
        NUMBERS.parse(text)


def test_the_deepest_tree_runs_prints_draws_and_pickles():
    expr = NUMBERS.parse("add(x, " * MAX_DEPTH + "x" + ")" * MAX_DEPTH)
    for interpreter in "python", "reference":
        assert NUMBERS.compile(expr, interpreter=interpreter)(1.0) == MAX_DEPTH + 1
    assert all(NUMBERS.parse(expr.format(notation)) == expr for notation in NOTATIONS)
    assert pickle.loads(pickle.dumps(expr)) == expr
    assert expr.to_svg().count("<g") == expr.size == expr.to_dot().count("label=")
    exec(NUMBERS.to_python(expr), scope := {})
    assert scope["formula"](1.0) == MAX_DEPTH + 1
    with pytest.raises(stgp.StgpError, match="at most 128"):
        library.add(expr, expr)


def test_saved_programs(tmp_path):
    expr, path = NUMBERS.parse("add(x, 0.5)"), tmp_path / "program.json"
    NUMBERS.save(expr, path)
    assert NUMBERS.load(path) == expr
    path.write_text(path.read_text(), encoding="utf-16")
    assert NUMBERS.load(path) == expr
    with pytest.raises(stgp.StgpError, match="another primitive set"):
        TANKS.load(path)
    path.write_text("{")
    with pytest.raises(stgp.StgpError, match="damaged"):
        NUMBERS.load(path)


def test_two_sets_with_the_same_names_are_independent():
    def build(factor):
        @primitive
        def scale(x: float) -> float:
            return x * factor

        return set_of([scale, constant(factor, name="k")], {"x": float}, float)

    first, second = build(2.0), build(3.0)
    assert (first.compile("scale(k)")(0), second.compile("scale(k)")(0)) == (4, 9)
    with pytest.raises(stgp.StgpError, match="not in this set"):
        first.compile(second.parse("scale(x)"))
