"""Top-down deduction from examples, which meets a bank of enumerated programs in the middle."""

from stgp.deduction.conditions import split_by_condition
from stgp.deduction.cost import cost
from stgp.deduction.fitting import fit_constants
from stgp.deduction.inverting import invert, invert_each_item
from stgp.deduction.lambdas import map_to_parts
from stgp.deduction.language import Language
from stgp.deduction.lookup import look_up
from stgp.deduction.pipelines import join_pipelines
from stgp.deduction.search import Deduction, Rule
from stgp.deduction.solutions import Examples

RULES: tuple[Rule, ...] = (
    look_up,
    join_pipelines,
    invert,
    invert_each_item,
    map_to_parts,
    fit_constants,
    split_by_condition,
)
"""What is tried on every goal. Each rule returns at once from a goal that it does not suit."""

__all__ = ["RULES", "Deduction", "Examples", "Language", "Rule", "cost"]
