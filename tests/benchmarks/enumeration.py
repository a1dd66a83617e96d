"""A `Bank` beside a bottom-up enumerator in plain Python, on the same candidates.

python -m tests.benchmarks.enumeration [--only NAME ...]

Both run to the same size and must keep the same number of behaviours. The bank runs twice: for a
set that is new to it, which includes its start in Python and compiling, and then once more.
"""

import argparse
import dataclasses
import io
import itertools
import pickle
import random
import re
import time
from typing import NamedTuple

import stgp
from stgp import constant, primitive
from stgp import library as lib
from stgp.enumeration import Bank
from stgp.enumeration.exhaustive import _Lister
from stgp.interpreters.closures import closures
from stgp.interpreters.semantics import Frame
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call
from stgp.types.subtyping import is_subtype
from stgp.types.terms import FunctionType
from stgp.types.values import INT_MAX, INT_MIN, classes


class Behaviour(NamedTuple):
    values: tuple
    node: object
    children: tuple


def fingerprint(value):
    pickler = pickle.Pickler(buffer := io.BytesIO())
    pickler.fast = True
    pickler.dump(value)
    return buffer.getvalue()


class PlainEnumerator:
    """Maps each primitive over its children's outputs, and compares behaviours as pickles."""

    def __init__(self, primitives, rows):
        self.grammar, self.rows, self.candidates, self.seen = primitives.grammar, rows, 0, set()
        self.frame = Frame(primitives.convention.positions, steps_left=1 << 62)
        self.calls = [symbol for symbol in self.grammar.usable if isinstance(symbol, Call)]
        self.classes = {call: frozenset(classes(call.type)) for call in self.calls}
        self.banks = {slot: {} for call in self.calls for slot in (call.type, *call.params)}
        self.homes = {
            type_: [bank for slot, bank in self.banks.items() if is_subtype(type_, slot)]
            for type_ in self.banks
        }
        for leaf in (*self.grammar.vocabulary.variables, *self.grammar.constants):
            self.keep(self.whole(Expr.of(leaf)), 1)

    def whole(self, expr):
        thunk, values = closures(expr, self.frame), []
        for row in self.rows:
            self.frame.inputs = row
            values.append(thunk())
        return Behaviour(tuple(values), expr.node, ())

    def operands(self, slot, size):
        if isinstance(slot, FunctionType) and size not in self.banks[slot]:
            trees = _Lister(self.grammar).trees(self.grammar.slots(slot), size, 0)
            self.banks[slot][size] = [self.whole(Expr(*tree)) for tree in trees]
        return self.banks[slot].get(size, ())

    def level(self, size):
        for call in self.calls:
            for cuts in itertools.combinations(range(1, size - 1), len(call.params) - 1):
                sizes = [b - a for a, b in itertools.pairwise((0, *cuts, size - 1))]
                for children in itertools.product(*map(self.operands, call.params, sizes)):
                    if found := self.apply(call, children):
                        self.keep(found, size)

    def apply(self, call, children):
        self.candidates += 1
        try:
            values = tuple(map(call.primitive.function, *[child.values for child in children]))
        except Exception:
            return None
        declared = self.classes[call]
        assert declared.issuperset(map(type, values))
        if int in declared and not (min(values) >= INT_MIN and max(values) <= INT_MAX):
            return None
        return Behaviour(values, call, children)

    def keep(self, found, size):
        if (key := (found.node.type, fingerprint(found.values))) not in self.seen:
            self.seen.add(key)
            for bank in self.homes[found.node.type]:
                bank.setdefault(size, []).append(found)


@dataclasses.dataclass(frozen=True)
class Box:
    width: int
    height: int


@primitive
def beside(a: Box, b: Box) -> Box:
    return Box(a.width + b.width, max(a.height, b.height))


@primitive
def turned(box: Box) -> Box:
    return Box(box.height, box.width)


@primitive
def padded(box: Box, margin: int) -> Box:
    return Box(box.width + margin, box.height + margin)


@primitive
def slack(box: Box) -> int:
    return abs(box.width - box.height)


@primitive
def first_number(text: str) -> str:
    """A regular expression has no native form, so Python does this work."""
    return "".join(re.findall(r"\d+", text)[:1])


def set_of(members, params, result):
    return stgp.PrimitiveSet(members, signature=stgp.signature("f", params, result), prune=True)


def works():
    """For each: a set's members, parameters and result; its rows; and the largest size."""
    rng = random.Random(0)
    lists = [([rng.randint(-9, 20) for _ in range(rng.randint(3, 9))],) for _ in range(8)]
    texts = [("Ada Ng 12",), ("Bo Silva-Rao 7",), ("Carlos Wu 305",), ("Eve Kim 41",)]
    on_text = [lib.concat, lib.upper, lib.prefix, lib.suffix, lib.find, lib.length, lib.remove]
    on_text += map(constant, (" ", "-", 1, 2))
    on_lists = [lib.chain, lib.append, lib.reverse, lib.sort, lib.take, lib.drop, lib.total]
    return {
        "integers": (
            (
                [
                    lib.add,
                    lib.sub,
                    lib.mul,
                    lib.min_,
                    lib.remainder,
                    lib.neg,
                    constant(1),
                    constant(2),
                ],
                {"a": int, "b": int},
                int,
            ),
            [(rng.randint(-50, 50), rng.randint(1, 50)) for _ in range(16)],
            10,
        ),
        "floats": (
            (
                [lib.add, lib.sub, lib.mul, lib.div, lib.sin, constant(1.0)],
                {"x": float, "y": float},
                float,
            ),
            [(rng.uniform(-3, 3), rng.uniform(-3, 3)) for _ in range(16)],
            10,
        ),
        "booleans": (
            ([lib.and_, lib.or_, lib.xor, lib.not_], dict.fromkeys("abcde", bool), bool),
            list(itertools.product([False, True], repeat=5)),
            11,
        ),
        "strings": ((on_text, {"s": str}, str), texts, 13),
        "lists": (
            ([*on_lists, lib.sub, constant(1), constant(2)], {"xs": list[int]}, list[int]),
            lists,
            12,
        ),
        "lambdas": (
            (
                [lib.map_, lib.fold, lib.add, lib.mul, lib.max_, lib.reverse, constant(1)],
                {"xs": list[int]},
                list[int],
            ),
            lists,
            12,
        ),
        "classes": (
            ([beside, turned, padded, slack, constant(1)], {"a": Box, "b": Box}, Box),
            [tuple(Box(rng.randint(1, 30), rng.randint(1, 30)) for _ in "ab") for _ in range(8)],
            16,
        ),
        "uncompiled": (([*on_text, first_number], {"s": str}, str), texts, 12),
    }


def bank_seconds(primitives, rows, size):
    started = time.process_time()
    bank = Bank(
        primitives.grammar, rows, keeps_faults=False, merges_bodies=False, max_bytes=2 << 30
    )
    while bank.size < size and not bank.is_finished:
        bank.grow()
    return time.process_time() - started, len(bank)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*")
    only = parser.parse_args().only
    print("| Set | Rows | Candidates | Plain Python | New set | Ratio | Again | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, (definition, rows, size) in works().items():
        if only and name not in only:
            continue
        primitives = set_of(*definition)
        (new, kept), (again, _) = (bank_seconds(primitives, rows, size) for _ in range(2))
        started, plain = time.process_time(), PlainEnumerator(primitives, rows)
        for level in range(2, size + 1):
            plain.level(level)
        seconds = time.process_time() - started
        assert kept == len(plain.seen), (kept, len(plain.seen))
        ours = " | ".join(f"{own:.2f} s | {seconds / own:.0f}" for own in (new, again))
        print(
            f"| {name} | {len(rows)} | {plain.candidates:,} | {seconds:.1f} s | {ours} |",
            flush=True,
        )
        del plain


if __name__ == "__main__":
    main()
