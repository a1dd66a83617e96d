"""Ten model-made tasks, written after the search was, for `tests.benchmarks.synthesis`.

python -m tests.benchmarks.synthesis_tasks FOLDER
"""

import argparse
import itertools
import json
import random
import string
from pathlib import Path

rng = random.Random(2027)


def word(letters=string.ascii_lowercase, most=8):
    return "".join(rng.choices(letters, k=rng.randint(1, most)))


def sentence():
    return " ".join(word() for _ in range(rng.randint(1, 6)))


def numbers(low, high, least=0):
    return [rng.randint(low, high) for _ in range(rng.randint(least, 12))]


def leap_year(year):
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


def caesar(text, shift):
    return "".join(chr((ord(char) - 97 + shift) % 26 + 97) for char in text)


def deepest_bracket(text):
    return max(itertools.accumulate((1 if char == "(" else -1 for char in text), initial=0))


def postage(grams, is_express):
    return (3.5 + 0.02 * grams) * (2 if is_express else 1)


TASKS = {
    "leap-year": (lambda: [rng.randint(16, 600) * rng.choice([1, 4, 100])], leap_year),
    "caesar": (lambda: [word(most=12), rng.randint(0, 25)], caesar),
    "longest-word": (lambda: [sentence()], lambda text: max(text.split(), key=len)),
    "count-rises": (
        lambda: [numbers(-50, 50)],
        lambda xs: sum(a < b for a, b in itertools.pairwise(xs)),
    ),
    "clock-time": (lambda: [rng.randint(0, 1439)], lambda n: f"{n // 60}h {n % 60}m"),
    "trimmed-mean": (
        lambda: [numbers(0, 100, 3)],
        lambda xs: (sum(xs) - min(xs) - max(xs)) / (len(xs) - 2),
    ),
    "squeeze-repeats": (
        lambda: [word("abc", 14)],
        lambda text: "".join(char for char, _ in itertools.groupby(text)),
    ),
    "deepest-bracket": (lambda: [word("(()", 14)], deepest_bracket),
    "proper-divisors": (
        lambda: [rng.randint(1, 400)],
        lambda n: [d for d in range(1, n) if n % d == 0],
    ),
    "postage": (lambda: [rng.randint(1, 5000), rng.random() < 0.5], postage),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, (draw, function) in TASKS.items():
        for part, count in ("train", 200), ("test", 1000):
            rows = (draw() for _ in range(count))
            records = (
                {f"input{n}": value for n, value in enumerate(row, 1)} | {"output": function(*row)}
                for row in rows
            )
            text = "".join(f"{json.dumps(record)}\n" for record in records)
            (folder / f"{name}-{part}.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
