"""Evolve a rule that flags suspicious card transactions."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import stgp
from stgp.library import and_, not_, or_

Channel = Literal["pos", "web", "atm"]


@dataclass(frozen=True, slots=True)
class Transaction:
    amount: float
    channel: Channel
    when: datetime
    previous: datetime | None = None


@stgp.primitive
def amount_over(txn: Transaction, limit: float) -> bool:
    return txn.amount > limit


@stgp.primitive
def via(txn: Transaction, channel: Channel) -> bool:
    return txn.channel == channel


@stgp.primitive
def at_night(txn: Transaction) -> bool:
    return not 6 <= txn.when.hour < 23


@stgp.primitive
def repeat_within(txn: Transaction, minutes: int) -> bool:
    return txn.previous is not None and txn.when - txn.previous < timedelta(minutes=minutes)


def flag(txn: Transaction) -> bool:
    raise NotImplementedError


def cost(flagged: bool, is_fraud: bool) -> float:
    if flagged == is_fraud:
        return 0.0
    return 10.0 if is_fraud else 1.0  # A miss costs more than a false alarm.


def ledger(n, seed):
    rng = random.Random(seed)
    for _ in range(n):
        when = datetime(2024, 3, 1) + timedelta(minutes=rng.randrange(40_000))
        gap = rng.expovariate(1 / 90)
        previous = when - timedelta(minutes=gap) if gap < 240 else None
        txn = Transaction(
            round(rng.lognormvariate(4, 1), 2), rng.choice(["pos", "web", "atm"]), when, previous
        )
        yield txn, (gap < 10 and txn.channel == "web") or (txn.amount > 150 and when.hour < 6)


rows = list(ledger(500, seed=7))
limits = [stgp.ephemeral(float, low=10, high=500), stgp.ephemeral(int, low=1, high=60)]
rules = stgp.PrimitiveSet(
    [amount_over, via, at_night, repeat_within, and_, or_, not_, *limits], signature=flag
)
problem = stgp.Problem.from_examples(rules, rows, error=cost)
