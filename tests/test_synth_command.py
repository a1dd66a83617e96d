"""`stgp synth` as a front end: the files that it reads and writes, and how it ends."""

import json

import pytest

from stgp.synthesis.examples import read_examples

CLEAN = '{"xs": [], "x": 1, "output": "é"}\n{"xs": [1.5], "x": 2.5, "output": "b"}\n'
RECORDS = list(map(json.loads, CLEAN.splitlines()))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " ").encode(),
        CLEAN.replace("\n", ",\n").encode(),
        json.dumps(RECORDS).encode("utf-8-sig"),
        ("\n " + json.dumps(RECORDS, indent=2)).encode("utf-16"),
        "\n".join(json.dumps(record, indent=4) for record in RECORDS).encode(),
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
        ('{"x": null, "output": 1}', "line 3: 'x' is null"),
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


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "no examples"),
        ('[{"x": 1, "output": 2},\n {"x": 2}]', "example 2 lacks the key 'output'"),
        ('[{"x": 1, "output": 2},\n {"x": 2 "output": 3}]', "delimiter at line 2, column 10"),
        ('[{"x": 1, "output": 2}]\n[{"x": 2, "output": 3}]', "not one whole JSON array"),
        ("[[1, 2]]", "example 1 must be an object"),
        ("[" * 100_000, "nested too deeply"),
        ('{"x": 1, "output": 2} {"x": 1, "output": 3}', "object 2 of line 1 contradicts line 1"),
    ],
    ids=range(7),
)
def test_a_bad_array_names_the_place_and_the_cause(text, words, tmp_path, cli):
    (path := tmp_path / "bad.json").write_text(text)
    cli("synth", path).refuses(words)


@pytest.fixture
def doubles(tmp_path):
    (path := tmp_path / "doubles.json").write_text(
        json.dumps([{"n": n, "output": 2 * n} for n in range(-5, 9)], indent=2)
    )
    return path


def test_the_function_takes_the_chosen_name(doubles, tmp_path, cli):
    out = tmp_path / "found.py"
    for name, flags in ("double", ()), ("twice", ("--force",)):
        cli("synth", doubles, "--out", out, "--name", name, "--workers", 1, *flags)
        exec(out.read_text(), scope := {})
        assert scope[name](21) == 42


@pytest.mark.parametrize("name", ["two words", "class", "", "f(): pass\nimport os #", "sorted"])
def test_a_bad_name_is_refused(name, doubles, cli):
    cli("synth", doubles, "--name", name).refuses("function")


@pytest.mark.parametrize("edit", ["{}\nprint(solution(2))\n", "def mine(): ...\n{}", "# Mine.\n{}"])
def test_force_spares_a_file_that_has_been_added_to(edit, doubles, tmp_path, cli):
    out = tmp_path / "found.py"
    out.write_text(edit.format('def solution(n):\n    """Meets all of its 3 examples."""\n'))
    cli("synth", doubles, "--out", out, "--force").refuses("even --force")


def test_a_failed_search_has_its_own_status_and_writes_nothing(doubles, tmp_path, cli, rng):
    pairs = enumerate(rng.integers(10**9, size=30).tolist())
    (noise := tmp_path / "noise.jsonl").write_text(
        "\n".join(json.dumps({"n": n, "output": value}) for n, value in pairs)
    )
    out, flags = tmp_path / "found.py", ("--seconds", 0.3, "--workers", 1)
    failed = cli("synth", noise, "--out", out, *flags)
    assert (failed.status, out.exists()) == (3, False)
    assert "NOT all examples are met" in failed.out
    assert "def " not in failed.out

    cli("synth", doubles, "--out", out, "--workers", 1)
    earlier = out.read_text()
    assert cli("synth", noise, "--out", out, "--force", *flags).status == 3
    assert out.read_text() == earlier
