"""The architecture-altering operations.

Each edits a copy of the program, from its end backwards where edits move what follows them, and
says whether it applied. `count` is the number of the program's functions.
"""

from stgp.population import derivations as asked
from stgp.population import lookups
from stgp.population.lookups import accepts, child_slot
from stgp.trees.nodes import MAX_FUNCTIONS
from stgp.variation.loops.branches import (
    bound_at,
    called_at,
    child_of,
    count_bound,
    cut_down,
    define,
    derive,
    fact_at,
    has_effects,
    insert,
    parameter_at,
    put,
    remove,
    rename,
)
from stgp.variation.loops.points import reservoir_point, uniform_point
from stgp.variation.loops.trees import (
    NEW,
    SPARE,
    STUMP,
    Workspace,
    below,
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
    set_aside,
    set_size,
    size_of,
    slot_at,
    symbol_at,
)

CREATE_FUNCTION, DUPLICATE_FUNCTION, DELETE_FUNCTION = 0, 1, 2
CREATE_ARGUMENT, DUPLICATE_ARGUMENT, DELETE_ARGUMENT = 3, 4, 5

_DELETED = MAX_FUNCTIONS
"""The number that the calls of a deleted function have until they are replaced."""


def alter(w: Workspace, operator: int, tree: int) -> bool:
    """The parameters are the operation, the two limits, and an operator that raises an error."""
    if kind_at(w, tree) != lookups.DEFINITIONS:
        return w.own_mutation(parameter(w, operator, 4), tree) != 0
    operation, count, copy = (
        parameter(w, operator, 1),
        fact_at(w, asked.COUNT, tree),
        register(w, NEW),
    )
    if operation <= DUPLICATE_FUNCTION and count >= parameter(w, operator, 2):
        return False
    move(w, copy, tree, tree + size_of(w, tree))
    set_size(w, copy, size_of(w, tree))
    if not _applied(w, operation, copy, count, parameter(w, operator, 3)):
        return False
    count, end = fact_at(w, asked.COUNT, copy), copy + size_of(w, copy)
    # A set's fixed root must stay the root of the result branch.
    result = child_slot(w.tables, w.root, symbol_at(w, copy), count)
    if not accepts(w.tables, result, symbol_at(w, child_of(w, copy, count))):
        return False
    is_shallow = is_within_depth(w, copy, end, w.max_depth)
    if is_shallow:
        graft(w, tree, tree, tree + size_of(w, tree), copy)
    return is_shallow


def _applied(w: Workspace, operation: int, tree: int, count: int, most_parameters: int) -> bool:
    if operation == CREATE_FUNCTION:
        return _create_function(w, tree, count, most_parameters)
    if not count:
        return False
    number = below(w.rng, count)
    if operation == DUPLICATE_FUNCTION:
        return _duplicate_function(w, tree, count, number)
    if operation == DELETE_FUNCTION:
        return _delete_function(w, tree, count, number)
    parameters = fact_at(w, asked.COUNT, child_of(w, tree, number))
    if operation == DELETE_ARGUMENT:
        return parameters > 0 and _delete_argument(w, tree, count, number, below(w.rng, parameters))
    return parameters < most_parameters and _add_argument(w, tree, count, number, operation)


def _create_function(w: Workspace, tree: int, count: int, most_parameters: int) -> bool:
    start = uniform_point(
        w.rng,
        tree + 1,
        tree + size_of(w, tree),
        lambda at: not is_leaf(w, at) and kind_at(w, at) != lookups.LAMBDA,
    )
    if start < 0:
        return False
    number, end, function, call = 0, end_of(w, start), register(w, STUMP), register(w, SPARE)
    while end_of(w, child_of(w, tree, number)) <= start:
        number += 1
    place(w, function + 1, 1, start, end)
    set_size(w, function, end - start + 1)
    count_bound(w, start, end)
    set_size(w, call, 1)
    put(w, function, 0, derive(w, asked.THUNK, symbol_at(w, start), 0))
    for at in range(end - 1, start - 1, -1):
        index, bound = fact_at(w, asked.VARIABLE_INDEX, at), bound_at(w, start, at)
        if index == asked.PROGRAM_VARIABLE or index >= bound:
            variable = symbol_at(w, at)
            outside = variable if index < 0 else derive(w, asked.BOUND, variable, index - bound)
            later = _arguments_after(w, function, call, outside, most_parameters)
            if later < 0:
                return False
            rename(w, function + 1 + at - start, asked.BOUND, bound + later)
    if size_of(w, tree) + 1 + size_of(w, call) > w.max_size:
        return False
    # It goes just before the branch that it came from, where it sees the same functions.
    for at in range(tree, tree + size_of(w, tree)):
        if called_at(w, at) >= number:
            rename(w, at, asked.CALL, called_at(w, at) + 1)
    put(w, call, 0, derive(w, asked.CALL, symbol_at(w, function), number))
    graft(w, tree, start, end, call)
    insert(w, tree, child_of(w, tree, number), 1, function)
    define(w, tree, count + 1)
    return True


def _arguments_after(w: Workspace, function: int, call: int, variable: int, most: int) -> int:
    """How many of a new call's arguments follow a variable, which goes first if it is not one yet.

    It gives -1 if that would make too many.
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
    rename(w, function, asked.WITH_PARAMETER, variable)
    return end - call - 1


def _duplicate_function(w: Workspace, tree: int, count: int, number: int) -> bool:
    for at in range(tree, tree + size_of(w, tree)):
        called = called_at(w, at)
        if called > number or (called == number and w.rng.random() < 0.5):
            rename(w, at, asked.CALL, called + 1)
    function = child_of(w, tree, number)
    has_room = insert(w, tree, function, 1, set_aside(w, function, end_of(w, function)))
    if has_room:
        define(w, tree, count + 1)
    return has_room


def _delete_function(w: Workspace, tree: int, count: int, number: int) -> bool:
    remove(w, tree, child_of(w, tree, number))
    define(w, tree, count - 1)
    for at in range(tree, tree + size_of(w, tree)):
        called = called_at(w, at)
        if called >= number:
            rename(w, at, asked.CALL, called - 1 if called > number else _DELETED)
    for at in range(tree + size_of(w, tree) - 1, tree, -1):
        if called_at(w, at) == _DELETED and not _replace_call(w, tree, at):
            return False
    return True


def _replace_call(w: Workspace, tree: int, call: int) -> bool:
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
        return cut_down(w, tree, call)
    graft(w, tree, call, end, set_aside(w, argument, end_of(w, argument)))
    return True


def _add_argument(w: Workspace, tree: int, count: int, number: int, operation: int) -> bool:
    """The new parameter goes first, which leaves the indexes of the others alone."""
    function = child_of(w, tree, number)
    end, constant, copied = end_of(w, function), -1, -1
    if operation == CREATE_ARGUMENT:
        constant = _some_constant(w, tree, function, end)
    if constant >= 0:
        argument = set_aside(w, constant, constant + 1)
        like = symbol_at(w, argument)
    elif parameters := fact_at(w, asked.COUNT, function):
        argument, copied = -1, below(w.rng, parameters)
        like = derive(w, asked.PARAMETER, symbol_at(w, function), copied)
    else:
        return False
    count_bound(w, function, end)
    for at in range(function + 1, end):
        if argument >= 0:
            moves = _is_same_node(w, at, argument) and _can_be_parameter(w, tree, at)
        else:
            is_copied = operation == DUPLICATE_ARGUMENT and parameter_at(w, function, at) == copied
            moves = is_copied and w.rng.random() < 0.5
        if moves:
            put(w, at, depth_at(w, at), derive(w, asked.BOUND, like, bound_at(w, function, at)))
    rename(w, function, asked.WITH_PARAMETER, like)
    define(w, tree, count)
    return _lengthen_calls(w, tree, count, number, argument, copied)


def _some_constant(w: Workspace, tree: int, first: int, last: int) -> int:
    return reservoir_point(w.rng, first, last, lambda at: _can_be_parameter(w, tree, at))


def _can_be_parameter(w: Workspace, tree: int, at: int) -> bool:
    """A constant that fits a `Literal` by its value cannot give way to a parameter."""
    if not fact_at(w, asked.IS_SHAREABLE, at):
        return False
    variable = derive(w, asked.BOUND, symbol_at(w, at), 0)
    return accepts(w.tables, slot_at(w, tree, w.root, at), variable)


def _is_same_node(w: Workspace, first: int, second: int) -> bool:
    """A drawn zero is like no other, since `==` does not tell 0.0 from -0.0."""
    if symbol_at(w, first) != symbol_at(w, second) or kind_at(w, first) != lookups.CARRIER:
        return symbol_at(w, first) == symbol_at(w, second)
    return w.values[first] == w.values[second] != 0


def _lengthen_calls(
    w: Workspace, tree: int, count: int, number: int, argument: int, copied: int
) -> bool:
    """Each call passes a tree first; or else a copy, if working that out twice changes nothing."""
    function = child_of(w, tree, number)
    call = derive(w, asked.CALL, symbol_at(w, function), number)
    are_functions_impure = has_effects(w, tree + 1, child_of(w, tree, count), False)
    for at in range(tree + size_of(w, tree) - 1, function, -1):
        if called_at(w, at) != number:
            continue
        if copied >= 0:
            first = child_of(w, at, copied)
            if has_effects(w, first, end_of(w, first), are_functions_impure):
                return False
            argument = set_aside(w, first, end_of(w, first))
        put(w, at, depth_at(w, at), call)
        if not insert(w, tree, at + 1, depth_at(w, at) + 1, argument):
            return False
    return True


def _delete_argument(w: Workspace, tree: int, count: int, number: int, gone: int) -> bool:
    function = child_of(w, tree, number)
    end = end_of(w, function)
    count_bound(w, function, end)
    rename(w, function, asked.WITHOUT_PARAMETER, gone)
    define(w, tree, count)
    call = derive(w, asked.CALL, symbol_at(w, function), number)
    for at in range(tree + size_of(w, tree) - 1, end - 1, -1):
        if called_at(w, at) == number:
            remove(w, tree, child_of(w, at, gone))
            put(w, at, depth_at(w, at), call)
    for at in range(end - 1, function, -1):
        position = parameter_at(w, function, at)
        if 0 <= position < gone:
            rename(w, at, asked.BOUND, fact_at(w, asked.VARIABLE_INDEX, at) - 1)
        elif position == gone and not cut_down(w, tree, at):
            return False
    return True
