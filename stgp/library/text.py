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


@primitive
def substring(text: str, start: int, stop: int) -> str:
    return text[start:stop]


@primitive
def rfind(text: str, part: str) -> int:
    """Where it last occurs, or -1 if it is not there."""
    return text.rfind(part)


@primitive
def is_lower(text: str) -> bool:
    return text.islower()


@primitive
def title(text: str) -> str:
    return text.title()


@primitive(raises=ValueError)
def before_first(text: str, separator: str) -> str:
    """All of the text if the separator is not there."""
    return text.partition(separator)[0]


@primitive(raises=ValueError)
def after_first(text: str, separator: str) -> str:
    """Nothing if the separator is not there."""
    return text.partition(separator)[2]


@primitive(raises=ValueError)
def before_last(text: str, separator: str) -> str:
    """Nothing if the separator is not there."""
    return text.rpartition(separator)[0]


@primitive(raises=ValueError)
def after_last(text: str, separator: str) -> str:
    """All of the text if the separator is not there."""
    return text.rpartition(separator)[2]


@primitive
def strip_start(text: str, characters: str) -> str:
    return text.lstrip(characters)


@primitive
def strip_end(text: str, characters: str) -> str:
    return text.rstrip(characters)


@primitive(raises=TypeError)
def pad_start(text: str, width: int, fill: str) -> str:
    limit(width)
    return text.rjust(width, fill)


@primitive(raises=TypeError)
def pad_end(text: str, width: int, fill: str) -> str:
    limit(width)
    return text.ljust(width, fill)


@primitive
def digit_runs(text: str) -> list[str]:
    """Each unbroken run of digits."""
    return "".join(char if char.isdigit() else " " for char in text).split()


@primitive
def letter_runs(text: str) -> list[str]:
    """Each unbroken run of letters."""
    return "".join(char if char.isalpha() else " " for char in text).split()


@primitive
def alphanumeric_runs(text: str) -> list[str]:
    """Each unbroken run of letters and digits."""
    return "".join(char if char.isalnum() else " " for char in text).split()


@primitive
def split_at_capitals(text: str) -> list[str]:
    """The words, where a capital letter starts a new one too."""
    return "".join(" " + char if char.isupper() else char for char in text).split()


@primitive
def float_to_text(number: float) -> str:
    return str(number)


@primitive(raises=ValueError)
def text_to_float(text: str) -> float:
    return float(text)


@primitive(raises=ValueError)
def fixed_point(number: float, decimals: int) -> str:
    limit(decimals)
    return f"{number:.{decimals}f}"


@primitive
def with_commas(number: int) -> str:
    """With a comma between each group of three digits."""
    return f"{number:,}"


TEXT: Group = (
    *(concat, repeat_text, reverse_text, upper, lower, capitalize, strip, prefix, suffix, char_at),
    *(replace, remove, find, count_text, has_text, starts_with, ends_with),
    *(is_letters, is_digits, is_upper, chars, words, split, join, joined),
    *(to_text, to_int, code_of, char_of),
)
MORE_TEXT: Group = (
    *(substring, rfind, is_lower, title, before_first, after_first, before_last, after_last),
    *(strip_start, strip_end, pad_start, pad_end),
    *(digit_runs, letter_runs, alphanumeric_runs, split_at_capitals),
    *(float_to_text, text_to_float, fixed_point, with_commas),
)
