"""The low-level operations that the runtime library is written with.

They express what Python cannot, such as unchecked access to items, and validate no arguments.
"""

from __future__ import annotations

import functools
import inspect

from stgp.compiler import memory
from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import described, has_one_kind
from stgp.compiler.flow import branch, by_kind, by_kinds, contents_of, repeat
from stgp.compiler.forms import Intrinsic, Writer, intrinsic, outlined
from stgp.compiler.kinds import BYTES, ITEM, LIST, STRING, TUPLE, Family
from stgp.compiler.memory import CAPACITY, ITEMS, LENGTH, boxed, header, set_header
from stgp.compiler.numbers import as_index, bits_of
from stgp.compiler.operators import equal_items
from stgp.compiler.values import Tagged, Value

_MIN_CAPACITY = 4


@intrinsic
def hand_back(code: Code, reason: Value) -> None:
    code.hand_back(reason.known)


@intrinsic
def refuse(code: Code, reason: Value, value: Value | None = None) -> None:
    """Fail to compile. `{}` in the reason is replaced by a description of the value."""
    raise UnsupportedError(reason.known.format(value and described(value.families[0])))


@intrinsic
def in_python(code: Code, function: Value, /, *args: Value, **keywords: Value) -> Value:
    """Call a pure function back in Python, even if it has a native form."""
    return call_back(code, function.known, args, keywords)


@intrinsic
def count_iterations(code: Code, turns: Value) -> None:
    """Count loop iterations towards the next poll for Ctrl-C."""
    code.count_iterations(bits_of(turns))


@intrinsic
def is_constant(code: Code, value: Value) -> Value:
    return code.literal(value.is_known)


@intrinsic
def is_struct(code: Code, value: Value) -> Value:
    """Whether a tuple's length is known while compiling."""
    return by_kind(code, value, lambda one: code.literal(one.family.layout == "struct"))


@intrinsic
def for_each_kind(code: Code, value: Value, function: Value) -> Value:
    """`function(value)`, compiled separately for each kind that the value may have."""

    def call(one: Value) -> Value:
        with code.within(one.family):
            return code.call(function, one)

    return by_kind(code, value, call)


@intrinsic
def index(code: Code, value: Value) -> Value:
    """`operator.index`."""
    return value if value.is_known and value.cls is int else code.integer(as_index(code, value))


@intrinsic
def is_or_equals(code: Code, a: Value, b: Value) -> Value:
    """`a is b or a == b`, as containers compare their items."""
    return code.boolean(equal_items(code, a, b))


@intrinsic
def raw_bits(code: Code, value: Value) -> Value:
    """A value's 64 bits as an integer: the address of an object, or the bits of a float."""
    return code.integer(boxed(code, value).bits)


@intrinsic
def shift_right(code: Code, value: Value, count: Value) -> Value:
    """A logical shift: `>>` on an integer that is taken as unsigned."""
    return code.integer(code.op("lshr", bits_of(value), bits_of(count)))


@intrinsic
def rotate_left(code: Code, value: Value, count: Value) -> Value:
    bits = bits_of(value)
    return code.integer(code.math("fshl", bits, bits, bits_of(count), type_="i64"))


@intrinsic
def process_constant(code: Code, number: Value) -> Value:
    """Load an integer constant from the table of constants, instead of compiling it in.

    This keeps a number that differs between processes, such as an address, out of cached code.
    """
    return load_process_constant(code, number.known)


def load_process_constant(code: Code, number: int) -> Value:
    return memory.read_item(code, memory.constant(code, _holder(number)), "0")


@functools.cache
def _holder(number: int) -> list[int]:
    """Wrap a number in a list, the same one on each pass, since `constant` takes no scalars."""
    return [number]


@intrinsic
def new(code: Code, cls: Value, /, **fields: Value) -> Value:
    """Allocate an instance of a class that has a stand-in, with the given fields."""
    kind = code.unit.kind(Family(cls.known, "object"), code.site("new"))
    return memory.new_record(code, kind, dict(fields.items()))


@intrinsic
def is_global(code: Code, target: Tagged) -> Value:
    """Whether every value of an object's kind outlives the call."""
    return code.literal(code.unit.is_only_global(target.kind))


@intrinsic
def before_mutation(code: Code, target: Value) -> None:
    """Mark a list as mutated, and reject a global one. Assigning an attribute does this itself."""
    memory.require_writable(code, boxed(code, contents_of(code, target)))


contents = intrinsic(contents_of)


# Sequences: lists, strings, and tuples that are not structs. A string's items are code points.


def _on_sequences(write: Writer) -> Intrinsic:
    """Make an intrinsic that dispatches on the kinds of its parameters annotated `Tagged`.

    Those must be sequences. They may have several kinds, because a check in a helper, such as
    `_require_string(part)`, does not narrow its caller's variable.
    """
    parameters = list(inspect.signature(write).parameters.values())[1:]
    indexes = [at for at, parameter in enumerate(parameters) if parameter.annotation == "Tagged"]

    @functools.wraps(write)
    def dispatch(code: Code, *args: Value) -> Value:
        def write_one(*sequences: Value) -> Value | None:
            narrowed = list(args)
            for at, sequence in zip(indexes, sequences, strict=True):
                narrowed[at] = boxed(code, sequence)
                if sequence.family.layout != "sequence":
                    raise UnsupportedError(f"it uses {described(sequence.family)} as a sequence")
            return write(code, *narrowed)

        return by_kinds(code, [contents_of(code, args[at]) for at in indexes], write_one)

    return intrinsic(dispatch)


def _new_sequence(family: Family, code: Code, length: Value) -> Value:
    kind = code.unit.kind(family, None if has_one_kind(family) else code.site("new"))
    return memory.new_sequence(code, kind, bits_of(length))


new_list = intrinsic(functools.partial(_new_sequence, LIST))
"""Allocate a list of some length. The caller must set its items."""
new_sequence_tuple = intrinsic(functools.partial(_new_sequence, TUPLE))
new_bytes = intrinsic(functools.partial(_new_sequence, BYTES))
new_string = intrinsic(functools.partial(_new_sequence, STRING))


@intrinsic
def new_integer_list(code: Code, length: Tagged, fill: Value | None = None) -> Value:
    """Allocate a list of integers for a hash table. All have one kind, so they share their code."""
    kind = code.unit.kind(LIST, "integers")
    code.unit.add(kind.field(ITEM), length.kinds)
    result = memory.new_sequence(code, kind, bits_of(length))
    if fill is not None:
        repeat(code, bits_of(length), lambda at: memory.write_item(code, result, at, fill))
    return result


@_on_sequences
def new_sequence_like(code: Code, sequence: Tagged, length: Value) -> Value:
    """Allocate a sequence of the same kind as another. The caller must set its items."""
    return memory.new_sequence(code, sequence.kind, bits_of(length))


@_on_sequences
def item_at(code: Code, sequence: Tagged, position: Value) -> Value:
    return memory.read_item(code, sequence, bits_of(position))


@_on_sequences
def set_item_at(code: Code, sequence: Tagged, position: Value, item: Value) -> None:
    memory.write_item(code, sequence, bits_of(position), item)


@_on_sequences
def set_length(code: Code, sequence: Tagged, length: Value) -> None:
    set_header(code, sequence, LENGTH, bits_of(length))


@_on_sequences
def capacity(code: Code, sequence: Tagged) -> Value:
    """Return a sequence's capacity. For a string, this word caches its hash."""
    return code.integer(header(code, sequence, CAPACITY))


@_on_sequences
def set_capacity(code: Code, sequence: Tagged, count: Value) -> None:
    set_header(code, sequence, CAPACITY, bits_of(count))


@_on_sequences
def resize(code: Code, sequence: Tagged, length: Value) -> None:
    """Change a list's length. The caller must set any new items."""
    memory.require_writable(code, sequence)
    is_full = code.op("icmp sgt", bits_of(length), header(code, sequence, CAPACITY))
    branch(code, is_full, lambda: code.call(_grow, sequence, length), lambda: None, is_rare=True)
    set_header(code, sequence, LENGTH, bits_of(length))


@outlined
def _grow(code: Code, sequence: Tagged, least: Value) -> None:
    """Reallocate a list's items, with room for `least` of them and at least twice its length."""
    size, length = memory.item_bytes(code.unit, sequence.kind), header(code, sequence, LENGTH)
    doubled = code.math("smax", code.op("shl", length, 1), str(_MIN_CAPACITY), type_="i64")
    count = code.math("smax", doubled, bits_of(least), type_="i64")
    items = memory.allocate_items(code, count, size)
    code.move_bytes(items, header(code, sequence, ITEMS), code.op("mul", length, size))
    set_header(code, sequence, ITEMS, items)
    set_header(code, sequence, CAPACITY, count)


@_on_sequences
def copy_items(
    code: Code, target: Tagged, at: Value, source: Tagged, start: Value, count: Value
) -> None:
    """Copy `count` items from `source[start:]` to `target[at:]`. The ranges may overlap."""
    unit = code.unit
    unit.add(target.kind.field(ITEM), unit.read(source.kind.field(ITEM)))
    size = memory.item_bytes(unit, target.kind)
    if size == memory.item_bytes(unit, source.kind):
        addresses = (
            code.op("add", header(code, sequence, ITEMS), code.op("mul", bits_of(first), size))
            for sequence, first in ((target, at), (source, start))
        )
        code.move_bytes(next(addresses), next(addresses), code.op("mul", bits_of(count), size))
        return

    def copy_one(offset: str) -> None:
        item = memory.read_item(code, source, code.op("add", bits_of(start), offset))
        memory.write_item(code, target, code.op("add", bits_of(at), offset), item)

    repeat(code, bits_of(count), copy_one)
