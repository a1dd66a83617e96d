"""Inverses of the primitives on text."""

from collections.abc import Iterable

from stgp.library import text as stock
from stgp.library.inverses import lists

stock.concat.inverse(lists.after)
stock.concat.inverse(lists.before)
stock.reverse_text.inverse(lists.backwards)
stock.joined.inverse(lists.parts)


@stock.joined.inverse
def _characters(result: str) -> list[list[str]]:
    return [list(result)]


@stock.join.inverse
def _parts(result: str, separator: str) -> list[list[str]]:
    return [result.split(separator)] if result else [[], [""]]


@stock.prefix.inverse
def _ends(result: str, text: str) -> Iterable[object]:
    return lists.ends_of_prefix(result, text)


@stock.suffix.inverse
def _starts(result: str, text: str) -> Iterable[object]:
    return lists.starts_of_suffix(result, text)


@stock.char_at.inverse
def _indexes(result: str, text: str) -> list[int]:
    return list(lists.starts_of(result, text)) if len(result) == 1 else []


@stock.repeat_text.inverse
def _counts(result: str, text: str) -> list[object]:
    if not text:
        return [] if result else [...]
    count = len(result) // len(text)
    return [count] if text * count == result else []


@stock.to_text.inverse
def _number(result: str) -> list[int]:
    return [int(result)] if str(int(result)) == result else []


@stock.char_of.inverse
def _code(result: str) -> list[int]:
    return [ord(result)] if len(result) == 1 else []
