"""Declaring inverses, and the stock ones."""

import itertools
import pickle

import pytest

import stgp
from stgp import library, primitive
from stgp.trees.inverses import Total
from stgp.types.terms import FunctionType

VALUES = {
    "int": [-3, -1, 0, 1, 2, 4, 65],
    "float": [-2.0, 0.0, 0.5, 4.0],
    "bool": [False, True],
    "str": ["", "a", "ab", "a b", "aba", " "],
    "list[int]": [[], [1], [2, 1], [1, 2, 1], [0, 1, 2]],
    "list[str]": [[], ["a"], ["ab", "c"]],
    "list[list[int]]": [[], [[1], [2, 3]]],
}
FUNCTIONS = {"int": lambda *args: sum(args) * 2, "bool": lambda *args: sum(args) % 2 == 1}
STOCK = [
    pytest.param(each, inverse, id=f"{each.name}-{inverse.function.__name__}")
    for each in vars(library).values()
    if isinstance(each, stgp.Primitive)
    for inverse in each.inverses
]


def replayed(results):
    results = iter(results)
    return lambda *_: next(results, False)


@pytest.mark.parametrize(("stock", "inverse"), STOCK)
def test_what_a_stock_inverse_gives_leads_to_the_result(stock, inverse):
    slots = stock.instance((stgp.constant(1).node.type,) * len(stock.signature.type_variables))
    pools = [
        [FUNCTIONS[str(slot.args[-1])]] if isinstance(slot, FunctionType) else VALUES[str(slot)]
        for slot in slots.params
    ]
    checked = 0
    for args in map(list, itertools.product(*pools)):
        try:
            result = stock.function(*args)
            found = inverse.function(result, *(args[at] for at in inverse.given))
        except (ArithmeticError, LookupError, ValueError, *stock.raises):
            continue
        for option in itertools.islice(found, 5):
            checked += 1
            if option is ... or isinstance(option, Total):
                continue
            values = option if len(inverse.missing) > 1 else [option]
            for at, value in zip(inverse.missing, values, strict=True):
                args[at] = replayed(value) if callable(args[at]) else value
            if stock not in library.PROTECTED:
                assert stock.function(*args) == pytest.approx(result), args
    assert checked


def make_shift():
    @primitive
    def shift(text: str, count: int) -> str:
        return text[count:] + text[:count]

    return shift


def unshift(result, count):
    return [result[-count:] + result[:-count]]


def test_an_inverse_stays_with_its_primitive_and_leaves_it_equal():
    shift = make_shift()
    before = hash(shift)
    assert shift.inverse(unshift) is unshift
    (inverse,) = shift.inverses
    assert (inverse.given, inverse.missing, hash(shift)) == ((1,), (0,), before)
    assert primitive(shift, weight=2).inverses == [inverse]
    assert pickle.loads(pickle.dumps(library.concat)).inverses == library.concat.inverses


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda result, cuont: [], "has the parameter 'cuont'.*count"),
        (lambda result, text, count: [], "takes all of its arguments"),
        (lambda: [1], "takes the result"),
        (lambda *args: [], "positional parameter"),
        (3, "must be a function"),
    ],
)
def test_a_bad_inverse_is_refused(function, words):
    with pytest.raises(stgp.StgpError, match=words):
        make_shift().inverse(function)
