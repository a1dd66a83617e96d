"""Operations on library values with no native form, and the memo of callbacks' results."""

import concurrent.futures
import decimal
import difflib
import math
import operator
import re
import textwrap
import unicodedata
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import stgp
from stgp.compiler import memo
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.function import HandedBackError, NativeFunction
from stgp.evaluation.evaluator import Conditions
from tests.samples import set_of

WORD, CENT = re.compile(r"(?P<first>[a-z])(\w+)?", re.IGNORECASE), Decimal("0.01")
TEXTS = "ab c", "", "12", "Zoë  O'Neil", "ab c"
SPECTRUM = np.fft.fft([1.0, 2.0, 4.0])


def fractions(x):
    half = Fraction(1, 2)
    try:
        inverse = 1 / x
    except ZeroDivisionError:
        inverse = None
    numbers = sum([x, half]), x * 0.5, -abs(x), round(x), math.exp(-abs(x)), float(x), x.denominator
    return inverse, numbers, sorted({x, half, 1}), x.limit_denominator(2), bool(x), f"{x}"


def decimals(x):
    x *= Decimal("1.20")
    return x.quantize(CENT, rounding=decimal.ROUND_HALF_UP), min(x, CENT), x / 3, f"{x:.1f}", int(x)


def patterns(text):
    words = WORD.findall(text)
    words.append(("", text))  # The memo must not see this change.
    if match := WORD.search(text):
        words.append((match["first"], match.group(2)))
    spans = [found.span() for found in WORD.finditer(text)], list(re.finditer("x", text))
    return words, spans, WORD.sub("-", text), re.match("A", text, re.I | re.M) is None


def other_libraries(text):
    plain = unicodedata.normalize("NFKD", text).translate(str.maketrans("", "", "'"))
    return plain, difflib.SequenceMatcher(None, text, "abc").ratio(), textwrap.wrap(text, 3)


def spectra(x):
    z = np.fft.fft(x)
    return np.abs(z).tolist(), np.fft.ifft(z * SPECTRUM).real.tolist(), len(z), float(abs(z[1]))


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (fractions, [Fraction(7, 2), Fraction(0), Fraction(-(10**15), 3), Fraction(7, 2)]),
        (decimals, [Decimal("1.0"), Decimal("1.00"), Decimal("-0"), Decimal("2.5375")]),
        (patterns, TEXTS),
        (other_libraries, TEXTS),
        (spectra, [np.arange(3.0), np.array([0.1, -5, 1e9])]),
    ],
)
def test_it_gives_pythons_answer(function, values):
    native = NativeFunction(function, values[0])
    for value in values:
        assert repr(native(value)) == repr(function(value))


def test_a_repeated_call_stays_in_native_code_even_after_the_memo_was_full(monkeypatch):
    def total(count):
        return sum(Fraction(at, 3) for at in range(count))

    monkeypatch.setattr(memo, "_MAX_ENTRIES", 20)
    native = NativeFunction(total, 1)
    assert [native(count) for count in (50, 5)] == [total(50), total(5)]
    native.executable.seconds_by_callback.clear()
    assert native(5) == total(5)
    assert not native.executable.seconds_by_callback


def test_every_thread_uses_the_decimal_context_that_was_compiled_in():
    with decimal.localcontext(prec=3), concurrent.futures.ThreadPoolExecutor(1) as pool:
        native = NativeFunction(lambda n: Decimal(n) / 3, 1)
        assert pool.submit(native, 1).result() == Decimal("0.333")
        assert not native.executable.is_stale
    assert native.executable.is_stale


@pytest.mark.parametrize("error", [None, lambda output, expected: abs(output - expected)])
def test_a_problem_on_fractions_hands_no_case_back(error):
    def halved(x: Fraction) -> Fraction:
        return x / 2

    pset = set_of([stgp.primitive(halved)], {"x": Fraction}, Fraction, samples=[Fraction(1)])
    examples = [(Fraction(n), Fraction(n, 2)) for n in range(3)]
    measure = stgp.Problem.from_examples(pset, examples, error=error).measure
    native, python = map(measure.evaluator, ("native", "python"))
    exprs = [pset.parse("x"), pset.parse("halved(x)")]
    assert list(native.scores(exprs, Conditions())) == list(python.scores(exprs, Conditions()))
    assert native.route.reason == "everything compiles"


def writes_a_real_part(n):
    z = np.fft.fft([1.0, n])
    z.real[0] = 9
    return np.abs(z)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: Fraction(n) is Fraction(n),
        lambda n: (lambda make: [make()] == [make()])(lambda: Decimal("nan" * n)),
        lambda n: WORD.match("a" * n) == WORD.match("a" * n),
        lambda n: np.multiply(SPECTRUM, n, out=SPECTRUM),
        lambda n: SPECTRUM.fill(n),
        writes_a_real_part,
    ],
)
def test_identity_and_writes_are_left_to_python(function):
    with pytest.raises((HandedBackError, UnsupportedError)):
        NativeFunction(function, 1)(1)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda n: np.abs(Ellipsis, {n}), "`np.abs` has no native form"),
        (lambda n: WORD.sub(lambda match: "", "a" * n), "`Pattern.sub` has no native form"),
        (lambda n, hint=operator.length_hint: hint([n]), "calls `operator.length_hint`"),
    ],
)
def test_a_refusal_names_a_function_as_the_user_knows_it(function, name):
    with pytest.raises(UnsupportedError, match=name):
        NativeFunction(function, 1)
