"""The shape of a tree: the depth of each node, in prefix order, as one byte each.

Every question about shape is then a method of `bytes`, which runs at the speed of C.
"""

MAX_DEPTH = 128
"""No tree is deeper. Visitors recurse, and this keeps them inside Python's own limit."""


_AT_MOST = [bytes(other <= depth for other in range(256)) for depth in range(256)]
"""For `bytes.translate`: `_AT_MOST[d]` turns each depth up to `d` into 1, and the rest into 0."""
SHIFTED = [bytes((depth + by) % 256 for depth in range(256)) for by in range(256)]
"""For `bytes.translate`: `SHIFTED[n]` adds `n` to each depth. A negative `n` works too."""


def end_of(depths: bytes, start: int) -> int:
    """The position just past the subtree that begins at `start`."""
    end = depths.translate(_AT_MOST[depths[start]]).find(1, start + 1)
    return len(depths) if end < 0 else end


def shifted(depths: bytes, by: int) -> bytes:
    """The same shape, deeper by some amount, or shallower if it is negative."""
    return depths.translate(SHIFTED[by])


def children_of(depths: bytes, position: int) -> list[int]:
    """The positions of a node's children."""
    end, depth = end_of(depths, position), depths[position] + 1
    found = []
    while (position := depths.find(depth, position + 1, end)) >= 0:
        found.append(position)
    return found
