"""The methods of genetic programming. Each is a small immutable callable.

Any callable of the same shape can take the place of one: see `protocols`.
"""

from stgp.operators.architecture import (
    CreateArgument,
    CreateFunction,
    DeleteArgument,
    DeleteFunction,
    DuplicateArgument,
    DuplicateFunction,
    any_alteration,
)
from stgp.operators.automatic import Automatic
from stgp.operators.breeding import Exclusive, Pipeline, Variation
from stgp.operators.crossover import HeadlessChicken, SubtreeCrossover
from stgp.operators.generation import Full, Grow, GrowAndPrune, RampedHalfAndHalf
from stgp.operators.lexicase import EpsilonLexicase, Lexicase
from stgp.operators.mutation import (
    ConstantMutation,
    HoistMutation,
    InsertMutation,
    OneOf,
    PointMutation,
    ShrinkMutation,
    SubtreeMutation,
)
from stgp.operators.pareto import Nsga2
from stgp.operators.points import RandomPoint, ReservoirPoint
from stgp.operators.protocols import Crossover, Generator, Mutation, Selection
from stgp.operators.selection import Roulette, Tournament
from stgp.operators.space import Space

__all__ = [
    "Automatic",
    "ConstantMutation",
    "CreateArgument",
    "CreateFunction",
    "Crossover",
    "DeleteArgument",
    "DeleteFunction",
    "DuplicateArgument",
    "DuplicateFunction",
    "EpsilonLexicase",
    "Exclusive",
    "Full",
    "Generator",
    "Grow",
    "GrowAndPrune",
    "HeadlessChicken",
    "HoistMutation",
    "InsertMutation",
    "Lexicase",
    "Mutation",
    "Nsga2",
    "OneOf",
    "Pipeline",
    "PointMutation",
    "RampedHalfAndHalf",
    "RandomPoint",
    "ReservoirPoint",
    "Roulette",
    "Selection",
    "ShrinkMutation",
    "Space",
    "SubtreeCrossover",
    "SubtreeMutation",
    "Tournament",
    "Variation",
    "any_alteration",
]
