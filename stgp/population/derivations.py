"""The queries about one symbol that routines make to alter a program's own functions.

Each query takes a symbol and a number, and returns a number or another symbol. Routines have only
symbols, so a function is represented by its lambda, and a type by any symbol of that type.
"""

from __future__ import annotations

from collections.abc import Callable

from stgp.population.symbols import ConstantSymbol, Symbol, Symbols
from stgp.trees.constants import is_mutable
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.types.terms import FunctionType, Type

QUERY_BITS = 4

VARIABLE_INDEX = 0
"""A lambda variable's de Bruijn index, or else `PROGRAM_VARIABLE` or `NO_VARIABLE`."""
PROGRAM_VARIABLE, NO_VARIABLE = -1, -2
CALLED = 1
"""The number of the function that a symbol calls, or -1."""
COUNT = 2
"""The number of a lambda's parameters, or of the functions of some definitions; otherwise 0."""
HAS_EFFECTS = 3
"""Whether it calls a primitive that takes the state or `rng`."""
IS_SHAREABLE = 4
"""Whether it is an immutable constant, so that one value can serve all its uses."""
BOUND = 5
"""The lambda variable of the symbol's type that has the operand as its index."""
CALL = 6
"""A call of the function whose number is the operand. The symbol gives the function's type."""
THUNK = 7
"""The lambda that has no parameters and gives the symbol's type."""
PARAMETER = 8
"""A variable of the type of the lambda's parameter at a position."""
WITH_PARAMETER, WITHOUT_PARAMETER = 9, 10
"""The lambda with a new first parameter of the operand's type; or without one parameter."""
NO_FUNCTIONS, WITH_FUNCTION = 11, 12
"""The definitions with no functions; or with the operand as one more, at the end."""


def derive(symbols: Symbols, query: int, number: int, operand: int) -> int:
    """Answer a query about the symbol that has a number."""
    if query < BOUND:
        return _fact(symbols.items[number], query)
    symbol = symbols.items[number]
    function = symbol.function if isinstance(symbol, BranchCall) else symbol.type
    args = function.args if isinstance(function, FunctionType) else ()
    defined = symbol.functions if isinstance(symbol, Definitions) else ()
    derived: dict[int, Callable[[], Symbol]] = {
        BOUND: lambda: Variable.bound(operand, symbol.type),
        CALL: lambda: BranchCall.of(operand, FunctionType(args)),
        THUNK: lambda: _lambda(symbol.type),
        PARAMETER: lambda: Variable.bound(0, args[operand]),
        WITH_PARAMETER: lambda: _lambda(symbols.items[operand].type, *args),
        WITHOUT_PARAMETER: lambda: _lambda(*args[:operand], *args[operand + 1 :]),
        NO_FUNCTIONS: lambda: Definitions.of((), symbol.type),
        WITH_FUNCTION: lambda: Definitions.of((*defined, _type_of(symbols, operand)), symbol.type),
    }
    return symbols.number(derived[query]())


def _lambda(*args: Type) -> Lambda:
    return Lambda.of(FunctionType(args))


def _type_of(symbols: Symbols, function: int) -> FunctionType:
    type_ = symbols.items[function].type
    assert isinstance(type_, FunctionType)
    return type_


def _fact(symbol: Symbol, query: int) -> int:
    if query == VARIABLE_INDEX:
        if not isinstance(symbol, Variable):
            return NO_VARIABLE
        return PROGRAM_VARIABLE if symbol.index is None else symbol.index
    if query == CALLED:
        return symbol.index if isinstance(symbol, BranchCall) else -1
    if query == COUNT:
        binds = symbol.binds if isinstance(symbol, Lambda) else ()
        return len(symbol.functions if isinstance(symbol, Definitions) else binds)
    if query == HAS_EFFECTS:
        signature = symbol.primitive.signature if isinstance(symbol, Call) else None
        return int(bool(signature and (signature.state or signature.takes_rng)))
    is_number = isinstance(symbol, ConstantSymbol) and symbol.cls is not object
    return int(is_number or (isinstance(symbol, Constant) and not is_mutable(symbol)))
