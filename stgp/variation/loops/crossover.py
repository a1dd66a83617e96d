"""Subtree crossover, in place."""

from stgp.variation.loops.points import any_point, choose_point
from stgp.variation.loops.trees import (
    USER_OPERATOR,
    Workspace,
    copy_to_spare,
    depth_at,
    end_of,
    graft,
    is_within_depth,
    parameter,
    replace,
    size_of,
    slot_at,
    takes,
)

SUBTREE = 1
"""The opcode. Its parameters are the number of children, and the operator that chooses points."""

_ATTEMPTS = 8


def cross(w: Workspace, operator: int, mother: int, father: int) -> int:
    """The first child replaces the mother, and any second the father. Returns their number."""
    if parameter(w, operator, 0) == USER_OPERATOR:
        return w.user_crossover(operator, mother, father)
    children = parameter(w, operator, 1)
    exchange(w, parameter(w, operator, 2), mother, father, children == 2)
    return children


def exchange(w: Workspace, points: int, mother: int, father: int, is_mutual: bool) -> bool:
    """Cross two trees at points that keep types, scopes and limits. Returns whether any did.

    The mother takes a subtree of the father. If `is_mutual`, he takes hers too.
    """
    for _ in range(_ATTEMPTS):
        if _exchange_at(w, points, mother, any_point(w, points, mother), father, is_mutual):
            return True
    return False


def _exchange_at(
    w: Workspace, points: int, mother: int, start: int, father: int, is_mutual: bool
) -> bool:
    end, slot = end_of(w, start), slot_at(w, mother, w.root, start)
    first = choose_point(
        w,
        points,
        father,
        lambda at: _can_exchange(w, mother, start, end, slot, father, at, is_mutual),
    )
    if first < 0:
        return False
    last = end_of(w, first)
    given = copy_to_spare(w, start, end) if is_mutual else 0
    replace(w, mother, start, end, first, last)
    if is_mutual:
        graft(w, father, first, last, given)
    return True


def _can_exchange(
    w: Workspace,
    mother: int,
    start: int,
    end: int,
    slot: int,
    father: int,
    first: int,
    is_mutual: bool,
) -> bool:
    last = end_of(w, first)
    if not (_has_room(w, mother, start, end, first, last) and takes(w, slot, first, last)):
        return False
    return not is_mutual or (
        _has_room(w, father, first, last, start, end)
        and takes(w, slot_at(w, father, w.root, first), start, end)
    )


def _has_room(w: Workspace, tree: int, start: int, end: int, first: int, last: int) -> bool:
    """Whether a tree keeps its limits if `first:last` takes the place of its `start:end`."""
    size = size_of(w, tree) - (end - start) + (last - first)
    return size <= w.max_size and is_within_depth(w, first, last, w.max_depth - depth_at(w, start))
