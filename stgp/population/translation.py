"""Moving trees from the flat arrays of one grammar to those of another."""

import numpy as np

from stgp.population.forest import Forest
from stgp.population.symbols import DEPTH_BITS, DEPTH_MASK, ConstantSymbol, Symbols
from stgp.trees.nodes import Node


def translated(forest: Forest, symbols: Symbols) -> Forest:
    """The same trees, numbered by other symbols, with a value for every node."""
    source, numbers = forest.symbols, forest.nodes >> DEPTH_BITS
    count = len(source.items)
    codes, fills, has_serial = np.zeros(count, np.int32), np.zeros(count), np.zeros(count, bool)
    is_carrier = np.zeros(count, bool)
    for number in np.flatnonzero(np.bincount(numbers)).tolist():
        if isinstance(symbol := source.items[number], Node):
            codes[number], fills[number] = symbols.encode(symbol)
        else:
            assert isinstance(symbol, ConstantSymbol)
            codes[number], is_carrier[number] = symbols.number(symbol) << DEPTH_BITS, True
            has_serial[number] = symbol.cls is object
    nodes, values = codes[numbers], fills[numbers]
    if len(forest.values):
        carries = is_carrier[numbers]
        values[carries] = forest.values[carries]
        # Serial numbers differ, and a number may be a fixed constant with a symbol of its own.
        is_special = has_serial[numbers] | (carries & np.isin(values, symbols.fixed_numbers))
        places = np.flatnonzero(is_special)
        pairs = np.column_stack([numbers[places], values[places].view(np.int64)])
        if len(places):
            distinct, own = np.unique(pairs, axis=0, return_inverse=True)
            found = np.array([symbols.encode(source.constant(*p)) for p in distinct.tolist()])
            nodes[places], values[places] = found[own.ravel()].T
    return Forest(symbols, nodes | forest.nodes & DEPTH_MASK, forest.starts, values)
