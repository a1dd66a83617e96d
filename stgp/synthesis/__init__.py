"""`synthesize`, which uses `solve` to turn examples into the source of a typed Python function."""

from stgp.synthesis.synthesizing import Synthesis, synthesize

__all__ = ["Synthesis", "synthesize"]
