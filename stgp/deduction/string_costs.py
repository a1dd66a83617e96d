"""The costs of stock calls on strings. Any other call costs 1.

A few examples leave many programs that fit. These costs prefer what a person would have meant: a
separator to a fixed offset, a separator to a run of letters, and a position to an order.
"""

import functools

from stgp import library as stock
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant
from stgp.types.terms import STR, Instance

STRINGS = Instance(list, (STR,))

_BY_COST = {
    0.5: (stock.split,),
    1.0: (
        *(stock.concat, stock.join, stock.joined, stock.words, stock.strip, stock.char_at),
        *(stock.head, stock.last, stock.item_at, stock.map_, stock.filter_),
        *(stock.before_first, stock.after_last, stock.upper, stock.lower),
        *(stock.is_digits, stock.is_letters, stock.is_upper, stock.is_lower),
        *(stock.to_int, stock.to_text, stock.text_to_float),
    ),
    1.5: (
        *(stock.after_first, stock.before_last, stock.digit_runs, stock.tail),
        *(stock.capitalize, stock.title, stock.replace, stock.remove, stock.pad_start),
        *(stock.with_commas, stock.fixed_point),
    ),
    2.0: (
        *(stock.prefix, stock.suffix, stock.substring, stock.chars, stock.split_at_capitals),
        *(stock.take, stock.drop, stock.but_last, stock.reverse),
    ),
    2.5: (stock.letter_runs, stock.pad_end, stock.reverse_text, stock.count_text, stock.find),
    3.0: (stock.alphanumeric_runs, stock.strip_start, stock.strip_end, stock.repeat_text),
    4.0: (stock.sort, stock.distinct, stock.least, stock.greatest),
}
_COSTS: dict[object, float] = {
    primitive.function: cost for cost, group in _BY_COST.items() for primitive in group
}

_JOINERS = [primitive.function for primitive in (stock.concat, stock.join)]
_COST_OF_LEADING_DIGITS = 5.0
"""For a literal as in `"-0" + month`, where the numbers merely happen to start alike."""

_SPLITTERS = [
    primitive.function
    for primitive in (
        stock.split,
        stock.before_first,
        stock.after_first,
        stock.before_last,
        stock.after_last,
    )
]
_COST_OF_SPLITTING_AT_A_LETTER = 2.0
"""For a separator that is a letter or a digit. In a few examples, one often fits by chance."""


@functools.lru_cache(maxsize=4096)
def cost_on_strings(call: Call) -> float | None:
    """The cost of a call, if it is one of those that are listed and its types include strings."""
    types = {call.type, *call.params}
    is_on_strings = STR in types or STRINGS in types
    return (
        _COSTS.get(call.primitive.function) if is_on_strings and call.primitive.is_stock else None
    )


def splits_strings(call: Call) -> bool:
    """Whether it is a stock call that cuts a string at a separator."""
    return call.primitive.function in _SPLITTERS


def cost_of_literals(expr: Expr[object]) -> float:
    """The extra cost of string literals that a tree uses in ways that suggest a coincidence."""
    total = 0.0
    for position, node in enumerate(expr.nodes[1:], 1):
        if isinstance(node, Constant) and type(text := node.value) is str and text[-1:].isalnum():
            above = expr.depths.rfind(expr.depths[position] - 1, 0, position)
            if not isinstance(parent := expr.nodes[above], Call):
                continue
            is_leading = parent.primitive.function in _JOINERS and position == above + 1
            if is_leading and text[-1].isdigit():
                total += _COST_OF_LEADING_DIGITS
            elif splits_strings(parent) and len(text) == 1:
                total += _COST_OF_SPLITTING_AT_A_LETTER
    return total
