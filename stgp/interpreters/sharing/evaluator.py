"""The reference interpreter, with a cache of the results of subtrees.

A subtree's key is its nodes, with the fingerprints of everything that they read. The key is
computed before the subtree runs and again afterwards, and the result is cached only if the two
agree. So a subtree that changes an input or a global always runs. Results are copied on the way in
and on the way out.
"""

import functools
import warnings
from collections.abc import Callable, Hashable, Iterable
from time import perf_counter
from typing import NamedTuple, cast

import attrs
import numpy as np

from stgp.interpreters.closures import closures
from stgp.interpreters.reference import ReferenceVisitor
from stgp.interpreters.semantics import Frame, Thunk, is_array_type
from stgp.interpreters.sharing.budget import CacheBudget
from stgp.interpreters.sharing.fingerprints import Fingerprint, fingerprint
from stgp.interpreters.sharing.results import array_of, result_copier
from stgp.interpreters.sharing.store import STORE
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Lambda, Node, Variable

_STORING_SECONDS = 10e-6
_STORING_SECONDS_PER_BYTE = 0.2e-9
"""The cost of caching a result. A result that is faster to recompute is not cached."""
_NODE_BYTES = 16
"""The estimated size of each node in a key."""
_NUMBER_FINGERPRINT = Fingerprint(None, [], is_mutable=False)
"""The fingerprint of every numeric constant, whose value is already part of its node."""


def has_arrays(expr: Expr[object]) -> bool:
    """Whether any node's value may be a NumPy array or a pandas object."""
    return any(map(_is_array, expr.nodes))


@functools.lru_cache(maxsize=1 << 14)
def _is_array(node: Node) -> bool:
    return is_array_type(node.type)


@attrs.define
class SharingThunk:
    """Runs a tree with the cache while its set's budget allows, and otherwise as closures."""

    _expr: Expr[object]
    _frame: Frame
    _budget: CacheBudget
    _closures: Thunk | None = None

    def __call__(self) -> object:
        if self._budget.allows_caching:
            return self._run_with_cache()
        thunk = self._closures = self._closures or closures(self._expr, self._frame)
        started = perf_counter()
        result = thunk()
        seconds = perf_counter() - started
        self._budget.record(seconds, seconds)
        return result

    def _run_with_cache(self) -> object:
        started, inputs = perf_counter(), self._frame.inputs
        # Aliasing is part of the key: NumPy rounds `a @ a.T` differently than `a @ a.copy().T`.
        addresses = [value.ctypes.data for value in inputs if type(value) is np.ndarray]
        call_state = _CallState(tuple(map(addresses.index, addresses)))
        try:
            return _CachingVisitor(self._frame, call_state).evaluate(self._expr)
        finally:
            self._budget.record(call_state.seconds, perf_counter() - started)


class _CachedResult(NamedTuple):
    """A function that returns copies of a subtree's result, and the cost of computing it."""

    copy: Callable[[], object]
    steps: int
    seconds: float


@attrs.define
class _CallState:
    """The state of one call of a program."""

    aliases: tuple[int, ...]
    """For each input array, the index of the first one that starts at the same address."""
    fingerprints: dict[Node, Fingerprint | None] = attrs.Factory(dict)
    """The fingerprints of the nodes, for as long as they are known to be valid."""
    numpy_settings: Hashable = None
    """A token for the error modes and warning filters, or `None` if they may have changed."""
    is_pure: bool = False
    """Whether the subtree that is being evaluated has only pure primitives."""
    active_calls: int = 0
    """How many primitives and lambdas have been called and have not returned."""
    seconds: float = 0.0
    """The time that the primitives so far would have taken without the cache."""
    cached_seconds: float = 0.0
    """The part of `seconds` for the subtrees that the cache now holds."""

    def invalidate(self) -> None:
        """Drop the fingerprints that the primitive that has just run could have changed."""
        known = self.fingerprints.items() if self.is_pure else ()
        self.fingerprints = {node: each for node, each in known if not (each and each.is_mutable)}
        self.numpy_settings = None


@attrs.frozen
class _CachingVisitor(ReferenceVisitor):
    """Evaluates each subtree through the cache, and times each primitive."""

    call_state: _CallState

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> object:
        self.step()
        values: list[object] = []
        for param, arg in zip(node.primitive.signature.params, args, strict=True):
            values.append(
                functools.partial(self.evaluate, arg) if param.lazy else self.evaluate(arg)
            )
        call_state, steps_left, started = self.call_state, self.frame.steps_left, perf_counter()
        call_state.active_calls += 1
        try:
            return self.apply(node, values)
        finally:
            call_state.active_calls -= 1
            call_state.invalidate()
            # Otherwise it ran lazy arguments, which have added their own times.
            if self.frame.steps_left == steps_left:
                call_state.seconds += perf_counter() - started

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> object:
        function = cast(Callable[..., object], super().visit_lambda(node, args))
        call_state = self.call_state

        def call(*values: object) -> object:
            # Even a caller that is not a primitive may have changed an input.
            call_state.active_calls += 1
            try:
                return function(*values)
            finally:
                call_state.active_calls -= 1

        return call

    def evaluate(self, expr: Expr[object]) -> object:
        """A subtree's value, from the cache if it is there."""
        frame, call_state, nodes = self.frame, self.call_state, expr.nodes
        if isinstance(nodes[0], Constant | Variable):
            return expr.accept(self)
        # The primitive that called this lazy argument may have changed an input.
        if call_state.active_calls:
            call_state.invalidate()
        tokens = self._tokens(nodes)
        entry = tokens and STORE.get((nodes, tokens))
        if isinstance(entry, _CachedResult) and entry.steps <= frame.steps_left:
            frame.steps_left -= entry.steps
            call_state.seconds += entry.seconds
            call_state.cached_seconds += entry.seconds
            return entry.copy()
        was_pure, call_state.is_pure = call_state.is_pure, tokens is not None
        try:
            return self._compute_and_store(expr, tokens) if tokens else expr.accept(self)
        finally:
            call_state.is_pure = was_pure

    def _compute_and_store(self, expr: Expr[object], tokens: Hashable) -> object:
        """Evaluate a subtree, and cache the result if it was costly and had no effect."""
        frame, call_state, nodes = self.frame, self.call_state, expr.nodes
        steps_left, earlier, cached = (
            frame.steps_left,
            call_state.seconds,
            call_state.cached_seconds,
        )
        result = expr.accept(self)
        seconds, array = call_state.seconds - earlier, array_of(result)
        saving = seconds - (call_state.cached_seconds - cached)
        size = 0 if array is None else array.nbytes
        is_costly = saving >= _STORING_SECONDS + size * _STORING_SECONDS_PER_BYTE
        if is_costly and frame.steps_left >= 0 and tokens == self._tokens(nodes):
            found = filter(None, map(call_state.fingerprints.get, set(nodes)))
            if copy := result_copier(result, [array for each in found for array in each.arrays]):
                entry = _CachedResult(copy, steps_left - frame.steps_left, seconds)
                STORE.put((nodes, tokens), entry, size + len(nodes) * _NODE_BYTES)
                call_state.cached_seconds = cached + seconds
        return result

    def _tokens(self, nodes: Iterable[Node]) -> tuple[Hashable, ...] | None:
        """Tokens for everything that some nodes read now, or `None` if they cannot be cached."""
        call_state, known, tokens = self.call_state, self.call_state.fingerprints, []
        for node in dict.fromkeys(nodes):
            if node not in known:
                known[node] = self._fingerprint(node)
            if (found := known[node]) is None:
                return None
            tokens.append(found.token)
        if call_state.numpy_settings is None:
            call_state.numpy_settings = STORE.token((*np.geterr().values(), *warnings.filters), 0)
        return call_state.aliases, call_state.numpy_settings, *tokens

    def _fingerprint(self, node: Node) -> Fingerprint | None:
        if isinstance(node, Variable) and node.index is None:
            return fingerprint(self.frame.inputs[self.frame.positions[node.name]])
        if isinstance(node, Call) and not node.primitive.signature.takes_rng:
            function, takes_state = node.primitive.function, node.primitive.signature.state
            return fingerprint((function, self.frame.inputs[0]) if takes_state else function)
        if isinstance(node, Constant):
            return (
                _NUMBER_FINGERPRINT if type(node.value) in (int, float) else fingerprint(node.value)
            )
        return None
