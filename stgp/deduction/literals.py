"""The separators, keywords, replacements and offsets that some examples on strings suggest."""

from __future__ import annotations

import collections
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

_MAX_SEPARATORS, _MAX_KEYWORDS, _MAX_ADDED = 10, 6, 6
_MAX_OFFSETS, _MAX_OFFSETS_FROM_THE_END = 40, 12
_LONGEST_LITERAL = 20

_PUNCTUATION = re.compile(r"[\W_]+")
_TOKENS = re.compile(r"[^\W\d_]+|\d+|[\W_]")


def suggested_strings(inputs: Sequence[Sequence[str]], outputs: Sequence[str]) -> list[str]:
    """Strings that a pipeline might split at, remove or insert.

    `inputs` has the strings of each row.
    """
    separators = _common([[m for text in row for m in _punctuation(text)] for row in inputs], 1)
    often = max(2, (len(inputs) + 1) // 2)
    keywords = _common([[k for text in row for k in _keywords(text)] for row in inputs], often)
    added = _common(map(_punctuation, outputs), 1)
    edits = _common(map(_edits, inputs, outputs), often)
    zero = ["0"] * any("0" in text for row in (*inputs, outputs) for text in row)
    found = [
        *separators[:_MAX_SEPARATORS],
        *added[:_MAX_ADDED],
        *keywords[:_MAX_KEYWORDS],
        *edits[:_MAX_KEYWORDS],
        *zero,
    ]
    return [text for text in dict.fromkeys(found) if len(text) <= _LONGEST_LITERAL]


def suggested_offsets(texts: Iterable[str]) -> list[int]:
    """Integers to try as indexes and widths, up to the length of the longest string."""
    longest = max(map(len, texts), default=0)
    from_the_end = range(-1, -min(longest, _MAX_OFFSETS_FROM_THE_END) - 1, -1)
    return [*range(min(longest, _MAX_OFFSETS) + 1), *from_the_end]


def aligned_offsets(inputs: Sequence[Sequence[str]], outputs: Sequence[str]) -> set[int]:
    """The offsets where a part that every output copies from its first input starts or ends."""
    pairs = [
        (row[0].lower(), output.lower()) for row, output in zip(inputs, outputs, strict=True) if row
    ]

    def is_copied(at: int) -> bool:
        """Whether the two characters from an offset on are in the output."""
        parts = ((text[at:][:2], output) for text, output in pairs)
        return all(len(part) == 2 and part in output for part, output in parts)

    shortest = min((len(text) for text, _ in pairs), default=0)
    copied = set(filter(is_copied, range(-shortest, shortest)))
    starts = {at for at in copied if at - 1 not in copied}
    ends = {at + 2 for at in copied if at + 1 not in copied}
    return starts | ends


def _common(rows: Iterable[Iterable[str]], min_rows: int) -> list[str]:
    """The strings that occur in at least `min_rows` rows, the commonest first."""
    counts = collections.Counter(text for row in rows for text in dict.fromkeys(row) if text)
    return [text for text, count in counts.most_common() if count >= min_rows]


def _punctuation(text: str) -> list[str]:
    """Each character that is not a letter or a digit, and each run of such characters."""
    runs = _PUNCTUATION.findall(text)
    return [*"".join(runs), *runs]


def _keywords(text: str) -> Iterator[str]:
    """Each word with the punctuation after it, and with the punctuation on both sides."""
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
