"""Values in memory: allocating them, and reading and writing their fields and items.

A struct or an object has a word for each field, from its address upwards. A field that may hold
several kinds also has a tag, in the mirrored word below the address. An item of a sequence is one
word, or a word and then a tag.
"""

import types
from collections.abc import Hashable, Mapping, Sequence

from stgp.compiler.absorbing import absorb
from stgp.compiler.code import Code
from stgp.compiler.context import WRITES_GLOBAL, Failure, Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import family_of, has_one_kind, no_native_form
from stgp.compiler.forms import Intrinsic
from stgp.compiler.inference import GLOBAL, LOCAL, MUTATED, Inference
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import (
    IDENTITY_HASH,
    ITEM,
    MISSING,
    BitsLayout,
    Family,
    Identity,
    Kind,
    KindSet,
    static_family,
    tuple_family,
)
from stgp.compiler.scalars import encode
from stgp.compiler.unit import ObjectConstant
from stgp.compiler.values import Deferred, Tagged, Unboxed, Value, of_kind, of_kinds

LENGTH, ITEMS, CAPACITY = 0, WORD, 2 * WORD
HEADER_BYTES = 3 * WORD

_MAX_COUNT = 1 << 40
_ALWAYS_STATIC = {type, types.FunctionType, types.BuiltinFunctionType, Intrinsic}
"""The classes of most constants, which `lift` tries first."""


def allocate(code: Code, size: str | int) -> str:
    """Allocate bytes from the heap, and return their address. `size` is a multiple of a word."""
    code.function.allocates = True
    address = code.word(Word.HEAP_TOP)
    top = code.op("add", address, size)
    code.fail_if(code.op("icmp ugt", top, code.word(Word.HEAP_END)), Failure.OUT_OF_MEMORY)
    code.set_word(Word.HEAP_TOP, top)
    return address


def allocate_items(code: Code, count: str, size: int) -> str:
    """Allocate `count` items of `size` bytes each, rounded up to a word."""
    code.fail_if(code.op("icmp ugt", count, _MAX_COUNT), Failure.OUT_OF_MEMORY)
    return allocate(code, code.op("and", code.op("add", code.op("mul", count, size), 7), -WORD))


def tag_words(inference: Inference, kind: Kind) -> int:
    """Return how many words of tags a struct or an object has below its address."""
    fields = inference.fields(kind.family).items()
    return max(
        (at + 1 for name, at in fields if len(inference.read(kind.field(name))) > 1), default=0
    )


def new_record(code: Code, kind: Kind, fields: Mapping[Hashable, Value]) -> Tagged:
    """Allocate a struct or an object. An omitted field is set to `MISSING` if it may hold that."""
    unit, values = code.unit, {name: boxed(code, value, name) for name, value in fields.items()}
    for name, value in values.items():
        unit.position(kind.family, name)
        unit.add(kind.field(name), value.kinds)
    unit.mark(kind.field(LOCAL))
    names, below = unit.fields(kind.family), WORD * tag_words(unit, kind)
    address = allocate(code, below + WORD * max(len(names), 1))
    record = of_kind(kind, code.op("add", address, below) if below else address)
    for name in list(names):
        if name in values:
            write_field(code, record, name, values[name])
        elif name == IDENTITY_HASH:
            offset = code.op("sub", record.bits, code.word(Word.HEAP_START))
            write_field(code, record, name, code.integer(code.op("lshr", offset, 3)))
        elif static_family(MISSING) in [k.family for k in unit.read(kind.field(name))]:
            write_field(code, record, name, code.static(MISSING))
    return record


def boxed(code: Code, value: Value, *detail: Hashable) -> Tagged:
    """Return any value as a tag and 64 bits, storing a struct in memory if necessary.

    `detail` gives different kinds to several values that are boxed at one site.
    """
    if isinstance(value, Deferred):
        value = value.materialise(code)
    if isinstance(value, Tagged):
        return value
    assert isinstance(value, Unboxed)
    if value.is_known:
        return constant(code, value.known, code.site(*detail))
    site = None if has_one_kind(value.struct) else code.site(*detail)
    fields = {at: boxed(code, field, *detail, at) for at, field in enumerate(value.fields)}
    return new_record(code, code.unit.kind(value.struct, site), dict(fields.items()))


def lift(code: Code, value: object) -> Value:
    """Return a Python object as a compile-time constant."""
    if type(value) in _ALWAYS_STATIC:
        return code.static(value)
    family = family_of(value)
    if family.layout == "scalar":
        return code.literal(value)
    if family.layout == "static":
        return code.static(value)
    if isinstance(value, tuple) and family.layout == "struct":
        return Unboxed(family, tuple([lift(code, item) for item in value]), value)
    if type(value) is complex:
        return Unboxed(family, (code.literal(value.real), code.literal(value.imag)))
    return constant(code, value)


def new_tuple(items: Sequence[Value]) -> Unboxed:
    return Unboxed(tuple_family(len(items)), tuple(items))


def _constant_key(value: object) -> Hashable:
    """Return a constant's key. Strings and short tuples go by value, as each pass remakes them."""
    family = family_of(value)
    if isinstance(value, tuple) and family.layout == "struct":
        return family, tuple(map(_constant_key, value))
    if family.layout == "scalar":
        return family, encode(value)
    return value if family.cls is str else Identity(value)


def constant(code: Code, value: object, site: Hashable = None) -> Tagged:
    """Load a Python object from the table of constants, which is packed after compiling."""
    unit, key = code.unit, (_constant_key(value), site)
    if key not in unit.constant_numbers:
        unit.constant_numbers[key] = len(unit.constants)
        unit.constants.append(ObjectConstant(value, kinds := KindSet()))
        absorb(unit, kinds, [value], is_global=True)
        unit.note_names(value if isinstance(value, tuple | list | dict) else [value])
    number = unit.constant_numbers[key]
    (kind,) = unit.read(unit.constants[number].kinds)
    table = code.load_invariant("%context", WORD * Word.CONSTANTS)
    return of_kind(kind, code.load_invariant(table, WORD * number), value)


def _require_layout(value: Tagged, *layouts: BitsLayout) -> None:
    """Refuse a value of another layout, such as a foreign instance of a subclass of `list`."""
    for kind in value.kinds:
        if kind.family.layout not in layouts:
            raise no_native_form(kind.family)


def _region(family: Family, name: Hashable) -> str:
    return f"field {name}" if family.layout == "object" and isinstance(name, str) else "field"


def read_field(code: Code, record: Value, name: Hashable) -> Value:
    if isinstance(record, Unboxed):
        assert isinstance(name, int)
        return record.fields[name]
    assert isinstance(record, Tagged)
    _require_layout(record, "struct", "object")
    kinds = code.members(record.kind.field(name))
    at, region = WORD * code.unit.position(record.family, name), _region(record.family, name)
    tag = code.load(record.bits, -WORD - at, region) if len(kinds) > 1 else ""
    return of_kinds(kinds, tag, code.load(record.bits, at, region))


def fields_of(code: Code, struct: Value) -> tuple[Value, ...]:
    return tuple([read_field(code, struct, at) for at in range(struct.family.size)])


def write_field(code: Code, record: Tagged, name: Hashable, value: Value) -> None:
    """Store a field. Unless the record is new, call `require_writable` first."""
    stored, kinds = boxed(code, value, name), record.kind.field(name)
    at, region = WORD * code.unit.position(record.family, name), _region(record.family, name)
    code.unit.add(kinds, stored.kinds)
    code.store(stored.bits, record.bits, at, region)
    if len(code.unit.read(kinds)) > 1:
        code.store(stored.tag, record.bits, -WORD - at, region)


def require_writable(code: Code, target: Tagged) -> None:
    """Mark a list or an object as mutated, and refuse or hand back if it is a global."""
    unit, kind = code.unit, target.kind
    unit.mark(kind.field(MUTATED))
    if unit.is_marked(kind.field(GLOBAL)):
        if unit.is_only_global(kind):
            code.refuse(UnsupportedError(f"it changes a global {target.cls.__name__}"))
        require_in_heap(code, target.bits)


def require_in_heap(code: Code, address: str) -> None:
    """Hand back unless an address is in the heap, which is all that native code may change."""
    start = code.word(Word.HEAP_START)
    size = code.op("sub", code.word(Word.HEAP_END), start)
    is_outside = code.op("icmp ugt", code.op("sub", address, start), size)
    code.fail_if(is_outside, Failure.HANDED_BACK, code.unit.reason(WRITES_GLOBAL))


def item_bytes(inference: Inference, kind: Kind) -> int:
    """Return the size of a sequence's items, which have a tag if they may be of several kinds."""
    return WORD * (2 if len(inference.read(kind.field(ITEM))) > 1 else 1)


def header(code: Code, sequence: Tagged, offset: int) -> str:
    """Load a sequence's `LENGTH`, `ITEMS` or `CAPACITY`."""
    _require_layout(sequence, "sequence")
    return code.load(sequence.bits, offset, f"header {offset}")


def set_header(code: Code, sequence: Tagged, offset: int, operand: str | int) -> None:
    code.store(operand, sequence.bits, offset, f"header {offset}")


def new_sequence(code: Code, kind: Kind, length: str) -> Tagged:
    """Allocate a sequence of some length. The caller must write its items."""
    code.unit.mark(kind.field(LOCAL))
    sequence = of_kind(kind, allocate(code, HEADER_BYTES))
    set_header(code, sequence, ITEMS, allocate_items(code, length, item_bytes(code.unit, kind)))
    set_header(code, sequence, LENGTH, length)
    # Strings and bytes never grow, so they cache their hash here. -1 means not yet computed.
    set_header(code, sequence, CAPACITY, -1 if kind.family.cls in (str, bytes) else length)
    return sequence


def sequence_of(code: Code, kind: Kind, items: Sequence[Value]) -> Tagged:
    values = [boxed(code, item, ITEM) for item in items]
    for value in values:
        code.unit.add(kind.field(ITEM), value.kinds)
    sequence = new_sequence(code, kind, str(len(values)))
    for index, value in enumerate(values):
        write_item(code, sequence, str(index), value)
    return sequence


def _item_address(code: Code, sequence: Tagged, index: str) -> tuple[str, str]:
    offset = code.op("mul", index, item_bytes(code.unit, sequence.kind))
    return header(code, sequence, ITEMS), offset


def read_item(code: Code, sequence: Tagged, index: str) -> Tagged:
    _require_layout(sequence, "sequence")
    kinds = code.members(sequence.kind.field(ITEM))
    items, offset = _item_address(code, sequence, index)
    tag = code.load(items, code.op("add", offset, WORD), "item") if len(kinds) > 1 else ""
    return of_kinds(kinds, tag, code.load(items, offset, "item"))


def write_item(code: Code, sequence: Tagged, index: str, value: Value) -> None:
    stored, kinds = boxed(code, value, ITEM), sequence.kind.field(ITEM)
    code.unit.add(kinds, stored.kinds)
    items, offset = _item_address(code, sequence, index)
    code.store(stored.bits, items, offset, "item")
    if len(code.unit.read(kinds)) > 1:
        code.store(stored.tag, items, code.op("add", offset, WORD), "item")
