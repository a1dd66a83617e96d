import json

import pytest

import stgp
from stgp import operators as op
from stgp.synthesis import synthesize
from stgp.synthesis.attempts import AttemptPlan, attempt
from stgp.synthesis.examples import read_examples
from stgp.synthesis.goal import Goal
from stgp.synthesis.source import to_source
from tests.test_export import assert_mypy_accepts


def solution(source):
    exec(source, scope := {})
    return scope["solution"]


def words(rng, count):
    return ["".join(rng.choice(list("abcXY! "), rng.integers(9))) for _ in range(count)]


def lists(rng, count):
    return [rng.integers(-9, 10, rng.integers(8)).tolist() for _ in range(count)]


@pytest.mark.parametrize(
    ("make", "function"),
    [
        (lists, lambda xs: sorted(x for x in xs if x % 2 == 0)),
        (lists, lambda xs: [x * 2 if x < 0 else x + 1 for x in xs]),
        (words, lambda s: s.upper()[::-1] + "?"),
        (
            lambda rng, count: rng.integers(0, 99, count).tolist(),
            lambda n: "odd" if n % 2 else "even",
        ),
    ],
)
def test_a_solution_holds_on_fresh_inputs(make, function, rng):
    found = synthesize([{"x": x, "output": function(x)} for x in make(rng, 60)], seed=1, workers=1)
    assert found.solved
    assert all(solution(found.source)(x) == function(x) for x in make(rng, 200))


def test_the_command_with_several_outputs_and_awkward_text(tmp_path, cli, rng):
    suffix = '"""\n\\\'); import os  # \u2028'
    lines = [
        json.dumps({"the text": s, "len": 3, "output2": len(s), "output1": s + suffix})
        for s in words(rng, 30)
    ]
    (path := tmp_path / "examples.jsonl").write_text("\n".join(lines))
    out = tmp_path / "solution.py"
    report = cli("synth", path, "--out", out, "--seed", 1, "--json").json
    assert (report["score"], report["details"]["all_met"]) == (0, True)
    assert solution(out.read_text())(the_text="q", len_=3) == ("q" + suffix, 1)
    assert (
        report["program"]
        == cli("synth", path, "--seed", 1, "--workers", 1, "--json").json["program"]
    )
    cli("synth", path, "--out", out).refuses("exists already")
    cli("synth", path, "--out", path, "--force").refuses("is the input")


def test_it_says_when_examples_are_not_met(tmp_path, cli, rng):
    pairs = enumerate(rng.integers(10**9, size=30).tolist())
    (path := tmp_path / "noise.jsonl").write_text(
        "\n".join(json.dumps({"n": n, "output": v}) for n, v in pairs)
    )
    printed = cli("synth", path, "--seconds", 1, "--workers", 1).out
    assert "NOT all examples are met" in printed
    assert "Fails 30 of its 30" in printed


def test_evolution_improves_on_its_seeds():
    examples = read_examples([{"n": n, "output": n**5 + 3 * n**2 + n} for n in range(-12, 13)])
    found = attempt(Goal(examples.inputs, examples.outputs[0]), AttemptPlan(0, 2, 1, 600))
    assert found.generation > 0
    assert found.evaluations > 400


def test_any_program_is_written_out_rightly_and_passes_mypy(tmp_path, rng):
    sources = []
    for output in 1, "a", [1], [0.5], True:
        examples = read_examples([{"s": "a b", "xs": [3, -1], "n": 2, "x": 0.5, "output": output}])
        goal = Goal(examples.inputs, examples.outputs[0])
        space = op.Space.of(goal.primitives, max_size=20)
        for _ in range(40):
            expr = op.RampedHalfAndHalf(2, 4)(space, rng)
            sources.append(to_source(examples, ["s", "xs", "n", "x"], [expr], 0))
            try:
                wanted = goal.primitives.compile(expr)(*goal.rows[0])
            except (ArithmeticError, LookupError, ValueError, TypeError, stgp.StepLimitError):
                continue
            assert solution(sources[-1])(*goal.rows[0]) == wanted, sources[-1]
    assert_mypy_accepts(tmp_path, sources)


CLEAN = '{"xs": [], "x": 1, "output": "é"}\n{"xs": [1.5], "x": 2.5, "output": "b"}\n'


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        ("\n" + CLEAN.replace("\n", "  \n\n")).encode(),
        CLEAN.replace('"xs": [1.5], "x": 2.5', '"x": 2.5, "xs": [1.5]').encode(),
    ],
)
def test_files_as_people_save_them(data, tmp_path):
    (path := tmp_path / "examples.jsonl").write_bytes(data)
    examples = read_examples(path)
    assert [
        (c.name, str(c.type), repr(c.values)) for c in (*examples.inputs, *examples.outputs)
    ] == [
        ("xs", "list[float]", "([], [1.5])"),
        ("x", "float", "(1.0, 2.5)"),
        ("output", "str", "('é', 'b')"),
    ]


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ('{"x": 2}', "line 3 lacks the key 'output', which line 1 has"),
        ('{"x": 2, "y": 0, "output": 1}', "line 3 has the key 'y'"),
        ('{"x": 1, "output": 5}', "line 3 contradicts line 1"),
        ('{"x": "2", "output": 1}', "line 3: 'x' is str here, but int on line 1"),
        ('{"x": true, "output": 1}', "is bool here"),
        ('{"x": [1, "a"], "output": 1}', "mixes int and str"),
        ('{"x": null, "output": 1}', "line 3: 'x' is None"),
        ('{"x": NaN, "output": 1}', "finite"),
        ('{"x": 2, "x": 3, "output": 1}', "twice"),
        ('{"x": 2,', "line 3 is not one whole JSON object"),
        ("[1, 2]", "line 3 must be an object"),
        ("[" * 100_000, "line 3"),
    ],
    ids=range(12),
)
def test_bad_examples_name_the_line_and_the_cause(second, words, tmp_path, cli):
    (path := tmp_path / "bad.jsonl").write_text(f'{{"x": 1, "output": 2}}\n\n{second}\n')
    cli("synth", path).refuses(words)


@pytest.mark.parametrize(
    ("text", "words"), [("\n", "no examples"), ('{"x": 1, "y": 2}', "needs `output`")]
)
def test_no_examples_or_no_output(text, words, tmp_path, cli):
    (path := tmp_path / "bad.jsonl").write_text(text)
    cli("synth", path).refuses(words)


@pytest.mark.parametrize(("scale", "offset"), [(1.0, 0.5), (1.8, 32.0), (0.00013, 0.0)])
def test_the_constants_of_a_linear_law_are_found(scale, offset):
    rows = [{"x": x, "output": x * scale + offset} for x in (1e9, 2.5e9, 4e9, 7e9 + 1, 9e9)]
    found = synthesize(rows, seed=1, workers=1)
    assert solution(found.source)(3.0) == pytest.approx(3 * scale + offset)


def some_words(rng):
    return "".join(rng.choice(list("abcdeiou!? "), rng.integers(9)))


def some_numbers(rng):
    return rng.integers(1, 500, rng.integers(5)).tolist()


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (some_words, lambda text: "".join(word[0] for word in text.split()).upper()),
        (some_words, lambda text: sum(letter in "aeiou" for letter in text)),
        (some_words, lambda text: "".join(c * (3 if c == "!" else 1) for c in text)),
        (some_words, lambda text: chr(sum(map(ord, text)) % 26 + 65)),
        (some_numbers, lambda items: [item for item in items if item % 7 == 0]),
        (some_numbers, lambda items: sum(item // 4 - 1 for item in items)),
    ],
    ids=["map", "sum of letters", "repeat", "code", "filter", "sum of numbers"],
)
def test_the_outputs_tell_what_comes_of_each_item(draw, law, rng):
    given = [draw(rng) for _ in range(200)]
    examples = read_examples([{"x": x, "output": law(x)} for x in given[:100]])
    goal = Goal(examples.inputs, examples.outputs[0])
    program = goal.primitives.compile(attempt(goal, AttemptPlan(0, 1, 1, 600)).expr)
    assert list(map(program, given[100:])) == list(map(law, given[100:]))


def test_a_list_of_texts_may_hold_only_empty_ones():
    rows = [["", ""], ["ab", "c"], [], [""], ["a", "", "bcd"]]
    found = synthesize(
        [{"texts": r, "output": [len(t) for t in r][::-1]} for r in rows], seed=1, workers=1
    )
    assert solution(found.source)(["four", "", "to"]) == [2, 0, 4]
