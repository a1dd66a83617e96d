"""Python functions to machine code."""
