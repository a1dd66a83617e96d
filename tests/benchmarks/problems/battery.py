"""Evolve the charging policy of a home battery under solar output and a varying tariff."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import stgp
from stgp import library as lib


@dataclass
class Home(stgp.State):
    CAPACITY_KWH: ClassVar[float] = 10.0
    MAX_KW: ClassVar[float] = 3.0

    net_load: np.ndarray
    tariff: np.ndarray
    hour: int = 0
    soc: float = 5.0
    bill: float = 0.0


@stgp.primitive
def charge_level(home: Home) -> float:
    return home.soc / home.CAPACITY_KWH


@stgp.primitive
def surplus(home: Home) -> float:
    return -float(home.net_load[home.hour])


@stgp.primitive
def price_vs_next(home: Home, hours: int) -> float:
    ahead = home.tariff[home.hour : home.hour + max(hours, 1)]
    return float(home.tariff[home.hour] - ahead.mean())


def setpoint(home: Home) -> float:
    raise NotImplementedError


def simulate(policy, home):
    for hour, (load, price) in enumerate(zip(home.net_load, home.tariff, strict=True)):
        home.hour = hour
        kw = np.clip(np.nan_to_num(policy(home)), -home.MAX_KW, home.MAX_KW)
        kw = min(max(kw, -home.soc), home.CAPACITY_KWH - home.soc)
        home.soc += kw * 0.92 if kw > 0 else kw
        grid = load + kw
        home.bill += grid * (price if grid > 0 else 0.05)


def make_home(seed):
    rng = np.random.default_rng(seed)
    h = np.arange(48) % 24
    solar = rng.uniform(1, 4) * np.maximum(0, np.sin((h - 6) * np.pi / 12))
    tariff = np.where((h >= 16) & (h < 21), 0.42, 0.18) + rng.normal(0, 0.01, h.size)
    return Home(rng.gamma(4, 0.25, h.size) - solar, tariff)


constants = [stgp.ephemeral(float, low=-3, high=3), stgp.ephemeral(int, low=2, high=12)]
pset = stgp.PrimitiveSet(
    [charge_level, surplus, price_vs_next, *lib.ARITHMETIC, *constants], signature=setpoint
)
problem = stgp.Problem.from_states(
    pset, [make_home(s) for s in range(2)], run=simulate, error=lambda home: home.bill
)
