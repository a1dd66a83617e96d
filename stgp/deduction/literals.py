"""The separators, keywords, replacements and offsets that some examples on strings suggest."""

from __future__ import annotations

import collections
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

_MOST_SEPARATORS, _MOST_KEYWORDS, _MOST_ADDED = 10, 6, 6
_MOST_OFFSETS, _MOST_OFFSETS_FROM_THE_END = 40, 12
_LONGEST_LITERAL = 20

_MARKS = re.compile(r"[\W_]+")
_TOKENS = re.compile(r"[^\W\d_]+|\d+|[\W_]")


def suggested_strings(inputs: Sequence[Sequence[str]], outputs: Sequence[str]) -> list[str]:
    """What pipelines might split at, take out or put in. `inputs` are the strings of each row."""
    separators = _common([[m for text in row for m in _marks(text)] for row in inputs], 1)
    often = max(2, (len(inputs) + 1) // 2)
    keywords = _common([[k for text in row for k in _keywords(text)] for row in inputs], often)
    added = _common(map(_marks, outputs), 1)
    edits = _common(map(_edits, inputs, outputs), often)
    zero = ["0"] * any("0" in text for row in (*inputs, outputs) for text in row)
    found = [
        *separators[:_MOST_SEPARATORS],
        *added[:_MOST_ADDED],
        *keywords[:_MOST_KEYWORDS],
        *edits[:_MOST_KEYWORDS],
        *zero,
    ]
    return [text for text in dict.fromkeys(found) if len(text) <= _LONGEST_LITERAL]


def suggested_offsets(texts: Iterable[str]) -> list[int]:
    """Indexes and widths, as far as the longest of some strings."""
    longest = max(map(len, texts), default=0)
    from_the_end = range(-1, -min(longest, _MOST_OFFSETS_FROM_THE_END) - 1, -1)
    return [*range(min(longest, _MOST_OFFSETS) + 1), *from_the_end]


def aligned_offsets(inputs: Sequence[Sequence[str]], outputs: Sequence[str]) -> set[int]:
    """The offsets at which the first string of every row starts or stops being in its output."""
    pairs = [
        (row[0].lower(), output.lower()) for row, output in zip(inputs, outputs, strict=True) if row
    ]

    def shows(at: int) -> bool:
        """Whether the two characters from an offset on are in the output."""
        parts = ((text[at:][:2], output) for text, output in pairs)
        return all(len(part) == 2 and part in output for part, output in parts)

    shortest = min((len(text) for text, _ in pairs), default=0)
    shown = set(filter(shows, range(-shortest, shortest)))
    return {at for at in shown if at - 1 not in shown} | {
        at + 2 for at in shown if at + 1 not in shown
    }


def _common(rows: Iterable[Iterable[str]], least: int) -> list[str]:
    """The strings that are in at least so many rows, the commonest first."""
    counts = collections.Counter(text for row in rows for text in dict.fromkeys(row) if text)
    return [text for text, count in counts.most_common() if count >= least]


def _marks(text: str) -> list[str]:
    """Each character that is no letter or digit, and each run of them."""
    runs = _MARKS.findall(text)
    return [*"".join(runs), *runs]


def _keywords(text: str) -> Iterator[str]:
    """Each word with the marks that follow it, and with those on both sides."""
    for before, word, after in re.findall(r"([\W_]*)([^\W\d_]+)(?=([\W_]*))", text):
        yield word + after
        yield before + word + after


def _edits(texts: Sequence[str], output: str) -> Iterator[str]:
    """The tokens that are taken out of a row's first string, and put in, to give its output."""
    old, new = _TOKENS.findall(texts[0] if texts else ""), _TOKENS.findall(output)
    for action, *spans in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if action != "equal":
            yield "".join(old[spans[0] : spans[1]])
            yield "".join(new[spans[2] : spans[3]])
