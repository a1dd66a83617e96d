"""Checking that workers score as the parent does, and finding the cause when they do not.

A payload carries what can be sent. This is the net for the rest: a setting of a library, an object
that cannot be pickled, or a file or an environment variable that differs on another machine.
"""

from __future__ import annotations

import contextlib
import hashlib
import math
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stgp.errors import EvaluationError, StgpError, brief
from stgp.evaluation.measures import Evaluator, Round
from stgp.evaluation.score import Directions, Key, Score, rank_key
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call
from stgp.workers.module_state import ModuleState
from stgp.workers.payload import Payload
from stgp.workers.pickling import is_user_module, module_name_of, package_of
from stgp.workers.pools import WorkerPool

_REPEATS = 8
"""How often each side must repeat its own score before a difference is not put down to noise."""
_ROUNDING = 1e-9
"""Another machine's libraries may round differently, by up to this share."""
_MAX_SAMPLE = 4
_MAX_TIME_SHARE = 0.05
"""The share of a run's time that checks after the first may take."""
_MAX_CAUSES = 6
_SCALARS = (bool, int, float, complex, str, type(None))

Scored: TypeAlias = tuple[Expr[object], Score]


class Verifier:
    """Scores a few programs again in the parent, and stops the run if the workers disagree.

    It takes the best of a batch if that is the best yet, and some programs whose primitives it has
    not tried. It takes only programs that a worker has scored, so none is known to hang or crash.

    Args:
        local: The parent's own evaluator.
        remote: Scores programs on the workers.
        pool: The workers.
        payload: What they were sent.
        maximize: Whether higher scores are better.
        timeout: The most seconds that a program may take.
    """

    def __init__(
        self,
        local: Evaluator,
        remote: Callable[[Sequence[Expr[object]], Round], Iterable[Score]],
        pool: WorkerPool,
        payload: Payload,
        maximize: Directions,
        timeout: float | None,
    ) -> None:
        self._local, self._remote, self._pool, self._payload = local, remote, pool, payload
        self._maximize, self._timeout = maximize, timeout
        self._best: Key = (math.inf,)
        self._tried: set[str] = set()
        self._is_noisy = False
        self._started, self._seconds_spent = time.perf_counter(), 0.0

    def check(self, scored: Sequence[Scored], round: Round) -> None:
        """Raise `StgpError` if the workers gave a score that this process would not."""
        started = time.perf_counter()
        is_affordable = self._seconds_spent <= _MAX_TIME_SHARE * (started - self._started) + 1
        if self._is_noisy or not is_affordable or not (sample := self._sample(scored)):
            return
        with self._payload.running_here():
            self._compare(sample, round)
        self._seconds_spent += time.perf_counter() - started

    def explain(self, error: EvaluationError, exprs: Sequence[Expr[object]], round: Round) -> None:
        """Add the likely causes to a worker's error, if its programs do not raise here."""
        with self._payload.running_here():
            scores = self._score_here(exprs, round)
        if scores is not None:
            error.args = (f"{error}\nThis happens on a worker, but not here. {self._causes()}",)

    def _compare(self, sample: list[Scored], round: Round) -> None:
        for expr, there in sample:
            here = self._score_here([expr], round)
            if here is None or _agree(here[0], there):
                continue
            if not self._is_systematic(expr, round, here[0], there):
                self._is_noisy = True
                break
            raise StgpError(
                f"The workers are not solving this process's problem: {expr} scores "
                f"{here[0].value} here, but {there.value} on a worker. {self._causes()}"
            )

    def _sample(self, scored: Sequence[Scored]) -> list[Scored]:
        sample = []
        if scored and self._rank(best := min(scored, key=self._rank)) < self._best:
            sample.append(best)
            self._best = self._rank(best)
        # An invalid program's score says little, so the valid ones come first.
        for expr, score in sorted(scored, key=lambda pair: bool(pair[1].invalid)):
            used = {node.primitive.name for node in expr.nodes if isinstance(node, Call)}
            if len(sample) < _MAX_SAMPLE and not used <= self._tried:
                sample.append((expr, score))
                self._tried |= used
        return sample

    def _rank(self, scored: Scored) -> Key:
        return rank_key(scored[1], 0, self._maximize)

    def _score_here(self, exprs: Sequence[Expr[object]], round: Round) -> list[Score] | None:
        """`None` if this process has no answer, as when only the workers have some device."""
        try:
            with _time_limit(self._timeout and self._timeout * len(exprs)):
                return list(self._local.scores(exprs, round))
        except (EvaluationError, _TimeLimitExceeded):
            return None

    def _is_systematic(self, expr: Expr[object], round: Round, here: Score, there: Score) -> bool:
        """Whether each side keeps to its own score, which a noisy fitness does not."""
        for _ in range(_REPEATS):
            again = self._score_here([expr], round)
            if again is None or not _agree(again[0], here):
                return False
            if not all(_agree(score, there) for score in self._remote([expr], round)):
                return False
        return True

    def _causes(self) -> str:
        state = self._payload.state
        survey = _Survey.of(state)
        [(_, theirs)] = self._pool.run_all(self._payload, _take_survey, [survey])
        ours = survey.take()

        def rank(setting: str) -> tuple[bool, bool, bool, str]:
            is_unnamed = setting.replace(" ", ".").rpartition(".")[2] not in state.names
            is_unread = is_unnamed and is_user_module(package_of(setting))
            return is_unread, is_unnamed, "._" in setting, setting

        differing = sorted((s for s in ours if theirs.get(s, ours[s]) != ours[s]), key=rank)
        causes = [f"{s} is {ours[s]} here, and {theirs[s]} there" for s in differing[:_MAX_CAUSES]]
        for location, reason in list(state.unsent.items())[:_MAX_CAUSES]:
            causes.append(f"{location} is not sent to workers: {reason}")
        if not causes:
            causes = [
                "a file that the problem reads, or something that it remembers between calls",
                "the order of a set of strings, which varies unless PYTHONHASHSEED is set",
                f"state inside one of: {', '.join(sorted(survey.packages)) or 'its libraries'}",
            ]
        listed = "".join(f"  - {cause}\n" for cause in causes)
        return (
            f"Likely causes:\n{listed}"
            "Make such a setting when your module is imported, or in the function that needs it."
        )


def _agree(a: Score, b: Score) -> bool:
    if a.value == b.value:
        return True
    try:
        x, y = np.array(a.value, float), np.array(b.value, float)
    except OverflowError:
        return False
    return x.shape == y.shape and np.allclose(x, y, _ROUNDING, _ROUNDING**1.5, equal_nan=True)


class _TimeLimitExceeded(BaseException):
    """It is no `Exception`, so that the user's code does not catch it."""


@contextlib.contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    """Raise `_TimeLimitExceeded` after some seconds, where an alarm signal is free for the job."""
    if sys.platform != "win32":
        is_main = threading.current_thread() is threading.main_thread()
        if seconds and is_main and signal.getsignal(signal.SIGALRM) is signal.SIG_DFL:
            signal.signal(signal.SIGALRM, _raise_time_limit)
            signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
            return
    yield


def _raise_time_limit(*_: object) -> None:
    raise _TimeLimitExceeded


class _Survey(NamedTuple):
    """What to look at in a process: some top-level packages, and the names that code mentions."""

    packages: frozenset[str]
    names: frozenset[str]

    @staticmethod
    def of(state: ModuleState) -> _Survey:
        packages = {*map(package_of, state.modules), *state.libraries} - {"stgp", "builtins"}
        return _Survey(frozenset(packages), frozenset(state.names))

    def take(self) -> dict[str, str]:
        """The settings of this process that might alter a score, each as text."""
        found = {
            "the version of Python": platform.python_version(),
            "the machine": f"{platform.node()} ({sys.platform}, {platform.machine()})",
            "the working directory": os.getcwd(),
            "numpy.geterr()": str(np.geterr()),
        }
        if "decimal" in self.packages:
            context = sys.modules["decimal"].getcontext() if "decimal" in sys.modules else None
            found["decimal.getcontext()"] = str(context and (context.prec, context.rounding))
        for name in filter(str.isidentifier, self.names):
            # A variable may hold a secret, so only its digest leaves the process.
            digest = hashlib.sha256(os.fsencode(os.environ.get(name, ""))).hexdigest()[:8]
            text = f"set (digest {digest})" if name in os.environ else "not set"
            found[f"the environment variable {name}"] = text
        for module_name, module in list(sys.modules.items()):
            if package_of(module_name) in self.packages:
                found.update(self._settings(module_name, module))
        return found

    def _settings(self, label: str, owner: object, depth: int = 2) -> Iterator[tuple[str, str]]:
        is_standard = package_of(label) in sys.stdlib_module_names
        for name, value in list(getattr(owner, "__dict__", {}).items()):
            if name.startswith("__") and name != "__version__":
                continue
            if is_standard and name not in self.names:
                continue
            if _is_plain(value):
                yield f"{label}.{name}", brief(value)
            elif depth > 1 and self._is_own_object(value):
                yield from self._settings(f"{label}.{name}", value, depth - 1)

    def _is_own_object(self, value: object) -> bool:
        is_module = isinstance(value, type(sys))
        return not is_module and package_of(module_name_of(value)) in self.packages


def _is_plain(value: Any, depth: int = 2) -> bool:
    """Whether a value is a scalar, or a container of them whose `repr` is the same everywhere."""
    if depth and type(value) in (list, tuple, dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return all(_is_plain(item, depth - 1) for item in items)
    return type(value) in _SCALARS


def _take_survey(content: object, survey: _Survey) -> dict[str, str]:
    return survey.take()
