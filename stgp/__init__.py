"""Strongly typed genetic programming: annotated Python functions in, native speed out.

Mark functions with `primitive`, gather them in a `PrimitiveSet`, say what is good with a `Problem`,
and search with `evolve`. `help` describes each name, with an example. The other public modules are
`stgp.library`, `stgp.operators`, `stgp.constants`, `stgp.testing`, `stgp.tables`, `stgp.synthesis`
and `stgp.typing`. A member that is marked "For stgp's own use" may change in any release.

The examples take these imports for granted:

    import numpy as np
    import pandas as pd
    import stgp
    from stgp import library, operators, testing
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = [
    "BranchCall",
    "Call",
    "Candidate",
    "ClosureError",
    "Constant",
    "Definitions",
    "Ephemeral",
    "EvaluationError",
    "Experiment",
    "Expr",
    "FirstOrderVisitor",
    "Generation",
    "Lambda",
    "Lazy",
    "Node",
    "NonEmpty",
    "NonZero",
    "Outcome",
    "ParseError",
    "Population",
    "Primitive",
    "PrimitiveSet",
    "Problem",
    "ProblemDefinition",
    "Program",
    "Record",
    "Report",
    "Result",
    "Score",
    "Search",
    "SearchOptions",
    "Solution",
    "State",
    "StateTable",
    "StepLimitError",
    "StgpError",
    "SufficiencyError",
    "Total",
    "Transformer",
    "Trial",
    "TypeMismatchError",
    "Unit",
    "Variable",
    "Verdict",
    "Visitor",
    "constant",
    "constants",
    "distance",
    "enumerate_programs",
    "ephemeral",
    "evolve",
    "experiment",
    "generations",
    "lambda_",
    "library",
    "operators",
    "primitive",
    "resume",
    "signature",
    "simplify",
    "solve",
]

if TYPE_CHECKING:
    from stgp import constants, library, operators
    from stgp.checks.report import Report
    from stgp.checks.sufficiency import Verdict
    from stgp.engine.definition import ProblemDefinition
    from stgp.engine.evolve import evolve, generations, resume
    from stgp.engine.generation import Generation
    from stgp.engine.history import Record
    from stgp.engine.result import Result
    from stgp.engine.search import Search
    from stgp.engine.settings import SearchOptions
    from stgp.engine.solution import Solution
    from stgp.errors import (
        ClosureError,
        EvaluationError,
        ParseError,
        StepLimitError,
        StgpError,
        SufficiencyError,
        TypeMismatchError,
    )
    from stgp.evaluation.candidate import Candidate
    from stgp.evaluation.distances import distance
    from stgp.evaluation.population import Population
    from stgp.evaluation.problem import Problem
    from stgp.evaluation.score import Score
    from stgp.experiments.results import Experiment
    from stgp.experiments.running import experiment
    from stgp.experiments.statistics import Outcome, Trial
    from stgp.interpreters.cases import StateTable
    from stgp.interpreters.program import Program
    from stgp.operators.simplification import simplify
    from stgp.primitive_set import PrimitiveSet
    from stgp.solving.listing import enumerate_programs
    from stgp.solving.portfolio import solve
    from stgp.trees.constants import Ephemeral, constant, ephemeral
    from stgp.trees.decorator import primitive
    from stgp.trees.expr import Expr
    from stgp.trees.inverses import Total
    from stgp.trees.lambdas import lambda_
    from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Node, Variable
    from stgp.trees.primitive import Primitive
    from stgp.trees.signature import signature
    from stgp.trees.transformer import Transformer
    from stgp.trees.visitor import FirstOrderVisitor, Visitor
    from stgp.types.markers import Lazy, NonEmpty, NonZero, State
    from stgp.types.units import Unit
else:
    # Each module loads when a name of its is first used, which keeps the command and workers quick.
    _MODULES = [
        "errors",
        "types.markers",
        "types.units",
        "trees.nodes",
        "trees.visitor",
        "trees.expr",
        "trees.transformer",
        "trees.lambdas",
        "trees.signature",
        "trees.inverses",
        "trees.primitive",
        "trees.decorator",
        "trees.constants",
        "interpreters.program",
        "interpreters.cases",
        "checks.sufficiency",
        "checks.report",
        "primitive_set",
        "evaluation.distances",
        "evaluation.score",
        "evaluation.population",
        "evaluation.candidate",
        "evaluation.problem",
        "operators.simplification",
        "engine.history",
        "engine.settings",
        "engine.solution",
        "engine.generation",
        "engine.result",
        "engine.definition",
        "engine.evolve",
        "engine.search",
        "solving.listing",
        "solving.portfolio",
        "experiments.statistics",
        "experiments.results",
        "experiments.running",
    ]

    def __getattr__(name):
        if name in ("constants", "library", "operators"):
            return importlib.import_module(f"stgp.{name}")
        for path in _MODULES if name in __all__ else ():
            found = getattr(module := importlib.import_module(f"stgp.{path}"), name, None)
            if getattr(found, "__module__", None) == module.__name__:
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'stgp' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
