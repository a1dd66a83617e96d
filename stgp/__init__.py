"""Strongly typed genetic programming: annotated Python functions in, native speed out."""

from stgp import operators
from stgp.errors import (
    ClosureError,
    EvaluationError,
    ParseError,
    StepLimitError,
    StgpError,
    SufficiencyError,
    TypeMismatchError,
)
from stgp.experiments.results import Experiment
from stgp.experiments.running import experiment
from stgp.fitness.population import Population
from stgp.fitness.problem import Candidate, Problem
from stgp.fitness.score import Score
from stgp.interpreters.cases import StateTable
from stgp.interpreters.program import Program
from stgp.operators.simplification import simplify
from stgp.primitive_set import PrimitiveSet
from stgp.search.definition import ProblemDefinition
from stgp.search.evolve import evolve, generations, resume
from stgp.search.generation import Generation, Solution
from stgp.search.result import Result
from stgp.trees.constants import constant, ephemeral
from stgp.trees.decorator import primitive
from stgp.trees.expr import Expr, FirstOrderVisitor, Visitor
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.primitive import Primitive
from stgp.trees.signature import signature
from stgp.types.markers import Lazy, State

__all__ = [
    "BranchCall",
    "Call",
    "Candidate",
    "ClosureError",
    "Constant",
    "Definitions",
    "EvaluationError",
    "Experiment",
    "Expr",
    "FirstOrderVisitor",
    "Generation",
    "Lambda",
    "Lazy",
    "ParseError",
    "Population",
    "Primitive",
    "PrimitiveSet",
    "Problem",
    "ProblemDefinition",
    "Program",
    "Result",
    "Score",
    "Solution",
    "State",
    "StateTable",
    "StepLimitError",
    "StgpError",
    "SufficiencyError",
    "TypeMismatchError",
    "Variable",
    "Visitor",
    "constant",
    "ephemeral",
    "evolve",
    "experiment",
    "generations",
    "operators",
    "primitive",
    "resume",
    "signature",
    "simplify",
]
