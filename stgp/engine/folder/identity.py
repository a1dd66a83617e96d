"""Telling whether a problem is still the one that a stored run was made with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stgp.engine.folder.serialization import read_value, stored_setting
from stgp.errors import StgpError, brief
from stgp.evaluation.measures import ByCases, ByFunction, Measure
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import ScoreValue
from stgp.interpreters.cases import TableCases
from stgp.interpreters.digests import code_digests, digest
from stgp.representation import AnySet
from stgp.trees.expr import Expr


def is_same_value(stored: object, value: ScoreValue) -> bool:
    """Whether two values agree but for rounding. NaN, which may be a timeout, agrees with any."""
    old, new = np.array(read_value(stored), float), np.array(value, float)
    if np.isnan(old).any() or np.isnan(new).any():
        return True
    return old.shape == new.shape and bool(np.isclose(old, new, rtol=1e-9, atol=1e-12).all())


def _is_near(stored: Any, value: ScoreValue) -> bool:
    return is_same_value(stored, value) or np.allclose(read_value(stored), value, atol=1e-6)


def changed_value(
    exprs: Sequence[Expr[object]],
    stored: Sequence[object],
    values: Sequence[ScoreValue],
    is_exact: bool,
) -> str | None:
    """Describe a program whose score differs from the stored one, or return `None`.

    Unless `is_exact`, the scores come from vectorised functions, whose rounding may differ.
    """
    is_alike = is_same_value if is_exact else _is_near
    differing = [row for row in zip(exprs, stored, values, strict=True) if not is_alike(*row[1:])]
    # An ill-conditioned program can turn a rounding error into any other score.
    if len(differing) > (0 if is_exact else len(exprs) // 2):
        return "{} scored {}, and now scores {}".format(*differing[0])
    return None


def problem_identity(problem: Problem[..., Any]) -> dict[str, object]:
    """Everything about a problem that can be compared without running it."""
    primitives = problem.primitives
    return {
        "set": primitives.description,
        **{
            name + label: value
            for each, label in zip(primitives.sets, primitives.labels, strict=True)
            for name, value in _set_identity(each).items()
        },
        "number of cases": problem.measure.case_count,
        "maximize": stored_setting(problem.maximize),
        "target": stored_setting(problem.target),
        **{f"checksum of {name}": each for name, each in primitives.constant_digests().items()},
        **_case_digest(problem.measure),
        **_validation_identity(problem.validation),
    }


def _set_identity(primitives: AnySet) -> dict[str, object]:
    vocabulary, root = primitives.grammar.vocabulary, primitives.grammar.root
    members: list[Any] = [*vocabulary.primitives, *vocabulary.constants, *vocabulary.ephemerals]
    return {
        "order of members": [f"{m.name} {getattr(m, 'weight', 1.0):g}" for m in members],
        "root": None if root is None else root.name,
        "functions": None if vocabulary.functions is None else list(map(str, vocabulary.functions)),
        "step_limit": primitives.step_limit,
    }


def _validation_identity(measure: Measure | None) -> dict[str, str]:
    if measure is None:
        return {}
    return {"validation": next(iter(_case_digest(measure).values()), "a function")}


def _case_digest(measure: Measure) -> dict[str, str]:
    if not isinstance(measure, ByCases):
        return {}
    if isinstance(cases := measure.cases, TableCases):
        return {"checksum of the cases": digest((cases.table.template, cases.table.columns))}
    return {"checksum of the cases": digest([(*case.args, case.expected) for case in cases])}


def scoring_digests(problem: Problem[..., Any]) -> dict[str, str]:
    """Checksums of the code that scores a program, and of the values that it reads.

    They detect an edit to a noisy problem, whose scores differ even when nothing was edited.
    """
    measure, primitives = problem.measure, problem.primitives
    roots: dict[str, object] = {
        primitive.name + label: primitive
        for each, label in zip(primitives.sets, primitives.labels, strict=True)
        for primitive in each.grammar.vocabulary.primitives
    }
    if isinstance(measure, ByFunction):
        roots["`fitness`"] = measure.fitness
    elif isinstance(measure, ByCases):
        task = measure.task
        roots |= {"`error`": task.error, "`run`": task.run, "`score`": measure.summary}
    return code_digests(roots)


def differing_digests(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The names that two sets of checksums both have, with different checksums."""
    return [name for name in new if old.get(name, new[name]) != new[name]]


def require_same_problem(
    stored: Mapping[str, object], problem: Problem[..., Any], source: str
) -> None:
    problem.primitives.require_same(stored.get("set"), source)
    if ("validation" in stored) != (problem.validation is not None):
        raise changed_error(source, "it has gained or lost `validation=`")
    for name, value in problem_identity(problem).items():
        if stored.get(name, value) != value:  # Checksums are optional in the format.
            raise changed_error(
                source, f"its {name} was {brief(stored.get(name))}, and is now {brief(value)}"
            )


def changed_error(source: str, how: str) -> StgpError:
    """The error for resuming with a problem that is not the stored one."""
    return StgpError(
        f"The problem has changed since {source} was saved: {how}. Nothing was touched."
    )
