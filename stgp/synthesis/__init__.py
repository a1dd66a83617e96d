"""Examples in, a typed Python function out."""

from stgp.synthesis.synthesizing import Synthesis, synthesize

__all__ = ["Synthesis", "synthesize"]
