"""Random numbers, in the streams that NumPy and `random` give."""

from stgp.compiler.runtime.randomness import generator, hidden, legacy, pcg64, standard, twister

__all__ = ["generator", "hidden", "legacy", "pcg64", "standard", "twister"]
