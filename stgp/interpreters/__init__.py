"""The ways to run a tree. `reference` defines the meaning, and every other must match it."""
