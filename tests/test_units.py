import importlib.util
import math
import pickle
import subprocess
import sys
from typing import Annotated, NewType, TypeVar

import numpy as np
import pint
import pytest

import stgp
from stgp import Lazy, PrimitiveSet, Problem, Unit, constant, ephemeral, library, primitive
from stgp import operators as op
from stgp.evaluation.evaluator import Conditions
from stgp.grammar.codec import encode
from stgp.grammar.units import MAX_DERIVED_UNITS
from stgp.types import units
from stgp.types.reading import read_type
from tests.benchmarks import units as benchmark
from tests.test_operators import varied

REGISTRY = pint.UnitRegistry()
PURE = REGISTRY.dimensionless


def of(text):
    return Annotated[float, Unit(text)]


Metres, Seconds, Speed = of("m"), of("s"), of("m/s")


def set_of(members, inputs, result, **options):
    params = {name: of(unit) if isinstance(unit, str) else unit for name, unit in inputs.items()}
    return PrimitiveSet(members, signature=stgp.signature("law", params, of(result)), **options)


@primitive(units="u, u -> u")
def hypot(a: float, b: float) -> float:
    return math.hypot(a, b)


@primitive
def fall(time: Seconds) -> Metres:
    return 4.9 * time * time


INPUTS = {"x": "m", "t": "s", "v": "m/s", "mass": "kg", "force": "N"}
SCALAR = [
    *(*library.ARITHMETIC, library.neg, library.abs_, library.min_, library.max_, library.square),
    *(library.sqrt, library.exp, library.log, library.sin, library.if_, library.if_less),
    *(*library.COMPARISONS, hypot, fall, constant(9.81, type=of("m/s^2"), name="g")),
    *(ephemeral(float, low=1, high=2), ephemeral(Seconds, low=3, high=4)),
]


def rate(a: Metres, b: Seconds) -> Speed: ...


@pytest.fixture(scope="module")
def sets():
    lists = [library.map_, library.sum_of, library.total, library.filter_, library.fold]
    few = [*library.ARITHMETIC, library.less, library.sin, *SCALAR[-2:]]
    return {
        "scalar": set_of(SCALAR, INPUTS, "J"),
        "lambdas": set_of([*few, *lists], {"xs": list[Metres], "t": "s", "v": "m/s"}, "m/s"),
        "functions": set_of(SCALAR, INPUTS, "W", functions=[rate]),
    }


def alike(first, *others):
    assert all(other.dimensionality == first.dimensionality for other in others)
    return first


def pure(unit):
    return alike(PURE, unit)


def truth(*compared):
    alike(*compared)
    return "bool"


RULES = {
    **dict.fromkeys(["add", "sub", "neg", "abs", "min", "max", "hypot"], alike),
    **dict.fromkeys(["sin", "exp", "log"], pure),
    **dict.fromkeys(["less", "at_most"], truth),
    "equal": lambda a, b: "bool" if isinstance(a, str) and isinstance(b, str) else truth(a, b),
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "square": lambda a: a**2,
    "sqrt": lambda a: a**0.5,
    "if_": lambda _, a, b: a if isinstance(a, str) and isinstance(b, str) else alike(a, b),
    "if_less": lambda a, b, c, d: RULES["if_"](truth(a, b), c, d),
    "fall": lambda time: alike(REGISTRY.s, time) and REGISTRY.m,
    "map": lambda f, items: [f(*items)],
    "filter": lambda f, items: f(*items) and items,
    "sum_of": lambda f, items: f(*items),
    "total": lambda items: items[0],
    "fold": lambda f, start, items: folded(start, f(start, *items)),
}
LEAVES = {name: REGISTRY.Unit(unit) for name, unit in {**INPUTS, "g": "m/s^2"}.items()}


def folded(start, step):
    if isinstance(start, list):
        return [folded(*start, *step)]
    return start if isinstance(start, str) else alike(start, step)


def pint_unit(expr, bound=(), functions=()):
    """A program run on Pint's units in place of numbers. It looks at none of stgp's types."""
    node, children = expr.node, expr.children
    if isinstance(node, stgp.Lambda):
        return lambda *args: pint_unit(children[0], (*bound, *args), functions)
    if isinstance(node, stgp.Definitions):
        for child in children[:-1]:
            functions = (*functions, pint_unit(child, (), functions))
        return pint_unit(children[-1], (), functions)
    if isinstance(node, stgp.Variable) and node.index is not None:
        return bound[-1 - node.index]
    if isinstance(node, stgp.Constant) and not node.named:
        return REGISTRY.s if node.value >= 3 else PURE
    args = [pint_unit(child, bound, functions) for child in children]
    if isinstance(node, stgp.BranchCall):
        return functions[node.index](*args)
    if isinstance(node, stgp.Call):
        return RULES[node.name.rstrip("_") if node.name != "if_" else "if_"](*args)
    return [REGISTRY.m] if node.name == "xs" else LEAVES[node.name]


def children_of(primitives, seed, count):
    space = op.Space.of(primitives, max_depth=8, max_size=60)
    return list(dict.fromkeys(varied(space, np.random.default_rng(seed), count)))


@pytest.mark.parametrize(
    ("name", "result"), [("scalar", "J"), ("lambdas", "m/s"), ("functions", "W")]
)
def test_no_operator_makes_a_dimensionally_wrong_tree(sets, name, result):
    children = [child for seed in range(4) for child in children_of(sets[name], seed, 20)]
    for child in children:
        alike(REGISTRY.Unit(result), pint_unit(child))
    used = {node.primitive for c in children for node in c.nodes if isinstance(node, stgp.Call)}
    assert len(children) > 400
    assert used == set(sets[name].grammar.vocabulary.primitives)


def test_the_checker_notices_a_wrong_tree():
    plain = PrimitiveSet(
        [library.add, library.sin], signature=stgp.signature("f", {"x": float, "t": float}, float)
    )
    for text in ("add(x, t)", "sin(x)"):
        with pytest.raises(AssertionError):
            pint_unit(plain.parse(text))


@pytest.mark.parametrize("name", ["scalar", "lambdas", "functions"])
def test_text_and_stored_forms_read_back(sets, name):
    primitives = sets[name]
    children = children_of(primitives, 5, 6)
    for child, notation in zip(children, ["calls", "lisp", "brackets", "lists"] * 99, strict=False):
        assert primitives.parse(child.format(notation)) == child
    assert primitives.decode(encode(children)) == children
    assert pickle.loads(pickle.dumps(children)) == children


def test_a_program_by_hand_may_leave_the_derived_units(sets, tmp_path):
    primitives, high = sets["scalar"], "square(square(square(square(x))))"
    expr = primitives.parse(f"mul(force, div(mul(sqrt(x), mul(sqrt(x), {high})), {high}))")
    assert primitives.compile(expr)(4.0, 1.0, 1.0, 1.0, 3.0) == 12.0
    assert primitives.decode(encode([expr])) == [expr]
    primitives.save(expr, tmp_path / "law.json")
    assert primitives.load(tmp_path / "law.json") == expr


def test_trees_are_built_with_units(sets):
    x, t = map(sets["scalar"].variable, "xt")
    assert library.div(x, t).type == Speed
    assert library.sin(library.div(x, x)).type is float
    assert library.sqrt(library.mul(x, x)).type == Metres
    with pytest.raises(stgp.TypeMismatchError, match=r"must be float\[m\], but t is float\[s\]"):
        library.add(x, t)
    with pytest.raises(stgp.TypeMismatchError, match=r"must be float, but x is float\[m\]"):
        library.sin(x)
    with pytest.raises(stgp.TypeMismatchError, match=r"must be Metres, but 1.5 is float,"):
        sets["scalar"].parse("mul(force, add(x, 1.5))")
    with pytest.raises(stgp.TypeMismatchError, match="cannot take the types"):
        library.add.of(int, Metres)


def test_units_that_are_equal_in_si_are_one_type():
    assert Unit("N") == Unit("kg*m/s**2") == Unit("J/m")
    assert Unit("J/(kg*degC)") == Unit("J/kg/K")
    assert Unit("km") != Unit("m")
    for text in ("m/m", "rad", "", "Hz*s"):
        assert read_type(of(text), "") == read_type(float, "")
    for text in ("V", "km/h", "%", "milliinch", "m^0.5", "1/s", "µm", "ohm", "eV/angstrom"):
        assert Unit(str(Unit(text))) == Unit(text) == pickle.loads(pickle.dumps(Unit(text)))
    assert read_type(Annotated[float, "a note", Unit("m")], "") == read_type(Metres, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("degC", r"does not start at zero.*Unit\('K'\)"),
        ("dB", "does not start at zero"),
        ("florps", "Pint cannot read"),
        ("m/(", "Pint cannot read"),
        ("2*m", "Pint cannot read"),
        ("m^0.123", "exponent"),
        (3, "takes a string"),
    ],
)
def test_a_bad_unit_is_refused(text, message):
    with pytest.raises(stgp.StgpError, match=message):
        Unit(text)


def test_a_unit_goes_on_a_float():
    for annotation in (Annotated[int, Unit("m")], Annotated[Metres, Unit("s")]):
        with pytest.raises(stgp.StgpError, match="goes on a plain float"):
            read_type(annotation, "x")

    def later(a: Lazy[Metres], b: Annotated[Lazy[float], Unit("s")]) -> "Speed": ...

    assert primitive(later).signature.types_text == "(Lazy[float[m]], Lazy[float[s]]) -> float[m/s]"


@pytest.mark.parametrize(
    ("inputs", "result", "message"),
    [
        ({"a": "km", "b": "m", "t": "s"}, "m", "km and m measure one dimension.*1 km is 1000 m"),
        ({"a": "km/h", "t": "s"}, "m", "1 h is 3600 s, and 1 km is 1000 m"),
        ({"a": "degree", "x": "m"}, "m", "deg is a pure number.*1 deg is 0.0174533"),
        ({"a": "percent", "x": "m"}, "m", "1 percent is 0.01"),
    ],
)
def test_mixed_units_are_refused(inputs, result, message):
    with pytest.raises(stgp.TypeMismatchError, match=message):
        set_of(library.ARITHMETIC, inputs, result)


def test_other_systems_and_converting_primitives_serve():
    assert set_of(library.ARITHMETIC, {"x": "km", "t": "h"}, "km/h").parse("div(x, t)")
    radians = primitive(math.radians, args=[of("degree")], result=float)
    primitives = set_of([library.mul, library.sin, radians], {"x": "m", "a": "degree"}, "m")
    assert primitives.compile("mul(x, sin(radians(a)))")(2.0, 90.0) == 2.0
    with pytest.raises(stgp.TypeMismatchError):
        primitives.parse("mul(x, sin(a))")


def test_examples_may_be_pints_quantities():
    primitives = set_of([library.mul], {"x": "m", "heat": "K", "a": float}, "m*K")
    args = REGISTRY("2 km"), REGISTRY.Quantity(27, "degC"), REGISTRY("50 percent")
    problem = Problem.from_examples(primitives, [(args, REGISTRY("300.15 km*K"))])
    assert problem.score("mul(a, mul(x, heat))").value == pytest.approx(0, abs=1e-6)
    with pytest.raises(stgp.StgpError, match="x of example 1 must be in m, but it is 2 second"):
        Problem.from_examples(primitives, [((REGISTRY("2 s"), 1.0, 1.0), 1.0)])


@pytest.mark.parametrize(
    ("members", "inputs", "result", "message"),
    [
        (library.ARITHMETIC, {"x": "m", "t": "s"}, "N", "has kg in its unit"),
        (library.ARITHMETIC, {"v": "m/s", "w": "kg"}, "m", "no product of powers .* m/s, kg"),
        (library.ARITHMETIC, {"x": "m", "a": "m/s^2"}, "s", "primitives do not make it"),
        ([library.add, library.mul], {"x": "m", "t": "s"}, "m/s", "primitives do not make it"),
    ],
)
def test_an_impossible_result_says_why(members, inputs, result, message):
    with pytest.raises(stgp.SufficiencyError, match=message):
        set_of(members, inputs, result)


def test_the_derived_units_are_bounded_and_reach_a_distant_result():
    inputs = {"h": "J*s", "c": "m/s", "G": "m^3/kg/s^2", "k": "J/K", "q": "C", "n": "mol"}
    primitives = set_of([*library.ARITHMETIC, library.sqrt, library.square], inputs, "K")
    assert len(primitives.grammar.vocabulary.derived) <= MAX_DERIVED_UNITS + 10
    assert primitives.parse("div(mul(square(c), sqrt(div(mul(h, c), G))), k)")


@pytest.mark.parametrize(
    ("law", "text"),
    list(
        zip(
            benchmark.LAWS.values(),
            [
                "div(mul(mul(G, m), n), square(r))",
                "mul(q, add(E, mul(mul(B, v), sin(a))))",
                "div(add(mul(m, x), mul(n, y)), add(m, n))",
                "div(add(u, v), add(1.0, div(mul(u, v), square(c))))",
                "div(n, exp(div(mul(mul(m, g), h), mul(k, T))))",
            ],
            strict=True,
        )
    ),
)
def test_the_derived_units_are_enough_for_common_laws(law, text):
    problem, _ = benchmark.problem_of(*law, has_units=True)
    assert set(problem.primitives.parse(text).nodes) <= set(problem.primitives.grammar.usable)
    assert problem.is_met(problem.score(text))


def test_types_replace_the_derived_units():
    primitives = set_of(library.ARITHMETIC, {"x": "m", "t": "s"}, "m/s^2", types=[Speed])
    assert set(primitives.report.depths) == {f"float[{u}]" for u in ("m", "s", "m/s", "m/s^2")}


def test_a_users_generic_takes_no_units_without_a_rule():
    N = TypeVar("N", int, float)

    @primitive
    def cube(a: N) -> N:
        return a * a * a

    x = constant(2.0, type=Metres)
    with pytest.raises(stgp.TypeMismatchError):
        cube(x)
    assert primitive(cube, units="u -> u**3")(x).type == of("m^3")
    assert primitive(library.mul, weight=2)(x, x).type == of("m^2")
    assert primitive(library.mul, args=[int, int], result=int).units is None
    assert library.mul(constant(2.0, type=NewType("Height", Metres)), x).type == of("m^2")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("u", "must be like"),
        (2, "must be like"),
        ("u, 1 -> u + u", "must be like"),
        ("u -> u", "each of 2 parameters"),
        ("1, 1 -> 1", "from 1 to 3"),
        ("u, 1 -> v", "no parameter has the unit v"),
        ("u, v -> u", "int has no plain float"),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(stgp.StgpError, match=message):
        primitive(math.ldexp, args=[float, int], result=float, units=rule)


def examples_of(law, count=24):
    rows = np.random.default_rng(0).uniform(1, 5, (count, law.__code__.co_argcount)).tolist()
    return [(tuple(row), law(*row)) for row in rows]


@pytest.mark.parametrize(
    ("name", "interpreter"),
    [("scalar", "columns"), *((name, "native") for name in ("scalar", "lambdas", "functions"))],
)
def test_machine_code_gives_the_references_scores(sets, name, interpreter):
    examples = examples_of(lambda x, t, v, mass, force: force * x)
    if name == "lambdas":
        examples = [(([x, m, f], t, v), y) for (x, t, v, m, f), y in examples]
    problem, children = Problem.from_examples(sets[name], examples), children_of(sets[name], 6, 6)
    evaluators = [problem.measure.evaluator(n, threads=None) for n in (interpreter, "reference")]
    scores = [[score.value for score in each.scores(children, Conditions())] for each in evaluators]
    assert scores[0] == pytest.approx(scores[1], rel=1e-6, nan_ok=True)


def test_an_export_runs_without_units(sets):
    for child in children_of(sets["functions"], 7, 1):
        source, names = sets["functions"].to_python(child), {}
        exec(source, names)
        args = 1.5, 2.5, 0.5, 3.0, 2.0
        assert names["law"](*args) == sets["functions"].compile(child)(*args)
        assert "x: Annotated[float, 'm']" in source
        assert "Unit" not in source


def falling(**options):
    members = [*library.ARITHMETIC, ephemeral(of("m/s^2"), low=0, high=10)]
    examples = examples_of(lambda v, t: v * t + 4.905 * t * t)
    return Problem.from_examples(set_of(members, {"v": "m/s", "t": "s"}, "m"), examples, **options)


def test_a_constant_with_a_unit_is_fitted():
    result = stgp.evolve(falling(target=1e-6), seed=0, population=200, generations=30, workers=1)
    assert result.best.program(0.0, 1.0) == pytest.approx(4.905)
    assert "<float[m/s^2]>" in str(result.best.expr)


def test_linear_scaling_has_a_pure_slope_and_an_intercept_in_the_results_unit():
    primitives = set_of(library.ARITHMETIC, {"mass": "kg", "v": "m/s"}, "J")
    examples = examples_of(lambda mass, v: 0.5 * mass * v * v + 7)
    problem = Problem.from_examples(primitives, examples, linear_scaling=True, target=1e-6)
    best = stgp.evolve(problem, seed=0, population=100, generations=10, workers=1).best
    _, slope, intercept = best.expr.children
    assert (slope.type, intercept.type) == (float, of("J"))
    assert intercept.node.value == pytest.approx(7)
    assert problem.primitives.parse(str(best.expr)) == best.expr


def test_workers_resuming_and_the_report(tmp_path, cli):
    options = {"seed": 1, "population": 60}
    whole = stgp.evolve(falling(target=-1), generations=4, workers=1, **options)
    stgp.evolve(falling(target=-1), generations=2, workers=2, out=tmp_path / "run", **options)
    resumed = stgp.resume(tmp_path / "run", falling(target=-1), generations=4, workers=1)
    assert resumed.best.expr == whole.best.expr
    assert cli("report", str(tmp_path / "run")).status == 0
    assert "float[m/s]" in next(tmp_path.rglob("*.html")).read_text(encoding="utf-8")


def test_without_pint_the_error_names_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setattr(units, "pint_registry", units.pint_registry.__wrapped__)
    with pytest.raises(ImportError, match="`units` extra"):
        Unit("furlong")


def test_stgp_does_not_import_pint():
    code = (
        "import stgp, sys; stgp.Unit, stgp.evolve, stgp.library; assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
