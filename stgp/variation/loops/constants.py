"""Putting a chosen symbol in a tree, and drawing or moving the value of a constant."""

import math

from stgp.compiler.buffers import Random
from stgp.population import lookups
from stgp.population.lookups import COUNT, DENOMINATOR, HIGH, LOW, NUMERATOR, ROW, STEP, look_up
from stgp.variation.loops.trees import Workspace, below, depth_at, symbol_at

_ANY = -1
"""Stands for an index on a grid, and tells Python to draw the constant itself."""


def _number(w: Workspace, symbol: int, column: int) -> float:
    return w.tables.numbers[ROW * symbol + column]


def emit(w: Workspace, at: int, depth: int, symbol: int) -> None:
    """Write a symbol's node. For an ephemeral, that draws a new constant."""
    kind = w.tables.kinds[symbol]
    w.nodes[at] = w.tables.emitted[symbol] | depth
    if not w.has_values:
        return
    low, high = _number(w, symbol, LOW), _number(w, symbol, HIGH)
    if kind == lookups.INTERVAL:
        share = w.rng.random()
        w.values[at] = min(max(low * (1 - share) + high * share, low), high)
    elif kind == lookups.GRID:
        _set_grid_point(w, at, symbol, below(w.rng, int(_number(w, symbol, COUNT))))
    elif kind == lookups.SAMPLER:
        w.draw_constant(at, symbol, _ANY)
    else:
        w.values[at] = low


def _set_grid_point(w: Workspace, at: int, source: int, index: int) -> None:
    if denominator := _number(w, source, DENOMINATOR):
        numerator = _number(w, source, NUMERATOR) + index * _number(w, source, STEP)
        w.values[at] = numerator / denominator
    else:
        w.draw_constant(at, source, index)


def source_at(w: Workspace, at: int) -> int:
    """An ephemeral that could have drawn the constant at a position, or -1."""
    sources = look_up(w.tables, lookups.SOURCES, w.root, symbol_at(w, at))
    for index in range(w.tables.answers[sources]):
        source = w.tables.answers[sources + 1 + index]
        is_alike = w.tables.emitted[source] | depth_at(w, at) == w.nodes[at]
        is_inside = _number(w, source, LOW) <= w.values[at] <= _number(w, source, HIGH)
        if w.tables.kinds[source] == lookups.SAMPLER or (is_alike and is_inside):
            return source
    return -1


def perturb(w: Workspace, at: int, source: int) -> None:
    """Move a constant by a random step. It is drawn anew if it has no range, or would leave it."""
    kind, low, high = w.tables.kinds[source], _number(w, source, LOW), _number(w, source, HIGH)
    half_range = high / 2 - low / 2
    if kind == lookups.INTERVAL:
        moved = w.values[at] + half_range * _random_step(w.rng)
        if low <= moved <= high:
            w.values[at] = moved
            return
    elif kind == lookups.GRID and half_range > 0:
        count = _number(w, source, COUNT)
        index = int((w.values[at] / 2 - low / 2) / half_range * (count - 1) + 0.5)
        step = count / 2 * _random_step(w.rng)
        index += math.ceil(step) if step > 0 else math.floor(step)
        if 0 <= index < count:
            _set_grid_point(w, at, source, index)
            return
    emit(w, at, depth_at(w, at), source)


def _random_step(rng: Random) -> float:
    """A normal deviate (Box-Muller), at a scale that is log-uniform from 0.01 to about 0.3."""
    normal = math.sqrt(-2 * math.log(1 - rng.random())) * math.cos(math.tau * rng.random())
    return normal * math.exp(math.log(10) * (1.5 * rng.random() - 2))
