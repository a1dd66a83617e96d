"""`experiment`: many seeds over a grid of settings, with success rates and their intervals.

A *point* of the grid is one combination of its values, and a *trial* is one seed at one point.
"""
