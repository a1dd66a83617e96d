"""Primitives on strings. A character is a string of length 1."""

from stgp.library.limits import limit
from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group


@primitive
def concat(first: str, second: str) -> str:
    """One string followed by another."""
    limit(len(first) + len(second))
    return first + second


@primitive
def repeat_text(text: str, count: int) -> str:
    """A string so many times over."""
    limit(len(text) * count)
    return text * count


@primitive
def reverse_text(text: str) -> str:
    """The characters in reverse order."""
    return text[::-1]


@primitive
def upper(text: str) -> str:
    """In upper case."""
    limit(len(text))
    return text.upper()


@primitive
def lower(text: str) -> str:
    """In lower case."""
    return text.lower()


@primitive
def capitalize(text: str) -> str:
    """The first character in upper case, and the rest in lower."""
    return text.capitalize()


@primitive
def strip(text: str) -> str:
    """Without the whitespace at either end."""
    return text.strip()


@primitive
def prefix(text: str, end: int) -> str:
    """The slice `text[:end]`."""
    return text[:end]


@primitive
def suffix(text: str, start: int) -> str:
    """The slice `text[start:]`."""
    return text[start:]


@primitive(raises=IndexError)
def char_at(text: str, index: int) -> str:
    """The character at an index, which counts from the end if it is negative."""
    return text[index]


@primitive
def replace(text: str, old: str, new: str) -> str:
    """With each occurrence of one string replaced by another."""
    limit(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


@primitive
def remove(text: str, part: str) -> str:
    """Without any occurrence of a part."""
    return text.replace(part, "")


@primitive
def find(text: str, part: str) -> int:
    """The index at which a part first occurs, or -1."""
    return text.find(part)


@primitive
def count_text(text: str, part: str) -> int:
    """How often a part occurs, without overlapping."""
    return text.count(part)


@primitive
def has_text(text: str, part: str) -> bool:
    """Whether a part occurs."""
    return part in text


@primitive
def starts_with(text: str, part: str) -> bool:
    """Whether it starts with a part."""
    return text.startswith(part)


@primitive
def ends_with(text: str, part: str) -> bool:
    """Whether it ends with a part."""
    return text.endswith(part)


@primitive
def is_letters(text: str) -> bool:
    """Whether it is not empty and has only letters."""
    return text.isalpha()


@primitive
def is_digits(text: str) -> bool:
    """Whether it is not empty and has only digits."""
    return text.isdigit()


@primitive
def is_upper(text: str) -> bool:
    """Whether it has a capital letter and none in lower case."""
    return text.isupper()


@primitive
def chars(text: str) -> list[str]:
    """The characters, as a list."""
    return list(text)


@primitive
def words(text: str) -> list[str]:
    """The parts between runs of whitespace."""
    return text.split()


@primitive(raises=ValueError)
def split(text: str, separator: str) -> list[str]:
    """The parts between the occurrences of a separator."""
    return text.split(separator)


@primitive
def join(separator: str, parts: list[str]) -> str:
    """Some strings, with a separator between each two."""
    limit(len(separator) * len(parts) + sum(map(len, parts)))
    return separator.join(parts)


@primitive
def joined(parts: list[str]) -> str:
    """Some strings, one after another."""
    limit(sum(map(len, parts)))
    return "".join(parts)


@primitive
def to_text(number: int) -> str:
    """An integer in decimal."""
    return str(number)


@primitive(raises=ValueError)
def to_int(text: str) -> int:
    """The integer that a string spells."""
    return int(text)


@primitive(raises=TypeError)
def code_of(char: str) -> int:
    """The code point of one character."""
    return ord(char)


@primitive(raises=ValueError)
def char_of(code: int) -> str:
    """The character with a code point."""
    return chr(code)


@primitive
def substring(text: str, start: int, stop: int) -> str:
    """The slice `text[start:stop]`."""
    return text[start:stop]


@primitive
def rfind(text: str, part: str) -> int:
    """The index at which a part last occurs, or -1."""
    return text.rfind(part)


@primitive
def is_lower(text: str) -> bool:
    """Whether it has a letter in lower case and no capital."""
    return text.islower()


@primitive
def title(text: str) -> str:
    """Each word with its first letter in upper case, and the rest in lower."""
    return text.title()


@primitive(raises=ValueError)
def before_first(text: str, separator: str) -> str:
    """What comes before the first separator, or all of it if there is none."""
    return text.partition(separator)[0]


@primitive(raises=ValueError)
def after_first(text: str, separator: str) -> str:
    """What comes after the first separator, or nothing if there is none."""
    return text.partition(separator)[2]


@primitive(raises=ValueError)
def before_last(text: str, separator: str) -> str:
    """What comes before the last separator, or nothing if there is none."""
    return text.rpartition(separator)[0]


@primitive(raises=ValueError)
def after_last(text: str, separator: str) -> str:
    """What comes after the last separator, or all of it if there is none."""
    return text.rpartition(separator)[2]


@primitive
def strip_start(text: str, characters: str) -> str:
    """Without any of some characters at its start."""
    return text.lstrip(characters)


@primitive
def strip_end(text: str, characters: str) -> str:
    """Without any of some characters at its end."""
    return text.rstrip(characters)


@primitive(raises=TypeError)
def pad_start(text: str, width: int, fill: str) -> str:
    """Filled up to a width, with one character at its start."""
    limit(width)
    return text.rjust(width, fill)


@primitive(raises=TypeError)
def pad_end(text: str, width: int, fill: str) -> str:
    """Filled up to a width, with one character at its end."""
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
    """A float as Python writes it."""
    return str(number)


@primitive(raises=ValueError)
def text_to_float(text: str) -> float:
    """The float that a string spells."""
    return float(text)


@primitive(raises=ValueError)
def fixed_point(number: float, decimals: int) -> str:
    """A float, rounded to so many decimals."""
    limit(decimals)
    return f"{number:.{decimals}f}"


@primitive
def with_commas(number: int) -> str:
    """An integer with a comma between each group of three digits."""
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
