import attrs
import numpy as np
import pytest

from stgp import constant, library
from stgp import operators as op
from stgp.interpreters.cases import Case, CaseTask
from stgp.interpreters.choosing import choose_runner
from stgp.interpreters.runners import Job
from stgp.library.limits import MAX_ITERATIONS, MAX_LENGTH
from stgp.library.schemes import SCHEMES
from tests.samples import set_of

OTHERS = library.add, library.remainder, library.less, library.total, library.first, library.second
PRIMITIVES = set_of(
    [*SCHEMES, *OTHERS, constant(0), constant(1)], {"xs": list[int], "n": int}, int, prune=True
)
PROGRAMS = {
    "let(add(n, n), lambda a: add(a, a))": 48,
    "second(fold_pair(lambda a, b, c: b, lambda a, b, c: add(a, b), 0, 1, xs))": 3,
    "total(scan_from(lambda a, b: add(a, b), n, xs))": 15 + 16 + 20,
    "total(unfold(lambda a: less(n, a), lambda a: add(a, a), 1))": 15,
    "iterate_until(lambda a: less(n, a), lambda a: add(a, a), 1)": 16,
    "unpack(iterate_pair(lambda a, b: less(b, 1), lambda a, b: b, lambda a, b: remainder(a, b), "
    "n, total(xs)), lambda a, b: add(a, b))": 4,
    "total(map_indexed(lambda a, b: add(a, b), xs))": 11,
    "total(filter_indexed(lambda a, b: less(a, b), xs))": 7,
}


@pytest.mark.parametrize(("text", "wanted"), PROGRAMS.items())
def test_each_scheme_computes_what_it_says(text, wanted):
    assert PRIMITIVES.compile(text)([3, 1, 4], 12) == wanted


@pytest.mark.parametrize(
    "text",
    [
        "iterate_until(lambda a: less(n, a), lambda a: add(a, 1), 1)",
        "total(unfold(lambda a: less(n, a), lambda a: add(a, 1), 1))",
        "first(iterate_pair(lambda a, b: less(n, a), lambda a, b: add(a, b), lambda a, b: b, 1, 1))",
    ],
)
def test_a_loop_is_bounded(text):
    program = PRIMITIVES.compile(text)
    assert program([], MAX_ITERATIONS) > MAX_ITERATIONS
    with pytest.raises(OverflowError, match="loop"):
        program([], MAX_ITERATIONS + 1)


@pytest.mark.parametrize(
    ("make", "args"),
    [(library.below, ()), (library.up_to, ()), (library.between, (1,))],
    ids=["below", "up_to", "between"],
)
def test_a_range_is_bounded(make, args):
    assert len(make.function(*args, MAX_LENGTH)) == MAX_LENGTH
    with pytest.raises(OverflowError, match="longer"):
        make.function(*args, MAX_LENGTH + 1)


def test_the_schemes_run_natively_and_agree_with_the_reference(rng):
    space = op.Space.of(PRIMITIVES, max_size=25)
    exprs = [*map(PRIMITIVES.parse, PROGRAMS), *(op.Grow(3)(space, rng) for _ in range(60))]
    cases = [Case(([3, 1, 4], 12)), Case(([], 0))]
    job = Job(PRIMITIVES.grammar, PRIMITIVES.convention, CaseTask(lambda output, _: output, False))
    native, reference = (choose_runner(job, cases, name, 1) for name in ("native", "reference"))
    results = native.run(exprs, cases, ())
    np.testing.assert_equal(attrs.asdict(results), attrs.asdict(reference.run(exprs, cases, ())))
    assert native.route.name == "native"
    assert not native.route.handed_back
