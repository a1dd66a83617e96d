"""The methods of genetic programming. Each is a small immutable callable.

Give one to `evolve` as the setting of its kind. Any callable of the same shape can take its place:

    Generator: (space, rng) -> a tree
    Mutation: (tree, space, rng) -> a tree
    Crossover: (mother, father, space, rng) -> one or more trees
    Points: (tree, fits, rng) -> a position for which `fits(position)` holds, or `None`
    Selection: (population, count, rng) -> the indexes of `count` parents
    Breeding: (select, count, variation, space, rng) -> `count` trees; `select(n)` gives parents
"""

from stgp.operators.automatic import Automatic
from stgp.operators.lexicase import EpsilonLexicase, Lexicase
from stgp.operators.map_elites import MapElites
from stgp.operators.pareto import Nsga2, pareto_front
from stgp.operators.sampling import InformedSampling
from stgp.operators.selection import Roulette, Selection, Tournament
from stgp.operators.simplification import reduced
from stgp.variation.architecture import (
    CreateArgument,
    CreateFunction,
    DeleteArgument,
    DeleteFunction,
    DuplicateArgument,
    DuplicateFunction,
    any_alteration,
)
from stgp.variation.breeding import Breeding, Exclusive, Pipeline, Variation
from stgp.variation.crossover import SubtreeCrossover
from stgp.variation.generation import Full, Grow, GrowAndPrune, RampedHalfAndHalf
from stgp.variation.mutation import (
    ConstantMutation,
    HeadlessChicken,
    HoistMutation,
    InsertMutation,
    OneOf,
    PointMutation,
    ShrinkMutation,
    SubtreeMutation,
)
from stgp.variation.points import RandomPoint, ReservoirPoint, pick
from stgp.variation.protocols import Crossover, Generator, Mutation, Points
from stgp.variation.space import Space

__all__ = [
    "Automatic",
    "Breeding",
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
    "InformedSampling",
    "InsertMutation",
    "Lexicase",
    "MapElites",
    "Mutation",
    "Nsga2",
    "OneOf",
    "Pipeline",
    "PointMutation",
    "Points",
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
    "pareto_front",
    "pick",
    "reduced",
]
