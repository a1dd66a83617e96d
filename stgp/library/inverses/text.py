"""Inverses of the primitives on strings. Many reuse those for lists, which take any sequence."""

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


@stock.substring.inverse
def _bounds(result: str, text: str) -> Iterable[object]:
    return lists.bounds(result, text)


@stock.float_to_text.inverse
def _float(result: str) -> list[float]:
    return [float(result)] if str(float(result)) == result else []


@stock.with_commas.inverse
def _grouped_number(result: str) -> list[int]:
    number = int(result.replace(",", ""))
    return [number] if f"{number:,}" == result else []


@stock.upper.inverse
def _lower_case(result: str) -> list[str]:
    """Many strings have this upper case. Only the likeliest one is offered."""
    return [result.lower()] if result.isupper() else []


@stock.pad_start.inverse
def _without_leading(result: str, fill: str) -> list[tuple[str, int]]:
    return [(result.lstrip(fill), len(result))] if len(fill) == 1 else []


@stock.pad_end.inverse
def _without_trailing(result: str, fill: str) -> list[tuple[str, int]]:
    return [(result.rstrip(fill), len(result))] if len(fill) == 1 else []
