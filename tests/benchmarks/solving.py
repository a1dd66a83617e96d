"""`solve` beside `evolve`, on a user's own classes: the set of docs/solving.md.

python -m tests.benchmarks.solving [--seeds 5] [--seconds 20]
"""

import argparse
import dataclasses
import random
import statistics
import time

import stgp


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int


def make_primitives(with_inverses):
    @stgp.primitive
    def move(point: Point, by: Point) -> Point:
        return Point(point.x + by.x, point.y + by.y)

    @stgp.primitive
    def turn(point: Point) -> Point:
        return Point(-point.y, point.x)

    @stgp.primitive
    def mirror(point: Point) -> Point:
        return Point(-point.x, point.y)

    @stgp.primitive
    def scale(point: Point, factor: int) -> Point:
        return Point(point.x * factor, point.y * factor)

    def unscale(result, factor):
        is_exact = result.x % factor == result.y % factor == 0
        return [Point(result.x // factor, result.y // factor)] if is_exact else []

    if with_inverses:
        move.inverse(lambda result, by: [Point(result.x - by.x, result.y - by.y)])
        turn.inverse(lambda result: [Point(result.y, -result.x)])
        mirror.inverse(lambda result: [Point(-result.x, result.y)])
        scale.inverse(unscale)
    return stgp.PrimitiveSet([move, turn, mirror, scale], signature=place)


def place(corner: Point, camera: Point, window: Point, tile: int, zoom: int) -> Point:
    raise NotImplementedError


LAWS = [
    "move(window, scale(turn(corner), zoom))",
    "move(window, scale(move(scale(turn(corner), tile), mirror(camera)), zoom))",
    "move(mirror(window), scale(turn(move(scale(move(corner, turn(camera)), tile), window)), zoom))",
]


def distance(got, wanted):
    return abs(got.x - wanted.x) + abs(got.y - wanted.y)


def problem_for(primitives, law, error=None):
    rng, program = random.Random(0), primitives.compile(law)

    def point():
        return Point(rng.randint(-50, 50), rng.randint(-50, 50))

    rows = [(point(), point(), point(), rng.randint(2, 9), rng.randint(2, 9)) for _ in range(30)]
    return stgp.Problem.from_examples(primitives, [(r, program(*r)) for r in rows], error=error)


def cell(search, problem, args):
    """The median CPU seconds of some runs, and how many of them solve the problem."""
    times, solved = [], 0
    for seed in range(1, args.seeds + 1):
        started = time.process_time()
        solved += search(problem, seed=seed, seconds=args.seconds, workers=1).solved
        times.append(time.process_time() - started)
    return f"{statistics.median(times):.2f} ({solved} of {args.seeds})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=20)
    args = parser.parse_args()
    inverted, plain = make_primitives(True), make_primitives(False)
    columns = {
        "`solve`": (stgp.solve, inverted, None),
        "`solve`, no inverses": (stgp.solve, plain, None),
        "`evolve`": (stgp.evolve, plain, None),
        "`evolve`, with a distance": (stgp.evolve, plain, distance),
    }
    for search in stgp.solve, stgp.evolve:  # So that no run pays for imports.
        search(problem_for(plain, LAWS[0], distance), seed=0, seconds=args.seconds, workers=1)
    print(f"| Nodes | {' | '.join(columns)} |\n|{'--:|' * (len(columns) + 1)}")
    for law in LAWS:
        cells = [
            cell(search, problem_for(primitives, law, error), args)
            for search, primitives, error in columns.values()
        ]
        print(f"| {plain.parse(law).size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
