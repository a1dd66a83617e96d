"""From a few examples on strings, the program that generalises wins over those that merely fit."""

import pytest

import stgp
from stgp import primitive
from stgp.deduction.literals import aligned_offsets, suggested_strings
from stgp.synthesis import synthesize
from tests.samples import set_of

SETTINGS = {"seed": 1, "workers": 1, "seconds": 600}
CHORES = {
    "a separator, not an offset": (
        lambda s: s.split("-")[1] + "!",
        ["ab-cde", "fg-hij", "kl-mno"],
        "p-qrstu",
    ),
    "a whole number, not a fixed zero and a digit": (
        lambda s: f"{s[:4]}-{s[4:6]}",
        ["19850717", "20020621", "19500528"],
        "19991103",
    ),
    "every word, not the first two": (
        lambda s: ".".join(word[0] for word in s.split()).upper(),
        ["red maple", "holm oak tree", "silver birch"],
        "a weeping willow tree",
    ),
    "many pieces": (
        lambda s: f"[{s[:2]}] {s[5:]}/{s[2:5]} ok",
        ["41555501", "21275598", "30758314"],
        "99812367",
    ),
}


@pytest.mark.parametrize("name", CHORES)
def test_the_general_program_wins(name):
    right, given, fresh = CHORES[name]
    found = synthesize([{"text": s, "output": right(s)} for s in given], **SETTINGS)
    exec(found.source, names := {})
    assert names["solution"](fresh) == right(fresh), found.source


@primitive
def glue(left: str, right: str) -> str:
    return f"{left}{right}"


@primitive(raises=(IndexError, ValueError))
def field(record: str, separator: str, index: int) -> str:
    return record.split(separator)[index]


def test_a_users_own_primitives_are_joined_without_inverses():
    constants = [stgp.ephemeral(str, lambda rng: " "), stgp.ephemeral(int, low=0, high=5)]
    primitives = set_of([glue, field, *constants], {"record": str}, str)
    records = ["ng;ada;7", "silva;bo;41", "wu;carlos;305", "okafor;eve;12"]
    examples = [(s, "{1} {0} is in room {2}.".format(*s.split(";"))) for s in records]
    result = stgp.solve(stgp.Problem.from_examples(primitives, examples[:3]), **SETTINGS)
    assert result.method == "deduction"
    assert result.best.program(records[3]) == examples[3][1]


def test_the_examples_suggest_separators_keywords_and_edits():
    inputs = [["id=4, to Reno St."], ["id=71, to Tulsa St."]]
    suggested = suggested_strings(inputs, ["Reno Street; 4", "Tulsa Street; 71"])
    assert {"=", ", ", "id=", "; ", "to "} <= set(suggested)
    assert not {"Reno", "Reno ", "Tulsa"} & set(suggested)
    assert {2, 5} <= aligned_offsets([["abcdefg"], ["hijklmn"]], ["<cde>", "<jkl>"])
