"""Evolve a test that tells promoter DNA sequences from background."""

import random
from collections import Counter
from typing import NewType

import stgp
from stgp.library import and_, not_, or_

DNA = NewType("DNA", str)
Motif = NewType("Motif", str)
COMPLEMENT = str.maketrans("ACGT", "TGCA")


@stgp.primitive
def revcomp(seq: DNA) -> DNA:
    return DNA(seq.translate(COMPLEMENT)[::-1])


@stgp.primitive
def upstream(seq: DNA) -> DNA:
    return DNA(seq[: len(seq) // 2])


@stgp.primitive
def gc_above(seq: DNA, cutoff: float) -> bool:
    counts = Counter(seq)
    return counts["G"] + counts["C"] > cutoff * len(seq)


@stgp.primitive
def has_motif(seq: DNA, motif: Motif) -> bool:
    return motif in seq


def is_promoter(seq: DNA) -> bool:
    raise NotImplementedError


def make_read(rng, positive):
    bases = rng.choices("ACGT", weights=[2, 3, 3, 2] if positive else None, k=60)
    if positive:
        at = rng.randrange(5, 20)
        bases[at : at + 6] = "TATAAT"
    return "".join(bases)


rng = random.Random(11)
reads = [(make_read(rng, label), label) for label in [True, False] * 100]
motifs = stgp.ephemeral(Motif, lambda g: "".join(g.choice(list("ACGT"), size=4)))
cutoffs = stgp.ephemeral(float, low=0.3, high=0.7)
pset = stgp.PrimitiveSet(
    [revcomp, upstream, gc_above, has_motif, and_, or_, not_, motifs, cutoffs],
    signature=is_promoter,
)
problem = stgp.Problem.from_examples(pset, reads)
