"""Evolve the curve along which a wind farm's turbines are placed, to lose the least to wakes."""

import numpy as np

import stgp
from stgp.library import add, cos, mul, sin, sub

N_TURBINES = 16
SITE = 2000.0  # m
ROTOR_R = 60.0
K_WAKE = 0.075
CT = 0.8

rng = np.random.default_rng(42)
DIRECTIONS = np.deg2rad(np.arange(0, 360, 30))
WIND_ROSE = rng.dirichlet(np.full(len(DIRECTIONS), 2.0))


def offset(s: float) -> float:
    """The northing of the turbine at easting s, with both scaled to [-1, 1]."""
    raise NotImplementedError


def jensen_efficiency(xy, theta):
    c, s = np.cos(theta), np.sin(theta)
    rotated = xy @ np.array([[c, -s], [s, c]])
    delta = rotated[:, None, :] - rotated[None, :, :]
    down, cross = delta[..., 0], np.abs(delta[..., 1])
    wake_r = ROTOR_R + K_WAKE * np.maximum(down, 0)
    waked = (down > 0) & (cross < wake_r)
    deficit = np.where(waked, (1 - np.sqrt(1 - CT)) * (ROTOR_R / wake_r) ** 2, 0.0)
    speed = 1 - np.linalg.norm(deficit, axis=1)
    return np.mean(np.clip(speed, 0, 1) ** 3)


def annual_yield(curve):
    east = np.linspace(-1, 1, N_TURBINES)
    north = np.array([curve(float(s)) for s in east])
    if not np.all(np.isfinite(north)):
        return 0.0
    xy = SITE / 2 * np.column_stack([east, np.tanh(north)])
    return float(WIND_ROSE @ [jensen_efficiency(xy, theta) for theta in DIRECTIONS])


pset = stgp.PrimitiveSet(
    [add, sub, mul, sin, cos, stgp.ephemeral(float, low=-8, high=8)], signature=offset
)
problem = stgp.Problem(pset, fitness=annual_yield, maximize=True)
