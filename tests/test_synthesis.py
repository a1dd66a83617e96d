import json

import pytest

from stgp.synthesis import synthesize

SETTINGS = {"seed": 1, "workers": 1, "seconds": 600}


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
            lambda rng, count: rng.integers(-20, 20, count).tolist(),
            lambda n: "odd" if n % 2 else "even",
        ),
    ],
)
def test_a_solution_holds_on_fresh_inputs(make, function, rng):
    found = synthesize([{"x": x, "output": function(x)} for x in make(rng, 60)], **SETTINGS)
    assert found.solved
    assert all(solution(found.source)(x) == function(x) for x in make(rng, 200))


def test_the_command_with_several_outputs_and_awkward_text(tmp_path, cli, rng):
    suffix = '"""\n\\\')#\u2028'
    lines = [
        json.dumps({"the text": s, "len": 3, "output2": len(s), "output1": s + suffix})
        for s in words(rng, 30)
    ]
    (path := tmp_path / "examples.jsonl").write_text("\n".join(lines))
    out = tmp_path / "solution.py"
    report = cli("synth", path, "--out", out, "--seed", 1, "--seconds", 600, "--json").json
    assert (report["score"], report["details"]["all_met"]) == (0, True)
    assert solution(out.read_text())(the_text="q", len_=3) == ("q" + suffix, 1)
    cli("synth", path, "--out", out).refuses("exists already")
    cli("synth", path, "--out", path, "--force").refuses("is the input")


@pytest.mark.parametrize(("scale", "offset"), [(1.0, 0.5), (1.8, 32.0), (0.00013, 0.0)])
def test_the_constants_of_a_linear_law_are_found(scale, offset):
    rows = [{"x": x, "output": x * scale + offset} for x in (1e9, 2.5e9, 4e9, 7e9 + 1, 9e9)]
    found = synthesize(rows, **SETTINGS)
    assert solution(found.source)(3.0) == pytest.approx(3 * scale + offset)


def test_each_output_has_its_method(rng):
    rows = [{"xs": xs, "output1": sum(xs), "output2": len(xs)} for xs in lists(rng, 40)]
    found = synthesize(rows, **SETTINGS)
    assert solution(found.source)([5, 6, 20]) == (31, 3)
    assert found.methods == ("enumeration", "enumeration")


def test_tiny_floats_are_met_at_their_own_scale(rng):
    rows = [
        {"a": a, "b": b, "output": a * b} for a, b in rng.uniform(1e-10, 9e-10, (20, 2)).tolist()
    ]
    found = synthesize(rows, **SETTINGS)
    assert solution(found.source)(3.0, 4.0) == 12.0


def test_a_list_of_texts_may_hold_only_empty_ones():
    rows = [["", ""], ["ab", "c"], [], [""], ["a", "", "bcd"]] * 3
    found = synthesize([{"texts": r, "output": list(map(len, r))} for r in rows], **SETTINGS)
    assert solution(found.source)(["four", "", "to"]) == [4, 0, 2]
