"""Evolve the rule that turns a product title into its URL slug."""

import itertools
import re
import string

import stgp
from stgp import primitive

STOPWORDS = {"a", "an", "the", "of", "for", "with", "and"}


@primitive
def tokenize(text: str) -> list[str]:
    return re.findall(r"[A-Za-z0-9]+", text)


@primitive
def strip_punctuation(text: str) -> str:
    return "".join(ch for ch in text if ch not in string.punctuation)


@primitive
def lowercase(text: str) -> str:
    return text.lower()


@primitive
def drop_stopwords(tokens: list[str]) -> list[str]:
    return [t for t in tokens if t.lower() not in STOPWORDS]


@primitive
def first_n(tokens: list[str], n: int) -> list[str]:
    return tokens[:n]


@primitive
def hyphenate(tokens: list[str]) -> str:
    return "-".join(tokens)


def slugify(title: str) -> str:
    raise NotImplementedError


def mismatch(got: str, want: str) -> int:
    return sum(a != b for a, b in itertools.zip_longest(got, want))


examples = [
    (f"The {adj} {noun}, with {extra} ({size} cm)", f"{adj}-{noun}-{extra}-{size}".lower())
    for adj, noun, extra, size in itertools.product(
        ["Oak", "Folding", "Classic"],
        ["Table", "Shelf", "Desk"],
        ["Drawers", "Wheels"],
        range(60, 160, 20),
    )
]
steps = [tokenize, strip_punctuation, lowercase, drop_stopwords, first_n, hyphenate]
primitives = stgp.PrimitiveSet([*steps, stgp.ephemeral(int, low=1, high=6)], signature=slugify)
problem = stgp.Problem.from_examples(primitives, examples, error=mismatch)
