"""Twenty wrong rewrite rules, of the kinds that optimisers have.

`python -m tests.rewrite_bugs` says, for several seeds, how many of them `programs` finds in 100
examples, and how many of those shrink to the smallest tree that shows the bug.
"""

import contextlib
import itertools

import attrs
import hypothesis

import stgp
from stgp import Call, Constant, Expr, Transformer, constant, testing
from stgp.library import add, and_, equal, if_, less, max_, min_, mul, neg, not_, or_, sub
from tests.samples import set_of

PRIMITIVES = set_of(
    [
        *(add, sub, mul, neg, min_, max_, less, equal, and_, or_, not_, if_),
        stgp.ephemeral(int, low=-9, high=9),
    ],
    {"x": int, "y": int},
    int,
)
SMALLEST = {
    "a * 0 is a": 3,
    "0 - a is a": 3,
    "a - a is a": 3,
    "a * -1 is a": 3,
    "a * a is 2 * a": 3,
    "1 + a is a": 3,
    "--a is -a": 3,
    "max(a, top) is a": 3,
    "a folded sum is clipped": 3,
    "a folded difference is reversed": 3,
    "-(a - b) is -a - b": 4,
    "-min(a, b) is min(-a, -b)": 4,
    "a - (b - c) is a - b - c": 5,
    "(a + b) - a is a": 5,
    "min(max(a, b), a) is b": 5,
    "a * (b + c) is a * b + c": 5,
    "a < a is true": 6,
    "if a < b then a else b is max": 6,
    "not a < b is b < a": 7,
    "if not c keeps its branches": 7,
}
"""Each bug, and the size of the smallest program whose result it changes."""


def wrong_rewrites(expr):
    """Each bug that applies at the root of a tree, and what it gives."""
    match expr:
        case Expr(Call("mul"), [a, Expr(Constant(0))]):
            yield "a * 0 is a", a
        case Expr(Call("mul"), [a, Expr(Constant(-1))]):
            yield "a * -1 is a", a
        case Expr(Call("mul"), [a, b]) if a == b:
            yield "a * a is 2 * a", mul(constant(2), a)
        case Expr(Call("mul"), [a, Expr(Call("add"), [b, c])]):
            yield "a * (b + c) is a * b + c", add(mul(a, b), c)
        case Expr(Call("sub"), [Expr(Constant(0)), a]):
            yield "0 - a is a", a
        case Expr(Call("sub"), [a, b]) if a == b:
            yield "a - a is a", a
        case Expr(Call("sub"), [Expr(Constant(a)), Expr(Constant(b))]):
            yield "a folded difference is reversed", constant(b - a)
        case Expr(Call("sub"), [Expr(Call("add"), [a, _]), again]) if a == again:
            yield "(a + b) - a is a", a
        case Expr(Call("sub"), [a, Expr(Call("sub"), [b, c])]):
            yield "a - (b - c) is a - b - c", sub(sub(a, b), c)
        case Expr(Call("add"), [Expr(Constant(a)), Expr(Constant(b))]) if abs(a + b) > 9:
            yield "a folded sum is clipped", constant(max(-9, min(a + b, 9)))
        case Expr(Call("add"), [Expr(Constant(1)), a]):
            yield "1 + a is a", a
        case Expr(Call("neg"), [Expr(Call("neg"), [a])]):
            yield "--a is -a", neg(a)
        case Expr(Call("neg"), [Expr(Call("sub"), [a, b])]):
            yield "-(a - b) is -a - b", sub(neg(a), b)
        case Expr(Call("neg"), [Expr(Call("min"), [a, b])]):
            yield "-min(a, b) is min(-a, -b)", min_(neg(a), neg(b))
        case Expr(Call("max"), [a, Expr(Constant(9))]):
            yield "max(a, top) is a", a
        case Expr(Call("min"), [Expr(Call("max"), [a, b]), again]) if a == again:
            yield "min(max(a, b), a) is b", b
        case Expr(Call("less"), [a, b]) if a == b:
            yield "a < a is true", equal(a, a)
        case Expr(Call("not_"), [Expr(Call("less"), [a, b])]):
            yield "not a < b is b < a", less(b, a)
        case Expr(Call("if_"), [Expr(Call("less"), tested), *branches]) if [*tested] == branches:
            yield "if a < b then a else b is max", max_(*branches)
        case Expr(Call("if_"), [Expr(Call("not_"), [test]), then, otherwise]):
            yield "if not c keeps its branches", expr.with_children(test, then, otherwise)


@attrs.frozen
class Optimiser(Transformer):
    """It has one bug, and leaves all else as it is."""

    bug: str

    def rewrite(self, expr):
        return dict(wrong_rewrites(expr)).get(self.bug, expr)


def outcome(expr, args):
    """The value of a tree, which may hold constants from outside the set's range."""
    match expr:
        case Expr(Constant(value)):
            return value
        case Expr(Call("if_"), [test, then, otherwise]):
            return outcome(then if outcome(test, args) else otherwise, args)
        case Expr(Call(primitive=primitive), children):
            return primitive.function(*(outcome(child, args) for child in children))
    return args["xy".index(expr.node.name)]


def shows(bug, expr):
    """Whether a bug changes a program's result on some inputs."""
    rewritten = Optimiser(bug)(expr)
    inputs = itertools.product([-3, 0, 2], repeat=2) if rewritten != expr else ()
    return any(outcome(expr, args) != outcome(rewritten, args) for args in inputs)


def run_test(check, seed, examples):
    """An ordinary Hypothesis test of `check(expr)`."""
    settings = hypothesis.settings(
        max_examples=examples, deadline=None, database=None, phases=["generate", "shrink"]
    )
    hypothesis.seed(seed)(settings(hypothesis.given(testing.programs(PRIMITIVES))(check)))()


def found_bugs(seed):
    """The bugs that some one of 100 examples shows."""
    found = set()

    def check(expr):
        subtrees = map(expr.subtree, range(expr.size))
        applied = {bug for subtree in subtrees for bug, _ in wrong_rewrites(subtree)}
        found.update(bug for bug in applied - found if shows(bug, expr))

    run_test(check, seed, 100)
    return found


def shrunk_failure(bug, seed, examples=100):
    """The program that Hypothesis reports for a bug, or `None` if the test passes."""
    failures = []

    def check(expr):
        if shows(bug, expr):
            failures.append(expr)
            raise AssertionError

    with contextlib.suppress(AssertionError):
        run_test(check, seed, examples)
    return failures[-1] if failures else None


if __name__ == "__main__":
    for seed in range(4):
        found = {bug: shrunk_failure(bug, seed) for bug in sorted(found_bugs(seed))}
        larger = {bug: str(expr) for bug, expr in found.items() if expr.size != SMALLEST[bug]}
        print(f"seed {seed}: {len(found)} found, {len(found) - len(larger)} smallest")
        print(f"  missed: {sorted(SMALLEST.keys() - found)}\n  larger: {larger}", flush=True)
