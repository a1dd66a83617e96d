"""`NonEmpty` and `NonZero`; aliases in reports; advice on stock primitives and a user's types."""

import re
import sys
from collections.abc import Sequence
from typing import Annotated, NewType, TypeVar

import numpy as np
import pandas as pd
import pytest
from numpy.typing import NDArray
from typing_extensions import TypeAliasType

import stgp
from stgp import NonEmpty, NonZero, constant, ephemeral, library, primitive

T = TypeVar("T")
Real = TypeVar("Real", bound=float)
Items = TypeVar("Items", bound=Sequence[float])
Divisor = Annotated[float, NonZero]
Loads = Annotated[list[float], NonEmpty]
Series = NDArray[np.float64]
Single = NDArray[np.float32]
Price = NewType("Price", float)
Count = NewType("Count", int)
Rate = NewType("Rate", Divisor)


@primitive
def over(a: float, b: Divisor) -> float:
    return a / b


@primitive
def front(items: Annotated[list[T], NonEmpty]) -> T:
    return items[0]


@primitive
def mean(items: "Annotated[Sequence[float], NonEmpty()]") -> float:
    return sum(items) / len(items)


@primitive
def cancel(a: Real) -> Real:
    return a - a


@primitive
def rest(items: Items) -> Items:
    return items[1:]


def strain(loads: Loads, capacity: Divisor) -> float:
    raise NotImplementedError


def set_of(members, params, result, **options):
    return stgp.PrimitiveSet(members, signature=stgp.signature("f", params, result), **options)


def test_a_promise_ends_the_false_alarm():
    @primitive
    def highest(loads: list[float]) -> float:
        return max(loads)

    with pytest.raises(stgp.ClosureError, match=r"highest\(\[\]\)"):
        set_of([highest], {"loads": list[float]}, float, samples=[[1.0]])
    primitives = set_of([highest, over], {"a": Loads, "b": Divisor}, float, samples=[([1.0], 2)])
    assert not primitives.report.unprobed


@pytest.mark.parametrize("interpreter", ["reference", "auto"])
def test_evolution_never_breaks_a_promise(interpreter):
    members = [
        *(over, front, mean, cancel, rest, library.sub, library.if_less, library.tail),
        *(library.map_, library.empty, library.total, constant(0.0), constant(3, type=Divisor)),
        ephemeral(float, lambda rng: 0.0),
        ephemeral(float, low=-1, high=1, step=1),
        ephemeral(Divisor, low=-3, high=3, step=2),
        ephemeral(Divisor, low=0.5, high=2),
    ]
    primitives = stgp.PrimitiveSet(members, signature=strain)
    problem = stgp.Problem.from_examples(primitives, [(([n, 0.0], 2.0), n**2) for n in range(5)])
    options = {"population": 150, "generations": 6, "max_size": 40, "interpreter": interpreter}
    generations = stgp.generations(problem, seed=1, **options)  # A broken promise would raise.
    exprs = {expr for generation in generations for expr in generation.population.exprs}
    if interpreter == "auto":
        assert all(primitives.parse(str(expr)) == expr for expr in exprs)
    names = {node.name for expr in exprs for node in expr.nodes}
    assert {"over", "front", "mean", "cancel", "rest"} <= names


@pytest.mark.parametrize(
    "text",
    [
        "over(capacity, 0.0)",
        "over(capacity, cancel(capacity))",
        "mean(rest(loads))",
        "front(tail(loads))",
    ],
)
def test_a_value_that_may_break_a_promise_does_not_fit(text):
    members = [over, front, mean, cancel, rest, library.tail, constant(0.0)]
    primitives = stgp.PrimitiveSet(members, signature=strain, prune=True)
    with pytest.raises(stgp.StgpError):
        primitives.parse(text)


def test_what_breaks_a_promise_is_refused():
    primitives = stgp.PrimitiveSet([over, mean], signature=strain)

    @primitive
    def gap(a: Divisor, b: Divisor) -> Divisor:
        return a - b

    for make, message in [
        (lambda: stgp.Problem.from_examples(primitives, [(([], 1), 0)]), "loads of .* be Loads"),
        (lambda: stgp.Problem.from_examples(primitives, [(([1], -0.0), 0)]), "must be Divisor"),
        (lambda: stgp.PrimitiveSet([mean], signature=strain, samples=[[]]), "is not Loads"),
        (lambda: stgp.PrimitiveSet([mean], signature=strain, samples=[([1], 0)]), "is not tuple"),
        (lambda: stgp.PrimitiveSet([], signature=strain, samples={"capacity": [0]}), "not Divisor"),
        (lambda: stgp.PrimitiveSet([gap], signature=strain), "gave 0.0, which is not Divisor"),
        (lambda: constant(0, type=Divisor), "constant 0.0 is not"),
        (lambda: constant(np.ones((2, 0)), type=Annotated[Series, NonEmpty]), "is not"),
        (lambda: constant([0.0], type=list[Divisor]), "is not"),
        (lambda: ephemeral(Divisor, low=-1, high=1), "could draw 0"),
        (lambda: ephemeral(Rate, low=0, high=1, step=0.5), "could draw 0"),
        (lambda: ephemeral(Divisor, lambda rng: 0.0), "is not"),
        (lambda: constant(1, type=Annotated[int, NonEmpty]), "cannot be said of int"),
        (lambda: constant(1, type=Annotated[int | None, NonZero]), "cannot be said of int"),
        (lambda: set_of([over, constant(2.0)], {}, float), r"constant\(value, type=Divisor\)"),
    ]:
        with pytest.raises(stgp.StgpError, match=message):
            make()


def test_a_program_with_promises_is_saved_exported_and_compiled(tmp_path):
    members = [over, front, library.if_less, ephemeral(Divisor, low=1, high=4)]
    primitives = stgp.PrimitiveSet(members, signature=strain)
    expr = primitives.parse("over(front(loads), if_less(capacity, 2.0, capacity, 4.0))")
    primitives.save(expr, tmp_path / "program.json")
    assert primitives.load(tmp_path / "program.json") == expr
    source, module = primitives.to_python(expr), {}
    assert "from stgp" not in source
    exec(source, module)
    assert module["strain"]([6.0], 3.0) == 1.5
    problem = stgp.Problem.from_examples(primitives, [(([6.0], 3.0), 2.0)])
    assert stgp.evolve(problem, seed=1, population=30, interpreter="native").solved


def test_reports_use_aliases_and_stored_descriptions_do_not():
    Panel = TypeAliasType("Panel", dict[str, Series])
    Weights, Scores, Money = list[int], list[int], float

    def rule(
        x: "Series", xs: list[Series], panel: Panel, a: Weights, b: Scores, c: Money
    ) -> Series:
        raise NotImplementedError

    primitives = stgp.PrimitiveSet([library.array_neg], signature=rule)
    report = str(primitives.report)
    assert (
        "(x: Series, xs: list[Series], panel: Panel, a: list[int], b: list[int], c: float)"
        in report
    )
    assert "unused: panel: Panel, which no primitive takes" in report
    assert primitives.report.depths == {"Series": 0}
    assert not re.search("Series|Panel|Array", str(primitives.grammar.vocabulary.description))
    with pytest.raises(stgp.TypeMismatchError, match="must be Series, but panel is Panel"):
        primitives.parse("array_neg(panel)")


@pytest.mark.skipif(sys.version_info < (3, 12), reason="The `type` statement is new in 3.12.")
def test_reports_use_type_statements():
    module = {}
    exec("type Row = list[float]\ndef f(row: Row) -> Row: ...", module)
    assert "(row: Row) -> Row" in str(stgp.PrimitiveSet([], signature=module["f"]).report)


@pytest.mark.parametrize(
    ("Own", "stock", "value"),
    [
        (Price, library.add, 1.5),
        (Count, library.add, 2),
        (Single, library.array_add, np.ones(2, np.float32)),
        (np.ndarray, library.array_add, np.ones(2)),
    ],
)
def test_the_advice_on_stock_arithmetic_works(Own, stock, value):
    def f(x: Own) -> Own:
        raise NotImplementedError

    with pytest.raises(stgp.ClosureError, match="use `primitive") as refusal:
        stgp.PrimitiveSet([stock], signature=f)
    call = re.search("`(primitive.*)`", str(refusal.value))[1]
    retyped = eval(call, {**globals(), **vars(library), "ndarray": np.ndarray, "YourType": Own})
    primitives = stgp.PrimitiveSet([retyped], signature=f, samples=[value])
    assert np.all(primitives.compile(f"{retyped.name}(x, x)")(value) == 2 * value)


@pytest.mark.parametrize(
    ("members", "type_", "message"),
    [
        (library.ARITHMETIC, Series, "ARRAY_ARITHMETIC"),
        (library.ARRAY_ARITHMETIC, pd.Series, "not the objects of pandas"),
        (library.TIME_SERIES, Series, r"ephemeral\(Window"),
        (library.VECTORS, Series, "random_vectors"),
    ],
)
def test_a_refusal_says_what_to_use(members, type_, message):
    with pytest.raises(stgp.ClosureError, match=message):
        set_of(members, {"x": type_}, type_)


def test_a_promise_goes_with_a_unit():
    Length, Time = Annotated[float, stgp.Unit("m")], Annotated[float, stgp.Unit("s"), NonZero]
    Speed = Annotated[float, stgp.Unit("m/s")]

    def speed(d: Length, t: Time) -> Speed:
        raise NotImplementedError

    primitives = stgp.PrimitiveSet([library.div, library.add], signature=speed)
    assert "(d: Length, t: Time) -> Speed" in str(primitives.report)
    problem = stgp.Problem.from_examples(primitives, [((6.0, 3.0), 4.0), ((1.0, 4.0), 0.5)])
    best = stgp.evolve(problem, seed=1, population=50, interpreter="native").best
    assert best.score.value == 0
    assert primitives.parse(str(best.expr)) == best.expr
    with pytest.raises(stgp.TypeMismatchError, match="must be Time"):
        stgp.Problem.from_examples(primitives, [((6.0, 0.0), 4.0)])
