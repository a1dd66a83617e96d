"""Stock primitives."""
