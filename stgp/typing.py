"""The aliases and protocols that public signatures mention, for annotations of your own.

Classes are in `stgp`, and the shapes of operators in `stgp.operators`.

Trees and sets:
    AnyPrimitive: A `Primitive` of any signature.
    AnySet: A `PrimitiveSet` of any signature.
    Member: What a set is made of: a primitive, a constant or an `Ephemeral`.
    Samples: Values to probe with: a list, or lists by parameter or type.
    Tree: An `Expr` of any type.
    OneForEach: A tree or its text for each of a problem's sets.
    Representation: One set, or the several sets of a problem.
    Trees: The result type of a problem with several sets.
    Notation: The name of a way to write a tree as text.
    Type: stgp's own form of a node's type. It prints as the annotation that it stands for.

Problems and scores:
    ScoreValue: A score's value: a number, or a tuple of numbers.
    Number: One number, of Python's or of NumPy's.
    RankKey: What a program is ranked by, as a tuple in which lower is better.
    Directions: Whether higher is better: in every part of a score, or in each.
    Target: A value that is good enough, a test of a `Score`, or `None`.
    Fitness: A function of some programs, which may also take `rng` and `counterexamples`.
    BatchFitness: A function from a list of trees to their scores.
    RandomEpisode: A function `run(program, state, *, rng)`.
    Summary: A function `score(errors, steps, size)`.
    Options, OptionsFor: The options of a `Problem`; and the same for some types of program.

Searches:
    InterpreterName: What `interpreter=` takes.
    StopReason: Why a run ended.
    Method: What found a solution.
    Initial: A program to start with.
    Improve: A local search, `improve(children, parents, rng)`.
    Statistics: A function of a generation for each further column of the history.
    Parents: A function that selects a number of parents.
    Watch: A function that is told the share of the time that is spent, and a line of progress.

Other values:
    Floats, Indexes: NumPy arrays of floats, and of integers.
    Rng: NumPy's `Generator`.
    StrPath: A path, or a string that names one.

What overloads match on:
    SetOf, Takes: A set whose programs take some arguments.
    LoneArgument, Row: The arguments of an example, when they are not a tuple of fixed length.
    ManySets: More sets than a type checker follows one by one.
"""

from stgp.aliases import Floats, Indexes, Rng, Watch
from stgp.checks.edges import Samples
from stgp.engine.generation import StopReason
from stgp.engine.result import Method
from stgp.engine.settings import Improve, Initial, Statistics
from stgp.evaluation.batches import BatchFitness
from stgp.evaluation.case_evaluator import Summary
from stgp.evaluation.options import (
    Fitness,
    LoneArgument,
    Number,
    Options,
    OptionsFor,
    RandomEpisode,
    Row,
    SetOf,
    Takes,
    Target,
)
from stgp.evaluation.problem import ManySets
from stgp.evaluation.score import Directions, RankKey, ScoreValue
from stgp.grammar.vocabulary import Member
from stgp.interpreters.runners import InterpreterName
from stgp.multi_tree import Trees
from stgp.representation import AnySet, OneForEach, Representation
from stgp.storage import StrPath
from stgp.trees.expr import Tree
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.printing import Notation
from stgp.types.terms import Type
from stgp.variation.breeding import Parents

__all__ = [
    "AnyPrimitive",
    "AnySet",
    "BatchFitness",
    "Directions",
    "Fitness",
    "Floats",
    "Improve",
    "Indexes",
    "Initial",
    "InterpreterName",
    "LoneArgument",
    "ManySets",
    "Member",
    "Method",
    "Notation",
    "Number",
    "OneForEach",
    "Options",
    "OptionsFor",
    "Parents",
    "RandomEpisode",
    "RankKey",
    "Representation",
    "Rng",
    "Row",
    "Samples",
    "ScoreValue",
    "SetOf",
    "Statistics",
    "StopReason",
    "StrPath",
    "Summary",
    "Takes",
    "Target",
    "Tree",
    "Trees",
    "Type",
    "Watch",
]
