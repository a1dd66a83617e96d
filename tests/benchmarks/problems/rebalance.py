"""Evolve a sequence of trades that brings a portfolio back to its target weights."""

import enum
import random

import attrs

import stgp
from stgp.library import seq


class Asset(enum.StrEnum):
    EQUITY = "equity"
    BONDS = "bonds"
    GOLD = "gold"


TARGET = {Asset.EQUITY: 0.6, Asset.BONDS: 0.3, Asset.GOLD: 0.1}
FEE = 0.002


@attrs.define
class Portfolio(stgp.State):
    holdings: dict[Asset, float]
    cash: float = 0.0
    trades: list[tuple[Asset, float]] = attrs.Factory(list)

    @property
    def nav(self) -> float:
        return self.cash + sum(self.holdings.values())

    def drift(self, asset: Asset) -> float:
        return self.holdings[asset] / self.nav - TARGET[asset]

    def trade(self, asset: Asset, amount: float) -> None:
        self.holdings[asset] += amount
        self.cash -= amount + FEE * abs(amount)
        self.trades.append((asset, amount))


@stgp.primitive
def trim(p: Portfolio, asset: Asset, band: float) -> None:
    if (excess := p.drift(asset)) > abs(band):
        p.trade(asset, -excess * p.nav)


@stgp.primitive
def top_up(p: Portfolio, asset: Asset) -> None:
    amount = min(-p.drift(asset) * p.nav, p.cash / (1 + FEE))
    if amount > 0:
        p.trade(asset, amount)


@stgp.primitive
def most_underweight(p: Portfolio) -> Asset:
    return min(p.holdings, key=p.drift)


def rebalance(p: Portfolio) -> None: ...


def tracking_error(p: Portfolio) -> float:
    return sum(abs(p.drift(a)) for a in Asset) + 0.005 * len(p.trades)


rng = random.Random(2008)
accounts = [Portfolio({a: w * rng.uniform(60, 150) for a, w in TARGET.items()}) for _ in range(40)]
bands = stgp.ephemeral(float, low=0, high=0.1)
pset = stgp.PrimitiveSet([trim, top_up, most_underweight, seq, bands], signature=rebalance)
problem = stgp.Problem.from_states(pset, accounts, error=tracking_error)
