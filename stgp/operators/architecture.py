"""Koza's architecture-altering operations: mutations of a program's own functions.

Creating and duplicating keep what a program does, though it may take more steps. Each operation
returns the program itself if it cannot apply, or if the result would break a limit.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import TypeVar

import attrs

from stgp.errors import StgpError, require_whole
from stgp.grammar.scope import Scope
from stgp.grammar.vocabulary import literal_constants
from stgp.interpreters.semantics import is_mutable
from stgp.operators.branches import branches_without, edited, function_type, program_of, renumbered
from stgp.trees.depths import MAX_DEPTH, end_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import (
    MAX_FUNCTION_PARAMETERS,
    MAX_FUNCTIONS,
    BranchCall,
    Call,
    Constant,
    Definitions,
    Lambda,
    Node,
    Variable,
)
from stgp.types.terms import FunctionType, Type
from stgp.variation.generation import smallest
from stgp.variation.mutation import OneOf
from stgp.variation.points import pick
from stgp.variation.protocols import Rng, Tree
from stgp.variation.space import Space, graft

T = TypeVar("T")


class _CannotError(Exception):
    pass


@attrs.frozen
class _Alteration(abc.ABC):
    max_functions: int = 4
    max_parameters: int = 4

    def __attrs_post_init__(self) -> None:
        require_whole("max_functions", self.max_functions, 0, MAX_FUNCTIONS)
        require_whole("max_parameters", self.max_parameters, 0, MAX_FUNCTION_PARAMETERS)

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        if not isinstance(expr.node, Definitions):
            raise StgpError(f"{type(self).__name__} needs a set that is built with `functions=`.")
        try:
            if expr.depth > MAX_DEPTH - 3:
                raise _CannotError
            *functions, result = self.alter(expr, space, rng)
        except _CannotError:
            return expr
        types = tuple(function_type(function) for function in functions)
        grew = len(types) > max(self.max_functions, len(expr.node.functions)) or any(
            len(type_.args) > self.max_parameters + 1 and type_ not in expr.node.functions
            for type_ in types
        )
        altered = program_of([*functions, result], expr.node.type)
        if grew or altered not in space:
            return expr
        # A set's fixed root must stay the root of the result branch.
        return altered if space.slot.under(altered.node)[-1].accepts(result.node) else expr

    @abc.abstractmethod
    def alter(self, expr: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        """The branches of the new program."""


@attrs.frozen
class CreateFunction(_Alteration):
    """A subtree becomes a new function, whose parameters are the variables that it reads."""

    def alter(self, expr: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        branches = list(expr.children)
        places = [
            (number, at)
            for number, branch in enumerate(branches)
            for at, node in enumerate(branch.nodes)
            if node.params and not isinstance(node, Lambda)
        ]
        number, at = _one_of(places, rng)
        subtree, read = branches[number].subtree(at), dict[Variable, None]()

        def outside(node: Node, scope: Scope) -> Variable | None:
            if not isinstance(node, Variable) or node.index is None:
                return node if isinstance(node, Variable) else None
            index = node.index - len(scope.bound)
            return Variable.bound(index, node.type) if index >= 0 else None

        def note(node: Node, children: list[Tree], scope: Scope) -> None:
            if variable := outside(node, scope):
                read[variable] = None

        def bind(node: Node, children: list[Tree], scope: Scope) -> Tree | None:
            if (variable := outside(node, scope)) is None:
                return None
            index = len(scope.bound) + len(read) - 1 - list(read).index(variable)
            return Expr.of(Variable.bound(index, node.type))

        edited(subtree, note)
        if len(read) > MAX_FUNCTION_PARAMETERS:
            raise _CannotError
        type_ = FunctionType((*(variable.type for variable in read), subtree.node.type))
        # It goes just before the branch that it came from, where it sees the same functions.
        function = Expr.of(Lambda.of(type_), [edited(subtree, bind)])
        branches = [renumbered(branch, lambda n: n + (n >= number)) for branch in branches]
        call = Expr.of(BranchCall.of(number, type_), list(map(Expr.of, read)))
        host = branches[number]
        branches[number] = graft(host, at, end_of(host.depths, at), call, 0, call.size)
        return [*branches[:number], function, *branches[number:]]


@attrs.frozen
class DuplicateFunction(_Alteration):
    """A function is copied, and each call goes to one copy or the other."""

    def alter(self, expr: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        number = _one_of(range(len(expr.children) - 1), rng)
        branches = [
            renumbered(branch, lambda n: n + (rng.random() < 0.5 if n == number else n > number))
            for branch in expr.children
        ]
        return [*branches[: number + 1], *branches[number:]]


@attrs.frozen
class DeleteFunction(_Alteration):
    """A function goes. Each call gives way to an argument that can stand for it, or to a leaf."""

    def alter(self, expr: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        number = _one_of(range(len(expr.children) - 1), rng)
        assert isinstance(expr.node, Definitions)
        seen = expr.node.functions[:number]

        def drop(node: Node, children: list[Tree], scope: Scope) -> Tree | None:
            if not isinstance(node, BranchCall) or node.index != number:
                return None
            heirs = [child for child in children if child.node.fits(node.type)]
            if heirs:
                return _one_of(heirs, rng)
            return _stump(node.type, attrs.evolve(scope, functions=seen), space, rng)

        return branches_without(edited(expr, drop), number)


@attrs.frozen
class CreateArgument(_Alteration):
    """A function gains a parameter in place of one of its constants, which each call now passes.

    If it has no such constant, it gains a parameter that it does not use yet.
    """

    def alter(self, expr: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        number = _one_of(range(len(expr.children) - 1), rng)
        function = expr.children[number]
        # A constant that fits a `Literal` by its value cannot give way to a parameter.
        literals = {
            t for node in function.nodes for slot in node.params for t in literal_constants(slot)
        }
        constants = [
            node
            for node in function.nodes
            if isinstance(node, Constant) and node not in literals and not is_mutable(node)
        ]
        if constants:
            chosen = _one_of(constants, rng)
            return _with_parameter(
                expr, number, chosen.type, lambda _: Expr.of(chosen), lambda node, _: node is chosen
            )
        binds = function_type(function).args[:-1]
        copied = _one_of(range(len(binds)), rng)
        return _with_parameter(
            expr, number, binds[copied], _copy_of(copied, expr), lambda *_: False
        )


@attrs.frozen
class DuplicateArgument(_Alteration):
    """A parameter is copied in the function and in each call, and each use takes either copy."""

    def alter(self, expr: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        number, binds, copied = _some_parameter(expr, rng)

        def moves(node: Node, parameter: int | None) -> bool:
            return parameter == copied and rng.random() < 0.5

        return _with_parameter(expr, number, binds[copied], _copy_of(copied, expr), moves)


@attrs.frozen
class DeleteArgument(_Alteration):
    """A parameter goes from the function and from each call. Its uses become other leaves."""

    def alter(self, expr: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        number, binds, gone = _some_parameter(expr, rng)
        function, kept = expr.children[number], (*binds[:gone], *binds[gone + 1 :])
        type_ = FunctionType((*kept, function.node.params[0]))

        def unbind(node: Node, children: list[Tree], scope: Scope) -> Tree | None:
            parameter = _parameter(node, scope, len(binds))
            if parameter is None or parameter > gone:
                return None
            assert isinstance(node, Variable)
            if parameter < gone:
                return Expr.of(Variable.bound((node.index or 0) - 1, node.type))
            inner = Scope(kept + scope.bound[len(binds) :], (), False)
            return _stump(node.type, inner, space, rng)

        def shorten(node: Node, children: list[Tree], scope: Scope) -> Tree | None:
            if not isinstance(node, BranchCall) or node.index != number:
                return None
            return Expr.of(BranchCall.of(number, type_), [*children[:gone], *children[gone + 1 :]])

        branches = [edited(branch, shorten) for branch in expr.children]
        branches[number] = Expr.of(Lambda.of(type_), edited(function, unbind).children)
        return branches


def any_alteration(max_functions: int = 4, max_parameters: int = 4) -> OneOf:
    """Any of the six operations, equally often."""
    kinds = (CreateFunction, DuplicateFunction, DeleteFunction)
    more = (CreateArgument, DuplicateArgument, DeleteArgument)
    return OneOf(*(kind(max_functions, max_parameters) for kind in (*kinds, *more)))


def _one_of(options: Sequence[T], rng: Rng) -> T:
    if not options:
        raise _CannotError
    return pick(options, rng)


def _some_parameter(expr: Tree, rng: Rng) -> tuple[int, tuple[Type, ...], int]:
    number = _one_of(range(len(expr.children) - 1), rng)
    binds = function_type(expr.children[number]).args[:-1]
    return number, binds, _one_of(range(len(binds)), rng)


def _parameter(node: Node, scope: Scope, count: int) -> int | None:
    """Which of a function's own parameters a node reads, if any."""
    if not isinstance(node, Variable) or node.index is None:
        return None
    position = len(scope.bound) - 1 - node.index
    return position if position < count else None


def _with_parameter(
    expr: Tree,
    number: int,
    type_: Type,
    argument: Callable[[list[Tree]], Tree],
    moves: Callable[[Node, int | None], bool],
) -> list[Tree]:
    """The branches with a new first parameter in one function, which leaves the indexes alone."""
    function = expr.children[number]
    old = function_type(function)
    if len(old.args) > MAX_FUNCTION_PARAMETERS:
        raise _CannotError
    new = FunctionType((type_, *old.args))

    def use(node: Node, children: list[Tree], scope: Scope) -> Tree | None:
        if moves(node, _parameter(node, scope, len(old.args) - 1)):
            return Expr.of(Variable.bound(len(scope.bound), type_))
        return None

    def lengthen(node: Node, children: list[Tree], scope: Scope) -> Tree | None:
        if not isinstance(node, BranchCall) or node.index != number:
            return None
        if sum(child.size for child in children) > 4 * expr.size:
            raise _CannotError  # Calls within arguments would double at each level.
        return Expr.of(BranchCall.of(number, new), [argument(children), *children])

    branches = [edited(branch, lengthen) for branch in expr.children]
    branches[number] = Expr.of(Lambda.of(new), edited(function, use).children)
    return branches


def _copy_of(index: int, expr: Tree) -> Callable[[list[Tree]], Tree]:
    """Gives an argument again, provided that working it out twice, and sooner, changes nothing."""

    def has_effects(tree: Tree) -> bool:
        return any(
            isinstance(node, Call)
            and (node.primitive.signature.state or node.primitive.signature.random)
            for node in tree.nodes
        )

    impure_functions = any(map(has_effects, expr.children[:-1]))

    def copy(args: list[Tree]) -> Tree:
        calls = any(isinstance(node, BranchCall) for node in args[index].nodes)
        if has_effects(args[index]) or (calls and impure_functions):
            raise _CannotError
        return args[index]

    return copy


def _stump(type_: Type, scope: Scope, space: Space, rng: Rng) -> Tree:
    slot = space.grammar.slots(type_, scope)
    if slot.least_size(2) > space.max_size:
        raise _CannotError
    return smallest(Space(space.grammar, slot, 2, space.max_size), rng)
