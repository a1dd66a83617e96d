"""Keeping one program from changing the data that the next will see."""
