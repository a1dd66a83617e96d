"""Koza's architecture-altering operations, on flat arrays.

Each edits a copy of the program, and returns whether it applied. It works from the end backwards
wherever an edit moves the nodes after it. `count` is the number of the program's functions.
"""

from stgp.population import derivations, lookups
from stgp.population.lookups import accepts, child_slot
from stgp.trees.nodes import MAX_FUNCTIONS
from stgp.variation.loops.branches import (
    bound_at,
    called_at,
    child_of,
    count_bound,
    define,
    derive,
    fact_at,
    has_effects,
    insert,
    parameter_at,
    put,
    remove,
    rename,
    replace_by_smallest,
)
from stgp.variation.loops.points import reservoir_point, uniform_point
from stgp.variation.loops.trees import (
    NEW,
    SMALLEST,
    SPARE,
    Workspace,
    below,
    copy_to_spare,
    depth_at,
    end_of,
    graft,
    is_leaf,
    is_within_depth,
    kind_at,
    move,
    parameter,
    place,
    register,
    set_size,
    size_of,
    slot_at,
    symbol_at,
)

CREATE_FUNCTION, DUPLICATE_FUNCTION, DELETE_FUNCTION = 0, 1, 2
CREATE_ARGUMENT, DUPLICATE_ARGUMENT, DELETE_ARGUMENT = 3, 4, 5

_DELETED = MAX_FUNCTIONS
"""The function number that the calls of a deleted function have until they are replaced."""


def alter(w: Workspace, operator: int, tree: int) -> bool:
    """Apply an operation. Its parameters are its number, the two limits, and an error raiser.

    The last is a Python operator that refuses a program with no `Definitions` root.
    """
    if kind_at(w, tree) != lookups.DEFINITIONS:
        return w.user_mutation(parameter(w, operator, 4), tree) != 0
    operation, count = parameter(w, operator, 1), fact_at(w, derivations.COUNT, tree)
    copy = register(w, NEW)
    if operation <= DUPLICATE_FUNCTION and count >= parameter(w, operator, 2):
        return False
    move(w, copy, tree, tree + size_of(w, tree))
    set_size(w, copy, size_of(w, tree))
    if not _apply(w, operation, copy, count, parameter(w, operator, 3)):
        return False
    count, end = fact_at(w, derivations.COUNT, copy), copy + size_of(w, copy)
    # A set's fixed root must stay the root of the result branch.
    result = child_slot(w.tables, w.root, symbol_at(w, copy), count)
    if not accepts(w.tables, result, symbol_at(w, child_of(w, copy, count))):
        return False
    is_shallow = is_within_depth(w, copy, end, w.max_depth)
    if is_shallow:
        graft(w, tree, tree, tree + size_of(w, tree), copy)
    return is_shallow


def _apply(w: Workspace, operation: int, tree: int, count: int, max_parameters: int) -> bool:
    if operation == CREATE_FUNCTION:
        return _create_function(w, tree, count, max_parameters)
    if not count:
        return False
    number = below(w.rng, count)
    if operation == DUPLICATE_FUNCTION:
        return _duplicate_function(w, tree, count, number)
    if operation == DELETE_FUNCTION:
        return _delete_function(w, tree, count, number)
    parameters = fact_at(w, derivations.COUNT, child_of(w, tree, number))
    if operation == DELETE_ARGUMENT:
        return parameters > 0 and _delete_argument(w, tree, count, number, below(w.rng, parameters))
    return parameters < max_parameters and _add_argument(w, tree, count, number, operation)


def _create_function(w: Workspace, tree: int, count: int, max_parameters: int) -> bool:
    """Move a subtree into a new function, whose parameters are the variables that it reads."""
    start = uniform_point(
        w.rng,
        tree + 1,
        tree + size_of(w, tree),
        lambda at: not is_leaf(w, at) and kind_at(w, at) != lookups.LAMBDA,
    )
    if start < 0:
        return False
    number, end, function, call = 0, end_of(w, start), register(w, SMALLEST), register(w, SPARE)
    while end_of(w, child_of(w, tree, number)) <= start:
        number += 1
    place(w, function + 1, 1, start, end)
    set_size(w, function, end - start + 1)
    count_bound(w, start, end)
    set_size(w, call, 1)
    put(w, function, 0, derive(w, derivations.THUNK, symbol_at(w, start), 0))
    for at in range(end - 1, start - 1, -1):
        index, bound = fact_at(w, derivations.VARIABLE_INDEX, at), bound_at(w, start, at)
        if index == derivations.PROGRAM_VARIABLE or index >= bound:
            variable = symbol_at(w, at)
            outside = (
                variable if index < 0 else derive(w, derivations.BOUND, variable, index - bound)
            )
            later = _arguments_after(w, function, call, outside, max_parameters)
            if later < 0:
                return False
            rename(w, function + 1 + at - start, derivations.BOUND, bound + later)
    if size_of(w, tree) + 1 + size_of(w, call) > w.max_size:
        return False
    # The function goes just before the branch that it came from, so its calls stay valid.
    for at in range(tree, tree + size_of(w, tree)):
        if called_at(w, at) >= number:
            rename(w, at, derivations.CALL, called_at(w, at) + 1)
    put(w, call, 0, derive(w, derivations.CALL, symbol_at(w, function), number))
    graft(w, tree, start, end, call)
    insert(w, tree, child_of(w, tree, number), 1, function)
    define(w, tree, count + 1)
    return True


def _arguments_after(w: Workspace, function: int, call: int, variable: int, most: int) -> int:
    """Make a variable the first argument of a new call, unless it is an argument already.

    Returns how many arguments follow it, which is its de Bruijn index; or -1 if there is no room.
    """
    end = call + size_of(w, call)
    for at in range(call + 1, end):
        if symbol_at(w, at) == variable:
            return end - 1 - at
    if end - call > most or end - call >= w.max_size:
        return -1
    move(w, call + 2, call + 1, end)
    put(w, call + 1, 1, variable)
    set_size(w, call, end - call + 1)
    rename(w, function, derivations.WITH_PARAMETER, variable)
    return end - call - 1


def _duplicate_function(w: Workspace, tree: int, count: int, number: int) -> bool:
    for at in range(tree, tree + size_of(w, tree)):
        called = called_at(w, at)
        if called > number or (called == number and w.rng.random() < 0.5):
            rename(w, at, derivations.CALL, called + 1)
    function = child_of(w, tree, number)
    has_room = insert(w, tree, function, 1, copy_to_spare(w, function, end_of(w, function)))
    if has_room:
        define(w, tree, count + 1)
    return has_room


def _delete_function(w: Workspace, tree: int, count: int, number: int) -> bool:
    remove(w, tree, child_of(w, tree, number))
    define(w, tree, count - 1)
    for at in range(tree, tree + size_of(w, tree)):
        called = called_at(w, at)
        if called >= number:
            rename(w, at, derivations.CALL, called - 1 if called > number else _DELETED)
    for at in range(tree + size_of(w, tree) - 1, tree, -1):
        if called_at(w, at) == _DELETED and not _replace_call(w, tree, at):
            return False
    return True


def _replace_call(w: Workspace, tree: int, call: int) -> bool:
    """Replace a call by one of its arguments that fits, or else by the smallest tree that does."""
    slot, end = slot_at(w, tree, w.root, call), end_of(w, call)
    argument = reservoir_point(
        w.rng,
        call + 1,
        end,
        lambda at: (
            depth_at(w, at) == depth_at(w, call) + 1 and accepts(w.tables, slot, symbol_at(w, at))
        ),
    )
    if argument < 0:
        return replace_by_smallest(w, tree, call)
    graft(w, tree, call, end, copy_to_spare(w, argument, end_of(w, argument)))
    return True


def _add_argument(w: Workspace, tree: int, count: int, number: int, operation: int) -> bool:
    """Create or duplicate a parameter. It goes first, so the others keep their indexes."""
    function = child_of(w, tree, number)
    end, constant, copied = end_of(w, function), -1, -1
    if operation == CREATE_ARGUMENT:
        constant = _some_constant(w, tree, function, end)
    if constant >= 0:
        argument = copy_to_spare(w, constant, constant + 1)
        type_symbol = symbol_at(w, argument)
    elif parameters := fact_at(w, derivations.COUNT, function):
        argument, copied = -1, below(w.rng, parameters)
        type_symbol = derive(w, derivations.PARAMETER, symbol_at(w, function), copied)
    else:
        return False
    count_bound(w, function, end)
    for at in range(function + 1, end):
        if argument >= 0:
            is_replaced = _is_same_node(w, at, argument) and _can_be_parameter(w, tree, at)
        else:
            is_copied = operation == DUPLICATE_ARGUMENT and parameter_at(w, function, at) == copied
            is_replaced = is_copied and w.rng.random() < 0.5
        if is_replaced:
            put(
                w,
                at,
                depth_at(w, at),
                derive(w, derivations.BOUND, type_symbol, bound_at(w, function, at)),
            )
    rename(w, function, derivations.WITH_PARAMETER, type_symbol)
    define(w, tree, count)
    return _add_argument_to_calls(w, tree, count, number, argument, copied)


def _some_constant(w: Workspace, tree: int, first: int, last: int) -> int:
    return reservoir_point(w.rng, first, last, lambda at: _can_be_parameter(w, tree, at))


def _can_be_parameter(w: Workspace, tree: int, at: int) -> bool:
    """Whether a node is an immutable constant that fits by its type, and not as a `Literal`."""
    if not fact_at(w, derivations.IS_SHAREABLE, at):
        return False
    variable = derive(w, derivations.BOUND, symbol_at(w, at), 0)
    return accepts(w.tables, slot_at(w, tree, w.root, at), variable)


def _is_same_node(w: Workspace, first: int, second: int) -> bool:
    """Whether two nodes are equal. Drawn zeros never are, since `==` ignores their signs."""
    if symbol_at(w, first) != symbol_at(w, second) or kind_at(w, first) != lookups.CARRIER:
        return symbol_at(w, first) == symbol_at(w, second)
    return w.values[first] == w.values[second] != 0


def _add_argument_to_calls(
    w: Workspace, tree: int, count: int, number: int, argument: int, copied: int
) -> bool:
    """Give each call of a function a new first argument.

    That is the tree `argument`; or, if `copied` is not negative, a copy of the argument at that
    position. It fails if evaluating such a copy would have side effects.
    """
    function = child_of(w, tree, number)
    call = derive(w, derivations.CALL, symbol_at(w, function), number)
    are_functions_impure = has_effects(w, tree + 1, child_of(w, tree, count), False)
    for at in range(tree + size_of(w, tree) - 1, function, -1):
        if called_at(w, at) != number:
            continue
        if copied >= 0:
            first = child_of(w, at, copied)
            if has_effects(w, first, end_of(w, first), are_functions_impure):
                return False
            argument = copy_to_spare(w, first, end_of(w, first))
        put(w, at, depth_at(w, at), call)
        if not insert(w, tree, at + 1, depth_at(w, at) + 1, argument):
            return False
    return True


def _delete_argument(w: Workspace, tree: int, count: int, number: int, deleted: int) -> bool:
    function = child_of(w, tree, number)
    end = end_of(w, function)
    count_bound(w, function, end)
    rename(w, function, derivations.WITHOUT_PARAMETER, deleted)
    define(w, tree, count)
    call = derive(w, derivations.CALL, symbol_at(w, function), number)
    for at in range(tree + size_of(w, tree) - 1, end - 1, -1):
        if called_at(w, at) == number:
            remove(w, tree, child_of(w, at, deleted))
            put(w, at, depth_at(w, at), call)
    for at in range(end - 1, function, -1):
        position = parameter_at(w, function, at)
        if 0 <= position < deleted:
            rename(w, at, derivations.BOUND, fact_at(w, derivations.VARIABLE_INDEX, at) - 1)
        elif position == deleted and not replace_by_smallest(w, tree, at):
            return False
    return True
