"""Examples in, a typed Python function out."""

from stgp.synthesis.portfolio import Synthesis, synthesize

__all__ = ["Synthesis", "synthesize"]
