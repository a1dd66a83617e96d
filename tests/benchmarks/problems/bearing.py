"""Evolve a vibration feature that estimates the severity of a bearing fault."""

import numpy as np
from numpy.typing import NDArray

import stgp
from stgp.library import add, div, mul, sub

Signal = NDArray[np.float64]
FS = 1024  # Hz


@stgp.primitive
def rectify(x: Signal) -> Signal:
    return np.abs(x)


@stgp.primitive
def smooth(x: Signal, width: int) -> Signal:
    width = min(max(width, 1), len(x))
    return np.convolve(x, np.ones(width) / width, mode="same")


@stgp.primitive
def highpass(x: Signal) -> Signal:
    return np.diff(x, prepend=x[0])


@stgp.primitive
def rms(x: Signal) -> float:
    return float(np.sqrt(np.mean(x**2)))


@stgp.primitive
def peak_to_peak(x: Signal) -> float:
    return float(x.max() - x.min())


def severity(x: Signal) -> float:
    raise NotImplementedError


rng = np.random.default_rng(0)
t = np.arange(256) / FS
records = []
for depth in rng.uniform(0, 1, 40):
    shaft = rng.uniform(0.5, 2) * np.sin(2 * np.pi * 25 * t)
    impacts = np.exp(-400 * (t % (1 / 37))) * np.sin(2 * np.pi * 300 * t)
    records.append(((shaft + 2 * depth * impacts + rng.normal(0, 0.05, t.size),), float(depth)))

widths = stgp.ephemeral(int, low=2, high=16)
gains = stgp.ephemeral(float, low=-1, high=1)
pset = stgp.PrimitiveSet(
    [rectify, smooth, highpass, rms, peak_to_peak, add, sub, mul, div, widths, gains],
    signature=severity,
)
problem = stgp.Problem.from_examples(pset, records, error=lambda y, target: (y - target) ** 2)
