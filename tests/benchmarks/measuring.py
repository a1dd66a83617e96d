"""What the speed benchmarks share."""

import time
from typing import NamedTuple


class Row(NamedTuple):
    """Two rates, higher being better, for the same work."""

    work: str
    peer: str
    unit: str
    ours: float
    theirs: float

    def __str__(self):
        rates = " | ".join(f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}" for rate in self[3:])
        return f"| {' | '.join(self[:3])} | {rates} | {self.ours / self.theirs:.2f} |"


HEADER = "| Work | Peer | Unit | stgp | Peer's | Ratio |\n|---|---|---|--:|--:|--:|"


def rates(*contenders, rounds=3, clock=time.perf_counter):
    """Each does some work and says how much. They take turns, and each one's best round counts."""
    best = [0.0] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            started = clock()
            amount = contender()
            best[index] = max(best[index], amount / (clock() - started))
    return best
