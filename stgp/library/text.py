"""Text. A character is a text of length 1."""

from stgp.library.limits import limit
from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group


@primitive
def concat(first: str, second: str) -> str:
    limit(len(first) + len(second))
    return first + second


@primitive
def repeat_text(text: str, count: int) -> str:
    limit(len(text) * count)
    return text * count


@primitive
def reverse_text(text: str) -> str:
    return text[::-1]


@primitive
def upper(text: str) -> str:
    limit(len(text))
    return text.upper()


@primitive
def lower(text: str) -> str:
    return text.lower()


@primitive
def capitalize(text: str) -> str:
    return text.capitalize()


@primitive
def strip(text: str) -> str:
    return text.strip()


@primitive
def prefix(text: str, end: int) -> str:
    return text[:end]


@primitive
def suffix(text: str, start: int) -> str:
    return text[start:]


@primitive(raises=IndexError)
def char_at(text: str, index: int) -> str:
    return text[index]


@primitive
def replace(text: str, old: str, new: str) -> str:
    limit(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


@primitive
def remove(text: str, part: str) -> str:
    return text.replace(part, "")


@primitive
def find(text: str, part: str) -> int:
    """-1 if it is not there."""
    return text.find(part)


@primitive
def count_text(text: str, part: str) -> int:
    return text.count(part)


@primitive
def has_text(text: str, part: str) -> bool:
    return part in text


@primitive
def starts_with(text: str, part: str) -> bool:
    return text.startswith(part)


@primitive
def ends_with(text: str, part: str) -> bool:
    return text.endswith(part)


@primitive
def is_letters(text: str) -> bool:
    return text.isalpha()


@primitive
def is_digits(text: str) -> bool:
    return text.isdigit()


@primitive
def is_upper(text: str) -> bool:
    return text.isupper()


@primitive
def chars(text: str) -> list[str]:
    return list(text)


@primitive
def words(text: str) -> list[str]:
    return text.split()


@primitive(raises=ValueError)
def split(text: str, separator: str) -> list[str]:
    return text.split(separator)


@primitive
def join(separator: str, parts: list[str]) -> str:
    limit(len(separator) * len(parts) + sum(map(len, parts)))
    return separator.join(parts)


@primitive
def joined(parts: list[str]) -> str:
    limit(sum(map(len, parts)))
    return "".join(parts)


@primitive
def to_text(number: int) -> str:
    return str(number)


@primitive(raises=ValueError)
def to_int(text: str) -> int:
    return int(text)


@primitive(raises=TypeError)
def code_of(char: str) -> int:
    return ord(char)


@primitive(raises=ValueError)
def char_of(code: int) -> str:
    return chr(code)


TEXT: Group = (
    *(concat, repeat_text, reverse_text, upper, lower, capitalize, strip, prefix, suffix, char_at),
    *(replace, remove, find, count_text, has_text, starts_with, ends_with),
    *(is_letters, is_digits, is_upper, chars, words, split, join, joined),
    *(to_text, to_int, code_of, char_of),
)
