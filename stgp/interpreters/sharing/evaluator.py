"""The reference interpreter, with a cache of subtrees' results.

A subtree's key is its nodes and the fingerprints of all that they read. It is taken before the
subtree runs and again afterwards, and the result is kept only if the two agree. So a subtree that
changes an input or a global always runs. The cache holds its own copies, and hands out new ones.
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
from stgp.interpreters.sharing.budget import Budget
from stgp.interpreters.sharing.fingerprints import Fingerprint, fingerprint
from stgp.interpreters.sharing.results import array_of, result_copier
from stgp.interpreters.sharing.store import STORE
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Lambda, Node, Variable

_STORING_SECONDS = 10e-6
_STORING_SECONDS_A_BYTE = 0.2e-9
"""What it costs to keep a result. One that is quicker to compute again is not kept."""
_NODE_BYTES = 16
"""An allowance for each node in a key."""
_FIXED = Fingerprint(None, [], is_mutable=False)
"""Of a number in the tree, which its node already identifies."""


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
    _budget: Budget
    _closures: Thunk | None = None

    def __call__(self) -> object:
        if self._budget.allows_sharing:
            return self._run_with_cache()
        thunk = self._closures = self._closures or closures(self._expr, self._frame)
        started = perf_counter()
        result = thunk()
        seconds = perf_counter() - started
        self._budget.record(seconds, seconds)
        return result

    def _run_with_cache(self) -> object:
        started, inputs = perf_counter(), self._frame.inputs
        # NumPy multiplies a matrix by itself in another way than by a copy.
        addresses = [value.ctypes.data for value in inputs if type(value) is np.ndarray]
        progress = _Progress(tuple(map(addresses.index, addresses)))
        try:
            return _CachingEvaluator(self._frame, progress).evaluate(self._expr)
        finally:
            self._budget.record(progress.seconds, perf_counter() - started)


class _Entry(NamedTuple):
    """A subtree's result, as a function that makes a copy of it, and what computing it took."""

    copy: Callable[[], object]
    steps: int
    seconds: float


@attrs.define
class _Progress:
    """The state of one call of a program."""

    aliases: tuple[int, ...]
    """For each input array, the first one that starts at its address."""
    fingerprints: dict[Node, Fingerprint | None] = attrs.Factory(dict)
    """Those that are still valid."""
    context: Hashable = None
    """The token of the settings that decide whether NumPy raises, unless they may have changed."""
    is_pure: bool = False
    """Whether the subtree that is being evaluated has only pure primitives."""
    running: int = 0
    """How many primitives have been called and have not returned."""
    seconds: float = 0.0
    """The time of the primitives so far, with those that the cache made needless."""
    cached_seconds: float = 0.0
    """The part of `seconds` for the subtrees that the cache now holds."""

    def forget(self) -> None:
        """Drop the fingerprints that a primitive could have changed."""
        known = self.fingerprints.items() if self.is_pure else ()
        self.fingerprints = {node: each for node, each in known if not (each and each.is_mutable)}
        self.context = None


@attrs.frozen
class _CachingEvaluator(ReferenceVisitor):
    progress: _Progress

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> object:
        self.step()
        values: list[object] = []
        for param, arg in zip(node.primitive.signature.params, args, strict=True):
            values.append(
                functools.partial(self.evaluate, arg) if param.lazy else self.evaluate(arg)
            )
        progress, steps_left, started = self.progress, self.frame.steps_left, perf_counter()
        progress.running += 1
        try:
            return self.apply(node, values)
        finally:
            progress.running -= 1
            progress.forget()
            if self.frame.steps_left == steps_left:  # Otherwise its time includes other nodes'.
                progress.seconds += perf_counter() - started

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> object:
        function, progress = (
            cast(Callable[..., object], super().visit_lambda(node, args)),
            self.progress,
        )

        def call(*values: object) -> object:
            progress.running += 1  # Its caller may be no primitive, and may have changed an input.
            try:
                return function(*values)
            finally:
                progress.running -= 1

        return call

    def evaluate(self, expr: Expr[object]) -> object:
        """A subtree's value, from the cache if it is there."""
        frame, progress, nodes = self.frame, self.progress, expr.nodes
        if isinstance(nodes[0], Constant | Variable):
            return expr.accept(self)
        if progress.running:  # The primitive that asks may have written to an input.
            progress.forget()
        tokens = self._tokens(nodes)
        entry = tokens and STORE.get((nodes, tokens))
        if isinstance(entry, _Entry) and entry.steps <= frame.steps_left:
            frame.steps_left -= entry.steps
            progress.seconds += entry.seconds
            progress.cached_seconds += entry.seconds
            return entry.copy()
        was_pure, progress.is_pure = progress.is_pure, tokens is not None
        try:
            return self._compute_and_store(expr, tokens) if tokens else expr.accept(self)
        finally:
            progress.is_pure = was_pure

    def _compute_and_store(self, expr: Expr[object], tokens: Hashable) -> object:
        """Keep the result if it was costly, and nothing that the subtree reads has changed."""
        frame, progress, nodes = self.frame, self.progress, expr.nodes
        steps_left, earlier, cached = frame.steps_left, progress.seconds, progress.cached_seconds
        result = expr.accept(self)
        seconds, array = progress.seconds - earlier, array_of(result)
        saving = seconds - (progress.cached_seconds - cached)
        size = 0 if array is None else array.nbytes
        is_costly = saving >= _STORING_SECONDS + size * _STORING_SECONDS_A_BYTE
        if is_costly and frame.steps_left >= 0 and tokens == self._tokens(nodes):
            found = filter(None, map(progress.fingerprints.get, set(nodes)))
            if copy := result_copier(result, [array for each in found for array in each.arrays]):
                entry = _Entry(copy, steps_left - frame.steps_left, seconds)
                STORE.put((nodes, tokens), entry, size + len(nodes) * _NODE_BYTES)
                progress.cached_seconds = cached + seconds
        return result

    def _tokens(self, nodes: Iterable[Node]) -> tuple[Hashable, ...] | None:
        """Stands for all that some nodes read now, or is `None` if they cannot be cached."""
        progress, known, tokens = self.progress, self.progress.fingerprints, []
        for node in dict.fromkeys(nodes):
            if node not in known:
                known[node] = self._fingerprint(node)
            if (found := known[node]) is None:
                return None
            tokens.append(found.token)
        if progress.context is None:
            progress.context = STORE.token((*np.geterr().values(), *warnings.filters), 0)
        return progress.aliases, progress.context, *tokens

    def _fingerprint(self, node: Node) -> Fingerprint | None:
        if isinstance(node, Variable) and node.index is None:
            return fingerprint(self.frame.inputs[self.frame.positions[node.name]])
        if isinstance(node, Call) and not node.primitive.signature.random:
            function, takes_state = node.primitive.function, node.primitive.signature.state
            return fingerprint((function, self.frame.inputs[0]) if takes_state else function)
        if isinstance(node, Constant):
            return _FIXED if type(node.value) in (int, float) else fingerprint(node.value)
        return None
