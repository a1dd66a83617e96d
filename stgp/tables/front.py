"""A model's front, which is its best formula of each size, and the rules for choosing one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

import attrs

from stgp.errors import StgpError, brief, require_integer, suggestion

if TYPE_CHECKING:
    from stgp.tables.model import Model

Rule: TypeAlias = int | Literal["default", "accurate"]
"""A size, for the largest formula that is within it; or the name of a way to choose."""
Choice: TypeAlias = Rule | Mapping[str, Rule]
"""One rule for all of a model's formulas, or one for each of some targets or classes."""


@attrs.frozen
class FrontEntry:
    """A formula that no smaller one beat, with its errors and figures.

    Attributes:
        model: A model with this formula alone. Among several classes, it tells one from the rest.
        loss: What `validated` measures, such as "rmse" or "log loss".
        validated: Its error on rows that its constants were not fitted to.
        standard_error: The standard error of `validated`.
        is_default: Whether it is the one that is used unless another is chosen.
        training: Its figures on the rows that were searched.
        held_out: Its figures on rows that guided no choice; empty if none were held out.

    Example:
        >>> from stgp.tables import fit
        >>> table = pd.DataFrame({"x": range(20), "y": range(1, 41, 2)})
        >>> found = fit(table, "y", seed=1, generations=1)
        >>> found.front[-1].size, found.front[-1].formula, found.front[-1].loss
        (5, '2*x + 1', 'rmse')
    """

    model: Model
    loss: str
    validated: float
    standard_error: float
    is_default: bool
    training: Mapping[str, float] = attrs.field(hash=False)
    held_out: Mapping[str, float] = attrs.field(hash=False)

    @property
    def output(self) -> str:
        """The target or the class that the formula is for."""
        return self.model.outputs[0]

    @property
    def size(self) -> int:
        """The number of nodes in the formula."""
        return self.model.size

    @property
    def formula(self) -> str:
        """The formula, in the columns' own names."""
        return self.model.formulas[0]

    @property
    def measure(self) -> str:
        """The key of the figure in `training` that sums it up best."""
        return "balanced_accuracy" if self.model.classes else "r2"


def require_choice(choice: object) -> None:
    """Refuse what is not a `Choice`."""
    for rule in choice.values() if isinstance(choice, Mapping) else [choice]:
        if not isinstance(rule, str):
            require_integer("The size of the formula to choose", rule, 1)
        elif rule not in ("default", "accurate"):
            raise StgpError(f"Choose a size, 'accurate' or 'default', not {brief(rule)}.")


def rules_by_output(choice: Choice | FrontEntry, outputs: Sequence[str]) -> Mapping[str, Rule]:
    """The rule for each target or class that a choice is about."""
    if isinstance(choice, FrontEntry):
        choice = {choice.output: choice.size}
    require_choice(choice)
    if not isinstance(choice, Mapping):
        return dict.fromkeys(outputs, choice)
    rules = {str(name): rule for name, rule in choice.items()}
    if unknown := [name for name in rules if name not in outputs]:
        fix = suggestion(unknown[0], outputs)
        raise StgpError(f"The model has no formula for {brief(unknown[0])}. {fix}")
    return rules


def select(entries: Sequence[FrontEntry], rule: Rule) -> FrontEntry:
    """The formula that a rule picks from the front of one target or class, in order of size."""
    if rule == "default":
        return next(entry for entry in entries if entry.is_default)
    if rule == "accurate":
        return min(
            entries, key=lambda one: math.inf if math.isnan(one.validated) else one.validated
        )
    within = [entry for entry in entries if entry.size <= rule]
    if not within:
        raise StgpError(
            f"No formula for {entries[0].output!r} has at most {rule} nodes; the smallest has "
            f"{entries[0].size}."
        )
    return within[-1]
