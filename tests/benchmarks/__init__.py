"""Benchmarks. Each prints ratios to a peer that it measures in the same run."""
