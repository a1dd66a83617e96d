"""Remembers the results of callbacks, so that a repeated call does not leave native code.

Each thread has a hash table with linear probing. Native code searches it, and Python adds to it.
An entry is a row of `packing.Images` for the result, followed by the key. A key is its own size in
bytes, the callback's index, NumPy's error settings, a tag and a word for each argument, and then
the characters of any strings.
"""

from __future__ import annotations

import array
import contextlib
import decimal
import fractions
from collections.abc import Hashable, Sequence

import numpy as np

from stgp.compiler import kinds
from stgp.compiler.addresses import BYTES, WORDS, address_of, c_address
from stgp.compiler.code import Code, Label, Unreachable
from stgp.compiler.context import Word
from stgp.compiler.families import is_library, is_library_value
from stgp.compiler.flow import by_kind, enter, repeat
from stgp.compiler.images import copy_image
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family
from stgp.compiler.memory import ITEMS, LENGTH, allocate, boxed, header
from stgp.compiler.numbers import bits_of
from stgp.compiler.packing import IMAGE_BYTES, Segment
from stgp.compiler.values import Value

_TEXTS = (kinds.STRING, kinds.BYTES)
_SLOT_BITS = 17
_MAX_ENTRIES = 1 << (_SLOT_BITS - 1)
_MAX_WORDS = 1 << 21
_HASH_FACTOR = 0x2545F4914F6CDD1D


def can_be_key(family: Family) -> bool:
    """Whether an argument's bits, or a string's characters, decide a pure function's result."""
    if family.layout == "foreign":
        return is_library_value(family) and family.cls is not np.ndarray
    if family.layout == "scalar":
        return not _has_users_formatting(family.cls)
    return family.layout == "static" or family in _TEXTS


def _has_users_formatting(cls: type) -> bool:
    """Whether an enum makes its text with the user's code, which may read globals."""
    methods = (getattr(cls, name) for name in ("__str__", "__repr__", "__format__"))
    return not all(map(is_library, methods))


def write_lookup(code: Code, request: Value, words: Value, *args: Value) -> Value:
    """Find a callback's result, or else have Python compute it.

    `words` is the address of the arguments, as Python takes them, and two more words. This returns
    the address of the result's tag and bits, or a negative `CallbackFailure`.
    """
    table, given, found = code.word(Word.MEMO), bits_of(words), Label()
    code.hand_back_if(code.op("icmp eq", table, 0), "it calls a library function")
    key = _write_key(code, request, args)
    size, first = code.load(key), _write_hash(code, key)

    def ask_python(slot: str) -> None:
        code.store(key, given, 2 * WORD * len(args))
        code.store(slot, given, 2 * WORD * len(args) + WORD)
        code.set_word(Word.ARGUMENTS, given)
        code.call_host(bits_of(request))
        outcome = code.load(given)
        code.when(code.op("icmp slt", outcome, 0), lambda: code.return_value(code.integer(outcome)))
        code.goto(found, code.integer(code.load(given, WORD)))

    def probe(step: str) -> None:
        index = code.op("and", code.op("add", first, step), (1 << _SLOT_BITS) - 1)
        slot = code.op("add", table, code.op("mul", index, WORD))
        entry = code.load(slot)
        code.when(code.op("icmp eq", entry, 0), lambda: ask_python(slot))
        other = code.op("add", entry, IMAGE_BYTES)
        common = code.math("smin", size, code.load(other), type_="i64")
        operands = ("i64", key), ("i64", other), ("i64", common)
        order = code.call_c("i32", "libc.memcmp", *operands, address=c_address("memcmp"))
        is_same = code.let(f"icmp eq i32 {order}, 0")
        code.when(is_same, lambda: code.goto(found, code.integer(entry)), is_rare=False)

    repeat(code, str(1 << _SLOT_BITS), probe, is_plain=True)
    with contextlib.suppress(Unreachable):
        code.hand_back("the table of callbacks' results is full")
    entry = bits_of(enter(code, found))
    code.set_word(Word.HEAP_TOP, key)  # This frees the key.
    # A scalar or a foreign result is read in place. Any other may be changed, so it is copied.
    has_no_links = code.op("icmp eq", code.load(entry, 3 * WORD), 0)
    code.when(
        has_no_links, lambda: code.return_value(code.integer(code.load(entry))), is_rare=False
    )
    return code.integer(copy_image(code, entry))


def _write_key(code: Code, request: Value, args: Sequence[Value]) -> str:
    """Write a key at the top of the heap, and return its address."""
    key = allocate(code, WORD * (3 + 2 * len(args)))
    code.store(bits_of(request), key, WORD)
    code.store(code.word(Word.IGNORED_FLOAT_ERRORS), key, 2 * WORD)

    def word_of(one: Value) -> Value:
        value = boxed(code, one)
        if one.family not in _TEXTS:
            return code.integer(value.bits)
        size = code.op("mul", header(code, value, LENGTH), WORD)
        code.move_bytes(allocate(code, size), header(code, value, ITEMS), size)
        return code.integer(size)

    for at, value in enumerate(args):
        code.store(boxed(code, value).tag, key, WORD * (3 + 2 * at))
        code.store(bits_of(by_kind(code, value, word_of)), key, WORD * (4 + 2 * at))
    code.store(code.op("sub", code.word(Word.HEAP_TOP), key), key)
    return key


def _write_hash(code: Code, key: str) -> str:
    """Return the index of the first slot to try for a key."""
    state = code.stack_words(1)
    code.store(0, state)

    def mix(at: str) -> None:
        joined = code.op("xor", code.load(state), code.load(key, code.op("mul", at, WORD)))
        folded = code.op("xor", joined, code.op("lshr", joined, 32))
        code.store(code.op("mul", folded, _HASH_FACTOR), state)

    repeat(code, code.op("udiv", code.load(key), WORD), mix, is_plain=True)
    return code.op("lshr", code.load(state), 64 - _SLOT_BITS)


class Memo:
    """One thread's table. When it is full it takes no more entries, until `clear_if_full`."""

    def __init__(self) -> None:
        self._slots = np.zeros(1 << _SLOT_BITS, np.int64)
        self._entries: list[object] = []
        self._interned: dict[Hashable, object] = {}
        self._words = 0

    @property
    def address(self) -> int:
        return address_of(self._slots)

    @property
    def _is_full(self) -> bool:
        return len(self._entries) >= _MAX_ENTRIES or self._words >= _MAX_WORDS

    def clear_if_full(self) -> None:
        """Call this only between native calls, since results refer to what entries keep alive."""
        if self._is_full:
            self._slots[:], self._entries, self._interned, self._words = 0, [], {}, 0

    def interned(self, result: object) -> object:
        """Return one object for all identical fractions or decimals, since keys hold their `id`."""
        if self._is_full:
            return result
        if type(result) is fractions.Fraction:
            return self._interned.setdefault(result.as_integer_ratio(), result)
        if type(result) is decimal.Decimal and not result.is_nan():
            return self._interned.setdefault(str(result), result)
        return result

    def add(self, key: int, slot: int, image: Segment, kept: list[object]) -> int:
        """Make an entry, and return its address. `key` and `slot` are addresses too.

        `kept` has the objects that the key and the image refer to. The entry is appended to it, so
        the caller must keep it until the native call ends.
        """
        links = array.array("q", image.links.get(image, ()))
        entry = array.array("q", (*image.words.buffer_info(), *links.buffer_info()))
        entry.frombytes(BYTES[key : key + WORDS[key // WORD]])
        kept += image.words, links, entry
        address, _ = entry.buffer_info()
        if not self._is_full:
            self._entries.append(kept)
            self._words += len(image.words) + len(entry)
            WORDS[slot // WORD] = address
        return address
