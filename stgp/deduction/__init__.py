"""Top-down deduction from examples, which meets a bank of enumerated programs in the middle.

A `Goal` is a program with one hole, and the values that the hole must give. Each of the `RULES`
works on a goal by offering trees for its hole, or by opening smaller goals. `Deduction` shares the
work between them, and `Solutions` runs each whole program on the examples to keep the cheapest.

Four quantities recur. *Cost* ranks programs (`cost`). *Size* orders a bank's enumeration (`sizes`).
*Work* is a deterministic measure of computing (`work`), and a task's *effort* is the work that it
has asked for so far. A *penalty* halves the share of the work for each unit (`likelihood`).
"""

from stgp.deduction.conditions import split_by_condition
from stgp.deduction.cost import cost
from stgp.deduction.fitting import fit_constants
from stgp.deduction.inverting import invert, invert_each_item
from stgp.deduction.lambdas import map_to_parts
from stgp.deduction.language import Language
from stgp.deduction.lookup import look_up
from stgp.deduction.pipelines import join_pipelines
from stgp.deduction.search import Deduction, DeductionRule
from stgp.deduction.solutions import Specification

RULES: tuple[DeductionRule, ...] = (
    look_up,
    join_pipelines,
    invert,
    invert_each_item,
    map_to_parts,
    fit_constants,
    split_by_condition,
)
"""The rules that are tried on every goal. Each returns at once if the goal does not suit it."""

__all__ = ["RULES", "Deduction", "DeductionRule", "Language", "Specification", "cost"]
