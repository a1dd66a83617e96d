"""Evolve a morphological pipeline that cleans up noisy cell masks."""

import numpy as np

import stgp
from stgp.library import seq

SIZE = 24


class Slide(stgp.State):
    def __init__(self, truth: np.ndarray, mask: np.ndarray):
        self.truth = truth
        self.mask = mask


def neighbours(mask):
    padded = np.pad(mask.astype(int), 1)
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]


@stgp.primitive
def dilate(slide: Slide) -> None:
    slide.mask = slide.mask | (neighbours(slide.mask) > 0)


@stgp.primitive
def erode(slide: Slide) -> None:
    slide.mask = slide.mask & (neighbours(slide.mask) == 4)


@stgp.primitive
def vote(slide: Slide, quorum: int) -> None:
    slide.mask = neighbours(slide.mask) + slide.mask >= quorum


@stgp.primitive
def clear_border(slide: Slide) -> None:
    slide.mask[[0, -1], :] = False
    slide.mask[:, [0, -1]] = False


def clean(slide: Slide) -> None:
    raise NotImplementedError


def dice_loss(slide):
    overlap = np.count_nonzero(slide.mask & slide.truth)
    return 1 - 2 * overlap / (slide.mask.sum() + slide.truth.sum())


rng = np.random.default_rng(5)
yy, xx = np.mgrid[:SIZE, :SIZE]
slides = []
for cy, cx, r in rng.uniform([8, 8, 3], [16, 16, 7], size=(6, 3)):
    cell = np.hypot(yy - cy, xx - cx) < r
    slides.append(Slide(cell, cell ^ (rng.random(cell.shape) < 0.12)))

ops = stgp.PrimitiveSet(
    [dilate, erode, vote, clear_border, seq, stgp.ephemeral(int, low=1, high=5)], signature=clean
)
problem = stgp.Problem.from_states(ops, slides, error=dice_loss)
